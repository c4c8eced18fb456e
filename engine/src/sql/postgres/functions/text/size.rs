//! The limit on the size of one value, which is checked before the value is built.

use tablecast_core::{Error, Result};

const MAX_SIZE: usize = 1 << 30;

pub(super) fn value_size(size: usize) -> Result<usize> {
    if size > MAX_SIZE {
        return Err(Error::data("a function's result would be over 1 GiB"));
    }
    Ok(size)
}

pub(super) fn append(text: &mut String, more: &str) -> Result<()> {
    value_size(text.len() + more.len())?;
    text.push_str(more);
    Ok(())
}

pub(super) fn joined(parts: &[&str], separator: &str) -> Result<String> {
    let separators = separator.len() * parts.len().saturating_sub(1);
    value_size(separators + parts.iter().map(|it| it.len()).sum::<usize>())?;
    Ok(parts.join(separator))
}
