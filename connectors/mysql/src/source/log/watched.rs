//! The tables whose events matter: those that are followed, and those that cascade into them.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use mysql_async::Row;
use tablecast_core::{Error, Result};
use tablecast_sql::{LoggedTable, TableName};

use super::{
    cascades::{self, Cascade, Effect},
    columns::{LoggedColumn, Stored},
};
use crate::{
    catalog,
    connection::{QUOTING, Session},
};

const COLUMNS: &str = "
    select column_name, ordinal_position, character_set_name, extra like '%VIRTUAL GENERATED%'
    from information_schema.columns where table_schema = ? and table_name = ?";

/// Whether names ignore case, and whether the log has what foreign keys do.
const HABITS: &str = "
    select @@lower_case_table_names <> 0, 0 /*!90600 or not @@innodb_native_foreign_keys */";

#[derive(Default)]
pub(super) struct Watched {
    pub tables: Vec<WatchedTable>,
    /// The place of each, by its schema and its name.
    places: HashMap<String, usize>,
    ignores_case: bool,
}

pub(super) struct WatchedTable {
    pub name: TableName,
    /// If it is followed: those come first, each at its own place.
    pub columns: Option<Vec<LoggedColumn>>,
    /// The followed tables that may change when one of its rows is deleted.
    pub on_delete: Vec<usize>,
    /// The same, for each of its columns that an update changes.
    pub on_update: Vec<(usize, Vec<usize>)>,
    pub stamp: String,
}

impl Watched {
    /// It also gives the parents that this user can't see, and whose cascades are then unknown.
    pub async fn load(
        session: &mut Session,
        followed: &[LoggedTable],
    ) -> Result<(Self, Vec<TableName>)> {
        let (ignores_case, logs_cascades): (bool, bool) =
            session.query(HABITS, &[]).await?.pop().unwrap_or_default();
        let mut names = followed.iter().map(|it| it.name.clone()).collect_vec();
        let (mut cascades, mut stored, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(name) = names.get(stored.len()).cloned() {
            stored.push(columns_of(session, &name).await?);
            if logs_cascades {
                continue;
            }
            let Some(definition) = definition_of(session, &name).await? else {
                hidden.push(name);
                continue;
            };
            for cascade in Cascade::all_in(&name, &definition) {
                names.extend((!names.contains(&cascade.parent)).then(|| cascade.parent.clone()));
                cascades.push(cascade);
            }
        }
        let mut watched = Self { ignores_case, ..Self::default() };
        for (at, (name, stored)) in names.into_iter().zip(stored).enumerate() {
            let table = WatchedTable::new(name, (followed, at), &stored, &cascades)?;
            watched.places.insert(watched.key_of(&table.name), at);
            watched.tables.push(table);
        }
        Ok((watched, hidden))
    }

    /// The text by which a table is found.
    pub fn key(&self, schema: &str, name: &str) -> String {
        let key = format!("{schema}\0{name}");
        if self.ignores_case { key.to_lowercase() } else { key }
    }

    pub fn key_of(&self, table: &TableName) -> String {
        let [schema, name] = catalog::parts(table);
        self.key(schema, name)
    }

    /// [`Watched::affected_by`] for the tables with these keys.
    pub fn affected_by_any(&self, keys: &BTreeSet<String>) -> BTreeSet<usize> {
        keys.iter().filter_map(|key| self.find(key)).flat_map(|at| self.affected_by(at)).collect()
    }

    pub fn find(&self, key: &str) -> Option<usize> {
        self.places.get(key).copied()
    }

    /// The followed tables that any change to the table at this place may have changed.
    pub fn affected_by(&self, at: usize) -> BTreeSet<usize> {
        let WatchedTable { columns, on_delete, on_update, .. } = &self.tables[at];
        let cascaded = on_update.iter().flat_map(|(_, tables)| tables).chain(on_delete);
        cascaded.copied().chain(columns.as_ref().map(|_| at)).collect()
    }
}

impl WatchedTable {
    fn new(
        name: TableName,
        (followed, at): (&[LoggedTable], usize),
        stored: &HashMap<String, Stored>,
        cascades: &[Cascade],
    ) -> Result<Self> {
        let column = |name: &str| {
            stored
                .get(&name.to_lowercase())
                .ok_or_else(|| Error::transient("its columns have just changed"))
        };
        let reached = |effect| {
            let reached = cascades::reach(cascades, &name, &effect);
            followed.iter().positions(|it| reached.contains(&it.name)).collect_vec()
        };
        let referenced =
            cascades.iter().filter(|it| it.parent == name).flat_map(|it| &it.parent_columns);
        let on_update = referenced.unique().filter_map(|name| {
            Some((column(name).ok()?.at, reached(Effect::Update(vec![name.clone()]))))
        });
        let read = followed.get(at).map_or(&[][..], |it| it.schema.columns());
        let stored: Vec<_> = read.iter().map(|it| column(it.name())).try_collect()?;
        let columns =
            read.iter().zip(&stored).map(|(column, stored)| LoggedColumn::new(column, stored));
        Ok(Self {
            columns: followed.get(at).map(|_| columns.collect()),
            on_delete: reached(Effect::Delete),
            on_update: on_update.filter(|(_, tables)| !tables.is_empty()).collect(),
            stamp: stored
                .iter()
                .map(|it| format!("{} {:?} {}", it.at, it.charset, it.is_virtual))
                .join(","),
            name,
        })
    }
}

/// By their names in lower case.
async fn columns_of(session: &mut Session, table: &TableName) -> Result<HashMap<String, Stored>> {
    let rows: Vec<(String, usize, Option<String>, bool)> =
        session.query(COLUMNS, &catalog::parts(table)).await?;
    let column = |(name, number, charset, is_virtual): (String, usize, _, _)| {
        (name.to_lowercase(), Stored { at: number - 1, charset, is_virtual })
    };
    Ok(rows.into_iter().map(column).collect())
}

/// `None` if this user may not see it. A parent that is gone has no definition, and no rows.
async fn definition_of(session: &mut Session, table: &TableName) -> Result<Option<String>> {
    let sql = format!("show create table {}", table.quoted(QUOTING));
    let rows = match session.query_if_allowed::<Row>(&sql).await {
        Err(error) if error.message().ends_with("doesn't exist") => Some(Vec::new()),
        rows => rows?,
    };
    let text =
        |rows: Vec<Row>| rows.first().and_then(|row| row.get::<Vec<u8>, _>(1)).unwrap_or_default();
    Ok(rows.map(|rows| String::from_utf8_lossy(&text(rows)).into_owned()))
}
