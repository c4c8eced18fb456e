//! A real Singer tap's later runs read only what is new, and a kill in the middle loses nothing.

use std::{process::Stdio, thread, time::Instant};

use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::{
    database::Database,
    kills::setting,
    sandbox::{Sandbox, server},
};

const PROJECT: &str = r#"
[publisher.shop]
tables = ["orders"]

[publisher.shop.source]
url = "singer://${TAP}"
select = ["public-orders"]
table.public-orders.cursor = "seq"
config = { sqlalchemy_url = { env = "SOURCE" }, filter_schemas = ["public"] }
"#;

/// Adds 100 rows, and updates one.
const CHANGE: &str = "
    insert into orders (total) select i / 7.0 from generate_series(1, 100) i;
    update orders set total = total + 1, seq = default where id = 1";

const ROWS: &str = "select id || ' ' || seq || ' ' || total::text from orders order by id";

#[test]
#[ignore = "needs Postgres and tap-postgres"]
fn a_tap_reads_only_what_is_new_and_a_kill_loses_nothing() {
    let source = Database::postgres(
        "create table orders (id serial primary key, seq serial, total numeric)",
    );
    let mut sandbox = Sandbox::with_project(PROJECT);
    sandbox.set("TAP", server("TAP_POSTGRES"));
    sandbox
        .write(".env", format!("SOURCE={}", source.url().replacen("postgres:", "postgresql:", 1)));
    sandbox.set("DO_NOT_TRACK", "1");
    source.execute(CHANGE);
    sandbox.ok("run");

    source.execute(CHANGE);
    let start = Instant::now();
    sandbox.ok("run");
    let run_time = start.elapsed();
    assert_eq!(sandbox.query(ROWS), source.rows(ROWS));
    // The tap sends the row at its bookmark again, unless that has changed too.
    let runs = sandbox.ok("runs --format jsonl");
    assert!(runs.contains(r#""rows_read":101"#), "{runs}");

    let mut random = StdRng::seed_from_u64(setting("TABLECAST_TEST_SEED", 1));
    let mut kills = 0;
    while kills < setting("TABLECAST_TEST_KILLS", 3) {
        let before = sandbox.query(ROWS);
        source.execute(CHANGE);
        let mut child = sandbox.command("run").stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(run_time.mul_f64(random.random_range(0.4..1.0)));
        child.kill().unwrap();
        let code = child.wait().unwrap().code();
        assert!(matches!(code, None | Some(0)), "{code:?}");
        kills += u64::from(code.is_none());
        assert!([before, source.rows(ROWS)].contains(&sandbox.query(ROWS)));
    }
    sandbox.ok("run");
    assert_eq!(sandbox.query(ROWS), source.rows(ROWS));
    assert!(!sandbox.store_has("dummy-password"));
}
