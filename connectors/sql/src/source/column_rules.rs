//! Which columns the options exclude or mask, and how.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use tablecast_core::{
    Column, Error, Notices, Result, Schema, TableRequest,
    internal::{fits, nearest},
};

use super::SourceOptions;

/// What takes the place of a column's values. NULL stays NULL, but for a constant.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mask {
    /// The HMAC-SHA256 of the value's text under `mask_secret`, as 64 hexadecimal digits. Equal
    /// values have equal hashes, so keys and joins still work.
    Hash,
    /// NULL.
    Null,
    /// This value, in the column's own type.
    Constant(String),
}

/// What becomes of a column that must not be stored as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Hiding<'a> {
    Exclude,
    Mask(&'a Mask),
}

/// The part of a table's state by which a rename is noticed. The stored table won't do for that: it
/// lacks the excluded columns, and behind a publisher's body it has others.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct KnownColumns {
    /// The names of all its columns if any is hidden, and otherwise none.
    #[serde(default, rename = "known_columns", skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
}

impl KnownColumns {
    /// Those of the last read, whichever kind of state that left.
    pub fn saved(table: &TableRequest) -> Self {
        table.state().ok().flatten().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }
}

/// One entry of `exclude_columns` or `mask`.
#[derive(Clone, Copy)]
struct Rule<'a> {
    /// The table in whose options it stands.
    table: Option<&'a str>,
    pattern: &'a str,
    hiding: Hiding<'a>,
}

impl Rule<'_> {
    /// Case doesn't count, since a rule that missed `EMAIL` would let it through.
    fn matches(&self, table: &str, column: &str) -> bool {
        let pattern = self.pattern.to_lowercase();
        let (lower, column) = (table.to_lowercase(), column.to_lowercase());
        let mut tables =
            [Some(&*lower), lower.split_once('.').map(|it| it.1)].into_iter().flatten();
        let is_qualified =
            |(of, name): (&str, &str)| fits(name, &column) && tables.any(|it| fits(of, it));
        self.table.is_none_or(|it| it == table)
            && (fits(&pattern, &column) || pattern.rsplit_once('.').is_some_and(is_qualified))
    }

    /// The part of its pattern that is for a column's name.
    fn column(&self) -> &str {
        self.pattern.rsplit('.').next().unwrap_or_default()
    }

    /// Whether it could match a column of a table, whatever columns that has.
    fn reaches(&self, table: &str) -> bool {
        self.matches(table, self.column())
    }

    /// A table's own rule outranks the source's, a name a pattern, and one with a table one without.
    fn rank(&self) -> (bool, bool, bool) {
        let has_table = self.pattern.rsplit_once('.').is_some_and(|it| it.0 != "*");
        (self.table.is_some(), !self.column().contains('*'), has_table)
    }
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let option = if self.hiding == Hiding::Exclude { "exclude_columns" } else { "mask" };
        match self.table {
            Some(table) => write!(f, "`{}` in `table.{table}.{option}`", self.pattern),
            None => write!(f, "`{}` in `{option}`", self.pattern),
        }
    }
}

/// All the rules of a source.
pub(super) struct ColumnRules<'a>(Vec<Rule<'a>>);

impl<'a> ColumnRules<'a> {
    pub fn of(options: &'a SourceOptions) -> Self {
        let rules = |table, excluded: &'a [String], masks: &'a IndexMap<String, Mask>| {
            let masks = masks.iter().map(|(pattern, mask)| (pattern, Hiding::Mask(mask)));
            let all = excluded.iter().map(|pattern| (pattern, Hiding::Exclude)).chain(masks);
            all.map(move |(pattern, hiding)| Rule { table, pattern, hiding })
        };
        let of_tables = (options.table.iter())
            .flat_map(|(name, it)| rules(Some(name.as_str()), &it.exclude_columns, &it.mask));
        Self(rules(None, &options.exclude_columns, &options.mask).chain(of_tables).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_hash(&self) -> bool {
        self.0.iter().any(|rule| rule.hiding == Hiding::Mask(&Mask::Hash))
    }

    /// What becomes of a column. Where rules rank alike, `exclude_columns` wins, and then the first.
    pub fn hiding(&self, table: &str, column: &str) -> Option<Hiding<'a>> {
        let matching = self.0.iter().rev().filter(|rule| rule.matches(table, column));
        matching.max_by_key(|rule| rule.rank()).map(|rule| rule.hiding)
    }

    /// What a table with these columns has to save.
    pub fn known_columns(&self, table: &str, schema: &Schema) -> KnownColumns {
        let hides_any = names(schema).any(|it| self.hiding(table, it).is_some());
        KnownColumns { names: names(schema).filter(|_| hides_any).map(String::from).collect() }
    }

    /// Fails if a table has lost a hidden column and gained one that is in the clear, as by a rename.
    /// Any other such gain gets a notice.
    ///
    /// A table that `is_logged` loses its state whenever the log moves on without it, as after this
    /// very error in a run that keeps going. Any new column may then be one that was excluded.
    pub fn refuse_renamed(
        &self,
        (table, now): (&str, &Schema),
        earlier: &TableRequest,
        is_logged: bool,
        notices: &Notices,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let saved = KnownColumns::saved(earlier);
        let before: Vec<&str> = match earlier.previous() {
            _ if !saved.is_empty() => saved.names.iter().map(String::as_str).collect(),
            Some(stored) => names(stored).collect(),
            None => return Ok(()),
        };
        let is_hidden = |name: &str| self.hiding(table, name).is_some();
        let Some(new) = names(now).find(|it| !before.contains(it) && !is_hidden(it)) else {
            return Ok(());
        };
        let may_have_excluded = is_logged
            && earlier.declared().is_none()
            && earlier.state::<IgnoredAny>()?.is_none()
            && self.0.iter().any(|rule| rule.hiding == Hiding::Exclude && rule.reaches(table));
        let fault = match before.iter().find(|it| now.column(it).is_none() && is_hidden(it)) {
            Some(gone) => format!("the hidden column `{gone}` is gone, and may be the new `{new}`"),
            None if may_have_excluded => format!("an excluded column may be the new `{new}`"),
            None => {
                notices.say(format_args!(
                    "table `{table}` has the new column `{new}`, which no rule hides"
                ));
                return Ok(());
            }
        };
        Err(Error::config(format!("{fault}, which no rule hides")).hint(format!(
            "give it a rule, or take it as it is with `run FUNCTION --full --table {table}` or \
             `sync --reread {table}`"
        )))
    }

    /// Fails for a name that no table has, since the column may only have been renamed. A pattern
    /// that matches nothing gets a notice. A table whose columns aren't known excuses its own rules.
    pub fn refuse_unused(
        &self,
        tables: &[(&str, Option<Schema>)],
        notices: &Notices,
    ) -> Result<()> {
        let columns = tables.iter().flat_map(|(table, schema)| {
            schema.iter().flat_map(Schema::columns).map(move |column| (*table, column.name()))
        });
        for rule in &self.0 {
            let name = rule.column();
            let mut unknown = tables.iter().filter(|(_, schema)| schema.is_none());
            if columns.clone().any(|(table, column)| rule.matches(table, column))
                || !rule.reaches("") && unknown.any(|(table, _)| rule.reaches(table))
            {
                continue;
            }
            if name.contains('*') {
                notices.say(format_args!("{rule} matches no column"));
                continue;
            }
            let all: BTreeSet<_> = columns.clone().map(|(_, column)| column).collect();
            let hint = match nearest(name, all.into_iter().filter(|it| *it != name)) {
                Some(near) => Cow::from(format!("did you mean `{near}`?")),
                None => {
                    "if the column was renamed, give its new name, and else remove the rule".into()
                }
            };
            return Err(Error::config(format!("{rule} matches no column")).hint(hint));
        }
        Ok(())
    }
}

fn names(schema: &Schema) -> impl Iterator<Item = &str> {
    schema.columns().iter().map(Column::name)
}
