//! Long polling, for a route with no public address.

use super::platform::{Fault, FaultKind, Platform};
use crate::gateway::route::{Route, Routes};
use crate::gateway::{Authenticated, Gateway, Head, Payload, Refusal, pipeline};
use crate::json::Document;
use crate::provider::Poll;
use crate::store::Topic;
use bytes::Bytes;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// Longer than any provider's own poll.
const PATIENCE: Duration = Duration::from_secs(70);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A server that answers "nothing" at once is not asked more often than this.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(250);
/// While an update cannot be stored, a verdict behind it waits no longer than this.
const HELD_UP_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Position {
    /// The platform forgets an update only once a later offset is sent. After a restart it sends
    /// the last few again, and their replay keys stop them.
    offset: Option<i64>,
    /// Whether each update of an unfinished round was a verdict, so that none is judged twice.
    judged: HashMap<i64, bool>,
}

pub(in crate::gateway) async fn poll(gateway: Arc<Gateway>, routes: Arc<Routes>, route: Arc<Route>) {
    let Some((platform, poll)) =
        route.platform.as_ref().and_then(|platform| Some((platform, platform.api().poll.as_ref()?)))
    else {
        return;
    };
    let mut position = Position::default();
    let mut pause = Duration::ZERO;
    loop {
        let (started, before) = (Instant::now(), position.offset);
        let fault = round(&gateway, &routes, &route, platform, poll, &mut position).await.err();
        let problem = fault.as_ref().map(|fault| explain(poll, fault));
        if std::mem::replace(&mut *route.poll_problem.lock(), problem.clone()) != problem {
            problem.iter().for_each(|problem| tracing::error!(route = &*route.config.name, "{problem}"));
            gateway.store.announce(Topic::Control);
        }
        pause = match fault.map(|fault| fault.kind) {
            Some(FaultKind::Later(Some(asked))) => asked,
            Some(_) => (pause * 2).clamp(Duration::from_secs(1), LONGEST_PAUSE),
            None if position.offset == before => SHORTEST_EMPTY_POLL.saturating_sub(started.elapsed()),
            None => Duration::ZERO,
        };
        tokio::time::sleep(pause).await;
    }
}

async fn round(
    gateway: &Gateway,
    routes: &Routes,
    route: &Route,
    platform: &Platform,
    poll: &Poll,
    Position { offset, judged }: &mut Position,
) -> Result<(), Fault> {
    let text = offset.map(|offset| offset.to_string());
    let values: Vec<_> = text.iter().map(|offset| ("offset", offset.as_str())).collect();
    let body = platform.send(platform.prepare(&poll.call, &values, PATIENCE).await?).await?;
    let updates: Vec<_> = {
        let json = Document::parse(&body).map_err(Fault::refused)?;
        let number = |update| poll.id.text(update).and_then(|id| id.parse::<i64>().ok());
        poll.updates
            .find(json.root())
            .items()
            .map(|update| (number(update), Bytes::copy_from_slice(update.raw().as_bytes())))
            .collect()
    };
    let mut held_up = None;
    for (number, update) in updates {
        let headers = [("content-type", "application/json")].into_iter().collect();
        let head = Head { method: "POST".into(), path: format!("/{}", route.config.name), headers, ..Head::default() };
        let mut payload = Payload::read(&route.config, Authenticated::vouched_for(head, update));
        let was_verdict = match number.and_then(|number| judged.get(&number)) {
            Some(&known) => known,
            None => pipeline::take_verdict(gateway, routes, route, &mut payload).await.map_err(later)?.is_some(),
        };
        judged.extend(number.map(|number| (number, was_verdict)));
        payload.facts.verdict = None;
        // An update that cannot be stored holds up the offset and those behind it, but no verdict.
        if held_up.is_none() && !was_verdict {
            held_up = pipeline::receive(gateway, routes, route, payload).await.err();
        }
        if held_up.is_none() {
            *offset = number.map(|number| number.saturating_add(1)).or(*offset);
        }
    }
    held_up.map(later).map_or(Ok(()), Err)?;
    judged.clear();
    Ok(())
}

/// The platform is well, so there is no reason to back off from it.
fn later(refusal: Refusal) -> Fault {
    Fault { kind: FaultKind::Later(Some(HELD_UP_PAUSE)), ..Fault::refused(refusal) }
}

fn explain(poll: &Poll, fault: &Fault) -> String {
    let reason = fault.reason.to_lowercase();
    match poll.explain.iter().find(|known| Some(known.status) == fault.status && reason.contains(&known.says)) {
        Some(known) => format!("polling fails, since {} ({})", known.means, fault.reason),
        None => format!("polling fails: {}", fault.reason),
    }
}
