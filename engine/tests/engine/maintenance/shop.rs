//! Small tables of every kind, and random changes to them.

use std::sync::{Arc, Mutex};

use rand::{Rng, seq::IndexedRandom};
use tablecast_core::{
    Column, ColumnType, Extent, ReadRequest, Result, Schema, Source, TableRead,
    arrow::array::{ArrayRef, RecordBatch, StringArray},
    async_trait, cast,
    store::{Kind, TableOptions},
};
use tablecast_engine::{Collection, Publisher};

use crate::fixture::main_collection;

/// Two keyed tables, one that is appended to, a ring, and one with no key that has duplicates.
pub const TABLES: [&str; 5] = ["a", "b", "log", "ring", "bag"];

/// The values of each column after `id`. The floats add up exactly, in any order.
const VALUES: [&[&str]; 6] = [
    &["0", "1", "2", "3", "4", "5"],
    &["x", "y", "z", "x:y", ""],
    &["0", "1.50", "-1.50", "2", "7.25", "99.99"],
    &["0", "1.5", "1.50", "-1.500", "2", "0.001", "123456789012345678901234567890123456789012"],
    &["0", "0.25", "-0.25", "3", "1024.5"],
    &["new"],
];

type Row = Vec<Option<String>>;

#[derive(Clone, Default)]
pub struct Shop(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    tables: [Vec<Row>; 5],
    last_id: u64,
    has_extra_column: bool,
}

impl Shop {
    pub fn collection(&self) -> Collection {
        let keyed = TableOptions::new().key(["id"]);
        main_collection()
            .add(Publisher::new(self.clone()).name("load").tables(TABLES))
            .table("a", keyed.clone())
            .table("b", keyed)
            .table("log", TableOptions::new().kind(Kind::Append))
            .table("ring", TableOptions::new().ring(8))
    }

    pub fn add_or_drop_column(&self) {
        self.0.lock().unwrap().has_extra_column ^= true;
    }

    /// Makes so many changes, each to any table.
    pub fn change(&self, changes: usize, random: &mut impl Rng) {
        let shop = &mut *self.0.lock().unwrap();
        for _ in 0..changes {
            let place = *[0, 0, 0, 1, 1, 1, 2, 3, 4].choose(random).unwrap();
            let rows = &mut shop.tables[place];
            shop.last_id += 1;
            let id = Some(if TABLES[place] == "bag" { 0 } else { shop.last_id }.to_string());
            let is_added_to = matches!(TABLES[place], "log" | "ring");
            if is_added_to || random.random_range(0..30) >= rows.len() + 10 || rows.is_empty() {
                let values = (0..VALUES.len()).map(|column| value(column, random));
                let row: Row = std::iter::once(id).chain(values).collect();
                let copies = if TABLES[place] == "bag" { random.random_range(1..3) } else { 1 };
                rows.extend(vec![row; copies]);
                continue;
            }
            let (row, column) = (random.random_range(0..rows.len()), random.random_range(0..5));
            match random.random_range(0..40) {
                0 => rows.clear(),
                1..8 => drop(rows.remove(row)),
                8..12 => rows[row][0] = id,
                _ => rows[row][column + 1] = value(column, random),
            }
        }
    }
}

fn value(column: usize, random: &mut impl Rng) -> Option<String> {
    random.random_ratio(5, 6).then(|| VALUES[column].choose(random).unwrap().to_string())
}

#[async_trait]
impl Source for Shop {
    async fn read(&self, _: ReadRequest) -> Result<Vec<TableRead>> {
        let shop = &mut *self.0.lock().unwrap();
        let mut reads = Vec::new();
        for (name, rows) in TABLES.into_iter().zip(&mut shop.tables) {
            let key = if name == "a" { "int32" } else { "int64" };
            let types = ["int64", key, "text", "decimal(10,2)", "decimal", "float64", "text"];
            let columns = ["id", "k", "g", "v", "w", "f", "extra"].into_iter().zip(types);
            let columns = columns.take(6 + usize::from(shop.has_extra_column));
            let column = |(name, ty): (_, &str)| Column::new(name, ty.parse().unwrap());
            let schema = Schema::new(columns.map(column).map(|it| it.with_nullable(true)))?;
            let array = |(at, column): (usize, &Column)| {
                let texts = StringArray::from_iter(rows.iter().map(|row| row[at].as_deref()));
                cast(&(Arc::new(texts) as ArrayRef), &ColumnType::Text, column.ty())
            };
            let arrays = schema.columns().iter().enumerate().map(array).collect::<Result<_>>()?;
            let batch = RecordBatch::try_new(schema.arrow(), arrays)?;
            let mut read =
                TableRead::new(name, schema).with_rows(futures::stream::iter([Ok(batch)]));
            if matches!(name, "log" | "ring") {
                rows.clear();
                read = read.with_extent(Extent::Additions);
            }
            reads.push(read);
        }
        Ok(reads)
    }
}
