//! A lazy, tolerant, borrowed view of JSON text.
//!
//! A handler reads a dozen values out of thousands, so nothing is decoded until it is asked for.
//! Asking never fails: a value that is missing or of another type reads as empty, numbers keep
//! every digit, and half a surrogate pair becomes U+FFFD.
//!
//! The host compiles this module too, so that both sides read a body the same way. It must not
//! refer to the rest of the crate.

#[path = "json/document.rs"]
mod document;
#[path = "json/scan.rs"]
mod scan;
#[path = "json/unescape.rs"]
mod unescape;

use std::borrow::Cow;
use std::fmt;

pub use document::{Document, Error};
use unescape::unescape;

/// Later members of one container are not listed. The list of a long `[0,0,…]` would otherwise take
/// over twenty times the memory of its text.
const MAX_LISTED: usize = 1 << 19;

/// A value of a [`Document`], or the absence of one. Its `Display` is [`Json::text`], or nothing.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    document: &'a Document<'a>,
    raw: &'a str,
    /// Where it stands among the document's containers, if it is one.
    container: usize,
}

impl Default for Json<'_> {
    /// A missing value.
    fn default() -> Self {
        Self { document: &document::EMPTY, raw: "", container: 0 }
    }
}

impl<'a> Json<'a> {
    /// The value at an RFC 6901 pointer such as `/issue/labels/0/name`; `""` is this value.
    #[inline(always)]
    pub fn at(self, pointer: &str) -> Self {
        // With no early exit in it, the compiler works this out for a literal.
        let is_one_key = |key: &[u8]| key.iter().fold(true, |plain, &byte| plain & (byte != b'/') & (byte != b'~'));
        match pointer.as_bytes() {
            [b'/', key @ ..] if is_one_key(key) => self.member(key),
            _ => self.follow(pointer),
        }
    }

    fn follow(mut self, pointer: &str) -> Self {
        let mut rest = pointer.as_bytes();
        while let [b'/', tokens @ ..] = rest {
            let mut token;
            (token, rest) = tokens.split_at(tokens.iter().take_while(|&&byte| byte != b'/' && byte != b'~').count());
            self = if rest.first() == Some(&b'~') {
                (token, rest) = tokens.split_at(tokens.iter().take_while(|&&byte| byte != b'/').count());
                self.get(&String::from_utf8_lossy(token).replace("~1", "/").replace("~0", "~"))
            } else {
                self.member(token)
            };
        }
        if rest.is_empty() { self } else { Self::default() }
    }

    /// The member with exactly this key or index. Of repeated keys, the last counts. Each call
    /// searches the container, so use [`Json::items`] or [`Json::entries`] to read all of it.
    pub fn get(self, key: &str) -> Self {
        self.member(key.as_bytes())
    }

    /// The value at the first of `pointers` that is neither missing, null nor `""`.
    pub fn first(self, pointers: &[impl AsRef<str>]) -> Self {
        let mut values = pointers.iter().map(|pointer| self.at(pointer.as_ref()));
        values.find(|value| value.exists() && value.raw != "\"\"").unwrap_or_default()
    }

    /// Whether the value is present and not null.
    pub fn exists(self) -> bool {
        !matches!(self.raw, "" | "null")
    }

    /// A string unescaped, a number as written, `true` or `false`. Anything else is `None`.
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.raw.as_bytes().first()? {
            b'"' => Some(unescape(&self.raw[1..self.raw.len() - 1])),
            b'{' | b'[' | b'n' => None,
            _ => Some(Cow::Borrowed(self.raw)),
        }
    }

    /// [`Json::text`], or `""`.
    pub fn str(self) -> Cow<'a, str> {
        self.text().unwrap_or_default()
    }

    /// Whether [`Json::text`] is `text`. Both `7` and `"7"` are `"7"`.
    pub fn is(self, text: &str) -> bool {
        self.text().is_some_and(|own| own == text)
    }

    pub fn is_true(self) -> bool {
        self.is("true")
    }

    pub fn is_object(self) -> bool {
        self.raw.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.raw.starts_with('[')
    }

    /// The value's source text; empty if it is missing.
    pub fn raw(self) -> &'a str {
        self.raw
    }

    /// The first 524,288 items of an array. Any other value has none, nor has one that is malformed.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> + DoubleEndedIterator + Clone {
        self.list('[', usize::MAX).into_iter().map(|(_, item)| item)
    }

    /// The keys and values of an object, in the order written, within the same limits as [`Json::items`].
    pub fn entries(self) -> impl ExactSizeIterator<Item = (Cow<'a, str>, Self)> + DoubleEndedIterator {
        self.list('{', usize::MAX).into_iter().map(|(key, member)| (unescape(key), member))
    }

    /// At most so many members, from the first, if this value opens with `bracket`.
    fn list(self, bracket: char, most: usize) -> Vec<(&'a str, Self)> {
        let mut members = Vec::new();
        let keep = |key, member| {
            members.push((key, self.document.json(member)));
            members.len() < most.min(MAX_LISTED)
        };
        let listed = self.raw.starts_with(bracket) && self.document.members(self.container, keep).is_ok();
        if listed { members } else { Vec::new() }
    }

    fn member(self, key: &[u8]) -> Self {
        if self.is_object() && self.document.can_search(key) {
            self.document.search(self.container, key).map(|found| self.document.json(found))
        } else {
            self.listed_member(key)
        }
        .unwrap_or_default()
    }

    #[inline(never)]
    fn listed_member(self, key: &[u8]) -> Option<Self> {
        match key {
            // RFC 6901 allows no sign and no leading zero.
            [b'0'] | [b'1'..=b'9', ..] if self.is_array() => {
                let position: usize = str::from_utf8(key).ok()?.parse().ok()?;
                self.list('[', position.saturating_add(1)).get(position).map(|&(_, item)| item)
            }
            _ => self.entries().rfind(|(own, _)| own.as_bytes() == key).map(|(_, member)| member),
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.str())
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Json({})", self.raw)
    }
}
