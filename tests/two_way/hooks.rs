//! What the platforms send to sluice, signed as each signs it.

use super::platforms::*;
use crate::support::{Answer, SECRET, Site, signature, unix_time};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicU64, Ordering};

/// Listed, and the approver where there is one.
pub const OWNER: u64 = 1001;
/// Listed, and no approver.
pub const MEMBER: u64 = 1002;
pub const STRANGER: u64 = 6001;

fn fresh() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn discord_key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

/// Sets the values at these pointers, whose parents must be there. Null takes a key out.
pub fn with(mut body: Value, changes: Value) -> Value {
    for (pointer, value) in changes.as_object().unwrap() {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let parent = body.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        match value {
            Value::Null => parent.shift_remove(key),
            value => parent.insert(key.into(), value.clone()),
        };
    }
    body
}

impl Platform {
    pub fn user(self, person: u64) -> String {
        format!("{}{person}", if self == Slack { "U" } else { "" })
    }

    /// The direct chat with that person.
    pub fn chat(self, person: u64) -> String {
        format!("{}{person}", ["", "", "D", "", "9"][self as usize])
    }

    /// A comment on issue 7, or a direct message.
    pub fn message(self, person: u64, text: &str) -> Value {
        let (id, user, chat) = (fresh(), self.user(person), self.chat(person));
        match self {
            GitHub => {
                let author = json!({ "id": person, "login": "maintainer" });
                json!({
                    "action": "created", "sender": author,
                    "repository": { "name": "app", "full_name": "acme/app", "owner": { "login": "acme" }, "html_url": "https://github.com/acme/app" },
                    "issue": { "number": 7, "title": "A fault", "user": author, "author_association": "OWNER" },
                    "comment": { "id": id, "body": text, "user": author, "author_association": "OWNER" },
                })
            }
            GitLab => json!({
                "object_kind": "note", "user": { "id": person, "username": "maintainer" },
                "project": { "id": 15, "path_with_namespace": "acme/app", "web_url": "https://gitlab.com/acme/app", "visibility_level": 0 },
                "object_attributes": { "id": id, "note": text, "author_id": person, "action": "create" },
                "issue": { "iid": 7, "title": "A fault", "author_id": person },
            }),
            Slack => json!({
                "type": "event_callback", "event_id": format!("Ev{id}"),
                "event": { "type": "message", "channel": chat, "channel_type": "im", "user": user, "text": text, "ts": self.message_id(id) },
            }),
            Telegram => json!({
                "update_id": id,
                "message": {
                    "message_id": id, "date": 1, "text": text, "chat": { "id": person, "type": "private" },
                    "from": { "id": person, "is_bot": false, "first_name": "Sender" },
                },
            }),
            Discord => json!({
                "type": 2, "id": self.message_id(id), "application_id": "77", "token": INTERACTION_TOKEN, "context": 1,
                "channel_id": chat, "user": { "id": user, "username": "sender" },
                "data": { "name": "claude", "options": [{ "name": "text", "type": 3, "value": text }] },
            }),
        }
    }

    /// The same, written in the owner's chat.
    pub fn message_in_owners_room(self, person: u64, text: &str) -> Value {
        let changes = match self {
            Slack => json!({ "/event/channel": self.chat(OWNER), "/event/channel_type": "mpim" }),
            Telegram => json!({ "/message/chat": { "id": OWNER, "type": "group" } }),
            _ => {
                json!({ "/channel_id": self.chat(OWNER), "/guild_id": "5", "/context": 0, "/user": null, "/member": { "user": { "id": self.user(person) } } })
            }
        };
        with(self.message(person, text), changes)
    }

    /// A press on a button in the owner's chat.
    pub fn press(self, person: u64, value: &str) -> Value {
        let id = fresh();
        match self {
            Slack => json!({
                "type": "block_actions", "user": { "id": self.user(person) }, "channel": { "id": self.chat(OWNER) },
                "actions": [{ "type": "button", "action_id": "button", "value": value, "action_ts": self.message_id(id) }],
            }),
            Telegram => json!({
                "update_id": id,
                "callback_query": {
                    "id": id.to_string(), "data": value, "from": { "id": person, "is_bot": false, "first_name": "Sender" },
                    "message": { "message_id": 1, "date": 1, "chat": { "id": OWNER, "type": "private" } },
                },
            }),
            _ => with(
                self.message(person, ""),
                json!({ "/type": 3, "/channel_id": self.chat(OWNER), "/data": { "component_type": 2, "custom_id": value } }),
            ),
        }
    }

    #[track_caller]
    pub fn deliver(self, site: &Site, route: &str, json: &Value) -> Answer {
        let (path, time) = (format!("/{route}"), unix_time().to_string());
        let (kind, body) = if json["type"] == "block_actions" {
            let form =
                form_urlencoded::Serializer::new(String::new()).append_pair("payload", &json.to_string()).finish();
            ("application/x-www-form-urlencoded", form)
        } else {
            ("application/json", json.to_string())
        };
        let post =
            |headers: &[(&str, &str)]| site.post_raw(&path, &[headers, &[("content-type", kind)]].concat(), &body);
        match self {
            GitHub if json["issue"].is_null() => site.post_github(&path, "pull_request_review_comment", &body),
            GitHub => site.post_github(&path, "issue_comment", &body),
            GitLab => post(&[("x-gitlab-token", SECRET), ("x-gitlab-event", "Note Hook")]),
            Slack => {
                let signed = format!("v0={}", signature(format!("v0:{time}:{body}")));
                post(&[("x-slack-signature", &signed), ("x-slack-request-timestamp", &time)])
            }
            Telegram => post(&[("x-telegram-bot-api-secret-token", SECRET)]),
            Discord => {
                let signed = hex::encode(discord_key().sign(format!("{time}{body}").as_bytes()).to_bytes());
                post(&[("x-signature-ed25519", &signed), ("x-signature-timestamp", &time)])
            }
        }
    }
}
