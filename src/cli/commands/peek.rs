//! `peek`, which shows how a source would be read and stores nothing.

use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tablecast_core::{Notices, Piece, ReadRequest, Result, Schema, TableRead};

use crate::{
    cli::{
        Exit, Session,
        connector_args::{ConnectorArgs, with_variables},
        listing::Listing,
        output::{self, Format, Nulls, Printer},
        report,
    },
    connectors::Options,
};

#[derive(Args)]
pub(crate) struct Peek {
    /// A path, a glob or a URL
    #[arg(value_name = "PATH")]
    source: String,
    /// An option of the source
    #[arg(short = 's', value_name = "KEY=VALUE")]
    options: Vec<String>,
    /// How many rows to show
    #[arg(short = 'n', long, default_value_t = 10)]
    limit: usize,
}

impl Peek {
    /// A format for programs gets the rows alone on stdout.
    pub(super) async fn execute(self, session: Session) -> Result<Exit> {
        let (connectors, variables) =
            (session.workspace.connectors(), session.workspace.variables());
        let mut source = ConnectorArgs::new(&connectors.sources, "-s", &self.source, &variables)?;
        source.set_all(&self.options)?;
        let (url, notices) = (source.address().to_string(), Notices::default());
        let given = source.written();
        let request = ReadRequest::default().with_notices(notices.clone());
        let for_people = session.format == Format::Table;
        for table in source.open()?.peek(request).await? {
            let Some(schema) = table.read.schema().cloned() else { continue };
            let pinned = pinned(&url, given.clone(), table.options, &self.source);
            if for_people {
                output::write(&format!("table {}\n\n", table.read.name()))?;
                columns(&schema).await?;
                output::write("\n")?;
            }
            let printer = Printer::new(session.format, Nulls::Spelled, schema);
            first_rows(table.read, self.limit, printer).await?;
            if for_people {
                output::write(&format!("\n{pinned}\n\n"))?;
            } else {
                report::say(pinned);
            }
        }
        notices.all().iter().for_each(report::note);
        Ok(Exit::Done)
    }
}

async fn columns(schema: &Schema) -> Result<()> {
    Listing::new(Format::Table, schema.columns())
        .text("column", |it| it.name())
        .text("type", |it| it.ty())
        .print()
        .await
}

async fn first_rows(read: TableRead, mut wanted: usize, mut printer: Printer) -> Result<()> {
    let mut pieces = stream::iter(read.into_parts().0).flat_map(|part| part.into_pieces());
    while wanted > 0
        && let Some(piece) = pieces.try_next().await?
    {
        if let Piece::Rows(batch) = piece {
            let batch = batch.slice(0, wanted.min(batch.num_rows()));
            wanted -= batch.num_rows();
            printer.add(&printer.schema().conform(&batch)?)?;
        }
    }
    printer.flush().map(drop)
}

/// The line of a project file that reads the source the same way, with no guess. A source may give
/// a `url` that has more than its address shows. One that was written with a variable stays so.
fn pinned(url: &str, given: Options, found: Options, written: &str) -> String {
    let mut options = Options::new();
    options.insert("url".to_owned(), url.into());
    options.extend(given);
    options.extend(found);
    if written.contains("${") {
        options.insert("url".to_owned(), with_variables(written).into());
    }
    let entries = options
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key} = {}", toml::Value::try_from(value).ok()?)));
    format!("source = {{ {} }}", entries.format(", "))
}
