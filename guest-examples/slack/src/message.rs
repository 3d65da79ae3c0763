//! What a person posted.

use std::borrow::Cow;

use sluice_guest::{Event, Json, Request};
use support::Prose;
use support::chat::{LEFT_OUT, may_quote};

/// Slack itself allows fewer.
const ATTACHMENTS_SHOWN: usize = 20;

pub struct Message<'a> {
    pub inner: Json<'a>,
    /// The bot's own user id.
    pub bot: Option<Cow<'a, str>>,
}

impl Message<'_> {
    pub fn addresses_bot(&self) -> bool {
        let inner = self.inner;
        inner.at("/type").is("app_mention")
            || inner.at("/channel_type").is("im")
            || crate::is_direct(inner.at("/channel"))
            || self.bot.as_ref().is_some_and(|bot| {
                let text = inner.at("/text").str();
                let mut mentions = text.split("<@").skip(1);
                inner.at("/parent_user_id").is(bot) || mentions.any(|rest| rest.split(['>', '|']).next() == Some(bot))
            })
    }

    pub fn describe(&self, request: &Request, event: Event) -> Event {
        let sender = self.inner.at("/user");
        let text = self.inner.at("/text").str();
        let mention = self.bot.as_ref().map(|bot| format!("<@{bot}>"));
        let rest = mention.and_then(|mention| text.strip_prefix(&mention));
        let rest = rest.map(str::trim_start).filter(|rest| !rest.is_empty());
        let mut event = event.words("", unescape(rest.unwrap_or(&text)));

        for file in self.inner.at("/files").items().take(ATTACHMENTS_SHOWN) {
            event = event.line("File ", file.at("/id"));
            // Sharing a file keeps the name that its owner gave it.
            if may_quote(request, sender, file.at("/user")) {
                event = event.part(": ", file.at("/name")).part(", ", file.at("/mimetype"));
            }
        }
        // The other attachments are previews of links, whose text is some web page's.
        let attachments = self.inner.at("/attachments").items().take(ATTACHMENTS_SHOWN);
        for shared in attachments.filter(|shared| shared.at("/is_share").is_true()) {
            let text = quote(request, sender, shared.at("/author_id"), shared);
            event = event.words("Shared message: ", text);
        }
        event
    }
}

/// The text of `message`, if Claude may read what its author wrote.
pub fn quote(request: &Request, sender: Json, author: Json, message: Json) -> String {
    match may_quote(request, sender, author) {
        true => unescape(&message.at("/text").str()),
        false => LEFT_OUT.into(),
    }
}

/// Undoes the only three escapes that Slack makes, so that code reads as it was typed.
pub fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
