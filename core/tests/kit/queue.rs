//! A queue in memory that is read as a log, with one flaw at a time.

use std::sync::{Arc, Mutex};

use tablecast_core::{
    Backlog, Extent, Log, LogRead, ReadRequest, Result, Source, State, TableRead,
    arrow::array::{ArrayRef, Int64Array, RecordBatch},
    async_trait,
    futures::{StreamExt, stream, stream::BoxStream},
    kit::{Check, Report, SourceKit},
};
use tokio::sync::watch;

use crate::assert_caught;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    IgnoresPosition,
    ReadingAcknowledges,
    NeverWakes,
    HidesBacklog,
}

/// Its messages are the numbers from `first` to just before `end`.
#[derive(Clone)]
struct Queue {
    flaw: Option<Flaw>,
    first: Arc<Mutex<i64>>,
    end: watch::Sender<i64>,
}

impl Queue {
    fn messages(&self, request: &ReadRequest) -> Result<LogRead> {
        let position = request.position()?.filter(|_| self.flaw != Some(Flaw::IgnoresPosition));
        let (start, end) =
            (position.unwrap_or(0).max(*self.first.lock().unwrap()), *self.end.borrow());
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(start..end));
        let read =
            TableRead::from_batch("messages", RecordBatch::try_from_iter([("n", numbers)])?)?;
        Ok(LogRead::new(vec![read.with_extent(Extent::Additions)], State::new(&end)?))
    }
}

#[async_trait]
impl Source for Queue {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        Ok(self.messages(&request)?.tables)
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(self)
    }
}

#[async_trait]
impl Log for Queue {
    fn extent(&self) -> Extent {
        Extent::Additions
    }

    async fn read(&self, request: ReadRequest) -> Result<LogRead> {
        let read = self.messages(&request)?;
        if self.flaw == Some(Flaw::ReadingAcknowledges) {
            self.acknowledge(&read.position).await?;
        }
        Ok(read)
    }

    async fn acknowledge(&self, position: &State) -> Result<()> {
        *self.first.lock().unwrap() = position.get()?;
        Ok(())
    }

    fn follow(&self) -> BoxStream<'static, ()> {
        let next = async |mut end: watch::Receiver<i64>| Some((end.changed().await.ok()?, end));
        let wakes = if self.flaw == Some(Flaw::NeverWakes) { 0 } else { usize::MAX };
        stream::unfold(self.end.subscribe(), next).take(wakes).boxed()
    }

    async fn backlog(&self, request: ReadRequest) -> Result<Option<Backlog>> {
        let has_unread = request.position()? != Some(*self.end.borrow());
        Ok(Some(Backlog::new(has_unread && self.flaw != Some(Flaw::HidesBacklog))))
    }
}

async fn check(flaw: Option<Flaw>) -> Report {
    let queue = Queue { flaw, first: Arc::default(), end: watch::Sender::new(3) };
    let grow = async || {
        queue.end.send_modify(|end| *end += 1);
        Ok(())
    };
    SourceKit::new(queue.clone()).grow(grow).run().await
}

#[tokio::test]
async fn a_sound_queue_passes() {
    check(None).await.assert_passed();
}

#[tokio::test]
async fn each_flaw_is_caught() {
    for (flaw, broken, words) in [
        (Flaw::IgnoresPosition, Check::Resume, "read in steps, the store wrongly has"),
        (Flaw::ReadingAcknowledges, Check::Resume, "a second read from the same state lacks"),
        (Flaw::NeverWakes, Check::Follow, "`follow` yields nothing"),
        (Flaw::HidesBacklog, Check::Follow, "says that all has been read"),
    ] {
        assert_caught(&check(Some(flaw)).await, broken, words);
    }
}
