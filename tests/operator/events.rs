//! `sluice events` and `sluice status`.

use super::lines;
use crate::support::{Client, Process, Site, assert_has, hostile, route};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

fn ids(events: &Value) -> Vec<i64> {
    events.as_array().unwrap().iter().map(|event| event["id"].as_i64().unwrap()).collect()
}

/// Events 1 to 6 are acknowledged, pushed, queued, ignored, denied and failed.
fn one_in_each_state() -> (Site, Client) {
    let site = Site::new(&(route("hook", "generic", "") + &route("odd", "generic", &hostile())));
    let mut claude = site.session(&["--route", "hook"]);
    site.post("/hook", "first").id();
    let first = claude.event();
    claude.reply(&first, "an answer").unwrap();
    site.post("/hook", "é".repeat(9000) + "the end").id();
    claude.event();
    for orders in ["ok", "ignore", r#"{ "mode": "ok", "decision": "deny" }"#, "error"] {
        site.post("/odd", orders).id();
    }
    (site, claude)
}

#[test]
fn lists_and_filters_events() {
    let (site, _claude) = one_in_each_state();
    for (state, id) in ["acknowledged", "pushed", "queued", "ignored", "denied", "FAILED"].into_iter().zip(1..) {
        assert_eq!(ids(&site.json(&["events", "--state", state])), [id]);
    }
    assert_eq!(ids(&site.json(&["events", "--route", "hook"])), [1, 2]);
    assert_eq!(ids(&site.json(&["events", "--limit", "2"])), [5, 6]);
    assert_has(&site.run(&["events", "--route", "hooks"]).unwrap_err(), "did you mean `hook`?");

    let table = site.run(&["events"]).unwrap();
    let rows: Vec<_> = table.lines().collect();
    assert_eq!(rows.len(), 7, "{table}");
    assert_has(rows[1], "hook   acknowledged  first");
    for (row, why) in rows[4..].iter().zip(["told to ignore", "told to deny", "told to fail"]) {
        assert_has(row, why);
    }
    assert_eq!(Site::bare().run(&["events"]).unwrap(), "No events.\n");
    assert_eq!(Site::bare().json(&["events"]), json!([]));
}

#[test]
fn shows_one_event_whole() {
    let (site, _claude) = one_in_each_state();
    let show = |id| site.run(&["events", "show", id]);
    for part in ["state       acknowledged", "<channel source=\"sluice\" route=\"hook\"", "sent:\nan answer"] {
        assert_has(&show("1").unwrap(), part);
    }
    assert_has(&show("2").unwrap(), "éthe end");
    assert_has(&show("6").unwrap(), "sluice events replay 6");
    assert_has(&show("7").unwrap_err(), "there is no event 7");

    let first = site.event("1");
    assert_eq!(first["replies"][0]["text"], "an answer");
    assert!((1..first["fuel_limit"].as_i64().unwrap()).contains(&first["fuel"].as_i64().unwrap()));
    assert_eq!(site.event("2")["content"], "é".repeat(9000) + "the end");
    assert_eq!(site.event("5")["tag"], Value::Null, "Claude is given nothing of a denied event");
}

#[test]
fn status_counts_what_waits() {
    let (site, claude) = one_in_each_state();
    site.post_raw("/hook", &[], "unsigned");
    let status = site.json(&["status"]);
    let counts = |at: usize| ["name", "queued", "pushed", "failed"].map(|key| status["routes"][at][key].clone());
    assert_eq!(json!([counts(0), counts(1)]), json!([["hook", 0, 1, 0], ["odd", 1, 0, 1]]));
    assert_eq!(status["routes"][0]["oldest_unacknowledged"]["id"], 2);
    assert_eq!(status["sessions"][0]["pid"], claude.process.child.id());
    assert_eq!(status["refusals"][0]["status"], 401);
    for part in [&format!("listens on {}", site.address()), "odd    generic   1       0       1", "header is missing"] {
        assert_has(&site.run(&["status"]).unwrap(), part);
    }

    site.configure(&route("hook", "generic", ""));
    assert_has(&site.run(&["status"]).unwrap(), "`sluice reload` applies it");
    drop(claude);
    for part in ["No gateway is running", "odd    (removed)", "No session is open"] {
        assert_has(&site.run(&["status"]).unwrap(), part);
    }
    site.configure("nonsense");
    assert_has(&site.run(&["status"]).unwrap(), "sluice.toml:2: ");
}

#[test]
fn follow_prints_new_events_and_changes_of_state() {
    let site = Site::new(&route("hook", "generic", ""));
    let _gateway = site.serve();
    site.post("/hook", "before").id();
    let mut follower = Process::spawn(&mut site.command(&["events", "--follow", "--json"]));
    let mut filtered = Process::spawn(&mut site.command(&["events", "-f", "--state", "acknowledged"]));
    let (mut line, mut acknowledged) = (lines(&mut follower), lines(&mut filtered));
    let mut next = || {
        let event: Value = serde_json::from_str(&line()).unwrap();
        ["content", "state"].map(|key| event[key].as_str().unwrap()).join(" ")
    };
    assert_eq!(next(), "before queued");
    site.post("/hook", "after").id();
    assert_eq!(next(), "after queued");
    let mut claude = site.session(&[]);
    assert_eq!([next(), next()], ["before pushed", "after pushed"]);
    for event in [claude.event(), claude.event()] {
        claude.ack(&event);
        assert_eq!(next(), format!("{} acknowledged", event.content));
        assert_has(&acknowledged(), &format!("acknowledged  {}", event.content));
    }
    follower.signal(Signal::SIGINT);
    assert!(follower.exit().success());
}

#[test]
fn outside_text_sends_no_code_to_the_terminal() {
    const CODES: &str = "\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}31m\r\u{8}\u{7f}\u{202e}end";
    let site = Site::new(&(route("hook", "generic", "") + &route("odd", "generic", &hostile())));
    let mut claude = Client::start(site.command(&["mcp", "--route", "hook"]).env("CLAUDE_PROJECT_DIR", CODES));
    site.wait_for_port();
    site.post("/hook", CODES).id();
    let event = claude.event();
    claude.reply(&event, CODES).unwrap();
    site.post("/odd", json!({ "mode": CODES }).to_string()).id();
    site.post("/%1b[2J", "lost");

    let mut follower = Process::spawn(&mut site.command(&["events", "--follow"]));
    let mut line = lines(&mut follower);
    let mut said = vec![line(), line()];
    for args in
        [&["events"][..], &["events", "show", "1"], &["events", "show", "2"], &["events", "replay"], &["status"]]
    {
        said.extend([args, &[args, &["--json"]].concat()].map(|args| site.run(args).unwrap_or_else(|said| said)));
    }
    said.iter().for_each(|said| assert_has(said, "]0;title"));
    said.extend([site.run(&["doctor"]).unwrap_err(), site.run(&["events", "--route", CODES]).unwrap_err()]);
    for said in said.into_iter().chain([claude.process.log()]) {
        assert!(!said.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{said:?}");
    }
    assert_eq!(site.event("1")["replies"][0]["text"], CODES, "JSON loses nothing");
}

#[test]
fn a_reader_that_leaves_is_no_fault() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Site::bare().command(&["status"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
