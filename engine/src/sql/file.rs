//! Places an error in the file that its SQL was read from.

use datafusion::sql::sqlparser::tokenizer::Token;
use itertools::Itertools;
use tablecast_core::Error;

use super::postgres::syntax;

#[derive(Clone)]
pub(crate) struct SqlFile {
    pub path: String,
    pub sql: String,
}

impl SqlFile {
    /// Gives an error this file, and its line where that can be told. One that is about some row, or
    /// another file, stays as it is.
    pub fn locate(&self, error: Error) -> Error {
        if error.place().file.is_some() || error.place().row.is_some() {
            return error;
        }
        let line = self.line_of(error.message());
        line.into_iter().fold(error.file(&self.path), Error::line)
    }

    /// The line that the parser gives, or else the only one with the name that a message quotes.
    fn line_of(&self, message: &str) -> Option<u64> {
        if let Some((_, place)) = message.rsplit_once("Line: ") {
            return place.split(',').next()?.parse().ok();
        }
        if message.contains("found: EOF") {
            return Some(self.sql.trim_end().lines().count() as u64);
        }
        let name = message.split('`').nth(1)?.rsplit(['.', '/']).next()?;
        let tokens = syntax::tokens(&self.sql).ok()?;
        let naming = tokens.iter().filter(|it| match &it.token {
            Token::Word(word) => word.value.eq_ignore_ascii_case(name),
            Token::Placeholder(text) | Token::SingleQuotedString(text) => text == name,
            _ => false,
        });
        naming.map(|it| it.span.start.line).dedup().exactly_one().ok()
    }
}
