//! Tables written as `column=value` folders: what is written, kept, removed and refused.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures::TryStreamExt;
use tablecast_core::{
    Content, Delivery, Destination, Error, Mode, Result, Rows, TableDelivery, VersionId,
    async_trait,
};
use tablecast_files::{
    ByteStream, DestinationOptions, FileDestination, FileSource, Format, LocalFileDestination,
    PartitionBy, Storage,
    object_store::{ObjectStore, path::Path},
};

use crate::{
    folder::{Folder, assert_holds, mirror, read, table},
    object_stores::Bucket,
};

/// A table `t` of `k` and `n`, from rows such as `a1 b2`.
fn rows(text: &str) -> TableDelivery {
    let pairs = text.split_whitespace().map(|it| (Some(&it[..1]), Some(&it[1..])));
    let (keys, numbers): (Vec<_>, Vec<_>) = pairs.unzip();
    table("t", &[("k", "text", &keys), ("n", "int64", &numbers)])
}

fn by_k(folder: &Folder) -> LocalFileDestination {
    LocalFileDestination::new(folder.path("out")).partition_by(["k"])
}

fn added(text: &str, held: Option<VersionId>) -> Delivery {
    let table = rows(text);
    let content = Content::Added(table.rows().clone());
    Delivery::new(Mode::Append, [table.with_content(content).with_held(held)])
}

/// A bucket that counts its writes and removals, and fails all from some point on.
#[derive(Debug, Clone, Default)]
struct Watched {
    bucket: Bucket,
    changes: Arc<AtomicUsize>,
    dies_after: Option<usize>,
    ignores_case: bool,
}

impl Watched {
    fn by_k(&self) -> FileDestination {
        let mut destination = FileDestination::new(self.clone(), "out/");
        destination.options_mut().partition_by = Some(["k"].into());
        destination
    }

    fn dying_after(&self, changes: usize) -> Self {
        Self { bucket: self.bucket.clone(), dies_after: Some(changes), ..Self::default() }
    }

    fn change(&self) -> Result<()> {
        let before = self.changes.fetch_add(1, Relaxed);
        if self.dies_after.is_some_and(|it| before >= it) {
            Err(Error::data("killed"))
        } else {
            Ok(())
        }
    }

    /// Every row that a reader of the folder finds, as `rows` spells them.
    async fn rows(&self) -> String {
        let mut source = FileSource::new(self.bucket.clone(), "out/t");
        source.options_mut().folder_columns = true;
        let table = read(&source).await.unwrap();
        let pairs = table.column("k").into_iter().flatten().zip(table.column("n"));
        let mut rows: Vec<_> = pairs.map(|(k, n)| k + &n.unwrap()).collect();
        rows.sort();
        rows.join(" ")
    }
}

#[async_trait]
impl Storage for Watched {
    async fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        self.bucket.store().await
    }

    fn prefix(&self) -> String {
        self.bucket.prefix()
    }

    async fn ignores_case(&self) -> Result<bool> {
        Ok(self.ignores_case)
    }

    async fn write(&self, path: &Path, contents: ByteStream) -> Result<()> {
        self.change()?;
        self.bucket.write(path, contents).await
    }

    async fn remove(&self, path: &Path) -> Result<()> {
        self.change()?;
        self.bucket.remove(path).await
    }
}

#[tokio::test]
async fn a_mirror_writes_the_partitions_that_changed_and_removes_those_that_emptied() {
    let folder = Folder::new();
    let destination = by_k(&folder);
    let plan = async || destination.plan(Delivery::new(Mode::Mirror, [rows("a1")])).await.unwrap();
    assert!(plan().await[0].starts_with("create files in the folder"));
    mirror(&destination, &rows("a1 b2 a3 c4 d5")).await.unwrap();
    assert_eq!(folder.text("out/t/k=a/part-00000.csv"), "n\n1\n3\n");
    assert!(plan().await[0].ends_with("whose rows changed"));

    let delivery = Delivery::new(Mode::Mirror, [rows("a3 b2 a1 b4 d5 d5 d5")]);
    destination.deliver(delivery.clone()).await.unwrap();
    assert_eq!(folder.paths("out/t"), ["a", "b", "d"].map(|it| format!("k={it}/part-00000.csv")));
    assert_eq!(folder.text("out/t/k=a/part-00000.csv"), "n\n1\n3\n", "it kept its order");
    assert!(delivery.notices().all()[0].starts_with("wrote 2 of 3 partitions"));
    assert_eq!(delivery.skipped(), 2);
    assert_holds(&destination, &delivery.tables()[0], Mode::Mirror).await;

    destination.deliver(Delivery::new(Mode::Replace, [rows("a3 a1")])).await.unwrap();
    assert_eq!(folder.text("out/t/k=a/part-00000.csv"), "n\n3\n1\n");
}

#[tokio::test]
async fn a_file_that_is_lost_or_edited_is_written_again() {
    let (folder, table) = (Folder::new(), rows("a1 b2 c3"));
    mirror(&by_k(&folder), &table).await.unwrap();
    std::fs::remove_dir_all(folder.path("out/t/k=a")).unwrap();
    let _ = folder.file("out/t/k=b/part-00000.csv", "n\n22\n");
    let _ = folder.file("out/t/k=z/.tablecast-killed.tmp", "n\n");
    mirror(&by_k(&folder), &table).await.unwrap();
    assert_holds(&by_k(&folder), &table, Mode::Mirror).await;
    assert_eq!(folder.paths("out/t").len(), 3);
}

#[tokio::test]
async fn files_of_others_are_never_removed_or_replaced() {
    let folder = Folder::new();
    mirror(&by_k(&folder), &rows("a1 b2")).await.unwrap();
    let theirs = ["k=a/notes.txt", "k=a/part-00001.csv", "k=c/part-00000.csv"];
    theirs.iter().for_each(|path| drop(folder.file(&format!("out/t/{path}"), "theirs")));

    let error = mirror(&by_k(&folder), &rows("b2 c3")).await.unwrap_err();
    assert!(error.place().file.as_ref().unwrap().ends_with(theirs[2]), "{error}");
    let delivery = Delivery::new(Mode::Mirror, [rows("b3")]);
    by_k(&folder).deliver(delivery.clone()).await.unwrap();
    assert!(delivery.notices().all()[0].contains(theirs[1]));
    assert!(theirs.iter().all(|path| folder.text(&format!("out/t/{path}")) == "theirs"));
    assert_eq!(folder.paths("out/t").len(), 4);

    let _ = folder.file("out/t/.tablecast.manifest", "{");
    assert!(mirror(&by_k(&folder), &rows("b3")).await.unwrap_err().message().contains("damaged"));
}

#[tokio::test]
async fn other_columns_or_another_format_leave_nothing_of_the_old() {
    let folder = Folder::new();
    mirror(&by_k(&folder), &rows("a1 b2")).await.unwrap();
    let renamed = table("t", &[("k", "text", &[Some("a")]), ("m", "int64", &[Some("1")])]);
    mirror(&by_k(&folder), &renamed).await.unwrap();
    assert_eq!(folder.text("out/t/k=a/part-00000.csv"), "m\n1\n");

    let other = by_k(&folder).partition_by(["n"]).format(Format::Jsonl);
    assert_ne!(other.fingerprint().await.unwrap(), by_k(&folder).fingerprint().await.unwrap());
    mirror(&other, &rows("a1")).await.unwrap();
    assert_eq!(folder.paths("out/t"), ["n=1/part-00000.jsonl"]);

    mirror(&by_k(&folder), &rows("")).await.unwrap();
    assert_eq!(folder.paths("out/t"), ["part-00000.csv"]);
    assert_eq!(folder.text("out/t/part-00000.csv"), "k,n\n");
    mirror(&by_k(&folder), &rows("a1")).await.unwrap();
    assert_eq!(folder.paths("out/t"), ["k=a/part-00000.csv"]);
}

#[tokio::test]
async fn a_kill_at_any_point_is_mended_by_any_later_version() {
    let (first, second) = ("a1 a2 b3 c4", "a1 b3 b5 b6 d7");
    let small = |storage: &Watched| {
        let mut destination = storage.by_k();
        destination.options_mut().max_file_size = Some(4.into());
        destination
    };
    for next in [first, second, "a1 a2 e8", ""] {
        for changes in 0.. {
            let storage = Watched::default();
            mirror(&small(&storage), &rows(first)).await.unwrap();
            let killed = mirror(&small(&storage.dying_after(changes)), &rows(second)).await;
            mirror(&small(&storage), &rows(next)).await.unwrap();
            assert_eq!(storage.rows().await, next, "killed after {changes} changes");
            if killed.is_ok() {
                assert_eq!(changes, 9);
                break;
            }
        }
    }
}

#[tokio::test]
async fn an_append_that_is_killed_or_repeated_doubles_nothing() {
    let held = Some(VersionId::random());
    for changes in 0..4 {
        let storage = Watched::default();
        storage.by_k().deliver(added("a1 b2", None)).await.unwrap();
        let killed = storage.dying_after(changes).by_k().deliver(added("a3 c4 d5", held)).await;
        assert_eq!(killed.is_ok(), changes == 3);
        storage.by_k().deliver(added("a3 c4 e6", held)).await.unwrap();
        assert_eq!(storage.rows().await, "a1 a3 b2 c4 e6");
        assert_holds(&storage.by_k(), &rows("a1 a3 b2 c4 e6"), Mode::Append).await;

        let again = storage.by_k().deliver(added("a1", None)).await.unwrap_err();
        let mirrored = mirror(&storage.by_k(), &rows("a1")).await.unwrap_err();
        assert!(again.message().contains("double") && mirrored.message().contains("double"));
    }
}

#[tokio::test]
async fn an_append_does_not_start_beside_the_same_rows_in_another_form() {
    let [flat, mirrored, partitioned] = [(); 3].map(|()| Folder::new());
    LocalFileDestination::new(flat.path("out")).deliver(added("a1", None)).await.unwrap();
    mirror(&by_k(&mirrored), &rows("a1")).await.unwrap();
    by_k(&partitioned).deliver(added("a1", None)).await.unwrap();
    let unpartitioned = LocalFileDestination::new(partitioned.path("out"));
    for destination in [by_k(&flat), by_k(&mirrored), unpartitioned] {
        let error = destination.deliver(added("a1", None)).await.unwrap_err();
        assert!(error.message().contains("double"), "{error}");
    }
}

#[tokio::test]
async fn a_repeated_append_leaves_nothing_in_an_earlier_versions_folder() {
    let folder = Folder::new();
    let destination = LocalFileDestination::new(folder.path("{table}/v{version}.csv"));
    let destination = destination.partition_by(["k"]);
    for number in [1, 2] {
        let table = added("a1", None).tables()[0].clone();
        let table = table.clone().with_version(table.version(), number, table.time());
        destination.deliver(Delivery::new(Mode::Append, [table])).await.unwrap();
    }
    assert!(matches!(&folder.paths("t")[..], [one] if one.starts_with("v2/k=a/part-")));
}

#[tokio::test]
async fn ten_thousand_partitions_take_two_passes_and_a_change_writes_one() {
    let keys: Vec<_> = (0..10_000).map(|it| it.to_string()).collect();
    let keys: Vec<_> = keys.iter().map(|it| Some(it.as_str())).collect();
    let (storage, passes) = (Watched::default(), Arc::new(AtomicUsize::new(0)));
    let mut counts = Vec::new();
    for first in ["0", "1", "1"] {
        let numbers = [&[Some(first)], &keys[1..]].concat();
        let table = table("t", &[("k", "int64", &keys), ("n", "int64", &numbers)]);
        let (rows, counter) = (table.rows().clone(), Arc::clone(&passes));
        let rows = Rows::new(rows.count(), move || {
            counter.fetch_add(1, Relaxed);
            rows.stream()
        });
        let table = TableDelivery::new(table.table().clone(), table.schema().clone(), rows);
        mirror(&storage.by_k(), &table).await.unwrap();
        counts.push((passes.swap(0, Relaxed), storage.changes.swap(0, Relaxed)));
    }
    // The manifest is written before and after.
    assert_eq!(counts, [(2, 10_002), (2, 3), (1, 0)]);
}

#[tokio::test]
async fn a_list_is_for_every_table_and_a_map_for_those_that_it_names() {
    let folder = Folder::new();
    let both = || Delivery::new(Mode::Mirror, [rows("a1"), table("u", &[("n", "int64", &[])])]);
    let error = by_k(&folder).deliver(both()).await.unwrap_err();
    assert!(error.to_string().contains("main/u") && error.message().contains("no column `k`"));
    assert!(folder.names("").is_empty());

    let options = r#"{"partition_by": {"t": ["k"], "v": ["k"]}, "max_file_size": "1KB"}"#;
    let options: DestinationOptions = serde_json::from_str(options).unwrap();
    assert_eq!(options.max_file_size, Some(1000.into()));
    let delivery = both();
    let destination = by_k(&folder).partition_by(options.partition_by.unwrap());
    destination.deliver(delivery.clone()).await.unwrap();
    assert_eq!(folder.paths("out"), ["t/k=a/part-00000.csv", "u/part-00000.csv"]);
    assert!(delivery.notices().all()[0].contains("`v`"));
}

#[tokio::test]
async fn what_would_not_read_back_is_refused_before_any_write() {
    let long = "é".repeat(43);
    for (name, ty, value, cause) in [
        ("k", "text", "__HIVE_DEFAULT_PARTITION__", "as NULL"),
        ("k", "text", &long, "255 bytes"),
        ("k", "date", "+10000-01-01", "9999"),
        ("k", "date", "infinity", "9999"),
        ("k", "timestamp", "0000-01-01T00:00:00", "9999"),
        ("k", "float64", "1.5", "can't name folders"),
        ("_k", "text", "a", "this name"),
        ("a/b", "text", "a", "this name"),
        ("N", "text", "a", "for `n`"),
    ] {
        let folder = Folder::new();
        let table = table("t", &[(name, ty, &[None, Some(value)]), ("n", "int64", &[None; 2])]);
        let error = mirror(&by_k(&folder).partition_by([name]), &table).await.unwrap_err();
        assert!(error.message().contains(cause) && error.advice().is_some(), "{error}");
        assert_eq!((error.place().column.as_deref(), folder.names("").len()), (Some(name), 0));
    }
    let folder = Folder::new();
    for (columns, cause) in [
        (PartitionBy::Columns(Vec::new()), "names no column"),
        (["k", "k"].into(), "twice"),
        (["k", "n"].into(), "no column is left"),
    ] {
        let error = mirror(&by_k(&folder).partition_by(columns), &rows("a1")).await.unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    let error = mirror(&by_k(&folder).format(Format::Jsonl), &rows("71")).await.unwrap_err();
    assert!(error.message().contains("another type"), "{error}");
}

#[tokio::test]
async fn values_that_differ_by_case_need_a_file_system_that_tells_them_apart() {
    let storage = Watched { ignores_case: true, ..Watched::default() };
    let error = mirror(&storage.by_k(), &rows("a1 A2")).await.unwrap_err();
    assert!(error.message().starts_with("`k=A` and `k=a` would be one folder"), "{error}");
    assert!(storage.bucket.0.list(None).try_next().await.unwrap().is_none());

    storage.by_k().deliver(added("a1", None)).await.unwrap();
    assert!(storage.by_k().deliver(added("A2", Some(VersionId::random()))).await.is_err());
}
