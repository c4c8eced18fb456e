//! The expected values are what Postgres 15 gives.

use std::sync::Arc;

use itertools::Itertools;
use tablecast_core::{
    ErrorKind, Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, StringArray},
        datatypes::DataType,
    },
};

use super::Numeric;
use crate::sql::postgres::{
    functions::{Call, Input, Output, Slot, cast, overloads},
    types::{Kind, Type},
};

pub(crate) const FAILS: &str = "an error";

fn read(text: &str, ty: &Type) -> Result<ArrayRef> {
    let text: ArrayRef = Arc::new(StringArray::from(vec![(text != "NULL").then_some(text)]));
    cast(&text, &Kind::Text.into(), ty)
}

/// The first value as text. An array is `{a|b}`.
fn shown(values: Result<ArrayRef>, ty: &Type) -> String {
    match (values, ty.element()) {
        (Err(error), _) if error.kind() == ErrorKind::Bug => panic!("{error}"),
        (Err(_), _) => FAILS.into(),
        (Ok(values), _) if values.is_null(0) => "NULL".into(),
        (Ok(values), Some(ty)) => {
            let elements = values.as_list::<i32>().value(0);
            let mut each = (0..elements.len()).map(|at| shown(Ok(elements.slice(at, 1)), ty));
            format!("{{{}}}", each.join("|"))
        }
        (Ok(values), None) => {
            cast(&values, ty, &Kind::Text.into()).unwrap().as_string::<i32>().value(0).into()
        }
    }
}

#[track_caller]
pub(crate) fn assert_casts(from: Kind, to: Kind, cases: &[(&str, &str)]) {
    let (from, to) = (from.into(), to.into());
    for (text, expected) in cases {
        let values = cast(&read(text, &from).unwrap(), &from, &to);
        assert_eq!(shown(values, &to), *expected, "{text}");
    }
}

/// Each case is a name, its arguments and the answer.
#[track_caller]
pub(crate) fn assert_answers<const N: usize>(kinds: [Kind; N], cases: &[(&str, [&str; N], &str)]) {
    let types = kinds.map(Type::from);
    let suits = |(slot, ty): (&Slot, &Type)| [Slot::Any, Slot::Of(ty.kind.clone())].contains(slot);
    for (name, texts, expected) in cases {
        let mut named = overloads(name).iter().filter(|it| it.variadic || it.parameters.len() == N);
        let overload = named.find(|it| it.parameters.iter().zip(&types).all(suits)).unwrap();
        let Slot::Of(result) = overload.result.clone() else {
            panic!("{name} has no plain result")
        };
        let arguments =
            texts.iter().zip(&types).map(|(it, ty)| read(it, ty).unwrap()).collect_vec();
        let call = Call { arguments: &arguments, types: &types, result: &result.into(), rows: 1 };
        assert_eq!(shown((overload.run)(&call), call.result), *expected, "{name}{texts:?}");
    }
}

fn numeric(text: &str) -> Numeric {
    text.parse().unwrap()
}

#[test]
fn keys_are_in_the_order_of_their_numbers() {
    let rising = "-inf -1e40 -10 -9 -1.01 -1 -0.5 0 1e-40 0.5 1 1.01 9 10 1e40 inf NaN";
    for (lower, higher) in rising.split(' ').map(numeric).tuple_windows() {
        assert!(lower < higher && lower.key() < higher.key(), "{lower} and {higher}");
        assert!(!higher.key().starts_with(&lower.key()) && !lower.key().starts_with(&higher.key()));
    }
    assert_eq!(numeric("1.1").key(), numeric("1.10").key());
    assert_eq!(numeric("0").key(), numeric("-0.00").key());
}

#[test]
fn a_numeric_is_rounded_to_its_carrier_and_must_fit() {
    let carried = |text, carrier: DataType| {
        let array = Numeric::array(vec![Some(numeric(text))], &carrier).ok()?;
        assert_eq!(array.data_type(), &carrier);
        Some(Numeric::reader(&array).unwrap()(0).unwrap().to_string())
    };
    assert_eq!(carried("-1.005", DataType::Decimal128(3, 2)).unwrap(), "-1.01");
    assert_eq!(carried("1250", DataType::Decimal128(3, -2)).unwrap(), "1300");
    assert_eq!(carried("1e19", DataType::UInt64).unwrap(), "10000000000000000000");
    assert_eq!(carried("9.995", DataType::Decimal128(3, 2)), None);
    assert_eq!(carried("NaN", DataType::Decimal128(3, 2)), None);
    assert_eq!(carried("128", DataType::Int8), None);
}

#[test]
fn unlike_in_postgres_a_cast_to_an_integer_cuts_toward_zero() {
    for kind in [Kind::Numeric, Kind::Double] {
        assert_casts(
            kind,
            Kind::BigInt,
            &[("2.9", "2"), ("-2.9", "-2"), ("1e19", FAILS), ("NaN", FAILS)],
        );
    }
}

#[test]
fn a_variance_is_finished_from_exact_sums() {
    assert_answers(
        [Kind::Numeric, Kind::Numeric, Kind::Numeric, Kind::Boolean, Kind::Boolean],
        &[
            ("variance", ["3", "7", "21", "t", "f"], "2.3333333333333333"),
            ("variance", ["3", "7", "21", "f", "t"], "1.2472191289246471"),
            ("variance", ["1", "7", "49", "t", "f"], "NULL"),
        ],
    );
}

#[test]
fn numbers_are_read_and_printed() {
    assert_casts(
        Kind::Text,
        Kind::Numeric,
        &[
            (" 1.50e1 ", "15.0"),
            ("-.5", "-0.5"),
            ("-inf", "-Infinity"),
            ("1e-3", "0.001"),
            ("1e131072", FAILS),
            ("1_0", FAILS),
        ],
    );
    assert_casts(Kind::Text, Kind::Boolean, &[(" YE", "true"), ("of", "false"), ("o", FAILS)]);
    assert_casts(
        Kind::Text,
        Kind::Double,
        &[
            ("1e15", "1e+15"),
            ("1e14", "100000000000000"),
            ("1e-5", "1e-05"),
            ("1e23", "9.999999999999999e+22"),
            ("1e-400", FAILS),
        ],
    );
    assert_casts(
        Kind::Text,
        Kind::Real,
        &[("1e6", "1e+06"), ("2097152.25", "2.0971522e+06"), ("1e39", FAILS)],
    );
    assert_casts(Kind::Double, Kind::Numeric, &[("0.30000000000000004", "0.3")]);
    assert_casts(Kind::Real, Kind::Numeric, &[("1234567", "1234570")]);
}

#[test]
fn numerics_have_the_scale_that_postgres_gives() {
    assert_answers(
        [Kind::Numeric, Kind::Numeric],
        &[
            ("+", ["1.10", "2"], "3.10"),
            ("+", ["inf", "-inf"], "NaN"),
            ("*", ["1e20", "1.0e19"], "1000000000000000000000000000000000000000"),
            ("/", ["1", "3"], "0.33333333333333333333"),
            ("/", ["100000", "3"], "33333.333333333333"),
            ("/", ["1", "0"], FAILS),
            ("%", ["-7.5", "2"], "-1.5"),
            ("div", ["-7.5", "2"], "-3"),
            ("lcm", ["1.5", "4"], "12.0"),
            ("power", ["2", "0.5"], "1.4142135623730950"),
            ("power", ["0.5", "17"], "0.0000076293945313"),
            ("power", ["-2", "-3"], "-0.1250000000000000"),
            ("power", ["-2", "0.5"], FAILS),
            ("power", ["10", "1e9"], FAILS),
            ("log", ["2", "8"], "3.0000000000000000"),
            ("log", ["1", "8"], FAILS),
        ],
    );
    assert_answers(
        [Kind::Numeric],
        &[
            ("sqrt", ["2"], "1.414213562373095"),
            ("exp", ["-10"], "0.00004539992976248485"),
            ("exp", ["6000"], FAILS),
            ("ln", ["1.0001"], "0.00009999500033330834"),
            ("ln", ["1e100"], "230.25850929940457"),
            ("round", ["-2.5"], "-3"),
            ("floor", ["-0.1"], "-1"),
            ("trim_scale", ["1.500"], "1.5"),
        ],
    );
    assert_answers(
        [Kind::Numeric, Kind::BigInt, Kind::BigInt],
        &[
            ("numeric typmod", ["1250", "2", "-2"], "1300"),
            ("numeric typmod", ["9.95", "2", "1"], FAILS),
        ],
    );
}

#[test]
fn floats_and_integers_stay_in_range() {
    assert_answers(
        [Kind::Double, Kind::Double],
        &[
            ("*", ["1e300", "1e300"], FAILS),
            ("*", ["1e-300", "1e-300"], FAILS),
            ("/", ["1", "0"], FAILS),
            ("+", ["inf", "1"], "Infinity"),
        ],
    );
    assert_answers(
        [Kind::Double],
        &[
            ("round", ["2.5"], "2"),
            ("ln", ["0"], FAILS),
            ("asin", ["2"], FAILS),
            ("sind", ["30"], "0.5"),
            ("tand", ["135"], "-1"),
        ],
    );
    assert_answers(
        [Kind::BigInt, Kind::BigInt],
        &[
            ("/", ["-9223372036854775808", "-1"], FAILS),
            ("%", ["-9223372036854775808", "-1"], "0"),
            ("gcd", ["-12", "18"], "6"),
        ],
    );
}

#[test]
fn patterns_write_and_read_numbers() {
    assert_answers(
        [Kind::Numeric, Kind::Text],
        &[
            ("to_char", ["-1234.5", "99,999.00"], " -1,234.50"),
            ("to_char", ["0.5", "9.99"], "  .50"),
            ("to_char", ["1.50", "FM90.99"], "1.5"),
            ("to_char", ["-5", "999PR"], "  <5>"),
            ("to_char", ["5", "S000"], "+005"),
            ("to_char", ["100", "99.9"], " ##.#"),
        ],
    );
    assert_answers(
        [Kind::Text, Kind::Text],
        &[
            ("to_number", ["$1,234.56", "L9G999D99"], "1234.56"),
            ("to_number", ["12-", "99S"], "-12"),
        ],
    );
}
