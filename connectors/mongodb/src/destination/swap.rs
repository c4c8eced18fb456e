//! Writes a large change to a stage: a new collection, which then takes the target's name.

use std::pin::pin;

use futures::TryStreamExt;
use mongodb::{
    ClientSession,
    bson::{Document, Timestamp, doc, oid::ObjectId},
};
use tablecast_core::{Error, ErrorKind, Mode, Notices, Result};

use super::{
    claim::{Claim, moved_on},
    target::{Found, Target, stage_prefix},
    writes::Commit,
};
use crate::{
    catalog,
    changes::{self, Event, Replay},
    record::Contents,
    server::Server,
};

pub(super) async fn swap(
    server: &Server,
    session: &mut ClientSession,
    target: &Target,
    claim: &Claim,
    notices: &Notices,
) -> Result<()> {
    let Found { name, collection, contents, .. } = &target.found;
    let stage = format!("{}{}", stage_prefix(name), ObjectId::new());
    let mut bystanders = Bystanders { server, target, since: now(server).await? };
    let filled = async {
        let identity = fill(server, session, target, &stage, notices).await?;
        if bystanders.have_written().await? {
            return Err(Error::transient("something else wrote to it during a large delivery")
                .hint("such a delivery replaces it with a copy, so pause its other writers"));
        }
        Ok(Contents { identity, ..target.after.clone() })
    };
    let next = match filled.await {
        Ok(next) => next,
        Err(error) => {
            // If this fails too, the next delivery drops it.
            _ = server.write(session, doc! { "drop": &stage }).await;
            return Err(error);
        }
    };
    let claim = claim.announce(server, session, contents, &next).await?;
    let [from, to] = [&stage, name].map(|it| format!("{}.{it}", server.database.name()));
    let rename = doc! { "renameCollection": from, "to": to, "dropTarget": collection.is_some() };
    // A delivery that claims the target drops the stage, and one that creates it takes the name.
    let renamed = server.sibling("admin").write(session, rename).await;
    renamed.map_err(|error| match error.kind() {
        ErrorKind::Data => error.with_kind(ErrorKind::Transient),
        _ => error,
    })?;
    // This only tidies the record, which already says as much.
    _ = claim.settle(server, session, &next).await;
    if bystanders.have_written().await? {
        return Err(Error::data("something else wrote to it just as it was replaced with a copy")
            .hint("the delivery is complete, but that write is lost: make it again"));
    }
    Ok(())
}

/// Makes the stage what the target is to be, and gives its identity.
async fn fill(
    server: &Server,
    session: &mut ClientSession,
    target: &Target,
    stage: &str,
    notices: &Notices,
) -> Result<String> {
    let Found { name, collection, .. } = &target.found;
    let mut create = doc! { "create": stage };
    create.extend(collection.iter().flat_map(|it| it.options.clone()));
    server.write(session, create).await?;
    if target.whole.is_none() && collection.is_some() {
        let copy = doc! {
            "aggregate": name,
            "pipeline": [{ "$out": stage }],
            "cursor": {},
            "readConcern": { "level": "local" },
        };
        server.write(session, copy).await?;
    }
    let created = catalog::list(server).await?.remove(stage).ok_or_else(moved_on)?;
    let changes = target.whole.as_ref().map_or(target.changes.as_slice(), std::slice::from_ref);
    for change in changes {
        let mut writes = pin!(change.writes());
        while let Some(write) = writes.try_next().await? {
            write.send(server, session, stage, Commit::AtOnce, notices).await?;
        }
    }
    if collection.is_some() {
        let mut indexes: Vec<Document> = server.all(doc! { "listIndexes": name }).await?;
        indexes.retain(|it| {
            !it.contains_key("clustered") && !it.get_str("name").is_ok_and(|it| it == "_id_")
        });
        if !indexes.is_empty() {
            server.write(session, doc! { "createIndexes": stage, "indexes": indexes }).await?;
        }
    }
    // A write to a stage that was dropped makes another, with only the later rows.
    let catalog = catalog::list(server).await?;
    if catalog.get(stage) != Some(&created) || catalog.get(name) != collection.as_ref() {
        return Err(moved_on());
    }
    Ok(created.identity())
}

/// Watches for others' writes to a target, which its copy would lack.
struct Bystanders<'a> {
    server: &'a Server,
    target: &'a Target,
    since: Timestamp,
}

impl Bystanders<'_> {
    /// Whether there were any since it was last asked, and before the swap.
    async fn have_written(&mut self) -> Result<bool> {
        if self.target.mode == Mode::Mirror || self.target.found.collection.is_none() {
            return Ok(false);
        }
        let until = now(self.server).await?;
        let after = std::mem::replace(&mut self.since, until);
        let mut is_first_a_write = None;
        let note = |event: Event| _ = is_first_a_write.get_or_insert(event.document_key.is_some());
        match changes::replay(self.server, &[&self.target.found.name], after, until, note).await? {
            Replay::Complete => Ok(is_first_a_write == Some(true)),
            Replay::Broken(_) => Err(Error::config(
                "the oplog is too short for so large a delivery",
            )
            .hint("it must show that nothing else wrote meanwhile: see `replSetResizeOplog`")),
        }
    }
}

async fn now(server: &Server) -> Result<Timestamp> {
    server.hello().await?.require_replica_set("a delivery to MongoDB")
}
