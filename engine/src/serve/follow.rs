//! Wakes a publisher whenever its source's log has something new.

use std::{convert::Infallible, time::Duration};

use futures::StreamExt;
use tablecast_core::{Error, Result};
use tokio::sync::mpsc;

use super::STORE_REST;
use crate::{Engine, Event, graph::NodeId};

/// Sends a publisher's id at once, and then for its log's news, at most once in each period.
pub(super) async fn follow(
    engine: Engine,
    id: NodeId,
    period: Duration,
    wakes: mpsc::Sender<NodeId>,
) -> Infallible {
    let clock = engine.store.clock();
    loop {
        let Err(error) = while_held(&engine, id, period, &wakes).await;
        engine.emit(&Event::Warning(error.function(&engine.graph.nodes[id].name)));
        clock.sleep_until(clock.now() + STORE_REST).await;
    }
}

/// A log has room for one follower. So of a store's workers, one follows and the others stand by.
async fn while_held(
    engine: &Engine,
    id: NodeId,
    period: Duration,
    wakes: &mpsc::Sender<NodeId>,
) -> Result<Infallible> {
    let (node, clock) = (&engine.graph.nodes[id], engine.store.clock());
    let _hold = engine.store.hold_log(&node.name).await?;
    let mut news = node.log().ok_or_else(|| Error::bug("its source has no log"))?.follow();
    loop {
        let now = clock.now();
        engine.activity.lags.woken(&node.name, now);
        wakes.send(id).await?;
        clock.sleep_until(now + period).await;
        news.next().await.ok_or_else(|| Error::transient("its log has stopped giving news"))?;
        engine.store.confirm_log(&node.name).await?;
    }
}
