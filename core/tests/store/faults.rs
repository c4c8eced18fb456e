//! Crashes, conflicts, and stores that others have changed.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{self, Command, Stdio},
    time::Duration,
};

use futures::TryStreamExt;
use tablecast_core::{
    Error, ErrorKind, Result,
    internal::{Commit, Draft, Start, Step, TableWriter, View},
    store::{Store, TableOptions},
};

use crate::{
    fixture::{
        PRODUCER, commit, current, data_files, name, new_store, on_disk, open, read, replace, sweep,
    },
    postgres::Database,
};

/// Set in a child process, to the store that it works on.
const STORE: &str = "TABLECAST_TEST_CHILD_STORE";
const STEP: &str = "TABLECAST_TEST_CHILD_STEP";

/// Runs one test again in a process of its own.
fn child(test: &str, store: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("faults::{test}"), "--nocapture"]);
    command.env(STORE, store).current_dir(store);
    command
}

pub async fn draft(view: &View, table: &str, value: &str) -> Draft {
    let (options, read) = (TableOptions::new(), read("n int64", &[value]));
    let staged =
        TableWriter::new(view, &name(table), options.clone(), Start::Resume).write(read).await;
    staged.unwrap().draft.unwrap()
}

/// Commits `value` as two tables and as the function's progress.
async fn commit_both(store: &Store, value: &str) -> Result<()> {
    let (view, function) = (store.view().await?, name(PRODUCER));
    let drafts = vec![draft(&view, "a", value).await, draft(&view, "b", value).await];
    let mut progress = store.progress(&function).await?;
    progress.definition = Some(value.into());
    store.commit(Commit { function, progress, drafts, run: None }).await.map(drop)
}

async fn assert_both(store: &Store, value: &str) {
    assert_eq!(current(store, "a").await, [value]);
    assert_eq!(current(store, "b").await, [value]);
    assert_eq!(store.progress(&name(PRODUCER)).await.unwrap().definition.unwrap(), value);
}

pub async fn tamper(store: &Path, statement: &'static str) {
    if let Some(database) = Database::chosen() {
        return database.execute(store, statement).await;
    }
    rusqlite::Connection::open(store.join("catalog.db")).unwrap().execute_batch(statement).unwrap();
}

#[tokio::test]
async fn an_abort_leaves_the_old_versions_or_the_new() {
    if let (Ok(folder), Ok(fatal)) = (env::var(STORE), env::var(STEP)) {
        let fault =
            move |step| if format!("{step:?}") == fatal { process::abort() } else { Ok(()) };
        let store = open(folder).await.unwrap().with_fault(fault);
        return commit_both(&store, "2").await.unwrap();
    }
    for step in Step::ALL {
        let (folder, store) = on_disk().await;
        commit_both(&store, "1").await.unwrap();
        store.close().await;
        let mut child = child("an_abort_leaves_the_old_versions_or_the_new", folder.path());
        let status = child.env(STEP, format!("{step:?}")).output().unwrap().status;
        assert!(!matches!(status.code(), Some(0 | 101)), "it should abort at {step:?}");
        if Database::chosen().is_some() {
            // As when its lease has run out.
            tamper(folder.path(), "DELETE FROM tablecast_worker").await;
        }

        let (store, landed) = (open(folder.path()).await.unwrap(), step == Step::Committed);
        assert_eq!(sweep(&store).await, if landed { 0 } else { 2 }, "{step:?}");
        assert_both(&store, if landed { "2" } else { "1" }).await;
        commit_both(&store, "3").await.unwrap();
        assert_both(&store, "3").await;
    }
}

#[tokio::test]
async fn an_error_leaves_the_old_versions_or_the_new() {
    for step in Step::ALL {
        let store = new_store().await;
        commit_both(&store, "1").await.unwrap();
        let fault = move |at| if at == step { Err(Error::transient("no luck")) } else { Ok(()) };
        commit_both(&store.clone().with_fault(fault), "2").await.unwrap_err();
        assert_both(&store, if step == Step::Committed { "2" } else { "1" }).await;
    }
}

#[tokio::test]
async fn a_hold_excludes_others_and_ends_with_its_process() {
    let function = name(PRODUCER);
    if let Ok(folder) = env::var(STORE) {
        let store = match Database::chosen() {
            Some(database) => database.open(folder.as_ref(), Duration::from_secs(5)).await.unwrap(),
            None => open(folder).await.unwrap(),
        };
        let _hold = store.hold(&function, || ()).await.unwrap();
        println!("holding");
        // Its input closes if the parent dies first.
        let wait = tokio::task::spawn_blocking(|| drop(std::io::stdin().lines().next()));
        return wait.await.unwrap();
    }
    let (folder, store) = on_disk().await;
    let mut child = child("a_hold_excludes_others_and_ends_with_its_process", folder.path());
    let mut child = child.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().ends_with("holding")));
    assert!(store.try_hold(&function).await.unwrap().is_none());
    assert!(store.try_hold(&name("other")).await.unwrap().is_some());

    let hold = store.hold(&function, || child.kill().unwrap()).await.unwrap();
    assert!(!child.wait().unwrap().success());
    assert!(store.try_hold(&function).await.unwrap().is_none());
    drop(hold);
    assert!(store.try_hold(&function).await.unwrap().is_some());
}

#[tokio::test]
async fn a_commit_on_a_stale_table_is_refused_whole() {
    let store = new_store().await;
    // First when the rival creates the table, and then when it adds a version.
    for rival in ["1", "2"] {
        let view = store.view().await.unwrap();
        let drafts = vec![draft(&view, "a", "9").await, draft(&view, "b", "9").await];
        replace(&store, "b", &[rival]).await;
        assert_eq!(commit(&store, drafts).await.unwrap_err().kind(), ErrorKind::Transient);
        assert!(store.view().await.unwrap().head(&name("a")).is_none());
        assert_eq!(current(&store, "b").await, [rival]);
    }
}

#[tokio::test]
async fn a_commit_on_stale_progress_is_refused() {
    let (store, function) = (new_store().await, name(PRODUCER));
    let progress = store.progress(&function).await.unwrap();
    commit(&store, Vec::new()).await.unwrap();
    let stale = store.commit(Commit { function, progress, drafts: Vec::new(), run: None }).await;
    assert_eq!(stale.unwrap_err().kind(), ErrorKind::Transient);
}

#[tokio::test]
async fn a_newer_format_and_another_database_are_refused() {
    for (statement, complaint) in [
        ("UPDATE tablecast_format SET version = 99", "the store has format 99"),
        ("DROP TABLE tablecast_format", "not a Tablecast catalog"),
    ] {
        let (folder, _) = on_disk().await;
        tamper(folder.path(), statement).await;
        let error = open(folder.path()).await.err().unwrap();
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn a_foreign_snapshot_stops_commits() {
    let (folder, store) = on_disk().await;
    commit_both(&store, "1").await.unwrap();
    let foreign = "INSERT INTO ducklake_snapshot VALUES (2, '2026-03-01 12:00:00+00', 1, 9, 9)";
    tamper(folder.path(), foreign).await;
    let error = commit_both(&store, "2").await.unwrap_err();
    assert!(error.message().contains("another program wrote snapshot 2"), "{error}");
    assert_both(&store, "1").await;
}

#[tokio::test]
async fn a_lost_or_cut_file_is_an_error() {
    let (folder, store) = on_disk().await;
    let version = replace(&store, "a", &["1"]).await;
    let (view, file) = (store.view().await.unwrap(), data_files(folder.path()).remove(0));
    let rows = view.rows(&version).await.unwrap();
    for damage in [|file| fs::write(file, "PAR1"), fs::remove_file] {
        damage(&file).unwrap();
        let error = rows.stream().try_collect::<Vec<_>>().await.unwrap_err();
        assert!(file.ends_with(error.place().file.as_ref().unwrap()), "{error}");
    }
    tamper(folder.path(), "DELETE FROM ducklake_data_file").await;
    assert!(view.rows(&version).await.err().unwrap().message().contains("lists 0 rows"));
}
