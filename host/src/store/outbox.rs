//! What is to be sent to platforms, and what was.

use super::{AsJson, Db, Event, Topic, Tx, named_enum};
use crate::clock::{self, Millis};
use crate::provider::Target;
use anyhow::Result;
use rusqlite::{Row, params};

named_enum!(Action {
    Reply = "reply",
    Edit = "edit",
    React = "react",
    Typing = "typing",
    /// The host's own words to a sender.
    Note = "note",
    Prompt = "prompt",
    /// Takes a prompt's buttons off.
    Close = "close",
});

named_enum!(Progress {
    Queued = "queued",
    /// A request is under way; after a crash, no one knows what came of it.
    Sending = "sending",
    Sent = "sent",
    Failed = "failed",
    Unknown = "unknown",
});

impl Progress {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Sending)
    }
}

#[derive(Clone)]
pub struct Chat {
    pub id: i64,
    pub route: String,
    pub created_at: Millis,
    /// None if replies are read over HTTP.
    pub target: Option<Target>,
}

pub struct NewMessage {
    pub route: String,
    pub chat: Option<i64>,
    pub approval: Option<i64>,
    pub target: Option<Target>,
    pub action: Action,
    pub text: String,
    pub message_id: Option<String>,
}

impl NewMessage {
    pub fn new(route: &str, target: Option<Target>, action: Action, text: String) -> Self {
        Self { route: route.into(), chat: None, approval: None, target, action, text, message_id: None }
    }
}

#[derive(Clone)]
pub struct Message {
    pub id: i64,
    pub route: String,
    pub created_at: Millis,
    pub chat: Option<i64>,
    pub approval: Option<i64>,
    pub target: Option<Target>,
    pub action: Action,
    pub text: String,
    pub message_id: Option<String>,
    pub state: Progress,
    /// The platform's id of each piece sent so far.
    pub posted: Vec<String>,
    pub attempts: u32,
    pub due_at: Millis,
    pub reason: Option<String>,
}

macro_rules! select_messages {
    ($rest:literal) => {
        concat!(
            "SELECT id, created_at, chat, approval, target, action, text, message_id, state, posted, attempts, due_at, reason, route
             FROM outbox ",
            $rest
        )
    };
}

fn target(row: &Row, column: usize) -> rusqlite::Result<Option<Target>> {
    Ok(row.get::<_, Option<AsJson<_>>>(column)?.map(|target| target.0))
}

impl Message {
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({ "text": self.text, "state": self.state, "reason": self.reason, "at": clock::rfc3339(self.created_at) })
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            created_at: row.get(1)?,
            chat: row.get(2)?,
            approval: row.get(3)?,
            target: target(row, 4)?,
            action: row.get(5)?,
            text: row.get(6)?,
            message_id: row.get(7)?,
            state: row.get(8)?,
            posted: row.get::<_, AsJson<_>>(9)?.0,
            attempts: row.get(10)?,
            due_at: row.get(11)?,
            reason: row.get(12)?,
            route: row.get(13)?,
        })
    }
}

impl Db<'_> {
    pub fn chat(&self, id: i64) -> Result<Option<Chat>> {
        let sql = "SELECT route, created_at, target FROM chats WHERE id = ?1
                   UNION ALL SELECT route, received_at, NULL FROM events WHERE id = ?1 AND chat = ?1 AND room IS NULL";
        self.one(sql, [id], |row| Ok(Chat { id, route: row.get(0)?, created_at: row.get(1)?, target: target(row, 2)? }))
    }

    pub fn message(&self, id: i64) -> Result<Option<Message>> {
        self.one(select_messages!("WHERE id = ?"), [id], Message::read)
    }

    /// The oldest of a route's messages that is not settled. The rest wait behind it, in order.
    pub fn next_message(&self, route: &str) -> Result<Option<Message>> {
        self.one(
            select_messages!("WHERE route = ? AND state IN ('queued', 'sending') ORDER BY id LIMIT 1"),
            [route],
            Message::read,
        )
    }

    pub fn unsent(&self, route: &str) -> Result<i64> {
        Ok(self
            .value("SELECT count(*) FROM outbox WHERE route = ? AND state IN ('queued', 'sending')", [route])?
            .unwrap_or(0))
    }

    pub fn replies(&self, chat: i64) -> Result<Vec<Message>> {
        self.all(select_messages!("WHERE chat = ? AND action = 'reply' ORDER BY id"), [chat], Message::read)
    }

    /// The replies in an event's chat since it came.
    pub fn replies_to(&self, event: &Event) -> Result<Vec<Message>> {
        self.all(
            select_messages!("WHERE chat = ? AND action = 'reply' AND created_at >= ? ORDER BY id"),
            (event.chat, event.received_at),
            Message::read,
        )
    }

    pub fn prompt(&self, approval: i64) -> Result<Option<Message>> {
        self.one(select_messages!("WHERE approval = ? AND action = 'prompt'"), [approval], Message::read)
    }

    pub fn last_message_id(&self) -> Result<i64> {
        Ok(self.value("SELECT max(id) FROM outbox", [])?.unwrap_or(0))
    }

    /// The next few of a route's messages that are read over HTTP.
    pub fn messages_for_http(&self, route: &str, after: i64) -> Result<Vec<Message>> {
        self.all(
            select_messages!("WHERE id > ? AND route = ? AND target IS NULL ORDER BY id LIMIT 16"),
            params![after, route],
            Message::read,
        )
    }
}

impl Tx<'_> {
    /// A message with no target is sent by being stored.
    pub fn enqueue(&self, message: &NewMessage) -> Result<i64> {
        self.touch(Topic::Outbox);
        let NewMessage { route, chat, approval, target, action, text, message_id } = message;
        let state = if target.is_some() { Progress::Queued } else { Progress::Sent };
        self.insert(
            "INSERT INTO outbox (route, created_at, chat, approval, target, action, text, message_id, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![route, clock::now(), chat, approval, target.as_ref().map(AsJson), action, text, message_id, state],
        )
    }

    /// Shows the typing indicator in a chat that has one, unless something is on its way there.
    pub fn show_typing(&self, chat: i64) -> Result<()> {
        if self.value("SELECT typing FROM chats WHERE id = ?", [chat])? == Some(true)
            && let Some(Chat { route, target, .. }) = self.chat(chat)?
            && self.next_message(&route)?.is_none()
        {
            self.enqueue(&NewMessage {
                chat: Some(chat),
                ..NewMessage::new(&route, target, Action::Typing, String::new())
            })?;
        }
        Ok(())
    }

    pub fn save_progress(&self, message: &Message) -> Result<()> {
        self.touch(Topic::Outbox);
        let Message { id, state, posted, attempts, due_at, reason, .. } = message;
        let sql = "UPDATE outbox SET state = ?, posted = ?, attempts = ?, due_at = ?, reason = ? WHERE id = ?";
        self.run(sql, params![state, AsJson(posted), attempts, due_at, reason, id]).map(drop)
    }

    pub fn put_off(&self, id: i64, until: Millis, reason: &str) -> Result<()> {
        self.touch(Topic::Outbox);
        let sql = "UPDATE outbox SET due_at = ?, reason = ? WHERE id = ? AND state IN ('queued', 'sending')";
        self.run(sql, params![until, reason, id]).map(drop)
    }

    /// Fails what waits for a route that can no longer send.
    pub fn abandon_messages(&self, sending_routes: &[String]) -> Result<()> {
        let sql = "UPDATE outbox SET state = iif(state = 'sending', 'unknown', 'failed'), reason = 'the route no longer has a token'
                   WHERE state IN ('queued', 'sending') AND route NOT IN (SELECT value FROM json_each(?))";
        if self.run(sql, [AsJson(sending_routes)])? > 0 {
            self.touch(Topic::Outbox);
        }
        Ok(())
    }
}
