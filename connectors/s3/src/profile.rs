//! A profile of AWS's shared files, `~/.aws/credentials` and `~/.aws/config`.
//!
//! No error quotes the files, since any line of them may hold a secret.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use configparser::ini::Ini;
use tablecast_core::{Error, Result};
use tablecast_files::bucket::Connection;

/// With one of these, AWS's tools sign in as somebody other than the owner of the profile's key.
const OTHER_IDENTITIES: [&str; 3] = ["role_arn", "sso_session", "sso_start_url"];

/// A profile that has an access key.
pub(crate) struct Profile {
    pub(crate) key_id: String,
    pub(crate) secret: String,
    pub(crate) token: Option<String>,
    pub(crate) region: Option<String>,
    pub(crate) endpoint: Option<String>,
}

impl Profile {
    /// The one that `AWS_PROFILE` names, or else the default one if it has a key.
    pub(crate) fn find(connection: Connection<'_>) -> Result<Option<Self>> {
        let named = connection.variable(&["AWS_PROFILE"]);
        let name = named.as_deref().unwrap_or("default");
        let credentials =
            SharedFile::read(connection, "AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
        let config = SharedFile::read(connection, "AWS_CONFIG_FILE", "config")?;
        let plain = config.section("", name).filter(|_| name == "default");
        let sections = [credentials.section("", name), config.section("profile", name).or(plain)];
        let sections: Vec<_> = sections.into_iter().flatten().collect();
        let found = Self::of(name, &sections, &config)?;
        if found.is_none() && named.is_some() {
            let lack = if sections.is_empty() { "doesn't exist" } else { "has no access key" };
            let (credentials, config) = (credentials.path.display(), config.path.display());
            return Err(Error::config(format!("the AWS profile `{name}` {lack}"))
                .hint(format!("check AWS_PROFILE against `{credentials}` and `{config}`")));
        }
        Ok(found)
    }

    /// The earlier section comes first, and the parts of a key are never taken from two.
    fn of(name: &str, sections: &[Section<'_>], config: &SharedFile) -> Result<Option<Self>> {
        let having = |key: &str| sections.iter().find(|it| it.raw(key).is_some());
        let value = |key: &str| having(key).map_or(Ok(None), |it| it.line(key));
        let signer = having("aws_access_key_id");
        let program = signer.is_none().then_some("credential_process");
        for key in OTHER_IDENTITIES.into_iter().chain(program) {
            if let Some(section) = having(key) {
                return Err(Error::config(format!(
                    "the AWS profile `{name}` signs in by `{key}`, and only access keys are read"
                ))
                .file(section.path.display())
                .hint("run `eval \"$(aws configure export-credentials --format env)\"` first"));
            }
        }
        let Some(signer) = signer else { return Ok(None) };
        let required = |key: &str| {
            signer.line(key)?.ok_or_else(|| {
                Error::config(format!("the AWS profile `{name}` has no `{key}`"))
                    .file(signer.path.display())
                    .hint("put it beside `aws_access_key_id`")
            })
        };
        let services = value("services")?.and_then(|it| config.section("services", &it));
        let of_s3 = services.iter().chain(sections).find_map(|it| it.nested("s3", "endpoint_url"));
        Ok(Some(Self {
            key_id: required("aws_access_key_id")?,
            secret: required("aws_secret_access_key")?,
            token: signer.line("aws_session_token")?,
            region: value("region")?,
            endpoint: of_s3.or(value("endpoint_url")?),
        }))
    }
}

type Settings = HashMap<String, Option<String>>;

struct SharedFile {
    path: PathBuf,
    sections: HashMap<String, Settings>,
}

impl SharedFile {
    /// The file that `variable` names, or else `~/.aws/NAME`. A missing one is empty.
    fn read(connection: Connection<'_>, variable: &str, name: &str) -> Result<Self> {
        let written = connection.variable(&[variable]).unwrap_or_else(|| format!("~/.aws/{name}"));
        let path = match (written.strip_prefix("~/"), connection.variable(&["HOME", "USERPROFILE"]))
        {
            (Some(rest), Some(home)) => Path::new(&home).join(rest),
            (Some(_), None) => return Ok(Self { path: written.into(), sections: HashMap::new() }),
            (None, _) => written.into(),
        };
        let unreadable = |cause: String| {
            Error::config(format!("AWS's {name} file can't be read: {cause}"))
                .file(path.display())
                .hint(format!("mend it, or name another in {variable}"))
        };
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| unreadable(error.to_string()))?,
        };
        let mut ini = Ini::new_cs();
        // An indented line belongs to the setting above it, and a secret may hold `#` or `;`.
        ini.set_multiline(true);
        ini.set_inline_comment_symbols(Some(&[]));
        ini.set_default_section("");
        let sections = ini.read(text.trim_start_matches('\u{feff}').into()).map_err(unreadable)?;
        Ok(Self { path, sections })
    }

    /// The section headed `[KIND NAME]`, whose name may be in quotes.
    fn section(&self, kind: &str, name: &str) -> Option<Section<'_>> {
        let is_it = |heading: &str| {
            heading.strip_prefix(kind).is_some_and(|rest| {
                (kind.is_empty() || rest.starts_with(char::is_whitespace))
                    && rest.trim_start().trim_matches(['"', '\'']) == name
            })
        };
        let (_, settings) = self.sections.iter().find(|(heading, _)| is_it(heading))?;
        Some(Section { path: &self.path, settings })
    }
}

struct Section<'a> {
    path: &'a Path,
    settings: &'a Settings,
}

impl Section<'_> {
    fn raw(&self, key: &str) -> Option<&str> {
        let (_, value) = self.settings.iter().find(|(it, _)| it.eq_ignore_ascii_case(key))?;
        value.as_deref().filter(|it| !it.is_empty())
    }

    fn line(&self, key: &str) -> Result<Option<String>> {
        match self.raw(key) {
            Some(value) if value.contains(char::is_control) => {
                Err(Error::config(format!("`{key}` holds a line break or a control character"))
                    .file(self.path.display())
                    .hint("write it on one line, and don't indent the next"))
            }
            value => Ok(value.map(str::to_owned)),
        }
    }

    /// A setting that is indented below `group =`.
    fn nested(&self, group: &str, key: &str) -> Option<String> {
        let mut settings = self.raw(group)?.lines().filter_map(|line| line.split_once('='));
        settings.find(|(it, _)| it.trim() == key).map(|(_, value)| value.trim().to_owned())
    }
}
