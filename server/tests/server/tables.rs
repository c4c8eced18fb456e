//! Tables, their versions, their rows and their differences.

use serde_json::json;
use tablecast_core::arrow::ipc::reader::StreamReader;

use crate::fixture::{Site, USERS, assert_refused, each, options, text};

const LATER: &str = "id,name,score\n3,Cyd,30\n2,Bo,21\n4,Di,40\n";

async fn with_two_versions() -> Site {
    let site = Site::loaded(options()).await;
    site.publish(LATER).await;
    site
}

#[tokio::test]
async fn tables_versions_and_columns_are_listed() {
    let site = with_two_versions().await;
    assert_eq!(each(&site.json("tables").await, "name"), json!(["main/total", "main/users"]));
    let table = site.json("tables/main/users?at=HEAD~1").await;
    assert_eq!((&table["key"], &table["version"]["number"]), (&json!(["id"]), &json!(1)));
    let columns = site.json("tables/main/users/columns").await;
    assert_eq!(each(&columns, "key"), json!([true, false, false]));
    for (query, numbers) in [
        ("", json!([2, 1])),
        ("?limit=1", json!([2])),
        ("?before=2", json!([1])),
        ("?before=0", json!([])),
        ("?limit=0", json!([])),
    ] {
        let versions = site.json(&format!("tables/main/users/versions{query}")).await;
        assert_eq!(each(&versions, "number"), numbers, "{query}");
    }
}

#[tokio::test]
async fn rows_are_paged_at_any_version_in_each_format() {
    let site = with_two_versions().await;
    let page = site.json("tables/main/users/rows?at=1&offset=1&limit=1").await;
    assert_eq!(page["rows"], json!([{ "id": 2, "name": "Bo", "score": 20 }]));
    assert_eq!(page["more"], true);
    assert_eq!(site.json("tables/main/users/rows?offset=99").await["rows"], json!([]));

    let csv = site.get("tables/main/users/rows?at=1&limit=3&format=csv").await;
    assert_eq!(csv.headers()["tablecast-more"], "false");
    assert_eq!(csv.headers()["tablecast-version"], "1");
    assert_eq!(text(csv).await, USERS);

    let arrow = site.get("tables/main/users/rows?limit=2&format=arrow").await.bytes().await;
    let arrow = arrow.unwrap();
    let batches = StreamReader::try_new(&arrow[..], None).unwrap();
    assert_eq!(batches.schema().field(1).name(), "name");
    assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 2);
}

#[tokio::test]
async fn a_difference_pairs_each_update_with_its_old_values_on_every_page() {
    let site = with_two_versions().await;
    let user = |id, name, score| json!({ "id": id, "name": name, "score": score });
    let expected = [
        json!({ "op": "insert", "row": user(4, "Di", 40), "before": null }),
        json!({ "op": "update", "row": user(3, "Cyd", 30), "before": user(3, "Cy", 30) }),
        json!({ "op": "update", "row": user(2, "Bo", 21), "before": user(2, "Bo", 20) }),
        json!({ "op": "delete", "row": user(1, "Ana", 10), "before": null }),
    ];
    assert_eq!(site.json("tables/main/users/diff?from=1").await["changes"], json!(expected));
    for (offset, change) in expected.iter().enumerate() {
        let page =
            site.json(&format!("tables/main/users/diff?from=1&offset={offset}&limit=1")).await;
        assert_eq!((&page["changes"], &page["more"]), (&json!([change]), &json!(offset < 3)));
        assert_eq!(page["updated"], 2);
    }
    let csv = site.get("tables/main/users/diff?from=2&to=1&limit=1&format=csv").await;
    assert_eq!(text(csv).await, "_op,id,name,score\ninsert,1,Ana,10\n");
}

#[tokio::test]
async fn a_rollback_makes_a_version_with_the_old_rows() {
    let site = with_two_versions().await;
    text(site.post("tables/main/users/rollback", json!({ "to": "HEAD~1" })).await).await;
    let difference = site.json("tables/main/users/diff?from=1").await;
    assert_eq!((&difference["to"]["number"], &difference["changes"]), (&json!(3), &json!([])));
}

#[tokio::test]
async fn a_wrong_request_is_told_what_is_wrong() {
    let site = Site::loaded(options()).await;
    for (path, status, words) in [
        ("tables/main/usres", 404, "no table `main/usres`"),
        ("tables/main/users@1", 404, "can't be a name"),
        ("tables/main/users/rows?at=7", 404, "no version"),
        ("tables/main/users/rows?at=yesterday", 400, "not a version reference"),
        ("tables/main/users/rows?limit=1000001", 400, "at most 1000000"),
        ("tables/main/users/rows?offset=-1", 400, "offset"),
        ("tables/main/users/rows?version=1", 400, "unknown field"),
        ("tables/main/users/diff", 400, "from"),
        ("tables/main/users/rollback", 405, "method"),
        ("nothing", 404, "no such route"),
    ] {
        assert_refused(site.get(path).await, status, words).await;
    }
}

#[tokio::test]
async fn a_dropped_column_is_a_change_and_json_can_be_had_as_text() {
    let site = Site::loaded(options()).await;
    site.publish("id,score\n1,10\n2,20\n3,30\n").await;
    let dropped = json!(["dropped `name`"]);
    let versions = site.json("tables/main/users/versions").await;
    assert_eq!(each(&versions, "column_changes"), json!([dropped, []]));
    assert_eq!(site.json("tables/main/users/diff?from=1").await["column_changes"], dropped);

    let query = r#"select 'null'::json a, null::json b, '{"2":1,"1":2}'::json c, array[1] d, 1 e"#;
    let answer: serde_json::Value = site.sql(query, "json_text").await.json().await.unwrap();
    let row = json!({ "a": "null", "b": null, "c": r#"{"2":1,"1":2}"#, "d": "[1]", "e": 1 });
    assert_eq!((&answer["rows"][0], &answer["columns"][0]["type"]), (&row, &json!("json")));
}
