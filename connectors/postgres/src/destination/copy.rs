//! Loads rows by `COPY`: in binary, unless a column's values need the server's parser.

use arrow::array::{ArrayRef, AsArray};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Error, Interval, Result, cast};
use tablecast_sql::destination::Load;

use super::{binary, text};
use crate::{
    connection::{COPY_HEADER, COPY_TRAILER, QUOTING, Session},
    error::{Explain, explain, refusal},
    types,
};

const NANOS_IN_A_MINUTE: i128 = 60_000_000_000;

/// A column that is loaded, and the type of the values for it.
pub(super) struct Field {
    pub column: Column,
    pub ty: ColumnType,
}

impl Field {
    /// Places an error at a row of this column, counting from 0.
    pub fn blame(&self, error: Error, row: usize) -> Error {
        error.column(self.column.name()).row(row as u64 + 1)
    }
}

pub(super) async fn load(session: &mut Session, load: Load) -> Result<u64> {
    let field =
        |(column, ty): (&Column, &ColumnType)| Field { column: column.clone(), ty: ty.clone() };
    let fields = load.columns().map(field).collect_vec();
    let names = fields.iter().map(|field| field.column.name().to_owned()).collect_vec();
    let is_binary = fields.iter().all(|field| binary::encodes(&field.ty));
    let table = load.table().clone();
    let statement = format!(
        "copy {} ({}) from stdin (format {}, freeze {})",
        table.quoted(QUOTING),
        QUOTING.list(&names),
        if is_binary { "binary" } else { "text" },
        // Frozen rows spare the server from writing the whole table again when it is first read.
        load.is_new(),
    );

    let encode = if is_binary { binary::encode } else { text::encode };
    let chunks = load.encode(move |arrays| {
        fields.iter().zip(arrays).try_for_each(|(field, array)| check(field, array))?;
        encode(&fields, arrays)
    });
    let Session { connection, watchdog, .. } = session;
    let mut copy =
        watchdog.guard(async { connection.copy_in_raw(&statement).await.explain() }).await?;
    let framing = |bytes: &[u8]| stream::iter(is_binary.then(|| Ok(bytes.to_vec())));
    let mut chunks = framing(COPY_HEADER).chain(chunks).chain(framing(COPY_TRAILER));
    while let Some(chunk) = chunks.try_next().await? {
        watchdog.guard(async { copy.send(chunk).await.map(drop).explain() }).await?;
    }
    let locate = |error| locate(error, table.name.unquoted(), &names);
    watchdog.guard(async { copy.finish().await.map_err(locate) }).await
}

/// Refuses what two kinds of type would cut with no error, and with no sign in their modifier's digits.
fn check(field: &Field, array: &ArrayRef) -> Result<()> {
    let native = types::native(&field.column).unwrap_or_default();
    match &field.ty {
        ColumnType::List(item) if native == "real[]" && **item == ColumnType::Float64 => {
            let narrowed = cast(array, &field.ty, &ColumnType::List(ColumnType::Float32.into()));
            narrowed.map(drop).map_err(|error| error.column(field.column.name()))
        }
        ColumnType::Interval => {
            let fits: fn(Interval) -> bool = match native.rsplit(' ').next() {
                Some("year") => |it| it.months % 12 == 0 && it.days == 0 && it.nanos == 0,
                Some("month") => |it| it.days == 0 && it.nanos == 0,
                Some("day") => |it| it.nanos == 0,
                Some("hour") => |it| it.nanos % (60 * NANOS_IN_A_MINUTE) == 0,
                Some("minute") => |it| it.nanos % NANOS_IN_A_MINUTE == 0,
                _ => return Ok(()),
            };
            let texts = array.as_string::<i32>();
            match texts.iter().position(|text| text.is_some_and(|it| !it.parse().is_ok_and(fits))) {
                None => Ok(()),
                Some(row) => {
                    let message = format!("the target's {native} would cut `{}`", texts.value(row));
                    Err(field
                        .blame(Error::data(message).hint("alter the column to `interval`"), row))
                }
            }
        }
        _ => Ok(()),
    }
}

/// Adds the row and column from the server's context, `COPY table, line 3, column name: …`.
fn locate(error: sqlx::Error, table: &str, columns: &[String]) -> Error {
    let place = || {
        let (_, rest) = refusal(&error)?.r#where()?.split_once(&format!("COPY {table}, line "))?;
        let (line, rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let named = rest.strip_prefix(", column ").unwrap_or_default();
        let column =
            columns.iter().filter(|name| named.starts_with(*name)).max_by_key(|it| it.len());
        Some((line.parse().ok()?, column))
    };
    match place() {
        Some((row, Some(column))) => explain(error).row(row).column(column),
        Some((row, None)) => explain(error).row(row),
        None => explain(error),
    }
}
