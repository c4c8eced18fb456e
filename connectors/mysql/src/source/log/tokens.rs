//! The words of a statement, apart from its comments and whatever is quoted.

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// In backticks.
    Name(String),
    Text,
    Sign(char),
}

impl<'a> Token<'a> {
    pub fn word(&self) -> Option<&'a str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

pub(super) fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        rest = past_comments(rest);
        let first = rest.chars().next()?;
        let (token, length) = match first {
            '`' | '\'' | '"' => {
                let length = quoted_length(rest, first);
                let inside = rest[1..length].strip_suffix('`').filter(|_| first == '`');
                (inside.map_or(Token::Text, |name| Token::Name(name.replace("``", "`"))), length)
            }
            _ => match rest.find(is_separator).unwrap_or(rest.len()) {
                0 => (Token::Sign(first), 1),
                length => (Token::Word(&rest[..length]), length),
            },
        };
        rest = &rest[length..];
        Some(token)
    })
}

pub(super) fn is_separator(character: char) -> bool {
    character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_'
}

/// A quote within is doubled, or in a text may follow a backslash.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1).peekable();
    while let Some((at, character)) = characters.next() {
        if character == '\\' && quote != '`' {
            characters.next();
        } else if character == quote && characters.next_if(|next| next.1 == quote).is_none() {
            return at + 1;
        }
    }
    text.len()
}

/// What stands in `/*!80000 … */` is run, and so is no comment.
fn past_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let after = |end: &str| text.split_once(end).unwrap_or_default().1;
        let is_dashed =
            text.strip_prefix("--").is_some_and(|it| it.starts_with(char::is_whitespace));
        text = match ["/*!", "/*M!", "/*m!"].iter().find_map(|start| text.strip_prefix(start)) {
            Some(rest) => rest.trim_start_matches(|it: char| it.is_ascii_digit()),
            None if text.starts_with("/*") => after("*/"),
            None if text.starts_with('#') || is_dashed => after("\n"),
            None => return text,
        };
    }
}
