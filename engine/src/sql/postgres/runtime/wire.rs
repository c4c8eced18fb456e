//! How our functions travel to a cluster.

use std::sync::Arc;

use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use tablecast_core::Result;

use super::{Kernel, NumericSum, Recomputed};

/// What [`function`] makes it again from. It is empty for a function that isn't ours.
pub(crate) fn describe(function: &ScalarUDF) -> Result<Vec<u8>> {
    let kernel = function.inner().downcast_ref::<Kernel>();
    Ok(kernel.map(serde_json::to_vec).transpose()?.unwrap_or_default())
}

pub(crate) fn function(description: &[u8]) -> Result<ScalarUDF> {
    Ok(serde_json::from_slice::<Kernel>(description)?.into())
}

/// Those of our functions whose names say all.
pub(crate) fn named_functions() -> impl Iterator<Item = ScalarUDF> {
    crate::sql::postgres::subqueries::functions().into_iter()
}

/// One of our aggregates, whose name says all.
pub(crate) fn aggregate(name: &str) -> Option<Arc<AggregateUDF>> {
    let builtin = datafusion::functions_aggregate::all_default_aggregate_functions();
    let plain = builtin.into_iter().chain([NumericSum::function()]);
    plain.flat_map(|it| [Recomputed::function(it.clone()), it]).find(|it| it.name() == name)
}
