//! Looks at a publisher's source again and again, to tell when it has finished changing.

use futures::{StreamExt, stream::BoxStream};
use tablecast_core::Error;

use crate::{Engine, Event, function::Work, graph::NodeId};

/// After each look, the source's signature if it is what the look before found.
type Looks<'a> = BoxStream<'a, (NodeId, Option<String>)>;

/// The looks at a function's source, if it has one that is watched.
pub(super) fn settled(engine: &Engine, id: NodeId) -> Option<Looks<'_>> {
    let (node, clock) = (&engine.graph.nodes[id], engine.store.clock());
    let (Work::Publish(publishing), Some(period)) = (&node.work, node.watch) else { return None };
    if node.log().is_some() {
        return None;
    }
    let looks = async_stream::stream! {
        let mut last = None;
        loop {
            let next = clock.now() + period;
            let found = publishing.source.signature().await.and_then(|signature| {
                signature.ok_or_else(|| {
                    Error::config("its source can't be watched").hint("use `every` or `cron`")
                })
            });
            let is_same = last.replace(found.clone()).as_ref() == Some(&found);
            if let (Err(error), false) = (&found, is_same) {
                engine.emit(&Event::Warning(error.clone().function(&node.name)));
            }
            // A slow look is followed by a pause too, or a file would need no time to hold still.
            let next = next.max(clock.now() + period / 2);
            yield (id, found.ok().filter(|_| is_same));
            clock.sleep_until(next).await;
        }
    };
    Some(looks.boxed())
}
