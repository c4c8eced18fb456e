//! The functions that the joins of a subquery call. SQL can't name them.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{Array, ArrayRef, AsArray, LargeBinaryArray, UInt32Array},
        compute::{cast, take},
        datatypes::DataType,
        row::{RowConverter, SortField},
    },
    common::{DFSchema, ScalarValue, internal_datafusion_err, internal_err},
    error::Result,
    logical_expr::{
        ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
        Signature, Volatility, lit,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use crate::sql::external;

/// Bytes that are equal only if all the values are the very same. They are never NULL, and they
/// tell -0 from 0, as a subquery can.
pub(crate) fn pack(values: Vec<Expr>, schema: &DFSchema) -> Result<Expr> {
    let typed = |value: Expr| {
        let ty = packed_type(&value.get_type(schema)?);
        value.cast_to(&ty, schema)
    };
    Ok(Operation::Pack.function().call(values.into_iter().map(typed).try_collect()?))
}

/// The optimizer tries conditions on columns of the type `Null`, whose bytes would be those of no
/// real value. So that type is never packed, and the optimizer's trial fails.
fn packed_type(ty: &DataType) -> DataType {
    if ty.is_null() { DataType::Boolean } else { ty.clone() }
}

/// The value at `index` among those that were packed, which had these types.
pub(crate) fn unpack(packed: Expr, index: usize, types: &[DataType]) -> Result<Expr> {
    if types[index].is_null() {
        return Ok(lit(ScalarValue::Null));
    }
    let null = |ty| ScalarValue::try_from(packed_type(ty)).map(lit);
    let nulls: Vec<_> = types.iter().map(null).try_collect()?;
    let wanted = [packed, lit(index as u64), nulls[index].clone()];
    Ok(Operation::Unpack.function().call(wanted.into_iter().chain(nulls).collect()))
}

/// The one element of a list, or NULL for none. More are an error.
pub(super) fn only(list: Expr) -> Expr {
    Operation::Only.function().call(vec![list])
}

/// The same value, about which the optimizer can assume nothing.
pub(super) fn opaque(value: Expr) -> Expr {
    Operation::Opaque.function().call(vec![value])
}

/// All of them, for a cluster to find by name.
#[cfg(feature = "ballista")]
pub(crate) fn functions() -> [ScalarUDF; 4] {
    [Operation::Pack, Operation::Unpack, Operation::Only, Operation::Opaque]
        .map(Operation::function)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Pack,
    Unpack,
    Only,
    Opaque,
}

impl Operation {
    fn function(self) -> ScalarUDF {
        Function(self, Signature::variadic_any(Volatility::Immutable)).into()
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function(Operation, Signature);

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        match self.0 {
            Operation::Pack => "packed values",
            Operation::Unpack => "unpacked value",
            Operation::Only => "only row",
            Operation::Opaque => "opaque value",
        }
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        match (self.0, types) {
            (Operation::Pack, _) if !types.contains(&DataType::Null) => Ok(DataType::LargeBinary),
            (Operation::Unpack, [DataType::LargeBinary, _, ty, ..]) | (Operation::Opaque, [ty]) => {
                Ok(ty.clone())
            }
            (Operation::Only, [DataType::List(element)]) => Ok(element.data_type().clone()),
            _ => internal_err!("wrong arguments for {}", self.name()),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = call.number_rows;
        let result = match (self.0, &*call.args) {
            (Operation::Pack, values) => {
                packed(&values.iter().map(|it| it.to_array(rows)).collect::<Result<Vec<_>>>()?)?
            }
            (
                Operation::Unpack,
                [bytes, ColumnarValue::Scalar(ScalarValue::UInt64(Some(index))), _, nulls @ ..],
            ) => {
                let types = nulls.iter().map(ColumnarValue::data_type);
                let value = unpacked(&bytes.to_array(rows)?, *index as usize, types)?;
                // A dictionary comes back as its values.
                cast(&value, call.return_type())?
            }
            (Operation::Only, [list]) => only_elements(&list.to_array(rows)?)?,
            (Operation::Opaque, [value]) => return Ok(value.clone()),
            _ => return internal_err!("wrong arguments for {}", self.name()),
        };
        Ok(result.into())
    }
}

fn converter(types: impl Iterator<Item = DataType>) -> Result<RowConverter> {
    Ok(RowConverter::new(types.map(SortField::new).collect())?)
}

fn packed(values: &[ArrayRef]) -> Result<ArrayRef> {
    let rows =
        converter(values.iter().map(|it| it.data_type().clone()))?.convert_columns(values)?;
    Ok(Arc::new(LargeBinaryArray::from_iter_values(rows.iter())))
}

fn unpacked(
    packed: &ArrayRef,
    index: usize,
    types: impl Iterator<Item = DataType>,
) -> Result<ArrayRef> {
    let converter = converter(types)?;
    let parser = converter.parser();
    let rows = packed.as_binary::<i64>().iter().flatten().map(|bytes| parser.parse(bytes));
    let value = converter.convert_rows(rows)?.into_iter().nth(index);
    let value = value.ok_or_else(|| internal_datafusion_err!("no packed value {index}"))?;
    // They are NULL where an outer join found no match.
    let mut places = 0..;
    let places = packed.as_binary::<i64>().iter().map(|bytes| bytes.and_then(|_| places.next()));
    Ok(take(&value, &UInt32Array::from_iter(places), None)?)
}

fn only_elements(lists: &ArrayRef) -> Result<ArrayRef> {
    let lists = lists.as_list::<i32>();
    let place = |row| match lists.is_valid(row).then(|| lists.value_length(row)) {
        None | Some(0) => Ok(None),
        Some(1) => Ok(Some(lists.value_offsets()[row] as u32)),
        Some(_) => Err(external(
            Error::data("a subquery that is used as a value gave more than one row")
                .hint("pick one with `order by … limit 1`, use an aggregate, or compare with `in`"),
        )),
    };
    let places: UInt32Array = (0..lists.len()).map(place).try_collect()?;
    Ok(take(lists.values(), &places, None)?)
}
