//! The keys of `order by`, `distinct on` and `group by` that stand for selected columns.
//!
//! A position or a bare name is a selected column, and any other key is computed from the input.
//! DataFusion takes a position for a constant in some places, and lets a selected column hide the
//! input's everywhere. So `select -x as x from t order by x + 0` is planned as
//! `select * exclude (key) from (select -x as x, x + 0 as key from t) order by key`.

use std::{mem, ops::ControlFlow};

use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, OrderBy, OrderByKind, Query, Select, SelectItem, SetExpr,
    TableFactor, Value,
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    amend::refuse,
    build::{call_name, number, take},
    dialect::parse_expression,
    visit::{any_expr, change_exprs},
};

/// Begins the name of a column that is selected only to sort by.
const HIDDEN: &str = "__sort_key_";

fn is_same(name: &Ident, other: &Ident) -> bool {
    name.value == other.value
        || name.quote_style.is_none() && name.value.eq_ignore_ascii_case(&other.value)
}

fn column_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(words) => words.last(),
        _ => None,
    }
}

fn without_parentheses(key: &mut Expr) {
    while let Expr::Nested(inner) = key {
        *key = take(inner);
    }
}

/// The place that a key such as `2` names, counting from 0.
fn position(key: &Expr) -> Option<usize> {
    let Expr::Value(value) = key else { return None };
    let Value::Number(digits, _) = &value.value else { return None };
    digits.parse::<usize>().ok()?.checked_sub(1)
}

/// The selected expressions, as far as their places are known: up to the first `*`.
fn selected(items: &[SelectItem]) -> impl Iterator<Item = &Expr> {
    items.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    })
}

fn aliased<'a>(items: &'a [SelectItem], name: &Ident) -> Option<&'a Expr> {
    items.iter().find_map(|item| match item {
        SelectItem::ExprWithAlias { expr, alias } if is_same(name, alias) => Some(expr),
        _ => None,
    })
}

/// Postgres names `x::text` after `x`, and `count(*)` after `count`.
fn is_named_after(expr: &Expr, name: &Ident) -> bool {
    match expr {
        Expr::Cast { expr, .. } | Expr::Nested(expr) => {
            column_name(expr).is_some_and(|it| is_same(name, it)) || is_named_after(expr, name)
        }
        _ => call_name(expr).is_some_and(|it| is_same(name, &Ident::new(it))),
    }
}

/// Puts the selected expression in the place of a position.
fn spell_out(key: &mut Expr, items: &[SelectItem]) -> ControlFlow<Error> {
    without_parentheses(key);
    if let Some(place) = position(key) {
        let Some(expr) = selected(items).nth(place) else {
            return refuse(&format!("the position {key}, here,"), "write the column's name");
        };
        *key = expr.clone();
    }
    ControlFlow::Continue(())
}

/// Spells out the positions in grouping sets.
pub(super) fn group_by(select: &mut Select) -> ControlFlow<Error> {
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else {
        return ControlFlow::Continue(());
    };
    for key in keys {
        without_parentheses(key);
        if let Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) = key {
            sets.iter_mut().flatten().try_for_each(|it| spell_out(it, &select.projection))?;
        }
    }
    ControlFlow::Continue(())
}

/// Gives the keys of `order by` and `distinct on` Postgres's meaning.
pub(super) fn order_by(query: &mut Query) -> ControlFlow<Error> {
    let mut keys = match &mut query.order_by {
        Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) => {
            keys.iter_mut().map(|it| &mut it.expr).collect_vec()
        }
        _ => Vec::new(),
    };
    keys.iter_mut().for_each(|key| without_parentheses(key));
    let SetExpr::Select(select) = &mut *query.body else { return ControlFlow::Continue(()) };
    let items = &select.projection;
    if let Some(Distinct::On(_)) = select.distinct {
        return keys.into_iter().try_for_each(|key| spell_out(key, items));
    }

    let is_output = |key: &Expr| match key {
        Expr::Identifier(name) => aliased(items, name).is_some(),
        _ => position(key).is_some(),
    };
    let is_unnamed = |at: usize| matches!(items.get(at), Some(SelectItem::UnnamedExpr(it)) if column_name(it).is_none());
    let is_hidden_by_an_alias = |part: &Expr| {
        column_name(part).is_some_and(|name| {
            aliased(items, name).is_some_and(|it| column_name(it) != Some(name))
        })
    };
    let mut is_misread = false;
    for key in keys.iter_mut().filter(|key| !is_output(key)) {
        is_misread |= any_expr(&**key, is_hidden_by_an_alias);
        let is_meant = |(at, expr): (usize, &Expr)| match &**key {
            Expr::Identifier(name) => is_unnamed(at) && is_named_after(expr, name),
            key => is_misread && key == expr,
        };
        if let Some(place) = selected(items).enumerate().position(is_meant) {
            **key = number(place as i32 + 1);
        }
    }
    is_misread |= keys.iter().any(|key| position(key).is_some_and(is_unnamed));
    let computed = keys.into_iter().filter(|key| !is_output(key)).collect_vec();
    if !is_misread || select.distinct.is_some() && !computed.is_empty() {
        return ControlFlow::Continue(());
    }

    let names = (0..computed.len()).map(|at| Ident::new(format!("{HIDDEN}{at}"))).collect_vec();
    for (key, alias) in computed.into_iter().zip(names.clone()) {
        let expr = mem::replace(key, Expr::Identifier(alias.clone()));
        select.projection.push(SelectItem::ExprWithAlias { expr, alias });
    }
    as_subquery(&mut query.body, &names)
}

/// Spells out the positions in `distinct on`.
pub(super) fn distinct_on(select: &mut Select) -> ControlFlow<Error> {
    let Some(Distinct::On(keys)) = &mut select.distinct else { return ControlFlow::Continue(()) };
    keys.iter_mut().try_for_each(|key| spell_out(key, &select.projection))
}

/// Makes `body` a subquery, of which all but the `hidden` columns are selected.
fn as_subquery(body: &mut SetExpr, hidden: &[Ident]) -> ControlFlow<Error> {
    let excluding = match hidden {
        [] => String::new(),
        _ => format!("exclude ({})", hidden.iter().format(", ")),
    };
    if let Ok(Expr::Subquery(mut outer)) =
        parse_expression(&format!("(select * {excluding} from (select 1))"))
        && let SetExpr::Select(select) = &mut *outer.body
        && let [from] = &mut select.from[..]
        && let TableFactor::Derived { subquery, .. } = &mut from.relation
    {
        mem::swap(body, &mut subquery.body);
        *body = *outer.body;
        return ControlFlow::Continue(());
    }
    ControlFlow::Break(Error::bug("a subquery to sort can't be built"))
}

/// Lets the sort keys of a `select` use a selected column, since its input has none of that name.
pub(super) fn use_alias(select: &mut Select, name: &str) {
    let name = Ident::new(name);
    let Some(meaning) = aliased(&select.projection, &name).cloned() else { return };
    for item in &mut select.projection {
        if let SelectItem::ExprWithAlias { expr, alias } = item
            && alias.value.starts_with(HIDDEN)
        {
            change_exprs(expr, |part, _| {
                if matches!(part, Expr::Identifier(it) if it.value == name.value) {
                    *part = Expr::Nested(meaning.clone().into());
                }
            });
        }
    }
}
