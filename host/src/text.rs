//! Outside text, made safe for the place where it is shown.

use crate::fields::{Fields, Packed};
use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fmt::Write;

/// Tags that Claude takes as the client's own. The client escapes only `</channel>`.
const TAGS: [&str; 2] = ["channel", "system-reminder"];
const HOST_ATTRIBUTES: [&str; 10] =
    ["route", "event_id", "received_at", "chat_id", "message_id", "user", "user_id", "repeat", "truncated", "source"];
const MAX_KEYS: usize = 32;
const MAX_KEY_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 1024;
const MAX_META_BYTES: usize = 4096;

/// Text in which no tag of [`TAGS`] can open or close. Nothing else can be pushed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Clean(String);

impl Clean {
    pub fn new(text: String) -> Self {
        let mut clean = String::new();
        let mut copied = 0;
        for at in memchr::memchr_iter(b'<', text.as_bytes()).filter(|&at| names_a_tag(&text[at + 1..])) {
            clean.extend([&text[copied..at], "&lt;"]);
            copied = at + 1;
        }
        Self(if copied == 0 { text } else { clean + &text[copied..] })
    }
}

impl std::ops::Deref for Clean {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

fn names_a_tag(after_bracket: &str) -> bool {
    let name = after_bracket.trim_start_matches(|c: char| c == '/' || c.is_whitespace() || is_invisible(c));
    TAGS.iter().any(|tag| {
        let mut seen = name.chars().filter(|&c| !is_invisible(c));
        tag.chars().all(|wanted| seen.next().is_some_and(|c| c.eq_ignore_ascii_case(&wanted)))
    })
}

/// Controls (but for line breaks and tabs), bidi marks and all else that is drawn as nothing.
fn is_invisible(c: char) -> bool {
    let control = c.is_control() && c != '\n' && c != '\t';
    control || !c.is_ascii() && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// The attributes of a `<channel>` tag: valid names, and values that cannot end the attribute.
#[derive(Clone, Debug, Default)]
pub struct Meta(Packed);

impl Meta {
    /// Adds those of a handler's attributes that are valid, and within the limits.
    pub fn add_from_handler(&mut self, fields: Fields) {
        let (most_keys, most_bytes) = (self.0.iter().len() + MAX_KEYS, self.size() + MAX_META_BYTES);
        for (mut key, value) in fields {
            key.make_ascii_lowercase();
            if key.contains('-') {
                key = key.replace('-', "_");
            }
            let valid = key.starts_with(|c: char| !c.is_ascii_digit())
                && key.len() <= MAX_KEY_BYTES
                && key.bytes().all(|b| b == b'_' || b.is_ascii_alphanumeric());
            let reserved = HOST_ATTRIBUTES.contains(&key.as_str()) || key.starts_with("sluice_");
            if valid && !reserved && self.0.iter().len() < most_keys && self.get(&key).is_none() {
                let value = attribute_value(&value);
                if self.size() + key.len() + value.len() <= most_bytes {
                    self.0.push(&key, &value);
                }
            }
        }
    }

    /// Adds one of the host's own attributes.
    pub fn set(&mut self, key: &'static str, value: impl AsRef<str>) {
        self.0.push(key, &attribute_value(value.as_ref()));
    }

    pub fn append(&mut self, other: &Self) {
        other.0.iter().for_each(|(key, value)| self.0.push(key, value));
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)
    }

    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// What summaries count an event under.
    pub fn kind(&self) -> String {
        let parts: Vec<_> = ["event", "action"].iter().filter_map(|key| self.get(key)).collect();
        if parts.is_empty() { "event".into() } else { shorten(&parts.join(" "), 60).into_owned() }
    }
}

impl Serialize for Meta {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter())
    }
}

/// Reads back what the store holds, which was clean when it was written.
impl<'de> Deserialize<'de> for Meta {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;
        impl<'de> serde::de::Visitor<'de> for InOrder {
            type Value = Meta;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("attributes")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Meta, A::Error> {
                std::iter::from_fn(|| map.next_entry::<String, String>().transpose())
                    .collect::<Result<_, _>>()
                    .map(Meta)
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}

fn attribute_value(value: &str) -> Cow<'_, str> {
    let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'<' | b'>');
    if value.len() <= MAX_VALUE_BYTES && value.bytes().all(plain) {
        return value.into();
    }
    let value = shorten(value, MAX_VALUE_BYTES).replace(breaks, " ");
    let escaped = value.replace('"', "&quot;").replace('<', "&lt;").replace('>', "&gt;");
    shorten(&escaped, MAX_VALUE_BYTES).into_owned().into()
}

/// An event as Claude Code lays it out for Claude.
pub fn tag(meta: &Meta, content: &str) -> String {
    let mut tag = String::from("<channel source=\"sluice\"");
    for (key, value) in meta.0.iter() {
        let _ = write!(tag, " {key}=\"{value}\"");
    }
    format!("{tag}>\n{content}\n</channel>")
}

/// For terminals and approval prompts: every character that would not be seen is spelled out.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) || matches!(c, '\u{2028}' | '\u{2029}') {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// JSON text in which those characters are escapes, which changes nothing for a parser.
pub fn visible_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if is_invisible(c) {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// [`visible`], on one line of about `bytes` at most.
pub fn line(text: &str, bytes: usize) -> String {
    visible(&shorten(text, bytes).split_whitespace().collect::<Vec<_>>().join(" "))
}

/// At most `bytes` of the text, with an ellipsis if that is not all.
pub fn shorten(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))]).into()
}

/// The first `count` characters.
pub fn first_chars(text: &str, count: usize) -> &str {
    match text.as_bytes().get(..count) {
        None => return text,
        Some(start) if start.is_ascii() => return &text[..count],
        Some(_) => {}
    }
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
