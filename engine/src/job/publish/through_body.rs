//! Passes a source's whole tables, or the rows that they have gained, through a publisher's body.

use std::collections::BTreeSet;

use itertools::Itertools;
use tablecast_core::{
    Error, Extent, Result, TableRead,
    internal::{Draft, Start, TableWriter},
};
use xxhash_rust::xxh3::xxh3_64;

use super::{AllSaved, PublishJob};
use crate::{
    graph::Program,
    job::{
        RunOutput,
        body::{self, Given},
        slot::Slot,
    },
    sql::{Query, Relation},
};

/// A hash of the queries that the source's new rows last went through.
const QUERIES: Slot<String> = Slot::new("queries");

impl PublishJob<'_> {
    pub(super) async fn publish_through(
        &mut self,
        program: &Program,
        tables: Vec<(String, TableRead)>,
        mut saved: AllSaved,
    ) -> Result<RunOutput> {
        let advances =
            matches!(program, Program::Rust(_)) && !self.publishing.initial_values.is_empty();
        let partial = advances
            || tables
                .iter()
                .any(|(_, read)| read.schema().is_some() && read.extent() != Extent::Whole);
        if partial
            && saved.is_empty()
            && self.job.node().log().is_none()
            && body::memory(self.job, self.job.start())?.values.is_empty()
        {
            self.job.node().outputs.iter().try_for_each(|output| self.refuse_doubling(output))?;
        }
        if let Program::Rust(body) = program
            && body.wants.len() != tables.len()
        {
            let names = tables.iter().map(|(name, _)| name).join(", ");
            return Err(Error::config(format!(
                "its body takes {} table(s), and the source has: {names}",
                body.wants.len()
            )));
        }
        if let (Program::Sql(queries), true) = (program, partial) {
            self.report_edit(queries)?;
        }
        let only_one = tables.len() == 1;
        let (mut rows_read, mut given, mut aside) = (0, Vec::new(), Vec::<Draft>::new());
        for (name, read) in tables {
            let mut origins = saved.remove(&name).map(|saved| saved.origins).unwrap_or_default();
            let source_name = read.name().to_owned();
            let key = read.schema().filter(|_| read.extent() == Extent::Additions);
            let key = key.map(|schema| schema.key().to_vec()).unwrap_or_default();
            let staged = TableWriter::scratch(&self.job.view)
                .write(self.job.meter.watch(rows_alone(read, &mut origins)?))
                .await?;
            self.keep(&name, source_name, staged.state, origins).await?;
            rows_read += staged.rows;
            let rows = staged.draft.as_ref().map(|draft| Relation::of(draft.rows()));
            given.push(Given::of_source(name, only_one, rows, key));
            aside.extend(staged.draft);
        }
        let has_outputs = self.job.node().has_outputs(&self.job.view);
        let nothing_new = aside.is_empty()
            || partial && rows_read == 0 && has_outputs && self.job.start() == Start::Resume;
        let mut done = Ok(RunOutput::default());
        if !nothing_new {
            let mut memory = body::memory(self.job, self.job.start())?;
            memory.values =
                self.publishing.initial_values.clone().into_iter().chain(memory.values).collect();
            let extent = if partial { Extent::Additions } else { Extent::Whole };
            done = body::run(self.job, program, given, memory, extent, self.job.start()).await;
        }
        for draft in aside {
            draft.discard().await;
        }
        Ok(RunOutput { rows_read, ..done? })
    }

    /// Says so if queries that only ever see new rows have been edited.
    fn report_edit(&mut self, queries: &[Query]) -> Result<()> {
        let now =
            format!("{:x}", xxh3_64(queries.iter().map(Query::canonical).join(";").as_bytes()));
        if QUERIES.get(&self.job.progress)?.is_some_and(|before| before != now) {
            self.job.notices.say(format!(
                "its `sql` has changed, and the rows that were read keep the old results; \
                 `run --full {}` computes them again, if the source has them all",
                self.job.node().declared_as.bare()
            ));
        }
        QUERIES.set(&mut self.job.progress, &now)
    }
}

/// A read for a body, which can pass rows on but can't take any back.
fn rows_alone(read: TableRead, origins: &mut BTreeSet<String>) -> Result<TableRead> {
    let Some(schema) = read.schema().cloned() else { return Ok(read) };
    let (name, extent, state) = (read.name().to_owned(), read.extent(), read.state().cloned());
    let (parts, all_keys) = read.into_parts();
    let refuse = |why: String| {
        Error::config(why)
            .table(&name)
            .hint("publish it as it is and move the body to a transformer, or use `--full`")
    };
    if extent.has_deletes() || all_keys.is_some() {
        return Err(refuse("the source reports deletes, which can't pass through a body".into()));
    }
    let arriving: BTreeSet<_> =
        parts.iter().filter_map(|part| part.origin().map(String::from)).collect();
    if let Some(again) = origins.intersection(&arriving).next() {
        return Err(refuse(format!(
            "`{again}` has changed, and its earlier rows can't be found behind a body"
        )));
    }
    origins.extend(arriving);
    let read = parts.into_iter().fold(TableRead::new(name, schema), TableRead::with_part);
    Ok(state.into_iter().fold(read, TableRead::with_state))
}
