//! `serve` and `tail`, as real processes beside the other commands.

use std::{
    io::{BufRead, BufReader, Read},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use crate::{commands::USERS, sandbox::Sandbox};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub const SERVE: &str = "serve --listen 127.0.0.1:0";

const TICKS: &str = r#"[generator.clock]
time = "50ms"
[table.clock]
kind = "blink"

[ring.last5]
of = "clock"
capacity = 5

[transformer.log]
sql.ticks = 'select * from "clock@NEW"'
[table.ticks]
kind = "append"
"#;

/// Waits until something holds.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        thread::sleep(Duration::from_millis(50));
    }
}

/// A command that keeps running until this is dropped, with the lines of its stdout and stderr.
pub struct Running(Child, Receiver<String>);

impl Running {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut command = sandbox.command(arguments);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let pipes: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for (pipe, sender) in pipes.into_iter().zip([sender.clone(), sender]) {
            thread::spawn(move || {
                BufReader::new(pipe)
                    .lines()
                    .map_while(Result::ok)
                    .try_for_each(|it| sender.send(it))
            });
        }
        Self(child, lines)
    }

    /// Waits for a line that has this text.
    #[track_caller]
    pub fn says(&self, text: &str) -> String {
        let (deadline, mut said) = (Instant::now() + PATIENCE, Vec::new());
        while let Ok(line) = self.1.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            if line.contains(text) {
                return line;
            }
            said.push(line);
        }
        panic!("it never said `{text}`, only {said:#?}")
    }

    /// Kills it, and gives the lines that haven't been waited for.
    pub fn kill(mut self) -> Vec<String> {
        self.0.kill().unwrap();
        self.1.iter().collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn every_tick_arrives_once_across_kills() {
    let mut sandbox = Sandbox::with_project(TICKS);
    for _ in 0..3 {
        let serving = Running::start(&sandbox, SERVE);
        serving.says("main/log");
        let tail = Running::start(&sandbox, "tail ticks -n 0 --format csv");
        for _ in 0..3 {
            tail.says(",insert,");
        }
    }
    sandbox.ok("run");
    let spanned = "(cast(max(timestamp) as bigint) - cast(min(timestamp) as bigint)) / 50000 + 1";
    let once =
        format!("count(*) > 9 and count(*) = count(distinct timestamp) and count(*) = {spanned}");
    assert_eq!(sandbox.query(&format!("select {once} from ticks")), ["true"]);
    let ticks = sandbox.query("select * from ticks");
    assert_eq!(sandbox.query("select * from last5"), ticks[ticks.len() - 5..]);
}

#[test]
fn a_changed_project_is_reloaded_and_a_wrong_one_is_not() {
    let mut sandbox = Sandbox::with_project("[generator.one]\nsql = \"select 1 as n\"\n");
    let serving = Running::start(&sandbox, SERVE);
    serving.says("main/one");
    sandbox.edit("sql =", "sqll =");
    assert!(serving.says("not reloaded").contains("unknown key `sqll`"));
    sandbox.edit("sqll = \"select 1", "sql = \"select 2");
    serving.says("serving 1 function");
    Running::start(&sandbox, "tail one --format jsonl")
        .says(r#"{"_version":2,"_op":"insert","n":2}"#);
}

#[test]
fn a_file_that_arrives_is_read() {
    let sandbox = Sandbox::with_project(
        r#"[publisher.drop]
source = { url = "in/*.csv", incremental = true }
tables = ["users"]
watch = "100ms""#,
    );
    sandbox.write("in/a.csv", USERS);
    let tail = Running::start(&sandbox, "tail users --format csv");
    tail.says("waiting for it");
    let _serving = Running::start(&sandbox, SERVE);
    tail.says("1,insert,");
    sandbox.write("in/b.csv", USERS);
    tail.says("2,insert,");
    assert_eq!(sandbox.query("select count(*) from users"), ["6"]);
}

#[cfg(unix)]
#[test]
fn sigterm_ends_it_cleanly() {
    let sandbox = Sandbox::with_project(TICKS);
    let mut serving = Running::start(&sandbox, SERVE);
    serving.says("main/log");
    let term = format!("kill -TERM {}", serving.0.id());
    assert!(Command::new("sh").args(["-c", &term]).status().unwrap().success());
    serving.says("stopped");
    assert!(serving.0.wait().unwrap().success());
}
