//! Plans a data frame for a cluster, sends it, and waits for its files.

use std::sync::Arc;

use ballista_core::{execution_plans::execute_physical_plan, extension::SessionConfigExt};
use datafusion::{physical_plan::ExecutionPlan, prelude::DataFrame};
use datafusion_proto::protobuf::PhysicalPlanNode;
use tablecast_core::{
    Error, Result,
    internal::{WriteSpec, WrittenFile},
};
use uuid::Uuid;

use super::{
    codec::{Codec, MESSAGE_BYTES, unsealed, unsendable},
    slips,
    write::{Write, Written},
};
use crate::{cluster::Cluster, sql};

impl Cluster {
    /// Has the executors compute a frame and write it. The files come back in the rows' order.
    pub async fn write(&self, frame: DataFrame, spec: WriteSpec) -> Result<Vec<WrittenFile>> {
        let (mut state, plan) = frame.into_parts();
        let config = (state.config().clone().upgrade_for_ballista())
            .with_target_partitions(self.partitions.get().into())
            .with_repartition_file_scans(false)
            .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize);
        *state.config_mut() = config.clone();
        let rows = state.create_physical_plan(&plan).await.map_err(sql::failure)?;
        let plan: Arc<dyn ExecutionPlan> = Arc::new(Write::of(spec, rows)?);

        let run = async {
            let (url, session) = (format!("http://{self}"), Uuid::new_v4().to_string());
            let (settings, codec) = (config.ballista_config(), Codec::default());
            let job = execute_physical_plan::<PhysicalPlanNode>(
                url, &settings, plan, &codec, session, config,
            );
            slips::read::<Written>(job.await?).await
        };
        let mut written = run.await.map_err(|error| self.explain(error.message()))?;
        written.sort_by_key(|it| it.place);
        Ok(written.into_iter().flat_map(|it| it.files).collect())
    }

    /// Ballista's errors reach its client as text alone.
    fn explain(&self, text: &str) -> Error {
        let after = |words| text.split_once(words).map(|(_, rest)| rest.trim());
        if let Some(ours) = unsealed(text) {
            ours
        } else if let Some(cause) = after("failed to serialize physical plan:") {
            unsendable(cause.lines().next().unwrap_or_default())
        } else if let Some(cause) = after("runtime execution error:") {
            Error::data(format!("the query failed on an executor: {cause}"))
        } else if text.contains("ConnectError") {
            Error::transient(format!("can't reach the cluster at `{self}`"))
                .hint("start it with `cluster scheduler` and `cluster executor`")
        } else {
            let cause = after("Execution error:").unwrap_or(text);
            Error::transient(format!("the cluster at `{self}` failed: {cause}"))
        }
    }
}
