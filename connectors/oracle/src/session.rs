//! A connection on a thread of its own, since the driver blocks.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::mpsc,
    thread,
};

use itertools::Itertools;
use oracledb::{Connection, Row, ToDbValue};
use tablecast_core::{Error, Result};
use tablecast_sql::{Credentials, Identifier, destination::TextRow};
use tokio::sync::oneshot;

use crate::{
    error::{Explain, panicked_while_connecting},
    settings::Settings,
};

/// Makes a connection behave the same whatever the server's own settings are. Timestamps are bound
/// with no zone, and text stands for numbers and times as Tablecast spells them.
const SETTINGS: &str = r#"alter session set time_zone = '+00:00'
    nls_calendar = 'GREGORIAN' nls_comp = 'BINARY' nls_sort = 'BINARY'
    nls_numeric_characters = '.,'
    nls_date_format = 'SYYYY-MM-DD"T"HH24:MI:SS'
    nls_timestamp_format = 'SYYYY-MM-DD"T"HH24:MI:SS.FF9'
    nls_timestamp_tz_format = 'SYYYY-MM-DD"T"HH24:MI:SS.FF9TZH:TZM'"#;

/// Some services turn it on. Before version 23, a transaction can't touch a table again once it has
/// changed it in parallel (ORA-12838), and a delivery does.
const NO_PARALLEL_DML: &str = "alter session disable parallel dml";

const CURRENT_SCHEMA: &str = "select sys_context('USERENV', 'CURRENT_SCHEMA') from dual";

type Job = Box<dyn FnOnce(&Connection) + Send>;

/// A use of the driver, given a statement and its parameters.
type Call<T> = fn(&Connection, &str, &[&dyn ToDbValue]) -> Result<T, oracledb::Error>;

/// A connection that is signed in. Dropping it rolls back and signs out.
pub(crate) struct Session {
    jobs: mpsc::Sender<Job>,
    ended: oneshot::Receiver<()>,
}

impl Session {
    pub async fn open(credentials: &Credentials) -> Result<Self> {
        let Settings { config, timeout, description } = Settings::of(&credentials.login().await?)?;
        // With two providers in the build, rustls panics unless one is chosen. The first stands.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let (jobs, queue) = mpsc::channel::<Job>();
        let ((report, connected), (end, ended)) = (oneshot::channel(), oneshot::channel());
        thread::Builder::new().name("oracle".to_owned()).spawn(move || {
            let connect = AssertUnwindSafe(|| oracledb::connect(config).explain());
            match panic::catch_unwind(connect)
                .unwrap_or_else(|it| Err(panicked_while_connecting(&*it)))
            {
                Err(error) => drop(report.send(Err(error))),
                Ok(connection) => {
                    let _ = report.send(Ok(()));
                    queue.into_iter().for_each(|job| job(&connection));
                    // The server rolls back after a connection that is already gone, too.
                    let _ = connection.rollback();
                }
            }
            drop(end);
        })?;
        let outcome = match tokio::time::timeout(timeout, connected).await {
            Ok(outcome) => outcome?,
            Err(_) => Err(Error::transient("the server didn't answer in time")
                .hint("check the host and port in the URL, or raise its `connect_timeout`")),
        };
        outcome.map_err(|error| error.context(format_args!("can't connect to {description}")))?;
        let mut session = Self { jobs, ended };
        session.execute(SETTINGS, &[]).await?;
        session.execute(NO_PARALLEL_DML, &[]).await?;
        Ok(session)
    }

    /// Starts `job` on the connection's thread, and gives its result when awaited.
    pub fn run<T: Send + 'static, F>(
        &mut self,
        job: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        let (answer, answered) = oneshot::channel();
        // If the thread is gone, so is `answer`.
        let _ = self.jobs.send(Box::new(move |connection| drop(answer.send(job(connection)))));
        async { answered.await.map_err(|_| Error::bug("Oracle's driver panicked"))? }
    }

    /// Runs one statement with text parameters, and counts the rows that it matched.
    pub async fn execute(&mut self, sql: &str, parameters: &[&str]) -> Result<u64> {
        self.call(sql, parameters, |connection, sql, parameters| {
            Ok(connection.execute(sql, parameters)?.rows_affected())
        })
        .await
    }

    /// The few rows of a query whose columns are text or numbers.
    pub async fn texts(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<TextRow>> {
        self.call(sql, parameters, |connection, sql, parameters| {
            let texts = |row: Row| (0..row.columns().len()).map(|at| row.get(at)).collect();
            connection.query(sql, parameters)?.map(|row| texts(row?)).collect()
        })
        .await
    }

    /// [`Session::texts`] for a query of `N` columns. NULL is empty text, as it is to Oracle.
    pub async fn query<const N: usize>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<[String; N]>> {
        let cells = |row: TextRow| {
            let cells = row.into_iter().map(Option::unwrap_or_default).collect_array();
            cells.ok_or_else(|| Error::bug(format!("a query was expected to give {N} columns")))
        };
        self.texts(sql, parameters).await?.into_iter().map(cells).collect()
    }

    pub async fn current_schema(&mut self) -> Result<Option<Identifier>> {
        Ok(self.query(CURRENT_SCHEMA, &[]).await?.pop().map(|[name]| Identifier::new(name)))
    }

    /// Waits until it has signed out, and so holds no lock.
    pub async fn close(self) {
        drop(self.jobs);
        let _: Result<(), _> = self.ended.await;
    }

    async fn call<T: Send + 'static>(
        &mut self,
        sql: &str,
        parameters: &[&str],
        call: Call<T>,
    ) -> Result<T> {
        let (sql, texts) =
            (sql.to_owned(), parameters.iter().map(|&it| it.to_owned()).collect_vec());
        self.run(move |connection| {
            let parameters = texts.iter().map(|it| it as &dyn ToDbValue).collect_vec();
            call(connection, &sql, &parameters).explain()
        })
        .await
    }
}
