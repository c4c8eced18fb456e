//! Types a plan, node by node.

use std::{any::Any, sync::Arc};

use datafusion::{
    arrow::datatypes::DataType,
    common::{Column, DFSchema, NullEquality, plan_err},
    datasource::source_as_provider,
    error::Result,
    logical_expr::{
        Distinct, Expr, Filter, Join, JoinConstraint, JoinType, Limit, LogicalPlan, Projection,
        Sort, SortExpr, Subquery, SubqueryAlias, TableScan, Unnest,
    },
};
use itertools::Itertools;

use super::{
    Findings,
    coerce::{coerce, deliver},
    compare::{Need, key, pair},
    grouping, guards, sets,
    shape::{Shape, Value},
    volatile, windows,
};
use crate::sql::{
    Relation,
    postgres::{
        syntax::merged_rows,
        trees::map_children,
        types::{Kind, Type},
    },
};

/// A typed plan, with what is known of each of its columns.
#[derive(Clone)]
pub(super) struct Rows {
    pub plan: LogicalPlan,
    pub shapes: Vec<Shape>,
}

impl Rows {
    pub fn value(&self, place: usize) -> Value {
        let column = Column::from(self.plan.schema().qualified_field(place));
        Value::shaped(column.into(), self.shapes[place].clone())
    }

    pub fn values(&self) -> Vec<Value> {
        (0..self.shapes.len()).map(|place| self.value(place)).collect()
    }

    /// Computes these values on a plan's rows, under the names that `names` has in those places.
    pub fn project(input: LogicalPlan, values: Vec<Value>, names: &DFSchema) -> Result<Self> {
        let named = |(value, name): (Value, Column)| match value.expr {
            Expr::Column(column) if column == name => (column.into(), value.shape),
            expr => (expr.alias_qualified(name.relation, name.name), value.shape),
        };
        let (exprs, shapes) = values.into_iter().zip(names.columns()).map(named).unzip();
        let plan = LogicalPlan::Projection(Projection::try_new(exprs, input.into())?);
        Ok(Self { plan, shapes })
    }

    /// Changes some of its columns' values, and none of their names.
    pub fn with_values(self, values: Vec<Value>) -> Result<Self> {
        if values.iter().all(|it| matches!(it.expr, Expr::Column(_))) {
            return Ok(Self { shapes: values.into_iter().map(|it| it.shape).collect(), ..self });
        }
        let names = self.plan.schema().clone();
        Self::project(self.plan, values, &names)
    }

    /// The rows of a node that isn't ours.
    fn adopted(plan: LogicalPlan) -> Result<Self> {
        let adopt = |(name, field)| {
            Value::adopted(Column::from((name, field)).into(), Arc::as_ref(field).data_type())
        };
        let values = plan.schema().iter().map(adopt).collect();
        Self { plan, shapes: Vec::new() }.with_values(values)
    }
}

/// The columns that an expression can name.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub findings: &'a Findings,
    inputs: &'a [&'a Rows],
    /// That of the query which this one is a subquery of.
    outer: Option<&'a Scope<'a>>,
    /// What a recursive query has found so far, by its name.
    recursion: Option<(&'a str, &'a [Shape])>,
}

impl<'a> Scope<'a> {
    pub fn new(findings: &'a Findings) -> Self {
        Self { findings, inputs: &[], outer: None, recursion: None }
    }

    pub fn over(self, inputs: &'a [&'a Rows]) -> Self {
        Self { inputs, ..self }
    }

    pub fn recursing(self, name: &'a str, found: &'a [Shape]) -> Self {
        Self { recursion: Some((name, found)), ..self }
    }

    /// The scope of a subquery in one of this scope's expressions.
    pub fn inner(&'a self) -> Self {
        Self { inputs: &[], outer: Some(self), ..*self }
    }

    pub fn shape(&self, column: &Column) -> Option<Shape> {
        let mut shape = self.inputs.iter().find_map(|rows| {
            Some(rows.shapes[rows.plan.schema().maybe_index_of_column(column)?].clone())
        })?;
        if shape.ty == Kind::Unknown.into() {
            shape.ty.kind = Kind::Text;
        }
        Some(shape)
    }

    pub fn outer_shape(&self, column: &Column) -> Option<Shape> {
        std::iter::successors(self.outer, |it| it.outer).find_map(|it| it.shape(column))
    }

    /// A plan's rows, in the types in which they leave the rules.
    pub fn delivered(self, plan: &LogicalPlan) -> Result<Rows> {
        let rows = self.rows(plan)?;
        // A function would see it as text, without its padding, but a column keeps that.
        let column = |it: Value| match it.ty() {
            Type { kind: Kind::Char, .. } => Ok(it),
            Type { kind: Kind::Array(element), carrier: DataType::List(_) }
                if element.kind == Kind::Char =>
            {
                Ok(it)
            }
            _ => deliver(self.findings, it),
        };
        let values = rows.values().into_iter().map(column).try_collect()?;
        rows.with_values(values)
    }

    #[recursive::recursive]
    pub fn rows(self, plan: &LogicalPlan) -> Result<Rows> {
        match plan {
            _ if volatile::has_calls(plan) => volatile::rows(self, plan),
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::Projection(node) => self.projection(node, self.rows(&node.input)?),
            LogicalPlan::Filter(Filter { predicate, input, .. }) => {
                let input = self.rows(input)?;
                let predicate = self.over(&[&input]).predicate(predicate)?;
                let plan = LogicalPlan::Filter(Filter::try_new(predicate, input.plan.into())?);
                Ok(Rows { plan, ..input })
            }
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Limit(Limit { skip, fetch, input }) => {
                let count = |count: &Option<Box<Expr>>| -> Result<_> {
                    let Some(count) = count else { return Ok(None) };
                    let count = self.over(&[]).value(count)?;
                    Ok(Some(coerce(self.findings, count, &Kind::BigInt)?.expr.into()))
                };
                let (skip, fetch, input) = (count(skip)?, count(fetch)?, self.rows(input)?);
                let plan = LogicalPlan::Limit(Limit { skip, fetch, input: input.plan.into() });
                Ok(Rows { plan, ..input })
            }
            LogicalPlan::SubqueryAlias(SubqueryAlias { input, alias, .. }) => {
                let input = self.rows(input)?;
                let plan = SubqueryAlias::try_new(input.plan.into(), alias.clone())?;
                Ok(Rows { plan: LogicalPlan::SubqueryAlias(plan), ..input })
            }
            LogicalPlan::Subquery(Subquery { subquery, .. }) => {
                let rows = self.rows(subquery)?;
                Ok(Rows { plan: LogicalPlan::Subquery(as_subquery(rows.plan)), ..rows })
            }
            LogicalPlan::Join(join) => {
                merged_rows(join).map_or_else(|| self.join(join), |it| self.rows(it))
            }
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            LogicalPlan::Aggregate(aggregate) => grouping::aggregate(self, aggregate),
            LogicalPlan::Distinct(Distinct::All(input)) => grouping::distinct(self.rows(input)?),
            LogicalPlan::Distinct(Distinct::On(on)) => grouping::distinct_on(self, on),
            LogicalPlan::Window(window) => windows::window(self, window),
            LogicalPlan::Union(union) => sets::union(self, union),
            LogicalPlan::Values(values) => sets::values(self, values),
            LogicalPlan::RecursiveQuery(query) => sets::recursive(self, query),
            _ => self.foreign(plan),
        }
    }

    fn projection(self, node: &Projection, input: Rows) -> Result<Rows> {
        let values = self.over(&[&input]).values(&node.expr)?;
        Rows::project(input.plan, values, &node.schema)
    }

    /// A subquery among its keys may name columns that aren't selected.
    fn sort(self, Sort { expr, input, fetch }: &Sort) -> Result<Rows> {
        let (input, unselected) = match &**input {
            LogicalPlan::Projection(node) => {
                let all = self.rows(&node.input)?;
                (self.projection(node, all.clone())?, Some(all))
            }
            other => (self.rows(other)?, None),
        };
        let expr = self.over(&[&input].into_iter().chain(&unselected).collect_vec()).order(expr)?;
        let plan = LogicalPlan::Sort(Sort { expr, input: input.plan.into(), fetch: *fetch });
        Ok(Rows { plan, ..input })
    }

    /// A node that we know nothing of. A column that it passes on keeps its type.
    fn foreign(self, plan: &LogicalPlan) -> Result<Rows> {
        let mut inputs = Vec::new();
        let plan = map_children(plan.clone(), |input| {
            inputs.push(self.delivered(&input)?);
            Ok(inputs[inputs.len() - 1].plan.clone())
        })?;
        match (plan, inputs.pop()) {
            (plan @ LogicalPlan::Repartition(_), Some(input)) => Ok(Rows { plan, ..input }),
            (plan, _) => Rows::adopted(plan.recompute_schema()?),
        }
    }

    fn scan(self, scan: &TableScan) -> Result<Rows> {
        let (plan, provider) =
            (LogicalPlan::TableScan(scan.clone()), source_as_provider(&scan.source)?);
        if let Some(relation) = (&*provider as &dyn Any).downcast_ref::<Relation>() {
            let shape = |name: &String| relation.columns().column(name).map(Shape::stored);
            let names = scan.projected_schema.fields().iter().map(|field| field.name());
            let Some(shapes) = names.map(shape).collect() else {
                return plan_err!("a scan has a column that its table lacks");
            };
            return Ok(Rows { plan, shapes });
        }
        match self.recursion.filter(|(name, _)| sets::is_work_table(&*provider, name)) {
            Some((name, shapes)) => sets::work_table(scan, name, shapes),
            None => Rows::adopted(plan),
        }
    }

    /// The condition of a filter or a join.
    fn predicate(self, expr: &Expr) -> Result<Expr> {
        guards::within_conjuncts(self.condition(self.unguarded(expr)?)?)
    }

    pub fn order(self, sorts: &[SortExpr]) -> Result<Vec<SortExpr>> {
        let one = |sort: &SortExpr| Ok(sort.with_expr(key(self.value(&sort.expr)?, Need::Order)?));
        sorts.iter().map(one).collect()
    }

    fn join(self, join: &Join) -> Result<Rows> {
        let left = self.rows(&join.left)?;
        let right = match &*join.right {
            LogicalPlan::SubqueryAlias(SubqueryAlias { input, .. }) => input,
            _ => &join.right,
        };
        let right = match &**right {
            LogicalPlan::Subquery(_) => self.over(&[&left]).inner().rows(&join.right)?,
            _ => self.rows(&join.right)?,
        };
        let (left, right) = match (join.join_type, join.null_equality) {
            (JoinType::LeftSemi | JoinType::LeftAnti, NullEquality::NullEqualsNull) => {
                let before = left.shapes.clone();
                let (left, right) = sets::operands(self.findings, left, right)?;
                // Rounding may have made distinct rows equal.
                match *join.left {
                    LogicalPlan::Distinct(Distinct::All(_)) if left.shapes != before => {
                        (grouping::distinct(left)?, right)
                    }
                    _ => (left, right),
                }
            }
            _ => (left, right),
        };
        let on = join.on.iter().map(|(ours, theirs)| {
            let (ours, theirs) =
                (self.over(&[&left]).value(ours)?, self.over(&[&right]).value(theirs)?);
            pair(self.findings, ours, theirs, Need::Equality)
        });
        let on = on.try_collect()?;
        let filter = join.filter.as_ref().map(|it| self.over(&[&left, &right]).predicate(it));
        let filter = filter.transpose()?;
        let mark = [Shape::new(Kind::Boolean)];
        let shapes = match join.join_type {
            JoinType::LeftSemi | JoinType::LeftAnti => left.shapes,
            JoinType::RightSemi | JoinType::RightAnti => right.shapes,
            JoinType::LeftMark => [&left.shapes[..], &mark].concat(),
            JoinType::RightMark => [&right.shapes[..], &mark].concat(),
            _ => [left.shapes, right.shapes].concat(),
        };
        let (left, right) = (left.plan.into(), right.plan.into());
        let Join { join_type, null_equality, null_aware, .. } = *join;
        let by = JoinConstraint::On;
        let join =
            Join::try_new(left, right, on, filter, join_type, by, null_equality, null_aware)?;
        Ok(Rows { plan: LogicalPlan::Join(join), shapes })
    }

    fn unnest(self, unnest: &Unnest) -> Result<Rows> {
        let input = self.rows(&unnest.input)?;
        let columns = unnest.exec_columns.clone();
        let unnest = Unnest::try_new(input.plan.into(), columns, unnest.options.clone())?;
        let fields = unnest.schema.fields().iter().zip(&unnest.dependency_indices);
        let mut shapes = Vec::new();
        for (source, fields) in &fields.chunk_by(|(_, source)| **source) {
            let shape = &input.shapes[source];
            for (place, (field, _)) in fields.enumerate() {
                shapes.push(match &shape.ty.kind {
                    Kind::Struct(fields) if unnest.struct_type_columns.contains(&source) => {
                        let ty = fields[place].1.clone();
                        Shape { customary: Some(ty.carrier.clone()), ..Shape::new(ty) }
                    }
                    _ => element(shape.clone(), field.data_type()),
                });
            }
        }
        Ok(Rows { plan: LogicalPlan::Unnest(unnest), shapes })
    }
}

/// What is known of an array's elements, at the depth where they have this carrier.
fn element(shape: Shape, carrier: &DataType) -> Shape {
    let Some(ty) = shape.ty.element().filter(|_| shape.ty.carrier != *carrier).cloned() else {
        return shape;
    };
    let customary = match &shape.customary {
        Some(DataType::List(item) | DataType::LargeList(item)) => Some(item.data_type().clone()),
        _ => None,
    };
    element(Shape { ty, customary, origin: None, ..shape }, carrier)
}

pub(super) fn as_subquery(plan: LogicalPlan) -> Subquery {
    let outer_ref_columns = plan.all_out_ref_exprs();
    Subquery { subquery: plan.into(), outer_ref_columns, spans: Default::default() }
}
