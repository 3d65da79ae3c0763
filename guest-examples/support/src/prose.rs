//! Wording an event from pieces of which any may be absent.

use sluice_guest::{Event, Text};

/// Enough for any title or name, and little enough that a hundred fit the output budget.
const PART_LIMIT: usize = 300;
/// A cut URL is of no use, so a longer one is left out.
const URL_LIMIT: usize = 2000;

/// Each method adds to the content, and adds nothing, not even `lead`, if the value is absent.
pub trait Prose: Sized {
    /// Continues the line with a short value, which is kept to that line.
    fn part(self, lead: &str, value: impl Text) -> Self;
    /// A short value on a new line.
    fn line(self, lead: &str, value: impl Text) -> Self;
    /// Continues the line with a value in full, after a colon.
    fn value(self, text: impl Text) -> Self;
    /// A URL on a line of its own.
    fn link(self, lead: &str, url: impl Text) -> Self;
    /// Someone's words in full, as a new paragraph.
    fn words(self, lead: &str, text: impl Text) -> Self;
}

impl Prose for Event {
    fn part(mut self, lead: &str, value: impl Text) -> Self {
        if let Some(value) = value.into_text() {
            self.content.push_str(lead);
            self.content.push_str(&clip(value, PART_LIMIT));
        }
        self
    }

    fn line(self, lead: &str, value: impl Text) -> Self {
        let value = value.into_text().map(|value| clip(value, PART_LIMIT));
        append(self, "\n", lead, value.as_deref())
    }

    fn value(self, text: impl Text) -> Self {
        append(self, "", ": ", text.into_text().as_deref())
    }

    fn link(self, lead: &str, url: impl Text) -> Self {
        let url = url.into_text().filter(|url| url.len() <= URL_LIMIT);
        append(self, "\n", lead, url.as_deref())
    }

    fn words(self, lead: &str, text: impl Text) -> Self {
        let text = text.into_text();
        let text = text.as_deref().map(str::trim_end);
        append(self, "\n\n", lead, text.filter(|text| !text.is_empty()))
    }
}

fn append(mut event: Event, gap: &str, lead: &str, value: Option<&str>) -> Event {
    if let Some(value) = value {
        let gap = if event.content.is_empty() { "" } else { gap };
        event.content.reserve(gap.len() + lead.len() + value.len());
        event.content.extend([gap, lead, value]);
    }
    event
}

/// `text` as one line of at most `limit` bytes, with an ellipsis where it was cut.
pub fn clip(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit));
        text.push('…');
    }
    if text.bytes().any(|byte| matches!(byte, b'\n' | b'\r')) {
        text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    text
}

/// The values that are present, with commas between them.
pub fn joined(values: impl IntoIterator<Item = impl Text>) -> String {
    let present = values.into_iter().filter_map(Text::into_text);
    present.collect::<Vec<_>>().join(", ")
}
