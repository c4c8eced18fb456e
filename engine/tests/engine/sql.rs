//! SQL's defaults, and what a column keeps on its way through a query.

use std::sync::Arc;

use futures::TryStreamExt;
use tablecast_core::{
    Column, ColumnType, ErrorKind, ReadRequest, Result, Schema, Source, TableRead,
    arrow::array::{RecordBatch, StringArray},
    async_trait,
    store::Store,
};
use tablecast_engine::{Engine, Publisher, Settings};

use crate::{cycles::sql, fixture::*};

struct Documents;

#[async_trait]
impl Source for Documents {
    async fn read(&self, _: ReadRequest) -> Result<Vec<TableRead>> {
        let schema = Schema::new([Column::new("Doc", ColumnType::Json)])?;
        let batch =
            RecordBatch::try_new(schema.arrow(), vec![Arc::new(StringArray::from(vec!["[1]"]))])?;
        Ok(vec![TableRead::new("Docs", schema).with_rows(futures::stream::iter([Ok(batch)]))])
    }
}

async fn documents() -> Engine {
    let publisher = Publisher::new(Documents).name("load").tables(["Docs"]);
    let engine =
        open(main_collection().add(publisher).add(sql("copy", "select doc from docs"))).await;
    run(&engine).await;
    engine
}

#[tokio::test]
async fn a_column_that_passes_through_keeps_its_type_and_a_computed_one_does_not() {
    let engine = documents().await;
    for (query, expected) in [
        ("select * from copy", ColumnType::Json),
        (
            "select d from (select Doc as d from Docs group by Doc) order by 1 limit 1",
            ColumnType::Json,
        ),
        ("select b.Doc from Docs a join Docs b on a.Doc = b.Doc", ColumnType::Json),
        ("select * from Docs union all select * from copy", ColumnType::Json),
        ("select * from Docs union all select 'x'", ColumnType::Text),
        ("select upper(Doc) as Doc from Docs", ColumnType::Text),
    ] {
        assert_eq!(
            engine.query(query).await.unwrap().schema().columns()[0].ty(),
            &expected,
            "{query}"
        );
    }
}

#[tokio::test]
async fn names_match_in_any_case_and_literals_are_exact() {
    let engine = documents().await;
    assert_eq!(
        select(&engine, "SELECT D.DOC, COUNT(*) AS n FROM DOCS d GROUP BY doc ORDER BY N").await,
        "[1],1"
    );
    assert_eq!(select(&engine, "select 0.1 + 0.2 from \"main/Docs@1\"").await, "0.3");
    assert_eq!(select(&engine, "select count(*) from generate_series(1, 3)").await, "3");
}

#[tokio::test]
async fn from_alone_gives_every_column() {
    assert_eq!(select(&documents().await, "from (from Docs)").await, "[1]");
}

/// `query`, with `orders` of the customers 1 and 2, and `customers` 2 and 3.
fn on_orders(query: &str) -> String {
    format!(
        "with orders (id, total) as (values (1, 10), (2, 20)),
              customers (id, name) as (values (2, 'b'), (3, 'c')) {query}"
    )
}

#[tokio::test]
async fn a_join_with_using_has_one_key_from_either_side_and_has_it_first() {
    let engine = documents().await;
    for (query, expected) in [
        ("select * from orders left join customers using (id) where total = 10", "1,10,NULL"),
        ("select id from orders left join customers using (id) order by 1", "1 2"),
        ("select c.id from orders left join customers c using (id) order by 1", "2 NULL"),
        (
            "select 0, * from orders o join (select 1 as id) a using (id)
             left join customers using (id)",
            "0,1,10,NULL",
        ),
        ("select id from orders full join customers using (id) order by 1", "1 2 3"),
        ("select * from orders right join customers using (id) order by 1", "2,20,b 3,NULL,c"),
        ("select * from (select 10 as total) natural left join orders", "10,1"),
        ("select * from (select name, id from customers) join orders using (id)", "2,b,20"),
        ("select * exclude (name) from (orders join customers using (id))", "2,20"),
        (
            "select id from orders where id in (select id from orders join customers using (id))",
            "2",
        ),
        ("select * from (select '[2]' as Doc) z left join main.Docs using (Doc)", "[2]"),
    ] {
        assert_eq!(select(&engine, &on_orders(query)).await, expected, "{query}");
    }
}

#[tokio::test]
async fn what_datafusion_would_answer_wrongly_is_refused() {
    let engine = documents().await;
    for (query, named) in [
        ("select * from (orders left join customers using (id)) j", "a name for a join"),
        ("select (select 1 from orders natural join customers)", "a natural join in a subquery"),
        ("from orders |> left join customers using (id)", "after `|>`"),
        ("select * from orders tablesample (1 percent)", "`tablesample`"),
        ("select id from orders group by id with rollup", "`with` after `group by`"),
        ("select id from orders start with id = 1 connect by prior id = total", "`connect by`"),
        ("select id from orders prewhere id = 1", "`prewhere`"),
    ] {
        let error = engine.query(&on_orders(query)).await.err().expect(query);
        assert!(error.message().contains(named), "{query}: {error}");
        assert_eq!(error.kind(), ErrorKind::Config);
    }
}

/// `query`, with a table `t` whose `n` is an `int`: 2, 100000 and NULL.
fn on_ints(query: &str) -> String {
    format!("with t as (select column1::int as n from (values (2), (100000), (null))) {query}")
}

#[tokio::test]
async fn branches_of_different_types_give_the_type_that_holds_them_all() {
    let engine = documents().await;
    for (query, expected) in [
        ("select case when n = 2 then 0 else n * 0.5 end from t where n > 0", "0.0 50000.0"),
        ("select n from t where n = 2 union all select 5000000000 order by 1", "2 5000000000"),
        ("select x from (select null as x union select 'a') where x is not null", "a"),
        ("select (select max(case when n = 2 then 1 else 1.5 end) from t)", "1.5"),
    ] {
        assert_eq!(select(&engine, &on_ints(query)).await, expected, "{query}");
    }
}

#[tokio::test]
async fn integers_that_overflow_are_an_error() {
    let engine = documents().await;
    for (query, operation) in [
        ("select n * n from t", "100000 * 100000"),
        ("select sum(n * n) from t", "100000 * 100000"),
        ("select 1 from t a join t b on a.n * a.n = b.n", "100000 * 100000"),
        ("select (select max(n * n) from t)", "100000 * 100000"),
        ("select 9223372036854775806 + 1 + 1 - 5", "9223372036854775807 + 1"),
        ("select n::int unsigned - 3::int unsigned from t", "2 - 3"),
    ] {
        let rows = async {
            engine.query(&on_ints(query)).await?.into_batches().try_collect::<Vec<_>>().await
        };
        let error = rows.await.expect_err(query);
        assert_eq!(error.message(), format!("a result doesn't fit its type: {operation}"));
        assert_eq!(error.kind(), ErrorKind::Data);
    }
}

#[tokio::test]
async fn a_correlation_with_a_value_that_is_not_finite_is_an_error() {
    let query = on_ints("select corr(n, case n when 2 then 'NaN'::float8 else 1 end) from t");
    let batches = documents().await.query(&query).await.unwrap().into_batches();
    let error = batches.try_collect::<Vec<_>>().await.unwrap_err();
    assert_eq!(error.message(), "`corr` can't take NaN");
}

#[tokio::test]
async fn arithmetic_that_fits_works_anywhere_in_a_query() {
    let engine = documents().await;
    let long = format!("select max(n{}) from t", " + n - n + n".repeat(33));
    for (query, expected) in [
        ("select max(n::bigint * n), min(10 - n - (n - 1)) from t", "10000000000,-199989"),
        ("select count(n + n), sum(case when n < 9 then n * n end) from t", "2,4"),
        ("select n + 1 from t group by rollup(n + 1) having n + 1 < 9", "3"),
        (
            "select n + 1, count(*) filter (where n + 1 > 9) from t where n > 0 group by 1 order by 1",
            "3,0 100001,1",
        ),
        (
            "select sum(n + 1) over (order by 0 - n) from t where n > 0 order by n limit 2 - 1",
            "100004",
        ),
        ("select (select count(*) + 1 from t b where b.n = a.n + 1) from t a where n = 2", "1"),
        ("select min(m + m) from (select n as m from t union all select 0.25)", "0.50"),
        (
            "with recursive r as (select 1 as i union all select i + 1 from r where i < 3) from r",
            "1 2 3",
        ),
        (&long, "3400000"),
    ] {
        let query = if query.starts_with("with") { query.to_owned() } else { on_ints(query) };
        assert_eq!(select(&engine, &query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn only_a_query_runs() {
    let engine = documents().await;
    for statement in [
        "copy Docs to 'x.csv'",
        "drop table Docs",
        "select 1; select 2",
        "select 1 into x",
        "select * from 'x.csv'",
    ] {
        assert!(engine.query(statement).await.is_err(), "{statement}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_select_keeps_arrival_order_and_a_large_sort_spills() {
    let rows: Vec<_> = (0..300_000).map(|id| (id, -id)).collect();
    let collection = main_collection()
        .add(Feed::whole(&rows).publisher())
        .add(sql("sparse", "select id from t where id % 50000 = 0"))
        .add(sql("sorted", "select id, repeat('x', 200) as pad from t order by v"));
    let settings = Settings::default().memory_limit(40 << 20);
    let engine =
        Engine::open(Store::in_memory().await.unwrap(), vec![collection], settings).await.unwrap();
    run(&engine).await;
    assert_eq!(
        select(&engine, "select * from sparse").await,
        "0 50000 100000 150000 200000 250000"
    );
    assert_eq!(select(&engine, "select id from sorted limit 2").await, "299999 299998");
}
