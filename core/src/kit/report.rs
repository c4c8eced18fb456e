//! The checks, and how each ended.

use std::{fmt, panic::AssertUnwindSafe};

use futures::FutureExt;

use crate::{Mode, Result};

/// One promise of the contract. It prints as a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// Every type's edge values arrive unchanged, or are refused by an error that names the cell.
    Values,
    /// Odd names of tables and columns are kept, or refused by name.
    OddNames,
    /// A table of several batches arrives whole.
    ManyRows,
    /// A table with no rows is still a table.
    NoRows,
    /// With nothing new, nothing changes.
    NothingNew,
    /// A declared mode does what it says.
    Mode(Mode),
    /// A delivery or a read can be made again.
    Repeat,
    /// An exactly-once destination knows what it holds, and refuses a stale delivery.
    ExactlyOnce,
    /// A failure halfway is an error, and leaves no half table.
    Halfway,
    /// A plan changes nothing.
    Plan,
    /// A source offers what it reads.
    Offers,
    /// A read from saved state gives what is new.
    Resume,
    /// A planted secret stays out of sight.
    Secrets,
    /// A delivery that landed, though it was answered with a failure, is followed by a later one.
    LostAnswer,
    /// A log wakes its follower when it has something new.
    Follow,
    /// A log lets go of its reader.
    Release,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Values => "a value arrives unchanged, or an error names its cell",
            Self::OddNames => "an odd name is kept, or an error names it",
            Self::ManyRows => "a table of several batches arrives whole",
            Self::NoRows => "a table with no rows is still a table",
            Self::NothingNew => "with nothing new, nothing changes",
            Self::Mode(mode) => return write!(f, "the mode `{mode}` does what it says"),
            Self::Repeat => "doing it again does no harm",
            Self::ExactlyOnce => "a delivery starts from the version that is held, or is refused",
            Self::Halfway => "a failure halfway is an error, and leaves no half table",
            Self::LostAnswer => "a later version follows a delivery whose answer was lost",
            Self::Follow => "a log wakes its follower when it has something new",
            Self::Release => "a log lets go of its reader, however often it is told to",
            Self::Plan => "a plan changes nothing",
            Self::Offers => "what is offered is what is read",
            Self::Resume => "a read from saved state loses no row and doubles none",
            Self::Secrets => "no secret is in an error, a notice, a state or a fingerprint",
        })
    }
}

/// How a check ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The promise held. The notes say what was refused, or couldn't be tried.
    Passed(Vec<String>),
    /// The promise was broken, in this way.
    Failed(String),
    /// The check didn't run, for this reason.
    NotApplicable(String),
}

/// Why a check ended early.
pub(super) enum Stop {
    Broken(String),
    NotApplicable(String),
}

/// A check's notes, if it passed.
pub(super) type Verdict<T = Vec<String>> = Result<T, Stop>;

impl From<crate::Error> for Stop {
    fn from(error: crate::Error) -> Self {
        Self::Broken(format!("it failed with: {error}"))
    }
}

/// Breaks the check unless `holds`.
pub(super) fn require(holds: bool, otherwise: impl fmt::Display) -> Verdict<()> {
    if holds { Ok(()) } else { Err(Stop::Broken(otherwise.to_string())) }
}

/// Says of a call that had to succeed which one it was.
pub(super) fn succeed<T>(call: impl fmt::Display, result: Result<T>) -> Verdict<T> {
    result.map_err(|error| Stop::Broken(format!("{call} failed with: {error}")))
}

/// Takes something that the check can't run without.
pub(super) fn given<T>(needed: Option<T>, otherwise: &str) -> Verdict<T> {
    needed.ok_or_else(|| Stop::NotApplicable(otherwise.to_owned()))
}

/// Every check, and how it ended. It prints as a list.
#[derive(Debug, Clone)]
#[must_use = "call `assert_passed`"]
pub struct Report(Vec<(Check, Outcome)>);

impl Report {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) async fn run(&mut self, check: Check, run: impl Future<Output = Verdict>) {
        let outcome = match AssertUnwindSafe(Box::pin(run)).catch_unwind().await {
            Ok(Ok(notes)) => Outcome::Passed(notes),
            Ok(Err(Stop::Broken(how))) => Outcome::Failed(how),
            Ok(Err(Stop::NotApplicable(why))) => Outcome::NotApplicable(why),
            Err(_) => Outcome::Failed("it panicked".to_owned()),
        };
        self.0.push((check, outcome));
    }

    /// The checks in the order that they ran.
    pub fn outcomes(&self) -> &[(Check, Outcome)] {
        &self.0
    }

    /// Prints the report.
    ///
    /// # Panics
    ///
    /// If a check failed, or if none applied.
    #[track_caller]
    pub fn assert_passed(&self) {
        let failed = self.0.iter().any(|(_, outcome)| matches!(outcome, Outcome::Failed(_)));
        assert!(!failed, "the connector breaks its contract\n{self}");
        let passed = self.0.iter().any(|(_, outcome)| matches!(outcome, Outcome::Passed(_)));
        assert!(passed, "nothing was checked\n{self}");
        println!("{self}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (check, outcome) in &self.0 {
            let (word, details) = match outcome {
                Outcome::Passed(notes) => ("ok", notes.as_slice()),
                Outcome::Failed(how) => ("FAILED", std::slice::from_ref(how)),
                Outcome::NotApplicable(why) => ("n/a", std::slice::from_ref(why)),
            };
            writeln!(f, "{word:<7}{check}")?;
            for line in details.iter().flat_map(|detail| detail.lines()) {
                writeln!(f, "         {line}")?;
            }
        }
        Ok(())
    }
}
