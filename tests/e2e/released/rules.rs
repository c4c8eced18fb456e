//! A project whose SQL the first release answered wrongly goes on, and comes right.

use super::copy_of;
use crate::sandbox::Sandbox;

const COLUMNS: &str = "mean, half, code, second, weight, due, exact, span";
const CUT: &str = "1.6666660000000000,3.0000000000000000,0.5000000000,59.000000,\
                   0.250000000000000,2026-02-01T00:00:00,9,PT24H";
const RIGHT: &str = "1.6666666666666667,3.5000000000000000,0.5,59.500000,\
                     0.25,2026-02-01T12:00:00,100,P1M";

fn rows(sandbox: &Sandbox, table: &str) -> Vec<String> {
    sandbox.query(&format!("select {COLUMNS} from {table} order by id"))
}

/// The project after its first run by this release, and then more sales like the first.
fn upgraded_with_more_sales() -> Sandbox {
    let mut sandbox = copy_of("rules-0");
    sandbox.ok("run");
    sandbox.write("inbox/2.csv", sandbox.read("inbox/1.csv").replace("\n1,", "\n2,"));
    sandbox
}

#[test]
fn what_can_be_is_computed_again_and_the_rest_is_named_once() {
    let mut sandbox = copy_of("rules-0");
    sandbox.ok("run");
    sandbox.ok("run");
    assert_eq!(rows(&sandbox, "whole"), [RIGHT]);
    assert_eq!(sandbox.query("from counts"), ["3"]);
    for table in ["third", "appended", "merged", "declared", "counts"] {
        let note = format!("table `{table}` keeps rows from before");
        assert_eq!(sandbox.transcript().matches(&note).count(), 1, "{table}");
    }
    sandbox.ok("verify");
    sandbox.ok("run --full third");
    assert_eq!(sandbox.query("from third"), ["0.6667"]);
}

#[test]
fn more_exact_columns_fit_old_tables_and_their_targets() {
    let mut sandbox = upgraded_with_more_sales();
    sandbox.edit("select avg(amount) as mean from", "select round(avg(amount), 6) as mean from");
    sandbox.ok("run");
    for table in ["appended", "merged", "copied"] {
        assert_eq!(rows(&sandbox, table), [CUT, RIGHT], "{table}");
    }
    assert_eq!(sandbox.query("from declared"), ["1.666666", "1.666667"]);
    sandbox.ok("verify");
    sandbox.ok("run --full merged");
    assert_eq!(rows(&sandbox, "merged"), [RIGHT, RIGHT]);
    sandbox.ok("verify");
}

#[test]
fn a_declared_column_refuses_to_round() {
    let mut sandbox = upgraded_with_more_sales();
    sandbox.exits(1, "run");
    assert!(sandbox.transcript().contains("`1.6666666666666667` doesn't fit decimal(22,6)"));
    assert_eq!(sandbox.query("from declared"), ["1.666666"]);
}
