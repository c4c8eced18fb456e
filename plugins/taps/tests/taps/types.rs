//! A value has the type that its schema gives, or is an error with its place.

use serde_json::{Value, json};
use tablecast_core::{ColumnType, TableRequest};

use crate::{
    script::{
        Script,
        singer::{keyless, record, schema},
    },
    store::{Store, assert_says, failure},
};

fn of(field: Value) -> Value {
    json!({ "properties": { "v": field } })
}

fn value(json: &str) -> String {
    record("t", &format!(r#"{{"v":{json}}}"#))
}

#[tokio::test]
async fn each_type_arrives_exactly() {
    let string = |format: &str| json!({ "type": ["null", "string"], "format": format });
    let airbyte = |ty: &str, name: &str| json!({ "type": ty, "airbyte_type": name });
    let wide = "123456789012345678901234567890123456789012.10";
    for (field, json, ty, shown) in [
        (json!({ "type": "integer" }), "9007199254740993", "int64", "9007199254740993"),
        (json!({ "type": "integer" }), "1.0e2", "int64", "100"),
        (
            json!({ "type": "integer", "maximum": u64::MAX }),
            "18446744073709551615",
            "decimal",
            "18446744073709551615",
        ),
        (json!({ "type": "number" }), wide, "decimal", wide),
        (json!({ "type": ["integer", "number"] }), "-1.5E-3", "decimal", "-0.0015"),
        (string("singer.decimal"), r#""0.10""#, "decimal", "0.10"),
        (airbyte("number", "integer"), "7", "int64", "7"),
        (json!({ "type": "boolean" }), "true", "boolean", "true"),
        (string("email"), r#""\u00e9\n""#, "text", "é\n"),
        (string("date"), r#""2026-02-28""#, "date", "2026-02-28"),
        (
            string("date-time"),
            r#""2026-03-01T12:00:00.5+02:00""#,
            "timestamptz",
            "2026-03-01T10:00:00.5Z",
        ),
        (
            airbyte("string", "timestamp_without_timezone"),
            r#""2026-03-01T12:00:00""#,
            "timestamp",
            "2026-03-01T12:00:00",
        ),
        (airbyte("string", "time_without_timezone"), r#""12:00:01""#, "time", "12:00:01"),
        (json!({ "anyOf": [string("date"), { "type": "null" }] }), "null", "date", "∅"),
        (json!({ "anyOf": [string("date"), string("")] }), r#""soon""#, "text", "soon"),
        (json!({ "type": ["string", "integer"] }), r#""1""#, "json", r#""1""#),
        (json!({ "type": "object" }), r#"{"n":1e400}"#, "json", r#"{"n":1e400}"#),
    ] {
        let script = Script::singer([keyless("t", of(field))]);
        let store = Store::of(&script.prints(&[value(json)])).await;
        assert_eq!(store.types("t"), format!("v {}", ty.parse::<ColumnType>().unwrap()));
        assert_eq!(store.rows("t"), [shown]);
    }
}

#[tokio::test]
async fn what_does_not_fit_is_an_error_with_its_place() {
    let instant = json!({ "type": "string", "format": "date-time" });
    for (field, json) in [
        (json!({ "type": "integer" }), "1.5"),
        (json!({ "type": "integer" }), "9223372036854775808"),
        (json!({ "type": "integer" }), r#""1""#),
        (json!({ "type": "number" }), r#""n/a""#),
        (json!({ "type": "string" }), "1"),
        (json!({ "type": "string" }), r#""\ud800""#),
        (json!({ "type": "string" }), r#""a","v":"b""#),
        (json!({ "type": "boolean" }), "[]"),
        (instant.clone(), r#""2026-03-01T12:00:00""#),
        (instant, r#""2026-03-01T12:00:00.0000001Z""#),
    ] {
        let script = Script::singer([keyless("t", of(field))]);
        let error = failure(&script.prints(&[value("null"), value(json)])).await;
        assert_says(&error, "table `t`, column `v`, row 2: ");
    }
}

#[tokio::test]
async fn a_field_that_the_schema_lacks_is_never_dropped() {
    let mut fields = of(json!({ "type": "integer" }));
    let script = Script::singer([keyless("t", fields.clone())]);
    let odd = record("t", r#"{"v":"1","w":2}"#);
    let source = script.prints(&[odd]);
    let declared =
        TableRequest::default().with_column_types([("v".into(), ColumnType::Text)].into());
    let mut store = Store { declared, ..Store::default() };
    assert_says(
        &store.run(&source).await.unwrap_err(),
        "column `w`, row 1: the stream's schema has no such field",
    );

    fields["additionalProperties"] = true.into();
    let source = script.prints(&[schema("t", fields), record("t", r#"{"v":"1","w":2}"#)]);
    store.run(&source).await.unwrap();
    assert_eq!((store.types("t"), store.rows("t")), ("v text, w json".into(), vec!["1|2".into()]));
}

#[tokio::test]
async fn a_schema_that_changes_gives_columns_that_hold_every_record() {
    let fields =
        |a: &str, b: &str| json!({ "properties": { "a": { "type": a }, "b": { "type": b } } });
    let script = Script::singer([keyless("t", of(json!({})))]);
    let mut later = fields("number", "string");
    later["properties"]["c"] = json!({ "type": "boolean" });
    let mut lines = vec![
        schema("t", fields("integer", "integer")),
        record("t", r#"{"a":1,"b":1}"#),
        schema("t", later),
        record("t", r#"{"a":1.5,"b":"1","c":true}"#),
    ];
    let store = Store::of(&script.prints(&lines)).await;
    assert_eq!(store.types("t"), "a decimal, b json, c boolean");
    assert_eq!(store.rows("t"), [r#"1.5|"1"|true"#, "1|1|∅"]);

    lines.push(
        json!({ "type": "SCHEMA", "stream": "t", "schema": {}, "key_properties": "a" }).to_string(),
    );
    assert_says(&failure(&script.prints(&lines)).await, "key changed");
}
