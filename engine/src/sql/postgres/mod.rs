//! SQL means what it means in Postgres.

#![allow(dead_code, unused)]

pub(crate) mod functions;
pub(crate) mod subqueries;
pub(crate) mod types;
