//! Which tables and queries the options pick, and what each is called.

use indexmap::IndexMap;
use itertools::Itertools;
use tablecast_core::{Error, Notices, Result, internal::nearest};

use super::{Catalog, Listing, SourceOptions};
use crate::{Identifier, TableName};

/// Tablecast's own tables, in a target or a catalog, are nobody's data.
const OURS: [&str; 2] = ["_tablecast_*", "tablecast_*"];

/// Where a table's rows come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Origin {
    Table(TableName),
    Query(String),
}

/// What a read takes, in order, by the names that the source gives.
pub(super) type Selection = IndexMap<String, Origin>;

impl Origin {
    pub(super) fn table(&self) -> Option<&TableName> {
        match self {
            Self::Table(table) => Some(table),
            Self::Query(_) => None,
        }
    }

    pub(super) fn description(&self) -> String {
        self.table().map_or_else(|| "a query".to_owned(), |it| format!("`{}`", it.unquoted()))
    }
}

/// The tables of a selection, without its queries.
pub(super) fn tables(selection: &Selection) -> Vec<TableName> {
    selection.values().filter_map(Origin::table).cloned().collect()
}

/// Applies `select`, `exclude` and the queries to a catalog.
pub(super) fn select(
    options: &SourceOptions,
    catalog: &Catalog,
    notices: &Notices,
) -> Result<Selection> {
    let mut patterns = options.select.iter().map(String::as_str).collect_vec();
    if patterns.is_empty() && options.all_queries().next().is_none() {
        patterns.push("*");
    }
    let mut origins = Vec::new();
    for &pattern in &patterns {
        let tables = if pattern.contains('*') {
            matching(pattern, &options.exclude, catalog)
        } else {
            vec![named(pattern, catalog)?]
        };
        if tables.is_empty() {
            notices.say(format_args!("`{pattern}` matches no table"));
        }
        origins
            .extend(tables.into_iter().map(|it| (it.name.unquoted(), Origin::Table(it.clone()))));
    }
    origins.extend(options.all_queries().map(|(name, sql)| (name, Origin::Query(sql.to_owned()))));

    let mut selection = Selection::new();
    for (name, origin) in origins {
        let first = selection.entry(name.to_owned()).or_insert_with(|| origin.clone());
        if *first != origin {
            let (first, second) = (first.description(), origin.description());
            return Err(Error::config(format!("{first} and {second} would both be `{name}`"))
                .hint("`exclude` one of them, or read it by a query with another name"));
        }
    }
    if selection.is_empty() {
        let here = catalog
            .current_schema
            .iter()
            .map(|it| format!("`*` is every table of `{}`; ", it.unquoted()));
        return Err(Error::config(format!("no table matches `{}`", patterns.join("`, `"))).hint(
            String::from_iter(here)
                + "check the database in the URL; a view is only read by its name",
        ));
    }
    if let Some(stray) = options.table.keys().find(|name| !selection.contains_key(*name)) {
        let error = Error::config(format!("there are options for `{stray}`, which is not read"));
        return Err(suggesting(error, nearest(stray, selection.keys()), "add it to `select`"));
    }
    Ok(selection)
}

fn matching<'a>(pattern: &str, exclude: &[String], catalog: &'a Catalog) -> Vec<&'a TableName> {
    let is_wanted = |table: &&TableName| {
        (pattern.contains('.') || table.schema == catalog.current_schema)
            && matches(pattern, table)
            && !exclude.iter().map(String::as_str).chain(OURS).any(|it| matches(it, table))
    };
    let listed = catalog.tables.iter().filter(|(_, listing)| *listing == Listing::Listed);
    listed.map(|(table, _)| table).filter(is_wanted).sorted().collect()
}

fn named<'a>(name: &str, catalog: &'a Catalog) -> Result<&'a TableName> {
    let tables = || catalog.tables.iter().map(|(table, _)| table);
    let is_current = |table: &TableName| table.schema == catalog.current_schema;
    let found = tables().find(|table| is_current(table) && table.name.unquoted() == name);
    found.or_else(|| tables().find(|table| table.unquoted() == name)).ok_or_else(|| {
        let spelling = |table: &TableName| {
            if is_current(table) && !name.contains('.') {
                table.name.unquoted().to_owned()
            } else {
                table.unquoted()
            }
        };
        let elsewhere = tables().find(|table| table.name.unquoted() == name).map(spelling);
        let near = elsewhere.or_else(|| nearest(name, tables().map(spelling)));
        let error = Error::config(format!("the database has no table `{name}`"));
        suggesting(error, near, "check the name, and the database in the URL")
    })
}

fn suggesting(error: Error, near: Option<impl AsRef<str>>, otherwise: &str) -> Error {
    match near {
        Some(near) => error.hint(format_args!("did you mean `{}`?", near.as_ref())),
        None => error.hint(otherwise),
    }
}

/// A pattern with no schema matches in every schema.
fn matches(pattern: &str, table: &TableName) -> bool {
    let (schema, name) = pattern.split_once('.').unwrap_or(("*", pattern));
    fits(schema, table.schema.as_ref().map_or("", Identifier::unquoted))
        && fits(name, table.name.unquoted())
}

/// Only `*` is special, since a name may hold any of a glob's other characters.
fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (Some(first), Some(last)) = (pieces.next(), pieces.next_back()) else {
        return pattern == name;
    };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|it| pieces.try_fold(it, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in [("*", "a"), ("a*", "a"), ("a*c*e", "abcde"), ("[a]?", "[a]?")] {
            assert!(fits(pattern, name), "{pattern}");
        }
        for (pattern, name) in [("a", "ab"), ("a*a", "a"), ("*b*b*", "abc"), ("a?", "ab")] {
            assert!(!fits(pattern, name), "{pattern}");
        }
    }
}
