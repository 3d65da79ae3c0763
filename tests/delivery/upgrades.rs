//! A store that an earlier release wrote still means what it did.
//!
//! `version-1.db` is what sluice 0.1.0 left after one request to each of the four routes below, less its
//! saved config. Never write it anew with a later build.

use super::store::{assert_sound, database};
use crate::support::*;
use base64::prelude::*;

const RELEASE: &str = r#"{"action":"published","repository":{"full_name":"acme/shop"},"release":{"tag_name":"v1"}}"#;

fn long_text() -> String {
    "é long text. ".repeat(4000)
}

/// Each route is named for how its provider knows a request again.
fn version_1() -> Site {
    let by_id = "[routes.id]\nprovider = \"standard-webhooks\"\nsecret = { file = \"key\" }\n";
    let routes = [route("body", "github", ""), route("values", "circleci", ""), route("repeat", "generic", "")];
    let site = Site::new(&(routes.concat() + by_id));
    site.write("key", format!("whsec_{}", BASE64_STANDARD.encode(SECRET)));
    site.write("sluice.db", include_bytes!("version-1.db"));
    database(&site).execute("UPDATE fresh_keys SET expires = 1 << 60", []).unwrap();
    site
}

#[test]
fn a_released_stores_events_chats_and_kept_requests_are_whole() {
    let site = version_1();
    assert!(site.event("4")["content"] == long_text());
    assert_has(&site.run(&["events", "replay", "1"]).unwrap(), "replayed as event 5");

    let mut claude = site.session(&["--route", "body", "--route", "values", "--route", "id", "--route", "repeat"]);
    let [release, job, paid, long, replayed] = [(); 5].map(|()| claude.push());
    for push in [release, replayed] {
        assert_eq!([&push.content, &push["repo"], &push["tag"]], ["Release v1 published", "acme/shop", "v1"]);
    }
    assert_eq!([&job.content, &job["chat_id"]], ["job-completed: lint failed", "c2-e033c5"]);
    assert_eq!([&paid.content, &paid["received_at"]], [r#"{"type":"paid"}"#, "2027-01-04T11:15:13Z"]);
    assert_has(&long.content, "Cut at 8000 of 52000 characters");
    claude.reply(&job, "on it").unwrap();
    assert_sound(&site);
}

#[test]
fn a_released_stores_replay_keys_still_match() {
    let site = version_1();
    let _gateway = site.serve();
    let by_values = |id: &str| {
        let body = format!(r#"{{"id":"{id}","type":"job-completed"}}"#);
        site.post_raw("/values", &[("circleci-signature", &format!("v1={}", signature(&body)))], body)
    };
    let by_id = |id: &str| {
        let time = unix_time().to_string();
        let signed = format!("v1,{}", BASE64_STANDARD.encode(hmac(SECRET, format!("{id}.{time}.{{}}"))));
        site.post_raw("/id", &[("webhook-id", id), ("webhook-timestamp", &time), ("webhook-signature", &signed)], "{}")
    };
    let by_body = |tag: &str| site.post_github("/body", "release", RELEASE.replace("v1", tag));

    for replay in [by_body("v1"), by_values("a1"), by_id("msg_1")] {
        assert!(replay.status == 200 && !replay.headers.contains_key("sluice-event-id"), "{replay:?}");
    }
    assert_eq!([by_body("v2").id(), by_values("a2").id(), by_id("msg_2").id()], ["5", "6", "7"]);
    assert_eq!(site.event(&site.post("/repeat", long_text()).id())["meta"]["repeat"], "2");
}
