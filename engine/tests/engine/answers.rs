//! Everyday queries that DataFusion alone gets wrong, with Postgres's answers written out.

use std::sync::Arc;

use datafusion::{
    functions_aggregate::expr_fn::max,
    prelude::{DataFrame, col},
};
use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Error, NativeType, ReadRequest, Result, Schema, Source, TableRead,
    arrow::array::{ArrayRef, RecordBatch, StringArray},
    async_trait, cast,
};
use tablecast_engine::{Context, Engine, Publisher, Transformer};

use crate::fixture::*;

const UUID: &str = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const ITEMS: &str =
    r#"{"items":[{"sku":"a","price":0.10},{"sku":"b","price":12345678901234567.89}]}"#;

/// The table `t`, as Postgres would give it.
struct Awkward;

#[async_trait]
impl Source for Awkward {
    async fn read(&self, _: ReadRequest) -> Result<Vec<TableRead>> {
        let columns = [
            ("id", "int64", ["1", "2", "3"]),
            ("n", "decimal", ["9", "10", "100"]),
            ("m", "decimal", ["1.1", "1.10", "1.04"]),
            ("price", "decimal(10,2)", ["1.00", "2.00", "2.00"]),
            ("f", "float64", ["1e-20", "0.12345678901234568", "1e16"]),
            ("span", "interval", ["PT24H", "P1M", "PT1H"]),
            ("mood", "enum(sad,ok,happy)", ["ok", "happy", "sad"]),
            ("u", "uuid", [UUID, UUID, "00000000-0000-0000-0000-000000000001"]),
            ("code", "text", ["ab   ", "abc  ", "     "]),
            ("at", "timestamp", ["2018-01-15T10:00:59.5", "2999-01-01T00:00", "9999-12-31T00:00"]),
            ("doc", "json", [ITEMS, r#"{"items":[]}"#, "{}"]),
        ];
        let (mut schema, mut arrays) = (Vec::new(), Vec::new());
        for (name, ty, texts) in columns {
            let (column, texts) =
                (Column::new(name, ty.parse()?), StringArray::from(texts.to_vec()));
            arrays.push(cast(&(Arc::new(texts) as ArrayRef), &ColumnType::Text, column.ty())?);
            schema.push(match name {
                "code" => column.with_native(NativeType::new("postgres", "character(5)")),
                _ => column,
            });
        }
        let schema = Schema::new(schema)?;
        let batch = RecordBatch::try_new(schema.arrow(), arrays)?;
        Ok(vec![TableRead::new("t", schema).with_rows(futures::stream::iter([Ok(batch)]))])
    }
}

fn load() -> Publisher {
    Publisher::new(Awkward).name("load").tables(["t"])
}

async fn awkward() -> Engine {
    let engine = open(main_collection().add(load())).await;
    run(&engine).await;
    engine
}

async fn assert_answers(cases: &[(&str, &str)]) {
    let engine = awkward().await;
    for (query, expected) in cases {
        assert_eq!(select(&engine, query).await, *expected, "{query}");
    }
}

async fn error_of(engine: &Engine, query: &str) -> Error {
    let rows = async { engine.query(query).await?.into_batches().try_collect::<Vec<_>>().await };
    rows.await.expect_err(query)
}

#[tokio::test]
async fn intervals_compare_by_their_length() {
    assert_answers(&[
        ("select timestamp '2026-03-01' - timestamp '2026-01-01' > interval '30 days'", "true"),
        ("select id from t where now() - at > interval '7 days'", "1"),
        ("select interval '25 hours' > interval '1 day'", "true"),
    ])
    .await;
}

#[tokio::test]
async fn a_number_of_any_digits_is_a_number() {
    assert_answers(&[
        ("select max(n), sum(n) from t", "100,119"),
        ("select n from t order by n", "9 10 100"),
        ("select count(*) from t where m > 1.0", "3"),
        ("select count(*) from t group by m order by 1", "1 2"),
        ("select count(*) from t a join t b on a.m = b.m", "5"),
    ])
    .await;
}

#[tokio::test]
async fn what_is_stored_as_text_goes_by_its_type() {
    assert_answers(&[
        ("select max(span) from t", "P1M"),
        ("select mood from t order by mood", "sad ok happy"),
        (&format!("select id from t where u = '{}'", UUID.to_uppercase()), "1 2"),
        ("select id from t where code = 'ab'", "1"),
    ])
    .await;
}

#[tokio::test]
async fn a_literal_adapts_to_a_float() {
    assert_answers(&[
        ("select id from t where f > 0.0", "1 2 3"),
        ("select coalesce(f, 0.0) from t where id = 2", "0.12345678901234568"),
        ("select f > 0.5, 'NaN'::float8 > 0.5 from t where id = 3", "true,true"),
    ])
    .await;
}

#[tokio::test]
async fn a_quotient_is_rounded_and_never_cut() {
    assert_answers(&[
        ("select round(2 / 3.0, 4), round(1 / 19.99, 6)", "0.6667,0.050025"),
        ("select 1 / 30000.0", "0.0000333333333333"),
        ("select avg(price) from t", "1.6666666666666667"),
    ])
    .await;
}

#[tokio::test]
async fn dates_are_written_and_read_by_patterns() {
    assert_answers(&[
        ("select to_char(at, 'YYYY-MM'), to_char(at, '%Y') from t where id = 1", "2018-01,2018"),
        ("select to_date('03/04/2026', 'DD/MM/YYYY')", "2026-04-03"),
        ("select id from t where at = timestamp '9999-12-31'", "3"),
    ])
    .await;
}

#[tokio::test]
async fn times_keep_their_hours_and_fractions() {
    assert_answers(&[
        ("select date '2026-01-31' + interval '36 hours'", "2026-02-01T12:00:00"),
        ("select extract(second from at) from t where id = 1", "59.500000"),
        ("select extract(hour from timestamp '2026-03-28 12:00' - timestamp '2026-01-01')", "12"),
        ("select age(date '2026-03-01', date '2024-01-31')", "P2Y1M1D"),
    ])
    .await;
}

#[tokio::test]
async fn patterns_rows_and_nulls_follow_the_standard() {
    assert_answers(&[
        ("select 'abc' similar to 'a%'", "true"),
        ("select (id, code) in ((2, null)) from t where id = 2", "NULL"),
        ("select id from t where id = 1 or id not in (select nullif(id, 3) from t)", "1"),
    ])
    .await;
}

#[tokio::test]
async fn nothing_wraps_is_cut_or_is_passed_over() {
    let recursive = "with recursive r (i, v) as (select 1, 1.0 union all
        select i + 1, v * 0.5 from r where i < 4) select v from r where i = 4";
    assert_answers(&[
        (recursive, "0.1250"),
        ("select * from unnest(array['a', 'b']) with ordinality", "a,1 b,2"),
        ("select id from t a where exists (select count(*) from t b where b.id > a.id) order by 1", "1 2 3"),
        ("select sum(id + 9223372036854775800)::text from t", "27670116110564327406"),
    ])
    .await;
    let engine = awkward().await;
    for query in [
        "select sum(id + 9223372036854775800) from t",
        "select -(id - 9223372036854775807 - 2) from t",
    ] {
        assert!(error_of(&engine, query).await.message().contains("doesn't fit"), "{query}");
    }
}

#[tokio::test]
async fn a_mistake_is_told_with_what_to_write() {
    let engine = awkward().await;
    for (query, advice) in [
        ("select * from t a join t b on a.id = b.id", "`using (key)`"),
        ("select md5(id) from t", "`x::text`"),
        ("select * from main/t", "`main.t`"),
        ("select array(select id from t)", "array_agg"),
    ] {
        let error = error_of(&engine, query).await;
        assert!(error.advice().is_some_and(|it| it.contains(advice)), "{query}: {error:?}");
    }
}

#[tokio::test]
async fn json_gives_rows_and_keeps_every_digit() {
    let items = "select id, item ->> 'sku', (item ->> 'price')::numeric
        from t, jsonb_array_elements(doc -> 'items') item order by 2";
    assert_answers(&[
        (items, "1,a,0.10 1,b,12345678901234567.89"),
        ("select id from t where doc @> '{\"items\":[{\"price\":0.1}]}'", "1"),
        ("select json_array_length(doc -> 'items') from t where doc ? 'items'", "2 0"),
        ("select jsonb_build_object('n', n, 'm', m) from t where id = 2", r#"{"m": 1.10, "n": 10}"#),
        ("select cast(doc #> '{items,0}' as struct<sku text, price numeric>)['price'] from t where id = 1", "0.10"),
    ])
    .await;
}

#[tokio::test]
async fn a_query_that_was_right_keeps_its_names_and_types() {
    let query = "select count(*), sum(id), avg(id), sum(price * 2), max(at) - min(at),
        upper(min(mood::text)), extract(year from min(at)), min(id) + 1 from t where id = 1";
    let answer = awkward().await.query(query).await.unwrap();
    let columns = answer.schema().columns().iter().map(|it| format!("{}: {}", it.name(), it.ty()));
    assert_eq!(
        columns.collect_vec(),
        [
            "count(*): int64",
            "sum(t.id): int64",
            "avg(t.id): float64",
            "sum(t.price * Int64(2)): decimal(38,2)",
            "max(t.at) - min(t.at): duration",
            "upper(min(t.mood)): text",
            r#"date_part(Utf8("YEAR"),min(t.at)): int32"#,
            "min(t.id) + Int64(1): int64"
        ]
    );
}

#[tokio::test]
async fn a_kept_difference_gets_a_notice() {
    let engine = awkward().await;
    for (query, advice) in [
        ("select price::int from t", "round(x)::int"),
        ("select 2 ^ 3", "power"),
        ("select code::varchar(1) from t", "left(x, n)"),
        ("select time '12:00:00.0000005'", "9 decimals"),
        ("select now() at time zone 'Europe/Berlin'", "timezone"),
    ] {
        let notices = engine.query(query).await.unwrap().notices().to_vec();
        assert!(matches!(&notices[..], [only] if only.contains(advice)), "{query}: {notices:?}");
    }
    assert!(engine.query("select round(price)::int from t").await.unwrap().notices().is_empty());
}

#[tokio::test]
async fn a_rust_body_gets_the_same_answers() {
    async fn framed(t: DataFrame) -> Result<DataFrame> {
        Ok(t.aggregate(Vec::new(), vec![max(col("n"))])?)
    }
    async fn written(context: Context, _: DataFrame) -> Result<DataFrame> {
        Ok(context
            .session()
            .sql("select max(n), round(2 / 3.0, 4), min(doc ->> 'items') from t")
            .await?)
    }
    let collection = main_collection()
        .add(load())
        .add(Transformer::new(framed).inputs(["t"]).outputs(["framed"]))
        .add(Transformer::new(written).inputs(["t"]).outputs(["written"]));
    let engine = open(collection).await;
    run(&engine).await;
    assert_eq!(select(&engine, "from framed").await, "100");
    assert_eq!(select(&engine, "from written").await, "100,0.6667,[]");
}

#[tokio::test]
async fn a_type_outlasts_the_table_that_it_is_stored_in() {
    let first = "select id, to_timestamp(100000) as at, coalesce(mood, 'ok') as mood from t";
    let engine = open(
        main_collection().add(load()).add(Transformer::from_sql([("first", first)]).name("first")),
    )
    .await;
    run(&engine).await;
    let local = "select distinct timezone('Europe/Berlin', at) from first";
    assert_eq!(select(&engine, local).await, "1970-01-02T04:46:40");
    assert_eq!(select(&engine, "select id from first order by mood").await, "3 1 2");
}

#[tokio::test]
async fn names_that_postgres_lacks_still_resolve() {
    let engine = open(main_collection().add(load())).await;
    run(&engine).await;
    for (query, answer) in [
        ("select -id as minus from t order by minus + 0", "-3 -2 -1"),
        ("select (select count(*) from t where id = 2) c, id from (select 2 \"ID\") s", "1,2"),
        ("select g, g.value + 1 from generate_series(1, 2) g", "1,2 2,3"),
        ("select i.sku from unnest([named_struct('sku', 'a')]) i", "a"),
    ] {
        assert_eq!(select(&engine, query).await, answer, "{query}");
    }
}

#[tokio::test]
async fn the_manual_gives_true_answers() {
    let manual = include_str!("../../../docs/sql.md");
    let tables = manual.split("| expression | gives |\n|---|---|\n").skip(1);
    let rows = tables.flat_map(|rest| rest.lines().map_while(|row| row.strip_prefix("| `")));
    let examples = rows.map(|row| row.trim_end_matches("` |").split_once("` | `").unwrap());
    let examples = examples.collect_vec();
    assert!(examples.len() > 20);
    let engine = open(main_collection()).await;
    for (expression, answer) in examples {
        assert_eq!(select(&engine, &format!("select {expression}")).await, answer, "{expression}");
    }
}

#[tokio::test]
async fn a_window_may_be_ordered_by_a_constant_from_below_a_join() {
    let feed = Feed::whole(&(1..=11).map(|id| (id, id % 3)).collect_vec());
    let few = Transformer::from_sql([("u", "select id as k, v::float as f from t where id <= 4")]);
    let engine = open(main_collection().add(feed.publisher()).add(few.name("few"))).await;
    run(&engine).await;
    let sql = "select id, k, g, (rank() over (partition by k order by g) * s)::int as v \
               from (select concat(k) as id, k, 'g' as g from (select id as k from t) a group by k) x \
               join (select k, sum(f) as s from u group by k) y using (k)";
    let rows = select(&engine, sql).await.split(' ').sorted().join(" ");
    assert_eq!(rows, "1,1,g,1 2,2,g,2 3,3,g,0 4,4,g,1");
}
