//! The least and greatest values of a column in a page, a row group or a file.
//!
//! They are kept for what Parquet stores as a signed integer: whole numbers, dates, times, and
//! decimals of up to 18 digits.

use std::ops::{Range, RangeInclusive};

use arrow::{
    array::{Array, AsArray},
    compute,
    datatypes::{DataType, Decimal128Type, DecimalType, Int64Type, Schema, TimeUnit},
};
use chrono::{DateTime, Datelike};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::{
    metadata::{ColumnChunkMetaData, ParquetMetaData},
    page_index::column_index::ColumnIndexMetaData,
    statistics::Statistics,
};
use serde::{Deserialize, Serialize};

use super::{FileReader, reader::PageIndex};
use crate::{ColumnType, Result, store::table::stores};

type Bounds = RangeInclusive<i64>;

/// Values as the integers that bounds are given in, if their type has bounds.
pub fn as_integers(values: &dyn Array) -> Option<Vec<Option<i64>>> {
    if let Some(decimals) = values.as_primitive_opt::<Decimal128Type>() {
        return decimals.iter().map(|it| it.map(i64::try_from).transpose().ok()).collect();
    }
    let ty = values.data_type();
    let integers = (ty.is_signed_integer() || ty.is_temporal())
        .then(|| compute::cast(values, &DataType::Int64))?;
    Some(integers.ok()?.as_primitive::<Int64Type>().iter().collect())
}

impl FileReader {
    /// The positions of the rows whose value of the column with this id and type may be in any of
    /// `wanted`, which ascend and don't overlap. `None` if its bounds rule out too few for a look at
    /// the pages to pay.
    pub(in crate::store) async fn positions_within(
        &self,
        (id, ty): (i32, &ColumnType),
        wanted: &[Bounds],
    ) -> Result<Option<Vec<Range<u64>>>> {
        let Some(leaf) = self.leaf(id, ty)? else { return Ok(None) };
        let overlaps = |bounds: &Bounds| {
            let first = wanted.partition_point(|it| it.end() < bounds.start());
            wanted.get(first).is_some_and(|it| it.start() <= bounds.end())
        };
        let bounds: Vec<_> =
            self.metadata.row_groups().iter().map(|it| of_chunk(it.column(leaf))).collect();
        let needed = bounds.iter().filter(|it| it.as_ref().is_none_or(overlaps)).count();
        // Where the groups' values don't follow one another, their pages' won't either.
        let is_ordered = bounds.iter().flatten().is_sorted_by(|a, b| a.end() <= b.start());
        if !is_ordered && needed > 1 && needed == bounds.len() {
            return Ok(None);
        }
        let mut found = Vec::new();
        for (group, (positions, bounds)) in self.row_groups().into_iter().zip(bounds).enumerate() {
            let is_inside = |it: &Bounds| {
                wanted.iter().any(|all| all.contains(it.start()) && all.contains(it.end()))
            };
            match bounds {
                Some(bounds) if !overlaps(&bounds) => {}
                Some(bounds) if !is_inside(&bounds) && (is_ordered || needed <= wanted.len()) => {
                    let pages = self.pages(group, leaf, positions).await?.into_iter();
                    found.extend(
                        pages
                            .filter(|(_, it)| it.as_ref().is_none_or(overlaps))
                            .map(|(page, _)| page),
                    );
                }
                _ => found.push(positions),
            }
        }
        Ok(Some(found))
    }

    /// The place of a column among the file's leaves, if its integers mean what those of `ty` do.
    fn leaf(&self, id: i32, ty: &ColumnType) -> Result<Option<usize>> {
        let parquet = self.metadata.file_metadata().schema_descr();
        let is_it = |leaf: &usize| {
            let root = parquet.get_column_root(*leaf);
            root.is_primitive()
                && root.get_basic_info().has_id()
                && root.get_basic_info().id() == id
        };
        let Some(leaf) = (0..parquet.num_columns()).find(is_it) else { return Ok(None) };
        let fields = parquet_to_arrow_schema(parquet, None)?;
        let stored = fields.field(parquet.get_column_root_idx(leaf)).data_type();
        let is_alike =
            stores(stored, ty) || stored.is_signed_integer() && ty.arrow().is_signed_integer();
        Ok((is_alike && !stored.is_unsigned_integer()).then_some(leaf))
    }

    /// The positions and bounds of a row group's pages. With no page index, it is one page.
    async fn pages(
        &self,
        group: usize,
        leaf: usize,
        all: Range<u64>,
    ) -> Result<Vec<(Range<u64>, Option<Bounds>)>> {
        if all.end - all.start <= super::PAGE_ROWS as u64 {
            return Ok(vec![(all, None)]);
        }
        let (bounds, offsets) = futures::try_join!(
            self.with_pages(group, PageIndex::Bounds),
            self.with_pages(group, PageIndex::Offsets)
        )?;
        let bounds = bounds.column_index().and_then(|it| it.first()?.get(leaf));
        let offsets = offsets.offset_index().and_then(|it| it.first()?.get(leaf));
        let Some((bounds, offsets)) = bounds.zip(offsets) else { return Ok(vec![(all, None)]) };
        let starts = offsets
            .page_locations()
            .iter()
            .map(|it| all.start + it.first_row_index.cast_unsigned());
        let pages = starts.clone().zip(starts.skip(1).chain([all.end])).enumerate();
        Ok(pages.map(|(page, (start, end))| (start..end, of_page(bounds, page))).collect())
    }
}

fn of_chunk(chunk: &ColumnChunkMetaData) -> Option<Bounds> {
    match chunk.statistics()? {
        Statistics::Int32(it) => Some(i64::from(*it.min_opt()?)..=i64::from(*it.max_opt()?)),
        Statistics::Int64(it) => Some(*it.min_opt()?..=*it.max_opt()?),
        _ => None,
    }
}

fn of_page(index: &ColumnIndexMetaData, page: usize) -> Option<Bounds> {
    match index {
        ColumnIndexMetaData::INT32(it) => {
            Some(i64::from(*it.min_value(page)?)..=i64::from(*it.max_value(page)?))
        }
        ColumnIndexMetaData::INT64(it) => Some(*it.min_value(page)?..=*it.max_value(page)?),
        _ => None,
    }
}

/// A column's bounds in a whole file, as the lake's statistics spell them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::store) struct ColumnBounds {
    pub id: i32,
    pub values: u64,
    pub nulls: u64,
    pub min: String,
    pub max: String,
}

impl ColumnBounds {
    /// Those of each plain column of a file that has any.
    pub(super) fn of_file(stored: &Schema, file: &ParquetMetaData) -> Vec<Self> {
        let parquet = file.file_metadata().schema_descr();
        let of_leaf = |leaf| {
            let root = Some(parquet.get_column_root(leaf)).filter(|it| it.is_primitive())?;
            let (mut min, mut max, mut nulls) = (i64::MAX, i64::MIN, 0);
            for group in file.row_groups() {
                let own_nulls = group.column(leaf).statistics()?.null_count_opt()?;
                nulls += own_nulls;
                if own_nulls < group.num_rows().cast_unsigned() {
                    let bounds = of_chunk(group.column(leaf))?;
                    (min, max) = (min.min(*bounds.start()), max.max(*bounds.end()));
                }
            }
            let ty = stored.field(parquet.get_column_root_idx(leaf)).data_type();
            let (id, values) = (
                root.get_basic_info().id(),
                file.file_metadata().num_rows().cast_unsigned() - nulls,
            );
            if values == 0 {
                return None;
            }
            Some(Self { id, values, nulls, min: spelled(min, ty)?, max: spelled(max, ty)? })
        };
        (0..parquet.num_columns()).filter_map(of_leaf).collect()
    }
}

fn spelled(value: i64, ty: &DataType) -> Option<String> {
    let (time, format) = match ty {
        _ if ty.is_signed_integer() => return Some(value.to_string()),
        DataType::Decimal128(precision, scale) => {
            return Some(Decimal128Type::format_decimal(value.into(), *precision, *scale));
        }
        DataType::Date32 => (DateTime::from_timestamp(value * 86_400, 0), "%F"),
        DataType::Timestamp(TimeUnit::Microsecond, zone) => (
            DateTime::from_timestamp_micros(value),
            if zone.is_some() { "%F %T%.f+00" } else { "%F %T%.f" },
        ),
        _ => return None,
    };
    time.filter(|it| (1..=9999).contains(&it.year())).map(|it| it.format(format).to_string())
}
