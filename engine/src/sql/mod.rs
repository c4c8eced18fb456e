//! SQL and data frames over stored tables, on DataFusion.

mod arithmetic;
mod confined;
mod dialect;
mod execution;
mod lineage;
mod postgres;
mod query;
mod relation;
mod size;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use chrono::{DateTime, Utc};
use datafusion::{
    arrow::error::ArrowError::ArithmeticOverflow,
    catalog::{
        CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
        MemorySchemaProvider,
    },
    common::{DFSchema, TableReference},
    datasource::provider_as_source,
    error::DataFusionError,
    execution::{
        SessionState, SessionStateBuilder,
        memory_pool::FairSpillPool,
        runtime_env::{RuntimeEnv, RuntimeEnvBuilder},
    },
    logical_expr::{LogicalPlanBuilder, ScalarUDF, simplify::SimplifyContext},
    optimizer::simplify_expressions::ExprSimplifier,
    physical_expr::PhysicalExpr,
    prelude::{DataFrame, SessionConfig, SessionContext},
};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use tablecast_core::{Batches, DEFAULT_COLLECTION, Error, ErrorKind, Name, Result, Schema};

#[cfg(feature = "ballista")]
pub(crate) use arithmetic::checked_function;
#[cfg(feature = "ballista")]
pub(crate) use postgres::subqueries::functions as subquery_functions;
pub(crate) use query::Query;
pub(crate) use relation::Relation;
#[cfg(feature = "ballista")]
pub(crate) use relation::{Op, plan_properties, row_count};

const CATALOG: &str = "tablecast";

/// What all of an engine's sessions share: one memory pool, and the SQL functions.
pub(crate) struct Sql {
    runtime: Arc<RuntimeEnv>,
    udfs: Vec<ScalarUDF>,
    /// How many tasks a plan is spread over. 0 is one for each core.
    partitions: usize,
    /// Built when it is first needed, since a plain sync never is.
    template: OnceLock<SessionState>,
}

impl Sql {
    pub fn new(memory_limit: usize, scratch: &Path, udfs: Vec<ScalarUDF>) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(memory_limit)))
            .with_temp_file_path(scratch)
            .build_arc()?;
        Ok(Self { runtime, udfs, partitions: 0, template: OnceLock::new() })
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
        Session { state, catalog, collection: collection.to_owned() }
    }

    fn template(&self) -> SessionState {
        let mut config = SessionConfig::new()
            .with_default_catalog_and_schema(CATALOG, DEFAULT_COLLECTION)
            .with_target_partitions(self.partitions);
        let options = config.options_mut();
        options.sql_parser.parse_float_as_decimal = true;
        options.sql_parser.enable_ident_normalization = false;
        options.sql_parser.map_string_types_to_utf8view = false;
        // Dealing batches out to several partitions would lose a plain `select`'s order.
        options.optimizer.enable_round_robin_repartition = false;
        let builder = SessionStateBuilder::new()
            .with_config(config)
            .with_default_features()
            .with_analyzer_rule(arithmetic::rule())
            .with_analyzer_rule(Arc::new(postgres::subqueries::Decorrelate))
            .with_physical_optimizer_rule(Arc::new(execution::OrderConditions))
            .with_physical_optimizer_rule(Arc::new(execution::Supervise::new(&self.runtime)))
            .with_runtime_env(self.runtime.clone());
        let context = SessionContext::new_with_state(builder.build());
        self.udfs.iter().for_each(|udf| context.register_udf(udf.clone()));
        context.state()
    }
}

/// The tables that one body or query can see.
pub(crate) struct Session {
    state: SessionState,
    catalog: Arc<MemoryCatalogProvider>,
    collection: String,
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
        Ok(DataFrame::new(self.state.clone(), query.plan(&self.state).await.map_err(failure)?))
    }

    /// A SQL condition on rows that have these columns.
    pub fn condition(&self, sql: &str, columns: &Schema) -> Result<Arc<dyn PhysicalExpr>> {
        size::require_short(sql)?;
        let dialect = self.state.config_options().sql_parser.dialect;
        let parsed = self.state.sql_to_expr_with_alias(sql, &dialect).map_err(failure)?;
        size::require_few_parts(&parsed.expr, size::MAX_PARTS)?;
        let plan = || {
            let columns = Arc::new(DFSchema::try_from(columns.arrow())?);
            // Only the simplifier gives `now()` its value.
            let simplifier = ExprSimplifier::new(
                SimplifyContext::builder()
                    .with_schema(columns.clone())
                    .with_query_execution_start_time(
                        self.state.execution_props().query_execution_start_time,
                    )
                    .build(),
            );
            let condition = self.state.create_logical_expr_from_sql_expr(parsed, &columns)?;
            let condition = arithmetic::checked(simplifier.coerce(condition, &columns)?, &columns)?;
            let condition = simplifier.simplify(condition)?;
            self.state.create_physical_expr(condition, &columns)
        };
        plan().map_err(failure)
    }

    pub fn context(&self) -> SessionContext {
        SessionContext::new_with_state(self.state.clone())
    }
}

/// A data frame's columns, which keep the logical types of those that they pass on.
pub(crate) fn columns(frame: &DataFrame) -> Result<Schema> {
    // Until it is analyzed, a `case` or a `union` has the type of its first branch.
    let (state, plan) = frame.clone().into_parts();
    let analyzed = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| ());
    lineage::schema(&analyzed.map_err(failure)?)
}

/// Starts a data frame.
pub(crate) fn execute(frame: DataFrame) -> BoxFuture<'static, Result<(Schema, Batches)>> {
    Box::pin(async move {
        let schema = columns(&frame)?;
        let batches = frame.execute_stream().await.map_err(failure)?.map_err(failure);
        let columns = schema.clone();
        Ok((schema, batches.map(move |batch| columns.conform(&batch?)).boxed()))
    })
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

pub(crate) fn failure(error: DataFusionError) -> Error {
    use DataFusionError::{ArrowError, NotImplemented, Plan, ResourcesExhausted, SQL, SchemaError};
    match error.find_root() {
        ResourcesExhausted(_) => Error::config("the query needs more memory than its limit")
            .hint("raise the memory limit, or join and group by fewer rows at once"),
        SQL(cause, _) => Error::config(cause.to_string()),
        root @ (Plan(_) | SchemaError(..) | NotImplemented(_)) => {
            Error::new(ErrorKind::Config, root.strip_backtrace())
        }
        ArrowError(cause, _) if let ArithmeticOverflow(what) = &**cause => {
            let operation = what.trim_start_matches("Overflow happened on: ");
            Error::data(format!("a result doesn't fit its type: {operation}"))
                .hint("cast an operand to a wider type, such as `bigint` or `decimal(38, 0)`")
        }
        _ => error.into(),
    }
}
