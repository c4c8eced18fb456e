//! Columns whose values come from a file's path: the path itself, and its `key=value` folders.

use arrow::array::ArrayRef;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use tablecast_core::{ColumnType, Error, Result};

use crate::{
    file::File,
    format::{Finding, Survey},
    reading::Reading,
    text::{self, Nulls},
    typing::{Evidence, Spelling},
};

/// The name that Hive and Spark give to the folder of NULL.
pub(crate) const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// A column that has one value in all of a file's rows.
pub(crate) struct PathColumn {
    pub(crate) name: String,
    pub(crate) finding: Finding,
    value: Option<String>,
}

impl PathColumn {
    /// Those that the options ask for. A file's own column wins over a folder's of the same name.
    pub(crate) fn of(file: &File, survey: &Survey, reading: &Reading) -> Result<Vec<Self>> {
        let (address, options) = (file.to_string(), &reading.options);
        let is_own = |name: &str| survey.columns.iter().any(|(own, _)| own == name);
        let decode = |text| {
            percent_decode_str(text)
                .decode_utf8()
                .map_or_else(|_| str::to_owned(text), String::from)
        };
        let folders = address.rsplit_once('/').unwrap_or_default().0;
        let pairs = folders
            .split('/')
            .filter_map(|it| it.split_once('='))
            .filter(|(key, _)| !key.is_empty());
        let pairs: IndexMap<_, _> =
            pairs.map(|(key, value)| (decode(key), decode(value))).collect();
        let mut columns = Vec::new();
        for (name, value) in pairs.into_iter().filter(|(name, _)| !is_own(name)) {
            if !options.folder_columns {
                // A file with no columns doesn't show whether the others have this one.
                if !survey.columns.is_empty() {
                    reading.notices.say(format!(
                        "the folders named `{name}=…` give no column; `folder_columns = true` adds it"
                    ));
                }
                continue;
            }
            let value = Some(value).filter(|it| it != NULL_FOLDER);
            let mut evidence = Evidence::new(reading.short_years());
            if let Some(value) = value.as_ref().filter(|it| !it.is_empty()) {
                evidence.field(value.as_bytes(), |_| false);
            }
            columns.push(Self { name, finding: Finding::Inferred(evidence), value });
        }
        if let Some(name) = options.file_column.clone() {
            if is_own(&name) || columns.iter().any(|it| it.name == name) {
                return Err(Error::config(format!("the table already has a column `{name}`"))
                    .hint("give `file_column` another name"));
            }
            columns.push(Self {
                name,
                finding: Finding::Stated(ColumnType::Text),
                value: Some(address),
            });
        }
        Ok(columns)
    }

    /// The value, as an array of one. An empty one is NULL, unless the column is text.
    pub(crate) fn value(&self, ty: &ColumnType, spelling: Spelling) -> Result<ArrayRef> {
        let is_text = matches!(ty, ColumnType::Text | ColumnType::Enum(_));
        let value = self.value.as_deref().filter(|it| is_text || !it.is_empty());
        let texts = [value.map(str::as_bytes)].into_iter();
        text::build(texts, ty, Nulls::Given(&[]), spelling)
            .map_err(|it| Error::data(it.message()).column(&self.name))
    }
}
