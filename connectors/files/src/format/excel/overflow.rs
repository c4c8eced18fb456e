//! Finds the cells that are formatted as a time of day and hold more, as a sum of hours does.
//!
//! Excel stores a time as a count of days, so 1.25 is 30 hours under `h:mm`, and 6:00 on 1 January
//! 1900 under `m/d/yy h:mm`. calamine gives one kind of value for both, and the formats apart.

use std::collections::HashSet;

use calamine::{DataRef, Style};
use tablecast_core::Result;

use super::sheet::Workbook;

/// Ten years. Beyond them a value is a date, of which only the time is shown.
const MOST_DAYS: f64 = 3653.0;

/// Whether only its format says if a value is a duration.
pub(super) fn is_possible(value: &DataRef<'_>) -> bool {
    let DataRef::DateTime(value) = value else { return false };
    let (days, millis) = (value.as_f64(), (value.as_f64() * 86_400_000.0).round());
    !value.is_duration() && !(0.0..86_400_000.0).contains(&millis) && days.abs() < MOST_DAYS
}

/// The rows and columns of such cells. It takes a pass over the sheet.
pub(super) fn find(workbook: &mut Workbook, sheet: &str) -> Result<HashSet<(u32, u32)>> {
    let (mut cells, mut found) = (workbook.worksheet_cells_reader(sheet)?, HashSet::new());
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        if is_possible(cell.get_value()) && cells.styles().get(style).is_some_and(shows_time_alone)
        {
            found.insert(cell.get_position());
        }
    }
    Ok(found)
}

fn shows_time_alone(style: &Style) -> bool {
    let Some(format) = &style.number_format else { return false };
    let fields = fields(&format.format_code);
    // calamine has no code for these two, which are East Asia's `h:mm` and `h:mm:ss`.
    matches!(format.format_id, Some(32 | 33))
        || fields.contains(['h', 's']) && !fields.contains(['d', 'y'])
}

/// A format's first section in lower case, without its literal text, colours and locale.
fn fields(code: &str) -> String {
    let (mut fields, mut characters) = (String::new(), code.chars());
    while let Some(character) = characters.next() {
        match character {
            ';' => break,
            '"' => _ = characters.find(|it| *it == '"'),
            '[' => _ = characters.find(|it| *it == ']'),
            '\\' | '_' | '*' => _ = characters.next(),
            _ => fields.push(character.to_ascii_lowercase()),
        }
    }
    fields
}
