//! Syncs that differ only in their users or options get one collection, and so each other's
//! versions. That does no harm only if each reads the same tables anew, and delivers just that.

use tablecast_core::{Error, Mode, Name, Result, Source, internal::SyncMark, store::Store};
use tablecast_engine::{Engine, Selection};

use super::{PUBLISHER, SUBSCRIBER};
use crate::cli::connector_args::ConnectorArgs;

/// With these, a read builds on the rows of earlier ones.
const RESUMING_OPTIONS: &[&str] = &["cdc", "cursor", "incremental"];
/// These choose a table's rows and columns, but not which tables there are.
const SHAPING_OPTIONS: &[&str] = &["exclude_columns", "mask", "mask_secret", "query", "table"];

/// What tells a sync from the others of its collection.
pub(super) struct Share {
    /// A hash of the destination's user and options.
    target: String,
    mark: SyncMark,
    /// Whether it says, by giving the collection's name, that it takes the others' place.
    is_named: bool,
}

/// What a command does with the collection's versions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Run,
    Plan,
    /// It delivers the newest, whoever read it.
    Repair,
}

impl Share {
    pub(super) fn new(
        from: &ConnectorArgs<'_, dyn Source>,
        source: &dyn Source,
        target: String,
        mode: Mode,
        is_named: bool,
    ) -> Self {
        let scope = match source.table_names() {
            _ if from.mentions(RESUMING_OPTIONS) => from.digest(&[]),
            Some(names) => names.join(", "),
            None if from.has("query") => format!("{} and a query", from.digest(SHAPING_OPTIONS)),
            None => from.digest(SHAPING_OPTIONS),
        };
        let replays = matches!(mode, Mode::Append | Mode::History);
        Self { target, mark: SyncMark { source: from.digest(&[]), scope, replays }, is_named }
    }

    /// Fails if this sync can't share the collection with those noted before. A run is noted too.
    pub(super) async fn claim(
        self,
        engine: &Engine,
        collection: &str,
        purpose: Purpose,
    ) -> Result<()> {
        let (store, publisher) = (engine.store(), Name::new(collection, PUBLISHER)?);
        let noted = store.marks(&publisher).await?.syncs;
        let clashes = |(target, other): (&String, &SyncMark)| self.clashes(target, other, purpose);
        let has_rival = noted.iter().any(clashes);
        if purpose == Purpose::Repair {
            return if has_rival { Err(shared_repair()) } else { Ok(()) };
        }
        if !has_rival && !self.is_named && noted.get(&self.target) == Some(&self.mark) {
            return Ok(());
        }
        let is_successor = if self.is_named || has_only_failed(store, &publisher).await? {
            true
        } else if noted.is_empty() || noted.contains_key(&self.target) {
            false
        } else {
            // A target that lacks nothing is one that was delivered to, though by another user.
            match is_current(engine).await {
                Err(_) if !has_rival => false,
                answer => answer?,
            }
        };
        if has_rival && !is_successor {
            return Err(clash(collection));
        }
        if purpose == Purpose::Plan {
            return Ok(());
        }
        let claimed = store.mark(&publisher, |marks| {
            // Another process may have noted a sync meanwhile.
            marks.syncs.retain(|target, _| !(is_successor && noted.contains_key(target)));
            if marks.syncs.iter().any(clashes) {
                return Err(clash(collection));
            }
            marks.syncs.insert(self.target.clone(), self.mark.clone());
            Ok(())
        });
        claimed.await?
    }

    /// With the same target, it is the same sync after an edit.
    fn clashes(&self, target: &str, other: &SyncMark, purpose: Purpose) -> bool {
        let replays = self.mark.replays || other.replays || purpose == Purpose::Repair;
        target != self.target
            && (other.scope != self.mark.scope || replays && other.source != self.mark.source)
    }
}

/// Whether its tries so far have left no version, and none is under way.
async fn has_only_failed(store: &Store, publisher: &Name) -> Result<bool> {
    let Some(_hold) = store.try_hold(publisher).await? else { return Ok(false) };
    Ok(store.last_run(publisher).await?.is_some()
        && !store.all_progress().await?.contains_key(publisher))
}

/// Whether the target has all that was read so far.
async fn is_current(engine: &Engine) -> Result<bool> {
    let planned = engine.plan(Selection::of([SUBSCRIBER])).await?;
    planned.into_iter().try_fold(true, |is_current, it| match it.error {
        Some(error) => Err(error),
        None => Ok(is_current && it.steps.is_empty()),
    })
}

fn clash(collection: &str) -> Error {
    Error::config(
        "a sync of the same addresses and tables has run with other users or options at both \
         ends, so one's target could get rows that the other read",
    )
    .hint(format!(
        "give this one a `--name` of its own. Only if it is that sync edited, and the earlier \
         command won't run again, run it once with `--name {collection}`"
    ))
}

fn shared_repair() -> Error {
    Error::config("the rows that it would write may have been read by a sync with other options")
        .hint("run it without `--verify`, with a `--name` of its own and `--adopt`")
}
