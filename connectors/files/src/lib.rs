//! Reads and writes CSV, TSV, JSON, JSON Lines, Parquet, Arrow IPC and Excel, and reads Avro and logs.
//! With the feature `delta`, it reads and writes Delta Lake tables too.
//!
//! [`LocalFileSource`] and [`LocalFileDestination`] work on this machine's disk. A connector for an
//! object store implements [`bucket::Service`]. Any other place implements [`Storage`], and wraps
//! [`FileSource`] and [`FileDestination`].
//!
//! ```
//! use tablecast_files::{Format, LocalFileDestination, LocalFileSource};
//!
//! let drop_zone = LocalFileSource::new("inbox/*.csv.gz").incremental(true).null(["NA"]);
//! let export = LocalFileDestination::new("out/").format(Format::Parquet);
//! ```

mod blocking;
pub mod bucket;
mod compression;
mod dataset;
mod delta;
mod destination;
mod encoder;
mod file;
mod folder_markers;
mod format;
#[cfg(test)]
mod fuzz;
mod glob;
mod input;
mod join;
mod local;
mod options;
mod partition;
mod path_columns;
mod read_back;
mod reading;
mod single_file;
mod source;
mod storage;
mod table_formats;
mod target;
mod text;
mod typing;

pub use object_store;

pub use destination::FileDestination;
pub use format::Format;
pub use local::{LocalFileDestination, LocalFileSource};
pub use options::{DateOrder, DecimalMark, DestinationOptions, SourceOptions};
pub use partition::PartitionBy;
pub use source::FileSource;
pub use storage::{ByteStream, Storage};
