//! One table or query with its options applied, and the statements that read it.

use std::marker::PhantomData;

use arrow::array::{AsArray, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Error, Loss, Notices, Offer, ReadRequest, Result, Schema,
};

use super::{
    Mask, MissingCursor, ReadOptions, Reader, SourceOptions,
    column_rules::{ColumnRules, Hiding, KnownColumns},
    masking::{Hasher, Masking},
    selection::{self, Origin, Selection},
    template::Template,
};

/// A table or a query as one read takes it.
pub(super) struct Relation<R> {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) options: ReadOptions,
    /// The columns that are read, those that are published, and their key.
    pub(super) masking: Masking,
    /// All the columns that it has in the database, and its primary key.
    pub(super) stored: Schema,
    pub(super) known_columns: KnownColumns,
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
    masking: Masking,
}

impl Select {
    /// Its rows, masked.
    pub(super) fn rows<'a>(
        &'a self,
        reader: &'a mut impl Reader,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        reader.rows(&self.sql, &self.masking.read).map(|batch| self.masking.apply(batch)).boxed()
    }
}

/// A source's options, ready to be applied to each table.
struct Settings<'a> {
    options: &'a SourceOptions,
    rules: ColumnRules<'a>,
    hasher: Option<Hasher>,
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
        let rules = ColumnRules::of(options);
        let hasher = match options.mask_secret.as_ref().filter(|_| rules.has_hash()) {
            Some(secret) => Some(Hasher::new(secret).await?),
            None => None,
        };
        let (settings, mut relations) = (Settings { options, rules, hasher }, Vec::new());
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
                    Origin::LeftOut(_) => return Ok(None),
                };
                let mut relation = Self::new(name, origin, from, stored, &settings, request)?;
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
                    reader.convertible_texts(&relation.from, &relation.masking.read).await?;
                Ok::<_, Error>(Some(relation))
            };
            relations.extend(relation.await.map_err(|error| error.table(name))?);
        }
        Ok(relations)
    }

    fn new(
        name: &str,
        origin: &Origin,
        from: String,
        stored: Schema,
        Settings { options: source, rules, hasher }: &Settings,
        request: &ReadRequest,
    ) -> Result<Self> {
        let mut options = source.of_table(name);
        let has_own_cursor = source.table.get(name).is_some_and(|it| it.cursor.is_some());
        if source.missing_cursor == MissingCursor::Whole && !has_own_cursor {
            options.cursor.take_if(|cursor| stored.column(cursor).is_none());
        }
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
        refuse_hiding(|column| rules.hiding(name, column), key, options.cursor.as_deref())?;
        rules.refuse_renamed(
            (name, &schema),
            request.table(name),
            source.cdc,
            request.notices(),
        )?;
        let shown = schema.columns().iter().filter_map(|it| match rules.hiding(name, it.name()) {
            Some(Hiding::Exclude) => None,
            Some(Hiding::Mask(mask)) => Some((it.clone(), Some(mask))),
            None => Some((it.clone(), None)),
        });
        Ok(Self {
            name: name.to_owned(),
            origin: origin.clone(),
            masking: Masking::new(shown.collect(), key, hasher.as_ref())?,
            filters: options.filter.iter().map(|sql| fill::<R>(sql, request)).try_collect()?,
            known_columns: rules.known_columns(name, &schema),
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
        Offer::new(self.name, reads).with_schema(self.masking.published)
    }

    /// SQL for a column. It is qualified so that `order by` never takes it for a selected value.
    pub(super) fn column(&self, name: &str) -> String {
        let table = self.origin.table().map_or(&*self.name, |table| table.name.unquoted());
        format!("{}.{}", R::QUOTING.quote(table), R::QUOTING.quote(name))
    }

    /// SQL that holds for the rows that meet the filter and all of `conditions`.
    pub(super) fn condition(&self, conditions: &[String]) -> String {
        let all = self.filters.iter().chain(conditions).map(|it| format!("({it})")).join(" and ");
        if all.is_empty() { "1 = 1".to_owned() } else { all }
    }

    /// The columns that it is published with, and their key.
    pub(super) fn schema(&self) -> &Schema {
        &self.masking.published
    }

    /// Selects the rows that meet `conditions`.
    pub(super) fn select(&self, conditions: &[String]) -> Select {
        self.select_as(self.masking.clone(), conditions)
    }

    /// Selects every key.
    pub(super) fn select_keys(&self) -> Select {
        self.select_as(self.masking.of_identity(), &[])
    }

    fn select_as(&self, masking: Masking, conditions: &[String]) -> Select {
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
        let list = masking.read.columns().iter().map(selected).join(", ");
        let sql = format!("select {list} from {} where {}", self.from, self.condition(conditions));
        Select { sql, masking }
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
        for column in self.masking.read.columns() {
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

/// A key must tell rows apart, and a cursor's values are saved as they are.
fn refuse_hiding<'a>(
    hiding: impl Fn(&str) -> Option<Hiding<'a>>,
    key: &[String],
    cursor: Option<&str>,
) -> Result<()> {
    if let Some(cursor) = cursor.filter(|it| hiding(it).is_some()) {
        return Err(Error::config(
            "a cursor can't be excluded or masked, since its value is saved",
        )
        .column(cursor)
        .hint("narrow the rule, or choose another cursor"));
    }
    let is_lost = |name: &&String| hiding(name).is_some_and(|it| it != Hiding::Mask(&Mask::Hash));
    key.iter().find(is_lost).map_or(Ok(()), |name| {
        Err(Error::config("it is part of the key, which would no longer tell rows apart")
            .column(name)
            .hint("mask it with `hash`, or give the table another `key`"))
    })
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
