//! A file that has changed by a single bit is never read as rows.

use std::fs;

use futures::TryStreamExt;
use itertools::Itertools;
use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::{
    fixture::{data_files, on_disk},
    model::large::Keys,
};

#[tokio::test]
async fn a_flipped_bit_is_an_error_that_names_the_file() {
    let mut rng = StdRng::seed_from_u64(1);
    for (rows, flips) in [(3, 300), (6000, 60)] {
        let (folder, store) = on_disk().await;
        let version =
            Keys::Text.merge(&store, &(0..rows).map(|it| (it, it)).collect_vec(), &[]).await;
        let rows = store.view().await.unwrap().rows(&version.unwrap()).await.unwrap();
        let file = data_files(folder.path()).remove(0);
        let (sound, all) =
            (fs::read(&file).unwrap(), async || rows.stream().try_collect::<Vec<_>>().await);
        let (right, mut refused) = (all().await.unwrap(), 0);
        for _ in 0..flips {
            let mut bytes = sound.clone();
            bytes[rng.random_range(0..sound.len())] ^= 1 << rng.random_range(0..8);
            fs::write(&file, bytes).unwrap();
            match all().await {
                // A whole scan needs no page index.
                Ok(read) => assert_eq!(read, right),
                Err(error) => {
                    assert!(file.ends_with(error.place().file.as_ref().unwrap()), "{error}");
                    assert!(error.message().contains("checksum"), "{error}");
                    refused += 1;
                }
            }
            assert_eq!(store.check().await.unwrap().1.len(), 1);
        }
        assert!(refused > flips / 2);
    }
}

#[tokio::test]
async fn a_damaged_delete_file_is_found() {
    let (folder, store) = on_disk().await;
    Keys::InOrder.merge(&store, &(0..500).map(|it| (it, it)).collect_vec(), &[]).await;
    Keys::InOrder.merge(&store, &[], &(0..200).collect_vec()).await;
    let is_deletes = |it: &std::path::PathBuf| it.to_str().unwrap().ends_with("-delete.parquet");
    let file = data_files(folder.path()).into_iter().find(is_deletes).unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes[20] ^= 1;
    fs::write(&file, bytes).unwrap();
    let (_, damage) = store.check().await.unwrap();
    assert!(file.ends_with(&damage[0].file));
}
