//! Avro, and Arrow IPC in the forms that only other writers use.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, DictionaryArray, LargeStringArray, RecordBatch},
    datatypes::Int8Type,
    ipc::{
        CompressionType,
        writer::{FileWriter, IpcWriteOptions, StreamWriter},
    },
};
use tablecast_core::ErrorKind;

use crate::folder::{Folder, assert_refused, declaring, read, read_with};

/// A `long`, as the Avro specification encodes it.
fn long(value: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = ((value << 1 ^ value >> 63).cast_unsigned(), Vec::new());
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    [bytes, vec![rest as u8]].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as i64), bytes].concat()
}

/// A container with a block for each row.
fn avro(fields: &str, rows: &[Vec<u8>]) -> Vec<u8> {
    let schema = format!(r#"{{"type":"record","name":"row","fields":[{fields}]}}"#);
    let marker = b"0123456789abcdef".to_vec();
    let metadata = [long(1), sized(b"avro.schema"), sized(schema.as_bytes()), long(0)].concat();
    let blocks = rows.iter().flat_map(|row| [long(1), sized(row), marker.clone()].concat());
    [b"Obj\x01".to_vec(), metadata, marker.clone(), blocks.collect()].concat()
}

#[tokio::test]
async fn avro_keeps_its_logical_and_nested_types() {
    let fields = r#"
        {"name":"note","type":["null","string"]},
        {"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},
        {"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
        {"name":"id","type":{"type":"string","logicalType":"uuid"}},
        {"name":"size","type":{"type":"enum","name":"size","symbols":["S","M"]}},
        {"name":"tags","type":{"type":"array","items":"int"}}"#;
    let id = "123e4567-e89b-12d3-a456-426614174000";
    let values =
        [long(0), sized(&1999_i16.to_be_bytes()), long(1500), sized(id.as_bytes()), long(1)];
    let row = [values.concat(), long(2), long(7), long(-8), long(0)].concat();
    let folder = Folder::new();
    let table = read(&folder.file("t.avro", avro(fields, &[row]))).await.unwrap();
    assert!(
        table.types().starts_with("note text, price decimal(6,2), at timestamptz, id uuid"),
        "{}",
        table.types()
    );
    let expected = format!(
        r#"{{"note":null,"price":19.99,"at":"1970-01-01T00:00:01.5Z","id":"{id}","size":"M","tags":[7,-8]}}"#
    );
    assert_eq!(table.json(), [expected]);
}

#[tokio::test]
async fn avro_that_is_cut_short_or_is_not_avro_is_refused() {
    let (folder, bytes) =
        (Folder::new(), avro(r#"{"name":"n","type":"long"}"#, &[long(1), long(2)]));
    assert_eq!(read(&folder.file("t.avro", &bytes)).await.unwrap().json().len(), 2);
    for broken in [&bytes[..bytes.len() - 17], &bytes[..30], b"n\n1\n", b""] {
        assert_refused(&folder.file("t.avro", broken), "Avro", "whole").await;
    }
}

#[tokio::test]
async fn a_value_that_misfits_its_declared_type_is_set_aside_with_its_row() {
    let folder = Folder::new();
    let source =
        folder.file("t.avro", avro(r#"{"name":"n","type":"long"}"#, &[1, 300, 2].map(long)));
    let request = declaring(&[("n", "int8")]);
    assert_eq!(read_with(&source, request.clone()).await.unwrap_err().place().row, Some(2));
    let table = read_with(&source, request.with_quarantine(true)).await.unwrap();
    assert_eq!(table.rejects(), [(2, r#"{"n":300}"#)]);
    assert_eq!(table.json(), [r#"{"n":1}"#, r#"{"n":2}"#]);
    assert_eq!(table.lines, [(1, None), (3, None)]);
}

#[tokio::test]
async fn a_compressed_arrow_stream_with_a_dictionary_is_read() {
    let kinds: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "a"]));
    let notes: ArrayRef = Arc::new(LargeStringArray::from(vec![Some(""), None]));
    let batch = RecordBatch::try_from_iter([("kind", kinds), ("note", notes)]).unwrap();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME));
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options.unwrap()).unwrap();
    writer.write(&batch).unwrap();
    let folder = Folder::new();
    let table = read(&folder.file("t.arrows", writer.into_inner().unwrap())).await.unwrap();
    assert_eq!(table.json(), [r#"{"kind":"a","note":""}"#, r#"{"kind":"a","note":null}"#]);
}

#[tokio::test]
async fn an_arrow_file_that_states_a_vast_size_anywhere_is_refused_or_read_right() {
    let kinds: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["a"; 500]));
    let batch = RecordBatch::try_from_iter([("kind", kinds)]).unwrap();
    let (folder, schema) = (Folder::new(), batch.schema());
    for compression in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)] {
        let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
        let mut file = FileWriter::try_new_with_options(vec![], &schema, options.clone()).unwrap();
        let mut stream = StreamWriter::try_new_with_options(vec![], &schema, options).unwrap();
        file.write(&batch).and(stream.write(&batch)).unwrap();
        for whole in [file.into_inner().unwrap(), stream.into_inner().unwrap()] {
            assert_eq!(read(&folder.file("t.arrow", &whole)).await.unwrap().json().len(), 500);
            // Every size is a little-endian `i64` at a multiple of 8.
            for top in (7..whole.len()).step_by(8) {
                let mut damaged = whole.clone();
                damaged[top] ^= 0x10;
                match read(&folder.file("t.arrow", damaged)).await {
                    Ok(table) => assert_eq!(table.json().len(), 500, "byte {top}"),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Data, "{error:?}"),
                }
            }
        }
    }
}
