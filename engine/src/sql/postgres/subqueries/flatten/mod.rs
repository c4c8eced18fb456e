//! Makes a subquery into one relation that holds its answers for all outer rows.
//!
//! Each row of that relation carries keys that say which outer rows it answers, and each step that
//! looks at several rows, such as `group by` or `limit`, is done for each key apart. Take
//! `(select max(u.x) from u where u.k = t.k)`. The condition can be lifted out, so the key is `u.k`:
//! this becomes `select u.k, max(u.x) from u group by u.k`, to be joined on `u.k = t.k`.
//!
//! With `u.k < t.k` that would be wrong. Then the key comes from the domain `d`, which is the
//! distinct values of `t.k`: `select d.k, max(u.x) from d, u where u.k < d.k group by d.k`. The
//! domain's columns are packed into one that is never NULL, so a plain equality joins it back.

mod groups;
mod joins;

use std::{collections::HashMap, sync::Arc};

use datafusion::{
    arrow::datatypes::DataType,
    common::{Column, DFSchema, NullHandling, internal_datafusion_err},
    error::Result,
    functions_nested::expr_fn::array_length,
    logical_expr::{
        Distinct, Expr, Filter, JoinType, LogicalPlan, SortExpr, Unnest, lit,
        utils::{disjunction, split_conjunction},
    },
};
use itertools::Itertools;

pub(super) use groups::or_when_empty;

use super::{
    Names, build,
    correlation::{Condition, Scope},
    functions::unpack,
    order::Sorted,
    refuse,
};
use crate::sql::postgres::trees::map_parts;

/// Where the keys come from.
pub(super) enum Method {
    /// From the conditions on outer columns, which are left for the join.
    Lift,
    Domain(Domain),
    /// There are none: the subquery works on each row by itself, so it runs on the outer rows.
    Inline {
        outer: Box<Flat>,
        /// Whether a row whose lists are all empty is kept.
        keep_empty: bool,
    },
}

/// The distinct values of the outer columns that a subquery uses.
pub(super) struct Domain {
    pub plan: Arc<LogicalPlan>,
    /// Its one column, in which the values are packed.
    pub key: Expr,
    pub columns: Vec<Column>,
    pub types: Vec<DataType>,
}

/// A node of a subquery, which has its own columns under their own names, and some more.
#[derive(Clone)]
pub(super) struct Flat {
    pub plan: LogicalPlan,
    /// All the added columns that a node must pass on. The fields below name some of them.
    pub carried: Vec<Expr>,
    pub keys: Vec<Expr>,
    /// Those that hold the values of outer columns.
    pub outer: HashMap<Column, Expr>,
    /// The order of the rows of one key.
    pub order: Vec<SortExpr>,
    /// False in a row that stands for no rows.
    pub present: Option<Expr>,
}

impl Flat {
    /// One that carries only its keys.
    pub fn new(plan: LogicalPlan, keys: Vec<Expr>) -> Self {
        let carried = keys.clone();
        Self { plan, carried, keys, outer: HashMap::new(), order: Vec::new(), present: None }
    }

    fn then(self, step: impl FnOnce(LogicalPlan) -> Result<LogicalPlan>) -> Result<Self> {
        Ok(Self { plan: step(self.plan)?, ..self })
    }

    /// Selects `values` under the names in `schema`.
    fn select(self, values: Vec<Expr>, schema: &DFSchema) -> Result<Self> {
        let values = [build::named_as(values, schema), self.carried.clone()].concat();
        self.then(|plan| build::project(plan, values))
    }

    /// Adds columns to those that are carried, and gives their names.
    fn carry(&mut self, values: Vec<Expr>, names: &Names) -> Result<Vec<Expr>> {
        let (plan, added) = build::extend(self.plan.clone(), values, names)?;
        self.plan = plan;
        self.carried.extend(added.clone());
        Ok(added)
    }
}

pub(super) struct Flattener<'a> {
    scope: Scope,
    method: Method,
    names: &'a Names,
    lifted: Vec<Expr>,
}

impl<'a> Flattener<'a> {
    pub fn new(scope: Scope, method: Method, names: &'a Names) -> Self {
        Self { scope, method, names, lifted: Vec::new() }
    }

    /// The conditions that were left for the join.
    pub fn into_lifted(self) -> Vec<Expr> {
        self.lifted
    }

    pub fn flatten(&mut self, node: &LogicalPlan) -> Result<Flat> {
        match &self.method {
            Method::Inline { outer, .. } if node.inputs().is_empty() => return Ok(*outer.clone()),
            Method::Lift | Method::Domain(_) if !self.scope.is_under(node) => {
                return self.uncorrelated(node);
            }
            _ => {}
        }
        match node {
            LogicalPlan::Subquery(subquery) => self.flatten(&subquery.subquery),
            LogicalPlan::SubqueryAlias(alias) => {
                let values = build::columns(alias.input.schema());
                self.flatten(&alias.input)?.select(values, &alias.schema)
            }
            LogicalPlan::Projection(projection) => {
                let input = self.flatten(&projection.input)?;
                let values = self.bind_all(&projection.expr, &input)?;
                input.select(values, &projection.schema)
            }
            LogicalPlan::Filter(filter) => self.filter(filter),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Distinct(Distinct::All(input)) => self.distinct(input),
            LogicalPlan::Distinct(Distinct::On(on)) => self.distinct_on(on),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Union(union) => self.union(union),
            LogicalPlan::Values(values) => self.flatten(&build::values_as_union(values)?),
            LogicalPlan::RecursiveQuery(_) => Err(refuse(
                "`with recursive` can't use a column of an outer query",
                "start it from all the outer rows, carry their key along, and join on that",
            )),
            _ => Err(refuse(
                "a subquery can't use an outer column in this place",
                "write the subquery as a join",
            )),
        }
    }

    /// A node that has the same rows for every outer row.
    fn uncorrelated(&self, node: &LogicalPlan) -> Result<Flat> {
        let sorted = Sorted::of(node, self.names)?;
        let sorted = sorted.unwrap_or_else(|| Sorted { plan: node.clone(), order: Vec::new() });
        let (sort_keys, Sorted { plan, order }) = (sorted.keys(), sorted);
        let mut flat = match self.method {
            Method::Domain(_) => {
                self.domain()?.then(|it| build::join(it, JoinType::Inner, plan, Vec::new()))?
            }
            _ => Flat::new(plan, Vec::new()),
        };
        flat.carried.extend(sort_keys);
        Ok(Flat { order, ..flat })
    }

    /// The domain, under names of its own.
    fn domain(&self) -> Result<Flat> {
        let Method::Domain(domain) = &self.method else {
            return Err(internal_datafusion_err!("the subquery has no domain"));
        };
        let (naming, key) = self.names.give(domain.key.clone());
        let mut flat = Flat::new(build::project((*domain.plan).clone(), vec![naming])?, vec![key]);
        let values = domain.columns.iter().map(|it| self.value(it, &flat)).try_collect()?;
        let values = flat.carry(values, self.names)?;
        flat.outer = domain.columns.iter().cloned().zip(values).collect();
        Ok(flat)
    }

    /// The value of an outer column in the rows of `input`.
    fn value(&self, column: &Column, input: &Flat) -> Result<Expr> {
        if let Some(value) = input.outer.get(column) {
            Ok(value.clone())
        } else if let (Method::Domain(domain), [key]) = (&self.method, &*input.keys)
            && let Some(index) = domain.columns.iter().position(|it| it == column)
        {
            unpack(key.clone(), index, &domain.types)
        } else {
            Err(internal_datafusion_err!("the subquery has no value for {column}"))
        }
    }

    fn bind(&self, expr: &Expr, input: &Flat) -> Result<Expr> {
        self.scope.replace(expr.clone(), |column| self.value(column, input))
    }

    fn bind_all(&self, exprs: &[Expr], input: &Flat) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.bind(expr, input)).collect()
    }

    fn filter(&mut self, filter: &Filter) -> Result<Flat> {
        let mut flat = self.flatten(&filter.input)?;
        if !matches!(self.method, Method::Lift) {
            let condition = self.bind(&filter.predicate, &flat)?;
            return flat.then(|plan| build::filter(plan, vec![condition]));
        }
        let (inner, others): (Vec<_>, Vec<_>) =
            split_conjunction(&filter.predicate).into_iter().partition(|it| !self.scope.is_in(it));
        flat = flat.then(|plan| build::filter(plan, inner.into_iter().cloned().collect()))?;
        for condition in others {
            let lifted = match self.scope.classify(condition) {
                Condition::Key { inner, outer } => {
                    let key = flat.carry(vec![inner.clone()], self.names)?.remove(0);
                    flat.keys.push(key.clone());
                    outer.clone().eq(key)
                }
                _ => map_parts(condition.clone(), |part| match part {
                    Expr::Column(_) => Ok(flat.carry(vec![part], self.names)?.remove(0)),
                    _ => Ok(part),
                })?,
            };
            self.lifted.push(self.scope.bring_out(lifted)?);
        }
        Ok(flat)
    }

    fn unnest(&mut self, unnest: &Unnest) -> Result<Flat> {
        let mut flat = self.flatten(&unnest.input)?;
        let mut unnest = unnest.clone();
        let lists = unnest.list_type_columns.iter().map(|(index, _)| *index);
        let lists = lists.map(|index| Expr::from(unnest.input.schema().qualified_field(index)));
        if matches!(self.method, Method::Inline { keep_empty: true, .. })
            && let Some(filled) = disjunction(lists.map(|it| array_length(it).gt(lit(0_u64))))
        {
            flat.present = flat.carry(vec![filled], self.names)?.pop();
            unnest.options.null_handling = NullHandling::PreserveAndExpandEmpty;
        }
        flat.then(|plan| build::unnest(plan, &unnest))
    }
}
