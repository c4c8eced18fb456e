//! Declares a function that makes tables from tables.

use super::{Body, Function, Logic, Role, RustBody, Work, common_methods, strings};

/// Makes tables from tables, in Rust or in SQL. Any input but its own outputs triggers it.
#[derive(Clone)]
pub struct Transformer {
    function: Function,
}

impl Transformer {
    /// A transformer whose body is a Rust function, with an argument for each input.
    pub fn new<Arguments>(body: impl Body<Arguments>) -> Self {
        Self {
            function: Function::new(
                Role::Transformer,
                Work::Transform,
                Some(Logic::Rust(RustBody::new(body))),
            ),
        }
    }

    /// A transformer with a query for each output. Its inputs are read off the SQL.
    pub fn from_sql(
        queries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Self {
            function: Function::new(Role::Transformer, Work::Transform, Some(Logic::sql(queries))),
        }
    }

    /// A transformer that makes the table of its own name by a query. Unless that table has a key
    /// declared, it takes one from the query, where some columns are sure to be unique and never NULL.
    pub fn model(name: impl Into<String>, query: impl Into<String>) -> Self {
        let name = name.into();
        let mut model = Self::from_sql([(name.clone(), query)]).name(name);
        model.function.is_model = true;
        model
    }

    common_methods!();

    /// The tables that its Rust body takes, such as `users`, `shop/orders@HEAD~1` or `clicks@NEW`.
    #[must_use]
    pub fn inputs(mut self, tables: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.function.inputs = strings(tables);
        self
    }

    /// The tables that its Rust body returns.
    #[must_use]
    pub fn outputs(mut self, tables: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.function.outputs = strings(tables);
        self
    }

    /// By default its SQL is incremental wherever it can be. `false` has it always run in full, and
    /// `true` makes a query that can never be incremental an error.
    #[must_use]
    pub fn incremental(mut self, incremental: bool) -> Self {
        self.function.incremental = Some(incremental);
        self
    }

    /// Computes its outputs on the cluster at `ballista://HOST:PORT`. That needs the cargo feature
    /// `ballista`.
    #[must_use]
    pub fn engine(mut self, url: impl Into<String>) -> Self {
        self.function.engine = Some(url.into());
        self
    }
}

impl From<Transformer> for Function {
    fn from(transformer: Transformer) -> Self {
        transformer.function
    }
}
