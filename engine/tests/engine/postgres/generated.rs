//! Generated queries. `TABLECAST_TEST_QUERIES` sets how many, and `TABLECAST_TEST_SEED` which.

use super::{grammar::Grammar, judge::with_judge, tally::Tally};

const MOST_PERCENT_REFUSED: f64 = 3.;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
#[ignore = "needs Postgres"]
fn generated_queries_get_the_same_answer_and_are_seldom_refused() {
    let (count, seed) =
        (setting("TABLECAST_TEST_QUERIES", 1500), setting("TABLECAST_TEST_SEED", 1));
    let (grammar, mut tally) = (Grammar::read(), Tally::default());
    let queries = (0..count).map(|number| grammar.query(seed, number));
    with_judge(async |judge| judge.judge_all(queries, |sql, it| tally.note(sql, it)).await);
    println!("{tally}, of {count} queries with the seed {seed}");
    tally.require_no_fault();
    assert!(tally.percent_refused() < MOST_PERCENT_REFUSED, "too many queries are refused");
}
