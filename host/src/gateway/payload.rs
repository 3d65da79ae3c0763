//! An authenticated request, read: what the handler gets, and the facts that the host takes from
//! the body itself so that no handler can lie about them.

use super::verdict::Verdict;
use super::{Authenticated, Head, body};
use crate::Fields;
use crate::config::RouteConfig;
use crate::json::{Document, Json};
use crate::provider::{Provider, ReplayKey, Target};
use crate::sandbox::{Body, Request};
use crate::store::{KeptRequest, Keys, Seen};
use bytes::Bytes;
use serde_json::Value;
use std::borrow::Cow;
use std::sync::Arc;
use yoke::Yoke;

pub struct Payload {
    head: Head,
    /// The bytes as sent, and their text, which is mostly those same bytes. `None` if they are not text.
    text: Yoke<Option<Cow<'static, str>>, Arc<Bytes>>,
    extra: Fields,
    pub(crate) facts: Facts,
}

#[derive(Default)]
pub struct Facts {
    pub handshake: Option<Value>,
    /// Which of the provider's answers applies.
    pub answer: Option<usize>,
    pub verdict: Option<Verdict>,
    pub sender: Option<String>,
    /// What the provider's `replay_key` points to, if the body has it.
    replay_values: Option<String>,
    pub is_echo: bool,
    /// Each target kind whose bound parameters the body holds.
    pub bound: Vec<Target>,
    /// Where a stranger's pairing code would go.
    pub pairing: Option<Target>,
    pub needs_identity: bool,
    /// The body is from a server other than the one at the provider's address.
    pub foreign: bool,
}

impl Payload {
    /// Does only what must come before the route's queue, since all routes share the caller's thread.
    pub(crate) fn read(route: &RouteConfig, request: Authenticated) -> Self {
        let (head, raw) = request.into_parts();
        let provider = &route.provider;
        let mut facts = Facts::default();
        let text = Yoke::attach_to_cart(Arc::new(raw), |raw: &Bytes| {
            let text = body::decode(provider, head.headers.get("content-type"), raw);
            let json = parse(text.as_deref().filter(|_| provider.reads_bodies()));
            facts = Facts::read(route, json.root(), text.as_deref());
            drop(json);
            text
        });
        Self { head, text, extra: Fields::new(), facts }
    }

    fn raw(&self) -> &Bytes {
        self.text.backing_cart()
    }

    /// Calls `run` with the request as a handler may see it. `listed` is the senders' ids, with commas between.
    pub(super) fn show<T>(&self, provider: &Provider, listed: &str, run: impl FnOnce(Request) -> T) -> T {
        let text = self.text.get().as_deref().map(|text| body::redact(text, &provider.redact));
        let body = text.as_deref().map_or(Body::Binary(self.raw()), Body::Text);
        let extra = self.extra.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let extra = extra.chain((!listed.is_empty()).then_some(("sluice.listed", listed))).collect();
        let Head { method, path, query, headers, .. } = &self.head;
        run(Request { method, path, query, headers: headers.iter().collect(), body, extra })
    }

    /// How the request is known again. This may hash the whole body.
    pub(crate) fn seen(&self, route: &RouteConfig, keys: &Keys) -> Option<Seen> {
        let key = |kind: &str, bytes: &[u8]| keys.digest(&[route.name.as_bytes(), kind.as_bytes(), bytes]);
        Some(match (&self.head.signed_id, &route.provider.replay_key, &self.facts.replay_values) {
            (Some(id), ..) => Seen::Once(key("id", id.as_bytes())),
            (_, ReplayKey::None, _) => return None,
            (_, ReplayKey::Repeat, _) => Seen::Counted(key("repeat", self.raw())),
            (.., Some(values)) => Seen::Once(key("values", values.as_bytes())),
            _ => Seen::Once(key("body", self.raw())),
        })
    }

    pub fn size(&self) -> usize {
        self.text.get().as_deref().map_or(0, str::len).max(self.raw().len())
    }

    pub(crate) fn add_extra(&mut self, key: &str, value: String) {
        self.extra.push((key.into(), value));
    }

    pub(crate) fn keep(&self) -> KeptRequest {
        KeptRequest { head: self.head.clone(), body: self.raw().clone() }
    }
}

/// What is not JSON has no facts; the handler says what is wrong with it.
fn parse(text: Option<&str>) -> Document<'_> {
    text.and_then(|text| Document::parse(text).ok()).unwrap_or_default()
}

/// The fixed answer to a probe that the platform sends without a signature.
pub fn unsigned_handshake(provider: &Provider, content_type: Option<&str>, bytes: &[u8]) -> Option<Value> {
    provider.handshake.iter().filter(|handshake| handshake.unsigned).find_map(|handshake| {
        let text = body::decode(provider, content_type, bytes);
        handshake.when.hold(parse(text.as_deref()).root()).then(|| handshake.answer.fill(&|_| None).ok())?
    })
}

impl Facts {
    fn read(route: &RouteConfig, json: Json, text: Option<&str>) -> Self {
        let provider = &route.provider;
        let api = provider.api.as_ref().filter(|_| route.token.is_some());
        let foreign = route.api.is_none() && api.is_some_and(|api| !api.serves.allow(json));
        let kinds = provider.targets.iter().filter(|_| api.is_some() && !foreign);
        let bound: Vec<_> =
            kinds.filter_map(|(name, kind)| Some(Target { kind: name.clone(), params: kind.bind(json)? })).collect();
        let pairing = provider.pairing.as_ref().filter(|pairing| pairing.when.hold(json));
        let handshake = provider.handshake.iter().find(|handshake| handshake.when.hold(json));
        Self {
            handshake: handshake.and_then(|handshake| handshake.answer.fill(&|pointer| json.at(pointer).text()).ok()),
            answer: provider.answer.iter().position(|answer| answer.when.allow(json)),
            verdict: Verdict::read(provider, json, text),
            sender: provider.sender.text(json).filter(|_| !provider.anonymous.hold(json)).map(Into::into),
            replay_values: replay_values(provider, json),
            is_echo: provider.echo.hold(json),
            pairing: pairing.and_then(|pairing| bound.iter().find(|target| target.kind == pairing.target).cloned()),
            needs_identity: api.and_then(|api| api.identity.as_ref()).is_some_and(|identity| identity.when.hold(json)),
            bound,
            foreign,
        }
    }

    pub fn bound(&self, kind: &str) -> Option<&Target> {
        self.bound.iter().find(|target| target.kind == kind)
    }
}

fn replay_values(provider: &Provider, json: Json) -> Option<String> {
    let ReplayKey::Values(pointers) = &provider.replay_key else { return None };
    pointers.first()?.text(json)?;
    Some(pointers.iter().map(|pointer| pointer.text(json).unwrap_or_default()).collect::<Vec<_>>().join("\0"))
}
