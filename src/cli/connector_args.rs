//! A source or a destination on the command line, with the options that `-s` or `-d` give it.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};
use tablecast_core::{Address, Error, ErrorKind, Result, internal::names_a_secret};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    connectors::{Factory, OptionType, Options, OptionsSchema, Registry, names_secret},
    project::{OptionError, Variables},
};

/// Far deeper than any connector's options.
const MAX_KEY_PARTS: usize = 16;

pub(super) struct ConnectorArgs<'a, T: ?Sized> {
    flag: &'static str,
    factory: &'a Factory<T>,
    variables: &'a Variables,
    schema: OptionsSchema,
    address: Address,
    options: Options,
    /// The options that were set by `KEY=VALUE`, with their `${VARIABLE}`s left as they are.
    written: Options,
}

impl<'a, T: ?Sized> ConnectorArgs<'a, T> {
    pub(super) fn new(
        registry: &'a Registry<T>,
        flag: &'static str,
        url: &str,
        variables: &'a Variables,
    ) -> Result<Self> {
        let address = Address::new(variables.expand(url)?);
        let factory = registry.find(&address)?;
        let (schema, options) = (factory.options_schema(), Options::new());
        Ok(Self { flag, factory, variables, schema, address, options, written: Options::new() })
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    /// Whether the connector has such an option.
    pub(super) fn takes(&self, key: &str) -> bool {
        self.schema.type_of(&[key]).is_some()
    }

    /// Whether the option is set.
    pub(super) fn has(&self, key: &str) -> bool {
        self.options.contains_key(key)
    }

    /// Whether any of these options is set, for the whole connector or for a part such as one table.
    pub(super) fn mentions(&self, keys: &[&str]) -> bool {
        fn within(options: &Options, keys: &[&str]) -> bool {
            options.iter().any(|(key, value)| {
                keys.contains(&key.as_str()) || value.as_object().is_some_and(|it| within(it, keys))
            })
        }
        within(&self.options, keys)
    }

    /// Whether the option is `true`.
    pub(super) fn is_on(&self, key: &str) -> bool {
        self.options.get(key) == Some(&Value::Bool(true))
    }

    /// Sets each `KEY=VALUE`. No error repeats a value, which may be a password.
    pub(super) fn set_all(&mut self, assignments: &[String]) -> Result<()> {
        let flag = self.flag;
        for assignment in assignments {
            let malformed = || {
                Error::config(format!("`{flag}` takes KEY=VALUE"))
                    .hint(format!("write it like `{flag} format=csv`"))
            };
            let (key, text) = assignment.split_once('=').ok_or_else(malformed)?;
            let path = self.path(key.trim());
            let ty = self.schema.type_of(&path);
            let value = typed(&self.variables.expand(text)?, ty);
            // In a project file, only a string takes a variable.
            let written = Some(typed(text, ty)).filter(|it| it.is_string() == value.is_string());
            _ = insert(&mut self.written, &path, written.unwrap_or_else(|| value.clone()));
            insert(&mut self.options, &path, value).ok_or_else(|| {
                Error::config(format!("`{flag} {key}` is set twice")).hint("remove one")
            })?;
        }
        Ok(())
    }

    /// The parts of a key. In a table of secrets, such as `driver_options`, a name may have dots.
    fn path<'k>(&self, key: &'k str) -> Vec<&'k str> {
        let path: Vec<&str> = key.splitn(MAX_KEY_PARTS, '.').collect();
        let is_dotted_name = !matches!(path[1..], [] | [_] | [_, "env" | "file"])
            && self.schema.type_of(&path[..2]) == Some(OptionType::Secret);
        if is_dotted_name { key.splitn(2, '.').collect() } else { path }
    }

    /// The options that were given, for a project file. A variable stands for each secret.
    pub(super) fn written(&self) -> Options {
        let mut options = self.written.clone();
        self.for_each_secret(&mut options, &[], hide_secret);
        options
    }

    /// A hash of the options and of the address's user and query, apart from passwords and keys.
    pub(super) fn digest(&self, left_out: &[&str]) -> String {
        let mut options = self.options.clone();
        options.retain(|key, _| !left_out.contains(&key.as_str()));
        self.for_each_secret(&mut options, &[], |value, name| match value {
            // Who signs in may decide which tables and rows there are.
            _ if name == "user" => {}
            // A table of secrets, such as a tap's config, may also choose the rows.
            Value::Object(_) => drop_credentials(value),
            _ => *value = Value::Null,
        });
        let address = with_variables(self.address.expose());
        let user = login(&address).and_then(|it| it.split(':').next());
        let query = address.split_once('?').map(|(_, query)| query);
        let mut all = json!([options, user, query]);
        all.sort_all_objects();
        format!("{:016x}", xxh3_64(all.to_string().as_bytes()))
    }

    fn for_each_secret(&self, options: &mut Options, within: &[&str], visit: fn(&mut Value, &str)) {
        for (key, value) in options {
            let path = [within, &[key.as_str()]].concat();
            if self.schema.type_of(&path) == Some(OptionType::Secret) {
                visit(value, &path.join("_"));
            } else if let Some(inner) = value.as_object_mut() {
                self.for_each_secret(inner, &path, visit);
            }
        }
    }

    /// Sets the option that a flag of `sync` stands for.
    pub(super) fn set_by_flag(
        &mut self,
        flag: &str,
        key: &str,
        to: impl Into<Value>,
    ) -> Result<()> {
        if !self.takes(key) {
            let error = Error::config(format!("`{flag}` doesn't apply to `{}`", self.address));
            return Err(error.hint(match self.takes("incremental") {
                true => "`-s incremental=true` reads only what is new",
                false => "leave it out",
            }));
        }
        insert(&mut self.options, &[key], to.into()).ok_or_else(|| {
            Error::config(format!("`{flag}` and `{} {key}` set the same option", self.flag))
                .hint("remove one")
        })
    }

    pub(super) fn open(&self) -> Result<Arc<T>> {
        let opened = self.factory.open(self.address.clone(), self.options.clone());
        opened.map_err(|OptionError { path, error }| {
            let error = error.with_kind(ErrorKind::Config);
            match path.is_empty() {
                true => error,
                false => error.context(format!("`{} {}`", self.flag, path.join("."))),
            }
        })
    }
}

/// Puts a variable in the place of a secret, or of each text in a table that may hold secrets.
fn hide_secret(value: &mut Value, name: &str) {
    let is_named = names_secret(value);
    match value {
        Value::String(text) if !is_variable(text) => *text = variable(name),
        Value::Number(_) if names_a_secret(name) => {
            *value = String::new().into();
            hide_secret(value, name);
        }
        Value::Array(items) => {
            (1..).zip(items).for_each(|(number, it)| hide_secret(it, &format!("{name}_{number}")));
        }
        Value::Object(members) if !is_named => {
            members.iter_mut().for_each(|(key, it)| hide_secret(it, &format!("{name}_{key}")));
        }
        _ => {}
    }
}

fn drop_credentials(value: &mut Value) {
    match value {
        Value::String(text) => *text = with_variables(text),
        Value::Array(items) => items.iter_mut().for_each(drop_credentials),
        Value::Object(members) => {
            members.retain(|name, _| !names_a_secret(name));
            members.values_mut().for_each(drop_credentials);
        }
        _ => {}
    }
}

fn is_web(address: &str) -> bool {
    address.to_lowercase().starts_with("http")
}

/// The `user:password` of an address.
fn login(address: &str) -> Option<&str> {
    let (_, rest) = address.split_once("://")?;
    // A database's password may hold `/` and `?`.
    let before_path = if is_web(address) { rest.split(['/', '?']).next()? } else { rest };
    Some(before_path.rsplit_once('@')?.0)
}

/// An address as it was written, but with a variable for its password and each secret in its query.
pub(super) fn with_variables(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or_default();
    let hidden = |text: &str, name| match text.is_empty() || is_variable(text) {
        true => text.to_owned(),
        false => variable(name),
    };
    let address = match login(address) {
        Some(login) => {
            let (user, password) = login.split_once(':').unzip();
            let user = user.unwrap_or(login);
            // A web address's user may be a token.
            let user = if is_web(address) { hidden(user, "api_user") } else { user.to_owned() };
            let password = password.map(|it| format!(":{}", hidden(it, "password")));
            format!("{scheme}://{user}{}{}", password.unwrap_or_default(), &rest[login.len()..])
        }
        None => address.to_owned(),
    };
    let Some((place, query)) = address.split_once('?') else { return address };
    let pairs = query.split('&').map(|pair| match pair.split_once('=') {
        Some((name, value)) if names_a_secret(name) && !is_variable(value) => {
            format!("{name}={}", variable(name))
        }
        _ => pair.to_owned(),
    });
    format!("{place}?{}", pairs.format("&"))
}

/// The `${NAME}` that stands for an option.
fn variable(name: &str) -> String {
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    format!("${{{}}}", name.to_uppercase())
}

/// Whether the text is one `${NAME}`, and nothing else.
fn is_variable(text: &str) -> bool {
    let name = text.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
    name.is_some_and(|name| !name.contains('}'))
}

/// Text stays text wherever the option takes it, so a password of digits is no number.
fn typed(text: &str, ty: Option<OptionType>) -> Value {
    let as_toml = || text.parse::<toml::Value>().ok()?.try_into::<Value>().ok();
    match ty {
        Some(OptionType::Text | OptionType::Secret) | None => text.into(),
        Some(OptionType::List) => {
            as_toml().filter(Value::is_array).unwrap_or_else(|| text.split(',').collect())
        }
        Some(OptionType::Other) => as_toml().unwrap_or_else(|| text.into()),
    }
}

/// `None` if something is already there. A list that is set again grows.
fn insert(options: &mut Options, path: &[&str], value: Value) -> Option<()> {
    match (path, value) {
        ([key], value) if !options.contains_key(*key) => _ = options.insert((*key).into(), value),
        ([key], Value::Array(more)) => options.get_mut(*key)?.as_array_mut()?.extend(more),
        ([] | [_], _) => return None,
        ([key, rest @ ..], value) => {
            let inner = options.entry(*key).or_insert_with(|| Options::new().into());
            insert(inner.as_object_mut()?, rest, value)?;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_keeps_what_chooses_rows_and_loses_what_signs_in() {
        let mut config = json!({ "shop": "a", "token": "t", "dbs": ["postgres://me:pw@db/a"] });
        drop_credentials(&mut config);
        assert_eq!(config, json!({ "shop": "a", "dbs": ["postgres://me:${PASSWORD}@db/a"] }));
    }

    #[test]
    fn an_address_keeps_its_variables_and_loses_its_secrets() {
        for (written, shown) in [
            ("postgres://me:p@ss?w@${HOST}/db", "postgres://me:${PASSWORD}@${HOST}/db"),
            ("https://${HOST}/a?n=2&api-key=k3y", "https://${HOST}/a?n=2&api-key=${API_KEY}"),
            ("https://${U}:${PW}@host:81/a?key=${K}", "https://${U}:${PW}@host:81/a?key=${K}"),
            ("https://t0ken:@${HOST}/a", "https://${API_USER}:@${HOST}/a"),
            ("HTTPS://t0ken:x@${HOST}/a", "HTTPS://${API_USER}:${PASSWORD}@${HOST}/a"),
            ("https://t0ken@${HOST}/a", "https://${API_USER}@${HOST}/a"),
            ("https://${HOST}:81/a?to=a@b.com", "https://${HOST}:81/a?to=a@b.com"),
            ("${FOLDER}/day?.csv", "${FOLDER}/day?.csv"),
        ] {
            assert_eq!(with_variables(written), shown);
        }
    }
}
