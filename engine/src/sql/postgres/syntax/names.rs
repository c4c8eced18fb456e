//! Plans a statement, and tries again where DataFusion fails only over a name.

use std::ops::ControlFlow;

use datafusion::{
    common::{Column, SchemaError, TableReference},
    error::{DataFusionError, Result},
    execution::SessionState,
    logical_expr::LogicalPlan,
    sql::{
        parser::Statement,
        sqlparser::ast::{
            self, Expr, Ident, Query, Select, TableAliasColumnDef, TableFactor, Visitor, VisitorMut,
        },
    },
};
use futures::future::BoxFuture;
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    build::{call, take, text},
    order,
    pending::Form,
    tables,
    visit::{any_expr, visit, visit_mut},
};

/// It is boxed, or each crate that awaits it would compile much of the SQL parser again.
pub(crate) fn plan(
    statement: ast::Statement,
    state: &SessionState,
) -> BoxFuture<'_, Result<LogicalPlan>> {
    Box::pin(async move {
        let attempt = async |fixes: &[Fix]| {
            let mut fixed = statement.clone();
            for fix in fixes {
                let _ = visit_mut(&mut fixed, &mut Fixing { fix, scopes: Scopes::default() });
            }
            state.statement_to_plan(Statement::Statement(fixed.into())).await
        };
        let mut fixes = Vec::new();
        let mut plan = loop {
            let error = match attempt(&fixes).await {
                Ok(plan) => break plan,
                Err(error) => error,
            };
            let untried = Fix::all(&error, &statement).into_iter().find(|it| !fixes.contains(it));
            fixes.push(untried.ok_or(error)?);
        };
        // A name may be right as it stands in one `select`, and need another case in the next.
        for at in 0..fixes.len() {
            let Fix::Recase { words, .. } = fixes[at].clone() else { continue };
            let (scopes, mut spared) = (Scopes::naming(&statement, &words[0].0), Vec::new());
            for scope in scopes.iter().filter(|_| scopes.len() > 1) {
                let mut fewer = fixes.clone();
                let tried = [&spared[..], &[*scope]].concat();
                fewer[at] = Fix::Recase { words: words.clone(), spared: tried.clone() };
                if let Ok(better) = attempt(&fewer).await {
                    (plan, fixes, spared) = (better, fewer, tried);
                }
            }
        }
        Ok(plan)
    })
}

/// Numbers each `select` that a visit meets. A query's `order by` counts as part of its last.
#[derive(Default)]
struct Scopes {
    count: usize,
    open: Vec<usize>,
}

impl Scopes {
    fn enter(&mut self) {
        self.count += 1;
        self.open.push(self.count);
    }

    fn next(&mut self) {
        self.open.pop();
        self.enter();
    }

    fn current(&self) -> usize {
        self.open.last().copied().unwrap_or_default()
    }

    /// Those in which a word stands unquoted.
    fn naming(statement: &ast::Statement, word: &str) -> Vec<usize> {
        let mut search = Search { word, scopes: Self::default(), found: Vec::new() };
        let _ = visit(statement, &mut search);
        search.found.into_iter().unique().collect()
    }
}

struct Search<'a> {
    word: &'a str,
    scopes: Scopes,
    found: Vec<usize>,
}

impl Visitor for Search<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        self.scopes.enter();
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        self.scopes.open.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<Error> {
        self.scopes.next();
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        if words(expr).iter().any(|it| it.quote_style.is_none() && it.value == self.word) {
            self.found.push(self.scopes.current());
        }
        ControlFlow::Continue(())
    }
}

fn words(expr: &Expr) -> &[Ident] {
    match expr {
        Expr::Identifier(word) => std::slice::from_ref(word),
        Expr::CompoundIdentifier(words) => words,
        _ => &[],
    }
}

struct Fixing<'a> {
    fix: &'a Fix,
    scopes: Scopes,
}

impl VisitorMut for Fixing<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.scopes.enter();
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.scopes.open.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        self.scopes.next();
        if let Fix::SortByAlias(name) = self.fix {
            order::use_alias(select, name);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        if let Fix::NameRows(name) = self.fix
            && let Some(alias) = tables::alias_of_one_column(table)
            && alias.name.value == *name
        {
            alias.columns.push(TableAliasColumnDef::from_name(name));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.fix.apply(expr, self.scopes.current());
        ControlFlow::Continue(())
    }
}

#[derive(Clone, PartialEq)]
enum Fix {
    /// A name is taken as written, so a CSV's `Name` needs no quotes. An unquoted one that isn't
    /// found is then tried in the case of a column that it matches, but not in the `spared` scopes.
    Recase { words: Vec<(String, String)>, spared: Vec<usize> },
    /// The name of a function's rows is that of their one column too.
    NameRows(String),
    /// The same, for a query that also calls that column `value`, or after the function.
    Rows { written: Column, column: Column },
    /// A sort key computes on a selected column.
    SortByAlias(String),
    /// DataFusion names an expression without its casts and parentheses, so two may get one name.
    TellApart,
}

impl Fix {
    /// Those that may mend an error, from the likeliest.
    fn all(error: &DataFusionError, statement: &ast::Statement) -> Vec<Self> {
        let fixes = match error.find_root() {
            DataFusionError::SchemaError(error, _) => match error.as_ref() {
                SchemaError::FieldNotFound { field, valid_fields } => vec![
                    Self::recase(field, valid_fields),
                    Self::name_rows(field, statement),
                    Self::rows(field, valid_fields),
                    Some(Self::SortByAlias(field.flat_name())),
                ],
                _ => vec![Some(Self::TellApart)],
            },
            DataFusionError::Plan(message) if message.contains("unique expression names") => {
                vec![Some(Self::TellApart)]
            }
            _ => Vec::new(),
        };
        fixes.into_iter().flatten().collect()
    }

    fn name_rows(written: &Column, statement: &ast::Statement) -> Option<Self> {
        let name = written.relation.as_ref().map_or(written.name(), TableReference::table);
        let says_value = |expr: &Expr| match words(expr) {
            [column] => column.value == "value",
            [table, column] => table.value == name && column.value == "value",
            _ => false,
        };
        (!any_expr(statement, says_value)).then(|| Self::NameRows(name.into()))
    }

    fn recase(written: &Column, known: &[Column]) -> Option<Self> {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        let table = written.relation.as_ref().map(TableReference::table);
        let matches = known.iter().filter(|it| {
            same(&it.name, &written.name)
                && table.is_none_or(|table| {
                    it.relation.as_ref().is_some_and(|it| same(it.table(), table))
                })
        });
        let column = matches.unique_by(|it| &it.name).exactly_one().ok()?;
        let words = [
            Some((written.name.as_str(), column.name.as_str())),
            table.zip(column.relation.as_ref().map(TableReference::table)),
        ];
        let words = words.into_iter().flatten().map(|(a, b)| (a.to_owned(), b.to_owned()));
        Some(Self::Recase { words: words.collect(), spared: Vec::new() })
    }

    fn rows(written: &Column, known: &[Column]) -> Option<Self> {
        let is_of_rows = |it: &&Column| {
            let table = it.relation.as_ref().map_or("", TableReference::table);
            table.trim_end_matches("()") == written.name
                || table.is_empty() && written.name == "unnest" && it.name.starts_with("UNNEST(")
        };
        let column = known.iter().filter(is_of_rows).unique().exactly_one().ok()?;
        let is_a_function = column.name == "value" || column.name.starts_with("UNNEST(");
        is_a_function.then(|| Self::Rows { written: written.clone(), column: column.clone() })
    }

    fn apply(&self, expr: &mut Expr, scope: usize) {
        let words = match expr {
            Expr::Identifier(word) => std::slice::from_mut(word),
            Expr::CompoundIdentifier(words) => words,
            _ => &mut [],
        };
        match self {
            Self::Recase { words: fixes, spared } if !spared.contains(&scope) => {
                for word in words.iter_mut().filter(|word| word.quote_style.is_none()) {
                    if let Some((_, right)) = fixes.iter().find(|(wrong, _)| *wrong == word.value) {
                        word.value.clone_from(right);
                    }
                }
            }
            Self::Rows { written, column }
                if words.iter().map(|it| &it.value).join(".") == written.flat_name() =>
            {
                let table = column.relation.iter().map(TableReference::table);
                let mut words = table
                    .chain([column.name.as_str()])
                    .map(|it| Ident::with_quote('"', it))
                    .collect_vec();
                *expr = if words.len() == 1 {
                    Expr::Identifier(words.remove(0))
                } else {
                    Expr::CompoundIdentifier(words)
                };
            }
            Self::Recase { .. } | Self::NameRows(_) | Self::Rows { .. } | Self::SortByAlias(_) => {}
            Self::TellApart => {
                let label = match expr {
                    Expr::Cast { data_type, .. }
                    | Expr::TypedString(ast::TypedString { data_type, .. }) => {
                        data_type.to_string()
                    }
                    Expr::Nested(inner) if matches!(**inner, Expr::BinaryOp { .. }) => {
                        String::new()
                    }
                    Expr::Subquery(_)
                    | Expr::Exists { .. }
                    | Expr::InSubquery { .. }
                    | Expr::AtTimeZone { .. } => expr.to_string(),
                    _ => return,
                };
                *expr = call(Form::Labelled.name(), [take(expr), text(label)]);
            }
        }
    }
}
