//! Makes the additions that are due. Each first looks whether it is there, since where DDL commits,
//! a kill may have come between making it and taking it off the backlog.

use itertools::Itertools;
use tablecast_core::{
    ColumnType, Error, Notices, Result,
    constraints::{Action, DefaultValue, ForeignKey, Index, IndexColumn, IndexKind, Omission},
};

use super::{
    Addition, Copying, Filler, Namespace, Outcome, Task, additions::only_plain, editor, waits,
};
use crate::{
    Quoting, TableName,
    destination::{Database, Filling, TargetTable, queries::has_rows, ready_target::ReadyTarget},
};

impl Copying {
    pub fn has_work(&self) -> bool {
        !self.due.is_empty() || !self.waiting.is_empty()
    }

    pub async fn build(
        &self,
        database: &mut impl Database,
        targets: &[ReadyTarget<'_>],
        notices: &Notices,
    ) -> Result<()> {
        let parents = self.due.iter().filter_map(|task| task.addition.parent());
        let parents = parents.unique().cloned().collect_vec();
        let found = if parents.is_empty() { vec![] } else { database.describe(&parents).await? };
        let mut omitted = Vec::new();
        for task in &self.due {
            let target = targets.iter().find(|it| it.plan.target == task.target);
            let parent = parents.iter().position(|it| Some(it) == task.addition.parent());
            let made = make(database, task, target, parent.and_then(|at| found[at].as_ref())).await;
            let doing = task.addition.sentence(&task.target);
            match made.map_err(|error| error.context(format_args!("can't {doing}")))? {
                Some(omission) => omitted.push((task, omission)),
                None => {
                    self.cross_off(database, task).await?;
                    if target.is_none_or(|it| it.plan.table.held().is_some()) {
                        notices.say(format_args!("schema change: {doing}"));
                    }
                }
            }
        }
        // These go last, so that the run that finishes after a kill still lists them.
        for (task, omission) in omitted {
            notices.say(Addition::Omission(omission).sentence(&task.target));
            self.cross_off(database, task).await?;
        }
        self.waiting.iter().for_each(|task| notices.say(waits(task)));
        Ok(())
    }

    async fn cross_off(&self, database: &mut impl Database, task: &Task) -> Result<()> {
        if self.lasting.contains(task) || self.backlog.tasks().contains(task) {
            self.backlog.remove(database, task).await?;
        }
        Ok(())
    }
}

/// Does one task, and gives what the target has to do without.
async fn make(
    database: &mut impl Database,
    Task { target: name, addition }: &Task,
    target: Option<&ReadyTarget<'_>>,
    parent: Option<&TargetTable>,
) -> Result<Option<Omission>> {
    let outcome = match (addition, target, parent) {
        (Addition::Omission(omission), ..) => return Ok(Some(omission.clone())),
        (Addition::ForeignKey(key, parent), _, Some(found)) => {
            add_foreign_key(database, name, key, (parent, found)).await?
        }
        (Addition::Key(key), Some(target), _) => add_key(database, target, key).await?,
        (Addition::Default(column, value), Some(target), _) => {
            add_default(database, target, column, value).await?
        }
        (Addition::Index(index), Some(target), _) => {
            let outcome = add_index(database, target, index).await?;
            if let (Outcome::Refused(why), true) = (&outcome, index.is_unique()) {
                let mut plain = index.clone();
                plain.kind = IndexKind::Plain;
                if add_index(database, target, &plain).await? == Outcome::Made {
                    return Ok(Some(only_plain(index, why)));
                }
            }
            outcome
        }
        _ => return Err(Error::transient("a table was dropped meanwhile")),
    };
    Ok(match outcome {
        Outcome::Made => None,
        Outcome::Refused(why) => Some(Omission::new(addition, why)),
    })
}

fn refused(why: impl Into<String>) -> Result<Outcome> {
    Ok(Outcome::Refused(why.into()))
}

async fn add_key(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    key: &[String],
) -> Result<Outcome> {
    let (name, quoting) = (&target.plan.target, database.dialect().quoting());
    if !target.table.key.is_empty() {
        return Ok(Outcome::Made);
    }
    let is_null = key.iter().map(|it| format!("t.{} is null", quoting.quote(it))).join(" or ");
    if has_rows(database, (name, &target.table), &is_null).await? {
        return refused("some of its rows have NULL there");
    }
    editor(database)?.add_key(name, &target.table, key).await
}

async fn add_default(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    column: &str,
    value: &DefaultValue,
) -> Result<Outcome> {
    let (name, dialect) = (&target.plan.target, database.dialect());
    let mut mappings = target.conversion.columns.iter();
    let Some(mapping) = mappings.find(|it| dialect.same_name(it.from.name(), column)) else {
        return refused("the column is gone");
    };
    if mapping.to.filling != Filling::Null {
        return Ok(Outcome::Made);
    }
    let (ours, theirs) = (&mapping.from, &mapping.to.column);
    let is_time = matches!(ours.ty(), ColumnType::Timestamp(_) | ColumnType::Instant(_));
    let filler = match value {
        DefaultValue::Identity => {
            return editor(database)?.add_identity(name, &target.table, theirs).await;
        }
        DefaultValue::Constant(text) => match target.conversion.constant(mapping, text) {
            Ok(value) => Filler::Constant(value),
            Err(_) => return refused("it is no value of the column's type"),
        },
        DefaultValue::Now | DefaultValue::Today if *ours.ty() == ColumnType::Date => Filler::Today,
        // Each database has its own way to put the time in a column of another type.
        _ if !is_time && ours.native() != theirs.native() => {
            return refused("it is the current time, in a column of another type");
        }
        DefaultValue::Now => Filler::Now,
        DefaultValue::Today => Filler::Today,
        _ => return refused("it is of an unknown kind"),
    };
    editor(database)?.set_default(name, theirs, filler).await
}

/// Whether an index of a target enforces uniqueness, or stands beside one of hashes that does.
pub(super) fn may_be_unique(index: &Index) -> bool {
    index.is_unique() || index.columns.iter().any(|column| column.prefix.is_some())
}

async fn add_index(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    index: &Index,
) -> Result<Outcome> {
    let table = &target.plan.target;
    let order = |it: &Index| it.columns.iter().map(|it| it.descending).collect_vec();
    let is_it = |it: &Index| {
        it.names().eq(index.names())
            && order(it) == order(index)
            && (may_be_unique(it) || !index.is_unique())
    };
    if editor(database)?.indexes(table).await?.iter().any(is_it) {
        return Ok(Outcome::Made);
    }
    let ending = if index.is_unique() { "key" } else { "idx" };
    let made_up = format!("{}_{ending}", index.names().format("_"));
    let name = free_name(database, table, (index.name.as_deref(), &made_up), Namespace::Indexes);
    let name = name.await?;
    editor(database)?.add_index(table, &target.table, &name, index).await
}

async fn add_foreign_key(
    database: &mut impl Database,
    child: &TableName,
    key: &ForeignKey,
    (parent, found): (&TableName, &TargetTable),
) -> Result<Outcome> {
    if found.referenced_by.iter().any(|it| it.child == *child && it.columns == key.columns) {
        return Ok(Outcome::Made);
    }
    let indexes = editor(database)?.indexes(parent).await?;
    if !indexes.iter().any(|it| may_be_unique(it) && it.is_on(key.parent_names())) {
        let (parent, columns) = (parent.unquoted(), key.parent_names().join(", "));
        return refused(format!("({columns}) is not unique in `{parent}`"));
    }
    let made_up = format!("{}_fkey", key.names().format("_"));
    let name = free_name(database, child, (key.name.as_deref(), &made_up), Namespace::ForeignKeys);
    let name = name.await?;
    editor(database)?.add_foreign_key(child, &name, key, parent).await
}

/// The source's name if it is free. Or else the table's name goes before it, or before the one that
/// was made up for want of it, and then a number after it.
async fn free_name(
    database: &mut impl Database,
    table: &TableName,
    (own, made_up): (Option<&str>, &str),
    among: Namespace,
) -> Result<String> {
    let dialect = database.dialect();
    let long = format!("{}_{}", table.name.unquoted(), own.unwrap_or(made_up));
    let ended = |ending: String| {
        let starts = (0..=long.len()).rev().filter_map(|length| long.get(..length));
        let mut names = starts.map(|start| format!("{start}{ending}"));
        names.find(|name| dialect.kept_name(name) == name)
    };
    let endings = [String::new()].into_iter().chain((2..100).map(|number| format!("_{number}")));
    for name in own.map(str::to_owned).into_iter().chain(endings.filter_map(ended)).collect_vec() {
        if !editor(database)?.is_taken(table, &name, among).await? {
            return Ok(name);
        }
    }
    // Many indexes whose names begin alike, or a beginning that the database keeps for itself.
    Ok(format!("copied_{:x}", xxhash_rust::xxh3::xxh3_64(long.as_bytes())))
}

/// What stands between the brackets of `create index`, given each column's own SQL.
pub fn index_columns(index: &Index, sql: impl Fn(&IndexColumn) -> String) -> String {
    let order = |column: &IndexColumn| if column.descending { " desc" } else { "" };
    index.columns.iter().map(|column| sql(column) + order(column)).join(", ")
}

/// A foreign key as a constraint of a table, without its timing. `parent` is quoted.
pub fn foreign_key_clause(quoting: Quoting, name: &str, key: &ForeignKey, parent: &str) -> String {
    let (ours, theirs) = (quoting.list(key.names()), quoting.list(key.parent_names()));
    let actions = [("delete", key.on_delete), ("update", key.on_update)].into_iter();
    let actions = actions.filter(|(_, action)| *action != Action::NoAction);
    let actions = actions.map(|(event, action)| format!(" on {event} {}", action.words())).join("");
    let name = quoting.quote(name);
    format!("constraint {name} foreign key ({ours}) references {parent} ({theirs}){actions}")
}
