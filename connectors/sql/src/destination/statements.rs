//! The statements that move rows from staging tables to a target.
//!
//! In all of them `t` is the target, `s` a staging table and `c` a table that references `t`.

use itertools::Itertools;
use tablecast_core::{Column, Result, TableDelivery};

use super::{
    Database, Dialect, Merge, Reference,
    write::{VALID_FROM, VALID_TO},
};
use crate::{Quoting, TableName};

/// The condition that every row meets.
pub(super) const ALWAYS: &str = "1 = 1";

/// Whether any row of a table meets a condition.
pub(super) async fn has_rows(
    database: &mut impl Database,
    table: &TableName,
    condition: &str,
) -> Result<bool> {
    let dialect = database.dialect();
    let (one, table) = (dialect.text("1"), table.quoted(dialect.quoting()));
    let query = dialect.first_row(&format!("select {one} from {table} t where {condition}"));
    Ok(!database.query(&query).await?.is_empty())
}

/// What stands between the brackets of `create table`.
pub(super) fn definitions(
    quoting: Quoting,
    columns: &[Column],
    types: &[String],
    key: &[String],
) -> String {
    let columns = columns.iter().zip(types).map(|(column, ty)| {
        let required = if column.nullable() { "" } else { " not null" };
        format!("{} {ty}{required}", quoting.quote(column.name()))
    });
    let key = (!key.is_empty()).then(|| format!("primary key ({})", quoting.list(key)));
    columns.chain(key).join(", ")
}

/// When a table's version was made, as a constant.
pub(super) fn version_time(dialect: &dyn Dialect, table: &TableDelivery) -> String {
    dialect.instant(&table.time().format("%Y-%m-%d %H:%M:%S%.6f").to_string())
}

/// Which rows of a target are to go. It holds quoted names.
#[derive(Debug, Clone)]
pub(super) enum Doomed {
    All,
    /// Those whose keys are in this staging table.
    In(String),
    /// Those whose keys are not.
    NotIn(String),
}

/// The rows of a target that a staged row's key could be mistaken for.
#[derive(Debug, Clone, Copy)]
pub(super) enum Rivals {
    All,
    /// Those that are not deleted first.
    Staying,
    /// The current states of a history that don't end first.
    Current,
}

/// Writes the statements for one target. It holds quoted names.
pub(super) struct Statements {
    pub dialect: &'static dyn Dialect,
    pub target: String,
    /// The columns that are written, the key's included.
    pub columns: Vec<String>,
    /// The target's description of each of `columns`.
    pub described: Vec<Column>,
    pub key: Vec<String>,
    /// The staging table of the rows that are to be there, if there are any.
    pub staging: Option<String>,
    pub doomed: Option<Doomed>,
}

impl Statements {
    /// Updates the rows that differ from their staged rows, and inserts those that are new.
    pub fn merge(&self) -> Vec<String> {
        let Some(staging) = &self.staging else { return Vec::new() };
        let (values, differs) = (self.values(), self.differs());
        let merge = Merge {
            table: &self.target,
            staging,
            same_key: &self.same_key("t"),
            columns: &self.columns,
            update: differs.as_deref().map(|differs| (values.as_slice(), differs)),
        };
        match self.dialect.merge(&merge) {
            Some(sql) => vec![sql],
            None => [self.update(), self.insert_new()].into_iter().flatten().collect(),
        }
    }

    /// Updates the rows that differ from their staged rows, and no others.
    fn update(&self) -> Option<String> {
        let condition = format!("{} and {}", self.same_key("t"), self.differs()?);
        let (staging, values) = (self.staging.as_ref()?, self.values());
        Some(self.dialect.update_from(&self.target, staging, &values, &condition))
    }

    /// Inserts the staged rows whose keys are new.
    fn insert_new(&self) -> Option<String> {
        let is_new = format!("not exists ({})", self.target_rows(ALWAYS));
        self.insert(&[], &is_new)
    }

    /// Inserts every staged row.
    pub fn insert_all(&self) -> Option<String> {
        self.insert(&[], ALWAYS)
    }

    /// Deletes the doomed rows that none of these foreign keys points at.
    pub fn delete_unreferenced(&self, references: &[Reference]) -> Option<String> {
        let free = references.iter().map(|it| format!("not {}", self.referenced(it, ALWAYS)));
        let condition = [self.is_doomed()?].into_iter().chain(free).join(" and ");
        Some(self.dialect.delete(&self.target, &condition))
    }

    /// Takes off the list of doomed keys those that the target finds equal to a staged row's.
    pub fn spare_staged(&self) -> Option<String> {
        let Some(Doomed::In(gone)) = &self.doomed else { return None };
        Some(self.dialect.delete(gone, &self.listed(self.staging.as_ref()?, "t")))
    }

    /// Ends the current states that are gone or differ, and begins the new ones.
    pub fn record_history(&self, time: &str) -> Vec<String> {
        let [from, to] = [VALID_FROM, VALID_TO].map(|name| self.dialect.quoting().quote(name));
        let current = format!("t.{to} is null");
        let changed = self.staging.as_ref().zip(self.differs()).map(|(staging, differs)| {
            let differing = format!("{} and {differs}", self.same_key("t"));
            self.narrowed(staging, format!("exists (select 1 from {staging} s where {differing})"))
        });
        let ends = [self.is_doomed(), changed].into_iter().flatten().map(|ended| {
            let (assignment, condition) =
                (format!("{to} = {time}"), format!("{current} and {ended}"));
            self.dialect.update(&self.target, &assignment, &condition)
        });
        let is_new = format!("not exists ({})", self.target_rows(&current));
        ends.chain(self.insert(&[(&from, time)], &is_new)).collect()
    }

    /// Finds a key that two staged rows share, as the target compares keys.
    pub fn find_repeated_key(&self) -> Option<String> {
        let (staging, key) = (self.staging.as_ref()?, self.key.join(", "));
        let shown = self.key.iter().map(|column| self.dialect.text(column)).join(", ");
        let given = self.key.iter().map(|column| format!("{column} is not null")).join(" and ");
        Some(self.dialect.first_row(&format!(
            "select {shown} from {staging} where {given} group by {key} having count(*) > 1"
        )))
    }

    /// Finds a staged key that the target takes for another that it keeps, given the key's columns
    /// of text. It gives the staged values and then the target's.
    pub fn find_fused_key(&self, texts: &[String], rows: Rivals) -> Option<String> {
        let (staging, differs) = (self.staging.as_ref()?, self.any_differs(texts)?);
        let stays = match self.doomed {
            Some(Doomed::In(_)) => self.stays("t"),
            _ => ALWAYS.to_owned(),
        };
        let among = match rows {
            Rivals::All => ALWAYS.to_owned(),
            Rivals::Staying => stays,
            Rivals::Current => {
                format!("{stays} and t.{} is null", self.dialect.quoting().quote(VALID_TO))
            }
        };
        let shown = ["s", "t"].into_iter().cartesian_product(texts);
        let shown = shown.map(|(row, column)| self.dialect.text(&format!("{row}.{column}")));
        Some(self.dialect.first_row(&format!(
            "select {} from {} t join {staging} s on {} where {differs} and {among}",
            shown.format(", "),
            self.target,
            self.same_key("t")
        )))
    }

    /// Finds the referenced values of a doomed row that a child's row points at. A child that
    /// loses rows in the same statement is given, so that those rows don't count.
    pub fn find_referenced(&self, reference: &Reference, child: Option<&Self>) -> Option<String> {
        let stays = child.map_or_else(|| ALWAYS.to_owned(), |child| child.stays("c"));
        let (doomed, referenced) = (self.is_doomed()?, self.referenced(reference, &stays));
        let (shown, target) = (self.shown(reference), &self.target);
        let query = format!("select {shown} from {target} t where {doomed} and {referenced}");
        Some(self.dialect.first_row(&query))
    }

    /// Finds referenced values that an update would change.
    pub fn find_moved(&self, reference: &Reference) -> Option<String> {
        let parents = reference.columns.iter().map(|it| self.dialect.quoting().quote(&it.1));
        let values = self.values();
        let moving = parents.filter(|column| values.contains(column)).collect_vec();
        let (moves, staging) = (self.any_differs(&moving)?, self.staging.as_ref()?);
        let (shown, referenced) = (self.shown(reference), self.referenced(reference, ALWAYS));
        Some(self.dialect.first_row(&format!(
            "select {shown} from {} t join {staging} s on {} where {moves} and {referenced}",
            self.target,
            self.same_key("t")
        )))
    }

    fn insert(&self, constants: &[(&str, &str)], condition: &str) -> Option<String> {
        let staging = self.staging.as_ref()?;
        let columns = self.columns.iter().map(|column| (column.as_str(), column.as_str()));
        let (names, values): (Vec<_>, Vec<_>) = columns.chain(constants.iter().copied()).unzip();
        let query = format!("select {} from {staging} s where {condition}", values.join(", "));
        Some(self.dialect.insert(&self.target, &names.join(", "), &query))
    }

    /// The target's rows that have the key of `s`.
    fn target_rows(&self, condition: &str) -> String {
        format!("select 1 from {} t where {} and {condition}", self.target, self.same_key("t"))
    }

    fn is_doomed(&self) -> Option<String> {
        Some(match self.doomed.as_ref()? {
            Doomed::All => ALWAYS.to_owned(),
            Doomed::In(staging) => self.narrowed(staging, self.listed(staging, "t")),
            Doomed::NotIn(staging) => format!("not {}", self.listed(staging, "t")),
        })
    }

    /// `condition`, which only rows of `t` whose keys are in `staging` can meet.
    fn narrowed(&self, staging: &str, condition: String) -> String {
        let among = self.dialect.among(&self.key.join(", "), staging);
        among.into_iter().chain([condition]).join(" and ")
    }

    /// Spelled out, since a planner may not see a join through `not not exists`.
    fn stays(&self, row: &str) -> String {
        match &self.doomed {
            None => ALWAYS.to_owned(),
            Some(Doomed::All) => format!("not ({ALWAYS})"),
            Some(Doomed::In(staging)) => format!("not {}", self.listed(staging, row)),
            Some(Doomed::NotIn(staging)) => self.listed(staging, row),
        }
    }

    fn listed(&self, staging: &str, row: &str) -> String {
        format!("exists (select 1 from {staging} s where {})", self.same_key(row))
    }

    fn referenced(&self, reference: &Reference, condition: &str) -> String {
        let quoting = self.dialect.quoting();
        let pair = |(child, parent): &(String, String)| {
            format!("c.{} = t.{}", quoting.quote(child), quoting.quote(parent))
        };
        let points = reference.columns.iter().map(pair).join(" and ");
        let mut child = reference.child.quoted(quoting);
        // MySQL can delete from a table that it also reads only through a copy.
        if child == self.target && condition == ALWAYS {
            let columns = quoting.list(reference.columns.iter().map(|(child, _)| child));
            child = format!("(select distinct {columns} from {child})");
        }
        format!("exists (select 1 from {child} c where {points} and {condition})")
    }

    fn shown(&self, reference: &Reference) -> String {
        let parents = reference.columns.iter().map(|it| self.dialect.quoting().quote(&it.1));
        parents.map(|column| self.dialect.text(&format!("t.{column}"))).join(", ")
    }

    fn same_key(&self, row: &str) -> String {
        self.key.iter().map(|column| format!("s.{column} = {row}.{column}")).join(" and ")
    }

    /// The written columns outside the key.
    fn values(&self) -> Vec<String> {
        self.columns.iter().filter(|column| !self.key.contains(column)).cloned().collect()
    }

    fn differs(&self) -> Option<String> {
        self.any_differs(&self.values())
    }

    fn any_differs(&self, columns: &[String]) -> Option<String> {
        let of = |row| columns.iter().map(|column| format!("{row}.{column}")).collect_vec();
        let place = |column| self.columns.iter().position(|it| it == column);
        let described =
            columns.iter().filter_map(place).map(|at| &self.described[at]).collect_vec();
        (!columns.is_empty()).then(|| self.dialect.differs_by_type(&described, &of("t"), &of("s")))
    }
}
