//! The record of versions: repeats, races, dropped targets and streams that break.

use futures::{StreamExt, future::join_all, stream};

use crate::prelude::*;

async fn first_deliveries_run_side_by_side<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    let tables = ["a", "b", "c", "d"].map(|name| table(name, "*n int32", &["1"]));
    join_all(tables.map(|table| to.deliver(Mode::Mirror, [table]))).await;
    assert_eq!(to.db.rows("select count(*) from _tablecast_versions").await, ["4"]);
}

async fn a_dropped_mirror_is_loaded_afresh<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    let users = || table("t", "*n int32", &["1"]);
    for loss in ["drop table t", "drop table t; create table t (n int primary key)"] {
        to.deliver(Mode::Mirror, [users()]).await;
        to.db.execute(loss).await;
        assert_eq!(to.delivery(Mode::Mirror, [users()]).await.tables()[0].held(), None, "{loss}");
    }
}

async fn a_delivery_that_landed_is_not_written_again<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    for n in ["1", "2"] {
        let delivery = to.delivery(Mode::Append, [added("log", "n int32", &[n])]).await;
        to.destination.deliver(delivery.clone()).await.unwrap();
        let again = to.destination.deliver(delivery.clone()).await.unwrap_err();
        assert_eq!(again.kind(), ErrorKind::Transient);
        let next = to.delivery(Mode::Append, [added("log", "n int32", &[])]).await;
        assert_eq!(next.tables()[0].held(), Some(delivery.tables()[0].version()));
    }
    assert_eq!(to.all("log").await, ["1", "2"]);
}

async fn of_several_runs_at_once_one_writes<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    for n in ["1", "2"] {
        let delivery = to.delivery(Mode::Append, [added("log", "n int32", &[n])]).await;
        let outcomes = join_all((0..4).map(|_| to.destination.deliver(delivery.clone()))).await;
        let refused =
            outcomes.into_iter().filter_map(Result::err).map(|it| it.kind()).collect_vec();
        assert_eq!(refused, [ErrorKind::Transient; 3]);
    }
    assert_eq!(to.all("log").await, ["1", "2"]);
}

async fn rows_that_fail_or_end_early_commit_nothing<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    let first = table("t", "n int32", &["1"]);
    to.deliver(Mode::Replace, [first.clone()]).await;
    for failure in [Some(Error::transient("the store is away")), None] {
        let (some, expected) = (rows(first.schema(), &["2"]), failure.clone());
        let broken = Rows::new(2, move || {
            some.stream().chain(stream::iter(failure.clone().map(Err))).boxed()
        });
        let table = TableDelivery::new(first.table().clone(), first.schema().clone(), broken);
        let error = to.refuse(Mode::Replace, [table]).await;
        assert_eq!(error.kind(), expected.map_or(ErrorKind::Bug, |it| it.kind()));
        assert_eq!(to.all("t").await, ["1"]);
    }
}

async fn an_emptied_mirror_is_loaded_afresh<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    to.deliver(Mode::Mirror, [table("t", "*id int32", &["1"])]).await;
    to.db.execute("delete from t").await;
    let delivery = to.delivery(Mode::Mirror, [table("t", "*id int32", &["1"])]).await;
    assert_eq!(delivery.tables()[0].held(), None);
}

on_every_database!(
    an_emptied_mirror_is_loaded_afresh,
    first_deliveries_run_side_by_side,
    a_dropped_mirror_is_loaded_afresh,
    a_delivery_that_landed_is_not_written_again,
    of_several_runs_at_once_one_writes,
    rows_that_fail_or_end_early_commit_nothing,
);
