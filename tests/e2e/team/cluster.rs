//! Transformers on a Ballista cluster of real processes.

use crate::sandbox::{Sandbox, assert_transcript};

#[cfg(not(feature = "ballista"))]
#[test]
fn a_build_without_ballista_says_so() {
    let mut sandbox = Sandbox::with_project(
        "[transformer.t]\nengine = \"ballista://127.0.0.1:1\"\nsql.t = \"select 1\"",
    );
    sandbox.exits(2, "run");
    sandbox.exits(2, "cluster scheduler");
    assert_transcript!(sandbox);
}

#[cfg(feature = "ballista")]
mod built {
    use std::process::Stdio;

    use super::*;
    use crate::{object_stores, sandbox::ClosedPort, serve::Running};

    /// TPC-H's `orders` and `lineitem` in small. A second run deletes a seventh of each.
    const TABLES: &str = r#"
[generator.orders]
sql = """select value as o_orderkey, 'priority ' || (value % 5) as o_orderpriority
         from generate_series(1, 60000) where value % 7 <> 7"""
[table.orders]
key = ["o_orderkey"]

[generator.lineitem]
sql = """select value / 4 as l_orderkey, value % 4 as l_linenumber,
                cast(value % 9973 as decimal(15, 2)) / 4 as l_extendedprice
         from generate_series(4, 240003) where value % 7 <> 7"""
[table.lineitem]
key = ["l_orderkey", "l_linenumber"]
"#;

    const QUERIES: [(&str, &str); 6] = [
        (
            "revenue",
            "select o_orderpriority, count(*) as n, sum(l_extendedprice) as total \
             from lineitem join orders on l_orderkey = o_orderkey group by 1 order by 1",
        ),
        ("plain", "select l_orderkey, l_linenumber from lineitem where l_linenumber < 3"),
        (
            "orphans",
            "select count(*) as n from lineitem where l_orderkey not in (select o_orderkey from orders)",
        ),
        (
            "both",
            "select o_orderkey as k from orders union all select l_orderkey from lineitem order by 1",
        ),
        ("gone", "select _op, count(*) as n from \"orders@CHANGES\" group by 1 order by 1"),
        ("none", "select * from orders where o_orderkey < 0"),
    ];

    struct Cluster {
        _scheduler: Running,
        executors: Vec<Running>,
    }

    impl Cluster {
        fn start(sandbox: &mut Sandbox) -> Self {
            let scheduler = Running::start(sandbox, "cluster scheduler --listen 127.0.0.1:0");
            let url = scheduler.says("ballista://").rsplit(' ').next().unwrap().to_owned();
            let executor = || {
                let [listen, tasks] = [ClosedPort::new(), ClosedPort::new()].map(|it| it.address());
                let port = tasks.rsplit(':').next().unwrap();
                let options =
                    format!("--scheduler {url} --listen {listen} --task-port {port} --cores 1");
                let executor = Running::start(sandbox, &format!("cluster executor {options}"));
                executor.says("taking tasks");
                executor
            };
            let executors = vec![executor(), executor()];
            sandbox.set("CLUSTER", url);
            Self { _scheduler: scheduler, executors }
        }
    }

    /// Each query twice: `there_…` on the cluster, and `here_…` in the worker.
    fn project(store: &str, queries: &[(&str, &str)]) -> Sandbox {
        let section = |place: &str, engine: &str| {
            let sql = queries.iter().map(|(name, sql)| format!("sql.{place}_{name} = '{sql}'\n"));
            format!("[transformer.{place}]\ntrigger_by = []\n{engine}\n{}", String::from_iter(sql))
        };
        let sections = [section("here", ""), section("there", "engine = \"${CLUSTER}\"")];
        let mut sandbox = Sandbox::with_project(&[store, TABLES, &sections.concat()].concat());
        sandbox.set("CLUSTER", "ballista://127.0.0.1:1");
        sandbox
    }

    fn load(sandbox: &mut Sandbox) {
        sandbox.ok("run orders lineitem");
        sandbox.edit("% 7 <> 7", "% 7 <> 3");
        sandbox.ok("run orders lineitem");
    }

    fn agrees_with_the_worker(mut sandbox: Sandbox) {
        load(&mut sandbox);
        let cluster = Cluster::start(&mut sandbox);
        sandbox.ok("run here there");
        for (name, _) in QUERIES {
            let [here, there] = ["here", "there"].map(|it| format!("{it}_{name}"));
            let rows = sandbox.query(&format!("select * from {here}"));
            assert!(rows == sandbox.query(&format!("select * from {there}")), "{name} differs");
            assert_eq!(rows.is_empty(), name == "none");
            assert_eq!(
                sandbox.ok(&format!("schema {here}")),
                sandbox.ok(&format!("schema {there}"))
            );
        }
        assert_eq!(sandbox.query("select count(*) from lineitem"), ["205715"]);
        for executor in &cluster.executors {
            executor.says("read ");
            executor.says("wrote ");
        }
        sandbox.ok("gc");
        sandbox.ok("store check");
    }

    #[test]
    fn two_executors_give_the_workers_own_results() {
        agrees_with_the_worker(project("", &QUERIES));
    }

    #[test]
    #[ignore = "needs MinIO and Azurite"]
    fn executors_sign_in_to_object_stores() {
        for objects in ["S3", "AZURE"] {
            let mut sandbox = project(&format!("[store]\ndata = \"${{{objects}}}\""), &QUERIES);
            object_stores::sign_in(&mut sandbox);
            agrees_with_the_worker(sandbox);
        }
    }

    #[test]
    fn a_killed_executor_leaves_a_whole_version_or_none() {
        let mut sandbox = project("", &QUERIES[..1]);
        load(&mut sandbox);
        let mut cluster = Cluster::start(&mut sandbox);
        let mut run = sandbox.command("run there").stderr(Stdio::null()).spawn().unwrap();
        cluster.executors.remove(0).says("read ");
        if !run.wait().unwrap().success() {
            sandbox.exits(2, "versions there_revenue");
            sandbox.ok("run there");
        }
        sandbox.ok("run here");
        assert_eq!(
            sandbox.query("select * from there_revenue"),
            sandbox.query("select * from here_revenue")
        );
        assert_eq!(sandbox.ok("versions there_revenue --format jsonl").lines().count(), 1);
    }

    #[test]
    fn only_a_full_run_needs_the_cluster() {
        let mut sandbox = project("", &QUERIES[..1]);
        load(&mut sandbox);
        let cluster = Cluster::start(&mut sandbox);
        sandbox.ok("run there");
        cluster.executors[0].says("wrote ");
        drop(cluster);
        sandbox.edit("60000", "59990");
        sandbox.ok("run orders");
        sandbox.ok("run there");
        assert_eq!(sandbox.query("select * from there_revenue"), sandbox.query(QUERIES[0].1));
    }

    #[test]
    fn keys_checks_and_failures_on_a_cluster() {
        let mut sandbox = Sandbox::with_project(
            "[generator.numbers]\nsql = \"select value as n from generate_series(1, 5)\"\n\
             [transformer.t]\nengine = \"${CLUSTER}\"\nsql.t = \"select n, n * 2 as m from numbers\"\n\
             [table.t]\nkey = [\"n\"]\n",
        );
        sandbox.set("CLUSTER", "ballista://me:hunter2@127.0.0.1:1");
        sandbox.exits(2, "run");
        let closed = ClosedPort::new();
        sandbox.set("CLUSTER", format!("ballista://{}", closed.address()));
        sandbox.exits(1, "run");

        let _cluster = Cluster::start(&mut sandbox);
        sandbox.ok("run");
        sandbox.edit("n * 2", "case when n = 3 then 0 else n * 2 end");
        sandbox.ok("run");
        sandbox.ok("diff t@1");
        sandbox.edit("key = [\"n\"]", "columns = { n = \"int64\", m = \"int8\" }");
        sandbox.edit("then 0", "then 300");
        sandbox.ok("reset t");
        sandbox.exits(1, "run");
        sandbox.edit("then 300", "then 1 / (n - 3)");
        sandbox.exits(1, "run");
        sandbox.edit(
            "select n, case when n = 3 then 1 / (n - 3) else n * 2 end as m from numbers",
            "with recursive r as (select 1 as n, 1 as m union all select n + 1, m from r where n < 3) select * from r",
        );
        sandbox.exits(1, "run t");
        sandbox.edit("with recursive r as (select 1 as n, 1 as m union all select n + 1, m from r where n < 3) select * from r", "select n, n as m from numbers");
        sandbox.exits(1, "run --store other");
        assert!(!sandbox.transcript().contains("hunter2"));
        assert_transcript!(sandbox);
    }
}
