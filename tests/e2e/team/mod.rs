//! A shared store, with real processes on Postgres and object stores.

#[cfg(unix)]
mod chaos;
mod cluster;
#[cfg(feature = "ballista")]
mod cluster_decoding;

use std::process::Stdio;

use crate::{
    commands::USERS,
    database::{Database, Product},
    object_stores,
    sandbox::{ClosedPort, Sandbox, assert_transcript},
    serve::{Running, SERVE},
};

const STORE: &str = "[store]\ncatalog = \"${CATALOG}\"\ndata = \"${DATA}\"\n";

const INBOX: &str = r#"[publisher.inbox]
source = { url = "in/*.csv", incremental = true }
tables = ["users"]
"#;

/// A project on a new shared store, whose data is in the object store of this variable.
fn shared(functions: &str, objects: &str) -> (Sandbox, Database) {
    let store = STORE.replace("DATA", objects);
    let mut sandbox = Sandbox::with_project(&format!("{store}{functions}"));
    let catalog = Database::new(Product::Postgres);
    sandbox.set("CATALOG", catalog.url());
    object_stores::sign_in(&mut sandbox);
    (sandbox, catalog)
}

#[test]
#[ignore = "needs Postgres, MinIO and Azurite"]
fn four_runs_that_start_together_leave_the_rows_once() {
    for objects in ["S3", "AZURE"] {
        let (mut sandbox, catalog) = shared(INBOX, objects);
        sandbox.write("in/a.csv", USERS);
        sandbox.ok("tables");
        assert_eq!(catalog.row("select count(*) from pg_tables where schemaname = 'public'"), "0");

        let runs = [(); 4].map(|()| sandbox.command("run").stderr(Stdio::piped()).spawn().unwrap());
        for run in runs {
            let output = run.wait_with_output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        assert_eq!(catalog.row("select count(*) from tablecast_hold"), "0");
        assert_eq!(sandbox.query("select count(*) from users"), ["3"]);
        assert_eq!(sandbox.ok("versions users --format jsonl").lines().count(), 1);
    }
}

#[test]
#[ignore = "needs Postgres and MinIO"]
fn a_schedule_fires_once_for_the_whole_group() {
    let stamps = "[generator.stamps]\nsql = \"select now() as at\"\nevery = \"1s\"\n\
                  [table.stamps]\nkind = \"append\"\n";
    let (sandbox, _catalog) = shared(stamps, "S3");
    let workers = [(); 3].map(|()| Running::start(&sandbox, SERVE));
    for worker in &workers {
        worker.says("serving 1 function");
    }
    let tail = Running::start(&sandbox, "tail stamps -n 0 --format csv");
    for _ in 0..4 {
        tail.says(",insert,");
    }
    let repeats = "select count(*) - count(distinct date_trunc('second', at)) from stamps";
    assert_eq!(sandbox.query(repeats), ["0"]);
}

#[test]
#[ignore = "needs Postgres and MinIO"]
fn a_store_is_copied_to_the_shared_form_and_back() {
    let log =
        "[subscriber.log]\ntables = [\"users\"]\ndestination = \"${TARGET}\"\nmode = \"append\"\n";
    let (mut sandbox, catalog) = shared(&format!("{INBOX}{log}"), "S3");
    let target = Database::new(Product::Sqlite);
    sandbox.set("TARGET", target.url());
    sandbox.write("in/a.csv", USERS);
    sandbox.ok("run --store laptop");
    sandbox.ok("store copy --store laptop ${CATALOG} ${S3}");
    sandbox.exits(2, "store copy --store laptop ${CATALOG} ${S3}");
    sandbox.write("in/b.csv", USERS);
    sandbox.ok("run");
    sandbox.ok("store check");
    sandbox.ok("store copy backup");
    sandbox.write("in/c.csv", USERS);
    sandbox.ok("run --store backup");
    sandbox.ok("sql --store backup 'select count(*) as n from \"users@2\"'");

    assert_eq!(target.row("select count(*) from users"), "9");
    assert!(!catalog.rows("select value from ducklake_metadata").concat().contains("dummy"));
    assert_transcript!(sandbox);
}

#[test]
fn a_damaged_store_and_a_wrong_place_are_explained() {
    let mut sandbox = Sandbox::with_project(INBOX);
    sandbox.write("in/a.csv", USERS);
    sandbox.exits(2, "store check");
    sandbox.ok("run");
    sandbox.ok("store copy backup");
    fs_err::remove_file(&sandbox.files(".tablecast/data")[0]).unwrap();
    sandbox.exits(1, "store check --format csv");
    sandbox.ok("store check --store backup");

    let closed = ClosedPort::new();
    sandbox.set("CATALOG", format!("postgres://me:hunter2@{}/lake", closed.address()));
    sandbox.exits(2, "store copy ${CATALOG}");
    for (status, store) in [
        (2, "catalog = \"${CATALOG}\""),
        (1, "catalog = \"${CATALOG}\"\ndata = \"lake\""),
        (2, "catalog = \"${CATALOG}\"\ndata = \"lake\"\nlease = \"1ms\""),
        (2, "catalog = \"mysql://me:hunter2@127.0.0.1/lake\""),
        (2, "data = { url = \"s3://lake\", regoin = \"x\" }"),
    ] {
        sandbox.write("tablecast.toml", format!("[store]\n{store}\n{INBOX}"));
        sandbox.exits(status, "run");
    }
    assert!(!sandbox.transcript().contains("hunter2"));
    assert_transcript!(sandbox);
}
