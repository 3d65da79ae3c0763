//! `sluice doctor`: every step at which an event can get lost, each with what to do.

mod client;

use super::args::Format;
use super::output::{self, say};
use super::status::Overview;
use super::{Reported, init};
use crate::config::{Config, Overrides, RouteConfig};
use crate::gateway::Gate;
use crate::home::Home;
use crate::provider::Senders;
use crate::sandbox::{Handler, Wasm};
use crate::secret::Source;
use crate::store::Store;
use crate::{clock, text};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const LONG_UNACKNOWLEDGED: clock::Millis = 600_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    subject: String,
    finding: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn ok(&mut self, subject: &str, finding: impl ToString) {
        self.0.push(Finding { level: Level::Ok, subject: subject.into(), finding: finding.to_string(), fix: None });
    }

    /// A finding that brings its own fix keeps it.
    fn add(&mut self, level: Level, subject: &str, finding: impl std::fmt::Display, fix: &str) {
        let finding = format!("{finding:#}");
        let (finding, fix) = finding.split_once("\n  fix: ").unwrap_or((&finding, fix));
        self.0.push(Finding { level, subject: subject.into(), finding: finding.into(), fix: Some(fix.into()) });
    }

    fn private(&mut self, subject: &str, path: &Path, level: Level, mode: &str) {
        if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
            self.add(
                level,
                subject,
                format!("{} is open to other users", path.display()),
                &format!("chmod {mode} {}", path.display()),
            );
        }
    }
}

pub fn run(home: &Home, format: Format) -> Result<()> {
    let mut found = Findings::default();
    let config = Config::load(home, Overrides::default());
    match &config {
        Ok(config) if config.text.is_none() => found.ok("config", "no file, so one route `webhook` takes every path"),
        Ok(_) => found.ok("config", home.config_file().display()),
        Err(error) => found.add(Level::Fault, "config", error, "correct the file"),
    }
    let config = config.ok();
    let store = Store::open(home);
    found.private("config", &home.config, Level::Warning, "700");
    if home.state != home.config {
        found.private("store", &home.state, Level::Warning, "700");
    }
    for route in config.iter().flat_map(|config| &config.routes) {
        output::with_progress(&format!("Checking route {}", route.name), || {
            check_route(&mut found, home, store.as_ref().ok(), route)
        });
    }
    let checked = store.and_then(|store| {
        let faults = output::with_progress("Checking the store", || store.read(|db| db.faults()))?;
        ensure!(faults.is_empty(), "it is damaged: {}", faults.join("; "));
        Overview::gather(home, &store)
    });
    match checked {
        Ok(overview) => {
            found.ok("store", format!("{} is sound", home.state.join("sluice.db").display()));
            check_gateway(&mut found, config.as_ref(), &overview);
            check_delivery(&mut found, &overview);
        }
        Err(error) => found.add(Level::Fault, "store", error, "stop sluice, and restore the store or move it aside"),
    }
    client::check(&mut found, home, config.as_ref());

    if format.json {
        output::json(&found.0)?;
    } else {
        for Finding { level, subject, finding, fix } in &found.0 {
            say!("{:6}{subject}: {}", ["ok", "warn", "FAULT"][*level as usize], text::line(finding, 2000))?;
            fix.iter().try_for_each(|fix| say!("      fix: {fix}"))?;
        }
    }
    ensure!(found.0.iter().all(|finding| finding.level != Level::Fault), Reported);
    Ok(())
}

fn check_route(found: &mut Findings, home: &Home, store: Option<&Store>, route: &RouteConfig) {
    let (subject, before) = (&format!("route {}", route.name), found.0.len());
    let gate = (!route.secrets.is_empty()).then(|| Gate::for_route(route).map(drop));
    let token = route.token.as_ref().map(|token| token.read().map(drop));
    let handler =
        Wasm::read(&route.handler).and_then(|wasm| Handler::load(&wasm, &route.limits, &home.cache())).map(drop);
    let instructions = crate::session::instructions([route]).map(drop);
    for error in gate.into_iter().chain(token).chain([handler, instructions]).filter_map(Result::err) {
        found.add(Level::Fault, subject, error, "build the handler again, and install it with `sluice handler add`");
    }
    for secret in route.secrets.iter().chain(&route.token) {
        match secret.read() {
            Ok(value) if init::is_stand_in(home, &value) => {
                let finding = format!("{} holds a stand-in, so the platform's requests are refused", secret.source);
                found.add(Level::Fault, subject, finding, "put the platform's secret there, and run `sluice reload`");
            }
            Ok(value) if has_wrapping(value.expose()) => {
                let finding = format!("{} has quotes or several lines, which count as part of it", secret.source);
                found.add(Level::Warning, subject, finding, "keep the value alone, on one line, in UTF-8");
            }
            _ => {}
        }
        match &secret.source {
            Source::File(path) | Source::Made(path) => found.private(subject, path, Level::Fault, "600"),
            Source::Env(name) => found.add(
                Level::Warning,
                subject,
                format!("Claude's shell inherits {name}"),
                "keep the secret in a file",
            ),
        }
    }
    let paired = store.and_then(|store| store.read(|db| db.senders(&route.name)).ok()).unwrap_or_default();
    if route.provider.pairing.is_some() && route.token.is_none() {
        let fix = format!("run `sluice init {} --route {}`", route.provider_name, route.name);
        found.add(Level::Warning, subject, "it has no token, so it cannot pair, reply or poll", &fix);
    }
    if route.senders == Senders::Listed && route.allow.is_empty() && paired.is_empty() {
        found.add(
            Level::Warning,
            subject,
            "no sender is listed, so every message is denied",
            "write to the bot and run `sluice pair CODE`, or `sluice senders add`",
        );
    }
    if found.0.len() == before {
        let one_way =
            if route.provider.api.is_some() && route.token.is_none() { "; one-way, since it has no token" } else { "" };
        found.ok(subject, format!("provider {}, handler {}{one_way}", route.provider_name, route.handler));
    }
}

fn has_wrapping(secret: &str) -> bool {
    secret.contains(char::is_control)
        || ['"', '\''].iter().any(|&quote| secret.starts_with(quote) && secret.ends_with(quote))
}

fn check_gateway(found: &mut Findings, config: Option<&Config>, overview: &Overview) {
    match (&overview.gateway, config.map(|config| (config.listen, std::net::TcpListener::bind(config.listen)))) {
        (Some(gateway), _) => {
            gateway
                .bound
                .iter()
                .for_each(|address| found.ok("gateway", format!("process {} listens on {address}", gateway.pid)));
            gateway.problems.iter().for_each(|problem| {
                found.add(Level::Fault, "gateway", problem, "remove the cause; the gateway keeps trying")
            });
        }
        (None, Some((address, Err(error)))) => {
            found.add(
                Level::Fault,
                "port",
                format!("cannot listen on {address}: {error}"),
                "stop the program that has the port, or set `listen`",
            );
        }
        (None, _) => found.add(
            Level::Warning,
            "gateway",
            "none is running, so webhooks are refused",
            "start `sluice claude`, or `sluice serve` to take events at all times",
        ),
    }
    if overview.needs_reload {
        found.add(Level::Warning, "gateway", "the config has changed since it was read", "sluice reload");
    }
    for refused in &overview.report.refusals {
        let finding = format!(
            "{} got {}, last {} ago ({}): {}",
            text::count(refused.count as usize, "request"),
            refused.status,
            clock::age(refused.last_at),
            refused.last_request,
            refused.reason
        );
        let (subject, fix) = match (refused.skew, refused.status) {
            (Some(_), _) => {
                ("clock skew", "set this machine's clock by NTP; if it is right, these were replays or late retries")
            }
            (_, 401) => (
                "refusals",
                "if they are yours, give the sender the route's secret, and use a tunnel that keeps the bytes",
            ),
            (_, 404 | 405) => ("refusals", "if they are yours, have the sender POST to /ROUTE"),
            _ => ("refusals", "if they are yours, remove the cause and send them again"),
        };
        found.add(Level::Warning, subject, finding, fix);
    }
}

fn check_delivery(found: &mut Findings, overview: &Overview) {
    for session in &overview.sessions {
        let subject = &format!("session {}", session.id);
        match (session.taking, session.listening) {
            (false, _) => found.add(
                Level::Fault,
                subject,
                format!("process {} takes no events: its client does not read", session.pid),
                "resume or end that Claude Code",
            ),
            (_, false) => found.add(
                Level::Warning,
                subject,
                format!("process {} is not known to listen; without the channel flag it drops every push", session.pid),
                "start it with `sluice claude`",
            ),
            _ => found.ok(subject, format!("process {} is known to listen", session.pid)),
        }
    }
    for route in &overview.routes {
        let subject = &format!("route {}", route.name);
        if route.failed > 0 {
            let finding = format!("the handler failed on {}", text::count(route.failed as usize, "request"));
            found.add(
                Level::Fault,
                subject,
                finding,
                "see `sluice events --state failed`, then `sluice events replay`",
            );
        }
        if route.unsent > 0 {
            let finding = format!("{} not sent yet", text::count(route.unsent as usize, "message"));
            found.add(Level::Warning, subject, finding, "see the gateway's log, or `sluice events show ID`");
        }
        let Some(oldest) = &route.oldest_unacknowledged else { continue };
        let finding = format!(
            "the oldest unacknowledged event, {}, came {} ago and is {}",
            oldest.id,
            clock::age(oldest.received_at),
            oldest.state
        );
        if !overview.sessions.iter().any(|session| session.filter.routes.contains(&route.name)) {
            found.add(
                Level::Warning,
                subject,
                format!("{finding}; no session takes the route"),
                &format!("run `sluice claude` in a project that takes it (`sluice mcp --route {}`)", route.name),
            );
        } else if clock::now() - oldest.received_at > LONG_UNACKNOWLEDGED {
            let fix = "ask Claude to call inbox; an idle session may not wake, and --match may leave events out";
            found.add(Level::Warning, subject, finding, fix);
        } else {
            found.ok(subject, finding);
        }
    }
}
