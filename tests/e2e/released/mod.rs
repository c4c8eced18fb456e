//! What releases stored, and what was written against them. Neither may ever be edited to
//! make a test pass: a failure here is a break for users.
//!
//! Each `format-N/` is a project after `make.sh` ran it, with its store, its sources and its target.
//! `rules-0/` is one after `make-rules-0.sh`, whose SQL that release answered wrongly.
//! `second-release/` is one after `make-second-release.sh`, with what that release added.

mod program;
mod rules;
mod second;

use crate::sandbox::Sandbox;

const TABLES: [&str; 9] =
    ["users", "orders", "sales", "sales_quarantine", "totals", "large", "flash", "last3", "types"];

const FORMATS: [&str; 3] = ["format-1", "format-2", "format-3"];

fn copy_of(project: &str) -> Sandbox {
    Sandbox::copy_of(&format!("tests/e2e/released/{project}"))
}

#[test]
fn every_version_of_each_format_reads_as_it_was_written() {
    FORMATS.map(copy_of).into_iter().for_each(reads_as_it_was_written);
}

fn reads_as_it_was_written(mut sandbox: Sandbox) {
    assert_eq!(versions(&mut sandbox, &TABLES), sandbox.read("versions.txt"));
    sandbox.ok("store check");
}

/// The rows of every version of these tables, as `versions.txt` has them.
fn versions(sandbox: &mut Sandbox, tables: &[&str]) -> String {
    let mut read = String::new();
    for table in tables {
        for version in sandbox.ok(&format!("versions {table} --format csv")).lines().skip(1) {
            let name = format!("{table}@{}", version.split(',').next().unwrap());
            read += &format!(
                "{name}\n{}",
                sandbox.ok(&format!("sql 'select * from \"{name}\"' --format jsonl"))
            );
        }
    }
    read
}

#[test]
fn each_format_goes_on_from_where_it_stopped() {
    FORMATS.map(copy_of).into_iter().for_each(goes_on_from_where_it_stopped);
}

fn goes_on_from_where_it_stopped(mut sandbox: Sandbox) {
    assert!(!sandbox.ok("graph --format jsonl").contains(r#""behind":true"#));
    sandbox.ok("verify");
    sandbox.write("inbox/3.csv", "id,amount\n6,700.00\n7,-1\n");
    sandbox.write("users.csv", "id,name\n1,Ada\n3,Chen Wei\n4,Dolores\n");
    sandbox.ok("run users sales orders");
    sandbox.ok("verify");
    assert_eq!(sandbox.query("select name from users order by id"), ["Ada", "Chen Wei", "Dolores"]);
    assert_eq!(sandbox.query("select id from large"), ["2", "4", "6"]);
    assert_eq!(sandbox.query("select id from last3"), ["4", "5", "6"]);
    assert_eq!(sandbox.ok("versions orders --format jsonl").lines().count(), 2);
    sandbox.ok("gc");
    sandbox.ok("store check");
}
