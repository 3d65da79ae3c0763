//! Public payloads through the real binary. They are not part of the project: `SLUICE_CORPUS` names
//! a folder of them, with one folder for each provider.

use super::providers::{discord_route, form, mirror, post_discord, post_slack};
use crate::support::*;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::PathBuf;

const PROVIDERS: [&str; 12] = [
    "alertmanager",
    "buildkite",
    "discord",
    "github",
    "gitlab",
    "grafana",
    "linear",
    "pagerduty",
    "sentry",
    "slack",
    "stripe",
    "telegram",
];

pub fn folder() -> Option<PathBuf> {
    let folder = std::env::var_os("SLUICE_CORPUS").map(PathBuf::from);
    if folder.is_none() {
        eprintln!("skipped: SLUICE_CORPUS is not set");
    }
    folder
}

/// Each file that can arrive over HTTP: its name and its text.
fn payloads(provider: &str) -> Vec<(String, String)> {
    let paths = std::fs::read_dir(folder().unwrap().join(provider)).unwrap().map(|entry| entry.unwrap().path());
    let named = paths
        .map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), std::fs::read_to_string(path).unwrap()));
    named.filter(|(name, _)| !name.starts_with("gateway.")).collect()
}

/// Whatever could be a sender's id.
fn ids(json: &Value, found: &mut BTreeSet<String>) {
    for (key, value) in json.as_object().into_iter().flatten() {
        let id = match key.as_str() {
            "user" | "sender" | "from" | "author" => value.get("id").unwrap_or(value),
            "user_id" | "author_id" => value,
            _ => &Value::Null,
        };
        found.extend((id.is_string() || id.is_number()).then(|| id.to_string()).filter(|id| id != "\"\""));
        ids(value, found);
    }
    json.as_array().into_iter().flatten().for_each(|item| ids(item, found));
}

fn post(site: &Site, provider: &str, name: &str, text: &str) {
    let kind = name.split('.').next().unwrap();
    let answer = match (provider, kind) {
        ("github", _) => site.post_github("/github", kind, text),
        ("discord", _) => post_discord(site, text),
        ("slack", "event") => post_slack(site, "application/json", text, unix_time()),
        ("slack", _) => {
            let json: Value = serde_json::from_str(text).unwrap();
            let fields = || json.as_object().unwrap().iter().map(|(name, value)| (&**name, value.as_str().unwrap()));
            let body = if kind == "slash" { form(fields()) } else { form([("payload", text)]) };
            post_slack(site, "application/x-www-form-urlencoded", &body, unix_time())
        }
        ("gitlab", _) => site.post_raw("/gitlab", &[("x-gitlab-token", SECRET)], text),
        ("telegram", _) => site.post_raw("/telegram", &[("x-telegram-bot-api-secret-token", SECRET)], text),
        _ => {
            let resource =
                format!("sentry-hook-resource: {}", name.rsplit_once('_').map_or("", |(resource, _)| resource));
            site.write("project/body.json", text);
            return drop(site.run(&["send", provider, "body.json", "-H", &resource]).unwrap());
        }
    };
    assert_eq!(answer.status, 200, "{provider}/{name}");
}

/// Posts every payload of the providers, and returns the events and the bytes posted.
fn run(providers: &[&str], more: impl Fn(&str) -> String) -> (Vec<Value>, usize) {
    let site = Site::new("");
    let table = |name: &&str| {
        if *name == "discord" { discord_route(&site, &more(name)) } else { route(name, name, &more(name)) }
    };
    site.configure(&providers.iter().map(table).collect::<String>());
    let _gateway = site.serve();
    let mut bytes = 0;
    for provider in providers {
        for (name, text) in payloads(provider) {
            post(&site, provider, &name, &text);
            bytes += text.len();
        }
    }
    let events = site.events();
    let failed: Vec<_> = events.iter().filter(|event| event["state"] == "failed").collect();
    assert!(failed.is_empty(), "{failed:#?}");
    (events, bytes)
}

fn everyone(provider: &str) -> String {
    let mut found = BTreeSet::new();
    payloads(provider).iter().for_each(|(_, text)| ids(&serde_json::from_str(text).unwrap(), &mut found));
    format!("allow = [{}]\n", found.into_iter().collect::<Vec<_>>().join(", "))
}

#[test]
fn every_payload_is_taken_with_no_handler_failure() {
    if folder().is_some() {
        let (events, _) = run(&PROVIDERS, everyone);
        let delivering: BTreeSet<_> =
            events.iter().filter(|event| event["state"] == "queued").map(|event| event["route"].as_str()).collect();
        assert_eq!(delivering.len(), PROVIDERS.len(), "{delivering:?}");
    }
}

#[test]
fn no_redacted_value_reaches_a_handler() {
    if folder().is_some() {
        let (events, _) = run(&["slack", "discord"], |_| mirror());
        let seen: Vec<_> = events
            .iter()
            .filter(|event| event["state"] == "queued")
            .map(|event| event["content"].as_str().unwrap())
            .collect();
        assert!(
            seen.len() > 40 && seen.iter().all(|seen| !seen.contains("TEST_TOKEN") && !seen.contains("hooks.slack"))
        );
    }
}

#[test]
fn github_events_take_a_twentieth_of_the_bytes() {
    if folder().is_some() {
        let (events, raw) = run(&["github"], |name| everyone(name) + "settings = { events = [\"*\"] }");
        assert!(
            events.len() > 300 && events.iter().all(|event| event["state"] == "queued" || event["state"] == "ignored")
        );
        let given: usize =
            events.iter().map(|event| event["content"].as_str().unwrap().len() + event["meta"].to_string().len()).sum();
        println!("{raw} bytes became {given}");
        assert!(given * 20 <= raw, "{raw} bytes became {given}");
    }
}
