//! The key that a model's table takes from its query.

use datafusion::prelude::DataFrame;
use tablecast_core::{Column, Name, Notices, Result, store::Kind};

use super::Job;
use crate::sql;

impl Job {
    /// Finds the key of a model's table, unless something that is declared settles that. It keeps the
    /// one that it has for as long as that holds.
    pub(super) fn find_key(&mut self, table: &Name, frame: &DataFrame) -> Result<()> {
        let options = self.engine.graph.options(table);
        let is_open = options.key.is_none()
            && options.latest_by.is_none()
            && options.kind.is_none_or(|kind| kind == Kind::Snapshot);
        if !self.node().is_model || !is_open {
            return Ok(());
        }
        let columns = sql::columns(frame, &Notices::default())?;
        // A conversion may make two values one.
        let is_converted = |name: &String| {
            let declared = options.columns.as_ref().and_then(|it| it.column(name)).map(Column::ty);
            let declared = declared.or(options.types.get(name));
            declared.is_some_and(|ty| Some(ty) != columns.column(name).map(Column::ty))
        };
        let mut keys = sql::unique_keys(frame, &columns);
        keys.retain(|key| !key.iter().any(is_converted));
        let old = self.view.head(table).map(|head| head.schema().key());
        let key = keys.iter().find(|key| Some(&key[..]) == old).or(keys.first());
        let key = key.cloned().unwrap_or_default();
        if old.is_some_and(|old| old != key) {
            self.notices.say(match key.is_empty() {
                true => format!("table `{}` loses its key, as its query has none", table.bare()),
                false => format!("table `{}` takes the key ({})", table.bare(), key.join(", ")),
            });
        }
        self.found_keys.insert(table.clone(), key);
        Ok(())
    }

    /// Whether a table's query gives it another key than it has.
    pub(super) fn is_rekeyed(&self, table: &Name) -> bool {
        let both = self.found_keys.get(table).zip(self.view.head(table));
        both.is_some_and(|(key, head)| head.kind() == Kind::Snapshot && head.schema().key() != key)
    }
}
