//! Notices when files have been edited.
//!
//! It reads them again and again. They are small, and that works with every editor, network share
//! and mounted volume, which the system's own notifications don't.

use std::{path::PathBuf, time::Duration};

use futures::future::join_all;

use crate::workspace::Workspace;

const PERIOD: Duration = Duration::from_millis(500);

/// Each file, with its bytes if it can be read.
type Contents = Vec<(PathBuf, Option<Vec<u8>>)>;

pub(super) struct Edits<'a> {
    workspace: &'a Workspace,
    reported: Contents,
}

impl<'a> Edits<'a> {
    pub(super) async fn of(workspace: &'a Workspace) -> Self {
        Self { reported: read(workspace).await, workspace }
    }

    /// Waits until the files have changed and then held still, so that none is half written.
    pub(super) async fn next(&mut self) {
        let mut last = self.reported.clone();
        loop {
            tokio::time::sleep(PERIOD).await;
            let found = read(self.workspace).await;
            if found == last && found != self.reported {
                self.reported = found;
                return;
            }
            last = found;
        }
    }
}

async fn read(workspace: &Workspace) -> Contents {
    let files = workspace.files();
    let bytes = join_all(files.iter().map(tokio::fs::read)).await;
    files.into_iter().zip(bytes.into_iter().map(Result::ok)).collect()
}
