//! `to_char` and `to_number`, which write and read a number by a pattern such as `FM9,990.00`.

mod read;
mod write;

use tablecast_core::{Error, Result};

use super::{Numeric, numeric::MAX_SCALE};
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("to_char", |x: f64, pattern: &str| -> String {
            Picture::parse(pattern)?.write_float(x)?
        }),
        function!("to_char", |x: f32, pattern: &str| -> String {
            Picture::parse(pattern)?.write_float(x)?
        }),
        function!("to_char", |x: i64, pattern: &str| -> String {
            Picture::parse(pattern)?.write_exact(&x.into())?
        }),
        function!("to_char", |x: Numeric, pattern: &str| -> String {
            Picture::parse(pattern)?.write_exact(&x)?
        }),
        function!("to_number", |text: &str, pattern: &str| -> Option<Numeric> {
            (!pattern.is_empty()).then(|| Picture::parse(pattern)?.read(text)).transpose()?
        }),
    ]
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Nine,
    Zero,
    Point,
    Comma,
    /// `L`, which in a `C.UTF-8` database is a space.
    Currency,
    /// `MI`: a minus or a space, in this very place.
    Minus,
    Literal(char),
}

/// What stands next to the digits to tell the sign.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    /// A minus or a space before them.
    Usual,
    /// `S`: a minus or a plus.
    Before,
    After,
    /// `PR`: `<1>` is negative.
    Brackets,
    /// Nothing, as there is an `MI`.
    Apart,
}

struct Picture {
    items: Vec<Item>,
    sign: Sign,
    /// `FM`: without padding, or zeros at the end that a `9` stands for.
    is_tight: bool,
    /// How many digits it has before the point, and after it.
    whole: usize,
    decimals: usize,
}

impl Item {
    fn is_digit(self) -> bool {
        matches!(self, Self::Nine | Self::Zero)
    }

    fn is_cell(self) -> bool {
        self.is_digit() || self == Self::Point
    }
}

impl Picture {
    fn parse(pattern: &str) -> Result<Self> {
        Self::supported(pattern).ok_or_else(|| {
            Error::config(format!("the number pattern `{pattern}` is not supported")).hint(
                "use `9`, `0`, `.`, `,`, `D`, `G`, `L`, `FM` and quoted text, with one of `S`, \
                 `MI` and `PR` at an end",
            )
        })
    }

    fn supported(pattern: &str) -> Option<Self> {
        let (mut items, mut signs, mut is_tight) = (Vec::new(), Vec::new(), false);
        let mut rest = pattern.chars();
        let cells = |items: &[Item]| items.iter().filter(|it| it.is_cell()).count();
        while let Some(character) = rest.next() {
            match (character, rest.clone().next()) {
                ('9', _) => items.push(Item::Nine),
                ('0', _) => items.push(Item::Zero),
                ('.' | 'D' | 'd', _) if !items.contains(&Item::Point) => items.push(Item::Point),
                (',' | 'G' | 'g', _) if !items.contains(&Item::Point) => items.push(Item::Comma),
                ('L' | 'l', _) => items.push(Item::Currency),
                ('F', Some('M')) | ('f', Some('m')) => is_tight = rest.next().is_some(),
                ('M', Some('I')) | ('m', Some('i')) => {
                    rest.next();
                    items.push(Item::Minus);
                    signs.push((Sign::Apart, cells(&items)));
                }
                ('P', Some('R')) | ('p', Some('r')) => {
                    rest.next();
                    signs.push((Sign::Brackets, cells(&items)));
                }
                ('S', Some('G' | 'P')) | ('s', Some('g' | 'p')) => return None,
                ('S' | 's', _) => signs.push((Sign::Before, cells(&items))),
                ('"', _) => {
                    let (quoted, after) =
                        rest.as_str().split_once('"').filter(|it| !it.0.contains('\\'))?;
                    items.extend(quoted.chars().map(Item::Literal));
                    rest = after.chars();
                }
                ('.' | ',' | '\\' | 'A'..='Z' | 'a'..='z', _) => return None,
                _ => items.push(Item::Literal(character)),
            }
        }
        let sign = match signs[..] {
            [] => Sign::Usual,
            [(sign @ (Sign::Before | Sign::Apart), 0)] => sign,
            [(_, place)] if place < cells(&items) => return None,
            [(Sign::Before, _)] => Sign::After,
            [(sign, _)] => sign,
            _ => return None,
        };
        let point = items.iter().position(|it| *it == Item::Point).unwrap_or(items.len());
        let digits = |items: &[Item]| items.iter().filter(|it| it.is_digit()).count();
        let (whole, decimals) = (digits(&items[..point]), digits(&items[point..]));
        let is_sound = (whole > 0 || (decimals > 0 && sign != Sign::Before))
            && !items[..point]
                .iter()
                .rev()
                .take_while(|it| !it.is_digit())
                .any(|it| *it == Item::Comma)
            && decimals <= MAX_SCALE as usize
            && (decimals > 0 || point == items.len());
        is_sound.then_some(Self { items, sign, is_tight, whole, decimals })
    }
}
