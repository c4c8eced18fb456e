//! What a source takes for new, and what it refuses.

use std::fs;

use serde_json::json;
use tablecast_core::{
    Column, ColumnType, Mode, ReadRequest, Schema, Source, State, TableDelivery, TableRequest,
};
use tablecast_files::{Format, LocalFileSource};

use crate::lake::{Lake, assert_refused, read, rows, table};

/// Whether a read from this state has anything new. The state moves on.
async fn is_new(source: &impl Source, state: &mut Option<State>) -> bool {
    let request =
        ReadRequest::default().with_any_table(TableRequest::default().with_state(state.clone()));
    let read = source.read(request).await.unwrap().remove(0);
    *state = read.state().cloned().or(state.take());
    read.schema().is_some()
}

#[tokio::test]
async fn a_version_is_read_once_but_not_taken_for_another_tables() {
    let (lake, mut state) = (Lake::new(), None);
    for id in ["1", "2"] {
        let _ = fs::remove_dir_all(lake.path("t"));
        lake.deliver(Mode::Mirror, &table("id int64", &[id])).await.unwrap();
        assert!(is_new(&lake.source(), &mut state).await);
        assert!(!is_new(&lake.source(), &mut state).await);
    }
    fs::write(lake.path("t.csv"), "id\n3\n").unwrap();
    assert!(is_new(&LocalFileSource::new(lake.path("t.csv")), &mut state).await);
    assert!(is_new(&lake.source(), &mut state).await);
    let request = ReadRequest::default().with_left_out(["t".into()]);
    assert!(lake.source().read(request).await.unwrap()[0].schema().is_none());
}

#[tokio::test]
async fn an_enum_with_a_comma_in_a_label_comes_back() {
    let schema = Schema::new([Column::new("e", ColumnType::Enum(vec!["a, b".into()]))]).unwrap();
    let table =
        TableDelivery::new("main/t".parse().unwrap(), schema.clone(), rows(&schema, &["a, b"]));
    let lake = Lake::new();
    lake.deliver(Mode::Mirror, &table).await.unwrap();
    assert_eq!(
        read(&lake.source()).await.unwrap(),
        (r#"e enum["a, b"]"#.into(), vec!["a, b".into()])
    );
}

#[tokio::test]
async fn the_log_can_be_ignored() {
    let (lake, first) = (Lake::new(), table("id int64", &["1"]));
    lake.deliver(Mode::Replace, &first).await.unwrap();
    lake.deliver(Mode::Replace, &table("id int64", &["2"]).with_held(first.version()))
        .await
        .unwrap();
    assert_eq!(read(&lake.source().format(Format::Delta)).await.unwrap().1, ["2"]);
    assert_eq!(read(&lake.source().ignore_table_metadata(true)).await.unwrap().1, ["1", "2"]);
}

#[tokio::test]
async fn what_cant_be_read_exactly_is_refused() {
    let lake = Lake::new();
    assert_refused(
        read(&lake.source().format(Format::Delta)).await,
        "there is no Delta Lake table",
    );
    lake.deliver(Mode::Mirror, &table("id int64", &["1"])).await.unwrap();
    assert_refused(read(&lake.source().incremental(true)).await, "`incremental`");

    let commit = fs::read_to_string(lake.commit(0)).unwrap();
    fs::write(lake.commit(0), commit.replace("\"part-", "\"file:///elsewhere/part-")).unwrap();
    assert_refused(read(&lake.source()).await, "shallow clone");
    for damaged in ["", "{}", &commit[..commit.len() - 20]] {
        fs::write(lake.commit(0), damaged).unwrap();
        read(&lake.source()).await.unwrap_err();
    }
    fs::write(lake.commit(0), &commit).unwrap();
    fs::write(lake.commit(2), &commit).unwrap();
    read(&lake.source()).await.unwrap_err();
}

#[tokio::test]
async fn a_sidecar_or_a_deletion_vector_outside_the_table_is_refused() {
    let lake = Lake::new();
    lake.deliver(Mode::Mirror, &table("id int64", &["1"])).await.unwrap();
    let (metadata, mut add) =
        (lake.actions(0, "metaData").remove(0), lake.actions(0, "add").remove(0));
    let features = ["deletionVectors", "v2Checkpoint"];
    let protocol = json!({
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": features, "writerFeatures": features,
    });
    let start = format!("{}\n{}", json!({ "protocol": protocol }), json!({ "metaData": metadata }));

    add["deletionVector"] = json!({
        "storageType": "u", "pathOrInlineDv": "file:///elsewhere^-aqEH.-t@S}K{vb[*k^",
        "offset": 1, "sizeInBytes": 34, "cardinality": 1,
    });
    fs::write(lake.commit(0), format!("{start}\n{}\n", json!({ "add": add }))).unwrap();
    assert_refused(read(&lake.source()).await, "a file by its full address");

    let about = json!({ "checkpointMetadata": { "version": 0 } });
    let sidecar = json!({
        "sidecar": { "path": "file:///elsewhere/a.parquet", "sizeInBytes": 9, "modificationTime": 0 },
    });
    let checkpoint =
        lake.commit(0).with_extension("checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json");
    fs::write(checkpoint, format!("{start}\n{about}\n{sidecar}\n")).unwrap();
    assert_refused(read(&lake.source()).await, "a sidecar by its full address");
}
