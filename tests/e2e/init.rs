//! The crates that `init` writes. Their sources are compiled and tested here as modules, since
//! building them apart compiles every dependency again. `.ci/installs` does that.

#[path = "../../src/cli/template/connector/lib.rs"]
mod connector;
#[expect(dead_code, reason = "nothing calls its `main`")]
#[path = "../../src/cli/template/rust/main.rs"]
mod rust;

use std::path::Path;

use crate::sandbox::Sandbox;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// Where a manifest says that a dependency is, under `key`.
fn origin(sandbox: &Sandbox, manifest: &str, dependency: &str, key: &str) -> String {
    let manifest: toml::Table = sandbox.read(manifest).parse().unwrap();
    manifest["dependencies"][dependency][key].as_str().unwrap().to_owned()
}

#[test]
fn a_crate_depends_on_a_checkout_and_takes_its_lock_file() {
    let mut sandbox = Sandbox::new();
    let checkout = Path::new(CHECKOUT).canonicalize().unwrap();
    sandbox.ok(&format!("init --rust program --path '{CHECKOUT}'"));
    sandbox.ok(&format!("init --connector plugin --path '{CHECKOUT}'"));
    assert_eq!(Path::new(&origin(&sandbox, "program/Cargo.toml", "tablecast", "path")), checkout);
    let core = origin(&sandbox, "plugin/Cargo.toml", "tablecast-core", "path");
    assert_eq!(Path::new(&core), checkout.join("core"));
    assert_eq!(sandbox.read("plugin/Cargo.lock"), include_str!("../../Cargo.lock"));
}

#[test]
fn a_crate_depends_on_a_repository_whatever_its_url_holds() {
    let mut sandbox = Sandbox::new();
    let url = r#"file:///a "b" \ORIGIN"#;
    sandbox.ok(&format!("init --rust --git '{url}'"));
    assert_eq!(origin(&sandbox, "Cargo.toml", "tablecast", "git"), url);
}

#[test]
fn a_crate_that_could_not_build_is_not_written() {
    let sandbox = Sandbox::new();
    assert!(sandbox.says(2, "init --rust --path .").contains("not a checkout of Tablecast"));
    assert!(sandbox.says(2, "init --rust --connector").contains("cannot be used with"));
    assert!(sandbox.says(2, "init --git file:///a").contains("--rust"));
    assert!(sandbox.files("").is_empty());
}
