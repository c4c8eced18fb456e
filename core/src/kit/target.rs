//! One table of a destination under test, delivered to as the engine would.

use chrono::{SubsecRound, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};

use super::{
    DestinationKit,
    report::{Verdict, given, succeed},
    sample::{self, Row, Sample, to_rows},
};
use crate::{Content, Delivery, Error, Mode, Result, Rows, TableDelivery, VersionId};

pub(super) struct Target<'a> {
    kit: &'a DestinationKit<'a>,
    mode: Mode,
    /// The table as it was last delivered.
    table: Sample,
    last: Option<TableDelivery>,
    /// What the target should have.
    expected: Vec<Row>,
}

/// A version that is ready to deliver.
pub(super) struct Step {
    pub table: TableDelivery,
    rows: Vec<Row>,
    /// What the target should have afterwards.
    pub expected: Vec<Row>,
}

impl<'a> Target<'a> {
    /// A target that doesn't exist yet, with the name and columns of `sample`.
    pub fn new(kit: &'a DestinationKit<'a>, mode: Mode, sample: &Sample) -> Self {
        let table = Sample { rows: Vec::new(), ..sample.clone() };
        Self { kit, mode, table, last: None, expected: Vec::new() }
    }

    pub fn expected(&self) -> &[Row] {
        &self.expected
    }

    /// The version in which the table has exactly `rows`. A table with no key may only grow.
    pub fn next(&self, rows: Vec<Row>) -> Result<Step> {
        let (old, schema) = (&self.table.rows, &self.table.schema);
        let has_key = |rows: &[Row], row: &Row| rows.iter().any(|other| other[0] == row[0]);
        let pick = |rows: &[Row], keep: &dyn Fn(&Row) -> bool| -> Vec<Row> {
            rows.iter().filter(|row| keep(row)).cloned().collect()
        };
        let keyed = !schema.key().is_empty();
        let inserted =
            if keyed { pick(&rows, &|row| !has_key(old, row)) } else { rows[old.len()..].to_vec() };
        let takes_changes = self.kit.destination.abilities().takes_changes();
        let content = match self.mode {
            Mode::Append => Content::Added(to_rows(schema, &inserted)?),
            mode if mode == Mode::Replace || !takes_changes || self.last.is_none() => {
                Content::Whole
            }
            _ if !keyed => Content::Added(to_rows(schema, &inserted)?),
            _ => Content::Changes {
                inserted: to_rows(schema, &inserted)?,
                updated: to_rows(
                    schema,
                    &pick(&rows, &|it| has_key(old, it) && !old.contains(it)),
                )?,
                deleted: to_rows(schema, &pick(old, &|row| !has_key(&rows, row)))?,
            },
        };
        let expected = match self.mode {
            Mode::Append => [self.expected.clone(), inserted].concat(),
            Mode::Upsert => {
                [pick(&self.expected, &|it| !has_key(&rows, it)), rows.clone()].concat()
            }
            _ => rows.clone(),
        };
        let (number, time) = match &self.last {
            Some(last) => (last.number() + 1, last.time() + TimeDelta::seconds(1)),
            None => (1, Utc::now().trunc_subsecs(6)),
        };
        let table = (Sample { rows: rows.clone(), ..self.table.clone() }.delivery()?)
            .with_version(VersionId::random(), number, time)
            .with_held(self.last.as_ref().map(TableDelivery::version))
            .with_content(content);
        Ok(Step { table, rows, expected })
    }

    pub async fn send(&self, table: &TableDelivery) -> Result<()> {
        self.kit.destination.deliver(Delivery::new(self.mode, [table.clone()])).await
    }

    /// Delivers a step, which must leave the target as the mode says.
    pub async fn take(&mut self, what: &str, step: Step) -> Verdict<TableDelivery> {
        succeed(format!("in mode `{}`, {what}", self.mode), self.send(&step.table).await)?;
        (self.table.rows, self.expected) = (step.rows, step.expected);
        self.last = Some(step.table.clone());
        self.require_unchanged(what, &step.table).await?;
        Ok(step.table)
    }

    /// Delivers the version in which the table has exactly `rows`.
    pub async fn advance(&mut self, what: &str, rows: Vec<Row>) -> Verdict<TableDelivery> {
        self.take(what, self.next(rows)?).await
    }

    /// Requires that the target is as the last step left it.
    pub async fn require_unchanged(&self, after: &str, table: &TableDelivery) -> Verdict<()> {
        let subject = format!("in mode `{}`, after {after}, the target", self.mode);
        sample::require_same(&subject, &self.expected, &self.read(table).await?)
    }

    pub async fn read(&self, table: &TableDelivery) -> Verdict<Vec<Row>> {
        let batches = match &self.kit.read_back {
            Some(read_back) => read_back.call((table.clone(), self.mode)).await.map(Some),
            None => self.kit.destination.read_back(table, self.mode).await,
        };
        let batches =
            given(succeed("reading back", batches)?, "the destination can't read it back")?;
        let rows = batches.map(|batch| sample::from_batch(&batch?, table.schema())).try_concat();
        succeed("reading back", rows.await)
    }
}

/// The same delivery, whose streams of more than one row fail halfway.
pub(super) fn cut_short(table: &TableDelivery) -> TableDelivery {
    table.clone().map_rows(|rows| {
        Rows::new(rows.count(), move || {
            if rows.count() < 2 {
                return rows.stream();
            }
            let half = rows.stream().take(1).map_ok(|batch| batch.slice(0, batch.num_rows() / 2));
            half.chain(stream::iter([Err(Error::transient("the kit cut the rows short"))])).boxed()
        })
    })
}
