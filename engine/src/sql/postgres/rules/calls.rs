//! Calls of scalar functions. Most need only their overloads, and these are the ones that need more.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType},
    error::Result,
    functions::{core, datetime},
    logical_expr::{Expr, Operator, ScalarUDF, cast, when},
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    Findings,
    coerce::{coerce, convert, deliver, null},
    compare::{compare, needs_key, pick},
    expression::foreign,
    operators,
    overloads::{self, Resolved, resolve, unsuited},
    plan::Scope,
    shape::{Grain, Shape, Value},
    unify::{common_of, unify, unify_or},
    zones,
};
use crate::sql::{
    external,
    postgres::{
        functions::datetime::{extracted_scale, has_percent_fields},
        runtime::{Kernel, Operation},
        syntax::{self, Form, Pending},
        types::{Kind, Type},
    },
};

/// The functions that have a rule here, and neither an overload nor a namesake in DataFusion.
pub(crate) const FUNCTIONS: [&str; 7] = [
    "date",
    "localtime",
    "localtimestamp",
    "num_nonnulls",
    "num_nulls",
    "statement_timestamp",
    "transaction_timestamp",
];

pub(super) fn call(
    scope: Scope,
    function: &Arc<ScalarUDF>,
    arguments: Vec<Value>,
    customary: Option<&DataType>,
) -> Result<Value> {
    let findings = scope.findings;
    if let Some(kernel) = function.inner().downcast_ref::<Kernel>() {
        let exprs = arguments.into_iter().map(|it| it.expr).collect();
        return Ok(Value::new(function.call(exprs), kernel.result.clone()));
    }
    match Pending::of(function).map(|it| it.form) {
        Some(Form::Function) => by_name(findings, function.name(), arguments, customary),
        Some(Form::Substring) => match resolve(findings, "substring", &arguments)? {
            Some(resolved) => Ok(resolved.finish()),
            None => builtin(findings, "substr", arguments),
        },
        Some(form) => by_form(scope, form, function.name(), arguments),
        None if syntax::is_builtin(function) => {
            by_name(findings, function.name(), arguments, customary)
        }
        None => {
            let arguments = arguments.into_iter().map(|it| deliver(findings, it)).try_collect()?;
            foreign(arguments, |arguments| function.call(arguments))
        }
    }
}

/// A call that the rules themselves make.
pub(super) fn builtin(findings: &Findings, name: &str, arguments: Vec<Value>) -> Result<Value> {
    by_name(findings, name, arguments, None)
}

/// What SQL writes with no function's name.
fn by_form(scope: Scope, form: Form, name: &str, arguments: Vec<Value>) -> Result<Value> {
    let findings = scope.findings;
    let mut rest = arguments.into_iter();
    let first = rest.next().ok_or_else(|| external(unsuited(name, &[])))?;
    match (form, rest.next(), rest.next()) {
        (Form::Operator, Some(right), None) => scope.operator(first, name, right),
        (Form::Negation, None, None) => operators::negate(findings, first),
        (Form::Complement, None, None) => {
            let ty = first.ty().clone();
            convert(findings, overloads::call(findings, "~", vec![first])?, &ty)
        }
        (Form::Labelled | Form::Zoned, ..) => Ok(first),
        (Form::ExclusiveOr, ..) if first.kind().is_integer() => Ok(first),
        (Form::ExclusiveOr, ..) => Err(external(
            Error::config("a power with `^` needs parentheses beside another operator")
                .hint("write `1 + (x ^ 2)`, or `1 + power(x, 2)`"),
        )),
        (Form::Elements, None, None) => match first.kind().clone() {
            Kind::Struct(_) => Ok(first),
            kind @ Kind::Array(_) => coerce(findings, first, &kind),
            _ => Err(external(unsuited("unnest", &[first]).hint(
                "it takes an array; for the elements of JSON, write `jsonb_array_elements`",
            ))),
        },
        (Form::Extract, Some(value), None) => extract(findings, first, value),
        (Form::Any, Some(value), Some(array)) => {
            let name = format!("{} any", first.text().unwrap_or_default());
            overloads::call(findings, &name, vec![value, array])
        }
        (Form::Subscript, Some(index), end) => match (first.kind(), end) {
            (Kind::Json | Kind::Jsonb, None) => scope.operator(first, "->", index),
            (Kind::Array(_), None) => overloads::call(findings, "subscript", vec![first, index]),
            (_, None) => field(findings, vec![first, index]),
            (_, Some(end)) => overloads::call(findings, "slice", vec![first, index, end]),
        },
        _ => Err(external(unsuited(name, &[first]))),
    }
}

fn by_name(
    findings: &Findings,
    name: &str,
    arguments: Vec<Value>,
    customary: Option<&DataType>,
) -> Result<Value> {
    let is_time = |it: &Value| !it.kind().is_number();
    let is_strftime = |pattern: &Value| pattern.text().is_some_and(has_percent_fields);
    let now = || -> Result<Value> {
        let now = foreign(Vec::new(), |_| datetime::now(&Default::default()).call(Vec::new()))?;
        Ok(now.with_kind(Kind::Instant).with_grain(Grain::MICROSECONDS))
    };
    match (name, arguments.as_slice()) {
        ("coalesce", [_, ..]) | ("nvl", [_, _]) => {
            let values = unify_or(findings, arguments, customary)?;
            let exprs = values.iter().map(|it| it.expr.clone()).collect();
            Ok(values[0].with_expr(core::coalesce().call(exprs)))
        }
        ("nvl2", [test, ..]) if arguments.len() == 3 => {
            let values = unify_or(findings, arguments[1..].to_vec(), customary)?;
            let mut case = when(test.expr.clone().is_not_null(), values[0].expr.clone());
            Ok(values[0].with_expr(case.otherwise(values[1].expr.clone())?))
        }
        ("nullif", [value, other]) => null_if(findings, value.clone(), other.clone()),
        ("greatest" | "least", [_, ..]) => {
            let operation = if name == "least" { Operation::Least } else { Operation::Greatest };
            pick(operation, unify_or(findings, arguments, customary)?)
        }
        ("num_nulls" | "num_nonnulls", [_, ..]) => {
            let test = if name == "num_nulls" { Expr::is_null } else { Expr::is_not_null };
            let one = |it: Value| cast(test(it.expr), DataType::Int32);
            let count = arguments.into_iter().map(one).tree_reduce(|a, b| a + b);
            Ok(Value::new(count.unwrap_or_default(), Kind::Int))
        }
        ("now" | "statement_timestamp" | "transaction_timestamp", []) => now(),
        ("localtimestamp", []) => coerce(findings, now()?, &Kind::Timestamp),
        ("localtime", []) => coerce(findings, now()?, &Kind::Time),
        ("date", [value]) => coerce(findings, zones::local(findings, value.clone())?, &Kind::Date),
        ("age", [time]) => {
            let today = coerce(findings, now()?, &Kind::Date)?;
            overloads::call(findings, name, vec![today, time.clone()])
        }
        ("date_part", [field, value]) => {
            coerce(findings, extract(findings, field.clone(), value.clone())?, &Kind::Double)
        }
        ("to_char", [value, pattern]) if is_time(value) && is_strftime(pattern) => {
            as_datafusion_does(findings, name, arguments)
        }
        ("to_date" | "to_timestamp", [_, patterns @ ..]) if patterns.iter().any(is_strftime) => {
            as_datafusion_does(findings, name, arguments)
        }
        ("to_timestamp", [text]) if text.text().is_some_and(|it| it.parse::<f64>().is_err()) => {
            as_datafusion_does(findings, name, arguments)
        }
        ("date_trunc" | "to_char" | "age", [_, _]) => {
            zones::locally(findings, arguments, |local| plain(findings, name, local, customary))
        }
        ("mod", [left, right]) => operators::binary(findings, left.clone(), "%", right.clone())?
            .ok_or_else(|| external(unsuited(name, &arguments))),
        ("to_hex", [number]) if *number.kind() == Kind::Int => {
            overloads::call(findings, "to_hex integer", arguments)
        }
        ("quote_literal" | "quote_nullable", [text]) if *text.kind() == Kind::Char => {
            plain(findings, name, vec![coerce(findings, text.clone(), &Kind::Text)?], None)
        }
        ("octet_length", [text]) => {
            plain(findings, name, vec![operators::padded(text.clone())], None)
        }
        ("make_array", [_, ..]) if let Some(array) = resolve(findings, "array", &arguments)? => {
            Ok(array.finish())
        }
        ("struct" | "named_struct", [_, ..]) => record(findings, name, arguments),
        ("get_field", [_, _, ..]) => field(findings, arguments),
        _ => plain(findings, name, arguments, customary),
    }
}

fn plain(
    findings: &Findings,
    name: &str,
    arguments: Vec<Value>,
    customary: Option<&DataType>,
) -> Result<Value> {
    match resolve(findings, name, &arguments)? {
        Some(resolved) => Ok(narrowed(findings, name, resolved, customary).finish()),
        None => as_datafusion_does(findings, name, arguments),
    }
}

/// Says what an overload's signature can't: how many decimals its result has, or how wide it is.
fn narrowed(
    findings: &Findings,
    name: &str,
    mut call: Resolved,
    customary: Option<&DataType>,
) -> Resolved {
    let Some(first) = call.arguments.first() else { return call };
    let is_numeric = call.result.kind == Kind::Numeric;
    let decimals = match (name, &call.arguments[1..]) {
        ("abs" | "gcd" | "lcm", _) if first.kind().is_integer() => {
            let widest = common_of(call.arguments.iter().map(|it| it.ty().clone()));
            call.result = widest.filter(|it| it.kind.is_integer()).unwrap_or(call.result);
            return call;
        }
        ("abs", []) => {
            (call.result, call.grain) = (first.ty().clone(), first.shape.grain);
            return call;
        }
        ("scale", []) => {
            findings.prints(first.ty());
            return call;
        }
        ("round" | "trunc" | "floor" | "ceil" | "ceiling" | "sign", []) | ("div", [_]) => 0,
        ("round" | "trunc", [count]) => match count.integer().map(|it| u8::try_from(it.max(0))) {
            Some(Ok(count @ ..=DECIMAL128_MAX_PRECISION)) => count,
            _ if let Grain::Decimals(_) = first.shape.grain => {
                call.grain = first.shape.grain;
                return call;
            }
            _ => return call,
        },
        _ => return call,
    };
    // A number of any digits stays one, as it may be NaN or too long for a decimal.
    let is_bounded = call.arguments.iter().all(|it| it.shape.grain != Grain::Unbounded);
    if is_bounded || customary.is_some_and(DataType::is_decimal) {
        call.grain = Grain::Decimals(decimals);
        if is_numeric {
            call.result.carrier =
                DataType::Decimal128(DECIMAL128_MAX_PRECISION, decimals.cast_signed());
        }
    }
    call
}

/// A function that Postgres lacks, at least for these arguments.
fn as_datafusion_does(findings: &Findings, name: &str, arguments: Vec<Value>) -> Result<Value> {
    let error = unsuited(name, &arguments);
    let Some(function) = syntax::builtin(name) else { return Err(external(error)) };
    let is_on_arrays = name.starts_with("array") || name.starts_with("map");
    let mut delivered = Vec::new();
    for mut argument in arguments {
        if let Kind::Array(_) = argument.kind()
            && is_on_arrays
        {
            let kind = argument.kind().clone();
            argument = coerce(findings, argument, &kind)?;
            argument.shape.customary.take_if(|it| *it == DataType::Utf8);
        }
        let argument = deliver(findings, argument)?;
        let compared = argument.ty().element().unwrap_or(argument.ty());
        if is_on_arrays && compared.carrier == DataType::Utf8 && needs_key(compared)? {
            return Err(external(error.hint("use `= any`, `@>`, `array_position` or `unnest`")));
        }
        delivered.push(argument);
    }
    foreign(delivered, |arguments| function.call(arguments)).map_err(|_| external(error))
}

fn null_if(findings: &Findings, value: Value, other: Value) -> Result<Value> {
    let equal = compare(findings, value.clone(), Operator::Eq, other.clone())?;
    // It has the type in which the two were compared, unless an operator takes them as they are.
    let value = match (value.kind(), other.kind()) {
        (Kind::Unknown, _) => {
            unify(findings, vec![value.clone(), other])?.map_or(value, |mut it| it.remove(0))
        }
        (Kind::Char, Kind::Text) if !other.shape.is_varchar => {
            coerce(findings, value, &Kind::Text)?
        }
        (ours, Kind::Numeric) if ours.is_exact() => coerce(findings, value, &Kind::Numeric)?,
        (ours, Kind::Real | Kind::Double) if ours.is_exact() => {
            coerce(findings, value, &Kind::Double)?
        }
        _ => value,
    };
    Ok(value.with_expr(when(equal, null(value.ty())?).otherwise(value.expr.clone())?))
}

fn extract(findings: &Findings, field: Value, value: Value) -> Result<Value> {
    let name = field.text().map(|it| it.trim_matches('\'').to_lowercase());
    let value =
        if name.as_deref() == Some("epoch") { value } else { zones::local(findings, value)? };
    let is_fine = value.shape.grain == Grain::NANOSECONDS;
    let arguments = [name.clone().map_or(field, Value::literal), value];
    let Some(mut call) = resolve(findings, "extract", &arguments)? else {
        return Err(external(
            unsuited("extract", &arguments[1..]).hint("cast it to a date or a timestamp"),
        ));
    };
    if let Some(scale) = name.as_deref().and_then(extracted_scale) {
        let is_fraction = scale > 0 || name.is_some_and(|it| it.starts_with("micro"));
        let scale = if is_fine && is_fraction { scale + 3 } else { scale };
        call.grain = Grain::Decimals(scale);
        if scale == 0 || findings.may_pad() {
            call.result.carrier = DataType::Decimal128(20 + scale, scale.cast_signed());
        }
    }
    Ok(call.finish())
}

/// A struct, whose fields are in the types in which they will leave.
fn record(findings: &Findings, name: &str, arguments: Vec<Value>) -> Result<Value> {
    let delivered = arguments.iter().map(|it| {
        // A field keeps its type, though it be stored as text.
        let customary = it.shape.customary.clone().filter(|it| *it != DataType::Utf8);
        deliver(findings, Value::shaped(it.expr.clone(), Shape { customary, ..it.shape.clone() }))
    });
    let delivered: Vec<_> = delivered.try_collect()?;
    let is_named = usize::from(name == "named_struct");
    let types = delivered
        .iter()
        .skip(is_named)
        .step_by(1 + is_named)
        .map(|it| it.ty().clone())
        .collect_vec();
    let function = if name == "struct" { core::r#struct() } else { core::named_struct() };
    let error = unsuited(name, &arguments);
    let mut record = foreign(delivered, |it| function.call(it)).map_err(|_| external(error))?;
    if let Kind::Struct(fields) = &mut record.shape.ty.kind {
        let known =
            fields.iter_mut().zip(types).filter(|(field, ty)| field.1.carrier == ty.carrier);
        known.for_each(|(field, ty)| field.1 = ty);
    }
    record.parts = if name == "struct" { arguments } else { Vec::new() };
    Ok(record)
}

/// A field of a struct, or a value of a map.
fn field(findings: &Findings, arguments: Vec<Value>) -> Result<Value> {
    let inner = |ty: Option<Type>, name: &Value| match ty?.kind {
        Kind::Struct(fields) => Some(fields.into_iter().find(|it| Some(&*it.0) == name.text())?.1),
        _ => None,
    };
    let ty = arguments[1..].iter().fold(Some(arguments[0].ty().clone()), inner);
    let error = Error::config(match arguments[arguments.len() - 1].text() {
        Some(name) => format!("this {} has no field `{name}`", arguments[0].kind()),
        None => format!("{} takes no subscript", arguments[0].kind()),
    });
    let is_struct = matches!(arguments[0].kind(), Kind::Struct(_));
    let given = |it: Value| if is_struct { Ok(it) } else { deliver(findings, it) };
    let arguments = arguments.into_iter().map(given).try_collect()?;
    let field = foreign(arguments, |it| core::get_field().call(it)).map_err(|_| external(error))?;
    Ok(match ty {
        Some(ty) if ty.carrier == field.ty().carrier => Value::new(field.expr, ty),
        _ => field,
    })
}
