//! Writes a number by a pattern.

use std::fmt::Display;

use tablecast_core::{Error, Result};

use super::{Item, Picture, Sign};
use crate::sql::postgres::functions::math::{
    Numeric, float::Floating, notation::split_sign, numeric::Rounding,
};

impl Picture {
    pub fn write_exact(&self, number: &Numeric) -> Result<String> {
        let decimal = number.finite().ok_or_else(|| unwritable(number))?;
        Ok(self.write(&decimal.rounded(self.decimals as i32, Rounding::Nearest).to_string()))
    }

    /// A float has no more decimals than make up the digits that its type is sure of.
    pub fn write_float<F: Floating>(mut self, float: F) -> Result<String> {
        let whole = format!("{:.0}", float.abs()).len();
        let decimals = self.decimals.min(F::DIGITS.saturating_sub(whole));
        let dropped = self.decimals - decimals + usize::from(decimals == 0 && self.decimals > 0);
        let kept = self.items.len() - dropped;
        let ends_plainly = matches!(self.sign, Sign::Usual | Sign::Before)
            && self.items[kept..].iter().all(|it| it.is_cell());
        if !float.is_finite() || (dropped > 0 && !(ends_plainly && whole <= self.whole)) {
            return Err(unwritable(float).hint("cast it to `numeric` first"));
        }
        if self.items.split_off(kept).contains(&Item::Zero)
            && let Some(last) = self.items.iter_mut().rfind(|it| it.is_cell())
            && decimals > 0
        {
            *last = Item::Zero;
        }
        Ok(self.write(&format!("{float:.decimals$}")))
    }

    /// What shows in each place for a digit or the point, given a number with the right decimals.
    fn cells(&self, digits: &str) -> Vec<Option<char>> {
        let places = || self.items.iter().filter(|it| it.is_cell());
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        if whole.len() > self.whole {
            return places().map(|it| Some(if it.is_digit() { '#' } else { '.' })).collect();
        }
        let zeros = || places().enumerate().filter(|(_, it)| **it == Item::Zero).map(|(at, _)| at);
        let mut end = self.whole + fraction.len();
        if self.is_tight {
            let needed = self.whole + fraction.trim_end_matches('0').len();
            end = needed.max(zeros().last().map_or(0, |at| at + 1));
        }
        // A lone zero before the point is left out, unless no digit would remain.
        let is_left_out = whole == "0" && end > self.whole + 1;
        let start = self.whole - whole.len() + usize::from(is_left_out);
        let start = zeros().next().map_or(start, |zero| zero.min(start));
        let padded = "0".repeat(self.whole - whole.len()) + digits;
        padded
            .chars()
            .enumerate()
            .map(|(at, it)| (start..end).contains(&at).then_some(it))
            .collect()
    }

    fn write(&self, number: &str) -> String {
        let (negative, digits) = split_sign(number);
        let blank = if self.is_tight { "" } else { " " };
        let (minus, either) = if negative { ("-", "-") } else { (blank, "+") };
        let (before, after) = match self.sign {
            Sign::Usual => (minus, ""),
            Sign::Before => (either, ""),
            Sign::After => ("", either),
            Sign::Brackets if negative => ("<", ">"),
            Sign::Brackets => (blank, blank),
            Sign::Apart => ("", ""),
        };
        let cells = self.cells(digits);
        let (first, last) =
            (cells.iter().position(Option::is_some), cells.iter().rposition(Option::is_some));
        let (mut text, mut place, mut has_digits) = (String::new(), 0, false);
        for item in &self.items {
            match item {
                Item::Comma if has_digits => text.push(','),
                Item::Comma => text += blank,
                Item::Currency => text.push(' '),
                Item::Minus => text += minus,
                Item::Literal(character) => text.push(*character),
                Item::Nine | Item::Zero | Item::Point => {
                    text += if Some(place) == first { before } else { "" };
                    match cells[place] {
                        Some(character) => text.push(character),
                        None => text += blank,
                    }
                    text += if Some(place) == last { after } else { "" };
                    has_digits |= item.is_digit() && cells[place].is_some();
                    place += 1;
                }
            }
        }
        text
    }
}

fn unwritable(number: impl Display) -> Error {
    Error::data(format!("`to_char` can't write {number} by this pattern"))
}
