//! Adds a delivery's rows to a folder, as new files in their partitions.
//!
//! The files are named for the version that their rows follow. So a repeat knows those of its first
//! attempt by their names, and replaces or removes each.

use itertools::Itertools;
use tablecast_core::{Delivery, Result, Rows};

use super::{Dataset, Output, manifest::Manifest};
use crate::{
    file::File,
    glob::{self, folder_of},
    target::{added_rows, append_id, would_double},
};

pub(super) struct Append<'a> {
    dataset: &'a Dataset<'a>,
    rows: &'a Rows,
    stem: String,
    /// The files of earlier deliveries, and those of earlier attempts at this one.
    earlier: Vec<File>,
    attempted: Vec<File>,
}

/// Every file that the table has appended, in any version's folder.
pub(super) async fn all_files(dataset: &Dataset<'_>) -> Result<Vec<File>> {
    glob::matching(&dataset.storage, &dataset.template.all_added_parts(dataset.table)).await
}

impl<'a> Append<'a> {
    pub(super) async fn open(dataset: &'a Dataset<'a>) -> Result<Self> {
        let Dataset { table, template, storage, folder, .. } = dataset;
        let stem = format!("part-{}", append_id(table));
        let start = format!("{stem}-");
        let is_attempt =
            |it: &File| it.name().starts_with(&start) && it.name().ends_with(&template.extension);
        let (attempted, earlier): (_, Vec<_>) =
            all_files(dataset).await?.into_iter().partition(is_attempt);
        if table.held().is_none() {
            let beside = glob::matching(storage, &template.all_added(table)).await?;
            let mirror = Manifest::find(storage, folder).await?;
            if let Some(file) = earlier.first().or(beside.first()).or(mirror.as_ref()) {
                return Err(would_double(table, file));
            }
        }
        Ok(Self { dataset, rows: added_rows(table), stem, earlier, attempted })
    }

    pub(super) fn plan(&self) -> Option<String> {
        let folder = self.dataset.show("");
        (self.rows.count() > 0).then(|| format!("add files to the folder `{folder}`"))
    }

    pub(super) async fn deliver(self, delivery: &Delivery) -> Result<()> {
        let Self { dataset, rows, stem, earlier, attempted } = self;
        let (rows, schema) = (
            dataset.encoder().checked(dataset.table, rows, delivery.notices()),
            dataset.partitioner.stored(),
        );
        let mut outputs = Vec::new();
        for (key, rows) in dataset.partitioner.spill(rows, |_| true).await? {
            outputs.push(Output { series: dataset.series(&key, &stem)?, schema, rows: Some(rows) });
        }
        let folders = earlier.iter().filter_map(|file| dataset.path_of(file)).map(folder_of);
        let folders = folders.chain(outputs.iter().map(|it| it.series.folder())).collect_vec();
        let marker = dataset.guard(&folders, &stem).await?;
        outputs.extend(marker.map(|series| Output { series, schema, rows: None }));

        let written = dataset.write(&outputs).await?;
        let is_stale = |file: &&File| dataset.path_of(file).is_none_or(|it| !written.contains(it));
        dataset.remove(attempted.iter().filter(is_stale).map(File::path).collect()).await
    }
}
