//! Queries that mustn't wear out the process that answers them.

use std::{ops::ControlFlow, sync::Arc};

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Value, visit_expressions,
};
use tablecast_core::{Error, Result};

use super::{Query, Sql, size::require_few_parts};
use crate::{Answer, Engine};

/// The longest text or list that one call may ask for.
const MAX_SIZE: u64 = 1000;

/// Planning can't be interrupted, and its time grows much faster than a query's size.
const MAX_PARTS: usize = 100;

impl Engine {
    /// As [`Engine::query`], on one core, and in memory apart from the functions'.
    ///
    /// DataFusion counts what joins, sorts and aggregates hold, but not single values. So a call
    /// that makes a value of any size it is told, such as `repeat`, must be told a small one. A
    /// very long chain of operators, joins or unions is refused too.
    #[doc(hidden)]
    pub async fn query_within(&self, sql: &str, memory_limit: usize) -> Result<Answer> {
        let statement = Query::parse(sql, &self.settings.vars.without_secrets())?.statement;
        require_few_parts(&statement, MAX_PARTS)?;
        let screened = visit_expressions(&statement, |expr| match expr {
            Expr::Function(call) if let Some(error) = refusal(call) => ControlFlow::Break(error),
            _ => ControlFlow::Continue(()),
        });
        screened.break_value().map_or(Ok(()), Err)?;
        let own = Sql::new(memory_limit, self.store.scratch(), &self.settings)?;
        Self { sql: Arc::new(Sql { partitions: 1, ..own }), ..self.clone() }.query(sql).await
    }
}

fn refusal(call: &Function) -> Option<Error> {
    let name = call.name.0.last()?.as_ident()?.value.to_lowercase();
    match name.as_str() {
        "range" | "generate_series" => Some(
            Error::config(format!("`{name}` can't make a list here"))
                .hint(format!("read it as a table, with `from {name}(…)`")),
        ),
        "repeat" | "lpad" | "rpad" | "array_repeat" | "list_repeat" | "array_resize"
        | "list_resize"
            if size(call).is_none_or(|size| size > MAX_SIZE) =>
        {
            Some(Error::config(format!(
                "here the second argument of `{name}` must be a plain number up to {MAX_SIZE}"
            )))
        }
        _ => None,
    }
}

/// A call's second argument, if that is a whole number.
fn size(call: &Function) -> Option<u64> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(value))) = list.args.get(1)? else {
        return None;
    };
    let Value::Number(digits, _) = &value.value else { return None };
    digits.parse().ok()
}
