//! Each way of paging, and pages that never end.

use axum::{
    Json,
    http::{StatusCode, header::LINK},
    response::IntoResponse,
};
use serde_json::{Value, json};

use crate::server::{Request, Server, failure, open, read};

/// Five rows, two to a page, in every way at once.
fn page(request: &Request) -> ([(axum::http::HeaderName, String); 1], Json<Value>) {
    let start = request.number("page").map(|page| (page - 1) * 2);
    let start = start.or(request.number("skip")).unwrap_or(0);
    let rows: Vec<_> = (start + 1..=5).take(2).map(|id| json!({"id": id})).collect();
    let next = Some(start + 2).filter(|&next| next < 5);
    let url = next.map(|next| format!("/items?fields=a,b;c&skip={next}"));
    let link = url.iter().map(|url| format!(r#", <{url}>; rel="next last""#)).collect::<String>();
    let body = json!({"data": {"items": rows}, "@odata.nextLink": url, "meta": {"token": next}});
    ([(LINK, format!(r#"</items>; rel="first"{link}"#))], Json(body))
}

#[tokio::test]
async fn every_way_gives_each_row_once_and_sends_the_credentials() {
    for (paging, requests) in [
        (json!({"by": "link"}), 3),
        (json!({"by": "next_url", "path": "/@odata.nextLink"}), 3),
        (json!({"by": "next_url", "path": "@odata.nextLink"}), 3),
        (json!({"by": "token", "path": "meta.token", "parameter": "skip"}), 3),
        (json!({"by": "page", "parameter": "page"}), 4),
        (json!({"by": "offset", "parameter": "skip"}), 4),
        (json!({"by": "after", "column": "id", "parameter": "skip"}), 4),
    ] {
        let server = Server::start(page).await;
        let source = server.source(json!({
            "json_path": "data.items", "paging": paging,
            "token": "t", "headers": {"X-Team": "blue"}, "parameters": {"key": "a&b=c"},
        }));
        let expected: Vec<_> = (1..=5).map(|id| format!(r#"{{"id":{id}}}"#)).collect();
        let found = read(&source).await;
        assert_eq!((found.rows, found.notices), (expected, vec![]), "{paging}");
        assert_eq!(server.requests().len(), requests, "{paging}");
        for request in server.requests() {
            assert_eq!(request.headers["authorization"], "Bearer t");
            assert_eq!(request.headers["x-team"], "blue");
            assert_eq!(request.query["key"], "a&b=c");
        }
    }
}

#[tokio::test]
async fn counting_starts_where_the_url_says() {
    let server = Server::start(page).await;
    let options = json!({"json_path": "data.items", "paging": {"by": "page", "parameter": "page"}});
    let source = open(&format!("{}/items?page=3", server.origin), options);
    assert_eq!(read(&source).await.rows, [r#"{"id":5}"#]);
}

#[tokio::test]
async fn a_misspelled_path_to_the_next_page_is_pointed_out() {
    let server = Server::start(page).await;
    let paging = json!({"by": "next_url", "path": "nxet"});
    let found = read(&server.source(json!({"json_path": "data.items", "paging": paging}))).await;
    assert_eq!(found.notices, ["the answer has no `nxet`, so it is taken as the only page"]);
}

#[tokio::test]
async fn pages_that_go_round_are_refused() {
    let server = Server::start(|_| ([(LINK, "</items>; rel=next")], r#"[{"id":1}]"#)).await;
    for paging in [
        json!({"by": "link"}),
        json!({"by": "page", "parameter": "ignored"}),
        json!({"by": "after", "column": "id", "parameter": "ignored"}),
    ] {
        let error = failure(&server.source(json!({"paging": paging}))).await;
        assert!(error.message().ends_with("the page was read before"), "{error}");
    }
}

#[tokio::test]
async fn endless_pages_stop_at_the_limit() {
    let server =
        Server::start(|it| ([(LINK, format!("<?p={}>; rel=next", it.earlier))], "[]")).await;
    let error = failure(&server.source(json!({"max_pages": 4}))).await;
    assert!(error.message().ends_with("there are more than 4 pages"), "{error}");
    assert_eq!(server.requests().len(), 4);
}

#[tokio::test]
async fn signs_of_pages_that_werent_read_are_pointed_out() {
    for (mut answer, advice) in [
        (
            json!({"@odata.nextLink": "/items?key=hunter2", "total": 9}),
            Some(r#"`paging = { by = "next_url", path = "@odata.nextLink" }`"#),
        ),
        (json!({"next": "?key=hunter2"}), Some(r#"by = "next_url", path = "next""#)),
        (
            json!({"meta": {"next_cursor": "hunter2"}}),
            Some(r#""token", path = "meta.next_cursor""#),
        ),
        (json!({"_links": {"next": {"href": "/hunter2"}}}), Some("`_links.next` suggests more")),
        (json!({"links": [{"rel": "next"}]}), Some("`links` suggests more; `paging` reads")),
        (json!({"has_more": true}), Some("`has_more`")),
        (json!({"total_count": 2}), Some("`total_count`")),
        (json!({"next": null, "nextPageToken": "", "has_more": false, "total": 1}), None),
        (json!({"next_update": "soon", "links": [{"rel": "self"}]}), None),
    ] {
        answer["value"] = json!([{"next": "/stop"}]);
        let server = Server::start(move |_| Json(answer.clone())).await;
        let found = read(&server.source(json!({"json_path": "value"}))).await;
        let notices = found.notices.concat();
        assert_eq!((found.rows.len(), server.requests().len()), (1, 1));
        assert!(
            advice.map_or(notices.is_empty(), |it| notices.contains(it)),
            "{advice:?}: {notices}"
        );
        assert!(!notices.contains("hunter2"));
    }
    let server = Server::start(|_| (StatusCode::PARTIAL_CONTENT, r#"[{"id":1}]"#)).await;
    assert!(read(&server.source(json!({}))).await.notices[0].contains("206"));
}

#[tokio::test]
async fn no_content_is_the_end_but_an_empty_200_is_not() {
    for paging in [
        json!({"by": "link"}),
        json!({"by": "next_url", "path": "next"}),
        json!({"by": "token", "path": "next", "parameter": "p"}),
        json!({"by": "page", "parameter": "p"}),
        json!({"by": "offset", "parameter": "p"}),
        json!({"by": "after", "column": "id", "parameter": "p"}),
    ] {
        let ending = async |status: StatusCode| {
            let first = ([(LINK, "<?p=2>; rel=next")], r#"{"data":[{"id":1}],"next":"?p=2"}"#);
            let server = Server::start(move |request| match request.earlier {
                0 => first.clone().into_response(),
                _ => status.into_response(),
            });
            server.await.source(json!({"json_path": "data", "paging": paging}))
        };
        let found = read(&ending(StatusCode::NO_CONTENT).await).await;
        assert_eq!((found.rows.len(), found.notices), (1, vec![]), "{paging}");
        assert!(failure(&ending(StatusCode::OK).await).await.message().ends_with("cut short"));
    }
    let server = Server::start(|_| StatusCode::NO_CONTENT).await;
    assert!(read(&server.source(json!({}))).await.notices[0].contains("204"));
}

#[tokio::test]
async fn a_dot_parts_keys_before_it_is_taken_for_part_of_one() {
    let answer = r#"{"a.b": [{"n":1}], "a": {"b": [{"n":2}], "c.d": [{"n":3}]}, "a.e": [{"n":4}]}"#;
    let server = Server::start(move |_| answer).await;
    for (path, n) in [("/a.b", 1), ("a.b", 2), ("a.c.d", 3), ("a.e", 4)] {
        let found = read(&server.source(json!({"json_path": path}))).await;
        assert_eq!(found.rows, [format!(r#"{{"n":{n}}}"#)]);
    }
}

#[tokio::test]
async fn rows_that_arent_found_lead_to_json_path() {
    for answer in [r#"{"data": {"items": []}}"#, "[1]"] {
        let error = failure(&Server::start(move |_| answer).await.source(json!({}))).await;
        assert!(error.advice().unwrap().starts_with("set `json_path`"), "{error:?}");
    }
}
