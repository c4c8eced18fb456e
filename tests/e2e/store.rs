//! A store whose disk is full or whose catalog is lost, and the steps of a run.

use std::process::Command;

use crate::sandbox::{Sandbox, printed};

const PROJECT: &str = "[publisher.t]\nsource = 't.csv'\n[table.t]\nkeep = 1\n";

#[test]
fn gc_leaves_the_files_of_a_lost_catalog() {
    let mut it = Sandbox::with_project(PROJECT);
    it.write("t.csv", "id\n1\n");
    it.ok("run");
    fs_err::remove_file(it.path(".tablecast/catalog.db")).unwrap();
    it.exits(2, "gc");
    it.exits(2, "run");
    assert_eq!(it.files(".tablecast/data").len(), 1);
    assert!(it.transcript().contains("restore that catalog from a backup"));
}

#[test]
fn a_run_shows_its_steps_when_asked() {
    let mut it = Sandbox::with_project(PROJECT);
    it.write("t.csv", "id\n1\n");
    it.ok("run");
    assert!(!it.transcript().contains("time.busy"));
    it.ok("run -v");
    assert!(it.transcript().contains("run{function=main/t}:write{table=main/t}: close time.busy"));
    assert!(!it.transcript().contains("sync_files"));
    it.set("RUST_LOG", "tablecast_core=debug");
    it.ok("run");
    assert!(it.transcript().contains("sync_files"));
}

/// The disk is in a namespace of the script's own, and goes with it.
#[test]
#[ignore = "needs the right to mount a file system"]
fn a_full_disk_is_named_and_gc_makes_room() {
    let it = Sandbox::with_project("[publisher.t]\nsource = 't.csv'\n");
    let script = r#"
        set -e
        mkdir .tablecast && mount -t tmpfs -o size=8m none .tablecast
        rows() { (echo id; head -c 1000000 /dev/urandom | base32 -w 40) >t.csv; }
        for round in 1 2 3; do rows; "$0" run; done
        cat /dev/zero >.tablecast/filler || true
        rows
        if "$0" run 2>error.txt; then exit 1; fi
        printf '[table.t]\nkeep = 1\n' >>tablecast.toml
        "$0" gc
        "$0" run
        "$0" store check"#;
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-c", script])
        .arg(it.command("").get_program());
    printed(command.current_dir(it.path("")));
    let error = it.read("error.txt");
    assert!(error.contains(".tablecast/data/main/t") && error.contains("make room"), "{error}");
}

#[test]
fn damaged_files_are_not_backed_up_and_the_same_rows_replace_them() {
    let columns = "columns = { id = 'int64', day = 'date' }";
    let mut it =
        Sandbox::with_project(&format!("{PROJECT}{columns}\n[transformer.u]\nsql.u = 'from t'"));
    let rows: String = (0..3000).map(|id| format!("{id},\n")).collect();
    it.write("t.csv", format!("id,day\n{rows}"));
    for table in ["t", "u"] {
        it.ok("run");
        it.ok("gc");
        let file = it.files(&format!(".tablecast/data/main/{table}")).pop().unwrap();
        let mut bytes = fs_err::read(&file).unwrap();
        bytes[50] ^= 1;
        fs_err::write(&file, bytes).unwrap();
        it.exits(1, &format!("store copy {table}_backup"));
        it.ok("run");
        assert_eq!(it.query(&format!("select sum(id) from {table}")), ["4498500"]);
    }
}
