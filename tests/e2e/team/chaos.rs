//! Three workers are killed and paused, and both servers restart, while rows keep arriving.
//!
//! `TABLECAST_TEST_CHAOS=600` makes it last that many seconds, with 100 functions instead of 12.

use std::{
    collections::HashMap,
    env, fs,
    path::Path,
    process::{Child, Command},
    thread::sleep,
    time::{Duration, Instant},
};

use itertools::Itertools;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tempfile::TempDir;

use super::STORE;
use crate::{
    sandbox::{ClosedPort, Sandbox, server},
    serve::SERVE,
};

const LEASE: Duration = Duration::from_secs(4);

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_mins(10);

/// Four functions, in which `#` is the lane's number.
const LANE: &str = r#"
[publisher.load_#]
source = { url = "in/#/*.csv", incremental = true }
tables = ["raw_#"]
every = "2s"
[table.raw_#]
keep = 2

[transformer.pass_#]
sql.log_# = 'select id from "raw_#@NEW"'
[table.log_#]
kind = "append"
keep = 2

[subscriber.mirror_#]
tables = ["raw_#"]
destination = "${TARGET}"

[subscriber.append_#]
tables = ["log_#"]
destination = "${TARGET}"
mode = "append"
"#;

/// A Postgres and a MinIO that no other test uses.
struct Servers {
    folder: TempDir,
    ports: [String; 2],
}

impl Servers {
    fn new() -> Self {
        let free = [ClosedPort::new(), ClosedPort::new()];
        let ports = free.map(|it| it.address().rsplit_once(':').unwrap().1.to_owned());
        let folder = TempDir::new().unwrap();
        // The usual servers' folder already has MinIO's program.
        let usual = Path::new(&server("POSTGRES_CA")).ancestors().nth(2).unwrap().to_owned();
        fs::create_dir(folder.path().join("minio")).unwrap();
        let programs = [usual.as_path(), folder.path()].map(|it| it.join("minio/conda"));
        std::os::unix::fs::symlink(&programs[0], &programs[1]).unwrap();
        Self { folder, ports }
    }

    /// Calls `.ci/servers`, and gives the variables that it exports.
    fn call(&self, arguments: &str) -> HashMap<String, String> {
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/servers"))
            .args(arguments.split(' '))
            .env("TABLECAST_SERVERS_DIR", self.folder.path())
            .env("TABLECAST_TEST_POSTGRES_PORT", &self.ports[0])
            .env("TABLECAST_TEST_S3_PORT", &self.ports[1])
            .output()
            .unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || std::thread::panicking(), "{complaint}");
        let words = shlex::split(&String::from_utf8_lossy(&output.stdout)).unwrap();
        let exports =
            words.iter().filter_map(|it| it.strip_prefix("TABLECAST_TEST_")?.split_once('='));
        exports.map(|(name, value)| (name.into(), value.into())).collect()
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.call("stop postgres minio");
    }
}

/// A process whose stderr goes to `log`, and which is killed when this is dropped.
struct Process(Child);

impl Process {
    fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let log = fs::File::options().create(true).append(true).open(sandbox.path("log")).unwrap();
        Self(sandbox.command(arguments).stderr(log).spawn().unwrap())
    }

    /// Starts it again if it has ended, as a service manager would.
    fn supervise(&mut self, sandbox: &Sandbox, arguments: &str) {
        if self.0.try_wait().unwrap().is_some() {
            *self = Self::start(sandbox, arguments);
        }
    }

    fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[derive(Debug, Clone, Copy)]
enum Mishap {
    Kill,
    Pause,
    Restart(&'static str),
}

/// The answer to a query, or nothing if it fails.
fn psql(url: &str, sql: &str) -> String {
    let output = Command::new("psql").args([url, "-XAtc", sql]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
#[ignore = "needs the programs of Postgres and MinIO"]
fn every_target_ends_equal_to_its_source() {
    let long = env::var("TABLECAST_TEST_CHAOS").ok().map(|it| it.parse().unwrap());
    let (lanes, length) = (if long.is_some() { 25 } else { 3 }, long.unwrap_or(25));
    let functions = (0..lanes).map(|lane| LANE.replace('#', &lane.to_string())).join("");
    let mut sandbox = Sandbox::with_project(&format!("{STORE}lease = \"{LEASE:?}\"\n{functions}"));
    let servers = Servers::new();
    let at = servers.call("start postgres minio");
    // Each delivery signs in, and in a debug build TLS and SCRAM would take most of the time.
    let rules = servers.folder.path().join("postgres/data/pg_hba.conf");
    fs::write(rules, "host all all 127.0.0.1/32 password\n").unwrap();
    let [catalog, target] =
        ["", "_target"].map(|suffix| format!("{}{suffix}?sslmode=disable", at["POSTGRES_URL"]));
    psql(&catalog, "select pg_reload_conf()");
    psql(&catalog, "create database postgres_target");
    sandbox.set("CATALOG", &catalog);
    sandbox.set("TARGET", &target);
    sandbox.set("DATA", format!("s3://{}/lake", at["S3_BUCKET"]));
    sandbox.set("AWS_ENDPOINT_URL", &at["S3_ENDPOINT"]);
    sandbox.set("AWS_ACCESS_KEY_ID", &at["S3_ACCESS_KEY_ID"]);
    sandbox.set("AWS_SECRET_ACCESS_KEY", &at["S3_SECRET_ACCESS_KEY"]);

    let mut sources = vec![Vec::new(); lanes];
    let mut arrive = |lane: usize| {
        let first = sources[lane].len();
        sources[lane].extend(first..first + 3);
        sandbox.write("arriving", format!("id\n{}\n", sources[lane][first..].iter().join("\n")));
        fs::create_dir_all(sandbox.path(&format!("in/{lane}"))).unwrap();
        let file = sandbox.path(&format!("in/{lane}/{first:06}.csv"));
        fs::rename(sandbox.path("arriving"), file).unwrap();
    };
    (0..lanes).for_each(&mut arrive);

    let mut workers = [(); 3].map(|()| Process::start(&sandbox, SERVE));
    let (mut rng, started, mut suffered) = (StdRng::seed_from_u64(9), Instant::now(), Vec::new());
    let mut gc = Process::start(&sandbox, "gc");
    let mut go_on = |workers: &mut [Process; 3], length: Duration| {
        let end = Instant::now() + length;
        while Instant::now() < end {
            arrive(rand::random_range(0..lanes));
            workers.iter_mut().for_each(|worker| worker.supervise(&sandbox, SERVE));
            gc.supervise(&sandbox, "gc");
            sleep(Duration::from_millis(200));
        }
    };
    while started.elapsed().as_secs() < length {
        let mut mishaps =
            [Mishap::Kill, Mishap::Pause, Mishap::Restart("postgres"), Mishap::Restart("minio")];
        mishaps.shuffle(&mut rng);
        for mishap in mishaps {
            go_on(&mut workers, LEASE);
            let victim = rng.random_range(0..workers.len());
            match mishap {
                Mishap::Kill => workers[victim].signal("KILL"),
                Mishap::Pause => {
                    workers[victim].signal("STOP");
                    go_on(&mut workers, LEASE * 2);
                    workers[victim].signal("CONT");
                }
                Mishap::Restart(server) => {
                    servers.call(&format!("stop {server}"));
                    go_on(&mut workers, Duration::from_secs(1));
                    servers.call(&format!("start {server}"));
                }
            }
            suffered.push(format!("{mishap:?}"));
        }
    }
    let lasted = started.elapsed();

    for (lane, source) in sources.iter().enumerate() {
        for table in ["raw", "log"] {
            let ids = format!("select string_agg(id::text, ',' order by id) from {table}_{lane}");
            let (source, mut found) = (source.iter().join(","), psql(&target, &ids));
            while source != found && source.starts_with(&found) {
                assert!(started.elapsed() < lasted + PATIENCE, "{}", sandbox.read("log"));
                workers.iter_mut().for_each(|worker| worker.supervise(&sandbox, SERVE));
                sleep(Duration::from_millis(500));
                found = psql(&target, &ids);
            }
            assert_eq!(found, source, "{table}_{lane}");
        }
    }
    let (log, settled) = (sandbox.read("log"), started.elapsed() - lasted);
    assert!(!log.contains("panicked") && !log.contains("dummy"), "{log}");
    sandbox.ok("store check");
    println!(
        "{log}{lasted:.0?} with {:?}, and {settled:.0?} to settle: {} rows, {} commits",
        suffered.iter().counts(),
        sources.concat().len(),
        psql(&catalog, "select snapshot_id from tablecast_last_snapshot"),
    );
}
