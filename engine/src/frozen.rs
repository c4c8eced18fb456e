//! Finds the tables that are still read, though nothing in their collection makes them any more.
//!
//! A function may read what another program stores. But in its own collection that is more likely a
//! table whose function was renamed or removed, and its readers would never see a change again.

use tablecast_core::{Error, Name, Result, internal::View};

use crate::{Engine, graph::Node};

/// One such table, as one function reads it.
pub(crate) struct Frozen<'a> {
    pub reader: &'a Node,
    pub table: &'a Name,
    /// What a user is told of it.
    error: Error,
    was_model: bool,
}

impl Engine {
    pub(crate) async fn frozen(&self, view: &View) -> Result<Vec<Frozen<'_>>> {
        let mut all = Vec::new();
        for reader in &self.graph.nodes {
            for tables in reader.inputs.iter().map(|input| &input.tables).chain(&reader.consults) {
                let table = tables.one().filter(|it| it.collection() == reader.name.collection());
                let Some((table, head)) = table.and_then(|it| Some((it, view.head(it)?))) else {
                    continue;
                };
                let producer = self.graph.producer(table);
                if producer.is_some_and(|it| !it.is_wildcard() || it.name == *head.producer()) {
                    continue;
                }
                // A publisher that names no tables may have taken over from another publisher.
                let last = self.store.progress(head.producer()).await?;
                if producer.is_none() || last.is_model || !last.positions.is_empty() {
                    let error = Error::config(why(table)).function(&reader.declared_as);
                    let error = reader
                        .query_reading(tables)
                        .into_iter()
                        .fold(error, |it, by| by.locate(it));
                    all.push(Frozen { reader, table, error, was_model: last.is_model });
                }
            }
        }
        Ok(all)
    }

    /// A warning for each table that is read, and that nothing in its collection makes.
    #[doc(hidden)]
    pub async fn frozen_tables(&self) -> Result<Vec<Error>> {
        Ok(self.frozen(&self.view().await?).await?.into_iter().map(|it| it.error).collect())
    }

    /// Fails if one of those was a model, as it would on a store that had never had it.
    pub(crate) async fn refuse_lost_models(&self, view: &View) -> Result<()> {
        let lost = self.frozen(view).await?.into_iter().find(|it| it.was_model);
        let hint = "its model is gone, so read another table; \
                    if another project has the model, give that one a collection of its own";
        lost.map_or(Ok(()), |it| Err(it.error.hint(hint)))
    }
}

pub(crate) fn why(table: &Name) -> String {
    format!("it reads `{table}`, which no function here makes")
}
