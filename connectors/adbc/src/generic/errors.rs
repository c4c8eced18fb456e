//! A driver's errors, with a kind and without the values of its options.

use std::{cmp::Reverse, sync::Arc};

use adbc_core::error::{Error as AdbcError, Status};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use tablecast_core::{Error, ErrorKind, internal::names_a_secret};

use crate::{driver::Options, session::Explain};

/// A value that isn't named like a secret is hidden from this length on. A shorter one is a flag
/// or a number.
const LONG: usize = 6;

pub(super) fn explainer(options: &Options) -> Explain {
    let secrets = options.0.iter().flat_map(|(key, value)| secrets(key, value));
    let secrets = secrets
        .flat_map(|it| [it.to_owned(), percent_decode_str(it).decode_utf8_lossy().into_owned()])
        .filter(|it| !it.is_empty())
        .sorted_by_key(|it| Reverse(it.len()))
        .collect_vec();
    Arc::new(move |AdbcError { message, status, .. }| {
        let message = secrets.iter().fold(message, |message, it| message.replace(it, "…"));
        let kind = match status {
            Status::IO | Status::Timeout | Status::Cancelled => ErrorKind::Transient,
            Status::InvalidData | Status::Integrity | Status::Internal => ErrorKind::Data,
            _ => ErrorKind::Config,
        };
        Error::new(kind, message.trim())
    })
}

/// A value, and the parts of it that a driver may quote alone when it can't read it as an address.
fn secrets<'a>(key: &str, value: &'a str) -> Vec<&'a str> {
    let place = value.split_once("://").map_or(value, |(_, place)| place);
    let password = place.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
    let settings = place.split(['?', '&', ';', ' ']).filter_map(|it| it.split_once('='));
    let parts =
        password.into_iter().chain(settings.filter(|it| names_a_secret(it.0))).map(|it| it.1);
    // A password that isn't escaped falls apart at these.
    let pieces =
        parts.clone().flat_map(|it| it.split(['@', '/', ':', '?', '#', '&', '=', '\'', '"']));
    let whole = (names_a_secret(key) || value.len() >= LONG).then_some(value);
    whole.into_iter().chain(parts).chain(pieces).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_hidden_when_it_is_quoted_alone() {
        let options = Options(vec![("uri".into(), "db://host/shop?sig=hunter2&x=1".into())]);
        let error = AdbcError::with_message_and_status("`hunter2` is bad", Status::Unknown);
        assert_eq!(explainer(&options)(error).message(), "`…` is bad");
    }
}
