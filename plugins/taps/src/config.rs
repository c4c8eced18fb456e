//! A program's settings as a user gives them, with their secrets still to be looked up.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};
use tablecast_core::{Error, Result, Secret};

/// How a TOML date that has no quotes reaches us.
const TOML_DATE: &str = "$__toml_private_datetime";

/// A program's settings. It is made from a JSON object, or from a secret that is one as text.
///
/// Within an object, `{"env": "NAME"}` and `{"file": "path"}` stand for secrets.
#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Config(Setting);

#[derive(Clone)]
enum Setting {
    Plain(Value),
    Secret(Secret),
    List(Vec<Self>),
    Table(IndexMap<String, Self>),
}

impl Default for Config {
    fn default() -> Self {
        Self(Setting::Table(IndexMap::new()))
    }
}

impl From<Value> for Config {
    fn from(value: Value) -> Self {
        match value {
            Value::String(json) => Secret::new(json).into(),
            value => Self(value.into()),
        }
    }
}

impl From<Secret> for Config {
    fn from(json: Secret) -> Self {
        Self(Setting::Secret(json))
    }
}

impl From<Value> for Setting {
    fn from(value: Value) -> Self {
        if let Some(date) = value.get(TOML_DATE) {
            return Self::Plain(date.clone());
        }
        if let Some(Ok(secret)) = value.is_object().then(|| Secret::deserialize(&value)) {
            return Self::Secret(secret);
        }
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Into::into).collect()),
            Value::Object(members) => {
                Self::Table(members.into_iter().map(|(key, it)| (key, it.into())).collect())
            }
            value => Self::Plain(value),
        }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Config(…)")
    }
}

impl JsonSchema for Config {
    fn schema_name() -> Cow<'static, str> {
        "TapConfig".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (secret, any) =
            (generator.subschema_for::<Secret>(), generator.subschema_for::<Setting>());
        json_schema!({ "anyOf": [secret, { "type": "object", "additionalProperties": any }] })
    }
}

impl JsonSchema for Setting {
    fn schema_name() -> Cow<'static, str> {
        "TapSetting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "additionalProperties": generator.subschema_for::<Self>() })
    }
}

impl Config {
    /// Its values. Those that were looked up one by one are added to `secrets`.
    pub(crate) async fn reveal(
        &self,
        secrets: &mut BTreeSet<String>,
    ) -> Result<Map<String, Value>> {
        let values = match &self.0 {
            Setting::Secret(json) => parse(&json.reveal().await?),
            other => match other.reveal(secrets).await? {
                Value::Object(values) => Ok(values),
                _ => Err(not_an_object()),
            },
        };
        values.map_err(|error| error.context("`config`"))
    }
}

impl Setting {
    /// Its value. The secrets that were looked up for it are added to `secrets`.
    async fn reveal(&self, secrets: &mut BTreeSet<String>) -> Result<Value> {
        Ok(match self {
            Self::Plain(value) => value.clone(),
            Self::Secret(secret) => {
                let text = secret.reveal().await?;
                secrets.insert(text.clone());
                text.into()
            }
            Self::List(items) => {
                let mut values = Vec::new();
                for item in items {
                    values.push(Box::pin(item.reveal(secrets)).await?);
                }
                values.into()
            }
            Self::Table(members) => {
                let mut values = Map::new();
                for (key, member) in members {
                    values.insert(key.clone(), Box::pin(member.reveal(secrets)).await?);
                }
                values.into()
            }
        })
    }
}

/// Reads settings from JSON. The error quotes none of it.
pub(crate) fn parse(json: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(json).map_err(|_| not_an_object())
}

fn not_an_object() -> Error {
    Error::config("the settings are not a JSON object")
        .hint(r#"write them as a table, such as `config = { start_date = "2026-01-01" }`"#)
}
