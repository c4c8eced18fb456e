//! What is known of a value, and the type in which it leaves the rules.
//!
//! Within a query a value has Postgres's type. A result's column, or an argument of a function that
//! isn't ours, has the type that DataFusion alone would give it, if that holds the value, since
//! tables and programs were made for that type. So `avg(n)` of integers is exact in
//! `round(avg(n), 2)`, and the result is still a float. And `extract(second from at)`, which
//! DataFusion makes an integer, is a decimal.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit},
    common::ScalarValue,
    logical_expr::{Expr, cast},
};
use tablecast_core::Column;

use crate::sql::postgres::types::{Kind, Type};

/// The fewest decimals that a quotient is rounded to.
const QUOTIENT_DECIMALS: u8 = 16;

/// How fine a number or a time can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grain {
    Days,
    /// It has at most so many decimals. For a time, those are of a second.
    Decimals(u8),
    /// It comes of a division, and is rounded to so many decimals.
    Quotient(u8),
    Unbounded,
}

impl Grain {
    pub const WHOLE: Self = Self::Decimals(0);
    pub const MICROSECONDS: Self = Self::Decimals(6);
    pub const NANOSECONDS: Self = Self::Decimals(9);

    /// The finest that a type allows.
    pub fn of(ty: &Type) -> Self {
        use DataType::{Decimal128, Duration, Time64, Timestamp};
        use TimeUnit::Nanosecond;
        match (&ty.kind, &ty.carrier) {
            (Kind::Array(element), _) => Self::of(element),
            (Kind::Numeric, Decimal128(_, scale)) => Self::Decimals(scale.unsigned_abs()),
            (Kind::Numeric | Kind::Real | Kind::Double, _) => Self::Unbounded,
            (kind, _) if kind.is_integer() => Self::WHOLE,
            (_, Timestamp(Nanosecond, _) | Time64(Nanosecond) | Duration(Nanosecond)) => {
                Self::NANOSECONDS
            }
            (Kind::Time | Kind::Timestamp | Kind::Instant | Kind::Interval, _) => {
                Self::MICROSECONDS
            }
            _ => Self::Days,
        }
    }

    pub fn after_cast(self, from: &Type, to: &Type) -> Self {
        use Kind::{Array, Date, Double, Instant, Interval, Numeric, Real, Time, Timestamp};
        match (&from.kind, &to.kind) {
            _ if from.carrier.is_null() => Self::Days,
            (Array(from), Array(to)) => self.after_cast(from, to),
            (from, Real | Double) if from.is_number() && self == Self::WHOLE => self,
            (from, Numeric) if from.is_number() => self,
            (
                Date | Time | Timestamp | Instant | Interval,
                Time | Timestamp | Instant | Interval,
            ) => self,
            (_, Time) => Self::MICROSECONDS,
            _ => Self::of(to),
        }
    }

    pub fn decimals(self) -> Option<u8> {
        match self {
            Self::Days => Some(0),
            Self::Decimals(count) | Self::Quotient(count) => Some(count),
            Self::Unbounded => None,
        }
    }

    /// That of a sum of the two, or a choice between them.
    pub fn finest(self, other: Self) -> Self {
        match (self.max(other), self.min(other).decimals()) {
            (Self::Quotient(ours), Some(theirs)) => Self::Quotient(ours.max(theirs)),
            (finest, _) => finest,
        }
    }

    pub fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Decimals(ours), Self::Decimals(theirs)) => match ours + theirs {
                sum @ ..=DECIMAL128_MAX_PRECISION => Self::Decimals(sum),
                _ => Self::Unbounded,
            },
            _ => self.finest(other),
        }
    }

    pub fn over(self, other: Self) -> Self {
        self.finest(other).finest(Self::Quotient(QUOTIENT_DECIMALS))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Shape {
    pub ty: Type,
    pub grain: Grain,
    /// The type that DataFusion alone would give it. `None` if it would fail.
    pub customary: Option<DataType>,
    /// The stored column that it is, unchanged.
    pub origin: Option<Arc<Column>>,
    /// For an instant, the zone that `at time zone` gave it.
    pub zone: Option<Arc<str>>,
    /// Whether it is a `varchar`, which unlike `text` gives way to a `char(n)` beside it.
    pub is_varchar: bool,
}

impl Shape {
    pub fn new(ty: impl Into<Type>) -> Self {
        let ty = ty.into();
        let grain = Grain::of(&ty);
        Self { ty, grain, customary: None, origin: None, zone: None, is_varchar: false }
    }

    pub fn stored(column: &Column) -> Self {
        let (customary, origin) = (Some(column.ty().arrow()), Some(column.clone().into()));
        let is_varchar =
            column.native_in("postgres").is_some_and(|it| it.starts_with("character varying"));
        Self { customary, origin, is_varchar, ..Self::new(Type::of_column(column)) }
    }

    /// The type in which it leaves. With `far_dates`, nanoseconds might not reach it.
    pub fn delivered(&self, far_dates: bool) -> Type {
        match self.origin {
            Some(_) => self.ty.clone(),
            None => delivered(&self.ty, self.grain, self.customary.as_ref(), far_dates),
        }
    }
}

fn delivered(ty: &Type, grain: Grain, customary: Option<&DataType>, far_dates: bool) -> Type {
    use DataType::{Date32, Decimal128, Float64, List, Time64, Timestamp, Utf8};
    use Kind::{Array, Date, Instant, Interval, Numeric, Text, Time};

    let customary = customary.map(Type::of_arrow).filter(|customary| {
        let is_whole = grain <= Grain::WHOLE;
        match (&ty.kind, &customary.kind, &customary.carrier) {
            (ours, theirs, _) if ours.is_number() && theirs.is_integer() => is_whole,
            (ours, Numeric, Decimal128(_, scale)) if ours.is_number() => {
                grain.decimals().is_some_and(|count| count <= scale.unsigned_abs())
            }
            (ours, _, Float64) => ours.is_number(),
            (Kind::Timestamp | Instant, Date, Date32) => grain == Grain::Days,
            (Kind::Timestamp | Instant, _, Timestamp(unit, _)) => match grain {
                Grain::NANOSECONDS => *unit == TimeUnit::Nanosecond,
                _ => *unit != TimeUnit::Nanosecond || !far_dates,
            },
            // As text these would sort wrongly in the next query.
            (Numeric | Interval | Kind::Enum(_), Text, _) => false,
            (_, Text, _) => ty.carrier == Utf8 || matches!(ty.kind, Array(_)),
            (Interval, Interval, DataType::Duration(TimeUnit::Nanosecond)) => {
                grain == Grain::NANOSECONDS || !far_dates
            }
            (Time, Time, _) | (Interval, Interval, _) | (Array(_), Array(_), _) => true,
            _ => false,
        }
    });
    // It is still an instant, in a column that has no zone.
    let customary = customary.map(|it| match (&ty.kind, &it.kind) {
        (Instant, Kind::Timestamp) => Instant.carried_by(it.carrier),
        _ => it,
    });
    let unit =
        if grain == Grain::NANOSECONDS { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
    let carrier = match (&ty.kind, customary) {
        (Array(element), Some(Type { carrier: List(item), .. })) => {
            let element = delivered(element, grain, Some(item.data_type()), far_dates);
            return Kind::array_of(element).into();
        }
        // A column counts nothing coarser, and Arrow's own cast would fail on `infinity`.
        (
            _,
            Some(Type { kind, carrier: Timestamp(TimeUnit::Second | TimeUnit::Millisecond, zone) }),
        ) => {
            return kind.carried_by(Timestamp(TimeUnit::Microsecond, zone));
        }
        (_, Some(customary)) => return customary,
        (Array(element), None) => {
            return Kind::array_of(delivered(element, grain, None, far_dates)).into();
        }
        (Kind::Unknown, None) if ty.carrier == Utf8 => return Text.into(),
        (Numeric, None) if ty.carrier != Utf8 && grain == Grain::of(ty) => ty.carrier.clone(),
        (Numeric, None) => match grain.decimals() {
            Some(count) => Decimal128(DECIMAL128_MAX_PRECISION, count.cast_signed()),
            None => Utf8,
        },
        (Time, None) => Time64(unit),
        (Kind::Timestamp, None) => Timestamp(unit, None),
        (Instant, None) => Timestamp(unit, Some("UTC".into())),
        (Interval, None) => Utf8,
        (_, None) => ty.carrier.clone(),
    };
    ty.kind.clone().carried_by(carrier)
}

/// An expression that DataFusion can run as it is.
#[derive(Debug, Clone)]
pub(super) struct Value {
    pub expr: Expr,
    pub shape: Shape,
    /// The parts of a row such as `(a, b)`, which compare one by one.
    pub parts: Vec<Value>,
}

impl Value {
    pub fn new(expr: Expr, ty: impl Into<Type>) -> Self {
        Self::shaped(expr, Shape::new(ty))
    }

    pub fn shaped(expr: Expr, shape: Shape) -> Self {
        Self { expr, shape, parts: Vec::new() }
    }

    /// One that DataFusion has typed.
    pub fn adopted(expr: Expr, arrow: &DataType) -> Self {
        let shape = Shape { customary: Some(arrow.clone()), ..Shape::new(Type::of_arrow(arrow)) };
        let expr = match expr {
            expr if shape.ty.carrier == *arrow => expr,
            Expr::Literal(value, _) if let Ok(usual) = value.cast_to(&shape.ty.carrier) => {
                Expr::Literal(usual, None)
            }
            expr => cast(expr, shape.ty.carrier.clone()),
        };
        Self::shaped(expr, shape)
    }

    pub fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        let mut literal = Self::adopted(Expr::Literal(value.clone(), None), &value.data_type());
        let Shape { ty, grain, .. } = &mut literal.shape;
        match value {
            ScalarValue::Utf8(_) => ty.kind = Kind::Unknown,
            ScalarValue::Int64(Some(number)) if i32::try_from(number).is_ok() => {
                ty.kind = Kind::Int
            }
            ScalarValue::UInt64(Some(number)) if i64::try_from(number).is_err() => {
                let digits = Self::literal(ScalarValue::Decimal128(Some(number.into()), 20, 0));
                (literal.expr, *ty) = (digits.expr, digits.shape.ty);
            }
            ScalarValue::IntervalMonthDayNano(Some(it)) if it.nanoseconds == 0 => {
                *grain = Grain::Days
            }
            _ => {}
        }
        literal
    }

    pub fn ty(&self) -> &Type {
        &self.shape.ty
    }

    pub fn kind(&self) -> &Kind {
        &self.shape.ty.kind
    }

    pub fn is_constant(&self) -> bool {
        self.expr.as_literal().is_some()
    }

    /// Its text, if it is a constant one.
    pub fn text(&self) -> Option<&str> {
        self.expr.as_literal()?.try_as_str()?
    }

    /// Its number, if it is a constant integer.
    pub fn integer(&self) -> Option<i64> {
        let constant = self.expr.as_literal().filter(|_| self.kind().is_integer())?;
        constant.cast_to(&DataType::Int64).ok()?.try_into().ok()
    }

    /// Another expression of the same type.
    pub fn with_expr(&self, expr: Expr) -> Self {
        Self::shaped(expr, Shape { origin: None, ..self.shape.clone() })
    }

    pub fn with_grain(mut self, grain: Grain) -> Self {
        self.shape.grain = grain;
        self
    }

    /// The same Arrow values, as those of another kind.
    pub fn with_kind(mut self, kind: Kind) -> Self {
        (self.shape.ty.kind, self.shape.origin) = (kind, None);
        self
    }
}
