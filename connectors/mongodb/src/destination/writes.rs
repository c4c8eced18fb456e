//! Rows as documents, and those as the statements of write commands.

use async_stream::try_stream;
use futures::{Stream, TryStreamExt};
use mongodb::{
    ClientSession,
    bson::{
        RawArrayBuf, RawBsonRef, RawDocumentBuf,
        raw::{CString, cstr},
        rawdoc,
    },
};
use tablecast_core::{
    BATCH_BYTES, BATCH_ROWS, Error, Loss, Mode, Notices, Result, Rows, Schema, TableDelivery,
    arrow::array::RecordBatch,
};

use crate::{
    server::{Server, majority},
    values::{ID, encode},
};

const MAX_DOCUMENT_BYTES: usize = 16 << 20;

/// How many rows are encoded at once.
const ROWS_AT_ONCE: usize = 1024;

/// How a table's rows become documents: a field for each column, and the key as `_id`.
#[derive(Clone)]
pub(super) struct Layout {
    /// With no key, the server makes up each `_id`.
    pub schema: Schema,
    target: String,
    names: Vec<CString>,
    truncate_times: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Insert,
    /// Inserts, or replaces the document.
    Replace,
    /// Inserts, or sets our fields and keeps the others.
    Merge,
    Delete,
}

/// One thing to do with some rows.
#[derive(Clone)]
pub(super) struct Change {
    layout: Layout,
    verb: Verb,
    pub rows: Rows,
}

/// The statements of one command.
pub(super) struct Write {
    verb: Verb,
    statements: RawArrayBuf,
    /// How many rows of its change come before it.
    before: u64,
    losses: Vec<(Loss, u64)>,
}

/// When a write counts as made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Commit {
    WithTransaction,
    AtOnce,
}

impl Layout {
    pub fn new(table: &TableDelivery, mode: Mode, truncate_times: bool) -> Result<Self> {
        let key = if mode == Mode::Append { &[] } else { table.schema().key() };
        let schema = table.schema().clone().with_key(key)?;
        if schema.column(ID).is_some() && !key.is_empty() && key != [ID] {
            return Err(Error::config("the key becomes `_id`, and another column has that name")
                .column(ID)
                .hint("rename the column, or make it the key"));
        }
        let name = |name: &str| CString::try_from(name).map_err(|it| Error::from(it).column(name));
        let names = schema.columns().iter().map(|it| name(it.name())).collect::<Result<_>>()?;
        Ok(Self { schema, target: table.name().to_owned(), names, truncate_times })
    }

    pub fn change(&self, verb: Verb, rows: &Rows) -> Change {
        Change { layout: self.clone(), verb, rows: rows.clone() }
    }

    /// The documents of some rows, or just their `_id`s. An error's row is within the batch.
    fn documents(
        &self,
        batch: &RecordBatch,
        only_id: bool,
        losses: &mut Vec<(Loss, u64)>,
    ) -> Result<Vec<RawDocumentBuf>> {
        let (key, mut columns) = (self.schema.key_indices(), Vec::new());
        for (at, column) in self.schema.columns().iter().enumerate() {
            let (is_key, mut truncated) = (key.contains(&at), 0);
            let counter = (self.truncate_times && !is_key).then_some(&mut truncated);
            columns.push(match is_key || !only_id {
                true => encode(batch.column(at), column, counter)?,
                false => Vec::new(),
            });
            if truncated > 0 {
                let loss = Loss::new(&self.target, column.name(), "were cut to milliseconds");
                losses.push((loss, truncated));
            }
        }
        let fields = (0..columns.len()).filter(|&at| !only_id && self.names[at].as_str() != ID);
        let id = self.schema.index_of(ID).map_or(key, |at| vec![at]);
        let document = |row: usize| {
            let field = |at: usize| (&self.names[at], columns[at][row].as_raw_bson_ref());
            let mut document = RawDocumentBuf::new();
            match *id {
                [] => {}
                [only] => document.append(cstr!("_id"), field(only).1),
                _ => {
                    let parts: RawDocumentBuf = id.iter().copied().map(field).collect();
                    document.append(cstr!("_id"), parts);
                }
            }
            fields.clone().map(field).for_each(|(name, value)| document.append(name, value));
            if document.as_bytes().len() > MAX_DOCUMENT_BYTES {
                return Err(Error::data("the row is over the 16 MB that a document may have")
                    .row(row as u64 + 1));
            }
            Ok(document)
        };
        (0..batch.num_rows()).map(document).collect()
    }
}

impl Verb {
    /// A pipeline takes any field's name, where a replacement or `$set` gives `$` and `.` meanings.
    fn statement(self, document: RawDocumentBuf) -> Result<RawDocumentBuf> {
        if self == Self::Insert {
            return Ok(document);
        }
        let mut id = RawDocumentBuf::new();
        id.append(cstr!("$eq"), document.get(ID)?.unwrap_or(RawBsonRef::Null));
        let new = match self {
            Self::Merge => rawdoc! { "$mergeObjects": ["$$ROOT", { "$literal": document }] },
            Self::Replace => rawdoc! { "$literal": document },
            _ => return Ok(rawdoc! { "q": { "_id": id }, "limit": 1 }),
        };
        Ok(rawdoc! { "q": { "_id": id }, "u": [{ "$replaceWith": new }], "upsert": true })
    }
}

impl Change {
    /// Its commands, each of about the size of a batch or with one document.
    pub fn writes(&self) -> impl Stream<Item = Result<Write>> {
        try_stream! {
            let (mut batches, mut rows) = (self.rows.stream(), 0);
            let mut write = Write::new(self.verb, 0);
            while let Some(batch) = batches.try_next().await? {
                for start in (0..batch.num_rows()).step_by(ROWS_AT_ONCE) {
                    let some = batch.slice(start, ROWS_AT_ONCE.min(batch.num_rows() - start));
                    let only_id = self.verb == Verb::Delete;
                    let documents = self.layout.documents(&some, only_id, &mut write.losses);
                    for document in documents.map_err(|error| error.after_rows(rows))? {
                        let statement = self.verb.statement(document)?;
                        let is_full = write.bytes() + statement.as_bytes().len() > BATCH_BYTES
                            || rows - write.before == BATCH_ROWS as u64;
                        if is_full && rows > write.before {
                            yield std::mem::replace(&mut write, Write::new(self.verb, rows));
                        }
                        write.statements.push(statement);
                        rows += 1;
                    }
                }
            }
            if rows > write.before {
                yield write;
            }
        }
    }
}

impl Write {
    fn new(verb: Verb, before: u64) -> Self {
        Self { verb, statements: RawArrayBuf::new(), before, losses: Vec::new() }
    }

    /// Deletes every document.
    pub fn clear() -> Self {
        let mut write = Self::new(Verb::Delete, 0);
        write.statements.push(rawdoc! { "q": {}, "limit": 0 });
        write
    }

    pub fn bytes(&self) -> usize {
        self.statements.as_bytes().len()
    }

    pub async fn send(
        self,
        server: &Server,
        session: &mut ClientSession,
        collection: &str,
        commit: Commit,
        notices: &Notices,
    ) -> Result<()> {
        let Self { verb, statements, before, losses } = self;
        let mut command = match verb {
            Verb::Insert => rawdoc! { "insert": collection, "documents": statements },
            Verb::Replace | Verb::Merge => rawdoc! { "update": collection, "updates": statements },
            Verb::Delete => rawdoc! { "delete": collection, "deletes": statements },
        };
        if commit == Commit::AtOnce {
            command.append(cstr!("writeConcern"), RawDocumentBuf::try_from(majority())?);
        }
        let reply = server.send(session, command).await?;
        reply.check().map_err(|error| {
            match reply.write_errors.first().and_then(|it| it.index) {
                Some(index) => error.row(before + index + 1),
                None => error,
            }
        })?;
        losses.into_iter().for_each(|(loss, values)| notices.count(loss, values));
        Ok(())
    }
}
