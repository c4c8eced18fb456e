//! Tells a source what the store has of its tables, and what is declared about them.

use tablecast_core::{
    CursorRange, Error, Name, ReadRequest, Result, TableRequest,
    store::{Kind, Version},
};

use super::{AllSaved, PublishJob, log_request};
use crate::job::body;

impl PublishJob<'_> {
    /// `discarded` is the state of the tables that start over.
    pub(super) async fn request(
        &self,
        saved: &AllSaved,
        discarded: &AllSaved,
    ) -> Result<ReadRequest> {
        let node = self.job.node();
        let known = |name: &str| {
            let state = |all: &AllSaved| all.get(name).map(|it| it.state.clone());
            self.table_request(name).with_state(state(saved)).with_discarded_state(state(discarded))
        };
        let mut values = self.publishing.initial_values.clone();
        values.extend(
            body::memory(self.job, self.job.start())?
                .values
                .into_iter()
                .filter(|_| node.program.is_some()),
        );
        // A table with checks but no quarantine still wants to know each row's line.
        let mut request = log_request(&self.job.engine, &node.name, &self.job.progress)
            .await?
            .with_scratch(self.job.engine.store.scratch())
            .with_parameters(values)
            .with_quarantine(node.program.is_none() && self.job.engine.graph.has_checks(node))
            .with_left_out(self.failed.keys().cloned())
            .with_range(self.range()?)
            .with_notices(self.job.notices.clone());
        if node.is_wildcard() {
            request =
                request.with_stored(node.heads(&self.job.view).map(|it| it.table().bare().into()));
        }
        if let [only] = self.publishing.names.as_slice() {
            return Ok(request.with_any_table(known(only)));
        }
        let stored = self
            .job
            .view
            .heads()
            .map(|head| head.table())
            .chain(self.job.engine.graph.declared_tables());
        let stored =
            stored.filter(|table| table.collection() == node.name.collection()).map(Name::bare);
        for name in stored.chain(self.publishing.names.iter().map(String::as_str)) {
            request = request.with_table(name, known(name));
        }
        for (name, saved) in saved.iter().chain(discarded) {
            request = request.with_table(&saved.source_name, known(name));
        }
        let usual = self.job.engine.graph.default_options(node.name.collection());
        Ok(request.with_any_table(match node.program {
            None => {
                TableRequest::default().with_key(usual.key).with_column_types(usual.column_types)
            }
            Some(_) => TableRequest::default(),
        }))
    }

    /// The range that it is asked to read again.
    fn range(&self) -> Result<Option<CursorRange>> {
        let Some(reread) = self.job.reason.reread() else { return Ok(None) };
        if reread.range().is_some()
            && (self.job.progress.reset || !self.job.progress.restarts.is_empty())
        {
            return Err(Error::config(
                "it has yet to start over, and a range would be all that is left",
            )
            .hint("run it with no range first"));
        }
        let source_name = |written: &String| Ok(self.source_name(self.table(written)?.bare()));
        let tables = reread.tables.iter().map(source_name).collect::<Result<_>>()?;
        Ok(reread.range().map(|range| range.with_tables(tables)))
    }

    /// What is known of the table that the publisher gives this name, apart from its state.
    fn table_request(&self, name: &str) -> TableRequest {
        let (node, request) = (self.job.node(), TableRequest::default());
        let Some(table) =
            Name::new(node.name.collection(), name).ok().filter(|_| node.program.is_none())
        else {
            return request.with_appends(node.outputs.iter().any(|it| self.piles_up(it)));
        };
        let options = self.job.engine.graph.options(&table);
        let previous = self.job.view.head(&table).filter(|_| !self.starts_over(name));
        request
            .with_previous(previous.map(|it| it.schema().clone()))
            .with_appends(self.piles_up(&table))
            .with_declared(options.columns)
            .with_column_types(options.column_types)
            .with_key(options.key)
    }

    /// Whether a table is, or is declared to be, one that keeps every row that it is given.
    fn piles_up(&self, table: &Name) -> bool {
        let kind = self.job.engine.graph.options(table).kind;
        let kind = kind.or(self.job.view.head(table).map(Version::kind));
        matches!(kind, Some(Kind::Append | Kind::Ring | Kind::Blink))
    }
}
