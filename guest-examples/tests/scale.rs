//! Large payloads stay within the host's output budget, and say what they leave out.

use serde_json::json;

use crate::alerts::{alert, group};
use crate::case::{run, size};

#[test]
fn five_thousand_alerts_are_one_short_event() {
    let alerts = (0..5000).map(|n| alert("firing", &format!("db{n}"), "warning"));
    let report = run::<alertmanager::Alertmanager>("", &group("firing", alerts.collect()), "{}");
    let content = &report.delivered()[0].event.content;
    assert!(content.starts_with("DiskFull: 5000 firing") && content.contains("and 4950 more"));
    assert!(size(&report) < 8000);
}

#[test]
fn five_thousand_commits_are_one_short_event() {
    let commits = vec![json!({"id": "abc", "message": "long ".repeat(100)}); 5000];
    let body = json!({"ref": "refs/heads/main", "commits": commits, "repository": {"private": true}});
    let report = run::<github::GitHub>("push", &body, "{}");
    assert!(report.delivered()[0].event.content.ends_with("and 4990 more"));
    assert!(size(&report) < 8000);
}

#[test]
fn words_are_whole_and_titles_are_cut() {
    let long = "語".repeat(400_000);
    let issue = json!({"number": 1, "title": long, "body": long, "author_association": "OWNER"});
    let report = run::<github::GitHub>("issues", &json!({"action": "opened", "issue": issue}), "{}");
    assert!(report.delivered()[0].event.content.ends_with(&long));
    assert!(size(&report) < long.len() + 500);
}
