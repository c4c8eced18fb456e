//! A Tablecast source that reads the new lines of a log file. Make it read your own system.
//!
//! `cargo test -- --nocapture` shows what the kit checks. A program that calls
//! `App::new().source::<LogSource>().main()` can then name it in a project file or in `sync`, as
//! `log://app.log`.

use std::{path::PathBuf, sync::Arc};

use tablecast_core::{
    Address, Connector, Error, Extent, ReadRequest, Result, Source, State, TableRead,
    arrow::array::{ArrayRef, RecordBatch, StringArray},
    async_trait,
};

/// Gives the table `lines`. Its state is the number of lines that it has read.
pub struct LogSource {
    path: PathBuf,
    options: LogOptions,
}

/// What a project file may set beside the `url`.
#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogOptions {
    /// Only lines that hold this text are read.
    containing: String,
}

impl Connector for LogSource {
    const SCHEMES: &'static [&'static str] = &["log"];
    type Options = LogOptions;

    fn open(address: Address, options: LogOptions) -> Result<Self> {
        Ok(Self { path: address.path(), options })
    }
}

#[async_trait]
impl Source for LogSource {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        // Tablecast commits the state with the rows, and hands it back at the next read.
        let seen: usize = request.table("lines").state()?.unwrap_or(0);
        let text = tokio::fs::read_to_string(&self.path).await?;
        // A last line with no end is still being written.
        let lines: Vec<_> =
            text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).collect();
        let new = lines.get(seen..).ok_or_else(|| {
            Error::data("the log has shrunk").file(self.path.display()).hint("use `run --full`")
        })?;
        let wanted = new.iter().filter(|line| line.contains(&self.options.containing));
        let column: ArrayRef = Arc::new(wanted.map(Some).collect::<StringArray>());
        let read = TableRead::from_batch("lines", RecordBatch::try_from_iter([("line", column)])?)?;
        Ok(vec![read.with_extent(Extent::Additions).with_state(State::new(&lines.len())?)])
    }

    // When this changes, the saved state no longer applies.
    async fn fingerprint(&self, _table: &str) -> Result<String> {
        Ok(format!("lines of {} with {:?}", self.path.display(), self.options.containing))
    }
}

#[tokio::test]
async fn passes_the_kit() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("app.log");
    let grow = async || {
        let earlier = std::fs::read_to_string(&path).unwrap_or_default();
        Ok(std::fs::write(&path, earlier + "started\n")?)
    };
    grow().await?;
    let source = LogSource { path: path.clone(), options: LogOptions::default() };
    tablecast_core::kit::SourceKit::new(source).grow(grow).run().await.assert_passed();
    Ok(())
}
