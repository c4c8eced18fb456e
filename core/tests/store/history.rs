//! Referring to old versions, and letting go of them.

use std::time::Duration;

use tablecast_core::{
    Notices, Result, State,
    internal::{self, Commit, Effort, ManualClock, Point, Reference, Slots, Start, TableWriter},
    store::{Keep, Kind, Store, TableOptions, Version},
};

use crate::fixture::{
    PRODUCER, commit, current, data_files, head, name, new_store, on_disk, publish, read, replace,
    sweep, text,
};

const HOUR: Duration = Duration::from_secs(3600);

/// Makes five versions of `t`, on the hours from 01:00. It is then 05:00.
async fn five_versions() -> Store {
    let clock = ManualClock::new("2026-03-01T00:00:00Z".parse().unwrap());
    let store = new_store().await.with_clock(clock.clone());
    for value in ["1", "2", "3", "4", "5"] {
        clock.advance(HOUR);
        replace(&store, "t", &[value]).await;
    }
    store
}

async fn numbers(store: &Store, reference: &str) -> Result<Vec<u64>> {
    let (view, table) = (store.view().await?, name("t"));
    let versions = match reference.parse()? {
        Reference::At(point) => Vec::from_iter(view.resolve(&table, point).await?),
        Reference::Range(from, to) => view.range(&table, from, to).await?,
        other => panic!("{other} names no version"),
    };
    Ok(versions.iter().map(Version::number).collect())
}

/// Returns how many files went.
async fn gc(store: &Store, keep: Option<Keep>, needed: &[Point]) -> u64 {
    let head = head(store, "t").await;
    let oldest =
        internal::oldest_needed(&store.view().await.unwrap(), &head, keep, needed).await.unwrap();
    store.expire(&head, oldest).await.unwrap();
    sweep(store).await
}

#[tokio::test]
async fn references_find_their_versions() {
    let store = five_versions().await;
    gc(&store, Some(Keep::Versions(4)), &[]).await;
    for (reference, expected) in [
        ("HEAD", &[5][..]),
        ("HEAD^^", &[3]),
        ("HEAD~5", &[]),
        ("INITIAL", &[2]),
        ("INITIAL~2", &[4]),
        ("3", &[3]),
        ("2026-03-01T03:00:00Z", &[3]),
        ("2026-03-01T03:59:59Z", &[3]),
        ("HEAD~2..HEAD", &[3, 4, 5]),
        ("HEAD~9..3", &[2, 3]),
    ] {
        assert_eq!(numbers(&store, reference).await.unwrap(), expected, "{reference}");
    }
    for (reference, complaint) in [
        ("1", "no longer kept"),
        ("HEAD~4", "no longer kept"),
        ("6", "there is no version"),
        ("18446744073709551615", "there is no version"),
        ("2026-03-01T00:30:00Z", "there is no version"),
    ] {
        let error = numbers(&store, reference).await.unwrap_err();
        assert!(error.message().contains(complaint), "{reference}: {error}");
    }
}

#[tokio::test]
async fn gc_leaves_what_keep_and_references_need() {
    let store = five_versions().await;
    assert_eq!(gc(&store, None, &[]).await, 0);
    assert_eq!(gc(&store, Some(Keep::Versions(1)), &[Point::Head(3)]).await, 1);
    // Version 3 was the newest at 03:30.
    assert_eq!(gc(&store, Some(Keep::Age(HOUR * 3 / 2)), &[]).await, 1);
    assert_eq!(numbers(&store, "1..HEAD").await.unwrap(), [3, 4, 5]);
    assert_eq!(gc(&store, Some(Keep::Versions(0)), &[]).await, 2);
    assert_eq!(current(&store, "t").await, ["5"]);
}

#[tokio::test]
async fn gc_leaves_what_a_consumer_has_yet_to_see() {
    let store = new_store().await;
    replace(&store, "t", &["1"]).await;
    let (seen, function) = (replace(&store, "t", &["2"]).await, name("export"));
    let mut progress = store.progress(&function).await.unwrap();
    progress.positions.insert(name("t"), seen.position());
    store.commit(Commit { function, progress, drafts: Vec::new(), run: None }).await.unwrap();
    replace(&store, "t", &["3"]).await;
    let newest = replace(&store, "t", &["4"]).await;

    assert_eq!(gc(&store, Some(Keep::Versions(1)), &[]).await, 1);
    let view = store.view().await.unwrap();
    assert_eq!(text(&view.added(seen.number(), &newest).await.unwrap()).await, ["3", "4"]);
    assert!(view.added(0, &newest).await.err().unwrap().message().contains("no longer kept"));
}

#[tokio::test]
async fn gc_leaves_what_a_live_view_reads_or_has_staged() {
    let (folder, store) = on_disk().await;
    let (options, notices) = (TableOptions::new().kind(Kind::Append), Notices::default());
    for value in ["1", "2"] {
        publish(&store, "t", &options, read("n int64", &[value])).await.unwrap();
    }
    let (view, old) = (store.view().await.unwrap(), head(&store, "t").await);
    let rows = view.rows(&old).await.unwrap();
    let staged = TableWriter::new(&view, &name("u"), options.clone(), Start::Resume)
        .with_notices(&notices)
        .write(read("n int64", &["9"]))
        .await;
    assert_eq!(internal::compact(&view, &old, Effort::Thorough).await.unwrap(), 2);
    publish(&store, "t", &options, read("n int64", &["3"])).await.unwrap();

    assert_eq!(gc(&store, Some(Keep::Versions(1)), &[]).await, 0);
    assert_eq!(text(&rows).await, ["1", "2"]);
    assert_eq!(text(&view.rows(&old).await.unwrap()).await, ["1", "2"]);
    drop(view);
    assert_eq!(sweep(&store).await, 0);
    commit(&store, Vec::from_iter(staged.unwrap().draft)).await.unwrap();

    assert_eq!(gc(&store, Some(Keep::Versions(1)), &[]).await, 2);
    assert_eq!(current(&store, "u").await, ["9"]);
    store.drop_table(&head(&store, "t").await).await.unwrap();
    sweep(&store).await;
    assert_eq!(data_files(folder.path()).len(), 1);
}

#[tokio::test]
async fn a_ring_stays_small_on_disk() {
    let ((folder, store), options) = (on_disk().await, TableOptions::new().ring(3));
    for tick in 0..40 {
        let tick = tick.to_string();
        publish(&store, "t", &options, read("n int64", &[&tick])).await.unwrap();
    }
    gc(&store, None, &[]).await;
    assert_eq!(current(&store, "t").await, ["37", "38", "39"]);
    // 16 versions, of which the oldest has two earlier rows.
    assert_eq!(data_files(folder.path()).len(), 18);
}

#[tokio::test]
async fn a_rollback_rewinds_the_producers_state() {
    let (store, function) = (new_store().await, name(PRODUCER));
    let slots = |cursor: &str| Slots::from([("t".into(), Some(State::new(&cursor).unwrap()))]);
    let (options, notices) = (TableOptions::new(), Notices::default());
    let mut versions = Vec::new();
    for cursor in ["1", "2"] {
        let (view, read) = (store.view().await.unwrap(), read("n int64", &[cursor]));
        let staged = TableWriter::new(&view, &name("t"), options.clone(), Start::Resume)
            .with_notices(&notices)
            .write(read)
            .await
            .unwrap();
        let mut progress = store.progress(&function).await.unwrap();
        progress.slots = slots(cursor);
        let drafts = vec![staged.draft.unwrap().with_slots(slots(cursor))];
        let commit = Commit { function: function.clone(), progress, drafts, run: None };
        versions.extend(store.commit(commit).await.unwrap());
    }
    internal::rollback(&store.view().await.unwrap(), &versions[0]).await.unwrap();
    assert_eq!(store.progress(&function).await.unwrap().slots, slots("1"));
}
