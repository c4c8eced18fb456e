//! Text and bytes: their casts, operators and functions.

mod bytes;
mod case;
mod encoding;
mod format;
mod like;
mod regex;
mod size;
mod strings;
#[cfg(test)]
mod tests;

use super::Overload;

pub(super) fn overloads() -> Vec<Overload> {
    let all = [
        strings::overloads(),
        case::overloads(),
        format::overloads(),
        like::overloads(),
        regex::overloads(),
        bytes::overloads(),
        encoding::overloads(),
    ];
    all.into_iter().flatten().collect()
}
