//! The server's packed decimals, dates and times.

use std::io::Write;

use chrono::{DateTime, Datelike, NaiveDate, Timelike};
use mysql_async::Value;

use super::input::big;

/// A decimal is kept in groups of nine digits, outwards from the point. These are the bytes of a
/// group of up to so many.
const GROUP_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

/// How many digits each group has.
fn groups(precision: usize, scale: usize) -> Option<impl Iterator<Item = usize>> {
    let (whole, nines) =
        (precision.checked_sub(scale)?, |digits: usize| std::iter::repeat_n(9, digits / 9));
    let all = [whole % 9].into_iter().chain(nines(whole)).chain(nines(scale)).chain([scale % 9]);
    Some(all.filter(|&digits| digits > 0))
}

pub(super) fn decimal_bytes(precision: usize, scale: usize) -> Option<usize> {
    Some(groups(precision, scale)?.map(|digits| GROUP_BYTES[digits]).sum())
}

/// A decimal's text. Its first bit is set unless it is negative, and then all others are inverted.
pub(super) fn decimal(mut bytes: &[u8], precision: usize, scale: usize) -> Option<Vec<u8>> {
    let is_negative = bytes.first()? & 0x80 == 0;
    let (mut digits, mut sign) = (Vec::with_capacity(precision + 3), 0x80);
    for count in groups(precision, scale)? {
        let group = bytes.split_off(..GROUP_BYTES[count])?.iter().fold(0, |group, &byte| {
            let byte = byte ^ std::mem::take(&mut sign);
            group << 8 | u32::from(if is_negative { !byte } else { byte })
        });
        write!(digits, "{group:0count$}").ok()?;
    }
    let (whole, fraction) = digits.split_at_checked(precision - scale)?;
    let whole = &whole[whole.iter().take_while(|&&digit| digit == b'0').count()..];
    let parts: [&[u8]; 4] = [
        if is_negative { b"-" } else { b"" },
        if whole.is_empty() { b"0" } else { whole },
        if fraction.is_empty() { b"" } else { b"." },
        fraction,
    ];
    Some(parts.concat())
}

/// `None` for a date that is on no calendar, here and below.
pub(super) fn date(bits: u64) -> Option<Value> {
    moment((bits >> 9, bits >> 5 & 15, bits & 31), 0, 0)
}

/// Five bytes, and then the fraction.
pub(super) fn date_time(bytes: &[u8]) -> Option<Value> {
    let (whole, fraction) = bytes.split_at_checked(5)?;
    unpack_date_time(big(whole).checked_sub(1 << 39)?, micros(big(fraction), fraction.len())?)
}

/// From the top: the year times 13 plus the month, five bits of the day, and a time of day.
pub(super) fn unpack_date_time(bits: u64, micros: u32) -> Option<Value> {
    moment(((bits >> 22) / 13, (bits >> 22) % 13, bits >> 17 & 31), bits & 0x1_FFFF, micros)
}

/// Four bytes of seconds since 1970, and then the fraction.
pub(super) fn timestamp(bytes: &[u8]) -> Option<Value> {
    let (seconds, fraction) = bytes.split_at_checked(4)?;
    let (seconds, micros) = (big(seconds).cast_signed(), micros(big(fraction), fraction.len())?);
    let time = DateTime::from_timestamp(seconds, 0).filter(|_| seconds != 0)?;
    let day = (time.year().cast_unsigned().into(), time.month().into(), time.day().into());
    moment(day, (time.hour() << 12 | time.minute() << 6 | time.second()).into(), micros)
}

/// Three bytes and the fraction, which together are one number with its sign bit inverted.
pub(super) fn time(bytes: &[u8]) -> Option<Value> {
    let fraction = bytes.len().checked_sub(3).filter(|&count| count <= 3)?;
    let number = big(bytes).cast_signed() - (1 << (8 * bytes.len() - 1));
    let (size, bits) = (number.unsigned_abs(), 8 * fraction);
    Some(unpack_time(number < 0, size >> bits, micros(size & ((1 << bits) - 1), fraction)?))
}

/// The hours, and six bits each of the minutes and the seconds.
pub(super) fn unpack_time(is_negative: bool, clock: u64, micros: u32) -> Value {
    let (hours, minutes, seconds) = (clock >> 12 & 0x3FF, clock >> 6 & 63, clock & 63);
    Value::Time(
        is_negative,
        (hours / 24) as u32,
        (hours % 24) as u8,
        minutes as u8,
        seconds as u8,
        micros,
    )
}

fn moment((year, month, day): (u64, u64, u64), clock: u64, micros: u32) -> Option<Value> {
    let (year, month, day) = (u16::try_from(year).ok()?, month as u8, day as u8);
    NaiveDate::from_ymd_opt(year.into(), month.into(), day.into())?;
    Some(Value::Date(
        year,
        month,
        day,
        (clock >> 12) as u8,
        (clock >> 6 & 63) as u8,
        (clock & 63) as u8,
        micros,
    ))
}

/// Each byte of a fraction stands for two digits.
fn micros(fraction: u64, bytes: usize) -> Option<u32> {
    (fraction * [0, 10_000, 100, 1].get(bytes)?).try_into().ok()
}
