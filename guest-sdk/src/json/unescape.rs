//! Decodes the inside of a JSON string. It cannot fail, where serde_json refuses the half of a
//! surrogate pair that a platform leaves when it cuts a text in the middle of an emoji.

use std::borrow::Cow;

pub fn unescape(mut rest: &str) -> Cow<'_, str> {
    let mut text = String::new();
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.reserve(rest.len());
        text.push_str(&rest[..at]);
        let (decoded, length) = escape(&rest[at..]);
        text.push(decoded);
        rest = &rest[at + length..];
    }
    if text.is_empty() {
        return Cow::Borrowed(rest);
    }
    text.push_str(rest);
    Cow::Owned(text)
}

/// What the escape at the start of `text` stands for, and its length.
fn escape(text: &str) -> (char, usize) {
    let decoded = match text.as_bytes().get(1) {
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(&same @ (b'"' | b'\\' | b'/')) => same.into(),
        _ => {
            let units = [0, 6].into_iter().map_while(|at| code_unit(text.get(at..)?));
            return match char::decode_utf16(units).next() {
                Some(Ok(decoded)) => (decoded, 6 * decoded.len_utf16()),
                Some(Err(_)) => (char::REPLACEMENT_CHARACTER, 6),
                None => ('\\', 1),
            };
        }
    };
    (decoded, 2)
}

fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.as_bytes().get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
