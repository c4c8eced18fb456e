//! What a model's table takes from its query: its key, and which columns are never NULL.

use std::collections::BTreeSet;

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Column, Name, Notices, Result, Schema,
    store::{Kind, OnSchemaChange},
};

use super::Job;
use crate::sql::{self, Proof};

/// What a model's query proves of its table. The default, which any other function has, is nothing.
#[derive(Default)]
pub(super) struct Inferred {
    /// The table and its key, unless something that is declared settles that.
    key: Option<(Name, Vec<String>)>,
    never_null: BTreeSet<String>,
}

impl Inferred {
    /// That of a model's query. Its table keeps the key that it has for as long as that holds.
    pub fn of(job: &Job, table: &Name, frame: &DataFrame) -> Result<Self> {
        let options = job.engine.graph.options(table);
        let columns = sql::columns(frame, &Notices::default())?;
        let Proof { mut keys, mut never_null } = Proof::of(frame, &columns);
        // Columns that may not change must not be held to more than the user has said.
        if options.on_schema_change == Some(OnSchemaChange::Fail) {
            never_null.clear();
        }
        let is_open = options.key.is_none()
            && options.latest_by.is_none()
            && options.kind.is_none_or(|kind| kind == Kind::Snapshot);
        if !is_open {
            return Ok(Self { key: None, never_null });
        }
        // A conversion may make two values one.
        let is_converted = |name: &String| {
            let declared = options.columns.as_ref().and_then(|it| it.column(name)).map(Column::ty);
            let declared = declared.or(options.column_types.get(name));
            declared.is_some_and(|ty| Some(ty) != columns.column(name).map(Column::ty))
        };
        keys.retain(|key| !key.iter().any(is_converted));
        let old = job.view.head(table).map(|head| head.schema().key());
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
            job.notices.say(format!(
                "table `{}` had {}, and its query now has {}{target}",
                table.bare(),
                shown(old),
                shown(&key)
            ));
        }
        Ok(Self { key: Some((table.clone(), key)), never_null })
    }

    pub fn key(&self, table: &Name) -> Option<&[String]> {
        self.key.as_ref().filter(|(own, _)| own == table).map(|(_, key)| key.as_slice())
    }

    /// Says of the query's columns which are never NULL, so that the next model can group by those
    /// and have a key.
    pub fn apply_to(&self, columns: Schema) -> Result<Schema> {
        if self.never_null.is_empty() {
            return Ok(columns);
        }
        Schema::new(columns.columns().iter().map(|column| {
            let is_nullable = column.nullable() && !self.never_null.contains(column.name());
            column.clone().with_nullable(is_nullable)
        }))
    }
}
