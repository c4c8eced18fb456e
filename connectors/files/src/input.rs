//! One path of a source: the name of its table, and the files or the Delta Lake table that it names.

use std::sync::Arc;

use itertools::Itertools;
use tablecast_core::{Error, Notices, Result, Source};

use crate::{
    Format, SourceOptions, Storage, delta,
    file::{File, some_of},
    format::FileName,
    glob::{self, Found},
    table_formats,
};

#[derive(Debug, Clone)]
pub(crate) struct Input {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) path: String,
}

/// The files that an input's path names.
pub(crate) struct Selection<'a> {
    pub(crate) found: Found,
    /// The folder that was listed, unless the path is that of a file.
    folder: Option<&'a str>,
    /// A folder's files whose names say no format.
    unknown: Vec<File>,
}

/// What an input's path leads to.
pub(crate) enum Contents<'a> {
    Files(Selection<'a>),
    Delta(Box<dyn Source>),
}

impl Input {
    /// As the user wrote it, so that moving a project doesn't repoint its sources.
    pub(crate) fn address(&self) -> String {
        self.storage.prefix() + &self.path
    }

    /// A file's stem, or the name of a glob's folder.
    pub(crate) fn table(&self) -> String {
        let address = self.address();
        let last = address.rsplit('/').next().unwrap_or_default();
        let name = if last.is_empty() || glob::is_pattern(last) {
            let folders = glob::split_folder(&address).0;
            folders.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
        } else {
            FileName::of(last).stem
        };
        if name.trim_matches('.').is_empty() { "files" } else { name }.to_owned()
    }

    /// The files to read, unless they would be misread.
    pub(crate) async fn checked(
        &self,
        Selection { found, folder, unknown }: Selection<'_>,
        options: &SourceOptions,
        notices: &Notices,
    ) -> Result<Vec<File>> {
        if let Some(folder) = folder.filter(|_| !options.ignore_table_metadata) {
            table_formats::check(&self.storage, folder, &found).await?;
        }
        if !unknown.is_empty() {
            notices.say(format!(
                "passed over {}, of no known format; a glob picks files, and `format` says how to \
                 read them",
                some_of(&unknown)
            ));
        }
        Ok(found.files)
    }

    pub(crate) async fn contents(&self, options: &SourceOptions) -> Result<Contents<'_>> {
        let place = |error: Error| error.file(self.address());
        if options.format != Some(Format::Delta) {
            let selection = self.list(options).await.map_err(place)?;
            if !delta::is_table(&self.path, &selection.found, options) {
                return Ok(Contents::Files(selection));
            }
        }
        let source = delta::source(&self.storage, &self.path, self.table(), options);
        source.map(Contents::Delta).map_err(place)
    }

    async fn list(&self, options: &SourceOptions) -> Result<Selection<'_>> {
        // A name such as `report[1].csv` means itself, if there is such a file.
        if !self.path.contains('*')
            && let Some(file) = glob::exact(&self.storage, &self.path).await?
        {
            let found = Found { files: vec![file], ..Found::default() };
            return Ok(Selection { found, folder: None, unknown: Vec::new() });
        }
        if glob::is_pattern(&self.path) {
            let found = glob::search(&self.storage, &self.path).await?;
            let folder = Some(glob::split_folder(&self.path).0);
            return Ok(Selection { found, folder, unknown: Vec::new() });
        }
        let mut found = glob::within(&self.storage, &self.path).await?;
        let is_unknown =
            |it: &mut File| options.format.or(FileName::of(it.name()).format).is_none();
        let unknown = found.files.extract_if(.., is_unknown).collect_vec();
        found.others.extend(unknown.iter().map(|file| file.path().clone()));
        Ok(Selection { found, folder: Some(&self.path), unknown })
    }

    pub(crate) fn not_found(&self) -> Error {
        let address = self.address();
        let message = match self.path.as_str() {
            path if glob::is_pattern(path) => format!("no file matches `{address}`"),
            path if FileName::of(path).format.is_some() => format!("there is no file `{address}`"),
            _ => format!("there is no file of a known format at `{address}`"),
        };
        Error::config(message).hint("check the path; a relative one starts at the project file")
    }
}
