//! Random changes to awkward targets. After each delivery the server's own reading of the target
//! equals the table, or the delivery has failed and changed nothing.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tablecast_core::Content;

use crate::prelude::*;

const COLUMNS: &str = "*k text; v text; n int64";

/// A target made by hand, and values that it may take for others. The first of each always fits.
#[derive(Debug, Clone, Copy)]
struct Target {
    columns: &'static str,
    /// What follows `create table t (…)`.
    rest: &'static str,
    keys: &'static [&'static str],
    texts: &'static [&'static str],
}

const WORDS: &[&str] = &["ab", "c", "d", "e", "AB", "ab ", "áb", "abcd"];
const NUMBERS: &[&str] = &["7", "8", "9", "10", "007", "+7", "7.0", "x"];
const PLAIN: Target = Target { columns: "", rest: "", keys: WORDS, texts: WORDS };

fn targets(kind: Kind) -> Vec<Target> {
    let made = |columns, rest| Target { columns, rest, ..PLAIN };
    let mut all = vec![
        made("k varchar(3), v varchar(3), n smallint", ""),
        made("k varchar(9), v text, n int, twice bigint generated always as (n * 2) stored", ""),
        Target { columns: "k int, v text, n decimal(6)", keys: NUMBERS, ..PLAIN },
        Target { columns: "k varchar(9), v int, n varchar(5)", texts: NUMBERS, ..PLAIN },
    ];
    all.extend(match kind {
        Kind::Postgres => vec![
            made("k citext, v citext, n int", ""),
            made("k text collate blind, v text collate blind, n int", ""),
            made("k text, v text, n bigint generated always as identity", ""),
            made(
                "k text, v text, n int",
                "; create table heir () inherits (t); insert into heir select 'ab', 'its own', 0",
            ),
            made(
                "k text, v text, n int",
                "partition by list (k); create table ab partition of t for values in ('ab', 'AB');
                create table others partition of t default",
            ),
            made(
                "k text, v text, n int, touched int",
                "; create trigger touch before insert or update on t
                for each row execute function touch()",
            ),
        ],
        Kind::MySql | Kind::MariaDb => vec![
            made("k varchar(9), v varchar(9), n int", "collate utf8mb4_general_ci"),
            made("k char(3), v char(3), n int", "collate utf8mb4_bin"),
            made("k varchar(9), v enum('ab', 'c', 'd', 'e'), n int unsigned", "charset latin1"),
            made("k varchar(9), v text, n int", "partition by key (k) partitions 3"),
            made("k varchar(9), v text, n int, own int auto_increment unique", ""),
            made(
                "k varchar(9), v text, n int, touched int",
                "; create trigger touch before update on t for each row set new.touched = 1",
            ),
        ],
        Kind::Sqlite => vec![
            made("k text collate nocase, v text collate nocase, n int", ""),
            made("k text collate rtrim, v text collate rtrim, n int", ""),
            Target {
                columns: "k numeric, v numeric, n text",
                keys: NUMBERS,
                texts: NUMBERS,
                ..PLAIN
            },
            made(
                "k text, v text, n int, touched int",
                "; create trigger touch after insert on t begin update t set touched = 1; end",
            ),
        ],
    });
    all
}

const POSTGRES_SETUP: &str = "
    create extension citext;
    create collation blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    create function touch() returns trigger language plpgsql
        as 'begin new.touched = 1; return new; end'";

/// Each key's line.
type Table = BTreeMap<&'static str, String>;

/// Mostly one of the first four, so that most deliveries go through.
fn pick(random: &mut StdRng, values: &[&'static str]) -> &'static str {
    values[..if random.random_bool(0.8) { 4 } else { values.len() }].choose(random).unwrap()
}

fn change(random: &mut StdRng, target: Target, table: &Table, mode: Mode) -> Table {
    let mut table = table.clone();
    for _ in 0..3 {
        let key = pick(random, target.keys);
        // An upsert's deleted key stays in the target, where nothing says whose it was.
        if random.random_bool(0.25) && ![Mode::Append, Mode::Upsert].contains(&mode) {
            table.remove(key);
        } else if mode != Mode::Append || !table.contains_key(key) {
            let number = pick(random, &["1", "1", "1", "1", "2", "-1", "∅", "9999999"]);
            table.insert(key, format!("{key}|{}|{number}", pick(random, target.texts)));
        }
    }
    table
}

fn delivery(old: &Table, new: &Table, mode: Mode) -> TableDelivery {
    fn lines(table: &Table, is_wanted: impl Fn(&str, &String) -> bool) -> Vec<&str> {
        table.iter().filter(|(key, line)| is_wanted(key, line)).map(|it| it.1.as_str()).collect()
    }
    let inserted = lines(new, |key, _| !old.contains_key(key));
    let updated = lines(new, |key, line| old.get(key).is_some_and(|it| it != line));
    let deleted = lines(old, |key, _| !new.contains_key(key));
    table("t", COLUMNS, &lines(new, |_, _| true)).with_content(match mode {
        _ if old.is_empty() => Content::Whole,
        Mode::Replace => Content::Whole,
        Mode::Append => Content::Added(rows(&schema(COLUMNS), &inserted)),
        _ => changed(COLUMNS, [&inserted, &updated, &deleted]),
    })
}

/// A number in a column of numbers is the same number however it was spelled.
fn as_held(target: Target, line: &str) -> String {
    let cell = |(cell, values): (&str, &[&str])| match cell.parse::<f64>() {
        Ok(number) if values == NUMBERS => number.to_string(),
        _ => cell.to_owned(),
    };
    line.split('|').zip([target.keys, target.texts, &[]]).map(cell).join("|")
}

async fn a_target_equals_the_table_or_is_left_as_it_was<P: Product>() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (seed, deliveries) =
        (setting("TABLECAST_TEST_SEED", 1), setting("TABLECAST_TEST_DELIVERIES", 4));
    let (mut random, mut delivered, mut refused) = (StdRng::seed_from_u64(seed), 0, 0);
    let modes = [Mode::Mirror, Mode::Upsert, Mode::Replace, Mode::Append, Mode::History];
    let to = Warehouse::<P>::new(P::KIND.pick([POSTGRES_SETUP, "", "", ""])).await;
    let mut judge = to.db.connect().await;
    for (target, mode) in targets(P::KIND).into_iter().cartesian_product(modes) {
        let has_heir = target.rest.contains("inherits");
        let create = format!("{} {}", create::<P>(target.columns, "k", mode), target.rest);
        let create = create.replace(
            "own', 0",
            match mode {
                Mode::History => "own', 0, now()",
                _ => "own', 0",
            },
        );
        let drop = "drop table if exists heir; drop table if exists t;
            drop table if exists _tablecast_versions";
        execute(&mut judge, &format!("{drop}; {create}")).await;
        let only = if has_heir { "only" } else { "" };
        let current = if mode == Mode::History { "where valid_to is null" } else { "" };
        let (query, mut table) = (format!("select k, v, n from {only} t {current}"), Table::new());
        for _ in 0..deliveries {
            let next = change(&mut random, target, &table, mode);
            let delivery = to.delivery(mode, [delivery(&table, &next, mode)]).await;
            let outcome = to.destination.deliver(delivery.clone()).await;
            let case = format!("{mode} of {next:?} after {table:?} to {target:?}: {outcome:?}");
            match outcome {
                Ok(()) => (table, delivered) = (next, delivered + 1),
                Err(error) => {
                    assert!(matches!(error.kind(), ErrorKind::Data | ErrorKind::Config), "{case}");
                    refused += 1;
                }
            }
            let expected = table.values().map(|line| as_held(target, line)).sorted().collect_vec();
            let found = execute(&mut judge, &query).await.into_iter().sorted().collect_vec();
            assert_eq!(found, expected, "{case}");
            let said = delivery.notices().all().concat();
            assert!(!said.contains("row(s)"), "{said}: {case}");
        }
        if has_heir {
            assert_eq!(execute(&mut judge, "select k, v from heir").await, ["ab|its own"]);
        }
    }
    assert!(delivered > 2 * refused && refused > 0, "{delivered} delivered, {refused} refused");
}

on_every_database!(a_target_equals_the_table_or_is_left_as_it_was);
