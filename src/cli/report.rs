//! What is said on stderr: errors, notes and the summary of a cycle.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write},
    time::Duration,
};

use indicatif::HumanCount;
use tablecast_core::{Error, store::Run};
use tablecast_engine::{Outcome, Status};

use super::json_log::{self, Entry, Level};

/// Prints a line. Nothing can be done about a stderr that is closed.
pub(super) fn say(line: impl Display) {
    if json_log::is_on() {
        return Entry::new(Level::Info, line).write();
    }
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string(), &['\n']));
}

pub(super) fn note(notice: impl Display) {
    match json_log::is_on() {
        true => Entry::new(Level::Note, notice).write(),
        false => say(format_args!("note: {notice}")),
    }
}

pub(super) fn warning(error: &Error) {
    match json_log::is_on() {
        true => Entry::of_error(Level::Warning, error).write(),
        false => say(format_args!("warning: {error}")),
    }
}

pub(super) fn error(error: &Error) {
    if json_log::is_on() {
        return Entry::of_error(Level::Error, error).write();
    }
    say(format_args!("error: {error}"));
    if let Some(hint) = error.advice() {
        say(format_args!("hint: {hint}"));
    }
}

/// The warning that a run starts again.
pub(super) fn retrying(error: &Error, delay: Duration) -> Error {
    Error::transient(format!("{error}; trying again in {:.1}s", delay.as_secs_f64()))
}

/// Prints a line for each function, and then why any failed.
pub(super) fn summary(outcomes: &[Outcome]) {
    if json_log::is_on() {
        return outcomes.iter().for_each(json_log::outcome);
    }
    let names: Vec<_> = outcomes.iter().map(|outcome| outcome.function.to_string()).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or_default();
    for (name, outcome) in names.iter().zip(outcomes) {
        say(format_args!("{name:width$}  {}", describe(&outcome.status)));
        for notice in run_of(outcome).iter().flat_map(|run| &run.notices) {
            say(format_args!("  note: {notice}"));
        }
    }
    outcomes.iter().filter_map(|outcome| run_of(outcome)?.error.as_ref()).for_each(error);
}

pub(super) fn describe(status: &Status) -> String {
    match status {
        Status::Ran(run) if !run.failed_tables.is_empty() => {
            let (read, written) = (count(run.rows_read, "row"), HumanCount(run.rows_written));
            let failed = count(run.failed_tables.len() as u64, "table");
            format!(
                "{failed} failed; of the rest, {read} read, {written} written, in {:.2}s",
                seconds(run)
            )
        }
        Status::Ran(run) if run.tables.is_empty() => {
            format!("nothing new, {} read, in {:.2}s", count(run.rows_read, "row"), seconds(run))
        }
        Status::Ran(run) => {
            let (read, written) = (count(run.rows_read, "row"), HumanCount(run.rows_written));
            let how = match run.computed.iter().all(|it| it.why_full.is_none()) {
                true if !run.computed.is_empty() => " incrementally",
                _ => "",
            };
            format!("{read} read, {written} written{how}, in {:.2}s", seconds(run))
        }
        Status::Failed(run) => {
            format!("{} after {:.2}s", run.status().replace('_', " "), seconds(run))
        }
        Status::Blocked { by, .. } => format!("not run, held up by `{by}`"),
        Status::NeverRun => "never run, as nothing has triggered it".to_owned(),
        Status::OutOfTime => "not run, as the time was up".to_owned(),
        other => self::status(other).to_owned(),
    }
}

/// The same in a word or two, for programs.
pub(super) fn status(status: &Status) -> &'static str {
    match status {
        Status::Ran(run) | Status::Failed(run) => run.status(),
        Status::Blocked { .. } => "blocked",
        Status::NeverRun => "never_run",
        Status::Paused => "paused",
        Status::Cancelled => "cancelled",
        Status::OutOfTime => "out_of_time",
        _ => "up to date",
    }
}

pub(super) fn run_of(outcome: &Outcome) -> Option<&Run> {
    match &outcome.status {
        Status::Ran(run) | Status::Failed(run) => Some(run),
        _ => None,
    }
}

pub(super) fn seconds(run: &Run) -> f64 {
    (run.finished - run.started).num_milliseconds() as f64 / 1000.0
}

/// `1 row`, `1,200 rows`.
pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// Escapes, as JSON does, the control characters that a terminal would obey.
pub(super) fn printable(text: &str, allowed: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if !c.is_control() || allowed.contains(&c) => escaped.push(c),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            _ => _ = write!(escaped, "\\u{:04x}", u32::from(c)),
        }
    }
    escaped
}
