//! A field of the log, as the value that a query would give for its column.
//!
//! Signs, labels and character sets come from the catalog, so the log needs no metadata of them.
//! They hold for every row that is decoded, since a table is read again after any DDL on it.

use encoding_rs::WINDOWS_1252;
use itertools::Itertools;
use mysql_async::Value;
use tablecast_core::{Column, ColumnType};

use super::{
    fields::{Field, Format},
    input::{big, little, signed},
    json, numbers,
};
use crate::types::Native;

/// In these, a byte below 128 isn't always the ASCII character.
const UNLIKE_ASCII: [&str; 5] = ["ucs2", "utf16", "utf16le", "utf32", "swe7"];

/// What the catalog says of a column, beyond its type.
#[derive(Debug)]
pub(super) struct Stored {
    /// Its place in a row.
    pub at: usize,
    pub charset: Option<String>,
    /// A virtual column's value in the log is the writer's, and may depend on its session.
    pub is_virtual: bool,
}

/// One column that is read.
pub(super) struct LoggedColumn {
    pub at: usize,
    /// `None` if only the server can give its values.
    native: Option<Native>,
    text: Text,
}

#[derive(Clone, Copy)]
enum Text {
    /// Bytes, or UTF-8.
    Verbatim,
    /// The server's `latin1` is Windows's.
    Latin1,
    /// Only its ASCII is known.
    Other,
    Unknown,
}

impl LoggedColumn {
    pub fn new(column: &Column, stored: &Stored) -> Self {
        let text = match stored.charset.as_deref() {
            None | Some("binary" | "utf8" | "utf8mb3" | "utf8mb4") => Text::Verbatim,
            Some("latin1") => Text::Latin1,
            Some(charset) if UNLIKE_ASCII.contains(&charset) => Text::Unknown,
            Some(_) => Text::Other,
        };
        let is_decoded = !stored.is_virtual && *column.ty() != ColumnType::Opaque;
        Self { at: stored.at, native: Native::of(column).filter(|_| is_decoded), text }
    }

    /// `None` if the value must be fetched.
    pub fn value(&self, format: Format, field: Field<'_>) -> Option<Value> {
        let native = self.native.as_ref()?;
        let bytes = match field {
            Field::Bytes(bytes) => bytes,
            Field::Null => return Some(Value::NULL),
            Field::Absent | Field::Differences => return None,
        };
        Some(match format {
            Format::Integer(_) if native.unsigned => Value::UInt(little(bytes)),
            Format::Integer(_) => Value::Int(signed(bytes)),
            Format::Bit(_) => Value::UInt(big(bytes)),
            Format::Float => Value::Float(f32::from_le_bytes(bytes.try_into().ok()?)),
            Format::Double => Value::Double(f64::from_le_bytes(bytes.try_into().ok()?)),
            Format::Decimal { precision, scale } => {
                Value::Bytes(numbers::decimal(bytes, precision, scale)?)
            }
            // MariaDB still has a `year(2)`.
            Format::Year if native.bounds == [2] => return None,
            Format::Year => {
                Value::UInt(Some(little(bytes)).filter(|&it| it > 0).map_or(0, |it| it + 1900))
            }
            Format::Date => numbers::date(little(bytes))?,
            Format::Time(_) => numbers::time(bytes)?,
            Format::DateTime(_) => numbers::date_time(bytes)?,
            Format::Timestamp(_) => numbers::timestamp(bytes)?,
            Format::Enum(_) => {
                let number = usize::try_from(little(bytes)).ok()?.checked_sub(1)?;
                native.labels.get(number)?.as_str().into()
            }
            Format::Set(_) => set(native, little(bytes))?.into(),
            Format::Json(_) => Value::Bytes(json::text(bytes)?),
            Format::Bytes(_) => Value::Bytes(self.bytes(native, bytes)?),
            Format::Compressed(_) => return None,
        })
    }

    /// The log leaves out the zeros at the end of a value of fixed length.
    fn bytes(&self, native: &Native, bytes: &[u8]) -> Option<Vec<u8>> {
        let padded = |length: usize| bytes.iter().copied().pad_using(length, |_| 0).collect_vec();
        match (&*native.word, self.text) {
            ("binary", _) => Some(padded(native.bound(0) as usize)),
            ("uuid", _) => {
                let digits = hex::encode(padded(16));
                let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
                Some(groups.join("-").into_bytes())
            }
            (_, Text::Verbatim) => Some(bytes.to_vec()),
            (_, Text::Latin1) => {
                Some(WINDOWS_1252.decode_without_bom_handling(bytes).0.as_bytes().to_vec())
            }
            (_, Text::Other) => bytes.is_ascii().then(|| bytes.to_vec()),
            (_, Text::Unknown) => None,
        }
    }
}

/// Whether an empty label gets its comma depends on the server.
fn set(native: &Native, bits: u64) -> Option<String> {
    let chosen = (0..64).filter(|at| bits >> at & 1 == 1);
    let labels = chosen.map(|at| native.labels.get(at).filter(|label| !label.is_empty()));
    Some(labels.collect::<Option<Vec<_>>>()?.into_iter().join(","))
}
