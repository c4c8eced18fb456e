//! The rule of each kind of node for finding the rows that it has now, by their values.
//!
//! A rule narrows its node to a plan that gives all the wanted rows, and none that the node doesn't
//! give. It may leave in any others, so it is always right to narrow nothing.

use datafusion::{
    arrow::{
        array::{Array, ArrayRef, RecordBatch, UInt64Array},
        compute,
        datatypes::DataType,
    },
    common::{DFSchema, JoinType},
    logical_expr::{Expr, ExprSchemable, Filter, Join, LogicalPlan, TableScan, Unnest, Window},
};
use futures::future::BoxFuture;
use itertools::Itertools;
use tablecast_core::{internal::Lookup, store::RowSet};

use super::{
    Followed, FullRun, Pass,
    delta::joinable,
    obstacles,
    rows::{Keys, Rows},
    tables::{self, with_inputs},
};

/// The places of some of a node's columns, each with its value in every wanted row.
type Wanted = Vec<(usize, ArrayRef)>;

/// A lookup is tried on so few of its values first, if it has so many times more.
const SAMPLE_SIZE: usize = 256;
const LEAST_STEP: usize = 64;

impl Pass {
    /// Just the rows of a node whose values of `exprs` are among `keys`.
    pub(super) async fn matching(
        &mut self,
        node: &LogicalPlan,
        exprs: &[Expr],
        keys: &Keys,
    ) -> Followed<Rows> {
        if keys.count() == 0 {
            return Ok(Rows::new(node.schema(), [])?);
        }
        self.pay_for_search()?;
        let wanted = exprs.iter().zip(&keys.values);
        let wanted = wanted.filter_map(|(expr, values)| trace(expr, values, node.schema()));
        let plan = self.narrowed(node, wanted.collect()).await?;
        self.run(&plan, |rows| rows.among(exprs, keys)).await
    }

    /// Just the wanted rows of a node. If no column is named, those are all.
    async fn having(&mut self, node: &LogicalPlan, wanted: Wanted) -> Followed<Rows> {
        let exprs = wanted.iter().map(|(at, _)| column(node, *at)).collect_vec();
        self.matching(node, &exprs, &keys(&wanted)?).await
    }

    fn narrowed<'a>(
        &'a mut self,
        node: &'a LogicalPlan,
        wanted: Wanted,
    ) -> BoxFuture<'a, Followed<LogicalPlan>> {
        Box::pin(async move {
            let below = match node {
                LogicalPlan::TableScan(scan) => return self.looked_up(scan, wanted).await,
                LogicalPlan::Values(_) | LogicalPlan::EmptyRelation(_) => return Ok(node.clone()),
                LogicalPlan::Sort(sort) => return self.narrowed(&sort.input, wanted).await,
                LogicalPlan::Join(join) => return self.narrowed_join(node, join, wanted).await,
                LogicalPlan::Window(window) => {
                    let partitions = self.partitions(window, wanted).await?;
                    return Ok(with_inputs(node, [partitions.plan()?])?);
                }
                LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
                    wanted
                }
                LogicalPlan::Projection(it) => (wanted.iter())
                    .filter_map(|(at, values)| trace(&it.expr[*at], values, it.input.schema()))
                    .collect(),
                LogicalPlan::Unnest(unnest) => passed_through(unnest, wanted),
                _ => return Err(obstacles::no_rule(node)),
            };
            let mut inputs = Vec::new();
            for input in node.inputs() {
                inputs.push(self.narrowed(input, below.clone()).await?);
            }
            Ok(with_inputs(node, inputs)?)
        })
    }

    async fn looked_up(&mut self, scan: &TableScan, wanted: Wanted) -> Followed<LogicalPlan> {
        let mut rows = self.table(scan)?.rows;
        if wanted.is_empty() {
            self.pay_for_scan(rows.count())?;
        } else {
            let places = tables::places(scan, &rows)?;
            let wanted = wanted.into_iter().map(|(at, values)| (places[at], values)).collect();
            if !self.can_afford(estimate(&rows, &wanted).await?) {
                return Err(FullRun::LargeChange);
            }
            rows = look_up(&rows, wanted).await?;
            self.pay(rows.count())?;
        }
        Ok(tables::scan_of(scan, rows)?)
    }

    /// The whole partitions that the wanted rows are in.
    async fn partitions(&mut self, window: &Window, mut wanted: Wanted) -> Followed<Rows> {
        let (input, partition) = (&*window.input, obstacles::partition(window));
        wanted.retain(|(at, _)| *at < input.schema().fields().len());
        let are_whole = wanted.iter().all(|(at, _)| partition.contains(&column(input, *at)));
        let rows = self.having(input, wanted).await?;
        if are_whole {
            return Ok(rows);
        }
        self.matching(input, &partition, &Keys::of(&[(&rows, &partition)])?).await
    }

    /// The wanted rows of one side, joined with the other side's rows of their keys.
    async fn narrowed_join(
        &mut self,
        node: &LogicalPlan,
        join: &Join,
        wanted: Wanted,
    ) -> Followed<LogicalPlan> {
        let (left, right) = (Side::left(join, &wanted)?, Side::right(join, &wanted)?);
        let from_left = left.precision() >= right.precision();
        let (first, second) = if from_left { (left, right) } else { (right, left) };
        if first.precision().is_none() {
            let left = self.narrowed(&join.left, Wanted::new()).await?;
            let right = self.narrowed(&join.right, Wanted::new()).await?;
            return Ok(with_inputs(node, [left, right])?);
        }
        let rows = self.having(first.node, first.wanted.clone()).await?;
        let asked = joinable(join, Keys::of(&[(&rows, &first.key)])?)?;
        let (rows, others) =
            (rows.plan()?, self.matching(second.node, &second.key, &asked).await?.plan()?);
        let plan = with_inputs(node, if from_left { [rows, others] } else { [others, rows] })?;
        // A row of the second side that matches none of these may well match another.
        Ok(match first.never_null().filter(|_| first.is_padded) {
            Some(at) => {
                let is_matched = column(node, first.offset + at).is_not_null();
                LogicalPlan::Filter(Filter::try_new(is_matched, plan.into())?)
            }
            None => plan,
        })
    }
}

/// What is wanted of one side of a join.
struct Side<'a> {
    node: &'a LogicalPlan,
    key: Vec<Expr>,
    /// Where its columns begin among the join's.
    offset: usize,
    /// Whether the join gives NULLs in its place for the other side's unmatched rows.
    is_padded: bool,
    wanted: Wanted,
    distinct: usize,
}

impl<'a> Side<'a> {
    fn left(join: &'a Join, wanted: &Wanted) -> Followed<Self> {
        use JoinType::*;
        let is_given = !matches!(join.join_type, RightSemi | RightAnti | RightMark);
        let key = join.on.iter().map(|(left, _)| left.clone()).collect();
        let is_padded = matches!(join.join_type, Right | Full);
        Self::new(&join.left, key, is_given.then_some(0), is_padded, wanted)
    }

    fn right(join: &'a Join, wanted: &Wanted) -> Followed<Self> {
        use JoinType::*;
        let offset = match join.join_type {
            Inner | Left | Right | Full => Some(join.left.schema().fields().len()),
            RightSemi | RightAnti | RightMark => Some(0),
            LeftSemi | LeftAnti | LeftMark => None,
        };
        let key = join.on.iter().map(|(_, right)| right.clone()).collect();
        Self::new(&join.right, key, offset, matches!(join.join_type, Left | Full), wanted)
    }

    fn new(
        node: &'a LogicalPlan,
        key: Vec<Expr>,
        offset: Option<usize>,
        is_padded: bool,
        wanted: &Wanted,
    ) -> Followed<Self> {
        let own = |(at, values): &(usize, ArrayRef)| {
            let at = at.checked_sub(offset?).filter(|at| *at < node.schema().fields().len())?;
            Some((at, values.clone()))
        };
        let wanted = wanted.iter().filter_map(own).collect();
        let (distinct, offset) = (keys(&wanted)?.count(), offset.unwrap_or_default());
        Ok(Self { node, key, offset, is_padded, wanted, distinct })
    }

    /// A column in which no wanted row has NULL, so that none of them is padding.
    fn never_null(&self) -> Option<usize> {
        self.wanted.iter().find(|(_, values)| values.logical_null_count() == 0).map(|(at, _)| *at)
    }

    /// How finely it tells the wanted rows apart, if they can be found from it at all.
    fn precision(&self) -> Option<usize> {
        let can_lead = !self.wanted.is_empty() && (!self.is_padded || self.never_null().is_some());
        can_lead.then_some(self.distinct)
    }
}

/// Those of `rows` that may have the wanted values. A table's key is enough, and has an index anyway.
pub(super) async fn look_up(rows: &RowSet, mut wanted: Wanted) -> Followed<RowSet> {
    let key = rows.schema().key_indices();
    if !key.is_empty() && key.iter().all(|column| wanted.iter().any(|(at, _)| at == column)) {
        wanted.retain(|(at, _)| key.contains(at));
    }
    wanted.sort_by_key(|(at, _)| (key.iter().position(|it| it == at).unwrap_or(key.len()), *at));
    wanted.dedup_by_key(|(at, _)| *at);
    if wanted.is_empty() {
        return Ok(rows.clone());
    }
    let mut lookup = Lookup::new(rows.schema(), &wanted.iter().map(|(at, _)| *at).collect_vec());
    let columns = wanted.into_iter().map(|(at, values)| (at.to_string(), values));
    lookup.add(&RecordBatch::try_from_iter(columns)?)?;
    Ok(lookup.find(rows).await?)
}

/// About how many rows a large lookup would find, which is worth knowing before it is paid for.
async fn estimate(rows: &RowSet, wanted: &Wanted) -> Followed<u64> {
    let count = wanted.first().map_or(0, |(_, values)| values.len());
    let step = count / SAMPLE_SIZE;
    if step < LEAST_STEP {
        return Ok(0);
    }
    let chosen = UInt64Array::from_iter_values((0..count as u64).step_by(step));
    let sample = wanted.iter().map(|(at, values)| Ok((*at, compute::take(values, &chosen, None)?)));
    let found = look_up(rows, sample.collect::<Followed<_>>()?).await?.count();
    Ok(rows.count().min(found * step as u64))
}

/// The column that an expression is, with the values that it has where the expression has these.
fn trace(expr: &Expr, values: &ArrayRef, schema: &DFSchema) -> Option<(usize, ArrayRef)> {
    let scale = |ty: &DataType| match ty {
        DataType::Decimal128(_, scale) => Some(*scale),
        _ => ty.is_integer().then_some(0),
    };
    match expr {
        Expr::Column(column) => Some((schema.maybe_index_of_column(column)?, values.clone())),
        Expr::Alias(alias) => trace(&alias.expr, values, schema),
        // A cast between exact numbers that drops no digit can be undone.
        Expr::Cast(cast) => {
            let from = cast.expr.get_type(schema).ok()?;
            let is_exact = scale(&from)? <= scale(values.data_type())?;
            trace(&cast.expr, &compute::cast(values, &from).ok().filter(|_| is_exact)?, schema)
        }
        _ => None,
    }
}

/// What is wanted of the columns that aren't unnested.
fn passed_through(unnest: &Unnest, wanted: Wanted) -> Wanted {
    let is_unnested = |at: &usize| {
        unnest.list_type_columns.iter().any(|(list, _)| list == at)
            || unnest.struct_type_columns.contains(at)
    };
    let below = wanted.into_iter().map(|(at, values)| (unnest.dependency_indices[at], values));
    below.filter(|(at, _)| !is_unnested(at)).collect()
}

fn keys(wanted: &Wanted) -> Followed<Keys> {
    let values = wanted.iter().map(|(_, values)| values.clone()).collect_vec();
    let count = values.first().map_or(1, |values| values.len());
    Ok(Keys::new(values, count)?)
}

pub(super) fn column(node: &LogicalPlan, at: usize) -> Expr {
    node.schema().qualified_field(at).into()
}
