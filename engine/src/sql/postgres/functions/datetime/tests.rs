//! Answers that were taken from Postgres 15, and the moves between carriers.

use std::sync::Arc;

use itertools::Itertools;
use tablecast_core::{
    Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, StringArray},
        datatypes::{DataType, IntervalUnit, TimeUnit},
    },
};

use super::{calendar::Civil, json_text};
use crate::sql::postgres::{
    functions::{Call, Slot, cast, key, overloads},
    types::{Kind, Type},
};

/// A value that is written as `date 2026-01-31`.
fn value(written: &str) -> Result<(ArrayRef, Type)> {
    let (kind, text) = written.split_once(' ').unwrap();
    let ty = Type::from(match kind {
        "date" => Kind::Date,
        "time" => Kind::Time,
        "timetz" => Kind::TimeWithZone,
        "timestamp" => Kind::Timestamp,
        "timestamptz" => Kind::Instant,
        "interval" => Kind::Interval,
        "int" => Kind::BigInt,
        "float" => Kind::Double,
        _ => Kind::Text,
    });
    let text: ArrayRef = Arc::new(StringArray::from(vec![text]));
    Ok((cast(&text, &Kind::Text.into(), &ty)?, ty))
}

fn shown(array: &ArrayRef, ty: &Type) -> Result<String> {
    if let Some(element) = ty.element() {
        return shown(array.as_list::<i32>().values(), element);
    }
    let texts = cast(array, ty, &Kind::Text.into())?;
    Ok(texts.as_string::<i32>().iter().map(|text| text.unwrap_or("NULL")).join(", "))
}

/// A value, or a function's name and its arguments, with `|` between them.
fn answer(question: &str) -> Result<String> {
    let Some((name, arguments)) = question.split_once(" | ") else {
        return value(question).and_then(|(array, ty)| shown(&array, &ty));
    };
    let (arguments, types): &(Vec<_>, Vec<_>) = &arguments.split(" | ").map(value).try_collect()?;
    let slots = types.iter().map(|ty| Slot::Of(ty.kind.clone())).collect_vec();
    let overload = overloads(name).iter().find(|it| it.parameters == slots).expect(question);
    let Slot::Of(kind) = overload.result.clone() else { panic!("{name} gives no one kind") };
    let result = &kind.into();
    shown(&(overload.run)(&Call { arguments, types, result, rows: 1 })?, result)
}

/// Checks lines of `question => answer`.
fn check(lines: &str) {
    for line in lines.trim().lines() {
        let (question, expected) = line.trim().split_once(" => ").unwrap();
        assert_eq!(answer(question).as_deref().unwrap_or("error"), expected, "{question}");
    }
}

#[test]
fn days_are_counted_as_chrono_counts_them() {
    use chrono::{Datelike, NaiveDate};

    for days in (-2_500_000..3_000_000).step_by(89) {
        let (civil, theirs) =
            (Civil::from_days(days.into()), NaiveDate::from_epoch_days(days).unwrap());
        assert_eq!(
            Some(civil),
            Civil::new(theirs.year().into(), theirs.month().into(), theirs.day().into())
        );
        assert_eq!(civil.days(), i64::from(days));
    }
}

#[test]
fn text_is_read_or_refused() {
    check(
        "date 01/02/26 => 2026-01-02
        date Mon, 5 January 2026 => 2026-01-05
        date 20260131 => 2026-01-31
        date 0044-03-15 BC => 0044-03-15 BC
        date 5874897-12-31 => 5874897-12-31
        date 2026-02-29 => error
        date 31/01/2026 => error
        date today => error
        time 12:30 am => 00:30:00
        time 24:00 => 24:00:00
        time 24:00:01 => error
        timetz 10:00:00.50-0330 => 10:00:00.5-03:30
        timestamp 2026-01-01T10:00:00+02 => 2026-01-01 10:00:00
        timestamptz 2026-01-01T10:00:00+02 => 2026-01-01 08:00:00+00
        timestamptz 2026-01-01 10:00 UTC+2 => 2026-01-01 12:00:00+00
        timestamptz Jul 1 2026 1:00 pm europe/berlin => 2026-07-01 11:00:00+00
        timestamp -Infinity => -infinity
        timestamp 294277-01-01 => error
        interval 1.5 years 1.5 months => 1 year 7 mons 15 days
        interval @ 1 day -2 hours ago => -1 days +02:00:00
        interval 1-2 3 -4:05:06.5 => 1 year 2 mons 3 days -04:05:06.5
        interval P1Y2.5WT-90M => 1 year 17 days 10:30:00
        interval 90 => 00:01:30
        interval 1 day 2 days => error
        interval 2147483648 days => error",
    );
}

#[test]
fn arithmetic() {
    check(
        "+ | date 2026-01-31 | interval 36 hours => 2026-02-01 12:00:00
        + | timestamp 2024-01-31 10:00 | interval 1 mon 1 day => 2024-03-01 10:00:00
        + | date infinity | int 1 => infinity
        + | time 23:00 | interval 1 day 2 hours => 01:00:00
        + | date 2026-01-01 | timetz 01:00+02 => 2025-12-31 23:00:00+00
        - | date 2026-03-01 | date 2026-01-01 => 59
        - | timestamp 2026-01-01 | timestamp 2026-03-01 12:00 => -59 days -12:00:00
        - | timestamp infinity | timestamp 2026-01-01 => error
        * | interval 1 mon 1 day | float 0.5 => 15 days 12:00:00
        / | interval 1 mon 1 second | float 7 => 4 days 06:51:25.832457
        / | interval 1 day | float 0 => error
        * | interval 1 day | float NaN => error
        age | timestamp 2026-03-01 | timestamp 2026-01-31 12:00 => 1 mon 12:00:00
        justify_interval | interval 1 mon -1 hour => 29 days 23:00:00
        justify_hours | interval 1 mon 1 day -49 hours => 1 mon -1 days -01:00:00
        make_interval | int 1 | int 0 | int 1 | int 1 | int 0 | int 0 | float 1.5 => 1 year 8 days 00:00:01.5
        make_date | int -44 | int 3 | int 15 => 0044-03-15 BC
        to_timestamp | float 1700000000.25 => 2023-11-14 22:13:20.25+00
        overlaps | time 1:00 | time 2:00 | time 2:00 | interval 1 hour => false
        generate_series | timestamp 2026-01-31 | timestamp 2026-03-31 | interval 1 mon => 2026-01-31 00:00:00, 2026-02-28 00:00:00, 2026-03-28 00:00:00
        generate_series | timestamp 2026-01-01 | timestamp infinity | interval 1 day => error",
    );
}

#[test]
fn fields() {
    check(
        "extract | text second | timestamp 2026-01-01 10:00:59.5 => 59.500000
        extract | text YEARS | date 0001-12-31 BC => -1
        extract | text week | date 2027-01-01 => 53
        extract | text century | date 2000-12-31 => 20
        extract | text julian | timestamp 2026-01-01 08:00 => 2461042.33333333333333333333
        extract | text epoch | interval 13 mons -1 second => 34149599.000000
        extract | text year | timestamp -infinity => -Infinity
        extract | text month | date infinity => NULL
        extract | text timezone | timestamp 2026-01-01 => error
        date_trunc | text week | timestamp 2026-01-01 10:00 => 2025-12-29 00:00:00
        date_trunc | text century | timestamp 2000-06-01 => 1901-01-01 00:00:00
        date_trunc | text hour | interval 1 day -90 minutes => 1 day -01:00:00
        date_bin | interval 15 min | timestamp 1969-12-31 23:50 | timestamp 2001-01-01 => 1969-12-31 23:45:00",
    );
}

#[test]
fn zones() {
    check(
        "timezone | text Europe/Berlin | timestamp 2026-03-29 02:30 => 2026-03-29 01:30:00+00
        timezone | text Europe/Berlin | timestamp 2026-10-25 02:30 => 2026-10-25 01:30:00+00
        timezone | text Europe/Berlin | timestamptz 9999-07-01 12:00 => 9999-07-01 14:00:00
        timezone | text CET | timestamptz 2026-07-01 12:00 => 2026-07-01 13:00:00
        timezone | text +02 | timestamptz 2026-07-01 12:00 => 2026-07-01 10:00:00
        timezone | interval 2 hours | timestamptz 2026-07-01 12:00 => 2026-07-01 14:00:00
        timezone | text Mars | timestamptz 2026-07-01 => error
        date_trunc | text day | timestamptz 2026-03-29 12:00 | text Europe/Berlin => 2026-03-28 23:00:00+00",
    );
}

#[test]
fn patterns() {
    check(
        r#"to_char | date 2026-05-02 | text FMDay, FMDDth Month YYYY "Q"Q => Saturday, 2nd May       2026 Q2
        to_char | timestamptz 2027-01-01 13:05:09.25 | text IYYY-IW HH12:MI:SS.MS am TZ => 2026-53 01:05:09.250 pm UTC
        to_char | interval 3 days 100:05:00 | text DD HH24:MI => 03 100:05
        to_char | interval 1 day | text Month => error
        to_char | date infinity | text YYYY => NULL
        to_date | text 03/04/2026 | text DD/MM/YYYY => 2026-04-03
        to_date | text 5  dec 69 | text DD Mon YY => 2069-12-05
        to_date | text 2026-53-5 | text IYYY-IW-ID => 2027-01-01
        to_date | text 20260230 | text YYYYMMDD => error
        to_timestamp | text 2026-01-02 3:04.5 PM -03:30 | text YYYY-MM-DD HH:MI.MS AM TZH:TZM => 2026-01-02 18:34:00.5+00"#,
    );
}

#[test]
fn what_only_datafusion_had_still_works() {
    check(
        "timestamp +12026-01-31 => 12026-01-31 00:00:00
        extract | text second | time 10:00:01.123456789 => 1.123456789
        * | interval 3 nanoseconds | float 2 => 00:00:00.000000006
        date_bin | interval 3 mons | timestamp 2026-05-15 => 2026-04-01 00:00:00
        to_timestamp | text 2026-01-31T10:00:00+01:00 => 2026-01-31 09:00:00+00
        to_char | date 2026-01-31 | text %d.%m.%Y => 31.01.2026
        to_date | text 31.01.2026 | text %d.%m.%Y => 2026-01-31
        to_timestamp | text 2026-07-01 12:00 Asia/Tokyo | text %F %R %Z => 2026-07-01 03:00:00+00",
    );
}

#[test]
fn a_carrier_rounds_a_value_or_refuses_it() {
    use DataType::{Duration, Interval, Time64, Timestamp, Utf8};
    use TimeUnit::{Microsecond, Nanosecond, Second};

    let zone = Some("Asia/Tokyo".into());
    for (written, carrier, expected) in [
        ("timestamptz 2026-01-01 00:00:00.5", Timestamp(Second, zone), "2026-01-01 00:00:01+00"),
        ("timestamp 1999-01-01 00:00:00.5", Timestamp(Second, None), "1999-01-01 00:00:00"),
        ("timestamp -infinity", Timestamp(Microsecond, None), "-infinity"),
        ("timestamp infinity", Timestamp(Nanosecond, None), "error"),
        ("timestamp 9999-12-31", Timestamp(Nanosecond, None), "error"),
        ("time 23:59:59.9999995", Time64(Microsecond), "24:00:00"),
        ("interval -36 hours", Duration(Microsecond), "-1 days -12:00:00"),
        ("interval 1 mon", Duration(Microsecond), "error"),
        ("interval 14 mons -1 day 25:00:00.5", Utf8, "1 year 2 mons -1 days +25:00:00.5"),
        ("interval 1 mon 25 hours", Interval(IntervalUnit::MonthDayNano), "1 mon 25:00:00"),
        ("interval 3000000 hours", Interval(IntervalUnit::MonthDayNano), "error"),
    ] {
        let (array, wide) = value(written).unwrap();
        let narrow = wide.kind.clone().carried_by(carrier);
        let moved = cast(&array, &wide, &narrow).and_then(|moved| {
            assert_eq!(*moved.data_type(), narrow.carrier);
            shown(&moved, &narrow)
        });
        assert_eq!(moved.as_deref().unwrap_or("error"), expected, "{written}");
    }
}

#[test]
fn keys_are_in_the_order_of_their_values() {
    let key = |written: &str| {
        let (array, ty) = value(written).unwrap();
        key(&array, &ty).unwrap().as_binary::<i32>().value(0).to_vec()
    };
    assert_eq!(key("interval 1 mon"), key("interval 720 hours"));
    for ascending in [
        ["interval -1 day", "interval 0", "interval 1 day", "interval 25 hours"],
        ["timetz 01:00+05", "timetz 12:00+02", "timetz 10:00+00", "timetz 23:00-05"],
    ] {
        assert!(ascending.map(key).is_sorted_by(|a, b| a < b), "{ascending:?}");
    }
}

#[test]
fn json_has_iso_timestamps() {
    for (written, expected) in [
        ("timestamp 2026-01-31 10:00:00.5", "2026-01-31T10:00:00.5"),
        ("timestamptz 0044-03-15 BC", "0044-03-15T00:00:00+00:00 BC"),
        ("timetz 10:00+02", "10:00:00+02"),
        ("interval 1 day", "1 day"),
    ] {
        let (array, ty) = value(written).unwrap();
        assert_eq!(json_text(&array, &ty).unwrap().as_string::<i32>().value(0), expected);
    }
}
