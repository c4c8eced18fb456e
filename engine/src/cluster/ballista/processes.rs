//! Ballista's scheduler and executor, set up to know our plan nodes.

use std::{fmt, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::{
    cluster::BallistaCluster, config::SchedulerConfig, metrics::default_metrics_collector,
    scheduler_process::start_grpc_service_with_listener, scheduler_server::SchedulerServer,
};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tablecast_core::{Error, Result, internal::RemoteFiles};
use tokio::net::TcpListener;

use super::{
    codec::{Codec, MESSAGE_BYTES, Site},
    envelope::Launcher,
    failures::Explaining,
};
use crate::{Settings, cluster::Cluster};

/// How often an executor says that it lives, and after how long a silence its work is repeated.
const HEARTBEAT_SECONDS: u64 = 2;
const SILENCE_SECONDS: u64 = 15;

/// The process that splits queries into tasks, and hands those to executors.
pub struct Scheduler;

impl Scheduler {
    /// Serves until it is dropped.
    pub async fn run(listener: TcpListener, settings: &Settings) -> Result<()> {
        let address = listener.local_addr()?;
        let codec = Arc::new(Codec { udfs: settings.udfs.clone(), ..Codec::default() });
        let config = SchedulerConfig {
            bind_port: address.port(),
            executor_timeout_seconds: SILENCE_SECONDS,
            expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
            no_executors_grace_period_seconds: SILENCE_SECONDS,
            grpc_server_max_decoding_message_size: MESSAGE_BYTES,
            grpc_server_max_encoding_message_size: MESSAGE_BYTES,
            grpc_client_max_message_size: MESSAGE_BYTES,
            override_physical_codec: Some(codec.clone()),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let mut scheduler =
            SchedulerServer::<LogicalPlanNode, PhysicalPlanNode>::new_with_task_launcher(
                config.scheduler_endpoint(),
                cluster,
                BallistaCodec::new(Arc::new(BallistaLogicalExtensionCodec::default()), codec),
                Arc::new(config.clone()),
                default_metrics_collector()?,
                Arc::new(Launcher { scheduler: config.scheduler_endpoint() }),
            );
        scheduler.init().await?;
        Ok(start_grpc_service_with_listener(listener, scheduler).await?)
    }
}

/// A process that runs tasks.
pub struct Executor<'a> {
    /// The scheduler's URL.
    pub scheduler: &'a str,
    /// Where it serves what its tasks have made.
    pub listen: SocketAddr,
    /// The port on which it takes tasks.
    pub task_port: u16,
    /// The name by which the others reach it, if that isn't the address that it connects from.
    pub advertise: Option<String>,
    /// How many tasks it runs at once. 0 is one for each core.
    pub cores: usize,
    /// A folder of its own, for what passes between tasks.
    pub scratch: &'a Path,
    /// The store's files.
    pub remote_files: RemoteFiles,
}

impl Executor<'_> {
    /// Works until SIGTERM or Ctrl-C, and tells `report` of what each task has read or written.
    pub async fn run(
        self,
        settings: &Settings,
        report: impl Fn(fmt::Arguments<'_>) + Send + Sync + 'static,
    ) -> Result<()> {
        let Cluster { host, port, .. } = Cluster::parse(self.scheduler)?;
        let (report, address) = (Arc::new(report), self.remote_files.address().to_owned());
        let site = Site::executor(self.remote_files, report.clone());
        let codec = Codec { site, udfs: settings.udfs.clone(), ..Codec::default() };
        let config = ExecutorProcessConfig {
            // Ballista adds the port to this, so an IPv6 address needs its brackets.
            bind_host: self.listen.to_string().rsplit_once(':').unwrap_or_default().0.to_owned(),
            port: self.listen.port(),
            grpc_port: self.task_port,
            external_host: self.advertise,
            scheduler_host: host,
            scheduler_port: port,
            vcores: self.cores,
            work_dir: Some(self.scratch.display().to_string()),
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            grpc_max_decoding_message_size: MESSAGE_BYTES,
            grpc_max_encoding_message_size: MESSAGE_BYTES,
            override_physical_codec: Some(Arc::new(codec)),
            override_execution_engine: Some(Arc::new(<Explaining>::default())),
            ..ExecutorProcessConfig::default()
        };
        let health = config.health.clone();
        let announce = async {
            while !health.is_ready() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            report(format_args!("taking tasks, on the files at {address}"));
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = start_executor_process(Arc::new(config)) => ended,
            never = announce => never,
        };
        match ended {
            Ok(()) if health.is_ready() => Ok(()),
            Ok(()) => Err(Error::transient("the executor has lost its scheduler, or its ports")),
            Err(error) => Err(Error::transient(error).context("the executor has stopped")),
        }
    }
}
