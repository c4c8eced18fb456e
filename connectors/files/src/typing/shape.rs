//! What values in their plain spelling have in common, and the types that hold them.

use tablecast_core::{ColumnType, Unit};

use super::{
    Moment, Number, integer,
    number::{is_float, survives_float},
    without_exponent,
};

/// A kind of value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Class {
    #[default]
    Nothing,
    Boolean,
    Number,
    Date,
    Time,
    Timestamp,
    Instant,
    Duration,
    Text,
}

impl Class {
    #[inline]
    pub(crate) fn with(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (Self::Date, Self::Timestamp) | (Self::Timestamp, Self::Date) => Self::Timestamp,
            // A sheet's hours look like times of day until one of them passes 24.
            (Self::Time, Self::Duration) | (Self::Duration, Self::Time) => Self::Duration,
            _ => Self::Text,
        }
    }
}

/// Facts that hold if they do for any one value.
mod fact {
    pub(super) const EXCEEDS_INT64: u8 = 1;
    pub(super) const EXCEEDS_FLOAT: u8 = 1 << 1;
    pub(super) const NEEDS_FLOAT: u8 = 1 << 2;
    pub(super) const HAS_EXPONENT: u8 = 1 << 3;
    pub(super) const EXCEEDS_NANOS: u8 = 1 << 4;
    pub(super) const NEEDS_NANOS: u8 = 1 << 5;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Shape {
    pub(super) class: Class,
    /// The most digits before and after the point.
    whole: usize,
    scale: usize,
    facts: u8,
}

impl Shape {
    pub(super) fn only(class: Class) -> Self {
        Self { class, ..Self::default() }
    }

    /// The shape of one number or time in its plain spelling.
    pub(super) fn of(text: &[u8]) -> Option<Self> {
        Self::of_time(text).or_else(|| Self::of_number(text))
    }

    pub(super) fn of_time(text: &[u8]) -> Option<Self> {
        let (moment, class) = match Moment::parse(text) {
            Some(moment) if moment.zoned => (moment, Class::Instant),
            Some(moment) if text.len() == "2026-03-01".len() => (moment, Class::Date),
            Some(moment) => (moment, Class::Timestamp),
            None => (Moment::time_of_day(text)?, Class::Time),
        };
        let mut shape = Self::only(class);
        shape.note(fact::NEEDS_NANOS, moment.count(Unit::Micro).is_none());
        shape.note(fact::EXCEEDS_NANOS, moment.count(Unit::Nano).is_none());
        Some(shape)
    }

    pub(super) fn of_number(text: &[u8]) -> Option<Self> {
        let mut shape = Self::only(Class::Number);
        if let Some(number) = Number::parse(text) {
            shape.add_number(number, text);
            return Some(shape);
        }
        is_float(text).then_some(())?;
        match without_exponent(text).and_then(|plain| Self::of_number(&plain)) {
            Some(plain) => Some(Self {
                facts: plain.facts & !fact::EXCEEDS_FLOAT | fact::HAS_EXPONENT,
                ..plain
            }),
            None => Some(Self { facts: fact::NEEDS_FLOAT, ..shape }),
        }
    }

    #[inline]
    pub(super) fn add_number(&mut self, number: Number<'_>, text: &[u8]) {
        self.class = self.class.with(Class::Number);
        self.whole = self.whole.max(number.whole.len());
        self.scale = self.scale.max(number.fraction.len());
        if number.may_exceed_float() {
            self.add_long_number(text, number.may_exceed_int64());
        }
    }

    #[cold]
    fn add_long_number(&mut self, text: &[u8], may_exceed_int64: bool) {
        self.note(fact::EXCEEDS_INT64, may_exceed_int64 && integer(text).is_none());
        if !self.has(fact::EXCEEDS_FLOAT) {
            self.note(fact::EXCEEDS_FLOAT, !survives_float(text));
        }
    }

    /// Adds a date to dates.
    #[inline]
    pub(super) fn add_day(&mut self, day: i32) {
        const NANOS_IN_A_DAY: i64 = 86_400 * Unit::Nano.per_second();
        self.note(fact::EXCEEDS_NANOS, i64::from(day).abs() > i64::MAX / NANOS_IN_A_DAY);
    }

    #[must_use]
    pub(super) fn with(self, other: Self) -> Self {
        Self {
            class: self.class.with(other.class),
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
            facts: self.facts | other.facts,
        }
    }

    /// The narrowest type that holds the values, short of text.
    pub(super) fn own_type(&self) -> Option<ColumnType> {
        let unit = if self.has(fact::NEEDS_NANOS) { Unit::Nano } else { Unit::Micro };
        // Two precisions only, so that a type doesn't follow each file's largest value.
        let decimal =
            |precision| ColumnType::Decimal { precision, scale: self.scale.min(38) as u8 };
        let floats = self.has(fact::HAS_EXPONENT).then_some(ColumnType::Float64);
        let candidates = floats.into_iter().chain([
            ColumnType::Boolean,
            ColumnType::Int64,
            decimal(18),
            decimal(38),
            ColumnType::WideDecimal(None),
            ColumnType::Float64,
            ColumnType::Date,
            ColumnType::Time(unit),
            ColumnType::Timestamp(unit),
            ColumnType::Instant(unit),
            ColumnType::Duration(unit),
        ]);
        candidates.into_iter().find(|ty| self.class != Class::Nothing && self.fits(ty))
    }

    pub(super) fn fits(&self, ty: &ColumnType) -> bool {
        let exact = !self.has(fact::NEEDS_FLOAT);
        let counts_in = |unit| match unit {
            Unit::Micro => !self.has(fact::NEEDS_NANOS),
            Unit::Nano => !self.has(fact::EXCEEDS_NANOS),
        };
        match (self.class, ty) {
            (_, ColumnType::Text) | (Class::Nothing, _) => true,
            (Class::Boolean, ColumnType::Boolean) | (Class::Date, ColumnType::Date) => true,
            (Class::Number, ColumnType::Int64) => {
                exact && self.scale == 0 && !self.has(fact::EXCEEDS_INT64)
            }
            (Class::Number, &ColumnType::Decimal { precision, scale }) => {
                let (precision, scale) = (usize::from(precision), usize::from(scale));
                exact && self.scale <= scale && self.whole + scale <= precision
            }
            (Class::Number, ColumnType::WideDecimal(None)) => exact,
            (Class::Number, ColumnType::Float64) => !self.has(fact::EXCEEDS_FLOAT),
            (Class::Time, &ColumnType::Time(unit))
            | (Class::Time | Class::Duration, &ColumnType::Duration(unit))
            | (Class::Date | Class::Timestamp, &ColumnType::Timestamp(unit))
            | (Class::Instant, &ColumnType::Instant(unit)) => counts_in(unit),
            _ => false,
        }
    }

    fn has(&self, facts: u8) -> bool {
        self.facts & facts != 0
    }

    fn note(&mut self, fact: u8, holds: bool) {
        self.facts |= if holds { fact } else { 0 };
    }
}
