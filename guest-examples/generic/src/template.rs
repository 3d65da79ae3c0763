//! Text with `{/pointer}` holes. In `{/a|/b}`, the first pointer that finds something wins.

use serde::Deserialize;
use sluice_guest::{Json, Text};

/// Tidying lists every member, so a larger value is printed as it was sent.
const TIDY_LIMIT: usize = 256 * 1024;
/// Bounds the recursion: what lies deeper is printed as it was sent too.
const TIDY_DEPTH: usize = 12;

#[derive(Deserialize)]
pub struct Template(String);

impl Template {
    /// `None` if no hole was filled.
    pub fn fill(&self, json: Json) -> Option<String> {
        let mut text = String::new();
        let mut any_filled = false;
        for mut rest in self.0.lines() {
            let line_start = text.len();
            let (mut holes, mut filled) = (false, false);
            while let Some((before, hole, after)) = next_hole(rest) {
                let value = hole.split('|').find_map(|pointer| render(json.at(pointer)));
                holes = true;
                filled |= value.is_some();
                text.extend([before, value.as_deref().unwrap_or_default()]);
                rest = after;
            }
            text.push_str(rest);
            if holes && !filled {
                text.truncate(line_start);
            } else {
                text.truncate(line_start + text[line_start..].trim_end().len());
                text.push('\n');
            }
            any_filled |= filled;
        }
        text.truncate(text.trim_end().len());
        any_filled.then_some(text)
    }
}

fn next_hole(line: &str) -> Option<(&str, &str, &str)> {
    let start = line.find("{/")?;
    let (hole, after) = line[start + 1..].split_once('}')?;
    Some((&line[..start], hole, after))
}

/// A scalar as text, and a container as compact JSON without its nulls and empties.
pub fn render(value: Json) -> Option<String> {
    if !value.is_object() && !value.is_array() {
        return value.into_text();
    }
    if value.raw().len() > TIDY_LIMIT {
        return value.raw().into_text();
    }
    let mut text = String::new();
    tidy(value, 0, &mut text).then_some(text)
}

/// Appends `value`, and says whether it held anything. If not, the caller takes it back.
fn tidy(value: Json, depth: usize, text: &mut String) -> bool {
    let [open, close] = match value.raw().as_bytes().first() {
        Some(b'{') if depth < TIDY_DEPTH => ['{', '}'],
        Some(b'[') if depth < TIDY_DEPTH => ['[', ']'],
        _ => {
            text.push_str(value.raw());
            return value.exists() && value.raw() != "\"\"";
        }
    };
    text.push(open);
    let start = text.len();
    let entries = value.entries().map(|(key, member)| (Some(key), member));
    for (key, member) in entries.chain(value.items().map(|item| (None, item))) {
        let mark = text.len();
        if mark > start {
            text.push(',');
        }
        if let Some(key) = key.and_then(|key| serde_json::to_string(&key).ok()) {
            text.extend([&key, ":"]);
        }
        if !tidy(member, depth + 1, text) {
            text.truncate(mark);
        }
    }
    let held_something = text.len() > start;
    text.push(close);
    held_something
}
