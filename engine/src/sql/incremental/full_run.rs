//! Why a table is computed in full, in words that say what would change that.

use std::fmt;

use datafusion::{arrow::error::ArrowError, error::DataFusionError};
use tablecast_core::{Error, Name, store::Kind};

use crate::sql::failure;

/// What following a change gives, unless it has to be given up.
pub(crate) type Followed<T> = Result<T, FullRun>;

#[derive(Debug, Clone)]
pub(crate) enum FullRun {
    // These hold at every run.
    Declined,
    RustBody,
    /// An input that isn't another table's newest version, as it was written.
    Input(String),
    InMemory(Name),
    NoKey,
    Kind(Kind),
    Quarantine,
    /// A function whose value may change while its arguments don't.
    Varies(String),
    Limit,
    WholeWindow,
    /// An aggregate or a window function whose value shows the order in which its rows came.
    Unordered(String),
    Rounded,
    GroupingSets,
    /// Rows that the query holds or makes up, and that aren't in the store.
    Unstored,
    /// Any other step with no rule.
    Step(String),

    // These hold for one run.
    First,
    Asked,
    StartsOver,
    Edited,
    Unprepared,
    Replanned,
    ColumnsChanged(Name),
    RolledBack,
    VersionGone(Name),
    LargeChange,
    ManySearches,
    ScalarSubquery,
    /// A large table with no key, each version of which replaces all its rows.
    Rewritten(Name),
    /// An aggregate that can't be adjusted, in groups that are too large to read again.
    LargeGroups(String),
    Failed(Error),
}

impl FullRun {
    /// Whether the change reaches too far to be worth following.
    pub fn is_cheaper(&self) -> bool {
        use FullRun::{LargeChange, LargeGroups, ManySearches, Rewritten, ScalarSubquery};
        matches!(self, LargeChange | LargeGroups(_) | ManySearches | Rewritten(_) | ScalarSubquery)
    }

    /// Whether an obstacle stays whatever becomes of the query's inputs and their columns.
    pub fn is_inherent(&self) -> bool {
        use FullRun::{Failed, InMemory, Rounded, ScalarSubquery, Step, Unstored};
        !matches!(self, Failed(_) | InMemory(_) | Rounded | ScalarSubquery | Step(_) | Unstored)
    }

    /// As the error of a transformer that insists on being incremental.
    pub fn refusal(&self) -> Error {
        Error::config(format!("it can never be incremental, since {self}"))
            .hint("or remove `incremental = true`, and it is computed in full")
    }
}

impl fmt::Display for FullRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declined => write!(f, "`incremental` is false"),
            Self::RustBody => write!(f, "its body is in Rust; take `Changes` and return `Edits`"),
            Self::Input(written) => {
                write!(f, "it reads `{written}`; read only the newest versions of other tables")
            }
            Self::InMemory(table) => write!(f, "`{table}` has no history; let it `copy_data`"),
            Self::NoKey => write!(f, "it has no key; give the table a `key`"),
            Self::Kind(kind) => {
                write!(f, "its kind is `{kind}`; make it a `snapshot` with a `key`")
            }
            Self::Quarantine => {
                write!(f, "a check quarantines its rows; have it `fail` or `warn`, or filter them")
            }
            Self::Varies(function) => write!(
                f,
                "it calls `{function}()`, whose value may differ at each run; \
                 remove that, or move it to a later query"
            ),
            Self::Limit => write!(f, "it has a `limit` or an `offset`; move that to a later query"),
            Self::WholeWindow => write!(f, "a window spans all its rows; add a `partition by`"),
            Self::Unordered(function) if function == "first_value" => write!(
                f,
                "a `distinct on` or a `first_value` takes whichever row comes first; \
                 add to its `order by` a column that decides"
            ),
            Self::Unordered(function) => write!(
                f,
                "`{function}` depends on the order in which rows come; \
                 give it an `order by`, and in a window a frame of `rows`"
            ),
            Self::Rounded => write!(
                f,
                "it goes by a window's sum of floats, whose last digits may vary; \
                 cast the terms to `decimal`"
            ),
            Self::ScalarSubquery => {
                write!(f, "all its rows depend on a subquery's one value, which may have changed")
            }
            Self::GroupingSets => write!(
                f,
                "it has grouping sets; group by all their columns first, and roll up from that"
            ),
            Self::Unstored => write!(
                f,
                "it reads a series, or a `with` that is recursive or kept for a second use; \
                 make that a table of its own"
            ),
            Self::Step(step) => write!(f, "there is no rule for its step `{step}`"),
            Self::First => write!(f, "this is its first run"),
            Self::Asked => write!(f, "that was asked for"),
            Self::StartsOver => write!(f, "it started over, with every row as new"),
            Self::Edited => write!(f, "its definition has changed"),
            Self::Unprepared => write!(f, "its last run left nothing that this one can build on"),
            Self::ColumnsChanged(table) => write!(f, "the columns of `{table}` have changed"),
            Self::Replanned => write!(f, "its inputs' columns, or Tablecast itself, have changed"),
            Self::ManySearches => write!(
                f,
                "that is cheaper for so many joins and windows; split it into several queries"
            ),
            Self::RolledBack => write!(f, "it was rolled back"),
            Self::VersionGone(table) => write!(f, "the version of `{table}` that it read is gone"),
            Self::LargeChange => write!(f, "that is cheaper for a change this large"),
            Self::Rewritten(table) => {
                write!(f, "each version of `{table}` replaces all its rows; give that a `key`")
            }
            Self::LargeGroups(function) => write!(
                f,
                "`{function}` must read large groups again; \
                 plain counts, and sums of integers and decimals, needn't"
            ),
            Self::Failed(error) => write!(f, "following the change failed: {error}"),
        }
    }
}

impl From<Error> for FullRun {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<DataFusionError> for FullRun {
    fn from(error: DataFusionError) -> Self {
        failure(error).into()
    }
}

impl From<ArrowError> for FullRun {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}
