//! Narrows stored rows by a query's conditions, before they are read.
//!
//! It may leave rows that fail them, since the query still applies them all.

use std::ops::RangeInclusive;

use datafusion::{
    arrow::array::RecordBatch,
    common::ScalarValue,
    logical_expr::{BinaryExpr, Expr, Operator, utils::split_binary},
};
use itertools::Itertools;
use tablecast_core::{
    Column, Result,
    internal::{Lookup, as_integers, prune},
    store::RowSet,
};

/// Lists for several columns of a key multiply, and only so many keys are looked up.
const MOST_KEYS: usize = 10_000;

/// What one condition says of one column.
enum Demand<'a> {
    OneOf(Vec<&'a ScalarValue>),
    AtLeast(&'a ScalarValue),
    AtMost(&'a ScalarValue),
}

/// Whether a condition is of a form that can narrow rows.
pub(super) fn can_narrow(condition: &Expr) -> bool {
    demand(condition).is_some()
}

/// Those of `rows` that may meet all the conditions.
pub(super) async fn narrow(mut rows: RowSet, conditions: &[Expr]) -> Result<RowSet> {
    let schema = rows.schema().clone();
    let demands = conditions.iter().filter_map(demand).filter_map(|(name, demand)| {
        let at = schema.index_of(name)?;
        demand.is_of(&schema.columns()[at]).then_some((at, demand))
    });
    let demands = demands.collect_vec();
    if let Some(keys) = keys(&rows, &demands)? {
        return keys.find(&rows).await;
    }
    for (column, demand) in demands {
        if let Some(ranges) = demand.ranges() {
            rows = prune(&rows, column, &ranges).await?;
        }
    }
    Ok(rows)
}

/// The keys that the conditions allow, if they name every column of the table's key. Only those are
/// looked up, so that no query leaves an index behind that commits wouldn't use too.
fn keys(rows: &RowSet, demands: &[(usize, Demand)]) -> Result<Option<Lookup>> {
    let (schema, key) = (rows.schema(), rows.schema().key_indices());
    let values_of = |column: &usize| {
        demands.iter().find_map(|(at, demand)| match demand {
            Demand::OneOf(values) if at == column => Some(values.iter().copied()),
            _ => None,
        })
    };
    let Some(lists) = key.iter().map(values_of).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let keys = lists.into_iter().multi_cartesian_product().take(MOST_KEYS + 1).collect_vec();
    if key.is_empty() || !(1..=MOST_KEYS).contains(&keys.len()) {
        return Ok(None);
    }
    let arrays =
        (0..key.len()).map(|at| ScalarValue::iter_to_array(keys.iter().map(|it| it[at].clone())));
    let mut lookup = Lookup::new(schema, &key);
    lookup.add(&RecordBatch::try_new(schema.select(&key).arrow(), arrays.try_collect()?)?)?;
    Ok(Some(lookup))
}

fn demand(condition: &Expr) -> Option<(&str, Demand<'_>)> {
    match condition {
        Expr::InList(list) if !list.negated => {
            let values = list.list.iter().map(Expr::as_literal).collect::<Option<_>>()?;
            Some((&list.expr.try_as_col()?.name, Demand::OneOf(values)))
        }
        // DataFusion writes a short list so.
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) => {
            let (mut names, mut all) = (Vec::new(), Vec::new());
            for choice in split_binary(condition, Operator::Or) {
                let (name, Demand::OneOf(values)) = demand(choice)? else { return None };
                names.push(name);
                all.extend(values);
            }
            Some((names.into_iter().all_equal_value().ok()?, Demand::OneOf(all)))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let (column, op, value) = match left.try_as_col() {
                Some(column) => (column, *op, right.as_literal()?),
                None => (right.try_as_col()?, op.swap()?, left.as_literal()?),
            };
            let demand = match op {
                Operator::Eq => Demand::OneOf(vec![value]),
                Operator::Gt | Operator::GtEq => Demand::AtLeast(value),
                Operator::Lt | Operator::LtEq => Demand::AtMost(value),
                _ => return None,
            };
            Some((&column.name, demand))
        }
        _ => None,
    }
}

impl Demand<'_> {
    /// Whether its values are of the column's very type.
    fn is_of(&self, column: &Column) -> bool {
        let values = match self {
            Self::OneOf(values) => values.as_slice(),
            Self::AtLeast(value) | Self::AtMost(value) => std::slice::from_ref(value),
        };
        values.iter().all(|value| value.data_type() == column.ty().arrow())
    }

    fn ranges(&self) -> Option<Vec<RangeInclusive<i64>>> {
        let integer = |value: &ScalarValue| as_integers(&value.to_array().ok()?)?.pop()?;
        Some(match self {
            Self::OneOf(values) => {
                let values: Vec<_> = values.iter().map(|it| integer(it)).collect::<Option<_>>()?;
                values.into_iter().sorted_unstable().dedup().map(|it| it..=it).collect()
            }
            Self::AtLeast(value) => Vec::from([integer(value)?..=i64::MAX]),
            Self::AtMost(value) => Vec::from([i64::MIN..=integer(value)?]),
        })
    }
}
