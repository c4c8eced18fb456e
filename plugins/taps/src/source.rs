//! The source itself, and how it is put together.

use std::{
    collections::HashMap,
    fmt,
    path::{self, PathBuf},
    time::Duration,
};

use indexmap::IndexMap;
use tablecast_core::{
    Address, Connector, Error, Extent, Log, LogRead, Offer, Peek, Period, ReadRequest, Result,
    Secret, Size, Source, State, TableRead, async_trait,
    futures::{
        StreamExt,
        stream::{self, BoxStream},
    },
};
use tokio::{process::Command, time::sleep};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    Config, StreamOptions, TapOptions,
    plan::{self, Planner},
    program::Program,
    protocol::{Airbyte, Protocol, Singer},
    replication::Replication,
    settings::Settings,
};

/// A program can't say when its log has more, so one that is watched is asked this often.
const POLL: Duration = Duration::from_secs(10);

/// Runs a Singer tap or an Airbyte source, and reads its streams.
#[derive(Clone)]
#[must_use]
pub struct TapSource {
    pub(crate) protocol: &'static dyn Protocol,
    /// What messages call the program.
    pub(crate) name: String,
    pub(crate) options: TapOptions,
    program: PathBuf,
    /// Where it runs, and where a relative path starts.
    folder: PathBuf,
    secrets: Vec<(String, Secret)>,
}

impl TapSource {
    /// Runs a Singer tap, by its path or its name on the `PATH`.
    pub fn singer(program: impl Into<PathBuf>) -> Self {
        Self::new(&Singer, program.into())
    }

    /// Runs an Airbyte source, by its path or its name on the `PATH`.
    pub fn airbyte(program: impl Into<PathBuf>) -> Self {
        Self::new(&Airbyte, program.into())
    }

    fn new(protocol: &'static dyn Protocol, program: PathBuf) -> Self {
        let name = program.file_name().unwrap_or_default().display().to_string();
        let (options, folder) = (TapOptions::default(), PathBuf::new());
        Self { protocol, name, options, program, folder, secrets: Vec::new() }
    }

    /// Sets [`TapOptions::args`].
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.args = args.into_iter().map(Into::into).collect();
        self
    }

    /// Sets [`TapOptions::config`].
    pub fn config(mut self, config: impl Into<Config>) -> Self {
        self.options.config = config.into();
        self
    }

    /// Adds a secret at the top level of [`TapOptions::config`].
    pub fn secret(mut self, name: impl Into<String>, secret: impl Into<Secret>) -> Self {
        self.secrets.push((name.into(), secret.into()));
        self
    }

    /// Sets [`TapOptions::config_updates`].
    pub fn config_updates(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.config_updates = Some(path.into());
        self
    }

    /// Adds to [`TapOptions::select`].
    pub fn select(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.select.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Adds to [`TapOptions::table`].
    pub fn table(mut self, stream: impl Into<String>, options: StreamOptions) -> Self {
        self.options.table.insert(stream.into(), options);
        self
    }

    /// Sets [`TapOptions::cdc`].
    pub fn cdc(mut self, cdc: bool) -> Self {
        self.options.cdc = cdc;
        self
    }

    /// Sets [`TapOptions::idle_timeout`].
    pub fn idle_timeout(mut self, timeout: impl Into<Period>) -> Self {
        self.options.idle_timeout = timeout.into();
        self
    }

    /// Sets [`TapOptions::max_message_size`].
    pub fn max_message_size(mut self, size: impl Into<Size>) -> Self {
        self.options.max_message_size = size.into();
        self
    }

    /// Sets [`TapOptions::max_output_size`].
    pub fn max_output_size(mut self, size: impl Into<Size>) -> Self {
        self.options.max_output_size = size.into();
        self
    }

    pub(crate) async fn settings(&self) -> Result<Settings> {
        Settings::reveal(&self.options.config, &self.secrets).await
    }

    pub(crate) fn command(&self) -> Result<Command> {
        let folder = path::absolute(self.folder.join("."))?;
        let mut command = match self.program.components().count() {
            1 => Command::new(&self.program),
            _ => Command::new(folder.join(&self.program)),
        };
        command.args(&self.options.args).current_dir(folder);
        Ok(command)
    }

    /// A log is the publisher's alone, so a reader that doesn't take it gets the whole tables.
    async fn replicate(&self, request: &ReadRequest, takes_log: bool) -> Result<Vec<TableRead>> {
        let mut program = Program::open(self, request.notices()).await?;
        let all = program.discover().await?;
        let options = &mut self.options.clone();
        if options.cdc && !takes_log {
            options.cdc = false;
            all.iter()
                .for_each(|it| options.table.entry(it.name.clone()).or_default().whole = true);
        }
        let selected = plan::select(&all, options)?;
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for plan in (Planner { protocol: self.protocol, options, request }).plans(&selected)? {
            groups.entry(plan.start()).or_default().push(plan);
        }
        let mut reads = HashMap::new();
        for plans in groups.into_values() {
            let tables = Replication::new(self, request, &all, plans).run(&mut program).await?;
            reads.extend(tables.into_iter().map(|read| (read.name().to_owned(), read)));
        }
        let read = |name| reads.remove(name).unwrap_or_else(|| TableRead::nothing_new(name));
        Ok(selected.iter().map(|stream| &stream.name).map(read).collect())
    }
}

impl fmt::Debug for TapSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TapSource({}://{})", self.protocol.scheme(), self.name)
    }
}

impl Connector for TapSource {
    const SCHEMES: &'static [&'static str] = &["singer", "airbyte"];
    type Options = TapOptions;

    fn open(address: Address, mut options: TapOptions) -> Result<Self> {
        let program = address.expose().split_once("://").unwrap_or_default().1;
        // Errors name the program, so one with a password in it must get no further.
        if program.is_empty() || address.to_string() != address.expose() && !address.path().exists()
        {
            return Err(Error::config(format!("`{address}` names no program"))
                .hint("give a path or a name on the PATH, and put settings in `config`"));
        }
        let source = match address.scheme().as_str() {
            "airbyte" => Self::airbyte(program),
            _ => Self::singer(program),
        };
        options.config_updates = options.config_updates.map(|path| address.base().join(path));
        Ok(Self { options, folder: address.base().into(), ..source })
    }
}

#[async_trait]
impl Source for TapSource {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        self.replicate(&request, false).await
    }

    async fn offers(&self, request: ReadRequest) -> Result<Option<Vec<Offer>>> {
        let all = Program::open(self, request.notices()).await?.discover().await?;
        let selected = plan::select(&all, &self.options)?;
        let planner =
            Planner { protocol: self.protocol, options: &self.options, request: &request };
        let plans = planner.plans(&selected)?;
        let offers = selected.iter().map(|stream| {
            let plan = plans.iter().find(|plan| plan.stream.name == stream.name);
            let reads = plan.map_or_else(|| "nothing".to_owned(), plan::Plan::describe);
            let schema = plan::foreseen(stream, request.table(&stream.name))?;
            Ok(Offer::new(&stream.name, reads).with_schema(schema))
        });
        offers.collect::<Result<_>>().map(Some)
    }

    async fn peek(&self, request: ReadRequest) -> Result<Vec<Peek>> {
        let all = Program::open(self, request.notices()).await?.discover().await?;
        request.notices().say("no rows are shown, since they would take a sync");
        let peeks = plan::select(&all, &self.options)?.into_iter().map(|stream| {
            let read =
                TableRead::new(&stream.name, plan::foreseen(stream, request.table(&stream.name))?);
            Ok(Peek::new(read).with_option("select", [stream.name.as_str()]))
        });
        peeks.collect()
    }

    async fn fingerprint(&self, table: &str) -> Result<String> {
        let args = format!("{:?}", self.options.args);
        let digest = xxh3_64_with_seed(args.as_bytes(), self.settings().await?.digest()) >> 32;
        let by = self
            .options
            .of_stream(table)
            .cursor
            .map(|it| format!(" by `{it}`"))
            .unwrap_or_default();
        let (scheme, name) = (self.protocol.scheme(), &self.name);
        Ok(format!("`{table}`{by} of {scheme}://{name}, with `args` and `config` {digest:08x}"))
    }

    fn log(&self) -> Option<&dyn Log> {
        self.options.cdc.then_some(self)
    }
}

// The position is in each table's state. As a log, it is told when one of those has been rewound.
#[async_trait]
impl Log for TapSource {
    fn extent(&self) -> Extent {
        Extent::Changes
    }

    async fn read(&self, request: ReadRequest) -> Result<LogRead> {
        Ok(LogRead::new(self.replicate(&request, true).await?, State::new(&())?))
    }

    /// The program learns of it from the state that its next run is given.
    async fn acknowledge(&self, _: &State) -> Result<()> {
        Ok(())
    }

    fn follow(&self) -> BoxStream<'static, ()> {
        stream::repeat(POLL).then(sleep).boxed()
    }
}
