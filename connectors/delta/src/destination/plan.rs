//! How one table's delivery is written: what is checked first, and which files come and go.

use futures::{StreamExt, stream};
use roaring::RoaringTreemap;
use tablecast_core::{Batches, Content, Delivery, Error, Mode, Result, Rows, TableDelivery};

use super::{
    checkpoint,
    commit::{self, Action},
    features::{self, Protocol},
    layout::{Layout, equals_table},
    merge,
    record::{Record, Since},
};
use crate::{
    Partitioning,
    read::{File, Scan, Table},
    storage::Folder,
    types,
    write::{Add, Writer},
};

/// What is left of a file under this size joins the new rows, so that small files don't pile up.
const SMALL_FILE_BYTES: i64 = 1 << 20;

pub(super) struct Plan<'a> {
    folder: Folder,
    partitioning: &'a dyn Partitioning,
    delivery: &'a Delivery,
    table: &'a TableDelivery,
    target: Option<Table>,
    layout: Layout,
    write: Write<'a>,
}

enum Write<'a> {
    /// All the table's rows, in place of all the target's.
    Overwrite,
    Append(&'a Rows),
    /// Removes the rows with the keys of some, and adds others.
    Merge {
        removed: Vec<&'a Rows>,
        added: Vec<&'a Rows>,
    },
}

/// The files that a commit adds and removes.
#[derive(Default)]
struct Files {
    added: Vec<Add>,
    removed: Vec<File>,
}

impl<'a> Plan<'a> {
    pub(super) async fn new(
        folder: Folder,
        partitioning: &'a dyn Partitioning,
        delivery: &'a Delivery,
        table: &'a TableDelivery,
    ) -> Result<Self> {
        let (mode, target) = (delivery.mode(), Table::open(&folder).await?);
        let record = Record::read(target.as_ref(), table.table()).await?;
        if record.map(|it| it.version) != table.held() {
            return Err(commit::moved_on());
        }
        target.iter().try_for_each(|target| features::check(target, mode))?;
        let partition_by = partitioning.columns_of(table.name());
        let layout = Layout::new(target.as_ref(), table.schema(), partition_by, mode)?;
        let write = match (mode, table.content(), &target) {
            (Mode::Append, Content::Added(rows), _) => Write::Append(rows),
            (Mode::Append, ..) | (_, _, None) => Write::Append(table.rows()),
            (Mode::Upsert, _, Some(target)) => Write::upsert(table, target, record).await?,
            (Mode::Mirror, content, Some(target)) => {
                let is_in_step = is_in_step(delivery, target, record, &folder).await?;
                Write::mirror(content)
                    .filter(|_| is_in_step && !layout.needs_rewrite)
                    .unwrap_or(Write::Overwrite)
            }
            _ => Write::Overwrite,
        };
        Ok(Self { folder, partitioning, delivery, table, target, layout, write })
    }

    /// What it would create and alter.
    pub(super) fn steps(&self) -> Vec<String> {
        let (folder, layout) = (&self.folder, &self.layout);
        if self.target.is_none() {
            let partitioned = match &layout.partition_by[..] {
                [] => String::new(),
                columns => format!(", partitioned by `{}`", columns.join("`, `")),
            };
            return vec![format!("create the Delta Lake table `{folder}`{partitioned}")];
        }
        layout.changes.iter().map(|change| format!("in `{folder}`, {change}")).collect()
    }

    pub(super) async fn carry_out(self) -> Result<()> {
        let Files { added, removed } = match (&self.write, &self.target) {
            (Write::Append(rows), _) => {
                Files { added: self.write(self.stored(&[rows])).await?, removed: Vec::new() }
            }
            (Write::Merge { removed, added }, Some(target)) => {
                self.merge(target, removed, added).await?
            }
            _ => self.overwrite().await?,
        };
        let (target, mode) = (self.target.as_ref(), self.delivery.mode());
        let record =
            Record { version: self.table.version(), mode, commit: commit::next_version(target) };
        let mut actions = vec![match self.write {
            Write::Overwrite => Action::info("WRITE", [("mode", "Overwrite".into())]),
            Write::Append(_) => Action::info("WRITE", [("mode", "Append".into())]),
            Write::Merge { .. } => Action::info("MERGE", []),
        }];
        actions.extend(Protocol::needed(target, &self.layout.fields)?.map(Action::Protocol));
        actions.extend(self.layout.metadata(target)?.map(Action::MetaData));
        actions.extend(record.actions(self.table.table())?);
        let partitioned_by = target.map_or(&[][..], |it| it.metadata().partition_columns());
        actions.extend(removed.into_iter().map(|file| Action::remove(file, partitioned_by)));
        actions.extend(added.into_iter().map(Action::Add));
        commit::commit(&self.folder, target, &actions).await?;

        let (notices, folder) = (self.delivery.notices(), &self.folder);
        if self.layout.needs_rewrite {
            let changes = self.layout.changes.join(", and to ");
            notices.say(format!("`{folder}` was written afresh to {changes}"));
        }
        // The rows are committed, and the next delivery tries again.
        if target.is_some_and(checkpoint::is_due_after)
            && let Err(error) = checkpoint::write(folder).await
        {
            notices.say(format!("`{folder}` got no checkpoint: {}", error.message()));
        }
        Ok(())
    }

    async fn overwrite(&self) -> Result<Files> {
        let removed = match &self.target {
            Some(target) => Scan::new(target, None)?.files().await?,
            None => Vec::new(),
        };
        Ok(Files { added: self.write(self.stored(&[self.table.rows()])).await?, removed })
    }

    async fn merge(&self, target: &Table, removed: &[&Rows], added: &[&Rows]) -> Result<Files> {
        let mut found = merge::find(target, &self.layout.schema, self.stored(removed)).await?;
        let expected: u64 = removed.iter().map(|rows| rows.count()).sum();
        let is_mirror = self.delivery.mode() == Mode::Mirror;
        if is_mirror && found.values().map(RoaringTreemap::len).sum::<u64>() != expected {
            self.delivery.notices().say(out_of_step(&self.folder));
            return self.overwrite().await;
        }
        let scan = Scan::new(target, None)?;
        let (mut files, mut new_rows) = (Files::default(), Vec::new());
        for file in scan.files().await? {
            let Some(gone) = found.remove(&file.add.path) else { continue };
            let (from, to) = (scan.schema.clone(), self.layout.schema.clone());
            let kept = merge::rows_without(&scan, &file, gone);
            let kept = kept.map(move |batch| types::convert(&batch?, &from, &to)).boxed();
            match file.add.size {
                ..SMALL_FILE_BYTES => new_rows.push(kept),
                _ => files.added.extend(self.write(kept).await?),
            }
            files.removed.push(file);
        }
        new_rows.push(self.stored(added));
        files.added.extend(self.write(stream::iter(new_rows).flatten().boxed()).await?);
        Ok(files)
    }

    fn stored(&self, sets: &[&Rows]) -> Batches {
        let each = sets.iter().map(|rows| self.layout.stored(rows, self.table.schema()));
        stream::iter(each.collect::<Vec<_>>()).flatten().boxed()
    }

    async fn write(&self, rows: Batches) -> Result<Vec<Add>> {
        let Self { folder, partitioning, layout, .. } = self;
        let (schema, partition_by) = (&layout.schema, &layout.partition_by);
        Writer { folder, partitioning: *partitioning, schema, partition_by }.write(rows).await
    }
}

impl<'a> Write<'a> {
    /// For a target that equals the version which the content follows.
    fn mirror(content: &'a Content) -> Option<Self> {
        match content {
            Content::Added(rows) => Some(Self::Append(rows)),
            Content::Changes { inserted, updated, deleted } => Some(Self::Merge {
                removed: vec![updated, deleted],
                added: vec![updated, inserted],
            }),
            _ => None,
        }
    }

    async fn upsert(
        table: &'a TableDelivery,
        target: &Table,
        record: Option<Record>,
    ) -> Result<Self> {
        let (key, fields) = (table.schema().key(), target.snapshot.schema());
        if key.is_empty() || !key.iter().all(|name| fields.contains(name)) {
            return Err(Error::config("an upsert needs a key whose columns the target has")
                .hint("give the table such a `key`, or write to another folder"));
        }
        let has_earlier_rows = match record.filter(|it| it.mode != Mode::Append) {
            Some(record) => record.since(target).await? != Since::Unsure,
            None => false,
        };
        // A key that is new to the table may be one that the target kept.
        let rows = match table.content() {
            Content::Changes { inserted, updated, .. } if has_earlier_rows => {
                vec![updated, inserted]
            }
            _ => vec![table.rows()],
        };
        Ok(Self::Merge { removed: rows.clone(), added: rows })
    }
}

/// Whether a mirror's target still equals the version that it records. It fails if the target has
/// rows that aren't the mirror's to delete.
async fn is_in_step(
    delivery: &Delivery,
    target: &Table,
    record: Option<Record>,
    folder: &Folder,
) -> Result<bool> {
    let since = match record.filter(|it| equals_table(it.mode)) {
        Some(record) => record.since(target).await?,
        None if Scan::new(target, None)?.files().await?.is_empty() => return Ok(false),
        None => Since::Written,
    };
    match since {
        Since::Written if !delivery.adopts() => {
            let message = "the target has rows that this mirror didn't write, and would delete";
            return Err(Error::config(message)
                .hint("set `adopt = true` (`--adopt`) to take it over, or choose another target"));
        }
        Since::Unsure => delivery.notices().say(out_of_step(folder)),
        _ => {}
    }
    Ok(since == Since::Untouched)
}

fn out_of_step(folder: &Folder) -> String {
    format!("something else may have changed the rows of `{folder}`, so it is written afresh")
}
