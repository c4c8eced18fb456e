//! `serve`: keeps an engine and its HTTP server running, and swaps the engine when the
//! project changes.

mod edits;
#[cfg(feature = "server")]
mod http;

use std::{future, io, pin::pin, time::Duration};

use clap::Args;
use tablecast_core::Result;
use tablecast_engine::Engine;
use tokio::{
    sync::watch,
    task::{JoinError, JoinSet},
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::edits::Edits;
use crate::{
    App,
    cli::{
        Exit,
        json_log::Level,
        log::{self, Log},
        report::count,
    },
    workspace::{IfMissing, Pipeline, Workspace},
};

/// How long the runs in progress get to end. Docker kills a process ten seconds after SIGTERM.
pub(super) const GRACE: Duration = Duration::from_secs(8);

#[derive(Args)]
pub(in crate::cli) struct Serve {
    #[cfg(feature = "server")]
    #[command(flatten)]
    http: http::Http,
}

impl Serve {
    pub(super) async fn execute(self, mut app: App) -> Result<Exit> {
        let mut stop = pin!(stop_signal()?);
        let log = Log::default();
        app.settings = app.settings.on_event(move |event| log.show(event));
        #[cfg(feature = "server")]
        let monitor = {
            let monitor = tablecast_server::Monitor::new(log::warning);
            app.settings = app.settings.on_event(monitor.listener());
            monitor
        };
        let workspace = Workspace::load(app)?.require_functions()?;
        let mut edits = Edits::of(&workspace).await;
        let engine = workspace.pipeline(IfMissing::Create).await?.complete()?;
        let (store, latest) = (engine.store().clone(), watch::Sender::new(engine.clone()));

        let (mut tasks, stopping) = (JoinSet::new(), CancellationToken::new());
        #[cfg(feature = "server")]
        {
            let server = self.http.bind(&workspace, latest.subscribe(), monitor.clone()).await?;
            tasks.spawn(server.run(stopping.clone().cancelled_owned()));
        }
        let mut current = start(engine, &mut tasks).await?;
        loop {
            tokio::select! {
                () = &mut stop => break,
                failed = first_failure(&mut tasks) => std::panic::resume_unwind(failed.into_panic()),
                () = edits.next() => {}
            }
            let reloaded = workspace.reload(store.clone()).await.and_then(Pipeline::complete);
            #[cfg(feature = "server")]
            monitor.set_project_error(reloaded.as_ref().err().cloned());
            match reloaded {
                // The old engine ends its runs meanwhile, and no function runs in both at once.
                Ok(engine) => {
                    let engine = engine.replacing(&latest.borrow());
                    latest.send_replace(engine.clone());
                    current = start(engine, &mut tasks).await?;
                }
                Err(error) => log::trouble(Level::Error, "the project was not reloaded", &error),
            }
        }

        drop(current);
        stopping.cancel();
        if timeout(GRACE, tasks.join_all()).await.is_err() {
            log::line("left the runs in progress, which start again next time");
        }
        store.close().await;
        log::line("stopped");
        Ok(Exit::Done)
    }
}

/// Serves until the guard is dropped.
async fn start(engine: Engine, tasks: &mut JoinSet<()>) -> Result<DropGuard> {
    let functions = engine.graph().await?.len() as u64;
    log::line(format_args!("serving {}", count(functions, "function")));
    for warning in super::leftovers::warnings(&engine).await? {
        log::warning(&warning);
    }
    let stop = CancellationToken::new();
    let stopped = stop.clone().cancelled_owned();
    tasks.spawn(async move { engine.serve(stopped).await });
    Ok(stop.drop_guard())
}

/// Waits for a task to panic. Others end well meanwhile, as each engine does that is replaced.
async fn first_failure(tasks: &mut JoinSet<()>) -> JoinError {
    while let Some(ended) = tasks.join_next().await {
        if let Err(error) = ended {
            return error;
        }
    }
    future::pending().await
}

/// Listens from now on for SIGTERM and Ctrl-C.
#[cfg(unix)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = int.recv() => {}
        }
    })
}

/// Listens from now on for Ctrl-C.
#[cfg(windows)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = ctrl_c.recv().await })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_seen_after_a_task_has_ended_well() {
        let mut tasks = JoinSet::new();
        tasks.spawn(async {});
        tasks.spawn(async { panic!("the second engine") });
        let payload = first_failure(&mut tasks).await.into_panic();
        assert_eq!(payload.downcast_ref::<&str>(), Some(&"the second engine"));
    }
}
