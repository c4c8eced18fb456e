//! A plan that a cluster's scheduler can decode, and its executor can't.

use std::time::Duration;

use tablecast::{
    Engine,
    arrow::datatypes::DataType,
    datafusion::{
        error::Result,
        logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility},
    },
    prelude::*,
    store::DataAt,
};
use tablecast_core::internal::RemoteFiles;
use tablecast_engine::internal::{Executor, Scheduler};

use crate::sandbox::ClosedPort;

/// The function `same`. With no name, it panics when a plan's functions are looked up.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Same(Option<&'static str>, Signature);

impl ScalarUDFImpl for Same {
    fn name(&self) -> &str {
        self.0.expect("a name")
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args[0].clone())
    }
}

fn knowing(name: Option<&'static str>) -> Settings {
    Settings::default().udf(Same(name, Signature::any(1, Volatility::Immutable)).into())
}

/// Why a query that calls `same` fails on an executor with these settings.
async fn failure(on_executor: Settings) -> String {
    let (folder, settings) = (tempfile::tempdir().unwrap(), knowing(Some("same")));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ballista://{}", listener.local_addr().unwrap());
    let project = Collection::new("main")
        .add(Generator::from_sql("select 1 as n").name("t"))
        .add(Transformer::from_sql([("m", "select same(n) as n from t")]).name("m").engine(&url));
    let store = Store::open(folder.path()).await.unwrap();
    let engine = Engine::open(store, vec![project], settings.clone()).await.unwrap();
    let [listen, tasks] = [ClosedPort::new(), ClosedPort::new()].map(|it| it.address());
    let executor = Executor {
        scheduler: &url,
        listen: listen.parse().unwrap(),
        task_port: tasks.parse::<std::net::SocketAddr>().unwrap().port(),
        advertise: None,
        cores: 1,
        scratch: &folder.path().join("executor"),
        remote_files: RemoteFiles::open(DataAt::Folder(folder.path().join("data"))).unwrap(),
    };
    tokio::select! {
        ended = Scheduler::run(listener, &settings) => panic!("the scheduler ended: {ended:?}"),
        ended = executor.run(&on_executor, |_| {}) => panic!("the executor ended: {ended:?}"),
        () = tokio::time::sleep(Duration::from_mins(2)) => panic!("the run never ends"),
        cycle = engine.run(Selection::all()) => cycle.unwrap().errors().next().unwrap().message().into(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_run_fails_and_says_why() {
    assert_eq!(failure(Settings::default()).await, "the cluster has no SQL function `same`");
    assert_eq!(
        failure(knowing(None)).await,
        "the cluster can't decode the query's plan: that panicked"
    );
}
