//! One spelling for each value, so that values which their type finds equal have the same bytes.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, ListArray, StringArray, StructArray},
    datatypes::{Float32Type, Float64Type},
};
use itertools::Itertools;

use super::{
    Column, ColumnType, Interval, Unit,
    json::Node,
    parse::{shortest, split_offset, time},
};
use crate::Result;

const NANOS_IN_A_DAY: i128 = 86_400_000_000_000;

impl Column {
    /// Whether two values that are stored differently may be equal, as `1.1` and `1.10` are.
    #[doc(hidden)]
    pub fn has_many_spellings(&self) -> bool {
        self.is_padded() || has_many_spellings(self.ty())
    }

    /// Stand-ins for its values, which are identical just where Postgres finds the values equal.
    /// Text that isn't a value of the type stands for itself.
    #[doc(hidden)]
    pub fn comparable(&self, values: &ArrayRef) -> Result<ArrayRef> {
        if self.is_padded() {
            return Ok(respelled(values, |text| Some(text.trim_end_matches(' ').into())));
        }
        comparable(values, self.ty())
    }

    /// Whether it is Postgres's `char(n)`, whose trailing spaces mean nothing.
    fn is_padded(&self) -> bool {
        let is_char = |native: &str| native == "bpchar" || native.starts_with("character(");
        *self.ty() == ColumnType::Text && self.native_in("postgres").is_some_and(is_char)
    }
}

fn has_many_spellings(ty: &ColumnType) -> bool {
    use ColumnType::{Float32, Float64, Interval, Json, List, Struct, TimeWithZone, WideDecimal};
    match ty {
        List(item) => has_many_spellings(item),
        Struct(fields) => fields.iter().any(|(_, ty)| has_many_spellings(ty)),
        _ => matches!(ty, Float32 | Float64 | WideDecimal(_) | Interval | Json | TimeWithZone),
    }
}

fn comparable(values: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    Ok(match ty {
        // Adding zero turns -0 into 0.
        ColumnType::Float32 => Arc::new(
            (values.as_primitive::<Float32Type>())
                .unary::<_, Float32Type>(|it| if it.is_nan() { f32::NAN } else { it + 0.0 }),
        ),
        ColumnType::Float64 => Arc::new(
            (values.as_primitive::<Float64Type>())
                .unary::<_, Float64Type>(|it| if it.is_nan() { f64::NAN } else { it + 0.0 }),
        ),
        ColumnType::WideDecimal(_) => respelled(values, |number| Some(shortest(number))),
        ColumnType::Json => respelled(values, |text| Some(document(text, 0).ok()?.into())),
        ColumnType::Interval => respelled(values, |text| {
            let Interval { months, days, nanos } = text.parse().ok()?;
            let days = i128::from(months) * 30 + i128::from(days);
            Some((days * NANOS_IN_A_DAY + nanos).to_string().into())
        }),
        ColumnType::TimeWithZone => respelled(values, |text| {
            let (local, offset) = split_offset(text)?;
            Some(format!("{} {offset}", time(local, Unit::Nano)?).into())
        }),
        ColumnType::List(item) if has_many_spellings(ty) => {
            let (field, offsets, items, nulls) = values.as_list().clone().into_parts();
            Arc::new(ListArray::try_new(field, offsets, comparable(&items, item)?, nulls)?)
        }
        ColumnType::Struct(types) if has_many_spellings(ty) => {
            let (fields, columns, nulls) = values.as_struct().clone().into_parts();
            let columns = columns.iter().zip(types).map(|(it, (_, ty))| comparable(it, ty));
            Arc::new(StructArray::try_new(fields, columns.try_collect()?, nulls)?)
        }
        _ => values.clone(),
    })
}

fn respelled(texts: &ArrayRef, respell: fn(&str) -> Option<Cow<'_, str>>) -> ArrayRef {
    let each = |text| respell(text).unwrap_or(text.into());
    Arc::new(texts.as_string::<i32>().iter().map(|it| it.map(each)).collect::<StringArray>())
}

/// As `jsonb` sees it: members in order, the last of a repeated key, and numbers by their value.
fn document(value: &str, depth: usize) -> Result<String> {
    let mut items = Vec::new();
    Ok(match Node::open_at(value, depth)? {
        Node::Null | Node::Boolean(_) => value.trim_ascii().to_owned(),
        Node::Number(number) => shortest(number).into(),
        Node::Text(text) => serde_json::to_string(&text)?,
        Node::Array(elements) => {
            for element in elements {
                items.push(document(element, depth + 1)?);
            }
            format!("[{}]", items.join(","))
        }
        Node::Object(members) => {
            let mut sorted = BTreeMap::new();
            sorted.extend(members);
            for (key, value) in sorted {
                items.push(serde_json::to_string(&key)? + ":" + &document(value, depth + 1)?);
            }
            format!("{{{}}}", items.join(","))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{NativeType, cast};

    /// For each value after the first, whether it equals the first.
    fn equal(column: &Column, texts: [&str; 3]) -> [bool; 2] {
        let texts: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
        let values = column.comparable(&cast(&texts, &ColumnType::Text, column.ty()).unwrap());
        let values = values.unwrap();
        [1, 2].map(|row| values.slice(row, 1).to_data() == values.slice(0, 1).to_data())
    }

    #[test]
    fn equal_values_are_spelled_alike_and_no_others() {
        for (ty, texts) in [
            ("decimal", ["1.1", "1.10", "1.01"]),
            ("decimal", ["100", "100.00", "1"]),
            ("decimal", ["0", "-0.0", "NaN"]),
            ("float64", ["0.0", "-0.0", "1e-300"]),
            ("interval", ["P1M1D", "P30DT24H", "P1M"]),
            ("timetz", ["10:00+02", "10:00:00+02:00", "09:00+01"]),
            (
                "json",
                [r#"{"a":1e2,"b":"é"}"#, r#"{"b":0, "b":"\u00e9","a":100.0}"#, r#"{"a":100}"#],
            ),
            ("json", ["[0.015]", "[15E-3]", r#"["0.015"]"#]),
            ("json", ["9007199254740993", "9007199254740993.0", "9007199254740992"]),
            ("list<struct<a:decimal>>", [r#"[{"a":1}]"#, r#"[{"a":1.0}]"#, "[null]"]),
        ] {
            assert_eq!(equal(&Column::new("c", ty.parse().unwrap()), texts), [true, false], "{ty}");
        }
    }

    #[test]
    fn only_padding_is_ignored() {
        let (text, values) = (Column::new("c", ColumnType::Text), ["a", "a  ", " a"]);
        assert_eq!(equal(&text, values), [false, false]);
        let padded = text.with_native(NativeType::new("postgres", "character(3)"));
        assert_eq!(equal(&padded, values), [true, false]);
    }
}
