//! What the chat platforms have in common.

use sluice_guest::{Json, Outcome, Request};

/// Stands where a stranger's words would, so that Claude knows that something is missing.
pub const LEFT_OUT: &str = "(left out: its author is not a listed sender)";

/// Whether Claude may read what `author` wrote, when `sender` quotes or forwards it.
pub fn may_quote(request: &Request, sender: Json, author: Json) -> bool {
    crate::same(sender, author) || request.is_listed(&author.str())
}

pub fn from_a_bot() -> Outcome {
    Outcome::ignored("the sender is a bot")
}

pub fn not_addressed() -> Outcome {
    Outcome::ignored("the bot was neither mentioned nor replied to (settings.require_mention is true)")
}
