//! What a read with deletes comes to: the keys that it touches, and the last row of each that stays.
//!
//! Checks and queries see only those rows. So they needn't mind the order of changes, and a value
//! that a row had only for a moment fails nothing.

use datafusion::arrow::array::RecordBatch;
use futures::{SinkExt, StreamExt, TryStreamExt, channel::mpsc};
use tablecast_core::{
    Batches, Extent, Part, Piece, Result, Schema, State, TableRead,
    internal::{Draft, Staged, TableWriter, View},
    store::RowSet,
};

/// A read, set aside in the store. One with no deletes, or no key, is kept as it came.
pub(in crate::job) struct NetRead {
    name: String,
    extent: Extent,
    key: Vec<String>,
    rows: Staged,
    touched: Option<Draft>,
}

impl NetRead {
    pub async fn of(view: &View, read: TableRead) -> Result<Self> {
        let (name, extent) = (read.name().to_owned(), read.extent());
        let key = read.schema().map(|it| it.key().to_vec()).unwrap_or_default();
        let plain = TableWriter::scratch(view);
        let Some(schema) = read.schema().filter(|_| extent.has_deletes() && !key.is_empty()) else {
            return Ok(Self { name, extent, key, rows: plain.write(read).await?, touched: None });
        };
        let (places, (sender, receiver)) = (schema.key_indices(), mpsc::channel(1));
        let keys = TableRead::new(&name, schema.select(&places)).with_rows(receiver.map(Ok));
        let read = read.map_pieces(move |pieces| {
            let (sender, places) = (sender.clone(), places.clone());
            pieces.and_then(move |piece| send_keys(piece, places.clone(), sender.clone()))
        });
        let merging = TableWriter::scratch_merge(view);
        let (rows, touched) = futures::try_join!(merging.write(read), plain.write(keys))?;
        Ok(Self { name, extent, key, rows, touched: touched.draft })
    }

    /// The source's name for the table.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn key(&self) -> &[String] {
        &self.key
    }

    pub fn state(&self) -> Option<&State> {
        self.rows.state.as_ref()
    }

    pub fn rows_read(&self) -> u64 {
        self.rows.rows
    }

    /// The rows that stay, or `None` if nothing is new.
    pub fn rows(&self) -> Option<RowSet> {
        self.rows.draft.as_ref().map(Draft::rows)
    }

    /// A read that deletes every touched key, under the names in `schema`, and then gives `rows`.
    pub fn as_read(&self, schema: Schema, rows: Batches) -> TableRead {
        let key = schema.select(&schema.key_indices()).arrow();
        let renamed = move |keys: Result<RecordBatch>| {
            Ok(Piece::Deletes(RecordBatch::try_new(key.clone(), keys?.columns().to_vec())?))
        };
        let deletes = self.touched.as_ref().map(|it| Part::new(it.rows().stream().map(renamed)));
        let read = TableRead::new(&self.name, schema).with_extent(self.extent);
        let read = deletes.into_iter().fold(read, TableRead::with_part).with_rows(rows);
        self.state().cloned().into_iter().fold(read, TableRead::with_state)
    }

    pub async fn discard(self) {
        for draft in self.rows.draft.into_iter().chain(self.touched) {
            draft.discard().await;
        }
    }
}

async fn send_keys(
    piece: Piece,
    key: Vec<usize>,
    mut to: mpsc::Sender<RecordBatch>,
) -> Result<Piece> {
    match &piece {
        Piece::Rows(rows) => to.send(rows.project(&key)?).await?,
        Piece::Deletes(keys) => to.send(keys.clone()).await?,
        _ => {}
    }
    Ok(piece)
}
