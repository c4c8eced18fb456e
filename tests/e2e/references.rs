//! The pages in `docs/reference` are what the binary says of itself today.

use std::{env, fmt::Write, path::Path};

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use crate::sandbox::Sandbox;

#[track_caller]
fn assert_current(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference").join(name);
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs_err::write(&path, text).unwrap();
    }
    assert!(
        fs_err::read_to_string(path).unwrap() == text,
        "rewrite {name} with INSTA_UPDATE=always"
    );
}

/// The names that a help lists under a heading, by a pattern whose first group is one or several.
pub fn listed_under<'a>(help: &'a str, heading: &str, name: &str) -> Vec<&'a str> {
    let name = Regex::new(name).unwrap();
    let lines = help.lines().skip_while(|line| *line != heading).take_while(|it| !it.is_empty());
    let names = lines.filter_map(|line| Some(name.captures(line)?.get(1)?.as_str()));
    names.flat_map(|names| names.split(", ")).filter(|name| *name != "help").collect()
}

/// A command with its help, and then each command within it.
pub fn helps(sandbox: &mut Sandbox, command: &str) -> Vec<(String, String)> {
    let help = sandbox.ok(&format!("{command} -h"));
    let mut all = vec![(command.to_owned(), help.clone())];
    for name in listed_under(&help, "Commands:", r"^  ([\w-]+)") {
        all.extend(helps(sandbox, format!("{command} {name}").trim_start()));
    }
    all
}

#[test]
fn commands() {
    let mut sandbox = Sandbox::new();
    let helps = helps(&mut sandbox, "");
    let all = &helps[0].1;
    let mut page =
        format!("# Commands\n\nThis page is generated from the code.\n\n```text\n{all}```\n");
    for (name, help) in &helps[1..] {
        let (own, _) = help.split_once("\nGlobal options:").unwrap();
        write!(page, "\n## `{name}`\n\n```text\n{own}```\n").unwrap();
    }
    assert_current("commands.md", &page);
}

#[test]
fn connector_options_and_the_project_schema() {
    let text = Sandbox::new().ok("project-schema");
    assert_current("tablecast.schema.json", &text);

    let schema: Value = serde_json::from_str(&text).unwrap();
    let mut page = "# Connector options\n\nThis page is generated from the code.\n".to_owned();
    for (title, section, key) in [
        ("Sources", "PublisherSection", "source"),
        ("Destinations", "SubscriberSection", "destination"),
    ] {
        let mut takers = IndexMap::<String, Vec<&str>>::new();
        let forms = schema["$defs"][section]["properties"][key]["anyOf"].as_array().unwrap();
        for connector in &forms[1..] {
            let rows = rows(&schema, connector, "");
            let rows = rows.lines().filter(|row| !row.starts_with("| `url`")).join("\n");
            takers.entry(rows).or_default().push(connector["title"].as_str().unwrap());
        }
        // Connectors with the same options share a section.
        for (schemes, rows) in takers.iter().map(|(rows, it)| (it.join(", "), rows)).sorted() {
            write!(page, "\n## {title}: `{schemes}`\n\n| option | meaning |\n|---|---|\n{rows}\n")
                .unwrap();
        }
    }
    assert_current("connectors.md", &page);
}

/// A row for each option of a table, and for those of the tables within it.
fn rows(schema: &Value, table: &Value, prefix: &str) -> String {
    let mut text = String::new();
    for (name, option) in table["properties"].as_object().into_iter().flatten() {
        let meaning =
            option["description"].as_str().unwrap_or_else(|| panic!("`{name}` has no comment"));
        let meaning = meaning.replace('\n', " ").replace('|', "\\|");
        writeln!(text, "| `{prefix}{name}` | {meaning} |").unwrap();
        for (step, inner) in
            [("", option), ("", &option["anyOf"][0]), (".NAME", &option["additionalProperties"])]
        {
            let inner = inner["$ref"].as_str().and_then(|to| schema.pointer(&to[1..]));
            text.extend(inner.map(|inner| rows(schema, inner, &format!("{prefix}{name}{step}."))));
        }
    }
    text
}

#[test]
fn a_shell_can_complete_the_commands() {
    assert!(Sandbox::new().ok("completions bash").contains("--each-version"));
}
