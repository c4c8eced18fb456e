//! A driver's connection. Its calls block, so they run on blocking threads.

use std::{
    any::Any,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use adbc_core::{CancelHandle, Connection as _, Database, Statement, error::Error as AdbcError};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedStatement};
use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchReader, StringArray};
use async_stream::try_stream;
use futures::{StreamExt, stream::BoxStream};
use itertools::Itertools;
use tablecast_core::{BATCH_BYTES, BATCH_ROWS, Column, Error, Result, Schema, batch_bytes};
use tablecast_sql::destination::TextRow;
use tokio::{runtime::Handle, sync::mpsc, task};

/// How often a call that is no longer wanted is cancelled, since it may not have begun.
const CANCEL_EVERY: Duration = Duration::from_millis(20);

/// Gives a driver's error a kind and a hint, and takes any secret out of it.
pub(crate) type Explain = Arc<dyn Fn(AdbcError) -> Error + Send + Sync>;

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    task::spawn_blocking(work).await.map_err(Error::bug)?
}

/// A connection, on a thread that may block.
pub(crate) struct Connection {
    inner: ManagedConnection,
    explain: Explain,
    /// What must outlive `inner`, and so stands after it.
    held: Vec<Box<dyn Any + Send>>,
}

impl Connection {
    pub fn new(database: &ManagedDatabase, explain: Explain) -> Result<Self> {
        let inner = database.new_connection().map_err(&*explain)?;
        Ok(Self { inner, explain, held: Vec::new() })
    }

    /// Keeps a value until the connection has closed.
    pub fn hold(&mut self, value: impl Any + Send) {
        self.held.push(Box::new(value));
    }

    /// Calls the driver, and explains its error.
    pub fn call<T>(
        &mut self,
        call: impl FnOnce(&mut ManagedConnection) -> Result<T, AdbcError>,
    ) -> Result<T> {
        call(&mut self.inner).map_err(&*self.explain)
    }

    /// Calls the driver with a statement of this SQL.
    pub fn with_statement<T>(
        &mut self,
        sql: &str,
        call: impl FnOnce(&mut ManagedStatement) -> Result<T, AdbcError>,
    ) -> Result<T> {
        self.call(|connection| {
            let mut statement = connection.new_statement()?;
            statement.set_sql_query(sql)?;
            call(&mut statement)
        })
    }

    /// Runs statements with text parameters, and counts the rows that the last one touched.
    pub fn execute(&mut self, sql: &str, parameters: &[String]) -> Result<u64> {
        let count = self.with_statement(sql, |statement| {
            if !parameters.is_empty() {
                let array = |text| Arc::new(StringArray::from_iter_values([text])) as ArrayRef;
                let named = (1..).zip(parameters).map(|(at, it)| (at.to_string(), array(it)));
                statement.bind(RecordBatch::try_from_iter(named)?)?;
            }
            statement.execute_update()
        })?;
        Ok(count.map_or(0, i64::unsigned_abs))
    }

    /// Runs a query that gives a few rows of text.
    pub fn texts(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let batches = self.with_statement(sql, |statement| all(statement.execute()?))?;
        let mut rows = Vec::new();
        for batch in batches {
            let columns: Option<Vec<_>> =
                batch.columns().iter().map(|it| it.as_string_opt::<i32>()).collect();
            let columns = columns.ok_or_else(|| Error::bug("a query gave more than text"))?;
            let mut columns = columns.into_iter().map(StringArray::iter).collect_vec();
            rows.extend((0..batch.num_rows()).map(|_| {
                columns.iter_mut().map(|it| it.next().flatten().map(str::to_owned)).collect()
            }));
        }
        Ok(rows)
    }

    /// Runs a query that gives one text, or none.
    pub fn text(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.texts(sql)?.concat().pop().flatten())
    }
}

/// All the batches of a small answer.
pub(crate) fn all(reader: impl RecordBatchReader) -> Result<Vec<RecordBatch>, AdbcError> {
    Ok(reader.collect::<Result<_, _>>()?)
}

/// A connection for async code. Dropping it cancels its call, and then closes it.
pub(crate) struct Session {
    connection: Arc<Mutex<Connection>>,
    /// It is dropped after `connection`, so it has the last share but for a call's.
    closer: Closer,
}

impl Session {
    pub fn new(connection: Connection) -> Self {
        let cancel = connection.inner.get_cancel_handle();
        let connection = Arc::new(Mutex::new(connection));
        let closer = Closer(Some(Closing { cancel, connection: connection.clone() }));
        Self { connection, closer }
    }

    /// Starts work on a blocking thread, whether or not it is awaited.
    pub fn run<T: Send + 'static, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        F: FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    {
        let connection = self.connection.clone();
        let task = task::spawn_blocking(move || {
            work(&mut connection.lock().unwrap_or_else(PoisonError::into_inner))
        });
        async { task.await.map_err(Error::bug)? }
    }

    /// The rows of a query that has `schema`'s columns, each brought to its type by `decode`.
    pub fn rows(
        &self,
        sql: &str,
        schema: &Schema,
        decode: impl Fn(&ArrayRef, &Column) -> Result<ArrayRef> + Send + 'static,
    ) -> BoxStream<'_, Result<RecordBatch>> {
        let (sql, schema) = (sql.to_owned(), schema.clone());
        let (sender, mut receiver) = mpsc::channel(1);
        let send = move |connection: &mut Connection| {
            // The statement must outlive its reader.
            let (_statement, reader) =
                connection.with_statement(&sql, |it| Ok((it.clone(), it.execute()?)))?;
            let (arrow, mut seen) = (schema.arrow(), 0);
            for batch in reader {
                let batch = batch.map_err(|error| (connection.explain)(error.into()))?;
                let arrays = batch.columns().iter().zip(schema.columns()).map(|(array, column)| {
                    decode(array, column).map_err(|it| it.column(column.name()).after_rows(seen))
                });
                let batch = RecordBatch::try_new(arrow.clone(), arrays.try_collect()?)?;
                seen += batch.num_rows() as u64;
                bounded(&batch).try_for_each(|slice| sender.blocking_send(slice))?;
            }
            Ok(())
        };
        let batches = try_stream! {
            let sent = self.run(send);
            while let Some(batch) = receiver.recv().await {
                yield batch;
            }
            sent.await?;
        };
        batches.boxed()
    }

    /// Closes it, and waits until it has.
    pub async fn close(self) {
        let Self { connection, mut closer } = self;
        drop(connection);
        let closing = closer.0.take();
        _ = task::spawn_blocking(|| drop(closing)).await;
    }
}

/// Slices of about the size that a source's batches have.
fn bounded(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let (count, slices) = (batch.num_rows(), batch_bytes(batch).div_ceil(BATCH_BYTES).max(1));
    let most = count.div_ceil(slices).clamp(1, BATCH_ROWS);
    (0..count).step_by(most).map(move |start| batch.slice(start, most.min(count - start)))
}

/// Moves a [`Closing`] to a blocking thread.
struct Closer(Option<Closing>);

impl Drop for Closer {
    fn drop(&mut self) {
        if let (Some(closing), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn_blocking(|| drop(closing));
        }
    }
}

/// It works as it is dropped, since a runtime that is shutting down drops a task without running it.
struct Closing {
    cancel: Box<dyn CancelHandle>,
    connection: Arc<Mutex<Connection>>,
}

impl Drop for Closing {
    fn drop(&mut self) {
        while Arc::strong_count(&self.connection) > 1 && self.cancel.try_cancel().is_ok() {
            thread::sleep(CANCEL_EVERY);
        }
    }
}
