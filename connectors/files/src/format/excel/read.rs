//! Opens a workbook, and chooses its sheet.

use std::{
    io::{self, BufReader, Read},
    sync::Arc,
};

use calamine::{Reader, SheetType, SheetVisible, Xlsx};
use tablecast_core::{Error, Result, async_trait};

use super::sheet::{Sheet, Workbook};
use crate::{
    blocking,
    compression::ALWAYS_ALLOWED_BYTES,
    file::File,
    format::{
        Decoder, Pieces, Survey,
        csv::{Origin, Table},
    },
    reading::{Reading, TypedFile},
};

/// A workbook may unpack to this many times its size. That is less than text may, since its
/// strings are held in memory.
const MAX_RATIO: u64 = 100;

pub(crate) async fn survey(file: &File, reading: &Arc<Reading>) -> Result<Survey> {
    let (mut workbook, shared) = (open(file).await?, Arc::clone(reading));
    let Some((name, sheet)) = blocking::run(move || choose(&mut workbook, &shared)).await? else {
        return Ok(Survey::default());
    };
    let origin = Origin::Sheet { width: sheet.width() };
    Ok(match Table::survey(sheet.into_text(), origin, reading).await? {
        Some((columns, table)) => Survey::new(columns, SheetDecoder { name, table }),
        None => Survey::default(),
    })
}

/// The names of the visible sheets that have a value.
pub(crate) async fn sheet_names(file: &File) -> Result<Vec<String>> {
    let mut workbook = open(file).await?;
    blocking::run(move || {
        let mut names = Vec::new();
        for name in visible(&workbook) {
            if !Sheet::is_empty(&mut workbook, &name)? {
                names.push(name);
            }
        }
        Ok(names)
    })
    .await
}

async fn open(file: &File) -> Result<Workbook> {
    let (size, file) = (file.size(), file.on_disk().await?);
    blocking::run(move || {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|_| {
            Error::data("the file is not an .xlsx workbook")
                .hint("check that it is whole and has no password, or save it again as .xlsx")
        })?;
        // The sizes that the archive states could be false.
        let mut left = size.saturating_mul(MAX_RATIO).max(ALWAYS_ALLOWED_BYTES);
        for index in 0..archive.len() {
            left -= io::copy(&mut archive.by_index(index)?.take(left), &mut io::sink())?;
            if left == 0 {
                return Err(Error::data(format!(
                    "the workbook unpacks to over {MAX_RATIO} times its size"
                ))
                .hint("save its sheet as CSV"));
            }
        }
        Ok(Xlsx::new(archive.into_inner())?)
    })
    .await
}

fn visible(workbook: &Workbook) -> Vec<String> {
    let sheets = workbook.sheets_metadata().iter();
    let sheets =
        sheets.filter(|it| it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible);
    sheets.map(|it| it.name.clone()).collect()
}

/// The sheet that was asked for, or the first of several columns, or the first of one.
fn choose(workbook: &mut Workbook, reading: &Reading) -> Result<Option<(String, Sheet)>> {
    let list = |names: &[String]| format!("`{}`", names.join("`, `"));
    if let Some(name) = &reading.options.sheet {
        if !workbook.sheet_names().contains(name) {
            return Err(Error::config(format!("the workbook has no sheet `{name}`"))
                .hint(format!("set `sheet` to one of {}", list(&workbook.sheet_names()))));
        }
        return Ok(Some((name.clone(), Sheet::read(workbook, name)?)));
    }
    let (names, mut chosen) = (visible(workbook), None);
    for name in &names {
        let sheet = Sheet::read(workbook, name)?;
        if sheet.columns() > 1 {
            chosen = Some((name.clone(), sheet));
            break;
        } else if sheet.columns() == 1 {
            chosen.get_or_insert((name.clone(), sheet));
        }
    }
    match &chosen {
        Some((name, _)) if names.len() > 1 => {
            reading.guess("sheet", &**name, format!("read the sheet `{name}` of {}", list(&names)))
        }
        Some((name, _)) => reading.find("sheet", &**name),
        None => {}
    }
    Ok(chosen)
}

/// The sheet is read again, since keeping those of many files would take much room.
struct SheetDecoder {
    name: String,
    table: Table,
}

#[async_trait]
impl Decoder for SheetDecoder {
    async fn decode(&self, target: TypedFile) -> Result<Pieces> {
        let (mut workbook, name) = (open(&target.file).await?, self.name.clone());
        let sheet = blocking::run(move || Sheet::read(&mut workbook, &name)).await?;
        self.table.rows(sheet.into_text(), target).await
    }
}
