//! What to pass for a parameter of each of Postgres's types.

use itertools::Itertools;

/// A type's name in `pg_type` and in SQL, its columns, and literals of it.
type Samples = (&'static str, &'static str, &'static [&'static str], &'static [&'static str]);

const TYPES: &[Samples] = &[
    ("bool", "boolean", &["bo"], &["true", "false"]),
    ("int2", "smallint", &["i2"], &["2::smallint", "(-1)::smallint"]),
    ("int4", "integer", &["i4", "k"], &["2", "(-1)", "0"]),
    ("int8", "bigint", &["i8"], &["3::bigint", "(-1)::bigint"]),
    ("numeric", "numeric", &["n", "d2", "w"], &["2.5", "(-0.50)", "10.0"]),
    ("float4", "real", &["f4"], &["0.5::real", "(-2.5)::real"]),
    ("float8", "float8", &["f8"], &["0.5::float8", "(-2.5)::float8"]),
    ("text", "text", &["s", "vc", "digits"], &["'b'", "''", "'a.'"]),
    ("bpchar", "char(5)", &["ch"], &["'ab'::char(5)"]),
    ("anyenum", "mood", &["en"], &["'ok'"]),
    ("uuid", "uuid", &["uid"], &["'F47AC10B-58CC-4372-A567-0E02B2C3D479'::uuid"]),
    ("date", "date", &["dt"], &["date '2024-02-29'"]),
    ("time", "time", &["tm"], &["time '12:00:00'"]),
    ("timetz", "timetz", &["ttz"], &["'10:00+00'::timetz"]),
    ("timestamp", "timestamp", &["ts"], &["timestamp '2024-02-29 12:00:00.5'"]),
    ("timestamptz", "timestamptz", &["tz"], &["timestamptz '2026-03-29 03:00:00+02'"]),
    ("interval", "interval", &["iv"], &["interval '36 hours'", "interval '1 month'"]),
    ("json", "json", &["js"], &[r#"'{"a": [1.0]}'::json"#, r#"'[1, "b"]'::json"#]),
    ("jsonb", "jsonb", &["jb"], &[r#"'{"a": 1}'::jsonb"#, r#"'[1, "b"]'::jsonb"#]),
    ("_int4", "integer[]", &["ia"], &["array[1, 2]"]),
    ("_text", "text[]", &["sa"], &["array['a', 'b']"]),
    ("bytea", "bytea", &["bin"], &[r"'\x61'::bytea"]),
];

const FIELDS: &str = "microseconds milliseconds second minute hour day week month quarter year \
    decade century millennium dow isodow doy isoyear epoch julian timezone";

/// Text parameters that take only certain words: the function, the place, and the words.
const WORDS: &[(&str, usize, &str)] = &[
    ("date_part", 0, FIELDS),
    ("date_trunc", 0, FIELDS),
    ("date_trunc", 2, "Europe/Berlin America/New_York UTC"),
    ("decode", 1, "hex base64 escape"),
    ("encode", 1, "hex base64 escape"),
    ("regexp_count", 3, "i n"),
    ("regexp_instr", 5, "i n"),
    ("regexp_like", 2, "i n"),
    ("regexp_match", 2, "i n"),
    ("regexp_replace", 3, "g i gn"),
    ("timezone", 0, "Europe/Berlin America/New_York UTC"),
    ("to_char", 1, "YYYY-MM-DD HH24:MI:SS.US Dy,FMMonth 990.99 FM9,999.0"),
    ("to_date", 1, "YYYY DD J"),
    ("to_timestamp", 1, "YYYY HH24 SSSS"),
];

/// What may be passed for one parameter.
pub struct Arguments {
    pub columns: &'static [&'static str],
    pub literals: Vec<String>,
}

impl Arguments {
    /// `None` for a type that the tables don't have.
    pub fn of(function: &str, place: usize, ty: &str) -> Option<Self> {
        let words = WORDS.iter().find(|it| (it.0, it.1, "text") == (function, place, ty));
        if let Some((.., words)) = words {
            let literals = words.split(' ').map(|word| format!("'{word}'")).collect();
            return Some(Self { columns: &[], literals });
        }
        let (.., columns, literals) = TYPES.iter().find(|it| it.0 == ty)?;
        Some(Self { columns, literals: literals.iter().map(|it| it.to_string()).collect() })
    }
}

/// How a cast to this type is written. A `char` would cut text, and we have no enums' names.
pub fn cast_target(ty: &str) -> Option<&'static str> {
    TYPES.iter().find(|it| it.0 == ty && !matches!(ty, "bpchar" | "anyenum")).map(|it| it.1)
}

/// The lists of real types that a list with polymorphic ones stands for.
pub fn instances(parameters: &[&str]) -> Vec<Vec<String>> {
    let instance = |item: &str| {
        let real = |parameter: &&str| match *parameter {
            "anyarray" | "anycompatiblearray" => format!("_{item}"),
            "any" | "anyelement" | "anynonarray" | "anycompatible" => item.into(),
            other => other.into(),
        };
        parameters.iter().map(real).collect_vec()
    };
    TYPES.iter().map(|it| instance(it.0)).unique().collect()
}
