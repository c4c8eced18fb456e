//! Excel workbooks. A sheet is written out as CSV, so that its titles, names and types are found
//! just as a CSV file's are.

mod overflow;
mod read;
mod sheet;
mod write;

pub(crate) use read::sheet_names;
pub(super) use read::survey;
pub(super) use write::encode;

/// The most digits that Excel keeps of a number.
const DIGITS: usize = 15;

/// How many digits of a number's text carry its value.
fn significant_digits(number: &str) -> usize {
    number.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}
