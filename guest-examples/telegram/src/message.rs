//! What a person sent, without what they only passed on from a stranger.

use sluice_guest::{Event, Json, Request};
use support::chat::{LEFT_OUT, may_quote};
use support::{Prose, joined};

use crate::bot::Bot;

/// Each kind of attachment, and the fields that say what it is. An animation is also sent as a
/// document and a venue as a location, so the first match counts.
const ATTACHMENTS: &[(&str, &[&str])] = &[
    ("animation", &["/file_name"]),
    ("audio", &["/file_name", "/mime_type"]),
    ("checklist", &["/title"]),
    ("contact", &[]),
    ("dice", &["/emoji", "/value"]),
    ("document", &["/file_name", "/mime_type"]),
    ("photo", &[]),
    ("poll", &["/question"]),
    ("rich_message", &[]),
    ("sticker", &["/emoji"]),
    ("story", &[]),
    ("venue", &["/title", "/address"]),
    ("location", &["/latitude", "/longitude"]),
    ("video", &["/file_name"]),
    ("video_note", &[]),
    ("voice", &[]),
];

pub fn text<'a>(message: Json<'a>) -> Json<'a> {
    message.first(&["/text", "/caption"])
}

fn attachment(message: Json) -> Option<&'static (&'static str, &'static [&'static str])> {
    ATTACHMENTS.iter().find(|(kind, _)| message.get(kind).exists())
}

pub fn has_content(message: Json) -> bool {
    text(message).text().is_some() || attachment(message).is_some()
}

/// Every message in a forum topic counts as a reply to the topic's creation, which is no reply.
pub fn replied_to<'a>(message: Json<'a>) -> Option<Json<'a>> {
    let earlier = message.at("/reply_to_message");
    (earlier.exists() && !earlier.at("/forum_topic_created").exists()).then_some(earlier)
}

fn is_forwarded(message: Json) -> bool {
    message.first(&["/forward_origin", "/forward_date"]).exists()
}

/// The user who wrote a message's words. There is none for a channel or a hidden user.
fn author<'a>(message: Json<'a>) -> Option<Json<'a>> {
    let user = if message.at("/via_bot").exists() {
        message.at("/via_bot")
    } else if is_forwarded(message) {
        message.first(&["/forward_origin/sender_user", "/forward_from"])
    } else {
        message.at("/from")
    };
    (user.exists() && !message.at("/sender_chat").exists()).then_some(user)
}

pub fn describe(request: &Request, bot: &Bot, message: Json, mut event: Event) -> Event {
    let sender = message.at("/from/id");
    let readable =
        |message: Json| author(message).is_some_and(|user| bot.is(user) || may_quote(request, sender, user.at("/id")));

    if let Some(earlier) = replied_to(message) {
        // The only bot in a private chat is this one, even if its name is not known.
        let ours =
            message.at("/chat/type").is("private") && earlier.at("/from/is_bot").is_true() && !is_forwarded(earlier);
        let quote = message.first(&["/quote/text", "/reply_to_message/text", "/reply_to_message/caption"]);
        let quote = if ours || readable(earlier) { quote.str() } else { LEFT_OUT.into() };
        event = event.line("In reply to: ", quote);
    }
    let lead = if is_forwarded(message) { "Forwarded: " } else { "" };
    if !readable(message) {
        return event.words(lead, LEFT_OUT);
    }
    event = event.words(lead, text(message));

    // The text of a link hides its address.
    let entities = message.first(&["/entities", "/caption_entities"]).items();
    for entity in entities.take(100) {
        event = event.link("Link: ", entity.at("/url"));
    }
    if let Some((kind, fields)) = attachment(message) {
        let details = fields.iter().map(|field| message.get(kind).at(field));
        event = event.line("Attached ", kind.replace('_', " ")).part(": ", joined(details));
    }
    event
}
