//! The `tablecast` binary, used as a person would use it.
//!
//! After a change of wording, `INSTA_UPDATE=always cargo test --test e2e` rewrites the transcripts
//! in `snapshots/`, and the pages in `docs/reference`. Read the difference before you commit it.

mod apis;
mod bad_input;
mod changes;
mod checks;
mod column_rules;
mod column_types;
mod commands;
mod connecting;
mod copy_schema;
mod daily_files;
mod database;
mod delta;
mod dev;
mod duckdb;
mod incremental;
mod init;
mod keep_going;
mod kills;
mod logs;
mod maintenance;
mod mariadb;
mod models;
mod mongodb;
mod names;
mod object_stores;
mod operating;
mod project_file;
mod purge;
mod real_data;
mod references;
mod released;
mod rereading;
mod sandbox;
mod secrets;
mod serve;
mod stopping;
mod store;
mod surface;
mod sync;
mod taps;
mod team;
mod upkeep;
mod vars;
mod verify_source;
mod web;
mod wrong_bodies;
