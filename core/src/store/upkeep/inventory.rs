//! Every file that the catalog lists: copying them to another store, and checking them.

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use itertools::Itertools;
use object_store::{GetOptions, ObjectStoreExt, buffered::BufWriter, path::Path as Key};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use tokio::io::AsyncWriteExt;

use crate::{
    Error, ErrorKind, Name, Result,
    store::{
        Store,
        catalog::{Connection, Dump, sql},
        files::{FileReader, Object, SyncDepth},
        task,
    },
};

const COPIES_AT_ONCE: usize = 8;

/// The check of a file with no checksums has it whole in memory.
const CHECKS_AT_ONCE: usize = 4;
const ROWS_AT_ONCE: usize = 1024;

/// Some files of a store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

/// A file that isn't as the catalog says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Damage {
    /// Its table.
    pub table: Name,
    /// Its path, within the store's data.
    pub file: String,
    /// What is wrong with it.
    pub flaw: Flaw,
}

/// What is wrong with a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flaw {
    /// It isn't there.
    Missing,
    /// It has another size or another number of rows, or it can't be read, for this reason.
    Damaged(String),
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Missing => f.write_str("it is missing"),
            Self::Damaged(why) => f.write_str(why),
        }
    }
}

#[derive(Clone)]
struct Listed {
    table: Name,
    object: Object,
    rows: u64,
}

impl Store {
    /// Copies the store as it is now to a new one, with its history, positions and runs. Work may go
    /// on here meanwhile. The other store stays empty until the end, so a copy that fails can be
    /// made again. Until then it passes no check, and can't be copied itself.
    #[doc(hidden)]
    pub async fn copy_to(&self, other: &Self) -> Result<Tally> {
        Dump::expect_finished(&mut self.catalog.read().await?).await?;
        let mut catalog = other.catalog.write().await?;
        Dump::announce(&mut catalog).await?;
        if self.files.address() == other.files.address() && !self.files.is_memory() {
            return Err(Error::config("the two stores have their data in the same place")
                .hint("give the copy a place of its own"));
        }
        catalog.commit().await?;

        let _pinned = self.view().await?;
        let mut catalog = self.catalog.read_at_once().await?;
        let (files, dump) = (list(&mut catalog).await?, Dump::read(&mut catalog).await?);
        catalog.commit().await?;

        let copies = files.iter().map(|file| self.copy_file(file, other)).collect_vec();
        stream::iter(copies).buffer_unordered(COPIES_AT_ONCE).try_collect::<()>().await?;
        for of_table in files.chunk_by(|a, b| a.table == b.table) {
            let names = of_table.iter().map(|file| file.object.name.clone()).collect();
            other.files.of(&of_table[0].table).sync(names, SyncDepth::NewFolders).await?;
        }
        let mut catalog = other.catalog.write().await?;
        dump.write(&mut catalog).await?;
        catalog.commit().await?;
        Ok(tally(&files))
    }

    /// Reads every file of every kept version to its end, and returns those that are missing or
    /// damaged. A file of format 1 has no checksums, so there only invalid Parquet is noticed.
    #[doc(hidden)]
    pub async fn check(&self) -> Result<(Tally, Vec<Damage>)> {
        Dump::expect_finished(&mut self.catalog.read().await?).await?;
        let _pinned = self.view().await?;
        let files = list(&mut self.catalog.read().await?).await?;
        let checks = files.iter().map(|file| self.check_file(file)).collect_vec();
        let found: Vec<_> = stream::iter(checks).buffered(CHECKS_AT_ONCE).try_collect().await?;
        Ok((tally(&files), found.into_iter().flatten().collect()))
    }

    fn key(&self, file: &Listed) -> Key {
        self.files.of(&file.table).key(&file.object.name)
    }

    async fn copy_file(&self, file: &Listed, other: &Self) -> Result<()> {
        let key = self.key(file);
        if let Some(flaw) = self.look_at(file).await? {
            let error = Error::data(flaw).table(&file.table).file(key);
            return Err(error.hint("`store check` lists all such files"));
        }
        let reader = FileReader::open(&self.files.of(&file.table), &file.object, file.rows).await?;
        let rest = GetOptions::new().with_range(Some(reader.checked_bytes()..));
        let rest =
            async { self.files.objects.get_opts(&key, rest).await.map(|it| it.into_stream()) };
        let mut chunks = reader.checked_body().chain(rest.try_flatten_stream().err_into()).boxed();
        let mut upload =
            BufWriter::new(other.files.objects.clone(), key.clone()).with_max_concurrency(2);
        while let Some(chunk) = chunks.try_next().await? {
            upload.put(chunk).await?;
        }
        Ok(upload.shutdown().await?)
    }

    /// What can be told of a file without reading it.
    async fn look_at(&self, file: &Listed) -> Result<Option<Flaw>> {
        match self.files.objects.head(&self.key(file)).await {
            Ok(found) => Ok(differs(found.size, file.object.bytes, "bytes")),
            Err(object_store::Error::NotFound { .. }) => Ok(Some(Flaw::Missing)),
            Err(error) => Err(error.into()),
        }
    }

    async fn check_file(&self, file: &Listed) -> Result<Option<Damage>> {
        let key = self.key(file);
        let damage = |flaw| Damage { table: file.table.clone(), file: key.to_string(), flaw };
        if let Some(flaw) = self.look_at(file).await? {
            return Ok(Some(damage(flaw)));
        }
        if file.object.checksum.is_some() {
            return match FileReader::check(&self.files.of(&file.table), &file.object, file.rows)
                .await
            {
                Err(error) if error.kind() == ErrorKind::Data => {
                    Ok(Some(damage(Flaw::Damaged(error.message().into()))))
                }
                read => read.map(|()| None),
            };
        }
        let bytes = self.files.objects.get(&key).await?.bytes().await?;
        // A panic of the decoder, on what it was never meant to see, is an error here too.
        let rows = task::blocking(move || {
            let batches = ParquetRecordBatchReader::try_new(bytes, ROWS_AT_ONCE)?;
            batches.map(|batch| Ok(batch?.num_rows() as u64)).sum()
        });
        Ok(match rows.await {
            Ok(rows) => differs(rows, file.rows, "rows").map(damage),
            Err(error) => Some(damage(Flaw::Damaged(format!("it can't be read: {error}")))),
        })
    }
}

fn differs(found: u64, listed: u64, unit: &str) -> Option<Flaw> {
    (found != listed).then(|| Flaw::Damaged(format!("it has {found} {unit}, and not {listed}")))
}

fn tally(files: &[Listed]) -> Tally {
    Tally { files: files.len() as u64, bytes: files.iter().map(|file| file.object.bytes).sum() }
}

/// Each file once, with those of a table together.
async fn list(catalog: &mut Connection) -> Result<Vec<Listed>> {
    let query = sql!(
        "SELECT t.name, f.path, f.file_size_bytes, f.footer_size, ours.checksum, f.record_count
         FROM ducklake_data_file f JOIN tablecast_table t USING (table_id)
         JOIN tablecast_data_file ours USING (data_file_id)
         UNION
         SELECT t.name, f.path, f.file_size_bytes, f.footer_size, ours.checksum, f.delete_count
         FROM ducklake_delete_file f JOIN tablecast_table t USING (table_id)
         JOIN tablecast_delete_file ours USING (delete_file_id)
         ORDER BY 1, 2"
    );
    let listed = |(table, name, bytes, footer, checksum, rows): (String, _, _, _, _, _)| {
        Ok(Listed { table: table.parse()?, object: Object { name, bytes, footer, checksum }, rows })
    };
    query.all(catalog).await?.into_iter().map(listed).collect()
}
