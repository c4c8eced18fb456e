//! A connector's options before they are typed, and what its JSON Schema says of each.

use serde_json::Value;

/// The keys that stand beside a connector's `url`.
pub(crate) type Options = serde_json::Map<String, Value>;

/// Whether a value is `{ env = … }` or `{ file = … }`, and not a table that has such a key.
pub(crate) fn names_secret(value: &Value) -> bool {
    let is_place =
        |(key, place): (&String, &Value)| (key == "env" || key == "file") && place.is_string();
    value.as_object().is_some_and(|table| table.len() == 1 && table.iter().all(is_place))
}

/// How many references and alternatives are followed for one key. A schema may be recursive.
const MAX_HOPS: u32 = 8;

/// The JSON Schema of a connector's options.
pub(crate) struct OptionsSchema(Value);

/// The sort of value that an option takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum OptionType {
    Text,
    Secret,
    List,
    /// A number, a boolean or a table.
    Other,
}

impl OptionsSchema {
    pub(crate) fn new(schema: schemars::Schema) -> Self {
        Self(schema.to_value())
    }

    /// What the option at this path takes, or `None` if there is no such option.
    pub(crate) fn type_of(&self, path: &[&str]) -> Option<OptionType> {
        let option = path.iter().try_fold(&self.0, |table, key| {
            self.forms(table, MAX_HOPS).into_iter().find_map(|form| {
                let any_key = form.get("additionalProperties").filter(|it| it.is_object());
                form["properties"].get(key).or(any_key)
            })
        })?;
        let forms = self.forms(option, MAX_HOPS);
        let may_be = |name: &str| {
            forms.iter().map(|form| &form["type"]).any(|types| {
                types == name || types.as_array().is_some_and(|all| all.iter().any(|it| it == name))
            })
        };
        Some(if forms.iter().any(|form| form["$ref"] == "#/$defs/Secret") {
            OptionType::Secret
        } else if may_be("string") {
            OptionType::Text
        } else if may_be("array") {
            OptionType::List
        } else {
            OptionType::Other
        })
    }

    /// A schema, with all that it refers to or offers as an alternative.
    fn forms<'a>(&'a self, schema: &'a Value, hops: u32) -> Vec<&'a Value> {
        let Some(hops) = hops.checked_sub(1) else { return Vec::new() };
        let referred = schema["$ref"].as_str().and_then(|it| self.0.pointer(it.strip_prefix('#')?));
        let listed = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|it| schema[it].as_array());
        let others = referred.into_iter().chain(listed.flatten());
        [schema].into_iter().chain(others.flat_map(|other| self.forms(other, hops))).collect()
    }
}
