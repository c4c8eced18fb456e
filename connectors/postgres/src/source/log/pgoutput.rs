//! The messages of the `pgoutput` plugin, in the first version of its protocol.

use std::collections::HashMap;

use bytes::Buf;
use itertools::Itertools;
use tablecast_core::{Error, Result};
use tablecast_sql::{Changes, LoggedTable};

use super::{
    members::Member,
    position::{Commit, Lsn},
    text::TextValues,
};

/// A value as text or NULL, or `None` for a large one that an update has left alone.
type Cell<'a> = Option<Option<&'a str>>;

/// The commit and the id of the transaction that a message begins.
pub(super) fn begun(message: &[u8]) -> Option<(Commit, u32)> {
    let mut fields = message.strip_prefix(b"B")?;
    let commit = Commit { at: Lsn(fields.try_get_u64().ok()?), time: fields.try_get_i64().ok()? };
    Some((commit, fields.try_get_u32().ok()?))
}

/// Where the transaction that a message commits ends.
pub(super) fn committed(message: &[u8]) -> Option<Lsn> {
    message.strip_prefix(b"C")?.get(9..)?.try_get_u64().ok().map(Lsn)
}

/// Turns messages into changes of the followed tables.
#[derive(Default)]
pub(super) struct Decoder {
    /// Each relation's columns as the log last gave them, and whether an old row has them.
    logged: HashMap<u32, Vec<(String, bool)>>,
    tables: Vec<LoggedTable>,
    /// By relation: what it is now. A partition may belong to two tables.
    members: HashMap<u32, Vec<Member>>,
    /// What follows from the three above, for the relations that have been met.
    routes: HashMap<u32, Vec<Route>>,
}

/// How a relation's rows become a table's.
struct Route {
    table: usize,
    /// The place in the log of each column that is read. `None` if the two don't agree.
    places: Option<Vec<Option<usize>>>,
    /// Whether an old row has all that finds the stored one.
    identifies: bool,
}

impl Decoder {
    pub fn define(&mut self, tables: &[LoggedTable], members: Vec<Member>) {
        self.tables = tables.to_vec();
        self.members = members.into_iter().into_group_map_by(|member| member.id);
        self.routes.clear();
    }

    /// Learns from a message that describes a relation. Each is sent once, so none may be skipped.
    pub fn learn(&mut self, message: &[u8]) -> Result<()> {
        let Some(mut fields) = message.strip_prefix(b"R") else { return Ok(()) };
        let id = fields.try_get_u32()?;
        let (_schema, _name, _identity) =
            (name(&mut fields)?, name(&mut fields)?, fields.try_get_u8()?);
        let mut columns = Vec::new();
        for _ in 0..fields.try_get_u16()? {
            let (flags, name, _type) =
                (fields.try_get_u8()?, name(&mut fields)?, fields.try_get_u64()?);
            columns.push((name, flags & 1 == 1));
        }
        self.logged.insert(id, columns);
        self.routes.remove(&id);
        Ok(())
    }

    pub fn apply(&mut self, message: &[u8], changes: &mut Changes<TextValues>) -> Result<()> {
        let Some((&tag, mut fields)) = message.split_first() else { return Err(malformed()) };
        match tag {
            b'I' | b'U' | b'D' => self.change(tag, fields, changes),
            b'T' => {
                let (count, _options) = (fields.try_get_u32()?, fields.try_get_u8()?);
                for _ in 0..count {
                    for member in self.members.get(&fields.try_get_u32()?).into_iter().flatten() {
                        changes.read_again(member.table, "it was truncated");
                    }
                }
                Ok(())
            }
            b'B' | b'C' | b'O' | b'R' | b'Y' => Ok(()),
            _ => Err(malformed()),
        }
    }

    fn change(
        &mut self,
        tag: u8,
        mut fields: &[u8],
        changes: &mut Changes<TextValues>,
    ) -> Result<()> {
        let id = fields.try_get_u32()?;
        let routes = self.routes.entry(id).or_insert_with(|| {
            let (members, logged) = (self.members.get(&id), self.logged.get(&id));
            let route = |it: &Member| {
                Route::new(it, &self.tables[it.table], logged.map_or(&[], Vec::as_slice))
            };
            members.into_iter().flatten().map(route).collect()
        });
        if !routes.iter().any(|route| changes.wants(route.table)) {
            return Ok(());
        }
        let old = (fields.first() != Some(&b'N')).then(|| row(&mut fields)).transpose()?;
        let mut new = (tag != b'D').then(|| row(&mut fields)).transpose()?;
        if let Some((old, new)) = old.as_ref().zip(new.as_mut()) {
            // A value that was left alone is never NULL, as those that an old key lacks are.
            new.iter_mut()
                .zip(old)
                .for_each(|(new, old)| *new = new.or(old.filter(Option::is_some)));
        }
        for Route { table, places, identifies } in routes {
            match places.as_ref().filter(|_| *identifies || tag == b'I') {
                Some(places) => {
                    let pick =
                        |row: &Vec<_>| places.iter().map(|at| *row.get((*at)?)?).collect_vec();
                    let (old, new) = (old.as_ref().map(pick), new.as_ref().map(pick));
                    changes.apply(*table, old.as_deref(), new.as_deref())?;
                }
                None => changes.read_again(*table, "the log has it with other columns, or no key"),
            }
        }
        Ok(())
    }
}

impl Route {
    fn new(member: &Member, table: &LoggedTable, logged: &[(String, bool)]) -> Self {
        // The log leaves out generated columns. Any other difference is from a change and its undoing.
        let mut present = member.columns.iter();
        let agrees = logged.iter().all(|(name, _)| present.any(|it| it == name));
        let place = |name: &str| logged.iter().position(|it| it.0 == name);
        let places = table.schema.columns().iter().map(|it| place(it.name())).collect_vec();
        let identifies =
            table.identity().iter().all(|&at| places[at].is_some_and(|at| logged[at].1));
        Self { table: member.table, places: agrees.then_some(places), identifies }
    }
}

fn name(fields: &mut &[u8]) -> Result<String> {
    let end = fields.iter().position(|&byte| byte == 0).ok_or_else(malformed)?;
    let name = String::from_utf8_lossy(&fields[..end]).into_owned();
    fields.advance(end + 1);
    Ok(name)
}

fn row<'a>(fields: &mut &'a [u8]) -> Result<Vec<Cell<'a>>> {
    let (_old_or_new, count) = (fields.try_get_u8()?, fields.try_get_u16()?);
    let mut cells = Vec::with_capacity(count.into());
    for _ in 0..count {
        cells.push(match fields.try_get_u8()? {
            b'n' => Some(None),
            b'u' => None,
            b't' => {
                let length = fields.try_get_u32()? as usize;
                let text = fields.split_off(..length).ok_or_else(malformed)?;
                str::from_utf8(text).ok().map(Some)
            }
            _ => return Err(malformed()),
        });
    }
    Ok(cells)
}

#[cold]
fn malformed() -> Error {
    Error::bug("the log has a message that isn't of the protocol that was asked for")
}
