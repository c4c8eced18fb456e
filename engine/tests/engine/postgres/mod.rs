//! SQL gives Postgres's answer or a refusal: the same queries run on both, over the same tables.

mod compare;
mod generated;
mod grammar;
mod judge;
mod replay;
mod sweep;
mod syntax;
mod tally;
mod value;
