//! Compares targets with their tables, and tables with their sources or their queries.
//!
//! Each of the three has its own way to compare and to repair. What they share is here: a function
//! is compared, repaired if that is asked for and does no harm, and then compared again.

mod rows;
mod sources;
mod targets;
mod transformers;

use futures::future::BoxFuture;
use tablecast_core::{Name, Result};

use crate::{
    Cycle, Engine, Role, Selection,
    function::Work,
    graph::{Node, NodeId, Program},
};

/// How one target compares with its table, or one table with its source or its query.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Verified {
    /// The subscriber, the publisher or the transformer.
    pub function: Name,
    /// The table.
    pub table: Name,
    /// What was found.
    pub verdict: Verdict,
}

/// What a comparison found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Verdict {
    /// Every value is the same.
    Equal,
    /// Some rows aren't.
    #[non_exhaustive]
    Differs {
        /// Rows that the target lacks.
        missing: u64,
        /// Rows whose key it has, with other values.
        different: u64,
        /// Rows that it has and shouldn't.
        extra: u64,
        /// The first few of each, such as `missing: id = 7`. With no key, the whole row.
        keys: Vec<String>,
        /// Whether the target has been mended, and then found equal.
        repaired: bool,
    },
    /// They can't be compared.
    #[non_exhaustive]
    Unchecked {
        /// The reason.
        why: String,
    },
}

impl Verdict {
    fn differs(&self) -> bool {
        matches!(self, Self::Differs { .. })
    }
}

/// What was found of each of one function's tables.
type Verdicts = Vec<(Name, Verdict)>;

impl Engine {
    /// Compares the targets of the selected subscribers with their tables' newest versions. With
    /// `repair`, those that differ are sent again whole, except in the mode `append`.
    pub async fn verify(&self, selection: Selection, repair: bool) -> Result<Vec<Verified>> {
        self.verify_each(selection, repair, |node| node.role == Role::Subscriber).await
    }

    /// Reads the sources of the selected publishers whole, and compares them with their tables.
    /// With `repair`, a publisher that differs runs from the start, with all that is downstream of
    /// it, unless an `append` table would lose rows by that, or has passed them on.
    pub async fn verify_sources(
        &self,
        selection: Selection,
        repair: bool,
    ) -> Result<Vec<Verified>> {
        self.verify_each(selection, repair, |node| node.role == Role::Publisher).await
    }

    /// Computes the selected SQL transformers in full, on the versions that they last read, and
    /// compares their tables with that. With `repair`, one that differs runs in full, with all
    /// that is downstream of it, unless that would add rows to another of its tables.
    pub async fn verify_transformers(
        &self,
        selection: Selection,
        repair: bool,
    ) -> Result<Vec<Verified>> {
        self.verify_each(selection, repair, |node| {
            node.role == Role::Transformer && matches!(node.program, Some(Program::Sql(_)))
        })
        .await
    }

    fn verify_each(
        &self,
        selection: Selection,
        repairs: bool,
        is_meant: fn(&Node) -> bool,
    ) -> BoxFuture<'_, Result<Vec<Verified>>> {
        Box::pin(async move {
            let mut all = Vec::new();
            for id in self.select(&selection)?.into_keys() {
                let node = &self.graph.nodes[id];
                if is_meant(node) {
                    for (table, verdict) in verify(self, id, repairs).await? {
                        all.push(Verified { function: node.name.clone(), table, verdict });
                    }
                }
            }
            Ok(all)
        })
    }
}

async fn verify(engine: &Engine, id: NodeId, repairs: bool) -> Result<Verdicts> {
    let mut found = compare(engine, id).await?;
    if repairs
        && found.iter().any(|(_, verdict)| verdict.differs())
        && let Some(cycle) = repair(engine, id, &found).await?
    {
        if let Some(error) = cycle.errors().next() {
            return Err(error.clone());
        }
        let now = compare(engine, id).await?;
        for (table, verdict) in &mut found {
            if let Verdict::Differs { repaired, .. } = verdict {
                *repaired = !now.iter().any(|(other, now)| *other == *table && now.differs());
            }
        }
    }
    Ok(found)
}

async fn compare(engine: &Engine, id: NodeId) -> Result<Verdicts> {
    let node = &engine.graph.nodes[id];
    // No run may land between taking a view and reading what it is compared with.
    let _hold = engine.hold([&node.name].into()).await?;
    let found = match &node.work {
        Work::Deliver(delivering) => Box::pin(targets::compare(engine, id, delivering)).await,
        Work::Publish(publishing) => Box::pin(sources::compare(engine, id, publishing)).await,
        _ => Box::pin(transformers::compare(engine, id)).await,
    };
    found.map_err(|error| engine.explain(node, error))
}

/// The cycle that was to mend what differs, or `None` if it would have done harm.
async fn repair(engine: &Engine, id: NodeId, found: &[(Name, Verdict)]) -> Result<Option<Cycle>> {
    let node = &engine.graph.nodes[id];
    match &node.work {
        Work::Deliver(delivering) => targets::repair(engine, id, delivering, found).await,
        Work::Publish(publishing) => sources::repair(engine, id, publishing, found).await,
        _ => transformers::repair(engine, id).await,
    }
}
