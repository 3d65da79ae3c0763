//! Several sessions, no session, and who has the gateway.

use super::{inbox_ids, listening, routed};
use crate::support::*;
use nix::sys::signal::Signal;
use serde_json::json;

fn post(site: &Site, body: serde_json::Value) -> String {
    site.post("/hook", body.to_string()).id()
}

#[test]
fn a_route_must_be_named_when_there_are_several() {
    let site = Site::new(&(routed("a") + &routed("b")));
    assert_has(&site.run(&["mcp"]).unwrap_err(), "several routes (a, b)");
    assert_has(&site.run(&["mcp", "--route", "c"]).unwrap_err(), "there is no route `c`");
}

#[test]
fn the_filter_holds_for_pushes_and_for_tools() {
    let site = Site::new(&routed("hook"));
    let mut web = site.session(&["--match", "Repo=acme/web*"]);
    let mut api = site.session(&["--match", "repo=acme/api", "--match", "repo=acme/db", "--match", "event=push"]);
    let waits = post(&site, json!({ "text": "no one's", "repo": "acme/api", "event": "star" }));
    post(&site, json!({ "text": "db", "repo": "acme/db", "event": "push" }));
    post(&site, json!({ "text": "web", "repo": "acme/website" }));
    let (for_web, for_api) = (web.push(), api.push());
    assert_eq!((&*for_web.content, &*for_api.content), ("web", "db"));
    assert_eq!(site.event(&waits)["state"], "queued");

    assert_eq!(inbox_ids(&mut web, None), [&for_web["event_id"]]);
    assert_has(&web.reply(&for_api, "not mine").unwrap_err(), "unknown chat_id");
    assert_has(&web.call("ack", json!({ "event_ids": [&for_api["event_id"]] })).unwrap_err(), "unknown event_id");
    assert_has(&web.call("inbox", json!({ "event_id": waits })).unwrap_err(), "unknown event_id");
}

#[test]
fn a_listening_session_goes_first_and_a_conversation_stays_put() {
    let site = Site::new(&routed("hook"));
    let mut oldest = site.session(&[]);
    post(&site, json!({ "text": "first", "chat": "x" }));
    let first = oldest.push();

    let mut listener = listening(&site, "one", &[]);
    post(&site, json!({ "text": "same chat", "chat": "x" }));
    post(&site, json!({ "text": "new chat", "chat": "y" }));
    assert_eq!(listener.push().content, "new chat");
    assert_eq!(oldest.push()["chat_id"], first["chat_id"]);

    drop(oldest);
    site.wait_for_port();
    post(&site, json!({ "text": "its session has gone", "chat": "x" }));
    assert_eq!(listener.push().content, "its session has gone");
}

#[test]
fn only_an_answer_to_a_push_that_inbox_had_not_shown_proves_listening() {
    let site = Site::new(&routed("hook"));
    let mut claude = site.session(&[]);
    let known = || {
        site.json(&["status"])["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|session| session["listening"] == true)
            .collect::<Vec<_>>()
    };
    post(&site, json!({ "text": "pulled" }));
    let pulled = claude.push();
    claude.inbox();
    claude.ack(&pulled);
    assert_eq!(known(), [false]);

    post(&site, json!({ "text": "heard" }));
    let heard = claude.push();
    claude.reply(&heard, "yes").unwrap();
    // A client started from inside another inherits its mark.
    let _nested = [listening(&site, "mark", &[]), listening(&site, "mark", &[])];
    assert_eq!(known(), [true, true, false]);
}

#[test]
fn a_new_session_is_told_once_of_what_earlier_ones_left() {
    let site = Site::new(&routed("hook"));
    let _gateway = site.serve();
    let mut earlier = site.session(&[]);
    let ids = ["handled", "left", "left too"].map(|text| post(&site, json!({ "text": text, "event": "build" })));
    let pushes = [earlier.push(), earlier.push(), earlier.push()];
    earlier.ack(&pushes[0]);
    drop(earlier);
    let waited = post(&site, json!({ "text": "waited" }));

    let mut later = site.session(&[]);
    let notice = later.push();
    assert_has(&notice.content, "2 events went to earlier sessions");
    assert_has(&notice.content, "inbox");
    assert_eq!(later.push().content, "waited");
    assert_eq!(inbox_ids(&mut later, Some(&notice["event_id"])), ids[1..]);
    assert_eq!(later.ack(&notice), "acknowledged 2 events");
    assert_eq!(inbox_ids(&mut later, None), [waited]);
}

#[test]
fn a_live_session_is_told_of_what_sits_in_one_not_known_to_listen() {
    let site = Site::new(&(routed("hook") + "[delivery]\nstartup_grace = \"0s\"\nremind_after = \"300ms\""));
    let mut deaf = site.session(&[]);
    let mut other = site.session(&[]);
    let id = post(&site, json!({ "text": "eaten" }));
    assert_eq!(deaf.push().content, "eaten");
    let notice = other.push();
    assert_has(&notice.content, "1 event went to another session");
    assert_eq!(other.ack(&notice), "acknowledged 1 event");
    assert_eq!(site.event(&id)["state"], "acknowledged");
}

#[test]
fn a_reply_acknowledges_only_what_claude_was_given() {
    let site = Site::new(&(routed("hook") + "[delivery]\nstartup_grace = \"0s\"\npace = \"2/day\""));
    let mut claude = site.session(&[]);
    let ids = ["one", "two", "unseen"].map(|text| post(&site, json!({ "text": text, "chat": "x" })));
    let (_, second) = (claude.push(), claude.push());
    claude.reply(&second, "both").unwrap();
    assert_eq!(inbox_ids(&mut claude, None), ids[2..]);
}

#[test]
fn serve_takes_the_gateway_from_a_session_and_gives_it_back() {
    let site = Site::new(&routed("hook"));
    let mut claude = site.session(&[]);
    let holder = || site.json(&["status"])["gateway"]["pid"].clone();
    assert_eq!(holder(), claude.process.child.id());

    let mut serve = site.serve();
    assert_eq!(holder(), serve.child.id());
    assert_has(&site.run(&["serve"]).unwrap_err(), "already running");
    post(&site, json!({ "text": "through serve" }));
    assert_eq!(claude.push().content, "through serve");

    // An edit that was never reloaded does not take effect by a takeover.
    site.configure(&routed("renamed"));
    serve.signal(Signal::SIGTERM);
    assert!(serve.exit().success());
    site.wait_for_port();
    post(&site, json!({ "text": "through the session" }));
    assert_eq!(claude.push().content, "through the session");
}

#[test]
fn a_client_that_stops_reading_stalls_only_its_own_session() {
    let site = Site::new(&routed("hook"));
    let mut stalled = Process::spawn(&mut site.command(&["mcp"]));
    let initialize =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": Client::initialize_params() });
    let lines = format!("{initialize}\n{}\n", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    std::io::Write::write_all(stalled.child.stdin.as_mut().unwrap(), lines.as_bytes()).unwrap();
    site.wait_for_port();
    eventually("the session", || site.json(&["status"])["sessions"].get(0).cloned());
    let mut reading = site.session(&[]);

    for number in 0..120 {
        post(&site, json!({ "text": format!("{number} {}", "x".repeat(7000)) }));
    }
    let mut taken = 1;
    while !reading.event().content.starts_with("119 ") {
        taken += 1;
    }
    assert!(taken > 60, "the stalled session holds {} events", 120 - taken);
    let findings = site.command(&["doctor"]).output().unwrap().stdout;
    assert_has(&String::from_utf8_lossy(&findings), "takes no events: its client does not read");
    stalled.signal(Signal::SIGINT);
    assert!(stalled.exit().success());
}
