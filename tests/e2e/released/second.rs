//! What the second release added: a project that uses it, and a program written against it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tablecast::{
    Backlog, Extent, Log, LogRead, ReadRequest, Source, State, Status, TableRead, Verdict,
    arrow::array::{ArrayRef, Int64Array, RecordBatch},
    async_trait,
    futures::stream::{self, BoxStream, StreamExt},
    postgres::{Mask, MissingCursor, ReadOptions},
    prelude::*,
    taps::StreamOptions,
};

use super::{copy_of, versions};
use crate::{
    database::{Product, Session},
    sandbox::Sandbox,
};

#[test]
fn its_project_reads_as_it_was_written_and_goes_on() {
    let mut sandbox = copy_of("second-release");
    sandbox.set("MASK_SECRET", "dummy-secret-of-the-second-release");
    let read = versions(&mut sandbox, &["customers", "orders", "revenue", "visits"]);
    assert_eq!(read, sandbox.read("versions.txt"));
    assert!(!sandbox.ok("graph --format jsonl").contains(r#""behind":true"#));
    sandbox.ok("verify --source");

    let shop = format!("sqlite://{}", sandbox.path("shop.db").display());
    Session::open(Product::Sqlite, &shop)
        .unwrap()
        .rows("insert into orders values (5, 2, 10.10, 6)");
    sandbox.write("inbox/day=2026-01-03/3.jsonl", r#"{"page": "/jam", "from": {"city": "Oslo"}}"#);
    sandbox.ok("run");
    sandbox.ok("verify --source");
    let revenue = sandbox.query("select * from revenue order by region");
    assert_eq!(revenue, ["north,1,25.00", "south,2,110.00"]);
    assert_eq!(sandbox.query("select from__city from visits"), ["Lund", "Xian", "Oslo"]);

    // Each release computes a model in full once, and from then on follows the changes.
    Session::open(Product::Sqlite, &shop).unwrap().rows("insert into orders values (6, 2, 11, 7)");
    sandbox.ok("run");
    assert_eq!(sandbox.query("select max(orders) from revenue"), ["3"]);
    assert!(sandbox.ok("runs revenue -n 1 --format csv").contains("incremental"));
    assert!(sandbox.run("status --format csv").1.contains("shop/paused,paused"));
    sandbox.ok("gc");
    sandbox.ok("store check");
}

/// A log of two more numbers at each read, which notes how far it has been acknowledged.
#[derive(Clone, Default)]
struct Numbers(Arc<Mutex<i64>>);

#[async_trait]
impl Source for Numbers {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        Ok(Log::read(self, request).await?.tables)
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(self)
    }
}

#[async_trait]
impl Log for Numbers {
    fn extent(&self) -> Extent {
        Extent::Additions
    }

    async fn read(&self, request: ReadRequest) -> Result<LogRead> {
        let first: i64 = request.position()?.unwrap_or(0);
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(first..first + 2));
        let read = TableRead::from_batch("numbers", RecordBatch::try_from_iter([("n", numbers)])?)?;
        Ok(LogRead::new(vec![read.with_extent(Extent::Additions)], State::new(&(first + 2))?))
    }

    async fn acknowledge(&self, position: &State) -> Result<()> {
        *self.0.lock().unwrap() = position.get()?;
        Ok(())
    }

    fn follow(&self) -> BoxStream<'static, ()> {
        stream::pending().boxed()
    }

    async fn backlog(&self, _: ReadRequest) -> Result<Option<Backlog>> {
        Ok(Some(Backlog::new(true).with_held_bytes(0)))
    }
}

#[tokio::test]
async fn its_program_runs() -> Result<()> {
    let (sandbox, numbers) = (Sandbox::new(), Numbers::default());
    let sum = Transformer::from_sql([("total", "select sum(n * $times) as n from numbers")]);
    let folder = LocalFileDestination::new(sandbox.path("out/"));
    let math = Collection::new("math")
        .add(Publisher::new(numbers.clone()).name("count").tables(["numbers"]))
        .add(sum.name("sum").incremental(true))
        .add(Subscriber::new(folder).name("export").tables(["*"]).exclude(["numbers"]))
        .table(
            "total",
            TableOptions::new().description("The sum.").column_type("n", ColumnType::Int64),
        );
    let app = App::new().collection(math).settings(Settings::default().var("times", 10));
    let engine = app.with_store(Store::in_memory().await?).engine().await?;

    assert!(engine.run(Selection::all().timeout(Duration::from_secs(600))).await?.is_ok());
    assert!(engine.run(Selection::of(["count"]).only(true).keep_going(true)).await?.is_ok());
    assert_eq!((*numbers.0.lock().unwrap(), &*sandbox.read("out/total.csv")), (4, "n\n10\n"));

    engine.pause("sum").await?;
    let cycle = engine.run(Selection::downstream_of("math/numbers".parse()?)).await?;
    assert!(matches!(cycle.outcomes()[0].status, Status::Paused));
    engine.resume("sum").await?;
    let cycle = engine.run(Selection::of(["sum"])).await?;
    let Status::Ran(run) = &cycle.outcomes()[0].status else { panic!("{cycle:?}") };
    assert_eq!((&run.computed[0].why_full, &*sandbox.read("out/total.csv")), (&None, "n\n60\n"));
    let verified = engine.verify_transformers(Selection::all(), false).await?;
    assert!(matches!(verified[0].verdict, Verdict::Equal));
    Ok(())
}

/// Declaring a connector does no I/O, so none of these needs its server.
#[tokio::test]
async fn its_connectors_are_declared() -> Result<()> {
    let url = || Secret::env("UNUSED_URL");
    let users = ReadOptions::default().exclude_columns(["password"]).mask("email", Mask::Hash);
    let tap = TapSource::singer("tap-shop").table("orders", StreamOptions::default().cursor("at"));
    let sources = [
        Publisher::new(PostgresSource::new(url()).cdc(true).slot("mine").publication("mine")),
        Publisher::new(MySqlSource::new(url()).mask_secret(url()).table("users", users)),
        Publisher::new(
            SqliteSource::new(url()).cursor("at").missing_cursor(MissingCursor::default()),
        ),
        Publisher::new(DuckDbSource::new(url()).keep_schemas(true)).keep_going(true),
        Publisher::new(AdbcSource::new("adbc://snowflake").driver_option("uri", url())),
        Publisher::new(MongoDbSource::new(url()).select(["log_*"]).consistent(false)),
        Publisher::new(tap.select(["orders"]).max_message_size(1 << 20)),
    ];
    let targets = [
        Subscriber::new(
            PostgresDestination::new(url()).copy_schema(true).names(NameStyle::SnakeCase),
        ),
        Subscriber::new(DuckDbDestination::new(url()).keep_schemas(true)).keep_going(true),
        Subscriber::new(MongoDbDestination::new(url()).truncate_times(true)),
        Subscriber::new(
            LocalFileDestination::new("out/").partition_by(["day"]).max_file_size(1 << 30),
        ),
    ];
    let mut all = Collection::new("all");
    for (number, source) in sources.into_iter().enumerate() {
        all = all.add(source.name(format!("read{number}")).tables([format!("t{number}")]));
    }
    for (number, target) in targets.into_iter().enumerate() {
        all = all.add(target.name(format!("write{number}")).tables(["t0"]));
    }
    let engine = App::new().collection(all).with_store(Store::in_memory().await?).engine().await?;
    assert_eq!(engine.graph().await?.len(), 11);
    Ok(())
}
