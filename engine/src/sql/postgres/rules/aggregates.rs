//! Builds each of Postgres's aggregates from a few plain ones, and a function that finishes it.
//!
//! `avg(x)` of exact numbers is `sum(x) / count(x)`, and `json_agg(x)` is JSON made of `array_agg(x)`.
//! The same recipe serves a group and a window.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    error::Result,
    functions_aggregate::{
        array_agg::array_agg_udaf, count::count_udaf, min_max, string_agg::string_agg_udaf,
        sum::sum_udaf,
    },
    logical_expr::{
        AggregateUDF, Expr, SortExpr, cast,
        expr::{AggregateFunction, AggregateFunctionParams, NullTreatment},
        lit, when,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    Findings, calls,
    coerce::{coerce, convert, decimal, deliver, digits},
    compare::{Need, extreme, key, needs_key},
    expression::{coerced, foreign, stand_in},
    guards,
    operators::{self, arithmetic},
    overloads::{call, unsuited},
    plan::Scope,
    shape::{Grain, Value},
};
use crate::sql::{
    external,
    postgres::{
        runtime::{Arithmetic, NumericSum},
        syntax::{self, PendingAggregate},
        types::{Kind, Type},
    },
};

/// The aggregates that have a recipe here, and no namesake in DataFusion.
pub(crate) const AGGREGATES: [&str; 8] = [
    "every",
    "json_agg",
    "json_object_agg",
    "jsonb_agg",
    "jsonb_object_agg",
    "mode",
    "percentile_disc",
    "variance",
];

/// Fewer rows than this have ever been summed, so a sum has at most so many more digits.
const SUM_DIGITS: u8 = 12;

/// Adds a plain aggregate to a plan's node, and gives the column that will hold it.
pub(super) type Emit<'a> = &'a mut dyn FnMut(AggregateFunction) -> Result<Expr>;

struct Recipe<'a> {
    findings: &'a Findings,
    emit: Emit<'a>,
    distinct: bool,
    filter: Option<Expr>,
    order: Vec<SortExpr>,
    null_treatment: Option<NullTreatment>,
}

pub(super) fn aggregate(scope: Scope, call: &AggregateFunction, emit: Emit) -> Result<Value> {
    let AggregateFunctionParams { args, distinct, filter, order_by, null_treatment } = &call.params;
    let arguments = scope.values(args)?;
    let filter = filter.as_ref().map(|it| scope.condition(scope.value(it)?)).transpose()?;
    let (is_ours, function) = match PendingAggregate::of(&call.func) {
        Some(pending) => (true, pending.builtin.clone()),
        None => (syntax::is_builtin_aggregate(&call.func), Some(call.func.clone())),
    };
    let stand_ins = arguments.iter().map(stand_in).collect::<Option<_>>();
    let customary = function
        .as_ref()
        .zip(stand_ins)
        .and_then(|(it, arguments)| coerced(it.call(arguments)).ok());
    let (order, findings) = (scope.order(order_by)?, scope.findings);
    let mut recipe = Recipe {
        findings,
        emit,
        distinct: *distinct,
        filter,
        order,
        null_treatment: *null_treatment,
    };
    let name = call.func.name();
    let mut value = match function {
        Some(function) if !is_ours => {
            let arguments = arguments.into_iter().map(|it| deliver(findings, it)).try_collect()?;
            recipe.plain(function, arguments)?
        }
        function => recipe.by_name(name, function, arguments)?,
    };
    value.shape.customary = customary.map(|it| it.1);
    value.shape.origin = None;
    Ok(value)
}

impl Recipe<'_> {
    fn by_name(
        &mut self,
        name: &str,
        function: Option<Arc<AggregateUDF>>,
        arguments: Vec<Value>,
    ) -> Result<Value> {
        let findings = self.findings;
        let settle = |it: Value| match it.kind() {
            Kind::Unknown if matches!(name, "min" | "max" | "array_agg") => {
                coerce(findings, it, &Kind::Text)
            }
            kind @ Kind::Array(_) if name != "count" => coerce(findings, it.clone(), kind),
            _ => Ok(it),
        };
        let arguments: Vec<_> = arguments.into_iter().map(settle).try_collect()?;
        let is_summable =
            |it: &Value| it.kind().is_number() || matches!(it.kind(), Kind::Interval | Kind::Time);
        match (name, arguments.as_slice(), function) {
            ("count", _, _) => self.count(arguments),
            ("sum", [value], _) if is_summable(value) => self.sum(value.clone()),
            ("avg", [value], _) if is_summable(value) => self.average(value.clone()),
            ("min" | "max", [value], _) => {
                let function =
                    if name == "min" { min_max::min_udaf() } else { min_max::max_udaf() };
                (self.distinct, self.order) = (false, Vec::new());
                extreme(value.clone(), |values| self.emit(function, vec![values]))
            }
            ("var" | "variance" | "var_pop" | "stddev" | "stddev_pop", [value], _)
                if value.kind().is_exact() && !self.distinct =>
            {
                self.variance(value.clone(), !name.ends_with("pop"), name.starts_with("stddev"))
            }
            ("variance", [_], _) => {
                self.by_name("var", syntax::builtin_aggregate("var"), arguments)
            }
            ("every", [_], _) => {
                self.by_name("bool_and", syntax::builtin_aggregate("bool_and"), arguments)
            }
            ("array_agg", [value], _) => self.array(value.clone()),
            ("string_agg", [text, separator], _) => self.string(text.clone(), separator.clone()),
            ("json_agg" | "jsonb_agg", [_], _)
            | ("json_object_agg" | "jsonb_object_agg", [_, _], _) => {
                let arrays = arguments.into_iter().map(|it| self.array(operators::padded(it)));
                let arrays = arrays.try_collect()?;
                call(findings, name, arrays)
            }
            ("mode", [value], _) | ("percentile_disc" | "percentile_cont", [value, _], _) => {
                if self.order.is_empty() {
                    self.order = vec![key(value.clone(), Need::Order)?.sort(true, false)];
                }
                let in_order = self.without_nulls(value).array(value.clone())?;
                call(
                    findings,
                    name,
                    std::iter::once(in_order).chain(arguments.into_iter().skip(1)).collect(),
                )
            }
            // These only pick a row.
            (
                "first_value" | "last_value" | "nth_value" | "any_value",
                [value, ..],
                Some(function),
            ) => {
                let exprs = arguments.iter().map(|it| it.expr.clone()).collect();
                Ok(value.with_expr(self.emit(function, exprs)?))
            }
            ("bit_and" | "bit_or" | "bit_xor", [value], Some(function))
                if value.kind().is_integer() =>
            {
                Ok(value.with_expr(self.emit(function, vec![value.expr.clone()])?))
            }
            (_, _, Some(function)) => self.builtin(name, function, arguments),
            (_, _, None) => Err(external(unsuited(name, &arguments))),
        }
    }

    /// One of DataFusion's that has no recipe.
    fn builtin(
        &mut self,
        name: &str,
        function: Arc<AggregateUDF>,
        arguments: Vec<Value>,
    ) -> Result<Value> {
        let findings = self.findings;
        let error = unsuited(name, &arguments);
        let takes_floats =
            ["var", "stddev", "corr", "covar", "regr"].iter().any(|it| name.starts_with(it));
        let given = |it: Value| match it.kind() {
            kind if name == "corr" && kind.is_number() => {
                call(findings, "to be squared", vec![call(findings, "finite", vec![it])?])
            }
            kind if takes_floats && kind.is_number() => call(findings, "to be squared", vec![it]),
            _ => deliver(findings, it),
        };
        let arguments: Vec<_> = arguments.into_iter().map(given).try_collect()?;
        for Value { shape, .. } in &arguments {
            if shape.ty.carrier == DataType::Utf8 && needs_key(&shape.ty)? {
                return Err(external(error));
            }
        }
        let result = self.plain(function, arguments.clone()).map_err(|_| external(error))?;
        match takes_floats && name.ends_with("_pop") {
            true => self.nan_unless_finite(result, arguments),
            false => Ok(result),
        }
    }

    fn emit(&mut self, function: Arc<AggregateUDF>, arguments: Vec<Expr>) -> Result<Expr> {
        let (filter, order) = (self.filter.clone().map(Box::new), self.order.clone());
        let (distinct, nulls) = (self.distinct, self.null_treatment);
        // DataFusion computes the arguments for the rows that the filter leaves out, too.
        let guarded = |argument: Expr| match &self.filter {
            Some(filter) if guards::may_fail(&argument) => when(filter.clone(), argument).end(),
            _ => Ok(argument),
        };
        let arguments = arguments.into_iter().map(guarded).try_collect()?;
        (self.emit)(AggregateFunction::new_udf(function, arguments, distinct, filter, order, nulls))
    }

    /// An aggregate that DataFusion types.
    fn plain(&mut self, function: Arc<AggregateUDF>, arguments: Vec<Value>) -> Result<Value> {
        let typed = foreign(arguments, |arguments| function.call(arguments))?;
        let arrow = typed.shape.customary.clone().unwrap_or(typed.shape.ty.carrier);
        let call = match typed.expr {
            Expr::Cast(usual) => *usual.expr,
            call => call,
        };
        let Expr::AggregateFunction(call) = call else {
            return Err(external(Error::bug("an aggregate became something else")));
        };
        Ok(Value::adopted(self.emit(function, call.params.args)?, &arrow))
    }

    /// DataFusion gives 0 for the spread of one row, though its value be NaN or infinite.
    fn nan_unless_finite(&mut self, spread: Value, terms: Vec<Value>) -> Result<Value> {
        let zeros = terms.into_iter().map(|it| cast(it.expr, DataType::Float64) * lit(0.0));
        let zero_or_nan =
            self.emit(sum_udaf(), zeros.reduce(|a, b| a + b).into_iter().collect())?;
        Ok(spread.with_expr(spread.expr.clone() + zero_or_nan))
    }

    fn without_nulls(&mut self, value: &Value) -> &mut Self {
        let conditions = self.filter.take().into_iter().chain([value.expr.clone().is_not_null()]);
        self.filter = conditions.reduce(Expr::and);
        self
    }

    fn count(&mut self, values: Vec<Value>) -> Result<Value> {
        let counted = |it: Value| if self.distinct { key(it, Need::Equality) } else { Ok(it.expr) };
        let counted = values.into_iter().map(counted).try_collect()?;
        self.order.clear();
        Ok(Value::new(self.emit(count_udaf(), counted)?, Kind::BigInt))
    }

    /// DataFusion's sum wraps around, so it is given room that no sum fills.
    fn sum(&mut self, value: Value) -> Result<Value> {
        let (findings, grain, kind) = (self.findings, value.shape.grain, value.kind().clone());
        self.order.clear();
        let sum = match (&kind, digits(&value)) {
            (Kind::Real | Kind::Double, _) => {
                let term = coerce(findings, value, &Kind::Double)?;
                let term = if self.distinct { key(term, Need::Equality)? } else { term.expr };
                return Ok(Value::new(self.emit(sum_udaf(), vec![term])?, Kind::Double));
            }
            (Kind::Interval | Kind::Time, _) => return self.interval_sum(value),
            (Kind::SmallInt | Kind::Int, _) if value.ty().carrier.primitive_width() < Some(8) => {
                let term = cast(value.expr, DataType::Int64);
                return Ok(Value::new(self.emit(sum_udaf(), vec![term])?, Kind::BigInt));
            }
            (_, Some((whole, scale))) => {
                let (room, text) = (decimal((whole + SUM_DIGITS, scale)), DataType::Utf8);
                let roomy = room.clone().unwrap_or(DataType::Decimal256(60, scale.cast_signed()));
                let term =
                    Value::new(cast(value.expr, roomy.clone()), Kind::Numeric.carried_by(roomy));
                let typed = foreign(vec![term.clone()], |terms| sum_udaf().call(terms))?;
                let arrow = typed.shape.customary.unwrap_or(text);
                let sum = Value::new(
                    self.emit(sum_udaf(), vec![term.expr])?,
                    Kind::Numeric.carried_by(arrow),
                );
                let carrier = room.unwrap_or(DataType::Decimal128(38, scale.cast_signed()));
                narrow(findings, sum, carrier)?
            }
            _ if self.distinct => call(findings, "sum of", vec![self.array(value)?])?,
            _ => Value::new(self.emit(NumericSum::function(), vec![value.expr])?, Kind::Numeric),
        };
        match kind {
            Kind::SmallInt | Kind::Int => convert(findings, sum, &Kind::BigInt.into()),
            _ => Ok(sum.with_grain(grain)),
        }
    }

    fn interval_sum(&mut self, value: Value) -> Result<Value> {
        if self.distinct {
            let error =
                Error::config("`distinct` can't be used in a sum or an average of intervals");
            return Err(external(error.hint("sum a subquery that has `select distinct`")));
        }
        let (findings, grain) = (self.findings, value.shape.grain.max(Grain::MICROSECONDS));
        let whole = Kind::Numeric.carried_by(DataType::Decimal128(26, 0));
        let sums = ["interval months", "interval days", "interval nanoseconds"].map(|part| {
            self.sum(convert(findings, call(findings, part, vec![value.clone()])?, &whole)?)
        });
        Ok(call(findings, "interval of", sums.into_iter().try_collect()?)?.with_grain(grain))
    }

    fn average(&mut self, value: Value) -> Result<Value> {
        let (sum, count) = (self.sum(value.clone())?, self.count(vec![value])?);
        // With no rows the sum is NULL, so nothing is divided by 0.
        match sum.kind() {
            Kind::Interval => call(self.findings, "/", vec![sum, count]),
            Kind::Double => arithmetic(self.findings, sum, Arithmetic::Divide, count),
            _ => {
                let sum = coerce(self.findings, sum, &Kind::Numeric)?;
                arithmetic(self.findings, sum, Arithmetic::Divide, count)
            }
        }
    }

    fn variance(&mut self, value: Value, is_sample: bool, is_root: bool) -> Result<Value> {
        let findings = self.findings;
        let value = match digits(&value) {
            Some((whole, scale)) if whole + scale <= 19 => coerce(findings, value, &Kind::Numeric)?,
            _ => convert(findings, value, &Kind::Numeric.into())?,
        };
        let square = arithmetic(findings, value.clone(), Arithmetic::Multiply, value.clone())?;
        let count = self.count(vec![value.clone()])?;
        // A decimal might not hold the sum of the squares.
        let squares =
            Value::new(self.emit(NumericSum::function(), vec![square.expr])?, Kind::Numeric);
        let flags = [is_sample, is_root].map(Value::literal);
        call(
            findings,
            "variance",
            [count, self.sum(value)?, squares].into_iter().chain(flags).collect(),
        )
    }

    fn array(&mut self, value: Value) -> Result<Value> {
        let distinct = std::mem::take(&mut self.distinct);
        // Of equal values that are written differently, the same one must always be kept.
        let is_sorted = distinct && self.order.is_empty();
        self.order.extend(is_sorted.then(|| value.expr.clone().sort(true, false)));
        let all = self.emit(array_agg_udaf(), vec![value.expr])?;
        self.order.retain(|_| !is_sorted);
        self.distinct = distinct;
        let all = Value::new(all, Kind::array_of(value.shape.ty)).with_grain(value.shape.grain);
        match (distinct, is_sorted) {
            (false, _) => Ok(all),
            (true, true) => call(self.findings, "sorted distinct elements", vec![all]),
            (true, false) => call(self.findings, "distinct elements", vec![all]),
        }
    }

    fn string(&mut self, text: Value, separator: Value) -> Result<Value> {
        let findings = self.findings;
        let error = unsuited("string_agg", &[text.clone(), separator.clone()]);
        if text.ty().carrier == DataType::Binary {
            return Err(external(error.hint("join their `encode(x, 'hex')`")));
        }
        if !separator.is_constant() {
            return Err(external(error.hint("the separator must be a constant")));
        }
        let text = coerce(findings, text, &Kind::Text)?;
        let separator = coerce(findings, separator, &Kind::Text)?;
        let separator = Value::literal(separator.text().unwrap_or_default());
        if self.distinct || !self.order.is_empty() {
            let texts = self.without_nulls(&text).array(text)?;
            return calls::builtin(findings, "array_to_string", vec![texts, separator]);
        }
        self.plain(string_agg_udaf(), vec![text, separator])
    }
}

/// Moves a sum to a decimal that holds it, or else fails.
fn narrow(findings: &Findings, sum: Value, carrier: DataType) -> Result<Value> {
    let to: Type = Kind::Numeric.carried_by(carrier);
    match (&sum.ty().carrier, &to.carrier) {
        (DataType::Decimal128(..), _) => Ok(Value::new(cast(sum.expr, to.carrier.clone()), to)),
        _ => convert(findings, sum, &to),
    }
}
