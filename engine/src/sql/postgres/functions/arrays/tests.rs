//! Calls the overloads on values written as text.

use std::sync::Arc;

use itertools::Itertools;
use tablecast_core::{
    Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, Int32Array, ListArray, StringArray},
        buffer::OffsetBuffer,
        datatypes::Field,
    },
};

use crate::sql::postgres::{
    functions::{Call, Slot, can_cast, cast, overloads},
    types::{Kind, Type},
};

/// A type by its name, with no spaces in it.
fn type_named(name: &str) -> Type {
    use Kind::{BigInt, Boolean, Char, Double, Int, Json, Jsonb, Numeric, Text};

    if let Some(element) = name.strip_suffix("[]") {
        return Kind::array_of(type_named(element)).into();
    }
    if let Some(fields) = name.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
        let fields = fields.split(',').flat_map(|it| it.split_once(':'));
        return Kind::Struct(fields.map(|(name, ty)| (name.into(), type_named(ty))).collect())
            .into();
    }
    let kinds = [BigInt, Boolean, Char, Double, Int, Json, Jsonb, Numeric, Text];
    kinds.into_iter().find(|kind| kind.to_string().starts_with(name)).unwrap().into()
}

fn from_text(texts: Vec<Option<&str>>, ty: &Type) -> Result<ArrayRef> {
    cast(&(Arc::new(StringArray::from(texts)) as ArrayRef), &Kind::Text.into(), ty)
}

/// Calls a function, or a cast such as `::jsonb`, on arguments such as `int[] {1,2}`. One with no
/// value is NULL. The argument at `varying` has two rows and the others are constants.
pub(in super::super) fn answer(name: &str, arguments: &[&str], varying: usize) -> Result<String> {
    let (mut values, mut types) = (Vec::new(), Vec::new());
    for (place, argument) in arguments.iter().enumerate() {
        let (ty, text) =
            argument.split_once(' ').map_or((*argument, None), |it| (it.0, Some(it.1)));
        let (ty, rows) = (type_named(ty), if place == varying { 2 } else { 1 });
        values.push(from_text(vec![text; rows + 1], &ty)?.slice(1, rows));
        types.push(ty);
    }
    let (values, ty) = match name.strip_prefix("::").map(type_named) {
        Some(to) => (cast(&values[0], &types[0], &to)?, to),
        None => called(name, &values, &types)?,
    };
    let has_text = can_cast(&ty, &Kind::Text.into());
    let shown = Type::from(if has_text { Kind::Text } else { Kind::Json });
    let texts = cast(&values, &ty, &shown)?;
    let texts = texts.as_string::<i32>().iter().map(|it| it.unwrap_or("NULL"));
    Ok(texts.dedup().exactly_one().ok().unwrap().into())
}

fn called(name: &str, arguments: &[ArrayRef], types: &[Type]) -> Result<(ArrayRef, Type)> {
    for overload in overloads(name) {
        let last = overload.parameters.len() - 1;
        let (mut elements, mut suits) = (Vec::new(), overload.variadic || types.len() == last + 1);
        for (place, ty) in types.iter().enumerate() {
            match &overload.parameters[place.min(last)] {
                Slot::Of(kind) => suits &= *kind == ty.kind,
                Slot::Any => {}
                Slot::Element => elements.push(Some(ty)),
                Slot::Array => elements.push(ty.element()),
            }
        }
        if suits && elements.iter().all_equal() && !elements.contains(&None) {
            let result = match &overload.result {
                Slot::Of(kind) => kind.clone().into(),
                Slot::Array => Kind::array_of(elements[0].unwrap().clone()).into(),
                _ => elements[0].unwrap().clone(),
            };
            return Ok((
                (overload.run)(&Call { arguments, types, result: &result, rows: 2 })?,
                result,
            ));
        }
    }
    panic!("no overload of {name} suits");
}

/// Checks lines of a name, arguments and an answer, with ` ; ` between. `! words` is an error.
pub(in super::super) fn check(cases: &str) {
    for case in cases.lines().map(str::trim).filter(|it| !it.is_empty()) {
        let parts = case.split(" ; ").collect_vec();
        let [name, arguments @ .., expected] = parts.as_slice() else { panic!("{case}") };
        for varying in 0..arguments.len().max(1) {
            match (answer(name, arguments, varying), expected.strip_prefix("! ")) {
                (Err(error), Some(words)) => assert!(error.message().contains(words), "{error}"),
                (answer, _) => assert_eq!(answer.unwrap().replace('\n', "¶"), *expected, "{case}"),
            }
        }
    }
}

#[test]
fn text_is_read_and_printed() {
    check(
        r#"
        ::text ; text[] { a b , "c" ,\ d\ ,null,"null",\null,""} ; {"a b",c," d ",NULL,"null","null",""}
        ::text ; text[] {"a\"\\","{,}"} ; {"a\"\\","{,}"}
        ::text ; bool[] [1:2]={true,no} ; {t,f}
        ::text ; int[][] {{1,2}, {3,NULL}} ; {{1,2},{3,NULL}}
        ::text ; int[][] {{1,2},{3}} ; ! differ in length
        ::text ; int[] {{1},{2}} ; ! several dimensions
        ::text ; int[] [0:1]={1,2} ; ! bounds of its own
        ::text ; text[] {a,} ; ! not an array
        ::text ; text[] {a"b"} ; ! not an array
        array_to_string ; bool[] {t,NULL,f} ; text , ; t,f
        array_to_string ; int[][] {{1},{NULL}} ; text , ; text * ; 1,*
        "#,
    );
}

#[test]
fn arrays_are_joined_and_cut() {
    check(
        "
        array ; int 1 ; int ; {1,NULL}
        || ; int[] ; int[] {1} ; {1}
        || ; int[] ; int[] ; NULL
        || ; int[] ; int ; {NULL}
        array_prepend ; text a ; text[] {b} ; {a,b}
        subscript ; int[] {5,6} ; bigint 2 ; 6
        subscript ; int[] {5,6} ; bigint -1 ; NULL
        slice ; int[] {5,6,7} ; bigint -1 ; bigint 2 ; {5,6}
        slice ; int[] {5,6,7} ; bigint 2 ; bigint -1 ; {}
        trim_array ; int[] {5,6} ; bigint 3 ; ! can't lose
        percentile_disc ; int[] {1,2,3,4} ; double 0.5 ; 2
        ordinality ; text[] {a,NULL} ; {1,2}
        ",
    );
}

#[test]
fn an_empty_array_has_no_dimensions() {
    check(
        "
        array_length ; int[] {} ; bigint 1 ; NULL
        array_ndims ; int[] {} ; NULL
        cardinality ; int[] {} ; 0
        cardinality ; int[][] {{1,2,3},{4,5,6}} ; 6
        array_upper ; int[][] {{1,2,3},{4,5,6}} ; bigint 2 ; 3
        array_dims ; int[][] {{1,2,3},{4,5,6}} ; [1:2][1:3]
        ",
    );
}

#[test]
fn elements_compare_as_their_type() {
    check(
        "
        @> ; numeric[] {1.10,2} ; numeric[] {1.1} ; true
        <@ ; int[] {NULL} ; int[] {NULL} ; false
        && ; double[] {NaN,1} ; double[] {NaN} ; true
        = any ; int 1 ; int[] {2,NULL} ; NULL
        = any ; int 2 ; int[] {2,NULL} ; true
        = any ; int ; int[] {} ; false
        < any ; numeric 9 ; numeric[] {10} ; true
        array_position ; int[] {1,NULL,NULL} ; int ; bigint 3 ; 3
        array_positions ; int[] {1,2,1} ; int 1 ; {1,3}
        array_remove ; numeric[] {1.0,2,1} ; numeric 1 ; {2}
        array_replace ; int[] {NULL,2,NULL} ; int ; int 0 ; {0,2,0}
        distinct elements ; numeric[] {2,NULL,2.0,1,NULL} ; {2,NULL,1}
        sorted distinct elements ; numeric[] {10,NULL,9,10.0} ; {9,10,NULL}
        mode ; int[] {1,2,2,3,3} ; 2
        ",
    );
}

#[test]
fn a_series_ends_at_its_bound() {
    check(
        "
        generate_series ; bigint 5 ; bigint 0 ; bigint -2 ; {5,3,1}
        generate_series ; bigint 9223372036854775807 ; bigint 9223372036854775807 ; {9223372036854775807}
        generate_series ; numeric 1 ; numeric 2 ; numeric 0.50 ; {1,1.50,2.00}
        generate_series ; bigint 1 ; bigint 2 ; bigint 0 ; ! zero
        generate_series ; numeric 1 ; numeric Infinity ; ! infinity
        ",
    );
}

#[test]
fn compacting_drops_what_a_null_hides() {
    let elements = Arc::new(Int32Array::from(vec![1, 2, 3]));
    let item = Field::new_list_field(elements.data_type().clone(), true).into();
    let nulls = Some(vec![false, true].into());
    let lists = ListArray::new(item, OffsetBuffer::from_lengths([2, 1]), elements, nulls);
    let compacted = super::compact(&(Arc::new(lists.clone()) as ArrayRef)).unwrap();
    assert_eq!((compacted.values().len(), &compacted), (1, &lists));
}
