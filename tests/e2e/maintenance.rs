//! Incremental SQL, from one process to the next.

use crate::sandbox::{Sandbox, assert_transcript};

const PROJECT: &str = r#"[publisher.load]
source = "orders.csv"
[table.orders]
key = ["id"]

[transformer.sales]
sql.doubled = "select id, total * 2 as total from orders"
sql.by_customer = "select customer, avg(total) as mean from orders group by 1 order by 1"
[table.doubled]
key = ["id"]

[transformer.stamps]
sql.stamped = "select id from orders where now() > date '2020-01-01'"
[table.stamped]
key = ["id"]
"#;

#[test]
fn each_table_says_how_it_is_computed() {
    let mut sandbox = Sandbox::with_project(PROJECT);
    sandbox.write("orders.csv", "id,customer,total\n1,ann,5\n2,bob,6\n3,ann,7\n");
    sandbox.ok("run");
    sandbox.write("orders.csv", "id,customer,total\n1,ann,5\n3,ann,8\n4,cy,1\n");
    sandbox.ok("plan");
    sandbox.ok("run");
    assert_eq!(sandbox.query("select * from doubled order by id"), ["1,10", "3,16", "4,2"]);
    assert_eq!(
        sandbox.query("select customer, mean::real from by_customer"),
        ["ann,6.5", "cy,1.0"]
    );
    let runs = sandbox.ok("runs sales --format jsonl");
    assert!(
        runs.contains(r#"["`main/doubled` incrementally","`main/by_customer` incrementally"]"#),
        "{runs}"
    );
    sandbox.ok("tables");
    sandbox.ok("verify");
    sandbox.edit("[transformer.stamps]", "[transformer.stamps]\nincremental = true");
    sandbox.exits(2, "run");
    assert_transcript!(sandbox);
}
