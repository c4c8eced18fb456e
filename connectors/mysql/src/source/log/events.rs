//! The events of a binary log, as far as following tables needs them.

use std::{borrow::Cow, io::Read};

use flate2::read::ZlibDecoder;

use super::{input::Input, statements::Statement};

pub(super) const ROTATE: u8 = 4;
pub(super) const FORMAT: u8 = 15;
pub(super) const PAYLOAD: u8 = 40;
pub(super) const HEARTBEATS: [u8; 2] = [27, 41];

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
    pub present: [super::input::Bits<'a>; 2],
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Event<'a> {
    /// The numbers up to 42 are MySQL's, and those from 160 are MariaDB's own.
    pub fn parse(kind: u8, data: &'a [u8]) -> Self {
        let mut input = Input(data);
        let rows = |change, has_extra| {
            let mut rest = Input(data);
            let (table, _flags) = (rest.little(6)?, rest.take(2)?);
            Some(Self::Rows(Rows { table, change, is_compressed: kind > 160, has_extra, rest }))
        };
        let event = match kind {
            2 | 165 => statement(input, kind == 165).map(Self::Statement),
            16 => Some(Self::Commit),
            19 => table_map(input).map(Self::TableMap),
            23 | 30 | 166 | 169 => rows(Change::Insert, matches!(kind, 30 | 169)),
            24 | 31 | 167 | 170 => rows(Change::Update, matches!(kind, 31 | 170)),
            25 | 32 | 168 | 171 => rows(Change::Delete, matches!(kind, 32 | 171)),
            39 => rows(Change::PartialUpdate, true),
            38 => input.byte().map(|one_phase| Self::Prepare { commits: one_phase != 0 }),
            // The end and the start of a file, and the GTIDs of both servers.
            3 | ROTATE | FORMAT | 33 | 34 | 42 | 162 => Some(Self::Boundary),
            // What a statement that follows needs, comments, and the servers' own bookkeeping.
            5
            | 9
            | 11
            | 13
            | 14
            | 17
            | 27..=29
            | 35..=37
            | PAYLOAD
            | 41
            | 160
            | 161
            | 163
            | 164 => Some(Self::Harmless),
            _ => None,
        };
        event.unwrap_or(Self::Unknown)
    }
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
    let (length, mut bytes) = (super::input::big(input.take(usize::from(head & 7))?), Vec::new());
    ZlibDecoder::new(input.0).take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 == length).then_some(bytes)
}
