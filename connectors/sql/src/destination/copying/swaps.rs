//! Lets rows trade the values of a unique index.
//!
//! The source may give row 1 the e-mail address of row 2, and row 2 another. The table gets both
//! changes at once, but a database checks each row as it goes. So if a staged row takes a value
//! that another row still holds, room is made first. Where DDL is transactional, the index is
//! dropped, and built again before the commit. Elsewhere the rows that hold such values are deleted
//! with foreign keys off, and the merge then inserts those that stay.

use itertools::Itertools;
use tablecast_core::{Result, constraints::Index};

use super::{build::may_be_unique, editor};
use crate::destination::{
    Database, Ddl, Filling, OWN_PREFIX,
    queries::{find, run},
    ready_target::ReadyTarget,
    write::Write,
};

/// How room was made in a target.
pub(in crate::destination) enum Room {
    /// Indexes were dropped, which these statements create again.
    Suspended(Vec<String>),
    Evicted,
}

/// Called between the early deletes and the merge. `number` is the target's in its delivery.
pub(in crate::destination) async fn make_room(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    number: usize,
) -> Result<Option<Room>> {
    let contested = contested(database, target).await?;
    if contested.is_empty() {
        return Ok(None);
    }
    let (sql, dialect) = (&target.sql, database.dialect());
    if dialect.ddl() == Ddl::Transactional {
        let mut statements = Vec::new();
        for index in &contested {
            statements.extend(editor(database)?.suspend_unique(&target.plan.target, index).await?);
        }
        return Ok(Some(Room::Suspended(statements)));
    }
    // An insert wouldn't bring back the values of the target's own columns.
    let stored = target.table.columns.iter().filter(|it| it.filling != Filling::Computed);
    if stored.count() > sql.columns.len() || !target.table.hidden_children.is_empty() {
        return Ok(None);
    }
    let holders = dialect.staging_name(&format!("{OWN_PREFIX}holders_{number}"));
    let holders = holders.quoted(dialect.quoting());
    database.create_staging(&holders, &sql.target, &sql.key.join(", ")).await?;
    let listing = contested.iter().filter_map(|it| sql.list_holders(&quoted(target, it), &holders));
    run(database, listing.collect()).await?;
    editor(database)?.evict(&target.plan.target, &sql.evict(&holders)).await?;
    Ok(Some(Room::Evicted))
}

impl Room {
    /// Called once all the rows of the delivery are written.
    pub async fn close(self, database: &mut impl Database, target: &ReadyTarget<'_>) -> Result<()> {
        match self {
            Self::Suspended(statements) => run(database, statements).await.map(drop),
            Self::Evicted => {
                target.forget_counts();
                editor(database)?.check_evictions().await
            }
        }
    }
}

/// The unique indexes in which a staged row takes the value of another row.
async fn contested(database: &mut impl Database, target: &ReadyTarget<'_>) -> Result<Vec<Index>> {
    let (Write::Merge(keyed), Some(constraints), Some(_)) =
        (&target.plan.write, target.plan.table.constraints(), &target.sql.staging)
    else {
        return Ok(Vec::new());
    };
    let dialect = database.dialect();
    let mut indexes = constraints.clone().map_names(|it| dialect.kept_name(it).to_owned()).indexes;
    indexes.retain(|index| {
        let mut references = target.table.referenced_by.iter();
        index.is_unique()
            && !keyed.key.iter().all(|key| index.names().contains(&**key))
            && quoted(target, index).iter().all(|column| target.sql.columns.contains(column))
            && !references.any(|it| index.is_on(it.columns.iter().map(|(_, parent)| parent)))
    });
    if indexes.is_empty() || keyed.changes.is_some_and(|it| it.updated + it.deleted == 0) {
        return Ok(Vec::new());
    }
    let theirs = editor(database)?.indexes(&target.plan.target).await?;
    indexes.retain(|index| theirs.iter().any(|it| may_be_unique(it) && it.is_on(index.names())));
    let mut contested = Vec::new();
    for index in indexes {
        if find(database, target.sql.find_holder(&quoted(target, &index))).await?.is_some() {
            contested.push(index);
        }
    }
    Ok(contested)
}

fn quoted(target: &ReadyTarget, index: &Index) -> Vec<String> {
    index.names().map(|name| target.sql.dialect.quoting().quote(name)).collect()
}
