//! The record of the version that each target holds, which commits with the rows.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Error, Mode, Name, Result, Schema, VersionId};

use super::{
    Database, Dialect, Step, TargetTable, TextRow,
    queries::{create_own_table, has_rows},
    statements::ALWAYS,
};
use crate::TableName;

/// The record's table, in each schema that has targets.
const TABLE: &str = "_tablecast_versions";

/// Its columns, all text, with their lengths. The first two are its key.
const COLUMNS: [(&str, Option<u32>); 6] = [
    ("target", Some(255)),
    ("source_table", Some(511)),
    ("version", Some(36)),
    ("delivery_mode", Some(16)),
    ("target_identity", Some(64)),
    ("source_columns", None),
];

/// An identity that no table has, so the record stands only while its target has rows.
const FILLED: &str = "filled";

/// What was last delivered from one table to one target.
#[derive(Debug, Clone)]
pub(super) struct Record {
    pub version: VersionId,
    pub mode: Mode,
    /// The target's [`TargetTable::identity`] at the time.
    pub identity: Option<String>,
    /// The columns at the time. They tell a change in the source from a choice of the target's owner.
    pub schema: Schema,
}

/// The records of the schemas that some targets are in.
pub(super) struct Versions {
    dialect: &'static dyn Dialect,
    /// The tables of records that don't exist yet.
    missing: Vec<TableName>,
    by_target: HashMap<TableName, BTreeMap<Name, Record>>,
    stale: Vec<TableName>,
}

impl Versions {
    pub async fn read(database: &mut impl Database, targets: &[TableName]) -> Result<Self> {
        let (dialect, tables) =
            (database.dialect(), targets.iter().map(|it| it.sibling(TABLE)).unique().collect_vec());
        let mut versions =
            Self { dialect, missing: vec![], by_target: HashMap::new(), stale: vec![] };
        let columns = dialect.quoting().list(COLUMNS.map(|(name, _)| name));
        for (found, table) in database.describe(&tables).await?.into_iter().zip(tables) {
            if found.is_none() {
                versions.missing.push(table);
                continue;
            }
            let query = format!("select {columns} from {}", versions.quoted(&table));
            for row in database.query(&query).await? {
                let (target, source, record) = parse(row).map_err(|error| {
                    let hint = "a row there was changed by hand: mend it, or delete it";
                    error.table(table.unquoted()).hint(hint)
                })?;
                versions
                    .by_target
                    .entry(table.sibling(&target))
                    .or_default()
                    .insert(source, record);
            }
        }
        Ok(versions)
    }

    /// Disregards the records of a target that was dropped, even if it was then created again.
    ///
    /// A table that has rows under a new identity was restored from a dump, or swapped for a copy.
    /// Its records stand, since an `append` would otherwise double those rows.
    pub async fn drop_stale(
        &mut self,
        database: &mut impl Database,
        target: &TableName,
        found: Option<&TargetTable>,
    ) -> Result<()> {
        let Some(records) = self.by_target.get(target) else { return Ok(()) };
        let live = match found {
            None => false,
            Some(found) if records.values().any(|it| it.identity == found.identity) => true,
            Some(found) => has_rows(database, (target, found), ALWAYS).await?,
        };
        if !live {
            self.by_target.remove(target);
            self.stale.push(target.clone());
        }
        Ok(())
    }

    pub fn get(&self, target: &TableName, table: &Name) -> Option<&Record> {
        self.by_target.get(target)?.get(table)
    }

    /// The record of any table that was delivered to `target`.
    pub fn any(&self, target: &TableName) -> Option<(&Name, &Record)> {
        self.by_target.get(target)?.first_key_value()
    }

    /// What creates the tables of records, and their schemas, where they are missing.
    pub async fn setup(&self, database: &mut impl Database) -> Result<Vec<Step>> {
        let (mut steps, quoting) = (Vec::new(), self.dialect.quoting());
        for table in &self.missing {
            if let Some(schema) = &table.schema
                && !database.has_schema(schema).await?
            {
                steps.push(Step {
                    sentence: format!("create schema `{}`", schema.unquoted()),
                    sql: self.dialect.create_schema(&schema.quoted(quoting)),
                });
            }
            let columns = COLUMNS
                .map(|(name, length)| Column::new(name, ColumnType::Text).with_length(length));
            let schema =
                Schema::new(columns)?.with_key(COLUMNS[..2].iter().map(|(name, _)| *name))?;
            steps.push(Step {
                sentence: format!("create table `{}`, to record versions", table.unquoted()),
                sql: create_own_table(database, table, &schema).await?,
            });
        }
        Ok(steps)
    }

    /// Deletes what [`Versions::drop_stale`] disregarded, before a new table can take its name.
    pub async fn delete_stale(&self, database: &mut impl Database) -> Result<()> {
        for target in &self.stale {
            let sql = self.dialect.delete(&self.quoted(target), &self.equal(&["target"], 1, ""));
            database.execute(&sql, &[target.name.unquoted()]).await?;
        }
        Ok(())
    }

    /// Deletes the records of other tables, whose rows `table` has just replaced.
    pub async fn delete_others(
        &self,
        database: &mut impl Database,
        target: &TableName,
        table: &Name,
    ) -> Result<()> {
        let records = self.by_target.get(target).into_iter().flatten();
        let condition = self.equal(&["target", "source_table"], 1, " and ");
        let sql = self.dialect.delete(&self.quoted(target), &condition);
        for (other, _) in records.filter(|(other, _)| *other != table) {
            database.execute(&sql, &[target.name.unquoted(), &other.to_string()]).await?;
        }
        Ok(())
    }

    /// Moves a record on from `held`, and fails if that isn't what it says.
    pub async fn advance(
        &self,
        database: &mut impl Database,
        (target, table): (&TableName, &Name),
        held: Option<VersionId>,
        record: &Record,
    ) -> Result<()> {
        let names = COLUMNS.map(|(name, _)| name);
        let values = [
            target.name.unquoted().to_owned(),
            table.to_string(),
            record.version.to_string(),
            record.mode.to_string(),
            record.identity.clone().unwrap_or_default(),
            serde_json::to_string(&record.schema)?,
        ];
        let values = values.each_ref().map(String::as_str);
        let matched = if let Some(held) = held {
            let assignments = self.equal(&names[2..], 1, ", ");
            let condition = self.equal(&names[..3], names[2..].len() + 1, " and ");
            let sql = self.dialect.update(&self.quoted(target), &assignments, &condition);
            database
                .execute(&sql, &[&values[2..], &values[..2], &[&held.to_string()]].concat())
                .await
        } else {
            // The key refuses a second first record.
            let columns = self.dialect.quoting().list(names);
            let places = (1..=names.len()).map(|number| self.dialect.parameter(number)).join(", ");
            let sql = format!("insert into {} ({columns}) values ({places})", self.quoted(target));
            database.execute(&sql, &values).await
        };
        if matched? == 1 { Ok(()) } else { Err(moved_on()) }
    }

    /// The table that has a target's records.
    fn quoted(&self, target: &TableName) -> String {
        target.sibling(TABLE).quoted(self.dialect.quoting())
    }

    /// `column = parameter` for each column, with parameters numbered from `first`.
    fn equal(&self, columns: &[&str], first: usize, separator: &str) -> String {
        let pair = |(number, name): (usize, &&str)| {
            format!("{} = {}", self.dialect.quoting().quote(name), self.dialect.parameter(number))
        };
        (first..).zip(columns).map(pair).join(separator)
    }
}

/// The identity to record for a target that has just been written.
///
/// A target that is found to have lost all its rows is taken for a new one, and loaded afresh. Not
/// so in an `append`, whose reader may have taken them.
pub(super) async fn identity(
    database: &mut impl Database,
    target: &TableName,
    found: &TargetTable,
    mode: Mode,
) -> Result<Option<String>> {
    if mode == Mode::Append {
        return Ok(found.identity.clone());
    }
    let filled = has_rows(database, (target, found), ALWAYS).await?;
    Ok(filled.then(|| FILLED.to_owned()).or(found.identity.clone()))
}

/// The error for a target that doesn't hold the version that a delivery starts from.
pub(super) fn moved_on() -> Error {
    Error::transient("the target no longer holds the version that this delivery starts from")
        .hint("another run got there first; run again")
}

fn parse(row: TextRow) -> Result<(String, Name, Record)> {
    let mut texts = row.into_iter().map(Option::unwrap_or_default);
    let [target, table, version, mode, identity, schema] =
        COLUMNS.map(|_| texts.next().unwrap_or_default());
    let record = Record {
        version: version.parse()?,
        mode: mode.parse()?,
        identity: Some(identity).filter(|identity| !identity.is_empty()),
        schema: serde_json::from_str(&schema)?,
    };
    Ok((target, table.parse()?, record))
}
