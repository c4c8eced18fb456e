//! Short ways to make expressions of the syntax tree, and to take them apart.

use std::mem;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentList, FunctionArguments, Ident, UnaryOperator, Value,
};

pub(super) fn take(expr: &mut Expr) -> Expr {
    mem::replace(expr, Expr::value(Value::Null))
}

pub(in crate::sql) fn text(text: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_string()))
}

pub(super) fn number(number: i32) -> Expr {
    Expr::value(Value::Number(number.to_string(), false))
}

pub(super) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

pub(super) fn not(expr: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: expr.into() }
}

pub(in crate::sql) fn cast(expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: expr.into(), data_type, array: false, format: None }
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args =
        arguments.into_iter().map(|it| FunctionArg::Unnamed(FunctionArgExpr::Expr(it))).collect();
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(Function {
        name: vec![Ident::with_quote('"', name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// The name of a call that has a list of arguments.
pub(super) fn call_name(expr: &Expr) -> Option<String> {
    let Expr::Function(Function { name, args: FunctionArguments::List(_), .. }) = expr else {
        return None;
    };
    Some(name.0.last()?.as_ident()?.value.to_lowercase())
}

/// A call's name and its arguments.
pub(in crate::sql) fn as_call(expr: &mut Expr) -> Option<(String, &mut Vec<FunctionArg>)> {
    match (call_name(expr)?, expr) {
        (name, Expr::Function(Function { args: FunctionArguments::List(list), .. })) => {
            Some((name, &mut list.args))
        }
        _ => None,
    }
}

pub(super) fn has_named(arguments: &[FunctionArg]) -> bool {
    arguments.iter().any(|it| !matches!(it, FunctionArg::Unnamed(_)))
}

/// The expressions among a call's arguments.
pub(super) fn plain_arguments(arguments: &mut [FunctionArg]) -> impl Iterator<Item = &mut Expr> {
    arguments.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    })
}
