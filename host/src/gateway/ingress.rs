//! A webhook's way in, as far as the gate.

use super::connections::{App, BLOCK, Peer};
use super::pipeline::{self, Outcome};
use super::route::{Route, Routes};
use super::{Gateway, Head, Payload, Refusal, payload, replies};
use crate::clock;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use std::sync::Arc;

/// An unsigned probe is no longer than this.
const PROBE_BYTES: usize = 1024;

/// Routes come and go with the config, so axum's router would only add to each request's cost.
pub fn app(gateway: Arc<Gateway>) -> App {
    Arc::new(move |peer, request| Box::pin(answer(gateway.clone(), peer, request)))
}

async fn answer(gateway: Arc<Gateway>, peer: Arc<Peer>, request: Request) -> Response {
    let routes = gateway.routes();
    let (parts, body) = request.into_parts();
    let length = body.size_hint().exact();
    let route = routes.for_path(parts.uri.path());

    let answer = if routes.config.overrides.no_auth && !is_local(&parts.headers) {
        Err(Refusal::NotLocal)
    } else if let Some(rest) = replies::path(parts.uri.path()).filter(|_| parts.method == Method::GET) {
        replies::answer(&gateway, &peer, &parts.headers, rest)
    } else {
        let answer = webhook(&gateway, &routes, route, &peer, &parts, body).await;
        peer.rest();
        answer
    };
    answer.unwrap_or_else(|refusal| {
        let length = length.map_or_else(String::new, |length| format!(" ({length} bytes)"));
        gateway.tally.refuse(
            route.map(|route| &route.config.name),
            &format!("{} {}{length}", parts.method, parts.uri.path()),
            &refusal,
        );
        let shed = matches!(refusal, Refusal::Shed);
        let mut response = refusal.into_response();
        if shed {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    })
}

async fn webhook(
    gateway: &Gateway,
    routes: &Routes,
    route: Option<&Arc<Route>>,
    peer: &Peer,
    parts: &Parts,
    body: Body,
) -> Result<Response, Refusal> {
    let (route, gate) = route.and_then(|route| Some((route, route.gate.as_ref()?))).ok_or(Refusal::UnknownRoute)?;
    let (config, headers) = (&route.config, &parts.headers);
    if parts.method != Method::POST {
        return Err(Refusal::Method);
    }
    if headers
        .get_all(header::CONTENT_ENCODING)
        .iter()
        .any(|coding| !coding.is_empty() && !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
    {
        return Err(Refusal::Compressed);
    }
    if body.size_hint().lower() > config.limits.body.0 as u64 {
        return Err(Refusal::TooLarge(config.limits.body));
    }
    if body.size_hint().lower() > BLOCK as u64 {
        gate.precheck(headers)?;
    }
    let (blocks, unchecked) =
        gateway.connections.read_body(peer, body, config.limits.body, routes.config.read_timeout).await?;

    let check_and_read = || {
        let request = gate.check(
            Head::new(&config.provider, &parts.method, &parts.uri, headers),
            headers,
            &blocks,
            clock::now(),
        )?;
        Ok(Payload::read(config, request))
    };
    let payload = if blocks.len() > 4 {
        // Milliseconds of hashing must not hold up other connections, nor take every core.
        let _turn = gateway.large_bodies.acquire().await;
        tokio::task::block_in_place(check_and_read)
    } else {
        check_and_read()
    };
    let payload = match (payload, &blocks[..]) {
        (Ok(payload), _) => payload,
        (Err(rejection), [probe]) if probe.len() <= PROBE_BYTES => {
            let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
            return payload::unsigned_handshake(&config.provider, content_type, probe)
                .map(respond)
                .ok_or(Refusal::Signature(rejection));
        }
        (Err(rejection), _) => return Err(Refusal::Signature(rejection)),
    };
    drop((blocks, unchecked));
    peer.authenticated();

    let Outcome { event, answer } = pipeline::receive(gateway, routes, route, payload).await?;
    let mut response = answer.map_or_else(|| "ok".into_response(), respond);
    if let Some(id) = event {
        response.headers_mut().insert("sluice-event-id", id.into());
    }
    Ok(response)
}

fn respond(answer: Value) -> Response {
    match answer {
        Value::String(text) => text.into_response(),
        json => axum::Json(json).into_response(),
    }
}

/// Whether a request came straight from a program on this machine: not from a web page, not by a
/// rebound name, and not through a proxy.
fn is_local(headers: &HeaderMap) -> bool {
    let forwards = |name: &str| {
        ["origin", "forwarded", "via", "x-real-ip", "cf-connecting-ip"].contains(&name)
            || name.starts_with("x-forwarded-")
    };
    has_loopback_host(headers) && !headers.keys().any(|name| forwards(name.as_str()))
}

pub fn has_loopback_host(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).filter(|host| !host.contains(['@', '/']));
    host.and_then(|host| format!("http://{host}").parse().ok()).is_some_and(|url| crate::config::is_loopback(&url))
}
