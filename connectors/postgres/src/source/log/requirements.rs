//! All that a server must have before anything is created in it.

use itertools::Itertools;
use tablecast_core::Result;
use tablecast_sql::{Lacks, LoggedTable};

use super::{
    Names,
    members::{self, Member},
    publication::Publication,
    slot::Slot,
};
use crate::{
    connection::{QUOTING, Session, literal},
    source::PostgresReader,
};

const OLDEST_VERSION: i32 = 150_000;

/// One row of `server.sql`.
type Server = (i32, bool, bool, bool, bool, bool, bool, bool, String, String);

/// What the server lacks, and the relations that the log must have.
pub(super) async fn survey(
    reader: &mut PostgresReader,
    names: &Names,
    tables: &[LoggedTable],
) -> Result<(Lacks, Vec<Member>)> {
    let mut lacks = Lacks::default();
    let query = sqlx::query_as(include_str!("server.sql")).bind(&names.slot);
    let server: Server = reader.session.row(query).await?;
    of_server(&server, &mut lacks);
    let (version, .., may_create, user, database) = server;
    if version < OLDEST_VERSION {
        return Ok((lacks, Vec::new()));
    }
    let members = members::of(reader, tables, &names.publication).await?;
    let session = &mut reader.session;
    for table in unreadable(session, tables).await? {
        lacks.add(
            format!("{user} may not read {table}"),
            format!("grant select on {table} to {user};"),
        );
    }
    members.iter().for_each(|it| of_member(it, &tables[it.table], &mut lacks));
    let publication = Publication::find(session, &names.publication).await?;
    let unpublished = members.iter().filter(|it| it.is_table);
    let unpublished =
        unpublished.filter(|it| publication.as_ref().is_none_or(|found| !found.has(it)));
    let unpublished = unpublished.collect_vec();
    if names.own != names.publication {
        of_named_publication(&names.publication, publication.as_ref(), &unpublished, &mut lacks);
    } else if let foreign @ [_, ..] =
        &*unpublished.into_iter().filter(|it| !it.is_ours).collect_vec()
    {
        let all = listed(&members.iter().collect_vec());
        lacks.add(
            format!("only their owner may publish {}", listed(foreign)),
            format!(
                "create publication tablecast for table {all};  -- and set `publication=tablecast`"
            ),
        );
    } else if publication.is_none() && !may_create {
        let grant = format!("grant create on database {database} to {user};");
        lacks.add(format!("{user} may not create a publication"), grant);
    }
    if names.own != names.slot
        && !Slot::find(session, &names.slot).await?.is_some_and(|it| it.is_usable)
    {
        let slot = literal(&names.slot);
        lacks.add(
            format!("this database has no slot `{}` of `pgoutput` that is still valid", names.slot),
            format!("select pg_create_logical_replication_slot({slot}, 'pgoutput');  -- after the publication"),
        );
    }
    Ok((lacks, members))
}

fn of_server(server: &Server, lacks: &mut Lacks) {
    let &(
        version,
        is_standby,
        is_logical,
        has_senders,
        has_room,
        waits_for_anyone,
        may_replicate,
        _,
        ref user,
        _,
    ) = server;
    let restart = |setting| format!("alter system set {setting};  -- and restart the server");
    let all = [
        (
            version < OLDEST_VERSION,
            "the server is older than Postgres 15",
            "upgrade it, or use a `cursor`".into(),
        ),
        (is_standby, "the server is a standby", "give the URL of its primary".into()),
        (!is_logical, "`wal_level` isn't `logical`", restart("wal_level = logical")),
        (!has_senders, "`max_wal_senders` is 0", restart("max_wal_senders = 10")),
        (!has_room, "every replication slot is taken", restart("max_replication_slots = 50")),
        (
            waits_for_anyone,
            "`synchronous_standby_names` has `*`, so commits would wait for Tablecast",
            "alter system set synchronous_standby_names = '…';  -- with the standbys' own names"
                .into(),
        ),
        (
            !may_replicate,
            "this user may not read the log",
            format!("alter role {user} replication;"),
        ),
    ];
    all.into_iter().filter(|it| it.0).for_each(|(_, fault, remedy)| lacks.add(fault, remedy));
}

fn of_member(member: &Member, table: &LoggedTable, lacks: &mut Lacks) {
    let (name, columns) = (&member.name, table.schema.columns());
    let is_known = |&at: &usize| member.identity.iter().any(|it| it == columns[at].name());
    if !member.is_table {
        let remedy = "`select` the tables behind it, or give it a publisher with no `cdc`";
        lacks.add(format!("{name} is a view or a foreign table, which has no log"), remedy);
    } else if !member.is_logged {
        lacks.add(format!("{name} is unlogged"), format!("alter table {name} set logged;"));
    } else if member.has_virtual_identity {
        let fault = format!(
            "with a virtual column and `replica identity full`, updates of {name} would fail"
        );
        lacks.add(
            fault,
            format!("alter table {name} replica identity default;  -- with a primary key"),
        );
    } else if member.identity.is_empty() || !table.identity().iter().all(is_known) {
        let fault = match table.schema.key() {
            [] => format!("{name} has no key, so the log can't say which row has changed"),
            key => format!("the log doesn't have the old ({}) of {name}", key.join(", ")),
        };
        lacks.add(fault, format!("alter table {name} replica identity full;"));
    }
}

fn of_named_publication(
    name: &str,
    found: Option<&Publication>,
    missing: &[&Member],
    lacks: &mut Lacks,
) {
    let (name, tables) = (QUOTING.quote(name), listed(missing));
    match found {
        None => {
            let create = format!("create publication {name} for table {tables};");
            lacks.add(format!("there is no publication {name}"), create);
        }
        Some(found) if !found.has_every_change => lacks.add(
            format!("the publication {name} leaves out changes, or their partitions"),
            format!(
                "alter publication {name} set (publish = 'insert, update, delete, truncate', \
                 publish_via_partition_root = false);"
            ),
        ),
        Some(_) if !missing.is_empty() => lacks.add(
            format!("the publication {name} lacks {tables}, or some of their rows or columns"),
            format!("alter publication {name} add table {tables};  -- with no `where` or columns"),
        ),
        Some(_) => {}
    }
}

fn listed(members: &[&Member]) -> String {
    members.iter().map(|member| &member.name).unique().join(", ")
}

async fn unreadable(session: &mut Session, tables: &[LoggedTable]) -> Result<Vec<String>> {
    const UNREADABLE: &str = "
        select name from unnest($1::text[]) name
        where not pg_catalog.has_table_privilege(pg_catalog.to_regclass(name), 'select')";
    let names = tables.iter().map(|table| table.name.quoted(QUOTING)).collect_vec();
    let rows = session.rows(sqlx::query_as(UNREADABLE).bind(names)).await?;
    Ok(rows.into_iter().map(|(name,)| name).collect())
}
