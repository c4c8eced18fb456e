//! A cell's value, read from Postgres's text or from ours, so that the two can be compared.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use tablecast_core::{ColumnType, Interval};

const SECOND: i128 = 1_000_000_000;
pub const DAY: i128 = 86_400 * SECOND;

/// How the values of one of Postgres's types are read.
#[derive(Debug, Clone, PartialEq)]
pub enum Family {
    Boolean,
    Integer,
    Numeric,
    Real,
    Double,
    Padded,
    Moment,
    TimeWithZone,
    Interval,
    Json,
    Array(Box<Family>),
    Text,
}

impl Family {
    /// That of a type as `pg_type` names it.
    pub fn of(name: &str) -> Self {
        match name {
            "bool" => Self::Boolean,
            "int2" | "int4" | "int8" => Self::Integer,
            "numeric" => Self::Numeric,
            "float4" => Self::Real,
            "float8" => Self::Double,
            "bpchar" => Self::Padded,
            "date" | "timestamp" | "timestamptz" => Self::Moment,
            "timetz" => Self::TimeWithZone,
            "interval" => Self::Interval,
            "json" | "jsonb" => Self::Json,
            _ => match name.strip_prefix('_') {
                Some(item) => Self::Array(Self::of(item).into()),
                None => Self::Text,
            },
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    /// Anything that has one spelling, in that spelling.
    Text(String),
    /// An exact number, as [`digits`] spells it.
    Exact(String),
    Real(f32),
    Double(f64),
    Interval(Interval),
    /// Nanoseconds, which don't tell days from hours.
    Duration(i128),
    List(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

impl Value {
    /// Reads a cell of a column that Postgres gives as `family`. `ours` is our type for it, if the
    /// cell is ours. What can't be read stays text, and so equals nothing that could.
    pub fn read(text: Option<&str>, family: &Family, ours: Option<&ColumnType>) -> Self {
        let Some(text) = text else { return Self::Null };
        Self::parse(text, family, ours).unwrap_or_else(|| Self::Text(text.into()))
    }

    fn parse(text: &str, family: &Family, ours: Option<&ColumnType>) -> Option<Self> {
        use Family::{Double, Integer, Numeric, Real};
        Some(match (family, ours) {
            (Family::Boolean, None) => Self::Text((text == "t").to_string()),
            (Real, None) | (Integer | Numeric | Real | Double, Some(ColumnType::Float32)) => {
                Self::Real(text.parse().ok()?)
            }
            (Double, None) | (Integer | Numeric | Real | Double, Some(ColumnType::Float64)) => {
                Self::Double(text.parse().ok()?)
            }
            (Integer | Numeric | Real | Double, _) => Self::Exact(digits(text)?),
            (Family::Padded, _) => Self::Text(text.into()),
            (Family::Moment, _) => Self::Text(moment(text)?),
            (Family::TimeWithZone, _) => Self::Text(text.trim_end_matches(":00").into()),
            (Family::Interval, Some(ColumnType::Duration(_))) => {
                Self::Duration(text.parse::<Interval>().ok()?.nanos)
            }
            (Family::Interval, _) => Self::Interval(text.parse().ok().or_else(|| interval(text))?),
            (Family::Json, _) => json(serde_json::from_str(text).ok()?)?,
            (Family::Array(item), Some(ColumnType::List(ty))) => list(text, item, ty)?,
            (Family::Array(item), _) => array(&mut &text[text.find('{')?..], item)?,
            (Family::Boolean | Family::Text, _) => return None,
        })
    }
}

/// A number as its significant digits and an exponent: `-1.50` is `-15e-1`.
pub fn digits(text: &str) -> Option<String> {
    if !text.parse::<f64>().is_ok_and(|_| text.contains(|c: char| c.is_ascii_digit())) {
        return text.parse::<f64>().ok().map(|special| special.to_string());
    }
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let all = [whole.trim_start_matches(['-', '+']), fraction].concat();
    let kept = all.trim_end_matches('0');
    let exponent =
        exponent.parse::<i64>().ok()? + (all.len() - kept.len()) as i64 - fraction.len() as i64;
    let sign = if text.starts_with('-') { "-" } else { "" };
    Some(match kept.trim_start_matches('0') {
        "" => "0".into(),
        kept => format!("{sign}{kept}e{exponent}"),
    })
}

/// A date or a timestamp in UTC, with a time and with 1 BC as the year 0.
fn moment(text: &str) -> Option<String> {
    let common = text.trim_end_matches(" BC");
    let (date, time) = common.split_once([' ', 'T']).unwrap_or((common, "00:00:00"));
    let (year, day) = date.split_at_checked(date.len().checked_sub("-01-01".len())?)?;
    let year: i64 = year.parse().ok()?;
    let year = if common == text { year } else { 1 - year };
    Some(format!("{year}{day} {}", time.trim_end_matches('Z').trim_end_matches("+00")))
}

/// Reads Postgres's default style, such as `1 year 2 mons -3 days +04:05:06.5`.
fn interval(text: &str) -> Option<Interval> {
    let (mut interval, mut words) = (Interval::default(), text.split(' '));
    while let Some(word) = words.next() {
        match words.next().map(|unit| unit.trim_end_matches('s')) {
            Some("year") => interval.months += 12 * word.parse::<i32>().ok()?,
            Some("mon") => interval.months += word.parse::<i32>().ok()?,
            Some("day") => interval.days = word.parse().ok()?,
            Some(_) => return None,
            None => {
                let (hours, rest) = word.trim_start_matches(['+', '-']).split_once(':')?;
                let (minutes, seconds) = rest.split_once(':')?;
                let time: Interval = format!("PT{hours}H{minutes}M{seconds}S").parse().ok()?;
                interval.nanos = if word.starts_with('-') { -time.nanos } else { time.nanos };
            }
        }
    }
    Some(interval)
}

/// A document's value. Its spacing and the order of its keys show only in a cast to text.
fn json(raw: &RawValue) -> Option<Value> {
    let text = raw.get();
    Some(match text.as_bytes()[0] {
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Value::List(items.into_iter().map(json).collect::<Option<_>>()?)
        }
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let members = members.into_iter().map(|(key, value)| Some((key, json(value)?)));
            Value::Object(members.collect::<Option<_>>()?)
        }
        b'"' => Value::Text(format!("\"{}", serde_json::from_str::<String>(text).ok()?)),
        b't' | b'f' | b'n' => Value::Text(text.into()),
        _ => Value::Exact(digits(text)?),
    })
}

/// Reads a list of ours, whose text is JSON.
fn list(text: &str, family: &Family, ty: &ColumnType) -> Option<Value> {
    let item = |raw: &RawValue| match (raw.get(), ty) {
        ("null", _) => Some(Value::Null),
        (r#""null""#, ColumnType::Text) if *family == Family::Json => Some(Value::Null),
        (text, ColumnType::List(inner)) => list(text, family, inner),
        (text, ColumnType::Json) => Some(Value::read(Some(text), family, Some(ty))),
        (text, _) => {
            let text = serde_json::from_str::<String>(text).unwrap_or_else(|_| text.into());
            Some(Value::read(Some(&text), family, Some(ty)))
        }
    };
    let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
    items.into_iter().map(item).collect::<Option<_>>().map(Value::List)
}

/// Takes an array, or one of its items, from the start of text such as `{a,"b c",NULL}`.
fn array(rest: &mut &str, family: &Family) -> Option<Value> {
    if let Some(inside) = rest.strip_prefix('{') {
        *rest = inside;
        let mut items = Vec::new();
        while !rest.starts_with('}') {
            items.push(array(rest, family)?);
            *rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        *rest = &rest[1..];
        return Some(Value::List(items));
    }
    let Some(quoted) = rest.strip_prefix('"') else {
        let (bare, after) = rest.split_at(rest.find([',', '}'])?);
        *rest = after;
        return Some(Value::read((bare != "NULL").then_some(bare), family, None));
    };
    let (mut item, mut chars) = (String::new(), quoted.chars());
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => item.push(chars.next()?),
            other => item.push(other),
        }
    }
    *rest = chars.as_str();
    // A list of ours is printed as JSON, where a JSON `null` looks like a NULL.
    Some(Value::read(
        Some(&*item).filter(|it| (*it, family) != ("null", &Family::Json)),
        family,
        None,
    ))
}
