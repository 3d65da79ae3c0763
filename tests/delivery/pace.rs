//! Floods of good events: pace, summaries, topics and dedupe keys.

use super::{inbox_ids, routed};
use crate::support::*;
use serde_json::json;

#[test]
fn five_hundred_alerts_overnight_become_one_burst_and_one_summary() {
    let site =
        Site::new(&(route("alerts", "alertmanager", "") + "[delivery]\nstartup_grace = \"2s\"\npace = \"30/h\""));
    let _gateway = site.serve();
    let alert = |number: usize, status: &str| {
        let labels = json!({ "alertname": format!("Disk{number}"), "severity": "warning" });
        let alerts = json!([{ "status": status, "labels": labels, "fingerprint": number.to_string() }]);
        let body = json!({ "version": "4", "groupKey": number.to_string(), "status": status, "commonLabels": labels, "alerts": alerts });
        site.post_raw("/alerts", &[("authorization", &format!("Bearer {SECRET}"))], body.to_string()).id()
    };
    (0..300).for_each(|number| drop(alert(number, "firing")));
    (0..200).for_each(|number| drop(alert(number, "resolved")));

    let mut claude = site.session(&[]);
    for number in 200..230 {
        assert_has(&claude.push().content, &format!("Disk{number}"));
    }
    let summary = claude.push();
    assert_eq!(&summary["sluice_notice"], "summary");
    for part in ["270 more events", "resolved: 200", "firing: 70"] {
        assert_has(&summary.content, part);
    }
    assert!(summary.content.len() < 400);
    assert_eq!(inbox_ids(&mut claude, Some(&summary["event_id"])).len(), 270);
    assert_eq!(claude.ack(&summary), "acknowledged 270 events");
    assert_eq!(inbox_ids(&mut claude, None).len(), 30);
    assert_has(site.event("1")["reason"].as_str().unwrap(), "replaced by event 301");
}

#[test]
fn the_default_pace_is_a_burst_of_30_for_each_route() {
    let site = Site::new(&(routed("loud") + &routed("quiet") + "[delivery]\nstartup_grace = \"2s\""));
    let _gateway = site.serve();
    (0..60).for_each(|_| drop(site.post("/loud", "again").id()));
    site.post("/quiet", "heard all the same").id();
    let mut claude = site.session(&["--route", "loud", "--route", "quiet"]);
    assert!((0..30).all(|_| claude.push().content == "again"));
    assert_eq!(claude.push().content, "heard all the same");
    assert_has(&claude.push().content, "30 more events came faster than route loud's pace");
}

#[test]
fn a_topic_replaces_only_what_is_still_queued_and_a_dedupe_key_delivers_once() {
    let site = Site::new(&(routed("a") + &routed("b")));
    let mut claude = site.session(&["--route", "a"]);
    let post = |path: &str, body: serde_json::Value| site.post(path, body.to_string()).id();
    let ids = [
        post("/b", json!({ "text": "another route", "topic": "disk", "key": "k" })),
        post("/a", json!({ "text": "firing", "topic": "disk", "key": "k" })),
        post("/a", json!({ "text": "firing again", "topic": "disk", "key": "k" })),
        post("/a", json!({ "text": "resolved", "topic": "disk" })),
    ];
    assert_eq!([claude.push().content, claude.push().content], ["firing", "resolved"]);
    assert_eq!(ids.map(|id| site.event(&id)["state"].take()), ["queued", "pushed", "ignored", "pushed"]);
}

#[test]
fn a_failure_is_told_without_the_payloads_text() {
    let site = Site::new(&route("ci", "github", ""));
    let mut claude = site.session(&["--match", "repo=acme/*"]);
    let id = site.post_github("/ci", "push", "PAYLOAD, not JSON").id();
    let notice = claude.push();
    assert_eq!(&notice["sluice_notice"], "handler_failed");
    assert_has(&notice.content, &format!("sluice events show {id}"));
    assert!(!notice.content.contains("PAYLOAD") && !claude.inbox().contains("PAYLOAD"));
    assert_eq!(site.event(&id)["kept"], true);
    // A failed request uses up no replay key.
    assert_ne!(site.post_github("/ci", "push", "PAYLOAD, not JSON").id(), id);
}
