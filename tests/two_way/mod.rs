//! Replies, polling, pairing and approvals, against mocks of the five platforms.

mod approvals;
mod failures;
mod hooks;
mod mock;
mod pairing;
mod platforms;
mod polling;
mod refusals;
mod round_trips;
mod targets;
mod text;

use crate::support::{Answer, Client, Push, Site, assert_has, eventually, repository};
use hooks::{MEMBER, OWNER, STRANGER, with};
use mock::{Call, Mock, Response, Trouble};
use platforms::*;
use serde_json::{Value, json};

/// A site whose route `main` has a mock for its API.
struct Rig {
    site: Site,
    mock: Mock,
    platform: Platform,
}

impl Rig {
    /// `more` goes on from the route's table.
    fn new(platform: Platform, more: &str) -> Self {
        let rig = Self::unreachable(platform, more);
        rig.mock.open();
        rig
    }

    fn unreachable(platform: Platform, more: &str) -> Self {
        let rig = Self { site: Site::new(""), mock: Mock::closed(platform), platform };
        rig.site.write("public-key", hex::encode(hooks::discord_key().verifying_key()));
        rig.site.configure(&(rig.route("main") + more));
        rig
    }

    /// With prompts going to the owner's direct chat. `rules` goes on from `[approvals]`.
    fn approving(platform: Platform, more: &str, rules: &str) -> Self {
        let (user, chat) = (platform.user(OWNER), platform.chat(OWNER));
        let place = match platform {
            Slack => "kind = 'channel', channel",
            Telegram => "kind = 'chat', chat_id",
            _ => "kind = 'channel', channel_id",
        };
        let table = format!("[approvals]\nroute = 'main'\napprovers = ['{user}']\ntarget = {{ {place} = '{chat}' }}");
        Self::new(platform, &format!("{more}\n{table}\n{rules}"))
    }

    fn route(&self, name: &str) -> String {
        let platform = self.platform;
        format!(
            "[routes.{name}]\nprovider = '{}'\nsecret = {{ file = '{}' }}\ntoken = {{ file = 'token' }}\napi = '{}'\nallow = {:?}\n",
            platform.name(),
            if platform == Discord { "public-key" } else { "secret" },
            self.mock.url(),
            [OWNER, MEMBER].map(|person| platform.user(person)),
        )
    }

    /// Gives the site an operator's copy of the provider, with one change.
    fn change_provider(&self, from: &str, to: &str) {
        let file = format!("providers/{}.toml", self.platform.name());
        let bundled = std::fs::read_to_string(repository().join("host").join(&file)).unwrap();
        assert_has(&bundled, from);
        self.site.write(&file, bundled.replace(from, to));
    }

    #[track_caller]
    fn session(&self) -> Client {
        self.site.session(&["--route", "main"])
    }

    #[track_caller]
    fn send(&self, body: &Value) -> Answer {
        let answer = self.platform.deliver(&self.site, "main", body);
        assert_eq!(answer.status, 200, "{}", answer.body);
        if self.platform == Discord {
            self.mock.state().answers.push(answer.json());
        }
        answer
    }

    #[track_caller]
    fn say(&self, person: u64, text: &str) -> Answer {
        self.send(&self.platform.message(person, text))
    }

    /// A session that has been pushed a message from the owner.
    #[track_caller]
    fn conversation(&self) -> (Client, Push) {
        let mut claude = self.session();
        self.say(OWNER, "Hello");
        let event = claude.event();
        (claude, event)
    }

    /// Asks, and returns the prompt with the values of its Allow and Deny buttons.
    #[track_caller]
    fn ask(&self, claude: &mut Client, id: &str) -> (Call, [String; 2]) {
        claude.ask_permission(id, r#"{"command":"make deploy"}"#);
        let prompt = std::iter::repeat_with(|| self.mock.accepted()).find(|call| buttons(call).is_some()).unwrap();
        let values = buttons(&prompt).unwrap();
        (prompt, values)
    }
}

fn buttons(call: &Call) -> Option<[String; 2]> {
    let places = [
        ("/blocks/1/elements", "value"),
        ("/reply_markup/inline_keyboard/0", "callback_data"),
        ("/components/0/components", "custom_id"),
    ];
    let (row, field) = places.iter().find_map(|(row, field)| Some((call.body.pointer(row)?.as_array()?, field)))?;
    let labelled = |label: &str| row.iter().find(|button| button.to_string().contains(label)).unwrap();
    Some(["Allow", "Deny"].map(|label| labelled(label)[field].as_str().unwrap().into()))
}

/// The entries of one kind in `sluice approvals`.
#[track_caller]
fn record(site: &Site, kind: &str) -> Vec<Value> {
    site.json(&["approvals"]).as_array().unwrap().iter().filter(|entry| entry["kind"] == kind).cloned().collect()
}

#[track_caller]
fn react(claude: &mut Client, event: &Push, message_id: &str, emoji: &str) -> Result<String, String> {
    claude.call("react", json!({ "chat_id": &event["chat_id"], "message_id": message_id, "emoji": emoji }))
}

#[track_caller]
fn edit(claude: &mut Client, event: &Push, message_id: &str, text: &str) -> Result<String, String> {
    claude.call("edit_message", json!({ "chat_id": &event["chat_id"], "message_id": message_id, "text": text }))
}

/// Waits until the event's first reply is in this state.
#[track_caller]
fn wait_for_reply(site: &Site, event: &Push, state: &str) -> Value {
    eventually(state, || Some(site.event(&event["event_id"])["replies"][0].take()).filter(|it| it["state"] == state))
}
