//! The names of targets and their columns, and the clashes between them.

use std::collections::HashMap;

use tablecast_core::{Delivery, Error, Mode, Name, NameStyle, Result, Schema};

use super::{Database, DestinationOptions, Dialect, OWN_PREFIX};
use crate::{Identifier, TableName};

/// Picks each table's target.
pub(super) struct Naming<'a> {
    dialect: &'static dyn Dialect,
    schema: Option<Identifier>,
    pub options: &'a DestinationOptions,
}

impl<'a> Naming<'a> {
    pub async fn new(
        database: &mut impl Database,
        options: &'a DestinationOptions,
    ) -> Result<Self> {
        let dialect = database.dialect();
        let schema = match &options.schema {
            Some(schema) => {
                check(dialect, schema).map_err(|error| error.hint("choose another `schema`"))?;
                Some(Identifier::new(schema))
            }
            None => database.current_schema().await?,
        };
        Ok(Self { dialect, schema, options })
    }

    /// The target of a table that would be called `name` unless it is renamed.
    pub fn target(&self, table: &Name, name: &str) -> Result<TableName> {
        let (written, style) = match self.renamed(table, name) {
            Some(renamed) => (renamed, NameStyle::Keep),
            None => (name, self.options.names),
        };
        let parts = written
            .split_once('.')
            .filter(|_| self.options.keep_schemas && self.dialect.has_schemas());
        let (schema, name) = parts.map_or((None, written), |(schema, name)| (Some(schema), name));
        let (schema, name) = (schema.map(|it| style.spell(it)), style.spell(name));
        let checked = if name.starts_with(OWN_PREFIX) {
            Err(Error::config(format!("names that start with `{OWN_PREFIX}` are Tablecast's own")))
        } else {
            schema.iter().chain([&name]).try_for_each(|part| check(self.dialect, part))
        };
        checked.map_err(|error| error.table(table).hint("give it another name with `rename`"))?;
        let schema = schema.map(Identifier::new).or_else(|| self.schema.clone());
        Ok(TableName { schema, name: Identifier::new(name) })
    }

    fn renamed(&self, table: &Name, name: &str) -> Option<&'a str> {
        let renamed = |key: &str| self.options.rename.get(key).map(String::as_str);
        renamed(&table.to_string()).or_else(|| renamed(name))
    }

    /// The targets of all a subscriber's tables, which may not all be in any one delivery.
    pub fn all_targets(&self, tables: &[(Name, String)]) -> Result<Vec<TableName>> {
        let spelled = tables.iter().filter(|(table, name)| self.renamed(table, name).is_none());
        self.options.names.refuse_collision("tables", spelled.map(|(_, name)| name.as_str()))?;
        tables.iter().map(|(table, name)| self.target(table, name)).collect()
    }

    /// The target of each table of a delivery. Only tables that append alike may share one.
    pub fn targets(&self, delivery: &Delivery) -> Result<Vec<TableName>> {
        let mut taken = HashMap::new();
        let mut targets = Vec::new();
        for table in delivery.tables() {
            let target = self.target(table.table(), table.name())?;
            if let Some(other) = taken.insert(target.clone(), table)
                && (delivery.mode() != Mode::Append || other.schema() != table.schema())
            {
                let (other, table, target) = (other.table(), table.table(), target.unquoted());
                return Err(Error::config(format!(
                    "`{other}` and `{table}` would both be written to `{target}`"
                ))
                .hint(
                    "`rename` one; only tables with the same columns may `append` to one target",
                ));
            }
            targets.push(target);
        }
        Ok(targets)
    }
}

/// A cut name could be another table's target, in a delivery that we never see. So none is cut.
fn check(dialect: &dyn Dialect, name: &str) -> Result<()> {
    check_characters(name)?;
    match dialect.kept_name(name) {
        kept if kept == name => Ok(()),
        kept => Err(Error::config(format!(
            "the name `{name}` is too long: the database would cut it to `{kept}`, \
             where it may collide with another"
        ))),
    }
}

fn check_characters(name: &str) -> Result<()> {
    if name.is_empty() || name.contains('\0') {
        return Err(Error::config(format!("`{}` can't be a name", name.escape_debug())));
    }
    Ok(())
}

/// Whether the database takes two lists of names for the same columns, in any order.
pub(super) fn same_columns(dialect: &dyn Dialect, one: &[String], other: &[String]) -> bool {
    one.len() == other.len()
        && one.iter().all(|name| other.iter().any(|it| dialect.same_name(it, name)))
}

/// The schema with the column names that the database keeps.
pub(super) fn stored(dialect: &dyn Dialect, schema: &Schema) -> Result<Schema> {
    const HINT: &str = "rename the column in the source's query, or in a transformer";
    let columns = schema.columns();
    for (index, column) in columns.iter().enumerate() {
        check_characters(column.name()).map_err(|error| error.hint(HINT))?;
        let kept = dialect.kept_name(column.name());
        let clashes = |name: &str| dialect.same_name(dialect.kept_name(name), kept);
        if let Some(other) = columns[..index].iter().find(|other| clashes(other.name())) {
            let (other, name) = (other.name(), column.name());
            return Err(Error::config(format!(
                "the columns `{other}` and `{name}` collide: the database names both `{kept}`"
            ))
            .hint(HINT));
        }
    }
    Schema::new(columns.iter().map(|it| it.clone().with_name(dialect.kept_name(it.name()))))?
        .with_key(schema.key().iter().map(|name| dialect.kept_name(name)))
}
