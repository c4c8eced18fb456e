//! Takes numbers and words from the front of a text.

use tablecast_core::Error;

/// The text that is still to be read.
#[derive(Clone, Copy)]
pub(in super::super) struct Scanner<'a>(pub &'a str);

impl<'a> Scanner<'a> {
    /// Reads something, or else nothing at all.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    pub fn is_done(self) -> bool {
        self.0.is_empty()
    }

    /// The next character, if it is one of these.
    pub fn one_of(&mut self, wanted: &str) -> Option<char> {
        self.one_if(|next| wanted.contains(next))
    }

    pub fn one_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.0.chars().next().filter(|next| wanted(*next))?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    /// The characters up to the first that is not wanted, if there are any.
    pub fn run(&mut self, wanted: impl Fn(char) -> bool) -> Option<&'a str> {
        let (run, rest) = self.0.split_at(self.0.find(|it| !wanted(it)).unwrap_or(self.0.len()));
        self.0 = rest;
        (!run.is_empty()).then_some(run)
    }

    /// Skips spaces and commas, and says whether there were any.
    pub fn gap(&mut self) -> bool {
        self.run(|it| it.is_ascii_whitespace() || it == ',').is_some()
    }

    pub fn digits(&mut self) -> Option<&'a str> {
        self.run(|it| it.is_ascii_digit())
    }

    pub fn number(&mut self) -> Option<i64> {
        self.digits()?.parse().ok()
    }

    /// A point and any digits after it.
    pub fn fraction(&mut self) -> Option<&'a str> {
        let start = self.0;
        self.one_of(".")?;
        Some(&start[..=self.digits().map_or(0, str::len)])
    }

    /// A point and its digits as nanoseconds, or 0 if there is no point.
    pub fn nanos(&mut self) -> i64 {
        self.fraction().map_or(0, nanos_in)
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.run(|it| it.is_ascii_alphabetic())
    }

    /// Which of these the next word is, in any case.
    pub fn keyword(&mut self, keywords: &[&str]) -> Option<usize> {
        self.attempt(|text| {
            let word = text.word()?;
            keywords.iter().position(|it| it.eq_ignore_ascii_case(word))
        })
    }
}

/// The nanoseconds in a fraction of a second, such as `.25`.
pub(super) fn nanos_in(fraction: &str) -> i64 {
    let digits = fraction.bytes().skip(1).chain(std::iter::repeat(b'0')).take(10);
    (digits.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')) + 5) / 10
}

pub(super) fn unreadable(text: &str, kind: &str, example: &str) -> Error {
    let error = Error::data(format!("`{text}` can't be read as {kind}"));
    match Scanner(text.trim_start()).keyword(&["now", "today", "tomorrow", "yesterday"]) {
        Some(_) => error.hint("use `now()` or `current_date`"),
        None => error.hint(format!("write it like `{example}`")),
    }
}
