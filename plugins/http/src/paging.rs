//! The ways in which an API leads from one page to the next.

use reqwest::{Url, header::LINK};
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Error, Notices, Result};

use crate::{
    endpoint::{Answer, with_parameter},
    json::Json,
    unread_pages,
};

/// How to find the next page. A page's size is a parameter of the URL like any other.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(tag = "by", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Paging {
    /// Follows the `Link` header's `rel="next"`, until there is none.
    Link {},
    /// Follows a URL in the answer, until it is absent, `null` or empty.
    NextUrl {
        /// The path to the URL.
        path: String,
    },
    /// Sends back a token from the answer, until it is absent, `null` or empty.
    Token {
        /// The path to the token.
        path: String,
        /// The query parameter that takes it.
        parameter: String,
    },
    /// Counts pages, until one has no rows. It starts at the URL's own value, or at 1.
    Page {
        /// The query parameter that takes the page's number.
        parameter: String,
    },
    /// Counts rows, until a page has none. It starts at the URL's own value, or at 0.
    Offset {
        /// The query parameter that takes the number of rows to skip.
        parameter: String,
    },
    /// Sends back a value of the last row, until a page has no rows.
    After {
        /// The path to the value within a row.
        column: String,
        /// The query parameter that takes it.
        parameter: String,
    },
}

impl Default for Paging {
    fn default() -> Self {
        Self::Link {}
    }
}

/// One answer, taken apart.
pub(crate) struct Page<'a> {
    pub answer: &'a Answer,
    pub document: Json<'a>,
    pub rows: Vec<Json<'a>>,
    pub is_first: bool,
}

impl Paging {
    pub(crate) fn first(&self, url: Url) -> Result<Url> {
        match self {
            Self::Page { parameter } => advance(&url, parameter, 1, 0),
            Self::Offset { parameter } => advance(&url, parameter, 0, 0),
            _ => Ok(url),
        }
    }

    /// The URL that follows `url`, which gave `page`.
    pub(crate) fn next(&self, url: &Url, page: &Page, notices: &Notices) -> Result<Option<Url>> {
        let follow = |link: &str| {
            page.answer.url.join(link).map_err(|_| Error::data("the next page's URL is malformed"))
        };
        let find = |path: &str| {
            let found = page.document.at(path)?;
            if found.is_none() && page.is_first {
                notices.say(format!("the answer has no `{path}`, so it is taken as the only page"));
            }
            let text = found.filter(|it| !it.is_null()).map(Json::text).transpose()?;
            Ok::<_, Error>(text.filter(|it| !it.is_empty()))
        };
        match (self, page.rows.last()) {
            (Self::Link {}, _) => {
                let links = page.answer.headers.get_all(LINK).into_iter();
                let links: Vec<_> =
                    links.map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
                let next = next_link(&links.join(",")).map(follow).transpose()?;
                if next.is_none()
                    && page.is_first
                    && let Some(notice) = unread_pages::notice(page)
                {
                    notices.say(notice);
                }
                Ok(next)
            }
            (Self::NextUrl { path }, _) => find(path)?.as_deref().map(follow).transpose(),
            (Self::Token { path, parameter }, _) => {
                Ok(find(path)?.map(|token| with_parameter(url.clone(), parameter, &token)))
            }
            (_, None) => Ok(None),
            (Self::Page { parameter }, _) => advance(url, parameter, 1, 1).map(Some),
            (Self::Offset { parameter }, _) => {
                advance(url, parameter, 0, page.rows.len()).map(Some)
            }
            (Self::After { column, parameter }, Some(last)) => {
                let value = last.at(column)?.filter(|it| !it.is_null()).ok_or_else(|| {
                    Error::data("the page's last row has no value to go on from").column(column)
                })?;
                Ok(Some(with_parameter(url.clone(), parameter, &value.text()?)))
            }
        }
    }
}

/// Adds `step` to a parameter, which is `start` if the URL doesn't have it.
fn advance(url: &Url, parameter: &str, start: usize, step: usize) -> Result<Url> {
    let given = url.query_pairs().find(|(name, _)| name == parameter);
    let now = given.map_or(Some(start), |(_, value)| value.parse().ok());
    let next = now.and_then(|now| now.checked_add(step)).ok_or_else(|| {
        Error::config(format!("the URL's `{parameter}` is not a number to count from"))
    })?;
    Ok(with_parameter(url.clone(), parameter, &next.to_string()))
}

/// The target of `rel="next"` in a `Link` header. A target may hold commas and semicolons.
fn next_link(header: &str) -> Option<&str> {
    let is_next = |attribute: &str| {
        attribute.split_once('=').is_some_and(|(name, words)| {
            name.trim().eq_ignore_ascii_case("rel")
                && words.split(['"', ' ']).any(|word| word.eq_ignore_ascii_case("next"))
        })
    };
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, attributes)| attributes.split([';', ',']).any(is_next)).map(|link| link.0)
}
