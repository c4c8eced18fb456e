//! The same tables in Postgres and in a store, and the outcome of one query on both.

use std::{collections::HashMap, fmt, panic::AssertUnwindSafe, sync::LazyLock, time::Duration};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use regex::Regex;
use sqlx::{AssertSqlSafe, Column, Connection, Executor, PgConnection, Row, postgres::PgRow};
use tablecast_core::{Cells, ColumnType, Error, ErrorKind, Result, Schema};
use tablecast_engine::{Engine, Publisher};
use tablecast_postgres::PostgresSource;
use tokio::sync::Mutex;
use url::Url;

use super::{
    compare::{Table, difference},
    value::Family,
};
use crate::fixture::{main_collection, open, run};

/// As much as the `tablecast` binary gives its threads.
const STACK: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_mins(1);

/// What betrays a message that wasn't written for a user: Debug text and DataFusion's own words.
static ILL_WORDED: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"(?i:datafusion|internal error|bug report|panicked)",
        r"\b(Utf8|LargeUtf8|Utf8View|U?Int(8|16|32|64)|Float(16|32|64)|Decimal(32|64|128|256))\b",
        r"\b(Date32|Date64|Time32|Time64|MonthDayNano|IntervalMonthDayNano)\b",
        r"\b[A-Z][a-z]+[A-Za-z]* \{ [a-z_]+:",
        r"\b(Some|Timestamp|Duration|List|Struct|Boolean|Literal|Column|Ident|ParserError)\(",
    ];
    Regex::new(&signs.join("|")).unwrap()
});

pub enum Outcome {
    Same,
    /// Both answered, and this is how the answers differ.
    Different(String),
    /// We failed with a bug, or in words that aren't for a user, whatever Postgres did.
    IllWorded(String),
    /// Only Postgres answered.
    Refused(String),
    /// Only we answered.
    Tolerated {
        theirs: String,
    },
    BothFailed {
        theirs: String,
        ours: String,
    },
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Same => write!(f, "same"),
            Self::Different(how) => write!(f, "DIFFERENT\n{how}"),
            Self::IllWorded(ours) => write!(f, "ILL-WORDED\n{ours}"),
            Self::Refused(ours) => write!(f, "REFUSED\n{ours}"),
            Self::Tolerated { theirs } => write!(f, "ANSWERED ONLY HERE\nPostgres: {theirs}"),
            Self::BothFailed { theirs, ours } => {
                write!(f, "both failed\nPostgres: {theirs}\nhere: {ours}")
            }
        }
    }
}

pub struct Judge {
    engine: Engine,
    postgres: Mutex<PgConnection>,
    /// By the id of Postgres's type.
    families: HashMap<u32, Family>,
}

/// Runs `test` on the tables of `tables.sql`, in a database that is dropped afterwards.
pub fn with_judge<T>(test: impl AsyncFnOnce(&Judge) -> T) -> T {
    let server = std::env::var("TABLECAST_TEST_POSTGRES_URL").expect("run `.ci/servers start`");
    let name = format!("judge_{}", rand::random::<u64>());
    let mut url = Url::parse(&server).unwrap();
    url.set_path(&name);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.enable_all().thread_stack_size(STACK).build().unwrap().block_on(async {
        let mut server = PgConnection::connect(&server).await.unwrap();
        let mut execute = async |sql| server.execute(AssertSqlSafe(sql)).await.unwrap();
        execute(format!("create database {name} template template0 locale 'C.UTF-8'")).await;
        let tested = AssertUnwindSafe(async { test(&Judge::load(url.as_str()).await).await });
        let result = tested.catch_unwind().await;
        execute(format!("drop database {name} with (force)")).await;
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Judge {
    async fn load(url: &str) -> Self {
        let mut postgres = PgConnection::connect(url).await.unwrap();
        postgres.execute(include_str!("tables.sql")).await.unwrap();
        postgres.execute("set jit = off; set statement_timeout = '20s'").await.unwrap();
        let types = sqlx::query_as::<_, (i64, String)>("select oid::int8, typname from pg_type");
        let types = types.fetch_all(&mut postgres).await.unwrap();
        let families = types.iter().map(|(id, name)| (*id as u32, Family::of(name))).collect();

        let publisher = Publisher::new(PostgresSource::new(url)).name("load");
        let engine = open(main_collection().add(publisher.tables(["t", "u", "x", "z"]))).await;
        run(&engine).await;
        Self { engine, postgres: postgres.into(), families }
    }

    /// Judges queries on all cores, and hands each to `note` in their order.
    pub async fn judge_all(
        &self,
        queries: impl IntoIterator<Item = String>,
        mut note: impl FnMut(String, Outcome),
    ) {
        let at_once = 2 * std::thread::available_parallelism().map_or(1, usize::from);
        let judged = stream::iter(queries).map(async |sql| (self.judge(&sql).await, sql));
        let mut judged = std::pin::pin!(judged.buffered(at_once));
        while let Some((outcome, sql)) = judged.next().await {
            note(sql, outcome);
        }
    }

    pub async fn judge(&self, sql: &str) -> Outcome {
        match tokio::join!(self.ours(sql), self.theirs(sql)) {
            (Err(ours), _) if is_ill_worded(&ours) => Outcome::IllWorded(format!("{ours:?}")),
            (Ok((_, ours)), Ok(theirs)) => {
                difference(sql, &theirs, &ours).map_or(Outcome::Same, Outcome::Different)
            }
            (Err(ours), Ok(_)) => Outcome::Refused(format!("{ours:?}")),
            (Ok(_), Err(theirs)) => Outcome::Tolerated { theirs },
            (Err(ours), Err(theirs)) => Outcome::BothFailed { theirs, ours: format!("{ours:?}") },
        }
    }

    /// Postgres's answer, or its message.
    pub async fn theirs(&self, sql: &str) -> Result<Table<Family>, String> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        let rows = match query.fetch_all(&mut *self.postgres.lock().await).await {
            Ok(rows) => rows,
            Err(sqlx::Error::Database(error)) => return Err(error.message().into()),
            Err(error) => panic!("Postgres was lost at `{sql}`: {error}"),
        };
        let columns = rows.first().map_or(&[][..], PgRow::columns);
        let ids = columns.iter().map(|column| column.type_info().oid().unwrap().0);
        let cells = |row: &PgRow| (0..row.len()).map(|at| row.get_unchecked(at)).collect();
        Ok(Table {
            types: ids.map(|id| self.families[&id].clone()).collect(),
            rows: rows.iter().map(cells).collect(),
        })
    }

    /// Our answer. A panic and a query that doesn't end are bugs.
    pub async fn ours(&self, sql: &str) -> Result<(Schema, Table<ColumnType>)> {
        let task = tokio::spawn(answer(self.engine.clone(), sql.to_owned()));
        let abort = task.abort_handle();
        let ended = tokio::time::timeout(PATIENCE, task).await;
        abort.abort();
        ended.map_err(|_| Error::bug("the query doesn't end"))?.map_err(Error::bug)?
    }
}

async fn answer(engine: Engine, sql: String) -> Result<(Schema, Table<ColumnType>)> {
    let answer = engine.query(&sql).await?;
    let (schema, mut rows) = (answer.schema().clone(), Vec::new());
    for batch in answer.into_batches().try_collect::<Vec<_>>().await? {
        let columns = Cells::of(&batch, &schema)?;
        let cells = |row| columns.iter().map(|cells| cells.get(row)).collect();
        rows.extend((0..batch.num_rows()).map(cells));
    }
    let types = schema.columns().iter().map(|column| column.ty().clone()).collect();
    Ok((schema, Table { types, rows }))
}

fn is_ill_worded(error: &Error) -> bool {
    error.kind() == ErrorKind::Bug || ILL_WORDED.is_match(&format!("{error:?}"))
}
