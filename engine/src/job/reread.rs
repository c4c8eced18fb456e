//! A run that does some of its work again: single tables from the start, or a range of a cursor.

use itertools::Itertools;
use tablecast_core::{CursorRange, Error, Name, Result, internal::nearest};

use crate::{
    function::Work,
    graph::{Node, is_written},
};

/// With no range, its tables start over and the others run as usual. With one, nothing else is read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Reread {
    /// As the user wrote them.
    pub tables: Vec<String>,
    pub since: Option<String>,
    pub until: Option<String>,
}

impl Reread {
    /// Its range, yet to be given the source's names for its tables.
    pub fn range(&self) -> Option<CursorRange> {
        let (since, until) = (self.since.clone(), self.until.clone());
        (since.is_some() || until.is_some()).then(|| CursorRange::new(since, until))
    }

    pub fn names(&self, table: &Name) -> bool {
        self.tables.iter().any(|written| is_written(table, written))
    }

    /// Fails unless each of the functions that a cycle starts from can do this.
    pub fn check<'a>(&self, full: bool, functions: impl Iterator<Item = &'a Node>) -> Result<()> {
        let has_range = self.range().is_some();
        if full == has_range {
            return Err(Error::config("say what to read again")
                .hint("give either `--full`, or `--since` and `--until`"));
        }
        for node in functions {
            let (fault, hint) = match &node.work {
                _ if node.program.is_some() => {
                    ("its tables pass through its body together", "use `--full` alone")
                }
                Work::Publish(it) if has_range && !it.source.reads_ranges() => {
                    ("only a database's `cursor` has a range to read again", "use `--full`")
                }
                Work::Publish(_) => continue,
                Work::Deliver(it) if it.piles_up() => {
                    ("its targets keep what they were sent", "to send everything again, `reset` it")
                }
                Work::Deliver(_) if !has_range => continue,
                _ => ("it has no source to read again", "name a publisher"),
            };
            return Err(Error::config(fault).function(&node.declared_as).hint(hint));
        }
        Ok(())
    }

    /// Fails if it names a table that isn't among a function's.
    pub fn require_among<'a>(&self, tables: impl Iterator<Item = &'a Name>) -> Result<()> {
        let tables = tables.collect_vec();
        let is_unknown = |written: &&String| !tables.iter().any(|it| is_written(it, written));
        let Some(unknown) = self.tables.iter().find(is_unknown) else { return Ok(()) };
        let mut names = tables.iter().map(|table| table.bare());
        Err(Error::config(format!("it has no table `{unknown}`")).hint(
            match nearest(unknown, names.clone()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("its tables are {}", names.join(", ")),
            },
        ))
    }
}
