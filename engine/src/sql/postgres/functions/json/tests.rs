//! Calls the overloads on values written as text.

use crate::sql::postgres::functions::arrays::tests::{answer, check};

#[test]
fn jsonb_is_printed_as_postgres_prints_it() {
    check(
        r#"
        ::jsonb ; text {"bb":1,"c":"\u00e9\/\n","bb":[ ]} ; {"c": "é/\n", "bb": []}
        ::jsonb ; text [1e2,-0.0,1.50E+1,0.1000000000000000000001] ; [100, 0.0, 15.0, 0.1000000000000000000001]
        ::json ; text {"b":1e2 ,"b":2} ; {"b":1e2 ,"b":2}
        ::json ; text [01] ; ! not valid JSON
        ::jsonb ; text "\u0000" ; ! can't hold
        jsonb_pretty ; jsonb {"a":[],"b":[1]} ; {¶    "a": [¶    ],¶    "b": [¶        1¶    ]¶}
        "#,
    );
}

#[test]
fn nesting_is_bounded() {
    let nested = |depth| format!("text {}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(answer("::jsonb", &[&nested(200)], 0).unwrap().len(), 400);
    assert!(answer("::jsonb", &[&nested(5000)], 0).unwrap_err().message().contains("levels deep"));
}

#[test]
fn parts_are_taken() {
    check(
        r#"
        -> ; json {"a":1,"a":[1 ,2e0]} ; text a ; [1 ,2e0]
        -> ; jsonb [1,2] ; bigint -1 ; 2
        ->> ; json {"a":"x\ty"} ; text b ; NULL
        ->> ; jsonb {"a":null} ; text a ; NULL
        #>> ; jsonb {"a":[0,"x\"y"]} ; text[] {a,1} ; x"y
        #> ; json {"a":{"b":1},"a":{"c":2}} ; text[] {a,b} ; 1
        json_extract_path_text ; json {"a":{"b":"c"}} ; text a ; text b ; c
        jsonb_array_elements_text ; jsonb ["a",null,{"b":1}] ; {a,NULL,"{\"b\": 1}"}
        json_object_keys ; json {"b":1,"a":2,"b":3} ; {b,a,b}
        jsonb_each value ; jsonb {"b":1,"a":null} ; {"null",1}
        json_array_length ; json {} ; ! not an array
        "#,
    );
}

#[test]
fn documents_are_cast() {
    check(
        r#"
        ::int ; jsonb -2.5 ; -3
        ::bigint ; json 9007199254740993 ; 9007199254740993
        ::bigint ; jsonb 9223372036854775807.5 ; ! doesn't fit
        ::numeric ; jsonb "1" ; ! not a number
        ::(a:numeric[],b:text,c:int) ; json {"a":[1.10,null],"b":{"x":1},"z":0} ; {"a":[1.10,null],"b":"{\"x\":1}","c":null}
        ::int[] ; json [1.5] ; ! 1.5
        ::jsonb ; double[] {1e20,NaN} ; [100000000000000000000, "NaN"]
        "#,
    );
}

#[test]
fn documents_are_compared() {
    check(
        r#"
        @> ; jsonb {"a":[1.0,{"b":2,"c":3}]} ; jsonb {"a":[{"b":2},1]} ; true
        @> ; jsonb [1] ; jsonb 1 ; true
        @> ; jsonb {"a":[1]} ; jsonb {"a":1} ; false
        ? ; jsonb ["a",1] ; text 1 ; false
        ?& ; jsonb {"a":null} ; text[] {a,NULL} ; true
        sorted distinct elements ; jsonb[] {"{}","[0]",true,10,9.0,9,"\"\"","null",[]} ; {[],"null","\"\"",9.0,10,true,[0],"{}"}
        "#,
    );
}

#[test]
fn documents_are_edited() {
    check(
        r#"
        || ; jsonb {"a":1,"b":2} ; jsonb {"a":3} ; {"a": 3, "b": 2}
        || ; jsonb {} ; jsonb [1] ; [{}, 1]
        - ; jsonb ["a",1,"a"] ; text a ; [1]
        - ; jsonb {} ; bigint 0 ; ! not an array
        #- ; jsonb {"a":[1,2]} ; text[] {a,-1} ; {"a": [1]}
        jsonb_set ; jsonb [1] ; text[] {-5} ; jsonb 2 ; [2, 1]
        jsonb_set ; jsonb {} ; text[] {a,b} ; jsonb 2 ; {}
        jsonb_insert ; jsonb [1,2] ; text[] {0} ; jsonb 3 ; bool t ; [1, 3, 2]
        jsonb_insert ; jsonb {"a":1} ; text[] {a} ; jsonb 3 ; ! already has
        json_strip_nulls ; json {"a" : null, "b":[null, 1.0e1]} ; {"b":[null,1.0e1]}
        "#,
    );
}

#[test]
fn documents_are_built() {
    check(
        r#"
        json_build_object ; text a ; int ; int 2 ; bool[] {t} ; {"a" : null, "2" : [true]}
        jsonb_build_object ; text ; int 1 ; ! key is NULL
        json_build_array ; []
        jsonb_build_array ; text a"b ; json {"b":1,"a":2} ; ["a\"b", {"a": 2, "b": 1}]
        json_object ; text[] {a,1,b,NULL} ; {"a" : "1", "b" : null}
        array_to_json ; int[][] {{1,2},{3,4}} ; bool t ; [[1,2],¶ [3,4]]
        json_agg ; int[][] {{1},{2}} ; [[1], ¶ [2]]
        json_object_agg ; text[] {a,a} ; int[] {1,2} ; { "a" : 1, "a" : 2 }
        jsonb_object_agg ; text[] {a,a} ; int[] {1,2} ; {"a": 2}
        "#,
    );
}
