//! An aggregate's new value in one group, from its old one and its values over what went and came.

use std::cmp::Ordering;

use datafusion::{common::ScalarValue, logical_expr::expr::AggregateFunction};

use crate::sql::postgres::Numeric;

/// How an aggregate follows a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Adjustment {
    Count,
    Sum,
    /// `min` or `max`, by how a better value compares with a worse one.
    Extreme(Ordering),
    /// Its group is read again.
    None,
}

impl Adjustment {
    pub fn of(call: &AggregateFunction) -> Self {
        match call.func.name() {
            "min" | "bool_and" => Self::Extreme(Ordering::Less),
            "max" | "bool_or" => Self::Extreme(Ordering::Greater),
            _ if call.params.distinct => Self::None,
            "count" => Self::Count,
            "sum" | "numeric sum" => Self::Sum,
            _ => Self::None,
        }
    }

    /// The new value, or `None` if only the group's rows can tell. Where no row went or none came,
    /// that value is NULL.
    pub fn apply(self, [old, went, came]: [ScalarValue; 3]) -> Option<ScalarValue> {
        match self {
            Self::Count => exact_sum(&old, &went, &came),
            Self::Sum | Self::Extreme(_) if went.is_null() && came.is_null() => Some(old),
            Self::Sum => {
                let sum = exact_sum(&old, &went, &came)?;
                // With no terms left it would be NULL.
                (!came.is_null() || !is_zero(&sum)).then_some(sum)
            }
            Self::Extreme(_) if old.is_null() => Some(came),
            Self::Extreme(better) => {
                if !came.is_null() && came.partial_cmp(&old)? != better.reverse() {
                    return Some(came);
                }
                (went.is_null() || old.partial_cmp(&went)? == better).then_some(old)
            }
            Self::None => None,
        }
    }
}

/// `old - went + came`. Floats have none, since their errors would pile up.
fn exact_sum(old: &ScalarValue, went: &ScalarValue, came: &ScalarValue) -> Option<ScalarValue> {
    use ScalarValue::{Decimal128, Decimal256, Int64, Utf8};
    macro_rules! sum {
        ($old:ident, $went:ident, $came:ident) => {{
            let [old, went, came] = [$old, $went, $came].map(|it| it.unwrap_or_default());
            Some(old.checked_sub(went)?.checked_add(came)?)
        }};
    }
    Some(match (old, went, came) {
        (Int64(old), Int64(went), Int64(came)) => Int64(sum!(old, went, came)),
        (Decimal128(old, digits, scale), Decimal128(went, ..), Decimal128(came, ..)) => {
            Decimal128(sum!(old, went, came), *digits, *scale)
        }
        (Decimal256(old, digits, scale), Decimal256(went, ..), Decimal256(came, ..)) => {
            Decimal256(sum!(old, went, came), *digits, *scale)
        }
        (Utf8(old), Utf8(went), Utf8(came)) => {
            Utf8(Some(sum_of_any_digits([old, went, came].map(|it| it.as_deref().unwrap_or("0")))?))
        }
        _ => return None,
    })
}

/// Such a sum has as many decimals as the term that has most. If that term may have gone, only a
/// last digit other than 0 shows that one as long is left.
fn sum_of_any_digits(texts: [&str; 3]) -> Option<String> {
    let [old, went, came] = texts.map(|it| it.parse().ok().filter(Numeric::is_finite));
    let sum = old?.checked_sub(&went?).ok()?.checked_add(&came?).ok()?.to_string();
    let [old, went, came] = texts.map(|it| it.split_once('.').map_or(0, |(_, rest)| rest.len()));
    (went < old || came >= old || !sum.ends_with('0')).then_some(sum)
}

fn is_zero(sum: &ScalarValue) -> bool {
    match sum {
        ScalarValue::Utf8(Some(text)) => text.chars().all(|it| matches!(it, '0' | '.')),
        _ => ScalarValue::new_zero(&sum.data_type()).is_ok_and(|zero| zero == *sum),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_any_digits_keeps_the_decimals_of_the_terms_that_stay() {
        assert_eq!(sum_of_any_digits(["3.75", "1.50", "0"]).unwrap(), "2.25");
        assert_eq!(sum_of_any_digits(["3.50", "1.50", "1.00"]).unwrap(), "3.00");
        assert_eq!(sum_of_any_digits(["3.50", "1", "0"]).unwrap(), "2.50");
        assert_eq!(sum_of_any_digits(["3.50", "1.50", "0"]), None);
        assert_eq!(sum_of_any_digits(["NaN", "NaN", "1"]), None);
    }

    #[test]
    fn a_group_is_read_again_only_when_its_extreme_leaves() {
        let max = |values: [Option<i64>; 3]| {
            Adjustment::Extreme(Ordering::Greater).apply(values.map(ScalarValue::Int64))
        };
        assert_eq!(max([Some(9), Some(5), Some(7)]), Some(9_i64.into()));
        assert_eq!(max([Some(9), Some(9), Some(9)]), Some(9_i64.into()));
        assert_eq!(max([None, None, Some(1)]), Some(1_i64.into()));
        assert_eq!(max([Some(9), Some(9), Some(7)]), None);
    }
}
