//! `docs/tutorial.md`, done as a reader would do it.
//!
//! A block of `sh` is run, and a block of `text` is what the one before it prints. Any other block
//! is the file that was last named above it.

use std::process::Command;

use regex::Regex;

use super::{Following, Server};
use crate::{
    sandbox::Sandbox,
    serve::{Running, SERVE, eventually},
};

const PAGE: &str = include_str!("../../../docs/tutorial.md");

#[test]
#[ignore = "needs a server with a log"]
fn every_step_does_what_the_page_says() {
    let mut following = Following::new(Server::Postgres, "select 1");
    let sandbox = &mut following.sandbox;
    sandbox.set("SHOP_URL", following.source.url());
    sandbox.set("WAREHOUSE_URL", following.target.url());

    let blocks = Regex::new(r"(?s)(.*?)```(\w+)\n(.*?)```").unwrap();
    let file = Regex::new(r"`([\w./]+)`:\s*$").unwrap();
    let (mut serving, mut script, mut printed, mut compared) = (None, "", String::new(), 0);
    for (_, [prose, language, block]) in blocks.captures_iter(PAGE).map(|it| it.extract()) {
        if prose.contains("Stop `serve`") {
            drop(serving.take());
        }
        match language {
            "sh" if block == "tablecast serve\n" => serving = Some(Running::start(sandbox, SERVE)),
            "sh" => (script, printed) = (block, shell(sandbox, block)),
            "text" if serving.is_some() => eventually(|| shell(sandbox, script) == block),
            "text" => assert_eq!(printed, block, "{script}"),
            _ => {
                let name = &file.captures(prose).expect("the page names the file")[1];
                let adds = prose.contains("the end of `");
                let earlier = if adds { sandbox.read(name) } else { String::new() };
                sandbox.write(name, earlier + block);
            }
        }
        compared += usize::from(language == "text");
    }
    assert_eq!(compared, PAGE.matches("```text").count());
}

/// Runs a script, in which `tablecast` is the binary under test, and gives its stdout.
fn shell(sandbox: &Sandbox, script: &str) -> String {
    let tablecast = sandbox.command("");
    let mut bash = Command::new("bash");
    bash.args(["-e", "-c", &format!("tablecast() {{ \"$0\" \"$@\"; }}\n{script}")]);
    bash.arg(tablecast.get_program()).current_dir(sandbox.path(""));
    bash.envs(tablecast.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = bash.output().unwrap();
    assert!(output.status.success(), "{script}{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
