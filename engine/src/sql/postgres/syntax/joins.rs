//! Joins with `using` or `natural`, which merge two keys into one column that comes first.
//!
//! DataFusion has no such column. It takes the key from one side, which an outer join may have
//! filled with NULL, and leaves it where it was. In a subquery it takes the key's bare name for a
//! column of the query around it. So wherever any of that could show, a join is planned here.
//!
//! `a full join b using (k)` gets the columns `" 0".k`, `a.*` and `b.*`. The first is the merged
//! key, under a table's name that sorts before any other, which is how `*` chooses among the three.

use std::{collections::HashMap, mem, ops::ControlFlow};

use datafusion::{
    common::{Column, NullEquality},
    error::Result,
    logical_expr::{
        self, Expr, JoinType, LogicalPlan, LogicalPlanBuilder,
        expr_rewriter::normalize_col,
        lit,
        planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning},
        utils::expand_wildcard,
    },
    sql::sqlparser::ast::{
        Ident, Join, JoinConstraint, JoinOperator, Select, SelectItem, TableAlias, TableFactor,
        TableWithJoins,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    amend::refuse,
    pending::{Form, Pending},
};

/// Begins the name of a table of merged keys.
const MERGED: char = ' ';

/// The keys that a join names, or `None` for a natural join.
type Keys = Option<Vec<String>>;

fn merging(join: &Join) -> Option<(JoinType, Keys)> {
    use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    let (kind, constraint) = match &join.join_operator {
        Join(by) | Inner(by) => (JoinType::Inner, by),
        Left(by) | LeftOuter(by) => (JoinType::Left, by),
        Right(by) | RightOuter(by) => (JoinType::Right, by),
        FullOuter(by) => (JoinType::Full, by),
        _ => return None,
    };
    match constraint {
        JoinConstraint::Natural => Some((kind, None)),
        JoinConstraint::Using(keys) => {
            let words = keys.iter().flat_map(|key| &key.0).filter_map(|it| it.as_ident());
            Some((kind, Some(words.map(|word| word.value.clone()).collect())))
        }
        _ => None,
    }
}

pub(super) fn merges_outer_keys(join: &Join) -> bool {
    merging(join).is_some_and(|(kind, _)| kind != JoinType::Inner)
}

/// The kinds of the joins that merge keys, within parentheses too.
pub(super) fn merges(from: &TableWithJoins) -> Vec<JoinType> {
    let tables = from.joins.iter().map(|join| &join.relation).chain([&from.relation]);
    let within = tables.flat_map(|table| match table {
        TableFactor::NestedJoin { table_with_joins, alias: None } => merges(table_with_joins),
        _ => Vec::new(),
    });
    from.joins.iter().filter_map(|join| Some(merging(join)?.0)).chain(within).collect()
}

/// The keys that one `select` merges.
#[derive(Default)]
pub(super) struct MergedKeys {
    /// The table that has each key.
    tables: HashMap<String, Ident>,
    joins: usize,
    has_natural: bool,
}

impl MergedKeys {
    /// Marks the joins that [`MergingJoins`] is to plan. The others stay DataFusion's, since a
    /// column that is computed from a key is named after the key's table.
    pub fn mark(select: &mut Select, is_subquery: bool) -> ControlFlow<Error, Self> {
        let has_wildcard = select.projection.iter().any(|it| matches!(it, SelectItem::Wildcard(_)));
        let is_one_sided = |kind| matches!(kind, JoinType::Inner | JoinType::Left);
        let mut keys = Self::default();
        if is_subquery || has_wildcard || !select.from.iter().flat_map(merges).all(is_one_sided) {
            select.from.iter_mut().for_each(|from| keys.mark_joins(from));
        }
        if is_subquery && keys.has_natural {
            return refuse("a natural join in a subquery", "name its keys with `using`");
        }
        ControlFlow::Continue(if is_subquery { keys } else { Self::default() })
    }

    /// The table of the key that a bare name stands for.
    pub fn table_of(&self, name: &Ident) -> Option<&Ident> {
        self.tables.get(&name.value)
    }

    /// Puts each merging join in parentheses with all that precedes it, under a name for its keys.
    fn mark_joins(&mut self, from: &mut TableWithJoins) {
        for table in from.joins.iter_mut().map(|it| &mut it.relation).chain([&mut from.relation]) {
            if let TableFactor::NestedJoin { table_with_joins, alias: None } = table {
                self.mark_joins(table_with_joins);
            }
        }
        for join in mem::take(&mut from.joins) {
            let Some((_, keys)) = merging(&join) else {
                from.joins.push(join);
                continue;
            };
            let name = Ident::with_quote('"', format!("{MERGED}{}", self.joins));
            self.joins += 1;
            self.has_natural |= keys.is_none();
            self.tables.extend(keys.into_iter().flatten().map(|key| (key, name.clone())));
            let left =
                TableFactor::NestedJoin { table_with_joins: from.clone().into(), alias: None };
            let both = TableWithJoins { relation: left, joins: vec![join] }.into();
            let alias = Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
            from.relation = TableFactor::NestedJoin { table_with_joins: both, alias };
            from.joins.clear();
        }
    }
}

pub(super) fn is_mark(alias: &TableAlias) -> bool {
    alias.name.value.starts_with(MERGED)
}

#[derive(Debug)]
pub(crate) struct MergingJoins;

impl RelationPlanner for MergingJoins {
    fn plan_relation(
        &self,
        table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::NestedJoin { table_with_joins: both, alias: Some(alias) } = &table
            && let [join] = &both.joins[..]
            && let Some((kind, keys)) = merging(join).filter(|_| is_mark(alias))
        {
            let name = &alias.name.value;
            let left = qualified(context.plan(both.relation.clone())?, &format!("left{name}"))?;
            let right = qualified(context.plan(join.relation.clone())?, &format!("right{name}"))?;
            let keys = keys.map_or_else(|| shared_names(&left, &right), Ok)?;
            let plan = merged([left, right], kind, &keys, name)?;
            return Ok(RelationPlanning::Planned(PlannedRelation::new(plan, None).into()));
        }
        Ok(RelationPlanning::Original(table.into()))
    }
}

/// Names a subquery that has no name, as far as it must for its columns to stand beside others.
fn qualified(plan: LogicalPlan, table: &str) -> Result<LogicalPlan> {
    let columns = plan.schema().columns();
    if columns.iter().all(|it| it.relation.is_some()) {
        return Ok(plan);
    }
    let qualify = |column: Column| match column.relation {
        Some(_) => column.into(),
        None => Expr::from(column.clone()).alias_qualified(Some(table), column.name),
    };
    LogicalPlanBuilder::from(plan).project(columns.into_iter().map(qualify))?.build()
}

fn shared_names(left: &LogicalPlan, right: &LogicalPlan) -> Result<Vec<String>> {
    let ours = expand_wildcard(left.schema(), left, None)?;
    let names = ours.iter().filter_map(|it| Some(it.try_as_col()?.name.clone()));
    Ok(names.filter(|it| right.schema().has_column_with_unqualified_name(it)).collect())
}

fn merged(
    [left, right]: [LogicalPlan; 2],
    kind: JoinType,
    keys: &[String],
    table: &str,
) -> Result<LogicalPlan> {
    let key_of = |side, key| normalize_col(Column::from_name(key).into(), side);
    let on = keys.iter().map(|key| Ok((key_of(&left, key)?, key_of(&right, key)?)));
    let on = on.collect::<Result<Vec<_>>>()?;
    let merge = |((ours, theirs), key): ((Expr, Expr), &String)| {
        let value = match kind {
            JoinType::Full => {
                Pending::function(Form::Function, "coalesce").call(vec![ours, theirs])
            }
            JoinType::Right => theirs,
            _ => ours,
        };
        value.alias_qualified(Some(table), key)
    };
    let mut columns = on.iter().cloned().zip(keys).map(merge).collect_vec();
    let filter = on.is_empty().then(|| lit(true));
    let (by, nulls) = (logical_expr::JoinConstraint::On, NullEquality::NullEqualsNothing);
    let join =
        logical_expr::Join::try_new(left.into(), right.into(), on, filter, kind, by, nulls, false)?;

    let is_merged = |it: &Column| it.relation.iter().any(|it| it.table().starts_with(MERGED));
    let mut others = join.schema.columns();
    others.retain(|it| !(is_merged(it) && keys.contains(&it.name)));
    let sides = others.iter().filter(|it| keys.contains(&it.name));
    let same = sides.map(|it| (Column::new(Some(table), &it.name).into(), it.clone().into()));
    let same = same.collect();
    columns.extend(others.into_iter().map(Expr::from));
    let rows = LogicalPlanBuilder::from(LogicalPlan::Join(join)).project(columns)?.build()?;

    // Only a join can tell DataFusion that several columns go by one name, so this one stands in.
    let (nothing, by) =
        (LogicalPlanBuilder::empty(true).build()?, logical_expr::JoinConstraint::Using);
    let (rows, nothing) = (rows.into(), nothing.into());
    logical_expr::Join::try_new(rows, nothing, same, None, JoinType::Inner, by, nulls, false)
        .map(LogicalPlan::Join)
}

/// The rows of a join that only stands in for their names.
pub(crate) fn merged_rows(join: &logical_expr::Join) -> Option<&LogicalPlan> {
    let is_using = join.join_constraint == logical_expr::JoinConstraint::Using;
    (is_using && join.right.schema().fields().is_empty()).then_some(&join.left)
}
