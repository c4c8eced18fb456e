//! The store, through its public API.

mod duckdb;
mod faults;
mod fixture;
mod history;
mod inventory;
mod keys;
mod model;
mod postgres;
mod types;
mod writes;
