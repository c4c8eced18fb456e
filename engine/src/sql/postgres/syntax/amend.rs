//! Amends or refuses the clauses that DataFusion would lack, pass over or misread.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Fetch, GroupByExpr, LimitClause, NamedWindowDefinition, NamedWindowExpr, PipeOperator,
    Query, Select, SelectFlavor, SelectItem, SetExpr, TableFactor, VisitMut, VisitorMut,
    WindowSpec, WindowType,
};
use tablecast_core::{Error, Result};

use super::{
    build::number,
    joins::{MergedKeys, is_mark, merges, merges_outer_keys},
    order, rewrite, rows,
    visit::{any_expr, change_exprs, visit_mut},
};

pub(crate) fn amend(sql: &mut impl VisitMut) -> Result<()> {
    visit_mut(sql, &mut Amender::default())
}

pub(super) fn refuse<T>(what: &str, hint: &str) -> ControlFlow<Error, T> {
    ControlFlow::Break(unsupported(what, hint))
}

pub(super) fn unsupported(what: &str, hint: &str) -> Error {
    Error::config(format!("{what} isn't supported")).hint(hint)
}

#[derive(Default)]
struct Amender {
    /// How many expressions and lateral joins enclose the visited part, and lend it their columns.
    enclosing: usize,
    /// Those of each query that is open, from the outermost.
    keys: Vec<MergedKeys>,
}

impl VisitorMut for Amender {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if query
            .pipe_operators
            .iter()
            .any(|it| matches!(it, PipeOperator::Join(it) if merges_outer_keys(it)))
        {
            return refuse("an outer join with `using` or `natural`, after `|>`,", "write `on`");
        }
        if query.for_clause.is_some() {
            return refuse("`for json` or `for xml`", "write `json_agg`");
        }
        if let SetExpr::Select(select) = &*query.body {
            spell_out_windows(&mut query.order_by, &select.named_window);
        }
        order::order_by(query)?;
        self.keys.push(MergedKeys::default());
        fetch_as_limit(query)
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.keys.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        refuse_ignored_clauses(select)?;
        // DataFusion would give `from t` no columns, where DuckDB gives it all of them.
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.flavor = SelectFlavor::Standard;
            select.projection = vec![SelectItem::Wildcard(Default::default())];
        }
        let windows = std::mem::take(&mut select.named_window);
        spell_out_windows(&mut select.projection, &windows);
        spell_out_windows(&mut select.qualify, &windows);
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            let spread = |key| match key {
                Expr::Tuple(none) if none.is_empty() => vec![Expr::GroupingSets(vec![none])],
                Expr::Tuple(keys) => keys,
                key => vec![key],
            };
            *keys = keys.drain(..).flat_map(spread).collect();
        }
        order::group_by(select)?;
        order::distinct_on(select)?;
        select.projection.iter_mut().for_each(rewrite::name_rows);
        select.selection.iter_mut().for_each(rows::filter_by_rows);
        self.keys.pop();
        self.keys.push(MergedKeys::mark(select, self.enclosing > 0)?);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::NestedJoin { table_with_joins, alias: Some(alias) }
                if !is_mark(alias) && !merges(table_with_joins).is_empty() =>
            {
                let hint = "write `(select * from …)`";
                return refuse("a name for a join with `using` or `natural`", hint);
            }
            TableFactor::Derived { lateral: true, .. } => self.enclosing += 1,
            // A function may name the tables before it, with or without `lateral`.
            TableFactor::Table { name, alias, args: Some(given), with_ordinality, .. } => {
                let (name, alias, args) =
                    (name.clone(), alias.take(), std::mem::take(&mut given.args));
                let (lateral, with_ordinality) = (any_expr(&args, is_column), *with_ordinality);
                *table = TableFactor::Function { lateral, name, args, with_ordinality, alias };
            }
            TableFactor::Function { lateral, .. } => *lateral = true,
            TableFactor::UNNEST { array_exprs, .. } => {
                array_exprs.iter_mut().for_each(rewrite::as_array)
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        self.enclosing -= usize::from(matches!(table, TableFactor::Derived { lateral: true, .. }));
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Error> {
        self.enclosing += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.enclosing -= 1;
        if let Expr::Identifier(name) = expr
            && let Some(table) = self.keys.last().and_then(|keys| keys.table_of(name))
        {
            *expr = Expr::CompoundIdentifier(vec![table.clone(), name.clone()]);
        }
        rewrite::expression(expr)
    }
}

fn is_column(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}

/// DataFusion parses these, and plans the query as if they weren't there.
fn refuse_ignored_clauses(select: &Select) -> ControlFlow<Error> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    if !modifiers.is_empty() {
        refuse("`with` after `group by`", "write `group by rollup (…)` or `group by cube (…)`")
    } else if !select.connect_by.is_empty() {
        refuse("`connect by`", "write `with recursive`")
    } else if select.prewhere.is_some() {
        refuse("`prewhere`", "write `where`")
    } else {
        ControlFlow::Continue(())
    }
}

fn fetch_as_limit(query: &mut Query) -> ControlFlow<Error> {
    let Some(Fetch { with_ties, percent, quantity }) = query.fetch.take() else {
        return ControlFlow::Continue(());
    };
    let offset = match query.limit_clause.take() {
        _ if with_ties || percent => {
            return refuse(
                "`fetch` with ties or by percent",
                "filter on `rank() over (order by …)`",
            );
        }
        Some(LimitClause::LimitOffset { limit: None, offset, .. }) => offset,
        Some(_) => return refuse("`fetch` beside `limit`", "write one of them"),
        None => None,
    };
    let limit = quantity.or(Some(number(1)));
    query.limit_clause = Some(LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
    ControlFlow::Continue(())
}

/// Writes each named window where it is used. DataFusion drops the name in `over (w order by x)`.
/// A subquery has windows of its own.
fn spell_out_windows(sql: &mut impl VisitMut, windows: &[NamedWindowDefinition]) {
    change_exprs(sql, |expr, is_in_subquery| {
        if !is_in_subquery
            && let Expr::Function(call) = expr
            && let Some(over) = &mut call.over
            && let Some(whole) = spelled_out(over.clone(), windows)
        {
            *over = WindowType::WindowSpec(whole);
        }
    });
}

/// `None` if it names a window that isn't among these, or would lose a part of either. A window may
/// only name an earlier one.
fn spelled_out(over: WindowType, windows: &[NamedWindowDefinition]) -> Option<WindowSpec> {
    let (name, own) = match over {
        WindowType::NamedWindow(name) => (name, None),
        WindowType::WindowSpec(own) => match own.window_name.clone() {
            Some(name) => (name, Some(own)),
            None => return Some(own),
        },
    };
    let place = windows.iter().position(|it| it.0.value.eq_ignore_ascii_case(&name.value))?;
    let base = match windows[place].1.clone() {
        NamedWindowExpr::NamedWindow(name) => WindowType::NamedWindow(name),
        NamedWindowExpr::WindowSpec(base) => WindowType::WindowSpec(base),
    };
    let base = spelled_out(base, &windows[..place])?;
    let Some(own) = own else { return Some(base) };
    let order_by = if own.order_by.is_empty() { base.order_by } else { own.order_by };
    let loses_frame = base.window_frame.is_some() && own.window_frame.is_none();
    (own.partition_by.is_empty() && !loses_frame).then_some(WindowSpec {
        order_by,
        window_frame: own.window_frame,
        ..base
    })
}
