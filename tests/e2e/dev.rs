//! Trying an edit with `--dev`.

use crate::{
    models::bakery,
    sandbox::{Sandbox, assert_transcript},
    web::Inbox,
};

/// What a user could tell of the real store.
fn real(sandbox: &Sandbox) -> impl PartialEq + use<> {
    let said = |command| sandbox.command(command).output().unwrap().stdout;
    (
        said("tables"),
        said("runs -n 1000"),
        sandbox.contents(".tablecast/data"),
        sandbox.contents("out"),
    )
}

#[test]
fn an_edit_is_tried_and_compared_before_it_is_run() {
    let mut sandbox = bakery();
    sandbox.command("run").output().unwrap();
    let before = real(&sandbox);
    sandbox.exits(2, "tables --dev");
    sandbox.replace("models/marts/customers.sql", "status = 'delivered'", "status <> 'cancelled'");
    sandbox.replace("models/marts/daily_sales.sql", "count(*) as orders, ", "");
    sandbox.replace("models/marts/product_sales.sql", "sum(l.amount)", "round(sum(l.amount))::int");
    sandbox.write("models/best.sql", "select max(spent) as spent from customers");
    sandbox.ok("run --dev");
    let tried = sandbox.ok("diff customers --dev --format csv");
    for table in ["orders", "daily_sales", "product_sales", "best"] {
        sandbox.ok(&format!("diff {table} --dev --format csv"));
    }
    sandbox.ok("run --dev best --only --var regular_spends=1");
    sandbox.ok("sql --dev 'select * from best'");
    sandbox.exits(2, "drop best --dev");
    sandbox.replace("models/marts/orders.sql", "t.total,", "t.totl,");
    sandbox.command("run --dev").output().unwrap();
    sandbox.exits(1, "diff customers --dev");
    sandbox.replace("models/marts/orders.sql", "t.totl,", "t.total,");
    assert!(before == real(&sandbox));
    assert_transcript!(sandbox);

    sandbox.ok("run");
    assert_eq!(sandbox.ok("diff customers@HEAD~1 --format csv"), tried);
    assert!(sandbox.ok("versions daily_sales").contains("dropped `orders`"));
}

#[test]
fn a_difference_from_an_earlier_try_says_so() {
    let mut sandbox = bakery();
    sandbox.ok("run");
    sandbox.replace("models/marts/customers.sql", "status = 'delivered'", "status <> 'cancelled'");
    sandbox.ok("run --dev");
    sandbox.replace("models/marts/orders.sql", "t.total,", "t.totl,");
    sandbox.run("run --dev --only orders");
    sandbox.ok("diff customers --dev");
    assert!(sandbox.transcript().contains("may be from an earlier try"));
}

#[test]
fn it_copies_no_rows_and_says_when_the_real_store_has_moved_on() {
    let project = "models = \"m\"\n[generator.big]\n\
                   sql = \"select value as id, md5(value::text) as v from generate_series(1, 50000)\"\n\
                   [table.big]\nkeep = 1\n";
    let mut sandbox = Sandbox::with_project(project);
    sandbox.write("m/n.sql", "select count(*) as n from big where v < '1'");
    sandbox.ok("run");
    sandbox.replace("m/n.sql", "'1'", "'g'");
    sandbox.ok("run --dev");
    assert_eq!(sandbox.ok("sql --dev --format csv 'select * from n'"), "n\n50000\n");
    let own: usize =
        sandbox.contents(".tablecast/catalog.dev/store/data").values().map(Vec::len).sum();
    assert!(own as u64 * 100 < sandbox.stored_bytes(), "{own}");

    sandbox.edit("50000", "7");
    sandbox.ok("run");
    sandbox.ok("gc");
    let (status, _) = sandbox.run("sql --dev 'select max(v) from big'");
    assert!(
        status != Some(0) && sandbox.transcript().contains("start again from its present state"),
        "{}",
        sandbox.transcript()
    );
}

#[test]
fn it_reaches_no_target_and_no_webhook() {
    let (alerts, target) = (Inbox::new(), Inbox::new());
    let mut sandbox = Sandbox::with_project(&format!(
        "[serve]\nwebhook = \"{}\"\n[publisher.load]\nsource = \"t.csv\"\n\
         [subscriber.post]\ntables = [\"t\"]\ndestination = \"{}\"\n\
         [subscriber.write]\nsql.u = \"select * from t\"\ndestination = \"sqlite://out.db\"\n\
         [transformer.bad]\nsql.bad = \"select 1 / id as x from t\"\n",
        alerts.url, target.url
    ));
    sandbox.write("t.csv", "id\n0\n");
    sandbox.ok("plan --dev");
    sandbox.exits(1, "run --dev");
    sandbox.exits(1, "run --dev --full load post write");
    assert_eq!(sandbox.ok("sql --dev --format csv 'select * from t'"), "id\n0\n");
    assert!(!sandbox.path("out.db").exists() && !sandbox.path(".tablecast/catalog.db").exists());
    assert_eq!((alerts.posts.try_iter().count(), target.posts.try_iter().count()), (0, 0));

    sandbox.exits(1, "run");
    assert!(sandbox.path("out.db").exists());
    assert_eq!((alerts.posts.try_iter().count(), target.posts.try_iter().count()), (1, 1));
}

#[test]
fn it_upgrades_no_store() {
    let mut sandbox = Sandbox::copy_of("tests/e2e/released/format-1");
    for _ in 0..2 {
        sandbox.exits(2, "plan --dev");
    }
    assert!(sandbox.exits(1, "status").contains("SQL's answers have been corrected"));
    sandbox.ok("plan --dev");
}
