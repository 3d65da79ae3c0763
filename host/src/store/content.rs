//! An event's text, as the store keeps it: cut where a push ends, and compressed if it is long. Each
//! byte is synced twice, in the log and in the database, which takes longer than compressing it.

use crate::text::{self, Clean};
use lz4_flex::block::{compress, decompress};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

/// How much of an event's content is pushed.
const PUSHED_CHARS: usize = 8000;
/// As many as the pushed characters can take.
const PART_BYTES: usize = 4 * PUSHED_CHARS;
const LONGEST_PLAIN: usize = 1024;

/// Made before the transaction, so that no other request waits for it.
#[derive(Default)]
pub struct Content {
    pub(super) start: Clean,
    /// The start as an LZ4 block, if that is how it is stored.
    pub(super) packed_start: Option<Vec<u8>>,
    /// The rest as LZ4 blocks, each with the number of characters before it.
    pub(super) parts: Vec<(i64, Vec<u8>)>,
    /// The characters of the whole, if there is a rest.
    pub(super) length: Option<i64>,
    pub(super) bytes: usize,
}

impl From<Clean> for Content {
    fn from(whole: Clean) -> Self {
        let (bytes, pushed) = (whole.len(), text::first_chars(&whole, PUSHED_CHARS));
        let packed_start = (pushed.len() > LONGEST_PLAIN).then(|| compress(pushed.as_bytes()));
        let (mut parts, mut chars, mut rest) = (Vec::new(), PUSHED_CHARS as i64, &whole[pushed.len()..]);
        while !rest.is_empty() {
            let part;
            (part, rest) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            parts.push((chars, compress(part.as_bytes())));
            chars += part.chars().count() as i64;
        }
        let length = (!parts.is_empty()).then_some(chars);
        let start = if parts.is_empty() { whole } else { Clean::new(pushed.into()) };
        Self { start, packed_start, parts, length, bytes }
    }
}

/// A column that holds text, or an LZ4 block of it.
pub(super) struct Unpacked(pub String);

impl FromSql for Unpacked {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let ValueRef::Blob(block) = value else { return String::column_result(value).map(Self) };
        let mut bytes = decompress(block, PART_BYTES).map_err(FromSqlError::other)?;
        bytes.shrink_to_fit();
        String::from_utf8(bytes).map(Self).map_err(FromSqlError::other)
    }
}
