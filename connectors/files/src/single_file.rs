//! A table written as one file, or as one more file for each delivery of an `append`.

use std::sync::Arc;

use tablecast_core::{Error, Mode, Notices, Result, Rows, TableDelivery};

use crate::{
    DestinationOptions, Storage,
    encoder::Encoder,
    file::File,
    glob,
    target::{Template, added_rows, would_double},
};

/// One file to write.
pub(crate) struct SingleFile<'a> {
    storage: &'a Arc<dyn Storage>,
    encoder: Encoder<'a>,
    table: &'a TableDelivery,
    rows: &'a Rows,
    path: String,
    /// What an interrupted attempt at the same delivery left under another name.
    stale: Vec<File>,
}

impl<'a> SingleFile<'a> {
    /// An `append` of no rows writes none.
    pub(crate) async fn open(
        storage: &'a Arc<dyn Storage>,
        template: &Template,
        options: &'a DestinationOptions,
        table: &'a TableDelivery,
        mode: Mode,
    ) -> Result<Option<Self>> {
        let (rows, path, stale) = match mode {
            Mode::Append => {
                (added_rows(table), template.added(table), stale(storage, template, table).await?)
            }
            _ => (table.rows(), template.whole(table), Vec::new()),
        };
        let encoder = Encoder::new(template, options);
        let is_needed = mode != Mode::Append || rows.count() > 0;
        Ok(is_needed.then_some(Self { storage, encoder, table, rows, path, stale }))
    }

    pub(crate) async fn deliver(&self, notices: &Notices) -> Result<()> {
        let place = |error: Error| error.table(self.table.table()).file(self.address());
        self.write(notices).await.map_err(place)
    }

    pub(crate) async fn plan(&self) -> Result<Vec<String>> {
        let exists = glob::exact(self.storage, &self.path).await?.is_some();
        let verb = if exists { "replace" } else { "create" };
        let deletes = self.stale.iter().map(|file| format!("delete the file `{file}`"));
        Ok(deletes.chain([format!("{verb} the file `{}`", self.address())]).collect())
    }

    async fn write(&self, notices: &Notices) -> Result<()> {
        for file in &self.stale {
            self.storage.remove(file.path()).await.map_err(|error| error.file(file))?;
        }
        let rows = self.encoder.checked(self.table, self.rows, notices);
        let contents = self.encoder.encode(self.table.schema(), rows)?;
        self.storage.write(&glob::parse_path(&self.path)?, contents).await
    }

    fn address(&self) -> String {
        self.storage.prefix() + &self.path
    }
}

/// The files that earlier attempts at an `append` left under other names. A first `append` is
/// refused beside the files of an earlier one.
async fn stale(
    storage: &Arc<dyn Storage>,
    template: &Template,
    table: &TableDelivery,
) -> Result<Vec<File>> {
    let is_first = table.held().is_none();
    if !is_first && !template.varies_by_version() {
        return Ok(Vec::new());
    }
    let suffix = template.added_suffix(table);
    let added = glob::matching(storage, &template.all_added(table)).await?;
    let (mut attempted, earlier): (Vec<_>, _) =
        added.into_iter().partition(|file| file.name().ends_with(&suffix));
    if is_first {
        // With a version in the path, the search would go through every folder beside the files.
        let parts = match template.varies_by_version() {
            true => Vec::new(),
            false => glob::matching(storage, &template.all_added_parts(table)).await?,
        };
        if let Some(file) = earlier.first().or(parts.first()) {
            return Err(would_double(table, file));
        }
    }
    let own = glob::parse_path(&template.added(table))?;
    attempted.retain(|file| *file.path() != own);
    Ok(attempted)
}
