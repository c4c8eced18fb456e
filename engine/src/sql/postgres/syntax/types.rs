//! The names of types, as a cast writes them.

use datafusion::{
    arrow::datatypes::{DataType as Arrow, Field, FieldRef, IntervalUnit, TimeUnit},
    error::Result as FusionResult,
    logical_expr::planner::TypePlanner,
    sql::sqlparser::ast::{
        ArrayElemTypeDef, CharacterLength, DataType, ExactNumberInfo, TimezoneInfo,
    },
};
use serde::{Deserialize, Serialize};
use tablecast_core::{Error, Result};

use crate::sql::{
    external,
    postgres::types::{Kind, Type},
};

/// What a cast makes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Target {
    /// This kind, in whichever carrier holds the values.
    Kind(Kind),
    /// This very carrier, to which the values are rounded.
    Type(Type),
    /// Text, with any length that is to be ignored.
    Varchar {
        has_length: bool,
    },
    /// A time with so many decimals.
    Time(u64),
    Char(u64),
    /// A precision and a scale that no Arrow decimal has.
    WideNumeric(u64, i64),
}

impl Target {
    pub fn ty(&self) -> Type {
        match self {
            Self::Kind(kind) => kind.clone().into(),
            Self::Type(ty) => ty.clone(),
            Self::Varchar { .. } => Kind::Text.into(),
            Self::Time(_) => Kind::Time.into(),
            Self::Char(_) => Kind::Char.into(),
            Self::WideNumeric(..) => Kind::Numeric.into(),
        }
    }
}

/// It rides in the name of the cast's field, which DataFusion has no use for. The field's metadata
/// would spread to the plan's columns.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WrittenType {
    pub target: Target,
    /// Whether DataFusion alone knows the type, and makes it the field's.
    pub is_customary: bool,
}

impl WrittenType {
    pub fn of(field: &Field) -> Option<Self> {
        serde_json::from_str(field.name()).ok()
    }
}

#[derive(Debug)]
pub(crate) struct TypeNames;

impl TypePlanner for TypeNames {
    fn plan_type_field(&self, written: &DataType) -> FusionResult<Option<FieldRef>> {
        let field = || -> Result<FieldRef> {
            let (target, customary) = meaning(written)?;
            let is_customary = customary.is_some();
            let arrow = customary.unwrap_or_else(|| target.ty().carrier);
            Ok(Field::new(
                serde_json::to_string(&WrittenType { target, is_customary })?,
                arrow,
                true,
            )
            .into())
        };
        field().map(Some).map_err(external)
    }
}

/// A type's meaning, and the one that it has to DataFusion alone.
fn meaning(written: &DataType) -> Result<(Target, Option<Arrow>)> {
    use DataType as Sql;
    let plain = |arrow: Arrow| (Target::Type(Type::of_arrow(&arrow)), Some(arrow));
    let known = |kind, arrow| (Target::Kind(kind), Some(arrow));
    let new = |kind| (Target::Kind(kind), None);
    let is_zoned =
        |zone: &TimezoneInfo| matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone);
    Ok(match written {
        Sql::Boolean | Sql::Bool => plain(Arrow::Boolean),
        Sql::TinyInt(_) => plain(Arrow::Int8),
        Sql::SmallInt(_) | Sql::Int2(_) => plain(Arrow::Int16),
        Sql::Int(_) | Sql::Integer(_) | Sql::Int4(_) => plain(Arrow::Int32),
        Sql::BigInt(_) | Sql::Int8(_) => plain(Arrow::Int64),
        Sql::TinyIntUnsigned(_) => plain(Arrow::UInt8),
        Sql::SmallIntUnsigned(_) | Sql::Int2Unsigned(_) => plain(Arrow::UInt16),
        Sql::IntUnsigned(_) | Sql::IntegerUnsigned(_) | Sql::Int4Unsigned(_) => {
            plain(Arrow::UInt32)
        }
        Sql::BigIntUnsigned(_) | Sql::Int8Unsigned(_) => plain(Arrow::UInt64),
        Sql::Real | Sql::Float4 | Sql::Float(ExactNumberInfo::Precision(..=24)) => {
            plain(Arrow::Float32)
        }
        Sql::Float(_) | Sql::Double(ExactNumberInfo::None) | Sql::DoublePrecision | Sql::Float8 => {
            plain(Arrow::Float64)
        }
        Sql::Numeric(digits) | Sql::Decimal(digits) | Sql::Dec(digits) => match *digits {
            ExactNumberInfo::None => known(Kind::Numeric, Arrow::Decimal128(38, 10)),
            ExactNumberInfo::Precision(precision) => numeric(precision, 0),
            ExactNumberInfo::PrecisionAndScale(precision, scale) => numeric(precision, scale),
        },
        Sql::Text | Sql::String(_) => plain(Arrow::Utf8),
        Sql::Varchar(length) | Sql::CharacterVarying(length) => {
            (Target::Varchar { has_length: length.is_some() }, Some(Arrow::Utf8))
        }
        Sql::Char(length) | Sql::Character(length) => match length {
            Some(CharacterLength::IntegerLength { length, .. }) => {
                (Target::Char(*length), Some(Arrow::Utf8))
            }
            _ => (Target::Char(1), Some(Arrow::Utf8)),
        },
        Sql::Custom(name, modifiers) if name.to_string().eq_ignore_ascii_case("bpchar") => {
            match modifiers.first().and_then(|length| length.parse().ok()) {
                Some(length) => (Target::Char(length), None),
                None => new(Kind::Char),
            }
        }
        Sql::Bytea => plain(Arrow::Binary),
        Sql::Uuid => new(Kind::Uuid),
        Sql::JSON => new(Kind::Json),
        Sql::JSONB => new(Kind::Jsonb),
        Sql::Date => plain(Arrow::Date32),
        Sql::Time(None, zone) if is_zoned(zone) => new(Kind::TimeWithZone),
        Sql::Time(None, _) => known(Kind::Time, Arrow::Time64(TimeUnit::Nanosecond)),
        Sql::Time(Some(decimals @ ..=6), zone) if !is_zoned(zone) => {
            (Target::Time(*decimals), None)
        }
        Sql::Timestamp(precision @ (None | Some(0 | 3 | 6 | 9)), zone) => {
            let kind = if is_zoned(zone) { Kind::Instant } else { Kind::Timestamp };
            let units = [
                TimeUnit::Second,
                TimeUnit::Millisecond,
                TimeUnit::Microsecond,
                TimeUnit::Nanosecond,
            ];
            let arrow = Arrow::Timestamp(units[precision.unwrap_or(9) as usize / 3], None);
            match precision {
                Some(_) => (Target::Type(kind.carried_by(arrow.clone())), Some(arrow)),
                None => known(kind, arrow),
            }
        }
        Sql::Interval { fields: None, precision: None } => {
            known(Kind::Interval, Arrow::Interval(IntervalUnit::MonthDayNano))
        }
        Sql::Array(
            ArrayElemTypeDef::AngleBracket(element) | ArrayElemTypeDef::SquareBracket(element, _),
        ) => {
            let (element, customary) = part(element)?;
            (
                Target::Type(Kind::array_of(element).into()),
                customary.map(|it| Arrow::new_list(it, true)),
            )
        }
        Sql::Struct(written, _) => {
            let (mut fields, mut customary) = (Vec::new(), Vec::new());
            for (place, field) in written.iter().enumerate() {
                let name =
                    field.field_name.as_ref().map_or(format!("c{place}"), |it| it.value.clone());
                let (ty, arrow) = part(&field.field_type)?;
                customary.push(arrow.map(|arrow| Field::new(&name, arrow, true)));
                fields.push((name, ty));
            }
            let customary = customary.into_iter().collect::<Option<_>>().map(Arrow::Struct);
            (Target::Type(Kind::Struct(fields).into()), customary)
        }
        Sql::Time(..) | Sql::Timestamp(..) | Sql::Interval { .. } => {
            let error = Error::config(format!(
                "a cast to `{}` isn't supported",
                written.to_string().to_lowercase()
            ));
            return Err(error.hint("leave out the precision, and cut with `date_trunc`"));
        }
        _ => {
            let error = Error::config(format!(
                "there is no type `{}` here",
                written.to_string().to_lowercase()
            ));
            return Err(error.hint(
                "leave out the cast: a quoted value takes the type of the column beside it",
            ));
        }
    })
}

fn numeric(precision: u64, scale: i64) -> (Target, Option<Arrow>) {
    match (u8::try_from(precision), u8::try_from(scale)) {
        (Ok(precision @ 1..=38), Ok(scale)) if scale <= precision => {
            let arrow = Arrow::Decimal128(precision, scale.cast_signed());
            (Target::Type(Kind::Numeric.carried_by(arrow.clone())), Some(arrow))
        }
        _ => (Target::WideNumeric(precision, scale), None),
    }
}

/// The type of an array's elements or of a struct's field, in a carrier that a column can have.
fn part(written: &DataType) -> Result<(Type, Option<Arrow>)> {
    let (target, customary) = meaning(written)?;
    let ty = match target {
        Target::Kind(kind @ (Kind::Timestamp | Kind::Instant)) => {
            let zone = (kind == Kind::Instant).then(|| "UTC".into());
            kind.carried_by(Arrow::Timestamp(TimeUnit::Microsecond, zone))
        }
        Target::Kind(Kind::Interval) => Kind::Interval.carried_by(Arrow::Utf8),
        Target::Char(_) | Target::Time(_) | Target::WideNumeric(..) => {
            let error =
                Error::config(format!("`{written}` can't be the type of an element or a field"));
            return Err(error.hint("leave out its length or its precision"));
        }
        other => other.ty(),
    };
    Ok((ty, customary))
}
