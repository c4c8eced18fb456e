//! Bytes, UUIDs and integers written as text, and read back.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::PAD},
};
use itertools::Itertools;
use tablecast_core::{Error, Result};
use uuid::Uuid;

use super::size::value_size;
use crate::sql::postgres::{
    functions::{Overload, Slot, function},
    types::Kind,
};

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// How many bytes make a line of base64.
const LINE: usize = 57;

const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("cast", |bytes: &[u8]| -> String {
            format!("\\x{}", Encoding::Hex.encode(bytes)?)
        }),
        function!("cast", |text: &str| -> Vec<u8> {
            match text.strip_prefix("\\x") {
                Some(digits) => Encoding::Hex.decode(digits)?,
                None => Encoding::Escape.decode(text)?,
            }
        }),
        Overload {
            result: Slot::Of(Kind::Uuid),
            ..function!("cast", |text: &str| -> String {
                let uuid = parse_uuid(text);
                uuid.ok_or_else(|| Error::data(format!("`{text}` is not a uuid")))?.to_string()
            })
        },
        function!("encode", |bytes: &[u8], name: &str| -> String {
            Encoding::named(name)?.encode(bytes)?
        }),
        function!("decode", |text: &str, name: &str| -> Vec<u8> {
            Encoding::named(name)?.decode(text)?
        }),
        function!("convert_to", |text: &str, charset: &str| -> &[u8] {
            require_utf8(charset)?;
            text.as_bytes()
        }),
        function!("convert_from", |bytes: &[u8], charset: &str| -> &str {
            require_utf8(charset)?;
            let text = str::from_utf8(bytes).ok().filter(|it| !it.contains('\0'));
            text.ok_or_else(|| Error::data("the bytes given to `convert_from` are not UTF-8 text"))?
        }),
        function!("to_hex", |integer: i64| -> String { format!("{integer:x}") }),
        function!("to_hex integer", |integer: i64| -> String { format!("{:x}", integer as i32) }),
    ]
}

#[derive(Clone, Copy)]
enum Encoding {
    Hex,
    Base64,
    /// ASCII as it is, and other bytes in octal, as in `a\377`.
    Escape,
}

impl Encoding {
    fn named(name: &str) -> Result<Self> {
        let all = [Self::Hex, Self::Base64, Self::Escape];
        all.into_iter().find(|it| it.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::config(format!("`{name}` is not an encoding"))
                .hint("use `hex`, `base64` or `escape`")
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Hex => "hex",
            Self::Base64 => "base64",
            Self::Escape => "escape",
        }
    }

    fn encode(self, bytes: &[u8]) -> Result<String> {
        let mut text = String::new();
        match self {
            Self::Hex => return value_size(bytes.len() * 2).map(|_| hex::encode(bytes)),
            Self::Base64 => {
                text.reserve(value_size(bytes.len().div_ceil(3) * 4 + bytes.len() / LINE)?);
                for line in bytes.chunks(LINE) {
                    BASE64.encode_string(line, &mut text);
                    text.extend((line.len() == LINE).then_some('\n'));
                }
            }
            Self::Escape => {
                for byte in bytes {
                    match byte {
                        b'\\' => text.push_str("\\\\"),
                        1..128 => text.push(char::from(*byte)),
                        _ => text.push_str(&format!("\\{byte:03o}")),
                    }
                    value_size(text.len())?;
                }
            }
        }
        Ok(text)
    }

    fn decode(self, text: &str) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::Hex => text.split(SPACES).map(hex::decode).flatten_ok().try_collect().ok(),
            Self::Base64 => BASE64.decode(text.replace(SPACES, "")).ok(),
            Self::Escape => unescape(text.as_bytes()),
        };
        let invalid = || format!("`{text}` is not bytes in the encoding `{}`", self.name());
        bytes.ok_or_else(|| Error::data(invalid()))
    }
}

fn unescape(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, length) = match *rest {
            [] => return Some(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4)
            }
            [b'\\', ..] => return None,
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// Postgres takes braces around the digits, and a hyphen after any four of them.
fn parse_uuid(text: &str) -> Option<Uuid> {
    let bare = text.strip_prefix('{').map_or(Some(text), |it| it.strip_suffix('}'))?;
    let mut bytes = [0; 16];
    hex::decode_to_slice(bare.replace('-', ""), &mut bytes).ok()?;
    bare.split('-').all(|it| !it.is_empty() && it.len() % 4 == 0).then(|| Uuid::from_bytes(bytes))
}

fn require_utf8(charset: &str) -> Result<()> {
    match charset.replace(['-', '_'], "").to_ascii_lowercase().as_str() {
        "utf8" | "unicode" => Ok(()),
        _ => Err(Error::config(format!("text can be converted only as `UTF8`, not `{charset}`"))),
    }
}
