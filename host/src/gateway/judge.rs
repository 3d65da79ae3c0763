//! Access rules and the sandbox: from a payload to the records that the store takes.

use super::Payload;
use crate::config::RouteConfig;
use crate::provider::{HTTP_TARGET, Senders, Target};
use crate::sandbox::{self, Decision, Failure, Handler, Judged, Outcome, Run, Sender};
use crate::store::{Accepted, Key, Keys, NewChat, NewEvent, Seen, State};
use crate::text::{self, Clean, Meta};
use crate::{Fields, field};
use anyhow::{Context, Result, ensure};

const MAX_REASON_BYTES: usize = 500;

pub struct Judge<'a> {
    pub route: &'a RouteConfig,
    keys: &'a Keys,
    /// The senders that the route's config allows, and those paired with it.
    listed: Vec<&'a str>,
    /// The same, as a handler is told them.
    listed_text: String,
    /// Or why it could not be loaded.
    handler: Result<&'a Handler, &'a str>,
}

/// The route's access rules, for one request.
struct Rules<'a> {
    judge: &'a Judge<'a>,
    sender: Option<&'a str>,
}

impl sandbox::Access for Rules<'_> {
    fn identify(&self, event: &mut sandbox::Event) {
        if !self.judge.route.provider.sender.is_empty() {
            let name = event
                .sender
                .take()
                .filter(|claimed| Some(&*claimed.id) == self.sender)
                .and_then(|claimed| claimed.name);
            event.sender = self.sender.map(|id| Sender { id: id.into(), name });
        }
    }

    fn admits(&self, event: &sandbox::Event, decision: &Decision) -> bool {
        match decision {
            Decision::Deny(_) => false,
            Decision::Allow if self.judge.route.senders == Senders::Any => true,
            _ => self.judge.is_listed(event.sender.as_ref().map(|sender| &*sender.id)),
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(
        route: &'a RouteConfig,
        keys: &'a Keys,
        paired: &'a [String],
        handler: Result<&'a Handler, &'a str>,
    ) -> Self {
        let listed: Vec<_> = route.allow.iter().chain(paired).map(String::as_str).collect();
        Self { route, keys, listed_text: listed.join(","), listed, handler }
    }

    pub fn judge(&self, payload: &Payload, seen: Option<Seen>) -> Accepted {
        let (events, usage) = match self.stop_early(payload) {
            Some(record) => (vec![record], None),
            None => {
                let run = self.run(payload);
                if !run.log.is_empty() {
                    tracing::debug!(route = &*self.route.name, "the handler printed: {}", text::visible(&run.log));
                }
                let events = run.result.and_then(|outcome| self.records(payload, outcome));
                (events.unwrap_or_else(|failure| vec![self.failed(failure)]), Some(run.usage))
            }
        };
        let keep = self.route.keep_raw || events[0].state == State::NewlyFailed;
        Accepted { seen, events, usage, request: keep.then(|| payload.keep()) }
    }

    fn is_listed(&self, sender: Option<&str>) -> bool {
        sender.is_some_and(|sender| self.listed.contains(&sender))
    }

    /// What never reaches the sandbox.
    fn stop_early(&self, payload: &Payload) -> Option<NewEvent> {
        let sender = payload.facts.sender.as_deref();
        if payload.facts.is_echo {
            return Some(NewEvent::undelivered(State::Ignored, "a bot's post, or the echo of one of ours".into()));
        }
        let host_knows_senders = !self.route.provider.sender.is_empty();
        let stranger = self.route.senders == Senders::Listed && host_knows_senders && !self.is_listed(sender);
        stranger.then(|| {
            let mut record = NewEvent::undelivered(State::Denied, self.not_listed(sender));
            sender.into_iter().for_each(|id| record.meta.set("user_id", id));
            record
        })
    }

    fn not_listed(&self, sender: Option<&str>) -> String {
        let Some(id) = sender.map(|id| text::line(id, 100)) else {
            return "the request names no sender, and only listed ones may write".into();
        };
        format!("sender {id} is not listed; to let them in: sluice senders add {} {id}", self.route.name)
    }

    pub fn run(&self, payload: &Payload) -> Run {
        let rules = Rules { judge: self, sender: payload.facts.sender.as_deref() };
        match self.handler {
            Ok(handler) => payload.show(&self.route.provider, &self.listed_text, |request| {
                handler.run(request, payload.size(), self.route, &rules)
            }),
            Err(why) => Run {
                result: Err(Failure::new("the handler could not be loaded", why)),
                usage: Default::default(),
                log: String::new(),
            },
        }
    }

    fn failed(&self, failure: Failure) -> NewEvent {
        tracing::warn!(route = &*self.route.name, "the handler failed, and the request is kept: {failure}");
        let record = NewEvent::undelivered(State::NewlyFailed, failure.to_string());
        NewEvent { content: Clean::new(failure.cause).into(), ..record }
    }

    /// At least one.
    fn records(&self, payload: &Payload, outcome: Outcome) -> Result<Vec<NewEvent>, Failure> {
        let ignored =
            |reason: &str| Ok(vec![NewEvent::undelivered(State::Ignored, text::line(reason, MAX_REASON_BYTES))]);
        match outcome {
            Outcome::Ignored(reason) => ignored(&reason),
            Outcome::Events(events) if events.is_empty() => ignored("the handler gave no event"),
            Outcome::Events(events) => events.into_iter().map(|judged| self.record(payload, judged)).collect(),
        }
    }

    pub fn record(
        &self,
        payload: &Payload,
        Judged { event, decision, admitted, target }: Judged,
    ) -> Result<NewEvent, Failure> {
        let mut meta = Meta::default();
        event.message_id.into_iter().for_each(|id| meta.set("message_id", id));
        if let Some(Sender { id, name }) = &event.sender {
            name.iter().for_each(|name| meta.set("user", name));
            meta.set("user_id", id);
        }
        meta.add_from_handler(event.meta);
        if !admitted {
            let reason = match decision {
                Decision::Deny(reason) => text::line(&reason, MAX_REASON_BYTES),
                _ => self.not_listed(event.sender.as_ref().map(|sender| &*sender.id)),
            };
            return Ok(NewEvent { meta, ..NewEvent::undelivered(State::Denied, reason) });
        }
        let chat = target.map(|target| self.chat(payload, target)).transpose();
        let chat = chat
            .map_err(|error| Failure::new("reply-target gave a target that is not allowed", &format!("{error:#}")))?;
        let reason = payload
            .facts
            .foreign
            .then(|| format!("one-way, since it is from another server: set routes.{}.api", self.route.name));
        Ok(NewEvent {
            state: State::Queued,
            reason,
            meta,
            content: Clean::new(event.content).into(),
            topic: event.topic.map(|topic| self.key("topic", [&*topic])),
            dedupe: event.dedupe_key.map(|key| self.key("dedupe", [&*key])),
            chat: chat.flatten(),
        })
    }

    /// `None` where no reply is possible.
    fn chat(&self, payload: &Payload, target: sandbox::Target) -> Result<Option<NewChat>> {
        let provider = &self.route.provider;
        if provider.api.is_none() {
            ensure!(
                target.kind == HTTP_TARGET,
                "this provider's one target kind is `{HTTP_TARGET}`, not `{}`",
                target.kind
            );
            ensure!(
                target.params.iter().all(|(name, _)| name == "conversation"),
                "a handler may set only `conversation`"
            );
            let shared = field(&target.params, "conversation").map(|name| self.key("chat", [name]));
            return Ok(Some(shared.map_or(NewChat::Lone, |key| NewChat::Shared {
                key,
                room: key,
                target: None,
                typing: false,
            })));
        }
        // The generic handler knows no platform, and may stand on any route.
        if target.kind == HTTP_TARGET {
            return Ok(None);
        }
        let kinds = || provider.targets.iter().filter(|(_, kind)| !kind.host_only);
        let names = || kinds().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let (name, kind) = kinds()
            .find(|(name, _)| **name == target.kind)
            .with_context(|| format!("`{}` is not one of: {}", target.kind, names()))?;
        let Some(bound) = payload.facts.bound(name) else { return Ok(None) };
        let params = kind.complete(bound.params.clone(), &target.params)?;
        let key_of = |params: &Fields, wanted: Option<&Vec<String>>| {
            let named = params.iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted.contains(name)));
            self.key(name, named.flat_map(|(name, value)| [name.as_str(), value]))
        };
        let (key, room) = (key_of(&params, None), key_of(&params, kind.conversation.as_ref()));
        Ok(Some(NewChat::Shared {
            key,
            room,
            target: Some(Target { kind: target.kind, params }),
            typing: kind.typing.is_some(),
        }))
    }

    fn key<'t>(&'t self, kind: &'t str, texts: impl IntoIterator<Item = &'t str>) -> Key {
        self.keys.digest(&[&*self.route.name, kind].into_iter().chain(texts).map(str::as_bytes).collect::<Vec<_>>())
    }
}
