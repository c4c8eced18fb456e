//! Walks a syntax tree.
//!
//! The parser's own `visit` is compiled again for each type of visitor, at some 400 KB each. Here all
//! visitors pass as one type.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, ObjectName, Query, Select, Statement, TableFactor, ValueWithSpan, Visit, VisitMut,
    Visitor, VisitorMut,
};
use tablecast_core::{Error, Result};

pub(crate) fn visit(sql: &impl Visit, visitor: &mut dyn Visitor<Break = Error>) -> Result<()> {
    sql.visit(&mut Erased(visitor)).break_value().map_or(Ok(()), Err)
}

pub(crate) fn visit_mut(
    sql: &mut impl VisitMut,
    visitor: &mut dyn VisitorMut<Break = Error>,
) -> Result<()> {
    sql.visit(&mut Erased(visitor)).break_value().map_or(Ok(()), Err)
}

/// Whether any expression passes a test, in subqueries too.
pub(super) fn any_expr(sql: &impl Visit, test: impl Fn(&Expr) -> bool) -> bool {
    count_exprs(sql, test) > 0
}

/// How many expressions pass a test, in subqueries too.
pub(super) fn count_exprs(sql: &impl Visit, test: impl Fn(&Expr) -> bool) -> usize {
    let mut count = 0;
    let _ = visit(sql, &mut Reading(&mut |expr| count += usize::from(test(expr))));
    count
}

/// Changes each expression, after its operands. `change` is told whether it is in a subquery.
pub(super) fn change_exprs(sql: &mut impl VisitMut, mut change: impl FnMut(&mut Expr, bool)) {
    let _ = visit_mut(sql, &mut Changing { change: &mut change, queries: 0 });
}

struct Reading<'a>(&'a mut dyn FnMut(&Expr));

impl Visitor for Reading<'_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        (self.0)(expr);
        ControlFlow::Continue(())
    }
}

struct Changing<'a> {
    change: &'a mut dyn FnMut(&mut Expr, bool),
    /// How many are open.
    queries: usize,
}

impl VisitorMut for Changing<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.queries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.queries -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        (self.change)(expr, self.queries > 0);
        ControlFlow::Continue(())
    }
}

struct Erased<'a, V: ?Sized>(&'a mut V);

macro_rules! forward {
    ($($hook:ident)+: $node:ty) => {$(
        fn $hook(&mut self, node: $node) -> ControlFlow<Error> {
            self.0.$hook(node)
        }
    )+};
}

macro_rules! erase {
    ($visitor:ident, $($reference:tt)+) => {
        impl<V: $visitor<Break = Error> + ?Sized> $visitor for Erased<'_, V> {
            type Break = Error;

            forward!(pre_visit_statement post_visit_statement: $($reference)+ Statement);
            forward!(pre_visit_query post_visit_query: $($reference)+ Query);
            forward!(pre_visit_select post_visit_select: $($reference)+ Select);
            forward!(pre_visit_table_factor post_visit_table_factor: $($reference)+ TableFactor);
            forward!(pre_visit_relation post_visit_relation: $($reference)+ ObjectName);
            forward!(pre_visit_expr post_visit_expr: $($reference)+ Expr);
            forward!(pre_visit_value post_visit_value: $($reference)+ ValueWithSpan);
        }
    };
}

erase!(Visitor, &);
erase!(VisitorMut, &mut);
