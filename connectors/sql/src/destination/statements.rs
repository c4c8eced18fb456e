//! The statements that move rows from staging tables to a target.
//!
//! In all of them `t` is the target, `s` a staging table and `c` a table that references `t`.

use itertools::Itertools;
use tablecast_core::{Column, TableDelivery};

use super::{Dialect, Merge, Reference};
use crate::Quoting;

/// The condition that every row meets.
pub(super) const ALWAYS: &str = "1 = 1";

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

/// The statements that put staged rows in a target, in their order.
#[derive(Default)]
pub(super) struct Put {
    /// They end the states of a history, update rows, or do all that there is to do.
    pub updates: Vec<String>,
    pub insert: Option<String>,
}

/// Writes the statements for one target. It holds quoted names.
#[derive(Clone)]
pub(super) struct Statements {
    pub dialect: &'static dyn Dialect,
    pub target: String,
    /// The target without the rows of its heirs, for all statements but an insert.
    pub rows: String,
    /// The columns `valid_from` and `valid_to` of a history.
    pub validity: [String; 2],
    /// The written columns that no update can change.
    pub identities: Vec<String>,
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
    pub fn merge(&self) -> Put {
        let Some(staging) = &self.staging else { return Put::default() };
        let mut values = self.values();
        values.retain(|column| !self.identities.contains(column));
        let differs = self.any_differs(&values);
        let merge = Merge {
            table: &self.target,
            staging,
            same_key: &self.same_key("t"),
            columns: &self.columns,
            update: differs.as_deref().map(|differs| (values.as_slice(), differs)),
        };
        if let Some(sql) = self.dialect.merge(&merge) {
            return Put { updates: vec![sql], insert: None };
        }
        let update = differs.iter().flat_map(|differs| {
            let condition = format!("{} and {differs}", self.same_key("t"));
            let (dialect, described) = (self.dialect, self.describe(&values));
            let before = dialect.before_update(&self.rows, staging, &described, &condition);
            before
                .into_iter()
                .chain([dialect.update_from(&self.rows, staging, &values, &condition)])
        });
        Put { updates: Vec::from_iter(update), insert: self.insert_new() }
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
        Some(self.dialect.delete(&self.rows, &condition))
    }

    /// Takes off the list of doomed keys those that the target finds equal to a staged row's.
    pub fn spare_staged(&self) -> Option<String> {
        let Some(Doomed::In(gone)) = &self.doomed else { return None };
        Some(self.dialect.delete(gone, &self.listed(self.staging.as_ref()?, "t")))
    }

    /// Ends the current states that are gone or differ, and begins the new ones.
    pub fn record_history(&self, time: &str) -> Put {
        let [from, to] = &self.validity;
        let current = format!("t.{to} is null");
        let changed = self.staging.as_ref().zip(self.differs()).map(|(staging, differs)| {
            let differing = format!("{} and {differs}", self.same_key("t"));
            self.narrowed(staging, format!("exists (select 1 from {staging} s where {differing})"))
        });
        let ends = [self.is_doomed(), changed].into_iter().flatten().map(|ended| {
            let (assignment, condition) =
                (format!("{to} = {time}"), format!("{current} and {ended}"));
            self.dialect.update(&self.rows, &assignment, &condition)
        });
        let is_new = format!("not exists ({})", self.target_rows(&current));
        Put { updates: ends.collect(), insert: self.insert(&[(from, time)], &is_new) }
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

    /// Finds two staged keys that the target takes for one, and gives the values of both.
    pub fn find_both_spellings(&self) -> Option<String> {
        let (staging, key) = (self.staging.as_ref()?, self.key.join(", "));
        let over = format!("over (partition by {key} order by {key})");
        let texts = self.key.iter().map(|column| self.dialect.text(column));
        let values = texts.clone().map(|text| format!("first_value({text}) {over}")).chain(texts);
        let values = values.enumerate().map(|(at, value)| format!("{value} as v{at}")).join(", ");
        let names = (0..2 * self.key.len()).map(|at| format!("v{at}")).join(", ");
        Some(self.dialect.first_row(&format!(
            "select {names} from (select {values}, row_number() {over} as n from {staging}) s where n = 2"
        )))
    }

    /// Finds a staged key that the target takes for another that it keeps, given the key's columns
    /// of text. It gives the staged values and then the target's.
    pub fn find_fused_key(&self, texts: &[String], rivals: Rivals) -> Option<String> {
        let (pairs, differs) = (self.met(rivals)?, self.any_differs(texts)?);
        let shown = ["s", "t"].into_iter().cartesian_product(texts);
        let shown = shown.map(|(row, column)| self.dialect.text(&format!("{row}.{column}")));
        Some(
            self.dialect.first_row(&format!("select {} {pairs} and {differs}", shown.format(", "))),
        )
    }

    /// Counts the target's rows that have the key of a staged row.
    pub fn count_met(&self, rivals: Rivals) -> Option<String> {
        Some(format!("select {} {}", self.dialect.text("count(*)"), self.met(rivals)?))
    }

    /// Finds the key of a row whose identity column would have to change.
    pub fn find_new_identity(&self) -> Option<String> {
        let mut identities = self.values();
        identities.retain(|column| self.identities.contains(column));
        let (pairs, differs) = (self.met(Rivals::Staying)?, self.any_differs(&identities)?);
        let shown = self.key.iter().map(|it| self.dialect.text(&format!("t.{it}"))).join(", ");
        Some(self.dialect.first_row(&format!("select {shown} {pairs} and {differs}")))
    }

    /// Finds a row that holds the values that another row is to have in these columns.
    pub fn find_holder(&self, columns: &[String]) -> Option<String> {
        let (one, holders) = (self.dialect.text("1"), self.holders(columns)?);
        Some(self.dialect.first_row(&format!("select {one} {holders}")))
    }

    /// Adds the keys of all such rows to the staging table `list`.
    pub fn list_holders(&self, columns: &[String], list: &str) -> Option<String> {
        let key = self.key.iter().map(|column| format!("t.{column}")).join(", ");
        let query = format!("select {key} {}", self.holders(columns)?);
        Some(self.dialect.insert(list, &self.key.join(", "), &query))
    }

    /// Deletes the rows in `list` that are staged or doomed. Any other is someone else's.
    pub fn evict(&self, list: &str) -> Vec<String> {
        let is_staged = self.staging.as_ref().map(|staging| self.listed(staging, "t"));
        let delete = |ours| {
            self.dialect.delete(&self.rows, &format!("{} and {ours}", self.listed(list, "t")))
        };
        is_staged.into_iter().chain(self.is_doomed()).map(delete).collect()
    }

    fn holders(&self, columns: &[String]) -> Option<String> {
        let same = columns.iter().map(|column| format!("t.{column} = s.{column}")).join(" and ");
        let (staging, same_key) = (self.staging.as_ref()?, self.same_key("t"));
        Some(format!(
            "from {staging} s cross join {} t where {same} and not ({same_key})",
            self.rows
        ))
    }

    /// Counts the staged rows that the target lacks, or has with other values.
    pub fn count_lacking(&self, is_history: bool) -> Option<String> {
        let same = self.differs().map(|differs| format!("not ({differs})"));
        let same = same.into_iter().chain([self.is_current(is_history)]).join(" and ");
        let (count, staging) = (self.dialect.text("count(*)"), self.staging.as_ref()?);
        Some(format!(
            "select {count} from {staging} s where not exists ({})",
            self.target_rows(&same)
        ))
    }

    /// Counts the doomed rows that are still there.
    pub fn count_doomed(&self, is_history: bool) -> Option<String> {
        let (count, doomed) = (self.dialect.text("count(*)"), self.is_doomed()?);
        let mut conditions = vec![doomed, self.is_current(is_history)];
        if let (Some(Doomed::In(_)), Some(staging)) = (&self.doomed, &self.staging) {
            conditions.push(format!("not {}", self.listed(staging, "t")));
        }
        Some(format!("select {count} from {} t where {}", self.rows, conditions.join(" and ")))
    }

    fn is_current(&self, is_history: bool) -> String {
        if is_history { format!("t.{} is null", self.validity[1]) } else { ALWAYS.to_owned() }
    }

    /// `from` and `where` for each staged row with the rivals that have its key.
    fn met(&self, rivals: Rivals) -> Option<String> {
        let stays = match (rivals, &self.doomed) {
            (Rivals::Staying | Rivals::Current, Some(Doomed::In(_))) => self.stays("t"),
            _ => ALWAYS.to_owned(),
        };
        // SQLite compares by the collation on the left, and a staging table has none.
        let same_key = self.key.iter().map(|it| format!("t.{it} = s.{it}")).join(" and ");
        let (staging, current) =
            (self.staging.as_ref()?, self.is_current(matches!(rivals, Rivals::Current)));
        Some(format!(
            "from {} t join {staging} s on {same_key} where {stays} and {current}",
            self.rows
        ))
    }

    /// Finds the referenced values of a doomed row that a child's row points at. A child that
    /// loses rows in the same statement is given, so that those rows don't count.
    pub fn find_referenced(&self, reference: &Reference, child: Option<&Self>) -> Option<String> {
        let stays = child.map_or_else(|| ALWAYS.to_owned(), |child| child.stays("c"));
        let (doomed, referenced) = (self.is_doomed()?, self.referenced(reference, &stays));
        let (shown, target) = (self.shown(reference), &self.rows);
        let query = format!("select {shown} from {target} t where {doomed} and {referenced}");
        Some(self.dialect.first_row(&query))
    }

    /// Finds referenced values that an update would change. A child in the same delivery is given, since
    /// those of its rows that are staged get their own values, whatever a cascade has done to them.
    pub fn find_moved(&self, reference: &Reference, child: Option<&Self>) -> Option<String> {
        let untouched =
            child.map_or_else(|| Some(ALWAYS.to_owned()), |child| child.untouched("c"))?;
        let parents = reference.columns.iter().map(|it| self.dialect.quoting().quote(&it.1));
        let values = self.values();
        let moving = parents.filter(|column| values.contains(column)).collect_vec();
        let (moves, staging) = (self.any_differs(&moving)?, self.staging.as_ref()?);
        let (shown, referenced) = (self.shown(reference), self.referenced(reference, &untouched));
        Some(self.dialect.first_row(&format!(
            "select {shown} from {} t join {staging} s on {} where {moves} and {referenced}",
            self.rows,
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
        format!("select 1 from {} t where {} and {condition}", self.rows, self.same_key("t"))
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

    /// A condition for the rows that are neither staged nor doomed, unless there are none.
    fn untouched(&self, row: &str) -> Option<String> {
        if matches!(self.doomed, Some(Doomed::All | Doomed::NotIn(_))) {
            return None;
        }
        let staging = self.staging.iter().filter(|_| !self.key.is_empty());
        let unstaged = staging.map(|staging| format!("not {}", self.listed(staging, row)));
        Some(unstaged.chain([self.stays(row)]).join(" and "))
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

    fn describe(&self, columns: &[String]) -> Vec<&Column> {
        let place = |column| self.columns.iter().position(|it| it == column);
        columns.iter().filter_map(place).map(|at| &self.described[at]).collect()
    }

    fn differs(&self) -> Option<String> {
        self.any_differs(&self.values())
    }

    fn any_differs(&self, columns: &[String]) -> Option<String> {
        let of = |row| columns.iter().map(|column| format!("{row}.{column}")).collect_vec();
        let described = self.describe(columns);
        (!columns.is_empty()).then(|| self.dialect.differs_by_type(&described, &of("t"), &of("s")))
    }
}
