//! `cluster`: the two kinds of process that make a Ballista cluster.

use std::net::SocketAddr;

use clap::Subcommand;
use tablecast_core::Result;

use crate::{App, cli::Exit};

#[derive(Subcommand)]
pub(in crate::cli) enum ClusterCommand {
    /// Split queries into tasks, and hand those to executors
    Scheduler {
        /// The address to listen on. Whoever reaches it can read and write the store's files
        #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50050")]
        listen: SocketAddr,
    },
    /// Run tasks, on the files of this project's store
    Executor {
        /// The scheduler
        #[arg(long, value_name = "URL", default_value = "ballista://127.0.0.1:50050")]
        scheduler: String,
        /// The address at which it serves what its tasks have made
        #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50051")]
        listen: SocketAddr,
        /// The port on which it takes tasks [default: the one after that of --listen]
        #[arg(long, value_name = "PORT")]
        task_port: Option<u16>,
        /// The name by which the others reach it [default: the address that it connects from]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
        /// How many tasks it runs at once [default: one for each core]
        #[arg(long, value_name = "N")]
        cores: Option<std::num::NonZeroUsize>,
    },
}

#[cfg(not(feature = "ballista"))]
impl ClusterCommand {
    pub(super) async fn execute(self, _: App) -> Result<Exit> {
        Err(tablecast_engine::internal::not_built())
    }
}

#[cfg(feature = "ballista")]
impl ClusterCommand {
    pub(super) async fn execute(self, app: App) -> Result<Exit> {
        use tablecast_core::Error;
        use tablecast_engine::internal::{Executor, Scheduler};

        use crate::{cli::log, workspace::Workspace};

        // A program that has a logger of its own keeps it.
        if ::log::set_logger(&Warnings).is_ok() {
            ::log::set_max_level(::log::LevelFilter::Warn);
        }
        let settings = app.settings.clone();
        match self {
            Self::Scheduler { listen } => {
                let listener = tokio::net::TcpListener::bind(listen).await;
                let listener = listener
                    .map_err(|it| Error::config(it).context(format!("can't listen on {listen}")))?;
                log::line(format_args!("scheduling at ballista://{}", listener.local_addr()?));
                Scheduler::run(listener, &settings).await?;
            }
            Self::Executor { scheduler, listen, task_port, advertise, cores } => {
                let workspace = Workspace::load(app)?;
                let remote_files = workspace.remote_files().await?;
                // Not the system's folder for temporary files, which may be in memory.
                let scratch = workspace.usual_store().join(format!("executor-{}", listen.port()));
                fs_err::create_dir_all(&scratch)?;
                let executor = Executor {
                    scheduler: &scheduler,
                    listen,
                    task_port: task_port.unwrap_or(listen.port().wrapping_add(1)),
                    advertise,
                    cores: cores.map_or(0, Into::into),
                    scratch: &scratch,
                    remote_files,
                };
                executor.run(&settings, |work| log::line(work)).await?;
                fs_err::remove_dir_all(scratch)?;
            }
        }
        Ok(Exit::Done)
    }
}

/// Passes on Ballista's own warnings, such as that an executor was lost.
#[cfg(feature = "ballista")]
struct Warnings;

#[cfg(feature = "ballista")]
impl log::Log for Warnings {
    fn enabled(&self, about: &log::Metadata<'_>) -> bool {
        about.target().starts_with("ballista")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            crate::cli::log::warning(&tablecast_core::Error::transient(record.args()));
        }
    }

    fn flush(&self) {}
}
