//! DataFusion's errors, in our words.

use std::sync::LazyLock;

use datafusion::{
    arrow::error::ArrowError,
    common::{Column, SchemaError},
    error::DataFusionError,
};
use itertools::Itertools;
use regex::Regex;
use tablecast_core::{Error, internal::nearest};

use super::syntax;

const ANOTHER_WAY: &str = "write that part another way, or compute it in a transformer of its own";

/// One of ours, to pass through DataFusion.
pub(crate) fn external(error: Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

pub(crate) fn failure(error: DataFusionError) -> Error {
    use DataFusionError as Fusion;
    match error.find_root() {
        Fusion::ResourcesExhausted(_) => {
            Error::config("the query needs more memory than its limit")
                .hint("raise the memory limit, or join and group by fewer rows at once")
        }
        Fusion::SQL(cause, _) => Error::config(cause.to_string()),
        Fusion::SchemaError(cause, _) => misnamed(cause),
        Fusion::Plan(message) | Fusion::NotImplemented(message) | Fusion::Execution(message)
            if message.contains("Cannot access field") || message.contains("Dot access") =>
        {
            Error::config("a field can't be taken with `.` here")
                .hint("write `x['field']` for a struct, or `x -> 'key'` for JSON")
        }
        Fusion::Plan(message) => unplanned(message),
        Fusion::NotImplemented(message) => {
            Error::config(format!("this isn't supported: {}", plain(message))).hint(ANOTHER_WAY)
        }
        Fusion::Internal(_) => {
            Error::config("a part of this query can't be planned").hint(ANOTHER_WAY)
        }
        Fusion::Execution(message) => Error::data(plain(message)),
        Fusion::ArrowError(cause, _) => arrow_failure(cause).unwrap_or_else(|| error.into()),
        _ => error.into(),
    }
}

/// `None` for one that only carries another.
pub(crate) fn arrow_failure(error: &ArrowError) -> Option<Error> {
    Some(match error {
        ArrowError::ArithmeticOverflow(what) => {
            let operation = what.trim_start_matches("Overflow happened on: ");
            Error::data(format!("a result doesn't fit its type: {operation}"))
                .hint("cast an operand to a wider type, such as `bigint` or `numeric`")
        }
        ArrowError::DivideByZero => {
            Error::data("division by zero").hint("for NULL instead, divide by `nullif(x, 0)`")
        }
        ArrowError::ExternalError(_) | ArrowError::IoError(..) => return None,
        other => Error::data(plain(&other.to_string())),
    })
}

fn misnamed(error: &SchemaError) -> Error {
    let twice = |name: String| {
        Error::config(format!("two columns are named `{}`", plain(&name)))
            .hint("give one of them, or its table, another name with `as`")
    };
    match error {
        SchemaError::FieldNotFound { field, valid_fields } => {
            let names = valid_fields
                .iter()
                .map(|it| it.name.as_str())
                .filter(|it| !it.contains('('))
                .unique()
                .collect_vec();
            let error =
                Error::config(format!("there is no column `{}`", plain(&field.flat_name())));
            match nearest(&field.name, &names) {
                Some(name)
                    if let Some(column) = valid_fields.iter().find(|it| it.name == *name) =>
                {
                    error.hint(format!("did you mean `{}`?", column.flat_name()))
                }
                _ if names.is_empty() => error,
                _ => error.hint(format!("the columns are {}", names.join(", "))),
            }
        }
        SchemaError::AmbiguousReference { field } => {
            Error::config(format!("several tables have a column `{}`", field.name))
                .hint("write its table's name before it")
        }
        SchemaError::DuplicateQualifiedField { qualifier, name } => {
            twice(Column::new(Some((**qualifier).clone()), name).flat_name())
        }
        SchemaError::DuplicateUnqualifiedField { name } => twice(name.clone()),
    }
}

fn unplanned(message: &str) -> Error {
    let between = |start, end| Some(message.split_once(start)?.1.split_once(end)?.0);
    if let Some(name) = between("Invalid function '", '\'') {
        let error = Error::config(format!("there is no function `{name}`"));
        match between("Did you mean '", '\'').filter(|it| nearest(name, [it]).is_some()) {
            _ if syntax::is_window(name) => error.hint("it is a window function: add `over (…)`"),
            Some(near) => error.hint(format!("did you mean `{near}`?")),
            None => error.hint("compute it another way, or in the source's own query"),
        }
    } else if message.contains("unique expression names") {
        Error::config("two columns have one name").hint("give one of them another name with `as`")
    } else if message.contains("must appear in the GROUP BY clause")
        && let Some(name) = between("column \"", '"')
    {
        Error::config(format!("`{}` is neither grouped by nor aggregated", plain(name)))
            .hint("add it to `group by`, or put it in an aggregate such as `min`")
    } else {
        Error::config(plain(message))
    }
}

/// A message without the dumps of DataFusion's and Arrow's own structures.
fn plain(message: &str) -> String {
    static WORDINGS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let wordings = [
            (r"(?s)\n.*", ""),
            (r"(?s)[:,]? *\b[A-Z]\w*(\([A-Z]\w*)* \{ \w+:.*", ""),
            (r"^(Cast|Parser|Compute|Invalid argument) error: ", ""),
            (r#"\b(Large)?Utf8(View)?\("(?<text>[^"]*)"\)"#, "'$text'"),
            (r"\b(U?Int|Float)\d+\((?<number>[^)]*)\)", "$number"),
            (r"\b(Large)?Utf8(View)?\b", "text"),
            (r"\bU?Int\d+\b", "integer"),
            (r"\bFloat\d+\b", "float"),
            (r"\bDecimal\d+\b", "numeric"),
            (r"\bDate32\b", "date"),
            (r"\bTime\d+\([^)]*\)", "time"),
            (r"\bTimestamp\([^)]*\)", "timestamp"),
            (r"\b(Duration|Interval)\([^)]*\)", "interval"),
            (r"\bDataFusion\b", "the planner"),
        ];
        wordings
            .into_iter()
            .filter_map(|(found, word)| Some((Regex::new(found).ok()?, word)))
            .collect()
    });
    WORDINGS.iter().fold(message.to_owned(), |text, (found, word)| {
        found.replace_all(&text, *word).into_owned()
    })
}
