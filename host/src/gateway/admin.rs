//! `/healthz` and Prometheus `/metrics`, on an address of their own.

use super::Gateway;
use super::connections::App;
use crate::clock;
use crate::store::State as EventState;
use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use std::fmt::Write;
use std::sync::Arc;

pub fn app(gateway: Arc<Gateway>) -> App {
    let router = Router::new().route("/healthz", get(health)).route("/metrics", get(metrics)).with_state(gateway);
    let service = TowerToHyperService::new(router);
    Arc::new(move |_, request| Box::pin(service.call(request).map(IntoResponse::into_response)))
}

async fn health(State(gateway): State<Arc<Gateway>>) -> (StatusCode, String) {
    let mut problems = gateway.info().problems;
    problems.extend(gateway.store.write_fault());
    if problems.is_empty() {
        (StatusCode::OK, "ok".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n"))
    }
}

async fn metrics(State(gateway): State<Arc<Gateway>>) -> impl IntoResponse {
    let page = render(gateway).await.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")));
    page.map(|page| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], page))
}

/// Labels are route names and fixed words, so none needs escaping.
async fn render(gateway: Arc<Gateway>) -> Result<String> {
    let (report, routes) = (gateway.tally.report(), gateway.info().routes);
    let render = move |db: &crate::store::Db| {
        let mut page = String::from(
            "# HELP sluice_requests_total Requests, by what became of them.\n# TYPE sluice_requests_total counter\n",
        );
        for (route, outcomes) in &report.requests {
            for (outcome, count) in outcomes {
                writeln!(page, "sluice_requests_total{{route=\"{route}\",outcome=\"{outcome}\"}} {count}")?;
            }
        }
        let mut gauge = |name: &str, help: &str, value: &dyn Fn(&String) -> Result<i64>| -> Result<()> {
            writeln!(page, "# HELP sluice_{name} {help}\n# TYPE sluice_{name} gauge")?;
            routes
                .iter()
                .try_for_each(|route| Ok(writeln!(page, "sluice_{name}{{route=\"{route}\"}} {}", value(route)?)?))
        };
        let sessions = db.sessions(None)?;
        gauge("events_queued", "Events that no session has taken.", &|route| {
            db.count(route, &[EventState::Queued], i64::MAX)
        })?;
        gauge("events_pushed", "Events pushed and not acknowledged.", &|route| {
            db.count(route, &[EventState::Pushed], i64::MAX)
        })?;
        gauge("events_failed", "Requests kept after a handler failed.", &|route| {
            db.count(route, &EventState::FAILED, i64::MAX)
        })?;
        gauge("oldest_unacknowledged_seconds", "Age of the oldest unacknowledged event.", &|route| {
            Ok(db.oldest_unacknowledged(route)?.map_or(0, |event| (clock::now() - event.received_at) / 1000))
        })?;
        gauge("outbox_waiting", "Messages not yet sent.", &|route| db.unsent(route))?;
        gauge("store_bytes", "Bytes that count against the disk quota.", &|route| db.bytes_used(route))?;
        gauge("sessions", "Live sessions that take the route.", &|route| {
            Ok(sessions.iter().filter(|session| session.filter.routes.contains(route)).count() as i64)
        })?;
        Ok(page)
    };
    gateway.store.read_aside(render).await
}
