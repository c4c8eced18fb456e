//! Queries from a file, one a line: `cases.sql`, or the file that `TABLECAST_TEST_SQL` names.
//!
//! For a line that starts with `?`, our answer is only printed, with its columns' names and types.

use itertools::Itertools;

use super::judge::{Judge, Outcome, with_judge};

#[test]
#[ignore = "needs Postgres"]
fn replay() {
    match std::env::var("TABLECAST_TEST_SQL") {
        Ok(path) => {
            let file = std::fs::read_to_string(path).unwrap();
            with_judge(async |judge| print_outcomes(judge, &file).await);
        }
        Err(_) => with_judge(require_same_cases),
    }
}

async fn require_same_cases(judge: &Judge) {
    let mut faults = Vec::new();
    let note = |sql, outcome| match outcome {
        Outcome::Same => {}
        _ => faults.push(format!("{sql}\n{outcome}")),
    };
    judge.judge_all(queries(include_str!("cases.sql")).map(String::from), note).await;
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

async fn print_outcomes(judge: &Judge, file: &str) {
    for line in queries(file) {
        let said = match line.strip_prefix('?') {
            Some(sql) => our_answer(judge, sql).await,
            None => judge.judge(line).await.to_string(),
        };
        println!("{line}\n    {}", said.replace('\n', "\n    "));
    }
}

async fn our_answer(judge: &Judge, sql: &str) -> String {
    match judge.ours(sql).await {
        Ok((schema, table)) => {
            let mut columns =
                schema.columns().iter().map(|it| format!("{}: {}", it.name(), it.ty()));
            let rows = (0..table.rows.len()).map(|row| table.line(row));
            std::iter::once(columns.join(" | ")).chain(rows).join("\n")
        }
        Err(error) => format!("{error:?}"),
    }
}

fn queries(file: &str) -> impl Iterator<Item = &str> {
    file.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("--"))
}
