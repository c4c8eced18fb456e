//! Keeps a run's changes until its log has been read: in memory at first, and then in one file.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use arrow::{
    array::RecordBatch,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use tablecast_core::{Error, Piece, Result, batch_bytes};

use super::edits::Chunk;

const IN_MEMORY_BYTES: usize = 16 << 20;

pub(super) struct Spool {
    folder: PathBuf,
    in_memory: usize,
    file: Option<Arc<Mutex<File>>>,
}

/// A piece that is set aside.
pub(super) struct Spooled {
    piece: fn(RecordBatch) -> Piece,
    place: Place,
}

enum Place {
    Memory(RecordBatch),
    File { file: Arc<Mutex<File>>, start: u64, length: usize },
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, in_memory: 0, file: None }
    }

    /// Sets a chunk aside, as the next of `pieces`.
    pub fn add(&mut self, Chunk { deletes, rows }: Chunk, pieces: &mut Vec<Spooled>) -> Result<()> {
        let kinds: [fn(RecordBatch) -> Piece; 2] = [Piece::Deletes, Piece::Rows];
        for (piece, batch) in kinds.into_iter().zip([deletes, rows]) {
            let Some(batch) = batch else { continue };
            let place = self.place(batch).map_err(|error| {
                error.context("can't set the log's changes aside").file(self.folder.display())
            })?;
            pieces.push(Spooled { piece, place });
        }
        Ok(())
    }

    fn place(&mut self, batch: RecordBatch) -> Result<Place> {
        if self.in_memory + batch_bytes(&batch) <= IN_MEMORY_BYTES {
            self.in_memory += batch_bytes(&batch);
            return Ok(Place::Memory(batch));
        }
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        let bytes = writer.into_inner()?;
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile_in(&self.folder)?.into())),
        };
        let mut open = file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = open.seek(SeekFrom::End(0))?;
        open.write_all(&bytes)?;
        Ok(Place::File { file: file.clone(), start, length: bytes.len() })
    }
}

impl Spooled {
    pub fn take(self) -> Result<Piece> {
        let batch = match self.place {
            Place::Memory(batch) => batch,
            Place::File { file, start, length } => {
                let mut bytes = vec![0; length];
                let mut open = file.lock().unwrap_or_else(PoisonError::into_inner);
                open.seek(SeekFrom::Start(start))?;
                open.read_exact(&mut bytes)?;
                let batch = StreamReader::try_new(bytes.as_slice(), None)?.next();
                batch.ok_or_else(|| Error::bug("a batch that was set aside is gone"))??
            }
        };
        Ok((self.piece)(batch))
    }
}
