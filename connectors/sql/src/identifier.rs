//! Names that can't reach SQL unquoted.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// How a database quotes a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quoting {
    /// `"name"`, as in the standard, Postgres, SQLite and Oracle.
    DoubleQuotes,
    /// `` `name` ``, as in MySQL and MariaDB.
    Backticks,
}

impl Quoting {
    /// The names, quoted, with commas between them.
    pub fn list<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> String {
        names.into_iter().map(|name| self.quote(name.as_ref())).join(", ")
    }

    /// One name, quoted.
    pub fn quote(self, name: &str) -> String {
        match self {
            Self::DoubleQuotes => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::Backticks => format!("`{}`", name.replace('`', "``")),
        }
    }
}

/// The exact name of a schema, a table or a column.
///
/// It has no `Display`, so it can't be formatted into a statement by accident.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identifier(String);

impl Identifier {
    /// A name as the catalog holds it: its case counts, and it has no quotes of its own.
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The name for a statement.
    pub fn quoted(&self, quoting: Quoting) -> String {
        quoting.quote(&self.0)
    }

    /// The name for a message or a bound parameter.
    pub fn unquoted(&self) -> &str {
        &self.0
    }
}

/// A table in a database.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    /// Its schema. `None` leaves that to the connection.
    pub schema: Option<Identifier>,
    /// Its name within the schema.
    pub name: Identifier,
}

impl TableName {
    /// The table `name`, in `schema` if one is given.
    pub fn new(schema: Option<&str>, name: &str) -> Self {
        Self { schema: schema.map(Identifier::new), name: Identifier::new(name) }
    }

    /// What is called `name` in the same schema.
    #[must_use]
    pub fn sibling(&self, name: &str) -> Self {
        Self { schema: self.schema.clone(), name: Identifier::new(name) }
    }

    /// The name for a statement.
    pub fn quoted(&self, quoting: Quoting) -> String {
        self.parts().map(|part| part.quoted(quoting)).join(".")
    }

    /// The name for a message, such as `public.orders`.
    pub fn unquoted(&self) -> String {
        self.parts().map(Identifier::unquoted).join(".")
    }

    fn parts(&self) -> impl Iterator<Item = &Identifier> {
        self.schema.iter().chain([&self.name])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_in_a_name_is_doubled() {
        let table = TableName::new(Some("a.b"), r#"x"; drop `y`"#);
        assert_eq!(table.quoted(Quoting::DoubleQuotes), r#""a.b"."x""; drop `y`""#);
        assert_eq!(table.quoted(Quoting::Backticks), r#"`a.b`.`x"; drop ``y```"#);
    }
}
