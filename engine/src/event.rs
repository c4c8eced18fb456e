//! What a cycle reports as it goes.

use std::time::Duration;

use tablecast_core::{Error, Name, store::Run};

/// Something that has just happened. See [`Settings::on_event`](crate::Settings).
#[derive(Debug, Clone)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each field is what its name says")]
#[expect(clippy::large_enum_variant, reason = "it is only ever lent")]
pub enum Event {
    /// Another run holds it, and this one waits.
    #[non_exhaustive]
    Waiting { function: Name },
    /// It began.
    #[non_exhaustive]
    Started { function: Name },
    /// It has moved this many rows so far.
    #[non_exhaustive]
    Rows { function: Name, rows: u64 },
    /// It met an error that may pass, and starts again after the delay.
    #[non_exhaustive]
    Retrying { function: Name, error: Error, delay: Duration },
    /// Its turn in the cycle is over.
    Finished(Outcome),
    /// A run seems stuck, or [`Engine::serve`](crate::Engine::serve) met an error outside any run.
    Warning(Error),
}

/// What became of one function in a cycle.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// The function.
    pub function: Name,
    /// What became of it.
    pub status: Status,
}

/// How a function's turn ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Status {
    /// It ran and committed, if only that nothing was new. If it kept going past tables that failed,
    /// the run has an error too.
    Ran(Run),
    /// It failed, and committed only this record.
    Failed(Run),
    /// It wasn't behind.
    UpToDate,
    /// It has never run, and nothing has triggered it.
    NeverRun,
    /// It is [paused](crate::Engine::pause).
    Paused,
    /// Its last run was cancelled, and nothing has triggered it since.
    Cancelled,
    /// The cycle's [time](crate::Selection::timeout) was up before its turn came.
    OutOfTime,
    /// It couldn't start.
    #[non_exhaustive]
    Blocked {
        /// A function upstream that failed, or an input that has never been produced.
        by: Name,
    },
}
