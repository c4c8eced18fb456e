//! Puts a task's failure into our words on the executor, since Ballista passes on only its `Debug` text.

use std::{error::Error as StdError, fmt, sync::Arc};

use async_trait::async_trait;
use ballista_core::{
    JobId,
    error::BallistaError,
    serde::protobuf::{
        FailedTask, RuntimeStatsReport, ShuffleWritePartition, TaskColumnStats, WindowStateReport,
        failed_task::FailedReason,
    },
};
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use datafusion::{
    error::{DataFusionError, Result},
    execution::TaskContext,
    physical_plan::{ExecutionPlan, metrics::MetricsSet},
    prelude::SessionConfig,
};

use super::{
    codec::{sealed, unsealed},
    envelope,
};
use crate::sql;

/// Ballista's own engine, or one of its stages, with failures explained.
#[derive(Debug, Default)]
pub(super) struct Explaining<T = DefaultExecutionEngine>(T);

impl ExecutionEngine for Explaining {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        if let Some(error) = envelope::failure(&*plan) {
            return Err(sealed(error));
        }
        let stage =
            self.0.create_query_stage_exec(job, stage, task, partitions, plan, folder, config);
        Ok(Arc::new(Explaining(stage?)))
    }
}

#[async_trait]
impl QueryStageExecutor for Explaining<Arc<dyn QueryStageExecutor>> {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        self.0.execute_query_stage(task, context).await.map_err(|error| explained(error.into()))
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.0.collect_plan_metrics()
    }

    fn collect_runtime_stats_reports(&self) -> Vec<RuntimeStatsReport> {
        self.0.collect_runtime_stats_reports()
    }

    fn collect_window_state_reports(&self) -> Result<Vec<WindowStateReport>> {
        self.0.collect_window_state_reports()
    }

    fn collect_column_stats(&self) -> Vec<TaskColumnStats> {
        self.0.collect_column_stats()
    }
}

impl<T: fmt::Display> fmt::Display for Explaining<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Ballista must get back as they were the errors by which it knows what work to repeat.
fn explained(error: Arc<DataFusionError>) -> DataFusionError {
    let shared = || DataFusionError::Shared(error.clone());
    let FailedTask { failed_reason, error: text, .. } = BallistaError::from(shared()).into();
    if !matches!(failed_reason, Some(FailedReason::ExecutionError(_))) || unsealed(&text).is_some()
    {
        return shared();
    }
    let cause = Cause(error.clone());
    let of_arrow = cause.inner().downcast_ref().and_then(sql::arrow_failure);
    sealed(of_arrow.unwrap_or_else(|| sql::failure(DataFusionError::External(cause.into()))))
}

/// An error whose source is found within Ballista's, which names none.
#[derive(Debug)]
struct Cause(Arc<DataFusionError>);

impl Cause {
    fn inner(&self) -> &(dyn StdError + 'static) {
        let mut error = self.0.find_root();
        while let DataFusionError::External(external) = error {
            match external.downcast_ref() {
                Some(BallistaError::DataFusionError(inner)) => error = inner.find_root(),
                Some(BallistaError::ArrowError(inner)) => return &**inner,
                _ => break,
            }
        }
        error
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.inner(), f)
    }
}

impl StdError for Cause {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.inner())
    }
}
