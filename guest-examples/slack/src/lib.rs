//! Slack's Events API, interactions and slash commands.

mod interaction;
mod message;

use serde::Deserialize;
use sluice_guest::{Decision, Event, Handler, Json, Outcome, Request, Result, Target};
use support::{Filter, Kind, Prose, chat, same};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    events: Filter,
    require_mention: Option<bool>,
}

pub struct Slack;

impl Handler for Slack {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = request.json()?;
        let body = document.root();
        Ok(match body.at("/event").is_object() {
            true => callback(&request, body, settings),
            false => interaction::read(&request, body, settings),
        })
    }

    fn authorize(_: &Event, _: &Settings) -> Result<Decision> {
        Ok(Decision::IfListed)
    }
}

sluice_guest::export!(Slack);

fn callback(request: &Request, body: Json, settings: &Settings) -> Outcome {
    let inner = body.at("/event");
    let kind = Kind::new(&inner.at("/type").str(), &inner.at("/subtype").str());
    let bot = bot_user(body);
    if inner.first(&["/bot_id", "/message/bot_id"]).exists()
        || kind.action == "bot_message"
        || bot.is_some_and(|bot| same(inner.at("/user"), bot))
    {
        return chat::from_a_bot();
    }
    let is_message =
        matches!(kind.pair(), ("message" | "app_mention", "" | "file_share" | "thread_broadcast" | "me_message"));
    if let Some(refusal) = settings.events.refuses(&kind, is_message) {
        return refusal;
    }

    let channel = inner.first(&["/channel/id", "/channel", "/item/channel"]);
    let event = kind.start().meta("channel", channel).sender(inner.first(&["/user/id", "/user"]), "");
    if !is_message {
        return event
            .part("", kind.to_string())
            .part(" :", inner.at("/reaction").text().map(|name| name + ":"))
            .part(" on message ", inner.first(&["/item/ts", "/message/ts", "/deleted_ts"]))
            .into();
    }
    let message = message::Message { inner, bot: bot.and_then(Json::text) };
    if settings.require_mention.unwrap_or(true) && !message.addresses_bot() {
        return chat::not_addressed();
    }
    let event = message.describe(request, event);
    if event.content.is_empty() {
        return Outcome::ignored("the message is empty");
    }
    let ts = inner.at("/ts");
    event
        .message_id(ts)
        // A mention comes as both `message` and `app_mention` if the app subscribes to both.
        .dedupe_key(ts.text().map(|ts| format!("{channel}:{ts}")))
        .reply_to(target(channel, inner.at("/thread_ts"), ts))
        .into()
}

fn bot_user<'a>(body: Json<'a>) -> Option<Json<'a>> {
    let mut grants = body.at("/authorizations").items();
    let grant = grants.find(|grant| grant.at("/is_bot").is_true());
    grant.map(|grant| grant.at("/user_id"))
}

fn is_direct(channel: Json) -> bool {
    channel.str().starts_with('D')
}

/// A reply stays in its thread. Otherwise it starts one, except in a direct message.
fn target(channel: Json, thread: Json, message: Json) -> Option<Target> {
    let thread = thread.text().or(message.text().filter(|_| !is_direct(channel)));
    channel.text().map(|_| Target::new("channel").param("thread", thread))
}
