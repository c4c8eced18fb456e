//! Hands Delta Lake tables over to `tablecast-delta`, if that is built in.

#[cfg(feature = "delta")]
mod built_in;
#[cfg(not(feature = "delta"))]
mod missing;

use std::sync::Arc;

use tablecast_core::{Destination, Error, Result, Source};

#[cfg(feature = "delta")]
use self::built_in as connector;
#[cfg(not(feature = "delta"))]
use self::missing as connector;
use crate::{DestinationOptions, Format, SourceOptions, Storage, glob::Found};

/// Whether the listing of a folder shows a table that is to be read by its log.
pub(crate) fn is_table(folder: &str, found: &Found, options: &SourceOptions) -> bool {
    let log = format!("{}/_delta_log/", folder.trim_end_matches('/'));
    !options.ignore_table_metadata
        && matches!(options.format, None | Some(Format::Parquet))
        && found.others.iter().any(|path| path.as_ref().starts_with(log.trim_start_matches('/')))
}

/// The source of the table at `path`, which it calls `name`.
pub(crate) fn source(
    storage: &Arc<dyn Storage>,
    path: &str,
    name: String,
    options: &SourceOptions,
) -> Result<Box<dyn Source>> {
    refuse_any([
        ("a glob", path.contains('*')),
        ("`incremental`", options.incremental),
        ("`file_column`", options.file_column.is_some()),
        ("`ignore_table_metadata`", options.ignore_table_metadata),
    ])?;
    connector::source(storage, path, name)
}

/// The destination of tables in the folder `path`.
pub(crate) fn destination(
    storage: &Arc<dyn Storage>,
    path: &str,
    options: &DestinationOptions,
) -> Result<Box<dyn Destination>> {
    refuse_any([
        ("a placeholder", path.contains('{')),
        ("`max_file_size`", options.max_file_size.is_some()),
    ])?;
    options.partition_by.iter().try_for_each(|it| it.check())?;
    connector::destination(storage, path, options.partition_by.clone())
}

fn refuse_any<const N: usize>(settings: [(&str, bool); N]) -> Result<()> {
    match settings.into_iter().find(|(_, is_given)| *is_given) {
        Some((what, _)) => {
            Err(Error::config(format!("{what} is not for Delta Lake tables")).hint("leave it out"))
        }
        None => Ok(()),
    }
}
