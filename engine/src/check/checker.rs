//! Passes a table's rows through its checks, as they stream by.

use datafusion::arrow::{
    array::{RecordBatch, UInt64Array},
    compute::take_record_batch,
};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use itertools::Itertools;
use tablecast_core::{
    Cells, Error, JsonRows, Name, Notices, Piece, Provenance, Rejected, Result, Schema, TableRead,
    store::RowSet,
};
use tokio::sync::oneshot;

use super::{Check, OnFailure, Probe, Quarantine, failures::Failures};

/// The checks of one table in one run, and what they have found so far.
pub(crate) struct Checker {
    schema: Schema,
    /// The places of the columns that tell its rows apart, if any do.
    key: Vec<usize>,
    tests: Vec<Test>,
    /// `None` for a table that quarantines nothing.
    quarantine: Option<Quarantine>,
    rows: u64,
}

struct Test {
    check: Check,
    probe: Probe,
    /// The rows that failed, unless they were quarantined.
    failures: Option<Failures>,
}

impl Test {
    fn has_failed(&self) -> bool {
        self.failures.is_some() && self.check.on_failure != OnFailure::Warn
    }
}

impl Checker {
    pub fn new(schema: Schema, probes: Vec<(Check, Probe)>, quarantines: bool) -> Self {
        // A row that is quarantined fails no run, and takes no unique value from a later row.
        let tests = probes
            .into_iter()
            .sorted_by_key(|(check, probe)| {
                (!check.quarantines(), matches!(probe, Probe::Unique(_)))
            })
            .map(|(check, probe)| Test { check, probe, failures: None });
        let quarantine = quarantines.then(Quarantine::default);
        Self { key: schema.key_indices(), schema, tests: tests.collect(), quarantine, rows: 0 }
    }

    /// Has it name rows by this key, and not by that of their schema.
    pub fn with_key(self, key: &[String]) -> Self {
        Self { key: key.iter().filter_map(|name| self.schema.index_of(name)).collect(), ..self }
    }

    /// The read without the rows that are turned away, and the checker once that read has ended.
    ///
    /// Each part hands the checker to the next, so the same row is always the first of its value.
    pub fn wrap(self, read: TableRead) -> (TableRead, oneshot::Receiver<Self>) {
        let mut origins = read.origins().map(|it| it.map(String::from)).collect_vec().into_iter();
        let (first, mut latest) = oneshot::channel();
        let _ = first.send(self);
        let read = read.map_pieces(|pieces| {
            let (onward, next) = oneshot::channel();
            let given = std::mem::replace(&mut latest, next);
            let origin = origins.next().flatten();
            pass(given, origin, origins.len() == 0, pieces, onward)
        });
        (read, latest)
    }

    /// Checks stored rows.
    pub async fn check_all(&mut self, rows: &RowSet) -> Result<()> {
        let mut batches = rows.stream();
        while let Some(batch) = batches.try_next().await? {
            self.check(&batch, None).await?;
        }
        self.verdict()
    }

    /// The rows of a batch that stay. Once any has failed, the rest are only counted.
    async fn check(
        &mut self,
        batch: &RecordBatch,
        from: Option<&Provenance>,
    ) -> Result<RecordBatch> {
        let Self { schema, key, tests, quarantine, rows: earlier } = self;
        let batch = schema.conform(batch)?;
        for Test { check, probe, .. } in tests.iter_mut() {
            probe
                .prepare(&batch)
                .await
                .map_err(|error| error.context(format!("the check {check}")))?;
        }
        let (cells, json) = (Cells::of(&batch, schema)?, JsonRows::new(&batch, schema)?);
        let mut kept = (0..batch.num_rows()).collect_vec();
        for Test { check, probe, failures } in tests {
            let failing = probe.failing(&batch, &kept);
            let failing = failing.map_err(|error| error.context(format!("the check {check}")))?;
            let error = |row: usize| {
                let values = probe.columns().iter().filter_map(|&at| cells[at].get(row)).join(", ");
                let error = Error::data(match probe.columns() {
                    [] => format!("the row fails the check {check}"),
                    _ => format!("`{values}` fails the check {check}"),
                });
                match from.and_then(|from| Some((from.file(), from.line(row)?))) {
                    Some((file, line)) => error.file(file).line(line),
                    None => error.row(*earlier + row as u64 + 1),
                }
            };
            let Some(&first) = failing.first() else { continue };
            match (check.on_failure, quarantine.as_mut()) {
                (OnFailure::Quarantine, Some(quarantine)) => {
                    for &row in &failing {
                        let mut raw =
                            from.and_then(|it| it.raw(row)).unwrap_or_default().to_owned();
                        if raw.is_empty() {
                            json.write(row, &mut raw);
                        }
                        quarantine.add(Rejected::new(error(row), raw))?;
                    }
                    kept.retain(|row| failing.binary_search(row).is_err());
                }
                _ => {
                    let failures = failures.get_or_insert_with(|| Failures::new(error(first)));
                    failures.add(&batch, &failing, key)?;
                }
            }
        }
        *earlier += batch.num_rows() as u64;
        if self.tests.iter().any(Test::has_failed) {
            kept.clear();
        }
        if kept.len() == batch.num_rows() {
            return Ok(batch.clone());
        }
        let kept = UInt64Array::from_iter_values(kept.into_iter().map(|row| row as u64));
        Ok(take_record_batch(&batch, &kept)?)
    }

    /// Reports the warnings, and returns the rows that were turned away.
    pub fn finish(self, table: &Name, notices: &Notices) -> Result<Option<Quarantine>> {
        for Test { check, failures, .. } in &self.tests {
            let Some(failures @ Failures { count, first, .. }) = failures else { continue };
            let keys = failures.by_key(&self.schema.select(&self.key))?;
            notices.warn(
                format!("table `{table}`: {check}"),
                format!("table `{table}`: {count} row(s){keys} failed a check, first: {first}"),
            );
        }
        Ok(self.quarantine)
    }

    fn failed(&self) -> impl Iterator<Item = (&Check, &Failures)> {
        let fatal = self.tests.iter().filter(|test| test.has_failed());
        fatal.filter_map(|test| Some((&test.check, test.failures.as_ref()?)))
    }

    /// Fails if any row has, with how many failed each check.
    fn verdict(&self) -> Result<()> {
        let Some((_, Failures { first, .. })) = self.failed().next() else { return Ok(()) };
        let mut counts = String::new();
        for (check, failures) in self.failed() {
            let keys = failures.by_key(&self.schema.select(&self.key))?;
            let which = if counts.is_empty() { "it".to_owned() } else { check.to_string() };
            counts += &match failures.count {
                1 => format!("; 1 row{keys} fails {which}"),
                count => format!("; {count} rows{keys} fail {which}"),
            };
        }
        Err(first
            .clone()
            .reworded(|message| format!("{message}{counts}"))
            .hint("mend the rows, or set the check's `on_failure` to `warn` or `quarantine`"))
    }
}

fn pass(
    given: oneshot::Receiver<Checker>,
    origin: Option<String>,
    is_last: bool,
    mut pieces: BoxStream<'static, Result<Piece>>,
    onward: oneshot::Sender<Checker>,
) -> BoxStream<'static, Result<Piece>> {
    let passing = async_stream::try_stream! {
        // Without it an earlier part has failed, and the run fails with that part's error.
        let Ok(mut checker) = given.await else { return };
        if let Some(quarantine) = &mut checker.quarantine {
            quarantine.begin_part(origin);
        }
        let mut provenance = None;
        while let Some(piece) = pieces.try_next().await? {
            match (piece, &mut checker.quarantine) {
                (Piece::Provenance(next), _) => provenance = Some(next),
                (Piece::Rejected(row), Some(quarantine)) => quarantine.add(row)?,
                (Piece::Rows(batch), _) => {
                    yield Piece::Rows(checker.check(&batch, provenance.take().as_ref()).await?);
                }
                (other, _) => yield other,
            }
        }
        if is_last {
            checker.verdict()?;
        }
        let _ = onward.send(checker);
    };
    passing.boxed()
}
