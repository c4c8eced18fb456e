//! The conformance kit.

use std::cell::Cell;

use tablecast_core::kit::{DestinationKit, SourceKit};

use crate::prelude::*;

const SECRET: &str = "hunter2@/%";

/// A URL that holds the secret, and fails.
fn wrong_url<P: Product>(database: &Scratch<P>) -> String {
    let url = database.url();
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, place))) => format!("{scheme}://tablecast:{SECRET}@{place}"),
        None => format!("postgres://tablecast:{SECRET}@localhost/shop"),
    }
}

async fn the_destination_passes<P: Product>() {
    for Warehouse { db, destination } in Warehouse::<P>::each_way("").await {
        let failing = SqlDestination::<P>::new(wrong_url(&db));
        DestinationKit::new(destination).secret(SECRET, failing).run().await.assert_passed();
    }
}

async fn the_source_passes<P: Product>() {
    let to = Warehouse::<P>::new(
        "create table log (n int, note text); insert into log values (1, 'a');
         create table users (id int primary key); insert into users values (1)",
    )
    .await;
    let source = to.db.source().select(["log", "users"]);
    let count = Cell::new(1);
    let grow = async || {
        count.set(count.get() + 1);
        let (n, id) = (count.get() / 2, count.get());
        let sql = format!("insert into log values ({n}, 'a'); update users set id = {id}");
        to.db.execute(&sql).await;
        Ok(())
    };
    let seed = async |table: TableDelivery| {
        let is_list = |column: &Column| matches!(column.ty(), ColumnType::List(_));
        if P::KIND == Kind::Postgres && table.schema().columns().iter().any(is_list) {
            return Err(Error::config("a list becomes an array, which is read as its own text"));
        }
        let source = to.db.source().select([table.name()]);
        to.destination.deliver(Delivery::new(Mode::Mirror, [table])).await.map(|()| source)
    };
    // The sum overflows, but only at the second row.
    let breaks = "select abs(-9223372036854775807 - n) as n
        from (select 0 as n union all select 1) numbers";
    SourceKit::new(source.table("log", ReadOptions::default().cursor("n")))
        .grow(grow)
        .seed(seed)
        .interrupted(to.db.source().query("broken", breaks))
        .secret(SECRET, SqlSource::<P::Reader>::new(wrong_url(&to.db)))
        .run()
        .await
        .assert_passed();
}

async fn the_log_passes<P: Product>() {
    let tables = "create table users (id int primary key, n int); insert into users values (1, 0)";
    let database = Scratch::<P>::on(&format!("log_{:?}", P::KIND), tables).await;
    let count = Cell::new(1);
    let grow = async || {
        let id = count.replace(count.get() + 1);
        let (add, remove) = (id + 1, id - 1);
        let sql = format!(
            "insert into users values ({add}, 0); update users set n = 1 where id = {id};
             delete from users where id = {remove}"
        );
        database.execute(&sql).await;
        Ok(())
    };
    SourceKit::new(database.source().cdc(true))
        .grow(grow)
        .secret(SECRET, SqlSource::<P::Reader>::new(wrong_url(&database)).cdc(true))
        .run()
        .await
        .assert_passed();
}

on_every_database!(the_destination_passes, the_source_passes);
on!([
    #[ignore = "needs Postgres"] postgres: Postgres,
    #[ignore = "needs MySQL"] mysql: MySql,
    #[ignore = "needs MariaDB"] mariadb: MariaDb
]: the_log_passes);
