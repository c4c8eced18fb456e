//! The source: a table for each path or sheet, and which of its files were read before.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use tablecast_core::{
    Error, Extent, Notices, Offer, Peek, ReadRequest, Result, Source, State, TableRead, async_trait,
};
use xxhash_rust::xxh3::Xxh3;

use crate::{
    SourceOptions, Storage,
    file::{File, some_of},
    format::sheet_names,
    input::{Contents, Input},
    join::Surveyed,
    reading::Reading,
};

/// Reads the files of any [`Storage`]. Each path gives one table.
#[derive(Debug, Clone)]
pub struct FileSource {
    inputs: Vec<Input>,
    pub(crate) options: SourceOptions,
}

/// The files of one table.
struct Listing<'a> {
    input: &'a Input,
    table: String,
    sheet: Option<String>,
    files: Vec<File>,
    /// What reads the table instead, if it is one of Delta Lake.
    delta: Option<Box<dyn Source>>,
}

impl Listing<'_> {
    /// Which files a read from the start no longer finds, in words.
    fn gone(&self, request: &ReadRequest) -> Option<String> {
        let mut earlier = request.table(&self.table).discarded_state::<Seen>()?.files;
        for file in &self.files {
            earlier.remove(file.path().as_ref());
        }
        let prefix = self.input.storage.prefix();
        match &earlier.keys().map(|path| format!("{prefix}{path}")).collect_vec()[..] {
            [] => None,
            [one] => Some(format!("`{one}` is gone, so its rows are removed")),
            gone => Some(format!("{} are gone, so their rows are removed", some_of(gone))),
        }
    }
}

/// The files that an incremental source has read, by path. One that has vanished is still
/// remembered, so that a listing which misses it once can't cause a second read.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    files: BTreeMap<String, Stamp>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    etag: String,
}

impl Seen {
    /// Remembers a file, and says whether it is new or changed.
    fn insert(&mut self, file: &File) -> bool {
        let stamp = || Stamp { size: file.size(), etag: file.tag() };
        self.files.insert(file.path().to_string(), stamp()) != Some(stamp())
    }
}

impl FileSource {
    /// Reads a file, a folder or a glob. `path` starts at the storage's root, and isn't URL-encoded.
    pub fn new(storage: impl Storage, path: impl Into<String>) -> Self {
        Self { inputs: Vec::new(), options: SourceOptions::default() }.and(storage, path)
    }

    /// Reads another path too, as another table.
    #[must_use]
    pub fn and(mut self, storage: impl Storage, path: impl Into<String>) -> Self {
        self.inputs.push(Input { storage: Arc::new(storage), path: path.into() });
        self
    }

    /// The options, for a wrapper to set.
    pub fn options_mut(&mut self) -> &mut SourceOptions {
        &mut self.options
    }

    /// Checks the options and the tables' names, with no I/O. Every read does so too.
    pub fn check(&self) -> Result<()> {
        self.options.check()?;
        let mut tables = BTreeMap::new();
        for input in &self.inputs {
            if let Some(other) = tables.insert(input.table(), input.address()) {
                let (address, table) = (input.address(), input.table());
                return Err(Error::config(format!(
                    "`{other}` and `{address}` would both be the table `{table}`"
                ))
                .hint("give each its own publisher, or match both with one glob"));
            }
        }
        Ok(())
    }

    fn reads_each_sheet(&self) -> bool {
        self.options.sheet.as_deref() == Some("*")
    }

    /// A table for each path, or for each name that a sheet has.
    async fn listings(&self, notices: &Notices) -> Result<Vec<Listing<'_>>> {
        self.check()?;
        let mut listings: IndexMap<String, Listing<'_>> = IndexMap::new();
        for input in &self.inputs {
            let (files, delta) = match input.contents(&self.options).await? {
                Contents::Files(all) => (input.checked(all, &self.options, notices).await?, None),
                Contents::Delta(source) => (Vec::new(), Some(source)),
            };
            if !self.reads_each_sheet() {
                let (table, sheet) = (input.table(), self.options.sheet.clone());
                listings.insert(table.clone(), Listing { input, table, sheet, files, delta });
                continue;
            }
            if files.is_empty() && !self.options.incremental {
                return Err(input.not_found());
            }
            for file in files {
                for name in sheet_names(&file).await.map_err(|it| it.file(&file))? {
                    let new = || Listing {
                        input,
                        table: name.clone(),
                        sheet: Some(name.clone()),
                        files: Vec::new(),
                        delta: None,
                    };
                    listings.entry(name.clone()).or_insert_with(new).files.push(file.clone());
                }
            }
        }
        Ok(listings.into_values().collect())
    }

    /// Leaves the files to read now, and gives all that will then have been read.
    fn keep_unread(&self, listing: &mut Listing<'_>, request: &ReadRequest) -> Result<Seen> {
        let earlier = match self.options.incremental {
            true => request.table(&listing.table).state::<Seen>()?,
            false => None,
        };
        if listing.files.is_empty() && earlier.is_none() {
            return Err(listing.input.not_found());
        }
        let mut seen = earlier.unwrap_or_default();
        listing.files.retain(|file| seen.insert(file));
        Ok(seen)
    }

    async fn read_table(&self, mut listing: Listing<'_>, request: &ReadRequest) -> Result<Peek> {
        if let Some(delta) = &listing.delta {
            return Ok(delta.peek(request.clone()).await?.remove(0));
        }
        let gone = listing.gone(request);
        let seen = self.keep_unread(&mut listing, request)?;
        if let Some(gone) = gone {
            request.notices().say(gone);
        }
        let Listing { table, sheet, files, .. } = listing;
        if files.is_empty() {
            return Ok(Peek::new(TableRead::nothing_new(table)));
        }
        let (known, options) =
            (request.table(&table), SourceOptions { sheet, ..self.options.clone() });
        let mut reading = Reading::new(options, request, known);
        if self.options.incremental {
            reading.adds = known.state::<Seen>()?.is_some();
            request.notices().say(format!("read {}", some_of(&files)));
        }
        let reading = Arc::new(reading);
        let surveyed = Surveyed::new(files, Arc::clone(&reading)).await?;
        // Rows that are added to a table take all of its columns.
        let declared = known.declared().filter(|_| self.options.incremental);
        let has_all = reading.adds || surveyed.has_only_no_rows();
        let kept = declared.or(known.declared().or(known.previous()).filter(|_| has_all));
        let (schema, parts) = surveyed.join(kept)?;
        let (read, parts) = (TableRead::new(table, schema), parts.into_iter());
        let read = if self.options.incremental {
            let read = read.with_extent(Extent::Additions).with_state(State::new(&seen)?);
            parts.fold(read, |read, (address, part)| read.with_part(part.with_origin(address)))
        } else {
            // The state of a Delta Lake table that was read before no longer tells of these rows.
            let has_state = known.state::<IgnoredAny>()?.is_some();
            let read = if has_state { read.with_state(State::new(&())?) } else { read };
            parts.fold(read, |read, (_, part)| read.with_part(part))
        };
        let pins = reading.pins().into_iter();
        Ok(pins.fold(Peek::new(read), |peek, (option, value)| peek.with_option(option, value)))
    }
}

#[async_trait]
impl Source for FileSource {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        Ok(self.peek(request).await?.into_iter().map(|it| it.read).collect())
    }

    async fn peek(&self, request: ReadRequest) -> Result<Vec<Peek>> {
        let listings = self.listings(request.notices()).await?;
        let (mut tables, is_alone) = (Vec::new(), listings.len() == 1);
        for listing in listings {
            let table = listing.table.clone();
            tables.push(match request.leaves_out(&table) {
                true => Peek::new(TableRead::nothing_new(table)),
                false if is_alone => self.read_table(listing, &request).await?,
                false => self.read_table(listing, &request).await.map_err(|it| it.table(table))?,
            });
        }
        Ok(tables)
    }

    async fn offers(&self, request: ReadRequest) -> Result<Option<Vec<Offer>>> {
        let mut offers = Vec::new();
        for mut listing in self.listings(request.notices()).await? {
            if let Some(delta) = &listing.delta {
                offers.extend(delta.offers(request.clone()).await?.unwrap_or_default());
                continue;
            }
            let starts_again = request.table(&listing.table).discarded_state::<Seen>().is_some();
            let new =
                if self.options.incremental && !starts_again { "new or changed " } else { "" };
            let gone = listing.gone(&request).map(|it| format!(" ({it})")).unwrap_or_default();
            self.keep_unread(&mut listing, &request)?;
            let reads = match listing.files.as_slice() {
                [] => format!("no {new}files"),
                [file] => format!("the {new}file `{file}`"),
                files => format!("the {new}files {}", some_of(files)),
            };
            offers.push(Offer::new(listing.table, reads + &gone));
        }
        Ok(Some(offers))
    }

    fn table_names(&self) -> Option<Vec<String>> {
        (!self.reads_each_sheet()).then(|| self.inputs.iter().map(Input::table).collect())
    }

    async fn signature(&self) -> Result<Option<String>> {
        let mut hash = Xxh3::new();
        for input in &self.inputs {
            let files = match input.contents(&self.options).await? {
                Contents::Files(selection) => selection.found.files,
                Contents::Delta(source) => {
                    hash.update(source.signature().await?.unwrap_or_default().as_bytes());
                    continue;
                }
            };
            for file in files {
                hash.update(format!("{file}\0{}\0{}\0", file.size(), file.tag()).as_bytes());
            }
        }
        Ok(Some(format!("{:032x}", hash.digest128())))
    }

    async fn fingerprint(&self, table: &str) -> Result<String> {
        let input = match self.inputs.as_slice() {
            [only] => Some(only),
            several => several.iter().find(|input| input.table() == table),
        };
        // A source that reads everything each time saves no state, so it may be pointed anywhere.
        let input = input.filter(|_| self.options.incremental);
        let form = if self.options.flatten { ", flattened" } else { "" };
        Ok(input.map(|it| format!("new files of `{}`{form}", it.address())).unwrap_or_default())
    }
}
