//! Queries through the driver's row cursor. Its Arrow reader would hold a whole result in memory,
//! and make a bare `NUMBER` a float.

use arrow::array::RecordBatch;
use async_stream::try_stream;
use futures::{StreamExt, stream::BoxStream};
use oracledb::{Connection, FromDbValue, Metadata, Row};
use tablecast_core::{Result, Schema};
use tablecast_sql::Decoder;
use tokio::sync::mpsc;

use super::{
    fetch_size,
    values::{Cell, OracleValues},
};
use crate::{error::Explain, session::Session, types::Native};

/// The alias of a LOB's length, which is selected after it: the driver reads an empty one as NULL.
pub(super) const LENGTH: &str = "_tablecast_length";

/// The columns of a query.
pub(super) async fn describe(session: &mut Session, sql: &str) -> Result<Schema> {
    let sql = format!("select * from ({sql}) where 1 = 0");
    let column = |it: &Metadata| match Native::parse(&it.data_type()) {
        // Whether its length counts bytes is unknown, so a copy must not pad it.
        Native::Char(length, measure) => Native::Varchar(length, measure).column(it.name()),
        native => native.column(it.name()),
    };
    let job = move |connection: &Connection| {
        // Otherwise the driver describes a LOB as the `LONG` that it is fetched as.
        let statement = connection.statement(&sql).explain()?.fetch_lobs().exclude_from_cache();
        let cursor = statement.build().explain()?.query(&[]).explain()?;
        Schema::new(cursor.columns().iter().map(column))
    };
    session.run(job).await
}

/// The rows of a query, decoded on the connection's thread and a batch ahead.
pub(super) fn rows(
    session: &mut Session,
    sql: &str,
    schema: &Schema,
) -> BoxStream<'static, Result<RecordBatch>> {
    let (sender, mut receiver) = mpsc::channel(1);
    let (sql, schema) = (sql.to_owned(), schema.clone());
    let sent = session.run(move |connection| send(connection, &sql, &schema, &sender));
    let batches = try_stream! {
        while let Some(batch) = receiver.recv().await {
            yield batch;
        }
        sent.await?;
    };
    batches.boxed()
}

fn send(
    connection: &Connection,
    sql: &str,
    schema: &Schema,
    sender: &mpsc::Sender<RecordBatch>,
) -> Result<()> {
    let size = fetch_size::rows(schema, connection.version().explain()?.0);
    let statement =
        connection.statement(sql).explain()?.fetch_array_size(size).exclude_from_cache();
    let mut decoder = Decoder::<OracleValues>::new(schema);
    for row in statement.build().explain()?.query(&[]).explain()? {
        if let Some(batch) = decoder.push(cells(row.explain()?).explain()?)? {
            sender.blocking_send(batch)?;
        }
    }
    decoder.finish()?.map_or(Ok(()), |batch| Ok(sender.blocking_send(batch)?))
}

fn cells(mut row: Row) -> Result<Vec<Option<Cell>>, oracledb::Error> {
    let mut cells = Vec::with_capacity(row.columns().len());
    for at in 0..row.columns().len() {
        let cell = cell(&mut row, at)?;
        match cells.last_mut().filter(|_| row.columns()[at].name() == LENGTH) {
            Some(lob @ None) if cell.is_some() => *lob = Some(Cell::Empty),
            Some(_) => {}
            None => cells.push(cell),
        }
    }
    Ok(cells)
}

fn cell(row: &mut Row, at: usize) -> Result<Option<Cell>, oracledb::Error> {
    fn take<'a, T: FromDbValue<'a>>(
        (row, at): (&'a mut Row, usize),
        cell: impl FnOnce(T) -> Cell,
    ) -> Result<Option<Cell>, oracledb::Error> {
        Ok(row.take::<Option<T>>(at)?.map(cell))
    }
    let (ty, place) = (row.columns()[at].db_type(), (row, at));
    match ty {
        oracledb::DB_TYPE_BINARY_FLOAT => take(place, Cell::shown::<f32>),
        oracledb::DB_TYPE_BINARY_DOUBLE => take(place, Cell::shown::<f64>),
        oracledb::DB_TYPE_BOOLEAN => take(place, Cell::shown::<bool>),
        oracledb::DB_TYPE_INTERVAL_DS => take(place, Cell::day_to_second),
        oracledb::DB_TYPE_INTERVAL_YM => take(place, Cell::year_to_month),
        _ if ty.is_date_type() => take(place, Cell::timestamp),
        _ if ty.is_binary_type() => take(place, Cell::Bytes),
        // A `NUMBER` gives all its digits.
        _ => take(place, Cell::Text),
    }
}
