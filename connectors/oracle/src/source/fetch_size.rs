//! How many rows to ask for at a time, so that a reply has about a given number of bytes.
//!
//! A server before version 23 doesn't mark the end of a reply. The driver then parses all that it
//! has after each packet of 8 KiB, so the time of a fetch grows with the square of its size. The
//! number of rows is fixed before a query starts, and so rests on the columns' types alone.

use tablecast_core::{Column, Schema};

use crate::types::Native;

const FIRST_VERSION_THAT_MARKS_ENDS: usize = 23;
const MARKED_REPLY_BYTES: u64 = 4 << 20;
const UNMARKED_REPLY_BYTES: u64 = 256 << 10;
const MOST_ROWS: u32 = 2000;

/// What is assumed of a value that nothing bounds.
const LARGE_BYTES: u64 = 32 << 10;
/// The longest `NUMBER`. Times and floats are shorter.
const SCALAR_BYTES: u64 = 22;

/// The rows in a fetch from a server of this major version.
pub(super) fn rows(schema: &Schema, version: usize) -> u32 {
    let is_marked = version >= FIRST_VERSION_THAT_MARKS_ENDS;
    let reply = if is_marked { MARKED_REPLY_BYTES } else { UNMARKED_REPLY_BYTES };
    let row: u64 = schema.columns().iter().map(bytes).sum();
    (reply / row.max(1)).clamp(1, MOST_ROWS.into()) as u32
}

fn bytes(column: &Column) -> u64 {
    match Native::of(column) {
        Some(Native::Char(length, _) | Native::Varchar(length, _) | Native::Raw(length)) => {
            length.into()
        }
        Some(native) if native.is_large() => LARGE_BYTES,
        _ => SCALAR_BYTES,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wider_rows_and_older_servers_get_fewer_rows() {
        for (types, on_19, on_23) in [
            (&["NUMBER", "DATE"][..], 2000, 2000),
            (&["NUMBER", "VARCHAR2(4000 BYTE)"], 65, 1042),
            (&["NUMBER", "CLOB"], 7, 127),
            (&["BLOB"; 200], 1, 1),
        ] {
            let column = |(at, ty): (usize, &&str)| Native::parse(ty).column(&format!("c{at}"));
            let schema = Schema::new(types.iter().enumerate().map(column)).unwrap();
            assert_eq!((rows(&schema, 19), rows(&schema, 23)), (on_19, on_23), "{types:?}");
        }
    }
}
