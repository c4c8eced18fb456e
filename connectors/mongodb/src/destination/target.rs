//! What a collection holds, and what a delivery is to do to it.

use itertools::Itertools;
use mongodb::bson::{Bson, Document, doc};
use tablecast_core::{
    Column, ColumnType, Content, Delivery, Error, Mode, Result, Schema, TableDelivery,
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    claim::moved_on,
    writes::{Change, Layout, Verb},
};
use crate::{
    catalog::{self, Collection, Kind, OWN_PREFIX, is_reserved},
    record::{Contents, Delivered, RECORDS, Record},
    server::Server,
    values::{Form, ID},
};

/// A target as it is.
pub(super) struct Found {
    pub name: String,
    pub collection: Option<Collection>,
    pub record: Record,
    /// As much of the record as still holds.
    pub contents: Contents,
    /// The collections that swaps have begun to fill for it.
    pub stages: Vec<String>,
}

impl Found {
    pub async fn all(server: &Server, names: &[&str]) -> Result<Vec<Self>> {
        // In this order, a swap that a record announces is listed either as a stage or as made.
        let records: Vec<Record> = server.all(Record::find(names)).await?;
        let catalog = catalog::list(server).await?;
        let mut all = Vec::new();
        for &name in names {
            if is_reserved(name) || name.contains(['$', '\0']) || name.starts_with('.') {
                return Err(Error::config(format!("`{name}` can't be a collection's name"))
                    .hint("give the table another"));
            }
            let record = records.iter().find(|it| it.target == name).cloned().unwrap_or_default();
            let collection = catalog.get(name).cloned();
            let contents = match &collection {
                Some(collection) => contents(server, collection, &record).await?,
                None => Contents::default(),
            };
            let prefix = stage_prefix(name);
            let stages = catalog.keys().filter(|it| it.starts_with(&prefix)).cloned().collect();
            all.push(Self { name: name.to_owned(), collection, record, contents, stages });
        }
        Ok(all)
    }
}

/// What the names of a target's stages start with.
pub(super) fn stage_prefix(target: &str) -> String {
    format!("{OWN_PREFIX}stage_{:016x}_", xxh3_64(target.as_bytes()))
}

/// A target that was emptied or replaced is loaded afresh. Not so in an `append`: its reader may
/// have taken the documents, and those that came back from a dump would be doubled.
async fn contents(server: &Server, collection: &Collection, record: &Record) -> Result<Contents> {
    let has_documents = server.has_any(&collection.name, doc! {}).await?;
    let (mut contents, is_intact) = match record.of(collection)? {
        Some(contents) => {
            let was_emptied = contents.has_documents && !has_documents;
            (contents, !was_emptied)
        }
        None if has_documents => {
            let last = record.current()?.unwrap_or_default();
            if record.is_in_doubt() && last.tables.values().any(|it| it.mode == Mode::Append) {
                return Err(Error::config("it was replaced while a delivery's end was unknown")
                    .table(&collection.name)
                    .hint(format!("drop it, or delete its document in `{RECORDS}`")));
            }
            (Contents { is_shared: true, ..last }, false)
        }
        None => (Contents::default(), false),
    };
    contents.tables.retain(|_, it| is_intact || it.mode == Mode::Append);
    let is_shared = has_documents && (contents.is_shared || !contents.has_documents);
    Ok(Contents { has_documents, is_shared, ..contents })
}

/// A target with what is to be written to it.
pub(super) struct Target {
    pub found: Found,
    pub mode: Mode,
    /// Whether its documents go first.
    pub is_cleared: bool,
    pub changes: Vec<Change>,
    /// For a mirror, the change that fills an empty collection.
    pub whole: Option<Change>,
    /// What it then holds, but for its identity.
    pub after: Contents,
}

impl Target {
    pub async fn new(
        server: &Server,
        found: Found,
        delivery: &Delivery,
        truncate_times: bool,
    ) -> Result<Self> {
        let (mode, after) = (delivery.mode(), found.contents.clone());
        let tables = delivery.tables().iter().filter(|it| it.name() == found.name).collect_vec();
        if mode != Mode::Append && tables.len() > 1 {
            let names = tables.iter().map(|it| it.table()).join("` and `");
            return Err(Error::config(format!("`{names}` would both be written to it"))
                .hint("only the mode `append` takes several tables to one collection"));
        }
        let mut target =
            Self { found, mode, is_cleared: false, changes: Vec::new(), whole: None, after };
        for table in tables {
            let last = target.found.contents.tables.get(table.table()).cloned();
            if last.as_ref().map(|it| it.version) != table.held() {
                return Err(moved_on());
            }
            let layout = Layout::new(table, mode, truncate_times)?;
            target.require_writable(&layout.schema)?;
            match (mode, table.content()) {
                (Mode::Mirror, _) => target.mirror(table, &layout, last, delivery.adopts())?,
                (Mode::Upsert, _) => target.upsert(server, table, &layout, last).await?,
                (Mode::Append, Content::Added(rows)) => {
                    target.changes.push(layout.change(Verb::Insert, rows));
                    target.after.has_documents |= rows.count() > 0;
                }
                _ => return Err(Error::bug(format!("MongoDB can't take this in mode `{mode}`"))),
            }
            let delivered = Delivered { version: table.version(), mode, schema: layout.schema };
            target.after.tables.insert(table.table().clone(), delivered);
        }
        Ok(target)
    }

    /// What a plan says of it.
    pub fn sentence(&self) -> Option<String> {
        let name = &self.found.name;
        match self.found.collection {
            None => Some(format!("create collection `{name}`")),
            Some(_) => self.is_cleared.then(|| format!("replace the documents of `{name}`")),
        }
    }

    fn require_writable(&self, schema: &Schema) -> Result<()> {
        let fault = match &self.found.collection {
            Some(it) if it.kind != Kind::Collection => "it is a view or a time series",
            Some(it) if it.is_capped() => "it is capped, so it would drop documents",
            Some(it) if it.options.contains_key("collation") && !schema.key().is_empty() => {
                "it has a collation, which may take two keys for one"
            }
            _ => return Ok(()),
        };
        Err(Error::config(fault).hint("drop it, or write to another collection"))
    }

    fn mirror(
        &mut self,
        table: &TableDelivery,
        layout: &Layout,
        last: Option<Delivered>,
        adopts: bool,
    ) -> Result<()> {
        let Contents { has_documents, is_shared, ref tables, .. } = self.found.contents;
        let last = last.filter(|it| it.mode == Mode::Mirror && tables.len() == 1 && !is_shared);
        if has_documents && last.is_none() && !adopts {
            return Err(Error::config("it has documents that no mirror of this table wrote")
                .hint("choose another target, or set `adopt = true` (`--adopt`) to replace them"));
        }
        let whole = layout.change(Verb::Insert, table.rows());
        let has_same_columns = last.is_some_and(|it| it.schema == layout.schema);
        self.changes = match table.content() {
            Content::Added(rows) if has_same_columns => vec![layout.change(Verb::Insert, rows)],
            Content::Changes { inserted, updated, deleted } if has_same_columns => vec![
                layout.change(Verb::Delete, deleted),
                layout.change(Verb::Replace, updated),
                layout.change(Verb::Replace, inserted),
            ],
            _ => {
                self.is_cleared = has_documents;
                vec![whole.clone()]
            }
        };
        self.whole = Some(whole);
        self.after = Contents { has_documents: table.rows().count() > 0, ..Contents::default() };
        Ok(())
    }

    async fn upsert(
        &mut self,
        server: &Server,
        table: &TableDelivery,
        layout: &Layout,
        last: Option<Delivered>,
    ) -> Result<()> {
        let (schema, has_documents) = (&layout.schema, self.found.contents.has_documents);
        if let Some(column) = respelled_key(schema) {
            return Err(Error::config("MongoDB would take two spellings of this key for two keys")
                .column(column.name())
                .hint("use the mode `mirror`, or cast the column to text"));
        }
        let has_other_ids = match last.as_ref().filter(|it| it.schema.key() == schema.key()) {
            Some(last) => {
                !key_forms(&last.schema).zip(key_forms(schema)).all(|(a, b)| a.compares_with(b))
            }
            None if schema.key() == [ID] => false,
            None => server.has_any(&self.found.name, with_other_id(schema)).await?,
        };
        if has_documents && has_other_ids {
            return Err(Error::config(
                "it has documents whose `_id` isn't made of this table's key",
            )
            .hint("an upsert would double them: drop it, or write to another collection"));
        }
        let has_same_columns = last.is_some_and(|it| it.schema == *schema);
        self.changes = match table.content() {
            _ if !has_documents => vec![layout.change(Verb::Insert, table.rows())],
            Content::Changes { inserted, updated, .. } if has_same_columns => {
                vec![layout.change(Verb::Merge, updated), layout.change(Verb::Merge, inserted)]
            }
            _ => vec![layout.change(Verb::Merge, table.rows())],
        };
        self.after.has_documents |= table.rows().count() > 0;
        Ok(())
    }
}

fn key_forms(schema: &Schema) -> impl Iterator<Item = Form> {
    schema.key_indices().into_iter().map(|at| Form::of(&schema.columns()[at]))
}

/// A column of the key whose equal values may differ as `_id`s, as `P1D` and `PT24H` do. MongoDB
/// compares numbers by value, and a `char(n)` is always padded alike.
fn respelled_key(schema: &Schema) -> Option<&Column> {
    schema.key_indices().into_iter().map(|at| &schema.columns()[at]).find(|it| {
        it.has_many_spellings() && !Form::of(it).is_number() && *it.ty() != ColumnType::Text
    })
}

/// Matches the documents whose `_id` isn't what [`Layout`] would make of their key.
fn with_other_id(schema: &Schema) -> Document {
    let field = |name: &String| doc! { "$getField": { "$literal": name } };
    let id = match schema.key() {
        [only] => field(only),
        several => {
            let pair = |name| doc! { "k": { "$literal": name }, "v": { "$ifNull": [field(name), Bson::Null] } };
            doc! { "$arrayToObject": [several.iter().map(pair).collect_vec()] }
        }
    };
    doc! { "$expr": { "$ne": ["$_id", id] } }
}
