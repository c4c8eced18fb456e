//! The whole suite again with its catalogs in Postgres, and what only a shared store does.

use std::{env, path::Path, process::Command, sync::Arc, time::Duration};

use futures::future::try_join_all;
use object_store::memory::InMemory;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tablecast_core::{
    Address, ErrorKind, Result,
    internal::{self, Effort, Step},
    store::{CatalogAt, DataAt, Kind, Store, TableOptions},
};
use tempfile::TempDir;
use uuid::Uuid;

use crate::{
    faults::draft,
    fixture::{PRODUCER, commit, current, data_files, head, name, publish, read, replace, sweep},
    model::large::Keys,
};

/// The URL of the database in which this process keeps every catalog, if it is not to use SQLite.
const CATALOGS: &str = "TABLECAST_TEST_CATALOGS";

/// So long that a slow machine loses no lease by accident.
pub const LONG_LEASE: Duration = Duration::from_mins(5);

/// A database in which each store's folder has a schema for its catalog.
pub struct Database(String);

impl Database {
    /// The one that the suite is being run on.
    pub fn chosen() -> Option<Self> {
        env::var(CATALOGS).ok().map(Self)
    }

    /// Runs a test on an empty database.
    async fn with_new(test: impl AsyncFnOnce(&Self)) {
        let server = env::var("TABLECAST_TEST_POSTGRES_URL").expect("run `.ci/servers start`");
        let name = format!("test_{}", Uuid::new_v4().simple());
        execute(&server, format!("CREATE DATABASE {name}")).await;
        test(&Self(format!("{}/{name}", server.rsplit_once('/').unwrap().0))).await;
        execute(&server, format!("DROP DATABASE {name} WITH (FORCE)")).await;
    }

    pub fn url(&self, folder: &Path) -> String {
        format!("{}?options=-csearch_path%3D{}", self.0, schema(folder))
    }

    pub async fn execute(&self, folder: &Path, statements: &str) {
        execute(&self.url(folder), statements.into()).await;
    }

    fn catalog(&self, folder: &Path, lease: Duration) -> CatalogAt {
        CatalogAt::Postgres { url: Address::new(self.url(folder)), lease, scratch: folder.into() }
    }

    async fn create_schema(&self, folder: &Path) {
        self.execute(folder, &format!("CREATE SCHEMA IF NOT EXISTS {}", schema(folder))).await;
    }

    pub async fn open(&self, folder: &Path, lease: Duration) -> Result<Store> {
        self.create_schema(folder).await;
        Store::open_at(self.catalog(folder, lease), DataAt::Folder(folder.join("data"))).await
    }

    pub async fn with_files_in_memory(&self) -> Store {
        let name = Uuid::new_v4().simple().to_string().split_off(16);
        self.create_schema(name.as_ref()).await;
        let url = Address::new(self.url(name.as_ref()));
        let catalog = CatalogAt::Postgres { url, lease: LONG_LEASE, scratch: env::temp_dir() };
        let objects = Arc::new(InMemory::new());
        let data = DataAt::Objects { url: format!("memory://{name}"), objects };
        Store::open_at(catalog, data).await.unwrap()
    }

    /// Two workers on a new store.
    async fn pair(&self, lease: Duration) -> (TempDir, Store, Store) {
        let folder = TempDir::new().unwrap();
        let first = self.open(folder.path(), lease).await.unwrap();
        let second = self.open(folder.path(), LONG_LEASE).await.unwrap();
        (folder, first, second)
    }
}

pub fn schema(folder: &Path) -> String {
    format!("s{}", hex::encode(folder.file_name().unwrap().as_encoded_bytes()))
}

async fn execute(url: &str, statements: String) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    connection.execute(sqlx::raw_sql(AssertSqlSafe(statements))).await.unwrap();
    connection.close().await.unwrap();
}

/// Waits for another worker to renew its lease.
async fn eventually(holds: impl AsyncFn() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("it never came to pass");
}

#[tokio::test]
#[ignore = "needs Postgres, and Python with DuckDB"]
async fn passes_every_other_test() {
    Database::with_new(async |database| {
        let mut suite = Command::new(env::current_exe().unwrap());
        suite
            .args(["--include-ignored", "--skip", "postgres::", "--skip", "of_millions"])
            .env(CATALOGS, &database.0);
        let output = suite.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        let used = "DO $$ BEGIN ASSERT (SELECT count(*) > 20 FROM pg_tables
                    WHERE tablename = 'tablecast_format'); END $$";
        execute(&database.0, used.into()).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn many_start_at_once_on_an_empty_database() {
    Database::with_new(async |database| {
        let folder = TempDir::new().unwrap();
        let catalog = database.catalog(folder.path(), LONG_LEASE);
        database.create_schema(folder.path()).await;
        assert!(!catalog.exists().await.unwrap());
        let start = async |table: u8| {
            let data = DataAt::Folder(folder.path().join("data"));
            let (store, table) =
                (Store::open_at(catalog.clone(), data).await?, format!("t{table}"));
            let _hold = store.hold(&name(PRODUCER), || ()).await?;
            publish(&store, &table, &TableOptions::new(), read("n int64", &["1"])).await?;
            Result::<_>::Ok(store)
        };
        let stores = try_join_all((0..6).map(start)).await.unwrap();
        assert_eq!(stores[0].view().await.unwrap().heads().count(), 6);
        assert!(catalog.exists().await.unwrap());
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn what_began_under_a_lease_that_ended_never_commits() {
    Database::with_new(async |database| {
        let ((folder, paused, other), function) = (database.pair(LONG_LEASE).await, name(PRODUCER));
        for value in ["1", "2"] {
            let append = TableOptions::new().kind(Kind::Append);
            publish(&other, "small", &append, read("n int64", &[value])).await.unwrap();
        }
        let hold = paused.hold(&function, || ()).await.unwrap();
        let view = paused.view().await.unwrap();
        let staged = draft(&view, "t", "1").await;
        paused.confirm_hold(&function).await.unwrap();
        database.execute(folder.path(), "DELETE FROM tablecast_worker").await;

        // By now it has a new lease, which doesn't bring back the old one's hold.
        drop(paused.hold(&name("another"), || ()).await.unwrap());
        drop(other.hold(&function, || ()).await.unwrap());
        let unconfirmed = paused.confirm_hold(&function).await.unwrap_err();
        let held = commit(&paused, Vec::new()).await.unwrap_err();
        drop(hold);
        let pinned = commit(&paused, vec![staged]).await.unwrap_err();
        let compacted =
            internal::compact(&view, &head(&other, "small").await, Effort::Thorough).await;
        for error in [unconfirmed, held, pinned, compacted.unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Transient);
            assert!(error.message().contains("lost its lease"), "{error}");
        }
        let _hold = paused.hold(&function, || ()).await.unwrap();
        assert_eq!(replace(&paused, "t", &["2"]).await.number(), 1);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Postgres"]
async fn a_worker_that_stalls_in_a_commit_loses_it_and_stops_no_other() {
    Database::with_new(async |database| {
        let (_folder, stalled, other) = database.pair(Duration::from_secs(6)).await;
        let runtime = tokio::runtime::Handle::current();
        let meanwhile = other.clone();
        let stall = move |step| {
            if step == Step::Recorded {
                tokio::task::block_in_place(|| runtime.block_on(replace(&meanwhile, "t", &["2"])));
            }
            Ok(())
        };
        let staged = draft(&stalled.view().await.unwrap(), "t", "1").await;
        let error = commit(&stalled.with_fault(stall), vec![staged]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Transient, "{error}");
        assert_eq!(current(&other, "t").await, ["2"]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn gc_leaves_what_another_worker_reads_or_has_staged() {
    Database::with_new(async |database| {
        let (folder, reader, collector) = database.pair(LONG_LEASE).await;
        replace(&collector, "t", &["1"]).await;
        let view = reader.view().await.unwrap();
        let staged = draft(&view, "u", "9").await;
        let newest = replace(&collector, "t", &["2"]).await;
        let gc = async || {
            collector.expire(&newest, 2).await.unwrap();
            sweep(&collector).await;
            data_files(folder.path()).len()
        };
        // Long enough for the reader to renew its lease twice.
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_millis(500)).await;
            assert_eq!(gc().await, 3);
        }
        drop((view, staged));
        eventually(async || gc().await == 1).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_catalog_and_its_data_are_kept_together() {
    Database::with_new(async |database| {
        let ((folder, store, _), other) =
            (database.pair(LONG_LEASE).await, TempDir::new().unwrap());
        replace(&store, "t", &["1"]).await;
        database.create_schema(other.path()).await;
        for (catalog, data, complaint) in [
            (&folder, &other, "its data is at"),
            (&other, &folder, "holds another catalog's files"),
        ] {
            let catalog = database.catalog(catalog.path(), LONG_LEASE);
            let opened = Store::open_at(catalog, DataAt::Folder(data.path().join("data"))).await;
            let error = opened.err().unwrap();
            assert!(error.message().contains(complaint), "{error}");
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_reader_of_the_lake_may_read_its_inlined_deletes() {
    Database::with_new(async |database| {
        let (folder, store, _) = database.pair(LONG_LEASE).await;
        Keys::InOrder.merge(&store, &Vec::from_iter((0..3000).map(|it| (it, it))), &[]).await;
        database.execute(folder.path(), "GRANT SELECT ON ducklake_delete_file TO pg_monitor").await;
        Keys::InOrder.merge(&store, &[], &[1]).await;
        let may = "DO $$ BEGIN ASSERT has_table_privilege('pg_monitor', 'ducklake_inlined_delete_1', 'SELECT'); END $$";
        database.execute(folder.path(), may).await;
    })
    .await;
}
