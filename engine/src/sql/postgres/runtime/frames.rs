//! Computes an aggregate afresh for each frame of a moving window.
//!
//! DataFusion takes the rows that leave a frame back out of its result. With floats that is wrong:
//! once `1e20` has come and gone, so have the small numbers that were beside it. And many aggregates
//! can't do it at all.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::ArrayRef,
        compute,
        datatypes::{DataType, FieldRef},
    },
    common::{ScalarValue, internal_err},
    error::Result,
    logical_expr::{
        Accumulator, AggregateUDF, AggregateUDFImpl, Signature, function::AccumulatorArgs,
    },
    physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr},
};
use itertools::Itertools;

use crate::sql::execution::require_running;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recomputed {
    name: String,
    aggregate: Arc<AggregateUDF>,
}

impl Recomputed {
    pub fn function(aggregate: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
        Arc::new(Self { name: format!("moving {}", aggregate.name()), aggregate }.into())
    }
}

impl AggregateUDFImpl for Recomputed {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.aggregate.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.aggregate.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.aggregate.return_type(types)
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.aggregate.return_field(fields)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let aggregate = AggregateExprBuilder::new(self.aggregate.clone(), call.exprs.to_vec())
            .schema(Arc::new(call.schema.clone()))
            .alias(call.name)
            .with_distinct(call.is_distinct)
            .with_ignore_nulls(call.ignore_nulls);
        Ok(Box::new(Frame { aggregate: aggregate.build()?, arguments: Vec::new() }))
    }
}

#[derive(Debug)]
struct Frame {
    aggregate: AggregateFunctionExpr,
    /// Their values in the frame's rows.
    arguments: Vec<ArrayRef>,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, entering: &[ArrayRef]) -> Result<()> {
        let joined =
            self.arguments.iter().zip(entering).map(|(old, new)| compute::concat(&[old, new]));
        self.arguments = match self.arguments.is_empty() {
            true => entering.to_vec(),
            false => joined.try_collect()?,
        };
        Ok(())
    }

    fn retract_batch(&mut self, leaving: &[ArrayRef]) -> Result<()> {
        for (values, leaving) in self.arguments.iter_mut().zip(leaving) {
            let gone = leaving.len().min(values.len());
            *values = values.slice(gone, values.len() - gone);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        require_running()?;
        let mut fresh = self.aggregate.create_accumulator()?;
        if !self.arguments.is_empty() {
            fresh.update_batch(&self.arguments)?;
        }
        fresh.evaluate()
    }

    fn size(&self) -> usize {
        self.arguments.iter().map(|values| values.get_array_memory_size()).sum()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a frame has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a frame has no partial state")
    }
}
