//! Patterns such as `%Y-%m-%d`, which mean what they do to chrono.

use std::fmt::Write;

use chrono::{
    DateTime, NaiveDateTime,
    format::{self, Item, ParseResult, Parsed, StrftimeItems},
};
use tablecast_core::{Error, Result};

use crate::sql::postgres::functions::datetime::{
    calendar::SECOND,
    values::{Instant, Moment, div_rem, nanos},
    zone::Zone,
};

/// Whether a pattern has a `%` field outside double quotes.
pub(crate) fn has_percent_fields(pattern: &str) -> bool {
    let is_field = |rest: &str| {
        let rest = rest.trim_start_matches(['-', '_', ':', '.', '#', '0', '3', '6', '9']);
        rest.starts_with(|it: char| it.is_ascii_alphabetic() || it == '+')
    };
    // In `"%Y"` the quotes are chrono's text, since no other field stands outside them.
    let outside = || pattern.split('"').step_by(2);
    let is_all_quoted = !outside().any(|it| it.contains(char::is_alphanumeric));
    let has_field = |text: &str| text.split('%').skip(1).any(is_field);
    outside().any(has_field) || is_all_quoted && has_field(pattern)
}

pub(super) struct Percent {
    text: String,
    items: Vec<Item<'static>>,
}

impl Percent {
    /// The pattern, if it has a `%` field.
    pub fn new(text: &str) -> Option<Self> {
        has_percent_fields(text).then(|| Self {
            text: text.to_owned(),
            items: StrftimeItems::new(text).map(Item::to_owned).collect(),
        })
    }

    pub fn write(&self, instant: Instant) -> Result<String> {
        let (seconds, fraction) = div_rem(instant.0, SECOND);
        let utc =
            seconds.try_into().ok().and_then(|it| DateTime::from_timestamp(it, fraction as u32));
        let mut out = String::new();
        utc.and_then(|utc| write!(out, "{}", utc.format_with_items(self.items.iter())).ok())
            .ok_or_else(|| Error::data(format!("{instant} can't be written as `{}`", self.text)))?;
        Ok(out)
    }

    pub fn read(&self, text: &str) -> Result<Instant> {
        let unreadable = |why: &dyn std::fmt::Display| {
            Error::data(format!("`{text}` can't be read as `{}`: {why}", self.text))
        };
        // Chrono skips the name of a zone, so that is read here.
        let zone = match text.trim_end().rsplit_once(' ') {
            _ if !self.text.contains("%Z") => Zone::UTC,
            Some((_, name)) if self.text.ends_with(" %Z") => name.parse()?,
            _ => return Err(unreadable(&"`%Z` must come last, after a space")),
        };
        let (local, offset) = self.local(text).map_err(|why| unreadable(&why))?;
        let local = local.and_utc();
        let local = nanos(local.timestamp(), SECOND) + i128::from(local.timestamp_subsec_nanos());
        offset.map_or(zone, Zone::Fixed).instant(Moment(local))
    }

    fn local(&self, text: &str) -> ParseResult<(NaiveDateTime, Option<i32>)> {
        let mut parsed = Parsed::new();
        format::parse(&mut parsed, text, self.items.iter())?;
        let local = parsed.to_naive_datetime_with_offset(parsed.offset().unwrap_or(0));
        Ok((local.or_else(|_| parsed.to_naive_date().map(Into::into))?, parsed.offset()))
    }
}
