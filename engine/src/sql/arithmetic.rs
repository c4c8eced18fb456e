//! Makes an integer's overflow an error.
//!
//! DataFusion's `+`, `-` and `*` wrap around, and no setting changes that. So on integers they
//! become calls to a function that checks.

use std::sync::Arc;

use datafusion::{
    arrow::{
        compute::kernels::numeric,
        datatypes::{DataType, Field, FieldRef},
    },
    common::{
        DFSchema, ScalarValue, internal_datafusion_err, internal_err,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    config::ConfigOptions,
    error::Result,
    logical_expr::{
        BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs,
        ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
        expr_rewriter::FunctionRewrite, lit,
    },
    optimizer::{AnalyzerRule, analyzer::function_rewrite::ApplyFunctionRewrites},
    physical_expr_common::datum,
};
use itertools::Itertools;

/// The rule for a plan. It goes by the operands' types, so it must follow their coercion.
pub(super) fn rule() -> Arc<dyn AnalyzerRule + Send + Sync> {
    Arc::new(ApplyFunctionRewrites::new(vec![Arc::new(CheckIntegers)]))
}

/// The same for an expression by itself, whose types are coerced.
pub(super) fn checked(expr: Expr, columns: &DFSchema) -> Result<Expr> {
    expr.transform_up(|expr| check(expr, columns)).data()
}

/// The function that a checked plan calls.
pub(crate) fn checked_function() -> ScalarUDF {
    Checked(Signature::variadic_any(Volatility::Immutable)).into()
}

#[derive(Debug)]
struct CheckIntegers;

impl FunctionRewrite for CheckIntegers {
    fn name(&self) -> &str {
        "CheckIntegers"
    }

    fn rewrite(&self, expr: Expr, of: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        check(expr, of)
    }
}

fn check(expr: Expr, columns: &DFSchema) -> Result<Transformed<Expr>> {
    let is_integer = |operand: &Expr| operand.get_type(columns).map(|ty| ty.is_integer());
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if matches!(op, Operator::Plus | Operator::Minus | Operator::Multiply)
                && is_integer(&right)?
                && is_integer(&left)? =>
        {
            // A chain is one call, as planning time grows with the cube of the depth of calls.
            let function = checked_function();
            let mut chain = match *left {
                Expr::ScalarFunction(call) if *call.func == function => call.args,
                left => vec![left],
            };
            chain.extend([lit(op.to_string()), *right]);
            Ok(Transformed::yes(function.call(chain)))
        }
        other => Ok(Transformed::no(other)),
    }
}

/// Works from left to right through integers of one type with operators between them, as in
/// `(a, '+', b, '*', c)`.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked(Signature);

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        "checked arithmetic"
    }

    /// It is the operators' own, since the steps of a plan find their columns by name.
    fn schema_name(&self, chain: &[Expr]) -> Result<String> {
        let word = |part: &Expr| match part.as_literal() {
            Some(ScalarValue::Utf8(Some(operator))) => operator.clone(),
            _ => part.schema_name().to_string(),
        };
        Ok(chain.iter().map(word).join(" "))
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        types.first().cloned().ok_or_else(|| internal_datafusion_err!("no operands"))
    }

    fn return_field_from_args(&self, chain: ReturnFieldArgs) -> Result<FieldRef> {
        let types = chain.arg_fields.iter().map(|it| it.data_type().clone()).collect_vec();
        let nullable = chain.arg_fields.iter().any(|it| it.is_nullable());
        Ok(Field::new(self.name(), self.return_type(&types)?, nullable).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [first, rest @ ..] = &*call.args else { return internal_err!("no operands") };
        rest.iter().tuples().try_fold(first.clone(), |so_far, (operator, next)| {
            let ColumnarValue::Scalar(ScalarValue::Utf8(Some(operator))) = operator else {
                return internal_err!("no operator");
            };
            let kernel = match operator.as_str() {
                "+" => numeric::add,
                "-" => numeric::sub,
                "*" => numeric::mul,
                other => return internal_err!("the operator {other}"),
            };
            datum::apply(&so_far, next, kernel)
        })
    }
}
