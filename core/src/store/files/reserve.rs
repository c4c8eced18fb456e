//! Room that a store keeps on its disk, so that it can still be opened and cleaned when that is full.

use super::Files;

/// Enough for SQLite's log of a large expiry.
const RESERVE_BYTES: usize = 1 << 20;

impl Files {
    /// Takes as much of that room as there is. With less, the write that follows says why.
    pub fn keep_reserve(&self) {
        let path = self.scratch.join("reserve");
        if self.local.is_some() && !path.metadata().is_ok_and(|it| it.len() >= RESERVE_BYTES as u64)
        {
            let _ = fs_err::write(path, vec![0xff; RESERVE_BYTES]);
        }
    }

    /// Gives it up until the next write, and says whether there was any.
    pub fn release_reserve(&self) -> bool {
        fs_err::remove_file(self.scratch.join("reserve")).is_ok()
    }
}
