//! The commands that look at sources and targets without running a cycle.

mod plan;
mod verify;

use tablecast_core::Result;
use tablecast_engine::{Engine, Selection};

pub(super) use self::{
    plan::{plan, show_plan},
    verify::{Verify, show_verdicts, verify},
};
use crate::workspace::{IfMissing, Workspace};

/// An engine that can reach all that is selected. No store is created for it.
async fn open(workspace: Workspace, selection: &Selection) -> Result<Engine> {
    let pipeline = workspace.require_functions()?.pipeline(IfMissing::Pretend).await?;
    pipeline.require_variables(selection).await?;
    Ok(pipeline.engine)
}
