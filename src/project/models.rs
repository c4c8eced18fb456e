//! The queries that a project keeps in files.

use std::path::PathBuf;

use indexmap::IndexMap;
use tablecast_core::{Error, Name, Result};

use super::{Project, sql};

impl Project {
    /// The file of each model. One that the project names for another use is no model.
    pub(super) fn models(&self) -> Result<IndexMap<Name, PathBuf>> {
        let Some(folder) = &self.file.models else { return Ok(IndexMap::new()) };
        let files = sql::files_below(&self.folder().join(folder));
        let taken: Vec<_> =
            self.named_sql_files().filter_map(|it| it.canonicalize().ok()).collect();
        let mut models = IndexMap::<_, PathBuf>::new();
        for file in files.map_err(|error| self.fault(error, &["models"]))? {
            if file.canonicalize().is_ok_and(|it| taken.contains(&it)) {
                continue;
            }
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let name = Name::new(self.collection(), &stem).map_err(|it| it.file(file.display()))?;
            if let Some(other) = models.insert(name.clone(), file.clone()) {
                return Err(Error::config(format!(
                    "`{}` is the model `{stem}` too",
                    other.display()
                ))
                .file(file.display())
                .hint("rename one: a folder is no part of a model's name"));
            }
        }
        Ok(models)
    }

    /// The files that its functions and checks name.
    pub(super) fn named_sql_files(&self) -> impl Iterator<Item = PathBuf> {
        let file = &self.file;
        (file.publisher.values().flat_map(|it| it.sql.values()))
            .chain(file.generator.values().flat_map(|it| &it.sql))
            .chain(file.transformer.values().flat_map(|it| it.sql.values()))
            .chain(file.subscriber.values().flat_map(|it| it.sql.values()))
            .chain(file.table.values().flat_map(|it| it.queries()))
            .filter_map(|sql| sql.file(self.folder()))
    }
}
