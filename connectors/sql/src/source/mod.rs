//! The source that every database is: selection, options, cursors and state, over a [`Reader`].

mod column_rules;
pub(crate) mod constraints;
mod cursor;
mod decoder;
mod definitions;
mod log;
mod masking;
mod options;
mod range;
mod reader;
mod relation;
mod row_hashes;
mod scan;
mod selection;
mod snapshot;
mod template;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    marker::PhantomData,
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, OnceLock},
    thread,
};

use async_trait::async_trait;
use itertools::Itertools;
use tablecast_core::{
    Address, Connector, Constraints, Error, Log, Offer, ReadRequest, Result, Secret, Source,
    TableRead,
};
use xxhash_rust::xxh3::xxh3_64;

use self::{
    column_rules::ColumnRules,
    cursor::Cursor,
    options::strings,
    relation::Relation,
    scan::Scan,
    selection::{Origin, Selection},
    snapshot::{Opener, Snapshot},
};
pub use self::{
    column_rules::Mask,
    decoder::{Decoder, Values},
    log::{
        Changes, DatabaseLog, Lacks, LogConnection, LogSetup, LogValues, LoggedRow, LoggedTable,
        SqlLog,
    },
    options::{MissingCursor, NullCursor, ReadOptions, SourceOptions},
    reader::{
        Catalog, Cursors, Listing, Logs, ReadConnection, Reader, SourceCatalog, Stamps,
        assumed_transactions,
    },
};
use crate::Credentials;

/// Reads tables and queries from one snapshot of the database that `R` connects to.
pub struct SqlSource<R> {
    url: Secret,
    base: PathBuf,
    options: SourceOptions,
    /// Made at its first use, from the options as they then are.
    log: OnceLock<Option<Box<dyn DatabaseLog>>>,
    reader: PhantomData<fn() -> R>,
}

/// What the cursors need to know from just before the snapshot.
#[derive(Default)]
struct Survey {
    highest: HashMap<String, String>,
    open_transactions: Vec<String>,
}

impl<R: Reader> SqlSource<R> {
    /// Reads every table of the current schema, until tables or queries are chosen.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self {
            url: url.into(),
            base: PathBuf::new(),
            options: SourceOptions::default(),
            log: OnceLock::new(),
            reader: PhantomData,
        }
    }

    /// Signs in as this user, instead of the URL's.
    #[must_use]
    pub fn user(mut self, user: impl Into<Secret>) -> Self {
        self.options.user = Some(user.into());
        self
    }

    /// Signs in with this password, instead of the URL's.
    #[must_use]
    pub fn password(mut self, password: impl Into<Secret>) -> Self {
        self.options.password = Some(password.into());
        self
    }

    /// Loads DuckDB or an ADBC driver from this library, instead of looking for it.
    #[must_use]
    pub fn driver(mut self, library: impl Into<PathBuf>) -> Self {
        self.options.driver = Some(library.into());
        self
    }

    /// Adds an option that the driver opens the database with.
    #[must_use]
    pub fn driver_option(mut self, key: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.options.driver_options.insert(key.into(), value.into());
        self
    }

    /// Adds tables to read, such as `orders`, `public.orders` or `public.*`.
    #[must_use]
    pub fn select(mut self, tables: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.select.extend(strings(tables));
        self
    }

    /// Leaves tables out of the wildcards.
    #[must_use]
    pub fn exclude(mut self, tables: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.exclude.extend(strings(tables));
        self
    }

    /// Names each table `schema.table`, or with `false` never does.
    #[must_use]
    pub fn keep_schemas(mut self, keep_schemas: bool) -> Self {
        self.options.keep_schemas = Some(keep_schemas);
        self
    }

    /// Adds columns that are never read, such as `password`, `users.ssn` or `*_token`.
    #[must_use]
    pub fn exclude_columns(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.exclude_columns.extend(strings(columns));
        self
    }

    /// Replaces the values of the columns that a name or a pattern matches, as they are read.
    #[must_use]
    pub fn mask(mut self, columns: impl Into<String>, mask: Mask) -> Self {
        self.options.mask.insert(columns.into(), mask);
        self
    }

    /// Gives [`Mask::Hash`] its key.
    #[must_use]
    pub fn mask_secret(mut self, secret: impl Into<Secret>) -> Self {
        self.options.mask_secret = Some(secret.into());
        self
    }

    /// Adds a query, as the table `name`. It may hold parameters, such as `:since`.
    #[must_use]
    pub fn query(mut self, name: impl Into<String>, sql: impl Into<String>) -> Self {
        self.options.queries.insert(name.into(), sql.into());
        self
    }

    /// Reads only the new rows of each table, by a column that grows as rows are written.
    #[must_use]
    pub fn cursor(mut self, column: impl Into<String>) -> Self {
        self.options.cursor = Some(column.into());
        self
    }

    /// Says what becomes of a table that lacks the column of the source's cursor.
    #[must_use]
    pub fn missing_cursor(mut self, policy: MissingCursor) -> Self {
        self.options.missing_cursor = policy;
        self
    }

    /// Follows the database's log, so that each run after the first reads only what has changed.
    #[must_use]
    pub fn cdc(mut self, cdc: bool) -> Self {
        self.options.cdc = cdc;
        self
    }

    /// Reads Postgres's log through this replication slot, instead of one of its own.
    #[must_use]
    pub fn slot(mut self, slot: impl Into<String>) -> Self {
        self.options.slot = Some(slot.into());
        self
    }

    /// Reads Postgres's log through this publication, instead of one of its own.
    #[must_use]
    pub fn publication(mut self, publication: impl Into<String>) -> Self {
        self.options.publication = Some(publication.into());
        self
    }

    /// Says what becomes of a row whose cursor is NULL.
    #[must_use]
    pub fn null_cursor(mut self, policy: NullCursor) -> Self {
        self.options.null_cursor = policy;
        self
    }

    /// Also reads every key of a table that has a cursor, to find the rows that were deleted.
    #[must_use]
    pub fn sweep(mut self, sweep: bool) -> Self {
        self.options.sweep = sweep;
        self
    }

    /// Reads MySQL's zero dates, such as `0000-00-00` and `2020-00-15`, as NULL, and counts them.
    #[must_use]
    pub fn null_zero_dates(mut self, null_zero_dates: bool) -> Self {
        self.options.null_zero_dates = null_zero_dates;
        self
    }

    /// Reads the rows that Postgres's row-level security lets this user see.
    #[must_use]
    pub fn visible_rows(mut self, visible_rows: bool) -> Self {
        self.options.visible_rows = visible_rows;
        self
    }

    /// Sets how many connections read rows at once. It is at least one.
    #[must_use]
    pub fn connections(mut self, connections: usize) -> Self {
        self.options.connections = NonZeroUsize::new(connections.max(1));
        self
    }

    /// Sets the options of one table or query, by its name with no schema.
    #[must_use]
    pub fn table(mut self, name: impl Into<String>, options: ReadOptions) -> Self {
        self.options.table.insert(name.into(), options);
        self
    }

    fn credentials(&self) -> Credentials {
        let SourceOptions { user, password, driver, driver_options, .. } = self.options.clone();
        let (url, base) = (self.url.clone(), self.base.clone());
        Credentials { url, base, user, password, driver, driver_options }
    }

    fn most_connections(&self) -> usize {
        let by_cores = || thread::available_parallelism().map_or(2, |it| it.get().clamp(2, 4));
        self.options.connections.map_or_else(by_cores, NonZeroUsize::get)
    }

    fn database_log(&self) -> Option<&dyn DatabaseLog> {
        self.options.cdc.then(|| self.log.get_or_init(|| R::log(self.clone())))?.as_deref()
    }

    fn log_setup(&self, request: &ReadRequest) -> LogSetup {
        let SourceOptions { slot, publication, .. } = self.options.clone();
        let (consumer, notices) = (request.consumer().to_owned(), request.notices().clone());
        LogSetup { credentials: self.credentials(), consumer, slot, publication, notices }
    }

    fn check(&self) -> Result<()> {
        if self.options.cdc && self.database_log().is_none() {
            return Err(Error::config("`cdc` follows the log of Postgres, MySQL or MariaDB")
                .hint("for this database, use a `cursor` with `sweep`"));
        }
        if !R::HAS_CURSORS && self.options.has_cursor() {
            return Err(Error::config(
                "an ADBC driver can't tell which rows are safe for a `cursor`",
            )
            .hint("remove it, and narrow the read with a `filter` or a query"));
        }
        self.credentials().check_driver(R::LOADS_DRIVER)?;
        self.options.check()
    }

    async fn discover(&self, request: &ReadRequest) -> Result<(R, Selection)> {
        self.check()?;
        let mut reader = self.opener().open::<R>().await?;
        let selection = self.choose(&mut reader, request).await?;
        Ok((reader, selection))
    }

    async fn choose(&self, reader: &mut R, request: &ReadRequest) -> Result<Selection> {
        let mut selection = selection::select(&self.options, &reader.catalog().await?, request)?;
        // The rows of a table that is left out must not pass for those of one that it inherits from.
        reader.choose(&selection::tables(&selection)).await?;
        for (_, origin) in selection.iter_mut().filter(|(name, _)| request.leaves_out(name)) {
            *origin = Origin::LeftOut(origin.table().cloned());
        }
        Ok(selection)
    }

    /// Describes all that is read, and refuses options that none of it has a use for.
    async fn describe(
        &self,
        reader: &mut R,
        selection: &Selection,
        request: &ReadRequest,
    ) -> Result<Vec<Relation<R>>> {
        let relations = Relation::describe_all(reader, selection, &self.options, request).await?;
        let mut tables =
            relations.iter().map(|it| (&*it.name, Some(it.stored.clone()))).collect_vec();
        let rules = ColumnRules::of(&self.options);
        for (name, origin) in selection {
            match origin {
                Origin::LeftOut(Some(table)) if !rules.is_empty() => {
                    tables.push((name, reader.describe(table).await.ok().flatten()));
                }
                Origin::LeftOut(_) => tables.push((name, None)),
                _ => {}
            }
        }
        rules.refuse_unused(&tables, request.notices())?;
        if let Some(cursor) = &self.options.cursor
            && self.options.missing_cursor == MissingCursor::Whole
            && tables
                .iter()
                .all(|(_, it)| it.as_ref().is_some_and(|it| it.column(cursor).is_none()))
        {
            return Err(Error::config(format!("no table has the cursor `{cursor}`"))
                .hint("check its spelling and its case"));
        }
        Ok(relations)
    }

    /// The snapshot that `reader` has begun, for this many statements.
    fn snapshot(&self, reader: R, token: Option<String>, statements: usize) -> Arc<Snapshot<R>> {
        let connections = self.most_connections().min(statements);
        match token.filter(|_| connections > 1) {
            Some(token) => Snapshot::shared(reader, token, self.opener(), connections),
            None => Snapshot::alone(reader),
        }
    }

    fn opener(&self) -> Opener {
        Opener { credentials: self.credentials(), visible_rows: self.options.visible_rows }
    }

    async fn survey(
        &self,
        reader: &mut R,
        selection: &Selection,
        request: &ReadRequest,
    ) -> Result<Survey> {
        let (mut survey, mut followed) = (Survey::default(), selection.clone());
        followed.retain(|name, _| self.options.of_table(name).cursor.is_some());
        if followed.is_empty() || request.range().is_some() {
            return Ok(survey);
        }
        for relation in Relation::describe_all(reader, &followed, &self.options, request).await? {
            let highest = async {
                let Some(cursor) = Cursor::of(&relation, request)? else { return Ok(None) };
                cursor.highest(reader).await
            };
            let highest = highest.await.map_err(|error| error.table(&relation.name))?;
            survey.highest.extend(highest.map(|value| (relation.name, value)));
        }
        survey.open_transactions = cursor::lasting_transactions(reader).await?;
        reader.prepare_stamps().await?;
        Ok(survey)
    }

    async fn scan(
        &self,
        reader: &mut R,
        relation: &Relation<R>,
        survey: &Survey,
        request: &ReadRequest,
    ) -> Result<Scan> {
        let highest = survey.highest.get(&relation.name).cloned();
        let increment = match (Cursor::of(relation, request)?, request.range()) {
            (Some(cursor), Some(range)) => Some(cursor.reread(range)?),
            (Some(cursor), None) => {
                Some(cursor.advance(reader, highest, &survey.open_transactions).await?)
            }
            (None, Some(_)) => {
                return Err(Error::config("it has no cursor, of which to read a range")
                    .hint("read all of it again with `--full`"));
            }
            (None, None) => None,
        };
        let conditions = increment.as_ref().map_or(&[][..], |it| &it.conditions);
        relation.count_zero_dates(reader, conditions, request.notices()).await?;
        Scan::new(reader, relation, increment, self.most_connections(), request)
    }
}

#[async_trait]
impl<R: Reader> Source for SqlSource<R> {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        let (mut reader, selection) = self.discover(&request).await?;
        let survey = self.survey(&mut reader, &selection, &request).await?;
        let token = reader.begin(&selection::tables(&selection)).await?;
        // The columns are only sure to stay as they are once the snapshot has begun.
        let mut relations = self.describe(&mut reader, &selection, &request).await?;
        let has_cursor = |relation: &Relation<R>| relation.options.cursor.is_some();
        if request.range().is_some_and(|it| it.tables().is_empty())
            && relations.iter().any(has_cursor)
        {
            relations.retain(has_cursor);
        }
        let mut scans = Vec::new();
        for relation in relations {
            let scan = self.scan(&mut reader, &relation, &survey, &request).await;
            scans.push(scan.map_err(|error| error.table(&relation.name))?);
        }
        let snapshot = self.snapshot(reader, token, scans.iter().map(Scan::statements).sum());
        Ok(selection::in_order(
            &selection,
            scans.into_iter().map(|it| it.start(&snapshot)).collect(),
        ))
    }

    async fn offers(&self, request: ReadRequest) -> Result<Option<Vec<Offer>>> {
        if let Some(log) = self.database_log() {
            return log.offers(request).await.map(Some);
        }
        let (mut reader, selection) = self.discover(&request).await?;
        let relations = self.describe(&mut reader, &selection, &request);
        let offer = |relation: Relation<R>| {
            let cursor = Cursor::of(&relation, &request).map_err(|it| it.table(&relation.name))?;
            let rows = cursor.map_or_else(|| "all rows".to_owned(), |it| it.description());
            Ok(relation.offer(&rows))
        };
        relations.await?.into_iter().map(offer).collect::<Result<_>>().map(Some)
    }

    async fn constraints(&self, request: ReadRequest) -> Result<BTreeMap<String, Constraints>> {
        let (mut reader, selection) = self.discover(&request).await?;
        constraints::read(&mut reader, &selection, &self.options, &request).await
    }

    async fn fingerprint(&self, table: &str) -> Result<String> {
        // A log's position knows its server, and a table's state all else.
        if self.options.cdc {
            return Ok("its log".into());
        }
        let mut facts = vec![R::description(&self.credentials()).await?];
        let ReadOptions { cursor, filter, key, .. } = self.options.of_table(table);
        let query = self.options.all_queries().find(|query| query.0 == table);
        // With no cursor, a read builds on nothing, so its query and options may change freely.
        if cursor.is_some() {
            // SQL may hold a secret.
            let digest = |sql: &str| format!("{:016x}", xxh3_64(sql.trim().as_bytes()));
            facts.extend(query.map(|(_, sql)| format!("query {}", digest(sql))));
            facts.extend(filter.map(|sql| format!("filter {}", digest(&sql))));
            facts.extend(cursor.map(|column| format!("cursor `{column}`")));
            facts.extend(key.map(|columns| format!("key ({})", columns.join(", "))));
        }
        Ok(facts.join(", "))
    }

    fn reads_ranges(&self) -> bool {
        !self.options.cdc
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(self.database_log()?)
    }

    async fn release(&self, request: ReadRequest) -> Result<()> {
        R::release(&self.log_setup(&request), &request).await
    }
}

impl<R: Reader> Connector for SqlSource<R> {
    const SCHEMES: &'static [&'static str] = R::SCHEMES;

    type Options = SourceOptions;

    fn open(address: Address, options: SourceOptions) -> Result<Self> {
        let source = Self { options, base: address.base().into(), ..Self::new(address) };
        // A clone, since the check settles the log, and the caller may yet change the options.
        source.clone().check().map(|()| source)
    }
}

impl<R> Clone for SqlSource<R> {
    fn clone(&self) -> Self {
        Self {
            url: self.url.clone(),
            base: self.base.clone(),
            options: self.options.clone(),
            log: OnceLock::new(),
            reader: PhantomData,
        }
    }
}

impl<R> fmt::Debug for SqlSource<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlSource").field("select", &self.options.select).finish_non_exhaustive()
    }
}
