//! Tells Claude of events that went to a session where no one may have seen them.

use super::Session;
use super::notices::{Digest, Notice};
use crate::clock;
use crate::store::{Scope, State};
use anyhow::Result;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// A notice says "at least" beyond this, so that its cost does not grow with the store.
const COUNTED: usize = 1000;
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Of what sessions that have ended left unacknowledged. Returns the sessions that are still live.
pub async fn at_start(session: &Arc<Session>) -> Result<BTreeSet<i64>> {
    let reader = session.clone();
    let (live, scope, digest) = session
        .store
        .read_aside(move |db| {
            let live: BTreeSet<_> = db.sessions(Some(reader.id))?.iter().map(|live| live.id).collect();
            let spared = live.iter().copied().collect();
            let scope = Scope {
                session: reader.id,
                first: 1,
                last: db.last_event_id()?,
                pushed_by: Some(clock::now()),
                spared,
            };
            let mut digest = Digest::default();
            for event in
                reader.events(db, &[State::Pushed], 1..=scope.last, |event| scope.covers(0, event)).take(COUNTED)
            {
                digest.add(&event?);
            }
            Ok((live, scope, digest))
        })
        .await?;
    remind(session, scope, &digest, digest.count == COUNTED, "earlier sessions").await?;
    Ok(live)
}

/// Of what sits too long in a session that is not known to listen, or has ended since.
pub async fn meanwhile(session: Arc<Session>, live_at_start: BTreeSet<i64>) -> Result<()> {
    let patience = session.delivery.remind_after.0;
    let (live_at_start, mut next) = (Arc::new(live_at_start), 1);
    loop {
        tokio::time::sleep(LOOK_EVERY.min(patience / 2).max(Duration::from_millis(100))).await;
        let (reader, live_at_start) = (session.clone(), live_at_start.clone());
        let looked = session.store.read_aside(move |db| {
            let mut digest = Digest::default();
            let cutoff = clock::now() - clock::millis(patience);
            let trusted =
                db.sessions(Some(reader.id))?.into_iter().filter(|live| live.listening || live.id == reader.id);
            let scope = Scope {
                pushed_by: Some(cutoff),
                spared: trusted.map(|live| live.id).collect(),
                ..Scope::empty(reader.id)
            };
            if live_at_start.len() == 1 && db.last_session_id()? == reader.id {
                return Ok((scope, digest, next));
            }
            for event in reader.events(db, &State::UNACKNOWLEDGED, next..=i64::MAX, |_| true) {
                let event = event?;
                if event.changed_at > cutoff {
                    break;
                }
                next = event.id + 1;
                let told_at_start =
                    event.session.is_some_and(|holder| holder < reader.id && !live_at_start.contains(&holder));
                if scope.covers(0, &event) && !told_at_start {
                    digest.add(&event);
                }
            }
            Ok((Scope { first: digest.first, last: digest.last, ..scope }, digest, next))
        });
        let (scope, digest, after) = looked.await?;
        if session.wants_events()
            && remind(&session, scope, &digest, false, "another session, which is not known to listen,").await.is_ok()
        {
            next = after;
        }
    }
}

async fn remind(session: &Session, scope: Scope, digest: &Digest, more: bool, whose: &str) -> Result<()> {
    if digest.count == 0 {
        return Ok(());
    }
    session.notify(scope, |id| Notice::reminder(id, digest, more, whose)).await
}
