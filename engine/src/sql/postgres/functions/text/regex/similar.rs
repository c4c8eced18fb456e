//! The patterns of `SIMILAR TO`, as regular expressions.

use tablecast_core::{Error, Result};

/// A regular expression for the whole text. What is between two escaped `"` is its only group.
pub(super) fn translated(pattern: &str, escape: Option<char>) -> Result<String> {
    let mut expression = String::from("^(?:");
    // The part before the group takes as little as it can, and the group as much.
    let mut markers = ["){1,1}?(", "){1,1}(?:"].into_iter();
    let (mut characters, mut brackets) = (pattern.chars(), 0_u32);
    let mut first_member = 0;
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => match characters.next() {
                Some('"') if brackets == 0 => {
                    expression += markers.next().ok_or_else(|| {
                        Error::data(format!(
                            "the pattern `{pattern}` has more than two escaped `\"`"
                        ))
                    })?
                }
                Some(escaped) => expression.extend(['\\', escaped]),
                None => {}
            },
            '\\' => expression += r"\\",
            '[' => {
                expression.push('[');
                if brackets == 0 {
                    first_member =
                        expression.len() + usize::from(characters.as_str().starts_with('^'));
                }
                brackets += 1;
            }
            _ if brackets > 0 => {
                brackets -= u32::from(character == ']' && expression.len() > first_member);
                expression.push(character);
            }
            '%' => expression += ".*",
            '_' => expression.push('.'),
            '(' => expression += "(?:",
            '.' | '^' | '$' => expression.extend(['\\', character]),
            _ => expression.push(character),
        }
    }
    Ok(expression + ")$")
}
