//! Decides the columns that a table has after a run, and fits the run's rows to them.

use std::collections::BTreeMap;

use arrow::array::{Array, RecordBatch, new_null_array};
use itertools::Itertools;

use super::rescaled;
use crate::{Column, ColumnType, Error, Notices, Result, Schema, cast};

/// Converts batches from one schema to another, by column name.
#[derive(Clone)]
pub(in crate::store) struct Fit {
    from: Schema,
    to: Schema,
}

impl Fit {
    pub fn new(from: Schema, to: Schema) -> Self {
        Self { from, to }
    }

    /// The same conversion, for batches of the key's columns alone. With no key, those are all.
    pub fn of_key(&self) -> Result<Self> {
        if self.to.key().is_empty() {
            return Ok(self.clone());
        }
        let from: Vec<_> =
            self.to.key().iter().map(|name| self.from.require(name)).try_collect()?;
        let to = self.to.select(&self.to.key_indices()).with_key(self.to.key())?;
        Ok(Self::new(self.from.select(&from), to))
    }

    /// An error's row is within the batch.
    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let batch = self.from.conform(batch)?;
        let arrays = self.to.columns().iter().enumerate().map(|(place, column)| {
            let in_place =
                self.from.columns().get(place).is_some_and(|it| it.name() == column.name());
            let array =
                match in_place.then_some(place).or_else(|| self.from.index_of(column.name())) {
                    Some(index) => {
                        cast(batch.column(index), self.from.columns()[index].ty(), column.ty())
                            .and_then(|array| rescaled(array, column.ty()))
                    }
                    None => Ok(new_null_array(&column.ty().arrow(), batch.num_rows())),
                };
            let checked = array.and_then(|array| self.refuse_null(column, &array).map(|()| array));
            checked.map_err(|error| error.column(column.name()))
        });
        Ok(RecordBatch::try_new(self.to.arrow(), arrays.try_collect()?)?)
    }

    fn refuse_null(&self, column: &Column, array: &dyn Array) -> Result<()> {
        if column.nullable() || array.null_count() == 0 {
            return Ok(());
        }
        let row = (0..array.len()).take_while(|&row| array.is_valid(row)).count();
        let error = match self.to.key().iter().any(|name| name == column.name()) {
            true => Error::data("the key is NULL")
                .hint("choose a `key` that every row has, or filter such rows out"),
            false => Error::data("the value is NULL, and the column is not nullable"),
        };
        Err(error.row(row as u64 + 1))
    }
}

/// The declared columns, if the run has just those. They keep what their source says of them.
pub(in crate::store) fn declared(declared: &Schema, read: &Schema) -> Result<Schema> {
    let absent = |of: &Schema, from: &Schema| {
        of.columns()
            .iter()
            .map(Column::name)
            .filter(|name| from.index_of(name).is_none())
            .join("`, `")
    };
    let fault = match (absent(declared, read), absent(read, declared)) {
        (missing, _) if !missing.is_empty() => format!("the rows lack the declared `{missing}`"),
        (_, extra) if !extra.is_empty() => format!("the rows have the undeclared `{extra}`"),
        _ => {
            return Schema::new(declared.columns().iter().map(|column| {
                match read.column(column.name()).filter(|read| read.ty() == column.ty()) {
                    Some(read) => read.clone().with_nullable(column.nullable()),
                    None => column.clone(),
                }
            }));
        }
    };
    Err(Error::data(fault).hint("change the table's `columns`, or the rows"))
}

/// These columns, some with the types that are pinned for them.
pub(in crate::store) fn pinned(
    types: &BTreeMap<String, ColumnType>,
    schema: Schema,
) -> Result<Schema> {
    if types.is_empty() {
        return Ok(schema);
    }
    for name in types.keys() {
        schema.require(name).map_err(|error| error.context("a type is pinned"))?;
    }
    Schema::new(schema.columns().iter().map(|column| {
        match types.get(column.name()).filter(|&ty| ty != column.ty()) {
            Some(ty) => Column::new(column.name(), ty.clone()).with_nullable(column.nullable()),
            None => column.clone(),
        }
    }))
}

/// The columns that hold both a table's rows and a run's.
pub(in crate::store) fn evolved(
    table: &str,
    old: &Schema,
    new: &Schema,
    notices: &Notices,
) -> Result<Schema> {
    let mut columns = Vec::new();
    for ours in old.columns() {
        let Some(theirs) = new.column(ours.name()) else {
            notices.say(format!(
                "table `{table}`: column `{}` is gone, and is NULL in new rows",
                ours.name()
            ));
            columns.push(ours.clone().with_nullable(true));
            continue;
        };
        // Whether the stored values convert is tried when the table is written.
        let finer = ours.ty().may_convert_to(theirs.ty()).then(|| theirs.ty().clone());
        let ty = finer.or_else(|| ours.ty().taking(theirs.ty())).ok_or_else(|| {
            Error::data(format!("the type was {} and is now {}", ours.ty(), theirs.ty()))
                .column(ours.name())
                .hint("declare the table's `columns`, or load it all again with `run --full`")
        })?;
        if !theirs.ty().widens_to(&ty) {
            notices.say(format!(
                "table `{table}`: column `{}` takes {} values as {ty}, until `run --full`",
                ours.name(),
                theirs.ty()
            ));
        }
        let shorter = ours.length().is_none_or(|ours| theirs.length().is_some_and(|it| it < ours));
        let widest = match (ty == *ours.ty(), ty == *theirs.ty()) {
            (true, true) if shorter && ours.length() != theirs.length() => ours.clone(),
            (_, true) => theirs.clone(),
            (true, false) => ours.clone(),
            (false, false) => Column::new(ours.name(), ty),
        };
        columns.push(widest.with_nullable(ours.nullable() || theirs.nullable()));
    }
    let added = new.columns().iter().filter(|column| old.index_of(column.name()).is_none());
    Schema::new(columns.into_iter().chain(added.map(|column| column.clone().with_nullable(true))))
}

/// The table's own columns, if the run's fit them as they are.
pub(in crate::store) fn unchanged(old: &Schema, new: &Schema) -> Result<Schema> {
    let changed = old.columns().iter().filter_map(|ours| match new.column(ours.name()) {
        None => Some(format!("`{}` is gone", ours.name())),
        Some(theirs) if ours.ty().taking(theirs.ty()).as_ref() == Some(ours.ty()) => None,
        Some(theirs) => {
            Some(format!("`{}` was {} and is now {}", ours.name(), ours.ty(), theirs.ty()))
        }
    });
    let added = new.columns().iter().filter(|column| old.index_of(column.name()).is_none());
    let differences =
        changed.chain(added.map(|column| format!("`{}` is new", column.name()))).join("; ");
    if differences.is_empty() {
        return Ok(old.clone());
    }
    Err(Error::data(format!("the columns changed: {differences}")).hint(
        "set `on_schema_change = \"evolve\"`, declare the new `columns`, or `reset` the function",
    ))
}
