//! What differs between two versions, or between a version and a copy of it.

use roaring::RoaringTreemap;

use super::View;
use crate::{
    Batches, Error, Result,
    store::{
        catalog::{Counts, Updates, Version},
        files::RowSet,
        matching::{Entry, Hasher, Matcher, Side},
    },
};

/// The net changes from one version to another, all as the later one's columns.
#[derive(Clone)]
pub struct Changes {
    /// Rows that came. With a key, those whose key is new, or is spelled anew as `1.10` for `1.1`.
    pub inserted: RowSet,
    /// The new values of rows whose key stayed.
    pub updated: RowSet,
    /// The old values of those same rows, in no matching order.
    pub outdated: RowSet,
    /// Rows that went. With a key, those whose key is gone.
    pub deleted: RowSet,
}

impl Changes {
    /// How many there are of each.
    pub fn counts(&self) -> Counts {
        let (inserted, updated) = (self.inserted.count(), self.updated.count());
        Counts { inserted, updated, deleted: self.deleted.count() }
    }
}

/// The rows that left a table between two versions, and those that entered it. An update is one of
/// each, and so is a row that was only written again.
#[derive(Clone)]
pub struct Turnover {
    /// Those that left, as the earlier version's columns.
    pub went: RowSet,
    /// Those that entered.
    pub came: RowSet,
    /// All the rows of the later version.
    pub rows: RowSet,
}

impl Turnover {
    /// That of a table that has stayed as it was.
    pub fn none(rows: RowSet) -> Self {
        Self { went: rows.with_slices([]), came: rows.with_slices([]), rows }
    }

    /// How many rows went or came.
    pub fn count(&self) -> u64 {
        self.went.count() + self.came.count()
    }
}

/// How a copy of a table differs from the table.
pub struct Mismatch {
    /// Rows that the copy lacks.
    pub missing: RowSet,
    /// Rows whose key the copy has, with other values.
    pub different: RowSet,
    /// The places, in the order that the copy was read, of its rows that the table lacks.
    pub extra: RoaringTreemap,
}

/// Two sides of rows, paired by key. Identical pairs are left out.
#[derive(Default)]
struct Pairing {
    only_old: RoaringTreemap,
    only_new: RoaringTreemap,
    changed_old: RoaringTreemap,
    changed_new: RoaringTreemap,
}

impl Pairing {
    fn add(&mut self, entries: &[Entry]) {
        let side = |side| entries.iter().filter(move |entry| entry.side == side);
        for pair in itertools::Itertools::zip_longest(side(Side::Old), side(Side::New)) {
            match pair.left_and_right() {
                (Some(old), Some(new)) if old.digest.values != new.digest.values => {
                    self.changed_old.insert(old.at);
                    self.changed_new.insert(new.at);
                }
                (Some(old), None) => drop(self.only_old.insert(old.at)),
                (None, Some(new)) => drop(self.only_new.insert(new.at)),
                _ => {}
            }
        }
    }
}

impl View {
    /// The net changes from one version of a table to another, or from nothing. With no key, rows
    /// are told apart by when they arrived, so one that was written again both went and came.
    ///
    /// `None` means that the two can't be compared, since the key or a column's type has changed.
    pub async fn changes(&self, from: Option<&Version>, to: &Version) -> Result<Option<Changes>> {
        self.pair(from, to, !to.schema().key().is_empty()).await
    }

    /// What went and came from one version to another, which reads no row. `None` if these columns
    /// aren't the very same in both, or a version is only in memory.
    pub async fn turnover(
        &self,
        (from, to): (&Version, &Version),
        columns: &[String],
    ) -> Result<Option<Turnover>> {
        let column = |version: &Version, name| {
            let at = version.schema().index_of(name)?;
            Some((version.layout.ids[at], version.schema().columns()[at].clone()))
        };
        let rows = self.rows(to).await?;
        if from.has_rows_of(to) {
            return Ok(Some(Turnover::none(rows)));
        } else if !(from.is_stored() && to.is_stored())
            || columns.iter().any(|name| column(from, name) != column(to, name))
        {
            return Ok(None);
        }
        let old = self.rows(from).await?;
        let (old_ids, new_ids) = (old.ids(), rows.ids());
        let went = old.only(&(&old_ids - &new_ids));
        Ok(Some(Turnover { went, came: rows.only(&(new_ids - old_ids)), rows }))
    }

    /// As [`View::changes`], except that with no key identical rows cancel out too.
    pub async fn difference(&self, from: &Version, to: &Version) -> Result<Option<Changes>> {
        self.pair(Some(from), to, true).await
    }

    async fn pair(
        &self,
        from: Option<&Version>,
        to: &Version,
        by_value: bool,
    ) -> Result<Option<Changes>> {
        let listing = self.store.catalog.listing(to).await?;
        let new = self.rows_in(to, &listing.files);
        let old = match from {
            Some(from) if !to.layout.continues(&from.layout) => return Ok(None),
            Some(from) => new.replaced_by(&[self.rows(from).await?]),
            None => new.replaced_by(&[]),
        };
        let (old_ids, new_ids) = (old.ids(), new.ids());
        let mut pairing = Pairing {
            only_old: &old_ids - &new_ids,
            only_new: new_ids - old_ids,
            ..Pairing::default()
        };
        let is_next = from.is_some_and(|from| from.number + 1 == to.number);
        if let Some(Updates { new, old }) = listing.updates.filter(|_| is_next) {
            pairing.only_new -= &new;
            pairing.only_old -= &old;
            (pairing.changed_new, pairing.changed_old) = (new, old);
        } else if by_value && from.is_some_and(|from| from.has_rows_of(to)) {
            pairing = Pairing::default();
        } else if by_value && !pairing.only_old.is_empty() && !pairing.only_new.is_empty() {
            let hasher = Hasher::new(to.schema());
            let mut matcher = Matcher::new(self.store.scratch());
            // A run writes a keyed row only if it differs from the one that it replaces.
            let is_one_run =
                is_next && to.restores.is_none() && to.is_stored() && !to.schema().key().is_empty();
            for (side, rows) in
                [(Side::Old, old.only(&pairing.only_old)), (Side::New, new.only(&pairing.only_new))]
            {
                match is_one_run {
                    true => matcher.add_stored_keys(side, &hasher, &rows).await?,
                    false => matcher.add_stored(side, &hasher, &rows).await?,
                }
            }
            pairing = matcher.fold(Pairing::default(), Pairing::add).await?;
        }
        Ok(Some(Changes {
            inserted: new.only(&pairing.only_new),
            updated: new.only(&pairing.changed_new),
            outdated: old.only(&pairing.changed_old),
            deleted: old.only(&pairing.only_old),
        }))
    }

    /// The rows that each version after number `after` added or updated, up to `to`, in order and
    /// as `to`'s columns. Rows that have gone again since are among them.
    pub async fn added(&self, after: u64, to: &Version) -> Result<RowSet> {
        let versions = self.versions(&to.table, after + 1, to.number).await?;
        let refuse = |why: &str| {
            Err(Error::data(format!("the rows added since version {after} {why}"))
                .table(&to.table)
                .hint("`reset` the function that reads them, so that it starts again"))
        };
        if versions.len() as u64 != to.number.saturating_sub(after) {
            return refuse("are no longer kept");
        }
        let mut sets = Vec::new();
        for version in versions.iter().filter(|it| it.counts.inserted + it.counts.updated > 0) {
            if !to.layout.continues(&version.layout) {
                return refuse("don't all have the same key and column types");
            }
            let listing = self.store.catalog.listing(version).await?;
            sets.push(self.rows_in(to, &listing.files).only(&listing.added));
        }
        Ok(self.rows_in(to, &[]).replaced_by(&sets))
    }

    /// The rows of a version that stay when these origins are read again.
    pub async fn rows_except(&self, version: &Version, origins: &[&str]) -> Result<RowSet> {
        let rows = self.rows(version).await?;
        let replaced = self.store.catalog.rows_from(version.table_id, origins).await?;
        Ok(rows.only(&(rows.ids() - replaced)))
    }

    /// Compares stored rows with a copy that has the same columns, value by value.
    pub async fn compare(&self, rows: &RowSet, copy: Batches) -> Result<Mismatch> {
        let hasher = Hasher::new(rows.schema());
        let mut matcher = Matcher::new(self.store.scratch());
        matcher.add_stream(Side::Old, &hasher, copy, 0..).await?;
        matcher.add_stored(Side::New, &hasher, rows).await?;
        let pairing = matcher.fold(Pairing::default(), Pairing::add).await?;
        Ok(Mismatch {
            missing: rows.only(&pairing.only_new),
            different: rows.only(&pairing.changed_new),
            extra: pairing.only_old,
        })
    }
}
