//! What each mode does with a table's rows.

use tablecast_core::{Content, Mode, Rows, Schema, TableDelivery};

use super::TargetTable;

/// When a state in a history began.
pub(super) const VALID_FROM: &str = "valid_from";

/// When it ended. It is NULL for a current state.
pub(super) const VALID_TO: &str = "valid_to";

/// What becomes of a target's rows.
#[derive(Debug)]
pub(super) enum Write<'a> {
    /// These are added.
    Add(&'a Rows),
    /// All are deleted, and these are added.
    Rewrite(&'a Rows),
    /// They are matched by key with staged rows, and updated, inserted or deleted.
    Merge(Keyed<'a>),
    /// The current states that differ from the staged rows end, and new ones begin.
    History(Keyed<'a>),
}

/// Rows that are matched by key.
#[derive(Debug)]
pub(super) struct Keyed<'a> {
    pub key: Vec<String>,
    /// The rows that are to be there, each set with what an error calls it.
    pub present: Vec<(&'static str, &'a Rows)>,
    pub gone: Gone<'a>,
    /// What they should do to the target, if it is as the last delivery left it.
    pub changes: Option<Changes>,
}

/// How many keys are new, have new values, and are gone.
#[derive(Debug, Clone, Copy)]
pub(super) struct Changes {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

/// Which of a target's keys are to go.
#[derive(Debug, Clone, Copy)]
pub(super) enum Gone<'a> {
    None,
    /// The keys of these rows.
    Listed(&'a Rows),
    /// Every key that isn't present.
    Unlisted,
}

/// Whether a target equals the version that a delivery's changes start from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Baseline {
    Known,
    Unknown,
}

impl<'a> Write<'a> {
    /// Picks the cheapest safe way. `schema` has the names that the database keeps.
    pub fn choose(
        mode: Mode,
        table: &'a TableDelivery,
        schema: &Schema,
        target: Option<&TargetTable>,
        baseline: Baseline,
    ) -> Self {
        let whole = table.rows();
        let all = |key: &[String], gone| Keyed {
            key: key.to_vec(),
            present: vec![("", whole)],
            gone,
            changes: None,
        };
        let changes = match (table.content(), baseline) {
            (Content::Changes { inserted, updated, deleted }, Baseline::Known) => Some(Keyed {
                key: schema.key().to_vec(),
                present: vec![("inserted", inserted), ("updated", updated)],
                gone: if deleted.count() == 0 { Gone::None } else { Gone::Listed(deleted) },
                changes: Some(Changes {
                    inserted: inserted.count(),
                    updated: updated.count(),
                    deleted: deleted.count(),
                }),
            }),
            _ => None,
        };
        match (mode, table.content(), target, changes) {
            (Mode::Append, Content::Added(added), ..) => Self::Add(added),
            (Mode::History, _, _, changes) => {
                Self::History(changes.unwrap_or_else(|| all(schema.key(), Gone::Unlisted)))
            }
            (Mode::Append, ..) | (_, _, None, _) => Self::Add(whole),
            (Mode::Upsert, _, _, Some(changes)) => {
                Self::Merge(Keyed { gone: Gone::None, ..changes })
            }
            (Mode::Upsert, ..) => Self::Merge(all(schema.key(), Gone::None)),
            (Mode::Mirror, _, _, Some(changes)) => Self::Merge(changes),
            (Mode::Mirror, Content::Added(added), ..) if baseline == Baseline::Known => {
                Self::Add(added)
            }
            (_, _, Some(target), _) => match key_for_replacing(schema, target) {
                Some(key) => Self::Merge(all(&key, Gone::Unlisted)),
                None => Self::Rewrite(whole),
            },
        }
    }
}

/// A table that is referenced must keep the rows that stay, so it is replaced by key: the
/// delivery's, or else the target's own, or else the columns that are referenced.
fn key_for_replacing(schema: &Schema, target: &TargetTable) -> Option<Vec<String>> {
    let reference = target.referenced_by.first()?;
    let referenced = reference.columns.iter().map(|(_, parent)| parent.clone()).collect();
    [schema.key().to_vec(), target.key.clone(), referenced]
        .into_iter()
        .find(|key| !key.is_empty() && key.iter().all(|name| schema.column(name).is_some()))
}
