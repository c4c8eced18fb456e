//! Makes a version that holds a read's own batches, and that the catalog never hears of.

use std::sync::Arc;

use futures::TryStreamExt;
use roaring::RoaringTreemap;

use super::{
    parts::{Incoming, PartReader},
    shape::Shape,
};
use crate::{
    Error, Name, Part, Result, VersionId,
    store::{
        catalog::{Counts, Version},
        files::{DataFile, InMemory},
        read::View,
        table::Layout,
    },
};

pub(super) async fn version(
    view: &View,
    (producer, table): (&Name, &Name),
    shape: Shape,
    reader: PartReader,
    parts: Vec<Part>,
) -> Result<Version> {
    let head = view.head(table);
    let mut batches = Vec::new();
    for (number, part) in parts.into_iter().enumerate() {
        let mut arrivals = reader.pull(number, part);
        while let Some(arrival) = arrivals.try_next().await? {
            let Incoming::Rows(batch) = arrival else {
                return Err(Error::config("only a `merge` table takes deletes"));
            };
            batches.push(batch);
        }
    }
    let rows = reader.finish().rows;
    let first_id = match head {
        Some(head) => view.store.catalog.listing(head).await?.next_row_id,
        None => 0,
    };
    let mut ids = RoaringTreemap::new();
    ids.insert_range(first_id..first_id + rows);
    let in_memory = InMemory { schema: shape.schema.clone(), batches, first_id };
    let (file, number) =
        (DataFile::of_batches(in_memory, ids), head.map_or(1, |head| head.number + 1));
    Ok(Version {
        table: table.clone(),
        table_id: -1,
        producer: producer.clone(),
        number,
        rows_since: number,
        id: VersionId::random(),
        snapshot: 0,
        time: view.store.clock.now(),
        kind: shape.kind,
        layout_id: 0,
        layout: Arc::new(Layout::new(shape.schema, head.map(|head| &*head.layout))),
        rows,
        counts: Counts { inserted: rows, updated: 0, deleted: head.map_or(0, Version::rows) },
        restores: None,
        uncopied: Some(Arc::new(file)),
    })
}
