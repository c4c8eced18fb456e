//! Tokens, and what stands in for them on loopback.

use reqwest::Method;
use serde_json::{Value, json};
use tablecast_server::{Server, Tokens};

use crate::fixture::{Site, assert_refused, options};

async fn guarded() -> Site {
    let mut options = options();
    options.tokens = Tokens::new(Some("writer".into()), Some("reader".into())).unwrap();
    Site::loaded(options).await
}

/// Each operation of the OpenAPI description but `/healthz`, with a request that it takes.
async fn operations(site: &Site) -> Vec<(Method, String, Value)> {
    let request = site.request(Method::GET, "openapi.json").bearer_auth("reader");
    let api: Value = request.send().await.unwrap().json().await.unwrap();
    let mut operations = Vec::new();
    for (path, methods) in api["paths"].as_object().unwrap() {
        let name = if path.contains("/functions/") { "main/load" } else { "main/users" };
        let path = path.replace("{collection}/{name}", name).replace("/diff", "/diff?from=1");
        let body = match path.rsplit('/').next() {
            Some("sql") => json!({ "query": "select 1" }),
            Some("rollback") => json!({ "to": "1" }),
            _ => json!({ "wait": true }),
        };
        for method in methods.as_object().unwrap().keys().filter(|_| path != "/healthz") {
            operations.push((method.to_uppercase().parse().unwrap(), path.clone(), body.clone()));
        }
    }
    assert_eq!(operations.len(), 19);
    operations
}

#[tokio::test]
async fn every_route_refuses_a_missing_or_wrong_token() {
    let site = guarded().await;
    for (method, path, body) in operations(&site).await {
        let request = || site.request(method.clone(), &path).json(&body);
        let wrong = ["Bearer ", "Bearer write", "Bearer writers", "Basic writer", "writer"];
        let wrong = wrong.map(|value| request().header("authorization", value));
        for request in wrong.into_iter().chain([request()]) {
            let response = request.send().await.unwrap();
            assert_eq!(response.headers()["www-authenticate"], "Bearer", "{method} {path}");
            assert_refused(response, 401, "token").await;
        }
        let status = request().bearer_auth("writer").send().await.unwrap().status();
        assert_eq!(status, 200, "{method} {path}");
    }
    assert_refused(site.get("no-such-route").await, 401, "token").await;
    for open in ["/healthz", "/", "/main.js"] {
        assert_eq!(site.get(open).await.status(), 200, "{open}");
    }
}

#[tokio::test]
async fn the_second_token_only_reads() {
    let site = guarded().await;
    for (method, path, body) in operations(&site).await {
        let writes = method == Method::POST && !path.ends_with("/sql");
        let request = site.request(method, &path).json(&body).bearer_auth("reader");
        let status = request.send().await.unwrap().status();
        assert_eq!(status, if writes { 403 } else { 200 }, "{path}");
    }
    assert_eq!(site.engine.version("users").await.unwrap().number(), 1);
}

#[tokio::test]
async fn with_no_token_another_site_is_refused() {
    let site = Site::loaded(options()).await;
    let own = format!("http://{}", site.address);
    for (header, value, status) in [
        ("host", "localhost:8000", 200),
        ("host", "[::1]:8000", 200),
        ("host", "other.example", 403),
        ("host", "127.0.0.1.other.example", 403),
        ("host", "localhost.other.example", 403),
        ("origin", &own, 200),
        ("origin", "http://other.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ] {
        let request = site.request(Method::POST, "runs").json(&json!({ "wait": true }));
        let response = request.header(header, value).send().await.unwrap();
        assert_eq!(response.status(), status, "{header}: {value}");
    }
}

#[tokio::test]
async fn an_open_address_needs_a_token_and_a_taken_one_is_an_error() {
    let site = Site::new(options()).await;
    for (address, words) in [(([0, 0, 0, 0], 0).into(), "no token"), (site.address, "can't listen")]
    {
        let mut options = options();
        options.listen = Some(address);
        let bound = Server::bind(options, site.engines.subscribe(), site.monitor.clone()).await;
        assert!(bound.err().unwrap().message().contains(words), "{address}");
    }
}

#[test]
fn a_token_that_would_guard_nothing_is_refused() {
    assert!(Tokens::new(Some(String::new()), None).is_err());
    assert!(Tokens::new(Some("same".into()), Some("same".into())).is_err());
}
