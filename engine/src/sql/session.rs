//! The SQL session that a Rust body is given.

use std::ops::Deref;

use datafusion::{
    error::Result,
    execution::context::SQLOptions,
    prelude::{DataFrame, SessionContext},
    sql::parser::Statement,
};
use futures::future::BoxFuture;

use super::{
    external,
    postgres::{self, syntax},
    size,
};

/// DataFusion's [`SessionContext`], in which SQL and data frames mean what they do in a SQL body.
pub struct SqlSession(pub(super) SessionContext);

impl SqlSession {
    /// Plans a statement.
    pub fn sql<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<DataFrame>> {
        self.sql_with_options(sql, SQLOptions::new())
    }

    /// Plans a statement, if it is of a kind that `options` allow.
    pub fn sql_with_options<'a>(
        &'a self,
        sql: &'a str,
        options: SQLOptions,
    ) -> BoxFuture<'a, Result<DataFrame>> {
        Box::pin(async move {
            size::require_short(sql).map_err(external)?;
            let Statement::Statement(mut statement) = syntax::parse(sql).map_err(external)? else {
                return self.0.sql_with_options(sql, options).await;
            };
            size::require_few_parts(&statement, size::MAX_PARTS).map_err(external)?;
            syntax::amend(&mut statement).map_err(external)?;
            let plan = syntax::plan(*statement, &self.0.state()).await?;
            options.verify_plan(&plan)?;
            self.0.execute_logical_plan(plan).await
        })
    }

    /// The same session, as DataFusion's own type.
    #[expect(clippy::should_implement_trait, reason = "a clone has always been of that type")]
    pub fn clone(&self) -> SessionContext {
        self.0.clone()
    }
}

impl Default for SqlSession {
    fn default() -> Self {
        Self(SessionContext::new_with_state(postgres::session(
            Default::default(),
            Default::default(),
        )))
    }
}

impl Deref for SqlSession {
    type Target = SessionContext;

    fn deref(&self) -> &SessionContext {
        &self.0
    }
}
