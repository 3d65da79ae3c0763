//! `settings.events`: which kinds of event a route delivers.

use std::fmt;

use serde::Deserialize;
use sluice_guest::{Event, Outcome};

/// The settings of a handler that has nothing to choose but its events.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub events: Filter,
}

/// A platform's name for what happened, such as `issues.opened`.
pub struct Kind {
    pub event: String,
    /// Empty where the event has no actions.
    pub action: String,
}

impl Kind {
    /// Keeps only what can be part of an identifier, since a name may come from an unsigned header.
    pub fn new(event: &str, action: &str) -> Self {
        let identifier = |name: &str| {
            let fits = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ':');
            let name = &name[..name.floor_char_boundary(100)];
            name[..name.find(|c| !fits(c)).unwrap_or(name.len())].to_owned()
        };
        let event = Some(identifier(event)).filter(|event| !event.is_empty());
        Self { event: event.unwrap_or_else(|| "unknown".into()), action: identifier(action) }
    }

    pub fn pair(&self) -> (&str, &str) {
        (&self.event, &self.action)
    }

    /// An event with no content yet, and the meta `event` and `action`.
    pub fn start(&self) -> Event {
        Event::new(String::with_capacity(256)).meta("event", &self.event).meta("action", &self.action)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.pair() {
            (event, "") => f.write_str(event),
            (event, action) => write!(f, "{event}.{action}"),
        }
    }
}

/// A list of `event`, `event.action`, `*`, or `default` for the handler's own choice.
#[derive(Default, Deserialize)]
pub struct Filter(Option<Vec<Pattern>>);

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.strip_suffix(".*").unwrap_or(&text);
        if name.is_empty() || name != "*" && name.contains(['*', ' ', ',']) {
            return Err(format!("`{text}` is not `event`, `event.action`, `default` or `*`"));
        }
        Ok(Self(name.into()))
    }
}

impl Filter {
    /// Why `kind` is not delivered, if it is not. `by_default` is the handler's own choice.
    pub fn refuses(&self, kind: &Kind, by_default: bool) -> Option<Outcome> {
        let matches = |Pattern(pattern): &Pattern| match pattern.as_str() {
            "*" => true,
            "default" => by_default,
            name => name == kind.event || name.split_once('.') == Some(kind.pair()),
        };
        let reason = match &self.0 {
            None if by_default => return None,
            Some(patterns) if patterns.iter().any(matches) => return None,
            None => format!("this {kind} is not delivered by default: add it to settings.events"),
            Some(_) => format!("{kind} is not in settings.events"),
        };
        Some(Outcome::Ignored(reason))
    }
}
