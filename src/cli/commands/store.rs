//! `store copy` and `store check`.

use clap::Subcommand;
use indicatif::HumanBytes;
use tablecast_core::{Address, Error, Result, internal::Tally};

use crate::{
    cli::{
        Exit, Session,
        listing::Listing,
        report::{count, say},
    },
    connectors::Options,
    location::{self, Location},
    workspace::IfMissing,
};

#[derive(Subcommand)]
pub(in crate::cli) enum StoreCommand {
    /// Copy the store, with its history and positions, to a new one. This is also the backup
    Copy {
        /// A folder; or a catalog, as a postgres:// URL or a SQLite file, with DATA
        #[arg(value_name = "DIR|CATALOG")]
        to: String,
        /// The place for the copy's files: a folder, or an s3:// or az:// URL
        data: Option<String>,
        /// With no key for DATA in the environment, use the role of this machine
        #[arg(long, requires = "data")]
        ambient_credentials: bool,
    },
    /// Read every file of the store, and list those that are missing or damaged
    Check,
}

impl StoreCommand {
    pub(super) async fn execute(self, session: Session) -> Result<Exit> {
        match self {
            Self::Copy { to, data, ambient_credentials } => {
                let ambient =
                    ambient_credentials.then(|| ("ambient_credentials".into(), true.into()));
                let to = locate(&session, &to, data.as_deref(), Options::from_iter(ambient))?;
                copy(session, to).await
            }
            Self::Check => check(session).await,
        }
    }
}

fn locate(session: &Session, to: &str, data: Option<&str>, options: Options) -> Result<Location> {
    let variables = session.workspace.variables();
    let to = Address::new(variables.expand(to)?);
    let Some(data) = data else {
        if to.scheme() != "file" {
            return Err(Error::config("the copy needs a catalog and a place for its data")
                .hint("give both, as in `store copy postgres://… s3://…`, or just a folder"));
        }
        return Ok(Location::in_folder(&to.path()));
    };
    Ok(Location {
        catalog: location::catalog(to, None, &session.workspace.usual_store())?,
        data: location::data(&Address::new(variables.expand(data)?), options, &variables)
            .map_err(|it| it.error)?,
    })
}

async fn copy(session: Session, to: Location) -> Result<Exit> {
    let from = session.workspace.store(IfMissing::Refuse).await?;
    let copied = async {
        let to = to.open().await?;
        let copied = from.copy_to(&to).await;
        to.close().await;
        copied
    };
    let copied = copied.await;
    from.close().await;
    say(format_args!("copied the catalog and {}", describe(copied?)));
    Ok(Exit::Done)
}

async fn check(session: Session) -> Result<Exit> {
    let store = session.workspace.store(IfMissing::Refuse).await?;
    let checked = store.check().await;
    store.close().await;
    let (checked, damage) = checked?;
    if damage.is_empty() {
        say(format_args!("found no damage in {}", describe(checked)));
        return Ok(Exit::Done);
    }
    Listing::new(session.format, &damage)
        .text("table", |it| &it.table)
        .text("file", |it| &it.file)
        .text("flaw", |it| &it.flaw)
        .print()
        .await?;
    Err(Error::data(format!("found damage in {} of {}", damage.len(), describe(checked)))
        .hint("put those files back from a backup, or `drop` their tables and run again"))
}

fn describe(tally: Tally) -> String {
    format!("{} ({})", count(tally.files, "file"), HumanBytes(tally.bytes))
}
