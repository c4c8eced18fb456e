//! Reads a call's arrays by row, and makes its result from their elements, whatever their type.

use std::{ops::Range, sync::Arc};

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, ListArray, UInt32Array, new_empty_array},
        buffer::{NullBuffer, OffsetBuffer},
        compute,
        datatypes::DataType,
        row::Rows,
    },
};

use super::element_type;
use crate::sql::postgres::{
    functions::{Call, key, miscarried},
    types::Type,
};

/// The most elements in all the arrays that one call makes.
const MOST_ELEMENTS: usize = 50_000_000;

/// The same arrays, holding no element that a slice or a NULL hides.
pub(in super::super) fn compact(arrays: &ArrayRef) -> Result<ListArray> {
    let lists = arrays.as_list_opt::<i32>();
    let lists = lists.ok_or_else(|| Error::bug(format!("{} is no list", arrays.data_type())))?;
    let spans = || (0..lists.len()).map(|row| span(lists, row).unwrap_or_default());
    if spans().map(|it| it.len()).sum::<usize>() == lists.values().len() {
        return Ok(lists.clone());
    }
    let (item, _, elements, nulls) = lists.clone().into_parts();
    let shown = UInt32Array::from_iter_values(spans().flatten().map(|at| at as u32));
    let offsets = OffsetBuffer::from_lengths(spans().map(|it| it.len()));
    Ok(ListArray::try_new(item, offsets, compute::take(&elements, &shown, None)?, nulls)?)
}

/// Where a list's elements are, unless it is NULL.
pub(super) fn span(lists: &ListArray, row: usize) -> Option<Range<usize>> {
    let offsets = lists.offsets();
    lists.is_valid(row).then(|| offsets[row] as usize..offsets[row + 1] as usize)
}

/// An argument as some elements for each row. One that is itself an element has one in each.
pub(super) struct Lists<'a> {
    pub elements: ArrayRef,
    pub element_type: &'a Type,
    lists: Option<ListArray>,
    pub is_constant: bool,
}

impl<'a> Lists<'a> {
    pub fn of_arrays(call: &Call<'a>, place: usize) -> Result<Self> {
        let lists = compact(&call.arguments[place])?;
        Ok(Self {
            elements: lists.values().clone(),
            element_type: element_type(&call.types[place])?,
            is_constant: lists.len() != call.rows,
            lists: Some(lists),
        })
    }

    pub fn of_elements(call: &Call<'a>, place: usize) -> Self {
        let (elements, element_type) = (call.arguments[place].clone(), &call.types[place]);
        Self { is_constant: elements.len() != call.rows, elements, element_type, lists: None }
    }

    /// Where a row's value is in the argument.
    pub fn place(&self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    /// Where a row's elements are, unless its array is NULL.
    pub fn span(&self, row: usize) -> Option<Range<usize>> {
        let row = self.place(row);
        self.lists.as_ref().map_or(Some(row..row + 1), |lists| span(lists, row))
    }

    pub fn keys(&self) -> Result<Keys> {
        let rows = key::rows(&[key(&self.elements, self.element_type)?])?;
        Ok(Keys { rows, nulls: self.elements.logical_nulls() })
    }
}

/// Bytes that compare as some elements do. NULL is last, and equal to itself.
pub(super) struct Keys {
    rows: Rows,
    nulls: Option<NullBuffer>,
}

impl Keys {
    pub fn get(&self, at: usize) -> &[u8] {
        self.rows.row(at).data()
    }

    pub fn unless_null(&self, at: usize) -> Option<&[u8]> {
        self.nulls.as_ref().is_none_or(|it| it.is_valid(at)).then(|| self.get(at))
    }
}

/// A result of one element for each row, which `pick` finds among those of the row's array.
pub(super) fn picked(
    call: &Call,
    from: &Lists,
    pick: impl Fn(usize, Range<usize>) -> Result<Option<usize>>,
) -> Result<ArrayRef> {
    let place = |row| from.span(row).map_or(Ok(None), |span| pick(row, span));
    let places = (0..call.rows).map(place).map_ok(|at| at.map(|at| at as u32));
    Ok(compute::take(&from.elements, &places.collect::<Result<UInt32Array>>()?, None)?)
}

/// A result of one array for each row. `pick` gives each element as which of `sources` has it, and
/// where.
pub(super) fn gathered<I: IntoIterator<Item = (usize, usize)>>(
    call: &Call,
    sources: &[&Lists],
    pick: impl Fn(usize) -> Result<Option<I>>,
) -> Result<ArrayRef> {
    let DataType::List(item) = &call.result.carrier else {
        return Err(miscarried(&call.result.carrier, call.result.kind.clone()));
    };
    let (mut places, mut ends, mut valid) = (Vec::new(), vec![0], Vec::new());
    for row in 0..call.rows {
        let picked = pick(row)?;
        valid.push(picked.is_some());
        places.extend(picked.into_iter().flatten());
        if places.len() > MOST_ELEMENTS {
            return Err(Error::data("the arrays made for one batch have over 50 million elements"));
        }
        ends.push(places.len() as i32);
    }
    let sources = sources.iter().map(|it| it.elements.as_ref()).collect_vec();
    let elements = match places.is_empty() {
        true => new_empty_array(item.data_type()),
        false => compute::interleave(&sources, &places)?,
    };
    let offsets = OffsetBuffer::new(ends.into());
    Ok(Arc::new(ListArray::try_new(item.clone(), offsets, elements, Some(valid.into()))?))
}

/// A result of one array for each row, of the elements that `pick` keeps of the row's own.
pub(super) fn selected<I: IntoIterator<Item = usize>>(
    call: &Call,
    from: &Lists,
    pick: impl Fn(usize, Range<usize>) -> Result<Option<I>>,
) -> Result<ArrayRef> {
    gathered(call, &[from], |row| {
        let kept = from.span(row).map_or(Ok(None), |span| pick(row, span))?;
        Ok(kept.map(|kept| kept.into_iter().map(|at| (0, at))))
    })
}
