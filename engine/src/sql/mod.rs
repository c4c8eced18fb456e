//! SQL and data frames over stored tables, on DataFusion.

mod confined;
mod determinism;
mod execution;
mod file;
mod filters;
pub(crate) mod incremental;
mod keys;
mod postgres;
mod query;
mod relation;
mod revision;
mod rounding;
mod semi_joins;
mod session;
mod size;
mod ties;
mod vars;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use chrono::{DateTime, Utc};
use datafusion::{
    catalog::{
        CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
        MemorySchemaProvider,
    },
    common::{DFSchema, DFSchemaRef, TableReference},
    datasource::provider_as_source,
    execution::{
        SessionState, SessionStateBuilder,
        memory_pool::FairSpillPool,
        runtime_env::{RuntimeEnv, RuntimeEnvBuilder},
    },
    logical_expr::{Expr, LogicalPlanBuilder, ScalarUDF, simplify::SimplifyContext},
    optimizer::simplify_expressions::ExprSimplifier,
    physical_expr::PhysicalExpr,
    prelude::{DataFrame, SessionConfig, SessionContext},
    sql::sqlparser::ast::{self, ExprWithAlias},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture};
use itertools::Itertools;
use tablecast_core::{Batches, Error, Name, Notices, Result, Schema, internal::DEFAULT_COLLECTION};

pub(crate) use file::SqlFile;
pub(crate) use keys::Proof;
#[cfg(feature = "ballista")]
pub(crate) use postgres::{errors::arrow_failure, runtime::wire};
pub(crate) use postgres::{external, failure};
pub(crate) use query::Query;
pub(crate) use relation::Relation;
#[cfg(feature = "ballista")]
pub(crate) use relation::{Op, plan_properties, row_count};
pub(crate) use revision::{REVISION, only_selects};
pub use session::SqlSession;
pub(crate) use vars::{Bound, Vars};

use crate::Settings;

const CATALOG: &str = "tablecast";

/// What all of an engine's sessions share: one memory pool, and the SQL functions.
pub(crate) struct Sql {
    runtime: Arc<RuntimeEnv>,
    udfs: Vec<ScalarUDF>,
    vars: Arc<Vars>,
    /// How many tasks a plan is spread over. 0 is one for each core.
    partitions: usize,
    /// Built when it is first needed, since a plain sync never is.
    template: OnceLock<SessionState>,
}

impl Sql {
    pub fn new(memory_limit: usize, scratch: &Path, settings: &Settings) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(memory_limit)))
            .with_temp_file_path(scratch)
            .build_arc()?;
        let (udfs, vars) = (settings.udfs.clone(), settings.vars.clone());
        Ok(Self { runtime, udfs, vars, partitions: 0, template: OnceLock::new() })
    }

    /// A session with no tables yet, in which bare names are of `collection` and `now()` is `time`.
    pub fn session(&self, collection: &str, time: DateTime<Utc>) -> Session {
        let mut state = self.template.get_or_init(|| self.template()).clone();
        let (catalog, catalogs) =
            (Arc::new(MemoryCatalogProvider::new()), MemoryCatalogProviderList::new());
        catalogs.register_catalog(CATALOG.into(), catalog.clone());
        state.register_catalog_list(Arc::new(catalogs));
        state.config_mut().options_mut().catalog.default_schema = collection.to_owned();
        state.execution_props_mut().query_execution_start_time = Some(time);
        // A Rust body may register tables of its own in it.
        let _ = catalog.register_schema(collection, Arc::new(MemorySchemaProvider::new()));
        Session { state, catalog, collection: collection.to_owned(), vars: self.vars.clone() }
    }

    /// Whether a data frame would have the same rows whenever its tables do.
    pub fn is_deterministic(&self, frame: &DataFrame) -> bool {
        determinism::is_deterministic(frame, &self.udfs).unwrap_or(false)
    }

    /// The same, if the user's own functions stay as they are. A plan's faults show when it runs.
    pub fn is_steady(&self, frame: &DataFrame) -> bool {
        determinism::is_deterministic(frame, &[]).unwrap_or(true)
    }

    fn template(&self) -> SessionState {
        let mut config = SessionConfig::new()
            .with_default_catalog_and_schema(CATALOG, DEFAULT_COLLECTION)
            .with_target_partitions(self.partitions);
        // Dealing batches out to several partitions would lose a plain `select`'s order.
        config.options_mut().optimizer.enable_round_robin_repartition = false;
        let builder = SessionStateBuilder::new()
            .with_optimizer_rules(semi_joins::optimizer_rules())
            .with_optimizer_rule(Arc::new(ties::SettleTies))
            .with_physical_optimizer_rule(Arc::new(execution::OrderConditions))
            .with_physical_optimizer_rule(Arc::new(execution::SeparateThresholds))
            .with_physical_optimizer_rule(Arc::new(execution::Supervise::new(&self.runtime)))
            .with_runtime_env(self.runtime.clone());
        let context = SessionContext::new_with_state(postgres::session(builder, config));
        self.udfs.iter().for_each(|udf| context.register_udf(udf.clone()));
        context.state()
    }
}

/// The tables that one body or query can see.
pub(crate) struct Session {
    state: SessionState,
    catalog: Arc<MemoryCatalogProvider>,
    collection: String,
    vars: Arc<Vars>,
}

impl Session {
    /// Makes a relation known by a name as a function wrote it, such as `shop/orders@NEW`.
    pub fn register(&self, written: &str, relation: Relation) -> Result<()> {
        let (schema, table) = written.split_once('/').unwrap_or((&self.collection, written));
        let catalog = &self.catalog;
        let relation = Arc::new(relation);
        // SQL may write it as `shop.orders` or as `"shop/orders"`.
        for (schema, table) in [(schema, table), (&self.collection, written)] {
            if catalog.schema(schema).is_none() {
                catalog.register_schema(schema, Arc::new(MemorySchemaProvider::new()))?;
            }
            if let Some(schema) = catalog.schema(schema).filter(|it| !it.table_exist(table)) {
                schema.register_table(table.to_owned(), relation.clone())?;
            }
        }
        Ok(())
    }

    /// A relation as a data frame whose columns are qualified by `name`.
    pub fn frame(&self, name: &str, relation: Relation) -> Result<DataFrame> {
        let source = provider_as_source(Arc::new(relation));
        let plan = LogicalPlanBuilder::scan(TableReference::bare(name), source, None)?.build()?;
        Ok(DataFrame::new(self.state.clone(), plan))
    }

    pub async fn query(&self, query: &Query) -> Result<DataFrame> {
        let plan = query.plan(&self.state).await?;
        // A column with no name of its own may be named for its expression.
        let has_secret = |name: &&String| self.vars.redact(name) != **name;
        if !query.bound.secrets.is_empty()
            && let Some(name) = plan.schema().fields().iter().map(|it| it.name()).find(has_secret)
        {
            let name = self.vars.redact(name);
            return Err(Error::config(format!(
                "the column `{name}` would have a secret in its name"
            ))
            .hint("give it another with `as`"));
        }
        Ok(DataFrame::new(self.state.clone(), plan))
    }

    /// A SQL condition on rows that have these columns.
    pub fn condition(
        &self,
        sql: &str,
        columns: &Schema,
        notices: &Notices,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        let (condition, names) = self.typed_condition(sql, columns, notices)?;
        let plan = || {
            // Only the simplifier gives `now()` its value.
            let simplifier = ExprSimplifier::new(
                SimplifyContext::builder()
                    .with_schema(names.clone())
                    .with_query_execution_start_time(
                        self.state.execution_props().query_execution_start_time,
                    )
                    .build(),
            );
            let condition = simplifier.simplify(simplifier.coerce(condition, &names)?)?;
            self.state.create_physical_expr(condition, &names)
        };
        plan().map_err(failure)
    }

    /// Whether a condition may turn out otherwise on the same row.
    pub fn condition_varies(&self, sql: &str, columns: &Schema, udfs: &[ScalarUDF]) -> bool {
        let typed = self.typed_condition(sql, columns, &Notices::default());
        !typed.is_ok_and(|(it, _)| matches!(determinism::varying_in(&it, udfs), Ok(None)))
    }

    fn typed_condition(
        &self,
        sql: &str,
        columns: &Schema,
        notices: &Notices,
    ) -> Result<(Expr, DFSchemaRef)> {
        let (mut expr, bound) = parse_condition(sql, &self.vars)?;
        bound.tell(notices);
        postgres::syntax::amend(&mut expr)?;
        let plan = || {
            let names = Arc::new(DFSchema::try_from(columns.arrow())?);
            let written = ExprWithAlias { expr, alias: None };
            let written = self.state.create_logical_expr_from_sql_expr(written, &names)?;
            Ok((postgres::condition(&written, columns, notices)?, names))
        };
        plan().map_err(failure)
    }

    pub fn context(&self) -> SqlSession {
        SqlSession(SessionContext::new_with_state(self.state.clone()))
    }
}

/// A condition with its parameters' values, and which those are.
pub(crate) fn parse_condition(sql: &str, vars: &Vars) -> Result<(ast::Expr, Bound)> {
    size::require_short(sql)?;
    let mut expr = postgres::syntax::parse_expression(sql)?;
    size::require_few_parts(&expr, size::MAX_PARTS)?;
    vars.bind(&mut expr).map(|bound| (expr, bound))
}

/// A data frame's columns. What its user should know of it goes to `notices`.
pub(crate) fn columns(frame: &DataFrame, notices: &Notices) -> Result<Schema> {
    postgres::columns(frame.logical_plan().clone(), notices).map_err(failure)
}

/// Starts a data frame.
pub(crate) fn execute(
    frame: DataFrame,
    notices: &Notices,
) -> BoxFuture<'_, Result<(Schema, Batches)>> {
    Box::pin(async move {
        let schema = columns(&frame, notices)?;
        Ok((schema.clone(), start(frame, schema).await?))
    })
}

/// Starts a data frame whose columns are known.
pub(crate) fn start(frame: DataFrame, columns: Schema) -> BoxFuture<'static, Result<Batches>> {
    Box::pin(async move {
        let batches = frame.execute_stream().await.map_err(failure)?.map_err(failure);
        Ok(batches.map(move |batch| columns.conform(&batch?)).boxed())
    })
}

/// For each of a data frame's columns, whether it comes from adding floats.
pub(crate) fn rounded_columns(frame: &DataFrame) -> Result<Vec<bool>> {
    Ok(rounding::columns(&frame.clone().into_optimized_plan().map_err(failure)?))
}

fn is_for_a_cluster(config: &datafusion::config::ConfigOptions) -> bool {
    config.extensions.iter().any(|(name, _)| name == "ballista")
}

/// The one known name that `name` is, or else differs from by case alone.
pub(crate) fn ignoring_case<'a>(
    name: &Name,
    known: impl IntoIterator<Item = &'a Name>,
) -> Option<&'a Name> {
    let same = |a: &str, b: &str| a.eq_ignore_ascii_case(b);
    let alike = known
        .into_iter()
        .filter(|it| same(it.bare(), name.bare()) && same(it.collection(), name.collection()));
    match alike.exactly_one() {
        Ok(only) => Some(only),
        Err(mut several) => several.find(|it| *it == name),
    }
}
