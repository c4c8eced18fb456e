//! Proves which of a query's columns are a key: never NULL, and never the same in two rows.
//!
//! Each kind of node has a rule that carries what is known of its inputs over to its own columns. A
//! node with no rule knows nothing, so a key may be missed but is never made up.
//!
//! In `select o.id, c.name from orders o left join customers c on c.id = o.customer`, both scans have
//! their tables' keys. The join is on all of the right side's, so it repeats no order, and `id` is a key.

use std::collections::BTreeSet;

use datafusion::{
    common::{DFSchema, JoinType, NullEquality},
    datasource::source_as_provider,
    logical_expr::{
        Aggregate, BinaryExpr, Expr, ExprSchemable, Filter, Join, LogicalPlan, Operator, TableScan,
        Window, utils::split_conjunction,
    },
    prelude::DataFrame,
};
use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Schema};

use super::{Relation, postgres::cast_operand};

/// Each join may multiply the sets of columns that are unique, and only the smallest are of use.
const MOST_SETS: usize = 16;

/// The places of some of a node's columns.
type Places = BTreeSet<usize>;

#[derive(Default)]
struct Known {
    /// Sets of columns in which no two rows agree, though NULL agrees with NULL.
    unique: Vec<Places>,
    never_null: Places,
}

/// What is sure of a query's result, by its columns' names.
#[derive(Default)]
pub(crate) struct Proof {
    /// Its keys, the shortest first. One with `order by` has none, since a table with a key doesn't
    /// keep its rows in order.
    pub keys: Vec<Vec<String>>,
    pub never_null: BTreeSet<String>,
}

impl Proof {
    /// That of a data frame with these columns. A plan's faults show when it runs.
    pub fn of(frame: &DataFrame, columns: &Schema) -> Self {
        let Ok(plan) = frame.clone().into_optimized_plan() else { return Self::default() };
        let (Known { unique, never_null }, columns) = (known(&plan), columns.columns());
        let name = |at: &usize| columns[*at].name().to_owned();
        let is_key = |set: &&Places| {
            !set.is_empty()
                && set.is_subset(&never_null)
                && set.iter().all(|&at| suits_a_key(&columns[at]))
                && !is_ordered(frame.logical_plan())
        };
        Self {
            keys: unique.iter().filter(is_key).map(|set| set.iter().map(name).collect()).collect(),
            never_null: never_null.iter().map(name).collect(),
        }
    }
}

fn is_ordered(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Sort(_) => true,
        LogicalPlan::Projection(_) | LogicalPlan::Limit(_) => is_ordered(plan.inputs()[0]),
        _ => false,
    }
}

/// Whether the store and its targets tell its values apart as SQL does.
fn suits_a_key(column: &Column) -> bool {
    let ty = column.ty();
    !(column.has_many_spellings()
        || ty.is_nested()
        || ty.arrow().is_floating()
        || matches!(ty, ColumnType::Json | ColumnType::Interval))
}

#[recursive::recursive]
fn known(plan: &LogicalPlan) -> Known {
    let mut found = match plan {
        LogicalPlan::TableScan(scan) => of_scan(scan).unwrap_or_default(),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Sort(_) | LogicalPlan::Limit(_) => {
            known(plan.inputs()[0])
        }
        LogicalPlan::Projection(it) => known(&it.input).through(&it.expr, it.input.schema()),
        LogicalPlan::Filter(filter) => of_filter(filter),
        LogicalPlan::Aggregate(aggregate) => of_groups(aggregate),
        LogicalPlan::Window(window) => of_window(window),
        LogicalPlan::Join(join) => of_join(join),
        _ => Known::default(),
    };
    found.unique.sort_by_key(Places::len);
    found.unique = found.unique.into_iter().unique().take(MOST_SETS).collect();
    found
}

/// Only a whole version has each key once. The rows that several versions added may not.
fn of_scan(scan: &TableScan) -> Option<Known> {
    let provider = source_as_provider(&scan.source).ok()?;
    let relation = (&*provider as &dyn std::any::Any).downcast_ref::<Relation>()?;
    let schema = relation.table().map(|_| relation.columns())?;
    let place = |name: &str| scan.projected_schema.index_of_column_by_name(None, name);
    let key: Option<Places> = schema.key().iter().map(|name| place(name)).collect();
    let required = schema.columns().iter().filter(|column| !column.nullable());
    Some(Known {
        unique: Vec::from_iter(key.filter(|key| !key.is_empty())),
        never_null: required.filter_map(|column| place(column.name())).collect(),
    })
}

/// A comparison turns NULL away, and a column that equals a constant tells no rows apart. What is
/// left of its sets comes first, as what the rows now stand for: a customer's latest order is known by
/// the customer.
fn of_filter(Filter { input, predicate, .. }: &Filter) -> Known {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let (mut found, column) = (known(input), |expr: &Expr| column(expr, input.schema()));
    for condition in split_conjunction(predicate) {
        match condition {
            Expr::IsNotNull(expr) => found.never_null.extend(column(expr)),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq),
                right,
            }) => {
                found.never_null.extend(column(left).into_iter().chain(column(right)));
                if let (Some(at), Eq, Expr::Literal(..)) = (column(left), op, &**right) {
                    found.unique.sort_by_key(|set| !set.contains(&at));
                    found.unique.iter_mut().for_each(|set| _ = set.remove(&at));
                }
            }
            _ => {}
        }
    }
    found
}

fn of_groups(Aggregate { input, group_expr, .. }: &Aggregate) -> Known {
    if group_expr.iter().any(|expr| matches!(expr, Expr::GroupingSet(_))) {
        return Known::default();
    }
    let mut found = known(input).through(group_expr, input.schema());
    found.unique.push((0..group_expr.len()).collect());
    found
}

/// A row's number is unique in its partition.
fn of_window(Window { input, window_expr, .. }: &Window) -> Known {
    let mut found = known(input);
    for (at, expr) in (input.schema().fields().len()..).zip(window_expr) {
        if let Expr::WindowFunction(call) = expr.clone().unalias_nested().data
            && call.fun.name() == "row_number"
        {
            let partition = call.params.partition_by.iter().map(|it| column(it, input.schema()));
            found.unique.extend(partition.chain([Some(at)]).collect::<Option<Places>>());
            found.never_null.insert(at);
        }
    }
    found
}

/// A side's rows aren't repeated if the join is on a unique set of the other side.
fn of_join(join: &Join) -> Known {
    let (mut left, mut right) = (known(&join.left), known(&join.right));
    let (keeps_left, keeps_right) = match join.join_type {
        JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => return left,
        JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => return right,
        JoinType::Full => return Known::default(),
        kind => (kind != JoinType::Right, kind != JoinType::Left),
    };
    let on_left: Places =
        join.on.iter().filter_map(|it| column(&it.0, join.left.schema())).collect();
    let on_right = join.on.iter().filter_map(|it| column(&it.1, join.right.schema())).collect();
    let (left_is_one, right_is_one) = (left.is_unique_in(&on_left), right.is_unique_in(&on_right));
    if keeps_left && keeps_right && join.null_equality == NullEquality::NullEqualsNothing {
        left.never_null.extend(on_left);
        right.never_null.extend(on_right);
    }
    let right = right.after(join.left.schema().fields().len());
    let pairs = left.unique.iter().cartesian_product(&right.unique);
    let mut found = Known { unique: pairs.map(|(a, b)| a | b).collect(), ..Known::default() };
    for (side, is_unpadded, is_unrepeated) in
        [(left, keeps_left, right_is_one), (right, keeps_right, left_is_one)]
    {
        if is_unpadded {
            found.never_null.extend(side.never_null);
            found.unique.extend(side.unique.into_iter().filter(|_| is_unrepeated));
        }
    }
    found
}

impl Known {
    /// What is known of these expressions of its columns.
    fn through(&self, exprs: &[Expr], input: &DFSchema) -> Self {
        let origins = exprs.iter().map(|expr| column(expr, input)).collect_vec();
        let place = |at: &usize| origins.iter().position(|origin| *origin == Some(*at));
        let is_never_null =
            |origin: &Option<_>| origin.is_some_and(|at| self.never_null.contains(&at));
        Self {
            unique: self.unique.iter().filter_map(|set| set.iter().map(place).collect()).collect(),
            never_null: origins.iter().positions(is_never_null).collect(),
        }
    }

    /// The same, where so many other columns come first.
    fn after(self, count: usize) -> Self {
        let shift = |set: Places| set.into_iter().map(|at| at + count).collect();
        Self {
            unique: self.unique.into_iter().map(shift).collect(),
            never_null: shift(self.never_null),
        }
    }

    fn is_unique_in(&self, columns: &Places) -> bool {
        self.unique.iter().any(|set| set.is_subset(columns))
    }
}

/// The column that an expression is, or is a cast of from one integer type to another.
fn column(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    let is_integer = |expr: &Expr| expr.get_type(schema).is_ok_and(|ty| ty.is_integer());
    match expr {
        Expr::Column(column) => schema.maybe_index_of_column(column),
        Expr::Alias(alias) => column(&alias.expr, schema),
        _ => column(cast_operand(expr).filter(|it| is_integer(it) && is_integer(expr))?, schema),
    }
}
