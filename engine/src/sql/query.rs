//! One read-only SQL query: parsing it, the tables that it names, and planning it.

use std::ops::ControlFlow;

use datafusion::{
    common::{SchemaError, TableReference},
    error::DataFusionError,
    execution::{SessionState, context::SQLOptions},
    logical_expr::LogicalPlan,
    sql::{
        parser::{DFParser, Statement},
        resolve::resolve_table_references,
        sqlparser::ast::{self, Expr, visit_expressions_mut},
    },
};
use futures::future::BoxFuture;
use itertools::Itertools;
use tablecast_core::{Error, Result};

use super::size;

pub(crate) struct Query {
    pub(super) statement: ast::Statement,
    tables: Vec<TableReference>,
}

impl Query {
    pub fn parse(sql: &str) -> Result<Self> {
        size::require_short(sql)?;
        let statements = DFParser::parse_sql(sql).map_err(super::failure)?;
        let only = statements.into_iter().exactly_one();
        let statement = only.map_err(|_| Error::config("the SQL must be exactly one query"))?;
        if let Statement::Statement(statement) = &statement {
            size::require_few_parts(statement, size::MAX_PARTS)?;
        }
        let (tables, _) = resolve_table_references(&statement, false).map_err(super::failure)?;
        match statement {
            Statement::Statement(mut statement)
                if matches!(*statement, ast::Statement::Query(_)) =>
            {
                super::dialect::amend(&mut statement)?;
                Ok(Self { statement: *statement, tables })
            }
            _ => Err(Error::config("only a query can run here, and it can change nothing")
                .hint("start it with `select`, `with` or `values`")),
        }
    }

    /// The tables that it reads, written as a function's inputs are.
    pub fn tables(&self) -> impl Iterator<Item = String> {
        // DataFusion lists its table functions among the tables.
        let is_function = |table: &&TableReference| {
            let call = format!("{}(", table.table());
            matches!(table.table().to_lowercase().as_str(), "generate_series" | "range")
                && self.statement.to_string().contains(&call)
        };
        self.tables.iter().filter(move |table| !is_function(table)).map(|table| {
            match table.schema() {
                Some(collection) => format!("{collection}/{}", table.table()),
                None => table.table().to_owned(),
            }
        })
    }

    /// Plans it. A name is taken as written, so a CSV's `Name` needs no quotes; an unquoted one
    /// that isn't found is then tried in the case of a column that it matches. It is boxed, or each
    /// crate that awaits it would compile much of the SQL parser again.
    pub(super) fn plan<'a>(
        &'a self,
        state: &'a SessionState,
    ) -> BoxFuture<'a, Result<LogicalPlan, DataFusionError>> {
        Box::pin(async move {
            let mut statement = self.statement.clone();
            let mut tried = Vec::new();
            loop {
                let error = match state
                    .statement_to_plan(Statement::Statement(statement.clone().into()))
                    .await
                {
                    Ok(plan) => {
                        let read_only =
                            SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
                        return read_only
                            .with_allow_statements(false)
                            .verify_plan(&plan)
                            .map(|()| plan);
                    }
                    Err(error) => error,
                };
                match miscased(&error) {
                    Some(fixes) if !tried.contains(&fixes) => {
                        recase(&mut statement, &fixes);
                        tried.push(fixes);
                    }
                    _ => return Err(error),
                }
            }
        })
    }
}

/// The words of a column that wasn't found, each with its spelling in the one that it matches.
fn miscased(error: &DataFusionError) -> Option<Vec<(String, String)>> {
    let DataFusionError::SchemaError(error, _) = error.find_root() else { return None };
    let SchemaError::FieldNotFound { field, valid_fields } = error.as_ref() else { return None };
    let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
    let table = field.relation.as_ref().map(TableReference::table);
    let matches = valid_fields.iter().filter(|valid| {
        same(&valid.name, &field.name)
            && table.is_none_or(|table| {
                valid.relation.as_ref().is_some_and(|it| same(it.table(), table))
            })
    });
    let valid = matches.unique_by(|valid| &valid.name).exactly_one().ok()?;
    let words = [
        Some((field.name.as_str(), valid.name.as_str())),
        table.zip(valid.relation.as_ref().map(|it| it.table())),
    ];
    Some(
        words
            .into_iter()
            .flatten()
            .map(|(wrong, right)| (wrong.to_owned(), right.to_owned()))
            .collect(),
    )
}

fn recase(statement: &mut ast::Statement, fixes: &[(String, String)]) {
    let _ = visit_expressions_mut(statement, |expr| {
        let words = match expr {
            Expr::Identifier(word) => std::slice::from_mut(word),
            Expr::CompoundIdentifier(words) => words,
            _ => &mut [],
        };
        for word in words.iter_mut().filter(|word| word.quote_style.is_none()) {
            if let Some((_, right)) = fixes.iter().find(|(wrong, _)| *wrong == word.value) {
                word.value.clone_from(right);
            }
        }
        ControlFlow::<()>::Continue(())
    });
}
