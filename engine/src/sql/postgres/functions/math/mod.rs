//! Numbers: their casts, operators and functions.

mod arithmetic;
mod carriers;
mod casts;
mod float;
mod notation;
mod numeric;
mod operators;
mod picture;
mod powers;
mod rounding;
mod series;
mod statistics;
#[cfg(test)]
pub(super) mod tests;
mod trigonometry;
mod whole;

pub(crate) use numeric::Numeric;

use super::Overload;

pub(super) fn overloads() -> Vec<Overload> {
    let all = [
        casts::overloads(),
        operators::overloads(),
        rounding::overloads(),
        powers::overloads(),
        picture::overloads(),
        statistics::overloads(),
        trigonometry::overloads(),
    ];
    all.into_iter().flatten().collect()
}
