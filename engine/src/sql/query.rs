//! One read-only SQL query: parsing it, the tables that it names, and planning it.

use datafusion::{
    common::TableReference,
    error::DataFusionError,
    execution::{SessionState, context::SQLOptions},
    logical_expr::LogicalPlan,
    sql::{parser::Statement, resolve::resolve_table_references, sqlparser::ast},
};
use tablecast_core::{Error, Result};

use super::{postgres::syntax, size};

pub(crate) struct Query {
    pub(super) statement: ast::Statement,
    tables: Vec<TableReference>,
}

impl Query {
    /// Its text, whatever its layout and comments were.
    pub fn canonical(&self) -> String {
        self.statement.to_string()
    }

    pub fn parse(sql: &str) -> Result<Self> {
        size::require_short(sql)?;
        let not_a_query = || {
            Error::config("only a query can run here, and it can change nothing")
                .hint("start it with `select`, `with` or `values`")
        };
        let Statement::Statement(mut statement) = syntax::parse(sql)? else {
            return Err(not_a_query());
        };
        size::require_few_parts(&statement, size::MAX_PARTS)?;
        if !matches!(*statement, ast::Statement::Query(_)) {
            return Err(not_a_query());
        }
        syntax::amend(&mut statement)?;
        let amended = Statement::Statement(statement.clone());
        let (tables, _) = resolve_table_references(&amended, false).map_err(super::failure)?;
        Ok(Self { statement: *statement, tables })
    }

    /// The tables that it reads, written as a function's inputs are.
    pub fn tables(&self) -> impl Iterator<Item = String> {
        self.tables.iter().map(|table| match table.schema() {
            Some(collection) => format!("{collection}/{}", table.table()),
            None => table.table().to_owned(),
        })
    }

    pub(super) async fn plan(&self, state: &SessionState) -> Result<LogicalPlan, DataFusionError> {
        let plan = syntax::plan(self.statement.clone(), state).await?;
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
        read_only.with_allow_statements(false).verify_plan(&plan).map(|()| plan)
    }
}
