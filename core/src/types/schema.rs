//! A table's columns and key.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::{Arc, OnceLock},
};

use arrow::{
    array::{Array, AsArray, RecordBatch},
    datatypes::{self, Date32Type, Field, SchemaRef, TimestampMicrosecondType},
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{ColumnType, INFINITE_DATE, INFINITE_TIMESTAMP, Unit, cast};
use crate::{Error, Result, name::column_hint};

/// A column's type as its source declares it, so that a database of the same kind can repeat it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NativeType {
    system: String,
    name: String,
}

impl NativeType {
    /// A type of `system` (`postgres`), spelled as that system does (`character varying(3)`).
    pub fn new(system: impl Into<String>, name: impl Into<String>) -> Self {
        Self { system: system.into(), name: name.into() }
    }

    /// The kind of system that declared it.
    pub fn system(&self) -> &str {
        &self.system
    }

    /// The system's own spelling.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// One column of a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    name: String,
    #[serde(rename = "type")]
    ty: ColumnType,
    nullable: bool,
    length: Option<u32>,
    native: Option<NativeType>,
}

impl Column {
    /// A nullable column.
    pub fn new(name: impl Into<String>, ty: ColumnType) -> Self {
        Self { name: name.into(), ty, nullable: true, length: None, native: None }
    }

    /// Says whether it may hold NULL.
    #[must_use]
    pub fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// Gives the most characters (of text) or bytes that its source allows.
    #[must_use]
    pub fn with_length(self, length: impl Into<Option<u32>>) -> Self {
        Self { length: length.into(), ..self }
    }

    /// Gives its type in its source, from the source's catalog.
    #[must_use]
    pub fn with_native(self, native: impl Into<Option<NativeType>>) -> Self {
        Self { native: native.into(), ..self }
    }

    /// The same column under another name.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Its name, exactly as the source has it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its logical type.
    pub fn ty(&self) -> &ColumnType {
        &self.ty
    }

    /// Whether it may hold NULL.
    pub fn nullable(&self) -> bool {
        self.nullable
    }

    /// The most characters or bytes that a value has, if its source sets a bound.
    pub fn length(&self) -> Option<u32> {
        self.length
    }

    /// Its type in its source.
    pub fn native(&self) -> Option<&NativeType> {
        self.native.as_ref()
    }

    /// Its type as `system` spells it, if that is the kind of system that it came from.
    pub fn native_in(&self, system: &str) -> Option<&str> {
        self.native().filter(|native| native.system() == system).map(NativeType::name)
    }
}

/// The columns of a table, in order, and its key if it has one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    columns: Vec<Column>,
    key: Vec<String>,
    #[serde(skip)]
    places: Places,
}

/// Up to this many columns are searched one by one.
const FEW_COLUMNS: usize = 64;

/// The position of each column of a wide table by its name, once one has been asked for.
#[derive(Clone, Default, Eq)]
struct Places(OnceLock<Arc<HashMap<String, usize>>>);

impl PartialEq for Places {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Places {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Schema {
    /// A schema with no key. It needs a column, and no name twice.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Result<Self> {
        let columns: Vec<_> = columns.into_iter().collect();
        if columns.is_empty() {
            return Err(Error::data("a table needs at least one column"));
        }
        let mut seen = HashSet::new();
        if let Some(repeat) = columns.iter().find(|column| !seen.insert(column.name())) {
            return Err(Error::data(format!("two columns are named `{}`", repeat.name()))
                .hint("give one of them another name"));
        }
        Ok(Self { columns, key: Vec::new(), places: Places::default() })
    }

    /// The schema that holds every value of an Arrow schema. All its columns are nullable.
    pub fn from_arrow(schema: &datatypes::Schema) -> Result<Self> {
        let column = |field: &Arc<Field>| {
            let ty = ColumnType::of(field).map_err(|error| error.column(field.name()))?;
            Ok(Column::new(field.name(), ty))
        };
        Self::new(schema.fields().iter().map(column).collect::<Result<Vec<_>>>()?)
    }

    /// Sets the key, whose columns then refuse NULL. An empty list means no key.
    pub fn with_key(mut self, key: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        self.key.clear();
        for name in key.into_iter().map(Into::into) {
            let index = self.require(&name).map_err(|error| error.context("in the key"))?;
            if self.key.contains(&name) {
                return Err(Error::config(format!("the key names `{name}` twice")));
            }
            self.columns[index].nullable = false;
            self.key.push(name);
        }
        Ok(self)
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The names of the key's columns. Empty if there is no key.
    pub fn key(&self) -> &[String] {
        &self.key
    }

    /// The positions of the key's columns, in the key's order.
    pub fn key_indices(&self) -> Vec<usize> {
        self.key.iter().filter_map(|name| self.index_of(name)).collect()
    }

    /// The column with exactly this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.index_of(name).map(|index| &self.columns[index])
    }

    /// The position of the column with exactly this name.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        let names = || self.columns.iter().map(Column::name);
        if self.columns.len() <= FEW_COLUMNS {
            return names().position(|it| it == name);
        }
        let places =
            || Arc::new(names().enumerate().rev().map(|(at, it)| (it.into(), at)).collect());
        self.places.0.get_or_init(places).get(name).copied()
    }

    /// The position of a column that a user named, or an error that suggests another.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.index_of(name).ok_or_else(|| {
            Error::config(format!("there is no column `{name}`"))
                .hint(column_hint(name, self.columns.iter().map(Column::name)))
        })
    }

    /// Only the columns at these positions, with no key.
    pub fn select(&self, indices: &[usize]) -> Self {
        let columns = indices.iter().map(|&index| self.columns[index].clone()).collect();
        Self { columns, key: Vec::new(), places: Places::default() }
    }

    /// The Arrow schema of this table's batches. Every field of it is nullable.
    pub fn arrow(&self) -> SchemaRef {
        let field = |column: &Column| Field::new(column.name(), column.ty().arrow(), true);
        Arc::new(datatypes::Schema::new(self.columns.iter().map(field).collect::<Vec<_>>()))
    }

    /// Converts a batch with these columns, in this order, to the types of [`Schema::arrow`].
    pub fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let fields = batch.schema_ref().fields();
        if !fields.iter().map(|field| field.name()).eq(self.columns.iter().map(Column::name)) {
            let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
            return Err(Error::bug(format!(
                "a batch has the columns {}, which are not its table's",
                names.join(", ")
            )));
        }
        let arrays = itertools::izip!(&self.columns, fields, batch.columns()).map(
            |(column, field, array)| {
                if *array.data_type() == column.ty().arrow() {
                    return Ok(array.clone());
                }
                let converted = ColumnType::of(field).and_then(|ty| cast(array, &ty, column.ty()));
                converted.map_err(|error| error.column(column.name()))
            },
        );
        Ok(RecordBatch::try_new(self.arrow(), arrays.collect::<Result<_>>()?)?)
    }

    /// Fails at the first infinite date or timestamp, nested or not, for a destination that has no
    /// such value. The error's row is within the batch.
    pub fn refuse_infinity(&self, batch: &RecordBatch) -> Result<()> {
        for (column, array) in self.columns.iter().zip(batch.columns()) {
            if let Some(&row) = infinite_rows(array, column.ty()).iter().min() {
                return Err(Error::data("this destination has no infinite dates or timestamps")
                    .column(column.name())
                    .row(row as u64 + 1)
                    .hint("replace the value in the source's query, or cast the column to text"));
            }
        }
        Ok(())
    }
}

/// The rows whose value is infinite, or holds one that is.
fn infinite_rows(array: &dyn Array, ty: &ColumnType) -> Vec<usize> {
    // The items of a slice include those of the rows around it.
    let holders = |offsets: &[i32], items: Vec<usize>| -> Vec<usize> {
        let row = |item: usize| offsets.partition_point(|&it| it as usize <= item).checked_sub(1);
        items.into_iter().filter_map(row).filter(|&row| row < array.len()).collect()
    };
    let rows: Option<Vec<usize>> = match ty {
        ColumnType::Date => array.as_primitive_opt::<Date32Type>().map(|days| {
            days.values().iter().positions(|it| it.saturating_abs() == INFINITE_DATE).collect()
        }),
        // In nanoseconds the same counts are times of 1677 and 2262, which other programs write.
        ColumnType::Timestamp(Unit::Micro) | ColumnType::Instant(Unit::Micro) => {
            array.as_primitive_opt::<TimestampMicrosecondType>().map(|times| {
                let is_infinite = |time: &i64| time.saturating_abs() == INFINITE_TIMESTAMP;
                times.values().iter().positions(is_infinite).collect()
            })
        }
        ColumnType::List(item) => array
            .as_list_opt::<i32>()
            .map(|list| holders(list.value_offsets(), infinite_rows(list.values(), item))),
        ColumnType::Map(key, value) => array.as_map_opt().map(|map| {
            let entries = [infinite_rows(map.keys(), key), infinite_rows(map.values(), value)];
            holders(map.value_offsets(), entries.concat())
        }),
        ColumnType::Struct(fields) => array.as_struct_opt().map(|parent| {
            let fields = parent.columns().iter().zip(fields);
            fields.flat_map(|(values, (_, ty))| infinite_rows(values, ty)).collect()
        }),
        _ => None,
    };
    rows.into_iter().flatten().filter(|&row| array.is_valid(row)).collect()
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, StringArray};

    use super::*;

    #[test]
    fn an_infinity_is_refused_with_its_row_however_it_is_nested() {
        for (ty, finite, infinite) in [
            ("date", "2026-03-01", "infinity"),
            ("list<date>", r#"["2026-03-01",null]"#, r#"[null,"-infinity"]"#),
            ("map<date,int8>", "{}", r#"{"infinity":1}"#),
            ("struct<a:list<timestamp>>", r#"{"a":[]}"#, r#"{"a":["infinity"]}"#),
        ] {
            let schema = Schema::new([Column::new("c", ty.parse().unwrap())]).unwrap();
            let texts = [Some(infinite), Some(finite), None, Some(infinite)];
            let texts: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
            let values = cast(&texts, &ColumnType::Text, schema.columns()[0].ty()).unwrap();
            let batch = RecordBatch::try_new(schema.arrow(), vec![values]).unwrap();
            assert_eq!(schema.refuse_infinity(&batch.slice(1, 2)), Ok(()), "{ty}");
            let error = schema.refuse_infinity(&batch.slice(1, 3)).unwrap_err();
            assert_eq!(error.place().row, Some(3), "{ty}");
        }
    }
}
