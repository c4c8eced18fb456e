//! Functions that measure, cut and search a `bytea`.

use std::ops::Range;

use tablecast_core::{Error, Result};

use super::{
    size::value_size,
    strings::{bit_length, kept_spans, span},
};
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    let mut all = vec![
        function!("||", |a: &[u8], b: &[u8]| -> Vec<u8> { concatenated(&[a, b])? }),
        function!("bit_length", |bytes: &[u8]| -> i32 { bit_length(bytes)? }),
        function!("bit_count", |bytes: &[u8]| -> i64 {
            bytes.iter().map(|it| i64::from(it.count_ones())).sum()
        }),
        function!("ltrim", |bytes: &[u8], these: &[u8]| -> &[u8] { ltrim(bytes, these) }),
        function!("rtrim", |bytes: &[u8], these: &[u8]| -> &[u8] { rtrim(bytes, these) }),
        function!("strpos", |bytes: &[u8], part: &[u8]| -> i32 {
            let start = (0..=bytes.len()).position(|at| bytes[at..].starts_with(part));
            start.map_or(0, |at| at as i32 + 1)
        }),
        function!("overlay", |bytes: &[u8], new: &[u8], start: i64| -> Vec<u8> {
            overlay(bytes, new, start, new.len() as i64)?
        }),
        function!("overlay", |bytes: &[u8], new: &[u8], start: i64, count: i64| -> Vec<u8> {
            overlay(bytes, new, start, count)?
        }),
        function!("get_byte", |bytes: &[u8], at: i64| -> i32 {
            bytes[index(at, bytes.len())?].into()
        }),
        function!("get_bit", |bytes: &[u8], at: i64| -> i32 {
            let at = index(at, bytes.len() * 8)?;
            ((bytes[at / 8] >> (at % 8)) & 1).into()
        }),
        function!("set_byte", |bytes: &[u8], at: i64, byte: i64| -> Vec<u8> {
            let mut changed = bytes.to_vec();
            changed[index(at, bytes.len())?] = byte as u8;
            changed
        }),
        function!("set_bit", |bytes: &[u8], at: i64, bit: i64| -> Vec<u8> {
            let (at, mut changed) = (index(at, bytes.len() * 8)?, bytes.to_vec());
            match bit {
                0 => changed[at / 8] &= !(1 << (at % 8)),
                1 => changed[at / 8] |= 1 << (at % 8),
                _ => return Err(Error::data(format!("a bit is 0 or 1, not {bit}"))),
            }
            changed
        }),
    ];
    // DataFusion's name for `length` is `character_length`.
    for name in ["length", "character_length", "octet_length"] {
        all.push(function!(name, |bytes: &[u8]| -> i32 { bytes.len() as i32 }));
    }
    for name in ["btrim", "trim"] {
        all.push(function!(name, |bytes: &[u8], these: &[u8]| -> &[u8] {
            ltrim(rtrim(bytes, these), these)
        }));
    }
    for name in ["substr", "substring"] {
        all.push(function!(name, |bytes: &[u8], start: i64| -> &[u8] {
            slice(bytes, span(start, None)?)
        }));
        all.push(function!(name, |bytes: &[u8], start: i64, count: i64| -> &[u8] {
            slice(bytes, span(start, Some(count))?)
        }));
    }
    all
}

fn concatenated(parts: &[&[u8]]) -> Result<Vec<u8>> {
    value_size(parts.iter().map(|it| it.len()).sum())?;
    Ok(parts.concat())
}

fn slice(bytes: &[u8], places: Range<usize>) -> &[u8] {
    bytes.get(places.start..places.end.min(bytes.len())).unwrap_or_default()
}

fn overlay(bytes: &[u8], new: &[u8], start: i64, count: i64) -> Result<Vec<u8>> {
    let [before, after] = kept_spans(start, count)?.map(|kept| slice(bytes, kept));
    concatenated(&[before, new, after])
}

fn ltrim<'a>(bytes: &'a [u8], these: &[u8]) -> &'a [u8] {
    &bytes[bytes.iter().take_while(|it| these.contains(it)).count()..]
}

fn rtrim<'a>(bytes: &'a [u8], these: &[u8]) -> &'a [u8] {
    &bytes[..bytes.iter().rposition(|it| !these.contains(it)).map_or(0, |at| at + 1)]
}

fn index(at: i64, count: usize) -> Result<usize> {
    let index = usize::try_from(at).ok().filter(|it| *it < count);
    index.ok_or_else(|| {
        Error::data(format!("there is no index {at} among {count}, counting from 0"))
    })
}
