//! One read-only SQL query: parsing it, the tables that it names, and planning it.

use datafusion::{
    common::TableReference,
    execution::{SessionState, context::SQLOptions},
    logical_expr::LogicalPlan,
    sql::{parser::Statement, resolve::resolve_table_references, sqlparser::ast},
};
use tablecast_core::{Error, Result};

use super::{Bound, SqlFile, Vars, failure, postgres::syntax, size};

pub(crate) struct Query {
    pub(super) statement: ast::Statement,
    tables: Vec<TableReference>,
    pub bound: Bound,
    file: Option<SqlFile>,
}

impl Query {
    /// Its text, whatever its layout and comments were.
    pub fn canonical(&self) -> String {
        self.statement.to_string()
    }

    /// As [`Query::parse`], of SQL that may have been read from a file.
    pub fn parse_from(sql: &str, path: Option<&String>, vars: &Vars) -> Result<Self> {
        let Some(path) = path else { return Self::parse(sql, vars) };
        let file = SqlFile { path: path.clone(), sql: sql.to_owned() };
        let query = Self::parse(sql, vars).map_err(|error| match sql.contains("{{") {
            true => file.locate(error).hint(
                "it is plain SQL: write `orders` for `{{ ref('orders') }}`, and `$x` for `{{ var('x') }}`",
            ),
            false => file.locate(error),
        })?;
        Ok(Self { file: Some(file), ..query })
    }

    pub fn parse(sql: &str, vars: &Vars) -> Result<Self> {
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
        let bound = vars.bind(&mut statement)?;
        syntax::amend(&mut statement).map_err(|error| vars.redact_error(error))?;
        let amended = Statement::Statement(statement.clone());
        let (tables, _) = resolve_table_references(&amended, false).map_err(failure)?;
        Ok(Self { statement: *statement, tables, bound, file: None })
    }

    /// Places an error in its file, if it has one.
    pub fn locate(&self, error: Error) -> Error {
        self.file.iter().fold(error, |error, file| file.locate(error))
    }

    /// The tables that it reads, written as a function's inputs are.
    pub fn tables(&self) -> impl Iterator<Item = String> {
        self.tables.iter().map(|table| match table.schema() {
            Some(collection) => format!("{collection}/{}", table.table()),
            None => table.table().to_owned(),
        })
    }

    pub(super) async fn plan(&self, state: &SessionState) -> Result<LogicalPlan> {
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
        let plan = syntax::plan(self.statement.clone(), state).await.and_then(|plan| {
            read_only.with_allow_statements(false).verify_plan(&plan).map(|()| plan)
        });
        plan.map_err(|error| {
            let line = error.diagnostic().and_then(|it| it.span).map(|it| it.start.line);
            let line = line.filter(|&line| line > 0 && self.file.is_some());
            self.locate(line.into_iter().fold(failure(error), Error::line))
        })
    }
}
