//! Arrow IPC. Both its file and its stream form are read, and the file form is written.

mod sizes;

use std::{
    io::{BufReader, Read, Seek},
    mem,
};

use arrow::{
    array::RecordBatchReader,
    ipc::{
        reader::{FileReader, StreamReader},
        writer::FileWriter,
    },
};
use futures::StreamExt;
use tablecast_core::{Batches, ColumnType, Error, Result, Schema, async_trait};

use self::sizes::Sizes;
use super::{Decoder, Pieces, Survey, fields, stated};
use crate::{ByteStream, blocking, file::File, reading::TypedFile};

type Reader = Box<dyn RecordBatchReader + Send>;

pub(super) async fn survey(file: &File) -> Result<Survey> {
    let (mut reader, types) = open(file).await?;
    blocking::run(move || {
        let has_rows =
            stated::guard(|| Ok(reader.any(|batch| !batch.is_ok_and(|it| it.num_rows() == 0))))?;
        Ok(Survey::new(stated::findings(&reader.schema(), types, has_rows), IpcDecoder))
    })
    .await
}

async fn open(file: &File) -> Result<(Reader, Vec<ColumnType>)> {
    let file = file.on_disk().await?;
    blocking::run(move || {
        let reader = stated::guard(|| reader(file))?;
        let types = reader
            .schema()
            .fields()
            .iter()
            .map(|it| fields::column_type(it))
            .collect::<Result<_>>()?;
        Ok((reader, types))
    })
    .await
}

fn reader(mut file: std::fs::File) -> Result<Reader> {
    let mut start = Vec::new();
    file.rewind()?;
    file.by_ref().take(6).read_to_end(&mut start)?;
    let reader = match &*start {
        b"ARROW1" => {
            Sizes::of(&file)?.check_file()?;
            FileReader::try_new(BufReader::new(file), None).map(|it| Box::new(it) as Reader)
        }
        [0xFF, 0xFF, 0xFF, 0xFF, ..] => {
            Sizes::of(&file)?.check_stream()?;
            file.rewind()?;
            StreamReader::try_new(BufReader::new(file), None).map(|it| Box::new(it) as Reader)
        }
        _ => {
            return Err(Error::data("the file doesn't start as Arrow IPC does")
                .hint("check its format, and that it was copied whole"));
        }
    };
    reader.map_err(|it| Error::data(it).hint("check that the file was copied whole"))
}

struct IpcDecoder;

#[async_trait]
impl Decoder for IpcDecoder {
    async fn decode(&self, target: TypedFile) -> Result<Pieces> {
        let (mut reader, types) = open(&target.file).await?;
        Ok(stated::decode(types, target, move || Ok(reader.next().transpose()?)))
    }
}

pub(super) fn encode(schema: &Schema, batches: Batches) -> Result<ByteStream> {
    let arrow = fields::stored_schema(schema)?;
    let writer = FileWriter::try_new(Vec::new(), &arrow)?;
    Ok(blocking::encode(
        writer,
        batches.map(move |batch| fields::stored(&batch?, &arrow)).boxed(),
        |writer, batch| {
            writer.write(&batch)?;
            Ok(mem::take(writer.get_mut()).into())
        },
        |writer| Ok(writer.into_inner()?.into()),
    ))
}
