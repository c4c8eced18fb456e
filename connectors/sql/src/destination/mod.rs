//! The destination that every database shares: five modes, exactly once.
//!
//! A connector implements [`Database`] (catalog queries and loading), overrides what its SQL does
//! differently in a [`Dialect`], and names `SqlDestination<ItsDatabase>`. A delivery then goes:
//!
//! 1. `naming` picks the targets, and the database locks them against other deliveries.
//! 2. `plan` reads the catalog and the `versions` record, and decides all that will happen:
//!    `drift` the changes of columns, and `write` what becomes of the rows.
//! 3. `apply` does it in one transaction, in the `order` of the foreign keys. Where DDL commits,
//!    all DDL and staging come before that transaction.
//!
//! The target has its own idea of equal `keys`, which is checked once they are staged. And its own
//! `counts` are compared with what was sent, before the commit. Then `copying` gives new targets
//! their source's indexes and foreign keys, if that is asked for, and `sequences` are looked at.

mod apply;
mod bridge;
mod catalog;
mod conversion;
mod copying;
mod counts;
mod database;
mod dialect;
mod drift;
mod keys;
mod load;
mod naming;
mod options;
mod order;
mod plan;
mod queries;
mod read_back;
mod ready_target;
mod rows;
mod sequences;
mod staging;
mod statements;
mod versions;
mod write;

use std::{collections::HashMap, fmt, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use itertools::Itertools;
use tablecast_core::{
    Abilities, Address, Batches, Connector, Delivery, Destination, Error, Holding, Mode, Name,
    NameStyle, Result, Secret, TableDelivery,
};
use tokio::sync::Mutex;

pub use catalog::{Filling, Reference, TargetColumn, TargetTable};
pub(crate) use copying::make_plain;
pub use copying::{
    Addition, Filler, Fit, Namespace, Obstacle, Outcome, SchemaEditor, Sequence,
    foreign_key_clause, index_columns,
};
pub use database::{
    Database, Declarations, Locking, Locks, Step, TargetCatalog, TextRow, WriteConnection,
};
pub use dialect::{
    Constraints, Ddl, Dialect, Merge, RowChanges, SchemaChanges, StagingTables, Syntax, ValueLimits,
};
pub use load::Load;
pub use options::DestinationOptions;

use crate::{Credentials, ReadConnection};
use naming::Naming;
use plan::Plan;
use versions::Versions;

/// The start of the name of every table that Tablecast keeps for itself in a database.
pub const OWN_PREFIX: &str = "_tablecast_";

/// Keeps tables of the database `D` in step, in any [`Mode`] and exactly once.
pub struct SqlDestination<D> {
    url: Secret,
    base: PathBuf,
    options: DestinationOptions,
    /// In a copy that keeps its connection: that of the last call, for the next one to take.
    kept: Option<Box<Mutex<Option<D>>>>,
}

impl<D: Database> SqlDestination<D> {
    /// A destination that writes to the database at `url`. It connects only to deliver.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self {
            url: url.into(),
            base: PathBuf::new(),
            options: DestinationOptions::default(),
            kept: None,
        }
    }

    /// Puts the targets in this schema, which is created if it is missing.
    #[must_use]
    pub fn schema(mut self, schema: impl Into<String>) -> Self {
        self.options.schema = Some(schema.into());
        self
    }

    /// Writes a table named `schema.table` to that schema, which is created if it is missing.
    #[must_use]
    pub fn keep_schemas(mut self, keep_schemas: bool) -> Self {
        self.options.keep_schemas = keep_schemas;
        self
    }

    /// Spells the names of tables and columns in this style.
    #[must_use]
    pub fn names(mut self, style: NameStyle) -> Self {
        self.options.names = style;
        self
    }

    /// Writes `table`, which is a bare name or `collection/table`, to the target of this name.
    #[must_use]
    pub fn rename(mut self, table: impl Into<String>, target: impl Into<String>) -> Self {
        self.options.rename.insert(table.into(), target.into());
        self
    }

    /// Signs in as this user, whatever the URL says.
    #[must_use]
    pub fn user(mut self, user: impl Into<Secret>) -> Self {
        self.options.user = Some(user.into());
        self
    }

    /// Signs in with this password, whatever the URL says.
    #[must_use]
    pub fn password(mut self, password: impl Into<Secret>) -> Self {
        self.options.password = Some(password.into());
        self
    }

    /// Where the database's text can't hold a NUL character, writes this instead and counts it.
    #[must_use]
    pub fn replace_nul(mut self, replacement: impl Into<String>) -> Self {
        self.options.replace_nul = Some(replacement.into());
        self
    }

    /// Where the database takes empty text and bytes for NULL, lets it, and counts them.
    #[must_use]
    pub fn empty_as_null(mut self, empty_as_null: bool) -> Self {
        self.options.empty_as_null = empty_as_null;
        self
    }

    /// Takes the rows that row-level security lets this user see for the whole target.
    #[must_use]
    pub fn visible_rows(mut self, visible_rows: bool) -> Self {
        self.options.visible_rows = visible_rows;
        self
    }

    /// Gives new targets their source's indexes, foreign keys, defaults and identity.
    #[must_use]
    pub fn copy_schema(mut self, copy_schema: bool) -> Self {
        self.options.copy_schema = copy_schema;
        self
    }

    /// Loads DuckDB from this library, instead of looking for it.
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

    fn check(&self) -> Result<()> {
        self.credentials().check_driver(D::Reader::LOADS_DRIVER)?;
        if self.options.copy_schema && !D::HAS_EDITOR {
            Err(copying::unsupported())
        } else {
            Ok(())
        }
    }

    fn credentials(&self) -> Credentials {
        let DestinationOptions { user, password, driver, driver_options, .. } =
            self.options.clone();
        let (url, base) = (self.url.clone(), self.base.clone());
        Credentials { url, base, user, password, driver, driver_options }
    }

    async fn connect(&self) -> Result<(D, Naming<'_>)> {
        self.check()?;
        let mut kept = self.take_kept().await;
        if let Some(database) = &mut kept
            && database.resume().await.is_err()
        {
            kept = None;
        }
        let mut database = match kept {
            Some(database) => database,
            None => D::connect(&self.credentials()).await?,
        };
        if self.options.visible_rows {
            database.accept_hidden_rows().await?;
        }
        let naming = Naming::new(&mut database, &self.options).await?;
        Ok((database, naming))
    }

    async fn take_kept(&self) -> Option<D> {
        self.kept.as_ref()?.lock().await.take()
    }

    /// Keeps a connection for the next call if it `is_idle`, and this copy keeps any.
    async fn put_away(&self, database: D, is_idle: bool) {
        match self.kept.as_ref().filter(|_| is_idle) {
            Some(kept) => *kept.lock().await = Some(database),
            None => database.close().await,
        }
    }

    async fn put_away_after_reading(&self, mut database: D) {
        let is_idle = self.kept.is_some() && database.end_reading().await.is_ok();
        self.put_away(database, is_idle).await;
    }
}

#[async_trait]
impl<D: Database> Destination for SqlDestination<D> {
    async fn deliver(&self, delivery: Delivery) -> Result<()> {
        let delivery = delivery.try_map(|table| table.with_columns_in(self.options.names))?;
        let (mut database, naming) = self.connect().await?;
        let outcome = async {
            let mut plan = lock_and_plan(&mut database, &naming, &delivery).await?;
            if !plan.setup.is_empty() && database.set_up(&plan.setup).await? == Locks::Released {
                plan = lock_and_plan(&mut database, &naming, &delivery).await?;
                if !plan.setup.is_empty() {
                    return Err(Error::transient("the schema changed while it was being set up"));
                }
            }
            apply::apply(&mut database, plan, &delivery, &self.options).await
        }
        .await;
        let is_idle =
            outcome.is_ok() && self.kept.is_some() && database.end_delivery().await == Ok(true);
        self.put_away(database, is_idle).await;
        if self.options.copy_schema { outcome.map_err(copying::with_hint) } else { outcome }
    }

    fn abilities(&self) -> Abilities {
        let abilities = Abilities::new(Mode::ALL.iter().copied()).taking_changes().exactly_once();
        if self.options.copy_schema { abilities.copying_schema() } else { abilities }
    }

    async fn fingerprint(&self) -> Result<String> {
        let mut words = vec![D::location(&self.credentials()).await?];
        words.extend(self.options.schema.iter().map(|schema| format!("schema `{schema}`")));
        words.extend(self.options.rename.iter().map(|(from, to)| format!("`{from}` as `{to}`")));
        words.extend(self.options.keep_schemas.then(|| "each table in its own schema".to_owned()));
        let style = Some(self.options.names).filter(|it| *it != NameStyle::Keep);
        words.extend(style.map(|style| format!("names in `{style}`")));
        Ok(words.join(", "))
    }

    async fn holds(&self, tables: &[(Name, String)]) -> Result<Holding> {
        let (mut database, naming) = self.connect().await?;
        let targets = naming.all_targets(tables)?;
        let mut versions = Versions::read(&mut database, &targets).await?;
        let found = database.describe(&targets).await?;
        let mut holding = Holding::new();
        for ((table, _), target, found) in itertools::izip!(tables, &targets, &found) {
            versions.drop_stale(&mut database, target, found.as_ref()).await?;
            holding.extend(versions.get(target, table).map(|it| (table.clone(), it.version)));
        }
        self.put_away_after_reading(database).await;
        Ok(holding)
    }

    async fn ties(&self, tables: &[(Name, String)]) -> Result<Vec<(Name, Name)>> {
        let (mut database, naming) = self.connect().await?;
        let targets = naming.all_targets(tables)?;
        let found = database.describe(&targets).await?;
        self.put_away_after_reading(database).await;
        let names: HashMap<_, _> = targets.iter().zip(tables.iter().map(|it| &it.0)).collect();
        let mut ties = Vec::new();
        for ((parent, _), found) in tables.iter().zip(&found) {
            let children = found.iter().flat_map(|it| &it.referenced_by);
            let children = children.filter_map(|reference| names.get(&reference.child));
            ties.extend(children.map(|&child| (parent.clone(), child.clone())));
        }
        Ok(ties)
    }

    async fn unfinished(&self, tables: &[(Name, String)]) -> Result<Vec<Name>> {
        let (mut database, naming) = self.connect().await?;
        let unfinished = copying::unfinished(&mut database, &naming.all_targets(tables)?).await?;
        self.put_away_after_reading(database).await;
        Ok(tables.iter().zip(unfinished).filter(|it| it.1).map(|(it, _)| it.0.clone()).collect())
    }

    async fn plan(&self, delivery: Delivery) -> Result<Vec<String>> {
        let delivery = delivery.try_map(|table| table.with_columns_in(self.options.names))?;
        let (mut database, naming) = self.connect().await?;
        let plan = Plan::new(&mut database, &naming, &delivery).await;
        database.close().await;
        Ok(plan?.sentences())
    }

    async fn read_back(&self, table: &TableDelivery, mode: Mode) -> Result<Option<Batches>> {
        let (database, naming) = self.connect().await?;
        let target = naming.target(table.table(), table.name())?;
        let (credentials, columns) = (self.credentials(), (table.schema(), self.options.names));
        let rows = read_back::read_back(database, &credentials, &target, columns, mode).await;
        rows.map(Some).map_err(|error| error.table(target.unquoted()))
    }

    fn keeping_connection(&self) -> Option<Arc<dyn Destination>> {
        Some(Arc::new(Self { kept: Some(Box::default()), ..self.clone() }))
    }

    async fn close(&self) {
        if let Some(database) = self.take_kept().await {
            database.close().await;
        }
    }
}

async fn lock_and_plan<'a>(
    database: &mut impl Database,
    naming: &Naming<'_>,
    delivery: &'a Delivery,
) -> Result<Plan<'a>> {
    // In one order, so that two deliveries never wait for each other.
    for target in naming.targets(delivery)?.iter().sorted().dedup() {
        database.lock(target).await?;
    }
    Plan::new(database, naming, delivery).await
}

impl<D: Database> Connector for SqlDestination<D> {
    const SCHEMES: &'static [&'static str] = D::Reader::SCHEMES;
    type Options = DestinationOptions;

    fn open(address: Address, options: DestinationOptions) -> Result<Self> {
        D::check(&address)?;
        let destination = Self { options, base: address.base().into(), ..Self::new(address) };
        destination.check().map(|()| destination)
    }
}

impl<D> Clone for SqlDestination<D> {
    fn clone(&self) -> Self {
        Self {
            url: self.url.clone(),
            base: self.base.clone(),
            options: self.options.clone(),
            kept: None,
        }
    }
}

impl<D> fmt::Debug for SqlDestination<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlDestination").field("options", &self.options).finish_non_exhaustive()
    }
}
