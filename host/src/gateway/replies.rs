//! Replies over HTTP: `GET /events` as a stream, and `GET /events/ID`. A token shows one route.

use super::connections::Peer;
use super::{Gateway, Refusal};
use crate::home::Home;
use crate::secret::{Secret, Source};
use crate::store::{Action, Db, Message, Topic};
use crate::{clock, home};
use anyhow::Result;
use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

const KEEP_ALIVE: Duration = Duration::from_secs(15);

fn token_file(home: &Home, route: &str) -> PathBuf {
    home.state.join(format!("tokens/{route}"))
}

/// Made at first use. Deleting its file revokes it.
pub fn token(home: &Home, route: &str) -> Result<Secret> {
    Source::Made(token_file(home, route)).read()
}

/// What follows `/events/`, for a path that is ours.
pub fn path(path: &str) -> Option<&str> {
    let rest = path.strip_prefix("/events")?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_matches('/'))
}

pub fn answer(gateway: &Arc<Gateway>, peer: &Peer, headers: &HeaderMap, rest: &str) -> Result<Response, Refusal> {
    let opens = |route: &&Arc<str>| {
        let token = home::read_text(&token_file(&gateway.home, route)).and_then(|text| Secret::new(&text));
        token.is_ok_and(|token| token.is_bearer_in(headers))
    };
    let route =
        gateway.routes().config.routes.iter().map(|route| &route.name).find(opens).cloned().ok_or(Refusal::Token)?;
    if rest.is_empty() {
        peer.authenticated();
        return stream(gateway.clone(), route).map_err(|error| Refusal::store(&error));
    }
    let id = rest.parse().map_err(|_| Refusal::UnknownRoute)?;
    let shown = gateway.store.read(|db| {
        let Some(event) = db.event(id)?.filter(|event| *event.route == *route) else { return Ok(None) };
        let replies: Vec<_> = db.replies_to(&event)?.iter().map(Message::to_json).collect();
        let chat_id = event.chat.map(|chat| db.keys().chat_id(chat));
        let received_at = clock::rfc3339(event.received_at);
        Ok(Some(json!({ "id": id, "route": route, "state": event.state.name(), "received_at": received_at, "chat_id": chat_id, "replies": replies })))
    });
    Ok(axum::Json(shown.map_err(|error| Refusal::store(&error))?.ok_or(Refusal::UnknownRoute)?).into_response())
}

fn stream(gateway: Arc<Gateway>, route: Arc<str>) -> Result<Response> {
    let watch = gateway.store.watch(Topic::Outbox);
    // Prompts that are still open are shown to whoever connects.
    let (after, opening) = gateway.store.read(|db| {
        let mut opening = String::from(": connected\n\n");
        for approval in db.pending_approvals()?.iter().filter(|approval| approval.route.as_deref() == Some(&route)) {
            opening.extend(db.prompt(approval.id)?.map(|prompt| frame(db, &prompt)));
        }
        Ok((db.last_message_id()?, opening))
    })?;
    let rest = futures_util::stream::unfold(
        (gateway, route, watch, after),
        |(gateway, route, mut watch, mut after)| async move {
            let quiet_since = Instant::now();
            let text = loop {
                let read = gateway.store.read(|db| {
                    let messages = db.messages_for_http(&route, after)?;
                    after = messages.last().map_or_else(|| db.last_message_id(), |last| Ok(last.id))?.max(after);
                    Ok(messages.iter().map(|message| frame(db, message)).collect::<String>())
                });
                match read.ok()? {
                    frames if !frames.is_empty() => break frames,
                    _ if quiet_since.elapsed() >= KEEP_ALIVE => break ":\n\n".into(),
                    _ => gateway.stop.run_until_cancelled(watch.changed()).await?,
                }
            };
            Some((Ok::<_, Infallible>(text), (gateway, route, watch, after)))
        },
    );
    let body = Body::from_stream(futures_util::StreamExt::chain(futures_util::stream::iter([Ok(opening)]), rest));
    Ok(([(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")], body).into_response())
}

/// Each line of the text is a `data:` line, whichever way it ends, so no text can begin a field.
fn frame(db: &Db, message: &Message) -> String {
    let text = match (message.action, message.chat) {
        (Action::Reply, Some(chat)) => format!("Reply to {}: {}", db.keys().chat_id(chat), message.text),
        _ => message.text.clone(),
    };
    text.replace("\r\n", "\n").split(['\r', '\n']).flat_map(|line| ["data: ", line, "\n"]).chain(["\n"]).collect()
}
