//! Takes a column out of every kept version of a table, as if it had never been stored.
//!
//! Each file that has the column is written again, with the same rows in the same places. So ids,
//! deletes and versions stay as they are, and no consumer sees a change. One transaction then points
//! the catalog at the new files, and gives the layouts new ids, since processes remember the old.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::{
    Error, Result,
    name::column_hint,
    store::{
        Store,
        catalog::{Connection, Snapshot, Version, sql, trash},
        files::{Object, SyncDepth},
        read::View,
        table::Layout,
    },
};

/// Purges a column, and returns how many files it wrote again. The old ones go to the trash. The
/// caller holds the table's producer.
pub async fn purge(view: &View, head: &Version, column: &str) -> Result<usize> {
    let (store, folder) = (&view.store, view.store.files.of(&head.table));
    let layouts = layouts_without(store, head, column).await?;
    let ids: BTreeSet<_> = layouts.iter().flat_map(|it| &it.field_ids).copied().collect();
    let query = sql!(
        "SELECT DISTINCT path, file_size_bytes, footer_size, checksum, record_count
         FROM ducklake_data_file JOIN tablecast_data_file USING (data_file_id) WHERE table_id = $1",
        head.table_id
    );
    let files: Vec<(String, u64, u64, Option<i64>, u64)> =
        query.all(&mut store.catalog.read().await?).await?;
    let mut rewritten = Vec::new();
    for (name, bytes, footer, checksum, rows) in files {
        let old = Object { name, bytes, footer, checksum };
        let new = folder.write_without((&old, rows), &ids).await?;
        rewritten.extend(new.map(|new| (old.name, new.object)));
    }
    folder.sync(rewritten.iter().map(|it| it.1.name.clone()).collect(), SyncDepth::Files).await?;

    let mut catalog = store.catalog.write().await?;
    store.locks.fence(&mut catalog, &head.producer.to_string(), &[&view.pin]).await?;
    for (old, new) in &rewritten {
        repoint(&mut catalog, head.table_id, old, new).await?;
    }
    trash::add(&mut catalog, &folder, rewritten.iter().map(|it| it.0.clone()).collect()).await?;
    for Narrowed { id, layout, field_ids } in layouts {
        let mut snapshot = Snapshot::begin(&mut catalog, store.clock.now()).await?;
        snapshot.forget_columns(&mut catalog, head.table_id, field_ids).await?;
        let (table, json) = (head.table_id, serde_json::to_string(&layout)?);
        let statements = [
            sql!(
                "UPDATE tablecast_layout SET layout_id = $3, layout = $4
                 WHERE table_id = $1 AND layout_id = $2",
                table,
                id,
                snapshot.id,
                json
            ),
            sql!(
                "UPDATE tablecast_version SET layout_id = $3 WHERE table_id = $1 AND layout_id = $2",
                table,
                id,
                snapshot.id
            ),
        ];
        for statement in statements {
            statement.run(&mut catalog).await?;
        }
        snapshot.finish(&mut catalog).await?;
    }
    catalog.commit().await?;
    Ok(rewritten.len())
}

impl Store {
    /// Wipes from the catalog's own file what has been deleted from it.
    #[doc(hidden)]
    pub async fn scrub(&self) -> Result<()> {
        self.catalog.scrub().await
    }
}

/// A layout that has lost the column.
struct Narrowed {
    id: i64,
    layout: Layout,
    /// Those that the column and its fields had.
    field_ids: Vec<i32>,
}

/// Every layout that has the column, without it. One that an earlier purge has left needs no more.
async fn layouts_without(store: &Store, head: &Version, column: &str) -> Result<Vec<Narrowed>> {
    let query = sql!(
        "SELECT layout_id, layout FROM tablecast_layout WHERE table_id = $1 ORDER BY layout_id",
        head.table_id
    );
    let rows: Vec<(i64, String)> = query.all(&mut store.catalog.read().await?).await?;
    let (mut narrowed, mut names) = (Vec::new(), BTreeSet::new());
    for (id, json) in rows {
        let old: Layout = serde_json::from_str(&json)?;
        names.extend(old.schema.columns().iter().map(|it| it.name().to_owned()));
        names.extend(old.purged.clone());
        let Some(index) = old.schema.index_of(column) else { continue };
        if old.schema.key_indices().contains(&index) || old.ids.len() == 1 {
            return Err(Error::config("a version has it in its key, or has no other column")
                .column(column)
                .hint(format!(
                    "remove the whole table with `drop {}`, and then `gc`",
                    head.table
                )));
        }
        let layout = old.without(index)?;
        let left = layout.lake_columns().into_iter().map(|it| it.id).collect_vec();
        let field_ids = old.lake_columns().into_iter().map(|it| it.id);
        narrowed.push(Narrowed {
            id,
            field_ids: field_ids.filter(|it| !left.contains(it)).collect(),
            layout,
        });
    }
    if !names.contains(column) {
        let error = Error::config(format!("no version has a column `{column}`"));
        return Err(error.hint(column_hint(column, names.iter().map(String::as_str))));
    }
    Ok(narrowed)
}

/// Has every listing of a file name another, which has the same rows.
async fn repoint(catalog: &mut Connection, table_id: i64, old: &str, new: &Object) -> Result<()> {
    let listings = sql!(
        "UPDATE ducklake_data_file SET path = $3, file_size_bytes = $4, footer_size = $5
         WHERE table_id = $1 AND path = $2 RETURNING data_file_id",
        table_id,
        old,
        &new.name,
        new.bytes.cast_signed(),
        new.footer.cast_signed(),
    );
    for (id,) in listings.all::<(i64,)>(catalog).await? {
        sql!(
            "UPDATE tablecast_data_file SET checksum = $2 WHERE data_file_id = $1",
            id,
            new.checksum
        )
        .run(catalog)
        .await?;
    }
    Ok(())
}
