//! Types an expression, from its leaves up.

use datafusion::{
    arrow::datatypes::{DataType, Field},
    common::{DFSchema, tree_node::TreeNode},
    error::Result,
    logical_expr::{
        Between, BinaryExpr, Case, Cast, Expr, ExprSchemable, Like, Operator, Subquery, TryCast,
        expr::{Alias, Exists, InList, InSubquery, Placeholder, ScalarFunction, SetComparison},
    },
    optimizer::analyzer::type_coercion::TypeCoercionRewriter,
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    calls, casts,
    coerce::{coerce, deliver},
    compare::{Need, compare, in_list, keys, pair},
    guards, operators,
    overloads::unsuited,
    plan::{Rows, Scope, as_subquery},
    shape::{Shape, Value},
    unify::unify_or,
};
use crate::sql::{
    external,
    postgres::{
        syntax::{Pending, operator_named, symbol_of},
        trees::{map_children, map_parts},
        types::Kind,
    },
};

/// The typed operands of a node, in which each is replaced by a placeholder with its place.
#[derive(Default)]
struct Operands(Vec<Option<Value>>);

impl Operands {
    /// Keeps an operand, and gives its placeholder.
    fn add(&mut self, operand: Value) -> Expr {
        self.0.push(Some(operand));
        typed_placeholder((self.0.len() - 1).to_string(), DataType::Null)
    }

    fn place(marker: &Expr) -> Option<usize> {
        let Expr::Placeholder(Placeholder { id, .. }) = marker else { return None };
        id.parse().ok()
    }

    fn take(&mut self, marker: &Expr) -> Result<Value> {
        let value = Self::place(marker).and_then(|place| self.0.get_mut(place)?.take());
        value.ok_or_else(|| external(Error::bug("an operand is missing")))
    }

    fn take_all(&mut self, markers: &[Expr]) -> Result<Vec<Value>> {
        markers.iter().map(|marker| self.take(marker)).collect()
    }

    /// The node as DataFusion alone would see it, unless it couldn't have typed an operand.
    fn customary(&self, node: &Expr) -> Option<DataType> {
        let stand_ins: Vec<_> = self.0.iter().flatten().map(stand_in).collect::<Option<_>>()?;
        let fill =
            |marker: Expr| Ok(Self::place(&marker).map_or(marker, |at| stand_ins[at].clone()));
        let node = match map_children(node.clone(), fill).ok()? {
            Expr::ScalarFunction(ScalarFunction { func, args }) => match Pending::of(&func) {
                Some(pending) => pending.customary(args)?,
                None => Expr::ScalarFunction(ScalarFunction { func, args }),
            },
            Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => {
                return casts::customary(&field);
            }
            other => other,
        };
        Some(coerced(node).ok()?.1)
    }
}

fn typed_placeholder(id: String, arrow: DataType) -> Expr {
    Expr::Placeholder(Placeholder::new_with_field(id, Some(Field::new("", arrow, true).into())))
}

/// What DataFusion alone would know of a value.
pub(super) fn stand_in(value: &Value) -> Option<Expr> {
    let customary = value.shape.customary.clone()?;
    Some(match value.expr.as_literal() {
        Some(constant) if constant.data_type() == customary => value.expr.clone(),
        _ => typed_placeholder(String::new(), customary),
    })
}

/// A node that names no column, with DataFusion's own casts, and its type.
pub(super) fn coerced(node: Expr) -> Result<(Expr, DataType)> {
    let no_columns = DFSchema::empty();
    let node = node.rewrite(&mut TypeCoercionRewriter::new(&no_columns))?.data;
    let arrow = node.get_type(&no_columns)?;
    Ok((node, arrow))
}

/// Has DataFusion type a node of its own, which `build` makes from these operands.
pub(super) fn foreign(
    operands: Vec<Value>,
    build: impl FnOnce(Vec<Expr>) -> Expr,
) -> Result<Value> {
    let marker = |(place, value): (usize, &Value)| match (&value.expr, &value.shape.ty.carrier) {
        (Expr::Literal(..), _) => value.expr.clone(),
        (Expr::Cast(Cast { field, .. }), _) => {
            typed_placeholder(place.to_string(), field.data_type().clone())
        }
        (_, carrier) => typed_placeholder(place.to_string(), carrier.clone()),
    };
    let (node, arrow) = coerced(build(operands.iter().enumerate().map(marker).collect()))?;
    let fill = |it: Expr| Ok(Operands::place(&it).map_or(it, |at| operands[at].expr.clone()));
    Ok(Value::adopted(map_parts(node, fill)?, &arrow))
}

fn truth(expr: Expr) -> Value {
    Value::new(expr, Kind::Boolean)
}

fn negated_if(negated: bool, condition: Expr) -> Value {
    truth(if negated { Expr::Not(condition.into()) } else { condition })
}

impl Scope<'_> {
    pub fn values(self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    pub fn value(self, expr: &Expr) -> Result<Value> {
        let value = self.unguarded(expr)?;
        Ok(Value { expr: guards::guard(value.expr)?, ..value })
    }

    pub fn unguarded(self, expr: &Expr) -> Result<Value> {
        self.typed(expr.clone())
    }

    pub fn condition(self, value: Value) -> Result<Expr> {
        Ok(coerce(self.findings, value, &Kind::Boolean)?.expr)
    }

    #[recursive::recursive]
    fn typed(self, expr: Expr) -> Result<Value> {
        let unknown = |name| external(Error::config(format!("there is no column `{name}` here")));
        match expr {
            Expr::Alias(Alias { expr, .. }) => return self.typed(*expr),
            Expr::Literal(value, _) => return Ok(Value::literal(value)),
            Expr::Column(column) => {
                let shape = self.shape(&column).ok_or_else(|| unknown(column.flat_name()))?;
                return Ok(Value::shaped(column.into(), shape));
            }
            Expr::OuterReferenceColumn(_, column) => {
                let shape = self.outer_shape(&column).ok_or_else(|| unknown(column.flat_name()))?;
                let field = Field::new(&column.name, shape.ty.carrier.clone(), true);
                return Ok(Value::shaped(Expr::OuterReferenceColumn(field.into(), column), shape));
            }
            Expr::Placeholder(Placeholder { id, .. }) => {
                return Err(external(Error::config(format!("the parameter `{id}` has no value"))));
            }
            Expr::HigherOrderFunction(_) => return self.with_lambda(expr),
            Expr::Cast(ref outer) if let Some(seconds) = casts::added_seconds(outer) => {
                return self.timestamp_cast(seconds, outer);
            }
            _ => {}
        }
        let mut operands = Operands::default();
        let node = map_children(expr, |operand| Ok(operands.add(self.typed(operand)?)))?;
        self.node(node, operands)
    }

    /// DataFusion casts whatever it takes for a number by way of whole seconds, and it takes some
    /// sums of times for one. Those are cast as they were written.
    #[inline(never)]
    fn timestamp_cast(self, seconds: &Cast, outer: &Cast) -> Result<Value> {
        let cast = |value: Value, like: &Cast| {
            let mut operands = Operands::default();
            let node = Cast::new_from_field(operands.add(value).into(), like.field.clone());
            self.node(Expr::Cast(node), operands)
        };
        let value = self.unguarded(&seconds.expr)?;
        cast(if value.kind().is_number() { cast(value, seconds)? } else { value }, outer)
    }

    /// It is a function apart, since its frame would otherwise be on the stack once for each level.
    #[inline(never)]
    fn node(self, node: Expr, mut operands: Operands) -> Result<Value> {
        let findings = self.findings;
        if let Expr::ScalarSubquery(subquery) = &node {
            let Rows { plan, mut shapes } = self.subquery(subquery)?;
            let shape = Shape { origin: None, ..shapes.remove(0) };
            let value = Value::shaped(Expr::ScalarSubquery(as_subquery(plan)), shape);
            let is_text = value.ty() == &Kind::Unknown.into();
            return Ok(if is_text { value.with_kind(Kind::Text) } else { value });
        }
        let customary = match node {
            Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_) => {
                Some(DataType::Boolean)
            }
            _ => operands.customary(&node),
        };
        let copies_operands = match &node {
            Expr::ScalarFunction(call) => ["coalesce", "nullif", "nvl"].contains(&call.name()),
            other => matches!(other, Expr::Between(_) | Expr::InList(_)),
        };
        let mut value = match node {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                self.operator(operands.take(&left)?, &symbol_of(op), operands.take(&right)?)?
            }
            Expr::Negative(operand) => operators::negate(findings, operands.take(&operand)?)?,
            Expr::IsNull(operand) => null_test(operands.take(&operand)?, Expr::is_null),
            Expr::IsNotNull(operand) => null_test(operands.take(&operand)?, Expr::is_not_null),
            Expr::Not(_)
            | Expr::IsTrue(_)
            | Expr::IsFalse(_)
            | Expr::IsUnknown(_)
            | Expr::IsNotTrue(_)
            | Expr::IsNotFalse(_)
            | Expr::IsNotUnknown(_) => {
                truth(map_children(node, |it| self.condition(operands.take(&it)?))?)
            }
            Expr::Between(Between { expr, negated, low, high }) => {
                let value = operands.take(&expr)?;
                let above = compare(findings, value.clone(), Operator::GtEq, operands.take(&low)?)?;
                let below = compare(findings, value, Operator::LtEq, operands.take(&high)?)?;
                negated_if(negated, above.and(below))
            }
            Expr::InList(InList { expr, list, negated }) => {
                let (value, list) = (operands.take(&expr)?, operands.take_all(&list)?);
                negated_if(negated, in_list(findings, value, list)?)
            }
            Expr::Like(Like { negated, expr, pattern, escape_char, case_insensitive }) => {
                let (text, pattern) = (operands.take(&expr)?, operands.take(&pattern)?);
                let like = operators::like(findings, text, pattern, case_insensitive, escape_char)?;
                negated_if(negated, like.expr)
            }
            Expr::SimilarTo(Like { negated, expr, pattern, escape_char, .. }) => {
                let (text, pattern) = (operands.take(&expr)?, operands.take(&pattern)?);
                let matches =
                    operators::matches(findings, "similar to", text, pattern, escape_char)?;
                negated_if(negated, matches.expr)
            }
            Expr::Case(case) => self.case(case, operands, customary.as_ref())?,
            Expr::Cast(Cast { expr, field }) => {
                casts::cast(findings, operands.take(&expr)?, &field)?
            }
            Expr::TryCast(TryCast { expr, field }) => {
                casts::try_cast(findings, operands.take(&expr)?, &field)?
            }
            Expr::ScalarFunction(ScalarFunction { func, args }) => {
                calls::call(self, &func, operands.take_all(&args)?, customary.as_ref())?
            }
            Expr::Exists(Exists { subquery, negated }) => {
                let subquery = as_subquery(self.inner().rows(&subquery.subquery)?.plan);
                truth(Expr::Exists(Exists { subquery, negated }))
            }
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                let (expr, subquery) =
                    self.against(operands.take(&expr)?, &subquery, Need::Equality)?;
                truth(Expr::InSubquery(InSubquery { expr, subquery, negated }))
            }
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => {
                let (expr, subquery) =
                    self.against(operands.take(&expr)?, &subquery, Need::of(op))?;
                truth(Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }))
            }
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) | Expr::Unnest(_) => {
                let error = Error::config("an aggregate, a window or `unnest` can't stand here");
                return Err(external(error.hint("compute it in a subquery, and name its column")));
            }
            _ => {
                let error = Error::config("`*` or a variable can't stand for a value");
                return Err(external(error.hint("name the columns")));
            }
        };
        if copies_operands {
            guards::require_small(&value.expr)?;
        }
        (value.shape.origin, value.shape.customary) = (None, customary);
        Ok(value)
    }

    pub fn operator(self, left: Value, symbol: &str, right: Value) -> Result<Value> {
        use Operator::{And, Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq, Or};
        let operator = operator_named(symbol);
        match operator {
            Some(And) => return Ok(truth(self.condition(left)?.and(self.condition(right)?))),
            Some(Or) => return Ok(truth(self.condition(left)?.or(self.condition(right)?))),
            Some(
                it @ (Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom),
            ) => {
                return compare(self.findings, left, it, right).map(truth);
            }
            _ => {}
        }
        let error =
            unsuited(symbol, &[left.with_expr(Expr::default()), right.with_expr(Expr::default())]);
        operators::binary(self.findings, left, symbol, right)?.ok_or_else(|| external(error))
    }

    fn case(
        self,
        case: Case,
        mut operands: Operands,
        customary: Option<&DataType>,
    ) -> Result<Value> {
        let (whens, thens): (Vec<_>, Vec<_>) =
            case.when_then_expr.into_iter().map(|(when, then)| (*when, *then)).unzip();
        let whens = operands.take_all(&whens)?;
        let (subject, whens) = match case.expr {
            // Each pair is compared in a type of its own.
            Some(subject) if !whens.iter().map(Value::kind).all_equal() => {
                let subject = operands.take(&subject)?;
                let equals = |it| compare(self.findings, subject.clone(), Operator::Eq, it);
                (None, whens.into_iter().map(equals).try_collect()?)
            }
            Some(subject) => {
                let all = std::iter::once(operands.take(&subject)?).chain(whens).collect();
                let mut keys = keys(self.findings, all, Need::Equality)?;
                (Some(keys.remove(0).into()), keys)
            }
            None => (None, whens.into_iter().map(|it| self.condition(it)).try_collect()?),
        };
        let otherwise =
            case.else_expr.iter().map(|it| operands.take(it)).collect::<Result<Vec<_>>>()?;
        let results = otherwise.into_iter().chain(operands.take_all(&thens)?).collect();
        let results = unify_or(self.findings, results, customary)?;
        let shape = results[0].shape.clone();
        let mut results = results.into_iter().map(|it| Box::new(it.expr));
        let otherwise = case.else_expr.and_then(|_| results.next());
        let branches = whens.into_iter().map(Box::new).zip(results).collect();
        Ok(Value::shaped(Expr::Case(Case::new(subject, branches, otherwise)), shape))
    }

    fn subquery(self, subquery: &Subquery) -> Result<Rows> {
        let rows = self.inner().rows(&subquery.subquery)?;
        if rows.shapes.len() != 1 {
            return Err(external(Error::config("this subquery must have one column")));
        }
        Ok(rows)
    }

    /// The keys of a value and of a subquery's one column.
    fn against(
        self,
        value: Value,
        subquery: &Subquery,
        need: Need,
    ) -> Result<(Box<Expr>, Subquery)> {
        let rows = self.subquery(subquery)?;
        let column = rows.value(0);
        let (ours, theirs) = pair(self.findings, value, column.clone(), need)?;
        Ok((ours.into(), as_subquery(rows.with_values(vec![column.with_expr(theirs)])?.plan)))
    }

    /// A function that takes a lambda is DataFusion's throughout.
    fn with_lambda(self, call: Expr) -> Result<Value> {
        let mut operands = Operands::default();
        let node = map_parts(call, |part| match part {
            Expr::Column(_) => Ok(operands.add(deliver(self.findings, self.typed(part)?)?)),
            _ => Ok(part),
        })?;
        foreign(operands.0.into_iter().flatten().collect(), |markers| {
            let fill = |it: Expr| Ok(Operands::place(&it).map_or(it, |at| markers[at].clone()));
            map_parts(node, fill).unwrap_or_default()
        })
    }
}

/// A row is NULL if all its parts are, and is not NULL if none is.
fn null_test(value: Value, test: fn(Expr) -> Expr) -> Value {
    let parts = value.parts.into_iter().map(|part| test(part.expr));
    truth(parts.reduce(Expr::and).unwrap_or_else(|| test(value.expr)))
}
