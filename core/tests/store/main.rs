//! The store, through its public API.

mod checksums;
mod costs;
mod counting;
mod duckdb;
mod faults;
mod fixture;
mod formats;
mod history;
mod inventory;
mod keys;
mod model;
mod postgres;
mod types;
mod writes;
