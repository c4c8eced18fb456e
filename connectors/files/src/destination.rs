//! The destination, which writes each table as single files, as a folder or as a Delta Lake table.

use std::{collections::HashMap, sync::Arc};

use tablecast_core::{
    Abilities, Batches, Delivery, Destination, Error, Holding, Mode, Name, Result, TableDelivery,
    async_trait,
};

use crate::{
    DestinationOptions, Format, Storage, dataset::Dataset, delta, glob, options::delimiter_byte,
    read_back, single_file::SingleFile, target::Template,
};

/// Writes files to any [`Storage`]. Each appears whole or not at all.
#[derive(Debug, Clone)]
pub struct FileDestination {
    storage: Arc<dyn Storage>,
    path: String,
    pub(crate) options: DestinationOptions,
}

impl FileDestination {
    /// Writes to a file, a folder or a path with placeholders. `path` starts at the storage's root,
    /// and isn't URL-encoded.
    pub fn new(storage: impl Storage, path: impl Into<String>) -> Self {
        let options = DestinationOptions::default();
        Self { storage: Arc::new(storage), path: path.into(), options }
    }

    /// The options, for a wrapper to set.
    pub fn options_mut(&mut self) -> &mut DestinationOptions {
        &mut self.options
    }

    /// Checks the path and the options, with no I/O. Every delivery does so too.
    pub fn check(&self) -> Result<()> {
        if self.is_delta() {
            return self.delta().map(drop);
        }
        delimiter_byte(self.options.delimiter)?;
        if !self.template()?.has_name() && self.writes_folders() {
            return Err(Error::config("the path has no name to give the table's folder")
                .file(self.show(&self.path))
                .hint("give a folder such as `out/`, and a `format`"));
        }
        self.options.partition_by.iter().try_for_each(|it| it.check())
    }

    fn is_delta(&self) -> bool {
        self.options.format == Some(Format::Delta)
    }

    fn delta(&self) -> Result<Box<dyn Destination>> {
        delta::destination(&self.storage, &self.path, &self.options)
    }

    async fn delta_for(&self, delivery: &Delivery) -> Result<Box<dyn Destination>> {
        delta::destination(&self.begin(delivery).await?, &self.path, &self.options)
    }

    /// Begins a delivery of many files, and gives the storage that is signed in once for them all.
    async fn begin(&self, delivery: &Delivery) -> Result<Arc<dyn Storage>> {
        if let Some(partition_by) = &self.options.partition_by {
            partition_by.note_unknown_tables(delivery);
        }
        Ok(self.storage.signed_in().await?.unwrap_or_else(|| Arc::clone(&self.storage)))
    }

    fn writes_folders(&self) -> bool {
        self.options.partition_by.is_some() || self.options.max_file_size.is_some()
    }

    fn template(&self) -> Result<Template> {
        Template::parse(&self.path, self.options.format)
            .map_err(|it| it.file(self.show(&self.path)))
    }

    fn show(&self, path: &str) -> String {
        self.storage.prefix() + path
    }

    /// Checks the mode, and that each table has a path of its own.
    fn check_delivery(
        &self,
        delivery: &Delivery,
        path: impl Fn(&TableDelivery) -> String,
    ) -> Result<()> {
        self.check()?;
        let mode = delivery.mode();
        if !self.abilities().modes().contains(&mode) {
            return Err(Error::config(format!("`{}` has no mode {mode}", self.show(&self.path)))
                .hint("files take mirror and replace, and a folder takes append too"));
        }
        let mut owners = HashMap::new();
        for table in delivery.tables() {
            if let Some(other) = owners.insert(path(table), table.table()) {
                let (table, path) = (table.table(), self.show(&path(table)));
                return Err(Error::config(format!(
                    "the tables `{other}` and `{table}` would both be written to `{path}`"
                ))
                .hint("give a folder or a path with {table}, and tables with different names"));
            }
        }
        Ok(())
    }

    async fn datasets<'a>(&'a self, delivery: &'a Delivery) -> Result<Vec<Dataset<'a>>> {
        let template = self.template()?;
        self.check_delivery(delivery, |table| template.folder(table))?;
        let storage = self.begin(delivery).await?;
        let dataset = |table| Dataset::new(&storage, template.clone(), &self.options, table);
        delivery.tables().iter().map(dataset).collect()
    }

    async fn single_files<'a>(&'a self, delivery: &'a Delivery) -> Result<Vec<SingleFile<'a>>> {
        let (template, mode) = (self.template()?, delivery.mode());
        self.check_delivery(delivery, |table| match mode {
            Mode::Append => template.added(table),
            _ => template.whole(table),
        })?;
        let mut files = Vec::new();
        for table in delivery.tables() {
            let file = SingleFile::open(&self.storage, &template, &self.options, table, mode);
            files.extend(file.await?);
        }
        Ok(files)
    }
}

#[async_trait]
impl Destination for FileDestination {
    async fn deliver(&self, delivery: Delivery) -> Result<()> {
        if self.is_delta() {
            return self.delta_for(&delivery).await?.deliver(delivery).await;
        }
        if self.writes_folders() {
            for dataset in self.datasets(&delivery).await? {
                dataset.deliver(&delivery).await?;
            }
        } else {
            for file in self.single_files(&delivery).await? {
                file.deliver(delivery.notices()).await?;
            }
        }
        Ok(())
    }

    fn abilities(&self) -> Abilities {
        if self.is_delta() {
            // One that can't be made says why when it is used.
            let any = |_| Abilities::new(Mode::ALL.iter().copied());
            return self.delta().map_or_else(any, |delta| delta.abilities());
        }
        match self.template() {
            Ok(template) if template.is_one_file() => Abilities::new([Mode::Mirror, Mode::Replace]),
            _ => Abilities::new([Mode::Mirror, Mode::Replace, Mode::Append]),
        }
    }

    async fn fingerprint(&self) -> Result<String> {
        if self.is_delta() {
            return self.delta()?.fingerprint().await;
        }
        let format = self.template()?.format.extension();
        let delimiter = self.options.delimiter.map(|it| format!(", delimited by {it:?}"));
        let guards = if self.options.for_spreadsheets { ", for spreadsheets" } else { "" };
        // The size is left out, so that an `append` can go on with another.
        let layout = match &self.options.partition_by {
            Some(partition_by) => format!(", partitioned by {partition_by}"),
            None if self.writes_folders() => ", in parts".to_owned(),
            None => String::new(),
        };
        Ok(format!(
            "{format} at `{}`{}{guards}{layout}",
            self.show(&self.path),
            delimiter.unwrap_or_default()
        ))
    }

    async fn holds(&self, tables: &[(Name, String)]) -> Result<Holding> {
        if self.is_delta() { self.delta()?.holds(tables).await } else { Ok(Holding::new()) }
    }

    async fn plan(&self, delivery: Delivery) -> Result<Vec<String>> {
        if self.is_delta() {
            return self.delta_for(&delivery).await?.plan(delivery).await;
        }
        let mut steps = Vec::new();
        if self.writes_folders() {
            for dataset in self.datasets(&delivery).await? {
                steps.extend(dataset.plan(&delivery).await?);
            }
        } else {
            for file in self.single_files(&delivery).await? {
                steps.extend(file.plan().await?);
            }
        }
        Ok(steps)
    }

    async fn read_back(&self, table: &TableDelivery, mode: Mode) -> Result<Option<Batches>> {
        if self.is_delta() {
            return self.delta()?.read_back(table, mode).await;
        }
        let (template, schema) = (self.template()?, table.schema());
        let is_nested = schema.columns().iter().any(|column| column.ty().is_nested());
        let is_lossy = self.options.for_spreadsheets || self.options.json_null_as_null;
        if is_nested && !template.format.states_types() || is_lossy {
            return Ok(None);
        }
        let files = match mode {
            _ if self.writes_folders() => {
                let dataset = Dataset::new(&self.storage, template.clone(), &self.options, table)?;
                dataset.files(mode).await?
            }
            Mode::Append => glob::matching(&self.storage, &template.all_added(table)).await?,
            _ => Vec::from_iter(glob::exact(&self.storage, &template.whole(table)).await?),
        };
        read_back::rows(files, template.format, &self.options, schema).await.map(Some)
    }
}
