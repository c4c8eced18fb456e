//! Sets of row ids, as bytes.

use roaring::RoaringTreemap;

use crate::Result;

pub(in crate::store) fn encode_ids(ids: &RoaringTreemap) -> Result<Vec<u8>> {
    let (mut ids, mut bytes) = (ids.clone(), Vec::new());
    ids.optimize();
    ids.serialize_into(&mut bytes)?;
    Ok(bytes)
}

pub(in crate::store) fn decode_ids(bytes: &[u8]) -> Result<RoaringTreemap> {
    Ok(RoaringTreemap::deserialize_from(bytes)?)
}
