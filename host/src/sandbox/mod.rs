//! Runs untrusted handlers. The only module that knows wasmtime.

mod compile;
mod contract;
mod engine;
mod failure;
mod guest;
mod imports;
mod ticker;
mod wasm;

pub use compile::{COMPILE_COMMAND, compile_in_this_process};
pub use contract::{Body, Decision, Event, Request, Sender, Target};
pub use failure::Failure;
pub use wasm::{Wasm, bundled_names};

use crate::config::{Limits, RouteConfig};
use crate::fields_size;
use anyhow::Result;
use contract::{Exports, Outcome as Transformed};
use failure::Stop;
use guest::Guest;
use parking_lot::Mutex;
use std::path::Path;
use std::time::{Duration, Instant};
use wasmtime::Store;
use wasmtime::component::InstancePre;

/// A thread that runs handlers needs this much stack: a guest may use 512 KiB below the host's frames.
pub const THREAD_STACK: usize = 2 << 20;

/// A compiled handler with an engine and a pool of its own, so that it can exhaust no other's.
pub struct Handler {
    pre: InstancePre<Guest>,
    exports: Exports,
    /// Instances that have served their request, and are not wiped yet.
    spent: Mutex<Vec<Store<Guest>>>,
}

pub struct Run {
    pub result: Result<Outcome, Failure>,
    pub usage: Usage,
    /// What the guest printed.
    pub log: String,
}

pub enum Outcome {
    Ignored(String),
    Events(Vec<Judged>),
}

pub struct Judged {
    pub event: Event,
    pub decision: Decision,
    /// Whether the event passed both the handler's decision and the route's rules.
    pub admitted: bool,
    pub target: Option<Target>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub fuel: u64,
    pub fuel_limit: u64,
    pub memory: usize,
    pub time: Duration,
}

/// The route's own access rules, which a handler can only narrow.
pub trait Access {
    /// Puts the host's reading of the sender in place of the handler's.
    fn identify(&self, event: &mut Event);
    fn admits(&self, event: &Event, decision: &Decision) -> bool;
}

impl Handler {
    /// Compiles in a child process, unless the cache has a sound copy. May take minutes.
    pub fn load(wasm: &Wasm, limits: &Limits, cache: &Path) -> Result<Self> {
        let component = compile::cached(wasm, limits, cache)?;
        let pre = imports::link(&component).and_then(|linker| linker.instantiate_pre(&component));
        let pre =
            pre.map_err(|error| anyhow::anyhow!("{wasm} imports something that no handler is given: {error:#}"))?;
        let exports = Exports::find(&pre, &wasm.interface())
            .map_err(|error| anyhow::anyhow!("{wasm} does not export what handler.wit asks for: {error:#}"))?;
        ticker::register(component.engine());
        Ok(Self { pre, exports, spent: Mutex::default() })
    }

    /// Each import, and what the handler really gets for it.
    pub fn imports(&self) -> Vec<(String, &'static str)> {
        imports::describe(self.pre.component())
    }

    /// One request: a fresh instance, and one budget for all its calls, which grows with the body's `size`.
    pub fn run(&self, request: Request, size: usize, route: &RouteConfig, access: &impl Access) -> Run {
        self.tidy();
        let started = Instant::now();
        let _ticking = ticker::keep_ticking();
        let fuel_limit = route.limits.fuel(size);
        let mut store = Guest::store(self.pre.engine(), &route.limits, size, started);
        let result = self.call(&mut store, request, route, access);
        let usage = Usage {
            fuel: fuel_limit - store.get_fuel().unwrap_or(0),
            fuel_limit,
            memory: store.data().memory(),
            time: started.elapsed(),
        };
        let log = store.data().log();
        let result = result.map_err(|error| Failure::explain(&error, route, size, &log));
        self.spent.lock().push(store);
        Run { result, usage, log }
    }

    /// Wipes the last instance. The next run would, but its request need not wait for that.
    pub fn tidy(&self) {
        self.spent.lock().clear();
    }

    fn call(
        &self,
        store: &mut Store<Guest>,
        request: Request,
        route: &RouteConfig,
        access: &impl Access,
    ) -> wasmtime::Result<Outcome> {
        let instance = self.pre.instantiate(&mut *store)?;
        let (exports, settings) = (&self.exports, &route.settings);

        let events = match exports.transform_event.call(store, instance, request, settings)? {
            Transformed::Ignored(reason) => {
                return guest::spend_output(store, reason.len()).map(|()| Outcome::Ignored(reason));
            }
            Transformed::Events(events) if events.len() > route.limits.events => {
                return Err(Stop::Events(events.len()).into());
            }
            Transformed::Events(events) => events,
        };
        guest::spend_output(store, events.iter().map(event_size).sum())?;

        let judge = |mut event: Event| {
            access.identify(&mut event);
            if let Some((decision, target)) = contract::settled(&mut event)? {
                let admitted = access.admits(&event, &decision);
                return Ok(Judged { event, decision, admitted, target: target.filter(|_| admitted) });
            }
            let decision = exports.authorize.call(store, instance, &event, settings)?;
            if let Decision::Deny(reason) = &decision {
                guest::spend_output(store, reason.len())?;
            }
            let admitted = access.admits(&event, &decision);
            let mut target = None;
            if admitted {
                target = exports.reply_target.call(store, instance, &event, settings)?;
                guest::spend_output(
                    store,
                    target.as_ref().map_or(0, |target| target.kind.len() + fields_size(&target.params)),
                )?;
            }
            Ok(Judged { event, decision, admitted, target })
        };
        events.into_iter().map(judge).collect::<wasmtime::Result<_>>().map(Outcome::Events)
    }
}

fn event_size(event: &Event) -> usize {
    let sender = event.sender.iter().flat_map(|sender| sender.name.iter().chain([&sender.id]));
    let texts = [&event.message_id, &event.dedupe_key, &event.topic].into_iter().flatten().chain(sender);
    event.content.len() + fields_size(&event.meta) + fields_size(&event.extra) + texts.map(String::len).sum::<usize>()
}
