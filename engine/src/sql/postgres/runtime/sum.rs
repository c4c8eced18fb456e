//! The sum of numbers that have any count of digits.

use std::sync::Arc;

use datafusion::{
    arrow::{array::ArrayRef, datatypes::DataType},
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
        function::AccumulatorArgs,
    },
};

use crate::sql::{
    external,
    postgres::functions::{Input, math::Numeric},
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct NumericSum(Signature);

impl NumericSum {
    pub fn function() -> Arc<AggregateUDF> {
        Arc::new(Self(Signature::any(1, Volatility::Immutable)).into())
    }
}

impl AggregateUDFImpl for NumericSum {
    fn name(&self) -> &str {
        "numeric sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Total(None)))
    }
}

#[derive(Debug)]
struct Total(Option<Numeric>);

impl Total {
    fn add(&mut self, terms: &ArrayRef) -> tablecast_core::Result<()> {
        let read = Numeric::nullable_reader(terms)?;
        for term in (0..terms.len()).filter_map(|row| read(row).transpose()) {
            self.0 = Some(match &self.0 {
                Some(sum) => sum.checked_add(&term?)?,
                None => term?,
            });
        }
        Ok(())
    }
}

impl Accumulator for Total {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        values.iter().try_for_each(|terms| self.add(terms)).map_err(external)
    }

    fn merge_batch(&mut self, sums: &[ArrayRef]) -> Result<()> {
        self.update_batch(sums)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::Utf8(self.0.as_ref().map(Numeric::to_string)))
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
