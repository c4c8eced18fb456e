//! Makes an integer's overflow an error.
//!
//! DataFusion's `+`, `-` and `*` wrap around, and no setting changes that. So on integers they
//! become calls to functions that check.

use std::sync::Arc;

use datafusion::{
    arrow::{
        compute::kernels::numeric,
        datatypes::{DataType, Field, FieldRef},
    },
    common::{
        DFSchema, internal_datafusion_err, internal_err,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    config::ConfigOptions,
    error::Result,
    logical_expr::{
        BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs,
        ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
        expr_rewriter::FunctionRewrite,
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

/// The functions that a checked plan calls.
#[cfg(feature = "ballista")]
pub(crate) fn checked_functions() -> impl Iterator<Item = ScalarUDF> {
    [Operation::Add, Operation::Subtract, Operation::Multiply].into_iter().map(Operation::function)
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
            if let Some(operation) = Operation::of(op)
                && is_integer(&right)?
                && is_integer(&left)? =>
        {
            // A chain is one call, as planning time grows with the cube of the depth of calls.
            let function = operation.function();
            let mut operands = match *left {
                Expr::ScalarFunction(call) if *call.func == function => call.args,
                left => vec![left],
            };
            operands.push(*right);
            Ok(Transformed::yes(function.call(operands)))
        }
        other => Ok(Transformed::no(other)),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Add,
    Subtract,
    Multiply,
}

impl Operation {
    fn of(operator: Operator) -> Option<Self> {
        match operator {
            Operator::Plus => Some(Self::Add),
            Operator::Minus => Some(Self::Subtract),
            Operator::Multiply => Some(Self::Multiply),
            _ => None,
        }
    }

    fn function(self) -> ScalarUDF {
        Checked { operation: self, signature: Signature::variadic_any(Volatility::Immutable) }
            .into()
    }
}

/// An operation on integers of one type, from left to right.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked {
    operation: Operation,
    signature: Signature,
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self.operation {
            Operation::Add => "+",
            Operation::Subtract => "-",
            Operation::Multiply => "*",
        }
    }

    /// It is the operator's own, since the steps of a plan find their columns by name.
    fn schema_name(&self, operands: &[Expr]) -> Result<String> {
        Ok(operands.iter().map(Expr::schema_name).join(&format!(" {} ", self.name())))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        types.first().cloned().ok_or_else(|| internal_datafusion_err!("no operands"))
    }

    fn return_field_from_args(&self, operands: ReturnFieldArgs) -> Result<FieldRef> {
        let types = operands.arg_fields.iter().map(|it| it.data_type().clone()).collect_vec();
        let nullable = operands.arg_fields.iter().any(|it| it.is_nullable());
        Ok(Field::new(self.name(), self.return_type(&types)?, nullable).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let kernel = match self.operation {
            Operation::Add => numeric::add,
            Operation::Subtract => numeric::sub,
            Operation::Multiply => numeric::mul,
        };
        let [first, rest @ ..] = &*call.args else { return internal_err!("no operands") };
        rest.iter().try_fold(first.clone(), |so_far, next| datum::apply(&so_far, next, kernel))
    }
}
