//! Dates, times, timestamps and intervals, as Postgres has them in a session whose zone is UTC.

mod arithmetic;
mod calendar;
mod carriers;
mod cast;
mod extract;
mod field;
mod make;
mod pattern;
mod periods;
#[cfg(test)]
mod tests;
mod text;
mod truncate;
mod values;
mod zone;

pub(crate) use extract::extracted_scale;
pub(crate) use pattern::has_percent_fields;
pub(crate) use text::json_text;

use super::Overload;

/// Where a function takes either kind of timestamp, `timestamptz` is first, as Postgres prefers it.
pub(super) fn overloads() -> Vec<Overload> {
    let all = [
        cast::overloads(),
        arithmetic::overloads(),
        extract::overloads(),
        truncate::overloads(),
        make::overloads(),
        periods::overloads(),
        zone::overloads(),
        pattern::overloads(),
    ];
    all.into_iter().flatten().collect()
}
