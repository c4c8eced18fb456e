//! Reads a number by a pattern.
//!
//! Each item of the pattern uses up about one character, and passes over one that it has no use
//! for. So `to_number('1,234', '9999')` is 123, as the comma takes the place of a digit.

use tablecast_core::{Error, Result};

use super::{Item, Picture, Sign};
use crate::sql::postgres::functions::math::Numeric;

/// What has been read of a text, and what is left.
struct Reading<'a> {
    rest: &'a [u8],
    sign: Option<u8>,
    whole: String,
    /// There is one once the point has been read.
    fraction: Option<String>,
}

impl Picture {
    pub fn read(&self, text: &str) -> Result<Numeric> {
        let mut reading =
            Reading { rest: text.as_bytes(), sign: None, whole: String::new(), fraction: None };
        for item in &self.items {
            let Some(&next) = reading.rest.first() else { break };
            let is_data = matches!(next, b'0'..=b'9' | b'.' | b',' | b'+' | b'-');
            match item {
                Item::Nine | Item::Zero | Item::Point => reading.cell(*item, self),
                Item::Comma if next != b',' || self.is_tight => {}
                Item::Minus if next == b'-' => reading.sign = reading.take(b"-"),
                Item::Currency | Item::Minus if is_data => {}
                _ => reading.skip_character(),
            }
        }
        let Reading { sign, whole, fraction, .. } = reading;
        let sign = if matches!(sign, Some(b'-' | b'<')) { "-" } else { "" };
        let number = format!("{sign}{whole}.{}", fraction.unwrap_or_default()).parse().ok();
        (number.filter(|_| whole.trim_start_matches('0').len() <= self.whole))
            .ok_or_else(|| Error::data(format!("`{text}` is not a number that fits the pattern")))
    }
}

impl Reading<'_> {
    fn has_digits(&self) -> bool {
        !self.whole.is_empty() || self.fraction.as_ref().is_some_and(|it| !it.is_empty())
    }

    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        self.rest.first().filter(|it| any_of.contains(it))?;
        self.rest.split_off_first().copied()
    }

    fn skip_character(&mut self) {
        let continuations = self.rest.iter().skip(1).take_while(|it| **it & 0xc0 == 0x80).count();
        self.rest = &self.rest[1 + continuations..];
    }

    /// Reads a digit or the point, with a space before it and a sign on either side.
    fn cell(&mut self, item: Item, picture: &Picture) {
        self.take(b" ");
        let had_digits = self.has_digits();
        if self.sign.is_none() && !had_digits && item.is_digit() {
            self.sign = self.take(if picture.sign == Sign::Brackets { b"+-<" } else { b"+-" });
        }
        let Some(next) = self.rest.split_off_first().copied() else { return };
        match (next, &mut self.fraction) {
            (b'0'..=b'9', None) => self.whole.push(next.into()),
            (b'0'..=b'9', Some(fraction)) if fraction.len() < picture.decimals => {
                fraction.push(next.into())
            }
            (b'0'..=b'9', Some(_)) => return,
            (b'.', None) if picture.decimals > 0 => self.fraction = Some(String::new()),
            (b'+' | b'-', _) if picture.sign == Sign::Apart && had_digits => {
                self.sign = self.sign.or(Some(next));
                return;
            }
            _ => return,
        }
        if self.sign.is_none()
            && self.has_digits()
            && matches!(picture.sign, Sign::Before | Sign::After)
        {
            self.sign = self.take(b"+-");
        }
    }
}
