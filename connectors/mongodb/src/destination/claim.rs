//! Fences a target, so that of all the deliveries to it only the newest can commit.

use mongodb::{
    ClientSession,
    bson::{Document, doc, oid::ObjectId},
};
use tablecast_core::{Error, Result};

use super::target::Found;
use crate::{
    catalog,
    error::DUPLICATE_KEY,
    record::{Contents, RECORDS},
    server::{Server, majority},
};

/// The right to move a target's record on, until another delivery claims it.
pub(super) struct Claim {
    target: String,
    revision: ObjectId,
}

pub(super) async fn claim(
    server: &Server,
    session: &mut ClientSession,
    found: &Found,
) -> Result<Claim> {
    // The transaction of a process that was killed would hold its documents for a minute.
    if let Some(last) = found.record.session.as_ref().filter(|it| *it != session.id()) {
        let kill = doc! { "killSessions": [last] }.try_into()?;
        server.sibling("admin").send(session, kill).await?;
    }
    let claim = Claim { target: found.name.clone(), revision: ObjectId::new() };
    // If the revision has changed, this inserts a second record, which `_id` refuses.
    let command = doc! { "update": RECORDS, "updates": [{
        "q": { "_id": &found.name, "revision": found.record.revision },
        "u": { "$set": { "revision": claim.revision, "session": session.id() } },
        "upsert": true,
    }] };
    let reply = server.send(session, command.try_into()?).await?;
    if reply.write_errors.iter().any(|it| it.code == DUPLICATE_KEY) {
        return Err(moved_on());
    }
    reply.check()?;
    // A swap that has announced itself can only be stopped by taking its stage away.
    for stage in &found.stages {
        server.write(session, doc! { "drop": stage }).await?;
    }
    if !found.stages.is_empty()
        && catalog::list(server).await?.get(&found.name) != found.collection.as_ref()
    {
        return Err(moved_on());
    }
    Ok(claim)
}

impl Claim {
    /// Records what the target holds, and ends the claim.
    pub async fn settle(
        &self,
        server: &Server,
        session: &mut ClientSession,
        contents: &Contents,
    ) -> Result<()> {
        let record =
            doc! { "revision": ObjectId::new(), "current": serde_json::to_string(contents)? };
        self.send(server, session, self.update(record)).await
    }

    /// Records what the target holds now, and what it will once a stage has taken its name.
    /// That renews the claim, so a delivery that hasn't seen this can't take it.
    pub async fn announce(
        &self,
        server: &Server,
        session: &mut ClientSession,
        current: &Contents,
        next: &Contents,
    ) -> Result<Self> {
        let (current, next) = (serde_json::to_string(current)?, serde_json::to_string(next)?);
        let announced = Self { target: self.target.clone(), revision: ObjectId::new() };
        let set = doc! { "revision": announced.revision, "current": current, "next": next };
        let mut command = self.update(doc! { "$set": set });
        command.insert("writeConcern", majority());
        self.send(server, session, command).await?;
        Ok(announced)
    }

    fn update(&self, update: Document) -> Document {
        let claimed = doc! { "_id": &self.target, "revision": self.revision };
        doc! { "update": RECORDS, "updates": [{ "q": claimed, "u": update }] }
    }

    async fn send(
        &self,
        server: &Server,
        session: &mut ClientSession,
        command: Document,
    ) -> Result<()> {
        let reply = server.send(session, command.try_into()?).await?;
        reply.check()?;
        if reply.n == 1 { Ok(()) } else { Err(moved_on()) }
    }
}

pub(super) fn moved_on() -> Error {
    Error::transient("the collection has changed since this delivery looked at it")
        .hint("another run may have got there first; run again")
}
