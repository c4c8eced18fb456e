//! Keeps documents on disk until the last has been seen, and with it their columns.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_stream::try_stream;
use futures::{Stream, TryStreamExt};
use mongodb::bson::RawDocument;
use tablecast_core::{BATCH_BYTES, Error, Result, arrow::array::RecordBatch};
use tokio::task::spawn_blocking;

use crate::values::Decoder;

/// How many batches of one collection are decoded at once.
const DECODERS: usize = 2;

/// One file with no name, for all the collections of a read. Clones share it.
#[derive(Clone)]
pub(super) struct Spool(Arc<Mutex<File>>);

/// Some documents that follow each other in a spool.
pub(super) struct Block {
    bytes: Range<u64>,
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)?;
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile_in(folder)?))))
    }

    /// Writes documents, in blocks of about the size of a batch.
    pub fn write(&self, documents: &[&RawDocument]) -> Result<Vec<Block>> {
        let (mut file, mut blocks, mut buffer) = (self.lock(), Vec::new(), Vec::new());
        for (at, document) in documents.iter().enumerate() {
            buffer.extend_from_slice(document.as_bytes());
            if buffer.len() >= BATCH_BYTES || at + 1 == documents.len() {
                let start = file.seek(SeekFrom::End(0))?;
                file.write_all(&buffer)?;
                blocks.push(Block { bytes: start..start + buffer.len() as u64 });
                buffer.clear();
            }
        }
        Ok(blocks)
    }

    /// The documents of some blocks, as rows.
    pub fn rows(
        &self,
        blocks: Vec<Block>,
        decoder: Decoder,
    ) -> impl Stream<Item = Result<RecordBatch>> + use<> {
        let spool = self.clone();
        let decodings = try_stream! {
            let mut rows = 0;
            for block in blocks {
                let spool = spool.clone();
                let bytes = Arc::new(spawn_blocking(move || spool.read(&block)).await??);
                let all = split(&bytes)?;
                for some in all.chunks(decoder.batch_rows()) {
                    yield decode(decoder.clone(), bytes.clone(), some.to_vec(), rows);
                    rows += some.len() as u64;
                }
            }
        };
        decodings.try_buffered(DECODERS)
    }

    fn read(&self, Block { bytes }: &Block) -> Result<Vec<u8>> {
        let (mut file, mut buffer) = (self.lock(), vec![0; (bytes.end - bytes.start) as usize]);
        file.seek(SeekFrom::Start(bytes.start))?;
        file.read_exact(&mut buffer)?;
        Ok(buffer)
    }

    fn lock(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The documents at some places of a block, which follow `earlier` others.
async fn decode(
    decoder: Decoder,
    block: Arc<Vec<u8>>,
    places: Vec<Range<usize>>,
    earlier: u64,
) -> Result<RecordBatch> {
    let decoded = spawn_blocking(move || {
        let documents = places.into_iter().map(|place| RawDocument::from_bytes(&block[place]));
        decoder.decode(&documents.collect::<Result<Vec<_>, _>>()?)
    });
    decoded.await?.map_err(|error| error.after_rows(earlier))
}

/// Where each document of a block lies. A document starts with its length.
fn split(bytes: &[u8]) -> Result<Vec<Range<usize>>> {
    let (mut places, mut start) = (Vec::new(), 0);
    while let Some(length) = bytes[start..].first_chunk() {
        let end = start + u32::from_le_bytes(*length) as usize;
        if end == start || end > bytes.len() {
            return Err(Error::transient("a temporary file was damaged"));
        }
        places.push(start..end);
        start = end;
    }
    Ok(places)
}
