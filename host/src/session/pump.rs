//! Claims queued events for this session, and pushes them once the claim is on disk. Every session
//! applies the same rule to the same rows, so no one has to hand events out.

use super::notices::{Digest, Notice};
use super::pace::Bucket;
use super::{Session, protocol};
use crate::clock::{self, Millis};
use crate::store::{self, Event, Scope, StandingJob, State, Tx};
use anyhow::Result;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What may be claimed and not yet read by the client.
pub const MAX_BACKLOG: usize = 256 << 10;
/// Events looked at in one transaction.
const ROUND: usize = 1024;
const SUMMARY_ROUND: usize = 100_000;
/// A burst gets this long to end, so that one summary covers it.
const SETTLE: Millis = 1500;
/// A client that has not read for this long lets other sessions go first.
const STALLED: Duration = Duration::from_secs(3);
const LOOK_BACK_EVERY: Duration = Duration::from_millis(500);
const WAITING: [State; 2] = [State::Queued, State::NewlyFailed];

pub struct Pump {
    session: Arc<Session>,
    lanes: Vec<Lane>,
    looked_back_at: Instant,
    /// The lines that wait for the commit.
    out: Vec<u8>,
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
        let lanes = session
            .filter
            .routes
            .iter()
            .map(|_| Lane { bucket: Bucket::new(session.delivery.pace), next: 1, left: None })
            .collect();
        Self { session, lanes, looked_back_at: Instant::now(), out: Vec::new(), unfinished: false }
    }

    /// Pushes in order for as long as the routes have pace left. True if one ran out on the way.
    fn push(&mut self, tx: &Tx, sessions: &[store::Session], room: usize) -> Result<bool> {
        let session = self.session.clone();
        let routes = &session.filter.routes;
        let open = routes.iter().zip(&self.lanes).filter(|(_, lane)| !lane.bucket.is_empty());
        let waiting = tx.scan_each(open.map(|(route, lane)| (route.as_str(), lane.next..=i64::MAX)), &WAITING);
        let mut failures: Vec<(Event, usize)> = Vec::new();
        let mut ran_out = false;
        for (looked_at, event) in waiting.enumerate() {
            if looked_at == ROUND || self.out.len() > room {
                self.unfinished = true;
                break;
            }
            let event = event?;
            let lane = &mut self.lanes[routes.iter().position(|route| *route == event.route).unwrap_or_default()];
            if !lane.takes(tx, &session, sessions, &event)? {
                continue;
            }
            claim(tx, session.id, sessions, &event, None)?;
            if event.state == State::Queued {
                event.chat.filter(|_| event.room.is_some()).map(|chat| tx.show_typing(chat)).transpose()?;
                let (meta, content) = event.into_push(tx.keys());
                protocol::push(&mut self.out, &meta, &content);
            } else if let Some((_, count)) = failures.iter_mut().find(|(first, _)| first.route == event.route) {
                *count += 1;
                continue;
            } else {
                failures.push((event, 1));
            }
            lane.bucket.spend();
            ran_out = lane.bucket.is_empty();
            if ran_out {
                break;
            }
        }
        for (first, count) in failures {
            Notice::failures(&first, count).write(tx.add_notice(&Scope::empty(session.id))?, &mut self.out);
        }
        Ok(ran_out)
    }

    /// Takes all that waits beyond a route's pace, under one notice.
    fn sum_up(&mut self, tx: &Tx, sessions: &[store::Session], index: usize) -> Result<()> {
        let (session, lane) = (&self.session, &mut self.lanes[index]);
        let route = &session.filter.routes[index..=index];
        let mut digest = Digest::default();
        let mut notice = None;
        for event in tx.scan(route, &WAITING, lane.next..=i64::MAX).take(SUMMARY_ROUND) {
            let event = event?;
            if notice.is_none() && clock::now() - event.received_at < SETTLE {
                break;
            }
            if lane.takes(tx, session, sessions, &event)? {
                notice = Some(notice.map_or_else(|| tx.add_notice(&Scope::empty(session.id)), Ok)?);
                claim(tx, session.id, sessions, &event, notice)?;
                digest.add(&event);
            }
        }
        let Some(notice) = notice else { return Ok(()) };
        tx.set_scope(notice, &Scope { first: digest.first, last: digest.last, ..Scope::empty(session.id) })?;
        Notice::summary(notice, &route[0], &digest).write(notice, &mut self.out);
        lane.bucket.summed_up();
        Ok(())
    }
}

impl Lane {
    /// Moves past the event, and says whether it is this session's.
    fn takes(&mut self, tx: &Tx, session: &Session, sessions: &[store::Session], event: &Event) -> Result<bool> {
        self.next = event.id + 1;
        if !session.filter.takes(event) {
            return Ok(false);
        }
        let holder = event.room.filter(|_| sessions.len() > 1).map(|room| tx.room_holder(room)).transpose()?.flatten();
        let ours = choose(sessions, event, holder) == Some(session.id);
        if !ours {
            self.left.get_or_insert(event.id);
        }
        Ok(ours)
    }
}

/// Of the live sessions that take an event: the one that holds its conversation, or else one that
/// is known to listen, or else the oldest.
fn choose(sessions: &[store::Session], event: &Event, holder: Option<i64>) -> Option<i64> {
    let holds = |session: &store::Session| Some(session.id) == holder;
    let takers = sessions.iter().filter(|session| (session.taking || holds(session)) && session.filter.takes(event));
    takers.min_by_key(|session| (!holds(session), !session.listening, session.id)).map(|session| session.id)
}

fn claim(tx: &Tx, session: i64, sessions: &[store::Session], event: &Event, notice: Option<i64>) -> Result<()> {
    if let Some(room) = event.room
        && tx.room_holder(room)?.is_none_or(|holder| sessions.iter().all(|live| live.id != holder))
    {
        tx.hold_room(room, session)?;
    }
    tx.mark_pushed(event, session, notice)
}

impl StandingJob for Pump {
    fn run(&mut self, tx: &Tx) -> Result<()> {
        let session = self.session.clone();
        let mut sessions = tx.sessions(Some(session.id))?;
        let taking = session.wants_events() && session.outlet.stalled_for() < STALLED;
        if let Some(own) = sessions.iter_mut().find(|own| own.id == session.id && own.taking != taking) {
            own.taking = taking;
            tx.set_taking(own.id, taking)?;
        }
        let room = MAX_BACKLOG.saturating_sub(session.outlet.backlog());
        if !taking || room == 0 || !session.registered.is_cancelled() {
            return Ok(());
        }
        if self.looked_back_at.elapsed() > LOOK_BACK_EVERY {
            self.looked_back_at = Instant::now();
            self.lanes.iter_mut().for_each(|lane| lane.next = lane.left.take().unwrap_or(lane.next));
        }
        self.lanes.iter_mut().for_each(|lane| lane.bucket.refill());
        while self.push(tx, &sessions, room)? {}
        for index in 0..self.lanes.len() {
            if self.lanes[index].bucket.is_empty() && self.lanes[index].bucket.may_sum_up() {
                self.sum_up(tx, &sessions, index)?;
            }
        }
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
