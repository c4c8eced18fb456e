//! Finds the rows of a batch that break one rule.

use std::{collections::HashSet, sync::Arc};

use datafusion::{
    arrow::{
        array::{Array, ArrayRef, AsArray, RecordBatch, StringArray},
        row::{RowConverter, SortField},
    },
    physical_expr::PhysicalExpr,
};
use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Column, ColumnType, Error, Result, Schema, cast,
    internal::{Lookup, ROWS_PER_LOOKUP},
    store::RowSet,
};
use xxhash_rust::xxh3::xxh3_128;

use crate::sql;

/// A rule, bound to the columns of one run.
pub(crate) enum Probe {
    NotNull(Vec<usize>),
    /// The row's values are not yet among these.
    Unique(Keys),
    /// The row's values are among these.
    Among(Keys),
    Condition(Arc<dyn PhysicalExpr>),
}

impl Probe {
    /// Fetches what it must know of stored rows to judge a batch.
    pub(super) async fn prepare(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Unique(keys) | Self::Among(keys) => keys.fetch_for(batch).await,
            Self::NotNull(_) | Self::Condition(_) => Ok(()),
        }
    }

    /// Has it read the stored rows at once, since it is to judge about as many.
    pub fn forgo_lookups(&mut self) {
        if let Self::Unique(keys) | Self::Among(keys) = self {
            keys.stored.iter_mut().for_each(|stored| stored.allowance = 0);
        }
    }

    /// Those of `rows` that fail.
    pub(super) fn failing(&mut self, batch: &RecordBatch, rows: &[usize]) -> Result<Vec<usize>> {
        let mut rows = rows.to_vec();
        match self {
            Self::NotNull(columns) => {
                rows.retain(|&row| columns.iter().any(|&at| batch.column(at).is_null(row)));
            }
            Self::Unique(keys) => {
                let hashes = keys.of(batch)?;
                rows.retain(|&row| hashes[row].is_some_and(|hash| !keys.known.insert(hash)));
            }
            Self::Among(keys) => {
                let hashes = keys.of(batch)?;
                rows.retain(|&row| hashes[row].is_some_and(|hash| !keys.known.contains(&hash)));
            }
            Self::Condition(condition) => {
                let values = condition.evaluate(batch).map_err(sql::failure)?;
                let values = values.into_array(batch.num_rows())?;
                let values = values
                    .as_boolean_opt()
                    .ok_or_else(|| Error::config("the condition isn't true or false"))?;
                rows.retain(|&row| values.is_valid(row) && !values.value(row));
            }
        }
        Ok(rows)
    }

    /// The columns whose values say why a row failed.
    pub(super) fn columns(&self) -> &[usize] {
        match self {
            Self::Unique(keys) | Self::Among(keys) => &keys.columns,
            Self::NotNull(_) | Self::Condition(_) => &[],
        }
    }
}

/// A set of values of some columns, each known by a 128-bit hash. Values that their type finds
/// equal are one, however they are spelled.
pub(crate) struct Keys {
    columns: Vec<usize>,
    /// Each column's own type, and the column as which it is compared.
    types: Vec<(ColumnType, Column)>,
    known: HashSet<u128>,
    /// Rows whose values are in the set too, and aren't all `known` yet.
    stored: Option<Box<Stored>>,
}

struct Stored {
    rows: RowSet,
    keys: Keys,
    /// How many more values may be looked up before it costs less to read them all.
    allowance: u64,
}

impl Keys {
    /// No values yet, of these columns.
    pub fn new(schema: &Schema, names: &[String]) -> Result<Self> {
        let columns: Vec<_> = names.iter().map(|name| schema.require(name)).try_collect()?;
        let own = columns.iter().map(|&at| &schema.columns()[at]);
        let types = own.map(|column| (column.ty().clone(), column.clone())).collect();
        Ok(Self { columns, types, known: HashSet::new(), stored: None })
    }

    /// The values that stored rows have in these columns.
    pub fn with_rows(mut self, rows: &RowSet, names: &[String]) -> Result<Self> {
        let mut theirs = Self::new(rows.schema(), names)?;
        for (ours, theirs) in self.types.iter_mut().zip(&mut theirs.types) {
            let common = ours.0.widest(&theirs.0).unwrap_or(ColumnType::Text);
            for (_, column) in [ours, theirs].into_iter().filter(|(own, _)| *own != common) {
                *column = Column::new(column.name(), common.clone());
            }
        }
        // A lookup goes by the stored columns' own types and rules.
        let is_plain = |(own, compared): &(ColumnType, Column)| own == compared.ty();
        let is_alike = self.types.iter().zip(&theirs.types).all(|(ours, theirs)| {
            is_plain(theirs) && ours.1.has_many_spellings() == theirs.1.has_many_spellings()
        });
        let allowance = if is_alike { rows.count() / ROWS_PER_LOOKUP } else { 0 };
        self.stored = Some(Stored { rows: rows.clone(), keys: theirs, allowance }.into());
        Ok(self)
    }

    /// Comes to know at least those of the stored values that a batch has.
    async fn fetch_for(&mut self, batch: &RecordBatch) -> Result<()> {
        let Some(mut stored) = self.stored.take_if(|_| batch.num_rows() > 0) else { return Ok(()) };
        let (columns, left) =
            (&stored.keys.columns, stored.allowance.checked_sub(batch.num_rows() as u64));
        let mut rows = stored.rows.clone();
        if left.is_some() {
            let values = self.columns.iter().zip(&self.types);
            let values = values.map(|(&at, (from, to))| cast(batch.column(at), from, to.ty()));
            let mut lookup = Lookup::new(rows.schema(), columns);
            lookup.add(&RecordBatch::try_new(
                rows.schema().select(columns).arrow(),
                values.try_collect()?,
            )?)?;
            rows = lookup.find(&rows).await?;
        }
        let mut batches = rows.scan(columns.clone());
        while let Some(batch) = batches.try_next().await? {
            self.known.extend(stored.keys.hash(batch.columns())?.into_iter().flatten());
        }
        if let Some(left) = left {
            stored.allowance = left;
            self.stored = Some(stored);
        }
        Ok(())
    }

    /// These values of its one column. One that the column can't hold matches no row.
    pub fn with_texts(mut self, texts: &[String]) -> Result<Self> {
        for text in texts {
            let text: ArrayRef = Arc::new(StringArray::from(vec![text.as_str()]));
            if let Ok(value) = cast(&text, &ColumnType::Text, &self.types[0].0) {
                self.known.extend(self.hash(&[value])?.into_iter().flatten());
            }
        }
        Ok(self)
    }

    fn of(&self, batch: &RecordBatch) -> Result<Vec<Option<u128>>> {
        self.hash(batch.project(&self.columns)?.columns())
    }

    /// `None` stands for a row with a NULL.
    fn hash(&self, arrays: &[ArrayRef]) -> Result<Vec<Option<u128>>> {
        let arrays = arrays.iter().zip(&self.types);
        let arrays = arrays.map(|(it, (from, to))| to.comparable(&cast(it, from, to.ty())?));
        let arrays: Vec<_> = arrays.try_collect()?;
        let fields = arrays.iter().map(|array| SortField::new(array.data_type().clone()));
        let rows = RowConverter::new(fields.collect())?.convert_columns(&arrays)?;
        let is_whole = |row| arrays.iter().all(|array| array.is_valid(row));
        Ok((0..rows.num_rows())
            .map(|at| is_whole(at).then(|| xxh3_128(rows.row(at).data())))
            .collect())
    }
}
