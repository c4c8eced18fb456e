//! The chosen collections at one moment, from which a run takes all its documents.

use std::collections::BTreeMap;

use futures::{TryStreamExt, future::try_join};
use itertools::Itertools;
use mongodb::bson::{Document, RawDocument, Timestamp, doc};
use tablecast_core::{Column, Error, ReadRequest, Result, Schema, TableRead};
use tokio::task::spawn_blocking;

use super::{
    options::{Chosen, SourceOptions},
    spool::{Block, Spool},
    survey::{Hints, Survey},
};
use crate::{
    catalog::{self, Collection, Kind},
    error::{Explain, UNAUTHORIZED, code},
    record::Record,
    server::{Hello, Server, collect, documents},
    values::{Decoder, SYSTEM},
};

pub(super) struct Snapshot<'a> {
    pub server: Server,
    pub hello: Hello,
    pub collections: Chosen,
    pub request: &'a ReadRequest,
    pub spool: Spool,
    /// `None` reads whatever is there.
    time: Option<Timestamp>,
    /// The tables that deliveries wrote collections from.
    delivered: BTreeMap<String, Schema>,
}

/// Documents that wait in the spool.
#[derive(Default)]
pub(super) struct Spooled {
    pub survey: Survey,
    pub blocks: Vec<Block>,
}

impl Spooled {
    pub fn add(&mut self, documents: &[&RawDocument], spool: &Spool) -> Result<()> {
        documents.iter().try_for_each(|document| self.survey.add(document))?;
        self.blocks.extend(spool.write(documents)?);
        Ok(())
    }
}

impl<'a> Snapshot<'a> {
    pub async fn take(
        server: Server,
        options: &SourceOptions,
        request: &'a ReadRequest,
    ) -> Result<Self> {
        // No snapshot covers the list, but one that is the same before and after is of that time.
        let collections = options.choose(&catalog::list(&server).await?, request)?;
        let hello = server.hello().await?;
        if collections != options.choose(&catalog::list(&server).await?, request)? {
            return Err(Error::transient("a collection was created or dropped as the read began"));
        }
        if hello.operation_time.is_none() && options.consistent != Some(false) {
            request.notices().say(
                "a standalone server has no snapshots, so a write during the read may be seen in part",
            );
        }
        let time = hello.operation_time.filter(|_| options.consistent != Some(false));
        let (spool, delivered) = (Spool::new(&request.scratch())?, BTreeMap::new());
        let mut snapshot = Self { server, hello, collections, request, spool, time, delivered };
        snapshot.delivered = snapshot.read_records().await?;
        Ok(snapshot)
    }

    async fn read_records(&self) -> Result<BTreeMap<String, Schema>> {
        let names = self.collections.keys().map(String::as_str).collect_vec();
        let records: Vec<Record> = match self.server.cursor(self.at(Record::find(&names))).await {
            Err(error) if code(&error) == Some(UNAUTHORIZED) => Vec::new(),
            cursor => collect(cursor.explain()?).await?,
        };
        let mut all = BTreeMap::new();
        for record in records {
            let collection = self.collections.get(&record.target).and_then(Option::as_ref);
            let contents = collection.map(|it| record.of(it)).transpose()?.flatten();
            let tables = contents.filter(|it| !it.is_shared).map(|it| it.tables);
            if let Ok(only) = tables.unwrap_or_default().into_values().exactly_one() {
                all.insert(record.target, without_foreign_types(&only.schema)?);
            }
        }
        Ok(all)
    }

    fn at(&self, mut find: Document) -> Document {
        if let Some(time) = self.time {
            find.insert("readConcern", doc! { "level": "snapshot", "atClusterTime": time });
        }
        find
    }

    /// Adds a collection's documents that match to those of `spooled`.
    pub async fn fetch(
        &self,
        name: &str,
        filter: Document,
        mut spooled: Spooled,
    ) -> Result<Spooled> {
        let find = self.at(doc! { "find": name, "filter": filter });
        let mut cursor = self.server.cursor(find).await.explain()?;
        let mut next = cursor.try_next().await.explain()?;
        while let Some(batch) = next {
            let spool = self.spool.clone();
            let adding =
                spawn_blocking(move || spooled.add(&documents(&batch)?, &spool).map(|()| spooled));
            let fetching = async { cursor.try_next().await.explain() };
            (spooled, next) = try_join(async { adding.await? }, fetching).await?;
        }
        Ok(spooled)
    }

    /// The columns for a collection's documents, given those of the last read.
    pub fn schema(
        &self,
        of: &Collection,
        survey: &Survey,
        last: Option<&Schema>,
    ) -> Result<Schema> {
        let request = self.request.table(&of.name);
        survey.schema(&Hints {
            request,
            previous: last.or(request.previous()),
            delivered: self.delivered.get(&of.name),
            has_key: of.kind == Kind::Collection,
        })
    }

    pub async fn read_whole(
        &self,
        collection: &Collection,
        last: Option<&Schema>,
    ) -> Result<TableRead> {
        let name = collection.name.clone();
        let Spooled { survey, blocks } = self.fetch(&name, doc! {}, Spooled::default()).await?;
        let schema = self.schema(collection, &survey, last)?;
        let rows = self.spool.rows(blocks, Decoder::new(schema.clone()));
        Ok(TableRead::new(&name, schema).with_rows(rows.map_err(move |it| it.table(&name))))
    }
}

/// Another database would put a type of its own into SQL, and a record is only a document.
fn without_foreign_types(schema: &Schema) -> Result<Schema> {
    let column = |it: &Column| {
        it.clone().with_native(it.native().filter(|native| native.system() == SYSTEM).cloned())
    };
    Schema::new(schema.columns().iter().map(column))?.with_key(schema.key())
}
