//! Claims queued events for this session, and pushes them once the claim is on disk. Every session
//! applies the same rule to the same rows, so no one has to hand events out.

use super::notices::{Digest, Notice};
use super::pace::Bucket;
use super::{Session, protocol};
use crate::clock::{self, Millis};
use crate::store::{self, Event, Scope, State, Taker, Tx};
use anyhow::Result;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Nothing more is claimed while the client has this much still to read.
pub const MAX_BACKLOG: usize = 256 << 10;
/// Events looked at in one transaction.
const ROUND: usize = 1024;
const ROUND_BYTES: usize = 1 << 20;
const SUMMARY_ROUND: usize = 100_000;
/// A burst gets this long to end, so that one summary covers it.
const SETTLE: Millis = 1500;
/// A client that has not read for this long lets other sessions go first.
const STALLED: Duration = Duration::from_secs(3);
const LOOK_BACK_EVERY: Duration = Duration::from_millis(500);
const WAITING: [State; 2] = [State::Queued, State::NewlyFailed];

pub struct Pump {
    session: Arc<Session>,
    /// One for each of the session's routes.
    lanes: Vec<Lane>,
    looked_back_at: Instant,
    /// The live sessions, as this transaction found them.
    sessions: Vec<store::Session>,
    /// Whether this transaction may push.
    open: bool,
    /// The lines that wait for the commit.
    out: Vec<u8>,
    /// Something is left for the next transaction, and nothing new may overtake it.
    unfinished: bool,
}

struct Lane {
    bucket: Bucket,
    /// Events before this one have been pushed, or are not ours.
    next: i64,
    /// The first that was left to another session, which may die before it takes it.
    left: Option<i64>,
}

impl Pump {
    pub fn new(session: Arc<Session>) -> Self {
        let lane = |_| Lane { bucket: Bucket::new(session.delivery.pace), next: 1, left: None };
        let lanes = session.filter.routes.iter().map(lane).collect();
        Self {
            session,
            lanes,
            looked_back_at: Instant::now(),
            sessions: Vec::new(),
            open: false,
            out: Vec::new(),
            unfinished: false,
        }
    }

    fn lane(&mut self, route: &str) -> Option<&mut Lane> {
        self.lanes.get_mut(self.session.filter.routes.iter().position(|own| own == route)?)
    }

    /// Moves past the event. If it is this session's, so is its conversation from now on.
    fn takes(&mut self, tx: &Tx, event: &Event) -> Result<bool> {
        let (own, wanted) = (self.session.id, self.session.filter.takes(event));
        let holder = event.room.filter(|_| wanted).map(|room| tx.room_holder(room)).transpose()?.flatten();
        let holder = holder.filter(|&holder| self.sessions.iter().any(|live| live.id == holder));
        let ours = wanted && choose(&self.sessions, event, holder) == Some(own);
        if let Some(lane) = self.lane(&event.route) {
            lane.next = event.id + 1;
            lane.left = lane.left.or((wanted && !ours).then_some(event.id));
        }
        if let (true, Some(room), None) = (ours, event.room, holder) {
            tx.hold_room(room, own)?;
        }
        Ok(ours)
    }

    /// Pushes in order for as long as the routes have pace left. True if one ran out on the way.
    fn catch_up(&mut self, tx: &Tx) -> Result<bool> {
        let session = self.session.clone();
        let open = session.filter.routes.iter().zip(&self.lanes).filter(|(_, lane)| !lane.bucket.is_empty());
        let waiting = tx.scan_each(open.map(|(route, lane)| (route.as_str(), lane.next..=i64::MAX)), &WAITING);
        let mut failures: Vec<(Event, usize)> = Vec::new();
        let mut ran_out = false;
        for (looked_at, event) in waiting.enumerate() {
            let event = event?;
            ran_out = self.lane(&event.route).is_some_and(|lane| lane.bucket.is_empty());
            self.unfinished |= looked_at == ROUND || self.out.len() > ROUND_BYTES;
            if ran_out || self.unfinished {
                break;
            }
            if !self.takes(tx, &event)? {
                continue;
            }
            tx.mark_pushed(&event, session.id, None)?;
            if event.state == State::Queued {
                self.push(tx, event)?;
            } else if let Some((_, count)) = failures.iter_mut().find(|(first, _)| first.route == event.route) {
                *count += 1;
            } else {
                self.lane(&event.route).into_iter().for_each(|lane| lane.bucket.spend());
                failures.push((event, 1));
            }
        }
        for (first, count) in failures {
            Notice::failures(&first, count).write(tx.add_notice(&Scope::empty(session.id))?, &mut self.out);
        }
        Ok(ran_out)
    }

    /// Takes all that waits beyond a route's pace, under one notice.
    fn sum_up(&mut self, tx: &Tx, index: usize) -> Result<()> {
        let session = self.session.clone();
        let route = &session.filter.routes[index..=index];
        let mut digest = Digest::default();
        let mut notice = None;
        for event in tx.scan(route, &WAITING, self.lanes[index].next..=i64::MAX).take(SUMMARY_ROUND) {
            let event = event?;
            if notice.is_none() && clock::now() - event.received_at < SETTLE {
                break;
            }
            if self.takes(tx, &event)? {
                notice = Some(notice.map_or_else(|| tx.add_notice(&Scope::empty(session.id)), Ok)?);
                tx.mark_pushed(&event, session.id, notice)?;
                digest.add(&event);
            }
        }
        let Some(notice) = notice else { return Ok(()) };
        tx.set_scope(notice, &Scope { first: digest.first, last: digest.last, ..Scope::empty(session.id) })?;
        Notice::summary(notice, &route[0], &digest).write(notice, &mut self.out);
        self.lanes[index].bucket.summed_up();
        Ok(())
    }
}

/// Of the live sessions that take an event: the one that holds its conversation, or else one that
/// is known to listen, or else the oldest.
fn choose(sessions: &[store::Session], event: &Event, holder: Option<i64>) -> Option<i64> {
    let holds = |session: &store::Session| Some(session.id) == holder;
    let takers = sessions.iter().filter(|session| (session.taking || holds(session)) && session.filter.takes(event));
    takers.min_by_key(|session| (!holds(session), !session.listening, session.id)).map(|session| session.id)
}

impl Taker for Pump {
    fn begin(&mut self, tx: &Tx) -> Result<()> {
        let session = self.session.clone();
        self.sessions = tx.sessions(Some(session.id))?;
        let taking = session.wants_events() && session.outlet.stalled_for() < STALLED;
        if let Some(own) = self.sessions.iter_mut().find(|own| own.id == session.id && own.taking != taking) {
            own.taking = taking;
            tx.set_taking(own.id, taking)?;
        }
        self.open = taking && session.registered.is_cancelled() && session.outlet.backlog() < MAX_BACKLOG;
        if !self.open {
            return Ok(());
        }
        if self.looked_back_at.elapsed() > LOOK_BACK_EVERY {
            self.looked_back_at = Instant::now();
            self.lanes.iter_mut().for_each(|lane| lane.next = lane.left.take().unwrap_or(lane.next));
        }
        self.lanes.iter_mut().for_each(|lane| lane.bucket.refill());
        while self.catch_up(tx)? {}
        for index in 0..self.lanes.len() {
            if self.lanes[index].bucket.is_empty() && self.lanes[index].bucket.may_sum_up() {
                self.sum_up(tx, index)?;
            }
        }
        Ok(())
    }

    fn offer(&mut self, tx: &Tx, event: &Event) -> Result<Option<i64>> {
        if !self.open || self.lane(&event.route).is_none_or(|lane| lane.bucket.is_empty()) {
            return Ok(None);
        }
        // Failures are gathered under one notice by the next transaction.
        self.unfinished |= event.state == State::NewlyFailed || self.out.len() > ROUND_BYTES;
        let ours = event.state == State::Queued && !self.unfinished && self.takes(tx, event)?;
        Ok(ours.then_some(self.session.id))
    }

    fn push(&mut self, tx: &Tx, event: Event) -> Result<()> {
        self.lane(&event.route).into_iter().for_each(|lane| lane.bucket.spend());
        event.chat.filter(|_| event.room.is_some()).map(|chat| tx.show_typing(chat)).transpose()?;
        let (meta, content) = event.into_push(tx.keys());
        protocol::push(&mut self.out, &meta, &content);
        Ok(())
    }

    fn finish(&mut self, committed: bool) {
        if !committed {
            self.lanes.iter_mut().for_each(|lane| (lane.next, lane.left) = (1, None));
        } else if !self.out.is_empty() {
            self.session.outlet.send(&self.out);
        }
        self.out.clear();
        if std::mem::take(&mut self.unfinished) && committed {
            self.session.store.nudge();
        }
    }
}
