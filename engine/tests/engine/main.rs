//! The engine, driven through its public API with connectors that live in memory.

mod answers;
mod blink;
mod checks;
mod cycles;
mod delivery;
mod execution;
mod fixture;
mod generators;
mod graph;
mod incremental;
mod lookups;
mod maintenance;
mod postgres;
mod repeats;
mod rings;
mod serving;
mod sql;
mod subqueries;
mod ticking;
mod workers;
