//! Stages one table under its checks, and its quarantine beside it.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tablecast_core::{
    Error, Extent, JsonRows, Name, Rejected, Result, Schema, TableRead,
    internal::{Draft, Start, TableWriter},
    store::{Kind, RowSet, TableOptions},
};

use super::{NetRead, Outputs, Written, passed};
use crate::{
    Role,
    check::{Check, Checker, Keys, OnFailure, Probe, Quarantine, Rule, quarantine_of},
    sql::Relation,
};

/// The rows that this run has already staged for other tables.
pub(super) type Fresh = BTreeMap<Name, RowSet>;

/// The write of one table.
pub(super) struct CheckedWrite<'a> {
    pub outputs: Outputs<'a>,
    pub table: &'a Name,
    pub fresh: &'a Fresh,
}

impl CheckedWrite<'_> {
    pub async fn run(&self, read: TableRead) -> Result<Written> {
        let written = self.check_rows(read).await?;
        self.run_queries(written.rows.as_ref()).await?;
        Ok(written)
    }

    /// Runs the checks that are queries, on the table's new rows if it has any.
    async fn run_queries(&self, new: Option<&RowSet>) -> Result<()> {
        let Self { outputs: Outputs { job, .. }, table, fresh } = *self;
        for check in job.engine.graph.query_checks(table) {
            let session = job.engine.sql.session(table.collection(), job.time);
            for (written, read) in &check.tables {
                let rows = match if read == table { new } else { fresh.get(read) } {
                    Some(rows) => rows.clone(),
                    None if read == table && job.view.head(table).is_none() => return Ok(()),
                    None => job.view.rows(job.view.require(read)?).await?,
                };
                session.register(written, Relation::of(rows))?;
            }
            Box::pin(check.judge(&session, table, &job.notices)).await?;
        }
        Ok(())
    }

    async fn check_rows(&self, read: TableRead) -> Result<Written> {
        let job = self.outputs.job;
        let is_checked = !job.engine.graph.checks(self.table).is_empty();
        let is_edited = |it: &&Schema| read.extent() == Extent::Edits && !it.key().is_empty();
        let Some(schema) = read.schema().filter(is_edited).filter(|_| is_checked).cloned() else {
            return self.check_and_write(read).await;
        };
        let net = NetRead::of(&job.view, read).await?;
        let rows = stream::iter(net.rows()).flat_map(|rows| rows.stream()).boxed();
        let written = self.check_and_write(net.as_read(schema, rows)).await;
        net.discard().await;
        written
    }

    async fn check_and_write(&self, read: TableRead) -> Result<Written> {
        let Self { outputs: Outputs { job, start }, table, fresh } = *self;
        let checks = job.engine.graph.checks(table);
        let Some(schema) = read.schema().filter(|_| !checks.is_empty()).cloned() else {
            return self.outputs.write(table, read).await;
        };
        let (head, writer) = (job.view.head(table), self.outputs.writer(table, Some(&schema)));
        let (kind, key) = writer.kind_and_key(&schema, read.extent())?;
        let is_edit = read.extent() == Extent::Edits;
        let changes_rows =
            matches!(kind, Kind::Merge | Kind::Ring) || job.node().takes_deletes() || is_edit;
        // A full run would judge the rows that stay again, too.
        let is_recomputed = is_edit && job.node().role == Role::Transformer;
        // These can only be judged once it is known which rows the table ends up with.
        let (mut late, early): (Vec<_>, Vec<_>) = checks.iter().partition(|check| {
            matches!(check.rule, Rule::Unique(_)) && changes_rows
                || is_recomputed && self.may_turn_on_old_rows(check, &schema)
                || check.parent(table).is_some_and(|parent| parent.as_ref() == Ok(table))
        });
        if let Some(check) = late.iter().find(|check| check.quarantines()) {
            return Err(Error::config(format!(
                "the check {check} is of this `{kind}` table as a whole, so it can't quarantine"
            ))
            .hint("set its `on_failure` to `warn` or `fail`"));
        }
        late.retain(|check| !is_kept_by_key(check, key, &schema));
        let staying = match head.filter(|_| kind == Kind::Append && start == Start::Resume) {
            Some(head) => {
                let origins = read.origins().flatten().collect_vec();
                Some(job.view.rows_except(head, &origins).await?)
            }
            None => None,
        };
        let probes = self.probes(&early, &schema, staying.as_ref(), fresh).await?;
        let quarantines = checks.iter().any(Check::quarantines);
        let (read, checker) =
            Checker::new(schema.clone(), probes, quarantines).with_key(key).wrap(read);
        let mut written = self.outputs.write_with(&writer, table, read).await?;
        let mut quarantine = checker.await.map_err(Error::bug)?.finish(table, &job.notices)?;
        written.rows_read += quarantine.as_ref().map_or(0, Quarantine::count);

        let (unique, mut whole): (Vec<_>, Vec<_>) = late.iter().partition(|check| {
            matches!(check.rule, Rule::Unique(_)) && check.on_failure == OnFailure::Fail
        });
        if let Some(head) = head.filter(|_| is_recomputed && written.rows.is_none()) {
            self.check_whole(&whole, &job.view.rows(head).await?).await?;
        }
        if let Some(rows) = written.rows.clone() {
            if !self.stays_unique(&unique, &written).await? {
                whole.clone_from(&late);
            }
            self.check_whole(&whole, &rows).await?;
            written.is_checked_whole = !late.is_empty();
            if let Some((on_failure, error)) = self.shrinkage(&rows) {
                match (on_failure, &mut quarantine) {
                    (OnFailure::Warn, _) => {
                        job.notices
                            .warn(format!("table `{table}`: `max_shrink`"), error.table(table));
                    }
                    (OnFailure::Quarantine, Some(quarantine)) if kind == Kind::Snapshot => {
                        reject_all(&rows, &error, quarantine).await?;
                        written = Written { rows_read: written.rows_read, ..Written::default() };
                    }
                    _ => return Err(error),
                }
            }
        }
        if let Some(quarantine) = quarantine {
            written.quarantine = self.write_quarantine(kind, is_edit, quarantine).await?;
        }
        Ok(written)
    }

    /// Whether a check may have something to say of a row that has been through it before.
    fn may_turn_on_old_rows(&self, check: &Check, schema: &Schema) -> bool {
        let Self { outputs: Outputs { job, .. }, table, .. } = *self;
        match &check.rule {
            Rule::MaxShrink(_) | Rule::Query(_) => false,
            _ if check.on_failure != OnFailure::Fail => check.on_failure == OnFailure::Warn,
            Rule::Condition(sql) => (job.engine.sql.session(table.collection(), job.time))
                .condition_varies(sql, schema, &job.engine.settings.udfs),
            rule => matches!(rule, Rule::References { .. }),
        }
    }

    /// Binds checks to a run's columns. `staying` are the table's rows that outlast the run.
    async fn probes(
        &self,
        checks: &[&Check],
        schema: &Schema,
        staying: Option<&RowSet>,
        fresh: &Fresh,
    ) -> Result<Vec<(Check, Probe)>> {
        let Self { outputs: Outputs { job, .. }, table, .. } = *self;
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
                        Some(rows) => keys.with_rows(rows, columns)?,
                        None => keys,
                    })
                }
                Rule::Accepted { column, values } => Probe::Among(
                    Keys::new(schema, std::slice::from_ref(column))?.with_texts(values)?,
                ),
                Rule::Condition(sql) => {
                    let session = job.engine.sql.session(table.collection(), job.time);
                    Probe::Condition(session.condition(sql, schema, &job.notices)?)
                }
                Rule::References { columns, table: parent, to } => {
                    let parent = Name::parse(parent, table.collection())?;
                    let rows = match fresh.get(&parent) {
                        Some(rows) => rows.clone(),
                        None => job.view.rows(job.view.require(&parent)?).await?,
                    };
                    Probe::Among(Keys::new(schema, columns)?.with_rows(&rows, to)?)
                }
                Rule::MaxShrink(_) | Rule::Readable | Rule::Query(_) => return Ok(None),
            }))
        };
        let mut probes = Vec::new();
        for &check in checks {
            let probe = bind(check).await.map_err(|it| it.context(format!("the check {check}")))?;
            probes.extend(probe.map(|probe| (check.clone(), probe)));
        }
        Ok(probes)
    }

    /// Whether these `unique` checks are sure to pass, since the last version did and no new row repeats
    /// another's values.
    async fn stays_unique(&self, checks: &[&Check], written: &Written) -> Result<bool> {
        let Self { outputs: Outputs { job, .. }, table, fresh } = *self;
        let Some((head, draft)) = job.view.head(table).zip(written.draft.as_ref()) else {
            return Ok(false);
        };
        if checks.is_empty() || !passed::has(job, head)? {
            return Ok(false);
        }
        let (added, kept) = draft.added_and_kept();
        if added.schema() != head.schema() {
            return Ok(false);
        }
        let probes = self.probes(checks, added.schema(), Some(&kept), fresh).await?;
        Ok(Checker::new(added.schema().clone(), probes, false).check_all(&added).await.is_ok())
    }

    /// Runs checks over all the rows that a table is about to have.
    async fn check_whole(&self, checks: &[&Check], rows: &RowSet) -> Result<()> {
        let Self { outputs: Outputs { job, .. }, table, .. } = *self;
        if checks.is_empty() {
            return Ok(());
        }
        let mut own = self.fresh.clone();
        own.insert(table.clone(), rows.clone());
        let mut probes = self.probes(checks, rows.schema(), None, &own).await?;
        probes.iter_mut().for_each(|(_, probe)| probe.forgo_lookups());
        let mut checker = Checker::new(rows.schema().clone(), probes, false);
        checker.check_all(rows).await?;
        checker.finish(table, &job.notices).map(drop)
    }

    /// The gravest `max_shrink` that these rows would break.
    fn shrinkage(&self, rows: &RowSet) -> Option<(OnFailure, Error)> {
        let Self { outputs: Outputs { job, start }, table, .. } = *self;
        let head = job.view.head(table).filter(|_| start != Start::Reset)?;
        let (before, after) = (head.rows(), rows.count());
        let is_broken = |check: &&Check| match check.rule {
            Rule::MaxShrink(share) => before.saturating_sub(after) as f64 / before as f64 > share,
            _ => false,
        };
        let broken = job.engine.graph.checks(table).iter().filter(is_broken);
        let check = broken.min_by_key(|check| check.on_failure == OnFailure::Warn)?;
        let error =
            Error::data(format!("a fall from {before} rows to {after} fails the check {check}"))
                .hint(format!("if that is right, `reset {}` and run again", job.node().name));
        Some((check.on_failure, error))
    }

    /// A quarantine is replaced when its table is, and else grows with it.
    async fn write_quarantine(
        &self,
        kind: Kind,
        is_edit: bool,
        quarantine: Quarantine,
    ) -> Result<Option<Draft>> {
        let Self { outputs: Outputs { job, start }, table, .. } = *self;
        let name = quarantine_of(table)?;
        match (quarantine.first(), job.view.head(&name)) {
            (Some(first), _) => job.notices.warn(
                format!("table `{table}`: its quarantine"),
                format!(
                    "table `{table}`: {} row(s) went to `{}`, first: {first}",
                    quarantine.count(),
                    name.bare()
                ),
            ),
            (None, Some(head)) if head.rows() == 0 && start != Start::Reset => return Ok(None),
            (None, _) => {}
        }
        let replaced = matches!(kind, Kind::Snapshot | Kind::Blink);
        let options =
            TableOptions::new().kind(if replaced { Kind::Snapshot } else { Kind::Append });
        let extent = if replaced && is_edit { Extent::Edits } else { Extent::Whole };
        let read = quarantine.into_read()?.with_extent(extent);
        let writer = TableWriter::new(&job.view, &name, options, start).with_notices(&job.notices);
        Ok(writer.write(read).await?.draft)
    }
}

/// Whether a check only asks for what a merge by this key does anyway. The first release may have
/// stored one key in several spellings.
fn is_kept_by_key(check: &Check, key: &[String], schema: &Schema) -> bool {
    let Rule::Unique(columns) = &check.rule else { return false };
    let is_plain = |name: &String| schema.column(name).is_some_and(|it| !it.has_many_spellings());
    !key.is_empty() && key.iter().all(|name| columns.contains(name)) && columns.iter().all(is_plain)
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
