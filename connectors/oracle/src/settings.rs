//! What a URL says, as the driver's configuration.

use std::time::Duration;

use oracledb::Config;
use tablecast_core::{Error, Result};
use tablecast_sql::Login;

use crate::error::Explain;

const DEFAULT_PORT: u16 = 1521;

pub(crate) struct Settings {
    pub config: Config,
    /// How long connecting and signing in may take.
    pub timeout: Duration,
    /// `host:port/service`, with no secret.
    pub description: String,
}

impl Settings {
    pub fn of(login: &Login) -> Result<Self> {
        if login.scheme() != "oracle" {
            return Err(Error::config(format!("`{}://` is not an Oracle URL", login.scheme()))
                .hint("start it with `oracle://`"));
        }
        let mut config = Config::default()
            .set_user(login.user().unwrap_or_default())
            .set_password(login.expose_password().unwrap_or_default());
        let mut database = login.database().map(|name| ("SERVICE_NAME", name));
        let (mut protocol, mut has_wallet, timeout) = (None, false, login.connect_timeout());
        for (key, value) in login.expose_parameters() {
            let invalid =
                |hint| Error::config(format!("the URL's `{key}` is not valid")).hint(hint);
            match key {
                "service_name" => database = Some(("SERVICE_NAME", value)),
                "sid" => database = Some(("SID", value)),
                "protocol" if ["tcp", "tcps"].contains(&value) => protocol = Some(value),
                "protocol" => return Err(invalid("use tcp or tcps")),
                "wallet_location" => {
                    (config, has_wallet) = (config.set_wallet_location(value), true)
                }
                "wallet_password" => config = config.set_wallet_password(value),
                _ => {
                    let error = Error::config(format!("the URL has an unknown parameter `{key}`"));
                    return Err(error.hint(
                        "the parameters are service_name, sid, protocol, wallet_location, \
                         wallet_password and connect_timeout",
                    ));
                }
            }
        }
        let (kind, name) = database.ok_or_else(|| {
            Error::config("the URL names no service").hint("end it with `/service` or `?sid=name`")
        })?;
        let host = plain("host", login.host().unwrap_or("localhost"))?;
        let (port, name) = (login.port().unwrap_or(DEFAULT_PORT), plain("service", name)?);
        let protocol = protocol.unwrap_or(if has_wallet { "tcps" } else { "tcp" });
        // Unless told otherwise, the driver sleeps after a failure even if it won't try again.
        let descriptor = format!(
            "(DESCRIPTION=(RETRY_DELAY=0)(ADDRESS=(PROTOCOL={protocol})(HOST={host})(PORT={port}))\
             (CONNECT_DATA=({kind}={name})))"
        );
        let config = config.set_connect_string(&descriptor).explain()?;
        Ok(Self { config, timeout, description: format!("{host}:{port}/{name}") })
    }
}

/// A connect descriptor has no way to escape a character.
fn plain<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:$#".contains(c)) {
        return Err(Error::config(format!("the URL's {what} is not valid"))
            .hint("use letters, digits and `._-:$#`"));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: &str) -> Result<Settings> {
        Settings::of(&Login::parse(url)?)
    }

    #[test]
    fn a_url_becomes_a_descriptor() {
        for (url, description, address, database) in [
            ("oracle://db/shop", "db:1521/shop", "tcp)(HOST=db)(PORT=1521", "SERVICE_NAME=shop"),
            ("oracle+oracledb://me:p@s/%@db:7?sid=XE", "db:7/XE", "tcp)(HOST=db)(PORT=7", "SID=XE"),
            (
                "oracle://[::1]/?service_name=a.b&wallet_location=/w",
                "::1:1521/a.b",
                "tcps)(HOST=[::1])(PORT=1521",
                "SERVICE_NAME=a.b",
            ),
        ] {
            let settings = settings(url).unwrap();
            let descriptor = settings.config.get_connect_descriptor();
            assert_eq!(settings.description, description);
            assert!(
                descriptor.contains(&format!("(ADDRESS=(PROTOCOL={address}))")),
                "{descriptor}"
            );
            assert!(descriptor.contains(&format!("(CONNECT_DATA=({database}))")), "{descriptor}");
        }
    }

    #[test]
    fn a_wrong_url_is_refused() {
        for (url, message) in [
            ("mysql://db/shop", "`mysql://` is not an Oracle URL"),
            ("oracle://db", "the URL names no service"),
            ("oracle://db/my shop (new)", "the URL's service is not valid"),
            ("oracle://db/shop?protocol=ssl", "the URL's `protocol` is not valid"),
            ("oracle://db/shop?connect_timeout=1s", "the URL's `connect_timeout` is not valid"),
            ("oracle://db/shop?sslmode=require", "the URL has an unknown parameter `sslmode`"),
        ] {
            assert_eq!(settings(url).err().unwrap().message(), message);
        }
    }
}
