//! Splits one side of a join on disk, so that equal keys are in parts of the same number.

use std::{mem, sync::Arc};

use datafusion::{
    arrow::{array::RecordBatch, compute::interleave, datatypes::SchemaRef},
    common::hash_utils::{QualityRandomState, create_hashes},
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::PhysicalExpr,
};
use futures::TryStreamExt;
use itertools::Itertools;

use crate::sql::execution::{
    memory::{self, Hold},
    spool::{Block, Spool, batch_of},
};

/// Many, since small parts can be joined several at a time, and a large one only in several passes.
const PARTS: usize = 256;

/// Not one of DataFusion's seeds, whose hashes have chosen these rows' partition already.
const HASHING: QualityRandomState = QualityRandomState::with_seed(0x7061_7274);

/// More would gather rows from beyond the processor's cache, and gain nothing.
const MAX_WAITING_BYTES: usize = 16 << 20;

/// A row's batch, and its place in that.
type Place = (usize, usize);

/// The blocks of each part.
pub(super) type Parts = Vec<Vec<Block>>;

pub(super) struct Splitter {
    schema: SchemaRef,
    keys: Vec<Arc<dyn PhysicalExpr>>,
    spool: Spool,
    written: Parts,
    /// Batches wait until there are enough to give each part a block of some size.
    waiting: Vec<RecordBatch>,
    places: Vec<Vec<Place>>,
    waiting_bytes: usize,
    max_bytes: usize,
    block_rows: usize,
    _memory: Hold,
}

impl Splitter {
    pub fn new(
        schema: SchemaRef,
        keys: Vec<Arc<dyn PhysicalExpr>>,
        context: &TaskContext,
    ) -> Result<Self> {
        Ok(Self {
            schema,
            keys,
            spool: Spool::new(context)?,
            written: vec![Vec::new(); PARTS],
            waiting: Vec::new(),
            places: vec![Vec::new(); PARTS],
            waiting_bytes: 0,
            max_bytes: memory::allowance(context).min(MAX_WAITING_BYTES),
            block_rows: context.session_config().batch_size(),
            _memory: Hold::of_allowance(context)?,
        })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let keys: Vec<_> =
            self.keys.iter().map(|key| key.evaluate(&batch)?.into_array(rows)).try_collect()?;
        let mut hashes = vec![0; rows];
        create_hashes(&keys, &HASHING, &mut hashes)?;
        for (row, hash) in hashes.into_iter().enumerate() {
            self.places[hash as usize % PARTS].push((self.waiting.len(), row));
        }
        self.waiting_bytes += memory::size(&batch) + rows * size_of::<Place>();
        self.waiting.push(batch);
        if self.waiting_bytes >= self.max_bytes { self.write() } else { Ok(()) }
    }

    /// Takes the rest of the rows.
    pub async fn finish(mut self, mut rest: SendableRecordBatchStream) -> Result<Parts> {
        while let Some(batch) = rest.try_next().await? {
            self.push(batch)?;
        }
        self.write()?;
        Ok(self.written)
    }

    fn write(&mut self) -> Result<()> {
        let batches = mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        let columns = (0..self.schema.fields().len())
            .map(|at| batches.iter().map(|batch| batch.column(at).as_ref()).collect_vec())
            .collect_vec();
        for (places, blocks) in self.places.iter_mut().zip(&mut self.written) {
            for places in mem::take(places).chunks(self.block_rows) {
                let picked = columns.iter().map(|it| interleave(it, places)).try_collect()?;
                let batch = batch_of(self.schema.clone(), picked, places.len())?;
                blocks.push(self.spool.write(&batch)?);
            }
        }
        Ok(())
    }
}
