//! The deletes that a Rust body returns.

use datafusion::prelude::{DataFrame, Expr};
use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{Column, Error, Part, Piece, Result, Schema};

use crate::sql;

/// The keys that a frame has, for a table with these columns. With no key, they are whole rows.
pub(super) async fn deletes(frame: DataFrame, columns: &Schema, key: &[String]) -> Result<Part> {
    let wanted = match key {
        [] => columns.clone(),
        key => {
            columns.select(&key.iter().map(|it| columns.require(it)).collect::<Result<Vec<_>>>()?)
        }
    };
    let column = |name: &str| match frame.schema().qualified_field_with_unqualified_name(name) {
        Ok(found) => Ok(Expr::from(found)),
        Err(_) => Err(Error::config("the deletes must have this column, once")
            .column(name)
            .hint("they name rows by the table's `key`, or with none by all its columns")),
    };
    let exprs: Vec<_> = wanted.columns().iter().map(Column::name).map(column).try_collect()?;
    let (_, keys) =
        sql::execute(frame.select(exprs).map_err(sql::failure)?, &Default::default()).await?;
    Ok(Part::new(
        keys.and_then(move |keys| std::future::ready(wanted.conform(&keys).map(Piece::Deletes))),
    ))
}
