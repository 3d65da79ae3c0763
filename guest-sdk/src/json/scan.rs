//! Finds where the members of one container begin and end.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// Calls `found` with the key (empty in an array) and the text of each member of the value in
/// `text`. A scalar has none. The error is the offset at which `text` stops being JSON.
pub fn members<'a>(text: &'a str, found: impl FnMut(&'a str, &'a str)) -> Result<(), usize> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let read = if text.trim_ascii_start().starts_with(['{', '[']) {
        reader.deserialize_any(Members(found))
    } else {
        reader.deserialize_ignored_any(IgnoredAny).map(drop)
    };
    read.and_then(|()| reader.end()).map_err(|error| {
        let lines = text.split_inclusive('\n');
        let before = lines.take(error.line().saturating_sub(1));
        before.map(str::len).sum::<usize>() + error.column()
    })
}

struct Members<F>(F);

impl<'a, F: FnMut(&'a str, &'a str)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let key = key.get();
            self.0(&key[1..key.len() - 1], value.get());
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(value) = items.next_element::<&RawValue>()? {
            self.0("", value.get());
        }
        Ok(())
    }
}
