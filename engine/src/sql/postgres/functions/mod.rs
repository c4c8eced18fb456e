//! Postgres's functions, operators and casts, on Arrow arrays. Nothing here knows DataFusion.

mod arrays;
mod cast;
pub(crate) mod datetime;
mod json;
mod key;
pub(crate) mod math;
mod overload;
mod scalar;
mod text;

use std::{collections::HashMap, sync::LazyLock};

use itertools::Itertools;

pub(crate) use cast::{can_cast, cast, printed};
pub(crate) use key::{key, key_type};
pub(crate) use overload::{Call, Overload, Slot, function};
pub(crate) use scalar::{Input, Output, Reader, batch_size, miscarried};

static CATALOG: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let all = [
        math::overloads(),
        text::overloads(),
        datetime::overloads(),
        json::overloads(),
        arrays::overloads(),
    ];
    all.into_iter().flatten().into_group_map_by(|overload| overload.name)
});

/// The overloads of a function or an operator. Of two that suit a call equally, the first is taken.
pub(crate) fn overloads(name: &str) -> &'static [Overload] {
    CATALOG.get(name).map_or(&[], Vec::as_slice)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    CATALOG.keys().copied()
}
