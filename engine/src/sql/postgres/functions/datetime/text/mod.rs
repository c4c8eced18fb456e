//! Dates, times, timestamps and intervals as text.

mod interval;
mod moment;
mod print;
mod scanner;

pub(super) use print::PaddedOffset;
pub(crate) use print::json_text;
pub(super) use scanner::Scanner;
