//! Outer joins with `using`, whose merged keys DataFusion may take from the wrong side.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Join, JoinConstraint, JoinOperator, ObjectName, Select, SelectItem,
    SelectItemQualifiedWildcardKind, TableFactor, TableWithJoins, WildcardAdditionalOptions,
};
use tablecast_core::Error;

use super::amend::refuse;

pub(super) const JOIN_ON: &str =
    "join with `on`, and select the key that you mean, or a `coalesce` of both";

pub(super) fn merges_outer_keys(join: &Join) -> bool {
    Keys::of(join).are_outer()
}

/// The keys that a join merges. DataFusion takes a merged key from one side, which an outer join
/// may have filled with NULL: from the left where it is named, and for `*` from the table whose
/// name sorts first.
enum Keys<'a> {
    Inner(&'a [ObjectName]),
    Left(&'a [ObjectName]),
    /// Those of a right or a full join, or of any natural outer one.
    Unsupported,
}

impl<'a> Keys<'a> {
    fn of(join: &'a Join) -> Self {
        use JoinConstraint::{Natural, Using};
        use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
        match &join.join_operator {
            Join(Using(keys)) | Inner(Using(keys)) => Self::Inner(keys),
            Left(Using(keys)) | LeftOuter(Using(keys)) => Self::Left(keys),
            Left(Natural) | LeftOuter(Natural) => Self::Unsupported,
            Right(by) | RightOuter(by) | FullOuter(by) if matches!(by, Using(_) | Natural) => {
                Self::Unsupported
            }
            _ => Self::Inner(&[]),
        }
    }

    fn are_outer(&self) -> bool {
        !matches!(self, Self::Inner(_))
    }
}

/// Spells out `*` over a left join with `using`, as `a.*, b.* exclude (key)`.
pub(super) fn keep_left_keys(select: &mut Select) -> ControlFlow<Error> {
    let mut keys = select.from.iter().flat_map(|from| &from.joins).map(Keys::of);
    if keys.clone().any(|keys| matches!(keys, Keys::Unsupported)) {
        return refuse("a right or a full join with `using`, or a natural outer join,", JOIN_ON);
    }
    if !keys.any(|keys| keys.are_outer()) {
        return ControlFlow::Continue(());
    }
    for item in std::mem::take(&mut select.projection) {
        match item {
            SelectItem::Wildcard(options)
                if options == WildcardAdditionalOptions::default()
                    && let Some(wildcards) = wildcards(&select.from) =>
            {
                select.projection.extend(wildcards);
            }
            SelectItem::Wildcard(_) => {
                let hint = "name each table, and write `a.*, b.* exclude (key)`";
                return refuse("this `*` over a left join with `using`", hint);
            }
            item => select.projection.push(item),
        }
    }
    ControlFlow::Continue(())
}

/// A wildcard for each table, unless one has no name.
fn wildcards(from: &[TableWithJoins]) -> Option<Vec<SelectItem>> {
    let mut wildcards = Vec::new();
    for TableWithJoins { relation, joins } in from {
        wildcards.push(wildcard(relation, &[])?);
        for join in joins {
            let (Keys::Inner(keys) | Keys::Left(keys)) = Keys::of(join) else { return None };
            wildcards.push(wildcard(&join.relation, keys)?);
        }
    }
    Some(wildcards)
}

fn wildcard(table: &TableFactor, without: &[ObjectName]) -> Option<SelectItem> {
    let name = match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } => vec![alias.name.clone()].into(),
        TableFactor::Table { name, args: None, .. } => name.clone(),
        _ => return None,
    };
    let opt_exclude = Some(ExcludeSelectItem::Multiple(without.to_vec()));
    let options = WildcardAdditionalOptions { opt_exclude, ..Default::default() };
    Some(SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options))
}
