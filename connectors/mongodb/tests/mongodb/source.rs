//! Documents as rows.

use mongodb::bson::{
    Binary, Bson, DateTime, Decimal128, Document, JavaScriptCodeWithScope, RawDocumentBuf, Regex,
    Timestamp, bson, doc, oid::ObjectId, raw::cstr, rawdoc, spec::BinarySubtype,
};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;
use tablecast_core::{
    ColumnType, Delivery, Destination, Mode, ReadRequest, Source, TableDelivery, TableRead,
    TableRequest, kit::SourceKit,
};

use crate::{database::Database, table::Table};

const DIGITS: &str = "507f1f77bcf86cd799439011";

fn decimal(text: &str) -> Bson {
    text.parse::<Decimal128>().unwrap().into()
}

fn binary(subtype: u8, bytes: &[u8]) -> Bson {
    Binary { subtype: BinarySubtype::from(subtype), bytes: bytes.into() }.into()
}

fn object_id() -> Bson {
    DIGITS.parse::<ObjectId>().unwrap().into()
}

fn date(millis: i64) -> Bson {
    DateTime::from_millis(millis).into()
}

async fn read(it: &Database, name: &str) -> Table {
    Table::read(&it.source().select([name]), TableRequest::default()).await.unwrap()
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn the_kit_passes() {
    let (it, seeded) = (Database::new().await, Database::new().await);
    let grow = async || {
        it.insert("t", [doc! { "a": [1] }]).await;
        Ok(())
    };
    grow().await.unwrap();
    let destination = seeded.destination();
    let seed = async |table: TableDelivery| {
        let source = seeded.source().select([table.name()]);
        destination.deliver(Delivery::new(Mode::Mirror, [table])).await.map(|()| source)
    };
    let kit = SourceKit::new(it.source()).grow(grow).seed(seed);
    kit.secret("hunter2", it.source().password("hunter2")).run().await.assert_passed();
    it.remove().await;
    seeded.remove().await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn each_field_gets_the_type_that_holds_all_its_values() {
    let oid = format!(r#"{{"$oid":"{DIGITS}"}}"#);
    let uuid = "07070707-0707-0707-0707-070707070707";
    let cases: [([Bson; 2], [&str; 3]); 16] = [
        ([bson!(1), bson!(null)], ["int32", "1", "NULL"]),
        ([bson!(1), bson!(i64::MIN)], ["int64", "1", "-9223372036854775808"]),
        ([bson!(1), bson!(0.5)], ["float64", "1.0", "0.5"]),
        ([bson!((1_i64 << 53) + 1), bson!(1.0)], ["json", "9007199254740993", "1.0"]),
        ([bson!(7), decimal("-0.050")], ["decimal(38,3)", "7.000", "-0.050"]),
        ([decimal("1.5E+3"), decimal("0E+9")], ["decimal(38,0)", "1500", "0"]),
        ([decimal("NaN"), decimal("-1E-3")], ["decimal", "NaN", "-0.001"]),
        ([decimal("-Inf"), decimal("1E+40")], ["decimal", "-Infinity", &format!("1{:040}", 0)]),
        ([decimal("0.1"), bson!(0.1)], ["json", r#"{"$numberDecimal":"0.1"}"#, "0.1"]),
        ([object_id(), bson!(null)], ["text", DIGITS, "NULL"]),
        ([object_id(), bson!(DIGITS)], ["json", &oid, &format!("\"{DIGITS}\"")]),
        ([date(-1), date(0)], ["timestamptz", "1969-12-31T23:59:59.999Z", "1970-01-01T00:00:00Z"]),
        (
            [date(i64::MAX), date(1)],
            [
                "json",
                r#"{"$date":{"$numberLong":"9223372036854775807"}}"#,
                r#"{"$date":"1970-01-01T00:00:00.001Z"}"#,
            ],
        ),
        ([binary(0, b"\xff"), binary(0, b"")], ["bytes", "\\xff", "\\x"]),
        ([binary(4, &[7; 16]), bson!(null)], ["uuid", uuid, "NULL"]),
        (
            [binary(3, b"a"), bson!({ "n": 1_i64, "x": [{ "$oid": 1 }] })],
            [
                "json",
                r#"{"$binary":{"base64":"YQ==","subType":"03"}}"#,
                r#"{"n":{"$numberLong":"1"},"x":[{"$document":{"$oid":1}}]}"#,
            ],
        ),
    ];
    let it = Database::new().await;
    let fields = |row: usize| cases.iter().enumerate().map(move |(at, it)| (at, it.0[row].clone()));
    let document = |row| fields(row).map(|(at, value)| (at.to_string(), value)).collect();
    it.insert("t", [document(0), document(1)]).await;
    let table = read(&it, "t").await;
    for (at, (_, expected)) in cases.iter().enumerate() {
        assert_eq!(table.column(&at.to_string()), expected);
    }
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn any_value_goes_to_another_collection_byte_for_byte() {
    let pointer = json!({ "$dbPointer": { "$ref": "a.b", "$id": { "$oid": DIGITS } } });
    let mut values = vec![
        bson!([null, true, "a\0\"é", 1, 1_i64, i64::MAX, -0.0, 1e300, 5e-324, f64::NEG_INFINITY]),
        bson!([f64::NAN, decimal("-0"), decimal("1.10"), decimal("1E-6176"), object_id()]),
        bson!([date(i64::MIN), date(-1), date(253_402_300_799_999), date(253_402_300_800_000)]),
        bson!([binary(0, b"a"), binary(2, b"old"), binary(4, &[1; 16]), binary(0x80, b"")]),
        bson!({ "$date": "x", "a.b": { "$document": {} }, "": { "a": 1, "$numberLong": "1" } }),
        Regex { pattern: cstr!("^a").into(), options: cstr!("im").into() }.into(),
        JavaScriptCodeWithScope { code: "f".into(), scope: doc! { "n": 1_i64 } }.into(),
        Timestamp { time: u32::MAX, increment: 2 }.into(),
        serde_json::from_value(pointer).unwrap(),
        bson!([Bson::JavaScriptCode("f".into()), Bson::Symbol("s".into())]),
        bson!([Bson::MinKey, Bson::MaxKey, Bson::Undefined]),
    ];
    let mut random = StdRng::seed_from_u64(1);
    values.extend((0..300).map(|_| {
        let digits = random.random_range(0..10_i128.pow(34)) >> random.random_range(0..113);
        let number = decimal(&format!("{digits}E{}", random.random_range(-6176..6111)));
        bson!([number, random.random::<f64>() * 1e-5, date(random.random::<i64>() >> 20)])
    }));
    let ids = [object_id(), bson!(DIGITS), bson!({ "a": 1, "b": 2 }), bson!({ "b": 2, "a": 1 })];
    let ids = ids.into_iter().chain((0..).map(Bson::Int32));
    let it = Database::new().await;
    it.insert("t", ids.zip(values).map(|(id, v)| doc! { "_id": id, "$v.w": v })).await;
    let twice = rawdoc! { "_id": -1, "$v.w": { "a": 1, "a": 2 } };
    it.driver.collection::<RawDocumentBuf>("t").insert_one(twice).await.unwrap();

    let table = read(&it, "t").await;
    assert_eq!(table.column("_id")[0], "opaque");
    it.insert("merged", [doc! { "_id": -1 }]).await;
    for (name, mode) in [("copy", Mode::Mirror), ("merged", Mode::Upsert)] {
        it.destination().deliver(Delivery::new(mode, [table.delivery(name)])).await.unwrap();
        for (copy, original) in it.documents(name).await.iter().zip(&it.documents("t").await) {
            assert!(copy == original, "{name}: {:?}", Document::try_from(original));
        }
        assert_eq!(it.count(name, doc! {}).await, table.rows.len() as u64);
    }
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn a_late_field_is_kept_and_types_stay_where_they_fit() {
    let it = Database::new().await;
    it.insert("t", (0..20_000).map(|id| doc! { "_id": id, "n": 1, "at": date(0) })).await;
    it.insert("t", [doc! { "_id": 20_000, "n": "one", "late": true }]).await;
    let first = read(&it, "t").await;
    assert_eq!(first.rows[0], ["0", "1", "1970-01-01T00:00:00Z", "NULL"]);
    assert_eq!(first.rows[20_000], ["20000", "\"one\"", "NULL", "true"]);

    let pin =
        |name: &str, ty| TableRequest::default().with_column_types([(name.into(), ty)].into());
    let error = Table::read(&it.source(), pin("n", ColumnType::Text)).await.err().unwrap();
    assert_eq!(error.place().column.as_deref(), Some("n"));
    let pinned = Table::read(&it.source(), pin("at", ColumnType::Date)).await.unwrap();
    assert_eq!(pinned.column("at")[..2], ["date", "1970-01-01"]);

    it.collection("t").delete_one(doc! { "_id": 20_000 }).await.unwrap();
    let known = TableRequest::default().with_previous(first.schema.clone());
    assert_eq!(Table::read(&it.source(), known).await.unwrap().schema, first.schema);
    assert_eq!(read(&it, "t").await.column("n")[0], "int32");
    it.remove().await;
}

#[tokio::test]
#[ignore = "needs MongoDB"]
async fn wildcards_skip_views_and_a_bad_collection_can_be_left_out() {
    let it = Database::new().await;
    for name in ["orders", "order_log", "_tablecast_other"] {
        it.insert(name, [doc! { "_id": 1 }]).await;
    }
    it.run(doc! { "create": "order_view", "viewOn": "orders", "pipeline": [] }).await;
    let twice = rawdoc! { "a": 1, "a": 2 };
    it.driver.collection::<RawDocumentBuf>("twice").insert_one(twice).await.unwrap();

    let source = it.source().exclude(["*_log"]);
    let error = source.read(ReadRequest::default()).await.err().unwrap().to_string();
    assert_eq!(error, "table `twice`, column `a`, row 1: a document has this field twice");
    let reads = source.read(ReadRequest::default().with_left_out(["twice".into()])).await.unwrap();
    let found: Vec<_> = reads.iter().map(|it| (it.name(), it.schema().is_some())).collect();
    assert_eq!(found, [("orders", true), ("twice", false)]);

    let view = read(&it, "order_view").await;
    assert!(view.schema().key().is_empty() && view.rows == [["1"]]);
    let misspelled = it.source().select(["ordres"]).read(ReadRequest::default()).await;
    assert_eq!(misspelled.err().unwrap().advice(), Some("did you mean `orders`?"));
    let without = ReadRequest::default().with_left_out(["gone".into()]);
    let reads = it.source().select(["orders", "gone", "order*"]).read(without).await.unwrap();
    assert!(reads.iter().map(TableRead::name).eq(["orders", "gone", "order_log"]));
    it.remove().await;
}
