//! Adds indexes, foreign keys, defaults and keys.
//!
//! Only an index has a statement. A foreign key, a default or `autoincrement` changes nothing that
//! is stored, so it is written into the table's definition, as SQLite's manual allows. A key decides
//! how rows are stored, so for that the table is made again.

use async_trait::async_trait;
use itertools::Itertools;
use sqlx::{query_as, query_scalar};
use tablecast_core::{
    Column, ColumnType, Error, ErrorKind, Result, Schema,
    constraints::{DefaultValue, ForeignKey, Index, Timing},
};
use tablecast_sql::{
    TableName,
    destination::{
        Addition, Filler, Filling, Fit, Namespace, OWN_PREFIX, Outcome, SchemaEditor, TargetTable,
        WriteConnection, foreign_key_clause, index_columns,
    },
};

use super::{SqliteWriter, dialect::UTC, insert};
use crate::{
    connection::{Explain, QUOTING, execute, literal},
    constraints, types,
};

const IS_TAKEN: &str = r"
    select ?2 like 'sqlite\_%' escape '\'
        or exists (select 1 from sqlite_schema where name = ?2 collate nocase)
        or exists (select 1 from pragma_table_xinfo(?1) where name = ?2 collate nocase)";

/// The statements of a table's indexes and triggers.
const DEPENDENTS: &str = "
    select sql from sqlite_schema
    where tbl_name = ? collate nocase and type in ('index', 'trigger') and sql is not null";

const NOT_OURS: &str = "its definition is not as Tablecast writes one";

impl SqliteWriter {
    async fn attempt(&mut self, sql: &str) -> Result<Outcome> {
        let sql = format!("savepoint addition; {sql}; release addition");
        match execute(&mut self.connection, &sql).await {
            // Unlike a damaged file, a broken constraint has no hint.
            Err(error) if error.kind() == ErrorKind::Data && error.advice().is_none() => {
                execute(&mut self.connection, "rollback to addition; release addition").await?;
                Ok(Outcome::Refused(error.message().to_owned()))
            }
            done => done.map(|_| Outcome::Made),
        }
    }

    /// Edits a table's definition in place, unless `edit` doesn't find its way in it.
    async fn edit(
        &mut self,
        table: &TableName,
        edit: impl FnOnce(&str) -> Option<String>,
    ) -> Result<Outcome> {
        let Some(edited) = edit(&constraints::definition(&mut self.connection, table).await?)
        else {
            return Ok(Outcome::Refused(NOT_OURS.to_owned()));
        };
        let version = query_scalar("pragma schema_version").fetch_one(&mut self.connection);
        let version: i64 = version.await.explain()?;
        // A new version makes other connections read it, and the last statement checks it.
        let sql = format!(
            "pragma writable_schema = on;
             update sqlite_schema set sql = {} where type = 'table' and name = {};
             pragma schema_version = {};
             pragma writable_schema = reset;
             select 1 from {} limit 0",
            literal(&edited),
            literal(table.name.unquoted()),
            version + 1,
            table.quoted(QUOTING),
        );
        execute(&mut self.connection, &sql).await.map(|_| Outcome::Made)
    }

    /// The statements that make a table again with an edited definition, or why there are none.
    async fn rebuild(
        &mut self,
        table: &TableName,
        found: &TargetTable,
        edit: impl FnOnce(&str) -> Option<String>,
    ) -> Result<Result<String, String>> {
        if let Some(reference) = found.referenced_by.first() {
            return Ok(Err(format!("`{}` references it", reference.child.unquoted())));
        }
        let Some(edited) = edit(&constraints::definition(&mut self.connection, table).await?)
        else {
            return Ok(Err(NOT_OURS.to_owned()));
        };
        let query = query_scalar(DEPENDENTS).bind(table.name.unquoted());
        let dependents: Vec<String> = query.fetch_all(&mut self.connection).await.explain()?;
        let stored = found.columns.iter().filter(|it| it.filling != Filling::Computed);
        let (table, columns) =
            (table.quoted(QUOTING), QUOTING.list(stored.map(|it| it.column.name())));
        let copy = format!("temp.{OWN_PREFIX}copy");
        let statements = [
            format!("create table {copy} as select {columns} from {table}"),
            format!("drop table {table}"),
            edited,
            format!("insert into {table} ({columns}) select {columns} from {copy}"),
            format!("drop table {copy}"),
        ];
        Ok(Ok(statements.into_iter().chain(dependents).join("\n;")))
    }
}

/// The query for the values of a row that has no parent. The `+` takes away the child's affinity,
/// since a foreign key goes by the parent's.
fn find_orphan(child: &TableName, key: &ForeignKey, parent: &TableName) -> String {
    let ours = key.names().map(|name| format!("+c.{}", QUOTING.quote(name))).collect_vec();
    let theirs = key.parent_names().map(|name| format!("p.{}", QUOTING.quote(name))).join(", ");
    let (values, given) = (ours.join(", "), ours.join(" notnull and "));
    let (child, parent) = (child.quoted(QUOTING), parent.quoted(QUOTING));
    format!(
        "select {values} from {child} c where {given} notnull
         and not exists (select 1 from {parent} p where ({theirs}) = ({values})) limit 1"
    )
}

/// A table's definition with one more constraint.
fn with_constraint(definition: &str, constraint: &str) -> Option<String> {
    Some(format!("{}, {constraint})", definition.strip_suffix(')')?))
}

/// Where each column may start in a definition of ours: after a bracket or a comma and its space,
/// outside of quotes.
fn item_starts(definition: &str) -> impl Iterator<Item = usize> {
    let mut quote = None;
    definition.char_indices().filter_map(move |(at, c)| {
        match (quote, c) {
            (None, '(') => return Some(at + 1),
            (None, ' ') if definition[..at].ends_with(',') => return Some(at + 1),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        None
    })
}

/// A definition with `new` in place of `old`, if that stands in it just once.
fn replaced(definition: &str, old: &str, new: &str) -> Option<String> {
    (definition.matches(old).count() == 1).then(|| definition.replace(old, new))
}

#[async_trait]
impl SchemaEditor for SqliteWriter {
    fn fit(&self, addition: &Addition, schema: &Schema) -> Fit {
        let is_row_id = |name: &String| {
            let ty = schema.column(name).map(types::ddl_type).unwrap_or_default();
            schema.key() == std::slice::from_ref(name) && ty.eq_ignore_ascii_case("integer")
        };
        match addition {
            Addition::Default(column, DefaultValue::Identity) if !is_row_id(column) => {
                Fit::Nothing("SQLite numbers only a key that is one `INTEGER`")
            }
            Addition::Index(index) => Fit::without_prefixes(index),
            // Any foreign key can be deferred, by a pragma.
            _ => Fit::Whole,
        }
    }

    async fn indexes(&mut self, table: &TableName) -> Result<Vec<Index>> {
        constraints::indexes(&mut self.connection, table).await
    }

    async fn is_taken(&mut self, table: &TableName, name: &str, among: Namespace) -> Result<bool> {
        let query = query_scalar(IS_TAKEN).bind(table.name.unquoted()).bind(name);
        Ok(among == Namespace::Indexes && query.fetch_one(&mut self.connection).await.explain()?)
    }

    async fn drop_key(&mut self, table: &TableName, found: &TargetTable) -> Result<String> {
        let key = |ending| format!(", primary key ({}{ending})", QUOTING.list(&found.key));
        let keyless = |definition: &str| {
            ["", " autoincrement"].into_iter().find_map(|it| replaced(definition, &key(it), ""))
        };
        self.rebuild(table, found, keyless).await?.map_err(|why| {
            Error::config(format!("SQLite can't give the target its table's new key: {why}"))
                .hint("drop the target so that it is made anew")
        })
    }

    async fn add_key(
        &mut self,
        table: &TableName,
        found: &TargetTable,
        key: &[String],
    ) -> Result<Outcome> {
        let key = format!("primary key ({})", QUOTING.list(key));
        match self.rebuild(table, found, |definition| with_constraint(definition, &key)).await? {
            Ok(sql) => self.attempt(&sql).await,
            Err(why) => Ok(Outcome::Refused(why)),
        }
    }

    async fn set_default(
        &mut self,
        table: &TableName,
        column: &Column,
        value: Filler,
    ) -> Result<Outcome> {
        let value = match (value, column.ty()) {
            (Filler::Constant(value), _) => match insert::constant(column, &value) {
                Ok(sql) => sql,
                Err(error) => return Ok(Outcome::Refused(error.message().to_owned())),
            },
            (Filler::Now, ColumnType::Instant(_)) => format!("(datetime('now') || '{UTC}')"),
            (Filler::Now, _) => "current_timestamp".to_owned(),
            (Filler::Today, ColumnType::Instant(_)) => format!("(date('now') || ' 00:00:00{UTC}')"),
            (Filler::Today, _) => "current_date".to_owned(),
        };
        let declared = types::native(column).unwrap_or_default();
        let old = format!("{} {declared}", QUOTING.quote(column.name()));
        let edit = |definition: &str| {
            let start = item_starts(definition).find(|&at| definition[at..].starts_with(&old))?;
            let (before, after) = definition.split_at(start + old.len());
            Some(format!("{before} default {value}{after}"))
        };
        self.edit(table, edit).await
    }

    /// Such a key numbers its rows anyway. With this it never gives a number twice.
    async fn add_identity(
        &mut self,
        table: &TableName,
        _: &TargetTable,
        column: &Column,
    ) -> Result<Outcome> {
        let (name, first) = (QUOTING.quote(column.name()), format!("main.{OWN_PREFIX}first"));
        // Nothing else creates `sqlite_sequence`.
        let sql = format!(
            "create table {first} (id integer primary key autoincrement); drop table {first};
             insert into main.sqlite_sequence select {}, max(0, coalesce(max({name}), 0)) from {}",
            literal(table.name.unquoted()),
            table.quoted(QUOTING),
        );
        execute(&mut self.connection, &sql).await?;
        let [old, new] = ["", " autoincrement"].map(|it| format!(", primary key ({name}{it})"));
        self.edit(table, |definition| replaced(definition, &old, &new)).await
    }

    async fn add_index(
        &mut self,
        table: &TableName,
        _: &TargetTable,
        name: &str,
        index: &Index,
    ) -> Result<Outcome> {
        let unique = if index.is_unique() { "unique " } else { "" };
        let columns = index_columns(index, |column| QUOTING.quote(&column.name));
        let (name, table) = (QUOTING.quote(name), table.name.quoted(QUOTING));
        self.attempt(&format!("create {unique}index main.{name} on {table} ({columns})")).await
    }

    async fn add_foreign_key(
        &mut self,
        table: &TableName,
        name: &str,
        key: &ForeignKey,
        parent: &TableName,
    ) -> Result<Outcome> {
        let orphan = self.query(&find_orphan(table, key, parent)).await?;
        if let Some(row) = orphan.first() {
            let values = row.iter().flatten().join(", ");
            return Ok(Outcome::Refused(format!("its row with ({values}) has no parent")));
        }
        let mut clause = foreign_key_clause(QUOTING, name, key, &parent.name.quoted(QUOTING));
        if key.timing == Timing::Deferred {
            clause += " deferrable initially deferred";
        }
        self.edit(table, |definition| with_constraint(definition, &clause)).await
    }

    async fn suspend_unique(&mut self, table: &TableName, index: &Index) -> Result<Vec<String>> {
        let mut indexes = self.indexes(table).await?;
        indexes.retain(|it| it.is_unique() && it.is_on(index.names()));
        let mut statements = Vec::new();
        for name in indexes.into_iter().filter_map(|index| index.name) {
            let query = query_as("select sql from sqlite_schema where type = 'index' and name = ?");
            let (sql,) = query.bind(&name).fetch_one(&mut self.connection).await.explain()?;
            statements.push(sql);
            execute(&mut self.connection, &format!("drop index main.{}", QUOTING.quote(&name)))
                .await?;
        }
        Ok(statements)
    }
}
