//! A TOML file whose faults are reported by file and line, with the fix.

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use std::fmt::{self, Display};
use std::ops::Range;
use toml::Spanned;

#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub file: &'a str,
    pub text: &'a str,
}

/// `FILE:LINE`. The line itself is never shown, since a mistaken one may hold a secret.
#[derive(Clone, Debug, Default)]
pub struct Place(Option<String>);

impl Place {
    pub fn fault(&self, problem: impl Display, fix: impl Display) -> Error {
        anyhow!("{self}{problem:#}\n  fix: {fix}")
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|place| write!(f, "{place}: "))
    }
}

impl Document<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let (problem, fix) = match self.false_space(&span) {
                Some(c) => (
                    format!("this line has the character U+{:04X}, which only looks like a space", c as u32),
                    "type a plain space there".into(),
                ),
                None => explain(error.message().trim(), &self.subject(span.start)),
            };
            self.at_byte(span.start).fault(problem, fix)
        })
    }

    /// One that broke the syntax at `span`. Text that is copied from a web page often has them.
    fn false_space(&self, span: &Range<usize>) -> Option<char> {
        toml::from_str::<toml::Table>(self.text).err()?;
        let marked = self.text.get(span.start..)?.char_indices().take_while(|&(at, _)| at <= span.len());
        marked.map(|(_, c)| c).find(|c| !c.is_ascii() && c.is_whitespace())
    }

    /// What to call the value at `offset`: its key, if that stands right before it.
    fn subject(&self, offset: usize) -> String {
        let before = self.text.get(..offset).and_then(|text| text.trim_end().strip_suffix('='));
        let key = before.and_then(|text| text.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        key.filter(|key| !key.is_empty()).map_or("this".into(), |key| format!("`{key}`"))
    }

    pub fn at<T>(&self, value: &Spanned<T>) -> Place {
        self.at_byte(value.span().start)
    }

    fn at_byte(&self, offset: usize) -> Place {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Place(Some(format!("{}:{line}", self.file)))
    }
}

/// The parser's message as a problem and its fix. Serde quotes values, and this takes them out.
fn explain(message: &str, subject: &str) -> (String, String) {
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let choices = expected.split('`').skip(1).step_by(2);
    let quoted = found.split('`').nth(1).unwrap_or_default();
    if found.starts_with("unknown field") && super::file::TOP_LEVEL_KEYS.contains(&quoted) {
        (
            format!("`{quoted}` does not belong in this table"),
            "put it at the top of sluice.toml, above any [table]".into(),
        )
    } else if found.starts_with("unknown field") {
        (format!("unknown key `{quoted}`"), choose(quoted, choices))
    } else if found.starts_with("unknown variant") {
        (format!("{subject} has an unknown value"), choose(quoted, choices))
    } else if found.starts_with("missing field") {
        (format!("`{quoted}` is missing"), "add it to this table".into())
    } else if found.starts_with("invalid type") || found.starts_with("invalid value") {
        let form = match expected {
            "a boolean" => "true or false, with no quotes",
            "a string" => "text in double quotes",
            "a sequence" => "a list, like [\"a\", \"b\"]",
            "a nonzero u8" => "a whole number from 1 to 255, with no quotes",
            _ if expected.starts_with("a nonzero") => "a whole number above 0, with no quotes",
            "usize" | "u64" | "u32" | "u16" => "a whole number, with no quotes",
            _ if expected.starts_with("struct ") || expected.contains("map") => "a table, like { key = \"value\" }",
            other => other,
        };
        (format!("{subject} has the wrong kind of value"), format!("write {form}"))
    } else if let Some((problem, fix)) = message.split_once(": ") {
        (problem.strip_prefix("this ").map_or(problem.into(), |rest| format!("{subject} {rest}")), fix.into())
    } else if message.starts_with("duplicate key") {
        ("this key or table is there already".into(), "remove or rename one of the two".into())
    } else {
        (message.into(), "correct this line's TOML; text goes in straight double quotes".into())
    }
}

/// The fix for a name that is not among `known`.
pub fn choose<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(near) if likeness(near) > 0.88 => format!("did you mean `{near}`?"),
        Some(_) => format!("use one of: {}", known.join(", ")),
        None => "there is none to choose from".into(),
    }
}
