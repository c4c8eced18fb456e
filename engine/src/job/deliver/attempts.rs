//! The record of what a destination holds, for one that keeps none itself.
//!
//! A delivery whose answer is lost may have landed. Say that version 2 inserts a key, and version 3
//! deletes it. The changes from 1 to 3 don't name that key, so a destination that did take 2 would
//! keep it for good. So each delivery is recorded as an attempt before it is made, and an attempt is
//! made again before any later version is sent.

use tablecast_core::{
    Delivery, Mode, Name, Result, TableDelivery,
    internal::{Deliveries, Point, Position, Reference},
};

use super::{ANSWERED, Job};

/// The record so far. The first release took the newest versions of its last run for it.
pub(super) fn so_far(job: &Job, mode: Mode) -> Deliveries {
    job.progress.deliveries.clone().unwrap_or_else(|| {
        let is_newest = |table: &Name| {
            let mut inputs = job.node().inputs.iter().filter(|it| it.tables.contains(table));
            inputs.all(|it| matches!(it.reference, Reference::At(Point::Head(0))))
        };
        let mut held = job.progress.positions.clone();
        held.retain(|table, _| mode == Mode::Append || is_newest(table));
        Deliveries { held, ..Deliveries::default() }
    })
}

/// Saves that a delivery is about to be made.
pub(super) async fn record(job: &mut Job, delivery: &Delivery) -> Result<()> {
    let Some(record) = &mut job.progress.deliveries else { return Ok(()) };
    record.attempted.extend(delivery.tables().iter().map(position));
    job.save_progress().await
}

/// Notes that it was answered, which is saved with the next attempt or with the run.
pub(super) fn note_answer(job: &mut Job, delivery: &Delivery) {
    ANSWERED.clear(&mut job.progress);
    let Some(record) = &mut job.progress.deliveries else { return };
    for (table, position) in delivery.tables().iter().map(position) {
        record.attempted.remove(&table);
        record.held.insert(table, position);
    }
}

fn position(table: &TableDelivery) -> (Name, Position) {
    (table.table().clone(), Position { id: table.version(), number: table.number() })
}
