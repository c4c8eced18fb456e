//! Lists a table's data files and their deletes in the lake.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use super::{Connection, InlinedDeletes, Snapshot, deleted_rows, sql, statistics, trash};
use crate::{
    Result,
    store::files::{DataFile, Folder, WrittenFile, encode_ids},
};

/// The delete files that have been written for a change of a table's files. Any other delete of it
/// is inlined.
#[derive(Default)]
pub(in crate::store) struct DeleteFiles {
    /// Each has all the deletes of the file at its place in the new list.
    pub whole: HashMap<usize, WrittenFile>,
    pub merged: Vec<MergedDeletes>,
}

/// A file that takes the place of all that the lake has of one data file's earlier deletes.
pub(in crate::store) struct MergedDeletes {
    pub data_file_id: i64,
    pub file: WrittenFile,
    /// The first and last of the snapshots that it gives for its rows.
    pub snapshots: RangeInclusive<i64>,
}

impl DeleteFiles {
    pub fn names(&self) -> impl Iterator<Item = String> {
        let files = self.whole.values().chain(self.merged.iter().map(|it| &it.file));
        files.map(|file| file.object.name.clone())
    }
}

/// Changes the files of one table in one snapshot.
pub(in crate::store) struct LakeFiles<'a> {
    pub catalog: &'a mut Connection,
    pub snapshot: &'a mut Snapshot,
    pub table_id: i64,
    pub folder: &'a Folder,
}

impl LakeFiles<'_> {
    /// Changes them from one list to another. Those of `after` that have no id are given the next
    /// ones, so they must come last.
    pub async fn set(
        mut self,
        before: &[Arc<DataFile>],
        after: &[Arc<DataFile>],
        deletes: &DeleteFiles,
    ) -> Result<()> {
        let table_id = self.table_id;
        for merged in &deletes.merged {
            self.merge(merged).await?;
        }
        let query =
            sql!("SELECT next_row_id FROM ducklake_table_stats WHERE table_id = $1", table_id);
        let (mut next_row_id,): (i64,) = query.one(self.catalog).await?;
        let mut unseen: HashMap<_, _> =
            before.iter().filter_map(|file| Some((file.id?, file))).collect();
        for (place, file) in after.iter().enumerate() {
            let (id, was_live) = match file.id {
                Some(id) => (id, unseen.remove(&id).unwrap_or(file).live_ids()),
                None => (self.list_file(file, &mut next_row_id).await?, &file.row_ids),
            };
            if was_live.len() == file.live_rows() {
                continue;
            }
            let (deleted, snapshot) = (was_live - file.live_ids(), self.snapshot.id);
            deleted_rows::add(self.catalog, snapshot, (id, file), &deleted).await?;
            if let Some(whole) = deletes.whole.get(&place) {
                self.end_deletes(id).await?;
                self.list_deletes(id, whole, snapshot, None).await?;
            } else {
                self.snapshot.note("inlined_delete", table_id);
                InlinedDeletes { table_id }
                    .add(self.catalog, snapshot, id, file.positions(deleted).collect())
                    .await?;
            }
        }
        for (id, file) in unseen {
            self.snapshot.note("deleted_from_table", table_id);
            sql!(
                "UPDATE ducklake_data_file SET end_snapshot = $2 WHERE data_file_id = $1",
                id,
                self.snapshot.id
            )
            .run(self.catalog)
            .await?;
            if file.deleted_rows() > 0 {
                self.end_deletes(id).await?;
            }
        }
        sql!(
            "UPDATE ducklake_table_stats SET record_count = $2, next_row_id = $3, file_size_bytes = $4
             WHERE table_id = $1",
            table_id,
            after.iter().map(|file| file.row_ids.len()).sum::<u64>().cast_signed(),
            next_row_id,
            after.iter().map(|file| file.object.bytes).sum::<u64>().cast_signed(),
        )
        .run(self.catalog)
        .await?;
        Ok(())
    }

    async fn list_file(&mut self, file: &DataFile, next_row_id: &mut i64) -> Result<i64> {
        let (id, rows) = (self.snapshot.next_file_id(), file.row_ids.len().cast_signed());
        sql!(
            "INSERT INTO ducklake_data_file (data_file_id, table_id, begin_snapshot, file_order, path,
                 path_is_relative, file_format, record_count, file_size_bytes, footer_size, row_id_start)
             VALUES ($1, $2, $3, $1, $4, TRUE, 'parquet', $5, $6, $7, $8)",
            id,
            self.table_id,
            self.snapshot.id,
            &file.object.name,
            rows,
            file.object.bytes.cast_signed(),
            file.object.footer.cast_signed(),
            *next_row_id,
        )
        .run(self.catalog)
        .await?;
        *next_row_id += rows;
        sql!(
            "INSERT INTO tablecast_data_file VALUES ($1, $2, $3)",
            id,
            encode_ids(&file.row_ids)?,
            file.object.checksum
        )
        .run(self.catalog)
        .await?;
        statistics::record(self.catalog, self.table_id, id, file).await?;
        self.snapshot.note("inserted_into_table", self.table_id);
        Ok(id)
    }

    async fn merge(&mut self, merged: &MergedDeletes) -> Result<()> {
        let MergedDeletes { data_file_id, file, snapshots } = merged;
        trash::add_delete_files(self.catalog, *data_file_id, self.folder).await?;
        InlinedDeletes { table_id: self.table_id }.forget(self.catalog, *data_file_id).await?;
        self.list_deletes(*data_file_id, file, *snapshots.start(), Some(*snapshots.end())).await
    }

    /// Lists a delete file from a snapshot on. One that gives its rows' snapshots has a `last`.
    async fn list_deletes(
        &mut self,
        data_file_id: i64,
        file: &WrittenFile,
        begin: i64,
        last: Option<i64>,
    ) -> Result<()> {
        let (id, WrittenFile { object, rows, .. }) = (self.snapshot.next_file_id(), file);
        let insert = sql!(
            "INSERT INTO ducklake_delete_file (delete_file_id, table_id, begin_snapshot, data_file_id, path,
                 path_is_relative, format, delete_count, file_size_bytes, footer_size, partial_max)
             VALUES ($1, $2, $3, $4, $5, TRUE, 'parquet', $6, $7, $8, $9)",
            id,
            self.table_id,
            begin,
            data_file_id,
            &object.name,
            rows.cast_signed(),
            object.bytes.cast_signed(),
            object.footer.cast_signed(),
            last,
        );
        insert.run(self.catalog).await?;
        sql!("INSERT INTO tablecast_delete_file VALUES ($1, $2)", id, object.checksum)
            .run(self.catalog)
            .await
            .map(drop)
    }

    async fn end_deletes(&mut self, data_file_id: i64) -> Result<()> {
        self.snapshot.note("deleted_from_table", self.table_id);
        let end = sql!(
            "UPDATE ducklake_delete_file SET end_snapshot = $2
             WHERE data_file_id = $1 AND end_snapshot IS NULL",
            data_file_id,
            self.snapshot.id,
        );
        end.run(self.catalog).await.map(drop)
    }
}
