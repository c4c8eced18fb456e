//! SQL that is written in the project file, or in files of its own.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Error, ErrorKind, Result};
use walkdir::WalkDir;

/// A query, or the file that has it.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a query, or { file = \"path.sql\" }")]
pub(super) enum Sql {
    Written(String),
    InFile {
        /// Its path, from the project file's folder.
        file: PathBuf,
    },
}

/// A query's text, with the file that it came from.
pub(super) struct Query {
    pub(super) text: String,
    pub(super) file: Option<PathBuf>,
}

impl Sql {
    pub(super) fn file(&self, folder: &Path) -> Option<PathBuf> {
        match self {
            Self::Written(_) => None,
            Self::InFile { file } => Some(folder.join(file)),
        }
    }

    pub(super) fn read(&self, folder: &Path) -> Result<Query> {
        match self {
            Self::Written(text) => Ok(Query { text: text.clone(), file: None }),
            Self::InFile { file } => Query::read(folder.join(file)),
        }
    }
}

impl Query {
    pub(super) fn read(file: PathBuf) -> Result<Self> {
        let text = fs_err::read_to_string(&file).map_err(|error| {
            Error::from(error).with_kind(ErrorKind::Config).hint("a query's file is text in UTF-8")
        })?;
        Ok(Self { text: as_typed(&text), file: Some(file) })
    }
}

/// Text without what an editor or a system adds to it. A comment ends only at a line feed.
pub(crate) fn as_typed(text: &str) -> String {
    text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n")
}

/// The `.sql` files in and below a folder, in order. Hidden ones, such as an editor's, are left out.
pub(super) fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    if !folder.is_dir() {
        return Err(Error::config(format!("there is no folder `{}`", folder.display())));
    }
    let mut files = Vec::new();
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|it| it.depth() == 0 || !is_hidden(it.file_name())) {
        match entry {
            // An editor's lock may be a link to nothing.
            Err(error) if error.path().and_then(Path::file_name).is_some_and(is_hidden) => {}
            entry => {
                let path = entry?.into_path();
                let is_sql = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("sql"));
                files.extend((is_sql && path.is_file()).then_some(path));
            }
        }
    }
    Ok(files)
}
