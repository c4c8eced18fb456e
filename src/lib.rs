//! Pub/sub for tables. [`Publisher`]s read outside systems into versioned tables. A new version
//! triggers [`Transformer`]s, which make more tables, and [`Subscriber`]s, which keep databases and
//! files in step.
//!
//! ```no_run
#![doc = include_str!("../examples/split_users.rs")]
//! ```
//!
//! Use Arrow and DataFusion through [`arrow`] and [`datafusion`], so that their versions match.
//! Each connector is a cargo feature with its module's name, and is on by default.

mod app;
mod cli;
mod connectors;
mod location;
mod project;
mod workspace;

pub use app::App;
#[cfg(feature = "adbc")]
pub use tablecast_adbc as adbc;
#[cfg(feature = "azure")]
pub use tablecast_azure as azure;
pub use tablecast_core::{
    Abilities, Address, BATCH_BYTES, BATCH_ROWS, Backlog, Batches, Cells, Column, ColumnType,
    Connector, Constraints, Content, CursorRange, Delivery, Destination, Error, ErrorKind, Extent,
    Holding, JsonRows, Log, LogRead, Loss, Mode, Name, NameStyle, NativeType, Notices, Offer, Part,
    Peek, Period, Piece, Place, Provenance, ReadRequest, Rejected, Result, Rows, Schema, Secret,
    SecretProvider, Size, Source, State, StdError, TableDelivery, TableRead, TableRequest, Unit,
    VersionId, arrow, async_trait, chrono, constraints, futures, object_store,
};
pub use tablecast_engine::{
    Answer, Argument, Body, Changes, Check, Collected, Collection, Context, Cycle, Edits, Engine,
    Event, Function, FunctionInfo, Generator, Lag, OnFailure, Outcome, Output, Outputs, Planned,
    Publisher, Purged, PurgedCopy, Ring, Role, Selection, Settings, SqlSession, Status, Subscriber,
    Transformer, Update, Var, Verdict, Verified, datafusion,
};
#[cfg(feature = "files")]
pub use tablecast_files as files;
#[cfg(feature = "gcs")]
pub use tablecast_gcs as gcs;
#[cfg(feature = "git")]
pub use tablecast_git as git;
#[cfg(feature = "http")]
pub use tablecast_http as http;
#[cfg(feature = "mariadb")]
pub use tablecast_mariadb as mariadb;
#[cfg(feature = "mongodb")]
pub use tablecast_mongodb as mongodb;
#[cfg(feature = "mysql")]
pub use tablecast_mysql as mysql;
#[cfg(feature = "oracle")]
pub use tablecast_oracle as oracle;
#[cfg(feature = "postgres")]
pub use tablecast_postgres as postgres;
#[cfg(feature = "s3")]
pub use tablecast_s3 as s3;
#[cfg(feature = "sqlite")]
pub use tablecast_sqlite as sqlite;
#[cfg(feature = "taps")]
pub use tablecast_taps as taps;
#[cfg(feature = "webhook")]
pub use tablecast_webhook as webhook;

/// The versioned store, and what can be declared of its tables.
pub mod store {
    pub use tablecast_core::store::{
        CatalogAt, Computed, Counts, Cutoff, DataAt, Keep, Kind, OnSchemaChange, RowSet, Run,
        Store, TableOptions, Version,
    };
}

/// What a program that declares functions needs, with DataFusion's own prelude.
pub mod prelude {
    pub use std::process::ExitCode;

    pub use crate::datafusion::prelude::*;

    #[cfg(feature = "adbc")]
    pub use crate::adbc::{AdbcSource, DuckDbDestination, DuckDbSource};
    #[cfg(feature = "azure")]
    pub use crate::azure::{AzureDestination, AzureSource};
    #[cfg(feature = "files")]
    pub use crate::files::{LocalFileDestination, LocalFileSource};
    #[cfg(feature = "gcs")]
    pub use crate::gcs::{GcsDestination, GcsSource};
    #[cfg(feature = "git")]
    pub use crate::git::GitSource;
    #[cfg(feature = "http")]
    pub use crate::http::HttpSource;
    #[cfg(feature = "mariadb")]
    pub use crate::mariadb::{MariaDbDestination, MariaDbSource};
    #[cfg(feature = "mongodb")]
    pub use crate::mongodb::{MongoDbDestination, MongoDbSource};
    #[cfg(feature = "mysql")]
    pub use crate::mysql::{MySqlDestination, MySqlSource};
    #[cfg(feature = "oracle")]
    pub use crate::oracle::{OracleDestination, OracleSource};
    #[cfg(feature = "postgres")]
    pub use crate::postgres::{PostgresDestination, PostgresSource};
    #[cfg(feature = "s3")]
    pub use crate::s3::{S3Destination, S3Source};
    #[cfg(feature = "sqlite")]
    pub use crate::sqlite::{SqliteDestination, SqliteSource};
    #[cfg(feature = "taps")]
    pub use crate::taps::TapSource;
    #[cfg(feature = "webhook")]
    pub use crate::webhook::WebhookDestination;
    pub use crate::{
        App, Changes, Check, Collection, Column, ColumnType, Context, Edits, Error, Generator,
        Mode, NameStyle, OnFailure, Publisher, Result, Ring, Schema, Secret, Selection, Settings,
        Subscriber, Transformer,
        store::{Keep, Kind, OnSchemaChange, Store, TableOptions},
    };
}

/// Compiles the Rust in the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {
            $(#[doc = include_str!(concat!("../", $path))] mod $name {})*
        };
    }

    pages! {
        readme: "README.md",
        cdc: "docs/cdc.md",
        checks: "docs/checks.md",
        incremental: "docs/incremental.md",
        models: "docs/models.md",
        ticking: "docs/ticking.md",
        concepts: "docs/concepts.md",
        databases: "docs/databases.md",
        delivery: "docs/delivery.md",
        project_file: "docs/project-file.md",
    }
}
