//! What each platform's documentation says about its API. Nothing here is read from sluice's
//! provider files, and tests/schemas holds it against the platforms' published types.

use super::mock::{Call, Response};
use crate::support::TOKEN;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Platform {
    GitHub,
    GitLab,
    Slack,
    Telegram,
    Discord,
}
pub use Platform::*;

pub const ALL: [Platform; 5] = [GitHub, GitLab, Slack, Telegram, Discord];
pub const CHATS: [Platform; 3] = [Slack, Telegram, Discord];
pub const BOT_NAME: &str = "example_bot";
pub const INTERACTION_TOKEN: &str = "aW50ZXJhY3Rpb24";

/// Each operation, and the field that it cannot do without.
type Operations = &'static [(&'static str, &'static str)];

const GITHUB: Operations = &[
    ("POST /repos/{owner}/{repo}/issues/{issue_number}/comments", "body"),
    ("PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", "body"),
    ("POST /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions", "content"),
    ("POST /repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies", "body"),
    ("PATCH /repos/{owner}/{repo}/pulls/comments/{comment_id}", "body"),
    ("POST /repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions", "content"),
];
const GITLAB: Operations = &[
    ("POST /projects/{id}/issues/{iid}/notes", "body"),
    ("PUT /projects/{id}/issues/{iid}/notes/{note}", "body"),
    ("POST /projects/{id}/issues/{iid}/notes/{note}/award_emoji", "name"),
    ("POST /projects/{id}/issues/{iid}/discussions/{discussion}/notes", "body"),
    ("PUT /projects/{id}/issues/{iid}/discussions/{discussion}/notes/{note}", "body"),
    ("POST /projects/{id}/merge_requests/{iid}/notes", "body"),
    ("PUT /projects/{id}/merge_requests/{iid}/notes/{note}", "body"),
    ("POST /projects/{id}/merge_requests/{iid}/notes/{note}/award_emoji", "name"),
    ("POST /projects/{id}/merge_requests/{iid}/discussions/{discussion}/notes", "body"),
    ("PUT /projects/{id}/merge_requests/{iid}/discussions/{discussion}/notes/{note}", "body"),
];
const SLACK: Operations =
    &[("POST /chat.postMessage", "text"), ("POST /chat.update", "text"), ("POST /reactions.add", "name")];
const TELEGRAM: Operations = &[
    ("POST /{bot}/sendMessage", "text"),
    ("POST /{bot}/editMessageText", "text"),
    ("POST /{bot}/setMessageReaction", "message_id"),
    ("POST /{bot}/sendChatAction", "action"),
    ("POST /{bot}/answerCallbackQuery", "callback_query_id"),
    ("POST /{bot}/getUpdates", ""),
    ("POST /{bot}/getMe", ""),
];
const DISCORD: Operations = &[
    ("POST /webhooks/{application}/{token}", "content"),
    ("PATCH /webhooks/{application}/{token}/messages/{message}", "content"),
    ("POST /channels/{channel}/messages", "content"),
    ("PATCH /channels/{channel}/messages/{message}", "content"),
    ("PUT /channels/{channel}/messages/{message}/reactions/{emoji}/@me", ""),
    ("POST /channels/{channel}/typing", ""),
];

impl Platform {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn prefix(self) -> &'static str {
        ["", "/api/v4", "/api", "", "/api/v10"][self as usize]
    }

    /// The longest message. Slack cuts a post only at 40,000, but refuses an edit above 4,000.
    pub fn limit(self) -> usize {
        [65_536, 1_000_000, 4000, 4096, 2000][self as usize]
    }

    pub fn operations(self) -> Operations {
        [GITHUB, GITLAB, SLACK, TELEGRAM, DISCORD][self as usize]
    }

    fn is_authorised(self, call: &Call) -> bool {
        let bearer = call.header("authorization") == format!("Bearer {TOKEN}");
        match self {
            GitHub => bearer && !call.header("user-agent").is_empty(),
            GitLab => bearer || call.header("private-token") == TOKEN,
            Slack => bearer,
            Telegram => call.params[0] == format!("bot{TOKEN}"),
            Discord if !call.header("user-agent").starts_with("DiscordBot (") => false,
            Discord if call.path.starts_with("/webhooks") => call.params[1] == INTERACTION_TOKEN,
            Discord => call.header("authorization") == format!("Bot {TOKEN}"),
        }
    }

    pub fn error(self, status: u16, words: &str) -> Response {
        match self {
            GitHub | GitLab => Response::new(status, json!({ "message": words })),
            Slack => Response::new(if status == 429 { 429 } else { 200 }, json!({ "ok": false, "error": words })),
            Telegram => Response::new(status, json!({ "ok": false, "error_code": status, "description": words })),
            Discord => Response::new(status, json!({ "message": words, "code": 0 })),
        }
    }

    pub fn limited(self, seconds: u64) -> Response {
        let mut response = self.error(429, if self == Slack { "ratelimited" } else { "Too Many Requests" });
        match self {
            GitHub | Slack => response = response.header("retry-after", seconds),
            GitLab => response = Response::new(429, json!("Retry later")).header("retry-after", seconds),
            Telegram => response.body["parameters"] = json!({ "retry_after": seconds }),
            Discord => {
                let wait = seconds as f64 + 0.25;
                response.body =
                    json!({ "message": "You are being rate limited.", "retry_after": wait, "global": false });
            }
        }
        response
    }

    /// Why the platform would not take this request.
    pub fn objection(self, call: &Call) -> Option<Response> {
        let Some((_, needed)) = self.operations().iter().find(|(name, _)| *name == call.operation) else {
            return Some(self.error(404, "Not Found"));
        };
        if !self.is_authorised(call) {
            return Some(self.error(401, if self == Slack { "invalid_auth" } else { "Unauthorized" }));
        }
        let over = |pointer: &str, limit: usize| {
            call.body.pointer(pointer).and_then(Value::as_str).is_some_and(|text| text.encode_utf16().count() > limit)
        };
        let is_reaction = call.path.ends_with("/reactions");
        let too_long = !is_reaction && call.text().encode_utf16().count() > self.limit()
            || over("/blocks/0/text/text", 3000)
            || over("/reply_markup/inline_keyboard/0/0/callback_data", 64)
            || over("/components/0/components/0/custom_id", 100)
            || call.path.ends_with("/answerCallbackQuery") && over("/text", 200);
        let field = &call.body[needed];
        let missing =
            !needed.is_empty() && (field.is_null() || field.as_str().is_some_and(|text| text.trim().is_empty()));
        let reactions = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];
        let bad_emoji = is_reaction && !reactions.contains(&call.text())
            || call.body["reaction"][0]["emoji"]
                .as_str()
                .is_some_and(|emoji| !["👍", "👀", "❤", "❤\u{200d}🔥"].contains(&emoji))
            || call.body["name"].as_str().is_some_and(|name| !name.is_ascii());
        let problem = [(too_long, "msg_too_long"), (missing, "no_text"), (bad_emoji, "invalid_name")];
        let (_, words) = problem.iter().find(|(found, _)| *found)?;
        Some(self.error(if self == GitHub { 422 } else { 400 }, words))
    }

    /// How the platform writes the id of its `number`th message.
    pub fn message_id(self, number: u64) -> String {
        match self {
            Slack => format!("1700000000.{number:06}"),
            Discord => format!("1300000000000{number:06}"),
            _ => number.to_string(),
        }
    }

    pub fn success(self, call: &Call, number: u64) -> Response {
        let (id, text, body) = (self.message_id(number), call.text(), &call.body);
        let created = if call.operation.starts_with("POST") { 201 } else { 200 };
        let ok = |result: Value| (200, json!({ "ok": true, "result": result }));
        let (status, body) = match (self, call.operation.rsplit('/').next().unwrap()) {
            (GitHub, "reactions") => (201, json!({ "id": number, "content": text })),
            (GitLab, "award_emoji") => (201, json!({ "id": number, "name": body["name"] })),
            (GitHub | GitLab, _) => (created, json!({ "id": number, "body": text })),
            (Slack, "reactions.add") => (200, json!({ "ok": true })),
            (Slack, _) => (200, json!({ "ok": true, "channel": body["channel"], "ts": id })),
            (Telegram, "getMe") => ok(json!({ "id": 4242, "is_bot": true, "first_name": "Bot", "username": BOT_NAME })),
            (Telegram, "sendMessage" | "editMessageText") => {
                ok(json!({ "message_id": number, "date": 1, "chat": { "id": body["chat_id"] }, "text": text }))
            }
            (Telegram, _) => ok(json!(true)),
            (Discord, "@me" | "typing") => (204, Value::Null),
            (Discord, _) => (200, json!({ "id": id, "content": text })),
        };
        Response::new(status, body)
    }
}
