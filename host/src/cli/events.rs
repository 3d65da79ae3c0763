//! `sluice events` and `sluice events show`.

use super::args::{Events, EventsCommand};
use super::output::{self, say};
use super::{replay, run};
use crate::config::{Config, Overrides, choose};
use crate::home::Home;
use crate::store::{Db, Event, Keys, Message, State, Store, Topic};
use crate::{clock, text};
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

/// `--follow` looks at this many open events again after each change, so a backlog costs it little.
const MAX_FOLLOWED: usize = 1000;
const OPEN: [State; 4] = [State::Queued, State::Pushed, State::NewlyFailed, State::Failed];

pub fn run(home: &Home, args: Events) -> Result<()> {
    let store = if args.follow { Store::open_watched(home)? } else { Store::open(home)? };
    match args.command {
        Some(EventsCommand::Show { id }) => show(&store, id, args.format.json),
        Some(EventsCommand::Replay { ids }) => replay::run(home, &store, ids, args.format),
        None => list(home, &store, &args),
    }
}

pub fn to_json(event: Event, keys: &Keys) -> Value {
    let mut json = json!({
        "id": event.id,
        "route": event.route,
        "state": event.state.name(),
        "reason": event.reason,
        "received_at": clock::rfc3339(event.received_at),
        "chat_id": event.chat.map(|chat| keys.chat_id(chat)),
        "session": event.session,
        "fuel": event.fuel,
        "fuel_limit": event.fuel_limit,
    });
    let failed = State::FAILED.contains(&event.state);
    let (meta, content) = event.into_push(keys);
    (json["meta"], json["content"]) = (json!(meta), if failed { "".into() } else { json!(content) });
    json
}

/// With what Claude saw and the replies, and if asked the `whole` of a cut content.
pub fn detail(db: &Db, id: i64, whole: bool) -> Result<Value> {
    let event = db.event(id)?.with_context(|| format!("there is no event {id}"))?;
    let replies: Vec<_> = db.replies_to(&event)?.iter().map(Message::to_json).collect();
    let whole = event.length.filter(|_| whole).map(|_| db.content_from(&event, 0, usize::MAX)).transpose()?;
    let (meta, content) = event.clone().into_push(db.keys());
    let for_claude = State::DELIVERED.contains(&event.state);
    let mut json = to_json(event, db.keys());
    json["tag"] = for_claude.then(|| text::tag(&meta, &content)).into();
    json["content"] = whole.map_or(json["content"].take(), Value::from);
    (json["replies"], json["kept"]) = (replies.into(), db.keeps_request(id)?.into());
    Ok(json)
}

/// The newest `limit` from `first` on, oldest first.
pub fn newest(db: &Db, route: Option<&str>, state: Option<&str>, first: i64, limit: usize) -> Result<Vec<Event>> {
    let routes = route.map_or_else(|| db.routes(), |route| Ok(vec![route.into()]))?;
    let mut events = db
        .scan(&routes, &State::named(state), first..=i64::MAX)
        .newest_first()
        .take(limit)
        .collect::<Result<Vec<_>>>()?;
    events.reverse();
    Ok(events)
}

fn row(event: &Event) -> [String; 5] {
    let reason = event.reason.as_deref().filter(|_| !State::DELIVERED.contains(&event.state));
    let what = reason.map_or_else(|| text::line(&event.content, 90), |reason| text::line(reason, 200));
    [event.id.to_string(), clock::rfc3339(event.received_at), event.route.clone(), event.state.name().into(), what]
}

fn list(home: &Home, store: &Store, args: &Events) -> Result<()> {
    if let Some(route) = &args.route {
        let mut known = store.read(|db| db.routes())?;
        known.extend(
            Config::load(home, Overrides::default())
                .iter()
                .flat_map(|config| &config.routes)
                .map(|route| route.name.to_string()),
        );
        known.sort();
        known.dedup();
        if !known.contains(route) {
            bail!("there is no route `{route}`: {}", choose(route, known.iter().map(String::as_str)));
        }
    }
    let limit = if args.all {
        usize::MAX
    } else {
        args.limit.unwrap_or(if args.format.json && !args.follow { 10_000 } else { 50 })
    };
    let (route, state) = (args.route.as_deref(), args.state.as_deref());
    if args.follow {
        return follow(store, args, limit);
    }
    let mut events = store.read(|db| newest(db, route, state, 1, limit.saturating_add(1)))?;
    if events.len() > limit {
        events.remove(0);
        let _ = writeln!(std::io::stderr(), "Only the newest {limit} are shown; --limit or --all shows more.");
    }
    match (args.format.json, events.is_empty()) {
        (true, _) => output::json(&events.into_iter().map(|event| to_json(event, store.keys())).collect::<Vec<_>>()),
        (false, true) => say!("No events."),
        (false, false) => output::table(["ID", "RECEIVED", "ROUTE", "STATE", "WHAT"], events.iter().map(row)),
    }
}

/// Prints an event when it comes, and again whenever it is found in another state.
fn follow(store: &Store, args: &Events, limit: usize) -> Result<()> {
    let (route, state) = (args.route.as_deref(), args.state.as_deref());
    let (mut news, mut last, mut open) = store.read(|db| {
        let routes = route.map_or_else(|| db.routes(), |route| Ok(vec![route.into()]))?;
        let open = db.scan(&routes, &OPEN, 1..=i64::MAX).newest_first().take(MAX_FOLLOWED);
        let open = open.map(|event| event.map(|event| (event.id, event.state.name())));
        Ok((newest(db, route, state, 1, limit)?, db.last_event_id()?, open.collect::<Result<BTreeMap<_, _>>>()?))
    })?;
    run::until_signal(async |stop| {
        let mut watch = store.watch(Topic::Events);
        loop {
            for event in news {
                if args.format.json {
                    output::json_line(&to_json(event, store.keys()))?;
                } else {
                    let [id, time, route, state, what] = row(&event);
                    say!("{id:>4}  {time}  {route}  {state:12}  {what}")?;
                }
            }
            if stop.run_until_cancelled(watch.changed_or(Duration::from_secs(1))).await.is_none() {
                return Ok(());
            }
            (news, last) = store.read(|db| {
                let mut events = open.keys().filter_map(|&id| db.event(id).transpose()).collect::<Result<Vec<_>>>()?;
                events.extend(newest(db, route, None, last + 1, usize::MAX)?);
                Ok((events, db.last_event_id()?))
            })?;
            let still_open = news.iter().rev().filter(|event| OPEN.contains(&event.state)).take(MAX_FOLLOWED);
            let before = std::mem::replace(&mut open, still_open.map(|event| (event.id, event.state.name())).collect());
            let wanted = State::named(state);
            news.retain(|event| before.get(&event.id) != Some(&event.state.name()) && wanted.contains(&event.state));
        }
    })
}

fn show(store: &Store, id: i64, as_json: bool) -> Result<()> {
    let event = store.read(|db| detail(db, id, true))?;
    if as_json {
        return output::json(&event);
    }
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    for key in
        ["id", "route", "state", "reason", "received_at", "session"].into_iter().filter(|key| !event[key].is_null())
    {
        say!("{key:12}{}", text(&event[key]).replace('\n', &format!("\n{:12}", "")))?;
    }
    if !event["fuel"].is_null() {
        say!("{:12}{} of {}", "fuel", event["fuel"], event["fuel_limit"])?;
    }
    if event["kept"] == true {
        say!("\nThe request is kept: `sluice events replay {id}` runs it again.")?;
    }
    if !event["tag"].is_null() {
        say!("\nWhat Claude is given:\n{}", text(&event["tag"]))?;
    }
    if event["meta"]["truncated"] == "true" {
        say!("\nThe whole content:\n{}", text(&event["content"]))?;
    }
    for reply in event["replies"].as_array().into_iter().flatten() {
        let reason = reply["reason"].as_str().map_or_else(String::new, |reason| format!(" ({reason})"));
        say!("\nReply at {}, {}{reason}:\n{}", text(&reply["at"]), text(&reply["state"]), text(&reply["text"]))?;
    }
    Ok(())
}
