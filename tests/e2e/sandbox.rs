//! A temporary folder in which the real binary runs, and a transcript of all that it said.

use std::{
    collections::BTreeMap,
    fmt::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use parquet::file::reader::SerializedFileReader;
use regex::Regex;
use tablecast::{App, Collection, Selection};
use tempfile::TempDir;

/// What differs from one run to the next, and what stands for it in a transcript.
const UNSTABLE: [(&str, &str); 8] = [
    (r"\d+\.\d+s\b", "[TIME]"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "[INSTANT]"),
    (r#""seconds":[\d.e-]+"#, r#""seconds":[TIME]"#),
    (r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", "[ID]"),
    (r"_[0-9a-f]{8}/", "_[HASH]/"),
    (r"127\.0\.0\.1:\d+", "[SERVER]"),
    (r"[\d.]+ (B|KiB|MiB)\b", "[SIZE]"),
    (r" \(os error \d+\)", ""),
];

pub struct Sandbox {
    folder: TempDir,
    variables: Vec<(String, String)>,
    transcript: String,
}

/// Compares a sandbox's transcript with the snapshot that has the test's name.
macro_rules! assert_transcript {
    ($sandbox:expr) => {
        insta::with_settings!({ omit_expression => true }, {
            insta::assert_snapshot!($sandbox.transcript());
        })
    };
}
pub(crate) use assert_transcript;

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: Vec::new(), transcript: String::new() }
    }

    /// A sandbox with this project file.
    pub fn with_project(text: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("tablecast.toml", text);
        sandbox
    }

    /// A sandbox with a copy of a folder of the repository.
    pub fn copy_of(folder: &str) -> Self {
        let (sandbox, folder) = (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
        for file in walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap) {
            if file.file_type().is_file() {
                let name = file.path().strip_prefix(&folder).unwrap().to_str().unwrap();
                sandbox.write(name, fs_err::read(file.path()).unwrap());
            }
        }
        sandbox
    }

    /// Sets a variable for the commands that follow, which see no others.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.to_owned(), value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs_err::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs_err::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.path(name)).unwrap()
    }

    /// Changes part of the project file.
    pub fn edit(&mut self, from: &str, to: &str) {
        self.replace("tablecast.toml", from, to);
        self.remark(&format!("the project now says: {}", to.replace('\n', "; ")));
    }

    /// Changes part of any file, with no remark.
    #[track_caller]
    pub fn replace(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "`{name}` has no `{from}`");
        self.write(name, text.replace(from, to));
    }

    /// The bytes of every file below a folder.
    pub fn contents(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        self.files(folder).into_iter().map(|it| (it.clone(), fs_err::read(it).unwrap())).collect()
    }

    /// Tells a transcript's reader what happened between two commands.
    pub fn remark(&mut self, text: &str) {
        writeln!(self.transcript, "# {text}\n").unwrap();
    }

    /// Every file below a folder.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path(folder)).into_iter().map(Result::unwrap);
        entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect()
    }

    /// Every byte of the store, and every value that its Parquet files decode to.
    pub fn store_text(&self) -> String {
        let mut text = String::new();
        for (file, bytes) in self.contents(".tablecast") {
            text += &String::from_utf8_lossy(&bytes);
            if file.extension().is_some_and(|it| it == "parquet") {
                let rows = SerializedFileReader::try_from(&*file).unwrap().into_iter();
                text.extend(rows.map(|row| row.unwrap().to_string()));
            }
        }
        text
    }

    pub fn store_has(&self, text: &str) -> bool {
        self.store_text().contains(text)
    }

    /// The bytes of the store's Parquet files.
    pub fn stored_bytes(&self) -> u64 {
        self.files(".tablecast/data").iter().map(|file| file.metadata().unwrap().len()).sum()
    }

    /// The binary with these arguments, which are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let binary = std::env::var("TABLECAST_BINARY");
        let mut command =
            Command::new(binary.as_deref().unwrap_or(env!("CARGO_BIN_EXE_tablecast")));
        command.args(shlex::split(arguments).expect("the quotes match"));
        command.current_dir(&self.folder).stdin(Stdio::null());
        command.env_clear().envs(self.variables.clone());
        command
    }

    /// Runs a command that must succeed, and gives its stdout.
    #[track_caller]
    pub fn ok(&mut self, arguments: &str) -> String {
        self.exits(0, arguments)
    }

    /// Runs a command that must end with this status, and gives its stdout.
    #[track_caller]
    pub fn exits(&mut self, status: i32, arguments: &str) -> String {
        let (actual, stdout) = self.run(arguments);
        assert_eq!(actual, Some(status), "\n{}", self.transcript);
        stdout
    }

    /// Runs a command that must end with this status, and gives all that it said.
    #[track_caller]
    pub fn says(&self, status: i32, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}\n{said}");
        said
    }

    /// Runs a command, and gives its status and stdout.
    pub fn run(&mut self, arguments: &str) -> (Option<i32>, String) {
        let output = self.command(arguments).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        write!(self.transcript, "$ tablecast {arguments}\n{stdout}").unwrap();
        for line in String::from_utf8(output.stderr).unwrap().lines() {
            writeln!(self.transcript, "{}", format!("! {line}").trim_end()).unwrap();
        }
        if !output.status.success() {
            writeln!(self.transcript, "[{}]", output.status).unwrap();
        }
        self.transcript.push('\n');
        (output.status.code(), stdout)
    }

    /// Runs a cycle of Rust functions on the sandbox's store. It must succeed.
    pub fn run_in_process(&self, collection: Collection) {
        let app = App::new().collection(collection).store(self.path(".tablecast"));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let cycle = app.engine().await.unwrap().run(Selection::all()).await.unwrap();
            assert!(cycle.is_ok(), "{:?}", cycle.errors().next());
        });
    }

    /// The rows of a query on the store, as lines of CSV. It is left out of the transcript.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        let csv = printed(self.command("sql --format csv").arg(sql));
        csv.lines().skip(1).map(String::from).collect()
    }

    /// Each command with its stdout, its stderr after `!`, and its status unless that is 0.
    pub fn transcript(&self) -> String {
        let folder = self.folder.path().canonicalize().unwrap();
        let text = self.transcript.replace(folder.to_str().unwrap(), "[FOLDER]");
        UNSTABLE.iter().fold(text, |text, (pattern, stand_in)| {
            Regex::new(pattern).unwrap().replace_all(&text, *stand_in).into_owned()
        })
    }
}

/// Runs a program that must succeed, and gives its stdout.
#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The value of `TABLECAST_TEST_<name>`, which says where a test server is.
pub fn server(name: &str) -> String {
    std::env::var(format!("TABLECAST_TEST_{name}")).expect("run `eval \"$(.ci/servers start)\"`")
}

/// A port on loopback that refuses connections, for as long as this value holds it.
pub struct ClosedPort(tokio::net::TcpSocket);

impl ClosedPort {
    pub fn new() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }
}
