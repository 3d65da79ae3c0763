//! Slash commands, buttons, menus, shortcuts and forms.

use sluice_guest::{Event, Json, Outcome, Request};
use support::{Kind, Prose, joined};

use crate::message::{quote, unescape};
use crate::{Settings, target};

/// A form holds at most this many blocks.
const INPUTS_SHOWN: usize = 100;

pub fn read(request: &Request, body: Json, settings: &Settings) -> Outcome {
    let command = body.at("/command").str();
    let kind = match command.strip_prefix('/') {
        Some(name) => Kind::new("slash_command", name),
        None => Kind::new(&body.at("/type").str(), ""),
    };
    let wanted = ["slash_command", "block_actions", "view_submission", "message_action", "shortcut"];
    let wanted = wanted.contains(&kind.event.as_str());
    if let Some(refusal) = settings.events.refuses(&kind, wanted) {
        return refusal;
    }

    let sender = body.first(&["/user/id", "/user_id"]);
    let channel = body.first(&["/channel/id", "/channel_id"]);
    let thread = body.first(&["/message/thread_ts", "/container/thread_ts"]);
    let event = kind
        .start()
        .meta("channel", channel)
        .sender(sender, body.first(&["/user/username", "/user_name"]))
        .reply_to(target(channel, thread, body.at("/message/ts")));
    let callback = body.first(&["/callback_id", "/view/callback_id"]);
    match kind.event.as_str() {
        "slash_command" => event.words("", format!("{command} {}", unescape(&body.at("/text").str()))),
        "block_actions" => {
            let actions = body.at("/actions").items().take(INPUTS_SHOWN);
            actions.fold(event.part("", "Pressed or chose"), |event, action| {
                input(event, &action.at("/action_id").str(), action)
            })
        }
        "view_submission" => {
            let blocks = body.at("/view/state/values").entries();
            let inputs = blocks.flat_map(|(_, block)| block.entries()).take(INPUTS_SHOWN);
            let event = event.part("", "Submitted form").part(" ", callback);
            inputs.fold(event, |event, (name, state)| input(event, &name, state))
        }
        "message_action" => {
            let message = body.at("/message");
            event
                .part("", "Shortcut")
                .part(" ", callback)
                .words("On message: ", quote(request, sender, message.at("/user"), message))
        }
        _ => event.part("", &kind.event).part(" ", callback),
    }
    .into()
}

/// Adds a line for a control, with what was typed or chosen in it.
fn input(event: Event, name: &str, state: Json) -> Event {
    // Each kind of control names its field differently: `selected_option`, `selected_users`, ...
    let mut fields = state.entries();
    let chosen = fields.find(|(key, _)| key == "value" || key.starts_with("selected_"));
    let value = chosen.map(|(_, chosen)| {
        let choices = chosen.items().chain([chosen]);
        joined(choices.map(|choice| choice.first(&["/value", ""])))
    });
    event.line("- ", name).value(value)
}
