//! Adds indexes, foreign keys, defaults and identities, and moves sequences.

use async_trait::async_trait;
use itertools::Itertools;
use sqlx::{AssertSqlSafe, Executor, query_as};
use tablecast_core::{
    Column, ColumnType, Error, Result, Schema,
    constraints::{ForeignKey, Index, IndexColumn, IndexKind, Timing},
};
use tablecast_sql::{
    TableName,
    destination::{
        Addition, Filler, Fit, Namespace, Outcome, SchemaEditor, Sequence, TargetTable,
        WriteConnection, foreign_key_clause, index_columns,
    },
};

use super::{PostgresWriter, text};
use crate::{
    connection::{QUOTING, Session, literal, quoted_names},
    constraints,
    error::{explain, refusal},
};

/// An entry of an index has at most 2,704 bytes, and a character four.
const INDEXED_CHARACTERS: u32 = 600;

const IS_TAKEN: &str = "
    select exists (select from pg_catalog.pg_constraint where conrelid = t.oid and conname = $2)
        or $3 and (
            exists (select from pg_catalog.pg_class where relnamespace = t.relnamespace and relname = $2)
            or exists (select from pg_catalog.pg_attribute where attrelid = t.oid and attname = $2))
    from pg_catalog.pg_class t where t.oid = pg_catalog.to_regclass($1)";

const KEY_NAME: &str = "
    select conname::text from pg_catalog.pg_constraint
    where conrelid = pg_catalog.to_regclass($1) and contype = 'p'";

/// What drops and what creates each unique index of `$1` that is on just the columns `$2`. One
/// that has more to it than its definition is left alone.
const UNIQUE_INDEXES: &str = "
    select
        case when k.oid is null then format('drop index %s', i.indexrelid::regclass)
        else format('alter table %s drop constraint %I', $1, k.conname) end,
        case when k.oid is null then pg_catalog.pg_get_indexdef(i.indexrelid)
        else format('alter table %s add constraint %I %s', $1, k.conname, pg_get_constraintdef(k.oid)) end
    from pg_catalog.pg_index i
    join pg_catalog.pg_class c on c.oid = i.indexrelid and c.relkind = 'i' and not c.relispartition
    left join pg_catalog.pg_constraint k on k.conindid = i.indexrelid and k.contype = 'u'
    where i.indrelid = pg_catalog.to_regclass($1) and i.indisunique and i.indimmediate and i.indisvalid
        and not (i.indisprimary or i.indisreplident or i.indisclustered)
        and i.indnatts = cardinality($2) and $2 <@ array(
            select attname::text from pg_catalog.pg_attribute
            where attrelid = i.indrelid and attnum = any (i.indkey))";

/// One row of `sequences.sql`.
type SequenceRow = (i64, String, String, String, i64, bool, Option<i64>, bool);

impl PostgresWriter {
    async fn attempt(&mut self, sql: String) -> Result<Outcome> {
        // Features, values, constraints, names and types, and limits. But not privileges.
        let is_about_it = |code: &str| {
            code != "42501" && ["0A", "22", "23", "42", "54"].iter().any(|it| code.starts_with(it))
        };
        let Session { connection, watchdog, .. } = &mut self.session;
        let sql = AssertSqlSafe(format!("savepoint addition; {sql}; release addition"));
        let done = watchdog.guard(async { Ok(connection.execute(sqlx::raw_sql(sql)).await) });
        let Err(error) = done.await? else { return Ok(Outcome::Made) };
        if !refusal(&error).is_some_and(|it| is_about_it(it.code())) {
            return Err(explain(error));
        }
        self.session.execute("rollback to addition; release addition").await?;
        Ok(Outcome::Refused(explain(error).message().to_owned()))
    }

    async fn alter(&mut self, table: &TableName, change: String) -> Result<Outcome> {
        self.attempt(format!("alter table {} {change}", table.quoted(QUOTING))).await
    }
}

#[async_trait]
impl SchemaEditor for PostgresWriter {
    fn fit(&self, addition: &Addition, schema: &Schema) -> Fit {
        let is_too_long = |part: &IndexColumn| {
            let length = schema.column(&part.name).and_then(Column::length);
            part.prefix.is_some() && length.is_none_or(|length| length > INDEXED_CHARACTERS)
        };
        match addition {
            Addition::Index(index) if index.columns.iter().any(is_too_long) => {
                Fit::Nothing("it holds only the start of values that may be too long for an index")
            }
            Addition::Index(index) => Fit::without_prefixes(index),
            _ => Fit::Whole,
        }
    }

    async fn indexes(&mut self, table: &TableName) -> Result<Vec<Index>> {
        constraints::indexes(&mut self.session, table).await
    }

    async fn is_taken(&mut self, table: &TableName, name: &str, among: Namespace) -> Result<bool> {
        let query = query_as(IS_TAKEN).bind(table.quoted(QUOTING)).bind(name);
        let (is_taken,) = self.session.row(query.bind(among == Namespace::Indexes)).await?;
        Ok(is_taken)
    }

    async fn drop_key(&mut self, table: &TableName, _: &TargetTable) -> Result<String> {
        let table = table.quoted(QUOTING);
        let (name,): (String,) = self.session.row(query_as(KEY_NAME).bind(&table)).await?;
        Ok(format!("alter table {table} drop constraint {}", QUOTING.quote(&name)))
    }

    async fn add_key(
        &mut self,
        table: &TableName,
        _: &TargetTable,
        key: &[String],
    ) -> Result<Outcome> {
        self.alter(table, format!("add primary key ({})", QUOTING.list(key))).await
    }

    async fn set_default(
        &mut self,
        table: &TableName,
        column: &Column,
        value: Filler,
    ) -> Result<Outcome> {
        let value = match value {
            Filler::Constant(value) => literal(&text::single(&value, column.ty())?),
            Filler::Now => "current_timestamp".to_owned(),
            Filler::Today => "current_date".to_owned(),
        };
        let column = QUOTING.quote(column.name());
        self.alter(table, format!("alter {column} set default {value}")).await
    }

    async fn add_identity(
        &mut self,
        table: &TableName,
        _: &TargetTable,
        column: &Column,
    ) -> Result<Outcome> {
        let name = QUOTING.quote(column.name());
        if !matches!(column.ty(), ColumnType::Decimal { .. }) {
            let change = format!("alter {name} add generated by default as identity");
            return self.alter(table, change).await;
        }
        // MySQL's `bigint unsigned` is a `numeric`, which can't be an identity.
        let base = format!("{}_{}", table.name.unquoted(), column.name());
        let bare =
            format!("{}_seq", &base[..base.floor_char_boundary(super::dialect::MAX_NAME - 4)]);
        let (sequence, table) = (table.sibling(&bare).quoted(QUOTING), table.quoted(QUOTING));
        self.attempt(format!(
            "create sequence {sequence} owned by {table}.{name};
             alter table {table} alter {name} set default nextval({})",
            literal(&sequence)
        ))
        .await
    }

    async fn add_index(
        &mut self,
        table: &TableName,
        _: &TargetTable,
        name: &str,
        index: &Index,
    ) -> Result<Outcome> {
        let (name, columns) =
            (QUOTING.quote(name), index_columns(index, |it| QUOTING.quote(&it.name)));
        if index.kind == IndexKind::UniqueConstraint
            && index.columns.iter().all(|it| !it.descending)
        {
            return self.alter(table, format!("add constraint {name} unique ({columns})")).await;
        }
        let (unique, table) =
            (if index.is_unique() { "unique " } else { "" }, table.quoted(QUOTING));
        self.attempt(format!("create {unique}index {name} on {table} ({columns})")).await
    }

    async fn add_foreign_key(
        &mut self,
        table: &TableName,
        name: &str,
        key: &ForeignKey,
        parent: &TableName,
    ) -> Result<Outcome> {
        let timing = match key.timing {
            Timing::Immediate => "",
            Timing::Deferrable => " deferrable",
            Timing::Deferred => " deferrable initially deferred",
        };
        let clause = foreign_key_clause(QUOTING, name, key, &parent.quoted(QUOTING));
        self.alter(table, format!("add {clause}{timing}")).await
    }

    async fn suspend_unique(&mut self, table: &TableName, index: &Index) -> Result<Vec<String>> {
        let query = query_as(UNIQUE_INDEXES).bind(table.quoted(QUOTING));
        let pairs: Vec<(String, String)> =
            self.session.rows(query.bind(index.names().collect_vec())).await?;
        for (drop, _) in &pairs {
            // No table can be altered while it has checks that wait for the commit.
            let sql =
                format!("set constraints all immediate; {drop}; set constraints all deferred");
            self.session.execute(sql).await?;
        }
        Ok(pairs.into_iter().map(|(_, create)| create).collect())
    }

    async fn sequences(&mut self, tables: &[TableName]) -> Result<Vec<Sequence>> {
        let query = query_as(include_str!("sequences.sql")).bind(quoted_names(tables));
        let (rows, mut sequences): (Vec<SequenceRow>, _) =
            (self.session.rows(query).await?, vec![]);
        for (place, column, schema, name, step, is_readable, limit, is_indexed) in rows {
            let table = usize::try_from(place - 1).ok().and_then(|at| tables.get(at)).cloned();
            let table = table.ok_or_else(|| Error::bug("a sequence of no table was found"))?;
            let (name, mut next) = (TableName::new(Some(&schema), &name), None);
            if is_readable {
                let sql = format!("select last_value, is_called from {}", name.quoted(QUOTING));
                let (last, is_called): (i64, bool) =
                    self.session.row(query_as(AssertSqlSafe(sql))).await?;
                next = Some(i128::from(last) + i128::from(if is_called { step } else { 0 }));
            }
            let limit = limit.map(i128::from);
            sequences.push(Sequence { table, column, name, next, limit, is_indexed });
        }
        Ok(sequences)
    }

    async fn advance(&mut self, sequence: &Sequence, highest: i128) -> Result<()> {
        let name = sequence.name.quoted(QUOTING);
        let set = format!("pg_catalog.setval({}, {highest})", literal(&name));
        self.execute(&format!("select {set} from {name} where last_value <= {highest}"), &[])
            .await
            .map(drop)
    }
}
