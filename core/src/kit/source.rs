//! The checks for a source.

use std::{sync::Arc, time::Duration};

use arrow::array::{ArrayRef, StringArray};
use futures::StreamExt;
use itertools::Itertools;

use super::{
    Hook, hook,
    reading::{Table, Tables},
    report::{Check, Report, Stop, Verdict, given, require, succeed},
    round_trip::{self, Carrier, Trip},
    sample::{self, Row, Sample, require_same},
    secrecy::Transcript,
};
use crate::{
    Cells, Column, ColumnType, Log, Offer, ReadRequest, Result, Source, TableDelivery,
    TableRequest, cast,
};

/// How long a log may take to tell its follower of a change.
const WAKE: Duration = Duration::from_secs(20);

/// How long a log must have been quiet, so that what wakes its follower next is the kit's change.
const QUIET: Duration = Duration::from_millis(200);

/// Checks a [`Source`] against its contract. Each thing that it is given lets more checks apply.
///
/// ```no_run
/// # use tablecast_core::{Result, Source, kit::SourceKit};
/// # async fn add_a_row() -> Result<()> { Ok(()) }
/// # async fn test(source: impl Source) {
/// SourceKit::new(source).grow(add_a_row).run().await.assert_passed();
/// # }
/// ```
#[must_use]
pub struct SourceKit<'a> {
    source: Box<dyn Source>,
    grow: Option<Hook<'a, (), ()>>,
    seed: Option<Hook<'a, TableDelivery, Box<dyn Source>>>,
    interrupted: Option<Box<dyn Source>>,
    secret: Option<(String, Box<dyn Source>)>,
}

impl<'a> SourceKit<'a> {
    /// `source` has some rows, which change only when the kit calls [`SourceKit::grow`].
    pub fn new(source: impl Source) -> Self {
        Self { source: Box::new(source), grow: None, seed: None, interrupted: None, secret: None }
    }

    /// Gives a way to add a row to what the source reads. It may update and delete rows too, if
    /// the source is meant to notice. It is called several times.
    pub fn grow(self, grow: impl AsyncFn() -> Result<()> + 'a) -> Self {
        Self { grow: Some(hook(async move |()| grow().await)), ..self }
    }

    /// Gives a way to put a new table in the outside system, and get a source of that table alone.
    /// An error says that the system can't hold the table, and becomes a note in the report.
    pub fn seed<S: Source>(self, seed: impl AsyncFn(TableDelivery) -> Result<S> + 'a) -> Self {
        let boxed = async move |table| Ok(Box::new(seed(table).await?) as Box<dyn Source>);
        Self { seed: Some(hook(boxed)), ..self }
    }

    /// Gives a source whose rows break off, as with a dropped connection or a file cut short.
    pub fn interrupted(self, source: impl Source) -> Self {
        Self { interrupted: Some(Box::new(source)), ..self }
    }

    /// Gives a source that holds `secret` and fails, as with a wrong password.
    pub fn secret(self, secret: impl Into<String>, failing: impl Source) -> Self {
        Self { secret: Some((secret.into(), Box::new(failing))), ..self }
    }

    /// Runs every check that applies.
    pub async fn run(self) -> Report {
        let mut report = Report::new();
        round_trip::run(&self, &mut report).await;
        report.run(Check::NoRows, round_trip::plain(&self, "kit_no_rows", Vec::new())).await;
        report.run(Check::Repeat, self.repeat()).await;
        report.run(Check::Offers, self.offers()).await;
        // Only now is anything acknowledged, after which a queue no longer has its first rows.
        let mut tables = Tables::default();
        report.run(Check::NothingNew, self.nothing_new(&mut tables)).await;
        report.run(Check::Resume, self.resume(&mut tables)).await;
        report.run(Check::Halfway, self.halfway()).await;
        report.run(Check::Secrets, self.secrets(&tables)).await;
        if let Some(log) = self.source.log() {
            report.run(Check::Follow, self.follow(log, &mut tables)).await;
            report.run(Check::Release, self.release(&tables)).await;
        }
        report
    }

    async fn read(&self, what: &str, from: &Tables) -> Verdict<Tables> {
        succeed(what, from.read(&*self.source, ReadRequest::default()).await)
    }

    async fn publish(&self, what: &str, from: &Tables) -> Verdict<Tables> {
        succeed(what, from.publish(&*self.source).await)
    }

    async fn repeat(&self) -> Verdict {
        let start = Tables::default();
        let first = self.read("a first read", &start).await?;
        require(!first.rows().is_empty(), "a first read gave no rows, and the kit needs some")?;
        drop(succeed("a read", self.source.read(ReadRequest::default()).await)?);
        let again = self.read("a read after an abandoned one", &start).await?;
        require_same("the same read, made again,", &first.rows(), &again.rows())?;
        for name in first.all.keys() {
            let fingerprint =
                async || succeed("`fingerprint`", self.source.fingerprint(name).await);
            require(fingerprint().await? == fingerprint().await?, "the fingerprint varies")?;
        }
        Ok(Vec::new())
    }

    async fn offers(&self) -> Verdict {
        let offers = succeed("`offers`", self.source.offers(ReadRequest::default()).await)?;
        let offers = given(offers, "the source can't tell what it offers")?;
        let read = self.read("a first read", &Tables::default()).await?.all;
        let (offered, names) = (offers.iter().map(Offer::name).sorted().collect_vec(), read.keys());
        let names = names.collect_vec();
        require(offered == names, format!("it offers {offered:?}, but reads {names:?}"))?;
        for offer in &offers {
            let same =
                offer.schema().is_none_or(|it| read[offer.name()].schema.as_ref() == Some(it));
            require(same, format!("`{}` is read with other columns than offered", offer.name()))?;
        }
        Ok(Vec::new())
    }

    async fn nothing_new(&self, tables: &mut Tables) -> Verdict {
        *tables = self.publish("a first read", tables).await?;
        let first = tables.rows();
        // The second time shows whether a read of nothing keeps the place.
        for _ in 0..2 {
            succeed("`committed`", tables.commit(&*self.source).await)?;
            *tables = self.publish("a read from saved state", tables).await?;
            require_same("after a read with nothing new, the store", &first, &tables.rows())?;
        }
        Ok(Vec::new())
    }

    async fn resume(&self, tables: &mut Tables) -> Verdict {
        let grow = given(self.grow.as_ref(), "no way to `grow` was given")?;
        // Nothing is acknowledged from here on, as after a crash, so one read from `start` can
        // vouch for many short ones.
        let start = if self.forgets(tables).await? { tables.clone() } else { Tables::default() };
        for _ in 0..3 {
            let signature = async || succeed("`signature`", self.source.signature().await);
            let before = signature().await?;
            succeed("`grow`", grow.call(()).await)?;
            let moved = before.is_none() || before != signature().await?;
            require(moved, "after `grow`, the signature is the same, so `watch` would miss it")?;
            let next = self.publish("a read from saved state", tables).await?;
            let changed = sample::difference(&tables.rows(), &next.rows()).is_some();
            require(changed, "after `grow`, a read from saved state found nothing new")?;
            let again = self.publish("a read from the same state", tables).await?;
            require_same("a second read from the same state", &next.rows(), &again.rows())?;
            let at_once = match start.position {
                Some(_) => self.publish("a read of everything", &start).await?,
                None => self.read("a read of everything", &start).await?,
            };
            require_same("read in steps, the store", &at_once.rows(), &next.rows())?;
            *tables = next;
        }
        Ok(Vec::new())
    }

    async fn follow(&self, log: &dyn Log, tables: &mut Tables) -> Verdict {
        let grow = given(self.grow.as_ref(), "no way to `grow` was given")?;
        let mut wakes = log.follow();
        for _ in 0..2 {
            *tables = self.publish("a read of the log", tables).await?;
            succeed("`acknowledge`", tables.commit(&*self.source).await)?;
            let _ = tokio::time::timeout(QUIET, wakes.next()).await;
            succeed("`grow`", grow.call(()).await)?;
            let is_woken = tokio::time::timeout(WAKE, wakes.next()).await == Ok(Some(()));
            require(is_woken, "after `grow`, `follow` yields nothing, so `watch` would miss it")?;
            let backlog = log.backlog(tables.request(ReadRequest::default())).await;
            let is_seen = succeed("`backlog`", backlog)?.is_none_or(|it| it.has_unread);
            require(is_seen, "after `grow`, `backlog` says that all has been read")?;
            let next = self.publish("a read of the log", tables).await?;
            let changed = sample::difference(&tables.rows(), &next.rows()).is_some();
            require(changed, "after `follow` yielded, a read found nothing new")?;
            *tables = next;
        }
        Ok(Vec::new())
    }

    async fn release(&self, tables: &Tables) -> Verdict {
        for what in ["`release`", "a second `release`"] {
            succeed(what, self.source.release(tables.request(ReadRequest::default())).await)?;
        }
        Ok(Vec::new())
    }

    /// Whether the source has let go of the rows that were acknowledged, as a queue does.
    async fn forgets(&self, tables: &Tables) -> Verdict<bool> {
        let left = self.read("a read of everything", &Tables::default()).await?;
        Ok(left.rows().len() < tables.rows().into_iter().unique().count())
    }

    async fn halfway(&self) -> Verdict {
        let source = given(self.interrupted.as_deref(), "no `interrupted` source was given")?;
        let read = Tables::default().read(source, ReadRequest::default()).await;
        require(read.is_err(), "rows that broke off ended as if they were all")?;
        Ok(Vec::new())
    }

    async fn secrets(&self, tables: &Tables) -> Verdict {
        let (secret, failing) = given(self.secret.as_ref(), "no `secret` was given")?;
        let (request, mut transcript) = (ReadRequest::default(), Transcript::default());
        for (name, table) in &tables.all {
            transcript.hear("a state", &Ok(&table.state));
            for source in [failing, &self.source] {
                transcript.hear("the fingerprint", &source.fingerprint(name).await);
            }
        }
        transcript.hear("the answer of `offers`", &failing.offers(request.clone()).await);
        transcript.hear("a position", &Ok(&tables.position));
        if failing.log().is_some() {
            transcript
                .hear("the log's error", &Tables::default().publish(&**failing).await.map(drop));
        }
        transcript.hear("the signature", &failing.signature().await);
        let read = Tables::default().read(&**failing, request.clone()).await;
        transcript.hear("the error of a read", &read.map(drop));
        transcript.hear("a notice", &Ok(request.notices().all()));
        transcript.verdict(secret)
    }
}

impl Carrier for SourceKit<'_> {
    async fn carry(&self, sample: &Sample) -> Verdict<Trip> {
        let seed = given(self.seed.as_ref(), "no way to `seed` a table was given")?;
        let source = (seed.call(sample.delivery()?).await)
            .map_err(|error| Stop::NotApplicable(format!("`seed` said: {}", error.message())))?;
        let declared = TableRequest::default().with_declared(sample.schema.clone());
        let request = ReadRequest::default().with_any_table(declared);
        let tables = match Tables::default().read(&*source, request).await {
            Ok(tables) => tables.all.into_values(),
            Err(error) => return Ok(Trip::Refused(error)),
        };
        let table = tables.exactly_one().map_err(|all| {
            Stop::Broken(format!("a seeded source gave {} tables, not one", all.count()))
        })?;
        as_declared(&table, sample).map(Trip::Arrived)
    }
}

/// Converts what was read to the declared columns, as a publisher does.
fn as_declared(table: &Table, sample: &Sample) -> Verdict<Vec<Row>> {
    let schema = (table.schema.as_ref())
        .ok_or_else(|| Stop::Broken("a first read said that there is nothing new".to_owned()))?;
    let mut rows = vec![Row::new(); table.rows().count()];
    for column in sample.schema.columns() {
        let at = succeed("finding a column", schema.require(column.name()))?;
        let texts = table.rows().map(|row| row[at].as_deref()).collect();
        let cells = succeed("converting what was read", respell(texts, column))?;
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
    }
    Ok(rows.into_iter().map(|row| sample::normal(row, &sample.schema)).collect())
}

/// A system may keep a value in a wider type, or as text, and a nested value as JSON.
fn respell(texts: StringArray, column: &Column) -> Result<Row> {
    let ty = if column.ty().is_nested() { &ColumnType::Json } else { column.ty() };
    let array = cast(&(Arc::new(texts) as ArrayRef), &ColumnType::Text, ty)?;
    let cells = Cells::new(&array, ty)?;
    Ok((0..array.len()).map(|row| cells.get(row)).collect())
}
