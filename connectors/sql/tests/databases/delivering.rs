//! Deliveries that are built by hand, and a destination to take them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Content, Delivery, Destination, Error, Mode, Rows, Schema, TableDelivery,
};
use tablecast_sql::destination::SqlDestination;

use crate::{
    reading::lines,
    scratch::{Kind, Product, Scratch},
};

/// Reads `*id int32; name text 5`: a name, a type and a length. `*` marks the key, `!` not null.
pub fn schema(text: &str) -> Schema {
    let column = |text: &str| {
        let words = text.split_whitespace().collect_vec();
        Column::new(words[0].trim_start_matches(['*', '!']), words[1].parse().unwrap())
            .with_nullable(!words[0].starts_with('!'))
            .with_length(words.get(2).map(|length| length.parse().unwrap()))
    };
    let key = text.split(';').filter_map(|it| it.split_whitespace().next()?.strip_prefix('*'));
    Schema::new(text.split(';').map(column)).unwrap().with_key(key).unwrap()
}

/// Rows written as the server's are shown: `|` between values and `∅` for NULL. One batch each.
pub fn rows(schema: &Schema, lines: &[&str]) -> Rows {
    let batch = |line: &&str| {
        let array = |(text, column): (&str, &Column)| {
            let texts: ArrayRef =
                Arc::new(StringArray::from(vec![Some(text).filter(|it| *it != "∅")]));
            tablecast_core::cast(&texts, &ColumnType::Text, column.ty()).unwrap()
        };
        let arrays = line.split('|').zip(schema.columns()).map(array).collect();
        RecordBatch::try_new(schema.arrow(), arrays).unwrap()
    };
    Rows::from_batches(lines.iter().map(batch))
}

pub fn table_of(name: &str, schema: Schema, lines: &[&str]) -> TableDelivery {
    let rows = rows(&schema, lines);
    TableDelivery::new(name.parse().unwrap(), schema, rows)
}

pub fn table(name: &str, columns: &str, lines: &[&str]) -> TableDelivery {
    table_of(name, schema(columns), lines)
}

/// Only changes. The whole table is empty, so a destination that reads it instead is found out.
pub fn changes(name: &str, columns: &str, lines: [&[&str]; 3]) -> TableDelivery {
    table(name, columns, &[]).with_content(changed(columns, lines))
}

pub fn changed(columns: &str, [inserted, updated, deleted]: [&[&str]; 3]) -> Content {
    let of = |lines| rows(&schema(columns), lines);
    Content::Changes { inserted: of(inserted), updated: of(updated), deleted: of(deleted) }
}

pub fn added(name: &str, columns: &str, lines: &[&str]) -> TableDelivery {
    table(name, columns, &[]).with_content(Content::Added(rows(&schema(columns), lines)))
}

/// The statement that makes a target `t` by hand, with what `mode` needs beside its `columns`.
pub fn create<P: Product>(columns: &str, key: &str, mode: Mode) -> String {
    let time = P::KIND.pick(["timestamptz", "datetime(6)", "datetime(6)", "timestamptz"]);
    let rest = match mode {
        Mode::Append => String::new(),
        Mode::History => {
            format!(", valid_from {time}, valid_to {time}, primary key ({key}, valid_from)")
        }
        _ => format!(", primary key ({key})"),
    };
    format!("create table t ({columns}{rest})")
}

/// A database, and a destination that writes to it.
pub struct Warehouse<P: Product> {
    pub db: Scratch<P>,
    pub destination: SqlDestination<P>,
}

impl<P: Product> Warehouse<P> {
    pub async fn new(setup: &str) -> Self {
        Self::of(Scratch::new(setup).await)
    }

    pub fn of(db: Scratch<P>) -> Self {
        Self { destination: SqlDestination::new(db.url()), db }
    }

    /// One for each way in which the database loads rows.
    pub async fn each_way(setup: &str) -> Vec<Self> {
        let mut all = vec![Self::new(setup).await];
        if matches!(P::KIND, Kind::MySql | Kind::MariaDb) {
            let db = Scratch::new(setup).await;
            all.push(Self {
                destination: SqlDestination::new(db.url() + "?local_infile=false"),
                db,
            });
        }
        all
    }

    /// A delivery that starts from what the destination holds, as the engine's do.
    pub async fn delivery(
        &self,
        mode: Mode,
        tables: impl IntoIterator<Item = TableDelivery>,
    ) -> Delivery {
        let tables = tables.into_iter().collect_vec();
        let names =
            tables.iter().map(|it| (it.table().clone(), it.name().to_owned())).collect_vec();
        let holding = self.destination.holds(&names).await.unwrap();
        let held = |table: TableDelivery| {
            let version = holding.get(table.table()).copied();
            table.with_held(version)
        };
        Delivery::new(mode, tables.into_iter().map(held))
    }

    /// Delivers, and gives the notices.
    pub async fn deliver(
        &self,
        mode: Mode,
        tables: impl IntoIterator<Item = TableDelivery>,
    ) -> Vec<String> {
        let delivery = self.delivery(mode, tables).await;
        self.destination.deliver(delivery.clone()).await.unwrap();
        delivery.notices().all()
    }

    pub async fn refuse(
        &self,
        mode: Mode,
        tables: impl IntoIterator<Item = TableDelivery>,
    ) -> Error {
        self.destination.deliver(self.delivery(mode, tables).await).await.unwrap_err()
    }

    pub async fn all(&self, table: &str) -> Vec<String> {
        self.db.rows(&format!("select * from {table} order by 1")).await
    }

    pub async fn read_back(&self, table: &TableDelivery, mode: Mode) -> Vec<String> {
        let batches = self.destination.read_back(table, mode).await.unwrap().unwrap();
        sorted_lines(table.schema(), &batches.try_collect::<Vec<_>>().await.unwrap())
    }

    pub async fn assert_reads_back(&self, table: &TableDelivery) {
        let sent: Vec<_> = table.rows().stream().try_collect().await.unwrap();
        assert_eq!(self.read_back(table, Mode::Mirror).await, sorted_lines(table.schema(), &sent));
    }
}

fn sorted_lines(schema: &Schema, batches: &[RecordBatch]) -> Vec<String> {
    batches.iter().flat_map(|batch| lines(batch, schema)).sorted().collect()
}

#[track_caller]
pub fn assert_says(error: &Error, words: &str) {
    assert!(format!("{error:?}").contains(words), "`{words}` is not in: {error:?}");
}
