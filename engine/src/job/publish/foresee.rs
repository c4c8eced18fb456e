//! The columns that a publisher's source and queries would give, found without storing a row.

use datafusion::prelude::DataFrame;
use itertools::Itertools;
use tablecast_core::{
    Extent, Name, Offer, Result, Schema, TableRead, internal::Reference, store::Kind,
};

use super::{PublishJob, names};
use crate::{
    job::body::{self, Given},
    sql::{self, Query, Relation},
};

/// One table that a source would give.
pub(crate) struct Offered {
    /// The name that the publisher gives it.
    pub name: String,
    /// What would be read, if the source says.
    pub reads: Option<String>,
    /// `None` if nothing is new.
    pub columns: Option<Schema>,
    extent: Option<Extent>,
}

impl PublishJob<'_> {
    /// What its source would give. One that can't tell its columns otherwise is asked to start a read.
    pub async fn offered(&mut self) -> Result<Vec<Offered>> {
        let offers = self.offers().await?;
        let of_offer = |(name, offer): &(String, Offer)| Offered {
            name: name.clone(),
            reads: Some(offer.reads().to_owned()),
            columns: offer.schema().cloned(),
            extent: None,
        };
        let offered = offers.iter().flatten().map(of_offer).collect_vec();
        let has_columns = offers.is_some() && offered.iter().all(|it| it.columns.is_some());
        if has_columns || self.publishing.source.log().is_some() {
            return Ok(offered);
        }
        let (_, request) = self.prepare().await?;
        let reads = self.publishing.source.read(request).await?;
        let names = names(self.publishing, reads.iter().map(TableRead::name).collect())?;
        let of_read = |(name, read): (String, &TableRead)| Offered {
            reads: offered.iter().find(|it| it.name == name).and_then(|it| it.reads.clone()),
            columns: read.schema().cloned(),
            extent: Some(read.extent()),
            name,
        };
        Ok(names.into_iter().zip(&reads).map(of_read).collect())
    }

    /// The columns that a table would have after this offer, if anything in it is new.
    pub fn columns_after(&self, table: &Name, offered: &Offered) -> Result<Option<Schema>> {
        let extent = offered.extent.unwrap_or_else(|| self.extent_so_far(table));
        offered.columns.as_ref().map(|it| self.job.columns_after(table, it, extent)).transpose()
    }

    /// The columns that its queries would give its tables, unless some table has nothing new.
    pub async fn columns_through(
        &mut self,
        queries: &[Query],
        offered: &[Offered],
    ) -> Result<Option<Vec<(Name, Schema)>>> {
        let mut given = Vec::new();
        for Offered { name, columns, .. } in offered {
            let Some(columns) = columns else { return Ok(None) };
            let rows = Relation::foreseen(&self.job.node().name, Reference::New, columns)?;
            let key = columns.key().to_vec();
            given.push(Given::of_source(name.clone(), offered.len() == 1, Some(rows), key));
        }
        let session = body::session(self.job, &given)?;
        let frames = body::plan(self.job, &session, queries).await?;
        let columns = |(table, frame): (Name, DataFrame)| {
            let columns = self.columns_of(&table, &frame, &given).map_err(|it| it.table(&table))?;
            Ok((table, columns))
        };
        frames.into_iter().map(columns).collect::<Result<_>>().map(Some)
    }

    /// Only its rows' extent would say whether it keeps its source's key, so that is taken on trust.
    fn columns_of(&self, table: &Name, frame: &DataFrame, given: &[Given]) -> Result<Schema> {
        let columns = sql::columns(frame, &self.job.notices)?;
        let key = match self.job.view.head(table) {
            Some(head) => head.schema().key().to_vec(),
            None => {
                let keys = given.iter().filter_map(Given::source_key).collect_vec();
                let places = body::key_places(frame.logical_plan(), &keys).into_iter().flatten();
                places.map(|at| columns.columns()[at].name().to_owned()).collect()
            }
        };
        let key = key.into_iter().filter(|name| columns.column(name).is_some()).collect_vec();
        self.job.columns_after(table, &columns.with_key(key)?, self.extent_so_far(table))
    }

    /// That of the reads which made a table what it is.
    fn extent_so_far(&self, table: &Name) -> Extent {
        match self.job.view.head(table).map(|head| head.kind()) {
            Some(Kind::Append | Kind::Merge) if !self.job.progress.reset => Extent::Additions,
            _ => Extent::Whole,
        }
    }
}
