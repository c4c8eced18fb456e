//! Each way in which a program goes wrong is an error that says so, and leaves nothing running.

use std::{
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::json;
use tablecast_core::{Address, Connector, ErrorKind};
use tablecast_taps::{TapOptions, TapSource};

use crate::{
    script::{Script, airbyte, singer},
    store::{Store, assert_says, failure},
};

/// Starts a child, says who they are and where the config is, and waits.
const LINGERS: &str = r#"sleep 600 & echo "$$ $! $config" >draft; mv draft started; wait"#;

fn tap() -> Script {
    let script = Script::singer([singer::stream("a", "INCREMENTAL")]);
    script.write("lines", &(singer::record("a", r#"{"id":1}"#) + "\n"));
    script
}

pub async fn until(is_so: impl Fn() -> bool) {
    let wait = async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), wait).await.unwrap();
}

/// Waits until the processes and the config that [`LINGERS`] named are gone.
async fn until_gone(script: &Script) {
    let started = script.read("started");
    let [program, child, config] = started.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("it never started")
    };
    // One that nothing has reaped has no command line.
    let runs =
        |id: &str| fs_err::read(format!("/proc/{id}/cmdline")).is_ok_and(|it| !it.is_empty());
    until(|| !runs(program) && !runs(child) && !fs_err::exists(config).unwrap()).await;
}

#[tokio::test]
async fn a_program_that_misbehaves_is_an_error_that_says_how() {
    let script = tap();
    for (body, words) in [
        (
            "cat lines; echo no such host >&2; exit 3",
            "exit status: 3, after logging:\n  no such host",
        ),
        (r#"printf '{"type":"REC'; kill -KILL $$"#, "ended with signal: 9"),
        ("sleep 600 & exit 3", "exit status: 3"),
        ("cat lines; echo Starting up", "a line that is no message: `Starting up`"),
        (r#"cat lines; printf '{"type":"REC'"#, "a line that is no message"),
        (r#"echo '{"type":"RECORD","stream":"a"}'"#, "it lacks `record`"),
        (r#"echo '{"type":"ROWS"}'"#, "its type `ROWS` is unknown"),
        (r#"echo '{"type":"BATCH","stream":"a"}'"#, "BATCH messages are not read"),
        (r"printf '\377\n'", "not UTF-8"),
        ("cat /dev/zero", "a line of over 4096 bytes"),
        (r#"yes "$(cat lines)""#, "printed over 100000 bytes"),
        (r#"yes "$(printf %4000s)" >&2"#, "logged over 32 MiB"),
        ("cat /dev/zero >&2", "logged over 32 MiB"),
    ] {
        assert_says(
            &failure(&script.does(body).max_message_size(4096).max_output_size(100_000)).await,
            words,
        );
    }
    script.write("discovered", "usage: tap");
    assert_says(&failure(&script.source()).await, "printed no valid catalog");
}

#[tokio::test]
async fn a_program_that_hangs_is_stopped_though_it_logs() {
    let script = tap();
    let source = script.does("while :; do echo waiting >&2; sleep 0.1; done");
    let error = failure(&source.idle_timeout(Duration::from_secs(1))).await;
    assert_says(&error, "sent no message for 1s");
    assert_eq!(error.kind(), ErrorKind::Transient);
}

#[tokio::test]
async fn airbyte_failures_count_whatever_the_exit_status() {
    let script = Script::airbyte(["a", "b"].map(airbyte::stream));
    let error = json!({ "message": "bad key", "failure_type": "config_error", "stream_descriptor": { "name": "b" } });
    let error =
        failure(&script.prints(&[airbyte::trace(json!({ "type": "ERROR", "error": error }))]))
            .await;
    assert_eq!(
        (error.kind(), error.to_string()),
        (ErrorKind::Config, "table `b`: `sh` failed: bad key".into())
    );

    for statuses in [&["STARTED", "INCOMPLETE"][..], &["INCOMPLETE", "COMPLETE"], &["RUNNING"], &[]]
    {
        let mut lines = vec![airbyte::status("a", "COMPLETE")];
        lines.extend(statuses.iter().map(|it| airbyte::status("b", it)));
        assert_says(
            &failure(&script.prints(&lines)).await,
            "table `b`: `sh` left the stream incomplete",
        );
    }

    let meta = json!({ "changes": [{ "field": "v", "change": "TRUNCATED" }] });
    let cut =
        json!({ "type": "RECORD", "record": { "stream": "a", "data": { "id": 1 }, "meta": meta } });
    assert_says(&failure(&script.prints(&[cut.to_string()])).await, "table `a`, column `v`, row 1");
}

#[tokio::test]
async fn a_command_is_not_given_to_a_shell() {
    let script = tap();
    let command = format!("singer://touch {}", script.path("touched").display());
    let source = TapSource::open(Address::new(command), TapOptions::default()).unwrap();
    assert_says(&failure(&source).await, "can't be started");
    assert!(!script.path("touched").exists());
}

#[tokio::test]
async fn an_abandoned_read_leaves_nothing_behind() {
    let script = tap();
    let source = script.does(LINGERS);
    tokio::select! {
        _ = Store::of(&source) => panic!("it ended"),
        () = until(|| script.path("started").exists()) => {}
    }
    until_gone(&script).await;
}

/// It runs itself again, as the process that is killed, on a `PATH` that has no `kill`.
#[cfg(unix)]
#[tokio::test]
async fn a_killed_reader_leaves_nothing_behind() {
    const PROGRAM: &str = "TABLECAST_TEST_LINGERING_PROGRAM";
    if let Ok(program) = std::env::var(PROGRAM) {
        Store::of(&TapSource::singer("sh").args([program])).await;
        return;
    }
    let script = tap();
    script.write("body", LINGERS);
    let (path, tools) = (std::env::var_os("PATH").unwrap(), tempfile::TempDir::new().unwrap());
    for name in ["cat", "cp", "dirname", "mv", "rm", "sh", "sleep"] {
        let tool = std::env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
        std::os::unix::fs::symlink(tool.unwrap(), tools.path().join(name)).unwrap();
    }
    let mut reader = Command::new(std::env::current_exe().unwrap());
    reader.env("PATH", tools.path());
    reader.arg("a_killed_reader").env(PROGRAM, script.path("program")).stdout(Stdio::null());
    let mut reader = reader.spawn().unwrap();
    until(|| script.path("started").exists()).await;
    reader.kill().unwrap();
    reader.wait().unwrap();
    until_gone(&script).await;
}
