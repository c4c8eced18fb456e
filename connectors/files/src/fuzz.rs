//! Feeds mutated files to the parsers. None may panic, every value must fit the type that was found
//! for it, and a file read in many small chunks must give what it gives in one.
//!
//! Each test tries a few hundred files, or goes on for `TABLECAST_FUZZ_SECONDS`.

use std::{
    io::{Cursor, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt, memory::InMemory};
use rand::{
    Rng, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, IteratorRandom},
};
use tablecast_core::{
    ColumnType, ErrorKind, JsonRows, Piece, ReadRequest, Result, TableRequest, async_trait,
};
use zip::{CompressionMethod::Stored, write::SimpleFileOptions};

use crate::{
    DateOrder, DecimalMark, Format, SourceOptions, Storage,
    file::File,
    glob,
    join::Surveyed,
    reading::Reading,
    text,
    typing::{Evidence, Habit, Sighting, settle},
};

const QUICK_ROUNDS: u64 = 400;

/// What means something to one parser or another, parted by `~`.
const WORDS: &str = "\"~\"\"~,~;~\t~|~\n~\r~\r\n~ ~\\~{~}~[~]~:~.~-~/~(~)~e~E+~0~00~000~9~12~13~31~2026~\
    9223372036854775808~é~\u{A0}~\u{2212}~\u{FEFF}~\x1A~NA~null~Total~#~sep=;\n~Z~ PM~Mar~\\u00e9";

#[derive(Debug, Default)]
struct Memory(Arc<InMemory>);

#[async_trait]
impl Storage for Memory {
    async fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        Ok(self.0.clone())
    }

    fn prefix(&self) -> String {
        String::new()
    }
}

fn mutate(samples: &[&str], random: &mut StdRng) -> Vec<u8> {
    let mut bytes = samples.choose(random).unwrap().as_bytes().to_vec();
    for _ in 0..random.random_range(0..6) {
        let start = random.random_range(0..=bytes.len());
        let span = start..bytes.len().min(start + random.random_range(0..4));
        let other = samples.choose(random).unwrap().as_bytes();
        let new = match random.random_range(0..12) {
            0 => vec![random.random()],
            1 | 2 => Vec::new(),
            3 => bytes[span.clone()].repeat(random.random_range(2..40)),
            4 => other[random.random_range(0..=other.len())..].to_vec(),
            5 | 6 => vec![random.random_range(b'0'..=b'9')],
            _ => WORDS.split('~').choose(random).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(span, new);
    }
    bytes
}

/// A workbook whose one sheet has these rows, with the styles of a date and of a duration.
fn workbook(rows: &[u8]) -> Vec<u8> {
    let sheet = [b"<worksheet><sheetData>", rows, b"</sheetData></worksheet>"].concat();
    let link = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            r#"<Relationships><Relationship Id="1" Type="{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, part) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "s.xml").as_bytes()),
        ("xl/workbook.xml", br#"<workbook><sheets><sheet name="s" r:id="1"/></sheets></workbook>"#),
        ("xl/styles.xml", br#"<styleSheet><cellXfs><xf/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>"#),
        ("xl/s.xml", &sheet),
    ] {
        archive.start_file(name, SimpleFileOptions::default().compression_method(Stored)).unwrap();
        archive.write_all(part).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

async fn put(storage: &Arc<dyn Storage>, bytes: Vec<u8>) -> File {
    storage.store().await.unwrap().put(&"file".into(), bytes.into()).await.unwrap();
    glob::exact(storage, "file").await.unwrap().unwrap()
}

/// The types, and then each row or fault with its line.
async fn outcome(file: &File, reading: Reading) -> Result<Vec<String>> {
    let (schema, parts) = Surveyed::new(vec![file.clone()], Arc::new(reading)).await?.join(None)?;
    let (mut found, mut faults, mut provenance) = (vec![format!("{schema:?}")], Vec::new(), None);
    for (_, part) in parts {
        for piece in part.into_pieces().try_collect::<Vec<_>>().await? {
            match piece {
                Piece::Provenance(next) => provenance = Some(next),
                Piece::Rejected(row) => faults.push(format!("{row:?}")),
                Piece::Rows(batch) => {
                    let rows = JsonRows::new(&batch, &schema)?;
                    for row in 0..batch.num_rows() {
                        let mut text = format!(
                            "{:?} ",
                            provenance.as_ref().map(|it| (it.line(row), it.raw(row)))
                        );
                        rows.write(row, &mut text);
                        found.push(text);
                    }
                }
                other => panic!("a file gave {other:?}"),
            }
        }
    }
    Ok([found, faults].concat())
}

fn seeds() -> impl Iterator<Item = u64> {
    let seconds = std::env::var("TABLECAST_FUZZ_SECONDS").map_or(0, |it| it.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    (0..).take_while(move |seed| *seed < QUICK_ROUNDS || Instant::now() < end)
}

async fn fuzz(samples: &[&str], options: impl Fn(&mut StdRng) -> SourceOptions) {
    let storage: Arc<dyn Storage> = Arc::new(Memory::default());
    let (mut rounds, mut read) = (0, 0);
    for seed in seeds() {
        let random = &mut StdRng::seed_from_u64(seed);
        let (bytes, options) = (mutate(samples, random), options(random));
        let case = format!("seed {seed}, \"{}\", {options:?}", bytes.escape_ascii());
        let bytes = if options.format == Some(Format::Xlsx) { workbook(&bytes) } else { bytes };
        let file = put(&storage, bytes).await;
        let request = ReadRequest::default().with_quarantine(random.random());
        let reading = || Reading::new(options.clone(), &request, &TableRequest::default());
        let mut small = reading();
        small.chunk_bytes = random.random_range(0..60);
        let (whole, cut) = (outcome(&file, reading()).await, outcome(&file, small).await);
        // Of several faults, either may be met first.
        assert_eq!(whole.as_ref().ok(), cut.as_ref().ok(), "{case}: {whole:?}, {cut:?}");
        let is_bug = |it: &Result<_>| it.as_ref().is_err_and(|it| it.kind() == ErrorKind::Bug);
        assert!(!is_bug(&whole) && !is_bug(&cut), "{case}: {whole:?}, {cut:?}");
        let shown = format!("{whole:?}");
        assert!(
            !shown.contains("doesn't fit") && !shown.contains("is not a number"),
            "{case}: {shown}"
        );
        (rounds, read) = (rounds + 1, read + u64::from(whole.is_ok()));
    }
    println!("{rounds} files, of which {read} were read and the rest refused");
    assert!(read > rounds / 10, "too few files got past the first check");
}

fn rarely<T>(random: &mut StdRng, values: [T; 2]) -> Option<T> {
    values.into_iter().nth(random.random_range(0..8))
}

#[tokio::test]
async fn delimited_text() {
    let samples = [
        "id,name,price\n1,\"Smith, \"\"Al\"\"\",19.99\n2,\"two\r\nlines\",5\n3,,NA\n",
        "Report;;\r\n;;\r\nid;day;sum\r\n1;31.12.2026;1.234,5\r\n2;01.02.2026;7,25\r\nTotal;;9\r\n",
        "# exported\n\na\tb\t\n1\tyes\t\n2\tno\t\n\t\t\n",
        "a, b, c\r1, \"x, y\", 2026-03-01 10:00:00Z\r2, z, \r",
        "sep=|\n1|x\n5|y\n",
        "v\n1\n\n\"\"\n",
    ];
    fuzz(&samples, |random| SourceOptions {
        format: Some(Format::Csv),
        encoding: rarely(random, ["windows-1252".into(), "shift_jis".into()]),
        quoting: random.random_ratio(7, 8),
        trim: rarely(random, [true, false]),
        header: rarely(random, [true, false]),
        skip_lines: rarely(random, [0, 2]),
        skip_footer: rarely(random, [0, 1]),
        keep_empty_rows: rarely(random, [true, false]),
        ..SourceOptions::default()
    })
    .await;
}

#[tokio::test]
async fn json() {
    let samples = [
        "[\n {\"a\": 1.5, \"b\": \"x\\\"]\"},\r\n {\"a\": 2e3, \"c\": [{\"d\": null}]},\n {}\n]\n",
        r#"{"n":2,"data":{"items":[{"day":"31\/12\/2026"},{"day":"01\/02\/2026"}],"z":[]},"y":"}"}"#,
        r#"{"data":{"items":[{"at":"2026-03-01T10:00:00+02:00"},{"at":null,"ok":true}]}}"#,
        "{\"a\":1,\"b\":\"é\"}\n\n{\"b\":\"\\n\",\"a\":12345678901234567890}\n{\"a\":-0.1}\n",
    ];
    fuzz(&samples, |random| SourceOptions {
        format: Some(if random.random_ratio(2, 3) { Format::Json } else { Format::Jsonl }),
        json_path: rarely(random, ["data.items".into(), String::new()]),
        ..SourceOptions::default()
    })
    .await;
}

#[tokio::test]
async fn values() {
    let samples = [
        "1,234.5\n(12.50)\n7.25-\n",
        "1.234.567,89\n\u{2212}1\u{A0}234,5\n 12 \n",
        "1.5E+03\n-2e-5\n0.1\n",
        "1,5E-07\n+3,50\n",
        "9223372036854775807\n-0.000000000000000000000000000000000001\n",
        "31/12/2026 9:05 PM\n1/2/2026\n",
        "03/04/26\n",
        "Tue, 31 Mar 2026 10:00:00 GMT\n31/Mar/2026:10:00:00 +0530\n",
        "March 3, 2026\n2026.03.01\n",
        "2262-04-11T23:47:16.854775807\n1677-09-22\n",
        "9:05:00,5\n12:00 am\n",
        "Yes\nno\nTRUE\nNA\n",
        "NaN\n-inf\n1\n",
    ];
    let storage: Arc<dyn Storage> = Arc::new(Memory::default());
    let file = &put(&storage, Vec::new()).await;
    let (mut columns, mut typed) = (0, 0);
    for seed in seeds() {
        let random = &mut StdRng::seed_from_u64(seed);
        let options = SourceOptions {
            decimal: rarely(random, [DecimalMark::Point, DecimalMark::Comma]),
            date_order: rarely(random, [DateOrder::Dmy, DateOrder::Mdy]),
            ..SourceOptions::default()
        };
        let reading = Reading::new(options, &ReadRequest::default(), &TableRequest::default());
        let text = String::from_utf8_lossy(&mutate(&samples, random)).into_owned();
        let (values, nulls) = (Vec::from_iter(text.lines().map(str::as_bytes)), reading.nulls());
        let evidence = &mut Evidence::new(reading.short_years());
        values.iter().for_each(|value| evidence.field(value, |it| nulls.excuses(it)));
        let habit = Habit::of(rarely(random, *b",;"), [&*evidence].into_iter());
        if let Ok((ty, spellings)) =
            settle("v", &[Sighting { file, habit, evidence }], None, &reading)
        {
            let built = text::build(values.iter().copied().map(Some), &ty, nulls, spellings[0]);
            assert!(built.is_ok(), "seed {seed}, {text:?}: {built:?}");
            typed += u64::from(ty != ColumnType::Text);
        }
        columns += 1;
    }
    println!("{columns} columns, of which {typed} had a type other than text");
    assert!(typed > columns / 10);
}

#[tokio::test]
async fn logs() {
    let samples = ["INFO 2026-03-01 started\r\n\nWARN 12,5 disk\n", "x\ry z\n 1 \n"];
    fuzz(&samples, |random| SourceOptions {
        format: Some(Format::Log),
        pattern: rarely(
            random,
            ["(?<a>[A-Z]*) ?(?<b>[^ ]+)?".into(), "(?-u)(?<a>.)(?<b>.*)".into()],
        ),
        skip_lines: rarely(random, [0, 1]),
        skip_footer: rarely(random, [0, 1]),
        ..SourceOptions::default()
    })
    .await;
}

#[tokio::test]
async fn sheets() {
    let samples = [
        r#"<row><c t="str"><v>a</v></c></row><row><c><v>1.5</v></c><c s="1"><v>46082.25</v></c></row>"#,
        r#"<row r="2"><c r="B2" s="2"><v>1.25</v></c><c t="e"><v>#N/A</v></c><c t="b"><v>1</v></c></row>"#,
        r#"<row><c t="str"><v>x,"y</v></c></row><row><c t="str"><v>1,5</v></c></row><row><c><v>2e22</v></c></row>"#,
        r#"<row><c t="d"><v>2026-03-01</v></c></row><row><c s="1"><f>A1</f><v>0.5</v></c></row>"#,
    ];
    fuzz(&samples, |random| SourceOptions {
        format: Some(Format::Xlsx),
        header: rarely(random, [true, false]),
        skip_lines: rarely(random, [0, 1]),
        skip_footer: rarely(random, [0, 1]),
        keep_empty_rows: rarely(random, [true, false]),
        ..SourceOptions::default()
    })
    .await;
}
