//! Writes small changes to several targets, with their records, all or nothing.

use std::pin::pin;

use futures::TryStreamExt;
use mongodb::{
    ClientSession,
    bson::doc,
    options::{ReadConcern, ReadPreference, WriteConcern},
};
use tablecast_core::{Notices, Result};

use super::{
    claim::{Claim, moved_on},
    target::Target,
    writes::{Commit, Write},
};
use crate::{
    catalog::{self, Catalog, Collection},
    error::Explain,
    record::Contents,
    server::{Reply, Server},
};

/// A transaction of this size fits the smallest cache, and takes a few of its 60 seconds.
const MAX_BYTES: usize = 8 << 20;
const MAX_DOCUMENTS: u64 = 20_000;

/// All the writes to one target.
pub(super) struct Writes {
    all: Vec<Write>,
    size: Size,
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    documents: u64,
}

impl Size {
    fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, documents: self.documents + other.documents }
    }

    fn is_small(self) -> bool {
        self.bytes <= MAX_BYTES && self.documents <= MAX_DOCUMENTS
    }
}

/// A target's writes, if one transaction can take them.
pub(super) async fn if_small(server: &Server, target: &Target) -> Result<Option<Writes>> {
    let documents = target.changes.iter().map(|it| it.rows.count()).sum();
    let (mut all, mut size) = (Vec::new(), Size { bytes: 0, documents });
    if target.is_cleared {
        size.documents += server.ask::<Reply>(doc! { "count": &target.found.name }).await?.n;
        all.push(Write::clear());
    }
    for change in &target.changes {
        let mut writes = pin!(change.writes());
        while size.is_small()
            && let Some(write) = writes.try_next().await?
        {
            size.bytes += write.bytes();
            all.push(write);
        }
    }
    Ok(size.is_small().then_some(Writes { all, size }))
}

#[derive(Default)]
pub(super) struct Transaction<'a> {
    targets: Vec<(&'a Target, Claim, Vec<Write>)>,
    size: Size,
}

impl<'a> Transaction<'a> {
    pub fn has_room_for(&self, writes: &Writes) -> bool {
        self.size.plus(writes.size).is_small()
    }

    pub fn add(&mut self, target: &'a Target, claim: Claim, writes: Writes) {
        self.size = self.size.plus(writes.size);
        self.targets.push((target, claim, writes.all));
    }

    pub async fn commit(
        self,
        server: &Server,
        session: &mut ClientSession,
        notices: &Notices,
    ) -> Result<()> {
        if self.targets.is_empty() {
            return Ok(());
        }
        // A record names its collection's identity, which must be known first.
        for (target, ..) in self.targets.iter().filter(|it| it.0.found.collection.is_none()) {
            server.write(session, doc! { "create": &target.found.name }).await?;
        }
        let catalog = catalog::list(server).await?;
        (session.start_transaction())
            .read_concern(ReadConcern::local())
            .write_concern(WriteConcern::majority())
            .selection_criteria(ReadPreference::Primary.into())
            .await
            .explain()?;
        match self.write(server, session, &catalog, notices).await {
            Ok(()) => session.commit_transaction().await.explain(),
            Err(error) => {
                // If this fails too, the next delivery ends it.
                _ = session.abort_transaction().await;
                Err(error)
            }
        }
    }

    async fn write(
        self,
        server: &Server,
        session: &mut ClientSession,
        before: &Catalog,
        notices: &Notices,
    ) -> Result<()> {
        let mut written = Vec::new();
        for (Target { found, after, .. }, claim, writes) in self.targets {
            let name = &found.name;
            let collection = found.collection.as_ref().or(before.get(name));
            let identity = collection.ok_or_else(moved_on)?.identity();
            let contents = Contents { identity, ..after.clone() };
            claim.settle(server, session, &contents).await.map_err(|error| error.table(name))?;
            for write in writes {
                let sent = write.send(server, session, name, Commit::WithTransaction, notices);
                sent.await.map_err(|error| error.table(name))?;
            }
            written.push((name, contents.identity));
        }
        // A write to a collection that was just dropped makes another. From now on a drop waits.
        let now = catalog::list(server).await?;
        let is_same =
            |(name, was): (&String, _)| now.get(name).map(Collection::identity) == Some(was);
        if written.into_iter().all(is_same) { Ok(()) } else { Err(moved_on()) }
    }
}
