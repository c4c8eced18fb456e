//! Turns a read into the files of a new version, ready to commit.

mod aside;
mod convert;
mod draft;
mod elsewhere;
mod fit;
mod intake;
mod keyed;
mod keyless;
mod shape;
mod spool;
mod target;
mod uncopied;

use futures::future::BoxFuture;

pub use draft::Draft;
pub(super) use fit::Fit;
pub use shape::Shape;

use self::{intake::Intake, keyed::Rules};
use super::{TableOptions, View};
use crate::{Name, Notices, Result, State, TableRead};

/// Where a run's rows begin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Where the last run ended.
    Resume,
    /// At the very start, so they replace all the table's rows.
    Over,
    /// At the very start, after a reset, so the kind and the key may change too.
    Reset,
}

/// What came of staging one read.
pub struct Staged {
    /// The new version, or `None` if nothing is new.
    pub draft: Option<Draft>,
    /// The state that the source gave.
    pub state: Option<State>,
    /// How many rows it gave.
    pub rows: u64,
}

impl View {
    /// Pulls a read to its end, and writes what it changes in `table` as files that no version
    /// lists yet.
    pub async fn stage(
        &self,
        table: &Name,
        options: &TableOptions,
        read: TableRead,
        start: Start,
        notices: &Notices,
    ) -> Result<Staged> {
        let staged = self.stage_read(table, options, read, start, notices).await;
        staged.map_err(|error| error.table(table))
    }

    fn stage_read<'a>(
        &'a self,
        table: &'a Name,
        options: &'a TableOptions,
        read: TableRead,
        start: Start,
        notices: &'a Notices,
    ) -> BoxFuture<'a, Result<Staged>> {
        Box::pin(async move {
            let TableRead { schema, extent, parts, all_keys, state, .. } = read;
            let Some(schema) = schema else {
                return Ok(Staged { draft: None, state, rows: 0 });
            };
            let target = self.target(table, options, (&schema, extent), start, notices).await?;
            let intake = Intake::new(Fit::new(schema.clone(), target.layout.schema.clone()));
            let edit = if target.is_keyed() {
                let rules = Rules::new(&target, options, (&schema, extent))?;
                target.take_keyed(&intake, (parts, all_keys), rules).await?
            } else {
                target.make_room(target.take_in_order(&intake, parts).await?, options).await?
            };
            let draft = target.draft(edit).await?;
            let aside = intake.finish();
            let state = aside.state.map(|(_, state)| state).or(state);
            Ok(Staged { draft, state, rows: aside.rows })
        })
    }
}
