//! Recognising the bot itself in a group.

use sluice_guest::{Json, Request};

use crate::message::{replied_to, text};

pub struct Bot<'r> {
    id: Option<&'r str>,
    name: Option<&'r str>,
}

impl<'r> Bot<'r> {
    pub fn new(request: &'r Request, configured_name: Option<&'r str>) -> Self {
        let name = configured_name.or(request.extra("sluice.bot_name"));
        Self {
            id: request.extra("sluice.bot_id"),
            name: name.map(|name| name.trim_start_matches('@')).filter(|name| !name.is_empty()),
        }
    }

    pub fn has_name(&self) -> bool {
        self.name.is_some()
    }

    pub fn is(&self, user: Json) -> bool {
        self.id.is_some_and(|id| user.at("/id").is(id)) || self.is_named(&user.at("/username").str())
    }

    pub fn is_addressed_by(&self, message: Json) -> bool {
        let mut entities = message.first(&["/entities", "/caption_entities"]).items();
        self.is_mentioned_in(&text(message).str())
            || replied_to(message).is_some_and(|earlier| self.is(earlier.at("/from")))
            || entities.any(|entity| self.is(entity.at("/user")))
    }

    /// Finds `@name` and `/command@name`, but not `@name_2` or `mail@name`.
    fn is_mentioned_in(&self, text: &str) -> bool {
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        text.match_indices('@').any(|(at, _)| {
            let name = text[at + 1..].split(|c| !in_name(c)).next();
            let before = text[..at].trim_end_matches(in_name);
            name.is_some_and(|name| self.is_named(name)) && (before.len() == at || before.ends_with('/'))
        })
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}
