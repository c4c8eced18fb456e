//! Reading and writing workbooks.

use calamine::{Data, Reader, Xlsx};
use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet, XlsxError};
use tablecast_core::{ReadRequest, Source};
use tablecast_files::{DecimalMark, LocalFileDestination, LocalFileSource};

use crate::folder::{Folder, after, assert_refused, declaring, mirror, read, read_with, table};

/// A sheet whose cells are parted by bars. A cell is a number, `number@format`, or else text, which
/// may start with `'`.
fn sheet(name: &str, rows: &[&str]) -> Result<Worksheet, XlsxError> {
    let mut sheet = Worksheet::new();
    sheet.set_name(name)?;
    for (row, cells) in (0..).zip(rows) {
        for (column, cell) in (0..).zip(cells.split('|')) {
            let (value, format) = cell.split_once('@').unwrap_or((cell, "General"));
            let format = Format::new().set_num_format(format);
            match value.parse::<f64>() {
                Ok(number) => sheet.write_number_with_format(row, column, number, &format),
                Err(_) => sheet.write_string(row, column, value.trim_start_matches('\'')),
            }?;
        }
    }
    Ok(sheet)
}

fn workbook(
    folder: &Folder,
    sheets: impl IntoIterator<Item = Result<Worksheet, XlsxError>>,
) -> LocalFileSource {
    let mut workbook = Workbook::new();
    sheets.into_iter().for_each(|sheet| workbook.push_worksheet(sheet.unwrap()));
    folder.file("t.xlsx", workbook.save_to_buffer().unwrap())
}

#[tokio::test]
async fn cells_keep_their_types() {
    let folder = Folder::new();
    for (cells, ty, expected) in [
        (&["1", "#N/A", "3"][..], "int64", "1|∅|3"),
        (&["19.99", "5"], "decimal(18,2)", "19.99|5.00"),
        (&["0.30000000000000004", "1.5"], "float64", "0.30000000000000004|1.5"),
        (&["0.125@0.0%"], "decimal(18,3)", "0.125"),
        (&["'007", "'12"], "text", "007|12"),
        (&["1.234", "'1,234.5"], "decimal(18,3)", "1.234|1234.500"),
        (&["1.234", "'1,125", "'7,5"], "decimal(18,3)", "1.234|1.125|7.500"),
        (&["46082@dd/mm/yyyy", "'31/12/2026"], "date", "2026-03-01|2026-12-31"),
        (
            &["46082.4375@m/d/yy h:mm", "46082@m/d/yy"],
            "timestamp",
            "2026-03-01T10:30:00|2026-03-01T00:00:00",
        ),
        (&["0.4375@h:mm"], "time", "10:30:00"),
        (&["1.5@[h]:mm"], "duration", "PT36H"),
        (&["1.25@h:mm"], "duration", "PT30H"),
        (&["0.4375@h:mm", "1.25@h:mm", "1@hh:mm:ss"], "duration", "PT10H30M|PT30H|PT24H"),
        (&["0.25@h:mm", "100@[h]:mm", "-0.5@h:mm"], "duration", "PT6H|PT2400H|PT-12H"),
        (&["70.5@[Red]h\" daily \"mm", "0.9999999999@mm:ss"], "duration", "PT1692H|PT24H"),
        (
            &["1.25@m/d/yy h:mm", "46082.25@h:mm"],
            "timestamp",
            "1900-01-01T06:00:00|2026-03-01T06:00:00",
        ),
        (&["a \"b\",\r\nc"], "text", "a \"b\",\r\nc"),
    ] {
        let source = workbook(&folder, [sheet("s", &[&["v"], cells].concat())]);
        let table = read(&source).await.unwrap();
        let found = table.column("v").into_iter().map(|it| it.unwrap_or("∅".into()));
        assert_eq!(found.collect::<Vec<_>>().join("|"), expected);
        assert_eq!(table.types(), format!("v {ty}"), "{cells:?}");
    }
}

#[tokio::test]
async fn a_table_is_found_below_titles_and_away_from_the_corner() {
    let folder = Folder::new();
    let rows = ["", "|Sales report", "", "|id| name ", "|1|two\nlines", "", "|2", "|x|y"];
    let source = workbook(&folder, [sheet("s", &rows[..7])]);
    let table = read(&source).await.unwrap();
    assert_eq!(table.json(), [r#"{"id":1,"name":"two\nlines"}"#, r#"{"id":2,"name":null}"#]);
    assert_eq!(read(&source.skip_lines(3)).await.unwrap().json(), table.json());

    let source = workbook(&folder, [sheet("s", &rows)]);
    let error = read_with(&source, declaring(&[("id", "int64")])).await.unwrap_err();
    assert_eq!((error.place().line, error.place().column.as_deref()), (Some(8), Some("id")));
}

#[tokio::test]
async fn one_sheet_is_read_or_each_as_a_table() {
    let (folder, mut hidden) = (Folder::new(), sheet("lookup", &["c|d", "5|6"]).unwrap());
    hidden.set_hidden(true);
    let sheets = [
        sheet("notes", &["Read me"]),
        Ok(hidden),
        sheet("q1", &["a|b", "1|2"]),
        sheet("q2", &["a|b", "3|4"]),
        sheet("empty", &[]),
    ];
    let source = workbook(&folder, sheets);
    let first = read(&source).await.unwrap();
    assert_eq!(first.json(), [r#"{"a":1,"b":2}"#]);
    assert!(first.notices[0].starts_with("read the sheet `q1` of"), "{:?}", first.notices);
    assert_eq!(read(&source.clone().sheet("q2")).await.unwrap().json(), [r#"{"a":3,"b":4}"#]);
    assert_refused(&source.clone().sheet("q3"), "no sheet `q3`", "`q1`, `q2`").await;
    let tables = source.sheet("*").read(ReadRequest::default()).await.unwrap();
    assert_eq!(tables.iter().map(|it| it.name()).collect::<Vec<_>>(), ["notes", "q1", "q2"]);
}

#[tokio::test]
async fn a_formula_gives_its_saved_result() {
    let (folder, mut sheet) = (Folder::new(), sheet("s", &["v"]).unwrap());
    sheet.write_formula(1, 0, Formula::new("=1+2").set_result("3")).unwrap();
    assert_eq!(read(&workbook(&folder, [Ok(sheet)])).await.unwrap().json(), [r#"{"v":3}"#]);
}

#[tokio::test]
async fn text_is_written_as_text_and_so_is_a_number_that_would_be_rounded() {
    let folder = Folder::new();
    let destination = LocalFileDestination::new(folder.path("t.xlsx"));
    let (texts, numbers) = (["=1+1", "007"].map(Some), ["12", "9007199254740993"].map(Some));
    mirror(&destination, &table("t", &[("t", "text", &texts), ("n", "int64", &numbers)]))
        .await
        .unwrap();
    let mut written: Xlsx<_> = calamine::open_workbook(folder.path("t.xlsx")).unwrap();
    let cells = written.worksheet_range("Sheet1").unwrap();
    let text = |it: &str| Data::String(it.into());
    let expected = [[text("=1+1"), Data::Float(12.0)], [text("007"), text("9007199254740993")]];
    assert_eq!(cells.rows().skip(1).collect::<Vec<_>>(), expected);
    assert!(written.worksheet_formula("Sheet1").unwrap().is_empty());

    let long = "x".repeat(32_768);
    let error =
        mirror(&destination, &table("t", &[("t", "text", &[Some(&long)])])).await.unwrap_err();
    assert_eq!((error.place().column.as_deref(), error.place().row), (Some("t"), Some(1)));
}

#[tokio::test]
async fn stored_numbers_say_nothing_of_how_text_is_spelled() {
    let folder = Folder::new();
    let source = workbook(&folder, [sheet("s", &["v", "1.5", "'1,125"])]);
    assert_refused(&source, "1125 or 1.125", "decimal").await;
    let table = read(&source.decimal(DecimalMark::Comma)).await.unwrap();
    assert_eq!(table.json(), [r#"{"v":1.500}"#, r#"{"v":1.125}"#]);
}

#[tokio::test]
async fn a_column_of_durations_stays_one_while_none_passes_a_day() {
    let folder = Folder::new();
    let first = read(&workbook(&folder, [sheet("s", &["v", "1.25@h:mm"])])).await.unwrap();
    let source = workbook(&folder, [sheet("s", &["v", "0.25@h:mm"])]);
    assert_eq!(read_with(&source, after(&first)).await.unwrap().json(), [r#"{"v":"PT6H"}"#]);
}
