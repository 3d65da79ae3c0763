//! `sluice events replay`: a kept request, through its route as the config file has it now.

use super::Reported;
use super::args::Format;
use super::output::{self, say};
use crate::config::{Config, Overrides};
use crate::gateway::{Authenticated, Judge, Payload};
use crate::home::Home;
use crate::sandbox::{Handler, Wasm};
use crate::store::{State, Store, Stored};
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

pub fn run(home: &Home, store: &Store, mut ids: Vec<i64>, format: Format) -> Result<()> {
    if ids.is_empty() {
        ids = store
            .read(|db| db.scan(&db.routes()?, &State::FAILED, 1..=i64::MAX).map(|event| Ok(event?.id)).collect())?;
    }
    let mut replayer = Replayer::new(home, store)?;
    let outcomes: Vec<_> = output::with_progress("Replaying", || {
        ids.iter().map(|&id| replayer.replay(id).map_err(|error| format!("{error:#}"))).collect()
    });
    let said = ids
        .iter()
        .zip(&outcomes)
        .map(|(id, outcome)| (id, outcome.is_ok(), outcome.as_ref().unwrap_or_else(|why| why)));
    match (format.json, ids.is_empty()) {
        (true, _) => output::json(
            &said.map(|(id, ok, outcome)| json!({ "id": id, "ok": ok, "outcome": outcome })).collect::<Vec<_>>(),
        )?,
        (false, true) => say!("No request has failed.")?,
        (false, false) => said.into_iter().try_for_each(|(id, _, outcome)| say!("event {id}: {outcome}"))?,
    }
    ensure!(outcomes.iter().all(Result::is_ok), Reported);
    Ok(())
}

pub struct Replayer<'a> {
    home: &'a Home,
    store: &'a Store,
    config: Config,
    handlers: HashMap<String, Handler>,
}

impl<'a> Replayer<'a> {
    pub fn new(home: &'a Home, store: &'a Store) -> Result<Self> {
        Ok(Self { home, store, config: Config::load(home, Overrides::default())?, handlers: HashMap::new() })
    }

    /// Says what became of it. Must not run on an async runtime's thread.
    pub fn replay(&mut self, id: i64) -> Result<String> {
        let (event, kept, paired) = self.store.read(|db| {
            let event = db.event(id)?.context("there is no such event")?;
            let kept = db
                .kept_request(id)?
                .context("its request was not kept: only failed ones are, unless the route has keep_raw = true")?;
            let paired = db.senders(&event.route)?;
            Ok((event, kept, paired))
        })?;
        let route = self.config.route(&event.route)?.clone();
        let handler = match self.handlers.entry(event.route) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(Handler::load(&Wasm::read(&route.handler)?, &route.limits, &self.home.cache())?)
            }
        };
        let payload = Payload::read(&route, Authenticated::vouched_for(kept.head, kept.body));
        let keys = self.store.keys();
        let mut accepted = Judge::new(&route, keys, &paired, Ok(handler)).judge(&payload, payload.seen(&route, keys));
        let had_failed = State::FAILED.contains(&event.state);
        if accepted.events[0].state == State::NewlyFailed {
            let reason = accepted.events.swap_remove(0).reason.unwrap_or_default();
            let message = format!("it failed again: {reason}");
            self.store.write_blocking(move |tx| if had_failed { tx.failed_again(id, &reason) } else { Ok(()) })?;
            bail!(message);
        }
        // The operator is asking for a second delivery, so its keys do not stand in the way.
        if !had_failed {
            accepted.seen = None;
            accepted.events.iter_mut().for_each(|event| event.dedupe = None);
        }
        let outcome = self.store.write_blocking(move |tx| {
            if !tx.keeps_request(id)? {
                return Ok(Err("it has just been replayed"));
            }
            let freed = if had_failed { tx.kept_bytes(id)? } else { 0 };
            let outcome = match tx.accept(&route.name, route.limits.disk.0 + freed, vec![accepted])?[0] {
                Stored::Event { id, state, .. } => format!("replayed as event {id}, which is {}", state.name()),
                Stored::Duplicate => "the sender has since delivered it again".into(),
                Stored::OverQuota => return Ok(Err("the route is over its disk quota")),
            };
            if had_failed {
                tx.replayed(&route.name, id, &outcome)?;
            }
            Ok(Ok(outcome))
        });
        outcome?.map_err(anyhow::Error::msg)
    }
}
