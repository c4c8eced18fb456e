//! What each mode hands a destination, and that faults lose and double nothing.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rand::{Rng, SeedableRng, rngs::StdRng};
use tablecast_core::{
    Error, Extent, Mode, Offer, ReadRequest, Result, Schema, Source, State, TableRead, async_trait,
    internal::Step,
    store::{Store, TableOptions},
};
use tablecast_engine::{Collection, Engine, Publisher, Selection, Settings};

use crate::fixture::*;

fn keyed(feed: &Feed) -> Collection {
    main_collection().add(feed.publisher()).table("t", TableOptions::new().key(["id"]))
}

#[tokio::test]
async fn each_mode_gets_its_own_share_of_two_versions() {
    for (mode, expected) in [
        (Mode::Mirror, "whole 2, +1 ~1 -1"),
        (Mode::Upsert, "whole 2, +1 ~1 -1"),
        (Mode::Replace, "whole 2, whole 2"),
        (Mode::Append, "added 2, added 3"),
        (Mode::History, "whole 2, +0 ~1 -1, +1 ~1 -0"),
    ] {
        let (feed, sink) = (Feed::whole(&[(1, 10), (2, 20)]), Sink::default());
        let engine = open(keyed(&feed).add(sink.subscriber(mode))).await;
        run(&engine).await;
        for rows in [vec![(1, 11)], vec![(1, 12), (3, 30)]] {
            feed.state().rows = rows;
            run(&reopen(engine.store(), keyed(&feed)).await).await;
        }
        run(&engine).await;
        assert_eq!(statuses(&run(&engine).await), "load ran, export idle");
        assert_eq!(sink.state().log.join(", "), expected, "{mode}");
    }
}

#[tokio::test]
async fn a_version_that_the_store_doesnt_know_is_replaced_or_stops_the_run() {
    for mode in [Mode::Mirror, Mode::Append] {
        let (feed, sink) = (Feed::incremental(&[(1, 10)]), Sink::default());
        let project = || main_collection().add(feed.publisher()).add(sink.subscriber(mode));
        run(&open(project()).await).await;
        let cycle = open(project()).await.run(Selection::all()).await.unwrap();
        assert_eq!(cycle.is_ok(), mode == Mode::Mirror);
        assert_eq!(sink.rows("t"), ["1,10"]);
    }
}

#[tokio::test]
async fn appending_a_snapshot_must_be_asked_for() {
    let (feed, sink) = (Feed::whole(&[(1, 10)]), Sink::default());
    let project = |each| {
        main_collection()
            .add(feed.publisher())
            .add(sink.subscriber(Mode::Append).each_version(each))
    };
    let engine = open(project(false)).await;
    assert!(failure(&engine).await.advice().unwrap().contains("each_version"));
    run(&reopen(engine.store(), project(true)).await).await;
    assert_eq!(sink.rows("t"), ["1,10", "1,10"]);
}

#[tokio::test]
async fn a_mode_that_needs_a_key_is_refused_before_anything_runs() {
    let feed = Feed::default();
    let collection = main_collection()
        .add(feed.publisher())
        .add(crate::cycles::sql("u", "select * from t"))
        .add(Sink::default().subscriber(Mode::Upsert).tables(["u"]));
    let error = open(collection).await.run(Selection::all()).await.unwrap_err();
    assert!(error.message().contains("needs a key"));
    assert_eq!(feed.state().reads, 0);
}

/// A source whose table has this key, which shows in a read and not in its offer.
struct KeyInRead(&'static [&'static str]);

#[async_trait]
impl Source for KeyInRead {
    async fn offers(&self, _: ReadRequest) -> Result<Option<Vec<Offer>>> {
        Ok(Some(vec![Offer::new("t", "the new rows")]))
    }

    async fn read(&self, _: ReadRequest) -> Result<Vec<TableRead>> {
        let rows = batch(&[(1, 10)]);
        let schema = Schema::from_arrow(rows.schema_ref())?.with_key(self.0.iter().copied())?;
        let read = TableRead::new("t", schema).with_rows(futures::stream::iter([Ok(rows)]));
        Ok(vec![read.with_extent(Extent::Additions).with_state(State::new(&1)?)])
    }
}

#[tokio::test]
async fn a_key_that_only_a_read_shows_or_that_a_query_passes_on_serves_an_upsert() {
    for (sql, expected) in [(None, "1,10"), (Some("select id, v * 2 as v from source"), "1,20")] {
        let sink = Sink::default();
        let project = |source: KeyInRead| {
            let publisher = Publisher::new(source).name("load");
            let publisher = match sql {
                Some(sql) => publisher.sql([("t", sql)]),
                None => publisher,
            };
            main_collection().add(publisher).add(sink.subscriber(Mode::Upsert))
        };
        let cycle = open(project(KeyInRead(&[]))).await.run(Selection::all()).await.unwrap();
        let error = cycle.errors().next().unwrap();
        assert!(error.message().contains("needs a key"), "{error}");
        run(&open(project(KeyInRead(&["id"]))).await).await;
        assert_eq!(sink.rows("t"), [expected]);
    }
}

#[tokio::test]
async fn faults_at_any_step_lose_and_double_nothing() {
    let sinks = [Sink::default, Sink::at_least_once];
    for (seed, (mode, sink)) in
        (1..).zip([Mode::Append, Mode::Mirror].into_iter().cartesian_product(sinks))
    {
        let mut random = StdRng::seed_from_u64(seed);
        let armed = Arc::new(Mutex::new(None::<(Step, Error)>));
        let trap = armed.clone();
        let store = Store::in_memory().await.unwrap().with_fault(move |step| {
            trap.lock()
                .unwrap()
                .take_if(|(at, _)| *at == step)
                .map_or(Ok(()), |(_, error)| Err(error))
        });
        let (feed, sink) = (Feed::incremental(&[]), sink());
        let base = if mode == Mode::Mirror {
            keyed(&feed)
        } else {
            main_collection().add(feed.publisher())
        };
        let engine =
            Engine::open(store, vec![base.add(sink.subscriber(mode))], Settings::default())
                .await
                .unwrap();
        let mut failed = 0;
        for value in 0..100 {
            feed.state().rows.push((random.random_range(0..20), value));
            match random.random_range(0..8) {
                0 => sink.state().fail_before = true,
                1 => sink.state().fail_after = true,
                2 => {
                    *armed.lock().unwrap() =
                        Some((Step::Committed, Error::transient("the answer was lost")))
                }
                step => {
                    *armed.lock().unwrap() = Some((Step::ALL[step - 3], Error::config("killed")))
                }
            }
            failed += engine.run(Selection::all()).await.unwrap().errors().count();
        }
        sink.state().fail_before = false;
        sink.state().fail_after = false;
        run(&engine).await;

        let rows = feed.state().rows.clone();
        let kept = rows
            .iter()
            .rev()
            .unique_by(|(id, value)| if mode == Mode::Mirror { id } else { value });
        let expected = kept.map(|(id, value)| format!("{id},{value}")).sorted().collect_vec();
        assert_eq!(sink.rows("t").into_iter().sorted().collect_vec(), expected);
        assert!(failed > 50, "only {failed} runs failed");
    }
}

#[tokio::test]
async fn an_attempt_is_finished_before_a_later_version_is_sent() {
    let (feed, sink) = (Feed::whole(&[(1, 10)]), Sink::at_least_once());
    let engine = open(keyed(&feed).add(sink.subscriber(Mode::Mirror))).await;
    run(&engine).await;
    (feed.state().rows, sink.state().fail_after) = (vec![(1, 10), (7, 70)], true);
    failure(&engine).await;
    feed.state().rows = vec![(1, 10)];
    run(&engine).await;
    assert_eq!(sink.rows("t"), ["1,10"]);
    assert_eq!(sink.state().log.join(", "), "whole 1, +1 ~0 -0, +1 ~0 -0, +0 ~0 -1");
}

#[tokio::test]
async fn an_attempt_that_is_always_refused_gives_way_to_the_version_that_mends_it() {
    let (feed, sink) = (Feed::whole(&[(1, 10)]), Sink::at_least_once());
    let engine = open(keyed(&feed).add(sink.subscriber(Mode::Mirror))).await;
    run(&engine).await;
    (feed.state().rows, sink.state().poison) = (vec![(1, 666)], Some("666"));
    failure(&engine).await;
    failure(&engine).await;
    feed.state().rows = vec![(1, 11)];
    run(&engine).await;
    assert_eq!(sink.rows("t"), ["1,11"]);
}

#[tokio::test]
async fn what_was_delivered_is_apart_from_what_triggered() {
    let (feed, sink) = (Feed::whole(&[]), Sink::at_least_once());
    let engine = open(keyed(&feed).add(sink.subscriber(Mode::Mirror).tables(["t@HEAD~1"]))).await;
    for value in 1..=4 {
        feed.state().rows = vec![(1, value)];
        run(&engine).await;
        assert_eq!(sink.rows("t"), Vec::from_iter((value > 1).then(|| format!("1,{}", value - 1))));
    }

    let sink = Sink::at_least_once();
    let project = |tables: &[&str], reads: &str| {
        let export = sink.subscriber(Mode::Mirror).tables(tables.to_vec()).trigger_by(["b"]);
        let copy = crate::cycles::sql("copy", reads).trigger_by(["b"]);
        keyed(&feed).add(crate::cycles::sql("b", "select * from t")).add(export).add(copy)
    };
    let engine = open(project(&["t"], "select * from t")).await;
    run(&engine).await;
    let engine = reopen(engine.store(), project(&["t", "b"], "select * from \"b@NEW\"")).await;
    engine.run(Selection::of(["copy"])).await.unwrap();
    assert_eq!(select(&engine, "from copy").await, "1,4");
    engine.run(Selection::downstream_of("b".parse().unwrap())).await.unwrap();
    assert_eq!(sink.rows("b"), ["1,4"]);
}

#[tokio::test]
async fn another_stores_target_is_taken_over_with_a_notice_or_refused() {
    let (feed, sink) = (Feed::whole(&[(1, 10)]), Sink::default());
    let export = || sink.subscriber(Mode::Mirror);
    run(&open(keyed(&feed).add(export())).await).await;
    feed.state().rows = vec![(2, 20)];
    let error = failure(&open(keyed(&feed).add(export().adopt(false))).await).await;
    assert!(error.message().contains("this store doesn't know"), "{error}");
    assert_eq!(sink.rows("t"), ["1,10"]);
    let engine = open(keyed(&feed).add(export())).await;
    run(&engine).await;
    let (_, latest) = engine.store().runs(None, 1).await.unwrap().remove(0);
    assert!(latest.notices.concat().contains("it is taken over"), "{latest:?}");
    assert_eq!(sink.rows("t"), ["2,20"]);
}

#[tokio::test]
async fn an_address_that_never_answered_leaves_the_record_of_the_one_before() {
    let (feed, sink) = (Feed::incremental(&[(1, 10)]), Sink::at_least_once());
    let engine =
        open(main_collection().add(feed.publisher()).add(sink.subscriber(Mode::Append))).await;
    run(&engine).await;
    feed.state().rows.push((2, 20));
    for typo in ["one", "another"] {
        sink.state().address = typo;
        sink.state().fail_before = true;
        failure(&engine).await;
    }
    sink.state().address = "";
    run(&engine).await;
    assert_eq!(sink.rows("t"), ["1,10", "2,20"]);
}
