//! The events of a binary log, as far as following tables needs them.

use std::{borrow::Cow, io::Read};

use flate2::read::ZlibDecoder;

use super::{
    input::{Bits, Input, big},
    statements::Statement,
};

/// The kinds of event. Those from 160 on are MariaDB's own.
pub(super) mod kind {
    pub const QUERY: u8 = 2;
    pub const STOP: u8 = 3;
    pub const ROTATE: u8 = 4;
    pub const FORMAT: u8 = 15;
    pub const XID: u8 = 16;
    pub const TABLE_MAP: u8 = 19;
    pub const XA_PREPARE: u8 = 38;
    pub const PARTIAL_UPDATE: u8 = 39;
    pub const PAYLOAD: u8 = 40;
    pub const COMPRESSED_QUERY: u8 = 165;
    pub const HEARTBEATS: [u8; 2] = [27, 41];
    /// Plain, anonymous, tagged, and MariaDB's.
    pub const GTIDS: [u8; 4] = [33, 34, 42, 162];
    /// The first insert, update and delete of each form, then whether it is of the second version
    /// and whether it is compressed.
    pub const ROWS: [(u8, bool, bool); 4] =
        [(23, false, false), (30, true, false), (166, false, true), (169, true, true)];
    /// What a statement that follows will need: its id, more of its file, the end of that, its
    /// random seed, a variable, and the start of its file.
    pub const CONTEXTS: [u8; 6] = [5, 9, 11, 13, 14, 17];
    /// One that says it may be ignored, and each server's text of a statement whose rows follow.
    pub const COMMENTS: [u8; 3] = [28, 29, 160];
    /// Earlier GTIDs, a group's transaction and view, a checkpoint, a list of GTIDs, and encryption.
    pub const BOOKKEEPING: [u8; 6] = [35, 36, 37, 161, 163, 164];
}

/// No event is longer than the largest packet.
const MOST_BYTES: u64 = 1 << 30;

pub(super) enum Event<'a> {
    /// Something that can only stand between two transactions, or at the start of one.
    Boundary,
    Commit,
    /// The end of an XA transaction's first phase, which may be its only one.
    Prepare {
        commits: bool,
    },
    Statement(Statement),
    TableMap(TableMap<'a>),
    Rows(Rows<'a>),
    Harmless,
    /// It may have changed anything.
    Unknown,
}

/// Gives the number by which the rows that follow name a table.
pub(super) struct TableMap<'a> {
    pub id: u64,
    pub schema: &'a [u8],
    pub name: &'a [u8],
    /// The columns' count, types and metadata.
    pub columns: Input<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Insert,
    Update,
    /// An update that may give JSON as differences.
    PartialUpdate,
    Delete,
}

pub(super) struct Rows<'a> {
    pub table: u64,
    pub change: Change,
    is_compressed: bool,
    has_extra: bool,
    rest: Input<'a>,
}

/// The rows of one event.
pub(super) struct Images<'a> {
    pub columns: usize,
    /// Which columns the old and the new row have.
    pub present: [Bits<'a>; 2],
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Event<'a> {
    pub fn parse(number: u8, data: &'a [u8]) -> Self {
        let is_among = |lists: &[&[u8]]| lists.iter().any(|list| list.contains(&number));
        let input = Input(data);
        let event = match number {
            kind::QUERY | kind::COMPRESSED_QUERY => {
                statement(input, number == kind::COMPRESSED_QUERY).map(Self::Statement)
            }
            kind::XID => Some(Self::Commit),
            kind::TABLE_MAP => table_map(input).map(Self::TableMap),
            kind::XA_PREPARE => {
                data.first().map(|&one_phase| Self::Prepare { commits: one_phase != 0 })
            }
            _ if is_among(&[&[kind::STOP, kind::ROTATE, kind::FORMAT], &kind::GTIDS]) => {
                Some(Self::Boundary)
            }
            _ if is_among(&[
                &[kind::PAYLOAD],
                &kind::HEARTBEATS,
                &kind::CONTEXTS,
                &kind::COMMENTS,
                &kind::BOOKKEEPING,
            ]) =>
            {
                Some(Self::Harmless)
            }
            _ => rows(number, input).map(Self::Rows),
        };
        event.unwrap_or(Self::Unknown)
    }
}

fn rows(number: u8, mut rest: Input<'_>) -> Option<Rows<'_>> {
    let of_form = |&(first, has_extra, is_compressed): &(u8, bool, bool)| {
        let change = [Change::Insert, Change::Update, Change::Delete]
            .get(usize::from(number.checked_sub(first)?))?;
        Some((*change, has_extra, is_compressed))
    };
    let partial = (number == kind::PARTIAL_UPDATE).then_some((Change::PartialUpdate, true, false));
    let (change, has_extra, is_compressed) =
        partial.or_else(|| kind::ROWS.iter().find_map(of_form))?;
    let (table, _flags) = (rest.little(6)?, rest.take(2)?);
    Some(Rows { table, change, is_compressed, has_extra, rest })
}

impl<'a> Rows<'a> {
    pub fn images(&self) -> Option<Images<'a>> {
        let mut rest = self.rest;
        if self.has_extra {
            let length = usize::try_from(rest.little(2)?).ok()?;
            rest.take(length.checked_sub(2)?)?;
        }
        let columns = rest.packed()?;
        let first = rest.bits(columns)?;
        let is_update = matches!(self.change, Change::Update | Change::PartialUpdate);
        let present = [first, if is_update { rest.bits(columns)? } else { first }];
        let bytes = if self.is_compressed { inflate(rest)?.into() } else { rest.0.into() };
        Some(Images { columns, present, bytes })
    }
}

fn table_map(mut input: Input<'_>) -> Option<TableMap<'_>> {
    let (id, _flags) = (input.little(6)?, input.take(2)?);
    let (schema, _end) = (input.counted(1)?, input.byte()?);
    let (name, _end) = (input.counted(1)?, input.byte()?);
    Some(TableMap { id, schema, name, columns: input })
}

fn statement(mut input: Input<'_>, is_compressed: bool) -> Option<Statement> {
    let (_thread_and_time, length, _error) = (input.take(8)?, input.byte()?, input.take(2)?);
    let (_settings, schema, _end) = (input.counted(2)?, input.take(length.into())?, input.byte()?);
    let text: Cow<'_, [u8]> = if is_compressed { inflate(input)?.into() } else { input.0.into() };
    Some(Statement::parse(&String::from_utf8_lossy(schema), &String::from_utf8_lossy(&text)))
}

/// MariaDB puts the length before zlib's bytes, and before that a byte that says how long it is.
fn inflate(mut input: Input<'_>) -> Option<Vec<u8>> {
    let head = input.byte().filter(|head| head & 0xF0 == 0x80)?;
    let (length, mut bytes) = (big(input.take(usize::from(head & 7))?), Vec::new());
    ZlibDecoder::new(input.0).take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 == length).then_some(bytes)
}
