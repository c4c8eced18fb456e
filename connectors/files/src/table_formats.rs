//! Refuses the files of a table whose metadata says which of them count, as Delta Lake's does.
//!
//! Such a folder also holds the files of earlier versions and of writes that failed, so to read
//! them all would bring removed rows back and double others.

use std::sync::Arc;

use futures::TryStreamExt;
use tablecast_core::{Error, ErrorKind, Result};

use crate::{
    Format, Storage,
    file::File,
    format::FileName,
    glob::{self, Found},
};

struct TableFormat {
    /// Completes "it is …".
    name: &'static str,
    /// The folder of its metadata, which lies in the table's.
    folder: &'static str,
    /// Whether a name in that folder shows the format. It is empty for the folder itself.
    is_metadata: fn(&str) -> bool,
    /// Whether its rows may be in other files than Parquet and Avro.
    holds_text: bool,
}

static FORMATS: [TableFormat; 5] = [
    TableFormat {
        name: "a Delta Lake table",
        folder: "_delta_log",
        is_metadata: |_| true,
        holds_text: false,
    },
    TableFormat {
        name: "a Hudi table",
        folder: ".hoodie",
        is_metadata: |_| true,
        holds_text: false,
    },
    TableFormat {
        name: "an Iceberg table",
        folder: "metadata",
        is_metadata: is_iceberg_version,
        holds_text: false,
    },
    TableFormat {
        name: "a Paimon table",
        folder: "snapshot",
        is_metadata: |name| name.strip_prefix("snapshot-").is_some_and(is_number),
        holds_text: false,
    },
    TableFormat {
        name: "the output of a Spark stream",
        folder: "_spark_metadata",
        is_metadata: |_| true,
        holds_text: true,
    },
];

/// `v3.metadata.json`, or `00003-<uuid>.metadata.json`. Other tools have `NAME.metadata.json` too.
fn is_iceberg_version(name: &str) -> bool {
    let version = name.trim_start_matches('v').split(['-', '.']).next().unwrap_or_default();
    is_number(version) && name.trim_end_matches(".gz").ends_with(".metadata.json")
}

fn is_number(text: &str) -> bool {
    text.parse::<u64>().is_ok()
}

/// Fails if any of the files that were found in `folder` is one of such a table's.
pub(crate) async fn check(storage: &Arc<dyn Storage>, folder: &str, found: &Found) -> Result<()> {
    let mut passed = None;
    for path in found.files.iter().map(File::path).chain(&found.others) {
        for format in &FORMATS {
            let Some(table) = format.table_of(path.as_ref()) else { continue };
            let is_its =
                |file: &File| file.path().as_ref().starts_with(table) && format.holds(file);
            // A table has many paths of metadata, one after another.
            let this = (table, format.name);
            if passed.replace(this) != Some(this) && found.files.iter().any(is_its) {
                return Err(format.refusal(&(storage.prefix() + table)));
            }
        }
    }
    check_above(Arc::clone(storage), folder, &found.files).await
}

/// A path may lead into a table, as `sales/day=1/` does, and its listing then lacks the metadata.
async fn check_above(mut storage: Arc<dyn Storage>, folder: &str, files: &[File]) -> Result<()> {
    let mut folder = folder.trim_matches('/');
    loop {
        let address = storage.prefix() + folder;
        let name = address.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let is_partition = name.contains('=');
        if !(is_partition || name == "data" || name.strip_prefix("bucket-").is_some_and(is_number))
        {
            return Ok(());
        }
        if !folder.is_empty() {
            folder = folder.rsplit_once('/').unwrap_or_default().0;
        } else if let Some(parent) = storage.parent() {
            storage = parent;
        } else {
            return Ok(());
        }
        let table = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        for format in FORMATS.iter().filter(|it| is_partition || !it.holds_text) {
            if files.iter().any(|it| format.holds(it)) && format.is_at(&storage, &table).await? {
                return Err(format.refusal(&(storage.prefix() + &table)));
            }
        }
    }
}

impl TableFormat {
    /// The table's folder with its final `/`, if this is the path of its metadata.
    fn table_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.match_indices(self.folder).find_map(|(start, _)| {
            let (table, rest) = (&path[..start], &path[start + self.folder.len()..]);
            let name = rest.strip_prefix('/').or(rest.is_empty().then_some(""))?;
            let is_whole = table.is_empty() || table.ends_with('/');
            (is_whole && (self.is_metadata)(name)).then_some(table)
        })
    }

    fn holds(&self, file: &File) -> bool {
        match FileName::of(file.name()).format {
            Some(Format::Parquet | Format::Avro) => true,
            _ => self.holds_text,
        }
    }

    async fn is_at(&self, storage: &Arc<dyn Storage>, table: &str) -> Result<bool> {
        let metadata = glob::parse_path(&format!("{table}{}", self.folder))?;
        let mut objects = storage.store().await?.list(Some(&metadata));
        loop {
            match objects.try_next().await.map_err(|error| storage.explain(error)) {
                Ok(Some(it)) if self.table_of(it.location.as_ref()) == Some(table) => {
                    return Ok(true);
                }
                Ok(Some(_)) => {}
                Err(error) if error.kind() == ErrorKind::Transient => return Err(error),
                // A user may be allowed to list nothing but the folder that was asked for.
                Ok(None) | Err(_) => return Ok(false),
            }
        }
    }

    fn refusal(&self, table: &str) -> Error {
        let (table, Self { name, folder, .. }) =
            (if table.is_empty() { "./" } else { table }, self);
        let way_out = match *folder {
            "_delta_log" => format!(": read just `{table}`, with no glob"),
            _ => ", and isn't read: export the table as plain files".to_owned(),
        };
        Error::config(format!(
            "`{table}` is {name}, whose files may hold rows that were removed or never committed"
        ))
        .hint(format!(
            "`{folder}` says which count{way_out}, or set `ignore_table_metadata = true` to read \
             them all"
        ))
    }
}
