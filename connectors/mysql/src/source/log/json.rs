//! MySQL's binary JSON, as the text that the server gives for it.

use std::io::Write;

use mysql_async::Value;

use super::{
    input::{Input, little, signed},
    numbers,
};

/// The server's own limit.
const MOST_DEPTH: usize = 100;

/// `None` if it has a value whose text only the server knows.
pub(super) fn text(binary: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(binary.len());
    match binary.split_first() {
        Some((&ty, data)) => value(ty, data, 0, &mut out)?,
        None => out.extend(b"null"),
    }
    Some(out)
}

fn value(ty: u8, data: &[u8], depth: usize, out: &mut Vec<u8>) -> Option<()> {
    match ty {
        0..=3 if depth <= MOST_DEPTH => container(ty, data, depth, out),
        4 => out
            .write_all(["null", "true", "false"].get(usize::from(*data.first()?))?.as_bytes())
            .ok(),
        5 | 7 | 9 => write!(out, "{}", signed(data.get(..1 << (ty / 2 - 1))?)).ok(),
        6 | 8 | 10 => write!(out, "{}", little(data.get(..1 << (ty / 2 - 2))?)).ok(),
        11 => double(f64::from_le_bytes(*data.first_chunk()?), out),
        12 => string(counted(data)?, out),
        15 => opaque(*data.first()?, counted(&data[1..])?, out),
        _ => None,
    }
}

/// An object or an array: its count and size, where each key is, and then the type of each value
/// with where that is. A value that fits in the place of its offset stands there.
fn container(ty: u8, data: &[u8], depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let (is_object, width) = (ty < 2, if ty % 2 == 1 { 4 } else { 2 });
    let mut values = Input(data);
    let (count, _size) = (usize::try_from(values.little(width)?).ok()?, values.take(width)?);
    let mut keys = Input(values.take(if is_object { count * (width + 2) } else { 0 })?);
    let at = |offset: u64| data.get(usize::try_from(offset).ok()?..);
    out.push(if is_object { b'{' } else { b'[' });
    for number in 0..count {
        out.extend(if number > 0 { &b", "[..] } else { b"" });
        if is_object {
            string(at(keys.little(width)?)?.get(..keys.little(2)? as usize)?, out)?;
            out.extend(b": ");
        }
        let (ty, place) = (values.byte()?, values.take(width)?);
        let is_inline = matches!((ty, width), (4..=6, _) | (7 | 8, 4));
        value(ty, if is_inline { place } else { at(little(place))? }, depth + 1, out)?;
    }
    out.push(if is_object { b'}' } else { b']' });
    Some(())
}

/// Bytes that follow their count, of which each byte has seven bits and says whether more follow.
fn counted(data: &[u8]) -> Option<&[u8]> {
    let (count, rest) = data.split_at(data.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1);
    rest.get(..count.iter().rev().fold(0, |count, byte| count << 7 | usize::from(byte & 0x7F)))
}

fn string(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    serde_json::to_writer(out, str::from_utf8(text).ok()?).ok()
}

/// The shortest digits. They get an exponent where they would need 15 zeros or more around them.
fn double(number: f64, out: &mut Vec<u8>) -> Option<()> {
    let scientific = format!("{number:e}");
    let exponent: i32 = scientific.split_once('e')?.1.parse().ok()?;
    match (exponent, number.fract() == 0.0) {
        (..-15, _) | (15.., true) => out.write_all(scientific.as_bytes()),
        (_, true) => write!(out, "{number}.0"),
        (_, false) => write!(out, "{number}"),
    }
    .ok()
}

/// A value of a column's type. A date or a time has 24 bits of microseconds below its fields.
fn opaque(ty: u8, data: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if let (246, [precision, scale, digits @ ..]) = (ty, data) {
        return out
            .write_all(&numbers::decimal(digits, (*precision).into(), (*scale).into())?)
            .ok();
    }
    let packed = i64::from_le_bytes(data.try_into().ok()?);
    let (fields, micros) = (packed.unsigned_abs() >> 24, packed.unsigned_abs() as u32 & 0xFF_FFFF);
    let moment = match ty {
        11 => numbers::unpack_time(packed < 0, fields, micros),
        7 | 10 | 12 => numbers::unpack_date_time(fields, micros)?,
        _ => return None,
    };
    match moment {
        Value::Date(year, month, day, ..) if ty == 10 => {
            write!(out, "\"{year:04}-{month:02}-{day:02}\"")
        }
        Value::Date(year, month, day, hours, minutes, seconds, _) => write!(
            out,
            "\"{year:04}-{month:02}-{day:02} {hours:02}:{minutes:02}:{seconds:02}.{micros:06}\""
        ),
        Value::Time(is_negative, days, hours, minutes, seconds, _) => {
            let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
            write!(out, "\"{sign}{hours:02}:{minutes:02}:{seconds:02}.{micros:06}\"")
        }
        _ => return None,
    }
    .ok()
}
