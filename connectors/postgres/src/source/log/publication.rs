//! The publication that says which tables the log has.

use std::collections::HashMap;

use itertools::Itertools;
use tablecast_core::Result;

use super::members::Member;
use crate::connection::{Access, QUOTING, Session};

/// From this version on, a generated column in a replica identity must be published.
const PUBLISHES_GENERATED: u32 = 180_000;

const FIND: &str = "
    select oid::int8, pubinsert and pubupdate and pubdelete and pubtruncate and not pubviaroot
    from pg_catalog.pg_publication where pubname = $1";

/// The relations that it has with all their rows and columns.
const TABLES: &str = "
    select t.relid::int8, t.relid::regclass::text
    from pg_catalog.pg_get_publication_tables($1::text) t
    where not exists (
        select from pg_catalog.pg_publication_rel
        where prpubid = $2::int8::oid and prrelid = t.relid and (prqual is not null or prattrs is not null))";

pub(super) struct Publication {
    pub id: i64,
    /// Whether it has all four kinds of change, each under the partition that it is in.
    pub has_every_change: bool,
    /// Their names as SQL, by their ids.
    relations: HashMap<u32, String>,
}

impl Publication {
    pub async fn find(session: &mut Session, name: &str) -> Result<Option<Self>> {
        let found = session.rows(sqlx::query_as(FIND).bind(name)).await?.pop();
        let Some((id, has_every_change)) = found else { return Ok(None) };
        let relations: Vec<(i64, String)> =
            session.rows(sqlx::query_as(TABLES).bind(name).bind(id)).await?;
        let relations = relations.into_iter().map(|(id, name)| (id as u32, name)).collect();
        Ok(Some(Self { id, has_every_change, relations }))
    }

    pub fn has(&self, member: &Member) -> bool {
        self.relations.contains_key(&member.id)
    }
}

/// Gives a publication of our own just these members. It lists each partition by itself, since one
/// that is attached later may have no replica identity.
pub(super) async fn fill(session: &mut Session, name: &str, members: &[Member]) -> Result<()> {
    let quoted = QUOTING.quote(name);
    let found = Publication::find(session, name).await?.filter(|it| it.has_every_change);
    let mut statements = Vec::new();
    if found.is_none() {
        let is_new = session.connection.server_version_num() >= Some(PUBLISHES_GENERATED);
        let options = if is_new { "with (publish_generated_columns = stored)" } else { "" };
        statements.push(format!(
            "drop publication if exists {quoted}; create publication {quoted} {options}"
        ));
    }
    let mut extra = found.map(|it| it.relations).unwrap_or_default();
    let missing = members.iter().unique_by(|it| it.id).filter(|it| extra.remove(&it.id).is_none());
    statements.extend(alter(name, "add", missing.map(|it| &it.name)));
    statements.extend(alter(name, "drop", extra.values()));
    commit(session, statements).await
}

/// Takes out of a publication of our own the members whose updates fail for as long as they are in it.
pub(super) async fn withdraw(session: &mut Session, name: &str, members: &[Member]) -> Result<()> {
    let Some(found) = Publication::find(session, name).await? else { return Ok(()) };
    let harmed = members.iter().filter(|it| found.has(it) && it.would_refuse_updates());
    let statement = alter(name, "drop", harmed.map(|it| &it.name).unique());
    commit(session, Vec::from_iter(statement)).await
}

pub(super) async fn remove(session: &mut Session, name: &str) -> Result<()> {
    let found = Publication::find(session, name).await?;
    let statement = found.map(|_| format!("drop publication {}", QUOTING.quote(name)));
    commit(session, Vec::from_iter(statement)).await
}

fn alter<'a>(name: &str, verb: &str, tables: impl Iterator<Item = &'a String>) -> Option<String> {
    let tables = tables.map(|table| format!("only {table}")).join(", ");
    (!tables.is_empty())
        .then(|| format!("alter publication {} {verb} table {tables}", QUOTING.quote(name)))
}

async fn commit(session: &mut Session, statements: Vec<String>) -> Result<()> {
    if !statements.is_empty() {
        session.restart(Access::Writing).await?;
        let done = session.execute(statements.join("; ")).await;
        done.map_err(|error| error.context("can't set up the publication"))?;
        session.restart(Access::Looking).await?;
    }
    Ok(())
}
