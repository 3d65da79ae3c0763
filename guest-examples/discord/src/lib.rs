//! Discord interactions: commands, buttons, menus and forms.
//!
//! Ordinary messages and mentions travel only over Discord's gateway, so they never come here.

use sluice_guest::{Decision, Event, Handler, Json, Outcome, Request, Result, Target};
use support::chat::{self, LEFT_OUT, may_quote};
use support::{Kind, Prose, Settings, joined, same};

/// Discord allows a command 25 options, and a form fewer fields.
const FIELDS_SHOWN: usize = 25;

pub struct Discord;

impl Handler for Discord {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = request.json()?;
        let body = document.root();
        let (data, person) = (body.at("/data"), body.first(&["/member/user", "/user"]));
        if !person.at("/id").exists() {
            return Ok(Outcome::ignored("this is not an interaction of a person's"));
        }
        if person.at("/bot").is_true() {
            return Ok(chat::from_a_bot());
        }
        let name = data.first(&["/name", "/custom_id"]);
        let kind = match &*body.at("/type").str() {
            "2" => "command",
            "3" => "component",
            "5" => "modal",
            _ => "interaction",
        };
        let kind = Kind::new(kind, &name.str().replace(' ', "_"));
        if let Some(refusal) = settings.events.refuses(&kind, kind.event != "interaction") {
            return Ok(refusal);
        }

        let event = kind
            .start()
            .meta("channel", body.first(&["/channel_id", "/channel/id"]))
            .meta("guild", body.at("/guild_id"))
            .sender(person.at("/id"), person.at("/username"))
            .reply_to(Target::new("interaction"));
        let event = match kind.event.as_str() {
            "command" if data.at("/target_id").exists() => context_menu(&request, body, person, event),
            "command" => command(data, event.part("/", name)),
            "component" => event.part("Pressed or chose ", name).part(": ", joined(data.at("/values").items())),
            "modal" => form(data, event.part("Submitted form ", name)),
            _ => event.part("Interaction of type ", body.at("/type")),
        };
        Ok(event.into())
    }

    fn authorize(_: &Event, _: &Settings) -> Result<Decision> {
        Ok(Decision::IfListed)
    }
}

sluice_guest::export!(Discord);

fn command(data: Json, mut event: Event) -> Event {
    let mut options = data.at("/options");
    // Types 1 and 2 are a subcommand and a group of them, which hold the real options.
    while matches!(&*options.at("/0/type").str(), "1" | "2") {
        event = event.part(" ", options.at("/0/name"));
        options = options.at("/0/options");
    }
    for option in options.items().take(FIELDS_SHOWN) {
        let value = option.at("/value").str();
        let file = data.at("/resolved/attachments").get(&value).at("/url");
        event = event.line("", option.at("/name")).value(file.text().unwrap_or(value));
    }
    event
}

/// A command run on a user or on a message, which anyone may have written.
fn context_menu(request: &Request, body: Json, person: Json, event: Event) -> Event {
    let target = body.at("/data/target_id");
    let event = event.part("Command ", body.at("/data/name"));
    let message = body.at("/data/resolved/messages").get(&target.str());
    if !message.exists() {
        return event.part(" on user ", target);
    }
    let author = message.at("/author/id");
    let readable = may_quote(request, person.at("/id"), author) || same(author, body.at("/application_id"));
    let text = if readable { message.at("/content").str() } else { LEFT_OUT.into() };
    event.part(" on message ", target).words("", text)
}

fn form(data: Json, event: Event) -> Event {
    // An input stands in a row's `components` or in a label's `component`.
    let rows = data.at("/components").items();
    let inputs = rows.flat_map(|row| row.at("/components").items().chain([row.at("/component")]));
    inputs.take(2 * FIELDS_SHOWN).fold(event, |event, input| {
        let values = input.at("/values").items().chain([input.at("/value")]);
        event.line("", input.at("/custom_id")).value(joined(values))
    })
}
