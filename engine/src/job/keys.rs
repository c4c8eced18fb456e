//! What a model's table takes from its query: its key, and which columns are never NULL.

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Column, Name, Notices, Result, Schema,
    store::{Kind, OnSchemaChange},
};

use super::Job;
use crate::sql::{self, Proof};

impl Job {
    /// Finds the key of a model's table, unless something that is declared settles that. It keeps the
    /// one that it has for as long as that holds.
    pub(super) fn find_key(&mut self, table: &Name, frame: &DataFrame) -> Result<()> {
        let options = self.engine.graph.options(table);
        let is_open = options.key.is_none()
            && options.latest_by.is_none()
            && options.kind.is_none_or(|kind| kind == Kind::Snapshot);
        if !self.node().is_model {
            return Ok(());
        }
        let columns = sql::columns(frame, &Notices::default())?;
        let Proof { mut keys, never_null } = Proof::of(frame, &columns);
        // Columns that may not change must not be held to more than the user has said.
        if options.on_schema_change != Some(OnSchemaChange::Fail) {
            self.never_null = never_null;
        }
        if !is_open {
            return Ok(());
        }
        // A conversion may make two values one.
        let is_converted = |name: &String| {
            let declared = options.columns.as_ref().and_then(|it| it.column(name)).map(Column::ty);
            let declared = declared.or(options.types.get(name));
            declared.is_some_and(|ty| Some(ty) != columns.column(name).map(Column::ty))
        };
        keys.retain(|key| !key.iter().any(is_converted));
        let old = self.view.head(table).map(|head| head.schema().key());
        let key = keys.iter().find(|key| Some(&key[..]) == old).or(keys.first());
        let key = key.cloned().unwrap_or_default();
        if let Some(old) = old.filter(|old| *old != key) {
            let shown = |key: &[String]| match key {
                [] => "no key".to_owned(),
                key => format!("the key ({})", key.join(", ")),
            };
            let target = if old.is_empty() {
                ""
            } else {
                "; a database's copy keeps the old one until it is dropped there"
            };
            self.notices.say(format!(
                "table `{}` had {}, and its query now has {}{target}",
                table.bare(),
                shown(old),
                shown(&key)
            ));
        }
        self.found_keys.insert(table.clone(), key);
        Ok(())
    }

    /// The columns of one of its queries, once that is planned. A model's say which are never NULL,
    /// so that the next can group by those and have a key.
    pub(crate) fn columns(&self, frame: &DataFrame) -> Result<Schema> {
        let columns = sql::columns(frame, &self.notices)?;
        if self.never_null.is_empty() {
            return Ok(columns);
        }
        Schema::new(columns.columns().iter().map(|column| {
            column
                .clone()
                .with_nullable(column.nullable() && !self.never_null.contains(column.name()))
        }))
    }

    /// Whether a table's query gives it another key than it has.
    pub(super) fn is_rekeyed(&self, table: &Name) -> bool {
        let both = self.found_keys.get(table).zip(self.view.head(table));
        both.is_some_and(|(key, head)| head.kind() == Kind::Snapshot && head.schema().key() != key)
    }
}
