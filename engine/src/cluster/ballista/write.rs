//! The plan node by which each task writes its share of a result as files of the store.

use std::{fmt, sync::Arc};

use datafusion::{
    common::tree_node::TreeNodeRecursion,
    error::Result as FusionResult,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::PhysicalExpr,
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties,
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{StreamExt, TryStreamExt, channel::oneshot, stream};
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Error, Result,
    internal::{WriteSpec, WrittenFile},
};

use super::{
    codec::{Site, sealed},
    slips,
};
use crate::sql::plan_properties;

/// What one task wrote.
#[derive(Serialize, Deserialize)]
pub(super) struct Written {
    /// Its place among the result's partitions. Ballista may add some to a join, which has no order.
    pub place: Option<usize>,
    pub files: Vec<WrittenFile>,
}

/// Its one row for each partition of `rows` is what that task has [`Written`].
#[derive(Debug)]
pub(super) struct Write {
    pub spec: WriteSpec,
    rows: Arc<dyn ExecutionPlan>,
    /// Ballista numbers each task's partitions from 0, so a task is told their true places.
    places: Arc<dyn ExecutionPlan>,
    site: Site,
    properties: Arc<PlanProperties>,
}

impl Write {
    pub fn of(spec: WriteSpec, rows: Arc<dyn ExecutionPlan>) -> Result<Self> {
        let places = slips::leaf(0..partitions(&rows))?;
        Ok(Self::new(spec, [rows, places], Site::default()))
    }

    pub fn new(spec: WriteSpec, [rows, places]: [Arc<dyn ExecutionPlan>; 2], site: Site) -> Self {
        let properties = plan_properties(slips::schema(), partitions(&rows));
        Self { spec, rows, places, site, properties }
    }
}

fn partitions(plan: &Arc<dyn ExecutionPlan>) -> usize {
    plan.properties().partitioning.partition_count()
}

impl DisplayAs for Write {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Write {
    fn name(&self) -> &str {
        "StoreWrite"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.rows, &self.places]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> FusionResult<TreeNodeRecursion>,
    ) -> FusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> FusionResult<Arc<dyn ExecutionPlan>> {
        let children = [children[0].clone(), children[1].clone()];
        Ok(Arc::new(Self::new(self.spec.clone(), children, self.site.clone())))
    }

    fn execute(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> FusionResult<SendableRecordBatchStream> {
        let has_place = task < partitions(&self.places);
        let place = has_place.then(|| self.places.execute(task, context.clone())).transpose()?;
        let (spec, site) = (self.spec.clone(), self.site.clone());

        // Ballista must get its own errors back as they were, to know which work to repeat.
        let (fail, mut failure) = oneshot::channel();
        let mut fail = Some(fail);
        let rows = self.rows.execute(task, context)?.map_err(move |error| {
            fail.take().map(|fail| fail.send(error));
            Error::data("the query failed")
        });
        let write = async move {
            let files = site.remote_files()?.write(&spec, rows.boxed()).await?;
            site.report(format_args!(
                "wrote {} row(s)",
                files.iter().map(WrittenFile::rows).sum::<u64>()
            ));
            let place = match place {
                Some(place) => slips::read(place).await?.pop(),
                None => None,
            };
            slips::batch(&Written { place, files })
        };
        let written = stream::once(write).map_err(move |error| {
            failure.try_recv().ok().flatten().unwrap_or_else(|| sealed(error))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), written)))
    }
}
