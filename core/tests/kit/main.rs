//! The kit passes sound connectors, and fails those that are broken on purpose.

mod destination;
mod queue;
mod secrets;
mod source;

use tablecast_core::kit::{Check, Outcome, Report};

const PASSWORD: &str = "p@ss/100%";

/// Requires that every check ran, and passed.
#[track_caller]
fn assert_all_ran(report: &Report) {
    let passed = |(_, outcome): &(Check, Outcome)| matches!(outcome, Outcome::Passed(_));
    assert!(report.outcomes().iter().all(passed), "{report}");
}

/// Requires that `check` failed, in these words.
#[track_caller]
fn assert_caught(report: &Report, check: Check, words: &str) {
    let caught = |(ran, outcome): &(Check, Outcome)| {
        *ran == check && matches!(outcome, Outcome::Failed(how) if how.contains(words))
    };
    assert!(report.outcomes().iter().any(caught), "no {check:?} with {words:?} in\n{report}");
}
