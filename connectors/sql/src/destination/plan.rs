//! Everything that a delivery will do, decided and checked before the first write.

use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Content, Delivery, Error, Mode, Notices, Result, Schema, TableDelivery,
    Unit,
};

use super::{
    Addition, Database, Ddl, Declarations, Step, TargetTable,
    copying::{self, Copying},
    drift::{self, Alteration, spelled},
    naming::{self, Naming},
    queries::has_rows,
    statements::{self, ALWAYS},
    versions::{self, Versions},
    write::{Baseline, VALID_FROM, VALID_TO, Write},
};
use crate::TableName;

pub(super) struct Plan<'a> {
    pub versions: Versions,
    /// DDL that is safe to repeat, and commits before all else.
    pub setup: Vec<Step>,
    pub tables: Vec<TablePlan<'a>>,
    /// What `copy_schema` does, if it is on.
    pub copying: Option<Copying>,
    notices: &'a Notices,
    /// Whether empty text and bytes become NULL, so that their columns must allow it.
    nulls_empty: bool,
}

pub(super) struct TablePlan<'a> {
    pub table: &'a TableDelivery,
    pub target: TableName,
    /// The table's columns, under the names that the database keeps.
    pub schema: Schema,
    /// The target before any DDL.
    pub found: Option<TargetTable>,
    /// What creates or alters the target.
    pub ddl: Vec<Step>,
    /// The target's columns whose types that changes.
    pub widened: Vec<String>,
    /// What gives a new target its key, once it is loaded.
    pub late_key: Option<String>,
    /// What `copy_schema` gives it then.
    pub additions: Vec<Addition>,
    pub write: Write<'a>,
}

impl<'a> Plan<'a> {
    pub async fn new(
        database: &mut impl Database,
        naming: &Naming<'_>,
        delivery: &'a Delivery,
    ) -> Result<Self> {
        let targets = naming.targets(delivery)?;
        let versions = Versions::read(database, &targets).await?;
        let setup = versions.setup(database).await?;
        let nulls_empty = naming.options.empty_as_null && !database.dialect().holds_empty();
        let notices = delivery.notices();
        let mut plan =
            Self { versions, setup, tables: Vec::new(), copying: None, notices, nulls_empty };
        let found = database.describe(&targets).await?;
        for (table, target, found) in itertools::izip!(delivery.tables(), targets, found) {
            let shown = target.unquoted();
            let planned = plan.add(database, (naming, delivery), table, target, found).await;
            planned.map_err(|error| error.table(shown))?;
        }
        if naming.options.copy_schema {
            let copying = Copying::plan(database, &plan.versions, &plan.tables).await?;
            plan.setup.extend(copying.setup(database).await?);
            plan.copying = Some(copying);
        }
        plan.setup = plan.setup.into_iter().unique().collect();
        Ok(plan)
    }

    /// What it creates and alters, in words.
    pub fn sentences(&self) -> Vec<String> {
        let steps = self.setup.iter().chain(self.tables.iter().flat_map(|table| &table.ddl));
        let copied = self.copying.iter().flat_map(Copying::sentences);
        steps.map(|step| step.sentence.clone()).chain(copied).collect()
    }

    async fn add(
        &mut self,
        database: &mut impl Database,
        (naming, delivery): (&Naming<'_>, &Delivery),
        table: &'a TableDelivery,
        target: TableName,
        found: Option<TargetTable>,
    ) -> Result<()> {
        let (mode, dialect) = (delivery.mode(), database.dialect());
        check_content(mode, table)?;
        let mut schema = naming::stored(dialect, table.schema())?;
        if self.nulls_empty {
            schema = with_nullable_strings(&schema)?;
        }
        for (ours, kept) in table.schema().columns().iter().zip(schema.columns()) {
            let (ours, kept) = (ours.name(), kept.name());
            if ours != kept {
                self.notices.say(format!("the database cuts the name `{ours}` to `{kept}`"));
            }
        }

        self.versions.drop_stale(database, &target, found.as_ref()).await?;
        let record = self.versions.get(&target, table.table());
        if record.map(|record| record.version) != table.held() {
            return Err(versions::moved_on());
        }
        let equals_table = |mode| matches!(mode, Mode::Mirror | Mode::Replace);
        let baseline = match record.map(|record| record.mode) {
            Some(last) if last == mode || equals_table(last) => Baseline::Known,
            _ => Baseline::Unknown,
        };
        let before = record.or(self.versions.any(&target).map(|(_, other)| other));
        let before = before.map(|record| record.schema.clone());

        // Changes say nothing of the other rows' values in a column that the target lost, or had
        // before the table did.
        let in_step = |column: &Column| {
            let was_delivered = before.as_ref().and_then(|it| it.column(column.name()));
            let is_there = found.as_ref().and_then(|it| it.column(dialect, column.name()));
            was_delivered.is_some() == is_there.is_some()
        };
        let mut start =
            if schema.columns().iter().all(in_step) { baseline } else { Baseline::Unknown };
        // A record of the first release stands though its target has been emptied.
        if let (Mode::Mirror, Content::Added(added), Some(found)) = (mode, table.content(), &found)
            && added.count() < table.rows().count()
            && !has_rows(database, (&target, found), ALWAYS).await?
        {
            start = Baseline::Unknown;
        }
        let write = Write::choose(mode, table, &schema, found.as_ref(), start);
        let (ddl, widened, late_key, additions) = Default::default();
        let mut plan =
            TablePlan { table, target, schema, found, ddl, widened, late_key, additions, write };
        if let Some(found) = &plan.found {
            if mode == Mode::Mirror && baseline == Baseline::Unknown && !delivery.adopts() {
                self.check_unclaimed(database, (&plan.target, found)).await?;
            }
            if mode == Mode::History {
                check_history(database, &plan, found, baseline).await?;
            }
        }
        // Tables that share a target have the same columns, so the first does the DDL for all.
        if self.tables.iter().all(|earlier| earlier.target != plan.target) {
            let copies = naming.options.copy_schema;
            match plan.found.clone() {
                None => {
                    if copies {
                        plan.additions = copying::of_new_target(database, naming, &plan, mode)?;
                    }
                    self.create(database, &mut plan, mode).await?;
                }
                Some(mut found) => {
                    if let Some(before) = before.as_ref().filter(|_| mode != Mode::Append) {
                        follow_key(database, (&mut plan, &mut found), before, mode, copies).await?;
                    }
                    let (notices, shown) = (self.notices, plan.target.unquoted());
                    let schemas = (before.as_ref(), &plan.schema);
                    let changes =
                        drift::alterations(dialect, &found, schemas, mode, notices, &shown)?;
                    self.alter(database, &mut plan, &changes).await?;
                }
            }
        }
        self.tables.push(plan);
        Ok(())
    }

    async fn check_unclaimed(
        &self,
        database: &mut impl Database,
        target: (&TableName, &TargetTable),
    ) -> Result<()> {
        if !has_rows(database, target, ALWAYS).await? {
            return Ok(());
        }
        let whose = match self.versions.any(target.0) {
            Some((other, record)) => format!("from `{other}` in `{}` mode", record.mode),
            None => "that Tablecast didn't write".to_owned(),
        };
        Err(Error::config(format!("the target has rows {whose}, and a mirror would delete them"))
            .hint(
                "set `adopt = true` (or pass `--adopt`) to take it over, or choose another target",
            ))
    }

    /// Takes on what declared types need, and gives the types.
    fn accept(&mut self, declared: Declarations) -> Vec<String> {
        self.setup.extend(declared.setup);
        declared.notices.iter().for_each(|notice| self.notices.say(notice));
        declared.types
    }

    async fn create(
        &mut self,
        database: &mut impl Database,
        plan: &mut TablePlan<'_>,
        mode: Mode,
    ) -> Result<()> {
        let (dialect, quoting) = (database.dialect(), database.dialect().quoting());
        let (mut columns, mut key) = (plan.schema.columns().to_vec(), plan.schema.key().to_vec());
        match mode {
            // An appended table may bring a key again, which its target must then take.
            Mode::Append => key.clear(),
            Mode::History => {
                let instant = |name| Column::new(name, ColumnType::Instant(Unit::Micro));
                columns.extend([instant(VALID_FROM).with_nullable(false), instant(VALID_TO)]);
                key.push(VALID_FROM.to_owned());
            }
            _ => {}
        }
        let keyed = columns.iter_mut().filter(|column| key.iter().any(|it| it == column.name()));
        dialect.fit_key(&mut keyed.collect_vec());
        // A foreign key needs an index of whole values too.
        for addition in &plan.additions {
            let Addition::ForeignKey(key, _) = addition else { continue };
            let pointing = columns.iter_mut().filter(|column| key.names().contains(column.name()));
            dialect.fit_key(&mut pointing.collect_vec());
        }
        let types = self.accept(database.declare_table(&plan.target, &columns, &key).await?);

        let (table, shown) = (plan.target.quoted(quoting), plan.target.unquoted());
        let listed = columns.iter().zip(&types).map(|(it, ty)| format!("{} {ty}", it.name()));
        let mut sentence = format!("create table `{shown}` ({})", listed.format(", "));
        if !key.is_empty() {
            sentence += &format!(" with the key ({})", key.join(", "));
            // Building an index once is far quicker than growing it row by row.
            if dialect.ddl() == Ddl::Transactional {
                plan.late_key = dialect.add_key(&table, &quoting.list(&key));
            }
        }
        let early_key = if plan.late_key.is_some() { &[] } else { key.as_slice() };
        let definitions = statements::definitions(quoting, &columns, &types, early_key);
        plan.ddl.push(Step { sentence, sql: format!("create table {table} ({definitions})") });
        Ok(())
    }

    async fn alter(
        &mut self,
        database: &mut impl Database,
        plan: &mut TablePlan<'_>,
        alterations: &[Alteration],
    ) -> Result<()> {
        let TablePlan { target, ddl: steps, widened, .. } = plan;
        let (dialect, quoting) = (database.dialect(), database.dialect().quoting());
        let (table, shown) = (target.quoted(quoting), target.unquoted());
        let (mut typed, mut loosened) = (Vec::new(), Vec::new());
        for alteration in alterations {
            match alteration {
                Alteration::Add(column) => typed.push((column, None)),
                Alteration::Widen { from, to } => typed.push((to, Some(from))),
                Alteration::AllowNull(column) => {
                    let (name, column) = (column.name(), column.clone().with_nullable(true));
                    steps.push(Step {
                        sentence: format!("allow NULL in column `{name}` of `{shown}`"),
                        sql: database.redefine(target, &column, None).await?,
                    });
                    loosened.push(column);
                }
            }
        }
        if typed.is_empty() {
            return Ok(());
        }
        let types = self.accept(database.declare(target, &typed).await?);
        for ((column, from), ty) in typed.into_iter().zip(types) {
            let (name, quoted) = (column.name(), quoting.quote(column.name()));
            match from.map(|from| (from, spelled(from))) {
                None => steps.push(Step {
                    sentence: format!("add column `{name}` {ty} to `{shown}`"),
                    sql: dialect.add_column(&table, &quoted, &ty),
                }),
                Some((_, old)) if old == ty => {}
                Some((from, old)) => {
                    let from = loosened.iter().find(|it| it.name() == from.name()).unwrap_or(from);
                    widened.push(from.name().to_owned());
                    steps.push(Step {
                        sentence: format!("widen column `{name}` of `{shown}` from {old} to {ty}"),
                        sql: database.redefine(target, from, Some(&ty)).await?,
                    });
                }
            }
        }
        Ok(())
    }
}

/// Gives a target its table's new key if the destination `copies` schemas, and takes the old one
/// from `found`. Otherwise it refuses a target with the old key.
async fn follow_key(
    database: &mut impl Database,
    (plan, found): (&mut TablePlan<'_>, &mut TargetTable),
    before: &Schema,
    mode: Mode,
    copies: bool,
) -> Result<()> {
    let dialect = database.dialect();
    let new_key = copying::new_key(dialect, found, (before, &plan.schema), mode);
    let Some(new_key) = new_key.filter(|_| copies) else {
        let is_tables = |it: &&String| mode != Mode::History || !dialect.same_name(it, VALID_FROM);
        let key = found.key.iter().filter(is_tables).cloned().collect_vec();
        return drift::refuse_old_key(dialect, &key, before.key(), plan.schema.key());
    };
    if !found.key.is_empty() {
        let sql = copying::editor(database)?.drop_key(&plan.target, found).await?;
        let (key, shown) = (std::mem::take(&mut found.key).join(", "), plan.target.unquoted());
        plan.ddl.push(Step { sentence: format!("drop the key ({key}) of `{shown}`"), sql });
    }
    plan.additions.push(Addition::Key(new_key));
    Ok(())
}

fn with_nullable_strings(schema: &Schema) -> Result<Schema> {
    let loosened = |column: &Column| {
        let is_string = column.ty().is_textual() || *column.ty() == ColumnType::Bytes;
        column.clone().with_nullable(column.nullable() || is_string)
    };
    Schema::new(schema.columns().iter().map(loosened))?.with_key(schema.key())
}

fn check_content(mode: Mode, table: &TableDelivery) -> Result<()> {
    let (schema, changes) = (table.schema(), matches!(table.content(), Content::Changes { .. }));
    if mode.needs_key() && schema.key().is_empty() {
        return Err(Error::config(format!("`{mode}` needs a key, and the table has none"))
            .hint("give the table a `key`, or choose another mode"));
    }
    if changes && (schema.key().is_empty() || mode == Mode::Append) {
        return Err(Error::bug("changes were delivered with no key, or to an `append`"));
    }
    match [VALID_FROM, VALID_TO].into_iter().find(|name| schema.column(name).is_some()) {
        Some(name) if mode == Mode::History => {
            Err(Error::config("`history` adds a column of this name")
                .column(name)
                .hint("rename the table's column in SQL"))
        }
        _ => Ok(()),
    }
}

async fn check_history(
    database: &mut impl Database,
    plan: &TablePlan<'_>,
    found: &TargetTable,
    baseline: Baseline,
) -> Result<()> {
    let dialect = database.dialect();
    let lacks = |name: &&str| found.column(dialect, name).is_none();
    if let Some(name) = [VALID_FROM, VALID_TO].into_iter().find(lacks) {
        return Err(Error::config(format!("the target is no history: it has no column `{name}`"))
            .hint(format!("add `{VALID_FROM}` and `{VALID_TO}` to it, or choose another target")));
    }
    // One table's versions only get later, but another store may have written this history.
    if baseline == Baseline::Unknown {
        let time = statements::version_time(dialect, plan.table);
        let [from, to] = found.validity(dialect);
        let later = format!("{from} > {time} or {to} > {time}");
        if has_rows(database, (&plan.target, found), &later).await? {
            return Err(Error::data(format!(
                "the history goes past {}, when this version was made, so windows would overlap",
                plan.table.time()
            ))
            .hint("publish a new version, or choose another target"));
        }
    }
    Ok(())
}
