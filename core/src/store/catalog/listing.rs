//! Reads versions, and the lists of their files, from the catalog.

use std::sync::{Arc, PoisonError};

use chrono::{DateTime, Utc};
use roaring::RoaringTreemap;
use serde::{Deserialize, de::value::StrDeserializer};

use super::{Catalog, Connection, Counts, Version, deleted_rows, recent::Seen, sql};
use crate::{
    Error, Result, VersionId,
    store::{
        files::{DataFile, Object, decode_ids},
        table::{Kind, Layout},
    },
};

/// Which versions to fetch. All but `Heads` are of the given version's table, and none is newer.
pub(in crate::store) enum Pick<'a> {
    Heads,
    Numbers(&'a Version, u64, u64),
    Oldest(&'a Version),
    At(&'a Version, DateTime<Utc>),
    Id(&'a Version, VersionId),
}

/// The files of a version, and what only a writer needs to know of it.
#[derive(Default)]
pub(in crate::store) struct Listing {
    pub snapshot: i64,
    pub files: Vec<Arc<DataFile>>,
    pub added: RoaringTreemap,
    pub updates: Option<Updates>,
    pub next_row_id: u64,
}

/// The rows that a commit paired by their key.
#[derive(Default)]
pub(in crate::store) struct Updates {
    /// Those of its added rows that replace another.
    pub new: RoaringTreemap,
    /// The rows that they replace.
    pub old: RoaringTreemap,
}

type VersionRow =
    (String, i64, String, u64, String, i64, i64, String, i64, u64, u64, u64, u64, Option<u64>, u64);

type Ids = Vec<u8>;

type ListingRow = (i64, i64, Ids, Option<Ids>, Option<Ids>, u64);

type FileRow = (i64, String, u64, u64, Option<i64>, Ids);

macro_rules! versions_where {
    ($condition:literal) => {
        concat!(
            "SELECT t.name, t.table_id, t.producer, v.number, v.version_id, v.snapshot_id, v.time,
                    v.kind, v.layout_id, v.row_count, v.inserted, v.updated, v.deleted, v.restores,
                    coalesce(v.rows_since, v.number)
             FROM tablecast_table t CROSS JOIN tablecast_version v
             WHERE v.table_id = t.table_id AND ",
            $condition
        )
    };
}

impl Catalog {
    /// The versions, oldest first.
    pub async fn versions(&self, pick: Pick<'_>) -> Result<Vec<Version>> {
        let query = match pick {
            Pick::Heads => sql!(versions_where!("v.number = t.head")),
            Pick::Numbers(head, first, last) => sql!(
                versions_where!("t.table_id = $1 AND v.number BETWEEN $2 AND $3 ORDER BY v.number"),
                head.table_id,
                first.min(head.number + 1).cast_signed(),
                last.min(head.number).cast_signed(),
            ),
            Pick::Oldest(head) => {
                sql!(versions_where!("t.table_id = $1 ORDER BY v.number LIMIT 1"), head.table_id)
            }
            Pick::At(head, time) => sql!(
                versions_where!("t.table_id = $1 AND v.time <= $2 ORDER BY v.time DESC LIMIT 1"),
                head.table_id,
                time.min(head.time).timestamp_micros(),
            ),
            Pick::Id(head, id) => sql!(
                versions_where!("t.table_id = $1 AND v.version_id = $2"),
                head.table_id,
                id.to_string(),
            ),
        };
        let mut catalog = self.read().await?;
        let mut versions = Vec::new();
        for row in query.all::<VersionRow>(&mut catalog).await? {
            let (table, table_id, producer, number, id, snapshot, time, kind, layout_id, ..) = row;
            versions.push(Version {
                table: table.parse()?,
                table_id,
                producer: producer.parse()?,
                number,
                id: id.parse()?,
                snapshot,
                time: DateTime::from_timestamp_micros(time).unwrap_or_default(),
                kind: Kind::deserialize(StrDeserializer::<serde_json::Error>::new(&kind))?,
                layout_id,
                layout: self.layout(&mut catalog, table_id, layout_id).await?,
                rows: row.9,
                counts: Counts { inserted: row.10, updated: row.11, deleted: row.12 },
                restores: row.13,
                rows_since: row.14,
                uncopied: None,
            });
        }
        Ok(versions)
    }

    async fn layout(&self, catalog: &mut Connection, table: i64, id: i64) -> Result<Arc<Layout>> {
        let cache = || self.layouts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cache().get(&(table, id)) {
            return Ok(known.clone());
        }
        let query = sql!(
            "SELECT layout FROM tablecast_layout WHERE table_id = $1 AND layout_id = $2",
            table,
            id
        );
        let (json,): (String,) = query.one(catalog).await?;
        let layout = Arc::new(serde_json::from_str::<Layout>(&json)?);
        cache().insert((table, id), layout.clone());
        Ok(layout)
    }

    /// The files of a version, in row order. One that has been expired is an error.
    pub async fn listing(&self, version: &Version) -> Result<Listing> {
        if let Some(file) = &version.uncopied {
            let first_id = file.in_memory.as_ref().map_or(0, |rows| rows.first_id);
            let (files, added) = (vec![file.clone()], file.row_ids.clone());
            return Ok(Listing {
                files,
                added,
                next_row_id: first_id + version.rows,
                ..Listing::default()
            });
        }
        // One transaction, so that no compaction comes between the queries.
        let mut catalog = self.read_at_once().await?;
        let query = sql!(
            "SELECT v.snapshot_id, v.layout_id, v.added_ids, v.updated_ids, v.outdated_ids, t.next_row_id
             FROM tablecast_version v JOIN tablecast_table t USING (table_id)
             WHERE v.version_id = $1",
            version.id.to_string(),
        );
        let found: Option<ListingRow> = query.first(&mut catalog).await?;
        let (snapshot, layout_id, added, updated, outdated, next_row_id) =
            found.ok_or_else(|| gone(version))?;
        if layout_id != version.layout_id {
            return Err(Error::transient("a column was purged meanwhile").table(&version.table));
        }
        let files = self.files_at(&mut catalog, version, snapshot).await?;
        catalog.commit().await?;
        let listed: u64 = files.iter().map(|file| file.live_rows()).sum();
        if listed != version.rows {
            return Err(Error::data(format!(
                "the catalog lists {listed} rows for version {}, which has {}",
                version.number, version.rows
            ))
            .table(&version.table)
            .hint("the store is damaged: restore it from a backup"));
        }
        self.recent.add(
            version.table_id,
            Seen { version: Some(version.id), snapshot, files: files.as_slice().into() },
        );
        let updates = match updated.zip(outdated) {
            Some((new, old)) => Some(Updates { new: decode_ids(&new)?, old: decode_ids(&old)? }),
            None => None,
        };
        Ok(Listing { snapshot, files, added: decode_ids(&added)?, updates, next_row_id })
    }

    /// The files of a version that the caller's transaction has found to be listed at `snapshot`.
    async fn files_at(
        &self,
        catalog: &mut Connection,
        version: &Version,
        snapshot: i64,
    ) -> Result<Vec<Arc<DataFile>>> {
        // The two halves of the union are index ranges, whose cost follows the version's age.
        let query = sql!(
            "SELECT f.data_file_id, f.path, f.file_size_bytes, f.footer_size, ours.checksum, ours.row_ids
             FROM (SELECT * FROM ducklake_data_file WHERE table_id = $1 AND end_snapshot IS NULL
                   UNION ALL
                   SELECT * FROM ducklake_data_file WHERE table_id = $1 AND end_snapshot > $2) f
             JOIN tablecast_data_file ours USING (data_file_id)
             WHERE f.begin_snapshot <= $2
             ORDER BY f.data_file_id",
            version.table_id,
            snapshot,
        );
        let known = self.last_seen(catalog, version, snapshot).await?;
        let mut deleted =
            deleted_rows::between(catalog, version.table_id, known.snapshot, snapshot).await?;
        let mut files = Vec::new();
        for (id, name, bytes, footer, checksum, row_ids) in query.all::<FileRow>(catalog).await? {
            let object = Object { name, bytes, footer, checksum };
            let file = match known.file(id) {
                Some(file) if file.object == object => file.clone(),
                // A purge has written its rows again.
                Some(file) => Arc::new(DataFile::clone(file).with_object(object)),
                None => {
                    let mut file = DataFile::new(object, decode_ids(&row_ids)?);
                    file.id = Some(id);
                    Arc::new(file)
                }
            };
            files.push(match deleted.remove(&id) {
                Some(deleted) => Arc::new(deleted.applied_to(Arc::unwrap_or_clone(file))),
                None => file,
            });
        }
        Ok(files)
    }

    /// The nearest listing at or before that one, if the catalog still has what it read.
    async fn last_seen(
        &self,
        catalog: &mut Connection,
        version: &Version,
        snapshot: i64,
    ) -> Result<Seen> {
        let seen = self.recent.up_to(version.table_id, snapshot);
        let Some(id) = seen.version else { return Ok(seen) };
        let query =
            sql!("SELECT snapshot_id FROM tablecast_version WHERE version_id = $1", id.to_string());
        if (id, seen.snapshot) == (version.id, snapshot)
            || query.first::<(i64,)>(catalog).await? == Some((seen.snapshot,))
        {
            return Ok(seen);
        }
        self.recent.forget(version.table_id);
        Ok(Seen::default())
    }

    /// The ids of all rows that ever came from any of these origins.
    pub async fn rows_from(&self, table_id: i64, origins: &[&str]) -> Result<RoaringTreemap> {
        let (mut catalog, mut ids) = (self.read().await?, RoaringTreemap::new());
        for &origin in origins {
            let query = sql!(
                "SELECT first_row_id, row_count FROM tablecast_origin
                 WHERE table_id = $1 AND origin = $2",
                table_id,
                origin,
            );
            for (first, count) in query.all::<(u64, u64)>(&mut catalog).await? {
                ids.insert_range(first..first + count);
            }
        }
        Ok(ids)
    }
}

pub(super) fn gone(version: &Version) -> Error {
    Error::data(format!("version {} is no longer kept", version.number)).table(&version.table)
}
