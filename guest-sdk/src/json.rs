//! A lazy, tolerant, borrowed view of JSON text.
//!
//! A handler reads a dozen values out of thousands, so nothing is decoded until it is asked for.
//! Asking never fails: a value that is missing or of another type reads as empty, numbers keep
//! every digit, and half a surrogate pair becomes U+FFFD.
//!
//! The host compiles this module too, so that both sides read a body the same way. It must not
//! refer to the rest of the crate.

#[path = "json/scan.rs"]
mod scan;
#[path = "json/unescape.rs"]
mod unescape;

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use unescape::unescape;

/// Containers below this depth read as having no members. Opening a container passes over all of
/// its text, so the limit bounds both the work per byte and the recursion of a drop.
const MAX_DEPTH: u8 = 64;
/// Later members of one container read as missing. The index of a long `[0,0,…]` would otherwise
/// take over twenty times the memory of its text.
const MAX_MEMBERS: usize = 1 << 19;

/// A JSON value, or the absence of one. Its `Display` is [`Json::text`], or nothing.
#[derive(Default)]
pub struct Json<'a> {
    raw: &'a str,
    /// The name under which an object holds this value, as written, without its quotes.
    key: &'a str,
    depth: u8,
    index: OnceLock<Box<Index<'a>>>,
}

#[derive(Default)]
struct Index<'a> {
    members: Vec<Json<'a>>,
    /// Whether any key has an escape. Almost none do, and the rest compare as they are written.
    escaped_keys: bool,
    /// What a failed look-up lends. A static would not do, as `Json` is invariant in `'a`.
    missing: Json<'a>,
}

/// The text is not JSON, or is cut short.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    offset: usize,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "not valid JSON (at byte {})", self.offset)
    }
}

impl std::error::Error for Error {}

impl<'a> Json<'a> {
    /// Finds the top-level members of `text`. It is an error if the top level is not JSON, or if
    /// any string or bracket is left open. A nested container that is malformed has no members.
    pub fn parse(text: &'a str) -> Result<Json<'a>, Error> {
        let index = Index::of(text, 0)?;
        Ok(Json { raw: text.trim_ascii(), index: Box::new(index).into(), ..Json::default() })
    }

    /// The value at an RFC 6901 pointer such as `/issue/labels/0/name`; `""` is this value.
    pub fn at(&self, pointer: &str) -> &Json<'a> {
        let mut tokens = pointer.as_bytes().split(|&byte| byte == b'/');
        if tokens.next().is_some_and(|first| !first.is_empty()) {
            return &self.index().missing;
        }
        tokens.fold(self, |value, token| {
            if token.contains(&b'~') {
                let token = String::from_utf8_lossy(token);
                value.get(&token.replace("~1", "/").replace("~0", "~"))
            } else {
                value.member(token)
            }
        })
    }

    /// The member with exactly this key or index. Of repeated keys, the last counts.
    pub fn get(&self, key: &str) -> &Json<'a> {
        self.member(key.as_bytes())
    }

    /// The value at the first of `pointers` that is neither missing, null nor `""`.
    pub fn first(&self, pointers: &[impl AsRef<str>]) -> &Json<'a> {
        let mut values = pointers.iter().map(|pointer| self.at(pointer.as_ref()));
        let found = values.find(|value| value.exists() && value.raw != "\"\"");
        found.unwrap_or_else(|| &self.index().missing)
    }

    /// Whether the value is present and not null.
    pub fn exists(&self) -> bool {
        !matches!(self.raw, "" | "null")
    }

    /// A string unescaped, a number as written, `true` or `false`. Anything else is `None`.
    pub fn text(&self) -> Option<Cow<'a, str>> {
        match self.raw.as_bytes().first()? {
            b'"' => Some(unescape(&self.raw[1..self.raw.len() - 1])),
            b'{' | b'[' | b'n' => None,
            _ => Some(Cow::Borrowed(self.raw)),
        }
    }

    /// [`Json::text`], or `""`.
    pub fn str(&self) -> Cow<'a, str> {
        self.text().unwrap_or_default()
    }

    /// Whether [`Json::text`] is `text`. Both `7` and `"7"` are `"7"`.
    pub fn is(&self, text: &str) -> bool {
        self.text().is_some_and(|own| own == text)
    }

    pub fn is_true(&self) -> bool {
        self.is("true")
    }

    pub fn is_object(&self) -> bool {
        self.raw.starts_with('{')
    }

    pub fn is_array(&self) -> bool {
        self.raw.starts_with('[')
    }

    /// The value's source text; empty if it is missing.
    pub fn raw(&self) -> &'a str {
        self.raw
    }

    /// The items of an array. Any other value has none.
    pub fn items(&self) -> std::slice::Iter<'_, Json<'a>> {
        self.members_if(self.is_array())
    }

    /// The keys and values of an object, in the order written. Any other value has none.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (Cow<'a, str>, &Json<'a>)> {
        let members = self.members_if(self.is_object());
        members.map(|member| (unescape(member.key), member))
    }

    fn members_if(&self, wanted: bool) -> std::slice::Iter<'_, Json<'a>> {
        if wanted { self.index().members.iter() } else { [].iter() }
    }

    fn member(&self, key: &[u8]) -> &Json<'a> {
        if self.raw.is_empty() {
            return self;
        }
        let index = self.index();
        let mut members = index.members.iter();
        let found = if self.is_array() {
            array_index(key).and_then(|position| members.nth(position))
        } else if index.escaped_keys {
            members.rfind(|member| unescape(member.key).as_bytes() == key)
        } else {
            members.rfind(|member| member.key.as_bytes() == key)
        };
        found.unwrap_or(&index.missing)
    }

    fn index(&self) -> &Index<'a> {
        self.index.get_or_init(|| {
            let opens = self.depth < MAX_DEPTH && (self.is_object() || self.is_array());
            let index = opens.then(|| Index::of(self.raw, self.depth).ok());
            Box::new(index.flatten().unwrap_or_default())
        })
    }
}

impl<'a> Index<'a> {
    fn of(text: &'a str, depth: u8) -> Result<Self, Error> {
        // Members average over 32 bytes, and few objects have a hundred.
        let mut members = Vec::with_capacity((text.len() / 32).min(100));
        let scanned = scan::members(text, |key, raw| {
            if members.len() < MAX_MEMBERS {
                members.push(Json { raw, key, depth: depth + 1, index: OnceLock::new() });
            }
        });
        Ok(Self { members, escaped_keys: scanned.map_err(|offset| Error { offset })?, missing: Json::default() })
    }
}

/// RFC 6901 allows no sign and no leading zero.
fn array_index(token: &[u8]) -> Option<usize> {
    match token {
        [b'0'] | [b'1'..=b'9', ..] => str::from_utf8(token).ok()?.parse().ok(),
        _ => None,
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
