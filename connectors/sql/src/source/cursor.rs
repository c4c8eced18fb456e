//! Reading only the new rows of a table, each exactly once.
//!
//! The highest value read so far is no safe place to resume from. Another row may get the same
//! value, and a transaction that is still open may commit a lower one. So the state has two parts:
//!
//! - a **floor**, below which no row can still appear. It rises to a value once every transaction
//!   that was open when that value was seen has ended;
//! - what was **seen** of the **window**, the rows at or above the floor and those with no cursor.
//!
//! A run reads the window, which an index finds, and leaves out what was seen.
//!
//! Say that a run reads rows with the cursors 10 and 12, while a transaction that has written 11 is
//! still open. The floor stays where it was, and both rows are noted as seen. That transaction
//! commits, and the next run reads 10, 11 and 12, and gives 11 alone. Nothing that was open when 12
//! was seen is open now, so the floor rises to 12, and only the row at 12 need be remembered.

use std::time::Duration;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Column, ColumnType, CursorRange, Error, Loss, Notices, ReadRequest, Result, Schema, State,
};

use super::{
    NullCursor, Reader,
    column_rules::KnownColumns,
    definitions::Definitions,
    range::bounds,
    relation::Relation,
    row_hashes::{RowHashes, SeenRowFilter},
};

/// Up to here hashes are small, and unlike a stamp they outlast a rewrite of the table.
const FEW_ROWS: u64 = 256;
/// With a key, reading a row again does no harm, so it isn't worth more hashes than this.
const MOST_ROWS_WITH_KEY: u64 = 50_000;
const MOST_ROWS: u64 = 1_000_000;

/// Most transactions end within these pauses, and then hold no floor down.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(5), Duration::from_millis(25), Duration::from_millis(100)];

/// A table's saved state. Values of the cursor are in the database's own text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Position {
    origin: String,
    floor: Option<String>,
    next_floor: Option<NextFloor>,
    seen: Seen,
    /// Those that were read. The first release didn't save them.
    #[serde(default)]
    columns: Option<Definitions>,
    /// The [marks](super::masking::Masking::marks) of the masks that they had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    masks: Vec<(String, String)>,
    #[serde(flatten)]
    known_columns: KnownColumns,
}

impl Position {
    /// The stored rows would keep the old masks, and a hashed key would no longer find its row.
    fn refuse_other_masks<R: Reader>(&self, relation: &Relation<R>) -> Result<()> {
        let now = relation.masking.marks();
        let mark = |marks: &[(String, String)], name: &str| {
            marks.iter().find(|it| it.0 == name).map(|it| it.1.clone())
        };
        let was_read = |name: &&str| match &self.columns {
            Some(columns) => columns.has(name),
            None => !self.is_start(),
        };
        let mut names = relation.schema().columns().iter().map(Column::name).filter(was_read);
        names.find(|name| mark(&self.masks, name) != mark(&now, name)).map_or(Ok(()), |name| {
            Err(Error::config("its mask or the secret has changed since its rows were read")
                .column(name)
                .hint(format!(
                    "read them again with `run FUNCTION --full --table {0}` or `sync --reread {0}`",
                    relation.name
                )))
        })
    }

    fn is_start(&self) -> bool {
        self.floor.is_none() && self.next_floor.is_none() && matches!(self.seen, Seen::Nothing)
    }
}

/// A value that becomes the floor once these transactions have ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct NextFloor {
    value: String,
    waits_for: Vec<String>,
}

/// The rows of the window that were read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Seen {
    #[default]
    Nothing,
    Rows(RowHashes),
    /// The rows written before the stamp. None of them has a cursor above `top`.
    Stamped {
        stamp: State,
        top: Option<String>,
    },
    /// Too many to remember.
    Forgotten,
}

/// What a run reads of a table, and the state that follows.
pub(super) struct Increment {
    pub(super) conditions: Vec<String>,
    pub(super) seen_filter: Option<SeenRowFilter>,
    pub(super) order: Option<String>,
    pub(super) state: State,
}

/// The state of a table that is read whole: a position at the start, for the sake of its
/// [`KnownColumns`]. Most need none. One that appends gets none, since a first state tells the
/// publisher that rows would be doubled.
pub(super) fn state_of_whole<R>(
    relation: &Relation<R>,
    request: &ReadRequest,
) -> Result<Option<State>> {
    let (earlier, known_columns) = (request.table(&relation.name), relation.known_columns.clone());
    if KnownColumns::saved(earlier).is_empty() && (known_columns.is_empty() || earlier.appends()) {
        return Ok(None);
    }
    let origin = relation.origin.description();
    State::new(&Position { origin, known_columns, ..Position::default() }).map(Some)
}

/// The transactions that are open now, and still are a moment later.
pub(super) async fn lasting_transactions(reader: &mut impl Reader) -> Result<Vec<String>> {
    let mut lasting = reader.open_transactions().await?;
    for pause in PAUSES {
        if lasting.is_empty() {
            break;
        }
        tokio::time::sleep(pause).await;
        let open = reader.open_transactions().await?;
        lasting.retain(|transaction| open.contains(transaction));
    }
    Ok(lasting)
}

/// A table's cursor during one read.
pub(super) struct Cursor<'a, R> {
    relation: &'a Relation<R>,
    column: &'a Column,
    /// What the column sorts by, in SQL.
    sql: String,
    saved: Position,
    /// The columns of the table that the rows go to.
    previous: Option<&'a Schema>,
    /// Whether a row that is read again takes the place of the earlier one.
    merges: bool,
    notices: &'a Notices,
}

impl<'a, R: Reader> Cursor<'a, R> {
    /// The cursor of `relation`, if it has one.
    pub(super) fn of(relation: &'a Relation<R>, request: &'a ReadRequest) -> Result<Option<Self>> {
        let Some(name) = &relation.options.cursor else { return Ok(None) };
        let index = relation.stored.require(name).map_err(|error| {
            let near = error.advice().unwrap_or_default().to_owned();
            let whole =
                format!("a table with no cursor needs `table.{}.whole = true`, or the source `missing_cursor = \"whole\"`", relation.name);
            error.context("for the cursor").hint(format_args!("{near} ({whole})"))
        })?;
        let column = &relation.stored.columns()[index];
        if !can_grow(column.ty()) || !R::sorts(column) {
            let ty = column.native().map_or(column.ty().to_string(), |it| it.name().to_owned());
            return Err(Error::config(format!("a cursor can't be of type {ty}"))
                .column(name)
                .hint("choose a whole or decimal number, a date, a timestamp or text"));
        }
        let origin = relation.origin.description();
        let known = request.table(&relation.name);
        let saved = match known.state::<Position>()? {
            None => Position { origin, ..Position::default() },
            Some(saved) if saved.origin == origin => saved,
            Some(Position { origin: earlier, .. }) => {
                return Err(Error::config(format!("it was read from {earlier}, not {origin}"))
                    .hint("read it from the start with `run --full`"));
            }
        };
        let (sql, notices) = (R::sort_key(&relation.column(name), column), request.notices());
        let merges = !relation.schema().key().is_empty() && !known.appends();
        saved.refuse_other_masks(relation)?;
        Ok(Some(Self { relation, column, sql, saved, previous: known.previous(), merges, notices }))
    }

    /// Which rows a read would take, in words.
    pub(super) fn description(&self) -> String {
        let name = self.column.name();
        match (&self.saved.floor, &self.saved.seen) {
            (Some(floor), _) => format!("the new rows with `{name}` from {floor} on"),
            (None, Seen::Nothing) => format!("all rows, and from then on the new ones by `{name}`"),
            (None, _) => format!("the new rows by `{name}`"),
        }
    }

    /// The highest value so far. A time in the future doesn't count, as rows will come below it.
    pub(super) async fn highest(&self, reader: &mut R) -> Result<Option<String>> {
        let waiting = self.saved.next_floor.as_ref().map(|next| &next.value);
        let above = waiting.or(self.saved.floor.as_ref()).map(|it| self.at_least(it));
        let past = R::present(self.column.ty()).map(|now| format!("{} <= {now}", self.sql));
        let is_a_date = self.relation.becomes_null(self.column).map(|it| format!("not ({it})"));
        self.max(reader, &Vec::from_iter(above.into_iter().chain(past).chain(is_a_date))).await
    }

    /// Plans the read, inside its snapshot.
    ///
    /// The order matters: first `highest` was found, then `open` was listed, and then the snapshot
    /// began. So a transaction with a lower value is either in `open` or in the snapshot.
    pub(super) async fn advance(
        self,
        reader: &mut R,
        highest: Option<String>,
        open: &[String],
    ) -> Result<Increment> {
        self.check_nulls(reader).await?;
        let (Relation { origin, stored, name, masking, .. }, schema) =
            (self.relation, self.relation.schema());
        let numbers = match origin.table() {
            Some(table) => reader.column_numbers(table).await?,
            None => Vec::new(),
        };
        let columns = Definitions::new(stored, schema, &numbers);
        let (conditions, seen_filter) = match self.news_behind(reader, &columns).await? {
            None => self.unseen(reader).await?,
            Some(news) if self.merges => {
                self.notices
                    .say(format_args!("table `{name}`: {news}, so all rows are read again"));
                (self.window(None), None)
            }
            Some(news) => {
                return Err(Error::data(format!("{news}, which no key can find in the table"))
                    .hint(
                        "read it from the start with `run --full`, or leave it out with `columns`",
                    ));
            }
        };
        let (floor, next_floor) = raise(&self.saved, highest, open);
        let seen = self.remember(reader, &self.window(floor.as_deref())).await?;
        let (origin, columns) = (self.saved.origin.clone(), Some(columns));
        let (masks, known_columns) = (masking.marks(), self.relation.known_columns.clone());
        let position = Position { origin, floor, next_floor, seen, columns, masks, known_columns };
        Ok(Increment {
            conditions,
            seen_filter,
            order: self.order(),
            state: State::new(&position)?,
        })
    }

    /// Plans to read a range again, which leaves the state as it is.
    pub(super) fn reread(self, range: &CursorRange) -> Result<Increment> {
        if !self.merges {
            return Err(Error::config("with no key to merge by, a range's rows would be doubled")
                .hint("read all of the table again with `--full`"));
        }
        if range.until().is_some() && self.relation.schema().key() != self.relation.stored.key() {
            return Err(Error::config(
                "its key may repeat, so an older row could take a newer one's place",
            )
            .hint("leave `--until` out"));
        }
        let (since, until) = bounds(range, self.column)?;
        let since = since.map(|it| self.at_least(&it.text::<R>()));
        let until = until.map(|it| self.compare("<", &it.text::<R>()));
        Ok(Increment {
            conditions: since.into_iter().chain(until).collect(),
            seen_filter: None,
            order: self.order(),
            state: State::new(&self.saved)?,
        })
    }

    /// What has changed in the rows that were read. No cursor moves for a change of their columns.
    async fn news_behind(&self, reader: &mut R, now: &Definitions) -> Result<Option<String>> {
        let columns = &self.saved.columns;
        if self.saved.is_start() {
            return Ok(None);
        }
        if let Some(earlier) = columns {
            // A column may only have been moved, which is no reason to stop a table with no key.
            if let Some(name) = now.replaced_since(earlier, self.merges) {
                return Ok(Some(format!("`{name}` is another column in the rows that were read")));
            }
            if let Some(name) = now.converted_since(earlier).filter(|_| self.merges) {
                return Ok(Some(format!("the column `{name}` has another type")));
            }
        }
        for name in self.relation.schema().columns().iter().map(Column::name) {
            let is_kept = self.previous.map(|it| it.column(name).is_some());
            if columns.as_ref().map(|it| it.has(name)).or(is_kept).unwrap_or(true) {
                continue;
            }
            if is_kept == Some(true) && self.merges {
                return Ok(Some(format!("the column `{name}` is back")));
            }
            let has_value = match self.relation.masking.is_filled(name) {
                Some(is_filled) => format!("1 = {}", u8::from(is_filled)),
                None => format!("{} is not null", self.relation.column(name)),
            };
            let all = [self.window(None), vec![has_value.clone()]].concat();
            let count = self.relation.count(reader, &all).await?;
            if count > 0 && count > self.count_unseen(reader, has_value).await? {
                return Ok(Some(format!(
                    "the new column `{name}` has values in rows that were read"
                )));
            }
        }
        Ok(None)
    }

    /// How many of the rows that this run would give meet a condition.
    async fn count_unseen(&self, reader: &mut R, condition: String) -> Result<u64> {
        let (mut conditions, seen_filter) = self.unseen(reader).await?;
        conditions.push(condition);
        let Some(mut seen_filter) = seen_filter else {
            return self.relation.count(reader, &conditions).await;
        };
        let select = self.relation.select(&conditions);
        let (mut rows, mut count) = (select.rows(reader), 0);
        while let Some(batch) = rows.try_next().await? {
            count += seen_filter.sift(batch)?.num_rows() as u64;
        }
        Ok(count)
    }

    /// Where a key can repeat, its latest row must come last. Elsewhere order is only a nicety,
    /// which isn't worth sorting a whole table for.
    fn order(&self) -> Option<String> {
        let (key, sql) = (self.relation.schema().key(), &self.sql);
        let wanted = match key {
            [] => self.saved.floor.is_some(),
            _ => key != self.relation.stored.key(),
        };
        wanted.then(|| format!("case when {sql} is null then 0 else 1 end, {sql}"))
    }

    fn nulls(&self) -> Option<NullCursor> {
        let may_be_null =
            self.column.nullable() || self.relation.becomes_null(self.column).is_some();
        self.relation.options.null_cursor.filter(|_| may_be_null)
    }

    /// A condition for the rows whose cursor is read as NULL.
    fn is_null(&self) -> String {
        let zero = self.relation.becomes_null(self.column).map(|it| format!(" or ({it})"));
        format!("({} is null{})", self.sql, zero.unwrap_or_default())
    }

    fn compare(&self, operator: &str, value: &str) -> String {
        format!("{} {operator} {}", self.sql, R::sort_key(&R::literal(value), self.column))
    }

    fn at_least(&self, floor: &str) -> String {
        R::at_least(&self.relation.column(self.column.name()), &R::literal(floor), self.column)
    }

    async fn max(&self, reader: &mut R, conditions: &[String]) -> Result<Option<String>> {
        self.relation.aggregate(reader, &format!("max({})", self.sql), conditions).await
    }

    fn window(&self, floor: Option<&str>) -> Vec<String> {
        let above = floor.map(|floor| self.at_least(floor));
        match self.nulls() {
            Some(NullCursor::Read) => {
                Vec::from_iter(above.map(|it| format!("{it} or {}", self.is_null())))
            }
            Some(_) => above.into_iter().chain([format!("not {}", self.is_null())]).collect(),
            None => Vec::from_iter(above),
        }
    }

    async fn check_nulls(&self, reader: &mut R) -> Result<()> {
        let Some(policy @ (NullCursor::Skip | NullCursor::Fail)) = self.nulls() else {
            return Ok(());
        };
        let count = self.relation.count(reader, &[self.is_null()]).await?;
        if policy == NullCursor::Fail && count > 0 {
            return Err(Error::data(format!("the cursor is NULL in {count} row(s)"))
                .column(self.column.name())
                .hint("fill it in, or set `null_cursor` to `read` or `skip`"));
        }
        let what = "were NULL, so the cursor skipped their rows";
        self.notices.count(Loss::new(&self.relation.name, self.column.name(), what), count);
        Ok(())
    }

    /// How to leave out the rows that were seen: in the database, or as they arrive.
    async fn unseen(&self, reader: &mut R) -> Result<(Vec<String>, Option<SeenRowFilter>)> {
        let mut conditions = self.window(self.saved.floor.as_deref());
        match &self.saved.seen {
            Seen::Nothing => return Ok((conditions, None)),
            Seen::Rows(hashes) => {
                if let Some(seen_filter) = hashes.clone().into_filter(self.relation.schema()) {
                    return Ok((conditions, Some(seen_filter)));
                }
            }
            Seen::Stamped { stamp, top } => {
                if let Some(new) = self.since(reader, stamp, top.as_deref(), &conditions).await? {
                    conditions.push(new);
                    return Ok((conditions, None));
                }
            }
            Seen::Forgotten => {}
        }
        if !self.merges {
            return Err(Error::config(
                "the table was rewritten or lost a column, and with no key its new rows can't be \
                 told from those that were read",
            )
            .hint("read it from the start with `run --full`"));
        }
        Ok((conditions, None))
    }

    /// A condition for the rows that came after `stamp`, if it can still be trusted.
    async fn since(
        &self,
        reader: &mut R,
        stamp: &State,
        top: Option<&str>,
        window: &[String],
    ) -> Result<Option<String>> {
        let Some(table) = self.relation.origin.table() else { return Ok(None) };
        let Some(written) = reader.written_since(table, stamp)? else { return Ok(None) };
        let above = top.map_or(format!("{} is not null", self.sql), |top| self.compare(">", top));
        if !self.merges {
            // A rewrite makes every row look new, and they would all be doubled.
            let earlier = [window, &[format!("not ({above}) or {} is null", self.sql)]].concat();
            let all_written = format!("min(case when {written} then 1 else 0 end)");
            let answer = self.relation.aggregate(reader, &all_written, &earlier).await?;
            if answer.as_deref() == Some("1") {
                return Ok(None);
            }
        }
        Ok(Some(format!("{above} or ({written})")))
    }

    /// Records the rows of the next window, all of which have been read once this run commits.
    async fn remember(&self, reader: &mut R, window: &[String]) -> Result<Seen> {
        let (Relation { name, origin, .. }, schema) = (self.relation, self.relation.schema());
        let count = self.relation.count(reader, window).await?;
        if count == 0 {
            return Ok(Seen::Nothing);
        }
        if count > FEW_ROWS
            && let Some(table) = origin.table()
            && let Some(stamp) = reader.stamp(table, &self.relation.condition(window)).await?
        {
            return Ok(Seen::Stamped { stamp, top: self.max(reader, window).await? });
        }
        let crowd = format!(
            "{count} rows have the highest cursor, none, or one that an open transaction may precede"
        );
        if count > MOST_ROWS_WITH_KEY && self.merges {
            self.notices
                .say(format_args!("table `{name}`: {crowd}; the next run reads them again"));
            return Ok(Seen::Forgotten);
        }
        if count > MOST_ROWS {
            return Err(Error::data(format!("{crowd}, and at most {MOST_ROWS} can be told apart"))
                .column(self.column.name())
                .hint("give it a `key`, choose a finer cursor, or let long transactions end"));
        }
        let select = self.relation.select(window);
        let (mut hashes, mut rows) = (RowHashes::new(schema), select.rows(reader));
        while let Some(batch) = rows.try_next().await? {
            hashes.add(&batch, schema)?;
        }
        Ok(Seen::Rows(hashes))
    }
}

/// The new floor, and the one that waits. The oldest keeps waiting, or on a server that always
/// has a transaction open the floor would never rise.
fn raise(
    saved: &Position,
    highest: Option<String>,
    open: &[String],
) -> (Option<String>, Option<NextFloor>) {
    let floor = match &saved.next_floor {
        Some(next) if next.waits_for.iter().any(|it| open.contains(it)) => {
            return (saved.floor.clone(), Some(next.clone()));
        }
        Some(next) => Some(next.value.clone()),
        None => saved.floor.clone(),
    };
    match highest {
        Some(value) if open.is_empty() => (Some(value), None),
        Some(value) => (floor, Some(NextFloor { value, waits_for: open.to_vec() })),
        None => (floor, None),
    }
}

fn can_grow(ty: &ColumnType) -> bool {
    use ColumnType::{Date, Decimal, Instant, Text, Timestamp, WideDecimal};
    ty.integer_range().is_some()
        || matches!(ty, Decimal { .. } | WideDecimal(_) | Date | Timestamp(_) | Instant(_) | Text)
}
