//! Runs that are cancelled, run out of time, or lose their process.

use serde_json::{Value, json};

use crate::{
    database::{Database, Product},
    operating::states,
    sandbox::Sandbox,
    serve::{Running, eventually},
    web::{Inbox, Site},
};

const ENDLESS: &str = r#"[generator.seed]
sql = "select 1 as n"

[transformer.slow]
sql.slow = "select max(value + n) as most from seed, generate_series(1, 1000000000000000)"

[subscriber.export]
tables = ["slow"]
destination = "out/"
"#;

fn statuses(sandbox: &Sandbox, function: &str) -> Vec<String> {
    let runs = sandbox.command(&format!("runs main/{function} --format jsonl")).output().unwrap();
    let status =
        |line| serde_json::from_str::<Value>(line).unwrap()["status"].as_str().unwrap().to_owned();
    String::from_utf8(runs.stdout).unwrap().lines().map(status).collect()
}

#[test]
fn a_run_stops_when_its_time_is_up() {
    let mut sandbox = Sandbox::with_project(ENDLESS);
    sandbox.ok("run seed --only");
    let said = sandbox.exits(1, "run slow --timeout 3s --format csv");
    assert!(said.contains("main/slow,timed_out") && said.contains("main/export,blocked"), "{said}");
    assert_eq!(states(&sandbox), "fresh, failed, held_up by main/slow");

    let _holder = Running::start(&sandbox, "run --full slow");
    eventually(|| {
        sandbox.command("run slow --timeout 50ms").output().is_ok_and(|it| {
            it.status.code() == Some(1)
                && String::from_utf8_lossy(&it.stderr).contains("waiting for")
        })
    });
}

#[test]
fn a_cancel_mends_no_failure() {
    let mut sandbox = Sandbox::with_project(ENDLESS);
    sandbox.ok("run seed --only");
    sandbox.exits(1, "run slow --timeout 3s");
    let site = Site::start(&sandbox);
    eventually(|| site.post("functions/main/slow/cancel", json!({}))["was_running"] == true);
    eventually(|| states(&sandbox).starts_with("fresh, cancelled"));
    drop(site);
    sandbox.edit("select 1", "select 2");
    sandbox.ok("run seed --only");
    assert!(states(&sandbox).starts_with("fresh, failed"));
}

#[test]
fn a_run_that_loses_its_process_is_recorded_as_interrupted() {
    let inbox = Inbox::new();
    let mut sandbox =
        Sandbox::with_project(&format!("{ENDLESS}[serve]\nwebhook = \"{}\"", inbox.url));
    let running = Running::start(&sandbox, "run");
    eventually(|| states(&sandbox).starts_with("fresh, running"));
    running.kill();
    eventually(|| statuses(&sandbox, "slow") == ["interrupted"]);
    assert_eq!(states(&sandbox), "fresh, failed, held_up by main/slow");
    sandbox.ok("run seed --only");
    assert_eq!(inbox.events(), ["failed"]);
}

#[test]
fn a_run_outlasts_a_reload_and_stays_stopped_once_it_is_cancelled() {
    let mut sandbox = Sandbox::with_project(ENDLESS);
    let site = Site::start(&sandbox);
    eventually(|| states(&sandbox).starts_with("fresh, running"));
    let started = site.function("slow")["running"]["started"].clone();
    for _ in 0..3 {
        assert!(site.post("runs", json!({ "functions": ["slow"] }))["cycle"].is_number());
    }
    sandbox.edit("[subscriber", "[generator.clock]\ntime = \"20ms\"\n[subscriber");
    site.process.says("serving 4 functions");
    assert!(started.is_string() && site.function("slow")["running"]["started"] == started);

    assert_eq!(site.post("functions/main/slow/cancel", json!({}))["was_running"], true);
    eventually(|| site.function("slow")["state"] == "cancelled");
    drop(site);
    let site = Site::start(&sandbox);
    wait_for_ticks(&site);
    assert_eq!(statuses(&sandbox, "slow"), ["cancelled"]);
    assert_eq!(site.function("slow")["state"], "cancelled");
    assert_eq!(site.function("export")["by"], "main/slow");

    site.post("functions/main/slow/pause", json!({}));
    let refusal = site.post("runs", json!({ "functions": ["slow"] }));
    assert_eq!(refusal["error"]["message"], "function `main/slow`: it is paused");
    site.post("functions/main/slow/resume", json!({}));
    site.post("runs", json!({ "functions": ["slow"] }));
    eventually(|| site.function("slow")["running"].is_object());
}

/// Lets a scheduler look at all its functions many times.
fn wait_for_ticks(site: &Site) {
    let version = || site.get("tables/main/clock")["version"]["number"].as_u64().unwrap_or(0);
    let first = version();
    eventually(|| version() > first + 20);
}

#[test]
#[ignore = "needs Postgres"]
fn a_cancelled_delivery_commits_nothing_and_no_worker_takes_it_up() {
    const PROJECT: &str = "[publisher.load]\nsource = \"t.csv\"\n[table.t]\nkey = [\"id\"]\n\
        [generator.clock]\ntime = \"20ms\"\n[subscriber.export]\ntables = [\"t\"]\ndestination = \"${TARGET}\"\n";
    const WAITING: &str =
        "select count(*) from pg_locks where not granted and relation = 't'::regclass";
    for (store, workers) in [("", 1), ("[store]\ncatalog = \"${CATALOG}\"\ndata = \"lake\"\n", 2)] {
        let mut sandbox = Sandbox::with_project(&format!("{store}{PROJECT}"));
        let [catalog, target] = [(); 2].map(|()| Database::new(Product::Postgres));
        sandbox.set("CATALOG", catalog.url());
        sandbox.set("TARGET", target.url());
        sandbox.write("t.csv", "id,v\n1,old\n");
        sandbox.ok("run");
        let sites: Vec<_> = (0..workers).map(|_| Site::start(&sandbox)).collect();
        let mut blocker = target.connect();
        blocker.try_rows("begin; lock table t in share mode").unwrap();
        sandbox.write("t.csv", "id,v\n1,new\n");
        sandbox.ok("run load --only");
        eventually(|| target.row(WAITING) == "1");

        let cancel = |site: &Site| {
            site.post("functions/main/export/cancel", json!({}))["was_running"] == true
        };
        assert_eq!(sites.iter().filter(|site| cancel(site)).count(), 1);
        eventually(|| sites.iter().all(|site| site.function("export")["state"] == "cancelled"));
        blocker.try_rows("rollback").unwrap();
        sites.iter().for_each(wait_for_ticks);
        assert_eq!(target.row("select v from t"), "old");
        assert_eq!(statuses(&sandbox, "export"), ["cancelled", "ok"]);

        sites[workers - 1].post("runs", json!({ "functions": ["export"], "wait": true }));
        assert_eq!(target.row("select v from t"), "new");
    }
}
