//! The outcomes of many queries, counted and grouped for a reader.

use std::{collections::HashMap, fmt, sync::LazyLock};

use itertools::Itertools;
use regex::{Captures, Regex};

use super::judge::Outcome;

const DIFFERENCES_SHOWN: usize = 2000;

/// The parts of a message that tell one query from the next: numbers, and whatever is quoted.
static PARTICULARS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*"|`[^`]*`|-?\b\d[\d.]*"#).unwrap());

#[derive(Default)]
pub struct Tally {
    same: usize,
    /// Queries, and how their answers differ.
    different: Vec<(String, String)>,
    ill_worded: Groups,
    refused: Groups,
    tolerated: Groups,
    both_failed: Groups,
}

/// Failures by their message, less its particulars.
#[derive(Default)]
struct Groups(HashMap<String, Group>);

struct Group {
    count: usize,
    shortest: String,
    message: String,
}

impl Tally {
    pub fn note(&mut self, sql: String, outcome: Outcome) {
        match outcome {
            Outcome::Same => self.same += 1,
            Outcome::Different(how) => self.different.push((sql, how)),
            Outcome::IllWorded(ours) => self.ill_worded.add(sql, ours),
            Outcome::Refused(ours) => self.refused.add(sql, ours),
            Outcome::Tolerated { theirs } => self.tolerated.add(sql, theirs),
            Outcome::BothFailed { theirs, .. } => self.both_failed.add(sql, theirs),
        }
    }

    pub fn require_no_fault(&self) {
        assert!(self.same > 0, "nothing was compared");
        assert_eq!(self.different.len(), 0, "answers differ");
        assert_eq!(self.ill_worded.count(), 0, "errors are ill-worded");
    }

    /// Of the queries that Postgres answered. An ill-worded error is a fault, and counted apart.
    pub fn percent_refused(&self) -> f64 {
        let answered = self.same + self.different.len() + self.refused.count();
        100. * self.refused.count() as f64 / answered as f64
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "== Failed in both, by Postgres's message\n{}", self.both_failed)?;
        writeln!(f, "== Answered only here, by Postgres's message\n{}", self.tolerated)?;
        writeln!(f, "== Refused\n{}", self.refused)?;
        writeln!(f, "== Ill-worded\n{}", self.ill_worded)?;
        writeln!(f, "== Different, shortest first")?;
        let different = self.different.iter().sorted_by_key(|(sql, _)| sql.len());
        for (sql, how) in different.take(DIFFERENCES_SHOWN) {
            writeln!(f, "{sql}\n    {}", how.replace('\n', "\n    "))?;
        }
        write!(
            f,
            "\n== Totals\n{} same, {} different, {} ill-worded, {} refused ({:.2}%), \
             {} answered only here, {} failed in both",
            self.same,
            self.different.len(),
            self.ill_worded.count(),
            self.refused.count(),
            self.percent_refused(),
            self.tolerated.count(),
            self.both_failed.count(),
        )
    }
}

impl Groups {
    fn add(&mut self, sql: String, message: String) {
        // A word or a symbol names what was refused, so it is kept.
        let general = |found: &Captures| match found[0].contains(|c| "0123456789.,{".contains(c)) {
            true => "_".to_owned(),
            false => found[0].to_owned(),
        };
        let key = format!("{:.150}", PARTICULARS.replace_all(&message, general));
        let new = || Group { count: 0, shortest: sql.clone(), message: message.clone() };
        let group = self.0.entry(key).or_insert_with(new);
        group.count += 1;
        if sql.len() < group.shortest.len() {
            (group.shortest, group.message) = (sql, message);
        }
    }

    fn count(&self) -> usize {
        self.0.values().map(|group| group.count).sum()
    }
}

impl fmt::Display for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.0.values().sorted_by_key(|group| (group.count, &group.message));
        for Group { count, shortest, message } in groups.rev() {
            writeln!(f, "{count:>5}  {:.300}\n       {shortest}", message.replace('\n', " / "))?;
        }
        Ok(())
    }
}
