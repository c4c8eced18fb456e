//! The settings that a program gets, which of them are secrets, and which may choose its rows.

use std::{collections::BTreeSet, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use serde_json::{Map, Value};
use tablecast_core::{
    Result, Secret,
    internal::{KnownSecrets, names_a_secret},
};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use crate::Config;

/// Any setting may have come from a variable, so logs lose every text of at least this length.
const HIDDEN_BYTES: usize = 4;

/// The user and password of a URL. A password may hold `/` or `?`, unless it then looks like a port.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<user>://[^:/?@\s\[]*):(?<password>[^/?\s]*|\d*[^\d/?@\s,;][^@\s]*)@")
        .expect("it is valid")
});

/// A parameter of a URL or of a connection string.
static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?<name>[\w-]+)=[^&;\s]*").expect("it is valid"));

#[derive(Default)]
pub(crate) struct Settings {
    values: Map<String, Value>,
    /// What was given as a secret.
    given: BTreeSet<String>,
    /// That, and what is named like a secret or is a URL's password. The newest come last.
    secrets: Vec<SecretSetting>,
    /// Those, and whatever else may be one.
    hidden: KnownSecrets,
}

pub(crate) struct SecretSetting {
    /// The path to it among the settings.
    pub path: String,
    pub text: String,
}

impl Settings {
    /// Looks up the secrets in `config`, and sets some more by name.
    pub async fn reveal(config: &Config, more: &[(String, Secret)]) -> Result<Self> {
        let mut settings = Self::default();
        let mut values = config.reveal(&mut settings.given).await?;
        for (name, secret) in more {
            let text = secret.reveal().await?;
            settings.given.insert(text.clone());
            values.insert(name.clone(), text.into());
        }
        settings.extend(values);
        Ok(settings)
    }

    /// Sets these at the top level. The secrets that they replace stay known.
    pub fn extend(&mut self, values: Map<String, Value>) {
        for Leaf { path, name, value } in leaves(&values) {
            let Some(text) = text(value) else { continue };
            // A key in PEM may be logged line by line.
            for line in text.lines().filter(|line| line.len() >= HIDDEN_BYTES) {
                self.hidden.add(line);
            }
            let url = Url::parse(&text).ok();
            let written = || Some(LOGIN.captures(&text)?.name("password")?.as_str());
            if let Some(password) = url.as_ref().and_then(Url::password).or_else(written) {
                let password = percent_decode_str(password).decode_utf8_lossy();
                self.add_secret(format!("{path} password"), password.into());
            }
            if names_a_secret(name) || self.given.contains(&text) {
                self.add_secret(path, text);
            }
        }
        self.values.extend(values);
    }

    fn add_secret(&mut self, path: String, text: String) {
        if text.is_empty() {
            return;
        }
        self.hidden.add(&text);
        // As a header has it, alone or as the user of Basic authentication.
        self.hidden.add(&STANDARD_NO_PAD.encode(&text));
        self.hidden.add(&STANDARD_NO_PAD.encode(format!("{text}:")));
        self.secrets.push(SecretSetting { path, text });
    }

    pub fn values(&self) -> &Map<String, Value> {
        &self.values
    }

    pub fn secrets(&self) -> &[SecretSetting] {
        &self.secrets
    }

    pub fn hidden(&self) -> &KnownSecrets {
        &self.hidden
    }

    /// A hash of all but the credentials. Any other setting may choose the rows, even one that was
    /// given as a secret.
    pub fn digest(&self) -> u64 {
        let counted = |Leaf { path, name, value }| {
            let text = text(value).unwrap_or_else(|| value.to_string());
            let is_credential = names_a_credential(name) || text.contains("PRIVATE KEY-----");
            (!is_credential).then(|| (path, without_credentials(&text)))
        };
        let all: BTreeSet<_> = leaves(&self.values).into_iter().filter_map(counted).collect();
        let text = String::from_iter(all.iter().flat_map(|it| [&*it.0, "\0", &*it.1, "\0"]));
        xxh3_64(text.as_bytes())
    }
}

/// Stricter than [`names_a_secret`], since a `project_key` or a `country_code` chooses rows.
fn names_a_credential(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let keys = ["accesskey", "accesskeyid", "apikey", "privatekey", "secretkey"];
    let passwords = ["pass", "passphrase", "password", "pwd", "secret"];
    let tokens = ["authorization", "authtokens", "credentials", "jwt", "token"];
    keys.iter().chain(&passwords).chain(&tokens).any(|end| name.ends_with(*end))
}

/// A text without the password of any URL in it, or any parameter that is a credential.
fn without_credentials(text: &str) -> String {
    let kept = |found: &Captures| match names_a_credential(&found["name"]) {
        true => String::new(),
        false => found[0].to_owned(),
    };
    PARAMETER.replace_all(&LOGIN.replace_all(text, "${user}@"), kept).into_owned()
}

/// A value that has none within it.
struct Leaf<'a> {
    /// The keys and indices that lead to it.
    path: String,
    /// The last of those keys.
    name: &'a str,
    value: &'a Value,
}

fn leaves(values: &Map<String, Value>) -> Vec<Leaf<'_>> {
    let (mut waiting, mut leaves) = (members("", values), Vec::new());
    while let Some(Leaf { path, name, value }) = waiting.pop() {
        match value {
            Value::Array(items) if !items.is_empty() => {
                let item = |(at, value)| Leaf { path: format!("{path}/{at}"), name, value };
                waiting.extend(items.iter().enumerate().map(item));
            }
            Value::Object(inner) if !inner.is_empty() => waiting.extend(members(&path, inner)),
            _ => leaves.push(Leaf { path, name, value }),
        }
    }
    leaves
}

fn members<'a>(path: &str, object: &'a Map<String, Value>) -> Vec<Leaf<'a>> {
    let members = object.iter();
    members.map(|(name, value)| Leaf { path: format!("{path}/{name}"), name, value }).collect()
}

/// A value that could be a secret, as text.
fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

/// What a program said, in a form that may be shown.
pub(crate) fn quote(hidden: &KnownSecrets, said: &str) -> String {
    hidden.redact(said).unwrap_or_else(|| "[withheld]".to_owned())
}
