//! Real processes, killed at random moments, lose and double nothing.
//!
//! `TABLECAST_TEST_KILLS` is how many kills must land, and `TABLECAST_TEST_SEED` picks the moments.

use std::{
    collections::HashSet,
    env,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::{
    database::{Database, Product},
    sandbox::Sandbox,
};

/// At least one round in so many runs to its end, which also times a run anew.
const UNDISTURBED: u64 = 10;

/// A Postgres table `t` that changes in rounds, and the flags that `sync` needs for it.
#[derive(Clone, Copy)]
pub struct Workload {
    pub create: &'static str,
    pub flags: &'static str,
    /// The SQL of a round. It leaves that number in the column `round` of some rows.
    pub change: fn(u64) -> String,
}

/// Rows come in identical pairs, and each round starts at the value where the last one ended.
pub const APPEND: Workload = Workload {
    create: "create table t (n bigint, round int)",
    flags: "--cursor n --mode append",
    change: |round| {
        format!("insert into t select {round} * 49 + i / 2, {round} from generate_series(0, 99) i")
    },
};

pub const MIRROR: Workload = Workload {
    create: "create table t (n serial primary key, round int)",
    flags: "--mode mirror",
    change: |round| {
        format!(
            "delete from t where n % 11 = {round} % 11;
             update t set round = {round} where n % 7 = {round} % 7;
             insert into t (round) select {round} from generate_series(1, 100)"
        )
    },
};

pub fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

/// Starts a command and kills it, and says whether the kill landed. If it ended first, it must
/// have succeeded.
fn kill_after(mut command: Command, delay: Duration) -> bool {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    thread::sleep(delay);
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    let Some(code) = output.status.code() else { return true };
    assert_eq!(code, 0, "{}", String::from_utf8_lossy(&output.stderr));
    false
}

/// Changes the source, starts `sync` and kills it, again and again. The target must always equal
/// the source as it was after some round, and after a whole run as it is now.
///
/// `digests` gives those of the source and the target.
pub fn kill_repeatedly(
    sandbox: &Sandbox,
    source: &Database,
    destination: &str,
    Workload { create, flags, change }: Workload,
    digests: impl Fn() -> [String; 2],
) {
    let (wanted, seed) = (setting("TABLECAST_TEST_KILLS", 5), setting("TABLECAST_TEST_SEED", 1));
    let mut random = StdRng::seed_from_u64(seed);
    let sync = format!("sync {} {destination} --table t --name killed {flags}", source.url());
    let mut states = HashSet::new();
    let (mut round, mut next_undisturbed, mut run_time) = (0, 0, Duration::ZERO);
    let [mut kills, mut between, mut after_target] = [0_u64; 3];
    source.execute(create);
    while kills < wanted {
        source.execute(&change(round));
        let was_killed = if round == next_undisturbed {
            let start = Instant::now();
            sandbox.says(0, &sync);
            (run_time, next_undisturbed) = (start.elapsed(), round + UNDISTURBED);
            false
        } else {
            // Some runs end first, so that the kills don't all meet the same commit.
            kill_after(sandbox.command(&sync), run_time.mul_f64(random.random_range(0.0..1.3)))
        };
        let [now, target] = digests();
        states.insert(now.clone());
        let is_right = if was_killed { states.contains(&target) } else { target == now };
        assert!(is_right, "round {round} of seed {seed} left {target}, and the source has {now}");
        if was_killed {
            kills += 1;
            if target == now {
                after_target += 1;
            } else if sandbox.query("select max(round) from killed.t") == [round.to_string()] {
                between += 1;
            }
            // A whole run follows each of the last two kills: with a further change, and with none.
            if kills + 1 == wanted {
                next_undisturbed = round + 1;
            }
        }
        round += 1;
    }
    sandbox.says(0, &sync);
    let [now, target] = digests();
    assert_eq!(target, now, "seed {seed}");
    println!(
        "sync {flags}: in {round} rounds, killed {} times before the store's commit, {between} \
         between it and the target's, and {after_target} after",
        kills - between - after_target
    );
}

fn into_postgres(workload: Workload) {
    let (sandbox, source, target) = Database::pair(Product::Postgres, "");
    let digests = || [source.digest("t"), target.digest("t")];
    kill_repeatedly(&sandbox, &source, "${TARGET}", workload, digests);
}

#[test]
#[ignore = "needs Postgres"]
fn an_append_by_cursor_with_no_key() {
    into_postgres(APPEND);
}

#[test]
#[ignore = "needs Postgres"]
fn a_mirror() {
    into_postgres(MIRROR);
}
