//! Rows that are kept to be read several times.

use std::fmt;

use datafusion::{
    arrow::array::RecordBatch,
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
};
use futures::TryStreamExt;

use super::{
    memory::{self, Hold},
    spool::{Block, Spool},
};

/// The first batches are in memory, and the rest on disk.
pub(crate) struct Kept {
    batches: Vec<RecordBatch>,
    blocks: Vec<Block>,
    _memory: Hold,
}

impl Kept {
    pub async fn all(mut rows: SendableRecordBatchStream, context: &TaskContext) -> Result<Self> {
        let (mut batches, mut blocks, mut bytes) = (Vec::new(), Vec::new(), 0);
        let (memory, mut spool) = (Hold::within_allowance("KeptRows", context), None);
        while let Some(batch) = rows.try_next().await? {
            bytes += batch.get_array_memory_size();
            if bytes <= memory::allowance(context) {
                memory.resize(bytes)?;
                batches.push(batch);
                continue;
            }
            let spool = match &mut spool {
                Some(spool) => spool,
                none => none.insert(Spool::new(context)?),
            };
            blocks.push(spool.write(&batch)?);
        }
        Ok(Self { batches, blocks, _memory: memory })
    }

    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let spilled = self.blocks.clone().into_iter().map(|block| block.read());
        self.batches.clone().into_iter().map(Ok).chain(spilled)
    }
}

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kept").finish_non_exhaustive()
    }
}
