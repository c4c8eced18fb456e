//! Makes the objects within a JSON row into columns.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    sync::{PoisonError, RwLock},
};

use itertools::Itertools;

use super::TableRequest;
use crate::{ColumnType, Error, Result, Schema, types::json::Node};

const SEPARATOR: &str = "__";
const MAX_NAME_BYTES: usize = 1024;
const MAX_NAMES: usize = 20_000;

/// Flattens the rows of one table, so that `{"a": {"b": 1}}` has the column `a__b`.
///
/// Values stay as they are written. An array stays whole, and so does the value of a column that
/// is declared as `json` or as a nested type. An empty object is `null`.
///
/// It remembers which keys gave each name. If others give that name too, in any row, that is an
/// error of kind [`Config`](crate::ErrorKind::Config).
#[derive(Debug)]
pub struct Flattener {
    declared: BTreeMap<String, ColumnType>,
    /// Each name, and where its keys begin in it. That isn't known of one that no row has had yet.
    names: RwLock<BTreeMap<String, Option<Vec<usize>>>>,
}

type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

impl Flattener {
    /// For a table of which this is known.
    pub fn new(table: &TableRequest) -> Self {
        let columns = |schema: Option<&Schema>| {
            let columns = schema.map(Schema::columns).unwrap_or_default().iter();
            columns.map(|it| (it.name().to_owned(), it.ty().clone())).collect_vec()
        };
        let mut declared = table.column_types().clone();
        declared.extend(columns(table.declared()));
        let known = columns(table.previous()).into_iter().chain(declared.clone());
        Self { names: RwLock::new(known.map(|(name, _)| (name, None)).collect()), declared }
    }

    /// Turns a row's keys and the JSON text of their values into its columns and theirs.
    pub fn flatten<'a>(
        &self,
        row: impl IntoIterator<Item = (Cow<'a, str>, &'a str)>,
    ) -> Result<Vec<(Cow<'a, str>, &'a str)>> {
        let mut flat = Vec::new();
        for (key, value) in row {
            self.add(key, &mut Vec::new(), value, &mut flat)?;
        }
        Ok(flat)
    }

    /// Whether a name is that of an object whose members are columns. If it has no value but
    /// `null`, it then needs no column of its own.
    pub fn is_object(&self, name: &str) -> bool {
        let prefix = format!("{name}{SEPARATOR}");
        let names = self.names.read().unwrap_or_else(PoisonError::into_inner);
        let next = names.range(prefix.clone()..).next();
        !self.declared.contains_key(name) && next.is_some_and(|it| it.0.starts_with(&prefix))
    }

    /// `starts` has the place in `name` of each key after the first.
    fn add<'a>(
        &self,
        name: Cow<'a, str>,
        starts: &mut Vec<usize>,
        mut value: &'a str,
        flat: &mut Members<'a>,
    ) -> Result<()> {
        if name.len() > MAX_NAME_BYTES {
            return Err(too_much(format!("a name of more than {MAX_NAME_BYTES} bytes")));
        }
        let stays_whole = |ty: &ColumnType| *ty == ColumnType::Json || ty.is_nested();
        if value.starts_with('{')
            && !self.declared.get(&*name).is_some_and(stays_whole)
            && let Node::Object(members) = Node::open_at(value, starts.len())?
        {
            if !members.is_empty() {
                return self.add_members(&name, starts, members, flat);
            }
            value = "null";
        }
        self.claim(&name, starts)?;
        flat.push((name, value));
        Ok(())
    }

    fn add_members<'a>(
        &self,
        object: &str,
        starts: &mut Vec<usize>,
        members: Members<'a>,
        flat: &mut Members<'a>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        starts.push(object.len() + SEPARATOR.len());
        for (key, value) in &members {
            let name = [object, SEPARATOR, key].concat();
            if !seen.insert(key) {
                return Err(Error::data("the object has this key twice").column(name));
            }
            self.add(name.into(), starts, value, flat)?;
        }
        starts.pop();
        Ok(())
    }

    fn claim(&self, name: &str, starts: &[usize]) -> Result<()> {
        let names = self.names.read().unwrap_or_else(PoisonError::into_inner);
        if names.get(name).is_some_and(|known| known.as_deref() == Some(starts)) {
            return Ok(());
        }
        drop(names);
        let mut names = self.names.write().unwrap_or_else(PoisonError::into_inner);
        if names.len() >= MAX_NAMES && !names.contains_key(name) {
            return Err(too_much(format!("more than {MAX_NAMES} columns")));
        }
        let first = names.entry(name.to_owned()).or_default().get_or_insert_with(|| starts.into());
        if first == starts {
            return Ok(());
        }
        let paths = [path(name, first), path(name, starts)].into_iter().sorted().join("` and `");
        Err(Error::config(format!("`flatten` would make one column of `{paths}`"))
            .column(name)
            .hint(KEEP_WHOLE))
    }
}

const KEEP_WHOLE: &str = "give an object's column the type `json`, which keeps it whole";

fn too_much(what: String) -> Error {
    Error::config(format!("`flatten` would make {what}")).hint(KEEP_WHOLE)
}

/// The keys that gave a name, with dots between them.
fn path(name: &str, starts: &[usize]) -> String {
    let ends = starts.iter().map(|start| start - SEPARATOR.len()).chain([name.len()]);
    [0].iter().chain(starts).zip(ends).map(|(&start, end)| &name[start..end]).join(".")
}
