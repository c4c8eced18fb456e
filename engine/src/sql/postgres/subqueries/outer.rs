//! The rows that ask subqueries, and the joins that bring them their answers.

use datafusion::{
    common::Column,
    error::Result,
    logical_expr::{Aggregate, Expr, ExprSchemable, JoinType, LogicalPlan, scalar_subquery},
};
use itertools::Itertools;

use super::{
    Names, build,
    correlation::{Lift, Scope, references},
    flatten::{Domain, Flat, Flattener, Method, or_when_empty},
    functions::{opaque, pack},
    refuse, shared,
};

pub(super) struct Outer<'a> {
    input: LogicalPlan,
    pub scope: Scope,
    pub names: &'a Names,
    /// They wait until the end, since until then `input` may be replaced with one that is shared.
    joins: Vec<(JoinType, Rows)>,
}

/// The answers of a subquery for all outer rows at once.
pub(super) struct Rows {
    plan: LogicalPlan,
    /// The subquery's columns, under names that no outer column has.
    pub values: Vec<Expr>,
    /// They pick the rows that answer one outer row.
    pub conditions: Vec<Expr>,
}

impl<'a> Outer<'a> {
    pub fn new(input: LogicalPlan, names: &'a Names) -> Self {
        Self { scope: Scope(input.schema().clone()), input, names, joins: Vec::new() }
    }

    pub fn join(&mut self, kind: JoinType, rows: Rows) {
        self.joins.push((kind, rows));
    }

    /// The outer rows, with the columns that the joins add.
    pub fn finish(self) -> Result<LogicalPlan> {
        self.joins.into_iter().try_fold(self.input, |left, (kind, rows)| {
            build::join(left, kind, rows.plan, rows.conditions)
        })
    }

    pub fn rows(&mut self, subquery: &LogicalPlan) -> Result<Rows> {
        let liftable = self.scope.can_lift(subquery, Lift::Anything);
        self.flatten(subquery, liftable, |flattener| flattener.flatten(subquery))
    }

    /// Joins an aggregate that has no `group by`, and gives its values for an outer row.
    pub fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Vec<Expr>> {
        let subquery = LogicalPlan::Aggregate(aggregate.clone());
        if references(&subquery).is_empty() {
            let alone = |value| build::project(subquery.clone(), vec![self.names.give(value).0]);
            let columns = build::columns(subquery.schema()).into_iter().map(alone);
            return columns.map_ok(|it| scalar_subquery(it.into())).collect();
        }
        let liftable = self.scope.can_lift(&aggregate.input, Lift::Keys)
            && !aggregate.aggr_expr.iter().any(|it| self.scope.is_in(it));
        let rows = self.flatten(&subquery, liftable, |flattener| flattener.group(aggregate))?;
        let values = or_when_empty(rows.values.clone(), aggregate)?;
        self.join(JoinType::Left, rows);
        Ok(values)
    }

    fn flatten(
        &mut self,
        subquery: &LogicalPlan,
        liftable: bool,
        flatten: impl FnOnce(&mut Flattener) -> Result<Flat>,
    ) -> Result<Rows> {
        let used = self.scope.used_by(subquery);
        if !used.is_empty() && shared::is_volatile(subquery) {
            return Err(refuse(
                "a subquery that uses an outer column can't call a function such as `random()`",
                "call the function in the outer query, or in a table that `with` names",
            ));
        }
        let (method, packed) = if liftable {
            (Method::Lift, None)
        } else {
            let packed = pack(used.iter().cloned().map_into().collect(), &self.scope.0)?;
            (Method::Domain(self.domain(used, packed.clone())?), Some(packed))
        };
        let mut flattener = Flattener::new(self.scope.clone(), method, self.names);
        let flat = flatten(&mut flattener)?;
        let mut conditions = flattener.into_lifted();
        conditions.extend(packed.into_iter().zip(flat.keys).map(|(outer, key)| outer.eq(key)));
        let (renamed, values): (Vec<_>, _) =
            build::columns(subquery.schema()).into_iter().map(|it| self.names.give(it)).unzip();
        let plan = build::project(flat.plan, [renamed, flat.carried].concat())?;
        Ok(Rows { plan, values, conditions })
    }

    /// The distinct values that the outer rows have in these columns.
    fn domain(&mut self, columns: Vec<Column>, packed: Expr) -> Result<Domain> {
        self.input = shared::for_reading_twice(self.input.clone())?;
        let types = columns.iter().map(|it| Expr::from(it.clone()).get_type(&self.scope.0));
        let types = types.try_collect()?;
        let (packing, packed) = self.names.give(packed);
        let distinct = build::aggregate(self.input.clone(), vec![packing], Vec::new())?;
        // Told that the key is unique, the optimizer would hold to it after the key is repeated.
        let (hiding, key) = self.names.give(opaque(packed));
        Ok(Domain { plan: build::project(distinct, vec![hiding])?.into(), key, columns, types })
    }
}
