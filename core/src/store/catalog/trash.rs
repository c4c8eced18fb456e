//! The files that the lake has let go of. They wait here until no running work can be reading them.

use object_store::path::Path as Key;

use super::{Connection, Statement, sql};
use crate::{Result, store::files::Folder};

/// Deletes the other rows about the data file `$1`.
const DATA_FILE_ROWS: &[&str] = &[
    "DELETE FROM tablecast_data_file WHERE data_file_id = $1",
    "DELETE FROM ducklake_file_column_stats WHERE data_file_id = $1",
    "DELETE FROM tablecast_deleted_rows WHERE data_file_id = $1",
];

/// The same, for a delete file.
const DELETE_FILE_ROWS: &[&str] = &["DELETE FROM tablecast_delete_file WHERE delete_file_id = $1"];

/// Puts files of a folder in the trash.
pub(in crate::store) async fn add(
    catalog: &mut Connection,
    folder: &Folder,
    names: Vec<String>,
) -> Result<()> {
    let now = catalog.now().await?;
    for name in names {
        let key = folder.key(&name).to_string();
        sql!("INSERT INTO tablecast_trash VALUES ($1, $2)", key, now).run(catalog).await?;
    }
    Ok(())
}

/// Moves the files that no version of a table lists any more from the lake to the trash.
pub(in crate::store) async fn add_unlisted(
    catalog: &mut Connection,
    table_id: i64,
    folder: &Folder,
) -> Result<()> {
    macro_rules! unlisted {
        ($lake:literal, $id:literal) => {
            concat!(
                "DELETE FROM ",
                $lake,
                " AS f WHERE table_id = $1 AND end_snapshot IS NOT NULL
                 AND NOT EXISTS (SELECT 1 FROM tablecast_version WHERE table_id = $1
                     AND snapshot_id >= f.begin_snapshot AND snapshot_id < f.end_snapshot)
                 RETURNING ",
                $id,
                ", path"
            )
        };
    }
    let data = sql!(unlisted!("ducklake_data_file", "data_file_id"), table_id);
    let deletes = sql!(unlisted!("ducklake_delete_file", "delete_file_id"), table_id);
    let mut names = unlist(catalog, data, DATA_FILE_ROWS).await?;
    names.extend(unlist(catalog, deletes, DELETE_FILE_ROWS).await?);
    add(catalog, folder, names).await
}

/// Moves all the delete files of one data file from the lake to the trash.
pub(super) async fn add_delete_files(
    catalog: &mut Connection,
    data_file_id: i64,
    folder: &Folder,
) -> Result<()> {
    let removal = sql!(
        "DELETE FROM ducklake_delete_file WHERE data_file_id = $1 RETURNING delete_file_id, path",
        data_file_id
    );
    let names = unlist(catalog, removal, DELETE_FILE_ROWS).await?;
    add(catalog, folder, names).await
}

/// Runs a removal that returns the ids and names of files, and then each of `rest` for each id.
async fn unlist(
    catalog: &mut Connection,
    removal: Statement,
    rest: &'static [&'static str],
) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (id, name) in removal.all::<(i64, String)>(catalog).await? {
        for &statement in rest {
            sql!(statement, id).run(catalog).await?;
        }
        names.push(name);
    }
    Ok(names)
}

/// Takes out what was put in before a time, and returns the files that can now be deleted.
pub(in crate::store) async fn take(catalog: &mut Connection, before: i64) -> Result<Vec<Key>> {
    // A rollback lists a file twice, and it goes when its last listing has been trash for long.
    let query =
        sql!("SELECT path FROM tablecast_trash GROUP BY path HAVING max(since) < $1", before);
    let mut keys = Vec::new();
    for (path,) in query.all::<(String,)>(catalog).await? {
        let key = Key::from(path);
        let listed = sql!(
            "SELECT 1 FROM ducklake_data_file WHERE path = $1
             UNION ALL SELECT 1 FROM ducklake_delete_file WHERE path = $1",
            key.filename(),
        );
        if listed.first::<(i64,)>(catalog).await?.is_none() {
            keys.push(key);
        }
    }
    sql!("DELETE FROM tablecast_trash WHERE since < $1", before).run(catalog).await?;
    Ok(keys)
}
