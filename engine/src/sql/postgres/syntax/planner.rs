//! Plans operators and SQL's special forms as pending calls.

use datafusion::{
    common::DFSchema,
    error::Result,
    logical_expr::{
        Expr, ExprSchemable, GetFieldAccess, Operator, binary_expr, lit,
        planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr},
        type_coercion::binary::BinaryTypeCoercer,
    },
};

use super::pending::{Form, Pending};

const OPERATORS: [(&str, Operator); 31] = [
    ("=", Operator::Eq),
    ("<>", Operator::NotEq),
    ("<", Operator::Lt),
    ("<=", Operator::LtEq),
    (">", Operator::Gt),
    (">=", Operator::GtEq),
    ("<=>", Operator::IsNotDistinctFrom),
    ("is distinct from", Operator::IsDistinctFrom),
    ("AND", Operator::And),
    ("OR", Operator::Or),
    ("+", Operator::Plus),
    ("-", Operator::Minus),
    ("*", Operator::Multiply),
    ("/", Operator::Divide),
    ("%", Operator::Modulo),
    ("||", Operator::StringConcat),
    ("~", Operator::RegexMatch),
    ("~*", Operator::RegexIMatch),
    ("!~", Operator::RegexNotMatch),
    ("!~*", Operator::RegexNotIMatch),
    ("~~", Operator::LikeMatch),
    ("~~*", Operator::ILikeMatch),
    ("!~~", Operator::NotLikeMatch),
    ("!~~*", Operator::NotILikeMatch),
    ("&", Operator::BitwiseAnd),
    ("|", Operator::BitwiseOr),
    ("^", Operator::BitwiseXor),
    ("<<", Operator::BitwiseShiftLeft),
    (">>", Operator::BitwiseShiftRight),
    ("@>", Operator::AtArrow),
    ("<@", Operator::ArrowAt),
];

pub(crate) fn operator_named(symbol: &str) -> Option<Operator> {
    let symbol = if symbol == "XOR" { "^" } else { symbol };
    OPERATORS.iter().find(|it| it.0 == symbol).map(|it| it.1)
}

pub(crate) fn symbol_of(operator: Operator) -> String {
    OPERATORS.iter().find(|it| it.1 == operator).map_or(operator.to_string(), |it| it.0.to_owned())
}

#[derive(Debug)]
pub(crate) struct Planner;

fn pending<T>(form: Form, name: &str, arguments: Vec<Expr>) -> Result<PlannerResult<T>> {
    Ok(PlannerResult::Planned(Pending::function(form, name).call(arguments)))
}

impl ExprPlanner for Planner {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let RawBinaryExpr { op, left, right } = raw;
        let symbol = op.to_string();
        let can_type = |operator: &Operator| {
            // Asking for the type of a long chain at each of its links is slow, and these need none.
            operator.is_logic_operator()
                || match (right.get_type(schema), left.get_type(schema)) {
                    (Ok(right), Ok(left)) => {
                        BinaryTypeCoercer::new(&left, operator, &right).get_result_type().is_ok()
                    }
                    // A column is missing, which the planner goes on to say.
                    _ => true,
                }
        };
        match operator_named(&symbol).filter(can_type) {
            Some(operator) => Ok(PlannerResult::Planned(binary_expr(left, operator, right))),
            None => pending(Form::Operator, &symbol, vec![left, right]),
        }
    }

    fn plan_field_access(
        &self,
        raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let is_map = raw
            .expr
            .get_type(schema)
            .is_ok_and(|it| matches!(it, datafusion::arrow::datatypes::DataType::Map(..)));
        match raw.field_access {
            GetFieldAccess::NamedStructField { name } => {
                pending(Form::Subscript, "get_field", vec![raw.expr, lit(name)])
            }
            GetFieldAccess::ListIndex { key } => pending(
                Form::Subscript,
                if is_map { "get_field" } else { "array_element" },
                vec![raw.expr, *key],
            ),
            GetFieldAccess::ListRange { start, stop, stride } => {
                let form = if *stride == lit(1_i64) { Form::Subscript } else { Form::Function };
                pending(form, "array_slice", vec![raw.expr, *start, *stop, *stride])
            }
        }
    }

    fn plan_array_literal(
        &self,
        elements: Vec<Expr>,
        _: &DFSchema,
    ) -> Result<PlannerResult<Vec<Expr>>> {
        pending(Form::Function, "make_array", elements)
    }

    fn plan_extract(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        pending(Form::Extract, "date_part", arguments)
    }

    fn plan_position(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        pending(Form::Function, "strpos", arguments)
    }

    fn plan_substring(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        pending(Form::Substring, "substr", arguments)
    }

    fn plan_overlay(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        pending(Form::Function, "overlay", arguments)
    }
}
