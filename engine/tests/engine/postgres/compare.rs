//! Whether two answers are the same, leaving aside only what Postgres leaves open.

use itertools::Itertools;
use tablecast_core::{ColumnType, Interval};

use super::value::{DAY, Family, Value, digits};

/// Words after which any one of several equal values may stand for them all.
const CHOOSING: &str = "group distinct union intersect except order min max using natural";

/// Functions whose last digits are open: the precision of a `numeric`, or the bits of libm.
const ROUNDING: &str = "avg sqrt cbrt exp ln log log10 power pow epoch julian degrees radians \
    sin cos tan cot asin acos atan atan2 sinh cosh tanh asinh acosh atanh \
    sind cosd tand cotd asind acosd atand atan2d percentile_cont";

/// The beginnings of the names of aggregates that add up floats, in an order that is open.
const SUMMING: &[&str] = &["sum", "avg", "stddev", "var_", "variance", "corr", "covar_", "regr_"];

const ROWS_SHOWN: usize = 3;

/// Rows as text, and their columns' types.
pub struct Table<Type> {
    pub types: Vec<Type>,
    pub rows: Vec<Vec<Option<String>>>,
}

impl<Type> Table<Type> {
    /// A row as one line.
    pub fn line(&self, row: usize) -> String {
        let mut cells = self.rows[row].iter().map(|cell| cell.as_deref().unwrap_or("NULL"));
        cells.join(" | ").replace('\n', "\\n")
    }

    fn lines(&self, rows: &[usize]) -> String {
        let shown = rows.iter().take(ROWS_SHOWN).map(|&row| format!("({:.200})", self.line(row)));
        shown.format(" ").to_string()
    }
}

/// What a query leaves open. It is told from the text alone, so that a query which is pasted into
/// a replay is judged as it was before.
struct Leeway {
    /// The rows may come in any order. A query that has an `order by` must leave no ties.
    order: bool,
    /// `0` may stand for `-0`, and `1 day` for `24 hours`.
    choice: bool,
    /// A `numeric` has 16 significant digits or 16 decimals.
    quotient: bool,
    /// A `stddev` has only as many decimals as its square, the variance, needs for 16 digits.
    deviation: bool,
    last_bits: bool,
    summation: bool,
}

impl Leeway {
    fn of(sql: &str) -> Self {
        let sql = sql.to_lowercase();
        let code = sql.split('\'').step_by(2).join(" ");
        let words = sql.split(|c: char| !c.is_alphanumeric() && c != '_').collect_vec();
        let has_any = |list: &str| list.split(' ').any(|word| words.contains(&word));
        let is_outermost = |at| code[..at].matches('(').count() == code[..at].matches(')').count();
        let summation = words.iter().any(|word| SUMMING.iter().any(|it| word.starts_with(it)));
        let statistic = |word: &&str| word.starts_with("stddev") || word.starts_with("var");
        let last_bits = has_any(ROUNDING) || code.contains("|/");
        Self {
            order: !code.match_indices("order by").any(|(at, _)| is_outermost(at)),
            choice: has_any(CHOOSING),
            quotient: last_bits
                || code.contains('/')
                || words.iter().filter(|word| **word != "varchar").any(statistic),
            deviation: code.contains("stddev"),
            last_bits,
            summation,
        }
    }

    fn same(&self, theirs: &Value, ours: &Value, family: &Family) -> bool {
        use Value::{Double, Duration, Exact, List, Real};
        let float = |text: &str| text.parse().unwrap_or(f64::NAN);
        let is_rounded = self.quotient && *family == Family::Numeric;
        let last_place = |theirs: &str| match self.deviation {
            true => (1e-15 * float(theirs).powi(2)).clamp(1e-16, 0.5),
            false => 1e-16,
        };
        match (theirs, ours) {
            (List(theirs), List(ours)) if let Family::Array(item) = family => {
                let same = |(theirs, ours)| {
                    self.same(theirs, ours, if matches!(theirs, List(_)) { family } else { item })
                };
                theirs.len() == ours.len() && theirs.iter().zip(ours).all(same)
            }
            (Exact(theirs), Exact(ours)) => {
                theirs == ours
                    || is_rounded && near(float(theirs), float(ours), 1e-15, last_place(theirs))
            }
            (Exact(theirs), Double(ours)) => {
                digits(&ours.to_string()).as_ref() == Some(theirs)
                    || is_rounded && near(float(theirs), *ours, 1e-14, last_place(theirs))
            }
            (Exact(theirs), Real(ours)) => digits(&ours.to_string()).as_ref() == Some(theirs),
            (Double(theirs), Double(ours)) => self.same_float(*theirs, *ours, f64::EPSILON),
            (Double(theirs), Real(ours)) => self.same_float(*theirs, (*ours).into(), f64::EPSILON),
            // An exact number has no `-0`, which adding 0 removes.
            (Double(theirs), Exact(ours)) => {
                self.same_float(theirs + 0., float(ours), f64::EPSILON)
            }
            (Real(theirs), Real(ours)) => self.same_real(*theirs, *ours),
            (Real(theirs), Double(ours)) => self.same_real(*theirs, *ours as f32),
            (Real(theirs), Exact(ours)) => self.same_real(theirs + 0., float(ours) as f32),
            (Value::Interval(theirs), Duration(ours)) => {
                (theirs.months == 0 || self.choice) && length(theirs) == *ours
            }
            (Value::Interval(theirs), Value::Interval(ours)) if self.choice => {
                length(theirs) == length(ours)
            }
            (Value::Text(theirs), Value::Text(ours))
                if self.choice && *family == Family::Padded =>
            {
                theirs.trim_end_matches(' ') == ours.trim_end_matches(' ')
            }
            _ => theirs == ours,
        }
    }

    fn same_real(&self, theirs: f32, ours: f32) -> bool {
        self.same_float(theirs.into(), ours.into(), f32::EPSILON.into())
    }

    fn same_float(&self, theirs: f64, ours: f64, epsilon: f64) -> bool {
        // What cancels in a sum leaves an error that is large beside the result.
        let summed = epsilon.powf(0.7);
        theirs.to_bits() == ours.to_bits()
            || theirs.is_nan() && ours.is_nan()
            || self.choice && theirs == ours
            || self.last_bits && theirs != ours && near(theirs, ours, 8. * epsilon, 0.)
            || self.summation && near(theirs, ours, summed, summed)
    }
}

fn near(a: f64, b: f64, relative: f64, absolute: f64) -> bool {
    a.is_finite() && (a - b).abs() <= absolute.max(relative * a.abs())
}

/// What Postgres compares intervals by.
fn length(interval: &Interval) -> i128 {
    (i128::from(interval.months) * 30 + i128::from(interval.days)) * DAY + interval.nanos
}

/// How our answer to `sql` differs from Postgres's, if it does.
pub fn difference(sql: &str, theirs: &Table<Family>, ours: &Table<ColumnType>) -> Option<String> {
    let families = &theirs.types;
    if !theirs.rows.is_empty() && families.len() != ours.types.len() {
        return Some(format!("{} columns in Postgres, {} here", families.len(), ours.types.len()));
    }
    let read = |rows: &[Vec<Option<String>>], types: Option<&[ColumnType]>| {
        let cell = |(column, (text, family)): (usize, (&Option<String>, _))| {
            Value::read(text.as_deref(), family, types.map(|types| &types[column]))
        };
        let row = |row: &Vec<_>| row.iter().zip(families).enumerate().map(cell).collect_vec();
        rows.iter().map(row).collect_vec()
    };
    let (expected, found) = (read(&theirs.rows, None), read(&ours.rows, Some(&ours.types)));
    let leeway = Leeway::of(sql);
    let same = |their_row: usize, our_row: usize| {
        itertools::izip!(&expected[their_row], &found[our_row], families)
            .all(|(theirs, ours, family)| leeway.same(theirs, ours, family))
    };

    let (mut missing, mut extra) = (Vec::new(), (0..found.len()).collect_vec());
    for row in 0..expected.len() {
        match extra.iter().position(|&our_row| same(row, our_row)) {
            Some(place) => drop(extra.remove(place)),
            None => missing.push(row),
        }
    }
    if !missing.is_empty() || !extra.is_empty() {
        let (their_lines, our_lines) = (theirs.lines(&missing), ours.lines(&extra));
        return Some(format!(
            "only Postgres, {} of {}: {their_lines}\nonly here, {} of {}: {our_lines}",
            missing.len(),
            expected.len(),
            extra.len(),
            found.len(),
        ));
    }
    let row = (0..expected.len()).find(|&row| !leeway.order && !same(row, row))?;
    let (their_line, our_line) = (theirs.lines(&[row]), ours.lines(&[row]));
    Some(format!("the order differs at row {}: {their_line} in Postgres, {our_line} here", row + 1))
}

#[test]
fn only_what_is_open_is_left_aside() {
    use ColumnType::{Date, Duration, Float64, Json, List, Text, WideDecimal};
    let (micro, wide) = (tablecast_core::Unit::Micro, || WideDecimal(None));
    for (sql, type_name, theirs, ty, ours, is_same) in [
        ("n", "numeric", "1.10", wide(), "1.1", true),
        ("n", "numeric", "1.00000000000000000001", wide(), "1", false),
        ("n", "int8", "9007199254740993", Float64, "9007199254740992.0", false),
        ("1 / n", "numeric", "0.66666666666666666667", wide(), "0.6666666666666667", true),
        ("1 / n", "numeric", "0.66666666666666666667", wide(), "0.666666666666", false),
        ("f", "float8", "-0", Float64, "0.0", false),
        ("max(f)", "float8", "-0", Float64, "0.0", true),
        ("f", "float8", "0.30000000000000004", Float64, "0.3", false),
        ("sum(f)", "float8", "0.30000000000000004", Float64, "0.3", true),
        ("sum(f)", "float8", "Infinity", Float64, "1.0", false),
        ("i", "interval", "1 day", ColumnType::Interval, "PT24H", false),
        ("i", "interval", "1 day -01:00:00.5", Duration(micro), "PT22H59M59.5S", true),
        ("d", "timestamptz", "0044-03-15 00:00:00+00 BC", Date, "-0043-03-15", true),
        ("d", "timestamp", "2026-01-01 12:00:00", Date, "2026-01-01", false),
        ("j", "jsonb", r#"{"a": 1.0, "b": "1"}"#, Json, r#"{"b":"1","a":1}"#, true),
        ("j", "jsonb", r#""null""#, Json, "null", false),
        ("a", "_text", r#"{"a\"",NULL}"#, List(Text.into()), r#"["a\"",null]"#, true),
        ("a", "_text", r#"{"NULL"}"#, List(Text.into()), "[null]", false),
    ] {
        let rows = |text: &str| vec![vec![Some(text.to_owned())]];
        let expected = Table { types: vec![Family::of(type_name)], rows: rows(theirs) };
        let found = Table { types: vec![ty], rows: rows(ours) };
        assert_eq!(difference(sql, &expected, &found).is_none(), is_same, "{theirs} and {ours}");
    }
}
