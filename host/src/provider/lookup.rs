//! The two ways in which a provider looks into a body: pointers and conditions.

use crate::json::Json;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserializer};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

/// One value or a list of them.
#[derive(Clone, Debug)]
pub struct Many<T>(pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

// An untagged enum would lose the inner error and its line.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("text, a table, or a list of them")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::new(text))?])
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, seq: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(seq))
            }
        }
        deserializer.deserialize_any(Visitor(PhantomData)).map(Many)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Pointer(String);

impl TryFrom<String> for Pointer {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        ensure!(text.starts_with('/'), "`{text}` is not a JSON pointer: begin it with `/`");
        Ok(Self(text))
    }
}

impl Pointer {
    pub fn find<'a>(&self, json: Json<'a>) -> Json<'a> {
        json.at(&self.0)
    }

    pub fn text<'a>(&self, json: Json<'a>) -> Option<Cow<'a, str>> {
        self.find(json).text()
    }

    pub fn set(&self, json: &mut Value, value: Value) -> Result<()> {
        let (parent, key) = self.0.rsplit_once('/').unwrap_or_default();
        let table = json.pointer_mut(parent).and_then(Value::as_object_mut);
        table.with_context(|| format!("the body has no place for {}", self.0))?.insert(key.into(), value);
        Ok(())
    }
}

impl Many<Pointer> {
    /// The first of these places that holds text or a number.
    pub fn text<'a>(&self, json: Json<'a>) -> Option<Cow<'a, str>> {
        self.iter().find_map(|pointer| pointer.text(json).filter(|text| !text.is_empty()))
    }
}

/// Holds when all of its keys do.
#[derive(Clone, Debug, Deserialize)]
pub struct Condition {
    /// At least one of these is present.
    #[serde(default)]
    has: Many<Pointer>,
    /// None of these is present.
    #[serde(default)]
    lacks: Many<Pointer>,
    #[serde(default)]
    starts: BTreeMap<Pointer, String>,
    /// White space at the end is passed over.
    #[serde(default)]
    ends: BTreeMap<Pointer, String>,
    /// The value, or a list of the values allowed.
    #[serde(flatten)]
    equals: BTreeMap<Pointer, Value>,
}

impl Condition {
    fn holds(&self, json: Json) -> bool {
        let present = |pointer: &Pointer| pointer.find(json).exists();
        let test = |pointer: &Pointer, test: &dyn Fn(&str) -> bool| pointer.text(json).is_some_and(|text| test(&text));
        (self.has.is_empty() || self.has.iter().any(present))
            && !self.lacks.iter().any(present)
            && self.starts.iter().all(|(at, start)| test(at, &|text| text.starts_with(start)))
            && self.ends.iter().all(|(at, end)| test(at, &|text| text.trim_end().ends_with(end)))
            && self.equals.iter().all(|(at, wanted)| test(at, &|text| is(wanted, text)))
    }
}

fn is(wanted: &Value, text: &str) -> bool {
    match wanted {
        Value::Array(choices) => choices.iter().any(|choice| is(choice, text)),
        Value::String(wanted) => wanted == text,
        scalar => text.parse::<Value>().is_ok_and(|found| found == *scalar),
    }
}

impl Many<Condition> {
    /// Whether any of the conditions holds; never, if there is none.
    pub fn hold(&self, json: Json) -> bool {
        self.iter().any(|condition| condition.holds(json))
    }

    /// The same, but always if there is none.
    pub fn allow(&self, json: Json) -> bool {
        self.is_empty() || self.hold(json)
    }
}
