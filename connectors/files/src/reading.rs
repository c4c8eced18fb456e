//! What the read of one table was asked for, and what it guessed.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use indexmap::IndexMap;
use serde_json::Value;
use tablecast_core::{Column, ColumnType, Flattener, Notices, ReadRequest, Schema, TableRequest};

use crate::{
    SourceOptions,
    file::File,
    text::{CHUNK_BYTES, Nulls},
    typing::{Spelling, is_number},
};

pub(crate) struct Reading {
    pub(crate) options: SourceOptions,
    pub(crate) quarantines: bool,
    /// Whether the rows join those that the table has, whose types must then go on holding.
    pub(crate) adds: bool,
    pub(crate) notices: Notices,
    /// How much text is parsed at a time.
    pub(crate) chunk_bytes: usize,
    /// For JSON, if its nested objects become columns.
    pub(crate) flattener: Option<Flattener>,
    declared: IndexMap<String, ColumnType>,
    pinned: BTreeMap<String, ColumnType>,
    previous: HashMap<String, ColumnType>,
    /// The value found for each option, or `None` where files or columns differ.
    found: Mutex<IndexMap<&'static str, Option<Value>>>,
}

impl Reading {
    pub(crate) fn new(options: SourceOptions, request: &ReadRequest, table: &TableRequest) -> Self {
        fn columns(schema: Option<&Schema>) -> impl Iterator<Item = (String, ColumnType)> {
            let columns = schema.map(Schema::columns).unwrap_or_default();
            columns.iter().map(|it| (it.name().to_owned(), it.ty().clone()))
        }
        Self {
            flattener: options.flatten.then(|| Flattener::new(table)),
            options,
            adds: false,
            quarantines: request.quarantines(),
            notices: request.notices().clone(),
            chunk_bytes: CHUNK_BYTES,
            declared: columns(table.declared()).collect(),
            pinned: table.column_types().clone(),
            previous: columns(table.previous()).collect(),
            found: Mutex::default(),
        }
    }

    pub(crate) fn declared(&self, column: &str) -> Option<&ColumnType> {
        self.declared.get(column).or(self.pinned.get(column))
    }

    pub(crate) fn declared_names(&self) -> impl Iterator<Item = &String> {
        self.declared.keys()
    }

    pub(crate) fn previous(&self, column: &str) -> Option<&ColumnType> {
        self.previous.get(column)
    }

    /// Whether a column is text, whatever its values.
    pub(crate) fn is_text(&self, column: &str) -> bool {
        self.declared(column).or(self.previous(column)) == Some(&ColumnType::Text)
    }

    /// Whether a column's type is declared, and the options say how its values are spelled.
    pub(crate) fn is_pinned(&self, column: &str) -> bool {
        self.declared(column).is_some_and(|ty| match is_number(ty) {
            true => self.options.decimal.is_some(),
            false => self.options.date_order.is_some() || !ty.arrow().is_temporal(),
        })
    }

    pub(crate) fn nulls(&self) -> Nulls<'_> {
        self.options.null.as_deref().map_or(Nulls::Usual, Nulls::Given)
    }

    pub(crate) fn short_years(&self) -> bool {
        self.options.date_order.is_some()
    }

    /// Records the value that an option would need to read the files as they were.
    pub(crate) fn find(&self, option: &'static str, value: impl Into<Value>) {
        let (mut found, value) =
            (self.found.lock().unwrap_or_else(PoisonError::into_inner), value.into());
        let entry = found.entry(option).or_insert_with(|| Some(value.clone()));
        entry.take_if(|earlier| *earlier != value);
    }

    /// Records such a value, and tells the user what was done.
    pub(crate) fn guess(
        &self,
        option: &'static str,
        value: impl Into<Value>,
        done: impl fmt::Display,
    ) {
        self.find(option, value);
        self.notices.say(format!("{done}; `{option}` overrides that"));
    }

    /// The options that would pin what was found.
    pub(crate) fn pins(&self) -> Vec<(&'static str, Value)> {
        let found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let pins = found.iter().filter_map(|(option, value)| Some((*option, value.clone()?)));
        pins.filter(|(_, value)| *value != 0).collect()
    }
}

/// A surveyed file, and what its rows are to become.
pub(crate) struct TypedFile {
    pub(crate) file: File,
    /// The survey's columns, with the types that the table gave them.
    pub(crate) schema: Schema,
    pub(crate) spellings: Vec<Spelling>,
    pub(crate) reading: Arc<Reading>,
}

impl TypedFile {
    pub(crate) fn columns(&self) -> impl Iterator<Item = (&Column, Spelling)> {
        self.schema.columns().iter().zip(self.spellings.iter().copied())
    }
}
