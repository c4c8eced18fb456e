//! Models in files, their checks, and what `plan` foresees of them.

use std::{io::Write, process::Stdio};

use crate::{
    database::{Database, Product},
    sandbox::{Sandbox, assert_transcript},
    serve::eventually,
    web::Site,
};

pub fn bakery() -> Sandbox {
    let mut sandbox = Sandbox::copy_of("examples/bakery");
    sandbox.set("SALT", "pepper-and-salt");
    sandbox
}

#[test]
fn the_bakery_is_modelled_with_keys_and_follows_a_change() {
    let mut sandbox = bakery();
    sandbox.ok("run");
    let regulars = "select name, orders, spent from customers where is_regular order by 1";
    assert_eq!(
        sandbox.query(regulars),
        ["Ada Okafor,2,39.80", "Björn Lind,2,34.70", "Dolores Vega,1,48.00"]
    );
    assert_eq!(
        sandbox.query("select postcode || '' from stg_customers where customer_id = 1"),
        ["10115"]
    );
    assert!(!sandbox.ok("tables --format jsonl").contains(r#""key":[]"#));
    sandbox.replace("data/raw_orders.csv", "placed\n", "delivered\n");
    sandbox.ok("run");
    assert!(!sandbox.ok("runs -n 12 --format jsonl").contains("in full"));
    assert_eq!(sandbox.query("select spent from customers where customer_id = 3"), ["27.50"]);
    sandbox.ok("verify");
    sandbox.ok("status");
}

#[test]
fn a_mistake_in_a_model_is_placed_in_its_file() {
    let mut sandbox = Sandbox::with_project(
        "models = \"models\"\n[publisher.load]\nsource = \"t.csv\"\ntables = [\"t\"]\n",
    );
    sandbox.write("t.csv", "id,amount\n1,0\n");
    sandbox.exits(2, "plan");
    for (status, sql) in [
        (2, "select id\nfrom t\nwhere id = = 1"),
        (2, "select id\nfrom\n  tt"),
        (2, "select *\nfrom {{ ref('t') }}"),
        (2, "select id\nfrom t\nwhere id > $lest"),
        (2, "-- nothing yet\n"),
        (1, "with x as (\n  select amount as total from t\n)\nselect\n  amount\nfrom x"),
        (1, "select\n  id,\n  uper(id)\nfrom t"),
    ] {
        sandbox.write("models/m.sql", sql);
        sandbox.remark(&sql.replace('\n', " ⏎ "));
        sandbox.exits(status, "plan --format csv");
    }
    sandbox.write("models/m.sql", "select 1 / amount as ratio from t");
    sandbox.exits(1, "run");
    sandbox.write("models/old/m.sql", "select 1");
    sandbox.exits(2, "run");
    assert_transcript!(sandbox);
}

#[test]
fn a_file_is_read_as_any_editor_saves_it() {
    let project = "models = \"models\"\n[generator.g]\nsql = { file = \"models/seed.sql\" }\n\
                   [transformer.by_hand]\ntrigger_by = []\n";
    let mut sandbox = Sandbox::with_project(project);
    sandbox.write("models/seed.sql", "select * from (values (1), (2)) t (n);\n");
    sandbox.write("models/deep/Few.SQL", "\u{FEFF}select n from g -- all?\rwhere n > 1\r");
    sandbox.write("models/by_hand.sql", "select n from g");
    for ignored in ["models/.#Few.sql", "models/.git/x.sql", "models/notes.md", "models/Few.sql~"] {
        sandbox.write(ignored, "not SQL");
    }
    sandbox.ok("run");
    assert_eq!(sandbox.ok("tables --format csv").lines().count(), 3);
    let mut asking = sandbox.command("sql - --format csv");
    let mut asking = asking.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    asking.stdin.take().unwrap().write_all(b"-- a comment\r\nselect * from few;\r\n").unwrap();
    assert_eq!(asking.wait_with_output().unwrap().stdout, b"n\n2\n");
}

#[test]
fn plan_sees_what_an_edit_or_a_source_would_break_downstream() {
    let mut sandbox = bakery();
    let errors = |sandbox: &mut Sandbox| {
        let output = sandbox.command("plan").output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.success(), said.is_empty(), "{said}");
        (String::from_utf8(output.stdout).unwrap(), said)
    };
    for _before_and_after_a_run in 0..2 {
        assert_eq!(errors(&mut sandbox).1, "");
        for (file, from, to, place) in [
            (
                "models/staging/stg_items.sql",
                "quantity",
                "quantity as n",
                "order_lines.sql`, line 1",
            ),
            ("data/raw_products.csv", "price_cents", "in_cents", "stg_products.sql`, line 1"),
            (
                "models/staging/stg_customers.sql",
                "as email_hash",
                "as hashed",
                "customers.sql`, line 11",
            ),
            ("models/marts/orders.sql", "t.total,", "t.total as cost,", "`not_null(total)`"),
            ("checks/nothing_is_overpaid.sql", "> o.total", "> o.totl", "overpaid.sql`, line 5"),
        ] {
            sandbox.replace(file, from, to);
            let (_, said) = errors(&mut sandbox);
            assert!(said.contains(place), "{file}: {said}");
            sandbox.replace(file, to, from);
        }
        sandbox.ok("run");
    }
    sandbox.write("data/raw_items.csv", "order_id,sku,quantity,note\n101,B1,2,warm\n");
    assert!(errors(&mut sandbox).0.contains("add the column `note` (text) to `main/raw_items`"));
}

#[test]
fn a_failed_check_gives_its_count_and_its_first_keys() {
    let mut sandbox = bakery();
    sandbox.command("run").output().unwrap();
    let orders = sandbox.read("data/raw_orders.csv");
    let lost: String =
        (110..117).rev().map(|id| format!("{id},{},2026-03-01,lost\n", id / 116 * 8 + 1)).collect();
    sandbox.write("data/raw_orders.csv", format!("{orders}{lost}"));
    sandbox.ok("run load_orders --only");
    sandbox.exits(1, "run stg_orders --only");
    sandbox.write("data/raw_orders.csv", orders);
    sandbox.command("run").output().unwrap();

    sandbox.remark("a query is judged again when only its other table has changed");
    sandbox.write(
        "models/marts/order_payments.sql",
        "select id as order_id, 0 as paid from raw_orders",
    );
    sandbox.command("run").output().unwrap();
    sandbox.replace("data/raw_payments.csv", "cash", "cash,1\n9,101,cash");
    sandbox.replace("data/raw_payments.csv", "9,101,cash,840", "10,104,cash,840");
    sandbox.exits(1, "run load_payments");
    sandbox.edit("not_null = [\"total\"]", "on_failure = \"warn\"");
    sandbox.ok("run orders --only");
    sandbox.write(
        "checks/nothing_is_overpaid.sql",
        "select * from orders join customers using (customer_id)",
    );
    sandbox.exits(2, "run");
    assert_transcript!(sandbox);
}

#[test]
fn one_column_can_be_pinned() {
    let project = "[publisher.load]\nsource = { url = \"in/*.csv\", incremental = true }\n\
                   [table.in]\ncolumn.zip.type = \"text\"\ncolumn.rate.type = \"decimal(6,3)\"\n";
    let mut sandbox = Sandbox::with_project(project);
    sandbox.write("in/a.csv", "zip,rate,n\n10115,1,1\n");
    sandbox.ok("run");
    sandbox.write("in/b.csv", "zip,rate,n,more\n01067,0.125,2,x\n");
    sandbox.ok("run");
    assert_eq!(
        sandbox.query("select zip, rate, n + 1 from \"in\""),
        ["10115,1.000,2", "01067,0.125,3"]
    );
    sandbox.write("in/c.csv", "zip,rate,n\n1,0.1255,3\n");
    sandbox.exits(1, "run");
    sandbox.edit("column.rate", "column.rat");
    sandbox.exits(1, "run");
    assert_transcript!(sandbox);
}

#[test]
fn serve_follows_the_folder_and_shows_descriptions() {
    let mut sandbox = bakery();
    sandbox.ok("run");
    let site = Site::start(&sandbox);
    sandbox.write("models/new/one.sql", "select count(*) as n from order");
    eventually(|| site.get("graph")["project_error"]["message"].to_string().contains("one.sql"));
    sandbox.write("models/new/one.sql", "select count(*) as n from orders");
    eventually(|| site.get("tables/main/one/rows")["rows"][0]["n"] == 9);
    let graph = site.get("graph");
    assert!(graph["project_error"].is_null());
    assert!(
        graph["tables"][0]["description"]
            .as_str()
            .unwrap()
            .starts_with("One row for each customer")
    );
    assert_eq!(
        site.get("tables/main/orders/columns")[4]["description"],
        "The sum of its lines, in euros."
    );
}

#[test]
fn a_model_needs_no_input_and_a_new_key_is_no_licence_to_change_columns() {
    let mut sandbox = Sandbox::with_project(
        "models = \"m\"\n[table.seed]\nkey = [\"id\"]\n[table.kept]\non_schema_change = \"fail\"\n",
    );
    sandbox.write("m/seed.sql", "select * from (values (1, 'a'), (2, 'a')) t (id, v)");
    sandbox.write("m/kept.sql", "select id, v from seed");
    sandbox.ok("run");
    sandbox.write("m/kept.sql", "select distinct v from seed where v is not null");
    sandbox.exits(1, "run");
    sandbox.write("m/kept.sql", "select max(id) as id, v from seed where v is not null group by v");
    sandbox.replace("m/seed.sql", "(2,", "(3,");
    sandbox.ok("run");
    assert!(sandbox.ok("tables --format csv").contains("main/kept,snapshot,v,2,1,"));
    assert_eq!(sandbox.query("select * from kept"), ["3,a"]);
}

#[test]
fn a_table_that_nothing_makes_any_more_is_not_read_in_silence() {
    let mut sandbox = bakery();
    sandbox.ok("run");
    let (old, new) =
        (sandbox.path("models/staging/stg_products.sql"), sandbox.path("models/goods.sql"));
    fs_err::rename(&old, &new).unwrap();
    sandbox.exits(2, "run");
    assert!(
        sandbox.transcript().contains("order_lines.sql`, line 3: it reads `main/stg_products`")
    );
    fs_err::rename(&new, &old).unwrap();

    sandbox.edit("[publisher.load_items]\nsource = \"data/raw_items.csv\"", "");
    sandbox.edit("[table.raw_items]\nkey = [\"order_id\", \"sku\"]", "");
    sandbox.ok("run");
    assert!(sandbox.transcript().contains("stg_items.sql`, line 2: it reads `main/raw_items`"));
    assert!(sandbox.exits(1, "status --format csv").contains("main/orders,main/orders,held_up"));
}

#[test]
fn checks_on_a_misspelt_table_are_not_lost_to_a_publisher_that_names_none() {
    let mut sandbox = Sandbox::with_project(
        "[publisher.load]\nsource = \"users.csv\"\n[[table.usres.check]]\nnot_null = [\"id\"]\n",
    );
    sandbox.write("users.csv", "id\n1\n");
    assert!(sandbox.ok("run --format csv").contains("did you mean `users`?"));
    assert!(sandbox.exits(1, "status --format csv").contains("main/usres,main/load,new"));
}

#[test]
fn what_is_never_null_stays_so_from_model_to_model_and_may_stop_being_so() {
    let mut sandbox = Sandbox::with_project(
        "models = \"m\"\n[publisher.load]\nsource = \"t.csv\"\n[table.t]\nkey = [\"id\", \"k\"]\n\
         [subscriber.out]\ntables = [\"staged\"]\ndestination = \"${TARGET}\"\n",
    );
    let target = Database::new(Product::Sqlite);
    sandbox.set("TARGET", target.url());
    sandbox.write("t.csv", "id,k,v\n1,7,a\n2,7,\n");
    sandbox.write("m/staged.sql", "select id, k, v from t where v is not null");
    sandbox.write("m/counts.sql", "select v, count(*) as n from staged group by v");
    sandbox.ok("run");
    assert!(sandbox.ok("tables --format csv").contains("main/counts,snapshot,v,"));
    sandbox.write("m/staged.sql", "select id, k, v from t");
    sandbox.ok("run");
    assert_eq!(target.rows("select v from staged order by id"), ["a", "∅"]);
    assert_eq!(sandbox.query("select * from counts order by v"), ["a,1", ",1"]);
    sandbox.ok("verify");
}

#[test]
fn a_first_row_keeps_its_own_key_where_its_partition_may_be_null() {
    let mut sandbox = Sandbox::with_project(
        "models = \"m\"\n[publisher.load]\nsource = \"t.csv\"\n[table.t]\nkey = [\"id\"]\n\
         [table.fixed]\non_schema_change = \"fail\"\n",
    );
    sandbox.write("t.csv", "id,k\n1,7\n2,7\n3,\n");
    let first = |filter: &str| {
        format!(
            "select id, k from (select *, row_number() over (partition by k order by id) as n \
             from t where {filter}) where n = 1"
        )
    };
    sandbox.write("m/any.sql", first("true"));
    sandbox.write("m/known.sql", first("k > 0"));
    sandbox.write("m/fixed.sql", "select * from t where k > 0");
    sandbox.ok("run");
    let tables = sandbox.ok("tables --format csv");
    assert!(tables.contains("main/any,snapshot,id,") && tables.contains("main/known,snapshot,k,"));
    sandbox.write("m/fixed.sql", "select * from t");
    sandbox.ok("run");
    assert_eq!(sandbox.query("select count(*) from fixed where k is null"), ["1"]);
}
