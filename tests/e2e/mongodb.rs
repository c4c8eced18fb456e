//! Tables go from Postgres to MongoDB and back.

use mongodb::{
    Client,
    bson::{Document, doc},
};
use tokio::runtime::Runtime;

use crate::{
    database::Database,
    kills::{APPEND, MIRROR, Workload, kill_repeatedly},
    sandbox::{Sandbox, server},
};

/// Two Postgres databases, with one of MongoDB's between them that is dropped with this value.
pub struct Detour {
    pub source: Database,
    pub target: Database,
    sandbox: Sandbox,
    between: mongodb::Database,
    runtime: Runtime,
}

impl Detour {
    pub fn new(source: Database) -> Self {
        let (mut sandbox, target) = (Sandbox::new(), Database::postgres(""));
        let url = server("MONGODB_URL").replace("/tablecast?", &format!("/{}?", source.name));
        let runtime = Runtime::new().unwrap();
        let between = runtime.block_on(Client::with_uri_str(&url)).unwrap().database(&source.name);
        sandbox.set("SOURCE", source.url());
        sandbox.set("BETWEEN", url);
        sandbox.set("TARGET", target.url());
        Self { source, target, sandbox, between, runtime }
    }

    pub fn there(&self, flags: &str) {
        self.sandbox.says(0, &format!("sync ${{SOURCE}} ${{BETWEEN}} {flags}"));
    }

    pub fn back(&self, flags: &str) {
        self.sandbox.says(0, &format!("sync ${{BETWEEN}} ${{TARGET}} {flags}"));
    }

    fn run(&self, command: Document) {
        self.runtime.block_on(self.between.run_command(command).into_future()).unwrap();
    }
}

impl Drop for Detour {
    fn drop(&mut self) {
        _ = self.runtime.block_on(self.between.drop().into_future());
    }
}

/// The collection is read back into Postgres after each round.
fn into_mongodb(workload: Workload) {
    let it = Detour::new(Database::postgres(""));
    kill_repeatedly(&it.sandbox, &it.source, "${BETWEEN}", workload, || {
        it.back("");
        [it.source.digest("t"), it.target.digest("t")]
    });
}

#[test]
#[ignore = "needs Postgres and MongoDB"]
fn kills_of_a_mirror() {
    into_mongodb(MIRROR);
}

#[test]
#[ignore = "needs Postgres and MongoDB"]
fn kills_of_an_append() {
    into_mongodb(APPEND);
}

#[test]
#[ignore = "needs Postgres and MongoDB"]
fn kills_of_an_upsert_that_is_too_large_for_a_transaction() {
    into_mongodb(Workload {
        create: "create table t (id int primary key, body text, round int)",
        flags: "--mode upsert",
        change: |round| {
            format!(
                "insert into t select i, repeat('{round:08}', 125000), {round}
                 from generate_series(1, 10) i
                 on conflict (id) do update set body = excluded.body, round = excluded.round"
            )
        },
    });
}

#[test]
#[ignore = "needs Postgres and MongoDB"]
fn a_change_stream_keeps_postgres_in_step() {
    let it = Detour::new(Database::postgres(""));
    let rows = |it: &Detour| it.target.rows("select * from t order by 1");
    it.run(doc! { "insert": "t", "documents": [{ "_id": 1, "n": 1 }, { "_id": 2, "n": 2 }] });
    it.back("--cdc");
    it.run(doc! { "delete": "t", "deletes": [{ "q": { "_id": 1 }, "limit": 1 }] });
    it.run(doc! { "update": "t", "updates": [{ "q": { "_id": 2 }, "u": { "n": 20 } }] });
    it.back("--cdc");
    assert_eq!(rows(&it), ["2|20"]);
    it.run(doc! { "insert": "t", "documents": [{ "_id": 3, "tags": ["new"] }] });
    it.back("--cdc");
    assert_eq!(rows(&it), ["2|20|∅", r#"3|∅|["new"]"#]);
    it.back("--cdc --verify --source");
}
