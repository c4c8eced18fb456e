//! What follows the `@` of a table's name.

use std::{fmt, str::FromStr};

use chrono::{DateTime, SecondsFormat, Utc};

use crate::{Error, Result};

/// One version of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Point {
    /// Counted back from the newest: `HEAD`, `HEAD^`, `HEAD~3`.
    Head(u64),
    /// Counted forward from the oldest kept: `INITIAL`, `INITIAL~2`.
    Initial(u64),
    /// By its number.
    Number(u64),
    /// The newest at that time.
    Time(DateTime<Utc>),
}

/// Which rows of a table are meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reference {
    /// One version.
    At(Point),
    /// The versions that exist from one to another, both included.
    Range(Point, Point),
    /// The rows added since the function last ran.
    New,
    /// The net changes since the function last ran.
    Changes,
}

impl Reference {
    /// The newest version.
    pub const HEAD: Self = Self::At(Point::Head(0));

    /// Splits `table@reference`. With no `@`, the reference is `HEAD`.
    pub fn split(text: &str) -> Result<(&str, Self)> {
        text.split_once('@')
            .map_or(Ok((text, Self::HEAD)), |(table, rest)| Ok((table, rest.parse()?)))
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let reference = match text.to_ascii_uppercase().as_str() {
            "NEW" => Some(Self::New),
            "CHANGES" => Some(Self::Changes),
            text => match text.split_once("..") {
                Some((from, to)) => {
                    point(from).zip(point(to)).map(|(from, to)| Self::Range(from, to))
                }
                None => point(text).map(Self::At),
            },
        };
        reference.ok_or_else(|| {
            Error::config(format!("`@{text}` is not a version reference")).hint(
                "use HEAD, HEAD~2, INITIAL, a number, a time like 2026-03-01T12:00:00Z, \
                 a range like HEAD~2..HEAD, NEW or CHANGES",
            )
        })
    }
}

fn point(text: &str) -> Option<Point> {
    let steps = |suffix: &str| match suffix.strip_prefix('~') {
        Some(count) => count.parse().ok(),
        None => suffix.bytes().all(|byte| byte == b'^').then_some(suffix.len() as u64),
    };
    if let Some(suffix) = text.strip_prefix("HEAD") {
        steps(suffix).map(Point::Head)
    } else if let Some(suffix) = text.strip_prefix("INITIAL") {
        steps(suffix).map(Point::Initial)
    } else {
        text.parse().map(Point::Number).or_else(|_| text.parse().map(Point::Time)).ok()
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Head(0) => f.write_str("HEAD"),
            Self::Head(steps) => write!(f, "HEAD~{steps}"),
            Self::Initial(0) => f.write_str("INITIAL"),
            Self::Initial(steps) => write!(f, "INITIAL~{steps}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Time(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(point) => point.fmt(f),
            Self::Range(from, to) => write!(f, "{from}..{to}"),
            Self::New => f.write_str("NEW"),
            Self::Changes => f.write_str("CHANGES"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_parses() {
        for (typed, printed) in [
            ("head^^", "HEAD~2"),
            ("INITIAL~2", "INITIAL~2"),
            ("7", "7"),
            ("2026-03-01T13:00:00+01:00", "2026-03-01T12:00:00Z"),
            ("HEAD~2..HEAD", "HEAD~2..HEAD"),
            ("NEW", "NEW"),
        ] {
            assert_eq!(typed.parse::<Reference>().unwrap().to_string(), printed);
        }
        for bad in ["", "HEAD~", "HEAD~-1", "HEAD^2", "2026-03-01", "1..", "NEW..HEAD"] {
            assert!(bad.parse::<Reference>().is_err(), "{bad}");
        }
    }
}
