//! `init`, which writes a project or a crate from the files in `template/`.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use clap::Args;
use tablecast_core::{Error, Result};

use crate::{
    cli::{Exit, report},
    project::FILE_NAME,
    workspace::STORE_FOLDER,
};

const USERS: &str = include_str!("../template/users.csv");

#[derive(Args)]
pub(crate) struct Init {
    /// Where to write it [default: the working folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Write a Rust program that declares its functions in code
    #[arg(long, group = "crate")]
    rust: bool,
    /// Write a Rust crate with a source of your own, and its test
    #[arg(long, group = "crate")]
    connector: bool,
    /// The checkout of Tablecast that the crate depends on [default: the one this was built from]
    #[arg(long, value_name = "DIR", requires = "crate")]
    path: Option<PathBuf>,
    /// The repository of Tablecast that the crate depends on, in place of a checkout
    #[arg(long, value_name = "URL", requires = "crate", conflicts_with = "path")]
    git: Option<String>,
}

/// What to write, and what to say of it.
struct Template {
    /// Paths with their contents. The first is the one to name.
    files: Vec<(&'static str, String)>,
    ignored: String,
    besides: &'static str,
    next: &'static str,
}

/// Where a new crate finds Tablecast's crates.
enum Origin {
    Checkout(PathBuf),
    Git(String),
}

impl Init {
    pub(super) fn execute(self) -> Result<Exit> {
        let template = if self.rust {
            Template::rust(&self.origin()?)?
        } else if self.connector {
            Template::connector(&self.origin()?)?
        } else {
            Template::project()
        };
        template.write(&self.folder.unwrap_or_default())?;
        Ok(Exit::Done)
    }

    fn origin(&self) -> Result<Origin> {
        if let Some(url) = &self.git {
            return Ok(Origin::Git(url.clone()));
        }
        let checkout = self.path.as_deref().unwrap_or(Path::new(env!("CARGO_MANIFEST_DIR")));
        if checkout.join("core/Cargo.toml").is_file() {
            return Ok(Origin::Checkout(fs_err::canonicalize(checkout)?));
        }
        let error = match &self.path {
            Some(path) => format!("`{}` is not a checkout of Tablecast", path.display()),
            None => "the crate needs Tablecast's source, which isn't where this was built".into(),
        };
        Err(Error::config(error)
            .hint("name a checkout with `--path DIR`, or a repository with `--git URL`"))
    }
}

impl Origin {
    /// A new crate's `Cargo.toml`, for a dependency that is in this folder of the source. From a
    /// checkout it also gets the lock file, and with it the versions that were tested.
    fn cargo_files(&self, manifest: &str, folder: &str) -> Result<Vec<(&'static str, String)>> {
        let (key, value, lock) = match self {
            Self::Git(url) => ("git", url.clone(), None),
            Self::Checkout(root) => {
                let lock = fs_err::read_to_string(root.join("Cargo.lock"))?;
                ("path", root.join(folder).display().to_string(), Some(("Cargo.lock", lock)))
            }
        };
        let manifest = manifest.replace("ORIGIN", &format!("{key} = {}", toml::Value::from(value)));
        Ok([("Cargo.toml", manifest)].into_iter().chain(lock).collect())
    }
}

impl Template {
    fn project() -> Self {
        let files = [
            (FILE_NAME, include_str!("../template/project/tablecast.toml")),
            ("data/users.csv", USERS),
            ("models/active_users.sql", include_str!("../template/project/active_users.sql")),
            ("models/inactive_users.sql", include_str!("../template/project/inactive_users.sql")),
        ];
        Self {
            files: files.map(|(path, text)| (path, text.to_owned())).into(),
            ignored: format!("{STORE_FOLDER}/\n.env\n"),
            besides: "two models and a little data",
            next: "tablecast run",
        }
    }

    fn rust(origin: &Origin) -> Result<Self> {
        let mut files = origin.cargo_files(include_str!("../template/rust/manifest.toml"), "")?;
        files.push(("src/main.rs", include_str!("../template/rust/main.rs").into()));
        files.push(("data/users.csv", USERS.into()));
        Ok(Self {
            files,
            ignored: format!("target/\n{STORE_FOLDER}/\n.env\n"),
            besides: "a program with its test, and a little data",
            next: "cargo run -- run",
        })
    }

    fn connector(origin: &Origin) -> Result<Self> {
        let manifest = include_str!("../template/connector/manifest.toml");
        let mut files = origin.cargo_files(manifest, "core")?;
        files.push(("src/lib.rs", include_str!("../template/connector/lib.rs").into()));
        Ok(Self {
            files,
            ignored: "target/\n".into(),
            besides: "and a source with its test",
            next: "cargo test",
        })
    }

    fn write(&self, folder: &Path) -> Result<()> {
        let mut paths = self.files.iter().map(|(path, _)| folder.join(path));
        if let Some(taken) = paths.find(|path| path.exists()) {
            return Err(Error::config(format!("`{}` is already there", taken.display()))
                .hint("give another folder, as in `tablecast init demo`"));
        }
        for (path, contents) in &self.files {
            create(&folder.join(path), contents)?;
        }
        let ignore = folder.join(".gitignore");
        if !ignore.exists() {
            create(&ignore, &self.ignored)?;
        }
        let first = folder.join(self.files[0].0);
        report::say(format_args!("wrote `{}`, {}", first.display(), self.besides));
        if folder.as_os_str().is_empty() {
            report::say(format_args!("next: {}", self.next));
        } else {
            report::say(format_args!("next: cd {} && {}", folder.display(), self.next));
        }
        Ok(())
    }
}

fn create(path: &Path, contents: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs_err::create_dir_all(folder)?;
    }
    Ok(fs_err::File::create_new(path)?.write_all(contents.as_bytes())?)
}
