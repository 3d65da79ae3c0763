//! The rules of docs/delivery.md as a small model, against the real binary on seeded random steps.

use super::{inbox_ids, listening, routed};
use crate::support::*;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Queued,
    Pushed { to: usize },
    Acknowledged,
    Ignored,
}

struct Event {
    repo: &'static str,
    chat: Option<u8>,
    topic: Option<u8>,
    state: State,
}

struct Session {
    client: Client,
    repo: Option<&'static str>,
    listening: bool,
    shown: BTreeSet<usize>,
}

impl Session {
    fn takes(&self, event: &Event) -> bool {
        self.repo.is_none_or(|repo| repo == event.repo)
    }
}

/// An event's id is its index plus one; sessions are keyed in the order that they started.
#[derive(Default)]
struct Model {
    events: Vec<Event>,
    sessions: BTreeMap<usize, Session>,
    holders: BTreeMap<u8, usize>,
    dedupe_keys: BTreeSet<u8>,
}

impl Model {
    fn post(&mut self, site: &Site, random: &mut fastrand::Rng) {
        let repo = random.choice(["a", "b"]).unwrap();
        let [chat, topic, key] = [3, 3, 6].map(|kinds| random.bool().then(|| random.u8(..kinds)));
        let body = json!({ "text": self.events.len(), "repo": repo, "chat": chat, "topic": topic, "key": key });
        assert_eq!(site.post("/hook", body.to_string()).id(), (self.events.len() + 1).to_string());
        let fresh = key.is_none_or(|key| self.dedupe_keys.insert(key));
        let replaced = |old: &&mut Event| fresh && topic.is_some() && old.topic == topic && old.state == State::Queued;
        self.events.iter_mut().filter(replaced).for_each(|old| old.state = State::Ignored);
        self.events.push(Event { repo, chat, topic, state: if fresh { State::Queued } else { State::Ignored } });
    }

    fn start(&mut self, site: &Site, name: usize, random: &mut fastrand::Rng) {
        let (repo, listens) = (random.choice([None, Some("a"), Some("b")]).unwrap(), random.u8(..4) == 0);
        let filter = format!("--match=repo={}", repo.unwrap_or("*"));
        let client = if listens { listening(site, &name.to_string(), &[&filter]) } else { site.session(&[&filter]) };
        let mut session = Session { client, repo, listening: listens, shown: BTreeSet::new() };
        let left = |event: &&Event| {
            session.takes(event) && matches!(event.state, State::Pushed { to } if !self.sessions.contains_key(&to))
        };
        if let left @ 1.. = self.events.iter().filter(left).count() {
            assert!(session.client.push().content.starts_with(&format!("{left} event")));
        }
        self.sessions.insert(name, session);
    }

    fn acknowledge(&mut self, name: usize, index: usize) {
        let (session, event) = (self.sessions.get_mut(&name).unwrap(), &mut self.events[index]);
        let known = session.takes(event) && event.state != State::Ignored;
        assert_eq!(session.client.call("ack", json!({ "event_ids": [index + 1] })).is_ok(), known);
        if known {
            session.listening |= event.state == State::Pushed { to: name } && !session.shown.contains(&index);
            event.state = State::Acknowledged;
        }
    }

    fn read_inbox(&mut self, name: usize) {
        let session = self.sessions.get_mut(&name).unwrap();
        let open = |index: &usize| {
            session.takes(&self.events[*index]) && matches!(self.events[*index].state, State::Pushed { .. })
        };
        let expected: Vec<_> = (0..self.events.len()).filter(open).collect();
        assert_eq!(
            inbox_ids(&mut session.client, None),
            expected.iter().map(|index| (index + 1).to_string()).collect::<Vec<_>>()
        );
        session.shown.extend(expected);
    }

    /// Each queued event must now arrive where the rules send it, as that session's very next event.
    fn deliver(&mut self) {
        for (index, event) in self.events.iter_mut().enumerate().filter(|(_, event)| event.state == State::Queued) {
            let holder = event
                .chat
                .and_then(|chat| self.holders.get(&chat).copied())
                .filter(|name| self.sessions.contains_key(name));
            let takers: Vec<_> = self.sessions.iter().filter(|(_, session)| session.takes(event)).collect();
            let chosen = (takers.iter().find(|(name, _)| Some(**name) == holder))
                .or(takers.iter().find(|(_, session)| session.listening))
                .or(takers.first());
            let Some(&(&to, _)) = chosen else { continue };
            assert_eq!(self.sessions.get_mut(&to).unwrap().client.event().content, index.to_string());
            self.holders.extend(event.chat.map(|chat| (chat, holder.unwrap_or(to))));
            event.state = State::Pushed { to };
        }
    }
}

#[test]
fn delivery_follows_the_model() {
    for seed in 0..4 {
        println!("seed {seed}");
        let site =
            Site::new(&(routed("hook") + "[delivery]\nstartup_grace = \"0s\"\npace = \"off\"\nremind_after = \"1h\""));
        let _gateway = site.serve();
        let (mut model, mut random) = (Model::default(), fastrand::Rng::with_seed(seed));
        for step in 0..120 {
            match (random.u8(..12), random.choice(model.sessions.keys().copied())) {
                (0, _) if model.sessions.len() < 3 => model.start(&site, step, &mut random),
                (1, Some(name)) => drop(model.sessions.remove(&name)),
                (2, Some(name)) => model.read_inbox(name),
                (3..6, Some(name)) if !model.events.is_empty() => {
                    model.acknowledge(name, model.events.len().saturating_sub(random.usize(1..5)))
                }
                _ => model.post(&site, &mut random),
            }
            model.deliver();
        }
        let name = |event: &Event| format!("{:?}", event.state).split(' ').next().unwrap().to_lowercase();
        let stored: Vec<_> = site.events().iter().map(|event| event["state"].as_str().unwrap().to_owned()).collect();
        assert_eq!(stored, model.events.iter().map(name).collect::<Vec<_>>());
    }
}
