//! The source: fetches every page, and then gives the rows as one table.

use std::collections::HashSet;

use reqwest::{StatusCode, Url};
use tablecast_core::{
    Address, Connector, Error, Extent, Notices, Offer, ReadRequest, Result, Secret, Source, State,
    TableRead, async_trait,
};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{
    Cursor, HttpOptions, Paging,
    columns::Survey,
    cursor::{CursorFilter, Mark},
    endpoint::{Endpoint, with_parameter},
    json::Json,
    paging::Page,
    spool::Spool,
};

/// Reads the rows of a JSON API as one table, which is named after the end of the URL's path.
#[derive(Debug, Clone)]
#[must_use]
pub struct HttpSource {
    url: Secret,
    options: HttpOptions,
}

impl HttpSource {
    /// Reads an `http://` or `https://` URL.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self { url: url.into(), options: HttpOptions::default() }
    }

    /// Sets [`Access::token`](crate::Access::token).
    pub fn token(mut self, token: impl Into<Secret>) -> Self {
        self.options.access.token = Some(token.into());
        self
    }

    /// Adds to [`Access::headers`](crate::Access::headers).
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.options.access.headers.insert(name.into(), value.into());
        self
    }

    /// Sets [`HttpOptions::json_path`].
    pub fn json_path(mut self, path: impl Into<String>) -> Self {
        self.options.json_path = path.into();
        self
    }

    /// Sets [`HttpOptions::paging`].
    pub fn paging(mut self, paging: Paging) -> Self {
        self.options.paging = paging;
        self
    }

    /// Sets [`HttpOptions::cursor`].
    pub fn cursor(mut self, cursor: Cursor) -> Self {
        self.options.cursor = Some(cursor);
        self
    }

    /// The other options.
    pub fn options_mut(&mut self) -> &mut HttpOptions {
        &mut self.options
    }

    async fn url(&self) -> Result<Url> {
        Endpoint::parse(&self.url.reveal().await?)
    }

    /// The cursor and its saved value, unless everything is to be read.
    fn resumes(&self, table: &str, request: &ReadRequest) -> Result<Option<(&Cursor, Mark)>> {
        let Some(cursor) = &self.options.cursor else { return Ok(None) };
        Ok(request.table(table).state::<Option<Mark>>()?.flatten().map(|mark| (cursor, mark)))
    }
}

impl Connector for HttpSource {
    const SCHEMES: &'static [&'static str] = &["http", "https"];
    type Options = HttpOptions;

    fn open(address: Address, options: HttpOptions) -> Result<Self> {
        Endpoint::parse(address.expose())?;
        Ok(Self { url: address.into(), options })
    }
}

#[async_trait]
impl Source for HttpSource {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        let endpoint = Endpoint::new(&self.url, &self.options.access).await?;
        let (table, mut url) = (table_name(endpoint.url()), endpoint.url().clone());
        let saved = self.resumes(&table, &request)?.map(|(cursor, mark)| {
            url = with_parameter(url.clone(), &cursor.parameter, &mark.value);
            mark
        });
        let (adds, cursor) = (saved.is_some(), self.options.cursor.as_ref());
        let mut crawl = Crawl {
            options: &self.options,
            notices: request.notices(),
            cursor_filter: cursor.map(|cursor| CursorFilter::new(cursor, saved)).transpose()?,
            survey: Survey::default(),
            spool: Spool::new()?,
            visited: HashSet::new(),
            last_rows: None,
        };
        let (mut next, mut number) = (Some(self.options.paging.first(url)?), 1);
        while let Some(url) = next {
            // A later page's own path may hold a token.
            let first = endpoint.url();
            let place = |it: Error| it.context(format!("page {number} of `{}`", shown(first)));
            next = crawl.page(&endpoint, &url).await.map_err(place)?;
            number += 1;
        }

        let Some(schema) = crawl.survey.schema(request.table(&table), adds)? else {
            let notice = format!("`{table}` has no rows yet, so its columns are not known");
            request.notices().say(notice);
            return Ok(vec![TableRead::nothing_new(table)]);
        };
        let mut read =
            TableRead::new(table, schema.clone()).with_rows(crawl.spool.into_batches(schema));
        if let Some(cursor_filter) = crawl.cursor_filter {
            // With no row yet, the state is `null`, and the next read is a first one too.
            read = read
                .with_extent(Extent::Additions)
                .with_state(State::new(&cursor_filter.into_mark())?);
        }
        Ok(vec![read])
    }

    async fn offers(&self, request: ReadRequest) -> Result<Option<Vec<Offer>>> {
        let url = self.url().await?;
        let table = table_name(&url);
        let reads = match self.resumes(&table, &request)? {
            Some((cursor, mark)) => format!("rows with `{}` from {}", cursor.column, mark.value),
            None => format!("every row of `{}`", shown(&url)),
        };
        Ok(Some(vec![Offer::new(table, reads)]))
    }

    async fn fingerprint(&self, _: &str) -> Result<String> {
        let Some(Cursor { column, .. }) = &self.options.cursor else { return Ok(String::new()) };
        let url = self.url().await?;
        // The query picks the rows, but may hold a key.
        let query = url.query().map(|it| format!("?#{:08x}", xxh3_64(it.as_bytes()) >> 32));
        let (address, rows) = (shown(&url) + &query.unwrap_or_default(), &self.options.json_path);
        Ok(format!("the rows at `{rows}` of `{address}`, by `{column}`"))
    }
}

/// One run's way through the pages.
struct Crawl<'a> {
    options: &'a HttpOptions,
    notices: &'a Notices,
    cursor_filter: Option<CursorFilter<'a>>,
    survey: Survey,
    spool: Spool,
    /// The hash of each URL so far.
    visited: HashSet<u64>,
    /// The hash of the last page's rows.
    last_rows: Option<u64>,
}

impl Crawl<'_> {
    /// Takes in a page, and gives the URL of the next.
    async fn page(&mut self, endpoint: &Endpoint, url: &Url) -> Result<Option<Url>> {
        let HttpOptions { paging, max_pages, max_page_bytes, .. } = self.options;
        if !self.visited.insert(xxh3_64(url.as_str().as_bytes())) {
            return Err(going_round());
        }
        if self.visited.len() as u64 > *max_pages {
            return Err(Error::data(format!("there are more than {max_pages} pages"))
                .hint("ask for larger pages, or raise `max_pages`"));
        }
        let answer = endpoint.get(url.clone(), *max_page_bytes as usize).await?;
        let is_first = self.visited.len() == 1;
        let (document, rows) = if answer.status == StatusCode::NO_CONTENT {
            if is_first && self.options.cursor.is_none() {
                self.notices.say("the answer is 204 No Content, which is taken for no rows");
            }
            (Json::parse("null")?, Vec::new())
        } else {
            let document = Json::parse(&answer.body)?;
            (document, self.rows(document)?)
        };

        // A server that ignores a parameter which we count up gives one page for ever.
        let mut hasher = Xxh3::new();
        rows.iter().for_each(|row| hasher.update(row.raw().as_bytes()));
        let repeats = self.last_rows.replace(hasher.digest()) == Some(hasher.digest());
        if repeats && matches!(paging, Paging::Page { .. } | Paging::Offset { .. }) {
            return Err(going_round());
        }

        let mut new = Vec::new();
        for (number, &row) in (1..).zip(&rows) {
            if self.admit(row).map_err(|error| error.row(number))? {
                new.push(row);
            }
        }
        self.spool.add(&new).await?;
        let page = Page { answer: &answer, document, rows, is_first };
        paging.next(url, &page, self.notices)
    }

    fn rows<'a>(&self, document: Json<'a>) -> Result<Vec<Json<'a>>> {
        let path = &self.options.json_path;
        document.at(path)?.and_then(Json::items).ok_or_else(|| {
            let members = document.members().unwrap_or_default();
            let array = members.iter().find(|(_, value)| value.raw().starts_with('['));
            Error::config(match path.as_str() {
                "" => "the answer is not an array of rows".to_owned(),
                _ => format!("the answer has no array at `{path}`"),
            })
            .hint(match array {
                Some((key, _)) => format!("did you mean `json_path = \"{key}\"`?"),
                None => "set `json_path` to the array's path, such as `data.items`".to_owned(),
            })
        })
    }

    fn admit(&mut self, row: Json) -> Result<bool> {
        let members = row.members()?;
        let is_new = self
            .cursor_filter
            .as_mut()
            .map_or(Ok(true), |cursor_filter| cursor_filter.is_new(row))?;
        if is_new {
            self.survey.add(&members)?;
        }
        Ok(is_new)
    }
}

fn going_round() -> Error {
    Error::config("the page was read before").hint("check that `paging` is the API's own way")
}

/// The URL without its user, password and query.
fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

fn table_name(url: &Url) -> String {
    let last = url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
    let stem = last.split(|it| !is_plain(it)).next().filter(|stem| !stem.is_empty());
    stem.unwrap_or("rows").to_owned()
}
