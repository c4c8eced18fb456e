//! What a URL says, with what it leaves out taken from the environment and `.pgpass`.

use ::url::Url;
use sqlx::{ConnectOptions, postgres::PgConnectOptions};
use tablecast_core::{
    Error, Result,
    internal::postgres::{Server, Tls},
};
use tablecast_sql::Login;

use crate::connection::SCHEMES;

pub(crate) fn server(login: &Login) -> Result<Server> {
    if !SCHEMES.contains(&login.scheme()) {
        return Err(Error::config(format!("`{}://` is not a Postgres URL", login.scheme()))
            .hint("start it with `postgres://`"));
    }
    // A pooler refuses `extra_float_digits` at start-up, and has no room for named statements.
    let mut options = signing_in(login)?
        .disable_statement_logging()
        .extra_float_digits(None)
        .statement_cache_capacity(0);
    if options.get_application_name().is_none() {
        options = options.application_name("tablecast");
    }
    let mut tls = Tls::default();
    for (key, value) in login.expose_parameters() {
        match key {
            _ if Tls::PARAMETERS.contains(&key) => tls.set(key, value)?,
            "application_name" => options = options.application_name(value),
            "options" => {
                options = options.options(settings(value).ok_or_else(|| {
                    Error::config("the URL's `options` is not valid")
                        .hint("write it as `-c name=value`, percent-encoded")
                })?);
            }
            _ => {
                let error = Error::config(format!("the URL has an unknown parameter `{key}`"));
                return Err(error.hint(format!(
                    "the parameters are {}, connect_timeout, stall_timeout, application_name and options",
                    Tls::PARAMETERS.join(", ")
                )));
            }
        }
    }
    Server::new(options, tls)
}

/// The driver looks in `.pgpass` only as it reads a URL, so it is given one.
fn signing_in(login: &Login) -> Result<PgConnectOptions> {
    let defaults = PgConnectOptions::new_without_pgpass();
    let (port, user) = (login.port().map(|it| it.to_string()), login.user());
    // With no database named, the server takes the user's name for it.
    let database = login.database().or(defaults.get_database()).or(user);
    let parts = [("host", login.host()), ("port", port.as_deref()), ("user", user)];
    let parts =
        parts.into_iter().chain([("dbname", database), ("password", login.expose_password())]);
    let url = Url::parse_with_params("postgres://", parts.filter_map(|it| Some((it.0, it.1?))));
    PgConnectOptions::from_url(&url.map_err(Error::bug)?).map_err(Error::config)
}

/// The names and values in `-c a=1 -cb=2`.
fn settings(options: &str) -> Option<Vec<(&str, &str)>> {
    let words = options.split_whitespace().filter(|word| *word != "-c");
    words.map(|word| word.strip_prefix("-c").unwrap_or(word).split_once('=')).collect()
}
