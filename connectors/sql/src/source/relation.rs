//! One table or query with its options applied, and the statements that read it.

use std::marker::PhantomData;

use arrow::array::AsArray;
use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Error, Loss, Notices, Offer, ReadRequest, Result, Schema,
};

use super::{
    ReadOptions, Reader, SourceOptions,
    selection::{self, Origin, Selection},
    template::Template,
};

/// A table or a query as one read takes it.
pub(super) struct Relation<R> {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) options: ReadOptions,
    /// The columns that are read, and their key.
    pub(super) schema: Schema,
    /// All the columns that it has in the database, and its primary key.
    pub(super) stored: Schema,
    from: String,
    /// What each of its rows meets.
    filters: Vec<String>,
    /// The columns that the database may change as it converts their text.
    convertible: Vec<String>,
    null_zero_dates: bool,
    dialect: PhantomData<fn() -> R>,
}

/// A statement, and the columns that it gives.
pub(super) struct Select {
    pub(super) sql: String,
    pub(super) schema: Schema,
}

impl<R: Reader> Relation<R> {
    /// Describes everything that was selected.
    pub(super) async fn describe_all(
        reader: &mut R,
        selection: &Selection,
        options: &SourceOptions,
        request: &ReadRequest,
    ) -> Result<Vec<Self>> {
        let mut described = reader.describe_all(&selection::tables(selection)).await?.into_iter();
        let mut relations = Vec::new();
        for (name, origin) in selection {
            let relation = async {
                let (from, stored) = match origin {
                    Origin::Table(table) => {
                        let gone = || Error::config("it has no columns, or was just dropped");
                        (table.quoted(R::QUOTING), described.next().flatten().ok_or_else(gone)?)
                    }
                    Origin::Query(sql) => {
                        let from =
                            format!("{} {}", fill::<R>(sql, request)?, R::QUOTING.quote(name));
                        let stored =
                            reader.describe_query(&format!("select * from {from}")).await?;
                        (from, stored)
                    }
                };
                let mut relation = Self::new(name, origin, from, stored, options, request)?;
                relation.filters.extend(origin.table().and_then(|it| reader.own_rows(it)));
                if let (Some(table), None) = (origin.table(), &relation.options.columns)
                    && reader.hides_columns(table).await?
                {
                    request.notices().say(format_args!(
                        "table `{name}` has columns that this user may not read, and they may be \
                         of its key: grant `select` on the table, or name the others in `columns`"
                    ));
                }
                relation.convertible =
                    reader.convertible_texts(&relation.from, &relation.schema).await?;
                Ok::<_, Error>(relation)
            };
            relations.push(relation.await.map_err(|error| error.table(name))?);
        }
        Ok(relations)
    }

    fn new(
        name: &str,
        origin: &Origin,
        from: String,
        stored: Schema,
        source: &SourceOptions,
        request: &ReadRequest,
    ) -> Result<Self> {
        let options = source.of_table(name);
        let loosened = |column: Column| {
            let gains_nulls = source.null_zero_dates && zero_date::<R>("", &column).is_some();
            if gains_nulls { column.with_nullable(true) } else { column }
        };
        let schema = Schema::new(columns(&stored, &options)?.into_iter().map(loosened))?;
        let key = match request.table(name).key().or(options.key.as_deref()) {
            Some(declared) => declared,
            None if stored.key().iter().all(|it| schema.column(it).is_some()) => stored.key(),
            None => {
                let notice = "`columns` leaves out part of its primary key, so it has no key";
                request.notices().say(format_args!("table `{name}`: {notice}"));
                &[]
            }
        };
        Ok(Self {
            name: name.to_owned(),
            origin: origin.clone(),
            schema: schema.with_key(key)?,
            filters: options.filter.iter().map(|sql| fill::<R>(sql, request)).try_collect()?,
            convertible: Vec::new(),
            null_zero_dates: source.null_zero_dates,
            options,
            stored,
            from,
            dialect: PhantomData,
        })
    }

    /// It as an offer, of which a read would take `rows`.
    pub(super) fn offer(self, rows: &str) -> Offer {
        let mut reads = format!("from {} {rows}", self.origin.description());
        reads.extend(self.options.filter.map(|filter| format!(", where {filter}")));
        Offer::new(self.name, reads).with_schema(self.schema)
    }

    /// SQL for a column. It is qualified so that `order by` never takes it for a selected value.
    pub(super) fn column(&self, name: &str) -> String {
        format!("{}.{}", R::QUOTING.quote(&self.name), R::QUOTING.quote(name))
    }

    /// SQL that holds for the rows that meet the filter and all of `conditions`.
    pub(super) fn condition(&self, conditions: &[String]) -> String {
        let all = self.filters.iter().chain(conditions).map(|it| format!("({it})")).join(" and ");
        if all.is_empty() { "1 = 1".to_owned() } else { all }
    }

    /// Selects the columns of `schema` from the rows that meet `conditions`.
    pub(super) fn select(&self, schema: Schema, conditions: &[String]) -> Select {
        let selected = |column: &Column| {
            let value = match self.convertible.iter().any(|it| it == column.name()) {
                true => R::exactly_converted(&self.column(column.name())),
                false => R::selected(&self.column(column.name()), column),
            };
            match self.becomes_null(column) {
                Some(is_zero) => format!("case when {is_zero} then null else {value} end"),
                None => value,
            }
        };
        let list = schema.columns().iter().map(selected).join(", ");
        let sql = format!("select {list} from {} where {}", self.from, self.condition(conditions));
        Select { sql, schema }
    }

    /// The text of an aggregate, such as `count(*)`, over the rows that meet `conditions`.
    pub(super) async fn aggregate(
        &self,
        reader: &mut R,
        aggregate: &str,
        conditions: &[String],
    ) -> Result<Option<String>> {
        let (text, condition) = (R::as_text(aggregate), self.condition(conditions));
        let sql = format!("select {text} from {} where {condition}", self.from);
        let schema = Schema::new([Column::new(aggregate, ColumnType::Text)])?;
        let batches: Vec<_> = reader.rows(&sql, &schema).try_collect().await?;
        let mut values = batches.iter().flat_map(|batch| batch.column(0).as_string::<i32>());
        Ok(values.next().flatten().map(str::to_owned))
    }

    /// How many rows meet `conditions`.
    pub(super) async fn count(&self, reader: &mut R, conditions: &[String]) -> Result<u64> {
        Ok(self.aggregate(reader, "count(*)", conditions).await?.unwrap_or_default().parse()?)
    }

    /// Counts the zero dates that become NULL in the rows that meet `conditions`.
    pub(super) async fn count_zero_dates(
        &self,
        reader: &mut R,
        conditions: &[String],
        notices: &Notices,
    ) -> Result<()> {
        for column in self.schema.columns() {
            if let Some(is_zero) = self.becomes_null(column) {
                let loss = Loss::new(&self.name, column.name(), "were zero dates and became NULL");
                notices.count(loss, self.count(reader, &[conditions, &[is_zero]].concat()).await?);
            }
        }
        Ok(())
    }

    /// A condition for the values of a column that are read as NULL, though they aren't.
    pub(super) fn becomes_null(&self, column: &Column) -> Option<String> {
        zero_date::<R>(&self.column(column.name()), column).filter(|_| self.null_zero_dates)
    }
}

fn zero_date<R: Reader>(expression: &str, column: &Column) -> Option<String> {
    use ColumnType::{Date, Instant, Timestamp};
    R::is_zero_date(expression).filter(|_| matches!(column.ty(), Date | Timestamp(_) | Instant(_)))
}

fn fill<R: Reader>(sql: &str, request: &ReadRequest) -> Result<String> {
    Template::parse(sql, R::QUOTING)?.fill(request, R::literal)
}

fn columns(stored: &Schema, options: &ReadOptions) -> Result<Vec<Column>> {
    let mut columns = stored.columns().to_vec();
    for name in &options.as_text {
        let column = &mut columns[stored.require(name).map_err(|it| it.context("in `as_text`"))?];
        *column = Column::new(name, ColumnType::Opaque)
            .with_nullable(column.nullable())
            .with_native(column.native().cloned());
    }
    let Some(names) = &options.columns else { return Ok(columns) };
    let index = |name| stored.require(name).map_err(|error| error.context("in `columns`"));
    names.iter().map(|name| Ok(columns[index(name)?].clone())).collect()
}
