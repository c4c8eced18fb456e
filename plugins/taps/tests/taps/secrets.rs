//! The program gets its secrets in a private file, and they reach nothing else.

use std::sync::Arc;

use serde_json::{Value, json};
use tablecast_core::Secret;

use crate::{
    failures::until,
    script::{Script, airbyte, singer},
    store::{Store, assert_says, failure},
};

const TOKEN: &str = "hunter2/é hunter2";

fn tap() -> Script {
    Script::singer([singer::stream("a", "INCREMENTAL")])
}

fn config(script: &Script) -> Value {
    serde_json::from_str(&script.read("config")).unwrap()
}

#[tokio::test]
async fn the_config_is_a_private_file_that_is_removed() {
    let script = tap();
    script.write("token", TOKEN);
    script.write("lines", &singer::state("{}"));
    let source = script.does(
        r#"ls -ld "${config%/*}" "$config" | cut -c 1-10 >modes; echo "$config" >path; cat lines"#,
    );
    let since = json!({ "$__toml_private_datetime": "2026-01-01" });
    Store::of(
        &source.config(json!({ "auth": [{ "file": script.path("token") }, { "$secret": "found" }], "since": since })),
    )
    .await;
    assert_eq!(config(&script), json!({ "auth": [TOKEN, "found"], "since": "2026-01-01" }));
    assert_eq!(script.read("modes"), "drwx------\n-rw-------\n");
    assert!(!fs_err::exists(script.read("path").trim()).unwrap());
    assert!(!script.read("arguments").contains("hunter2"));
}

#[tokio::test]
async fn no_setting_is_in_an_error_or_a_log() {
    let script = tap();
    let log = Arc::new(std::fs::File::create(script.path("log")).unwrap());
    // With just one subscriber, a thread that has none may turn a log line off for all the others.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::default());
    let _guard =
        tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log).finish());
    for body in [
        "cat config >&2; exit 1",
        r"printf '%s\n' 'GET /?k=hunter2%2F%C3%A9+hunter2 hunter2/\u00e9 hunter2' >&2; exit 1",
        "printf 'using '; cat config",
        r#"printf '{"type":"RECORD","stream":"a","record":{"id":%s}}' "$(cat config)""#,
    ] {
        let json = Secret::new(json!({ "harmless": TOKEN }).to_string());
        let error = failure(&script.does(body).config(json)).await;
        assert_says(&error, "[secret]");
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
    let log = script.read("log");
    assert!(log.contains("sh: GET /?k=[secret] [secret]") && !log.contains("hunter2"), "{log}");
}

#[tokio::test]
async fn a_secret_in_the_state_is_masked_and_comes_back() {
    let script = tap();
    let state =
        r#"{"token":"hunter2\/\u00e9 hunter2","next":"/?k=hunter2%2F%C3%A9%20hunter2&page=2"}"#;
    let source = script.prints(&[singer::state(state)]).secret("sesame", TOKEN);
    let mut store = Store::of(&source).await;
    assert!(!format!("{:?}", store.tables["a"].state.as_ref().unwrap()).contains("hunter2"));
    store.run(&source).await.unwrap();
    let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    assert_eq!(parse(&script.read("state")), parse(state));
}

#[tokio::test]
async fn a_mask_tells_nothing_of_a_password_and_is_not_given_to_another_token() {
    let script = tap();
    let using = |secret: &str| {
        script.prints(&[singer::state(&json!([secret]).to_string())]).secret("token", secret)
    };
    let mut store = Store::of(&using("hunter2")).await;
    let first = store.tables["a"].state.clone();
    store.run(&using("swordfish")).await.unwrap();
    assert_eq!(script.read("state"), r#"["swordfish"]"#);
    assert_eq!(store.tables["a"].state, first);

    let mut store = Store::of(&using(&"1".repeat(40))).await;
    store.run(&using(&"2".repeat(40))).await.unwrap();
    assert!(script.read("state").starts_with(r#"["[secret "#));
}

#[tokio::test]
async fn a_rotated_secret_is_kept_though_the_run_fails() {
    let new = json!({ "user": "me", "refresh_token": "second-token" });
    let control = json!({ "type": "CONNECTOR_CONFIG", "connectorConfig": { "config": new } });
    let control = json!({ "type": "CONTROL", "control": control });
    for (script, rotate) in [
        (Script::airbyte([airbyte::stream("a")]), format!("echo '{control}'")),
        (tap(), format!(r#"echo '{new}' >"$config""#)),
    ] {
        let source = script.does(&format!("{rotate}; echo got second-token >&2; exit 1"));
        let source = source.config(json!({ "user": "me", "refresh_token": "first-token" }));
        let mut store = Store::default();
        assert_says(&store.run(&source).await.unwrap_err(), "got [secret]");
        assert!(store.said().contains("changed its `refresh_token`"), "{}", store.said());

        let source = source.config_updates(script.path("updates"));
        failure(&source).await;
        assert!(!script.read("updates").contains("user"));
        failure(&source).await;
        assert_eq!(config(&script), new);
    }
}

#[tokio::test]
async fn a_rewritten_config_is_kept_while_the_tap_still_runs() {
    let script = tap();
    let source = script.does(r#"echo '{"token":"second"}' >"$config"; sleep 600"#);
    let source = source.secret("token", "first").config_updates(script.path("updates"));
    tokio::select! {
        _ = Store::of(&source) => panic!("it ended"),
        () = until(|| script.read("updates").contains("second")) => {}
    }
}
