//! The statements of whole deliveries, written down by a stand-in that runs none of them.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use async_trait::async_trait;
use chrono::DateTime;
use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Content, Delivery, Destination, Mode, Result, Rows, Schema, TableDelivery,
    VersionId, cast,
};
use tablecast_sql::{
    Credentials, Identifier, TableName,
    destination::{
        Declarations, Dialect, Filling, Load, Locking, Reference, SqlDestination, TargetCatalog,
        TargetColumn, TargetTable, TextRow, WriteConnection,
    },
};

use crate::{
    destination::{
        bind::Repertoire,
        declare,
        dialect::{self, OracleDialect},
        insert::Insert,
    },
    source::OracleReader,
};

#[derive(Default)]
struct Transcript {
    statements: Vec<String>,
    tables: HashMap<TableName, TargetTable>,
    /// The first version that was recorded.
    record: Option<TextRow>,
}

thread_local!(static TRANSCRIPT: RefCell<Transcript> = RefCell::default());

fn note(statement: impl Into<String>) {
    TRANSCRIPT.with_borrow_mut(|it| it.statements.push(statement.into()));
}

/// The statements since the last call.
fn statements() -> String {
    TRANSCRIPT.with_borrow_mut(|it| it.statements.drain(..).join("\n"))
}

struct Scribe;

#[async_trait]
impl WriteConnection for Scribe {
    type Reader = OracleReader;

    async fn connect(_: &Credentials) -> Result<Self> {
        Ok(Self)
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &OracleDialect
    }

    async fn execute(&mut self, sql: &str, parameters: &[&str]) -> Result<u64> {
        note(sql);
        if sql.starts_with("insert") && !parameters.is_empty() {
            let record = parameters.iter().map(|&it| Some(it.to_owned())).collect();
            TRANSCRIPT.with_borrow_mut(|it| it.record = Some(record));
        }
        Ok(1)
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        note(sql);
        let record = TRANSCRIPT.with_borrow(|it| it.record.clone());
        Ok(record.filter(|_| sql.contains("_tablecast_versions")).into_iter().collect())
    }

    async fn load(&mut self, load: Load) -> Result<u64> {
        let rows = load.count();
        let mut inserts = Insert::all(load, Repertoire::Unicode);
        while let Some(Insert { sql, columns }) = inserts.try_next().await? {
            note(format!("{sql} -- {columns:?}"));
        }
        Ok(rows)
    }

    async fn close(self) {}
}

#[async_trait]
impl TargetCatalog for Scribe {
    async fn current_schema(&mut self) -> Result<Option<Identifier>> {
        Ok(Some(Identifier::new("APP")))
    }

    async fn has_schema(&mut self, _: &Identifier) -> Result<bool> {
        Ok(true)
    }

    async fn describe(&mut self, tables: &[TableName]) -> Result<Vec<Option<TargetTable>>> {
        Ok(TRANSCRIPT.with_borrow(|it| tables.iter().map(|t| it.tables.get(t).cloned()).collect()))
    }

    /// Takes the columns to exist from now on.
    async fn declare(
        &mut self,
        table: &TableName,
        columns: &[(&Column, Option<&Column>)],
    ) -> Result<Declarations> {
        let declarations = declare::declare(table, columns)?;
        let created = columns.iter().map(|(column, _)| {
            let native = declare::native(column);
            TargetColumn {
                column: native.column(column.name()).with_nullable(column.nullable()),
                fraction_digits: native.fraction_digits(),
                filling: Filling::Null,
            }
        });
        let new = TargetTable { identity: Some("7".into()), ..TargetTable::default() };
        TRANSCRIPT.with_borrow_mut(|it| {
            it.tables.entry(table.clone()).or_insert(new).columns.splice(..0, created);
        });
        Ok(declarations)
    }
}

#[async_trait]
impl Locking for Scribe {
    async fn lock(&mut self, name: &TableName) -> Result<()> {
        note(dialect::lock(name));
        Ok(())
    }
}

fn destination() -> SqlDestination<Scribe> {
    SqlDestination::new("oracle://db/shop")
}

/// Columns with the key `id`.
fn schema(columns: &[(&str, &str)]) -> Schema {
    let column = |&(name, ty): &(&str, &str)| {
        let length = (name == "code").then_some(8);
        Column::new(name, ty.parse().unwrap()).with_length(length).with_nullable(name != "note")
    };
    Schema::new(columns.iter().map(column)).unwrap().with_key(["id"]).unwrap()
}

fn people() -> Schema {
    schema(&[("id", "int32"), ("note", "text"), ("code", "text"), ("paid", "boolean")])
}

fn row(schema: &Schema, texts: &[&str]) -> Rows {
    let array = |(column, &text): (&Column, &&str)| {
        let texts: ArrayRef = Arc::new(StringArray::from(vec![text]));
        cast(&texts, &ColumnType::Text, column.ty()).unwrap()
    };
    let arrays = schema.columns().iter().zip(texts).map(array).collect();
    Rows::from_batches([RecordBatch::try_new(schema.arrow(), arrays).unwrap()])
}

fn table(schema: Schema, texts: &[&str]) -> TableDelivery {
    let (rows, time) = (row(&schema, texts), DateTime::from_timestamp(1_772_366_400, 0).unwrap());
    TableDelivery::new("people".parse().unwrap(), schema, rows).with_version(
        VersionId::random(),
        1,
        time,
    )
}

/// Delivers a first version, and gives the next: an update and a delete.
async fn first_delivery(mode: Mode) -> TableDelivery {
    let first = table(people(), &["1", "it's", "a", "true"]);
    destination().deliver(Delivery::new(mode, [first.clone()])).await.unwrap();
    let next = table(people(), &["2", "new", "b", "false"]).with_held(first.version());
    let (updated, deleted) = (next.rows().clone(), first.rows().clone());
    next.with_content(Content::Changes { inserted: Rows::from_batches([]), updated, deleted })
}

async fn deliver(mode: Mode, table: TableDelivery) {
    note("-- the next delivery");
    destination().deliver(Delivery::new(mode, [table])).await.unwrap();
}

#[tokio::test]
async fn a_mirror_is_created_and_then_merged() {
    deliver(Mode::Mirror, first_delivery(Mode::Mirror).await).await;
    insta::assert_snapshot!(statements());
}

#[tokio::test]
async fn a_history_ends_and_begins_states() {
    deliver(Mode::History, first_delivery(Mode::History).await).await;
    insta::assert_snapshot!(statements());
}

#[tokio::test]
async fn a_table_that_references_itself_is_replaced_by_key() {
    let next = first_delivery(Mode::Replace).await.with_content(Content::Whole);
    statements();
    let child = TableName::new(Some("APP"), "people");
    TRANSCRIPT.with_borrow_mut(|it| {
        let columns = vec![("paid".to_owned(), "id".to_owned())];
        let reference = Reference { child: child.clone(), columns, cascades: true };
        it.tables.get_mut(&child).unwrap().referenced_by.push(reference);
    });
    deliver(Mode::Replace, next).await;
    insta::assert_snapshot!(statements());
}

#[tokio::test]
async fn columns_change_before_the_transaction() {
    let held = first_delivery(Mode::Replace).await.held();
    statements();
    let changed = schema(&[("id", "int64"), ("code", "text"), ("born", "date")]);
    deliver(Mode::Replace, table(changed, &["2", "b", "2001-02-03"]).with_held(held)).await;
    insta::assert_snapshot!(statements());
}

#[tokio::test]
async fn empty_text_is_refused() {
    let delivery = Delivery::new(Mode::Mirror, [table(people(), &["1", "a", "", "true"])]);
    let error = destination().deliver(delivery).await.unwrap_err();
    assert_eq!((error.place().column.as_deref(), error.place().row), (Some("code"), Some(1)));
    assert!(error.advice().unwrap().contains("`empty_as_null`"));
    assert!(!statements().ends_with("commit"));
}

#[tokio::test]
async fn empty_text_may_become_a_counted_null() {
    let delivery = Delivery::new(Mode::Mirror, [table(people(), &["1", "", "a", "true"])]);
    destination().empty_as_null(true).deliver(delivery.clone()).await.unwrap();
    assert_eq!(
        delivery.notices().all(),
        ["table `APP.people`, column `note`: 1 value(s) were empty and became NULL"]
    );
    let statements = statements();
    assert!(statements.contains(r#""note" CLOB, "#), "{statements}");
    assert!(statements.contains("[Null(<DbType DB_TYPE_VARCHAR>)]"), "{statements}");
}

#[tokio::test]
async fn a_name_with_a_double_quote_is_refused_before_any_ddl() {
    let table = table(schema(&[("id", "int32"), ("5\" disk", "text")]), &["1", "a"]);
    let error = destination().deliver(Delivery::new(Mode::Mirror, [table])).await.unwrap_err();
    assert!(error.message().starts_with("`5\" disk` can't be a name"), "{error}");
    assert!(!statements().contains("create"));
}
