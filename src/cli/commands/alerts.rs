//! The project's webhook, for one cycle.

use tablecast_engine::Engine;
use tablecast_server::{Monitor, Webhook};

use crate::{cli::report, workspace::Workspace};

/// Tells the webhook, if there is one, of some work. One that can't be told doesn't stop the work.
pub(super) async fn during<T>(
    workspace: &Workspace,
    engine: &Engine,
    monitor: &Monitor,
    work: impl Future<Output = T>,
) -> T {
    let webhook = match workspace.server_options().map(|options| options.webhook) {
        _ if engine.store().is_fork() => return work.await,
        Ok(None) => return work.await,
        Ok(Some(url)) => Webhook::new(&url, engine, monitor).await,
        Err(error) => Err(error),
    };
    match webhook {
        Ok(webhook) => webhook.during(engine, work).await,
        Err(error) => {
            report::warning(&error.context("no alert will be sent"));
            work.await
        }
    }
}
