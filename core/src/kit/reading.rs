//! What a store would hold after some reads of a source.

use std::collections::{BTreeMap, HashSet};

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use itertools::Itertools;

use super::sample::{self, Row};
use crate::{
    Error, Extent, LogRead, Piece, ReadRequest, Result, Schema, Source, State, TableRead,
    TableRequest,
};

/// The name that the kit reads a log under.
const CONSUMER: &str = "kit";

#[derive(Clone, Default)]
pub(super) struct Tables {
    /// By the source's names for them.
    pub all: BTreeMap<String, Table>,
    /// In the source's log, once that has been read.
    pub position: Option<State>,
}

#[derive(Clone, Default)]
pub(super) struct Table {
    pub schema: Option<Schema>,
    pub state: Option<State>,
    /// Each row, with the origin of its part.
    rows: Vec<(Option<String>, Row)>,
}

impl Tables {
    /// Reads from the saved states, and gives the tables as they would be once that commits.
    pub async fn read(&self, source: &dyn Source, request: ReadRequest) -> Result<Self> {
        self.clone().with(source.read(self.request(request)).await?).await
    }

    /// Reads as a publisher does: from the source's log, if it has one.
    pub async fn publish(&self, source: &dyn Source) -> Result<Self> {
        let Some(log) = source.log() else {
            return self.read(source, ReadRequest::default()).await;
        };
        let LogRead { tables, position } = log.read(self.request(ReadRequest::default())).await?;
        let mut next = Self { position: Some(position), ..self.clone() };
        next.all.values_mut().for_each(|table| table.state = None);
        next.with(tables).await
    }

    pub fn request(&self, mut request: ReadRequest) -> ReadRequest {
        for (name, table) in &self.all {
            let known = TableRequest::default().with_state(table.state.clone());
            request = request.with_table(name, known.with_previous(table.schema.clone()));
        }
        request.with_position(self.position.clone()).with_consumer(CONSUMER)
    }

    async fn with(mut self, reads: Vec<TableRead>) -> Result<Self> {
        for read in reads {
            self.all.entry(read.name().to_owned()).or_default().apply(read).await?;
        }
        Ok(self)
    }

    /// Tells the source that these tables are durable.
    pub async fn commit(&self, source: &dyn Source) -> Result<()> {
        if let Some((log, position)) = source.log().zip(self.position.as_ref()) {
            return log.acknowledge(position).await;
        }
        for (name, table) in &self.all {
            if let Some(state) = &table.state {
                source.committed(name, state).await?;
            }
        }
        Ok(())
    }

    /// The rows of all the tables, each after its table's name.
    pub fn rows(&self) -> Vec<Row> {
        let named = |name: &String, row: &Row| [vec![Some(name.clone())], row.clone()].concat();
        self.all.iter().flat_map(|(name, it)| it.rows().map(move |row| named(name, row))).collect()
    }
}

impl Table {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().map(|(_, row)| row)
    }

    async fn apply(&mut self, read: TableRead) -> Result<()> {
        self.state = read.state().cloned().or(self.state.take());
        let Some(schema) = read.schema().cloned() else { return Ok(()) };
        let (extent, key) = (read.extent(), schema.key_indices());
        let key_of = |row: &Row| key.iter().map(|&at| row.get(at).cloned().flatten()).collect_vec();
        let keys = |batch: &RecordBatch| sample::from_batch(batch, &schema.select(&key));
        let (parts, all_keys) = read.into_parts();
        let origins = parts.iter().filter_map(|part| part.origin()).collect_vec();
        self.rows.retain(|(origin, _)| {
            extent != Extent::Whole && origin.as_deref().is_none_or(|it| !origins.contains(&it))
        });
        for part in parts {
            let origin = part.origin().map(str::to_owned);
            let mut pieces = part.into_pieces();
            while let Some(piece) = pieces.try_next().await? {
                match piece {
                    Piece::Rows(batch) => {
                        let rows = sample::from_batch(&batch, &schema)?;
                        self.rows.extend(rows.into_iter().map(|row| (origin.clone(), row)));
                    }
                    Piece::Deletes(batch) if extent == Extent::Edits && key.is_empty() => {
                        for gone in sample::from_batch(&batch, &schema)? {
                            let found = self.rows.iter().position(|(_, row)| *row == gone);
                            let unknown = || Error::bug("a row is deleted that was never given");
                            self.rows.remove(found.ok_or_else(unknown)?);
                        }
                    }
                    Piece::Deletes(batch) if extent.has_deletes() => {
                        let gone: HashSet<_> = keys(&batch)?.into_iter().collect();
                        self.rows.retain(|(_, row)| !gone.contains(&key_of(row)));
                    }
                    Piece::State(state) => self.state = Some(state),
                    Piece::Provenance(_) => {}
                    Piece::Deletes(_) => return Err(Error::bug("only a read of changes deletes")),
                    Piece::Rejected(_) => return Err(Error::bug("no quarantine was asked for")),
                }
            }
        }
        if extent != Extent::Whole && !key.is_empty() {
            let newest = self.rows.drain(..).rev().unique_by(|(_, row)| key_of(row)).collect_vec();
            self.rows.extend(newest.into_iter().rev());
        }
        if let Some(mut batches) = all_keys {
            let mut present = HashSet::new();
            while let Some(batch) = batches.try_next().await? {
                present.extend(keys(&batch)?);
            }
            self.rows.retain(|(_, row)| present.contains(&key_of(row)));
        }
        self.schema = Some(schema);
        Ok(())
    }
}
