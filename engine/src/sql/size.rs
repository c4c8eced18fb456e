//! Limits on the size of SQL. DataFusion plans by recursion, so a long enough chain of operators,
//! joins or unions would overflow the stack, and its time grows much faster than the chain.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Query, SetExpr, TableFactor, Visit, Visitor};
use tablecast_core::{Error, Result};

use super::postgres::syntax::visit::visit;

/// Far above any query that a person writes, and it bounds the depth of the parsed tree.
const MAX_BYTES: usize = 256 << 10;

/// The most operators in one chain, and the most tables and unions in one query.
pub(super) const MAX_PARTS: usize = 1000;

pub(super) fn require_short(sql: &str) -> Result<()> {
    if sql.len() > MAX_BYTES {
        return Err(Error::config(format!("the SQL is longer than {} KiB", MAX_BYTES >> 10)));
    }
    Ok(())
}

pub(super) fn require_few_parts(sql: &impl Visit, limit: usize) -> Result<()> {
    visit(sql, &mut Parts { limit, ..Parts::default() })
}

#[derive(Default)]
struct Parts {
    limit: usize,
    /// How many expressions enclose the current one.
    depth: usize,
    tables: usize,
    unions: usize,
}

impl Parts {
    fn require_few(&self) -> ControlFlow<Error> {
        let Self { limit, depth, tables, unions } = *self;
        let (what, hint) = if depth > limit {
            ("operators in one chain", "write a long list as `in (…)`")
        } else if unions > limit {
            ("unions", "write a long list of rows as `values`")
        } else if tables > limit {
            ("tables and subqueries", "divide it into several queries")
        } else {
            return ControlFlow::Continue(());
        };
        ControlFlow::Break(Error::config(format!("the SQL has over {limit} {what}")).hint(hint))
    }
}

impl Visitor for Parts {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        // Each step of a pipe is a subquery.
        self.tables += query.pipe_operators.len();
        let mut pending = vec![&*query.body];
        while let Some(set) = pending.pop() {
            if let SetExpr::SetOperation { left, right, .. } = set {
                self.unions += 1;
                pending.extend([&**left, &**right]);
            }
        }
        self.require_few()
    }

    fn pre_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<Error> {
        self.tables += 1;
        self.require_few()
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.require_few()?;
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
