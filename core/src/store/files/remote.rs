//! Reading and writing a store's files on machines that have no part in its catalog.
//!
//! The process that will commit sends out [`ScanSpec`]s to read and a [`WriteSpec`] to write. Each
//! other machine carries them out on its own [`RemoteFiles`], and sends back a [`WrittenFile`] for
//! every file. All three travel by serde, and none holds a credential.

use std::sync::Arc;

use futures::StreamExt;
use object_store::path::Path as Key;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    DataAt, DataFile, Files, Folder, Object, RowSet, Slice, SyncDepth, WrittenFile, decode_ids,
    encode_ids,
};
use crate::{
    Batches, Error, Result, Schema,
    store::table::{Fit, Layout},
};

/// Some stored rows, for another machine to read.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScanSpec {
    table: TableFiles,
    /// Each file, with the ids of all its rows and of those to read.
    slices: Vec<(Object, Ids, Ids)>,
}

/// How other machines are to write rows as files of one table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WriteSpec {
    table: TableFiles,
    /// The columns that the rows come with.
    given: Schema,
    /// Its time names the files. `gc` spares them by the clock of the process that will commit.
    id: Uuid,
}

/// Where a table's files lie, and their columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct TableFiles {
    address: String,
    folder: String,
    layout: Arc<Layout>,
}

/// A set of row ids as the catalog has it, in hex.
#[derive(Debug, Serialize, Deserialize)]
struct Ids(String);

impl Ids {
    fn of(ids: &RoaringTreemap) -> Result<Self> {
        Ok(Self(hex::encode(encode_ids(ids)?)))
    }

    fn set(&self) -> Result<RoaringTreemap> {
        decode_ids(&hex::decode(&self.0)?)
    }
}

impl TableFiles {
    fn of(folder: &Folder, layout: &Arc<Layout>) -> Result<Self> {
        if folder.files.is_memory() {
            return Err(Error::config("no other process can reach a store that is in memory"));
        }
        let address = folder.files.address().to_owned();
        Ok(Self { address, folder: folder.key.to_string(), layout: layout.clone() })
    }
}

impl RowSet {
    /// Describes these rows to another machine.
    #[doc(hidden)]
    pub fn scan_spec(&self) -> Result<ScanSpec> {
        let slices = self.slices.iter().map(|Slice { file, ids }| match file.in_memory {
            Some(_) => {
                Err(Error::config("no other process can read a table with `copy_data = false`"))
            }
            None => Ok((file.object.clone(), Ids::of(&file.row_ids)?, Ids::of(ids)?)),
        });
        let slices = slices.collect::<Result<_>>()?;
        Ok(ScanSpec { table: TableFiles::of(&self.folder, &self.layout)?, slices })
    }
}

impl WriteSpec {
    pub(in crate::store) fn new(
        folder: &Folder,
        layout: &Arc<Layout>,
        given: Schema,
    ) -> Result<Self> {
        Ok(Self { table: TableFiles::of(folder, layout)?, given, id: Uuid::now_v7() })
    }
}

/// A store's files, without its catalog.
#[derive(Clone)]
pub struct RemoteFiles(Files);

impl RemoteFiles {
    /// The files at this place.
    pub fn open(data: DataAt) -> Result<Self> {
        Files::at(data, &std::env::temp_dir()).map(Self)
    }

    /// Where they are.
    pub fn address(&self) -> &str {
        self.0.address()
    }

    /// The rows of a spec.
    pub fn read(&self, spec: ScanSpec) -> Result<RowSet> {
        let slices = spec.slices.into_iter().map(|(object, all, wanted)| {
            Ok(Slice { file: Arc::new(DataFile::new(object, all.set()?)), ids: wanted.set()? })
        });
        let slices = slices.collect::<Result<_>>()?;
        Ok(RowSet { folder: self.folder(&spec.table)?, layout: spec.table.layout, slices })
    }

    /// Writes rows as durable files.
    pub async fn write(&self, spec: &WriteSpec, batches: Batches) -> Result<Vec<WrittenFile>> {
        let folder = Folder { begun: spec.id.get_timestamp(), ..self.folder(&spec.table)? };
        let fit = Fit::new(spec.given.clone(), spec.table.layout.schema.clone());
        // No machine knows where its rows stand in the table, so an error names no row.
        let fitted = batches.map(move |batch| fit.apply(&batch?).map_err(Error::without_row));
        let written = folder.write(spec.table.layout.stored(), fitted.boxed()).await?;
        let names = written.iter().map(|file| file.object.name.clone()).collect();
        folder.sync(names, SyncDepth::NewFolders).await?;
        Ok(written)
    }

    fn folder(&self, table: &TableFiles) -> Result<Folder> {
        if table.address != self.address() {
            let (ours, theirs) = (self.address(), &table.address);
            return Err(Error::config(format!(
                "an executor has the store at `{ours}`, and not `{theirs}`"
            ))
            .hint("start every executor with the same `[store]` as the workers"));
        }
        Ok(Folder { files: self.0.clone(), key: Key::parse(&table.folder)?, begun: None })
    }
}
