//! Who may do what: `token`, `pair`, `senders` and `approvals`.

use super::args::{Format, SendersCommand};
use super::edit::{self, Edit};
use super::output::{self, say};
use super::run;
use crate::config::{Config, Overrides};
use crate::home::Home;
use crate::store::{Action, Db, NewMessage, Pairing, Store};
use crate::{clock, gateway};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

pub fn token(home: &Home, route: &str) -> Result<()> {
    let config = Config::load(home, Overrides::default())?;
    say!("{}", gateway::token(home, &config.route(route)?.name)?.expose())
}

pub fn pair(home: &Home, code: &str, approver: bool) -> Result<()> {
    let store = Store::open(home)?;
    let pairing = store.read(|db| db.pairing(&code.trim().to_lowercase()))?;
    let pairing = pairing.context(
        "no one is waiting with this code; a code lasts an hour, and writing to the bot again gets a new one",
    )?;
    if approver {
        add_approver(home, &pairing)?;
    }
    let Pairing { route, sender, target } = pairing;
    let done = format!("Sender {sender} may now write on route {route}.");
    store.write_blocking(move |tx| {
        tx.add_sender(&route, &sender)?;
        tx.enqueue(&NewMessage::new(
            &route,
            Some(target),
            Action::Note,
            "Paired. Your messages now reach Claude.".into(),
        ))
    })?;
    say!("{done}")?;
    if approver {
        run::reload_if_running(home)?;
        say!(
            "They may approve tool calls too. A session that began without [approvals] must be started again to relay them."
        )?;
    }
    Ok(())
}

fn add_approver(home: &Home, Pairing { route, sender, target }: &Pairing) -> Result<()> {
    let mut edit = Edit::open(home)?;
    let approvals = edit.table(&["approvals"])?;
    let named = approvals.entry("route").or_insert(toml_edit::value(route)).as_str().unwrap_or_default();
    ensure!(
        named == route,
        "approvals go to route `{named}`, and this sender is on `{route}`: change [approvals] first, or leave out --approver"
    );
    let approvers = approvals.entry("approvers").or_insert(toml_edit::value(toml_edit::Array::new()));
    let approvers = approvers.as_array_mut().context("`approvers` in the config is not a list")?;
    if !approvers.iter().any(|id| id.as_str() == Some(sender)) {
        approvers.push(sender);
    }
    let params = target.params.iter().map(|(name, value)| (&**name, &**value));
    approvals.entry("target").or_insert(edit::inline([("kind", &*target.kind)].into_iter().chain(params)));
    edit.save(home).map(drop)
}

pub fn senders(home: &Home, change: Option<SendersCommand>, format: Format) -> Result<()> {
    let (config, store) = (Config::load(home, Overrides::default())?, Store::open(home)?);
    let only = match change {
        Some(SendersCommand::Add { route, id }) => {
            let (name, id) = (config.route(&route)?.name.clone(), id.trim().to_owned());
            ensure!(!id.is_empty() && !id.contains(','), "give one sender's id");
            let done = format!("Sender {id} may now write on route {route}.");
            store.write_blocking(move |tx| tx.add_sender(&name, &id))?;
            return say!("{done}");
        }
        Some(SendersCommand::Remove { route, id }) => {
            let id = id.trim().to_owned();
            let (name, gone) = (config.route(&route)?.name.clone(), id.clone());
            let removed = store.write_blocking(move |tx| tx.remove_sender(&name, &gone))?;
            let approves =
                config.approvals.as_ref().is_some_and(|rules| *rules.route == route && rules.approvers.contains(&id));
            if config.route(&route)?.allow.contains(&id) || approves {
                let key = if approves { "approvals.approvers".into() } else { format!("routes.{route}.allow") };
                bail!(
                    "sender {id} still stands in {key}: remove them from {}, and run `sluice reload`",
                    home.config_file().display()
                );
            }
            ensure!(removed, "sender {id} is not listed on route {route}");
            return say!("Sender {id} is no longer listed on route {route}.");
        }
        Some(SendersCommand::List { route }) => route.map(|route| config.route(&route)).transpose()?,
        None => None,
    };
    let mut rows = Vec::new();
    for route in only.map_or(&config.routes[..], std::slice::from_ref) {
        let paired = store.read(|db| db.senders(&route.name))?;
        let approvers =
            config.approvals.iter().filter(|rules| rules.route == route.name).flat_map(|rules| &rules.approvers);
        let listed = route.allow.iter().map(|id| (id, "config")).chain(paired.iter().map(|id| (id, "paired")));
        let all = listed.chain(approvers.map(|id| (id, "approver")));
        rows.extend(all.map(|(id, source)| [route.name.to_string(), id.clone(), source.into()]));
    }
    match (format.json, rows.is_empty()) {
        (true, _) => output::json(
            &rows
                .iter()
                .map(|[route, id, source]| json!({ "route": route, "id": id, "source": source }))
                .collect::<Vec<_>>(),
        ),
        (false, true) => say!("No sender is listed."),
        (false, false) => output::table(["ROUTE", "SENDER", "SOURCE"], rows),
    }
}

/// Prompts, their ends and refused attempts, oldest first.
pub fn approval_record(db: &Db, limit: u32) -> Result<Vec<Value>> {
    let mut record = Vec::new();
    for approval in db.recent_approvals(limit.into())?.into_iter().rev() {
        let (ask, route) = (&approval.ask, &approval.route);
        let prompt = db.prompt(approval.id)?;
        record.push((approval.asked_at, json!({
            "kind": "prompt", "request_id": ask.request_id, "route": route, "by": format!("session {}", approval.session), "state": approval.state,
            "tool": ask.tool_name, "project": approval.project, "description": ask.description, "preview": ask.input_preview,
            "delivery": prompt.as_ref().map(|prompt| prompt.state), "reason": prompt.and_then(|prompt| prompt.reason),
        })));
        record.extend(approval.decided_at.map(|at| {
            let kind = if approval.decided_by.is_some() { "verdict" } else { "expiry" };
            (at, json!({ "kind": kind, "request_id": ask.request_id, "route": route, "by": approval.decided_by, "state": approval.state, "tool": ask.tool_name }))
        }));
    }
    record.extend(db.recent_refusals(limit.into())?.into_iter().rev().map(|refusal| {
        let attempt = refusal.attempt;
        (refusal.at, json!({ "kind": "refused", "request_id": attempt.request_id, "route": attempt.route, "by": attempt.sender, "state": attempt.behavior, "reason": refusal.reason }))
    }));
    record.sort_by_key(|(at, _)| *at);
    let newest = record.split_off(record.len().saturating_sub(limit as usize));
    Ok(newest
        .into_iter()
        .map(|(at, mut entry)| {
            entry["at"] = clock::rfc3339(at).into();
            entry
        })
        .collect())
}

pub fn approvals(home: &Home, limit: u32, format: Format) -> Result<()> {
    let record = Store::open(home)?.read(|db| approval_record(db, limit))?;
    let row = |entry: &Value| {
        let text = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
        [
            text("at"),
            text("request_id"),
            text("kind"),
            text("state"),
            text("by"),
            ["tool", "reason", "preview"].map(text).join(" "),
        ]
    };
    match (format.json, record.is_empty()) {
        (true, _) => output::json(&record),
        (false, true) => say!("No prompt has been relayed."),
        (false, false) => output::table(["WHEN", "ID", "WHAT", "STATE", "WHO", "ABOUT"], record.iter().map(row)),
    }
}
