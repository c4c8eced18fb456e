//! `sync`: a publisher and a subscriber, from the command line alone.

mod follow;
mod naming;
mod sharing;

use std::{str::FromStr, sync::Arc, time::Duration};

use clap::Args;
use itertools::Itertools;
use tablecast_core::{
    Destination, Error, Mode, Name, Result, Source,
    store::{Keep, TableOptions},
};
use tablecast_engine::{Collection, Engine, Publisher, Selection, Subscriber};

use self::sharing::{Purpose, Share};
use super::{
    check::{self, Verify},
    run::{self, parse_period},
};
use crate::{
    App,
    cli::{Exit, Session, connector_args::ConnectorArgs, output::Format, report},
    project::USUAL_FOLLOW,
    workspace::{IfMissing, Workspace},
};

pub(super) const PUBLISHER: &str = "read";
const SUBSCRIBER: &str = "write";

#[derive(Args)]
pub(crate) struct Sync {
    /// A path or a URL. It may hold ${NAME}, which keeps a password off the command line
    source: String,
    /// A path or a URL
    destination: String,
    /// A table to read: orders, 'public.*' or orders=new_name. For a file, the table's name
    #[arg(long = "table", value_name = "TABLE")]
    tables: Vec<Table>,
    /// The columns that identify a row, instead of the source's key
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    key: Vec<String>,
    /// A column that grows as rows are written, so that only new rows are read
    #[arg(long, value_name = "COLUMN")]
    cursor: Option<String>,
    /// Read the database's log in place of its tables, after the first run
    #[arg(long, conflicts_with = "cursor")]
    cdc: bool,
    /// Keep running: whenever the log has something new, or else once in each --every
    #[arg(long, conflicts_with_all = ["plan", "verify"])]
    follow: bool,
    /// With --follow, the time from one run to the next, such as 30s. With --cdc, the least
    #[arg(long, value_name = "PERIOD", requires = "follow", value_parser = parse_period)]
    every: Option<Duration>,
    /// Remove the slot and the publication that --cdc made, and read nothing
    #[arg(long, requires = "cdc")]
    #[arg(conflicts_with_all = ["follow", "full", "plan", "since", "until", "verify"])]
    stop: bool,
    /// With --follow, how long the store keeps old versions, such as 1h [default: for ever]
    #[arg(long, value_name = "AGE", requires = "follow", value_parser = parse_period)]
    keep: Option<Duration>,
    /// What to do to the targets: mirror, replace, append, upsert or history
    #[arg(long, default_value_t, value_parser = parse_mode)]
    mode: Mode,
    /// Let a mirror take over a target with rows that Tablecast didn't write
    #[arg(long)]
    adopt: bool,
    /// Let append add every version of a table that is read whole and has no key
    #[arg(long)]
    each_version: bool,
    /// An option of the source
    #[arg(short = 's', value_name = "KEY=VALUE")]
    source_options: Vec<String>,
    /// An option of the destination
    #[arg(short = 'd', value_name = "KEY=VALUE")]
    destination_options: Vec<String>,
    /// Its collection in the store [default: from the addresses and the tables]
    #[arg(long)]
    name: Option<String>,
    /// Ignore the source's saved state, and read it from the start
    #[arg(long)]
    full: bool,
    /// Read this table again: from the start, or with --since or --until just that range
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["full", "verify", "stop"])]
    reread: Vec<String>,
    #[command(flatten)]
    range: run::Range,
    /// Go on with the other tables when one fails, and exit 1 at the end
    #[arg(long)]
    keep_going: bool,
    /// Show what it would do, and change nothing
    #[arg(long, conflicts_with = "verify")]
    plan: bool,
    /// Compare the targets with what was last read, and read nothing new
    #[arg(long, conflicts_with_all = ["full", "since", "until"])]
    verify: bool,
    /// With --verify, also read the source whole, and compare it with what was last read
    #[arg(long = "source", requires = "verify")]
    reads_source: bool,
    /// With --verify, mend what differs
    #[arg(long, requires = "verify")]
    repair: bool,
}

/// One `--table`.
#[derive(Clone)]
struct Table {
    pattern: String,
    target: Option<String>,
}

impl Sync {
    pub(super) async fn execute(self, app: App, format: Format) -> Result<Exit> {
        let Session { workspace, progress, .. } = match self.follow {
            true => follow::session(app, format)?,
            false => Session::open(app, format)?,
        };
        let (name, collection, share) = self.collection(&workspace)?;
        let only_looks = self.plan || self.verify || self.stop;
        let if_missing = if only_looks { IfMissing::Pretend } else { IfMissing::Create };
        let engine = workspace.only(collection, if_missing).await?;
        if let Some((share, purpose)) = share.zip(self.purpose()) {
            share.claim(&engine, &name, purpose).await?;
        }
        let restarts_some = !self.reread.is_empty() && !self.range.is_given();
        let selection = Selection::all().full(self.full || restarts_some).tables(self.reread);
        let selection = self.range.confine(selection);
        if self.plan {
            check::show_plan(&engine, selection, format).await
        } else if self.verify {
            require_run(&engine, &Name::new(&name, PUBLISHER)?).await?;
            let how = Verify { source: self.reads_source, repair: self.repair };
            check::show_verdicts(&engine, selection, how, format).await
        } else if self.stop {
            stop(&engine, &Name::new(&name, PUBLISHER)?).await
        } else if self.follow {
            follow::follow(&engine, selection).await
        } else {
            run::cycle(&engine, selection, &progress, format).await
        }
    }

    /// `None` if it delivers nothing, nor says what it would.
    fn purpose(&self) -> Option<Purpose> {
        match self {
            Self { repair: true, .. } => Some(Purpose::Repair),
            Self { plan: true, .. } => Some(Purpose::Plan),
            Self { verify: false, stop: false, .. } => Some(Purpose::Run),
            _ => None,
        }
    }

    /// The collection that the arguments declare, with its name.
    fn collection(&self, workspace: &Workspace) -> Result<(String, Collection, Option<Share>)> {
        let (connectors, variables) = (workspace.connectors(), workspace.variables());
        let mut from = ConnectorArgs::new(&connectors.sources, "-s", &self.source, &variables)?;
        let mut to =
            ConnectorArgs::new(&connectors.destinations, "-d", &self.destination, &variables)?;
        from.set_all(&self.source_options)?;
        to.set_all(&self.destination_options)?;
        let usual_name =
            naming::collection(from.address(), to.address(), &self.tables, workspace.folder())?;
        let name = self.name.clone().unwrap_or_else(|| usual_name.clone());
        self.set_options(&mut from, &mut to)?;
        let selects = selects_tables(&from);
        let keeps_schemas = from.is_on("keep_schemas")
            || !self.tables.iter().map(Table::bare).filter(|it| !it.contains('*')).all_unique();
        let (source, destination) = (from.open()?, to.open()?);
        let share = (name == usual_name)
            .then(|| Share::new(&from, &*source, to.digest(&[]), self.mode, self.name.is_some()));

        let names = if selects { Vec::new() } else { self.patterns() };
        let publisher = self.publisher(source)?.tables(names);
        let mut subscriber = self.subscriber(destination);
        for table in &self.tables {
            let name = if selects && !keeps_schemas { table.bare() } else { &table.pattern };
            subscriber = table.target.iter().fold(subscriber, |it, target| it.rename(name, target));
        }
        let mut options = TableOptions::new();
        options.key = Some(self.key.clone()).filter(|key| !key.is_empty());
        options.keep = self.keep.map(Keep::Age);
        let collection = Collection::new(&name).table("*", options).add(publisher).add(subscriber);
        Ok((name, collection, share))
    }

    /// Sets the connectors' options that flags stand for.
    fn set_options(
        &self,
        from: &mut ConnectorArgs<'_, dyn Source>,
        to: &mut ConnectorArgs<'_, dyn Destination>,
    ) -> Result<()> {
        if selects_tables(from) && !self.tables.is_empty() {
            from.set_by_flag("--table", "select", self.patterns())?;
        }
        if let Some(cursor) = &self.cursor {
            from.set_by_flag("--cursor", "cursor", cursor.as_str())?;
        }
        if self.cdc {
            from.set_by_flag("--cdc", "cdc", true)?;
        }
        if self.has_several_schemas(from)
            && to.takes("keep_schemas")
            && !to.has("keep_schemas")
            && !to.has("schema")
        {
            to.set_by_flag("--table", "keep_schemas", true)?;
        }
        Ok(())
    }

    fn publisher(&self, source: Arc<dyn Source>) -> Result<Publisher> {
        let has_log = source.log().is_some();
        let publisher = Publisher::shared(source).name(PUBLISHER).keep_going(self.keep_going);
        match (self.follow, self.every) {
            (false, _) => Ok(publisher),
            (true, every) if has_log => Ok(publisher.watch(every.unwrap_or(USUAL_FOLLOW))),
            (true, Some(every)) => Ok(publisher.every(every)),
            (true, None) => Err(Error::config("`--follow` has no log to wait on, and no period")
                .hint("add `--cdc` for a database's log, or one such as `--every 1m`")),
        }
    }

    fn subscriber(&self, destination: Arc<dyn Destination>) -> Subscriber {
        let subscriber = Subscriber::shared(destination)
            .name(SUBSCRIBER)
            .tables(["*"])
            .include_private()
            .mode(self.mode)
            .keep_going(self.keep_going)
            .each_version(self.each_version);
        // `adopt(false)` would refuse more than the default does.
        if self.adopt { subscriber.adopt(true) } else { subscriber }
    }

    fn patterns(&self) -> Vec<String> {
        self.tables.iter().map(|table| table.pattern.clone()).collect()
    }

    /// Whether its source may name tables by their schemas too.
    fn has_several_schemas(&self, from: &ConnectorArgs<'_, dyn Source>) -> bool {
        let schemas = self.tables.iter().filter_map(|it| Some(it.pattern.split_once('.')?.0));
        let is_several = !schemas.clone().all_equal() || schemas.clone().any(|it| it.contains('*'));
        from.is_on("keep_schemas") || from.takes("keep_schemas") && is_several
    }
}

/// Whether `--table` chooses among a source's tables. For a file or a query, it only names them.
fn selects_tables(from: &ConnectorArgs<'_, dyn Source>) -> bool {
    from.takes("select") && !from.has("query") && !from.has("queries")
}

/// With another store or other arguments, there would be no table to verify and no slot to remove.
async fn require_run(engine: &Engine, publisher: &Name) -> Result<()> {
    if !engine.store().all_progress().await?.contains_key(publisher) {
        return Err(Error::config("this store has never run this sync")
            .hint("give the same store, source, destination and `--table` or `--name` as before"));
    }
    Ok(())
}

async fn stop(engine: &Engine, publisher: &Name) -> Result<Exit> {
    require_run(engine, publisher).await?;
    let Some(_hold) = engine.store().try_hold_log(publisher).await? else {
        return Err(Error::config("another process follows its log, and would only start over")
            .hint("stop that one first"));
    };
    engine.reset(PUBLISHER).await?;
    engine.store().close().await;
    report::say("the source keeps no log for this sync now, and its next run reads every table");
    Ok(Exit::Done)
}

impl Table {
    /// Without its schema.
    fn bare(&self) -> &str {
        self.pattern.split_once('.').map_or(&self.pattern, |it| it.1)
    }
}

impl FromStr for Table {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (pattern, target) = text.split_once('=').map_or((text, None), |it| (it.0, Some(it.1)));
        match target {
            _ if pattern.is_empty() || target == Some("") => Err("a name is empty"),
            Some(_) if pattern.contains('*') => Err("a wildcard can't be given one new name"),
            _ => Ok(Self { pattern: pattern.to_owned(), target: target.map(str::to_owned) }),
        }
    }
}

fn parse_mode(text: &str) -> Result<Mode, String> {
    text.parse().map_err(|error: Error| error.advice().unwrap_or(error.message()).to_owned())
}
