//! Functions that are only names, until the rules give them a meaning.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use datafusion::{
    arrow::datatypes::{DataType, Field, FieldRef},
    common::internal_err,
    error::Result,
    execution::{FunctionRegistry, SessionState, SessionStateDefaults},
    logical_expr::{
        Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Expr, PartitionEvaluator,
        ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
        Volatility, WindowUDF, WindowUDFImpl,
        function::{AccumulatorArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs},
        type_coercion::functions::fields_with_udf,
    },
};
use itertools::Itertools;

use crate::sql::postgres::{
    functions::{self, Slot},
    rules::{AGGREGATES, FUNCTIONS},
    types::Kind,
};

/// The overloads that only the rules call, and whose names SQL could write.
const INTERNAL: [&str; 9] =
    ["array", "cast", "extract", "ilike", "key", "like", "quotient", "slice", "subscript"];

fn by_name<T>(all: Vec<Arc<T>>, name: fn(&T) -> &str) -> HashMap<String, Arc<T>> {
    all.into_iter().map(|it| (name(&it).to_owned(), it)).collect()
}

static SCALARS: LazyLock<HashMap<String, Arc<ScalarUDF>>> =
    LazyLock::new(|| by_name(SessionStateDefaults::default_scalar_functions(), ScalarUDF::name));
static AGGREGATORS: LazyLock<HashMap<String, Arc<AggregateUDF>>> = LazyLock::new(|| {
    by_name(SessionStateDefaults::default_aggregate_functions(), AggregateUDF::name)
});
static WINDOWS: LazyLock<HashMap<String, Arc<WindowUDF>>> =
    LazyLock::new(|| by_name(SessionStateDefaults::default_window_functions(), WindowUDF::name));

/// DataFusion's function of this name.
pub(crate) fn builtin(name: &str) -> Option<Arc<ScalarUDF>> {
    SCALARS.get(name).cloned()
}

pub(crate) fn builtin_aggregate(name: &str) -> Option<Arc<AggregateUDF>> {
    AGGREGATORS.get(name).cloned()
}

pub(crate) fn is_window(name: &str) -> bool {
    WINDOWS.contains_key(name)
}

fn kind_of(function: &dyn Any) -> TypeId {
    function.type_id()
}

/// Whether it is DataFusion's, and not a user's of the same name.
pub(crate) fn is_builtin(function: &ScalarUDF) -> bool {
    SCALARS
        .get(function.name())
        .is_some_and(|it| kind_of(&**it.inner()) == kind_of(&**function.inner()))
}

pub(crate) fn is_builtin_aggregate(function: &AggregateUDF) -> bool {
    AGGREGATORS.get(function.name()).is_some_and(|it| **it == *function)
}

pub(crate) fn is_builtin_window(function: &WindowUDF) -> bool {
    WINDOWS.get(function.name()).is_some_and(|it| **it == *function)
}

/// Puts a pending function in the place of each of DataFusion's, and adds Postgres's.
pub(crate) fn register(state: &mut SessionState) {
    // A session takes any function, so these never fail.
    for (name, builtin) in &*AGGREGATORS {
        let _ = state.register_udaf(PendingAggregate::function(name, Some(builtin.clone())));
    }
    for name in AGGREGATES {
        let _ = state.register_udaf(PendingAggregate::function(name, None));
    }
    for builtin in WINDOWS.values().cloned() {
        let _ =
            state.register_udwf(Arc::new(PendingWindow { builtin, signature: anything() }.into()));
    }
    let is_new = |name: &&str| {
        !INTERNAL.contains(name) && state.udf(name).is_err() && state.udaf(name).is_err()
    };
    let new = functions::names().chain(FUNCTIONS).filter(is_new).collect_vec();
    for name in SCALARS.keys().map(String::as_str).chain(new) {
        let _ = state.register_udf(Pending::function(Form::Function, name).into());
    }
    for form in [
        Form::Negation,
        Form::Complement,
        Form::Any,
        Form::Elements,
        Form::Labelled,
        Form::Zoned,
        Form::ExclusiveOr,
    ] {
        let _ = state.register_udf(Pending::function(form, form.name()).into());
    }
}

fn anything() -> Signature {
    Signature::one_of(vec![TypeSignature::VariadicAny, TypeSignature::Nullary], Volatility::Stable)
}

/// How a call was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Function,
    /// Between two operands. Its name is its symbol.
    Operator,
    Negation,
    Complement,
    /// `x = any (array)`, with the operator as its first argument.
    Any,
    /// `extract`, which is exact where `date_part` is a float.
    Extract,
    /// `substring`, which unlike `substr` may take a pattern.
    Substring,
    /// `x[i]`, `x[i:j]` or `x['field']`.
    Subscript,
    /// The argument of `unnest`.
    Elements,
    /// Its first argument, under a name of which the second is a part.
    Labelled,
    /// An `at time zone`, which is planned as a cast. This tells it from one that the planner adds.
    Zoned,
    /// A `^` that was parsed as binding more loosely than `+`, which is wrong if it is a power.
    ExclusiveOr,
}

impl Form {
    /// The name under which an amended query calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Negation => "unary -",
            Self::Complement => "unary ~",
            Self::Any => "any of",
            Self::Elements => "elements of",
            Self::Labelled => "labelled as",
            Self::Zoned => "in a zone",
            Self::ExclusiveOr => "exclusive or",
            _ => "",
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pending {
    pub form: Form,
    name: String,
    /// What DataFusion alone would call.
    builtin: Option<Arc<ScalarUDF>>,
    signature: Signature,
}

impl Pending {
    pub fn function(form: Form, name: &str) -> ScalarUDF {
        let builtin = builtin(name);
        let parameter_names =
            builtin.as_ref().and_then(|it| it.signature().parameter_names.clone());
        let signature = Signature { parameter_names, ..anything() };
        Self { form, name: name.to_owned(), builtin, signature }.into()
    }

    pub fn of(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }

    /// The call that DataFusion alone would make of it.
    pub fn customary(&self, mut arguments: Vec<Expr>) -> Option<Expr> {
        match self.form {
            Form::Negation => Some(Expr::Negative(arguments.pop()?.into())),
            Form::Elements | Form::Labelled | Form::Zoned | Form::ExclusiveOr => {
                arguments.into_iter().next()
            }
            _ => Some(self.builtin.as_ref()?.call(arguments)),
        }
    }

    /// The planner needs to know only what is a condition, an array or a struct.
    fn guess(&self) -> DataType {
        let is_array =
            |it: &functions::Overload| matches!(it.result, Slot::Array | Slot::Of(Kind::Array(_)));
        let overloads = functions::overloads(&self.name);
        let result = overloads.iter().map(|it| &it.result).all_equal_value();
        match result {
            Ok(Slot::Of(Kind::Boolean)) => DataType::Boolean,
            Ok(Slot::Of(Kind::Text)) => DataType::Utf8,
            _ if self.form == Form::Elements
                || !overloads.is_empty() && overloads.iter().all(is_array) =>
            {
                DataType::new_list(DataType::Null, true)
            }
            _ => DataType::Null,
        }
    }
}

impl ScalarUDFImpl for Pending {
    fn name(&self) -> &str {
        &self.name
    }

    fn aliases(&self) -> &[String] {
        self.builtin.as_ref().map_or(&[], |it| it.aliases())
    }

    /// A column with no alias has the name that DataFusion alone would give it.
    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let mut names = arguments.iter().map(Expr::schema_name);
        Ok(match (self.form, &self.builtin) {
            (_, Some(builtin)) if let Ok(name) = builtin.schema_name(arguments) => name,
            (Form::Operator, _) => names.join(&format!(" {} ", self.name)),
            (Form::Negation, _) => format!("(- {})", names.join("")),
            (Form::Elements | Form::Zoned | Form::ExclusiveOr, _) => names.join(""),
            (Form::Labelled, _) => format!("({})", names.join(" ")),
            _ => format!("{}({})", self.name, names.join(",")),
        })
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.guess())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let customary = || match (self.form, call.arg_fields) {
            (Form::Negation | Form::Labelled | Form::Zoned | Form::ExclusiveOr, [first, ..]) => {
                Some(first.clone())
            }
            (Form::Elements, [first]) => {
                Some(first.clone()).filter(|it| it.data_type().is_nested())
            }
            _ => {
                let builtin = self.builtin.as_deref()?;
                let arg_fields = &fields_with_udf(call.arg_fields, builtin).ok()?;
                builtin.return_field_from_args(ReturnFieldArgs { arg_fields, ..call }).ok()
            }
        };
        let arrow = customary().map_or_else(|| self.guess(), |it| it.data_type().clone());
        Ok(Field::new(&self.name, arrow, true).into())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("`{}` was called before its arguments were typed", self.name)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct PendingAggregate {
    name: String,
    pub builtin: Option<Arc<AggregateUDF>>,
    signature: Signature,
}

impl PendingAggregate {
    fn function(name: &str, builtin: Option<Arc<AggregateUDF>>) -> Arc<AggregateUDF> {
        Arc::new(Self { name: name.to_owned(), builtin, signature: anything() }.into())
    }

    pub fn of(function: &AggregateUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }
}

impl AggregateUDFImpl for PendingAggregate {
    fn name(&self) -> &str {
        &self.name
    }

    fn aliases(&self) -> &[String] {
        self.builtin.as_ref().map_or(&[], |it| it.aliases())
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Null)
    }

    fn return_field(&self, arguments: &[FieldRef]) -> Result<FieldRef> {
        let customary = self.builtin.as_deref().and_then(|builtin| {
            builtin.return_field(&fields_with_udf(arguments, builtin).ok()?).ok()
        });
        Ok(customary.unwrap_or_else(|| Field::new(&self.name, DataType::Null, true).into()))
    }

    fn supports_null_handling_clause(&self) -> bool {
        self.builtin.as_ref().is_some_and(|it| it.supports_null_handling_clause())
    }

    fn supports_within_group_clause(&self) -> bool {
        let is_ours = matches!(self.name.as_str(), "mode" | "percentile_disc");
        self.builtin.as_ref().map_or(is_ours, |it| it.supports_within_group_clause())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("`{}` was called before its arguments were typed", self.name)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct PendingWindow {
    pub builtin: Arc<WindowUDF>,
    signature: Signature,
}

impl PendingWindow {
    pub fn of(function: &WindowUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }
}

impl WindowUDFImpl for PendingWindow {
    fn name(&self) -> &str {
        self.builtin.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        let unknown = Field::new(call.name(), DataType::Null, true).into();
        Ok(self.builtin.field(call).unwrap_or(unknown))
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        internal_err!("`{}` was called before its arguments were typed", self.name())
    }
}
