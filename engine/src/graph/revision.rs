//! What becomes of a function's tables when SQL's rules have been revised since it last ran.
//!
//! Some of their values may be wrong. They are computed again unasked only where that can neither
//! add nor lose a row, here or downstream. Otherwise the function goes on from where it was, and
//! says once what it would take.

use tablecast_core::{
    Mode,
    internal::{Progress, Reference},
    store::Kind,
};

use super::{Graph, Input, Node, NodeId};
use crate::{Role, check::Rule, function::Work};

/// How a function whose results depend on the rules was defined before their revision.
pub(crate) struct Earlier {
    /// The hash of its definition then.
    pub definition: String,
    /// Whether running it once more only puts right what its tables hold.
    pub is_repeatable: bool,
}

/// How a function's tables stand to the present rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    /// They were made by these, or it has been edited since.
    Present,
    Earlier,
    /// As `Earlier`, and it has said so.
    Reported,
}

impl Earlier {
    /// What stands for its definition between its notice and its next run.
    pub fn reported(&self) -> String {
        format!("{}, reported", self.definition)
    }
}

impl Node {
    /// The rules that it last ran by.
    pub fn ran_by(&self, progress: &Progress) -> Rules {
        match (&self.earlier, &progress.definition) {
            (Some(earlier), Some(last)) if *last == earlier.definition => Rules::Earlier,
            (Some(earlier), Some(last)) if *last == earlier.reported() => Rules::Reported,
            _ => Rules::Present,
        }
    }
}

/// Whether the rules have a say in a function's tables, through its body or a check's condition.
pub(super) fn is_touched(graph: &Graph, node: &Node) -> bool {
    let mut checks = node.outputs.iter().flat_map(|output| graph.checks(output));
    node.computes || checks.any(|check| matches!(check.rule, Rule::Condition(_)))
}

/// Whether it is a transformer of whole tables, and a run of it makes nothing pile up anywhere.
pub(super) fn is_repeatable(graph: &Graph, id: NodeId) -> bool {
    let node = &graph.nodes[id];
    node.role == Role::Transformer
        && !node.inputs.iter().any(Input::is_incremental)
        && !graph.triggered([id].into()).into_iter().any(|id| piles_up(graph, &graph.nodes[id]))
}

/// Whether one more version of what triggers it may give it some rows a second time.
fn piles_up(graph: &Graph, node: &Node) -> bool {
    let adds = |output| {
        matches!(graph.options(output).kind, Some(Kind::Append | Kind::Ring | Kind::Blink))
    };
    match &node.work {
        Work::Deliver(delivering) => delivering.mode == Mode::Append,
        _ => {
            matches!(node.role, Role::Generator | Role::Ring)
                || node.outputs.iter().any(adds)
                || node.reads_own_output()
                || node.inputs.iter().any(|input| input.reference == Reference::New)
        }
    }
}
