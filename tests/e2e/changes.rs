//! From Postgres to Postgres, only what changed moves: rows, tables and columns.

use crate::{
    database::Database,
    sandbox::{Sandbox, assert_transcript, printed},
};

/// Two databases, and a project that mirrors one in the other.
pub struct Mirror {
    pub source: Database,
    pub target: Database,
    pub sandbox: Sandbox,
}

impl Mirror {
    /// `options` are lines of the source's table in the project file, and any sections after it.
    pub fn new(setup: &str, options: &str) -> Self {
        let (source, target) = (Database::postgres(setup), Database::postgres(""));
        let mut sandbox = Sandbox::with_project(&format!(
            "[subscriber.write]\ntables = ['*']\ndestination = '${{TARGET}}'\n\
             [publisher.read.source]\nurl = '${{SOURCE}}'\n{options}"
        ));
        sandbox.set("SOURCE", source.url());
        sandbox.set("TARGET", target.url());
        Self { source, target, sandbox }
    }

    /// Runs statements in the source.
    pub fn change(&mut self, sql: &str) {
        self.source.execute(sql);
        self.sandbox.remark(&format!("in the source: {sql}"));
    }

    #[track_caller]
    pub fn assert_equal(&self, table: &str) {
        assert_eq!(self.target.digest(table), self.source.digest(table));
    }
}

#[test]
#[ignore = "needs Postgres"]
fn one_percent_changes_and_one_percent_moves() {
    let mut it = Mirror::new(
        "create table t (id int primary key, name text, amount numeric(12, 2));
         insert into t select n, md5(n::text), n / 7.0 from generate_series(1, 60000) n",
        "",
    );
    let sync = "sync ${SOURCE} ${TARGET} --table t --name copy";
    it.sandbox.ok(sync);
    let stored = it.sandbox.stored_bytes();
    it.target.execute(
        "create table writes (op text);
         create function note() returns trigger language plpgsql as
           'begin insert into public.writes values (tg_op); return null; end';
         create trigger note after insert or update or delete on t
           for each row execute function note()",
    );
    it.change("update t set amount = amount + 1 where id % 300 = 0");
    it.change("delete from t where id % 300 = 1");
    it.change("insert into t select -n, md5(n::text), 0 from generate_series(1, 200) n");
    it.sandbox.ok(sync);
    let grown = it.sandbox.stored_bytes();
    assert!((grown - stored) * 100 < stored * 3, "from {stored} to {grown} bytes");

    it.sandbox.ok(sync);
    it.assert_equal("t");
    let writes = it.target.rows("select op, count(*) from writes group by op order by op");
    assert_eq!(writes, ["DELETE|200", "INSERT|200", "UPDATE|200"]);
    assert_eq!(it.sandbox.stored_bytes(), grown);
    it.sandbox.ok("versions t --format csv");
    assert_transcript!(it.sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_wildcard_picks_up_a_new_table() {
    let mut it = Mirror::new(
        "create table users (id int primary key, name text, password text);
         insert into users values (1, 'Ada', 'x'), (2, 'Test', 'y');
         create table audit_log (line text);
         create view everyone as select * from users",
        "select = ['public.*']\nexclude = ['audit_*']\n\
         table.users = { columns = ['id', 'name'], filter = \"name <> 'Test'\" }",
    );
    it.sandbox.ok("run");
    assert_eq!(it.target.rows("select * from users"), ["1|Ada"]);
    it.change("create table events (n int) partition by list (n)");
    it.change("create table rest partition of events default; insert into events values (1), (2)");
    it.sandbox.ok("run");
    it.assert_equal("events");
    it.change("drop table events");
    it.sandbox.ok("run");
    assert_eq!(it.target.row("select count(*) from events"), "2");
    it.sandbox.ok("tables --format csv");
    assert_transcript!(it.sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn the_target_follows_a_change_of_schema() {
    let mut it = Mirror::new(
        "create table t (id int primary key, code varchar(3), n int, old text not null);
         insert into t values (1, 'abc', 1, 'x')",
        "",
    );
    it.sandbox.ok("run");
    it.change("alter table t add added date, alter code type varchar(5), alter n type bigint");
    it.change("insert into t values (2, 'abcde', 9007199254740993, 'y', '2026-03-01')");
    it.sandbox.ok("plan");
    it.sandbox.ok("run");
    it.assert_equal("t");

    it.change("alter table t drop old; insert into t (id) values (3)");
    it.sandbox.ok("run");
    assert_eq!(it.target.row("select old from t where id = 3"), "∅");

    let before = it.target.digest("t");
    it.change("alter table t alter n type text; insert into t (id, n) values (4, 'many')");
    it.sandbox.exits(1, "run");
    assert_eq!(it.target.digest("t"), before);
    it.target.execute("alter table t alter n type text");
    it.sandbox.remark("the target's column is altered to match");
    it.sandbox.ok("run");
    assert_eq!(it.target.row("select n from t where id = 4"), "many");
    assert_transcript!(it.sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn two_runs_at_once_write_each_row_once() {
    let it = Mirror::new("create table t as select generate_series(1, 5000) as n", "");
    let sync = "sync ${SOURCE} ${TARGET} --table t --cursor n --mode append";
    std::thread::scope(|threads| {
        for mut command in [it.sandbox.command(sync), it.sandbox.command(sync)] {
            threads.spawn(move || printed(&mut command));
        }
    });
    it.assert_equal("t");
}
