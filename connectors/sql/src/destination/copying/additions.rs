//! What a target is to get beside its columns and rows, and what it can't.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Column, ColumnType, Constraints, Mode, Result, Schema,
    constraints::{DefaultValue, ForeignKey, Index, IndexKind, Omission},
};

use super::{Fit, editor};
use crate::{
    TableName,
    destination::{
        Database, Dialect, TargetTable,
        naming::{Naming, same_columns},
        plan::TablePlan,
        write::VALID_FROM,
    },
};

/// One thing that `copy_schema` adds to a target. The backlog stores these, so they keep their form.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Addition {
    /// A primary key of these columns.
    Key(Vec<String>),
    /// A column's default or identity.
    Default(String, DefaultValue),
    /// An index or a unique constraint.
    Index(Index),
    /// A foreign key to this target.
    ForeignKey(ForeignKey, TableName),
    /// Nothing but a notice.
    Omission(Omission),
}

impl Addition {
    /// Its place in the order in which they are made. A foreign key needs its parent's index, a
    /// unique index makes a plain one needless, and MySQL can't alter a column that is referenced.
    pub(super) fn turn(&self) -> u8 {
        match self {
            Self::Key(_) => 0,
            Self::Default(..) => 1,
            Self::Index(index) if index.is_unique() => 2,
            Self::Index(_) => 3,
            Self::ForeignKey(..) => 4,
            Self::Omission(_) => 5,
        }
    }

    pub(super) fn parent(&self) -> Option<&TableName> {
        match self {
            Self::ForeignKey(_, parent) => Some(parent),
            _ => None,
        }
    }

    pub(super) fn sentence(&self, target: &TableName) -> String {
        match self {
            Self::Omission(omission) => format!("`{}` doesn't get {omission}", target.unquoted()),
            _ => format!("give `{}` {self}", target.unquoted()),
        }
    }
}

impl fmt::Display for Addition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => write!(f, "the key ({})", key.join(", ")),
            Self::Default(column, default) => f.write_str(&default.description(column)),
            Self::Index(index) => index.fmt(f),
            Self::ForeignKey(key, _) => key.fmt(f),
            Self::Omission(omission) => omission.fmt(f),
        }
    }
}

/// All that the target of `plan`, which is to be created, gets or is told to lack.
pub(in crate::destination) fn of_new_target(
    database: &mut impl Database,
    naming: &Naming<'_>,
    plan: &TablePlan<'_>,
    mode: Mode,
) -> Result<Vec<Addition>> {
    let (dialect, schema) = (database.dialect(), &plan.schema);
    let Some(constraints) = plan.table.constraints() else {
        let why = "its table was not read from one in Postgres, MySQL, MariaDB or SQLite";
        return Ok(vec![Addition::Omission(Omission::new(
            "indexes, foreign keys or defaults",
            why,
        ))]);
    };
    let mut constraints = constraints.clone().map_names(|name| dialect.kept_name(name).to_owned());
    for column in mentioned(&constraints).iter().filter(|name| schema.column(name).is_none()) {
        constraints = constraints.without_column(column);
    }
    if mode != Mode::Append {
        let is_key = |it: &Index| it.names().eq(schema.key().iter().map(String::as_str));
        constraints.indexes.retain(|index| !is_key(index));
    }
    fit_mode(&mut constraints, schema, mode);
    constraints.omit_foreign_keys(|key| {
        key.target.is_none().then(|| format!("`{}` is not delivered with it", key.parent))
    });

    let Constraints { indexes, foreign_keys, defaults, mut omissions, .. } = constraints;
    let mut wanted = defaults.into_iter().map(|it| Addition::Default(it.0, it.1)).collect_vec();
    wanted.extend(indexes.into_iter().map(Addition::Index));
    for key in foreign_keys {
        let parent =
            key.target.as_ref().map(|it| naming.target(&it.table, &it.name)).transpose()?;
        wanted.extend(parent.map(|parent| Addition::ForeignKey(key, parent)));
    }
    let editor = editor(database)?;
    wanted.retain(|addition| {
        let fit = misfit(addition, schema, mode).map(Fit::Nothing);
        let fit = fit.unwrap_or_else(|| editor.fit(addition, schema));
        omissions.extend(match fit {
            Fit::Whole => None,
            Fit::Without { what, why } => Some(Omission::new(format!("{what} of {addition}"), why)),
            Fit::Nothing(why) => Some(Omission::new(addition, why)),
        });
        !matches!(fit, Fit::Nothing(_))
    });
    wanted.extend(omissions.into_iter().map(Addition::Omission));
    Ok(wanted)
}

/// Every column of the table that something depends on.
fn mentioned(constraints: &Constraints) -> Vec<String> {
    let indexed = constraints.indexes.iter().flat_map(Index::names);
    let pointing = constraints.foreign_keys.iter().flat_map(ForeignKey::names);
    let filled = constraints.defaults.keys().map(String::as_str);
    indexed.chain(pointing).chain(filled).unique().map(str::to_owned).collect()
}

/// Omits what the rows that a mode keeps would break. An `upsert` keeps parents too, so its foreign
/// keys hold.
fn fit_mode(constraints: &mut Constraints, schema: &Schema, mode: Mode) {
    match mode {
        Mode::Upsert => make_plain(constraints, schema.key(), "`upsert` keeps deleted rows"),
        Mode::Append | Mode::History => {
            let why = format!("`{mode}` keeps several states of a row");
            make_plain(constraints, &[], &why);
            constraints.omit_foreign_keys(|_| Some(why.clone()));
        }
        _ => {}
    }
}

/// Makes plain each unique index that isn't unique by having all of `key`, and lists that.
pub(crate) fn make_plain(constraints: &mut Constraints, key: &[String], why: &str) {
    let has_key = |it: &Index| !key.is_empty() && key.iter().all(|key| it.names().contains(&**key));
    for index in constraints.indexes.iter_mut().filter(|it| it.is_unique() && !has_key(it)) {
        constraints.omissions.push(only_plain(index, why));
        index.kind = IndexKind::Plain;
    }
}

pub(super) fn only_plain(index: &Index, why: &str) -> Omission {
    Omission::new(format_args!("{index}, but only a plain index"), why)
}

/// Why no database can have an identity.
fn misfit(addition: &Addition, schema: &Schema, mode: Mode) -> Option<&'static str> {
    let Addition::Default(name, DefaultValue::Identity) = addition else { return None };
    let is_whole = |it: &Column| {
        it.ty().integer_range().is_some() || matches!(it.ty(), ColumnType::Decimal { scale: 0, .. })
    };
    if matches!(mode, Mode::Append | Mode::History) {
        Some("in this mode, its numbers repeat")
    } else if !schema.column(name).is_some_and(|column| is_whole(column) && !column.nullable()) {
        Some("the column may hold NULL, or other values than whole numbers")
    } else {
        None
    }
}

/// The primary key that a target is to get, if its table's key has changed since the last delivery
/// and it has that old key or none.
pub(in crate::destination) fn new_key(
    dialect: &dyn Dialect,
    target: &TargetTable,
    (before, now): (&Schema, &Schema),
    mode: Mode,
) -> Option<Vec<String>> {
    let validity = (mode == Mode::History).then(|| VALID_FROM.to_owned());
    let [old, new] = [before, now].map(|it| [it.key(), validity.as_slice()].concat());
    let same = |one: &[String], other: &[String]| same_columns(dialect, one, other);
    let has_changed = mode != Mode::Append && !now.key().is_empty() && !same(&old, &new);
    (has_changed && (target.key.is_empty() || same(&target.key, &old))).then_some(new)
}
