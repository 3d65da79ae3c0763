//! What sluice itself tells Claude. No notice holds a payload's text.

use super::protocol;
use crate::store::{Event, State};
use crate::text::{self, Clean, Meta};
use std::collections::BTreeMap;

const KINDS_SHOWN: usize = 10;

pub struct Notice {
    kind: &'static str,
    route: Option<String>,
    text: String,
}

/// Events, counted by kind.
#[derive(Default)]
pub struct Digest {
    kinds: BTreeMap<String, usize>,
    pub count: usize,
    pub first: i64,
    pub last: i64,
}

impl Digest {
    pub fn add(&mut self, event: &Event) {
        let kind =
            if State::FAILED.contains(&event.state) { "failed in the handler".into() } else { event.meta.kind() };
        *self.kinds.entry(kind).or_default() += 1;
        self.first = if self.count == 0 { event.id } else { self.first.min(event.id) };
        self.last = self.last.max(event.id);
        self.count += 1;
    }

    fn by_kind(&self) -> String {
        let mut kinds: Vec<_> = self.kinds.iter().collect();
        kinds.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let rest: usize = kinds.iter().skip(KINDS_SHOWN).map(|&(_, count)| count).sum();
        let lines = kinds.iter().take(KINDS_SHOWN).map(|(kind, count)| format!("- {kind}: {count}\n"));
        lines.chain((rest > 0).then(|| format!("- other kinds: {rest}\n"))).collect()
    }
}

impl Notice {
    pub fn summary(id: i64, route: &str, digest: &Digest) -> Self {
        let text = format!(
            "{} came faster than route {route}'s pace, and will not be pushed one by one:\n{}Read them with inbox(event_id=\"n{id}\"), or ack n{id} to clear them all.",
            text::count(digest.count, "more event"),
            digest.by_kind()
        );
        Self { kind: "summary", route: Some(route.into()), text }
    }

    pub fn reminder(id: i64, digest: &Digest, more: bool, whose: &str) -> Self {
        let at_least = if more { "At least " } else { "" };
        let text = format!(
            "{at_least}{} went to {whose} and {} not acknowledged, so may never have been seen:\n{}Read them with inbox, or ack n{id} to clear them all.",
            text::count(digest.count, "event"),
            if digest.count == 1 { "was" } else { "were" },
            digest.by_kind()
        );
        Self { kind: "unacknowledged", route: None, text }
    }

    pub fn failures(first: &Event, count: usize) -> Self {
        let text = format!(
            "The handler of route {} failed on {} ({}). Nothing is lost: the user can look with `sluice events show {}`, and run it again with `sluice events replay`.",
            first.route,
            text::count(count, "request"),
            &*first.content,
            first.id
        );
        Self { kind: "handler_failed", route: Some(first.route.clone()), text }
    }

    pub fn undelivered(route: &str, chat_id: &str, outcome: &str) -> Self {
        Self {
            kind: "reply_failed",
            route: Some(route.into()),
            text: format!("Your queued message to chat {chat_id} ended as {outcome}"),
        }
    }

    pub fn write(self, id: i64, out: &mut Vec<u8>) {
        let mut meta = Meta::default();
        self.route.into_iter().for_each(|route| meta.set("route", route));
        meta.set("event_id", format!("n{id}"));
        meta.set("sluice_notice", self.kind);
        protocol::push(out, &meta, &Clean::new(self.text));
    }
}
