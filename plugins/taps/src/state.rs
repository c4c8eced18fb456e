//! What is saved with each table: the program's state, with its secrets masked.
//!
//! A program's state is opaque, and may be one for all its streams. So each table keeps its own
//! copy, of the run that last read it, and the program is run once for each different copy with just
//! the streams that have it. A stream that is new, was rolled back or was left out is then read from
//! its own place, whatever the others have read since.

use std::{cmp::Reverse, ops::RangeInclusive, sync::LazyLock};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::settings::SecretSetting;

/// A shorter secret is only masked where it is a whole string, since it may be part of any.
const DISTINCT_BYTES: usize = 8;

/// A secret of this length is taken for one that a machine made.
const UNGUESSABLE_BYTES: usize = 20;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

static JSON_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("the pattern is valid"));

/// The state of a table that is read incrementally.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// `None` until the program has sent one.
    pub checkpoint: Option<Checkpoint>,
    /// The Singer versions that its rows may have.
    pub versions: Option<RangeInclusive<i64>>,
}

/// A state of the program, as JSON text so that no number is rounded.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Checkpoint {
    /// A whole state file.
    Shared(String),
    /// One stream's item in a state file, which stands apart from the others.
    Own(String),
}

/// Puts a mask in the place of each secret in a state, and back.
///
/// A long secret's mask is a short hash of it. Once the secret has been replaced its mask stays as
/// it is, since to fill in the new one could give that a bookmark which isn't its own. But a hash
/// would let a password be guessed, so a short secret's mask only stands for its setting, and gives
/// way to whatever that has now.
pub(crate) struct Masks(Vec<Mask>);

struct Mask {
    mask: String,
    secret: String,
}

impl Masks {
    pub fn new(secrets: &[SecretSetting]) -> Self {
        let mut masks = Vec::new();
        // Of those with one mask, the newest is the one to put back.
        for SecretSetting { path, text } in secrets.iter().rev() {
            let hashed = if text.len() < UNGUESSABLE_BYTES { path } else { text };
            let spellings = [text.clone(), utf8_percent_encode(text, RESERVED).to_string()];
            for (seed, secret) in (0..).zip(spellings) {
                let hash = xxh3_64_with_seed(hashed.as_bytes(), seed) >> 32;
                masks.push(Mask { mask: format!("[secret {hash:08x}]"), secret });
            }
        }
        Self(masks)
    }

    pub fn apply(&self, json: &str) -> String {
        // One secret may lie within another.
        let longest_first =
            self.0.iter().sorted_by_key(|it| Reverse(it.secret.len())).collect_vec();
        rewrite_strings(json, |text| {
            longest_first.iter().fold(text, |text, Mask { mask, secret }| {
                let is_distinct = text == *secret || secret.len() >= DISTINCT_BYTES;
                if is_distinct { text.replace(secret, mask) } else { text }
            })
        })
    }

    pub fn remove(&self, json: &str) -> String {
        rewrite_strings(json, |text| {
            self.0.iter().fold(text, |text, Mask { mask, secret }| text.replace(mask, secret))
        })
    }
}

/// Edits each string of a JSON text, however it is escaped.
fn rewrite_strings(json: &str, edit: impl Fn(String) -> String) -> String {
    let rewritten = |found: &Captures| match serde_json::from_str(&found[0]) {
        Ok(text) => Value::from(edit(text)).to_string(),
        Err(_) => found[0].to_owned(),
    };
    JSON_STRING.replace_all(json, rewritten).into_owned()
}
