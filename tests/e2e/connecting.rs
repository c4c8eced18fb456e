//! Reaching Postgres through a pooler, with `.pgpass`, and with one root of trust.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use sqlx::{Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};

use crate::{
    changes::Mirror,
    database::Database,
    sandbox::{Sandbox, server},
};

/// All that one client of a pooler can leave behind for the next.
const SESSION: &str = "
    insert into traffic values (1);
    select concat_ws(' ',
        (select string_agg(name || '=' || setting, ' ' order by name) from pg_settings
            where source = 'session' and setting <> reset_val and name <> 'application_name'),
        (select 'a statement' from pg_prepared_statements limit 1),
        (select 'a table' from pg_class where relnamespace = pg_my_temp_schema() limit 1),
        (select 'a lock' from pg_locks where locktype = 'advisory' and pid = pg_backend_pid() limit 1))";

/// Writes until it is told to stop, and finds every session as a new one is. Gives its count.
#[tokio::main(flavor = "current_thread")]
async fn another_application(url: String, stop: &AtomicBool) -> u32 {
    let options = url.parse::<PgConnectOptions>().unwrap().extra_float_digits(None);
    let (mut connection, mut count) = (PgConnection::connect_with(&options).await.unwrap(), 0);
    while !stop.load(Relaxed) {
        let left = connection.fetch_all(sqlx::raw_sql(SESSION)).await.unwrap();
        let left = left[0].get_unchecked::<String, _>(0);
        // The pooler sets these for each client, to what its driver asked for.
        let is_ours =
            |it: &&str| !it.starts_with("TimeZone=") && !it.starts_with("client_encoding=");
        assert_eq!(left.split_whitespace().find(is_ours), None, "{left}");
        count += 1;
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    count
}

/// Stops the other applications even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
#[ignore = "needs PgBouncer"]
fn a_sync_through_a_pooler_leaves_no_trace_for_its_other_clients() {
    let mut it = Mirror::new(
        "create type mood as enum ('up', 'down');
         create table t (id int primary key, at timestamptz, x float8, mood mood);
         insert into t select n, now(), n / 3.0, 'up' from generate_series(1, 2000) n",
        "",
    );
    let urls = [&it.source, &it.target].map(|database| {
        database.execute("create table traffic (n int)");
        database.url_at(&server("PGBOUNCER_URL"))
    });
    it.sandbox.set("SOURCE", &urls[0]);
    it.sandbox.set("TARGET", &urls[1]);
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let clients = urls.iter().cycle().take(4);
        let clients: Vec<_> =
            clients.map(|url| scope.spawn(|| another_application(url.clone(), &stop))).collect();
        let stopping = Stop(&stop);
        let syncs = [
            "sync ${SOURCE} ${TARGET} --table t",
            "sync ${SOURCE} ${TARGET} --table t=followed --cursor at -s sweep=true",
            "sync ${SOURCE} ${TARGET} --table t=history --mode history",
            "sync ${TARGET} ${SOURCE} --table t=back --mode replace",
        ];
        for change in [
            "",
            "update t set x = -x, at = now() where id % 7 = 0; delete from t where id % 11 = 0",
            "alter table t add column note text default 'new'",
        ] {
            it.change(change);
            for sync in syncs {
                it.sandbox.ok(sync);
            }
            let copies =
                [it.target.digest("t"), it.target.digest("followed"), it.source.digest("back")];
            assert_eq!(copies, [(); 3].map(|()| it.source.digest("t")));
        }
        it.sandbox.ok(&format!("{} --verify --source", syncs[1]));
        drop(stopping);
        for client in clients {
            assert!(client.join().unwrap() > 10);
        }
    });
}

#[test]
#[ignore = "needs Postgres"]
fn a_password_comes_from_pgpass() {
    let (database, mut sandbox) = (Database::postgres("create table t (n int)"), Sandbox::new());
    sandbox.set("SOURCE", database.url().replace(":dummy-password", ""));
    sandbox.set("HOME", sandbox.path("").display().to_string());
    sandbox.exits(1, "sync ${SOURCE} out/ --table t");
    sandbox.write(".pgpass", "other:*:*:*:wrong\n127.0.0.1:*:*:tablecast:dummy-password\n");
    fs::set_permissions(sandbox.path(".pgpass"), Permissions::from_mode(0o600)).unwrap();
    sandbox.ok("sync ${SOURCE} out/ --table t");
}

#[test]
#[ignore = "needs Postgres and MySQL"]
fn a_given_root_is_the_only_one_that_is_trusted() {
    let (database, mut sandbox) = (Database::postgres("create table t (n int)"), Sandbox::new());
    let (own, stranger) = (server("POSTGRES_CA"), server("MYSQL_CA"));
    // The system now trusts the server's authority.
    sandbox.set("SSL_CERT_FILE", &own);
    sandbox.set("SOURCE", database.url() + "?sslrootcert=system");
    sandbox.ok("sync ${SOURCE} out/ --table t");
    for (root, [read, copied]) in [(stranger, [1, 2]), (own, [0, 0])] {
        let tls = format!("?sslmode=verify-ca&sslrootcert={root}");
        sandbox.set("SOURCE", database.url() + &tls);
        sandbox.exits(read, "sync ${SOURCE} out/ --table t");
        let catalog = Database::postgres("");
        sandbox.set("CATALOG", catalog.url() + &tls);
        sandbox.exits(copied, "store copy ${CATALOG} copy/");
    }
    sandbox.set("PGSSLROOTCERT", fs::read_to_string(server("POSTGRES_CA")).unwrap());
    sandbox.set("TMPDIR", "/no/such/folder");
    sandbox.set("SOURCE", database.url() + "?sslmode=verify-full");
    sandbox.ok("sync ${SOURCE} out/ --table t --plan");
    assert_eq!(
        sandbox.transcript().matches("invalid peer certificate").count(),
        2,
        "{}",
        sandbox.transcript()
    );
}
