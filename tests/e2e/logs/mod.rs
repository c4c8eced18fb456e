//! `cdc`, on the servers of `.ci/servers.d/with_logs.sh`.

/// Makes a test of each function for each server in the list.
macro_rules! on {
    ($servers:tt: $($test:ident),+ $(,)?) => { $(on!(@each $test $servers);)+ };
    (@each $test:ident [$($name:ident: $server:ident),+]) => {
        mod $test {$(
            #[test]
            #[ignore = "needs a server with a log"]
            fn $name() {
                super::$test(crate::logs::Server::$server);
            }
        )+}
    };
}

macro_rules! on_postgres {
    ($($tests:tt)+) => { on!([postgres: Postgres, postgres18: Postgres18]: $($tests)+); };
}

macro_rules! on_mysql_and_mariadb {
    ($($tests:tt)+) => { on!([mysql: MySql, mysql80: MySql80, mariadb: MariaDb]: $($tests)+); };
}

macro_rules! on_every_server {
    ($($tests:tt)+) => {
        on!([
            postgres: Postgres, postgres18: Postgres18, mysql: MySql, mysql80: MySql80, mariadb: MariaDb
        ]: $($tests)+);
    };
}

mod every;
mod mysql;
mod options;
mod postgres;
mod projects;
mod random;
mod slots;
mod transfers;
mod tutorial;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    database::{Database, Product},
    sandbox::{Sandbox, server},
    serve::eventually,
};

const SYNC: &str = "sync ${SOURCE} ${TARGET} --name shop --cdc";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Server {
    Postgres,
    Postgres18,
    MySql,
    MySql80,
    MariaDb,
}

impl Server {
    fn product(self) -> Product {
        match self {
            Self::Postgres | Self::Postgres18 => Product::Postgres,
            Self::MySql | Self::MySql80 => Product::MySql,
            Self::MariaDb => Product::MariaDb,
        }
    }

    /// The first for Postgres, and else the second.
    fn pick<T>(self, postgres: T, mysql: T) -> T {
        if self.product() == Product::Postgres { postgres } else { mysql }
    }

    fn fact(self, name: &str) -> String {
        server(&format!("LOG_{self:?}_{name}").to_uppercase())
    }

    fn folder(self) -> PathBuf {
        Path::new(&self.fact("CA")).parent().unwrap().to_owned()
    }

    /// A log is the whole server's, so each has one test at a time.
    fn turn(self) -> MutexGuard<'static, ()> {
        static TURNS: [Mutex<()>; 5] = [const { Mutex::new(()) }; 5];
        TURNS[self as usize].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn database(self) -> Database {
        Database::on(self.product(), Some(self.fact("URL")))
    }

    /// Starts or stops it.
    fn control(self, action: &str) {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/servers"));
        script
            .args([action, "with_logs"])
            .env("TABLECAST_TEST_LOGS", format!("{self:?}").to_lowercase());
        let output = script.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn restart(self) {
        self.control("stop");
        self.control("start");
    }
}

/// A database with a log, and a target of the same product.
struct Following {
    sandbox: Sandbox,
    source: Database,
    target: Database,
    /// What follows `sync … --cdc`.
    flags: String,
    _turn: MutexGuard<'static, ()>,
}

impl Following {
    fn new(server: Server, setup: &str) -> Self {
        let (_turn, mut sandbox) = (server.turn(), Sandbox::new());
        let (source, target) = (server.database(), Database::new(server.product()));
        source.execute(setup);
        sandbox.set("SOURCE", source.url());
        sandbox.set("TARGET", target.url());
        Self { sandbox, source, target, flags: String::new(), _turn }
    }

    /// The same after its first run.
    fn started(server: Server, setup: &str) -> Self {
        Self::new(server, setup).start("")
    }

    fn start(mut self, flags: &str) -> Self {
        self.flags = flags.to_owned();
        self.sync();
        self
    }

    /// Runs a command that must end with this status, and gives all that it said.
    #[track_caller]
    fn says(&self, status: i32, arguments: &str) -> String {
        self.sandbox.says(status, arguments)
    }

    /// Syncs, and then compares the store with a plain read of the source, and the target with it.
    #[track_caller]
    fn sync(&self) -> String {
        let said = self.says(0, &format!("{SYNC} {}", self.flags));
        self.says(0, &format!("{SYNC} {} --verify --source", self.flags));
        said
    }

    /// Changes the source in a way that the log must be enough for.
    #[track_caller]
    fn follows(&self, sql: &str) {
        self.source.execute(sql);
        let said = self.sync();
        assert!(!said.contains("read again"), "{sql}\n{said}");
    }

    /// Changes the source so that the next run reads again, for this reason, and the one after doesn't.
    #[track_caller]
    fn reads_again(&self, sql: &str, why: &str) {
        self.source.execute(sql);
        let said = self.sync();
        assert!(said.contains("read again") && said.contains(why), "{sql}\n{said}");
        self.follows("select 1");
    }

    /// Requires that a query has the same rows in both databases, by their own word.
    #[track_caller]
    fn assert_same(&self, query: &str) -> Vec<String> {
        let rows = self.source.rows(query);
        assert_eq!(self.target.rows(query), rows);
        rows
    }
}

/// A table of the numbers from 1 to `count`, which is up to a million, as `n`.
fn numbers(count: u32) -> String {
    let digits = "(select 0 as d union all select 1 union all select 2 union all select 3 union all select 4 union all \
        select 5 union all select 6 union all select 7 union all select 8 union all select 9)";
    let places = 0..=(count - 1).max(1).ilog10();
    let sum: Vec<_> = places.clone().map(|at| format!("d{at}.d * {}", 10_u32.pow(at))).collect();
    let tables: Vec<_> = places.map(|at| format!("{digits} d{at}")).collect();
    let (sum, tables) = (sum.join(" + "), tables.join(", "));
    format!(
        "(select n from (select {sum} + 1 as n from {tables}) all_of_them where n <= {count}) numbers"
    )
}
