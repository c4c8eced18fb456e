//! Asks a program for its catalog and its rows, and keeps its settings from one run to the next.

use std::{path::Path, sync::Arc, time::Duration};

use itertools::Itertools;
use serde_json::{Map, Value};
use tablecast_core::{Error, Notices, Result, internal::TokenFile};
use tempfile::TempDir;
use tokio::{
    process::Command,
    task::spawn_blocking,
    time::{MissedTickBehavior, interval},
};

use crate::{
    TapSource, config,
    process::Process,
    protocol::{Message, Stream},
    settings::{Settings, quote},
    watchdog::Watchdog,
};

const CONFIG: &str = "config.json";

/// How often the config file is read again, so that a kill doesn't lose a token that was put there.
const REREAD: Duration = Duration::from_secs(1);

/// A program with its secrets looked up, for the length of one read.
pub(crate) struct Program<'a> {
    source: &'a TapSource,
    notices: &'a Notices,
    pub settings: Settings,
    /// What its config file was last seen to have.
    written: Map<String, Value>,
    /// The file `config_updates`, which no other read can open meanwhile, and what it has.
    updates: Option<(Arc<TokenFile>, Map<String, Value>)>,
    /// Only this user can enter it.
    folder: TempDir,
    _watchdog: Option<Watchdog>,
}

/// What the caller does with each message that isn't about the program itself.
type Listener<'a> = dyn FnMut(Message) -> Result<()> + Send + 'a;

impl<'a> Program<'a> {
    pub async fn open(source: &'a TapSource, notices: &'a Notices) -> Result<Self> {
        let mut settings = source.settings().await?;
        let mut updates = None;
        if let Some(path) = source.options.config_updates.clone() {
            let shown = path.display().to_string();
            let (file, json) = spawn_blocking(move || TokenFile::open(&path)).await??;
            let kept = config::parse(json.as_deref().unwrap_or("{}"));
            let kept = kept.map_err(|error| error.file(shown).hint("mend or delete the file"))?;
            settings.extend(kept.clone());
            updates = Some((Arc::new(file), kept));
        }
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder =
            folder.prefix("tablecast-").tempdir_in(std::path::absolute(std::env::temp_dir())?)?;
        let watchdog = Watchdog::of_folder(folder.path());
        Ok(Self {
            source,
            notices,
            settings,
            written: Map::new(),
            updates,
            folder,
            _watchdog: watchdog,
        })
    }

    /// Its streams.
    pub async fn discover(&mut self) -> Result<Vec<Stream>> {
        let TapSource { protocol, name, options, .. } = self.source;
        let mut command = self.source.command()?;
        command.arg(protocol.discover());
        let mut catalog = String::new();
        let mut listen = |message: Message| {
            if let Message::Catalog(part) = message {
                catalog.push_str(part);
            }
            if catalog.len() > options.max_message_size.bytes() {
                let limit = options.max_message_size.bytes();
                return Err(Error::data(format!(
                    "`{name}` printed a catalog of over {limit} bytes"
                ))
                .hint("if that is right, raise `max_message_size`"));
            }
            Ok(())
        };
        self.run(command, protocol.prints_bare_catalog(), &mut listen).await?;
        protocol.streams(&catalog).map_err(|error| {
            let said = self.quote(&format!("{}: {catalog}", error.message()));
            Error::data(format!("`{name}` printed no valid catalog: {said}"))
                .hint(format!("check that it is a program for `{}://`", protocol.scheme()))
        })
    }

    /// Runs it to its end, with this catalog and state.
    pub async fn read(
        &mut self,
        catalog: &Value,
        state: Option<&str>,
        listen: &mut Listener<'_>,
    ) -> Result<()> {
        let mut command = self.source.command()?;
        command.args(self.source.protocol.read());
        self.pass(&mut command, "--catalog", "catalog.json", &catalog.to_string())?;
        if let Some(state) = state {
            self.pass(&mut command, "--state", "state.json", state)?;
        }
        self.run(command, false, listen).await
    }

    pub fn quote(&self, said: &str) -> String {
        quote(self.settings.hidden(), said)
    }

    /// Writes a file, and names it after a flag.
    fn pass(&self, command: &mut Command, flag: &str, file: &str, text: &str) -> Result<()> {
        let path = self.folder.path().join(file);
        write_privately(&path, text)?;
        command.arg(flag).arg(path);
        Ok(())
    }

    /// With `is_catalog`, every line is taken as a part of the catalog.
    async fn run(
        &mut self,
        mut command: Command,
        is_catalog: bool,
        listen: &mut Listener<'_>,
    ) -> Result<()> {
        self.written = self.settings.values().clone();
        self.pass(&mut command, "--config", CONFIG, &serde_json::to_string(&self.written)?)?;
        let TapSource { name, options, .. } = self.source;
        let mut process = Process::start(name, command, options, self.notices)?;
        let outcome = self.listen(&mut process, is_catalog, listen).await;
        drop(process);
        let is_rewritten = self.take_rewritten().await?;
        outcome.map_err(|error| match is_rewritten {
            true => error.reworded(|it| it.lines().map(|line| self.quote(line)).join("\n  ")),
            false => error,
        })
    }

    /// Takes what a tap has changed in its config file, and says whether there was any.
    async fn take_rewritten(&mut self) -> Result<bool> {
        let json = fs_err::read_to_string(self.folder.path().join(CONFIG)).unwrap_or_default();
        // It may be half written.
        let mut changed = config::parse(&json).unwrap_or_default();
        changed.retain(|key, value| self.written.get(key) != Some(value));
        self.written.extend(changed.clone());
        let is_changed = !changed.is_empty();
        self.update(changed).await.map(|()| is_changed)
    }

    async fn listen(
        &mut self,
        process: &mut Process<'_>,
        is_catalog: bool,
        listen: &mut Listener<'_>,
    ) -> Result<()> {
        let TapSource { protocol, name, .. } = self.source;
        let mut rereads = interval(REREAD);
        rereads.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let line = tokio::select! {
                line = process.next_line(self.settings.hidden()) => line?,
                _ = rereads.tick() => {
                    self.take_rewritten().await?;
                    continue;
                }
            };
            let Some(line) = line else { return Ok(()) };
            let message = match line.trim() {
                "" => Ok(Message::Log(String::new())),
                _ if is_catalog => Ok(Message::Catalog(&line)),
                line => protocol.message(line),
            };
            match message.map_err(|error| self.other_line(&line, &error))? {
                Message::Log(line) => process.log(&line, self.settings.hidden())?,
                Message::Config(values) => self.update(values).await?,
                Message::Failure { stream, kind, said } => {
                    let error = Error::new(kind, format!("`{name}` failed: {}", self.quote(&said)));
                    return Err(stream.into_iter().fold(error, Error::table));
                }
                message => {
                    listen(message).map_err(|error| error.reworded(|it| self.quote(it)))?;
                    process.progressed();
                }
            }
        }
    }

    fn other_line(&self, line: &str, error: &Error) -> Error {
        let name = &self.source.name;
        // A line that is nearly a message may hold a new secret, which isn't known yet.
        let said = match line.trim_start().starts_with('{') {
            true => self.quote(error.message()),
            false => format!("`{}`", self.quote(&format!("{line:.2000}"))),
        };
        Error::data(format!("`{name}` printed a line that is no message: {said}"))
            .hint("a program must log to stderr")
    }

    /// Takes the settings that the program has changed. They are saved at once, since a server may
    /// no longer honour the old ones.
    async fn update(&mut self, mut values: Map<String, Value>) -> Result<()> {
        values.retain(|key, value| self.settings.values().get(key) != Some(value));
        if values.is_empty() {
            return Ok(());
        }
        self.settings.extend(values.clone());
        let Some((file, kept)) = &mut self.updates else {
            let (name, keys) = (&self.source.name, values.keys().join("`, `"));
            self.notices.warn(
                "config_updates",
                format!("`{name}` changed its `{keys}`, which the next run lacks without `config_updates`"),
            );
            return Ok(());
        };
        kept.extend(values);
        let (file, json) = (file.clone(), serde_json::to_string_pretty(kept)?);
        spawn_blocking(move || file.save(&json)).await?
    }
}

/// A temporary file is made so that only its owner can read it.
fn write_privately(path: &Path, text: &str) -> Result<()> {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    fs_err::write(file.path(), text)?;
    file.persist(path)?;
    Ok(())
}
