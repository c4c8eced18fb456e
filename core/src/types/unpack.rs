//! Reads JSON documents as lists, structs and maps, and refuses any that would lose something.

use std::{borrow::Cow, sync::Arc};

use arrow::{
    array::{ArrayRef, ListArray, MapArray, StringArray, StructArray},
    buffer::{NullBuffer, OffsetBuffer},
    datatypes::DataType,
};
use itertools::Itertools;

use super::{
    ColumnType,
    cast::{cast, misfit},
    json::{Node, checked, excerpt},
    parse::shortest,
};
use crate::{Error, Result};

/// A part of a document, or `None` for `null` and for a key that is missing.
#[derive(Clone, Copy)]
struct Value<'a> {
    /// The row of its document.
    row: usize,
    text: Option<&'a str>,
}

pub(super) fn unpack(documents: &StringArray, ty: &ColumnType) -> Result<ArrayRef> {
    let value = |(row, text): (usize, Option<_>)| {
        let text = text.map(checked).transpose().map_err(|error| error.row(row as u64 + 1))?;
        Ok(Value { row, text: None }.holding(text))
    };
    column(&documents.iter().enumerate().map(value).collect::<Result<Vec<_>>>()?, ty)
}

fn column(values: &[Value], ty: &ColumnType) -> Result<ArrayRef> {
    let nulls = Some(values.iter().map(|it| it.text.is_some()).collect::<NullBuffer>());
    let objects = || values.iter().map(|it| it.members(ty)).collect::<Result<Vec<_>>>();
    Ok(match (ty, ty.arrow()) {
        (ColumnType::List(item), DataType::List(field)) => {
            let lists: Vec<_> = values.iter().map(|it| it.elements(ty)).try_collect()?;
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
            Arc::new(ListArray::try_new(field, offsets, column(&lists.concat(), item)?, nulls)?)
        }
        (ColumnType::Struct(fields), DataType::Struct(carriers)) => {
            let mut columns =
                vec![values.iter().map(|it| it.holding(None)).collect_vec(); fields.len()];
            for (place, members) in objects()?.into_iter().enumerate() {
                for (key, value) in members {
                    let Some(field) = fields.iter().position(|(name, _)| *name == key) else {
                        let lost = format!("{ty} has no field for the key `{}`", excerpt(&key));
                        return Err(value.blame(Error::data(lost)).hint(
                            "declare that field too, or keep the column as `json` and cast it in SQL",
                        ));
                    };
                    columns[field][place] = value;
                }
            }
            let columns = columns.iter().zip(fields).map(|(values, (name, ty))| {
                column(values, ty).map_err(|error| error.context(format_args!("in `{name}`")))
            });
            Arc::new(StructArray::try_new(carriers, columns.try_collect()?, nulls)?)
        }
        (ColumnType::Map(key, value), DataType::Map(ref entry, _))
            if let DataType::Struct(pair) = entry.data_type() =>
        {
            let objects = objects()?;
            let offsets = OffsetBuffer::from_lengths(objects.iter().map(Vec::len));
            let (keys, values): (Vec<_>, Vec<_>) = objects.into_iter().flatten().unzip();
            let keys = converted(StringArray::from_iter_values(keys), &values, key)?;
            let columns = vec![keys, column(&values, value)?];
            let entries = StructArray::try_new(pair.clone(), columns, None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
        }
        _ => converted(values.iter().map(|it| it.plain(ty)).try_collect()?, values, ty)?,
    })
}

/// Casts one text for each of `values`. An error names the document's row.
fn converted(texts: StringArray, values: &[Value], ty: &ColumnType) -> Result<ArrayRef> {
    cast(&(Arc::new(texts) as ArrayRef), &ColumnType::Text, ty).map_err(|error| {
        match error.place().row.and_then(|row| values.get(row as usize - 1)) {
            Some(value) => value.blame(Error::new(error.kind(), error.message())),
            None => error,
        }
    })
}

impl<'a> Value<'a> {
    /// Another part of the same document.
    fn holding(self, text: Option<&'a str>) -> Self {
        Self { text: text.filter(|it| *it != "null"), ..self }
    }

    fn blame(self, error: Error) -> Error {
        error.row(self.row as u64 + 1)
    }

    fn open(self) -> Result<Node<'a>> {
        self.text.map_or(Ok(Node::Null), Node::open).map_err(|error| self.blame(error))
    }

    fn elements(self, ty: &ColumnType) -> Result<Vec<Self>> {
        match self.open()? {
            Node::Null => Ok(Vec::new()),
            Node::Array(all) => Ok(all.into_iter().map(|it| self.holding(Some(it))).collect()),
            _ => Err(misfit(self.text.unwrap_or_default(), ty, self.row)),
        }
    }

    fn members(self, ty: &ColumnType) -> Result<Vec<(Cow<'a, str>, Self)>> {
        let members = match self.open()? {
            Node::Null => Vec::new(),
            Node::Object(members) => members,
            _ => return Err(misfit(self.text.unwrap_or_default(), ty, self.row)),
        };
        if let Some(key) = members.iter().map(|(key, _)| key).duplicates().next() {
            return Err(self.blame(Error::data(format!("the key `{}` comes twice", excerpt(key)))));
        }
        Ok(members.into_iter().map(|(key, it)| (key, self.holding(Some(it)))).collect())
    }

    /// The text from which a value of `ty` is read.
    fn plain(self, ty: &ColumnType) -> Result<Option<Cow<'a, str>>> {
        let is_decimal = matches!(ty, ColumnType::Decimal { .. } | ColumnType::WideDecimal(_));
        let is_respelled = |number: &str| {
            ty.integer_range().is_some() || is_decimal && number.contains(['e', 'E'])
        };
        Ok(match self.open()? {
            Node::Text(text) if *ty != ColumnType::Json => Some(text),
            Node::Number(number) if is_respelled(number) => Some(shortest(number)),
            _ => self.text.map(Cow::from),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cells;

    /// The document comes second, after one with no values.
    fn declared(document: &str, ty: &str) -> Result<String> {
        let (documents, ty) = (StringArray::from(vec!["null", document]), ty.parse()?);
        let values = cast(&(Arc::new(documents) as ArrayRef), &ColumnType::Json, &ty)?;
        let cells = Cells::new(&values, &ty)?;
        assert!(cells.is_null(0));
        Ok(cells.get(1).unwrap())
    }

    #[test]
    fn every_digit_is_kept() {
        for (document, ty, expected) in [
            ("[9007199254740993, 1e2, 2.0, null]", "list<int64>", "[9007199254740993,100,2,null]"),
            (
                "[0.10000000000000000000010,15e-1]",
                "list<decimal>",
                "[0.10000000000000000000010,1.5]",
            ),
            (r#" {"b":"\u00e9"}"#, "struct<a:list<date>,b:text>", r#"{"a":null,"b":"é"}"#),
            (
                r#"{"2":{"a":"x"},"1":null}"#,
                "map<int8,struct<a:json>>",
                r#"{"2":{"a":"x"},"1":null}"#,
            ),
        ] {
            assert_eq!(declared(document, ty).unwrap(), expected);
        }
    }

    #[test]
    fn what_would_be_lost_is_refused_with_its_row() {
        for (document, ty, complaint) in [
            (r#"{"a":[1,2,3.5]}"#, "struct<a:list<int64>>", "in `a`: `3.5` doesn't fit int64"),
            (r#"{"a":1,"b":2}"#, "struct<a:int64>", "no field for the key `b`"),
            (r#"{"a":1,"a":2}"#, "map<text,int64>", "the key `a` comes twice"),
            (r#"{"a":1}"#, "map<int64,int64>", "`a` doesn't fit int64"),
            ("[[1],[2],{}]", "list<list<int64>>", "`{}` doesn't fit list<int64>"),
            ("[1e999999999999]", "list<decimal>", "doesn't fit"),
            ("[1", "list<int64>", "not valid JSON"),
        ] {
            let error = declared(document, ty).unwrap_err();
            assert!(error.message().contains(complaint), "{error}");
            assert_eq!(error.place().row, Some(2), "{error}");
        }
    }
}
