//! Builders for what a handler returns.

use std::borrow::Cow;

use crate::{Decision, Event, Fields, Json, Outcome, Sender, Target, field};

const DECISION: &str = "sluice.decision";
const TARGET_KIND: &str = "sluice.target";
const TARGET_PARAM: &str = "sluice.target.";

/// Text that may be absent: a string, a [`Json`] value, or an `Option` of either.
///
/// Payloads leave fields out freely, so the builders skip what is absent or empty.
pub trait Text {
    fn into_text(self) -> Option<String>;
}

impl Text for String {
    fn into_text(self) -> Option<String> {
        (!self.is_empty()).then_some(self)
    }
}

impl Text for Cow<'_, str> {
    fn into_text(self) -> Option<String> {
        self.into_owned().into_text()
    }
}

impl Text for &str {
    fn into_text(self) -> Option<String> {
        self.to_owned().into_text()
    }
}

impl Text for &String {
    fn into_text(self) -> Option<String> {
        self.clone().into_text()
    }
}

impl Text for Json<'_> {
    fn into_text(self) -> Option<String> {
        self.text().into_text()
    }
}

impl<T: Text> Text for Option<T> {
    fn into_text(self) -> Option<String> {
        self?.into_text()
    }
}

fn push(fields: &mut Fields, name: &str, value: impl Text) {
    if let Some(value) = value.into_text() {
        fields.push((name.into(), value));
    }
}

impl Event {
    /// An event in which Claude reads `content`.
    pub fn new(content: impl Into<String>) -> Self {
        Self {
            content: content.into(),
            meta: Vec::new(),
            sender: None,
            message_id: None,
            dedupe_key: None,
            topic: None,
            extra: Vec::new(),
        }
    }

    /// Adds an attribute to the `<channel>` tag. Sessions can filter on it.
    pub fn meta(mut self, name: &str, value: impl Text) -> Self {
        push(&mut self.meta, name, value);
        self
    }

    /// Names the person, by the platform's stable id. Without an id there is no sender.
    pub fn sender(mut self, id: impl Text, name: impl Text) -> Self {
        let name = name.into_text();
        self.sender = id.into_text().map(|id| Sender { id, name });
        self
    }

    /// The platform's id of this message, for reactions.
    pub fn message_id(mut self, id: impl Text) -> Self {
        self.message_id = id.into_text();
        self
    }

    /// Events of one route with the same key are delivered once in 24 hours.
    pub fn dedupe_key(mut self, key: impl Text) -> Self {
        self.dedupe_key = key.into_text();
        self
    }

    /// A newer event on the same topic takes the place of one that is still queued.
    pub fn topic(mut self, topic: impl Text) -> Self {
        self.topic = topic.into_text();
        self
    }

    /// Leaves a note for `authorize` or `reply_target`. Claude never sees it.
    pub fn note(mut self, name: &str, value: impl Text) -> Self {
        push(&mut self.extra, name, value);
        self
    }

    /// Says where replies go, in notes named `sluice.target` and `sluice.target.*`.
    pub fn reply_to(mut self, target: impl Into<Option<Target>>) -> Self {
        self.set_target(target.into());
        self
    }

    fn set_target(&mut self, target: Option<Target>) {
        self.extra.retain(|(name, _)| !name.starts_with(TARGET_KIND));
        if let Some(Target { kind, params }) = target {
            self.extra.push((TARGET_KIND.into(), kind));
            self.extra.extend(params.into_iter().map(|(name, value)| ([TARGET_PARAM, &name].concat(), value)));
        }
    }

    /// Leaves the notes that the host takes in place of its other two calls.
    pub(crate) fn settle(&mut self, decision: Decision, target: Option<Target>) {
        let decision = match decision {
            Decision::Allow => "allow".into(),
            Decision::IfListed => "if-listed".into(),
            Decision::Deny(reason) => ["deny: ", &reason].concat(),
        };
        self.set_target(target);
        self.extra.push((DECISION.into(), decision));
    }

    pub fn get_meta(&self, name: &str) -> Option<&str> {
        field(&self.meta, name)
    }

    pub fn get_note(&self, name: &str) -> Option<&str> {
        field(&self.extra, name)
    }

    /// What [`Event::reply_to`] was given.
    pub fn target(&self) -> Option<Target> {
        let mut target = Target::new(self.get_note(TARGET_KIND)?);
        for (name, value) in &self.extra {
            if let Some(name) = name.strip_prefix(TARGET_PARAM) {
                target = target.param(name, value);
            }
        }
        Some(target)
    }
}

impl Target {
    /// A target of a kind that the route's provider declares.
    pub fn new(kind: &str) -> Self {
        Self { kind: kind.into(), params: Vec::new() }
    }

    /// Gives one of the parameters that the provider leaves to the handler.
    pub fn param(mut self, name: &str, value: impl Text) -> Self {
        push(&mut self.params, name, value);
        self
    }
}

impl Outcome {
    /// Nothing to deliver. The operator reads the reason.
    pub fn ignored(reason: impl Into<String>) -> Self {
        Self::Ignored(reason.into())
    }
}

impl From<Event> for Outcome {
    fn from(event: Event) -> Self {
        Self::Events(vec![event])
    }
}
