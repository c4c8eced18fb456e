//! The stored groups of one `group by`, and how a change brings them up to date.
//!
//! Its table has a row for each group: the keys, the aggregates, and last the count of its rows. The
//! rows that went and those that came are aggregated apart, and each group that they touch is then
//!
//! - replaced by what came, if none of its rows stayed;
//! - [adjusted](super::adjust), if all its aggregates can be;
//! - or else read and aggregated again.

use std::{collections::HashMap, sync::Arc};

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, RecordBatch},
        datatypes::{DataType, Field, Int64Type},
    },
    common::{self, ScalarValue, TableReference},
    error::Result,
    functions_aggregate::count::count_udaf,
    logical_expr::{Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, Projection, cast, lit},
};
use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Error, Name, Schema, internal::GROUPS_COLLECTION, store::RowSet,
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Followed, FullRun, Pass,
    adjust::Adjustment,
    find::{column, look_up},
    rows::{Keys, Rows, hashes},
    tables::Groups,
};
use crate::sql::{
    external,
    postgres::{pack, unpack},
    ties,
};

pub(crate) struct Grouping {
    pub table: Name,
    pub columns: Schema,
    /// As the query has it.
    aggregate: Aggregate,
    /// The same, with the count of each group's rows.
    counted: LogicalPlan,
    /// The table's rows, from those of `counted`.
    stored: LogicalPlan,
    /// A scan of the table, and the columns of `counted` from its own.
    scan: LogicalPlan,
    decoded: Vec<Expr>,
}

impl Grouping {
    /// The grouping at this place among those of the query of `output`.
    pub(super) fn new(aggregate: &Aggregate, output: &Name, place: usize) -> Result<Self> {
        let bare = format!("{:016x}_{place}", xxh3_64(output.to_string().as_bytes()));
        let table = Name::new(GROUPS_COLLECTION, &bare).map_err(external)?;
        let Aggregate { input, group_expr, aggr_expr, .. } = aggregate.clone();
        let count = count_udaf().call(vec![lit(1_i64)]).alias("__rows");
        let counted = Aggregate::try_new(input, group_expr, [aggr_expr, vec![count]].concat())?;
        let counted = LogicalPlan::Aggregate(counted);

        let (mut columns, mut encoded, mut decoded) = (Vec::new(), Vec::new(), Vec::new());
        for (at, field) in counted.schema().fields().iter().enumerate() {
            let (name, ty, value) = (format!("c{at}"), field.data_type(), column(&counted, at));
            let own = Expr::Column(common::Column::new(Some(TableReference::bare(&*bare)), &name));
            let (ty, to_store, from_store) = match storable(ty) {
                Some(ty) => (ty, value, own),
                None => (
                    ColumnType::Bytes,
                    cast(pack(vec![value], counted.schema())?, DataType::Binary),
                    unpack(cast(own, DataType::LargeBinary), 0, std::slice::from_ref(ty))?,
                ),
            };
            encoded.push(to_store.alias(&name));
            decoded.push(from_store);
            columns.push(Column::new(name, ty).with_nullable(true));
        }
        let columns = Schema::new(columns).map_err(external)?;
        let source = Arc::new(Groups { table: table.clone(), schema: columns.arrow() });
        let scan = LogicalPlanBuilder::scan(TableReference::bare(bare), source, None)?.build()?;
        let stored = LogicalPlan::Projection(Projection::try_new(encoded, counted.clone().into())?);
        Ok(Self { table, columns, aggregate: aggregate.clone(), counted, stored, scan, decoded })
    }

    pub(super) fn is_of(&self, aggregate: &Aggregate) -> bool {
        self.aggregate == *aggregate
    }

    /// What computes its table whole.
    pub(super) fn plan(&self) -> &LogicalPlan {
        &self.stored
    }

    /// What stands for the aggregate in the stages above.
    pub(super) fn scan(&self) -> Result<LogicalPlan> {
        let names = self.aggregate.schema.clone();
        let named = self.decoded.iter().zip(names.columns());
        let exprs = named.map(|(it, name)| it.clone().alias_qualified(name.relation, name.name));
        Projection::try_new_with_schema(exprs.collect(), self.scan.clone().into(), names)
            .map(LogicalPlan::Projection)
    }

    /// Some of its table's rows, and those that take their place. `None` if nothing changes.
    pub async fn update(
        &self,
        pass: &mut Pass,
        stored: &RowSet,
    ) -> Followed<Option<(RowSet, RecordBatch)>> {
        let counted = pass.with_constants(&self.counted).await?;
        let delta = pass.delta(counted.inputs()[0]).await?;
        if delta.is_empty() {
            return Ok(None);
        }
        let went = pass.apply(&counted, &[&delta.went]).await?;
        let came = pass.apply(&counted, &[&delta.came]).await?;
        let key = &self.stored.expressions()[..self.width()];
        let touched = Keys::of(&[(&went, key), (&came, key)])?;
        let found = look_up(stored, touched.values.into_iter().enumerate().collect()).await?;
        let old = pass.hold(self.scan.schema(), found.stream(), Ok).await?;
        let old = self.rows(old.evaluate(&self.decoded)?)?;

        let Merged { settled, unsettled, obstacle } = self.merge(&old, &went, &came)?;
        let reread = match obstacle {
            Some(function) => self.read_again(pass, &counted, &unsettled, function).await?,
            None => unsettled,
        };
        let new = settled.plus(&reread)?;
        let (lost, gained) = old.cancel(new.clone())?;
        if lost.is_empty() && gained.is_empty() {
            return Ok(None);
        }
        let columns = new.evaluate(&self.stored.expressions())?;
        Ok(Some((found, RecordBatch::try_new(self.columns.arrow(), columns)?)))
    }

    /// Sorts the old groups, and those of what came, by what becomes of them.
    fn merge(&self, old: &Rows, went: &Rows, came: &Rows) -> Followed<Merged> {
        let calls = self.counted.expressions().split_off(self.width());
        let calls = calls.iter().filter_map(ties::aggregate_call).collect_vec();
        let (mut went_at, came_at) = (self.places(went)?, self.places(came)?);
        let (mut is_kept, mut is_adjusted, mut is_unsettled) =
            (vec![false; old.count()], vec![false; old.count()], vec![false; old.count()]);
        let (mut is_fresh, mut obstacle) = (vec![true; came.count()], None);
        let mut adjusted = vec![Vec::new(); calls.len()];
        for (row, key) in self.keys(old)?.iter().enumerate() {
            let (went_row, came_row) = (went_at.remove(key), came_at.get(key).copied());
            let stayed = sizes(old)[row] - went_row.map_or(0, |row| sizes(went)[row]);
            if stayed < 0 {
                return Err(out_of_step());
            } else if stayed == 0 {
                continue;
            } else if went_row.is_none() && came_row.is_none() {
                is_kept[row] = true;
                continue;
            }
            if let Some(row) = came_row {
                is_fresh[row] = false;
            }
            let mut values = Vec::new();
            for (at, call) in (self.width()..).zip(&calls) {
                let [old, went, came] = [(old, Some(row)), (went, went_row), (came, came_row)]
                    .map(|(rows, row)| value(rows, at, row));
                let Some(value) = Adjustment::of(call).apply([old?, went?, came?]) else {
                    let distinct = if call.params.distinct { "distinct " } else { "" };
                    obstacle = Some(format!("{}({distinct}…)", call.func.name()));
                    break;
                };
                values.push(value);
            }
            is_adjusted[row] = values.len() == calls.len();
            is_unsettled[row] = !is_adjusted[row];
            if is_adjusted[row] {
                adjusted.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
            }
        }
        if !went_at.is_empty() {
            return Err(out_of_step());
        }
        let mut settled = old.only(is_kept)?.plus(&came.only(is_fresh)?)?;
        if is_adjusted.contains(&true) {
            let keys = old.only(is_adjusted)?.batch.columns()[..self.width()].to_vec();
            let values = adjusted.into_iter().map(ScalarValue::iter_to_array);
            let columns = keys.into_iter().map(Ok).chain(values).try_collect()?;
            settled = settled.plus(&self.rows(columns)?)?;
        }
        Ok(Merged { settled, unsettled: old.only(is_unsettled)?, obstacle })
    }

    async fn read_again(
        &self,
        pass: &mut Pass,
        counted: &LogicalPlan,
        groups: &Rows,
        function: String,
    ) -> Followed<Rows> {
        if !pass.can_afford(sizes(groups).iter().sum::<i64>().cast_unsigned()) {
            return Err(FullRun::LargeGroups(function));
        }
        let keys = Keys::new(groups.batch.columns()[..self.width()].to_vec(), groups.count())?;
        let key = &counted.expressions()[..self.width()];
        let rows = pass.matching(counted.inputs()[0], key, &keys).await?;
        pass.apply(counted, &[&rows]).await
    }

    /// How many of its columns are keys.
    fn width(&self) -> usize {
        self.aggregate.group_expr.len()
    }

    fn keys(&self, groups: &Rows) -> Result<Vec<u128>> {
        hashes(&groups.batch.columns()[..self.width()], groups.count())
    }

    fn places(&self, groups: &Rows) -> Result<HashMap<u128, usize>> {
        Ok(self.keys(groups)?.into_iter().zip(0..).collect())
    }

    fn rows(&self, columns: Vec<ArrayRef>) -> Result<Rows> {
        let named = columns.into_iter().enumerate().map(|(at, it)| (at.to_string(), it));
        Rows::new(self.counted.schema(), [&RecordBatch::try_from_iter(named)?])
    }
}

struct Merged {
    /// The groups whose new values are known.
    settled: Rows,
    /// The others, as they were, and an aggregate that couldn't be adjusted in one of them.
    unsettled: Rows,
    obstacle: Option<String>,
}

/// How many rows each group has.
fn sizes(groups: &Rows) -> &[i64] {
    groups.batch.column(groups.batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}

fn value(groups: &Rows, column: usize, row: Option<usize>) -> Result<ScalarValue> {
    let column = groups.batch.column(column);
    row.map_or_else(
        || column.data_type().try_into(),
        |row| ScalarValue::try_from_array(column, row),
    )
}

fn out_of_step() -> FullRun {
    Error::bug("more rows left a stored group than it had").into()
}

/// The column type that holds an Arrow type's values just as they are. Any other is stored as bytes.
fn storable(ty: &DataType) -> Option<ColumnType> {
    let is_plain = match ty {
        DataType::Decimal128(digits, scale) => (0..=digits.cast_signed()).contains(scale),
        DataType::Boolean | DataType::Utf8 | DataType::Binary => true,
        DataType::Date32 | DataType::Timestamp(..) => true,
        _ => ty.is_integer() || ty.is_floating(),
    };
    ColumnType::of(&Field::new("", ty.clone(), true))
        .ok()
        .filter(|it| is_plain && it.arrow() == *ty)
}
