//! Collections as tables.
//!
//! A collection's columns are only known once every document has been seen. So a read fetches all
//! its documents into a spool, and its rows are decoded from there.

mod log;
mod options;
mod snapshot;
mod spool;
mod survey;

use tablecast_core::{
    Address, Connector, Log, Offer, ReadRequest, Result, Secret, Source, TableRead, async_trait,
};

pub use self::options::SourceOptions;
use self::snapshot::Snapshot;
use crate::{catalog, login::Login};

/// Reads the collections of a MongoDB database, with a column for each top-level field.
#[derive(Clone)]
#[must_use]
pub struct MongoDbSource {
    login: Login,
    options: SourceOptions,
}

impl MongoDbSource {
    /// Reads every collection of the database in a `mongodb://` or `mongodb+srv://` URL.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self { login: Login::new(url.into()), options: SourceOptions::default() }
    }

    /// Sets [`SourceOptions::user`].
    pub fn user(mut self, user: impl Into<Secret>) -> Self {
        self.login.user = Some(user.into());
        self
    }

    /// Sets [`SourceOptions::password`].
    pub fn password(mut self, password: impl Into<Secret>) -> Self {
        self.login.password = Some(password.into());
        self
    }

    /// Adds to [`SourceOptions::select`].
    pub fn select(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.select.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Adds to [`SourceOptions::exclude`].
    pub fn exclude(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.exclude.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Sets [`SourceOptions::cdc`].
    pub fn cdc(mut self, cdc: bool) -> Self {
        self.options.cdc = cdc;
        self
    }

    /// Sets [`SourceOptions::consistent`].
    pub fn consistent(mut self, consistent: bool) -> Self {
        self.options.consistent = Some(consistent);
        self
    }

    async fn begin<'a>(&self, request: &'a ReadRequest) -> Result<Snapshot<'a>> {
        self.options.check()?;
        Snapshot::take(self.login.connect().await?, &self.options, request).await
    }
}

impl Connector for MongoDbSource {
    const SCHEMES: &'static [&'static str] = &["mongodb"];
    type Options = SourceOptions;

    fn open(address: Address, mut options: SourceOptions) -> Result<Self> {
        options.check()?;
        let mut login = Login::new(address.into());
        (login.user, login.password) = (options.user.take(), options.password.take());
        Ok(Self { login, options })
    }
}

#[async_trait]
impl Source for MongoDbSource {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        let snapshot = self.begin(&request).await?;
        let mut tables = Vec::new();
        for (name, collection) in &snapshot.collections {
            tables.push(match collection {
                Some(it) => snapshot.read_whole(it, None).await.map_err(|it| it.table(name))?,
                None => TableRead::nothing_new(name),
            });
        }
        Ok(tables)
    }

    async fn offers(&self, request: ReadRequest) -> Result<Option<Vec<Offer>>> {
        let server = self.login.connect().await?;
        let collections = self.options.choose(&catalog::list(&server).await?, &request)?;
        if self.options.cdc {
            server.hello().await?.require_replica_set("`cdc`")?;
            collections.values().flatten().try_for_each(log::require_stream)?;
        }
        let offer = |name: String| {
            let is_followed = self.options.cdc && log::is_followed(&request, &name)?;
            Ok(Offer::new(
                name,
                if is_followed { "the changed documents" } else { "all documents" },
            ))
        };
        collections.into_keys().map(offer).collect::<Result<_>>().map(Some)
    }

    async fn fingerprint(&self, table: &str) -> Result<String> {
        Ok(format!("the collection `{table}` of {}", self.login.describe().await?))
    }

    fn log(&self) -> Option<&dyn Log> {
        self.options.cdc.then_some(self)
    }
}
