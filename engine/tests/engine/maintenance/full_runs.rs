//! When a table is computed in full, what is said of that, and that checks and errors are the same.

use itertools::Itertools;
use tablecast_core::{
    Name,
    store::{Kind, Store, TableOptions},
};
use tablecast_engine::{Check, Engine, OnFailure, Publisher, Selection, Settings};

use super::{bag, how, model, project, run_of};
use crate::fixture::{Feed, failure, main_collection, open, reopen, run, select};

const OBSTACLES: [(&str, &[&str], &str); 7] = [
    ("select id, v from t", &[], "it has no key; give the table a `key`"),
    ("select id, now() as at from t", &["id"], "it calls `now()`"),
    ("select id, current_date as day from t", &["id"], "it calls `current_date()`"),
    ("select id from t where random() < 2", &["id"], "it calls `random()`"),
    ("select id from t order by v limit 1", &["id"], "it has a `limit`"),
    ("select id, rank() over (order by v) from t", &["id"], "a window spans all its rows"),
    ("select id from \"t@CHANGES\"", &["id"], "it reads `t@CHANGES`"),
];

/// These don't show in a query's text alone.
const DEEPER_OBSTACLES: [(&str, &[&str], &str); 5] = [
    (
        "select distinct on (v) v, id from t order by v",
        &["v"],
        "a `distinct on` or a `first_value`",
    ),
    ("select v, array_agg(id) from t group by v", &["v"], "`array_agg` depends on the order"),
    ("select v, count(*) from t group by rollup (v)", &[], "it has grouping sets"),
    (
        "select id, last_value(id) over (partition by v order by v) as last from t",
        &["id"],
        "`last_value` depends on the order",
    ),
    (
        "select id, row_number() over (partition by v) as place from t",
        &["id"],
        "`row_number` depends on the order",
    ),
];

async fn steps(engine: &Engine) -> Vec<String> {
    let plan = engine.plan(Selection::all()).await.unwrap();
    plan.into_iter().find(|it| it.function.bare() == "m").unwrap().steps
}

#[tokio::test]
async fn an_obstacle_is_named_by_the_plan_and_the_run_and_can_be_an_error() {
    for (place, (sql, key, why)) in OBSTACLES.into_iter().chain(DEEPER_OBSTACLES).enumerate() {
        let (feed, store) = (Feed::whole(&[(1, 10), (2, 20)]), Store::in_memory().await.unwrap());
        let insist = || {
            let insisting = project(&feed, model(sql).incremental(true), key);
            Engine::open(store.clone(), vec![insisting], Settings::default())
        };
        let error = match insist().await {
            Ok(engine) if place >= OBSTACLES.len() => failure(&engine).await,
            opened => opened.err().expect(sql),
        };
        assert!(error.to_string().contains(why), "{sql}: {error}");

        let engine = reopen(&store, project(&feed, model(sql), key)).await;
        run(&engine).await;
        feed.state().rows.push((3, 20));
        assert!(steps(&engine).await[0].contains(&format!("in full, since {why}")), "{sql}");
        assert!(how(&run(&engine).await).starts_with(why), "{sql}");
        assert!(insist().await.err().expect(sql).to_string().contains(why), "{sql}");
    }
}

#[tokio::test]
async fn a_windows_sum_of_floats_is_passed_on_but_decides_nothing() {
    let summed = "(select id, v, sum(id::float8) over (partition by id) as s from t) u";
    for (sql, key, is_followed) in [
        ("select id, s * 2 as s from $", "id", true),
        ("select id from $ where s > 1", "id", false),
        ("select s from $", "s", false),
        ("select s, row_number() over (partition by v order by v) as n from $", "n", false),
    ] {
        let (feed, sql) = (Feed::whole(&[(1, 7), (2, 7)]), sql.replace('$', summed));
        let engine = open(project(&feed, model(&sql), &[key])).await;
        run(&engine).await;
        feed.state().rows[0].0 = 3;
        let expected =
            if is_followed { "incremental" } else { "it goes by a window's sum of floats" };
        assert!(how(&run(&engine).await).starts_with(expected), "{sql}");
        assert_eq!(bag(&engine, "select * from m").await, bag(&engine, &sql).await);
        // Its inputs' types have a say, so the project must load for those to be mended.
        reopen(engine.store(), project(&feed, model(&sql).incremental(true), &[key])).await;
    }
}

#[tokio::test]
async fn a_subquerys_value_is_a_constant_until_it_changes() {
    let sql = "select id from t where id not in (select nullif(v, 0) from t)";
    let feed = Feed::whole(&[(1, 2), (2, 5)]);
    let engine = open(project(&feed, model(sql).incremental(true), &["id"])).await;
    run(&engine).await;
    feed.state().rows.push((3, 1));
    assert_eq!(how(&run(&engine).await), "incremental");
    assert_eq!(select(&engine, "select * from m").await, "3");
    feed.state().rows.push((4, 0));
    assert!(how(&run(&engine).await).starts_with("all its rows depend on a subquery's one value"));
    assert_eq!(select(&engine, "select * from m").await, "");
}

#[tokio::test]
async fn groups_that_another_function_has_made_anew_are_not_built_on() {
    let (feed, store) = (Feed::whole(&[(1, 10)]), Store::in_memory().await.unwrap());
    let named = async |name| {
        let function = model("select sum(v) as v from t").name(name);
        let project = main_collection().add(feed.publisher()).add(function);
        reopen(&store, project.table("t", TableOptions::new().key(["id"]))).await
    };
    run(&named("m").await).await;
    let renamed = named("other").await;
    run(&renamed).await;
    renamed.drop_table(&"m".parse().unwrap()).await.unwrap();
    renamed.gc().await.unwrap();
    feed.state().rows.push((2, 5));
    run(&renamed).await;
    let engine = named("m").await;
    run(&engine).await;
    assert_eq!(select(&engine, "select * from m").await, "15");
}

#[tokio::test]
async fn a_run_is_in_full_when_it_has_nothing_to_build_on() {
    let (feed, store) = (Feed::whole(&[(1, 10)]), Store::in_memory().await.unwrap());
    let sql = "select v, count(*) as n from t group by v";
    let mut engine = reopen(&store, project(&feed, model(sql).incremental(true), &["v"])).await;
    let next = async |engine: &Engine| {
        let id = feed.state().rows.len() as i64 + 1;
        feed.state().rows.push((id, id % 2));
        let way = how(&run(engine).await).to_owned();
        assert_eq!(bag(engine, "select * from m").await, bag(engine, sql).await);
        way
    };
    assert_eq!(next(&engine).await, "this is its first run");
    assert_eq!(steps(&engine).await, ["compute `main/m` incrementally, unless much has changed"]);
    assert_eq!(next(&engine).await, "incremental");
    engine.rollback(&engine.version("m@1").await.unwrap()).await.unwrap();
    assert_eq!(next(&engine).await, "it was rolled back");
    assert_eq!(next(&engine).await, "incremental");
    let asked = engine.run(Selection::of(["m"]).full(true)).await.unwrap();
    assert_eq!(how(&asked), "that was asked for");

    engine = reopen(&store, project(&feed, model(sql).incremental(false), &["v"])).await;
    assert_eq!(next(&engine).await, "`incremental` is false");
    engine = reopen(&store, project(&feed, model(sql), &["v"])).await;
    assert_eq!(next(&engine).await, "its last run left nothing that this one can build on");
    engine = reopen(&store, project(&feed, model(&format!("{sql} having true")), &["v"])).await;
    assert_eq!(next(&engine).await, "its definition has changed");
    assert_eq!(next(&engine).await, "incremental");
}

#[tokio::test]
async fn a_key_that_comes_twice_or_is_null_fails_as_in_a_full_run() {
    let sql = "select id, nullif(v, 0) as v from t";
    for (added, message) in [
        (&[(3, 10)][..], "the key (v) = (10) comes twice"),
        (&[(3, 30), (4, 30)], "the key (v) = (30) comes twice"),
        (&[(3, 0)], "the key is NULL"),
    ] {
        let feed = Feed::whole(&[(1, 10), (2, 20)]);
        let engine = open(project(&feed, model(sql), &["v"])).await;
        run(&engine).await;
        feed.state().rows.extend(added);
        assert_eq!(failure(&engine).await.message(), message);
        feed.state().rows = vec![(1, 20), (2, 10)];
        assert_eq!(how(&run(&engine).await), "incremental");
        assert_eq!(bag(&engine, "select * from m").await, "1,20 2,10");
    }
}

#[tokio::test]
async fn checks_say_what_they_would_in_a_full_run() {
    let checks = || {
        let references = Check::references(["v"], "parent", ["id"]);
        [Check::unique(["v"]), Check::condition("v < 3"), Check::accepted("v", [1, 2]), references]
    };
    let rounds: [(&[_], &[_]); 6] = [
        (&[(1, 1), (2, 2)], &[(1, 0), (2, 0)]),
        (&[(1, 1), (2, 2), (3, 3), (4, 1)], &[(1, 0), (2, 0)]),
        (&[(1, 1), (2, 2), (3, 3), (4, 1), (5, 2)], &[(1, 0), (2, 0)]),
        (&[(1, 1), (2, 2)], &[(1, 0), (2, 0)]),
        (&[(1, 1), (2, 2), (100, 2)], &[(1, 0)]),
        (&[(1, 1), (2, 2), (9, 1)], &[(1, 0)]),
    ];
    let policies = [OnFailure::Fail, OnFailure::Warn, OnFailure::Quarantine];
    for (check, on_failure) in checks().into_iter().cartesian_product(policies) {
        let mut stories = [Vec::new(), Vec::new()];
        for (story, incremental) in stories.iter_mut().zip([None, Some(false)]) {
            let (feed, parent) = (Feed::whole(&[]), Feed::whole(&[]));
            let transformer = model("select * from t where id < 100");
            let transformer =
                incremental.into_iter().fold(transformer, |it, by| it.incremental(by));
            let project = project(&feed, transformer, &["id"])
                .add(Publisher::new(parent.clone()).name("parents").tables(["parent"]))
                .check("m", check.clone().on_failure(on_failure));
            let (engine, mut followed) = (open(project).await, 0);
            for (rows, parents) in rounds {
                (feed.state().rows, parent.state().rows) = (rows.to_vec(), parents.to_vec());
                let cycle = engine.run(Selection::all()).await.unwrap();
                let error = cycle.errors().next().map(ToString::to_string);
                followed += usize::from(error.is_none() && how(&cycle) == "incremental");
                story.push(error.unwrap_or_else(|| run_of(&cycle).notices.join("; ")));
                story.push(bag(&engine, "select * from m").await);
                if on_failure == OnFailure::Quarantine {
                    story.push(select(&engine, "select count(*) from m_quarantine").await);
                }
            }
            assert_eq!(followed > 0, incremental.is_none() && on_failure != OnFailure::Quarantine);
        }
        assert_eq!(stories[0], stories[1], "{check:?}, {on_failure:?}");
    }
}

#[tokio::test]
async fn a_table_of_any_kind_is_written_from_its_groups() {
    let feed = Feed::incremental(&[(1, 10)]);
    let project =
        main_collection().add(feed.publisher()).add(model("select sum(v) from t").name("m"));
    let engine = open(project.table("m", TableOptions::new().kind(Kind::Append))).await;
    run(&engine).await;
    feed.state().rows.push((2, 5));
    assert_eq!(how(&run(&engine).await), "incremental");
    assert_eq!(select(&engine, "select * from m").await, "10 15");
}

#[tokio::test]
async fn groups_are_unlisted_and_go_when_nothing_builds_on_them() {
    let (feed, store) = (Feed::whole(&[(1, 10)]), Store::in_memory().await.unwrap());
    let tables = async || {
        let view = store.view().await.unwrap();
        (view.heads().count(), view.all_heads().count())
    };
    let nested = "select n, count(*) from (select count(*) as n from t group by v) u group by n";
    let engine = reopen(&store, project(&feed, model(nested), &["n"])).await;
    assert_eq!(run_of(&run(&engine).await).tables, ["m".parse::<Name>().unwrap()]);
    engine.gc().await.unwrap();
    assert_eq!(tables().await, (2, 4));

    let engine = reopen(&store, project(&feed, model("select count(*) as n from t"), &["n"])).await;
    run(&engine).await;
    engine.gc().await.unwrap();
    assert_eq!(tables().await, (2, 3));
    feed.state().rows.push((2, 5));
    assert_eq!(how(&run(&engine).await), "incremental");
    engine.drop_table(&"m".parse().unwrap()).await.unwrap();
    engine.gc().await.unwrap();
    assert_eq!(tables().await, (1, 1));
}

#[tokio::test]
async fn ties_are_settled_whatever_order_the_rows_come_in() {
    for rows in [[(1, 7), (2, 7), (3, 7)], [(3, 7), (1, 7), (2, 7)]] {
        let engine = open(main_collection().add(Feed::whole(&rows).publisher())).await;
        run(&engine).await;
        let numbered = "select id, row_number() over (partition by v order by v), \
                        rank() over (partition by v order by v) from t";
        assert_eq!(bag(&engine, numbered).await, "1,1,1 2,2,1 3,3,1");
        assert_eq!(select(&engine, "select distinct on (v) id from t order by v, -v").await, "1");
        let joined = "select string_agg(id::text, '' order by v) from t";
        assert_eq!(select(&engine, joined).await, "123");
    }
}
