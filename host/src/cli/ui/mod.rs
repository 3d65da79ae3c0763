//! `sluice ui`: one page, on a loopback port of its own, since the ingress port may be tunnelled.

use super::output::say;
use super::replay::Replayer;
use super::status::Overview;
use super::{access, events, run};
use crate::gateway::has_loopback_host;
use crate::home::Home;
use crate::secret::Secret;
use crate::store::Store;
use anyhow::{Context, Result, ensure};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

const EVENTS_SHOWN: usize = 100;
const APPROVALS_SHOWN: u32 = 30;
const TRAFFIC_MINUTES: i64 = 60;

struct Ui {
    home: Home,
    store: Store,
    token: Secret,
}

pub fn run(home: Home, listen: SocketAddr) -> Result<()> {
    ensure!(listen.ip().is_loopback(), "the page is for loopback only, and {listen} is not; reach it through ssh -L");
    let ui = Arc::new(Ui { store: Store::open(&home)?, home, token: Secret::generate() });
    run::until_signal(async |stop| {
        let listener =
            tokio::net::TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
        say!("http://{}/?token={}", listener.local_addr()?, ui.token.expose())?;
        let app = Router::new()
            .route("/", get(page))
            .route("/api/overview", get(overview))
            .route("/api/events", get(list))
            .route("/api/events/{id}", get(show))
            .route("/api/events/{id}/replay", post(replay))
            .layer(middleware::from_fn_with_state(ui.clone(), guard))
            .with_state(ui);
        Ok(stop.run_until_cancelled(axum::serve(listener, app).into_future()).await.unwrap_or(Ok(()))?)
    })
}

/// The Host check stops a rebound name. There is no cookie, so no other site's request carries the token.
async fn guard(State(ui): State<Arc<Ui>>, request: Request, next: Next) -> Response {
    let in_link =
        request.uri().query().and_then(|query| query.strip_prefix("token=")).filter(|_| request.uri().path() == "/");
    let mut response = if !has_loopback_host(request.headers()) {
        (StatusCode::FORBIDDEN, "this page answers only at a loopback address").into_response()
    } else if !ui.token.is_bearer_in(request.headers()) && !in_link.is_some_and(|token| ui.token.is(token)) {
        (StatusCode::UNAUTHORIZED, "open the link that `sluice ui` printed").into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn page() -> impl IntoResponse {
    let nonce = crate::secret::random_hex::<16>();
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    );
    let assets = format!(
        "<style nonce=\"{nonce}\">{}</style><script type=\"module\" nonce=\"{nonce}\">{}</script>",
        include_str!("page.css"),
        include_str!("page.js")
    );
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(include_str!("page.html").replace("<!-- assets -->", &assets)))
}

/// Off the runtime, since these wait on the store, the gateway or a handler.
async fn answer(ui: Arc<Ui>, work: impl FnOnce(&Ui) -> Result<Value> + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(move || work(&ui)).await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(json) => Json(json).into_response(),
        Err(error) => (StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}")).into_response(),
    }
}

async fn overview(State(ui): State<Arc<Ui>>) -> Response {
    answer(ui, |ui| Ok(json!(Overview::gather(&ui.home, &ui.store)?))).await
}

async fn list(State(ui): State<Arc<Ui>>, Query(query): Query<HashMap<String, String>>) -> Response {
    answer(ui, move |ui| {
        ui.store.read(|db| {
            let state = query.get("state").map(String::as_str).filter(|state| !state.is_empty());
            let events = events::newest(db, None, state, 1, EVENTS_SHOWN)?.into_iter().map(|event| events::to_json(event, db.keys()));
            Ok(json!({ "events": events.collect::<Vec<_>>(), "traffic": db.traffic(TRAFFIC_MINUTES)?, "approvals": access::approval_record(db, APPROVALS_SHOWN)? }))
        })
    })
    .await
}

async fn show(State(ui): State<Arc<Ui>>, Path(id): Path<i64>) -> Response {
    answer(ui, move |ui| ui.store.read(|db| events::detail(db, id, false))).await
}

async fn replay(State(ui): State<Arc<Ui>>, Path(id): Path<i64>) -> Response {
    answer(ui, move |ui| Ok(json!({ "outcome": Replayer::new(&ui.home, &ui.store)?.replay(id)? }))).await
}
