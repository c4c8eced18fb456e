//! Stages one table under its checks, and its quarantine beside it.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Error, Extent, JsonRows, Name, Notices, Rejected, Result, Schema, TableRead,
    store::{Draft, Kind, RowSet, Shape, Start, TableOptions},
};

use super::{Job, stage::Written};
use crate::check::{Check, Keys, OnFailure, Probe, Quarantine, Rule, Sieve, quarantine_of};

/// The rows that this run has already staged for other tables.
pub(super) type Fresh = BTreeMap<Name, RowSet>;

impl Job {
    pub(super) async fn write_checked(
        &self,
        table: &Name,
        read: TableRead,
        start: Start,
        fresh: &Fresh,
    ) -> Result<Written> {
        let checks = self.engine.graph.checks(table);
        let Some(schema) = read.schema().filter(|_| !checks.is_empty()).cloned() else {
            return self.write(table, read, start).await;
        };
        let (head, options) = (self.view.head(table), self.options(table, Some(&schema)));
        let Shape { kind, .. } =
            Shape::settle(head, &options, (&schema, read.extent()), start, &Notices::default())?;
        // These can only be judged once it is known which rows the table ends up with.
        let (late, early): (Vec<_>, Vec<_>) = checks.iter().partition(|check| {
            matches!(check.rule, Rule::Unique(_)) && matches!(kind, Kind::Merge | Kind::Ring)
                || check.parent(table).is_some_and(|parent| parent.as_ref() == Ok(table))
        });
        if let Some(check) = late.iter().find(|check| check.quarantines()) {
            return Err(Error::config(format!(
                "the check {check} is of this `{kind}` table as a whole, so it can't quarantine"
            ))
            .hint("set its `on_failure` to `warn` or `fail`"));
        }
        let staying = match head.filter(|_| kind == Kind::Append && start == Start::Resume) {
            Some(head) => {
                let origins = read.origins().flatten().collect_vec();
                Some(self.view.rows_except(head, &origins).await?)
            }
            None => None,
        };
        let probes = self.probes(table, &early, &schema, staying.as_ref(), fresh).await?;
        let quarantines = checks.iter().any(Check::quarantines);
        let (read, sieve) = Sieve::new(schema, probes, quarantines).wrap(read);
        let mut written = self.write(table, read, start).await?;
        let mut quarantine = sieve.await.map_err(Error::bug)?.finish(table, &self.notices);
        written.rows_read += quarantine.as_ref().map_or(0, Quarantine::count);

        if let Some(rows) = written.rows.clone() {
            self.check_whole(table, &late, &rows).await?;
            if let Some((on_failure, error)) = self.shrinkage(table, &rows, start) {
                match (on_failure, &mut quarantine) {
                    (OnFailure::Warn, _) => self.notices.say(error.table(table)),
                    (OnFailure::Quarantine, Some(quarantine)) if kind == Kind::Snapshot => {
                        reject_all(&rows, &error, quarantine).await?;
                        written = Written { rows_read: written.rows_read, ..Written::default() };
                    }
                    _ => return Err(error),
                }
            }
        }
        if let Some(quarantine) = quarantine {
            written.quarantine = self.write_quarantine(table, kind, quarantine, start).await?;
        }
        Ok(written)
    }

    /// Binds checks to a run's columns. `staying` are the table's rows that outlast the run.
    async fn probes(
        &self,
        table: &Name,
        checks: &[&Check],
        schema: &Schema,
        staying: Option<&RowSet>,
        fresh: &Fresh,
    ) -> Result<Vec<(Check, Probe)>> {
        let bind = async |check: &Check| -> Result<Option<Probe>> {
            Ok(Some(match &check.rule {
                Rule::NotNull(columns) => {
                    Probe::NotNull(columns.iter().map(|it| schema.require(it)).try_collect()?)
                }
                Rule::Unique(columns) => {
                    let keys = Keys::new(schema, columns)?;
                    let has_them = |rows: &&RowSet| {
                        columns.iter().all(|it| rows.schema().column(it).is_some())
                    };
                    Probe::Unique(match staying.filter(has_them) {
                        Some(rows) => keys.with_rows(rows, columns).await?,
                        None => keys,
                    })
                }
                Rule::Accepted { column, values } => Probe::Among(
                    Keys::new(schema, std::slice::from_ref(column))?.with_texts(values)?,
                ),
                Rule::Condition(sql) => {
                    let session = self.engine.sql.session(table.collection(), self.time);
                    Probe::Condition(session.condition(sql, schema, &self.notices)?)
                }
                Rule::References { columns, table: parent, to } => {
                    let parent = Name::parse(parent, table.collection())?;
                    let rows = match fresh.get(&parent) {
                        Some(rows) => rows.clone(),
                        None => self.view.rows(self.view.require(&parent)?).await?,
                    };
                    Probe::Among(Keys::new(schema, columns)?.with_rows(&rows, to).await?)
                }
                Rule::MaxShrink(_) | Rule::Readable => return Ok(None),
            }))
        };
        let mut probes = Vec::new();
        for &check in checks {
            let probe = bind(check).await.map_err(|it| it.context(format!("the check {check}")))?;
            probes.extend(probe.map(|probe| (check.clone(), probe)));
        }
        Ok(probes)
    }

    /// Runs checks over all the rows that a table is about to have.
    async fn check_whole(&self, table: &Name, checks: &[&Check], rows: &RowSet) -> Result<()> {
        if checks.is_empty() {
            return Ok(());
        }
        let own = Fresh::from([(table.clone(), rows.clone())]);
        let probes = self.probes(table, checks, rows.schema(), None, &own).await?;
        let (mut sieve, mut batches) =
            (Sieve::new(rows.schema().clone(), probes, false), rows.stream());
        while let Some(batch) = batches.try_next().await? {
            sieve.sift(&batch, None)?;
        }
        sieve.finish(table, &self.notices);
        Ok(())
    }

    /// The gravest `max_shrink` that these rows would break.
    fn shrinkage(&self, table: &Name, rows: &RowSet, start: Start) -> Option<(OnFailure, Error)> {
        let head = self.view.head(table).filter(|_| start != Start::Reset)?;
        let (before, after) = (head.rows(), rows.count());
        let is_broken = |check: &&Check| match check.rule {
            Rule::MaxShrink(share) => before.saturating_sub(after) as f64 / before as f64 > share,
            _ => false,
        };
        let broken = self.engine.graph.checks(table).iter().filter(is_broken);
        let check = broken.min_by_key(|check| check.on_failure == OnFailure::Warn)?;
        let error =
            Error::data(format!("a fall from {before} rows to {after} fails the check {check}"))
                .hint(format!("if that is right, `reset {}` and run again", self.node().name));
        Some((check.on_failure, error))
    }

    /// A quarantine is replaced when its table is, and else grows with it.
    async fn write_quarantine(
        &self,
        table: &Name,
        kind: Kind,
        quarantine: Quarantine,
        start: Start,
    ) -> Result<Option<Draft>> {
        let name = quarantine_of(table)?;
        match (quarantine.first(), self.view.head(&name)) {
            (Some(first), _) => self.notices.say(format!(
                "table `{table}`: {} row(s) went to `{}`, first: {first}",
                quarantine.count(),
                name.bare()
            )),
            (None, Some(head)) if head.rows() == 0 && start != Start::Reset => return Ok(None),
            (None, _) => {}
        }
        let replaced = matches!(kind, Kind::Snapshot | Kind::Blink);
        let options =
            TableOptions::new().kind(if replaced { Kind::Snapshot } else { Kind::Append });
        let read = quarantine.into_read()?.with_extent(Extent::Whole);
        Ok(self.view.stage(&name, &options, read, start, &self.notices).await?.draft)
    }
}

async fn reject_all(rows: &RowSet, why: &Error, quarantine: &mut Quarantine) -> Result<()> {
    quarantine.begin_part(None);
    let mut batches = rows.stream();
    while let Some(batch) = batches.try_next().await? {
        let json = JsonRows::new(&batch, rows.schema())?;
        for row in 0..batch.num_rows() {
            let mut raw = String::new();
            json.write(row, &mut raw);
            quarantine.add(Rejected::new(why.clone(), raw))?;
        }
    }
    Ok(())
}
