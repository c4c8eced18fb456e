//! One step of a typed expression, as a function that DataFusion can call.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, LazyLock},
};

use datafusion::{
    arrow::{
        array::{
            Array, ArrayRef, AsArray, BinaryArray, Datum, UInt32Array, UInt64Array,
            make_comparator, new_null_array,
        },
        compute::{self, SortOptions, kernels::numeric},
        datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Float64Type, Int64Type},
        error::ArrowError,
        row::{RowConverter, SortField},
    },
    common::ScalarValue,
    error::Result as FusionResult,
    logical_expr::{
        ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
        TypeSignature, Volatility,
    },
    physical_expr_common::datum,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{Error, Result};

use crate::sql::{
    external,
    postgres::{
        functions::{self, Call, cast, key},
        types::{Kind, Type},
    },
};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operation {
    /// The overload at this place among those of this name.
    Function(String, usize),
    /// On integers of one width, or on decimals. Unlike DataFusion's operators, it never wraps.
    Exact(Arithmetic),
    Cast,
    /// A cast that gives NULL where it would fail.
    TryCast,
    Key,
    Least,
    Greatest,
    /// A value and its key in one, which orders as the key. `min` and `max` choose among these.
    Tag,
    /// The value within a tag.
    Untag,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    pub fn of(symbol: &str) -> Option<Self> {
        let all = [Self::Add, Self::Subtract, Self::Multiply, Self::Divide, Self::Remainder];
        all.into_iter().find(|it| it.symbol() == symbol)
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    pub fn apply(self, left: &dyn Datum, right: &dyn Datum) -> Result<ArrayRef, ArrowError> {
        let result = match self {
            Self::Add => numeric::add(left, right),
            Self::Subtract => numeric::sub(left, right),
            Self::Multiply => numeric::mul(left, right),
            Self::Divide => numeric::div(left, right),
            Self::Remainder => numeric::rem(left, right),
        }?;
        // Arrow checks only that a decimal fits 128 bits, which hold some numbers of 39 digits.
        if let Some(decimals) = result.as_primitive_opt::<Decimal128Type>()
            && decimals.precision() == DECIMAL128_MAX_PRECISION
        {
            (decimals.validate_decimal_precision(DECIMAL128_MAX_PRECISION))
                .map_err(|_| ArrowError::ArithmeticOverflow("it has 39 digits".into()))?;
        }
        Ok(result)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Kernel {
    pub operation: Operation,
    pub arguments: Vec<Type>,
    pub result: Type,
}

/// What an expression casts, if it is a cast that fails where a value doesn't fit.
pub(crate) fn cast_operand(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Cast(cast) => Some(&cast.expr),
        Expr::ScalarFunction(call) => {
            let kernel = call.func.inner().downcast_ref::<Kernel>()?;
            call.args.first().filter(|_| kernel.operation == Operation::Cast)
        }
        _ => None,
    }
}

/// Whether a function fails on values that a query may well guard it from, as a division does on 0.
pub(crate) fn can_fail(function: &ScalarUDF) -> bool {
    function.inner().downcast_ref::<Kernel>().is_none_or(|kernel| match kernel.operation {
        Operation::Function(..) | Operation::Exact(Arithmetic::Divide | Arithmetic::Remainder) => {
            true
        }
        Operation::Cast => {
            matches!(kernel.arguments[0].kind, Kind::Text | Kind::Json | Kind::Jsonb)
        }
        _ => false,
    })
}

impl Kernel {
    /// Its value, if the arguments are constants.
    pub fn fold(&self, arguments: &[Expr]) -> Option<FusionResult<ScalarValue>> {
        let constant = |it: &Expr| Some(ColumnarValue::Scalar(it.as_literal()?.clone()));
        let constants: Vec<_> = arguments.iter().map(constant).collect::<Option<_>>()?;
        Some(
            self.run(&constants, 1)
                .and_then(|it| ScalarValue::try_from_array(&it.into_array(1)?, 0)),
        )
    }

    fn run(&self, arguments: &[ColumnarValue], rows: usize) -> FusionResult<ColumnarValue> {
        if let (Operation::Exact(operator), [left, right]) = (&self.operation, arguments) {
            return datum::apply(left, right, |left, right| operator.apply(left, right));
        }
        let is_constant = arguments.iter().all(|it| matches!(it, ColumnarValue::Scalar(_)));
        let array = |argument: &ColumnarValue| match argument {
            ColumnarValue::Array(array) => Ok(array.clone()),
            ColumnarValue::Scalar(constant) => constant.to_array(),
        };
        let arrays: Vec<_> = arguments.iter().map(array).try_collect()?;
        let values = self.compute(&arrays, if is_constant { 1 } else { rows }).map_err(external)?;
        Ok(match is_constant {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?),
            false => ColumnarValue::Array(values),
        })
    }

    fn compute(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let (types, result) = (self.arguments.as_slice(), &self.result);
        match (&self.operation, arguments, types) {
            (Operation::Function(name, place), ..)
                if let Some(overload) = functions::overloads(name).get(*place) =>
            {
                (overload.run)(&Call { arguments, types, result, rows })
            }
            (Operation::Cast, [values], [from]) => cast(values, from, result),
            (Operation::TryCast, [values], [from]) => try_cast(values, from, result),
            (Operation::Key, [values], [ty]) => key(values, ty),
            (Operation::Least, ..) => pick(arguments, result, rows, false),
            (Operation::Greatest, ..) => pick(arguments, result, rows, true),
            (Operation::Tag, [values], [ty]) => tag(values, ty),
            (Operation::Untag, [tags], _) => untag(tags, result),
            _ => Err(Error::bug(format!("`{}` has the wrong arguments", self.name()))),
        }
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        match &self.operation {
            Operation::Function(name, _) => name,
            Operation::Exact(operator) => operator.symbol(),
            Operation::Cast | Operation::TryCast => "cast",
            Operation::Key => "key",
            Operation::Least => "least",
            Operation::Greatest => "greatest",
            Operation::Tag => "tag",
            Operation::Untag => "untag",
        }
    }

    /// DataFusion names a call again at each level above it, which for a long chain of operators
    /// is slow. A hash tells calls apart as well, and no result's column goes by this name.
    fn schema_name(&self, arguments: &[Expr]) -> FusionResult<String> {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((self, arguments));
        Ok(format!("{} {hash:x}", self.name()))
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> = LazyLock::new(|| {
            let counts = vec![TypeSignature::VariadicAny, TypeSignature::Nullary];
            Signature::one_of(counts, Volatility::Immutable)
        });
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> FusionResult<DataType> {
        Ok(self.result.carrier.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> FusionResult<ColumnarValue> {
        self.run(&call.args, call.number_rows)
    }
}

/// Halves the values until each that fails stands alone.
fn try_cast(values: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    match (cast(values, from, to), values.len()) {
        (Ok(all), _) => Ok(all),
        (Err(_), rows @ ..=1) => Ok(new_null_array(&to.carrier, rows)),
        (Err(_), rows) => {
            let half = |start, end| try_cast(&values.slice(start, end - start), from, to);
            Ok(compute::concat(&[&half(0, rows / 2)?, &half(rows / 2, rows)?])?)
        }
    }
}

/// In each row, the first of the values that sort first. A constant has one value for all rows.
fn pick(arguments: &[ArrayRef], ty: &Type, rows: usize, descending: bool) -> Result<ArrayRef> {
    let all = compute::concat(&arguments.iter().map(AsRef::as_ref).collect_vec())?;
    let keys = key(&all, ty)?;
    let order = make_comparator(&keys, &keys, SortOptions { descending, nulls_first: false })?;
    let chosen = UInt64Array::from_iter((0..rows).map(|row| {
        let places = arguments.iter().scan(0, |start, values| {
            let place = *start + row.min(values.len() - 1);
            *start += values.len();
            Some(place)
        });
        places.min_by(|a, b| order(*a, *b)).map(|place| place as u64)
    }));
    Ok(compute::take(&all, &chosen, None)?)
}

/// Turns a float's bits into an integer in the same order, and back.
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63).cast_unsigned() >> 1).cast_signed()
}

fn tags_of(ty: &Type) -> Result<RowConverter> {
    let key = key(&new_null_array(&ty.carrier, 0), ty)?.data_type().clone();
    Ok(RowConverter::new(vec![SortField::new(key), SortField::new(ty.carrier.clone())])?)
}

fn tag(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    if ty.kind.is_float() {
        let floats = compute::cast(values, &DataType::Float64)?;
        let tag =
            |it: f64| ordered(if it.is_nan() { f64::NAN } else { it }.to_bits().cast_signed());
        return Ok(Arc::new(floats.as_primitive::<Float64Type>().unary::<_, Int64Type>(tag)));
    }
    let tags = tags_of(ty)?.convert_columns(&[key(values, ty)?, values.clone()])?;
    let tag = |row| values.is_valid(row).then(|| tags.row(row).data());
    Ok(Arc::new(BinaryArray::from_iter((0..values.len()).map(tag))))
}

fn untag(tags: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    if let Some(tags) = tags.as_primitive_opt::<Int64Type>() {
        let floats = tags.unary::<_, Float64Type>(|it| f64::from_bits(ordered(it).cast_unsigned()));
        return Ok(compute::cast(&floats, &ty.carrier)?);
    }
    let (converter, tags) = (tags_of(ty)?, tags.as_binary::<i32>());
    let parser = converter.parser();
    let values = converter.convert_rows(tags.iter().flatten().map(|tag| parser.parse(tag)))?;
    let mut places = 0..;
    let places = UInt32Array::from_iter(tags.iter().map(|tag| tag.and_then(|_| places.next())));
    Ok(compute::take(&values[1], &places, None)?)
}
