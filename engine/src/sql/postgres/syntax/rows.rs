//! Rows such as `(a, b)`, and finding one among those of a subquery.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CaseWhen, Expr, Ident, Query, SetExpr, TableAliasColumnDef, TableFactor, Value,
    helpers::attached_token::AttachedToken,
};
use tablecast_core::Error;

use super::{
    build::{as_call, binary, not, plain_arguments},
    dialect::parse_expression,
    visit::count_exprs,
};

/// The parts of a row such as `(a, b)`.
pub(super) fn parts(expr: &mut Expr) -> Option<Vec<Expr>> {
    if let Expr::Tuple(parts) = expr {
        return Some(parts.clone());
    }
    let (_, arguments) = as_call(expr).filter(|(name, _)| name == "struct" || name == "row")?;
    Some(plain_arguments(arguments).map(|it| it.clone()).collect())
}

fn part_names(row: &[Expr]) -> Vec<Ident> {
    (0..row.len()).map(|place| Ident::new(format!("__part_{place}"))).collect()
}

/// `exists` for the rows of a subquery of which `test` holds, given their comparison with a row.
fn exists(
    row: Vec<Expr>,
    subquery: &Query,
    test: impl FnOnce(Expr) -> Expr,
) -> ControlFlow<Error, Expr> {
    let names = part_names(&row);
    let equal = row
        .into_iter()
        .zip(&names)
        .map(|(part, name)| binary(part, BinaryOperator::Eq, Expr::Identifier(name.clone())));
    let equal = equal.reduce(|a, b| binary(a, BinaryOperator::And, b));
    if let Ok(Expr::Exists { subquery: mut query, negated }) =
        parse_expression("exists (select 1 from (select 1) __rows)")
        && let SetExpr::Select(select) = &mut *query.body
        && let [from] = &mut select.from[..]
        && let TableFactor::Derived { subquery: rows, alias: Some(alias), .. } = &mut from.relation
    {
        **rows = subquery.clone();
        alias.columns =
            names.into_iter().map(|name| TableAliasColumnDef { name, data_type: None }).collect();
        select.selection = equal.map(test);
        return ControlFlow::Continue(Expr::Exists { subquery: query, negated });
    }
    ControlFlow::Break(Error::bug("a subquery for a row can't be built"))
}

/// `(a, b) in (select …)`, which is NULL if no row is equal and one may be.
pub(super) fn row_among(row: Vec<Expr>, subquery: &Query) -> ControlFlow<Error, Expr> {
    /// This writes the row and the subquery several times, so each level of nesting multiplies the tree.
    const MAX_NESTED: usize = 100;
    let is_earlier = |it: &Expr| matches!(it, Expr::Identifier(name) if name.value == "__part_0");
    if count_exprs(subquery, is_earlier) + count_exprs(&row, is_earlier) > MAX_NESTED {
        let error = Error::config("rows that are `in` a subquery are nested too deeply");
        return ControlFlow::Break(error.hint("write `exists`, with a comparison of each column"));
    }
    // No join can hash this test, so it is made only for the few rows of each side with a NULL.
    let is_null = |part: Expr| Expr::IsNull(Expr::Nested(part.into()).into());
    let may_equal = |parts: Vec<Expr>| {
        let has_null =
            parts.into_iter().map(is_null).reduce(|a, b| binary(a, BinaryOperator::Or, b));
        exists(row.clone(), subquery, |equal| match has_null {
            Some(has_null) => binary(has_null, BinaryOperator::And, is_null(equal)),
            None => is_null(equal),
        })
    };
    let theirs = part_names(&row).into_iter().map(Expr::Identifier).collect();
    let unknown = binary(may_equal(theirs)?, BinaryOperator::Or, may_equal(row.clone())?);
    let conditions = vec![
        CaseWhen {
            condition: exists(row, subquery, |equal| equal)?,
            result: Expr::value(Value::Boolean(true)),
        },
        CaseWhen { condition: not(unknown), result: Expr::value(Value::Boolean(false)) },
    ];
    let (case_token, end_token) = (AttachedToken::empty(), AttachedToken::empty());
    ControlFlow::Continue(Expr::Case {
        case_token,
        end_token,
        operand: None,
        conditions,
        else_result: None,
    })
}

/// A filter takes NULL for false, so there a row's `in` is a plain `exists`, which is one join.
pub(super) fn filter_by_rows(condition: &mut Expr) {
    let mut conjuncts = vec![condition];
    while let Some(conjunct) = conjuncts.pop() {
        if let Expr::InSubquery { expr, subquery, negated: false } = conjunct
            && let Some(ControlFlow::Continue(found)) =
                parts(expr).map(|row| exists(row, subquery, |equal| equal))
        {
            *conjunct = found;
        } else if let Expr::BinaryOp { left, op: BinaryOperator::And, right } = conjunct {
            conjuncts.extend([&mut **left, &mut **right]);
        }
    }
}
