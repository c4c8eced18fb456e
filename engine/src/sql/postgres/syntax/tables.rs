//! Functions that give rows. Each is one that gives an array, which is then unnested.

use datafusion::{
    common::{Column, DFSchema, UnnestOptions, tree_node::TreeNode},
    error::Result,
    logical_expr::{
        Cast, Expr, LogicalPlan, LogicalPlanBuilder,
        planner::{
            PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning, TypePlanner,
        },
    },
    sql::sqlparser::ast::{
        self, DataType, Ident, TableAlias, TableAliasColumnDef, TableFactor, TimezoneInfo,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    amend::unsupported,
    build::{has_named, plain_arguments},
    pending::{Form, Pending},
    types::{TypeNames, WrittenType},
};
use crate::sql::{external, postgres::types::Kind};

/// For a function that gives rows: the array function behind each of its columns, and that
/// column's name if it has one of its own.
pub(super) fn rows_of(name: &str) -> Option<Vec<(String, Option<&'static str>)>> {
    let json = name.strip_prefix("jsonb_").or(name.strip_prefix("json_"));
    Some(match (name, json) {
        (_, Some("array_elements" | "array_elements_text")) => vec![(name.into(), Some("value"))],
        (_, Some("each" | "each_text")) => {
            ["key", "value"].map(|it| (format!("{name} {it}"), Some(it))).into()
        }
        (_, Some("object_keys")) | ("generate_series" | "regexp_matches", _) => {
            vec![(name.into(), None)]
        }
        ("regexp_split_to_table", _) => vec![("regexp_split_to_array".into(), None)],
        ("string_to_table", _) => vec![("string_to_array".into(), None)],
        _ => return None,
    })
}

pub(super) fn named_argument() -> Error {
    unsupported("a named argument of a function that gives rows", "give the arguments in order")
}

/// The alias of a function that gives rows of one column, if it doesn't name that column.
pub(super) fn alias_of_one_column(table: &mut TableFactor) -> Option<&mut TableAlias> {
    let alias = match table {
        TableFactor::Function { name, alias, .. } => {
            let columns = rows_of(&name.to_string().to_lowercase());
            alias.as_mut().filter(|_| columns.is_none_or(|it| it.len() == 1))
        }
        TableFactor::UNNEST { array_exprs, alias, .. } if array_exprs.len() == 1 => alias.as_mut(),
        _ => None,
    };
    alias.filter(|it| it.columns.is_empty())
}

#[derive(Debug)]
pub(crate) struct TableFunctions;

impl RelationPlanner for TableFunctions {
    fn plan_relation(
        &self,
        mut table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let refuse = |what: &str, hint: &str| Err(external(unsupported(what, hint)));
        let (name, arguments, is_counted, alias) = match &mut table {
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => {
                return refuse("`tablesample`", "write a condition such as `where random() < 0.1`");
            }
            TableFactor::Table {
                name,
                args: Some(ast::TableFunctionArgs { args, .. }),
                with_ordinality,
                alias,
                ..
            }
            | TableFactor::Function { name, args, with_ordinality, alias, .. } => {
                if has_named(args) {
                    return Err(external(named_argument()));
                }
                let arguments = plain_arguments(args).map(|it| it.clone()).collect_vec();
                (name.to_string().to_lowercase(), arguments, *with_ordinality, alias.clone())
            }
            TableFactor::UNNEST { array_exprs, with_ordinality: true, alias, .. } => {
                ("unnest".into(), array_exprs.clone(), true, alias.clone())
            }
            TableFactor::Table { with_ordinality: true, .. } => {
                return refuse("`with ordinality` after a table", "write `row_number() over ()`");
            }
            _ => return Ok(RelationPlanning::Original(table.into())),
        };
        let plan = |argument| context.sql_to_expr(argument, &DFSchema::empty());
        let arguments: Vec<_> = arguments.into_iter().map(plan).try_collect()?;
        if !is_counted && let Some(plan) = streamed(&name, &arguments, context) {
            return Ok(RelationPlanning::Planned(PlannedRelation::new(plan, alias).into()));
        }
        let own_name = alias.as_ref().map_or(&name, |it| &it.name.value);
        let mut columns: Vec<_> = match rows_of(&name) {
            Some(columns) => (columns.into_iter())
                .map(|(function, column)| {
                    let array =
                        Pending::function(Form::Function, &function).call(arguments.clone());
                    (array, column.unwrap_or(own_name).to_owned())
                })
                .collect(),
            None if name == "unnest" && arguments.len() == 1 => {
                arguments.into_iter().map(|it| (it, own_name.clone())).collect()
            }
            None => {
                return refuse(
                    &format!("`{name}` as a table, with these arguments,"),
                    "see the manual's page on SQL for the functions that give rows",
                );
            }
        };
        if is_counted {
            let counts =
                Pending::function(Form::Function, "ordinality").call(vec![columns[0].0.clone()]);
            columns.push((counts, "ordinality".into()));
        }
        let mut alias = alias.unwrap_or(TableAlias {
            explicit: true,
            name: Ident::new(name),
            columns: Vec::new(),
            at: None,
        });
        let unnamed = columns
            .iter()
            .skip(alias.columns.len())
            .map(|it| TableAliasColumnDef::from_name(&it.1));
        alias.columns.extend(unnamed.collect_vec());
        let plan = unnested(columns.into_iter().map(|it| it.0).collect())?;
        Ok(RelationPlanning::Planned(PlannedRelation::new(plan, Some(alias)).into()))
    }
}

/// One of DataFusion's table functions, which never hold all their rows at once.
fn streamed(
    name: &str,
    arguments: &[Expr],
    context: &dyn RelationPlannerContext,
) -> Option<LogicalPlan> {
    let is_ours = |part: &Expr| {
        Ok(matches!(
            part,
            Expr::OuterReferenceColumn(..) | Expr::ScalarFunction(_) | Expr::ScalarSubquery(_)
        ))
    };
    if arguments.iter().any(|it| it.exists(is_ours).unwrap_or(true)) {
        return None;
    }
    let source =
        context.context_provider().get_table_function_source(name, arguments.to_vec()).ok()?;
    let name = datafusion::common::TableReference::bare(format!("{name}()"));
    let rows = LogicalPlanBuilder::scan(name, source, None).ok()?;
    if !arguments.first().is_some_and(is_date_or_instant) {
        return rows.build().ok();
    }
    // Postgres's series of these is of instants.
    let instant = DataType::Timestamp(None, TimezoneInfo::Tz);
    let (column, field) =
        (rows.schema().columns().pop()?, TypeNames.plan_type_field(&instant).ok()??);
    let cast = Expr::Cast(Cast { expr: Expr::from(column.clone()).into(), field });
    rows.project([cast.alias_qualified(column.relation, column.name)]).ok()?.build().ok()
}

fn is_date_or_instant(bound: &Expr) -> bool {
    let Expr::Cast(Cast { field, .. }) = bound else { return false };
    let kind = WrittenType::of(field).map(|it| it.target.ty().kind);
    matches!(kind, Some(Kind::Date | Kind::Instant))
}

fn unnested(arrays: Vec<Expr>) -> Result<LogicalPlan> {
    let names = (0..arrays.len()).map(|place| format!("__array_{place}")).collect_vec();
    let as_array = Pending::function(Form::Elements, Form::Elements.name());
    let arrays =
        arrays.into_iter().zip(&names).map(|(array, name)| as_array.call(vec![array]).alias(name));
    let (columns, options) =
        (names.iter().map(Column::from_name), UnnestOptions::new().with_preserve_nulls(false));
    LogicalPlanBuilder::empty(true)
        .project(arrays)?
        .unnest_columns_with_options(columns.collect(), options)?
        .build()
}
