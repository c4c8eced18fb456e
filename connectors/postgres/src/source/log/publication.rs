//! The publication that says which tables the log has.

use std::collections::HashMap;

use itertools::Itertools;
use tablecast_core::Result;

use super::members::Member;
use crate::connection::{Access, QUOTING, Session};

/// From this version on, a generated column in a replica identity must be published.
const PUBLISHES_GENERATED: u32 = 180_000;

const FIND: &str = "
    select oid::int8, pubinsert and pubupdate and pubdelete and pubtruncate and not pubviaroot,
        to_jsonb(p) ->> 'pubgencols' is distinct from 'n'
    from pg_catalog.pg_publication p where pubname = $1";

/// The relations that it has with all their rows and columns.
const TABLES: &str = "
    select t.relid::int8, t.relid::regclass::text
    from pg_catalog.pg_get_publication_tables($1::text) t
    where not exists (
        select from pg_catalog.pg_publication_rel
        where prpubid = $2::int8::oid and prrelid = t.relid and (prqual is not null or prattrs is not null))";

/// Those whose updates fail while they are published: with no replica identity, or a virtual one.
const HARMED: &str = "
    select c.oid::regclass::text
    from pg_catalog.pg_publication p
    join pg_catalog.pg_publication_rel on prpubid = p.oid
    join pg_catalog.pg_class c on c.oid = prrelid
    where pubname = $1 and case relreplident
        when 'f' then exists (select from pg_catalog.pg_attribute where attrelid = c.oid and attgenerated = 'v')
        else not exists (
            select from pg_catalog.pg_index where indrelid = c.oid and indimmediate and indisvalid
                and case relreplident when 'd' then indisprimary else indisreplident end)
    end";

pub(super) struct Publication {
    pub id: i64,
    /// Whether it has all four kinds of change, each under the partition that it is in.
    pub has_every_change: bool,
    /// Whether a replica identity may have a generated column.
    pub suits_generated: bool,
    /// Their names as SQL, by their ids.
    relations: HashMap<u32, String>,
}

impl Publication {
    pub async fn find(session: &mut Session, name: &str) -> Result<Option<Self>> {
        let found = session.rows(sqlx::query_as(FIND).bind(name)).await?.pop();
        let Some((id, has_every_change, suits_generated)) = found else { return Ok(None) };
        let relations: Vec<(i64, String)> =
            session.rows(sqlx::query_as(TABLES).bind(name).bind(id)).await?;
        let relations = relations.into_iter().map(|(id, name)| (id as u32, name)).collect();
        Ok(Some(Self { id, has_every_change, suits_generated, relations }))
    }

    pub fn has(&self, member: &Member) -> bool {
        self.relations.contains_key(&member.id)
    }
}

/// Gives a publication of our own just these members. It lists each partition by itself, since one
/// that is attached later may have no replica identity.
pub(super) async fn fill(session: &mut Session, name: &str, members: &[Member]) -> Result<()> {
    let found = Publication::find(session, name).await?;
    let (found, mut statements) =
        (found.filter(|it| it.has_every_change && it.suits_generated), Vec::new());
    if found.is_none() {
        let version = session.connection.server_version_num().unwrap_or_default();
        statements.push(format!("drop publication if exists {}", QUOTING.quote(name)));
        statements.push(create(name, &[], version));
    }
    let mut extra = found.map(|it| it.relations).unwrap_or_default();
    let missing = members.iter().unique_by(|it| it.id).filter(|it| extra.remove(&it.id).is_none());
    statements.extend(alter(name, "add", missing.map(|it| &it.name)));
    statements.extend(alter(name, "drop", extra.values()));
    commit(session, statements).await
}

/// Takes out of a publication of our own the tables whose updates fail for as long as they are in it.
pub(super) async fn withdraw(session: &mut Session, name: &str) -> Result<()> {
    let harmed: Vec<(String,)> = session.rows(sqlx::query_as(HARMED).bind(name)).await?;
    let statement = alter(name, "drop", harmed.iter().map(|(table,)| table));
    commit(session, Vec::from_iter(statement)).await
}

pub(super) async fn remove(session: &mut Session, name: &str) -> Result<()> {
    let found = Publication::find(session, name).await?;
    let statement = found.map(|_| format!("drop publication {}", QUOTING.quote(name)));
    commit(session, Vec::from_iter(statement)).await
}

/// The statement that makes a publication of these members, on a server of this version.
pub(super) fn create(name: &str, members: &[&Member], version: u32) -> String {
    let mut statement = format!("create publication {}", QUOTING.quote(name));
    statement.extend(only(members.iter().map(|it| &it.name)).map(|it| format!(" for table {it}")));
    if version >= PUBLISHES_GENERATED {
        statement += " with (publish_generated_columns = stored)";
    }
    statement
}

/// The statement that adds or drops some tables, if there are any.
pub(super) fn alter<'a>(
    name: &str,
    verb: &str,
    tables: impl Iterator<Item = &'a String>,
) -> Option<String> {
    Some(format!("alter publication {} {verb} table {}", QUOTING.quote(name), only(tables)?))
}

/// Without this word, a table's heirs would be published too.
fn only<'a>(tables: impl Iterator<Item = &'a String>) -> Option<String> {
    Some(tables.unique().map(|table| format!("only {table}")).join(", "))
        .filter(|it| !it.is_empty())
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
