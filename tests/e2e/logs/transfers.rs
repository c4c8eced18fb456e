//! Money moves between accounts in two tables, while Tablecast is killed and both servers restart.
//!
//! `TABLECAST_TEST_KILLS` is how many kills there are, and `TABLECAST_TEST_SEED` picks their moments.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{Following, SYNC, Server, numbers};
use crate::{
    database::{Database, Session},
    kills::setting,
    serve::Running,
};

/// Both are 0 in every state that the source has. `fees` has no key.
const BALANCE: &str = "select
    (select sum(balance) from checking) + (select sum(balance) from savings) + (select coalesce(sum(amount), 0) from fees),
    (select sum(balance) from savings) - (select coalesce(sum(amount), 0) from transfers)";

/// Calls `work` again and again, on a new connection whenever it fails.
fn keep_at(
    database: &Database,
    server: Server,
    is_done: &AtomicBool,
    mut work: impl FnMut(&mut Session) -> bool,
) {
    while !is_done.load(Relaxed) {
        if let Ok(mut session) = Session::open(server.product(), &database.url()) {
            while !is_done.load(Relaxed) && work(&mut session) {
                thread::sleep(Duration::from_millis(10));
            }
        }
        thread::sleep(Duration::from_millis(100));
    }
}

fn every_state_of_the_target_balances(server: Server) {
    let (kills, seed) = (setting("TABLECAST_TEST_KILLS", 6), setting("TABLECAST_TEST_SEED", 1));
    let (other, accounts) = (server.pick(Server::MariaDb, Server::Postgres), numbers(50));
    // In one order, so that two tests never wait for each other.
    let _earlier = (other < server).then(|| other.turn());
    let mut it = Following::new(server, &format!(
        "create table checking (id int primary key, balance int); insert into checking select n, 0 from {accounts};
         create table savings (id int primary key, balance int); insert into savings select n, 0 from {accounts};
         create table transfers (id bigint primary key, amount int); create table fees (amount int); {}",
        server.pick("alter table fees replica identity full", "do 1")
    ));
    let _later = (other > server).then(|| other.turn());
    let target = other.database();
    it.sandbox.set("TARGET", target.url());
    let it = it.start("");
    let (is_done, ids, looks) = (AtomicBool::new(false), AtomicU64::new(0), AtomicU64::new(0));
    let (mut said, mut random) = (Vec::new(), StdRng::seed_from_u64(seed));
    thread::scope(|scope| {
        let (source, is_done, ids) = (&it.source, &is_done, &ids);
        for writer in 1..=2 {
            let mut random = StdRng::seed_from_u64(seed + writer);
            scope.spawn(move || keep_at(source, server, is_done, |session| {
                let [from, to, amount] = [(); 3].map(|()| random.random_range(1..=50));
                let id = ids.fetch_add(1, Relaxed);
                session.try_rows(&format!(
                    "begin; update checking set balance = balance - {amount} - 1 where id = {from};
                     update savings set balance = balance + {amount} where id = {to};
                     insert into transfers values ({id}, {amount}); insert into fees values (1); commit"
                )).is_ok()
            }));
        }
        scope.spawn(|| {
            keep_at(&target, other, is_done, |session| {
                let Ok(rows) = session.try_rows(BALANCE) else { return false };
                assert_eq!(rows, ["0|0"], "with the seed {seed}");
                looks.fetch_add(1, Relaxed);
                true
            })
        });
        for kill in 0..kills {
            let following = Running::start(&it.sandbox, &format!("{SYNC} --follow"));
            thread::sleep(Duration::from_millis(random.random_range(0..600)));
            match kill % 50 {
                2 => server.restart(),
                4 => other.restart(),
                _ => {}
            }
            thread::sleep(Duration::from_millis(random.random_range(0..300)));
            said.extend(following.kill());
        }
        is_done.store(true, Relaxed);
    });
    it.follows("select 1");
    assert!(said.iter().all(|line| !line.contains("read again")), "{said:#?}");
    for table in ["checking", "savings", "transfers", "fees"] {
        let query = format!("select * from {table} order by 1");
        assert_eq!(target.rows(&query), it.source.rows(&query));
    }
    let versions = it.says(0, "versions shop/transfers --format jsonl").lines().count();
    assert!(versions > 2 && looks.load(Relaxed) > 0);
    println!(
        "{server:?}: {kills} kills, {ids:?} transfers, {versions} versions, {looks:?} looks at the target"
    );
}

on_every_server!(every_state_of_the_target_balances);
