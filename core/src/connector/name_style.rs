//! The spellings that a destination can give to the names of tables and columns.

use std::{collections::HashMap, fmt};

use heck::ToSnakeCase;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Schema};

/// How a destination spells the names of tables and columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NameStyle {
    /// As they are.
    #[default]
    Keep,
    /// `InvoiceLine` and `Unit Price` become `invoice_line` and `unit_price`.
    SnakeCase,
    /// In lower case.
    Lower,
    /// In upper case.
    Upper,
}

impl NameStyle {
    /// A name in this style.
    pub fn spell(self, name: &str) -> String {
        match self {
            Self::Keep => name.to_owned(),
            Self::Lower => name.to_lowercase(),
            Self::Upper => name.to_uppercase(),
            Self::SnakeCase if !name.contains(char::is_alphanumeric) => name.to_owned(),
            // Every underscore stays, or `_id` would meet `id`.
            Self::SnakeCase => name.split('_').map(ToSnakeCase::to_snake_case).join("_"),
        }
    }

    /// Fails if two names would be spelled alike. `what` is what they name, such as `columns`.
    #[doc(hidden)]
    pub fn refuse_collision<'a>(
        self,
        what: &str,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        let mut taken = HashMap::new();
        for name in names {
            if let Some(other) = taken.insert(self.spell(name), name).filter(|it| *it != name) {
                return Err(Error::config(format!(
                    "the {what} `{other}` and `{name}` collide: in `{self}` both are `{}`",
                    self.spell(name)
                ))
                .hint("rename one or leave it out, or choose other `names`"));
            }
        }
        Ok(())
    }

    /// The same columns and key, in this style.
    #[doc(hidden)]
    pub fn schema(self, schema: &Schema) -> Result<Schema> {
        let columns = schema.columns().iter();
        self.refuse_collision("columns", columns.clone().map(|it| it.name()))?;
        Schema::new(columns.map(|it| it.clone().with_name(self.spell(it.name()))))?
            .with_key(schema.key().iter().map(|name| self.spell(name)))
    }
}

impl fmt::Display for NameStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snake_case_parts_words_and_keeps_underscores() {
        for (name, spelled) in [
            ("InvoiceLineId", "invoice_line_id"),
            ("customerID", "customer_id"),
            ("HTTPStatus", "http_status"),
            ("Price (USD)", "price_usd"),
            ("FIRST_NAME", "first_name"),
            ("Address2", "address2"),
            ("_id", "_id"),
            ("address__zipCode", "address__zip_code"),
            ("ÄußereGröße", "äußere_größe"),
            ("%", "%"),
        ] {
            assert_eq!(NameStyle::SnakeCase.spell(name), spelled);
            assert_eq!(NameStyle::SnakeCase.spell(spelled), spelled);
        }
    }
}
