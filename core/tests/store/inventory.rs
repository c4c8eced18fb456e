//! Copying a store, and checking its files.

use std::fs;

use tablecast_core::{internal::Flaw, store::Store};

use crate::{
    fixture::{current, data_files, new_store, on_disk, replace, sweep},
    model::{Gc, play},
};

#[tokio::test]
async fn a_history_goes_on_after_a_copy_to_sqlite_and_back() {
    let (store, between, back) =
        (new_store().await, Store::in_memory().await.unwrap(), new_store().await);
    let histories = play(&store, 7, 12, Gc::Sometimes).await;
    let copied = store.copy_to(&between).await.unwrap();
    assert_eq!(between.copy_to(&back).await.unwrap(), copied);
    assert_eq!(back.check().await.unwrap(), (copied, Vec::new()));
    assert_eq!(back.all_progress().await.unwrap(), store.all_progress().await.unwrap());
    assert_eq!(sweep(&back).await, 0);
    for history in histories {
        let mut history = history.moved_to(&back);
        for _ in 0..4 {
            history.step(Gc::Sometimes).await;
        }
        history.check().await;
    }
}

#[tokio::test]
async fn a_store_in_use_is_not_copied_over() {
    let (from, to) = (new_store().await, new_store().await);
    replace(&to, "t", &["1"]).await;
    assert!(from.copy_to(&to).await.unwrap_err().message().contains("already in use"));
    assert_eq!(current(&to, "t").await, ["1"]);
}

#[tokio::test]
async fn a_lost_cut_or_garbled_file_is_found_and_stops_a_copy() {
    let (folder, store) = on_disk().await;
    for table in ["a", "b", "c", "d"] {
        replace(&store, table, &["1"]).await;
    }
    let mut files = data_files(folder.path());
    files.sort();
    fs::remove_file(&files[0]).unwrap();
    fs::write(&files[1], "PAR1").unwrap();
    let mut garbled = fs::read(&files[2]).unwrap();
    garbled[4..24].fill(0xff);
    fs::write(&files[2], garbled).unwrap();

    let (checked, damage) = store.check().await.unwrap();
    assert_eq!((checked.files, damage.len()), (4, 3));
    assert_eq!(damage[0].flaw, Flaw::Missing);
    assert!(damage[1].flaw.to_string().contains("it has 4 bytes"));
    assert!(damage[2].flaw.to_string().contains("can't be read"));
    assert!(damage.iter().zip(&files).all(|(damage, file)| file.ends_with(&damage.file)));

    let copy = new_store().await;
    assert!(store.copy_to(&copy).await.unwrap_err().place().file.is_some());
    assert_eq!(copy.view().await.unwrap().heads().count(), 0);
}

#[tokio::test]
async fn a_copy_that_failed_is_no_backup_until_it_is_made_again() {
    let ((folder, store), copy) = (on_disk().await, new_store().await);
    replace(&store, "t", &["1"]).await;
    let file = data_files(folder.path()).remove(0);
    let bytes = fs::read(&file).unwrap();
    fs::remove_file(&file).unwrap();
    store.copy_to(&copy).await.unwrap_err();

    let restored = copy.copy_to(&new_store().await).await;
    for error in [copy.check().await.unwrap_err(), restored.unwrap_err()] {
        assert!(error.message().contains("a copy to it has not finished"), "{error}");
    }
    fs::write(&file, bytes).unwrap();
    let copied = store.copy_to(&copy).await.unwrap();
    assert_eq!(copy.check().await.unwrap(), (copied, Vec::new()));
}
