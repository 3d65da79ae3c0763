//! Updates for a Telegram bot.

mod bot;
mod message;

use serde::Deserialize;
use sluice_guest::{Decision, Event, Handler, Json, Outcome, Request, Result, Target};
use support::{Filter, Kind, Prose, chat, joined};

use bot::Bot;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    events: Filter,
    bot_name: Option<String>,
    require_mention: Option<bool>,
}

pub struct Telegram;

impl Handler for Telegram {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = request.json()?;
        let body = document.root();
        // Beside its id, an update has one member, which is named after its kind.
        let Some((name, update)) = body.entries().find(|(_, member)| member.is_object()) else {
            return Ok(Outcome::ignored("the update is empty"));
        };
        Ok(read(&request, Kind::new(&name, ""), update, settings))
    }

    fn authorize(_: &Event, _: &Settings) -> Result<Decision> {
        Ok(Decision::IfListed)
    }
}

sluice_guest::export!(Telegram);

fn read(request: &Request, kind: Kind, update: Json, settings: &Settings) -> Outcome {
    let person = update.first(&["/from", "/user"]);
    // With `sender_chat`, `from` is a stand-in that every anonymous admin and channel shares.
    if update.at("/sender_chat").exists() || kind.event.ends_with("channel_post") || !person.at("/id").exists() {
        return Outcome::ignored(format!("this {kind} is not from a person"));
    }
    if person.at("/is_bot").is_true() {
        return chat::from_a_bot();
    }
    let is_message = kind.event.ends_with("message");
    let has_content = is_message && message::has_content(update);
    let wanted = kind.event == "callback_query" || kind.event == "message" && has_content;
    if let Some(refusal) = settings.events.refuses(&kind, wanted) {
        return refusal;
    }

    let place = if kind.event == "callback_query" { update.at("/message") } else { update };
    let chat_type = place.at("/chat/type");
    let bot = Bot::new(request, settings.bot_name.as_deref());
    let in_group = !chat_type.is("private") && place.at("/chat").exists();
    if has_content && in_group && settings.require_mention.unwrap_or(true) && !bot.is_addressed_by(update) {
        return match bot.has_name() {
            true => chat::not_addressed(),
            false => Outcome::ignored("cannot tell a mention of the bot in a group: set settings.bot_name"),
        };
    }

    let event =
        kind.start().meta("chat_type", chat_type).sender(person.at("/id"), person.first(&["/username", "/first_name"]));
    let event = if has_content {
        message::describe(request, &bot, update, event).message_id(update.at("/message_id"))
    } else {
        notice(&kind, update, event)
    };
    // Business and guest chats are answered through other calls than `sendMessage` to a chat.
    let can_reply = matches!(kind.event.as_str(), "message" | "edited_message" | "callback_query");
    event.reply_to(target(place).filter(|_| can_reply)).into()
}

/// A line for an update that holds no message of the person's.
fn notice(kind: &Kind, update: Json, event: Event) -> Event {
    const ENVELOPE: [&str; 7] =
        ["message_id", "message_thread_id", "from", "chat", "date", "is_topic_message", "reply_to_message"];
    match kind.event.as_str() {
        "callback_query" => event.part("", "Pressed a button").part(": ", update.at("/data")),
        "message_reaction" => {
            let reactions = update.at("/new_reaction").items().take(20);
            event
                .part("Changed reactions to message ", update.at("/message_id"))
                .part(": ", joined(reactions.map(|reaction| reaction.at("/emoji"))))
        }
        // A service message is known by its one field, whose value may hold anyone's words.
        name if name.ends_with("message") => {
            let mut fields = update.entries().map(|(field, _)| field);
            let field = fields.find(|field| !ENVELOPE.contains(&&**field));
            event.part("", "Service message").part(": ", field)
        }
        name => event.part("", name.replace('_', " ")),
    }
}

/// Plain replies have a `message_thread_id` too, but Telegram accepts only a forum topic's.
fn target(message: Json) -> Option<Target> {
    let in_topic = message.at("/is_topic_message").is_true();
    let thread = in_topic.then(|| message.at("/message_thread_id"));
    message.at("/chat/id").exists().then(|| Target::new("chat").param("thread", thread))
}
