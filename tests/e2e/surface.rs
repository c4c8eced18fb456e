//! What scripts and project files can depend on is listed in `tests/surface`, and may only grow.
//! `.ci/api.py` does the same for the Rust API.

use std::{collections::BTreeSet, env, path::Path};

use itertools::Itertools;
use serde_json::Value;

use crate::{
    references::{helps, listed_under},
    sandbox::Sandbox,
    web::Site,
};

type Lines = BTreeSet<String>;

const PROJECT: &str = r#"
[publisher.read]
source = "users.csv"
tables = ["users"]
[table.users]
key = ["id"]
[subscriber.write]
tables = ["users"]
destination = "sqlite://target.db"
"#;

#[track_caller]
fn assert_only_grows(name: &str, found: &Lines) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/surface").join(name);
    let listed: Lines = fs_err::read_to_string(&path).unwrap().lines().map(Into::into).collect();
    let gone = listed.difference(found).join("\n");
    assert!(gone.is_empty(), "a release has these, so they must stay:\n{gone}");
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return fs_err::write(path, found.iter().join("\n") + "\n").unwrap();
    }
    let new = found.difference(&listed).join("\n");
    assert!(new.is_empty(), "add these to {name} with INSTA_UPDATE=always:\n{new}");
}

fn project() -> Sandbox {
    let sandbox = Sandbox::with_project(PROJECT);
    sandbox.write("users.csv", "id,name\n1,Ada\n");
    sandbox
}

#[test]
fn commands_and_flags() {
    let mut found = Lines::new();
    for (command, help) in helps(&mut Sandbox::new(), "") {
        let under = |heading| listed_under(&help, heading, r"^ {2,6}(-[\w-]+(?:, --[\w-]+)?)");
        let mut flags = under("Options:");
        flags.extend(under("Global options:").into_iter().filter(|_| command.is_empty()));
        // Every command has `--help`, so each is listed.
        found.extend(flags.iter().map(|flag| format!("{command} {flag}").trim_start().to_owned()));
    }
    assert_only_grows("flags.txt", &found);
}

#[test]
fn keys_of_the_project_file() {
    let schema: Value = serde_json::from_str(&Sandbox::new().ok("project-schema")).unwrap();
    let mut fields = Fields { document: &schema, within: Vec::new(), found: Lines::new() };
    fields.add("", &schema);
    assert_only_grows("keys.txt", &fields.found.iter().map(|it| it[1..].to_owned()).collect());
}

#[test]
fn routes_and_their_fields() {
    let api = Site::start(&project()).get("openapi.json");
    let mut fields = Fields { document: &api, within: Vec::new(), found: Lines::new() };
    for (path, methods) in members(&api["paths"]) {
        for (method, operation) in members(methods) {
            let route = format!("{} {path}", method.to_uppercase());
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            for parameter in parameters.filter(|it| it["in"] == "query") {
                fields.found.insert(format!("{route} ?{}", parameter["name"].as_str().unwrap()));
            }
            let answers = members(&operation["responses"]).filter(|it| it.0.starts_with('2'));
            for (part, body) in answers.chain([("body", &operation["requestBody"])]) {
                for (_, content) in members(&body["content"]) {
                    fields.add(&format!("{route} {part}"), &content["schema"]);
                }
            }
            fields.found.insert(route);
        }
    }
    assert_only_grows("routes.txt", &fields.found);
}

#[test]
fn columns_of_output() {
    let (mut sandbox, mut found) = (project(), Lines::new());
    let mut add = |sandbox: &mut Sandbox, status, command: &str| {
        let csv = sandbox.exits(status, &format!("{command} --format csv"));
        let header = csv.lines().next().into_iter().flat_map(|it| it.split(','));
        found.extend(header.map(|column| format!("{command}: {column}")));
    };
    let listings = ["plan", "run", "graph", "runs", "status", "tables", "verify"];
    for command in listings.into_iter().chain(["versions users", "schema users", "diff users@1"]) {
        add(&mut sandbox, 0, command);
    }
    // It lists only what is damaged.
    sandbox.files(".tablecast/data").into_iter().try_for_each(fs_err::remove_file).unwrap();
    add(&mut sandbox, 1, "store check");
    assert_only_grows("columns.txt", &found);
}

fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

/// The path of each field in a JSON Schema, and each word that it may hold.
struct Fields<'a> {
    document: &'a Value,
    /// The definitions being listed, since one may hold itself.
    within: Vec<&'a str>,
    found: Lines,
}

impl<'a> Fields<'a> {
    fn add(&mut self, path: &str, schema: &'a Value) {
        if let Some(name) = schema["$ref"].as_str().filter(|name| !self.within.contains(name)) {
            self.within.push(name);
            self.add(path, self.document.pointer(&name[1..]).unwrap());
            self.within.pop();
        }
        let list = |keyword| schema[keyword].as_array().into_iter().flatten();
        let words = list("enum").chain([&schema["const"]]).filter(|word| word.is_string());
        self.found.extend(words.map(|word| format!("{path} = {word}")));
        for (name, field) in members(&schema["properties"]) {
            self.found.insert(format!("{path}.{name}"));
            self.add(&format!("{path}.{name}"), field);
        }
        for (keyword, step) in [("additionalProperties", ".*"), ("items", "")] {
            if let Some(inner) = schema.get(keyword) {
                self.add(&format!("{path}{step}"), inner);
            }
        }
        for form in ["anyOf", "oneOf", "allOf"].into_iter().flat_map(list) {
            // A connector's form has its schemes for a title.
            match form["title"].as_str() {
                Some(schemes) => {
                    schemes.split(", ").for_each(|it| self.add(&format!("{path}({it})"), form))
                }
                None => self.add(path, form),
            }
        }
    }
}
