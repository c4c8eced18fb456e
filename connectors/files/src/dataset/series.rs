//! The names of the files that one delivery writes to one folder.

use serde::{Deserialize, Serialize};

use crate::glob::folder_of;

/// Paths that differ only in their number, such as `month=1/part-00000.csv` and
/// `month=1/part-00001.csv`. It is spelled `month=1/part-*.csv`, from the table's folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Series(String);

impl Series {
    pub(super) fn new(folder: &str, stem: &str, extension: &str) -> Self {
        Self(format!("{folder}{stem}-*{extension}"))
    }

    /// The one that a path would belong to.
    pub(super) fn of(path: &str) -> Option<Self> {
        let (start, end) = path.rsplit_once('-')?;
        let (number, extension) = end.split_at(end.find('.')?);
        let is_number = number.len() >= 5 && number.bytes().all(|it| it.is_ascii_digit());
        is_number.then(|| Self(format!("{start}-*{extension}")))
    }

    pub(super) fn path(&self, number: usize) -> String {
        self.0.replace('*', &format!("{number:05}"))
    }

    pub(super) fn folder(&self) -> &str {
        folder_of(&self.0)
    }
}
