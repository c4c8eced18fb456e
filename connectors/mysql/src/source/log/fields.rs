//! How a row's bytes divide into fields, by the types that a table map gives.

use super::{
    events::{Change, Images},
    input::{Bits, Input},
    numbers,
};

/// How one column is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Format {
    /// Each of these four has its bytes.
    Integer(usize),
    Bit(usize),
    Enum(usize),
    Set(usize),
    Float,
    Double,
    Decimal {
        precision: usize,
        scale: usize,
    },
    Year,
    Date,
    /// Each of these three has the bytes of its fraction.
    Time(usize),
    DateTime(usize),
    Timestamp(usize),
    /// Each of these three has the bytes of its length.
    Bytes(usize),
    Json(usize),
    Compressed(usize),
}

/// One column of one row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field<'a> {
    /// The row's image leaves it out.
    Absent,
    Null,
    Bytes(&'a [u8]),
    /// Only how it differs from the old value.
    Differences,
}

/// The formats of a table map's columns, or `None` if any is unknown.
pub(super) fn formats(mut input: Input<'_>) -> Option<Vec<Format>> {
    let count = input.packed()?;
    let (types, length) = (input.take(count)?, input.packed()?);
    let mut facts = Input(input.take(length)?);
    types.iter().map(|&ty| format(ty, &mut facts)).collect()
}

fn format(ty: u8, facts: &mut Input<'_>) -> Option<Format> {
    let mut fact = || facts.byte().map(usize::from);
    let length_bytes = |most: usize| if most > 255 { 2 } else { 1 };
    Some(match ty {
        1 => Format::Integer(1),
        2 => Format::Integer(2),
        9 => Format::Integer(3),
        3 => Format::Integer(4),
        8 => Format::Integer(8),
        4 => fact().map(|_| Format::Float)?,
        5 => fact().map(|_| Format::Double)?,
        246 => Format::Decimal { precision: fact()?, scale: fact()? },
        13 => Format::Year,
        10 | 14 => Format::Date,
        17 => Format::Timestamp(fact()?.div_ceil(2)),
        18 => Format::DateTime(fact()?.div_ceil(2)),
        19 => Format::Time(fact()?.div_ceil(2)),
        16 => Format::Bit(fact()?.div_ceil(8) + fact()?),
        15 => Format::Bytes(length_bytes(fact()? | fact()? << 8)),
        141 => Format::Compressed(length_bytes(fact()? | fact()? << 8)),
        // A vector, a blob or a text, and a geometry.
        242 | 252 | 255 => Format::Bytes(fact()?),
        140 => Format::Compressed(fact()?),
        245 => Format::Json(fact()?),
        254 => match (fact()?, fact()?) {
            (247, bytes) => Format::Enum(bytes),
            (248, bytes) => Format::Set(bytes),
            // Two bits of a `char`'s length are kept, inverted, in its type.
            (ty, length) => Format::Bytes(length_bytes((!ty & 0x30) << 4 | length)),
        },
        _ => return None,
    })
}

impl Format {
    fn take<'a>(self, input: &mut Input<'a>) -> Option<&'a [u8]> {
        input.take(match self {
            Self::Integer(bytes) | Self::Bit(bytes) | Self::Enum(bytes) | Self::Set(bytes) => bytes,
            Self::Float => 4,
            Self::Double => 8,
            Self::Decimal { precision, scale } => numbers::decimal_bytes(precision, scale)?,
            Self::Year => 1,
            Self::Date => 3,
            Self::Time(fraction) => 3 + fraction,
            Self::Timestamp(fraction) => 4 + fraction,
            Self::DateTime(fraction) => 5 + fraction,
            Self::Bytes(bytes) | Self::Json(bytes) | Self::Compressed(bytes) => {
                return input.counted(bytes);
            }
        })
    }
}

/// A row before and after a change.
pub(super) type Pair<'a> = (Option<Vec<Field<'a>>>, Option<Vec<Field<'a>>>);

/// Each change of an event, or `None` for one that can't be read.
pub(super) fn pairs<'a>(
    images: &'a Images<'_>,
    change: Change,
    formats: &'a [Format],
) -> impl Iterator<Item = Option<Pair<'a>>> {
    let mut input = Input(&images.bytes);
    let mut pair = move || {
        let ([before, after], none) = (images.present, Bits::default());
        let old = if change == Change::Insert {
            None
        } else {
            Some(row(&mut input, formats, (before, none))?)
        };
        let mut partial = none;
        if change == Change::PartialUpdate && input.packed()? & 1 == 1 {
            partial =
                input.bits(formats.iter().filter(|it| matches!(it, Format::Json(_))).count())?;
        }
        let new = if change == Change::Delete {
            None
        } else {
            Some(row(&mut input, formats, (after, partial))?)
        };
        Some(((old, new), input.0.len()))
    };
    let mut left = images.bytes.len();
    std::iter::from_fn(move || {
        (left > 0).then(|| {
            let read = pair().filter(|(_, rest)| *rest < left && images.columns == formats.len());
            left = read.as_ref().map_or(0, |(_, rest)| *rest);
            read.map(|(pair, _)| pair)
        })
    })
}

/// `partial` has a bit for each JSON column, whether or not the row has it.
fn row<'a>(
    input: &mut Input<'a>,
    formats: &[Format],
    (present, partial): (Bits<'_>, Bits<'_>),
) -> Option<Vec<Field<'a>>> {
    let nulls = input.bits((0..formats.len()).filter(|&at| present.get(at)).count())?;
    let (mut fields, mut given, mut documents) = (Vec::with_capacity(formats.len()), 0, 0);
    for (at, format) in formats.iter().enumerate() {
        let is_json = matches!(format, Format::Json(_));
        fields.push(match present.get(at) {
            false => Field::Absent,
            true if nulls.get(given) => Field::Null,
            true if is_json && partial.get(documents) => {
                input.counted(4).map(|_| Field::Differences)?
            }
            true => Field::Bytes(format.take(input)?),
        });
        given += usize::from(present.get(at));
        documents += usize::from(is_json);
    }
    Some(fields)
}
