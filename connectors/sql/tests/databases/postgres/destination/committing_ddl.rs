//! The order of work for a database whose DDL commits, with Postgres standing in for one.

use tablecast_core::async_trait;
use tablecast_postgres::internal::{PostgresReader, PostgresWriter};
use tablecast_sql::{
    Credentials, Identifier, Quoting, TableName,
    destination::{
        Constraints, Ddl, Declarations, Dialect, Load, Locking, RowChanges, SchemaChanges,
        SqlDestination, StagingTables, Syntax, TargetCatalog, TargetTable, TextRow, ValueLimits,
        WriteConnection,
    },
};

use super::*;

/// Panics at DDL in a transaction.
struct Strict {
    inner: PostgresWriter,
    in_transaction: bool,
}

struct Plain;

impl Syntax for Plain {
    fn quoting(&self) -> Quoting {
        Quoting::DoubleQuotes
    }

    fn kept_name<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    fn parameter(&self, number: usize) -> String {
        format!("${number}")
    }

    fn instant(&self, utc: &str) -> String {
        format!("timestamptz '{utc}Z'")
    }

    fn differs(&self, ours: &[String], theirs: &[String]) -> String {
        format!("({}) is distinct from ({})", ours.join(", "), theirs.join(", "))
    }

    fn begin(&self) -> &'static [&'static str] {
        &["begin"]
    }
}

impl ValueLimits for Plain {}

impl SchemaChanges for Plain {
    fn ddl(&self) -> Ddl {
        Ddl::Commits
    }
}

impl StagingTables for Plain {
    fn tune_staging(&self, staging: &str, key: &str) -> String {
        format!("create index on {staging} ({key})")
    }
}

impl RowChanges for Plain {}

impl Constraints for Plain {}

#[async_trait]
impl WriteConnection for Strict {
    type Reader = PostgresReader;

    async fn connect(credentials: &Credentials) -> Result<Self> {
        Ok(Self { inner: PostgresWriter::connect(credentials).await?, in_transaction: false })
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &Plain
    }

    async fn execute(&mut self, sql: &str, parameters: &[&str]) -> Result<u64> {
        self.in_transaction |= sql == "begin";
        let is_ddl = sql.starts_with("create") || sql.starts_with("alter");
        assert!(!(is_ddl && self.in_transaction), "{sql}");
        let rows = self.inner.execute(sql, parameters).await?;
        if !self.in_transaction {
            self.inner.execute("commit; begin", &[]).await?;
        }
        Ok(rows)
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        self.inner.query(sql).await
    }

    async fn load(&mut self, load: Load) -> Result<u64> {
        self.inner.load(load).await
    }

    async fn close(self) {
        self.inner.close().await;
    }
}

#[async_trait]
impl TargetCatalog for Strict {
    async fn current_schema(&mut self) -> Result<Option<Identifier>> {
        self.inner.current_schema().await
    }

    async fn has_schema(&mut self, schema: &Identifier) -> Result<bool> {
        self.inner.has_schema(schema).await
    }

    async fn describe(&mut self, tables: &[TableName]) -> Result<Vec<Option<TargetTable>>> {
        self.inner.describe(tables).await
    }

    async fn declare(
        &mut self,
        table: &TableName,
        columns: &[(&Column, Option<&Column>)],
    ) -> Result<Declarations> {
        self.inner.declare(table, columns).await
    }
}

#[async_trait]
impl Locking for Strict {
    async fn lock(&mut self, name: &TableName) -> Result<()> {
        self.inner.lock(name).await
    }
}

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn ddl_comes_first_and_is_safe_to_repeat() {
    const WIDER: &str = "*id int64; name text";
    let to = Warehouse::new("").await;
    let strict = SqlDestination::<Strict>::new(to.db.url());
    let deliver = async |table| strict.deliver(to.delivery(Mode::Mirror, [table]).await).await;

    deliver(table("t", "*id int32", &["1", "1"])).await.unwrap_err();
    assert!(to.all("t").await.is_empty());
    deliver(table("t", "*id int32", &["1", "2"])).await.unwrap();

    deliver(changes("t", WIDER, [&["3|c", "3|d"], &[], &[]])).await.unwrap_err();
    assert_eq!(to.all("t").await, ["1|∅", "2|∅"]);
    let content = changes("t", WIDER, [&["3|c"], &["1|a"], &["2|∅"]]).content().clone();
    deliver(table("t", WIDER, &["1|a", "3|c"]).with_content(content)).await.unwrap();
    deliver(changes("t", WIDER, [&["4|d"], &["1|A"], &["3|c"]])).await.unwrap();
    assert_eq!(to.all("t").await, ["1|A", "4|d"]);
}
