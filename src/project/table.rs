//! The `[table.NAME]` section of a project file.

use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{
    Column, Error, Period, Result, Schema,
    store::{Keep, Kind, OnSchemaChange, TableOptions},
};
use tablecast_engine::Check;

use super::{OptionError, check::CheckSection, sql::Sql};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a named table, as in `[table.NAME]`")]
pub(super) struct TableSection {
    /// Its collection, instead of the project's.
    pub(super) collection: Option<String>,
    /// What the rows of a run do to it. The default follows from its source.
    kind: Option<Kind>,
    /// Its key, in place of the source's. `[]` means none.
    key: Option<Vec<String>>,
    /// Its columns in order, such as `{ id = "int64", name = "text not null" }`.
    columns: Option<IndexMap<String, String>>,
    /// What is said of single columns, by name, such as `column.zip.type = "text"`.
    column: IndexMap<String, ColumnSection>,
    /// What it holds, which the page shows.
    description: Option<String>,
    /// How long it may go without being brought up to date, such as `"2h"`.
    max_age: Option<Period>,
    /// What happens when its columns change. The default is `evolve`.
    on_schema_change: Option<OnSchemaChange>,
    /// In a `merge`, the row with the highest value of this column wins, not the last one.
    latest_by: Option<String>,
    /// How many rows a `ring` holds.
    capacity: Option<u64>,
    /// The versions that `gc` leaves: a count, or an age such as `"30d"`.
    keep: Option<CountOrAge>,
    /// What must hold of its rows.
    check: Vec<CheckSection>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `type` or `description`")]
struct ColumnSection {
    /// Its type, whatever its values are. The other columns' types still follow from theirs.
    r#type: Option<String>,
    /// What it holds, which the page shows.
    description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a count of versions, or an age such as \"30d\"")]
enum CountOrAge {
    Count(std::num::NonZeroU64),
    Age(String),
}

impl TableSection {
    pub(super) fn options(&self) -> Result<TableOptions, OptionError> {
        let mut options = TableOptions::new();
        options.kind = self.kind;
        options.key.clone_from(&self.key);
        options.on_schema_change = self.on_schema_change;
        options.latest_by.clone_from(&self.latest_by);
        options.capacity = self.capacity;
        let columns = self.columns.as_ref().map(schema).transpose();
        options.columns = columns.map_err(|error| error.within(["columns"]))?;
        let keep = self.keep.as_ref().map(CountOrAge::keep).transpose();
        options.keep = keep.map_err(|error| OptionError::from(error).within(["keep"]))?;
        (options.description, options.max_age) =
            (self.description.clone(), self.max_age.map(Into::into));
        for (name, ColumnSection { r#type, description }) in &self.column {
            let ty = r#type.as_deref().map(str::parse).transpose();
            let ty =
                ty.map_err(|error| OptionError::from(error).within(["column", name, "type"]))?;
            options.column_types.extend(ty.map(|ty| (name.clone(), ty)));
            options
                .column_descriptions
                .extend(description.clone().map(|text| (name.clone(), text)));
        }
        options.check()?;
        Ok(options)
    }

    /// The queries among its checks.
    pub(super) fn queries(&self) -> impl Iterator<Item = &Sql> {
        self.check.iter().flat_map(|check| &check.query)
    }

    pub(super) fn checks(&self, folder: &Path) -> Result<Vec<Check>, OptionError> {
        let mut checks = Vec::new();
        for (index, section) in self.check.iter().enumerate() {
            let locate = |error| OptionError::from(error).within(["check", &index.to_string()]);
            checks.extend(section.checks(folder).map_err(locate)?);
        }
        Ok(checks)
    }
}

impl CountOrAge {
    fn keep(&self) -> Result<Keep> {
        match self {
            Self::Count(count) => Ok(Keep::Versions(count.get())),
            Self::Age(age) => humantime::parse_duration(age).map(Keep::Age).map_err(|_| {
                Error::config(format!("`{age}` is not an age"))
                    .hint("write one like \"30d\" or \"12h\", or a count with no quotes")
            }),
        }
    }
}

fn schema(columns: &IndexMap<String, String>) -> Result<Schema, OptionError> {
    let columns = columns.iter().map(|(name, declaration)| {
        column(name, declaration).map_err(|error| OptionError::from(error).within([name]))
    });
    Ok(Schema::new(columns.collect::<Result<Vec<_>, _>>()?)?)
}

fn column(name: &str, declaration: &str) -> Result<Column> {
    let declaration = declaration.trim();
    let required = [" not null", " NOT NULL"].iter().find_map(|it| declaration.strip_suffix(it));
    let ty = required.unwrap_or(declaration).parse()?;
    Ok(Column::new(name, ty).with_nullable(required.is_none()))
}
