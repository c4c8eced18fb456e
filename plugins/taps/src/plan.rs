//! Decides which streams are read, in what way, and from which state.

use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Error, ReadRequest, Result, Schema, TableRequest,
    internal::{fits, nearest},
};

use crate::{
    StreamOptions, TapOptions,
    columns::Columns,
    protocol::{Method, Protocol, Stream},
    state::{Checkpoint, Saved},
};

/// How one stream is to be read.
pub(crate) struct Plan<'a> {
    pub stream: &'a Stream,
    pub known: &'a TableRequest,
    pub method: Method,
    /// `None` if it is read from its start.
    pub saved: Option<Saved>,
}

/// Where a stream's read begins. One run of the program reads the streams for which it is the same.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Start {
    /// Its run has no state at all, since a parent's may limit the rows of its children.
    Beginning,
    OwnState,
    SharedState(String),
}

/// The streams that `select` chooses, in the catalog's order.
pub(crate) fn select<'a>(all: &'a [Stream], options: &TapOptions) -> Result<Vec<&'a Stream>> {
    let names = || all.iter().map(|stream| &stream.name);
    let unmatched = options.select.iter().find(|it| !names().any(|name| fits(it, name)));
    if let Some(name) = unmatched.or(options.table.keys().find(|it| !names().contains(it))) {
        let hint = match nearest(name, names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`peek` lists the streams".to_owned(),
        };
        return Err(Error::config(format!("there is no stream `{name}`")).hint(hint));
    }
    if all.is_empty() {
        return Err(Error::config("the program has no streams").hint("check its `config`"));
    }
    let is_selected = |it: &&Stream| {
        options.select.is_empty() || options.select.iter().any(|pattern| fits(pattern, &it.name))
    };
    Ok(all.iter().filter(is_selected).collect())
}

/// Makes the plans of one read.
pub(crate) struct Planner<'a> {
    pub protocol: &'a dyn Protocol,
    pub options: &'a TapOptions,
    pub request: &'a ReadRequest,
}

impl<'a> Planner<'a> {
    /// A plan for each stream that the request doesn't leave out.
    pub fn plans(&self, streams: &[&'a Stream]) -> Result<Vec<Plan<'a>>> {
        let wanted = streams.iter().filter(|it| !self.request.leaves_out(&it.name));
        let plan = |it: &&'a Stream| self.plan(it).map_err(|error| error.table(&it.name));
        let mut plans: Vec<_> = wanted.map(plan).try_collect()?;
        // What one run has read of a log is gone for any other.
        if self.options.cdc && !plans.iter().map(Plan::start).all_equal() {
            self.request.notices().say("a table has no place in the log, so all are read again");
            plans.iter_mut().for_each(|plan| plan.saved = None);
        }
        Ok(plans)
    }

    fn plan(&self, stream: &'a Stream) -> Result<Plan<'a>> {
        let known = self.request.table(&stream.name);
        let method = self.method(stream, known)?;
        let saved = if method == Method::Whole { None } else { known.state()? };
        Ok(Plan { stream, known, method, saved })
    }

    fn method(&self, stream: &Stream, known: &TableRequest) -> Result<Method> {
        let StreamOptions { cursor, whole } = self.options.of_stream(&stream.name);
        let method = match &cursor {
            _ if whole => Method::Whole,
            Some(cursor) => by_cursor(stream, cursor)?,
            None => stream.method.clone(),
        };
        let is_keyed = !known.key().unwrap_or(&stream.key).is_empty();
        let (fault, hint) = match (&method, self.options.cdc) {
            (Method::Log, _) if !self.protocol.keeps_logs() => (
                "a tap that reads a log may discard changes before they are committed",
                "give the stream a `cursor` or `whole = true`, or read the database itself with `cdc`",
            ),
            (Method::Log, false) => (
                "the program reads this stream from a database's log",
                "set `cdc = true`, or give the stream `whole = true`",
            ),
            (Method::Whole | Method::Cursor(_), true) => (
                "`cdc` is set, and this stream is not read from a log",
                "`select` it in another publisher",
            ),
            (Method::Whole, _) => return Ok(method),
            (Method::Cursor(_), _) if !is_keyed && cursor.is_none() => {
                let name = &stream.name;
                self.request.notices().say(format!("`{name}` has no key, so it is read whole"));
                return Ok(Method::Whole);
            }
            _ if !is_keyed => (
                "the program may send a row again, and with no key it would be stored twice",
                "give the table a `key`, or give the stream `whole = true`",
            ),
            _ if known.appends() => (
                "the program may send a row again, and this table would store it twice",
                "make it a `merge` table, or give the stream `whole = true`",
            ),
            _ => return Ok(method),
        };
        Err(Error::config(fault).hint(hint))
    }
}

fn by_cursor(stream: &Stream, cursor: &str) -> Result<Method> {
    let method = Method::Cursor(Some(cursor.to_owned()));
    if method == stream.method {
        return Ok(method);
    }
    if !stream.takes_cursor {
        return Err(Error::config("the program lets no one choose this stream's cursor")
            .hint("remove its `cursor`"));
    }
    if let Some(schema) = Columns::new(&stream.schema, &TableRequest::default()).schema(&[])? {
        schema.require(cursor).map_err(|error| error.context("`cursor`"))?;
    }
    Ok(method)
}

/// A stream's columns, as far as the catalog tells them.
pub(crate) fn foreseen(stream: &Stream, known: &TableRequest) -> Result<Schema> {
    let key = known.key().unwrap_or(&stream.key);
    match Columns::new(&stream.schema, known).schema(key).map_err(|it| it.table(&stream.name))? {
        Some(schema) => Ok(schema),
        // With no columns to show, `plan` would start a whole sync to learn them.
        None => Schema::new([Column::new("(not in the catalog)", ColumnType::Json)]),
    }
}

impl Plan<'_> {
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.saved.as_ref()?.checkpoint.as_ref()
    }

    pub fn start(&self) -> Start {
        match self.checkpoint() {
            None => Start::Beginning,
            Some(Checkpoint::Own(_)) => Start::OwnState,
            Some(Checkpoint::Shared(state)) => Start::SharedState(state.clone()),
        }
    }

    /// Completes "would read …".
    pub fn describe(&self) -> String {
        match (&self.method, self.checkpoint()) {
            (Method::Whole, _) => "the whole stream".to_owned(),
            (_, None) => "the whole stream, and later only what is new".to_owned(),
            (Method::Cursor(Some(cursor)), _) => format!("what is new by `{cursor}`"),
            _ => "what is new".to_owned(),
        }
    }
}
