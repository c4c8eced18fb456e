//! `init`.

use std::{io::Write, path::Path};

use tablecast_core::{Error, Result};

use crate::{
    cli::{Exit, report},
    project::FILE_NAME,
    workspace::STORE_FOLDER,
};

const FILES: [(&str, &str); 4] = [
    (FILE_NAME, include_str!("../template/tablecast.toml")),
    ("data/users.csv", include_str!("../template/users.csv")),
    ("models/active_users.sql", include_str!("../template/active_users.sql")),
    ("models/inactive_users.sql", include_str!("../template/inactive_users.sql")),
];

pub(super) fn init(folder: &Path) -> Result<Exit> {
    if let Some(taken) = FILES.iter().map(|file| folder.join(file.0)).find(|path| path.exists()) {
        return Err(Error::config(format!("`{}` is already there", taken.display()))
            .hint("give another folder, as in `tablecast init demo`"));
    }
    fs_err::create_dir_all(folder.join("data"))?;
    fs_err::create_dir_all(folder.join("models"))?;
    for (name, contents) in FILES {
        create(&folder.join(name), contents)?;
    }
    let ignore = folder.join(".gitignore");
    if !ignore.exists() {
        create(&ignore, &format!("{STORE_FOLDER}/\n.env\n"))?;
    }
    let project = folder.join(FILE_NAME);
    report::say(format_args!("wrote `{}`, two models and a little data", project.display()));
    if folder.as_os_str().is_empty() {
        report::say("next: tablecast run");
    } else {
        report::say(format_args!("next: cd {} && tablecast run", folder.display()));
    }
    Ok(Exit::Done)
}

fn create(path: &Path, contents: &str) -> Result<()> {
    Ok(fs_err::File::create_new(path)?.write_all(contents.as_bytes())?)
}
