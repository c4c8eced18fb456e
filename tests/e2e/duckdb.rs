//! DuckDB and ADBC from the command line. PyPI's DuckDB judges what is written.

use std::process::Command;

use crate::{
    database::Database,
    kills::{APPEND, MIRROR, Workload, kill_repeatedly},
    sandbox::{Sandbox, printed, server},
};

/// A sandbox that can load DuckDB.
pub fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("TABLECAST_DUCKDB_DRIVER", server("DUCKDB_DRIVER"));
    sandbox
}

fn python(script: &str) -> Command {
    let mut command = Command::new(server("PYTHON"));
    command.args(["-c", script]);
    command
}

/// The only row of a query on the sandbox's `w.duckdb`. It leaves a killed run's log as it is.
pub fn row(sandbox: &Sandbox, sql: &str) -> String {
    let script = "import duckdb, sys
print(*duckdb.connect(sys.argv[1], read_only=True).execute(sys.argv[2]).fetchone(), sep='|')";
    printed(python(script).arg(sandbox.path("w.duckdb")).arg(sql)).trim().to_owned()
}

#[test]
fn a_missing_driver_gets_the_command_that_installs_it() {
    let mut sandbox = Sandbox::new();
    sandbox.write("t.csv", "id\n1\n");
    let (status, _) = sandbox.run("sync t.csv duckdb://w.duckdb -d driver=none.so");
    let said = sandbox.transcript();
    assert!(status != Some(0) && said.contains("-c conda-forge libduckdb"), "{said}");
}

#[test]
#[ignore = "needs DuckDB and Python"]
fn a_file_is_both_source_and_destination() {
    let mut sandbox = sandbox();
    sandbox.write("t.csv", "id\n1\n2\n");
    sandbox.ok("sync t.csv duckdb://w.duckdb");
    sandbox.ok("sync duckdb://w.duckdb duckdb://w.duckdb -d schema=copies");
    assert_eq!(row(&sandbox, "select sum(id) from copies.t"), "3");
}

#[test]
#[ignore = "needs Postgres, DuckDB and Python"]
fn an_adbc_driver_takes_its_options_from_the_command_line() {
    let source = Database::postgres("create table t as select generate_series(1, 3) as id");
    let mut sandbox = sandbox();
    let package = printed(&mut python("import adbc_driver_postgresql as it; print(*it.__path__)"));
    let driver = format!("{}/libadbc_driver_postgresql.so", package.trim());
    sandbox.set("TABLECAST_POSTGRESQL_DRIVER", driver);
    let sync =
        format!("sync adbc://postgresql duckdb://w.duckdb -s driver_options.uri={}", source.url());
    sandbox.ok(&sync);
    assert_eq!(row(&sandbox, "select sum(id) from t"), "6");
    assert!(!sandbox.store_has("dummy-password"));

    let (status, _) = sandbox.run(&format!("{sync} -s driver_options.no.such.option=1"));
    let refusal =
        sandbox.transcript().lines().any(|it| it.starts_with('!') && it.contains("no.such.option"));
    assert!(status != Some(0) && refusal, "{}", sandbox.transcript());
}

fn into_duckdb(workload: Workload) {
    const DIGEST: &str = "select count(*), sum(n), sum(round), sum(n * round) from t";
    let (sandbox, source) = (sandbox(), Database::postgres(""));
    let digests = || [source.row(DIGEST), row(&sandbox, DIGEST)];
    kill_repeatedly(&sandbox, &source, "duckdb://w.duckdb", workload, digests);
}

#[test]
#[ignore = "needs Postgres, DuckDB and Python"]
fn kills_of_an_append_double_nothing() {
    into_duckdb(APPEND);
}

#[test]
#[ignore = "needs Postgres, DuckDB and Python"]
fn kills_of_a_mirror_lose_nothing() {
    into_duckdb(MIRROR);
}
