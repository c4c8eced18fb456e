//! The source for this machine's files.

use std::path::Path;

use tablecast_core::{
    Address, Connector, Offer, Peek, ReadRequest, Result, Source, TableRead, async_trait,
};

use super::disk::Disk;
use crate::{DateOrder, DecimalMark, FileSource, Format, SourceOptions};

/// Reads a file, a folder or a glob as one table, named for the file's stem or the folder.
#[derive(Debug, Clone)]
#[must_use]
pub struct LocalFileSource(FileSource);

/// A method for each option. Those after the `;` take text.
macro_rules! setters {
    ($($option:ident: $ty:ty),*; $($text:ident),*) => {
        $(
            #[doc = concat!("Sets [`SourceOptions::", stringify!($option), "`].")]
            pub fn $option(mut self, $option: $ty) -> Self {
                self.0.options.$option = $option.into();
                self
            }
        )*
        $(
            #[doc = concat!("Sets `", stringify!($text), "` of [`SourceOptions`].")]
            pub fn $text(mut self, $text: impl Into<String>) -> Self {
                self.0.options.$text = Some($text.into());
                self
            }
        )*
    };
}

impl LocalFileSource {
    /// Reads a path such as `users.csv`, `inbox/` or `logs/**/*.jsonl.gz`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let (disk, rest) = Disk::split(Path::new(""), path.as_ref());
        Self(FileSource::new(disk, rest))
    }

    /// Reads another path too, as another table.
    pub fn and(self, path: impl AsRef<Path>) -> Self {
        let (disk, rest) = Disk::split(Path::new(""), path.as_ref());
        Self(self.0.and(disk, rest))
    }

    setters! {
        format: Format,
        incremental: bool,
        delimiter: char,
        quoting: bool,
        trim: bool,
        header: bool,
        skip_lines: u32,
        skip_footer: u16,
        skip_totals: bool,
        keep_empty_rows: bool,
        decimal: DecimalMark,
        date_order: DateOrder,
        flatten: bool,
        folder_columns: bool,
        ignore_table_metadata: bool;
        encoding,
        json_path,
        sheet,
        pattern,
        file_column
    }

    /// Sets [`SourceOptions::null`].
    pub fn null(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.options.null = Some(words.into_iter().map(Into::into).collect());
        self
    }
}

impl Connector for LocalFileSource {
    const SCHEMES: &'static [&'static str] = &["file"];
    type Options = SourceOptions;

    fn open(address: Address, options: SourceOptions) -> Result<Self> {
        let (disk, rest) = Disk::split_address(&address);
        let mut source = FileSource::new(disk, rest);
        source.options = options;
        source.check()?;
        Ok(Self(source))
    }
}

#[async_trait]
impl Source for LocalFileSource {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        self.0.read(request).await
    }

    async fn peek(&self, request: ReadRequest) -> Result<Vec<Peek>> {
        self.0.peek(request).await
    }

    fn table_names(&self) -> Option<Vec<String>> {
        self.0.table_names()
    }

    async fn signature(&self) -> Result<Option<String>> {
        self.0.signature().await
    }

    async fn offers(&self, request: ReadRequest) -> Result<Option<Vec<Offer>>> {
        self.0.offers(request).await
    }

    async fn fingerprint(&self, table: &str) -> Result<String> {
        self.0.fingerprint(table).await
    }
}
