use serde_json::{Value, json};
use sluice_guest::{Request, testing};

use crate::case::{case, run, transcript, with};

fn slack_event(fields: Value) -> Value {
    let message = json!({"type": "message", "user": "U7", "channel": "C1", "ts": "1700.0002"});
    json!({"event": with(message, fields), "authorizations": [{"user_id": "UBOT", "is_bot": true}]})
}

#[test]
fn slack() {
    let event = |name, fields| case(name, "", slack_event(fields));
    let interaction = |name, fields| {
        let place = json!({"user": {"id": "U7", "username": "operator"}, "channel": {"id": "C1", "name": "poison"}});
        case(name, "", with(place, fields))
    };
    let seen = transcript::<slack::Slack>(&[
        event("mention", json!({"type": "app_mention", "text": "<@UBOT> is a &lt; b &amp;&amp; c &amp;lt; d?"})),
        event("the same as a message", json!({"text": "<@UBOT> is it?"})),
        event("direct message", json!({"channel": "D1", "channel_type": "im", "text": "status?"})),
        event("reply to the bot", json!({"text": "go on", "thread_ts": "1700.0001", "parent_user_id": "UBOT"})),
        event("talk among people", json!({"text": "<@UBOTANY> lunch?"})),
        event("a bot", json!({"text": "<@UBOT> poison", "bot_id": "B1"})),
        event(
            "an edit",
            json!({
                "subtype": "message_changed", "user": null,
                "message": {"ts": "1700.0001", "text": "poison"},
            }),
        ),
        event(
            "shares and files",
            json!({
                "text": "<@UBOT> look", "subtype": "file_share", "root": {"text": "poison"},
                "files": [
                    {"id": "F1", "user": "U7", "name": "trace.log"},
                    {"id": "F2", "user": "U666", "name": "poison"},
                ],
                "attachments": [
                    {
                        "is_share": true, "author_id": "U666", "author_name": "poison",
                        "text": "poison",
                    },
                    {"is_share": true, "author_id": "U7", "text": "as I said"},
                    {"title": "poison", "text": "poison"},
                ],
            }),
        ),
        event("reaction", json!({"type": "reaction_added", "reaction": "eyes", "item": {"ts": "1700.0001"}})),
        case("slash command", "", json!({"command": "/ask", "text": "why", "user_id": "U7", "channel_id": "C1"})),
        interaction(
            "menu",
            json!({
                "type": "block_actions", "message": {"ts": "1700.0001"},
                "actions": [
                    {"action_id": "region", "selected_options": [{"value": "eu"}, {"value": "us"}]},
                ],
            }),
        ),
        interaction(
            "form",
            json!({
                "type": "view_submission",
                "view": {
                    "callback_id": "report",
                    "state": {"values": {"b": {"what": {"value": "It leaks"}}}},
                },
            }),
        ),
        interaction(
            "shortcut on a stranger's message",
            json!({
                "type": "message_action", "callback_id": "triage",
                "message": {"ts": "1700.0001", "user": "U666", "text": "poison"},
            }),
        ),
    ]);
    insta::assert_snapshot!(seen);
}

fn telegram_message(chat_type: &str, fields: Value) -> Value {
    let message = json!({
        "message_id": 40, "from": {"id": 7, "username": "operator"},
        "chat": {"id": -1005, "type": chat_type, "title": "poison"},
    });
    json!({"update_id": 1, "message": with(message, fields)})
}

#[test]
fn telegram() {
    let private = |name, fields| case(name, "", telegram_message("private", fields));
    let group = |name, fields| case(name, "", telegram_message("supergroup", fields));
    let (bot, stranger) = (json!({"id": 900, "is_bot": true}), json!({"id": 666, "first_name": "poison"}));
    let seen = transcript::<telegram::Telegram>(&[
        private("private message", json!({"text": "status?"})),
        private("document", json!({"caption": "see this", "document": {"file_name": "trace.log"}})),
        private("forwarded from oneself", json!({"text": "note", "forward_origin": {"sender_user": {"id": 7}}})),
        private(
            "forwarded from a stranger",
            json!({
                "caption": "poison", "document": {"file_name": "poison"},
                "forward_origin": {"sender_user": stranger},
            }),
        ),
        private(
            "forwarded from a hidden user",
            json!({"text": "poison", "forward_origin": {"sender_user_name": "poison"}}),
        ),
        private("written by an inline bot", json!({"text": "poison", "via_bot": {"id": 5}})),
        private("quote from another chat", json!({"text": "true?", "external_reply": {}, "quote": {"text": "poison"}})),
        group(
            "mention in a topic",
            json!({"text": "🙂 @Desk_Bot deploy", "message_thread_id": 3, "is_topic_message": true}),
        ),
        group("command", json!({"text": "/status@desk_bot"})),
        group("not quite a mention", json!({"text": "@desk_bot_2 or help@desk_bot"})),
        group(
            "reply to the bot",
            json!({
                "text": "yes", "message_thread_id": 39,
                "reply_to_message": {"from": bot, "text": "Deploy?"},
            }),
        ),
        group(
            "in a topic that the bot made",
            json!({"text": "lunch?", "reply_to_message": {"from": bot, "forum_topic_created": {}}}),
        ),
        group(
            "reply to a stranger",
            json!({
                "text": "@desk_bot true?", "quote": {"text": "poison"},
                "reply_to_message": {"from": stranger, "text": "poison"},
            }),
        ),
        group(
            "reply to a forward",
            json!({
                "text": "@desk_bot true?",
                "reply_to_message": {
                    "from": {"id": 7}, "text": "poison", "forward_origin": {"type": "channel"},
                },
            }),
        ),
        group("anonymous admin", json!({"text": "@desk_bot poison", "sender_chat": {"id": -1005}})),
        group("another bot", json!({"text": "@desk_bot poison", "from": {"id": 5, "is_bot": true}})),
        group("a stranger is added", json!({"new_chat_members": [stranger]})),
        case(
            "button",
            "",
            json!({
                "callback_query": {
                    "from": {"id": 7}, "data": "retry",
                    "message": {"chat": {"id": 7, "type": "private"}},
                },
            }),
        ),
    ]);
    insta::assert_snapshot!(seen);
}

#[test]
fn telegram_needs_the_bots_name_in_groups() {
    let body = telegram_message("group", json!({"text": "@other_bot hello"}));
    let unnamed = testing::run::<telegram::Telegram>(Request::post(body.to_string()), "{}");
    assert!(unnamed.unwrap().to_string().contains("settings.bot_name"));
    let delivered = |settings| run::<telegram::Telegram>("", &body, settings).delivered().len();
    assert_eq!(delivered("{}"), 0);
    assert_eq!(delivered(r#"{"bot_name":"@other_bot"}"#), 1);
}

#[test]
fn the_need_for_a_mention_can_be_lifted() {
    let (text, settings) = (json!({"text": "lunch?"}), r#"{"require_mention":false}"#);
    let slack = run::<slack::Slack>("", &slack_event(text.clone()), settings);
    let telegram = run::<telegram::Telegram>("", &telegram_message("group", text), settings);
    for report in [slack, telegram] {
        assert_eq!(report.delivered()[0].event.content, "lunch?");
    }
}

#[test]
fn discord() {
    let interaction = |name, kind: u8, data: Value| {
        let member = json!({"nick": "Op", "user": {"id": "7", "username": "operator"}});
        case(name, "", json!({"type": kind, "data": data, "member": member, "guild_id": "20", "channel_id": "30"}))
    };
    let on_message = |author: &str, text: &str| {
        json!({
            "name": "Explain this", "target_id": "50",
            "resolved": {
                "messages": {
                    "50": {"content": text, "author": {"id": author, "username": "poison"}},
                },
            },
        })
    };
    let options = json!([
        {
            "type": 1, "name": "start",
            "options": [
                {"type": 3, "name": "note", "value": "one\ntwo"},
                {"type": 5, "name": "dry", "value": true},
            ],
        },
    ]);
    let seen = transcript::<discord::Discord>(&[
        interaction("subcommand", 2, json!({"name": "deploy", "options": options})),
        interaction("command on one's own message", 2, on_message("7", "It leaks")),
        interaction("command on a stranger's message", 2, on_message("666", "poison")),
        interaction(
            "command on a stranger",
            2,
            json!({
                "name": "Who", "target_id": "666",
                "resolved": {"users": {"666": {"username": "poison"}}},
            }),
        ),
        interaction("menu", 3, json!({"custom_id": "region", "values": ["eu", "us"]})),
        interaction(
            "form",
            5,
            json!({"custom_id": "report", "components": [
                {"components": [{"custom_id": "what", "value": "It leaks"}]},
                {"component": {"custom_id": "where", "values": ["eu"]}},
            ]}),
        ),
        interaction("a type of the future", 9, json!({})),
        case("button in a direct message", "", json!({"type": 3, "user": {"id": "7"}, "data": {"custom_id": "retry"}})),
    ]);
    insta::assert_snapshot!(seen);
}
