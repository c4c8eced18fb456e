//! Amends or refuses the SQL that DataFusion would answer wrongly, and without an error.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, GroupByExpr, Join, JoinConstraint, JoinOperator, ObjectName, PipeOperator,
    Query, Select, SelectFlavor, SelectItem, SelectItemQualifiedWildcardKind, Statement,
    TableFactor, TableWithJoins, VisitMut, VisitorMut, WildcardAdditionalOptions,
};
use tablecast_core::{Error, Result};

pub(super) fn amend(statement: &mut Statement) -> Result<()> {
    statement.visit(&mut Amender).break_value().map_or(Ok(()), Err)
}

struct Amender;

impl VisitorMut for Amender {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let merges = |step: &_| matches!(step, PipeOperator::Join(it) if Keys::of(it).are_outer());
        if query.pipe_operators.iter().any(merges) {
            return refuse("an outer join with `using` or `natural`, after `|>`,", JOIN_ON);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        refuse_ignored_clauses(select)?;
        // DataFusion would give `from t` no columns, where DuckDB gives it all of them.
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.flavor = SelectFlavor::Standard;
            select.projection = vec![SelectItem::Wildcard(Default::default())];
        }
        keep_left_keys(select)
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => {
                refuse("`tablesample`", "write a condition such as `where random() < 0.1`")
            }
            TableFactor::NestedJoin { table_with_joins, .. }
                if table_with_joins.joins.iter().any(|join| Keys::of(join).are_outer()) =>
            {
                refuse("an outer join with `using` or `natural`, in parentheses,", JOIN_ON)
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

const JOIN_ON: &str = "join with `on`, and select the key that you mean, or a `coalesce` of both";

fn refuse<T>(what: &str, hint: &str) -> ControlFlow<Error, T> {
    ControlFlow::Break(Error::config(format!("{what} isn't supported")).hint(hint))
}

/// DataFusion parses these, and plans the query as if they weren't there.
fn refuse_ignored_clauses(select: &Select) -> ControlFlow<Error> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    if !modifiers.is_empty() {
        refuse("`with` after `group by`", "write `group by rollup (…)` or `group by cube (…)`")
    } else if !select.connect_by.is_empty() {
        refuse("`connect by`", "write `with recursive`")
    } else if select.prewhere.is_some() {
        refuse("`prewhere`", "write `where`")
    } else {
        ControlFlow::Continue(())
    }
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
fn keep_left_keys(select: &mut Select) -> ControlFlow<Error> {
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
