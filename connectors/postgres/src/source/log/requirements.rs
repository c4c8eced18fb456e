//! All that a server must have before anything is created in it.

use std::ops::Range;

use itertools::Itertools;
use serde::Deserialize;
use tablecast_core::{Error, Result};
use tablecast_sql::{Lacks, LoggedTable};

use super::{
    Names,
    members::{self, Member},
    publication::{self, Publication},
    slot::Slot,
};
use crate::{
    connection::{QUOTING, Session, literal, quoted_names},
    source::PostgresReader,
};

const OLDEST_VERSION: u32 = 150_000;

/// These log NULL for a column that was added with a default, in a row from before that.
const MISLOGS_OLD_ROWS: [Range<u32>; 2] = [150_000..150_006, 160_000..160_002];

/// The row of `server.sql`.
#[derive(Deserialize)]
struct Server {
    version: u32,
    is_standby: bool,
    is_logical: bool,
    has_senders: bool,
    has_room: bool,
    waits_for_anyone: bool,
    may_replicate: bool,
    may_create: bool,
    user: String,
    database: String,
}

/// Fails with all that the server lacks, or gives the relations that the log must have.
pub(super) async fn check(
    reader: &mut PostgresReader,
    names: &Names,
    tables: &[LoggedTable],
) -> Result<Vec<Member>> {
    let query = sqlx::query_as(include_str!("server.sql")).bind(&names.slot);
    let server = reader.session.records(query).await?.pop();
    let server: Server = server.ok_or_else(|| Error::bug("the server says nothing of itself"))?;
    if server.version < OLDEST_VERSION {
        return Err(Error::config("`cdc` needs Postgres 15 or later")
            .hint("upgrade the server, or use a `cursor`"));
    }
    let (members, mut lacks) =
        (members::of(reader, tables, &names.publication).await?, Lacks::default());
    let (session, user) = (&mut reader.session, &server.user);
    server.add_lacks(&mut lacks);
    let unreadable = unreadable(session, tables).await?;
    for table in tables {
        let (name, mut own) = (table.name.quoted(QUOTING), Lacks::default());
        if unreadable.contains(&name) {
            own.add(
                format!("{user} may not read {name}"),
                format!("grant select on {name} to {user};"),
            );
        }
        lacks.add_of(table, own);
    }
    for member in &members {
        lacks.add_of(&tables[member.table], of_member(member, &tables[member.table], &server));
    }
    let found = Publication::find(session, &names.publication).await?;
    let publishable = members.iter().filter(|it| it.is_table).collect_vec();
    match names.own == names.publication {
        true => of_own_publication(found.as_ref(), &publishable, &server, &mut lacks),
        false => of_named_publication(
            &names.publication,
            found.as_ref(),
            &publishable,
            &server,
            &mut lacks,
        ),
    }
    if names.own != names.slot
        && !Slot::find(session, &names.slot).await?.is_some_and(|it| it.is_usable)
    {
        let slot = literal(&names.slot);
        lacks.add(
            format!("this database has no slot `{}` of `pgoutput` that is still valid", names.slot),
            format!("select pg_create_logical_replication_slot({slot}, 'pgoutput');"),
        );
    }
    lacks.refuse().map(|()| members)
}

impl Server {
    fn add_lacks(&self, lacks: &mut Lacks) {
        let restart = |setting| format!("alter system set {setting};  -- and restart the server");
        if self.is_standby {
            lacks.add("the server is a standby", "give the URL of its primary");
        }
        if !self.is_logical {
            lacks.add("`wal_level` isn't `logical`", restart("wal_level = logical"));
        }
        if !self.has_senders {
            lacks.add("`max_wal_senders` is 0", restart("max_wal_senders = 10"));
        }
        if !self.has_room {
            lacks.add("every replication slot is taken", restart("max_replication_slots = 50"));
        }
        if self.waits_for_anyone {
            lacks.add(
                "`synchronous_standby_names` has `*`, so commits would wait for Tablecast",
                "alter system set synchronous_standby_names = '…';  -- with the standbys' own names",
            );
        }
        if !self.may_replicate {
            lacks.add(
                "this user may not read the log",
                format!("alter role {} replication;", self.user),
            );
        }
    }
}

fn of_member(member: &Member, table: &LoggedTable, server: &Server) -> Lacks {
    let mut lacks = Lacks::default();
    let (name, columns, key) = (&member.name, table.schema.columns(), table.schema.key());
    let is_known = |&at: &usize| member.identity.iter().any(|it| it == columns[at].name());
    if !member.is_table {
        let remedy = "`select` the tables behind it, or give it a publisher with no `cdc`";
        lacks.add(format!("{name} is a view or a foreign table, which has no log"), remedy);
    } else if !member.is_logged {
        lacks.add(format!("{name} is unlogged"), format!("alter table {name} set logged;"));
    } else if member.has_virtual_identity {
        lacks.add(
            format!(
                "with a virtual column and `replica identity full`, updates of {name} would fail"
            ),
            format!("alter table {name} replica identity default;  -- with a primary key"),
        );
    } else if member.identity.is_empty() || !table.identity().iter().all(is_known) {
        let fault = match key {
            [] if member.identity.is_empty() => {
                format!("{name} has no key, so the log can't say which row has changed")
            }
            [] => format!(
                "{name} is read with no key, as with heirs, so the log needs its whole old rows"
            ),
            key => format!("the log doesn't have the old ({}) of {name}", key.join(", ")),
        };
        lacks.add(fault, format!("alter table {name} replica identity full;"));
    } else if key.is_empty() && MISLOGS_OLD_ROWS.iter().any(|it| it.contains(&server.version)) {
        let fault =
            format!("this version may log the old rows of {name} wrongly, and it has no key");
        lacks.add(fault, "update the server to 15.6, 16.2 or later");
    }
    lacks
}

fn of_own_publication(
    found: Option<&Publication>,
    members: &[&Member],
    server: &Server,
    lacks: &mut Lacks,
) {
    let (Server { user, database, .. }, missing) = (server, unpublished(found, members));
    if missing.iter().any(|it| !it.is_ours) {
        let create = publication::create("tablecast", members, server.version);
        lacks.add(
            format!("only their owner may publish {}", listed(&missing)),
            format!("{create};  -- then set the source's `publication` to it"),
        );
    } else if found.is_none() && !server.may_create {
        let grant = format!("grant create on database {database} to {user};");
        lacks.add(format!("{user} may not create a publication"), grant);
    }
}

fn of_named_publication(
    name: &str,
    found: Option<&Publication>,
    members: &[&Member],
    server: &Server,
    lacks: &mut Lacks,
) {
    let (quoted, missing) = (QUOTING.quote(name), unpublished(found, members));
    let Some(found) = found else {
        let create = publication::create(name, members, server.version);
        return lacks.add(format!("there is no publication {quoted}"), create + ";");
    };
    let set = |options| format!("alter publication {quoted} set ({options});");
    if !found.has_every_change {
        lacks.add(
            format!("the publication {quoted} leaves out changes, or their partitions"),
            set("publish = 'insert, update, delete, truncate', publish_via_partition_root = false"),
        );
    } else if let Some(add) = publication::alter(name, "add", missing.iter().map(|it| &it.name)) {
        lacks.add(
            format!("the publication {quoted} lacks {}, or some rows or columns", listed(&missing)),
            format!("{add};  -- with no `where` or columns"),
        );
    }
    let is_generated = |it: &&Member| it.generated.iter().any(|name| it.identity.contains(name));
    if let Some(member) =
        members.iter().copied().find(is_generated).filter(|_| !found.suits_generated)
    {
        lacks.add(
            format!("updates of {} fail unless its generated columns are published", member.name),
            set("publish_generated_columns = stored"),
        );
    }
}

fn unpublished<'a>(found: Option<&Publication>, members: &[&'a Member]) -> Vec<&'a Member> {
    members.iter().copied().filter(|it| found.is_none_or(|found| !found.has(it))).collect()
}

fn listed(members: &[&Member]) -> String {
    members.iter().map(|member| &member.name).unique().join(", ")
}

async fn unreadable(session: &mut Session, tables: &[LoggedTable]) -> Result<Vec<String>> {
    const UNREADABLE: &str = "
        select name from unnest($1::text[]) name
        where not pg_catalog.has_table_privilege(pg_catalog.to_regclass(name), 'select')";
    let names = quoted_names(tables.iter().map(|table| &table.name));
    let rows = session.rows(sqlx::query_as(UNREADABLE).bind(names)).await?;
    Ok(rows.into_iter().map(|(name,)| name).collect())
}
