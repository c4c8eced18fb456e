//! `sync`: a publisher and a subscriber, from the command line alone.

mod naming;

use std::str::FromStr;

use clap::Args;
use tablecast_core::{Error, Mode, Result, store::TableOptions};
use tablecast_engine::{Collection, Publisher, Selection, Subscriber};

use super::{
    check::{self, Verify},
    run,
};
use crate::{
    cli::{Exit, Session, side::Side},
    workspace::IfMissing,
};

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
    /// Show what it would do, and change nothing
    #[arg(long, conflicts_with = "verify")]
    plan: bool,
    /// Compare the targets with what was last read, and read nothing new
    #[arg(long, conflicts_with = "full")]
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
    pub(super) async fn execute(self, session: Session) -> Result<Exit> {
        let Session { workspace, format, progress } = session;
        let (connectors, variables) = (workspace.connectors(), workspace.variables());
        let mut from = Side::new(&connectors.sources, "-s", &self.source, &variables)?;
        let mut to = Side::new(&connectors.destinations, "-d", &self.destination, &variables)?;
        from.set_all(&self.source_options)?;
        to.set_all(&self.destination_options)?;
        let name = match &self.name {
            Some(name) => name.clone(),
            None => {
                naming::collection(from.address(), to.address(), &self.tables, workspace.folder())?
            }
        };

        let patterns: Vec<String> = self.tables.iter().map(|it| it.pattern.clone()).collect();
        let selects = from.takes("select") && !from.has("query") && !from.has("queries");
        if selects && !patterns.is_empty() {
            from.set_by_flag("--table", "select", patterns.clone())?;
        }
        if let Some(cursor) = &self.cursor {
            from.set_by_flag("--cursor", "cursor", cursor.as_str())?;
        }
        let (source, destination) = (from.open()?, to.open()?);
        let names = if selects { Vec::new() } else { patterns };

        let mut collection = Collection::new(name);
        if !self.key.is_empty() {
            collection = collection.table("*", TableOptions::new().key(&self.key));
        }
        let publisher = Publisher::shared(source).name("read").tables(names);
        let mut subscriber = Subscriber::shared(destination)
            .name("write")
            .tables(["*"])
            .include_private()
            .mode(self.mode)
            .each_version(self.each_version);
        if self.adopt {
            subscriber = subscriber.adopt(true);
        }
        for Table { pattern, target } in &self.tables {
            let bare = pattern.split_once('.').filter(|_| selects).map_or(&**pattern, |it| it.1);
            subscriber = target.iter().fold(subscriber, |it, target| it.rename(bare, target));
        }

        let collection = collection.add(publisher).add(subscriber);
        let only_looks = self.plan || self.verify;
        let if_missing = if only_looks { IfMissing::Pretend } else { IfMissing::Create };
        let engine = workspace.only(collection, if_missing).await?;
        let selection = Selection::all().full(self.full);
        if self.plan {
            check::show_plan(&engine, selection, format).await
        } else if self.verify {
            check::show_verdicts(
                &engine,
                selection,
                Verify { source: self.reads_source, repair: self.repair },
                format,
            )
            .await
        } else {
            run::cycle(&engine, selection, &progress, format).await
        }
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
