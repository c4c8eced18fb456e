//! The columns that JSON values become.

use serde_json::json;
use tablecast_core::{Column, ColumnType, ErrorKind, ReadRequest, Schema, TableRequest};

use crate::server::{Server, failure, read, read_all, read_from};

#[tokio::test]
async fn every_value_keeps_its_digits() {
    for (one, two, ty, written) in [
        ("9007199254740993", "null", "int64", "9007199254740993"),
        ("1", "19.99", "decimal(21,2)", "1.00"),
        ("-1.5e-3", "2E+2", "decimal(23,4)", "-0.0015"),
        ("0.0250e2", "0.00e-9", "decimal(20,1)", "2.5"),
        ("18446744073709551616", "1", "decimal(20,0)", "18446744073709551616"),
        ("1e40", "0.5", "decimal", "10000000000000000000000000000000000000000"),
        ("1e999999999", "1", "json", "1e999999999"),
        (r#""007""#, r#""\u00e9""#, "text", r#""007""#),
        (r#""2026-03-01""#, "null", "date", r#""2026-03-01""#),
        (r#""2026-03-01""#, r#""2026-02-30""#, "text", r#""2026-03-01""#),
        (r#""2026-03-01T10:00:00+02:00""#, "null", "timestamptz", r#""2026-03-01T08:00:00Z""#),
        (r#""2016-12-31T23:59:60Z""#, "null", "text", r#""2016-12-31T23:59:60Z""#),
        ("{\"a\":\n[0.10]}", "null", "json", r#"{"a":[0.10]}"#),
        (r#""1""#, "1", "json", r#""1""#),
    ] {
        let server =
            Server::start(move |_| format!("\u{feff}[{{\"v\":{one}}},{{\"v\":{two}}},{{}}]"));
        let found = read(&server.await.source(json!({}))).await;
        assert_eq!(found.columns(), [format!("v {ty}")], "{one}");
        assert_eq!(found.rows[0], format!(r#"{{"v":{written}}}"#));
        assert_eq!(found.rows[2], r#"{"v":null}"#);
    }
}

#[tokio::test]
async fn a_value_that_does_not_fit_its_declared_column_is_named() {
    let server = Server::start(|_| r#"[{"v":"1"},{"v":1.5}]"#).await;
    let declared = Schema::new([Column::new("v", ColumnType::Int32)]).unwrap();
    let known = TableRequest::default().with_declared(declared);
    let error = read_from(&server.source(json!({})), known).await.unwrap_err();
    assert_eq!(error.to_string(), "column `v`, row 2: `1.5` doesn't fit int32 exactly");
}

#[tokio::test]
async fn no_rows_keep_the_last_columns() {
    let server = Server::start(|it| if it.earlier == 1 { r#"[{"id":1}]"# } else { "[]" }).await;
    let source = server.source(json!({}));
    assert_eq!(
        read(&source).await.notices,
        ["`items` has no rows yet, so its columns are not known"]
    );
    let emptied = read_from(&source, read(&source).await.known).await.unwrap();
    assert_eq!((emptied.rows.len(), emptied.columns()), (0, vec!["id int64".to_owned()]));
}

#[tokio::test]
async fn an_answer_of_another_shape_is_explained() {
    let keys = (0..5000).map(|key| format!(r#"{{"{key}":1}}"#)).collect::<Vec<_>>().join(",");
    for (body, cause) in [
        ("<html>".to_owned(), "the answer is not JSON"),
        (r#"{"total":1,"results":[]}"#.into(), "did you mean `json_path = \"results\"`?"),
        ("[1]".into(), "the row is not a JSON object"),
        (r#"[{"a":1,"a":2}]"#.into(), "the key `a` twice"),
        ("[".repeat(1 << 20), "cut short"),
        (format!("[{keys}]"), "more than 4096 keys"),
    ] {
        let error = failure(&Server::start(move |_| body.clone()).await.source(json!({}))).await;
        assert!(format!("{error:?}").contains(cause), "{error:?}");
    }
}

#[tokio::test]
async fn flatten_makes_columns_of_nested_objects() {
    let answers = [
        r#"[{"at":1,"a":null},{"at":2,"a":{"n":0.10,"b":{"list":[1]},"tags":{"x":1}},"no":{}}]"#,
        r#"[{"at":3,"a":null}]"#,
        r#"[{"at":4,"a":{"n":1}},{"at":5,"a__n":1}]"#,
    ];
    let server = Server::start(move |request| answers[request.earlier]).await;
    let source =
        server.source(json!({"flatten": true, "cursor": {"column": "at", "parameter": "since"}}));
    let known =
        TableRequest::default().with_column_types([("a__tags".into(), ColumnType::Json)].into());
    let first = read_from(&source, known).await.unwrap();
    assert_eq!(
        first.rows[1],
        r#"{"at":2,"a__n":0.10,"a__b__list":[1],"a__tags":{"x":1},"no":null}"#
    );
    let second = read_from(&source, first.known.clone()).await.unwrap();
    assert_eq!((second.rows.len(), second.columns()), (1, first.columns()));
    let error = read_from(&source, second.known).await.unwrap_err();
    assert!(error.message().ends_with("one column of `a.n` and `a__n`"), "{error}");
}

#[tokio::test]
async fn more_rows_than_are_held_in_memory_keep_their_order() {
    let rows: Vec<_> = (0..3000).map(|id| json!({"id": id, "text": "é".repeat(100)})).collect();
    let answer = serde_json::to_string_pretty(&rows).unwrap();
    let found = read(&Server::start(move |_| answer.clone()).await.source(json!({}))).await;
    assert!(found.rows.into_iter().eq(rows.iter().map(ToString::to_string)));
}

#[tokio::test]
async fn rows_wait_in_the_scratch_folder() {
    let answer = json!([{ "text": "x".repeat(1 << 20) }]).to_string();
    let server = Server::start(move |_| answer.clone()).await;
    let (source, folder) = (server.source(json!({})), tempfile::TempDir::new().unwrap());
    let request = |scratch: &str| ReadRequest::default().with_scratch(folder.path().join(scratch));
    assert_eq!(read_all(&source, request(".")).await.unwrap()[0].rows.len(), 1);
    assert_eq!(read_all(&source, request("missing")).await.unwrap_err().kind(), ErrorKind::Config);
}
