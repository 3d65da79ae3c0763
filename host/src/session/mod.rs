//! The half that faces Claude Code: an MCP server on stdio, fed from the store.

mod inbox;
mod life;
mod notices;
mod pace;
mod protocol;
mod pump;
mod relay;
mod reminders;
mod replies;
mod server;
mod tools;
mod transport;

pub use life::run;
pub use protocol::instructions;
pub use tools::NAMES as TOOL_NAMES;

use crate::config::Delivery;
use crate::gateway::Standing;
use crate::outlet::Outlet;
use crate::store::{Db, Event, Filter, Scope, State, Store};
use anyhow::Result;
use notices::Notice;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// `sluice claude` leaves a mark under this name for the session that its client starts.
pub const LAUNCH_VARIABLE: &str = "SLUICE_LAUNCH";
/// Events wait this long for a client to finish its handshake, before they go to another session.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(5);
/// Acknowledgements in one transaction.
const ACK_STEP: usize = 5000;

/// The session, or why there is none yet; `None` at first.
type Joined = Option<Result<Arc<Session>, String>>;

struct Session {
    id: i64,
    project: String,
    filter: Filter,
    delivery: Delivery,
    store: Store,
    outlet: Outlet,
    standing: watch::Receiver<Standing>,
    started: Instant,
    initialized: CancellationToken,
    /// The start-up grace is over.
    registered: CancellationToken,
    ending: CancellationToken,
    /// The events that `inbox` has shown.
    shown: Mutex<HashSet<i64>>,
    /// The messages of which Claude was told "queued".
    awaited: Mutex<Vec<i64>>,
    _lock: std::fs::File,
}

impl Session {
    fn detached(&self) -> Option<String> {
        if let Standing::Detached(why) = &*self.standing.borrow() { Some(why.clone()) } else { None }
    }

    fn wants_events(&self) -> bool {
        let alive = self.initialized.is_cancelled() || self.started.elapsed() < HANDSHAKE_PATIENCE;
        alive && !self.ending.is_cancelled() && self.detached().is_none()
    }

    /// The events that this session's filter takes and that are `wanted`, oldest first.
    fn events<'a>(
        &'a self,
        db: &'a Db,
        states: &[State],
        ids: RangeInclusive<i64>,
        wanted: impl Fn(&Event) -> bool + 'a,
    ) -> impl Iterator<Item = Result<Event>> {
        let passes = move |event: &Event| self.filter.takes(event) && wanted(event);
        db.scan(&self.filter.routes, states, ids).filter(move |event| event.as_ref().map_or(true, &passes))
    }

    /// To answer such an event is proof that pushes reach Claude.
    fn knows_only_by_push(&self, event: &Event) -> bool {
        event.session == Some(self.id) && event.notice.is_none() && !self.shown.lock().contains(&event.id)
    }

    /// Returns how many of the events were still unacknowledged.
    async fn acknowledge(&self, events: Vec<i64>, heard: bool) -> Result<usize> {
        let (id, mut count) = (self.id, 0);
        for step in events.chunks(ACK_STEP).chain((heard && events.is_empty()).then_some(&[][..])) {
            let step = step.to_vec();
            let written = self.store.write(move |tx| {
                if heard {
                    tx.set_listening(id)?;
                }
                step.iter().try_fold(0, |count, &event| Ok(count + usize::from(tx.acknowledge(event)?)))
            });
            count += written.await?;
        }
        Ok(count)
    }

    async fn notify(&self, scope: Scope, notice: impl FnOnce(i64) -> Notice) -> Result<()> {
        let id = self.store.write(move |tx| tx.add_notice(&scope)).await?;
        let mut out = Vec::new();
        notice(id).write(id, &mut out);
        self.outlet.send(&out);
        Ok(())
    }
}
