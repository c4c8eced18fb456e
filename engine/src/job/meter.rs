//! Counts a function's rows as they pass, and tells the listeners.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::TryStreamExt;
use tablecast_core::{Error, Name, Piece, TableRead};

use crate::{Engine, Event};

const STALL: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub(super) struct Meter {
    engine: Engine,
    function: Name,
    rows: Arc<AtomicU64>,
}

impl Meter {
    pub fn new(engine: &Engine, function: &Name) -> Self {
        Self { engine: engine.clone(), function: function.clone(), rows: Arc::default() }
    }

    pub fn add(&self, rows: usize) {
        let rows = self.rows.fetch_add(rows as u64, Relaxed) + rows as u64;
        self.engine.activity.count(&self.function, rows);
        self.engine.emit(&Event::Rows { function: self.function.clone(), rows });
    }

    /// Warns whenever no row has moved for a long while, as when a connection has died in silence.
    pub async fn mind(self) -> Infallible {
        let mut seen = 0;
        loop {
            tokio::time::sleep(STALL).await;
            let rows = self.rows.load(Relaxed);
            if std::mem::replace(&mut seen, rows) == rows {
                let stall = humantime::format_duration(STALL);
                let warning = Error::transient(format!(
                    "it is still running, and no row has moved for {stall}"
                ));
                self.engine.emit(&Event::Warning(warning.function(&self.function)));
            }
        }
    }

    pub fn watch(&self, read: TableRead) -> TableRead {
        read.map_pieces(|pieces| {
            let meter = self.clone();
            pieces.inspect_ok(move |piece| {
                if let Piece::Rows(batch) = piece {
                    meter.add(batch.num_rows());
                }
            })
        })
    }
}
