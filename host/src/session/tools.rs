//! The tools that Claude gets. None changes access, config or handlers.

use super::{Session, inbox, protocol, replies};
use crate::config::RouteConfig;
use crate::provider::TargetKind;
use crate::store::Action;
use crate::text::{self, Clean, Meta};
use anyhow::{Context, Result, bail};
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use std::sync::Arc;

/// What is in every session's list, and in those whose routes have the call.
pub const NAMES: [&str; 5] = ["reply", "ack", "inbox", "react", "edit_message"];

pub fn list(routes: &[Arc<RouteConfig>]) -> Vec<Tool> {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        let tool = json!({ "name": name, "description": description, "inputSchema": schema, "_meta": { protocol::ALWAYS_LOAD: true } });
        serde_json::from_value::<Tool>(tool).expect("this is a tool")
    };
    let chat_id = text("The chat_id attribute of the event.");
    let can = |has: fn(&TargetKind) -> bool| {
        routes.iter().any(|route| route.token.is_some() && route.provider.targets.values().any(has))
    };

    let mut tools = vec![
        tool(
            "reply",
            "Answer the sender of an event, and acknowledge that conversation's events. Long text goes in pieces. The result begins with \
             sent, queued (it will go later; do not send it again), failed, or unknown (it may have been posted; do not send it again).",
            json!({ "chat_id": chat_id, "text": text("The message.") }),
            &["chat_id", "text"],
        ),
        tool(
            "ack",
            "Mark events as handled when they need no reply. A notice's event_id stands for all the events that it sums up.",
            json!({ "event_ids": { "type": "array", "items": { "type": "string" }, "description": "The event_id attributes." } }),
            &["event_ids"],
        ),
        tool(
            "inbox",
            "List the events that are not acknowledged, oldest first, and any fault that keeps events from arriving. With event_id, \
             read that event whole, or list the events of that notice.",
            json!({
                "event_id": text("An event or a notice."),
                "offset": { "type": "integer", "minimum": 0, "description": "Where to go on from: events of a list, or characters of one event." },
            }),
            &[],
        ),
    ];
    if can(|kind| kind.react.is_some()) {
        let properties = json!({ "chat_id": chat_id, "message_id": text("The message_id of an event or of a reply."), "emoji": text("Such as 👍 or 👀.") });
        tools.push(tool(
            "react",
            "Add an emoji reaction to a message.",
            properties,
            &["chat_id", "message_id", "emoji"],
        ));
    }
    if can(|kind| kind.edit.is_some()) {
        let properties =
            json!({ "chat_id": chat_id, "message_id": text("As reply returned it."), "text": text("The new text.") });
        tools.push(tool(
            "edit_message",
            "Replace the text of a message that reply posted.",
            properties,
            &["chat_id", "message_id", "text"],
        ));
    }
    tools
}

/// A tool's result. The only tags in it are those that the host put there.
#[derive(Default)]
pub struct Answer(String);

impl Answer {
    pub fn new(words: String) -> Self {
        Self(Clean::new(words).to_string())
    }

    pub fn line(&mut self, words: String) {
        self.0.extend([&*Clean::new(words), "\n"]);
    }

    pub fn event(&mut self, meta: &Meta, content: &Clean) {
        self.0.extend([&text::tag(meta, content), "\n"]);
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn into_text(self) -> String {
        self.0.trim_end().into()
    }
}

/// An argument, as it is repeated in an error.
pub fn quote(argument: &str) -> String {
    text::line(argument, 60)
}

/// Models write ids with and without quotes.
fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub async fn call(session: Arc<Session>, name: &str, arguments: JsonObject) -> Result<Answer> {
    let given = |key: &str| arguments.get(key).filter(|value| !value.is_null());
    let text = |key: &str| given(key).and_then(as_text).with_context(|| format!("`{key}` is needed, as text"));
    let id = |key: &str| text(key).map(|id| id.trim().to_owned());
    match name {
        "reply" => replies::send(&session, Action::Reply, &id("chat_id")?, None, text("text")?).await,
        "react" => {
            replies::send(&session, Action::React, &id("chat_id")?, Some(id("message_id")?), text("emoji")?).await
        }
        "edit_message" => {
            replies::send(&session, Action::Edit, &id("chat_id")?, Some(id("message_id")?), text("text")?).await
        }
        "ack" => {
            let ids = given("event_ids").map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
            let ids = ids.and_then(|ids| ids.iter().map(as_text).collect::<Option<Vec<_>>>());
            inbox::acknowledge(session, ids.context("`event_ids` is needed, as a list of ids")?).await
        }
        "inbox" => {
            let offset = given("offset").map_or(Some(0), |offset| as_text(offset)?.parse().ok());
            let offset = offset.context("`offset` must be a whole number, 0 or more")?;
            let event_id = given("event_id").map(|_| id("event_id")).transpose()?.filter(|id| !id.is_empty());
            session.store.clone().read_aside(move |db| inbox::read(&session, db, event_id.as_deref(), offset)).await
        }
        _ => bail!("unknown tool"),
    }
}
