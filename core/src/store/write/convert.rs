//! Tries a table's stored values in a column's new type, where that holds most but not all values of
//! the old one. If they fit, their files stay as they are, and are converted as they are read.

use std::sync::Arc;

use futures::TryStreamExt;

use crate::{
    Column, Error, ErrorKind, Result, Schema,
    store::{
        catalog::Version,
        files::{DataFile, Folder, RowSet},
        table::Layout,
    },
};

/// What a table's stored rows are to a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stored {
    Replaced,
    Kept,
    /// They are kept, and the columns are declared, so no other type will do.
    KeptAsDeclared,
}

/// The layout that follows that of `head`, with the columns of `schema` as far as its rows allow.
pub(super) async fn layout(
    schema: Schema,
    head: &Version,
    (folder, files): (&Folder, &[Arc<DataFile>]),
    stored: Stored,
) -> Result<Layout> {
    let (mut columns, mut converted) = (schema.columns().to_vec(), Vec::new());
    for (index, column) in columns.iter_mut().enumerate() {
        let Some(was) = head.schema().column(column.name()).map(Column::ty) else { continue };
        if was.widens_to(column.ty()) || !was.may_convert_to(column.ty()) {
            continue;
        }
        let trial = Layout::converting(schema.clone(), Some(&head.layout), &[index]);
        let values = RowSet::new(folder.clone(), trial.into(), files).scan(vec![index]);
        let misfit = match values.try_for_each(async |_| Ok(())).await {
            Err(error) if error.kind() == ErrorKind::Data => error,
            tried => {
                tried?;
                converted.push(index);
                continue;
            }
        };
        match (stored, was.widest(column.ty())) {
            (Stored::Replaced, _) => {}
            (Stored::Kept, Some(wider)) => {
                *column = Column::new(column.name(), wider).with_nullable(column.nullable());
            }
            _ => {
                return Err(Error::data(format!("in the stored rows, {}", misfit.message()))
                    .column(column.name())
                    .hint("load it all again with `run --full`"));
            }
        }
    }
    let schema = Schema::new(columns)?.with_key(schema.key())?;
    Ok(Layout::converting(schema, Some(&head.layout), &converted))
}
