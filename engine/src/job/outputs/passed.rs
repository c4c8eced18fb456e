//! Remembers which versions have passed the checks of their table as a whole.
//!
//! A check may be added while nothing changes, so the definition alone doesn't tell.

use std::collections::BTreeMap;

use tablecast_core::{Name, Result, internal::Progress, store::Version};

use crate::job::{Job, slot::Slot};

/// The number of the last such version of each table.
const PASSED: Slot<BTreeMap<String, u64>> = Slot::new("passed");

fn so_far(job: &Job) -> Result<BTreeMap<String, u64>> {
    Ok(PASSED.get(&job.progress)?.filter(|_| job.is_unedited()).unwrap_or_default())
}

/// Whether a table's newest version has passed the checks that it has now.
pub(super) fn has(job: &Job, head: &Version) -> Result<bool> {
    let number = so_far(job)?.remove(&head.table().to_string());
    Ok(*head.producer() == job.node().name && number == Some(head.number()))
}

/// Notes in the progress that a job is to commit that the next versions of these tables have.
pub(in crate::job) fn note(job: &Job, tables: &[Name], progress: &mut Progress) -> Result<()> {
    let next = |table| job.view.head(table).map_or(1, |head| head.number() + 1);
    let mut passed = so_far(job)?;
    passed.extend(tables.iter().map(|table| (table.to_string(), next(table))));
    PASSED.clear(progress);
    if passed.is_empty() { Ok(()) } else { PASSED.set(progress, &passed) }
}
