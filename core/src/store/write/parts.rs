//! Pulls the parts of a read, fitting rows to the table and setting aside what isn't rows.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use futures::{TryStreamExt, stream::BoxStream};

use crate::{Part, Piece, Result, State, store::table::Fit};

/// Rows or keys, fitted to the table.
pub(super) enum Incoming {
    Rows(RecordBatch),
    Deletes(RecordBatch),
}

/// What a read gave besides its rows.
#[derive(Default)]
pub(super) struct ReadTotals {
    pub rows: u64,
    /// The last state, with the number of its part.
    pub state: Option<(usize, State)>,
}

#[derive(Clone)]
pub(super) struct PartReader {
    pub fit: Arc<Fit>,
    totals: Arc<Mutex<ReadTotals>>,
}

impl PartReader {
    pub fn new(fit: Fit) -> Self {
        Self { fit: Arc::new(fit), totals: Arc::default() }
    }

    /// Pulls the part with this number. An error's row is within the part.
    pub fn pull(&self, number: usize, part: Part) -> BoxStream<'static, Result<Incoming>> {
        let (reader, mut pieces) = (self.clone(), part.pieces);
        Box::pin(async_stream::try_stream! {
            let mut rows = 0;
            while let Some(piece) = pieces.try_next().await? {
                match piece {
                    Piece::Rows(batch) => {
                        let fitted = reader.fit.apply(&batch).map_err(|error| error.after_rows(rows))?;
                        rows += batch.num_rows() as u64;
                        yield Incoming::Rows(fitted);
                    }
                    Piece::Deletes(keys) => yield Incoming::Deletes(reader.fit.of_key()?.apply(&keys)?),
                    Piece::State(state) => reader.totals().keep_state(number, state),
                    Piece::Rejected(row) => Err(row.error)?,
                    Piece::Provenance(_) => {}
                }
            }
            reader.totals().rows += rows;
        })
    }

    pub fn finish(self) -> ReadTotals {
        std::mem::take(&mut self.totals())
    }

    fn totals(&self) -> MutexGuard<'_, ReadTotals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ReadTotals {
    fn keep_state(&mut self, part: usize, state: State) {
        if self.state.as_ref().is_none_or(|(latest, _)| *latest <= part) {
            self.state = Some((part, state));
        }
    }
}
