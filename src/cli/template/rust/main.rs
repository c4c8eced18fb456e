//! Publishes a CSV file, splits it in two, and exports one half.
//!
//! `cargo run -- run` runs it. The program has all of Tablecast's commands, so then try
//! `cargo run -- sql "select * from crm.active_users"`.

use std::path::Path;

use tablecast::prelude::*;

async fn split_users(users: DataFrame) -> Result<(DataFrame, DataFrame)> {
    let active = col("status").eq(lit("active"));
    Ok((users.clone().filter(active.clone())?, users.filter(not(active))?))
}

fn crm(folder: &Path) -> Collection {
    let users = LocalFileSource::new(folder.join("data/users.csv"));
    // Or `PostgresDestination::new(Secret::env("WAREHOUSE_URL"))`.
    let exports = LocalFileDestination::new(folder.join("out/"));
    Collection::new("crm")
        .add(Publisher::new(users).name("load_users").tables(["users"]))
        .add(
            Transformer::new(split_users)
                .inputs(["users"])
                .outputs(["active_users", "inactive_users"]),
        )
        .add(Subscriber::new(exports).name("export").tables(["active_users"]))
        // With a key, a run stores only the rows that changed.
        .table("users", TableOptions::new().key(["id"]))
}

#[tokio::main]
async fn main() -> ExitCode {
    App::new().collection(crm(Path::new(""))).main().await
}

#[tokio::test]
async fn only_active_users_are_exported() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    std::fs::create_dir(folder.join("data"))?;
    std::fs::write(folder.join("data/users.csv"), "id,status\n1,active\n2,inactive\n")?;

    let app = App::new().collection(crm(folder)).with_store(Store::in_memory().await?);
    let cycle = app.engine().await?.run(Selection::all()).await?;

    assert!(cycle.is_ok(), "{:?}", cycle.errors().next());
    let exported = std::fs::read_to_string(folder.join("out/active_users.csv"))?;
    assert_eq!(exported, "id,status\n1,active\n");
    Ok(())
}
