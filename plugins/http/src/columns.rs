//! The columns that hold every value of some JSON objects exactly.

use chrono::{DateTime, NaiveDate};
use indexmap::IndexMap;
use tablecast_core::{Column, ColumnType, Error, Flattener, Result, Schema, TableRequest, Unit};

use crate::json::{Json, Members};

const MAX_COLUMNS: usize = 4096;
/// Enough for any 64-bit float.
const MAX_EXPONENT: usize = 400;
const INT64_DIGITS: usize = 19;

/// Each key so far, with its type unless all its values were `null`.
#[derive(Default)]
pub(crate) struct Survey(IndexMap<String, Option<ColumnType>>);

impl Survey {
    pub fn add(&mut self, row: &Members) -> Result<()> {
        for (name, &value) in row {
            let index = self.0.get_index_of(&**name);
            let index = index.unwrap_or_else(|| self.0.insert_full(name.to_string(), None).0);
            if index >= MAX_COLUMNS {
                return Err(Error::data(format!("the rows have more than {MAX_COLUMNS} keys"))
                    .hint("check that `json_path` leads to objects of one kind"));
            }
            let known = &mut self.0[index];
            *known = match (known.take(), type_of(value)) {
                (Some(known), Some(found)) => Some(join(&known, &found)),
                (known, found) => known.or(found),
            };
        }
        Ok(())
    }

    /// An object that is `null` in some rows has its members' columns, and none of its own.
    pub fn drop_objects(&mut self, flattener: &Flattener) {
        self.0.retain(|name, ty| ty.is_some() || !flattener.is_object(name));
    }

    /// `None` if nothing tells of any column. `adds` says that the table keeps its earlier rows.
    pub fn schema(mut self, known: &TableRequest, adds: bool) -> Result<Option<Schema>> {
        let previous = known.previous().filter(|_| adds || self.0.is_empty());
        let mut columns = Vec::new();
        for column in known.declared().or(previous).map_or(&[][..], Schema::columns) {
            let found = self.0.get_mut(column.name()).and_then(Option::take);
            let ty = match (column.ty(), found) {
                (ty, _) if ty.is_nested() => ColumnType::Json,
                (ty, _) if known.declared().is_some() => ty.clone(),
                (ty @ (ColumnType::Text | ColumnType::Json), _) | (ty, None) => ty.clone(),
                (ty, Some(found)) => join(ty, &found),
            };
            columns.push((column.name().to_owned(), ty));
        }
        let mut columns = IndexMap::<_, _>::from_iter(columns);
        for (name, found) in self.0 {
            let was = known.previous().and_then(|it| it.column(&name)).map(Column::ty);
            let kept = was.filter(|was| found.as_ref().is_none_or(|it| it.widens_to(was)));
            columns.entry(name).or_insert(kept.cloned().or(found).unwrap_or(ColumnType::Text));
        }
        for (name, pinned) in known.column_types() {
            let ty = if pinned.is_nested() { ColumnType::Json } else { pinned.clone() };
            columns.entry(name.clone()).and_modify(|found| *found = ty);
        }
        let columns: Vec<_> = columns.into_iter().map(|(name, ty)| Column::new(name, ty)).collect();
        (!columns.is_empty()).then(|| Schema::new(columns)).transpose()
    }
}

fn type_of(value: Json) -> Option<ColumnType> {
    Some(match value.raw() {
        "null" => return None,
        "true" | "false" => ColumnType::Boolean,
        raw if raw.starts_with('"') => type_of_string(&raw[1..raw.len() - 1]),
        raw if raw.starts_with(['{', '[']) => ColumnType::Json,
        number => type_of_number(number).unwrap_or(ColumnType::Json),
    })
}

fn type_of_string(text: &str) -> ColumnType {
    let is_date = || text.parse::<NaiveDate>().is_ok_and(|date| date.to_string() == text);
    let is_instant = || {
        let digits = text.split_once('.').map(|it| it.1.bytes().take_while(u8::is_ascii_digit));
        digits.is_none_or(|digits| digits.count() <= 6)
            && !text.ends_with('z')
            && DateTime::parse_from_rfc3339(text)
                .is_ok_and(|it| it.timestamp_subsec_millis() < 1000)
    };
    match text.as_bytes().get(10) {
        None if text.len() == 10 && is_date() => ColumnType::Date,
        Some(b'T') if is_instant() => ColumnType::Instant(Unit::Micro),
        _ => ColumnType::Text,
    }
}

fn type_of_number(raw: &str) -> Option<ColumnType> {
    if raw.parse::<i64>().is_ok() {
        return Some(ColumnType::Int64);
    }
    let (whole, scale) = digits(raw)?;
    // Room for any `int64`, so that whole numbers among the fractions don't change the type.
    let precision = whole.max(INT64_DIGITS) + scale;
    let ty = ColumnType::decimal(precision.try_into().ok()?, scale.try_into().ok()?);
    Some(unbounded_if_wide(ty))
}

fn join(one: &ColumnType, other: &ColumnType) -> ColumnType {
    let is_string =
        |ty: &_| matches!(ty, ColumnType::Text | ColumnType::Date | ColumnType::Instant(_));
    match one.widest(other) {
        Some(ty) => unbounded_if_wide(ty),
        None if is_string(one) && is_string(other) => ColumnType::Text,
        None => ColumnType::Json,
    }
}

fn unbounded_if_wide(ty: ColumnType) -> ColumnType {
    if matches!(ty, ColumnType::WideDecimal(_)) { ColumnType::WideDecimal(None) } else { ty }
}

/// How many digits a number has before and after the point: 0 and 4 for `1.5e-3`.
fn digits(number: &str) -> Option<(usize, usize)> {
    let unsigned = number.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, ""));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if exponent.is_empty() {
        return Some((whole.len(), fraction.len()));
    }
    let exponent = exponent.parse::<isize>().ok().filter(|it| it.unsigned_abs() <= MAX_EXPONENT)?;
    let all = [whole, fraction].concat();
    let (Some(first), Some(last)) = (all.find(|it| it != '0'), all.rfind(|it| it != '0')) else {
        return Some((0, 0));
    };
    let point = whole.len().cast_signed() + exponent;
    let count = |from: isize, to: isize| usize::try_from(to - from).unwrap_or(0);
    Some((count(first.cast_signed(), point), count(point, last.cast_signed() + 1)))
}
