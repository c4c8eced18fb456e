//! What is said on stderr, as a JSON object on each line.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use chrono::{DateTime, Utc};
use clap::ValueEnum;
use serde::Serialize;
use tablecast_core::{Error, Name, Place};
use tablecast_engine::Outcome;

use super::report;

static IS_ON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum LogFormat {
    /// Lines for people
    #[default]
    Text,
    /// One JSON object for each message
    Json,
}

impl LogFormat {
    pub(super) fn choose(self) {
        IS_ON.store(self == Self::Json, Relaxed);
    }
}

pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Level {
    Debug,
    Info,
    Note,
    Warning,
    Error,
}

#[derive(Serialize)]
pub(super) struct Entry {
    time: DateTime<Utc>,
    level: Level,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(flatten)]
    run: Option<RunFields>,
}

#[derive(Serialize)]
struct RunFields {
    status: &'static str,
    seconds: Option<f64>,
    rows_read: Option<u64>,
    rows_written: Option<u64>,
}

impl Entry {
    pub(super) fn new(level: Level, message: impl Display) -> Self {
        let (time, message) = (Utc::now(), message.to_string());
        Self { time, level, message, function: None, table: None, hint: None, run: None }
    }

    pub(super) fn of_error(level: Level, error: &Error) -> Self {
        let Place { function, table, .. } = error.place().clone();
        Self { function, table, hint: error.advice().map(Into::into), ..Self::new(level, error) }
    }

    fn about(self, function: &Name) -> Self {
        Self { function: Some(function.to_string()), ..self }
    }

    pub(super) fn write(&self) {
        if let Ok(json) = serde_json::to_string(self) {
            let _ = writeln!(io::stderr(), "{json}");
        }
    }
}

/// Writes what became of a function, and its notices.
pub(super) fn outcome(outcome: &Outcome) {
    let (run, function) = (report::run_of(outcome), &outcome.function);
    let fields = Some(RunFields {
        status: report::status(&outcome.status),
        seconds: run.map(report::seconds),
        rows_read: run.map(|run| run.rows_read),
        rows_written: run.map(|run| run.rows_written),
    });
    let entry = match run.and_then(|run| run.error.as_ref()) {
        Some(error) => Entry::of_error(Level::Error, error),
        None => Entry::new(Level::Info, report::describe(&outcome.status)),
    };
    Entry { run: fields, ..entry.about(function) }.write();
    for notice in run.iter().flat_map(|run| &run.notices) {
        Entry::new(Level::Note, notice).about(function).write();
    }
}

/// Stderr, for the lines of `--verbose`. Each comes in one write.
pub(super) struct StepWriter;

impl Write for StepWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if !is_on() {
            return io::stderr().write(line);
        }
        Entry::new(Level::Debug, String::from_utf8_lossy(line).trim_end()).write();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
