//! The expected values are what Postgres 15 gives, in a `C.UTF-8` database.

use crate::sql::postgres::{
    functions::math::tests::{FAILS, assert_answers, assert_casts},
    types::Kind,
};

#[test]
fn text_is_counted_in_characters() {
    assert_answers(
        [Kind::Text],
        &[
            ("upper", ["straße é"], "STRAßE É"),
            ("lower", ["ΑΣİ"], "ασi"),
            ("initcap", ["éLAN o'neil 1a"], "Élan O'Neil 1a"),
            ("length", ["é"], "1"),
        ],
    );
    assert_answers(
        [Kind::Text, Kind::BigInt],
        &[
            ("left", ["éab", "-1"], "éa"),
            ("right", ["éab", "-1"], "ab"),
            ("substr", ["éab", "-1"], "éab"),
            ("repeat", ["ab", "-1"], ""),
        ],
    );
    assert_answers(
        [Kind::Text, Kind::BigInt, Kind::BigInt],
        &[("substr", ["éab", "0", "2"], "é"), ("substr", ["éab", "1", "-1"], FAILS)],
    );
    assert_answers(
        [Kind::Text, Kind::BigInt, Kind::Text],
        &[
            ("lpad", ["é", "4", "xy"], "xyxé"),
            ("rpad", ["éab", "2", "x"], "éa"),
            ("lpad", ["a", "3", ""], "a"),
        ],
    );
    assert_answers(
        [Kind::Text, Kind::Text, Kind::BigInt],
        &[
            ("split_part", ["aaab", "aa", "-1"], "ab"),
            ("split_part", ["a", ",", "0"], FAILS),
            ("overlay", ["éab", "x", "0"], FAILS),
        ],
    );
    assert_answers(
        [Kind::Text, Kind::Text, Kind::Text],
        &[
            ("translate", ["abc", "ab", "é"], "éc"),
            ("string_to_array", ["a,,b", ",", ""], "{a|NULL|b}"),
            ("string_to_array", ["éa", "NULL", "NULL"], "{é|a}"),
        ],
    );
}

#[test]
fn bytes_and_uuids_are_read_and_printed() {
    assert_casts(
        Kind::Text,
        Kind::Bytes,
        &[(r"\x0A ff", r"\x0aff"), (r"a\\\001", r"\x615c01"), (r"a\b", FAILS)],
    );
    assert_answers(
        [Kind::Bytes, Kind::Text],
        &[("encode", ["a", "base64"], "YQ=="), ("encode", [r"\x5cff41", "escape"], r"\\\377A")],
    );
    assert_answers([Kind::Text, Kind::Text], &[("decode", ["YQ", "base64"], FAILS)]);
    assert_casts(
        Kind::Text,
        Kind::Uuid,
        &[
            ("{A0EE-BC999C0B4EF8BB6D6BB9BD380A11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
            ("a0e-ebc999c0b4ef8bb6d6bb9bd380a11", FAILS),
        ],
    );
}

#[test]
fn any_values_are_formatted() {
    assert_answers(
        [Kind::Text, Kind::Boolean, Kind::Double],
        &[
            ("concat", ["NULL", "t", "1"], "t1"),
            ("concat_ws", [",", "NULL", "1e20"], "1e+20"),
            ("format", ["%2$-3s|%1$3s|%L%%", "f", "1"], "1  |  f|'1'%"),
            ("format", ["%s %s %s", "t", "1"], FAILS),
        ],
    );
    assert_answers(
        [Kind::Text],
        &[
            ("quote_literal", [r"a'\"], r"E'a''\\'"),
            ("quote_ident", ["user"], r#""user""#),
            ("quote_nullable", ["NULL"], "NULL"),
        ],
    );
}

#[test]
fn like_and_similar_match_the_whole_text() {
    assert_answers(
        [Kind::Text, Kind::Text, Kind::Text],
        &[
            ("like", ["a%b", "_#%%", "#"], "true"),
            ("like", ["abab", "%ab%b", ""], "true"),
            ("like", ["ab", r"a\", r"\"], FAILS),
            ("ilike", ["É", "é", r"\"], "true"),
            ("similar to", ["abc", "a.c", r"\"], "false"),
            ("similar to", ["abc", "(a|b)%", r"\"], "true"),
            ("substring", ["foobar", r#"%#"o_b#"%"#, "#"], "oob"),
        ],
    );
}

#[test]
fn a_regular_expression_means_what_it_does_in_postgres() {
    assert_answers(
        [Kind::Text, Kind::Text],
        &[
            ("~", ["a\nb", "^a.b$"], "true"),
            ("~", ["ab", r"\bab"], "false"),
            ("~", ["a b", r"\mb\M"], "true"),
            ("~", ["٣", r"\d"], "false"),
            ("~", ["&", "[a&&b]"], "true"),
            ("~", ["a", "a**"], FAILS),
            ("substring", ["a1 b2", r"(?<=b)\d"], "2"),
            ("regexp_match", ["abc", "(a|ab)(c|bcd)?"], "{ab|c}"),
            ("regexp_match", ["ab123", r"(.*?)(\d+)"], "{ab|1}"),
            ("regexp_match", ["aaa", "(a*)+"], "{}"),
            ("regexp_match", ["ab", "(?:(a)|(b))*"], "{NULL|b}"),
            ("regexp_split_to_array", ["a  b", r"\s*"], "{a|b}"),
        ],
    );
    assert_answers(
        [Kind::Text, Kind::Text, Kind::Text, Kind::Text],
        &[
            ("regexp_replace", ["abc", "b*", "X", "g"], "XaXXcX"),
            ("regexp_replace", ["aBab", "(b)", r"\1\&$1", "i"], "aBB$1ab"),
            ("regexp_replace", ["abab", "a|ab", "X", "g"], "XX"),
        ],
    );
    assert_answers(
        [Kind::Text, Kind::Text, Kind::BigInt, Kind::BigInt],
        &[
            ("regexp_instr", ["éaéa", "a", "1", "2"], "4"),
            ("regexp_substr", ["a", "a", "3", "1"], "NULL"),
        ],
    );
}

#[test]
fn what_is_past_a_limit_is_refused() {
    assert_answers(
        [Kind::Text, Kind::BigInt],
        &[
            ("repeat", ["ab", "1000000000"], FAILS),
            ("lpad", ["a", "9223372036854775807"], FAILS),
            ("format", ["%2000000000s", "1"], FAILS),
        ],
    );
    let nested = format!("{}a{}", "(".repeat(10_000), ")".repeat(10_000));
    assert_answers(
        [Kind::Text, Kind::Text],
        &[("~", ["a", &nested], FAILS), ("~", ["aa", r"(a)\1"], FAILS)],
    );
}
