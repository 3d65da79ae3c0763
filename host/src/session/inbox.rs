//! The tools `inbox` and `ack`, which work in any MCP client.

use super::Session;
use super::tools::{Answer, quote};
use crate::gateway::Standing;
use crate::store::{Db, Event, Scope, State};
use crate::text::{self, Clean};
use anyhow::{Context, Result, bail};
use std::sync::Arc;

/// Even text that takes a token for every byte and a half stays under the client's warning at 10,000.
const PAGE_BYTES: usize = 12_000;
const PREVIEW_BYTES: usize = 1000;
const COUNTED: usize = 1000;

enum Named {
    Event(Box<Event>),
    Notice(i64, Scope),
}

/// The session's filter holds here too: another's event is unknown.
fn find(session: &Session, db: &Db, id: &str) -> Result<Option<Named>> {
    let id = id.trim();
    if let Some(Ok(notice)) = id.strip_prefix('n').map(str::parse) {
        return Ok(db.notice(notice)?.map(|scope| Named::Notice(notice, scope)));
    }
    let event = id.parse().ok().map(|id| db.event(id)).transpose()?.flatten();
    Ok(event
        .filter(|event| State::DELIVERED.contains(&event.state) && session.filter.takes(event))
        .map(|event| Named::Event(event.into())))
}

fn unacknowledged<'a>(
    session: &'a Session,
    db: &'a Db,
    notice: Option<(i64, &'a Scope)>,
) -> impl Iterator<Item = Result<Event>> {
    let ids = notice.map_or(1..=i64::MAX, |(_, scope)| scope.first..=scope.last);
    session
        .events(db, &State::UNACKNOWLEDGED, ids, move |event| notice.is_none_or(|(id, scope)| scope.covers(id, event)))
}

pub fn read(session: &Session, db: &Db, id: Option<&str>, offset: usize) -> Result<Answer> {
    let Some(id) = id else { return list(session, db, None, offset) };
    match find(session, db, id)?
        .with_context(|| format!("unknown event_id `{}`: call inbox with no argument to list events", quote(id)))?
    {
        Named::Notice(notice, scope) => list(session, db, Some((notice, &scope)), offset),
        Named::Event(event) => whole(session, db, *event, offset),
    }
}

fn whole(session: &Session, db: &Db, event: Event, offset: usize) -> Result<Answer> {
    let length = event.length.map_or_else(|| event.content.chars().count(), |length| length as usize);
    if offset > length {
        bail!("the event has {length} characters, so there is nothing at offset {offset}");
    }
    let page = db.content_from(&event, offset, PAGE_BYTES - event.meta.size().min(PAGE_BYTES / 2))?;
    let (id, end) = (event.id, offset + page.chars().count());
    session.shown.lock().insert(id);
    let mut answer = Answer::default();
    answer.event(&Event { length: None, ..event }.into_push(db.keys()).0, &Clean::new(page));
    if end < length {
        answer.line(format!(
            "Characters {offset} to {end} of {length}. Read on with inbox(event_id=\"{id}\", offset={end})."
        ));
    }
    Ok(answer)
}

fn list(session: &Session, db: &Db, notice: Option<(i64, &Scope)>, offset: usize) -> Result<Answer> {
    let mut answer = Answer::default();
    for fault in faults(session, db)?.iter().take(5) {
        answer.line(format!("Fault, for the user: {}", text::line(fault, 600)));
    }
    let others = db.sessions(Some(session.id))?;
    let (mut shown, mut more) = (0, 0);
    for event in unacknowledged(session, db, notice).skip(offset).take(COUNTED) {
        let event = event?;
        if more > 0
            || shown > 0 && answer.bytes() + event.meta.size() + event.content.len().min(PREVIEW_BYTES) > PAGE_BYTES
        {
            more += 1;
            continue;
        }
        let (id, cut) = (event.id, event.length.is_some() || event.content.len() > PREVIEW_BYTES);
        let elsewhere = others.iter().any(|other| other.id != session.id && event.session == Some(other.id));
        let (meta, content) = Event { length: None, ..event }.into_push(db.keys());
        answer.event(&meta, &Clean::new(text::shorten(&content, PREVIEW_BYTES).into()));
        if cut {
            answer.line(format!("Read it whole with inbox(event_id=\"{id}\")."));
        }
        if elsewhere {
            answer.line("It was pushed to another session that is still open, which may be handling it.".into());
        }
        session.shown.lock().insert(id);
        shown += 1;
    }
    let notice = notice.map_or_else(String::new, |(id, _)| format!("event_id=\"n{id}\", "));
    let at_least = if shown + more == COUNTED { "At least " } else { "" };
    match (shown, more) {
        (0, _) if offset > 0 => answer.line(format!("No unacknowledged events after the first {offset}.")),
        (0, _) => answer.line("No unacknowledged events.".into()),
        (_, 0) => {}
        _ => answer.line(format!(
            "{at_least}{more} more: ack these and call inbox again, or go on with inbox({notice}offset={}).",
            offset + shown
        )),
    }
    Ok(answer)
}

/// Why events may not be arriving.
fn faults(session: &Session, db: &Db) -> Result<Vec<String>> {
    let mut faults = Vec::from_iter(session.store.write_fault());
    if let Standing::Stuck(why) = &*session.standing.borrow() {
        faults.push(why.clone());
    }
    let routes = &session.filter.routes;
    if let Some(gateway) = session.store.presence().gateway() {
        let ours = |problem: &String| {
            problem
                .strip_prefix("route ")
                .and_then(|rest| rest.split_once(':'))
                .is_none_or(|(name, _)| routes.iter().any(|route| route == name))
        };
        faults.extend(gateway.problems.into_iter().filter(ours));
        let missing = routes.iter().filter(|route| !gateway.routes.contains(route));
        faults.extend(missing.map(|route| {
            format!("the gateway has no route {route}: run `sluice reload`, or start this session again")
        }));
    }
    for route in routes {
        let failed = db.count(route, &State::FAILED, COUNTED as i64)? as usize;
        if failed > 0 {
            faults.push(format!(
                "the handler of route {route} failed on {}: see `sluice events --state failed`",
                text::count(failed, "request")
            ));
        }
    }
    Ok(faults)
}

pub async fn acknowledge(session: Arc<Session>, ids: Vec<String>) -> Result<Answer> {
    let store = session.store.clone();
    let reader = session.clone();
    let (events, unknown, heard) = store
        .read_aside(move |db| {
            let (mut events, mut unknown, mut heard) = (Vec::new(), Vec::new(), false);
            for id in ids {
                match find(&reader, db, &id)? {
                    None => unknown.push(quote(&id)),
                    Some(Named::Event(event)) => {
                        heard |= reader.knows_only_by_push(&event);
                        events.push(event.id);
                    }
                    Some(Named::Notice(notice, scope)) => {
                        heard |= scope.session == reader.id;
                        unacknowledged(&reader, db, Some((notice, &scope)))
                            .try_for_each(|event| event.map(|event| events.push(event.id)))?;
                    }
                }
            }
            Ok((events, unknown, heard))
        })
        .await?;
    let done = format!("acknowledged {}", text::count(session.acknowledge(events, heard).await?, "event"));
    if !unknown.is_empty() {
        bail!("{done}; unknown event_id: {}", text::shorten(&unknown.join(", "), 1000));
    }
    Ok(Answer::new(done))
}
