//! The producer's state that each version carries, for a rollback.
//!
//! A large state changes little from run to run. So the newest version has its state whole, and an
//! older one has a patch: its own, compressed against the next one's. Versions expire oldest first,
//! so what a patch needs outlasts it.

use std::io::{Read, Write};

use zstd::stream::{read::Decoder, write::Encoder};

use super::{Catalog, Connection, Slots, Version, listing::gone, sql};
use crate::Result;

/// A state that is smaller stays whole.
const LARGE_STATE_BYTES: usize = 1024;

/// The sizes of window that zstd has, as powers of two.
const WINDOW_LOGS: (u32, u32) = (10, 30);

/// Replaces a version's state with a patch against `next`, that of the version after it.
pub(in crate::store) async fn patch_state(
    catalog: &mut Connection,
    version: &Version,
    next: &str,
) -> Result<()> {
    if next.len() < LARGE_STATE_BYTES {
        return Ok(());
    }
    let query =
        sql!("SELECT state FROM tablecast_version WHERE version_id = $1", version.id.to_string());
    let (state,): (String,) = query.one(catalog).await?;
    let mut encoder = Encoder::with_ref_prefix(Vec::new(), 0, next.as_bytes())?;
    encoder
        .window_log(((state.len() + next.len()).ilog2() + 1).clamp(WINDOW_LOGS.0, WINDOW_LOGS.1))?;
    encoder.long_distance_matching(true)?;
    encoder.include_checksum(true)?;
    encoder.set_pledged_src_size(Some(state.len() as u64))?;
    encoder.write_all(state.as_bytes())?;
    let update = sql!(
        "UPDATE tablecast_version SET state = '', state_patch = $2 WHERE version_id = $1",
        version.id.to_string(),
        encoder.finish()?,
    );
    update.run(catalog).await.map(drop)
}

impl Catalog {
    /// The producer's state as of a version.
    pub async fn slots(&self, version: &Version) -> Result<Slots> {
        let query = sql!(
            "SELECT v.state, v.state_patch FROM tablecast_version own, tablecast_version v
             WHERE own.version_id = $1 AND v.table_id = own.table_id AND v.number >= own.number
             AND v.number <= (SELECT min(number) FROM tablecast_version
                 WHERE table_id = own.table_id AND number >= own.number AND state_patch IS NULL)
             ORDER BY v.number DESC",
            version.id.to_string(),
        );
        let chain: Vec<(String, Option<Vec<u8>>)> = query.all(&mut self.read().await?).await?;
        let mut chain = chain.into_iter();
        let (mut state, _) = chain.next().ok_or_else(|| gone(version))?;
        for patch in chain.filter_map(|(_, patch)| patch) {
            let next = std::mem::take(&mut state);
            let mut decoder = Decoder::with_ref_prefix(patch.as_slice(), next.as_bytes())?;
            decoder.window_log_max(WINDOW_LOGS.1)?;
            decoder.read_to_string(&mut state)?;
        }
        Ok(serde_json::from_str(&state)?)
    }
}
