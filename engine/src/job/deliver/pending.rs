//! Chooses which rows of one table a destination gets, by the subscriber's mode.

use tablecast_core::{
    Constraints, Content, Error, Mode, Name, Result, Rows, TableDelivery, VersionId,
    internal::Point,
    store::{Kind, Version},
};

use super::Job;
use crate::function::Delivering;

/// One table on its way to a destination.
#[derive(Clone)]
pub(crate) struct PendingTable {
    /// The version that the destination is to reach.
    pub version: Version,
    /// Its target's name.
    pub name: String,
    /// The version that the destination has.
    pub held: Option<VersionId>,
    /// Whether to send it as if the destination had nothing.
    pub afresh: bool,
    /// The version whose delivery had no answer, and is to be made again first.
    pub attempted: Option<Version>,
    pub constraints: Option<Constraints>,
    /// Whether its target has yet to get some of those.
    pub is_unfinished: bool,
}

impl PendingTable {
    pub fn table(&self) -> &Name {
        self.version.table()
    }

    pub fn is_done(&self) -> bool {
        !self.afresh
            && !self.is_unfinished
            && self.attempted.is_none()
            && self.held == Some(self.version.id())
    }

    /// Takes up a delivery that had no answer. `attempted` is `None` if its version is gone.
    pub(super) fn resume(&mut self, attempted: Option<Version>, delivering: &Delivering) {
        let comes_whole =
            delivering.mode == Mode::Replace || !delivering.destination.abilities().takes_changes();
        // One of the version that it holds already was of the whole table.
        let attempted = attempted.filter(|it| Some(it.id()) != self.held);
        if !delivering.piles_up() && (comes_whole || attempted.is_none()) {
            self.afresh = true;
        } else if !self.afresh {
            self.attempted = attempted;
        }
    }

    /// The same table, to be sent whole instead of the attempt that is left of it.
    pub(super) fn past_its_attempt(self) -> Self {
        Self { afresh: self.afresh || self.attempted.is_some(), attempted: None, ..self }
    }

    /// The next delivery of it, which then counts as made.
    pub async fn next_delivery(
        &mut self,
        job: &Job,
        delivering: &Delivering,
    ) -> Result<TableDelivery> {
        let table = self.version.table().clone();
        let (version, content) =
            self.choose(job, delivering).await.map_err(|error| error.table(&table))?;
        let delivery = TableDelivery::new(
            table,
            version.schema().clone(),
            job.view.rows(&version).await?.rows(),
        )
        .with_name(&self.name)
        .with_version(version.id(), version.number(), version.time())
        .with_held(self.held)
        .with_constraints(self.constraints.clone())
        .with_content(content);
        self.is_unfinished = false;
        (self.held, self.afresh, self.attempted) = (Some(version.id()), false, None);
        Ok(delivery)
    }

    async fn choose(&self, job: &Job, delivering: &Delivering) -> Result<(Version, Content)> {
        let mode = delivering.mode;
        let mut version = self.attempted.as_ref().unwrap_or(&self.version).clone();
        let table = self.version.table();
        let keyed = !version.schema().key().is_empty();
        if mode.needs_key() && !keyed {
            return Err(needs_key(mode));
        }
        let held = match self.held {
            Some(id) => job.view.find(table, id).await?,
            None => None,
        };
        let is_unknown = self.held.is_some() && held.is_none() && version.is_stored();
        let base = held.filter(|_| !self.afresh);
        if is_unknown && !self.afresh && delivering.piles_up() {
            return Err(job.start_again("the target holds a version that this store doesn't know"));
        }
        if is_unknown && delivering.destination.abilities().is_exactly_once() {
            self.take_over(job, delivering)?;
        }
        if mode == Mode::Append {
            let rows = match version.kind() {
                Kind::Snapshot if !keyed && !delivering.each_version => {
                    return Err(Error::config(
                        "each version of a `snapshot` with no key would be appended whole",
                    )
                    .hint(
                        "say so with `each_version = true` (`--each-version`), or read the source \
                         with a `cursor` or `incremental = true`",
                    ));
                }
                Kind::Snapshot if !keyed && base.is_none() => {
                    job.inputs().all_kept_rows(&version).await?
                }
                _ => job.inputs().new_rows(base.as_ref(), &version).await?,
            };
            return Ok((version, Content::Added(rows.rows())));
        }
        if mode == Mode::History && !self.afresh {
            let next =
                base.as_ref().map_or(Point::Initial(0), |base| Point::Number(base.number() + 1));
            let next = job.view.resolve(table, next).await?;
            version = next
                .filter(|next| next.schema().key() == version.schema().key())
                .unwrap_or(version);
        }
        let takes_changes = delivering.destination.abilities().takes_changes();
        if mode == Mode::Mirror
            && takes_changes
            && !keyed
            && base.as_ref().is_some_and(|it| it.has_rows_of(&version))
        {
            return Ok((version, Content::Added(Rows::from_batches([]))));
        }
        let changes = match base {
            Some(base) if mode != Mode::Replace && takes_changes => {
                job.view.changes(Some(&base), &version).await?
            }
            _ => None,
        };
        let content = match changes {
            Some(changes) if keyed => Content::Changes {
                inserted: changes.inserted.rows(),
                updated: changes.updated.rows(),
                deleted: changes.deleted.rows(),
            },
            Some(changes) if changes.deleted.count() == 0 => {
                Content::Added(changes.inserted.rows())
            }
            _ => Content::Whole,
        };
        Ok((version, content))
    }

    /// Says that a target was last written from another store, or refuses it.
    fn take_over(&self, job: &Job, delivering: &Delivering) -> Result<()> {
        let news = format!(
            "the target `{}` holds a version that this store doesn't know, so another may write it",
            self.name
        );
        if delivering.adopt == Some(false) {
            return Err(Error::config(news).hint("choose another target, or set `adopt = true`"));
        }
        job.notices.say(format!("{news}; it is taken over, which `adopt = false` would refuse"));
        Ok(())
    }
}

pub(crate) fn needs_key(mode: Mode) -> Error {
    Error::config(format!("the mode `{mode}` needs a key, and this table has none"))
        .hint("give the table a `key` (`--key`), or choose another mode")
}
