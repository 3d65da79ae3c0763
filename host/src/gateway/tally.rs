//! What became of requests, kept in memory: a refusal must cost no disk write.

use super::Refusal;
use super::gate::Rejection;
use crate::clock::{self, Millis};
use crate::text;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

const RECENT: usize = 20;
const LOG_LINES: u64 = 20;
const LOG_WINDOW: Millis = 10_000;

/// The same refusal of the same route, however often it came.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refused {
    pub route: String,
    pub status: u16,
    pub reason: String,
    pub count: u64,
    pub last_at: Millis,
    pub last_request: String,
    /// For a good signature with a bad time: the seconds by which the sender's clock is ahead.
    pub skew: Option<i64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// By route, then by outcome, since the gateway started.
    pub requests: BTreeMap<String, BTreeMap<String, u64>>,
    pub refusals: Vec<Refused>,
}

#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    requests: BTreeMap<(Arc<str>, &'static str), u64>,
    refusals: VecDeque<Refused>,
    window_start: Millis,
    in_window: u64,
}

impl Counts {
    /// Whether a line may be logged now.
    fn may_log(&mut self) -> bool {
        if clock::now() - self.window_start > LOG_WINDOW {
            if self.in_window > LOG_LINES {
                tracing::warn!("{} more refused or repeated requests were not logged", self.in_window - LOG_LINES);
            }
            (self.window_start, self.in_window) = (clock::now(), 0);
        }
        self.in_window += 1;
        self.in_window <= LOG_LINES
    }
}

impl Tally {
    pub fn count(&self, route: &Arc<str>, outcome: &'static str) {
        *self.0.lock().requests.entry((route.clone(), outcome)).or_default() += 1;
    }

    pub fn duplicate(&self, route: &Arc<str>) {
        self.count(route, "duplicate");
        if self.0.lock().may_log() {
            tracing::info!(route = &**route, "a request that was taken before is not delivered again");
        }
    }

    pub fn refuse(&self, route: Option<&Arc<str>>, request: &str, refusal: &Refusal) {
        let route = route.cloned().unwrap_or_default();
        self.count(&route, "refused");
        let mut refused = Refused {
            route: route.to_string(),
            status: refusal.answer().0.as_u16(),
            reason: refusal.to_string(),
            count: 1,
            last_at: clock::now(),
            last_request: text::line(request, 120),
            skew: if let Refusal::Signature(Rejection::Stale(seconds)) = refusal { Some(*seconds) } else { None },
        };
        let mut counts = self.0.lock();
        if counts.may_log() {
            tracing::warn!(route = &*route, "{} for {}: {}", refused.status, refused.last_request, refused.reason);
        }
        let same = |old: &Refused| {
            old.route == refused.route && (old.reason == refused.reason || old.skew.is_some() && refused.skew.is_some())
        };
        if let Some(old) = counts.refusals.iter().position(same).and_then(|at| counts.refusals.remove(at)) {
            refused.count += old.count;
        }
        counts.refusals.truncate(RECENT - 1);
        counts.refusals.push_front(refused);
    }

    pub fn report(&self) -> Report {
        let counts = self.0.lock();
        let mut report = Report { refusals: counts.refusals.iter().cloned().collect(), ..Report::default() };
        for ((route, outcome), count) in &counts.requests {
            report.requests.entry(route.to_string()).or_default().insert(outcome.to_string(), *count);
        }
        report
    }
}
