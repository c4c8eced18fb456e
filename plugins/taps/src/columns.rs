//! The columns that a stream's JSON Schemas give, and whether a record fits them.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use indexmap::IndexMap;
use serde_json::Value;
use tablecast_core::{
    Column, ColumnType, Error, Result, Schema, TableRequest, Unit, internal::json::Node,
};

/// The fields whose value says that a record is deleted.
const DELETED_AT: [&str; 2] = ["_sdc_deleted_at", "_ab_cdc_deleted_at"];

/// How many columns a stream may have before those that its schema doesn't list are refused.
const MAX_COLUMNS: usize = 4096;

const DECIMAL: ColumnType = ColumnType::WideDecimal(None);

/// A record's fields, each with its value as JSON.
pub(crate) type Fields<'a> = Vec<(Cow<'a, str>, &'a str)>;

pub(crate) struct Columns {
    /// Those that hold every record so far.
    all: IndexMap<String, ColumnType>,
    /// The fields of the latest schema.
    listed: HashMap<String, ColumnType>,
    /// Whether that allows others too.
    is_open: bool,
    /// The user's types, which override the program's.
    pinned: HashMap<String, ColumnType>,
    previous: Vec<Column>,
}

impl Columns {
    pub fn new(schema: &Value, known: &TableRequest) -> Self {
        let declared = known.declared().into_iter().flat_map(Schema::columns);
        let declared = declared.map(|it| (it.name().to_owned(), it.ty().clone()));
        // The store makes a nested value from its JSON.
        let flat = |ty: ColumnType| if ty.is_nested() { ColumnType::Json } else { ty };
        let pinned =
            declared.chain(known.column_types().clone()).map(|(name, ty)| (name, flat(ty)));
        let mut columns = Self {
            all: IndexMap::new(),
            listed: HashMap::new(),
            is_open: false,
            pinned: pinned.collect(),
            previous: known.previous().map(|it| it.columns().to_vec()).unwrap_or_default(),
        };
        columns.replace(schema);
        columns
    }

    /// Takes a new schema before any record has come.
    pub fn replace(&mut self, schema: &Value) {
        self.all.clear();
        self.widen(schema);
    }

    /// Takes a new schema for the records that follow.
    pub fn widen(&mut self, schema: &Value) {
        self.listed.clear();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let ty = type_of(field).unwrap_or(ColumnType::Json);
            self.add(name, &ty);
            self.listed.insert(name.clone(), ty);
        }
        self.is_open = match &schema["additionalProperties"] {
            Value::Null => self.listed.is_empty() || schema["patternProperties"].is_object(),
            others => *others != false,
        };
    }

    fn add(&mut self, name: &str, ty: &ColumnType) {
        match self.all.get_mut(name) {
            Some(known) => *known = join(known, ty),
            None => drop(self.all.insert(name.to_owned(), ty.clone())),
        }
    }

    /// Fails unless each field has a column, and is the sort of value that its schema says.
    pub fn admit(&mut self, fields: &Fields) -> Result<()> {
        let mut seen = HashSet::with_capacity(fields.len());
        for (name, value) in fields {
            let admitted = match seen.insert(name) {
                true => self.admit_one(name, value),
                false => Err(Error::data("the record has this field twice")),
            };
            admitted.map_err(|error| error.column(name))?;
        }
        Ok(())
    }

    fn admit_one(&mut self, name: &str, value: &str) -> Result<()> {
        let is_pinned = self.pinned.contains_key(name);
        let fault = match self.listed.get(name) {
            Some(ty) if is_pinned || holds(ty, value) => return Ok(()),
            Some(ty) => format!("the stream's schema says {ty}, and the value is `{value:.200}`"),
            None if DELETED_AT.contains(&name) => return Ok(()),
            None if self.all.len() >= MAX_COLUMNS && !self.all.contains_key(name) => {
                return Err(Error::data(format!("the records have over {MAX_COLUMNS} fields")));
            }
            None if is_pinned || self.is_open => {
                self.add(name, &ColumnType::Json);
                return Ok(());
            }
            None => "the stream's schema has no such field".to_owned(),
        };
        Err(Error::data(fault).hint(PIN_HINT))
    }

    /// `None` if nothing tells of any column.
    pub fn schema(&self, key: &[String]) -> Result<Option<Schema>> {
        let mut all = self.all.clone();
        // A field that no schema lists may just be missing from this run's records.
        for column in &self.previous {
            if self.is_open || self.pinned.contains_key(column.name()) {
                all.entry(column.name().to_owned()).or_insert(ColumnType::Json);
            }
        }
        if all.is_empty() {
            return Ok(None);
        }
        let column = |(name, ty): (String, ColumnType)| {
            let ty = self.pinned.get(&name).cloned().unwrap_or(ty);
            Column::new(name, ty)
        };
        Schema::new(all.into_iter().map(column))?.with_key(key).map(Some)
    }

    /// Whether its records may be deletes.
    pub fn has_deletes(&self) -> bool {
        DELETED_AT.iter().any(|name| self.all.contains_key(*name))
    }
}

pub(crate) const PIN_HINT: &str = "in a project file, give the column a type that holds it, such as `column.NAME.type = \"json\"` \
     in its table, or `\"timestamp\"` for a time with no zone";

pub(crate) fn fields(record: &str) -> Result<Fields<'_>> {
    match Node::open(record)? {
        Node::Object(fields) => Ok(fields),
        _ => Err(Error::data("the record is not a JSON object")),
    }
}

pub(crate) fn is_deleted(fields: &Fields) -> bool {
    fields
        .iter()
        .any(|(name, value)| DELETED_AT.contains(&&**name) && !matches!(*value, "null" | "\"\""))
}

/// Whether a value is of the sort that a schema of this type asks for.
fn holds(ty: &ColumnType, value: &str) -> bool {
    match (value.as_bytes().first(), ty) {
        (Some(b'n'), _) | (_, ColumnType::Json) => true,
        (Some(b't' | b'f'), _) => *ty == ColumnType::Boolean,
        (Some(b'"'), _) => is_string(ty) || *ty == DECIMAL,
        (Some(b'{' | b'['), _) => false,
        _ => matches!(*ty, ColumnType::Int64 | DECIMAL),
    }
}

fn is_string(ty: &ColumnType) -> bool {
    !matches!(*ty, ColumnType::Boolean | ColumnType::Int64 | DECIMAL | ColumnType::Json)
}

/// The type that holds the values of both.
fn join(one: &ColumnType, other: &ColumnType) -> ColumnType {
    let both_strings = (is_string(one) && is_string(other)).then_some(ColumnType::Text);
    one.widest(other).or(both_strings).unwrap_or(ColumnType::Json)
}

/// `None` for a field that is always `null`.
fn type_of(field: &Value) -> Option<ColumnType> {
    let variants = field["anyOf"].as_array().or(field["oneOf"].as_array());
    let types: Vec<_> = match (&field["type"], variants) {
        (Value::Array(names), _) => names.iter().filter_map(|it| named(it, field)).collect(),
        (Value::Null, Some(variants)) => variants.iter().filter_map(type_of).collect(),
        (name, _) => Vec::from_iter(named(name, field)),
    };
    types.into_iter().reduce(|one, other| join(&one, &other))
}

fn named(name: &Value, field: &Value) -> Option<ColumnType> {
    let text = |key: &str| field[key].as_str().unwrap_or_default();
    let is_wide = || field["maximum"].is_number() && !field["maximum"].is_i64();
    Some(match (name.as_str().unwrap_or_default(), text("format"), text("airbyte_type")) {
        ("null", ..) => return None,
        ("boolean", ..) => ColumnType::Boolean,
        ("integer", _, "big_integer") => DECIMAL,
        ("integer", ..) if is_wide() => DECIMAL,
        ("integer", ..) | ("number", _, "integer") => ColumnType::Int64,
        ("number", ..) => DECIMAL,
        ("string", "singer.decimal", _) | ("string", _, "big_integer" | "big_number") => DECIMAL,
        ("string", "date", _) => ColumnType::Date,
        ("string", _, "timestamp_without_timezone") => ColumnType::Timestamp(Unit::Micro),
        ("string", "date-time", _) => ColumnType::Instant(Unit::Micro),
        ("string", _, "time_without_timezone") => ColumnType::Time(Unit::Micro),
        ("string", _, "time_with_timezone") => ColumnType::TimeWithZone,
        ("string", "uuid", _) => ColumnType::Uuid,
        ("string", ..) => ColumnType::Text,
        _ => ColumnType::Json,
    })
}
