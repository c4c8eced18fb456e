//! Makes a folder equal to a table, by writing the partitions that differ.
//!
//! One pass over the table gives a digest of each partition, to compare with the [`Manifest`]. A
//! second sets aside the rows of those that differ. Only then is the folder touched:
//!
//! 1. The manifest marks those partitions as being written.
//! 2. The files of partitions that emptied are removed.
//! 3. Each marked partition is written, and then loses the parts that it no longer needs.
//! 4. The manifest gets the new digests, with the size and the tag of each file.
//!
//! Say that a delivery of version 2 is killed after it wrote `month=1`, and that version 3 undoes
//! that change. The partition is still marked, so it is written again although its digest is that of
//! version 1. One that was half removed no longer has the files that the manifest lists.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use object_store::path::Path;
use tablecast_core::{Delivery, Error, Mode, Notices, Result, Schema};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Dataset, Output,
    manifest::{Entry, Manifest, stamp},
    series::Series,
};
use crate::{
    file::{File, some_of},
    format::FileName,
    glob,
    local::is_draft,
    partition::{Digest, Key},
    target::added_part_start,
};

const STEM: &str = "part";

pub(super) struct Mirror<'a> {
    dataset: &'a Dataset<'a>,
    manifest: Manifest,
    listing: Listing,
}

/// What is in the folder.
#[derive(Default)]
struct Listing {
    ours: BTreeMap<Series, Vec<File>>,
    /// What a reader would take for rows, although the manifest doesn't list it.
    foreign: Vec<File>,
    /// What a kill left unfinished.
    drafts: Vec<Path>,
}

/// What a series of files is to hold.
struct Wanted<'a> {
    /// `None` for a file with no rows.
    key: Option<Key>,
    schema: &'a Schema,
    rows: u64,
    digest: String,
}

impl<'a> Mirror<'a> {
    pub(super) async fn open(dataset: &'a Dataset<'a>) -> Result<Self> {
        let manifest = Manifest::read(&dataset.storage, &dataset.folder).await?;
        let listing = Listing::of(dataset, &manifest).await?;
        let appended = added_part_start(dataset.table);
        if let Some(file) = listing.foreign.iter().find(|it| it.name().starts_with(&appended)) {
            return Err(Error::config("the folder has appended rows, which would be doubled")
                .file(file)
                .hint("move this table's earlier files away, or write to another folder"));
        }
        Ok(Self { dataset, manifest, listing })
    }

    pub(super) fn into_files(self) -> Vec<File> {
        self.listing.ours.into_values().flatten().collect()
    }

    pub(super) fn plan(&self, mode: Mode) -> String {
        let folder = self.dataset.show("");
        match mode {
            _ if self.listing.ours.is_empty() => format!("create files in the folder `{folder}`"),
            Mode::Replace => format!("replace the table's files in `{folder}`"),
            _ => format!("replace the files in `{folder}` whose rows changed"),
        }
    }

    pub(super) async fn deliver(mut self, delivery: &Delivery) -> Result<()> {
        let wanted = self.wanted().await?;
        let is_gone = |series: &&Series| !wanted.contains_key(series);
        let emptied = self.manifest.partitions.keys().filter(is_gone).cloned().collect_vec();
        let (kept, changed): (BTreeMap<_, _>, _) = wanted.into_iter().partition(|(series, it)| {
            let found = self.entry(series, &it.digest);
            delivery.mode() == Mode::Mirror && self.manifest.partitions.get(series) == Some(&found)
        });
        self.check_others(&changed, delivery.notices()).await?;
        let outputs = self.outputs(&changed, delivery.notices()).await?;
        if !(changed.is_empty() && emptied.is_empty() && self.listing.drafts.is_empty()) {
            self.apply(&outputs, &emptied).await?;
            self.record(&changed, &emptied).await?;
        }
        if !kept.is_empty() && !self.dataset.partitioner.columns().is_empty() {
            let count =
                |all: &BTreeMap<_, Wanted<'_>>| all.values().filter(|it| it.rows > 0).count();
            let (written, all) = (count(&changed), count(&changed) + count(&kept));
            let folder = self.dataset.show("");
            delivery.notices().say(format!("wrote {written} of {all} partitions in `{folder}`"));
        }
        delivery.count_skipped(kept.values().map(|it| it.rows).sum());
        Ok(())
    }

    async fn wanted(&self) -> Result<BTreeMap<Series, Wanted<'a>>> {
        let dataset = self.dataset;
        let Dataset { table, partitioner, .. } = dataset;
        let (stored, mut wanted) = (partitioner.stored(), BTreeMap::new());
        let layout = self.layout()?;
        let want = |key, schema, digest: Digest| Wanted {
            key,
            schema,
            rows: digest.rows,
            digest: format!("{layout:016x}-{digest}"),
        };
        for (key, digest) in partitioner.digests(table.rows().stream()).await? {
            wanted.insert(dataset.series(&key, STEM)?, want(Some(key), stored, digest));
        }
        let folders = wanted.keys().map(Series::folder).collect_vec();
        if let Some(marker) = dataset.guard(&folders, STEM).await? {
            wanted.insert(marker, want(None, stored, Digest::default()));
        }
        if wanted.is_empty() {
            // Readers fail where there is no file, and with no folders it needs every column.
            let series = Series::new("", STEM, &dataset.template.extension);
            wanted.insert(series, want(None, table.schema(), Digest::default()));
        }
        Ok(wanted)
    }

    /// A hash of all else that shapes a file, beside its rows and its name.
    fn layout(&self) -> Result<u64> {
        let Dataset { table, options, .. } = self.dataset;
        let columns = table.schema().columns().iter().map(|it| (it.name(), it.ty())).collect_vec();
        let size = options.max_file_size.map(|it| it.bytes());
        let text = (options.delimiter, options.for_spreadsheets, options.json_null_as_null);
        Ok(xxh3_64(&serde_json::to_vec(&(columns, size, text))?))
    }

    /// What the manifest would say if the files that are there held these rows.
    fn entry(&self, series: &Series, digest: &str) -> Entry {
        let files = self.listing.files(series).iter();
        let files = files.filter_map(|it| Some((self.dataset.path_of(it)?.to_owned(), stamp(it))));
        Entry::Written { digest: digest.to_owned(), files: files.collect() }
    }

    /// Refuses a file that isn't ours if it is in the way, and points out the rest.
    async fn check_others(
        &self,
        changed: &BTreeMap<Series, Wanted<'_>>,
        notices: &Notices,
    ) -> Result<()> {
        let Dataset { storage, template, table, .. } = self.dataset;
        let mut others = self.listing.foreign.clone();
        let series = |file: &File| Series::of(self.dataset.path_of(file)?);
        if let Some(file) =
            others.iter().find(|it| series(it).is_some_and(|it| changed.contains_key(&it)))
        {
            return Err(Error::config(
                "a file is in the way, with no record that it is this table's",
            )
            .file(file)
            .hint("move it or its folder away, or write to another folder"));
        }
        if self.manifest.partitions.is_empty() {
            others.extend(glob::exact(storage, &template.whole(table)).await?);
        }
        if !others.is_empty() {
            notices.say(format!(
                "left {}, which readers may take for rows of `{}`",
                some_of(&others),
                table.name()
            ));
        }
        Ok(())
    }

    async fn outputs(
        &self,
        changed: &BTreeMap<Series, Wanted<'a>>,
        notices: &Notices,
    ) -> Result<Vec<Output<'a>>> {
        let Dataset { table, partitioner, .. } = self.dataset;
        let keys: HashSet<_> = changed.values().filter_map(|it| it.key.clone()).collect();
        let mut spilled = BTreeMap::new();
        if !keys.is_empty() {
            let rows = self.dataset.encoder().checked(table, table.rows(), notices);
            spilled = partitioner.spill(rows, move |key| keys.contains(key)).await?;
        }
        let output = |(series, wanted): (&Series, &Wanted<'a>)| Output {
            series: series.clone(),
            schema: wanted.schema,
            rows: wanted.key.as_ref().and_then(|key| spilled.remove(key)),
        };
        Ok(changed.iter().map(output).collect())
    }

    async fn apply(&mut self, outputs: &[Output<'_>], emptied: &[Series]) -> Result<()> {
        let Self { dataset, manifest, listing } = self;
        manifest.partitions.extend(outputs.iter().map(|it| (it.series.clone(), Entry::Writing)));
        manifest.write(&dataset.storage, &dataset.folder).await?;

        let gone = emptied.iter().flat_map(|series| listing.files(series)).map(File::path);
        dataset.remove(gone.chain(&listing.drafts).collect()).await?;

        let written = dataset.write(outputs).await?;
        let old = outputs.iter().flat_map(|output| listing.files(&output.series));
        let stale = old.filter(|it| dataset.path_of(it).is_some_and(|it| !written.contains(it)));
        dataset.remove(stale.map(File::path).collect()).await?;

        *listing = Listing::of(dataset, manifest).await?;
        let found = listing.ours.values().flatten().filter_map(|it| dataset.path_of(it));
        let found: HashSet<_> = found.collect();
        match written.iter().find(|path| !found.contains(path.as_str())) {
            Some(path) => Err(Error::data("the file was written, but isn't found by that name")
                .file(dataset.show(path))
                .hint("check that nothing else writes there, and move away any folder of that name in another case")),
            None => Ok(()),
        }
    }

    async fn record(
        &mut self,
        changed: &BTreeMap<Series, Wanted<'_>>,
        emptied: &[Series],
    ) -> Result<()> {
        for series in emptied {
            self.manifest.partitions.remove(series);
        }
        for (series, wanted) in changed {
            self.manifest.partitions.insert(series.clone(), self.entry(series, &wanted.digest));
        }
        self.manifest.write(&self.dataset.storage, &self.dataset.folder).await
    }
}

impl Listing {
    async fn of(dataset: &Dataset<'_>, manifest: &Manifest) -> Result<Self> {
        let (found, mut listing) =
            (glob::within(&dataset.storage, &dataset.folder).await?, Self::default());
        for file in found.files {
            match dataset.path_of(&file).and_then(|path| manifest.owner(path)) {
                Some(series) => listing.ours.entry(series).or_default().push(file),
                None if FileName::of(file.name()).format.is_some() => listing.foreign.push(file),
                None => {}
            }
        }
        let drafts = found.others.into_iter().filter(|it| it.filename().is_some_and(is_draft));
        Ok(Self { drafts: drafts.collect(), ..listing })
    }

    fn files(&self, series: &Series) -> &[File] {
        self.ours.get(series).map_or(&[], Vec::as_slice)
    }
}
