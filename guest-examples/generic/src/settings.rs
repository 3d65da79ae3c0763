use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use sluice_guest::{Json, Result};
use wildmatch::WildMatch;

use crate::template::Template;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(crate) content: Pointers,
    pub(crate) template: Option<Template>,
    pub(crate) meta: BTreeMap<String, Pointers>,
    pub(crate) sender: Pointers,
    pub(crate) topic: Pointers,
    pub(crate) dedupe: Pointers,
    pub(crate) conversation: Pointers,
    events: Option<Vec<String>>,
    pub(crate) reply: Option<bool>,
}

impl Settings {
    pub(crate) fn reads_json(&self) -> bool {
        let pointers = [&self.content, &self.sender, &self.topic, &self.dedupe, &self.conversation];
        self.template.is_some() || !self.meta.is_empty() || pointers.iter().any(|pointers| !pointers.0.is_empty())
    }

    /// Why an event with this meta `event` is not delivered, if it is not.
    pub(crate) fn refuses(&self, event: Option<&str>) -> Result<Option<String>> {
        let Some(globs) = &self.events else {
            return Ok(None);
        };
        let name = event.unwrap_or_default();
        if globs.iter().any(|glob| WildMatch::new(glob).matches(name)) {
            return Ok(None);
        }
        if !self.meta.contains_key("event") {
            return Err("settings.events needs settings.meta.event, a pointer to the name".into());
        }
        let name = event.unwrap_or("a body with no event name");
        Ok(Some(format!("{name} is not in settings.events")))
    }
}

/// A JSON pointer, or a list of them in which the first that finds something wins.
#[derive(Default)]
pub(crate) struct Pointers(Vec<String>);

impl Pointers {
    pub fn find<'a>(&self, json: Json<'a>) -> Option<Json<'a>> {
        Some(json.first(&self.0)).filter(|value| value.exists())
    }

    fn checked<E: de::Error>(pointers: Vec<String>) -> Result<Self, E> {
        let is_pointer = |text: &&String| text.is_empty() || text.starts_with('/');
        match pointers.iter().find(|text| !is_pointer(text)) {
            Some(text) => Err(E::custom(format_args!("`{text}` is not a JSON pointer, which looks like `/data/id`"))),
            None => Ok(Self(pointers)),
        }
    }
}

impl<'de> Deserialize<'de> for Pointers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Pointers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON pointer or a list of them")
    }

    fn visit_str<E: de::Error>(self, pointer: &str) -> Result<Self, E> {
        Self::checked(vec![pointer.into()])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Self::checked(Vec::deserialize(de::value::SeqAccessDeserializer::new(list))?)
    }
}
