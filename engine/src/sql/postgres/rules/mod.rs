//! Gives each expression of a plan its Postgres type, and makes it compute Postgres's value.
//!
//! DataFusion plans SQL with calls that are only names ([`super::syntax`]), and a data frame with its
//! own functions. Either way, this pass builds the plan again from its leaves up. A column takes its
//! type from the store, a call finds its overload, and whatever is compared is replaced by its key.
//! Each node keeps the names of its columns, so the nodes above still find them.
//!
//! In `select max(n) from t where n > 1.0`, with an `n` of any digits that is stored as text, the
//! filter becomes `key(n) > KEY`, with the literal's key worked out now. The aggregate becomes
//! `untag(max(tag(n)))`, and the result is known to be a decimal though Arrow holds text.

mod aggregates;
mod calls;
mod casts;
mod coerce;
mod compare;
mod expression;
mod grouping;
mod guards;
mod operators;
mod overloads;
mod plan;
mod sets;
mod shape;
mod unify;
mod volatile;
mod windows;
mod zones;

use std::cell::Cell;

use datafusion::{
    common::DFSchema,
    config::ConfigOptions,
    error::Result,
    logical_expr::{EmptyRelation, Expr, LogicalPlan, placeholder},
    optimizer::AnalyzerRule,
};
use tablecast_core::{Column, Error, Notices, Schema};

pub(super) use self::{aggregates::AGGREGATES, calls::FUNCTIONS};
use self::{
    plan::{Rows, Scope},
    shape::Shape,
};
use super::types::{Kind, Type};
use crate::sql::external;

#[derive(Debug)]
pub(super) struct Typing;

impl AnalyzerRule for Typing {
    fn name(&self) -> &str {
        "Typing"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(typed(&plan, &Notices::default())?.plan)
    }
}

/// The columns of a plan's result, which are all nullable.
pub(super) fn columns(plan: &LogicalPlan, notices: &Notices) -> Result<Schema> {
    let Rows { plan, shapes } = typed(plan, notices)?;
    let columns = plan.schema().fields().iter().zip(shapes).map(|(field, shape)| {
        let name = field.name();
        Ok(match shape.origin {
            Some(stored) => Column::clone(&stored).with_name(name).with_nullable(true),
            None => shape.ty.column(name)?,
        })
    });
    let columns = columns.collect::<tablecast_core::Result<Vec<_>>>().map_err(external)?;
    let hint =
        "give one of them another name with `as`; after a join, `using (key)` keeps a key once";
    Schema::new(columns).map_err(|error| external(error.hint(hint)))
}

/// A condition on rows that have these columns.
pub(crate) fn condition(expr: &Expr, columns: &Schema, notices: &Notices) -> Result<Expr> {
    let schema = DFSchema::try_from(columns.arrow())?.into();
    let plan = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
    let rows = Rows { plan, shapes: columns.columns().iter().map(Shape::stored).collect() };
    let findings = Findings { notices: notices.clone(), keeps_scales: true, ..Findings::default() };
    let inputs = [&rows];
    let scope = Scope::new(&findings).over(&inputs);
    match scope.value(expr)? {
        value if matches!(value.kind(), Kind::Boolean | Kind::Unknown) => scope.condition(value),
        _ => Err(external(Error::config("the condition isn't true or false"))),
    }
}

fn typed(plan: &LogicalPlan, notices: &Notices) -> Result<Rows> {
    let quick = Findings { notices: notices.clone(), ..Findings::default() };
    let rows = Scope::new(&quick).delivered(plan)?;
    if !(quick.has_padded.get() && quick.has_printed.get()) {
        return Ok(rows);
    }
    Scope::new(&Findings { keeps_scales: true, ..quick }).delivered(plan)
}

/// What one pass over a plan has met.
///
/// Each Postgres number has a scale of its own, which shows only when it is printed, while a decimal
/// column has one for all. So `coalesce(price, 0)` is padded to `0.00`, unless the plan also turns a
/// number into text. Then it is typed again, with slower carriers that keep each scale.
#[derive(Default)]
struct Findings {
    notices: Notices,
    keeps_scales: bool,
    has_padded: Cell<bool>,
    has_printed: Cell<bool>,
    /// Whether a literal is a time that nanoseconds can't count to.
    far_dates: Cell<bool>,
}

impl Findings {
    /// Whether a number may have more decimals than it has in Postgres.
    fn may_pad(&self) -> bool {
        self.has_padded.set(true);
        !self.keeps_scales
    }

    fn prints(&self, ty: &Type) {
        if ty.element().unwrap_or(ty).kind == Kind::Numeric {
            self.has_printed.set(true);
        }
    }
}

/// Stands for a value of which only the type matters.
fn unread() -> Expr {
    placeholder("$unread")
}
