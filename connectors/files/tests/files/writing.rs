//! Where files go, and what a failure or a repeat leaves behind.

use futures::{StreamExt, stream};
use tablecast_core::{
    Address, Connector, Content, Delivery, Destination, Error, Mode, Rows, TableDelivery, VersionId,
};
use tablecast_files::{DestinationOptions, Format, LocalFileDestination};

use crate::folder::{Folder, mirror, read, table};

fn numbers(name: &str, values: &[&str]) -> TableDelivery {
    table(name, &[("n", "int64", &values.iter().copied().map(Some).collect::<Vec<_>>())])
}

#[tokio::test]
async fn the_path_says_where_each_table_goes() {
    let time = "2026-03-01T12:00:00Z".parse().unwrap();
    let users = numbers("users", &["1"]).with_version(VersionId::random(), 7, time);
    let folder = Folder::new();
    for (path, written) in [
        ("a/one.tsv", "a/one.tsv"),
        ("b", "b/users.csv"),
        ("c.d/", "c.d/users.csv"),
        ("e/{table}/{version}-{time}.csv", "e/users/7-20260301T120000.000000Z.csv"),
    ] {
        let destination = LocalFileDestination::new(folder.path(path));
        let plan = destination.plan(Delivery::new(Mode::Mirror, [users.clone()])).await.unwrap();
        assert_eq!(plan, [format!("create the file `{}`", folder.path(written).display())]);
        mirror(&destination, &users).await.unwrap();
        assert_eq!(folder.text(written), "n\n1\n");
    }
}

#[test]
fn a_path_that_cannot_be_written_is_refused_at_once() {
    for path in ["out.xml", "out/{tabel}.csv", "out.parquet.gz"] {
        let opened = LocalFileDestination::open(Address::new(path), DestinationOptions::default());
        assert!(opened.unwrap_err().advice().is_some(), "{path}");
    }
}

#[tokio::test]
async fn a_tables_name_stays_in_the_folder() {
    let folder = Folder::new();
    let destination = LocalFileDestination::new(folder.path("out")).format(Format::Jsonl);
    mirror(&destination, &numbers("t", &["1"]).with_name("../é/x")).await.unwrap();
    assert_eq!(folder.names(""), ["out"]);
    assert_eq!(folder.names("out"), ["%2E.%2Fé%2Fx.jsonl"]);
}

#[tokio::test]
async fn one_file_takes_one_table_and_no_appends() {
    let folder = Folder::new();
    let destination = LocalFileDestination::new(folder.path("out.csv"));
    let both = Delivery::new(Mode::Mirror, [numbers("a", &["1"]), numbers("b", &["2"])]);
    assert!(destination.deliver(both).await.unwrap_err().message().contains("both"));
    assert!(
        destination.deliver(Delivery::new(Mode::Append, [numbers("a", &["1"])])).await.is_err()
    );
    assert!(folder.names("").is_empty());
}

#[tokio::test]
async fn a_failure_leaves_the_old_file_and_no_other() {
    let folder = Folder::new();
    let destination = LocalFileDestination::new(folder.path("out.csv"));
    let old = numbers("t", &["1"]);
    mirror(&destination, &old).await.unwrap();

    let rows = numbers("t", &["2"]).rows().clone();
    let failing = move || rows.stream().chain(stream::iter([Err(Error::data("gone"))])).boxed();
    let broken =
        TableDelivery::new(old.table().clone(), old.schema().clone(), Rows::new(2, failing));
    assert_eq!(mirror(&destination, &broken).await.unwrap_err().message(), "gone");

    let endless = table("t", &[("until", "date", &[Some("2026-03-01"), Some("infinity")])]);
    let place = mirror(&destination, &endless).await.unwrap_err().place().clone();
    assert_eq!((place.column.as_deref(), place.row), (Some("until"), Some(2)));
    assert_eq!(
        (folder.names(""), folder.text("out.csv")),
        (vec!["out.csv".into()], "n\n1\n".into())
    );
}

#[tokio::test]
async fn a_repeated_append_doubles_nothing() {
    for path in ["out/", "out/{time}/{table}-{version}.parquet"] {
        let folder = Folder::new();
        let destination = LocalFileDestination::new(folder.path(path));
        let append = async |held: Option<VersionId>, number, values: &[&str]| {
            let (table, version) = (numbers("t", values), VersionId::random());
            let (added, time) = (Content::Added(table.rows().clone()), table.time());
            let table =
                table.with_content(added).with_held(held).with_version(version, number, time);
            destination.deliver(Delivery::new(Mode::Append, [table])).await.map(|()| version)
        };
        append(None, 1, &["1"]).await.unwrap();
        let held = append(None, 2, &["1", "2"]).await.unwrap();
        append(Some(held), 3, &["3"]).await.unwrap();
        append(Some(held), 4, &["3", "4"]).await.unwrap();
        let error = append(None, 4, &["1", "2", "3", "4"]).await.unwrap_err();
        assert!(error.message().contains("double"), "{error}");

        let mut values = read(&folder.source("out")).await.unwrap().column("n");
        values.sort();
        assert_eq!(values, ["1", "2", "3", "4"].map(|it| Some(it.into())), "{path}");
    }
}

#[tokio::test]
async fn csv_quotes_only_what_needs_it() {
    let texts = [None, Some(""), Some("a,b"), Some("a;b"), Some("\"\""), Some("a\rb")];
    let table = table("t", &[("v", "text", &texts), ("2026", "text", &[None; 6])]);
    let folder = Folder::new();
    mirror(&LocalFileDestination::new(folder.path("t.csv")).delimiter(';'), &table).await.unwrap();
    let lines = [r#"v;"2026""#, ";", r#""";"#, "a,b;", r#""a;b";"#, r#""""""";"#, "\"a\rb\";"];
    assert_eq!(folder.text("t.csv"), lines.join("\n") + "\n");
}

#[tokio::test]
async fn csv_for_spreadsheets_keeps_text_as_text() {
    let texts = ["=1+1", "@x", "007", "1/2", "2026-03-01", "TRUE", "MARCH1", "plain"].map(Some);
    let table = table("t", &[("=v", "text", &texts), ("n", "int64", &[Some("-1"); 8])]);
    let folder = Folder::new();
    let destination = LocalFileDestination::new(folder.path("t.csv")).for_spreadsheets(true);
    mirror(&destination, &table).await.unwrap();
    let rows = ["'=1+1", "'@x", "'007", "'1/2", "'2026-03-01", "'TRUE", "'MARCH1", "plain"];
    assert_eq!(folder.text("t.csv"), format!("\u{FEFF}'=v,n\n{},-1\n", rows.join(",-1\n")));
}

#[tokio::test]
async fn jsons_own_null_becomes_null_only_if_that_is_asked_for() {
    let (folder, table) = (Folder::new(), table("t", &[("v", "json", &[None, Some("null")])]));
    let destination = LocalFileDestination::new(folder.path("t.jsonl"));
    assert_eq!(mirror(&destination, &table).await.unwrap_err().place().row, Some(2));

    let delivery = Delivery::new(Mode::Mirror, [table]);
    let notices = delivery.notices().clone();
    destination.json_null_as_null(true).deliver(delivery).await.unwrap();
    assert_eq!(folder.text("t.jsonl"), "{\"v\":null}\n".repeat(2));
    assert!(notices.all()[0].contains("1 value(s) were JSON's `null`"), "{notices:?}");
}
