//! From one database into an existing column of another type, which holds the same values.

use crate::prelude::*;

async fn crossed<From: Product, To: Product>(
    ty: &str,
    value: &str,
    target: &str,
) -> Result<String> {
    let from = format!("create table t (v {ty}); insert into t values ('{value}')");
    let from = Scratch::<From>::new(&from).await;
    let to = Warehouse::<To>::new(&format!("create table t (v {target})")).await;
    let table = published(&from.source()).await;
    to.destination.deliver(to.delivery(Mode::Mirror, [table.clone()]).await).await?;
    to.assert_reads_back(&table).await;
    Ok(to.all("t").await.concat())
}

#[tokio::test]
#[ignore = "needs Postgres and MySQL"]
async fn a_value_crosses_into_a_type_that_holds_it() {
    let into_postgres = crossed::<MySql, Postgres>;
    assert_eq!(into_postgres("time", "10:30:00", "time").await.unwrap(), "10:30:00");
    assert_says(&into_postgres("time", "25:00:00", "time").await.unwrap_err(), "no time of day");
    assert_eq!(into_postgres("json", r#"["p","q r"]"#, "text[]").await.unwrap(), r#"{p,"q r"}"#);
    assert_says(&into_postgres("json", "{}", "text[]").await.unwrap_err(), "column `v`, row 1");
    let money = crossed::<Postgres, Postgres>("money", "-1005", "numeric(19,2)");
    assert_eq!(money.await.unwrap(), "-1005.00");
    let into_mysql = crossed::<Postgres, MySql>;
    assert_eq!(into_mysql("int[]", "{1,NULL}", "json").await.unwrap(), "[1, null]");
    assert_eq!(into_mysql("text[]", "{{1},{a}}", "json").await.unwrap(), r#"[["1"], ["a"]]"#);
}
