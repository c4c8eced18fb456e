//! The URL or path that a user gave for a connector.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use secrecy::{ExposeSecret, SecretString};

use crate::Secret;

/// A URL or a path as a user wrote it. It prints without its user, password and query.
#[derive(Clone)]
pub struct Address {
    text: SecretString,
    base: PathBuf,
}

impl Address {
    /// An address whose relative paths start at the working folder.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into().into(), base: PathBuf::new() }
    }

    /// Makes relative paths start at `base`.
    #[must_use]
    pub fn relative_to(self, base: impl Into<PathBuf>) -> Self {
        Self { base: base.into(), ..self }
    }

    /// The scheme in lower case, with no driver suffix such as `+psycopg2`. A path's is `file`.
    pub fn scheme(&self) -> String {
        let scheme = self.split().0.unwrap_or("file");
        scheme.split('+').next().unwrap_or(scheme).to_lowercase()
    }

    /// The folder that relative paths start at, for an option that holds one.
    pub fn base(&self) -> &Path {
        &self.base
    }

    /// What follows the scheme, as a path on this machine.
    pub fn path(&self) -> PathBuf {
        self.base.join(self.split().1)
    }

    /// The whole text, which may hold a password.
    pub fn expose(&self) -> &str {
        self.text.expose_secret()
    }

    fn split(&self) -> (Option<&str>, &str) {
        // As a path, `jdbc:postgresql://…` would be printed with its password.
        let is_scheme =
            |word: &str| word.chars().all(|c| c.is_alphanumeric() || "+-._:".contains(c));
        match self.expose().split_once("://") {
            Some((scheme, rest)) if is_scheme(scheme) => (Some(scheme), rest),
            _ => (None, self.expose()),
        }
    }
}

impl From<Address> for Secret {
    fn from(address: Address) -> Self {
        Self::new(address.expose())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Some(scheme), rest) = self.split() else { return f.write_str(self.expose()) };
        // A password may hold `/`, `?` or `@` unescaped, and so may a query. Where the last `@`
        // follows both a `?` and a `=`, it could be in either, so nothing after the scheme is safe.
        let place = match rest.rsplit_once('@') {
            Some((before, _)) if before.split_once('?').is_some_and(|it| it.1.contains('=')) => "…",
            Some((_, after)) if !rest.starts_with('/') => after,
            _ => rest,
        };
        write!(f, "{scheme}://{}", place.split('?').next().unwrap_or_default())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Address({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_no_secret() {
        for (text, shown) in [
            ("postgres://me:p@s/s?w@db:5432/shop?sslmode=require", "postgres://db:5432/shop"),
            ("postgres://db/shop?password=p@ss", "postgres://…"),
            ("jdbc:postgresql://db/shop?password=pw", "jdbc:postgresql://db/shop"),
            ("https://api/rows?token=abc", "https://api/rows"),
            ("data/me@home?.csv", "data/me@home?.csv"),
        ] {
            assert_eq!(Address::new(text).to_string(), shown);
        }
    }

    #[test]
    fn ignores_a_driver_suffix() {
        assert_eq!(Address::new("MariaDB+mysqlconnector://h/db").scheme(), "mariadb");
        assert_eq!(Address::new("data/users.csv").scheme(), "file");
    }
}
