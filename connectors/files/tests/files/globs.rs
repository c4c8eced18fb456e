//! Many files as one table, and reading each once.

use std::time::SystemTime;

use tablecast_core::{Address, Connector, ErrorKind, Extent, ReadRequest, Source, TableRequest};
use tablecast_files::{Format, LocalFileDestination, LocalFileSource, SourceOptions};

use crate::folder::{Folder, after, assert_refused, mirror, read, read_with, table};

#[tokio::test]
async fn files_are_joined_by_column_name() {
    let folder = Folder::new();
    for (name, contents) in [
        ("in/0.csv", "a,b\n"),
        ("in/1.csv", "a,b\n1,x\n"),
        ("in/2.csv", "b,a,c\ny,2.5,true\n"),
        ("in/3.csv", ""),
        ("in/.draft.csv", "z\n1\n"),
        ("in/notes.txt", "z\n1\n"),
    ] {
        let _ = folder.file(name, contents);
    }
    for path in ["in/*.csv", "in", "in/", "in/**/[0-9].csv"] {
        let table = read(&folder.source(path)).await.unwrap();
        assert_eq!(table.name, "in");
        assert_eq!(
            table.json(),
            [r#"{"a":1.0,"b":"x","c":null}"#, r#"{"a":2.5,"b":"y","c":true}"#]
        );
    }
}

#[tokio::test]
async fn parquet_files_widen_or_are_refused() {
    let folder = Folder::new();
    for (name, ty, values) in
        [("1", "int16", &[Some("1")][..]), ("2", "int64", &[Some("2")]), ("3", "text", &[])]
    {
        let destination = LocalFileDestination::new(folder.path(&format!("{name}.parquet")));
        mirror(&destination, &table("t", &[("a", ty, values)])).await.unwrap();
    }
    let joined = read(&folder.source("*.parquet")).await.unwrap();
    assert_eq!(joined.types(), "a int64");
    assert_eq!(joined.json(), [r#"{"a":1}"#, r#"{"a":2}"#]);

    let destination = LocalFileDestination::new(folder.path("4.parquet"));
    mirror(&destination, &table("t", &[("a", "text", &[Some("x")])])).await.unwrap();
    let error = read(&folder.source("*.parquet")).await.unwrap_err();
    assert_eq!(error.message(), "the column is int64 in one file and text in another");
    let error = read(&folder.file("bad.parquet", "a,b\n1,2\n3,4\n")).await.unwrap_err();
    assert_eq!(error.message(), "the file doesn't end as Parquet does");
}

#[tokio::test]
async fn nothing_to_read_is_an_error_on_a_first_run() {
    let folder = Folder::new();
    for path in ["*.csv", "missing.csv", "missing/*.csv", "missing/", "missing"] {
        let error = read(&folder.source(path).incremental(true)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains(path), "{error}");
    }
}

#[tokio::test]
async fn each_file_is_read_once_and_again_if_it_is_corrected() {
    let folder = Folder::new();
    let source = folder.source("*.csv").incremental(true);
    let _ = folder.file("b.csv", "n,note\n1,x\n");
    let extent = source.read(ReadRequest::default()).await.unwrap()[0].extent();
    assert_eq!(extent, Extent::Additions);
    let first = read(&source).await.unwrap();
    assert!(source.read(after(&first)).await.unwrap()[0].schema().is_none());

    let _ = folder.file("a.csv", "n\n2\n");
    let old = std::fs::File::options().write(true).open(folder.path("a.csv")).unwrap();
    old.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let offers = source.offers(after(&first)).await.unwrap().unwrap();
    assert!(offers[0].reads().ends_with("a.csv`"), "{offers:?}");
    let second = read_with(&source, after(&first)).await.unwrap();
    assert_eq!(second.json(), [r#"{"n":2,"note":null}"#]);

    let _ = folder.file("b.csv", "n,note\n10,x\n");
    let third = read_with(&source, after(&second)).await.unwrap();
    assert_eq!(third.json(), [r#"{"n":10,"note":"x"}"#]);
    assert_eq!(third.origins, first.origins);
    assert_ne!(third.origins, second.origins);

    for name in ["a.csv", "b.csv"] {
        std::fs::remove_file(folder.path(name)).unwrap();
    }
    assert!(source.read(after(&third)).await.unwrap()[0].schema().is_none());
    let repointed = folder.source("*.tsv").incremental(true);
    assert_ne!(source.fingerprint("t").await, repointed.fingerprint("t").await);
}

#[tokio::test]
async fn several_paths_are_several_tables() {
    let folder = Folder::new();
    let _ = folder.file("größe #1 50%.jsonl", r#"{"a":1}"#);
    let both = folder.file("users.csv", "a\n1\n").and(folder.path("größe #1 50%.jsonl"));
    let tables = both.read(ReadRequest::default()).await.unwrap();
    assert_eq!(tables.iter().map(|it| it.name()).collect::<Vec<_>>(), ["users", "größe #1 50%"]);
    let error = read(&both.and(folder.path("users.tsv"))).await.unwrap_err();
    assert!(error.message().contains("both be the table `users`"), "{error}");
}

#[tokio::test]
async fn a_name_with_brackets_means_itself_if_the_file_exists() {
    let folder = Folder::new();
    let _ = folder.file("report1.csv", "a\n1\n");
    assert_eq!(read(&folder.file("report[1].csv", "a\n2\n")).await.unwrap().json(), [r#"{"a":2}"#]);
}

#[tokio::test]
async fn a_projects_folder_is_no_pattern() {
    let folder = Folder::new();
    let _ = (folder.file("p [1]/x.csv", "x\n"), folder.file("data/t.csv", "a\n1\n"));
    let address = Address::new("file://../data/*.csv").relative_to(folder.path("p [1]"));
    let source = LocalFileSource::open(address, SourceOptions::default()).unwrap();
    assert_eq!(read(&source).await.unwrap().json(), [r#"{"a":1}"#]);
}

#[tokio::test]
async fn a_files_path_and_its_folders_may_be_columns() {
    let folder = Folder::new();
    let _ = folder.file("in/year=2025/city=New%20York/a.csv", "n\n1\n");
    let _ = folder.file("in/year=2026/city=__HIVE_DEFAULT_PARTITION__/b.jsonl", r#"{"n":2}"#);
    assert_eq!(read(&folder.source("in")).await.unwrap().types(), "n int64");

    let source = folder.source("in").folder_columns(true);
    let rows = read(&source).await.unwrap().json();
    assert_eq!(
        rows,
        [r#"{"n":1,"year":2025,"city":"New York"}"#, r#"{"n":2,"year":2026,"city":null}"#]
    );
    let paths = read(&source.clone().file_column("path")).await.unwrap().column("path");
    assert!(
        paths[0].as_ref().unwrap().ends_with("in/year=2025/city=New%20York/a.csv"),
        "{paths:?}"
    );
    assert_refused(&source.file_column("year"), "already has a column `year`", "file_column").await;
}

#[tokio::test]
async fn a_header_is_not_taken_for_a_column_that_the_path_fills() {
    let folder = Folder::new();
    let _ = folder.file("in/day=1/0.csv", "n\n1\n");
    let source = folder.source("in").incremental(true).folder_columns(true).file_column("path");
    let first = read(&source).await.unwrap();

    let _ = folder.file("in/day=2/0.csv", "N,Day,Path\n2,Monday,home\n");
    let second = read_with(&source, after(&first)).await.unwrap();
    for (column, value) in [("n", "2"), ("day", "2"), ("Day", "Monday"), ("Path", "home")] {
        assert_eq!(second.column(column), [Some(value.into())]);
    }
}

#[tokio::test]
async fn folders_whose_values_would_be_lost_are_pointed_out() {
    let folder = Folder::new();
    let _ =
        (folder.file("in/n=1/day=a/0.csv", "n\n1\n"), folder.file("in/n=2/day=b/0.csv", "n\n2\n"));
    let source = folder.source("in");
    assert_eq!(
        read(&source).await.unwrap().notices,
        ["the folders named `day=…` give no column; `folder_columns = true` adds it"]
    );
    assert_eq!(read(&source.folder_columns(true)).await.unwrap().notices, [""; 0]);
}

#[tokio::test]
async fn a_folders_files_of_unknown_formats_are_pointed_out() {
    let folder = Folder::new();
    for name in ["in/a.csv", "in/b.txt", "in/_SUCCESS", "in/.a.csv.crc"] {
        let _ = folder.file(name, "n\n1\n");
    }
    let notices = read(&folder.source("in")).await.unwrap().notices;
    let start = format!("passed over `{}`, of no known format", folder.path("in/b.txt").display());
    assert!(matches!(&notices[..], [it] if it.starts_with(&start)), "{notices:?}");
    for source in [folder.source("in/*.csv"), folder.source("in").format(Format::Csv)] {
        assert_eq!(read(&source).await.unwrap().notices, [""; 0]);
    }
}

#[tokio::test]
async fn a_read_from_the_start_says_which_files_are_gone() {
    let folder = Folder::new();
    let [a, b, c] = ["a.csv", "b.csv", "c.csv"].map(|name| {
        let _ = folder.file(name, "n\n1\n");
        folder.path(name).display().to_string()
    });
    let source = folder.source("*.csv").incremental(true);
    let state = read(&source).await.unwrap().state;
    let said = async || {
        let known = TableRequest::default().with_discarded_state(state.clone());
        let full = ReadRequest::default().with_any_table(known);
        let offer = source.offers(full.clone()).await.unwrap().unwrap().remove(0);
        (offer.reads().to_owned(), read_with(&source, full).await.unwrap().notices)
    };
    assert!(!format!("{:?}", said().await).contains("gone"));
    for (removed, left, gone) in [
        (&a, format!("files `{b}`, `{c}`"), format!("`{a}` is gone, so its rows are removed")),
        (&c, format!("file `{b}`"), format!("`{a}`, `{c}` are gone, so their rows are removed")),
    ] {
        std::fs::remove_file(removed).unwrap();
        let (offer, notices) = said().await;
        assert_eq!((offer, &notices[0]), (format!("the {left} ({gone})"), &gone));
    }
}
