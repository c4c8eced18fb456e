//! The obstacles that show in a query's text, before its tables exist and it can be planned.

use std::ops::ControlFlow;

use datafusion::{
    logical_expr::Volatility,
    sql::sqlparser::ast::{
        Expr, GroupByExpr, LimitClause, Query as Select, SetExpr, Visit, Visitor, WindowType,
    },
};

use super::{Followed, FullRun};
use crate::sql::{Query, postgres::syntax};

/// Fails if a query is sure never to be incremental. `to_edits` is what keeps its table from
/// being edited, which only groups make up for.
pub(crate) fn foresee(query: &Query, to_edits: Followed<()>) -> Followed<()> {
    let mut seen = Seen::default();
    if let ControlFlow::Break(varying) = query.statement.visit(&mut seen) {
        return Err(FullRun::Varies(varying));
    }
    if seen.may_group { Ok(()) } else { seen.obstacle.map_or(to_edits, Err) }
}

#[derive(Default)]
struct Seen {
    may_group: bool,
    obstacle: Option<FullRun>,
}

impl Visitor for Seen {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Select) -> ControlFlow<String> {
        self.may_group |= query.with.is_some()
            || match &*query.body {
                SetExpr::Select(select) => {
                    let has_keys = !matches!(&select.group_by, GroupByExpr::Expressions(it, _) if it.is_empty());
                    select.distinct.is_some() || has_keys
                }
                _ => true,
            };
        let has_limit =
            matches!(query.limit_clause, Some(LimitClause::LimitOffset { limit: Some(_), .. }));
        if has_limit || query.fetch.is_some() {
            self.obstacle = Some(FullRun::Limit);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<String> {
        let call = match expr {
            Expr::Function(call) => call,
            Expr::Exists { .. } | Expr::InSubquery { .. } | Expr::Subquery(_) => {
                self.may_group = true;
                return ControlFlow::Continue(());
            }
            _ => return ControlFlow::Continue(()),
        };
        let name = call.name.to_string().to_lowercase();
        match (&call.over, syntax::builtin(&name)) {
            (Some(WindowType::WindowSpec(it)), _)
                if it.partition_by.is_empty() && it.window_name.is_none() =>
            {
                self.obstacle = Some(FullRun::WholeWindow);
            }
            (None, Some(function)) if function.signature().volatility != Volatility::Immutable => {
                return ControlFlow::Break(name);
            }
            (None, None) => self.may_group = true,
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
