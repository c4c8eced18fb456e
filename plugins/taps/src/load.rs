//! Gathers what a program says of one stream, and makes a table's read of it.

use std::ops::RangeInclusive;

use serde_json::{Value, value::RawValue};
use tablecast_core::{
    Error, Extent, Part, Piece, ReadRequest, Result, State, TableRead,
    futures::{TryStreamExt, future},
    internal::KnownSecrets,
};

use crate::{
    columns::{self, Columns},
    plan::Plan,
    protocol::{Event, Method, Status},
    settings::quote,
    spool::{Spool, Tag},
    state::{Checkpoint, Masks, Saved},
};

pub(crate) struct Load<'a> {
    pub plan: Plan<'a>,
    pub status: Option<Status>,
    /// Whether the program has said anything of it.
    pub is_heard: bool,
    columns: Columns,
    key: Vec<String>,
    spool: Spool,
    records: u64,
    has_deletes: bool,
    own_state: Option<String>,
    activation: Option<Activation>,
    /// Those of its records since then.
    versions: Option<RangeInclusive<i64>>,
}

/// The last `ACTIVATE_VERSION`.
#[derive(Clone, Copy)]
struct Activation {
    version: i64,
    /// How many records came before it.
    after: u64,
}

impl<'a> Load<'a> {
    pub fn new(plan: Plan<'a>, request: &ReadRequest) -> Self {
        Self {
            status: None,
            is_heard: false,
            columns: Columns::new(&plan.stream.schema, plan.known),
            key: plan.known.key().unwrap_or(&plan.stream.key).to_vec(),
            spool: Spool::new(request.scratch()),
            records: 0,
            has_deletes: false,
            own_state: None,
            activation: None,
            versions: None,
            plan,
        }
    }

    pub fn name(&self) -> &'a str {
        &self.plan.stream.name
    }

    pub fn take(&mut self, event: Event) -> Result<()> {
        self.is_heard = true;
        let row = self.records + 1;
        match event {
            Event::Record { data, version } => {
                self.push(data, version).map_err(|it| it.row(row))?
            }
            Event::Damaged { field } => {
                let error = Error::data("the program says that it changed or left out this value");
                return Err(error.column(field).row(row));
            }
            Event::Schema { schema, key } => self.redefine(&schema, key)?,
            Event::Activate { version } => {
                self.activation = Some(Activation { version, after: self.records });
                self.versions = Some(version..=version);
            }
            Event::State(state) => self.own_state = Some(state),
            Event::Status(_) if self.status == Some(Status::Incomplete) => {}
            Event::Status(status) => self.status = Some(status),
        }
        Ok(())
    }

    fn push(&mut self, record: &RawValue, version: Option<i64>) -> Result<()> {
        let fields = columns::fields(record.get())?;
        self.columns.admit(&fields)?;
        let is_deleted = columns::is_deleted(&fields);
        self.has_deletes |= is_deleted;
        self.versions = span(self.versions.take(), version.map(|it| it..=it));
        self.records += 1;
        self.spool.push(Tag { is_deleted, version }, record)
    }

    fn redefine(&mut self, schema: &Value, key: Vec<String>) -> Result<()> {
        if self.plan.known.key().is_none() && !key.is_empty() && key != self.key {
            if self.records > 0 {
                return Err(Error::data("the stream's key changed between its records")
                    .hint("give the table a `key`"));
            }
            self.key = key;
        }
        match self.records {
            0 => self.columns.replace(schema),
            _ => self.columns.widen(schema),
        }
        Ok(())
    }

    /// The table's read, given the last state that the program sent for all its streams.
    pub fn into_read(
        self,
        shared_state: Option<&str>,
        masks: &Masks,
        hidden: &KnownSecrets,
    ) -> Result<TableRead> {
        let (name, replaces) = (self.name(), self.replaces()?);
        let extent = self.extent(replaces);
        let state = self.state(shared_state, masks)?;
        let schema = self.columns.schema(&self.key)?;
        let Some(schema) =
            schema.filter(|_| replaces || self.is_heard || self.plan.saved.is_none())
        else {
            return Ok(state.into_iter().fold(TableRead::nothing_new(name), TableRead::with_state));
        };
        let (records, activation, hidden) = (self.spool.finish()?, self.activation, hidden.clone());
        let is_live = move |number, tag: Tag| {
            let other = |it: Activation| {
                number < it.after && tag.version.is_some_and(|own| own != it.version)
            };
            !activation.is_some_and(other)
        };
        let table = name.to_owned();
        let place = move |error: Error| error.reworded(|it| quote(&hidden, it)).table(&table);
        let wanted = move |number, tag: Tag| {
            is_live(number, tag) && (!tag.is_deleted || extent.has_deletes())
        };
        let pieces = records.clone().pieces(schema.clone(), wanted).map_err(place.clone());
        let mut read =
            TableRead::new(name, schema.clone()).with_extent(extent).with_part(Part::new(pieces));
        if replaces && extent != Extent::Whole {
            let key = schema.select(&schema.key_indices());
            let keys =
                records.pieces(key, move |number, tag| is_live(number, tag) && !tag.is_deleted);
            read = read.with_all_keys(keys.map_err(place).try_filter_map(|piece| {
                future::ok(if let Piece::Rows(keys) = piece { Some(keys) } else { None })
            }));
        }
        Ok(state.into_iter().fold(read, TableRead::with_state))
    }

    /// Whether the stored rows that didn't come again are gone.
    fn replaces(&self) -> Result<bool> {
        let stored = self.plan.saved.as_ref().and_then(|saved| saved.versions.as_ref());
        match (&self.plan.method, self.activation) {
            (Method::Whole, _) => Ok(true),
            (Method::Log, _) => Ok(self.plan.checkpoint().is_none()),
            (Method::Cursor(_), None) => Ok(false),
            (Method::Cursor(_), Some(Activation { version, .. })) => match stored {
                Some(stored) if *stored == (version..=version) => Ok(false),
                Some(stored) if stored.contains(&version) => Err(Error::data(
                    "the tap activated a version that earlier runs mixed with another",
                )
                .hint("read it again with `run --full`")),
                _ => Ok(true),
            },
        }
    }

    fn extent(&self, replaces: bool) -> Extent {
        match self.plan.method {
            // A record may delete one that came before it.
            Method::Whole if self.has_deletes && !self.key.is_empty() => Extent::Edits,
            Method::Whole => Extent::Whole,
            Method::Log if replaces && !self.has_deletes => Extent::Whole,
            _ if self.has_deletes || self.columns.has_deletes() => Extent::Changes,
            _ => Extent::Additions,
        }
    }

    fn state(&self, shared_state: Option<&str>, masks: &Masks) -> Result<Option<State>> {
        if self.plan.method == Method::Whole {
            return Ok(None);
        }
        let own = self.own_state.as_ref().map(|it| Checkpoint::Own(masks.apply(it)));
        let shared = || shared_state.map(|it| Checkpoint::Shared(masks.apply(it)));
        let stored = self.plan.saved.as_ref().filter(|_| self.activation.is_none());
        let saved = Saved {
            checkpoint: own.or_else(shared).or_else(|| self.plan.checkpoint().cloned()),
            versions: span(stored.and_then(|it| it.versions.clone()), self.versions.clone()),
        };
        State::new(&saved).map(Some)
    }
}

/// The least range that covers both.
fn span(
    one: Option<RangeInclusive<i64>>,
    other: Option<RangeInclusive<i64>>,
) -> Option<RangeInclusive<i64>> {
    one.into_iter().chain(other).reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
}
