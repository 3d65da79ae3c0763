//! Text and JSON with `{holes}`, filled in one pass so that no value is ever read as a template.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;

/// What stays unescaped in a path segment.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

/// Gives the value of a hole by name.
pub type Values<'a, 'v> = &'a dyn Fn(&str) -> Option<Cow<'v, str>>;

#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    Hole(Hole),
}

/// `{name}`; `{name:int}` takes only a whole number; with a final `?` the value may be absent.
#[derive(Clone, Debug)]
pub struct Hole {
    pub name: String,
    integer: bool,
    optional: bool,
}

impl Hole {
    fn value<'v>(&self, values: Values<'_, 'v>) -> Result<Option<Cow<'v, str>>> {
        let Some(value) = values(&self.name) else {
            ensure!(self.optional, "`{}` has no value", self.name);
            return Ok(None);
        };
        ensure!(!self.integer || value.parse::<i64>().is_ok(), "`{}` must be a whole number", self.name);
        Ok(Some(value))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    pub source: String,
    pub parts: Vec<Part>,
}

impl TryFrom<String> for Template {
    type Error = anyhow::Error;

    fn try_from(source: String) -> Result<Self> {
        let mut parts = Vec::new();
        let mut rest = source.as_str();
        while let Some((text, after)) = rest.split_once('{') {
            let (hole, after) =
                after.split_once('}').with_context(|| format!("a `{{` in `{source}` is never closed"))?;
            let required = hole.trim_end_matches('?');
            let name = required.trim_end_matches(":int");
            parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
            parts.push(Part::Hole(Hole { name: name.into(), integer: name != required, optional: required != hole }));
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Text(rest.into())));
        Ok(Self { source, parts })
    }
}

impl Template {
    pub fn holes(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Hole(hole) => Some(hole.name.as_str()),
            Part::Text(_) => None,
        })
    }

    pub fn fill(&self, values: Values) -> Result<String> {
        self.fill_with(values, |_, value| Ok(value.into()))
    }

    /// Fills a URL's path. No value can add, drop or climb a segment.
    pub fn fill_path(&self, values: Values) -> Result<String> {
        self.fill_with(values, |name, value| match value {
            "" | "." | ".." => bail!("`{name}` cannot be part of a path"),
            _ => Ok(utf8_percent_encode(value, SEGMENT).to_string()),
        })
    }

    fn fill_with(&self, values: Values, encode: impl Fn(&str, &str) -> Result<String>) -> Result<String> {
        let pieces = self.parts.iter().map(|part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Hole(hole) => encode(&hole.name, &hole.value(values)?.unwrap_or_default()),
        });
        pieces.collect()
    }
}

/// A JSON document whose strings are templates.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Tree {
    Text(Template),
    List(Vec<Tree>),
    Table(Vec<(String, Tree)>),
    Fixed(Value),
}

impl TryFrom<Value> for Tree {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        Ok(match value {
            Value::String(text) => Self::Text(text.try_into()?),
            Value::Array(items) => Self::List(items.into_iter().map(Self::try_from).collect::<Result<_>>()?),
            Value::Object(entries) => Self::Table(
                entries.into_iter().map(|(key, value)| Ok((key, value.try_into()?))).collect::<Result<_>>()?,
            ),
            fixed => Self::Fixed(fixed),
        })
    }
}

impl Tree {
    pub fn holes(&self) -> Vec<&str> {
        match self {
            Self::Text(template) => template.holes().collect(),
            Self::List(items) => items.iter().flat_map(Self::holes).collect(),
            Self::Table(entries) => entries.iter().flat_map(|(_, tree)| tree.holes()).collect(),
            Self::Fixed(_) => Vec::new(),
        }
    }

    /// A key whose whole value is an absent optional hole is left out.
    pub fn fill(&self, values: Values) -> Result<Value> {
        Ok(match self {
            Self::Text(template) => match template.parts.as_slice() {
                [Part::Hole(hole)] => match hole.value(values)? {
                    Some(value) if hole.integer => value.parse::<i64>()?.into(),
                    value => value.into(),
                },
                _ => template.fill(values)?.into(),
            },
            Self::List(items) => items.iter().map(|item| item.fill(values)).collect::<Result<_>>()?,
            Self::Table(entries) => {
                let filled = entries.iter().map(|(key, tree)| Ok((key.clone(), tree.fill(values)?)));
                Value::Object(filled.filter(|entry| !matches!(entry, Ok((_, Value::Null)))).collect::<Result<_>>()?)
            }
            Self::Fixed(value) => value.clone(),
        })
    }
}
