//! Plans a statement, and tries again where DataFusion fails only over a name.

use std::ops::ControlFlow;

use datafusion::{
    common::{Column, SchemaError, TableReference},
    error::{DataFusionError, Result},
    execution::SessionState,
    logical_expr::LogicalPlan,
    sql::{
        parser::Statement,
        sqlparser::ast::{self, Expr, Ident, Value, visit_expressions_mut},
    },
};
use futures::future::BoxFuture;
use itertools::Itertools;

use super::{build::call, pending::Form};

/// It is boxed, or each crate that awaits it would compile much of the SQL parser again.
pub(crate) fn plan(
    mut statement: ast::Statement,
    state: &SessionState,
) -> BoxFuture<'_, Result<LogicalPlan>> {
    Box::pin(async move {
        let mut tried = Vec::new();
        loop {
            let error =
                match state.statement_to_plan(Statement::Statement(statement.clone().into())).await
                {
                    Ok(plan) => return Ok(plan),
                    Err(error) => error,
                };
            let Some(fix) = Fix::of(&error).filter(|fix| !tried.contains(fix)) else {
                return Err(error);
            };
            let _ = visit_expressions_mut(&mut statement, |expr| {
                fix.apply(expr);
                ControlFlow::<()>::Continue(())
            });
            tried.push(fix);
        }
    })
}

#[derive(PartialEq)]
enum Fix {
    /// A name is taken as written, so a CSV's `Name` needs no quotes. An unquoted one that isn't
    /// found is then tried in the case of a column that it matches.
    Recase(Vec<(String, String)>),
    /// The name of a function's rows, or of the function, stands for their one column.
    Rows { written: Column, column: Column },
    /// DataFusion names an expression without its casts and parentheses, so two may get one name.
    TellApart,
}

impl Fix {
    fn of(error: &DataFusionError) -> Option<Self> {
        match error.find_root() {
            DataFusionError::SchemaError(error, _) => match error.as_ref() {
                SchemaError::FieldNotFound { field, valid_fields } => {
                    Self::recase(field, valid_fields).or_else(|| Self::rows(field, valid_fields))
                }
                _ => Some(Self::TellApart),
            },
            DataFusionError::Plan(message) if message.contains("unique expression names") => {
                Some(Self::TellApart)
            }
            _ => None,
        }
    }

    fn recase(written: &Column, known: &[Column]) -> Option<Self> {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        let table = written.relation.as_ref().map(TableReference::table);
        let matches = known.iter().filter(|it| {
            same(&it.name, &written.name)
                && table.is_none_or(|table| {
                    it.relation.as_ref().is_some_and(|it| same(it.table(), table))
                })
        });
        let column = matches.unique_by(|it| &it.name).exactly_one().ok()?;
        let words = [
            Some((written.name.as_str(), column.name.as_str())),
            table.zip(column.relation.as_ref().map(TableReference::table)),
        ];
        Some(Self::Recase(
            words.into_iter().flatten().map(|(a, b)| (a.to_owned(), b.to_owned())).collect(),
        ))
    }

    fn rows(written: &Column, known: &[Column]) -> Option<Self> {
        let is_of_rows = |it: &&Column| {
            let table = it.relation.as_ref().map_or("", TableReference::table);
            table.trim_end_matches("()") == written.name
                || table.is_empty() && written.name == "unnest" && it.name.starts_with("UNNEST(")
        };
        let column = known.iter().filter(is_of_rows).unique().exactly_one().ok()?;
        let is_a_function = column.name == "value" || column.name.starts_with("UNNEST(");
        is_a_function.then(|| Self::Rows { written: written.clone(), column: column.clone() })
    }

    fn apply(&self, expr: &mut Expr) {
        let words = match expr {
            Expr::Identifier(word) => std::slice::from_mut(word),
            Expr::CompoundIdentifier(words) => words,
            _ => &mut [],
        };
        match self {
            Self::Recase(fixes) => {
                for word in words.iter_mut().filter(|word| word.quote_style.is_none()) {
                    if let Some((_, right)) = fixes.iter().find(|(wrong, _)| *wrong == word.value) {
                        word.value.clone_from(right);
                    }
                }
            }
            Self::Rows { written, column }
                if words.iter().map(|it| &it.value).join(".") == written.flat_name() =>
            {
                let table = column.relation.iter().map(TableReference::table);
                let mut words = table
                    .chain([column.name.as_str()])
                    .map(|it| Ident::with_quote('"', it))
                    .collect_vec();
                *expr = if words.len() == 1 {
                    Expr::Identifier(words.remove(0))
                } else {
                    Expr::CompoundIdentifier(words)
                };
            }
            Self::Rows { .. } => {}
            Self::TellApart => {
                let label = match expr {
                    Expr::Cast { data_type, .. }
                    | Expr::TypedString(ast::TypedString { data_type, .. }) => {
                        data_type.to_string()
                    }
                    Expr::Nested(inner) if matches!(**inner, Expr::BinaryOp { .. }) => {
                        String::new()
                    }
                    Expr::Subquery(_)
                    | Expr::Exists { .. }
                    | Expr::InSubquery { .. }
                    | Expr::AtTimeZone { .. } => expr.to_string(),
                    _ => return,
                };
                let inner = std::mem::replace(expr, Expr::value(Value::Null));
                *expr = call(
                    Form::Labelled.name(),
                    [inner, Expr::value(Value::SingleQuotedString(label))],
                );
            }
        }
    }
}
