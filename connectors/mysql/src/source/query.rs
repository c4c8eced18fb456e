//! The columns of a query, from what the server says on preparing it.

use mysql_async::{
    consts::{ColumnFlags, ColumnType as Wire},
    prelude::Queryable,
};
use tablecast_core::{Result, Schema};

use crate::{connection::Session, error::Explain, types::Native};

/// The character set of bytes.
const BINARY: u16 = 63;

pub(super) async fn describe(session: &mut Session, sql: &str) -> Result<Schema> {
    let Session { conn, watchdog, .. } = session;
    let statement = watchdog.guard(async { conn.prep(sql).await.explain() }).await?;
    let column = |it: &mysql_async::Column| native(it).column(&it.name_str(), "", session.flavor);
    Schema::new(statement.columns().iter().map(column))
}

fn native(column: &mysql_async::Column) -> Native {
    let unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let (length, decimals) = (column.column_length(), u32::from(column.decimals()));
    let fraction = vec![decimals.min(6)];
    let (word, bounds) = match column.column_type() {
        Wire::MYSQL_TYPE_TINY => ("tinyint", vec![]),
        Wire::MYSQL_TYPE_SHORT => ("smallint", vec![]),
        Wire::MYSQL_TYPE_INT24 | Wire::MYSQL_TYPE_LONG => ("int", vec![]),
        Wire::MYSQL_TYPE_LONGLONG => ("bigint", vec![]),
        Wire::MYSQL_TYPE_YEAR => ("year", vec![]),
        Wire::MYSQL_TYPE_BIT => ("bit", vec![length]),
        Wire::MYSQL_TYPE_FLOAT => ("float", vec![]),
        Wire::MYSQL_TYPE_DOUBLE => ("double", vec![]),
        // The length counts the point and the sign.
        Wire::MYSQL_TYPE_DECIMAL | Wire::MYSQL_TYPE_NEWDECIMAL => {
            let precision = length.saturating_sub(u32::from(decimals > 0) + u32::from(!unsigned));
            ("decimal", vec![precision.max(decimals).max(1), decimals])
        }
        Wire::MYSQL_TYPE_DATE | Wire::MYSQL_TYPE_NEWDATE => ("date", vec![]),
        Wire::MYSQL_TYPE_TIME => ("time", fraction),
        Wire::MYSQL_TYPE_DATETIME => ("datetime", fraction),
        Wire::MYSQL_TYPE_TIMESTAMP => ("timestamp", fraction),
        Wire::MYSQL_TYPE_JSON => ("json", vec![]),
        Wire::MYSQL_TYPE_NULL => ("longtext", vec![]),
        _ if column.character_set() == BINARY => ("longblob", vec![]),
        _ => ("longtext", vec![]),
    };
    let unsigned = unsigned && word.ends_with("int");
    Native { word: word.to_owned(), bounds, labels: Vec::new(), unsigned }
}
