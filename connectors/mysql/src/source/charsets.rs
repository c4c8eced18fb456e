//! Text in a character set that has bytes which stand for no character, such as `x'98'` in `cp1251`.
//! The server stores those, and sends a `?` for each, with no warning.

use itertools::Itertools;
use mysql_async::{Row, from_value_opt};
use tablecast_core::{Column, ColumnType, Result, Schema};

use crate::{
    connection::{QUOTING, Session},
    types::Native,
};

/// Every value that the server lets into one of these is also Unicode.
const WHOLE: [&str; 5] = ["utf8mb4", "utf8mb3", "utf8", "latin1", "binary"];

/// The columns of `schema` that may hold such bytes. `from` is a table, or a query with a name.
pub(super) async fn with_gaps(
    session: &mut Session,
    from: &str,
    schema: &Schema,
) -> Result<Vec<String>> {
    let is_text = |it: &&Column| {
        *it.ty() != ColumnType::Bytes && Native::of(it).is_some_and(|native| native.is_text())
    };
    let texts = schema.columns().iter().filter(is_text).map(Column::name).collect_vec();
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let charsets = texts.iter().map(|it| format!("charset(max({}))", QUOTING.quote(it))).join(", ");
    let sql = format!("select {charsets} from {from} where false");
    let charsets = session.query::<Row>(&sql, &[]).await?.into_iter().flat_map(Row::unwrap);
    let has_gaps = |charset| from_value_opt(charset).is_ok_and(|it: String| !WHOLE.contains(&&*it));
    Ok(texts
        .into_iter()
        .zip(charsets)
        .filter(|it| has_gaps(it.1.clone()))
        .map(|it| it.0.into())
        .collect())
}

/// The text's bytes in UTF-8, or if it would gain a `?`, a byte that no text has.
pub(super) fn exactly(text: &str) -> String {
    let unicode = format!("convert({text} using utf8mb4)");
    let others = |text: &str| format!("char_length(replace({text}, '?', ''))");
    format!("if({} <> {}, x'FF', cast({unicode} as binary))", others(text), others(&unicode))
}
