//! Makes a new catalog, or checks an old one and brings it to the present format.

use super::{Backend, Catalog, Connection, lake, sql};
use crate::{Error, Result, store::files::Files};

pub(super) const SCHEMA: &str =
    concat!(include_str!("ducklake.sql"), include_str!("tablecast.sql"));

/// What leads from each format to the next, starting at format 1.
const MIGRATIONS: [&str; 2] = [include_str!("format-2.sql"), include_str!("format-3.sql")];

/// The format that this code writes.
const FORMAT: usize = MIGRATIONS.len() + 1;

impl Catalog {
    /// Whether [`Catalog::prepare`] would migrate it.
    pub async fn is_outdated(&self) -> Result<bool> {
        let mut catalog = self.read().await?;
        let is_ours = catalog.tables().await?.iter().any(|name| name == "tablecast_format");
        Ok(is_ours && (format(&mut catalog).await? as usize) < FORMAT)
    }

    /// Readies the catalog for these files, in one transaction. Writers take turns, so of several
    /// processes that open a store at once, one does the work and the others find it done.
    pub async fn prepare(&self, files: &Files) -> Result<()> {
        let is_shared = matches!(*self.backend, Backend::Postgres(_));
        let data_path = files.address();
        // This comes first: files that were there while the database was blank are not its own.
        let is_taken = self.is_blank().await? && files.has_any().await?;
        let mut catalog = self.write().await?;
        let tables = catalog.tables().await?;
        if tables.is_empty() && is_taken {
            return Err(Error::config(format!(
                "the catalog is missing or empty, and `{data_path}` holds another catalog's files"
            ))
            .hint(
                "restore that catalog from a backup, or name it; to start afresh, \
                 remove those files or give the new store a place of its own",
            ));
        } else if tables.is_empty() {
            catalog
                .define(&[SCHEMA, if is_shared { include_str!("leases.sql") } else { "" }].concat())
                .await?;
            sql!("INSERT INTO tablecast_format VALUES ($1)", FORMAT as i64)
                .run(&mut catalog)
                .await?;
            lake::create(&mut catalog, data_path).await?;
        } else if !tables.iter().any(|name| name == "tablecast_format") {
            return Err(Error::config("this database is not a Tablecast catalog")
                .hint("give the catalog a new file, or an empty database or schema"));
        }
        migrate(&mut catalog).await?;
        let known = lake::data_path(&mut catalog).await?;
        if known != data_path && is_shared {
            return Err(Error::config(format!(
                "its data is at `{known}`, and not at `{data_path}`"
            ))
            .hint("give every worker the same `data`; `store copy` moves a store"));
        } else if known != data_path {
            lake::follow_move(&mut catalog, data_path).await?;
        }
        catalog.commit().await
    }
}

async fn format(catalog: &mut Connection) -> Result<u64> {
    sql!("SELECT version FROM tablecast_format").one(catalog).await.map(|(format,)| format)
}

async fn migrate(catalog: &mut Connection) -> Result<()> {
    let format = format(catalog).await?;
    let due = (format as usize).checked_sub(1).and_then(|done| MIGRATIONS.get(done..)).ok_or_else(
        || {
            Error::config(format!(
                "the store has format {format}, and this Tablecast knows formats up to {FORMAT}"
            ))
            .hint("upgrade Tablecast")
        },
    )?;
    for migration in due {
        catalog.define(migration).await?;
        sql!("UPDATE tablecast_format SET version = version + 1").run(catalog).await?;
    }
    Ok(())
}
