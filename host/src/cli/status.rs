//! `sluice status`, and the overview that `doctor` and the page share with it.

use super::args::Format;
use super::output::{self, say};
use crate::clock::{self, Millis};
use crate::config::{Config, Overrides, Size};
use crate::gateway::Report;
use crate::home::Home;
use crate::store::{Command, GatewayInfo, Session, State, Store};
use anyhow::Result;
use serde::Serialize;
use std::time::Duration;

#[derive(Serialize)]
pub struct Overview {
    pub gateway: Option<GatewayInfo>,
    pub config_error: Option<String>,
    /// Whether the file differs from what the gateway runs.
    pub needs_reload: bool,
    pub sessions: Vec<Session>,
    pub routes: Vec<RouteStatus>,
    #[serde(flatten)]
    pub report: Report,
}

#[derive(Serialize)]
pub struct RouteStatus {
    pub name: String,
    /// None for a route that is no longer in the config.
    pub provider: Option<String>,
    pub queued: i64,
    pub pushed: i64,
    pub failed: i64,
    pub unsent: i64,
    pub bytes: i64,
    pub last_event_at: Option<Millis>,
    pub oldest_unacknowledged: Option<Oldest>,
}

#[derive(Serialize)]
pub struct Oldest {
    pub id: i64,
    pub state: &'static str,
    pub received_at: Millis,
}

impl Overview {
    pub fn gather(home: &Home, store: &Store) -> Result<Self> {
        let config = Config::load(home, Overrides::default());
        let configured = config.as_ref().map_or(&[][..], |config| &config.routes);
        let mut gateway = store.presence().gateway();
        let report = store.command(Command::Report, Duration::from_secs(3)).unwrap_or_else(|error| {
            gateway.iter_mut().for_each(|gateway| gateway.problems.push(format!("{error:#}")));
            None
        });
        store.read(|db| {
            let mut names = db.routes()?;
            names.extend(configured.iter().map(|route| route.name.to_string()));
            names.sort();
            names.dedup();
            let route = |name: String| {
                let count = |states: &[State]| db.count(&name, states, i64::MAX);
                let last = db
                    .scan(std::slice::from_ref(&name), &State::ALL, 1..=i64::MAX)
                    .newest_first()
                    .next()
                    .transpose()?;
                let oldest = db.oldest_unacknowledged(&name)?;
                Ok(RouteStatus {
                    provider: configured
                        .iter()
                        .find(|route| *route.name == name)
                        .map(|route| route.provider_name.clone()),
                    queued: count(&[State::Queued])?,
                    pushed: count(&[State::Pushed])?,
                    failed: count(&State::FAILED)?,
                    unsent: db.unsent(&name)?,
                    bytes: db.bytes_used(&name)?,
                    last_event_at: last.map(|event| event.received_at),
                    oldest_unacknowledged: oldest.map(|event| Oldest {
                        id: event.id,
                        state: event.state.name(),
                        received_at: event.received_at,
                    }),
                    name,
                })
            };
            Ok(Self {
                needs_reload: gateway.is_some()
                    && db.active_config()?.is_some_and(|active| Config::read(home).is_ok_and(|text| text != active)),
                config_error: config.as_ref().err().map(|error| format!("{error:#}")),
                sessions: db.sessions(None)?,
                routes: names.into_iter().map(route).collect::<Result<_>>()?,
                report: report.unwrap_or_default(),
                gateway,
            })
        })
    }
}

pub fn run(home: &Home, format: Format) -> Result<()> {
    let overview = Overview::gather(home, &Store::open(home)?)?;
    if format.json {
        return output::json(&overview);
    }
    match &overview.gateway {
        None => say!("No gateway is running: start `sluice claude` or `sluice serve`.")?,
        Some(gateway) => {
            let port = gateway.bound.map_or("has no port".into(), |address| format!("listens on {address}"));
            say!(
                "The gateway {port} (process {}, {}).",
                gateway.pid,
                if gateway.in_session { "a session" } else { "sluice serve" }
            )?;
            gateway.problems.iter().try_for_each(|problem| say!("Fault: {problem}"))?;
        }
    }
    match &overview.config_error {
        Some(error) => say!("Fault: {error}")?,
        None if overview.needs_reload => say!("The config has changed: `sluice reload` applies it.")?,
        None => {}
    }

    say!("")?;
    let ago = |time: Option<Millis>| time.map_or("-".into(), clock::age);
    let routes = overview.routes.iter().map(|route| {
        let [queued, pushed, failed, unsent] =
            [route.queued, route.pushed, route.failed, route.unsent].map(|count| count.to_string());
        let oldest = ago(route.oldest_unacknowledged.as_ref().map(|oldest| oldest.received_at));
        let provider = route.provider.clone().unwrap_or("(removed)".into());
        [
            route.name.clone(),
            provider,
            queued,
            pushed,
            failed,
            unsent,
            oldest,
            ago(route.last_event_at),
            Size(route.bytes.max(0) as usize).to_string(),
        ]
    });
    output::table(
        ["ROUTE", "PROVIDER", "QUEUED", "PUSHED", "FAILED", "UNSENT", "OLDEST UNACKED", "LAST EVENT", "STORED"],
        routes,
    )?;

    say!("")?;
    if overview.sessions.is_empty() {
        say!("No session is open.")?;
    } else {
        let sessions = overview.sessions.iter().map(|session| {
            let takes = session
                .filter
                .routes
                .iter()
                .cloned()
                .chain(session.filter.matches.iter().map(|(key, glob)| format!("{key}={glob}")));
            let listening = if !session.taking {
                "stalled"
            } else if session.listening {
                "yes"
            } else {
                "not known"
            };
            [
                session.id.to_string(),
                session.pid.to_string(),
                clock::age(session.started_at),
                listening.into(),
                takes.collect::<Vec<_>>().join(" "),
                session.project.clone(),
            ]
        });
        output::table(["SESSION", "PROCESS", "AGE", "LISTENING", "TAKES", "PROJECT"], sessions)?;
    }

    if !overview.report.refusals.is_empty() {
        say!("")?;
        let refusals = overview.report.refusals.iter().map(|refused| {
            [
                refused.status.to_string(),
                refused.count.to_string(),
                clock::age(refused.last_at),
                refused.last_request.clone(),
                refused.reason.clone(),
            ]
        });
        output::table(["REFUSED", "TIMES", "AGO", "LAST REQUEST", "WHY"], refusals)?;
    }
    Ok(())
}
