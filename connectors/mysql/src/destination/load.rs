//! Loads rows by a streamed `LOAD DATA LOCAL`, or by multi-row `INSERT` where that is forbidden.

use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use itertools::Itertools;
use tablecast_core::{Error, Result};
use tablecast_sql::destination::Load;
use tokio::sync::oneshot;

use super::encode::{Encoded, Field, Form, encode};
use crate::{
    connection::{QUOTING, Session},
    error::refused,
};

/// The size of a packet or a statement, beyond which nothing gets faster.
const PIECE_BYTES: usize = 1 << 20;

/// What a packet takes beside its statement.
const PACKET_HEADER: usize = 16;

/// The warnings that say nothing of rows: deprecations, and a statement that is unsafe to replicate.
const HARMLESS: [u16; 3] = [1287, 1592, 1681];

type Batches = BoxStream<'static, Result<Encoded>>;

pub(super) async fn load(session: &mut Session, load: Load) -> Result<()> {
    let fields = load.columns().map(|(column, _)| Field::new(column)).collect_vec();
    let names = fields.iter().map(|field| field.column.name().to_owned()).collect_vec();
    let table = load.table().quoted(QUOTING);
    let (form, statement) = match session.local_infile {
        true => (Form::Lines, load_data(&table, &fields)),
        false => (Form::Tuples, format!("insert into {table} ({}) values ", QUOTING.list(&names))),
    };
    let style = (form, session.flavor);
    let batches = load.encode(move |arrays| encode(&fields, arrays, style));
    match form {
        Form::Lines => stream(session, &statement, batches, &names).await,
        Form::Tuples => insert(session, &statement, batches, &names).await,
    }
}

fn load_data(table: &str, fields: &[Field]) -> String {
    let (mut places, mut assignments) = (Vec::new(), Vec::new());
    for (at, field) in fields.iter().enumerate() {
        let (name, variable) = (QUOTING.quote(field.column.name()), format!("@v{at}"));
        match field.decoding(&variable) {
            Some(value) => {
                assignments.push(format!("{name} = {value}"));
                places.push(variable);
            }
            None => places.push(name),
        }
    }
    let set = if assignments.is_empty() { "" } else { "set" };
    let (places, assignments) = (places.join(", "), assignments.join(", "));
    format!(
        "load data local infile 'rows' into table {table} character set utf8mb4 \
         ({places}) {set} {assignments}"
    )
}

async fn stream(
    session: &mut Session,
    statement: &str,
    mut batches: Batches,
    names: &[String],
) -> Result<()> {
    // The protocol can't say that a file broke off, so how it ended is told apart from it.
    let (ended, mut ending) = oneshot::channel();
    let size = PIECE_BYTES.min(session.max_packet.saturating_sub(PACKET_HEADER).max(1));
    let watchdog = session.watchdog.clone();
    let file = async_stream::stream! {
        let mut rows = 0;
        let outcome = loop {
            let batch = match batches.try_next().await {
                Ok(Some(batch)) => batch,
                last => break last.map(|_| rows),
            };
            rows += batch.ends.len() as u64;
            let mut bytes = Bytes::from(batch.text);
            while !bytes.is_empty() {
                watchdog.feed();
                yield Ok(bytes.split_to(size.min(bytes.len())));
            }
        };
        let _ = ended.send(outcome);
    };
    // The handler must be `Sync`. Whatever file the server asks for, it gets only these rows.
    let file = Mutex::new(file.boxed());
    let handler = async move { Ok(file.into_inner().unwrap_or_else(PoisonError::into_inner)) };
    session.conn.set_infile_handler(handler);
    let loaded = session.execute(statement).await.map_err(|error| locate(error, names))?;
    let sent = ending.try_recv().map_err(Error::bug)??;
    refuse_warnings(session).await.map_err(|error| locate(error, names))?;
    if loaded != sent {
        return Err(Error::data(format!("the server took only {loaded} of {sent} rows")));
    }
    Ok(())
}

async fn insert(
    session: &mut Session,
    start: &str,
    mut batches: Batches,
    names: &[String],
) -> Result<()> {
    let room = session.max_packet.saturating_sub(start.len() + PACKET_HEADER);
    let mut sent = 0;
    while let Some(Encoded { text, ends }) = batches.try_next().await? {
        let (mut from, mut ends) = (0, ends.as_slice());
        while !ends.is_empty() {
            let rows = ends.partition_point(|end| end - from <= room.min(PIECE_BYTES)).max(1);
            let to = ends[rows - 1];
            if to - from > room {
                return Err(Error::data(
                    "the row is larger than the server's `max_allowed_packet`",
                )
                .row(sent + 1)
                .hint("raise that setting, or turn `local_infile` on"));
            }
            let place = |error| locate(error, names).after_rows(sent);
            // The last comma stays behind.
            session.execute(&[start, &text[from..to - 1]].concat()).await.map_err(place)?;
            refuse_warnings(session).await.map_err(place)?;
            (from, ends, sent) = (to, &ends[rows..], sent + rows as u64);
        }
    }
    Ok(())
}

/// `LOAD DATA LOCAL` only warns of a value that it cuts or a row that it skips, and `INSERT` only
/// notes some of them.
async fn refuse_warnings(session: &mut Session) -> Result<()> {
    if session.conn.get_warnings() == 0 {
        return Ok(());
    }
    let warnings: Vec<(String, u16, String)> = session.query("show warnings", &[]).await?;
    match warnings.iter().find(|(_, code, _)| !HARMLESS.contains(code)) {
        Some((_, code, message)) => Err(refused(*code, "", message)),
        None => Ok(()),
    }
}

/// Adds the place from a message that ends as `for column 'name' at row 3` does.
fn locate(error: Error, names: &[String]) -> Error {
    let Some((before, row)) = error.message().rsplit_once(" at row ") else { return error };
    let Ok(row) = row.trim_end_matches('.').parse() else { return error };
    let is_named = |name: &&String| {
        before.ends_with(&format!("'{name}'")) || before.ends_with(&QUOTING.quote(name))
    };
    let error = match names.iter().find(is_named) {
        Some(name) => error.column(name),
        None => error,
    };
    error.row(row).hint("alter the target's column so that it holds the value, or change it in SQL")
}
