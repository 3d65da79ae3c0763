//! With no config file, sluice stands in for the hand-written Bun channel.

use crate::support::*;
use serde_json::json;

fn start(site: &Site, secret: Option<&str>, more: &[&str]) -> Client {
    let mut command = site.command(&[&["mcp", "--listen", &site.address()], more].concat());
    let client = Client::start(command.envs(secret.map(|secret| ("WEBHOOK_SECRET", secret))));
    site.wait_for_port();
    client
}

#[test]
fn its_callers_work_unchanged() {
    let site = Site::bare();
    let mut claude = start(&site, Some(SECRET), &[]);
    let mut replies = site.stream("webhook");

    let refused = site.post_raw("/", &[("x-signature-256", "00")], "forged");
    assert_eq!((refused.status, &*refused.body), (401, "unauthorized"));

    let body = "a=1&b=%20 is not a form\r\n";
    let headers = [("x-signature-256", &*signature(body)), ("content-type", "application/x-www-form-urlencoded")];
    let answer = site.post_raw("/any/path?x=1", &headers, body);
    assert_eq!((answer.status, &*answer.body), (200, "ok"));
    let push = claude.push();
    assert_eq!(
        (&*push.content, &push["path"], &push["method"], &push["route"]),
        (body, "/any/path", "POST", "webhook")
    );

    assert_eq!(claude.reply(&push, "one\r\ntwo\rid: 3").unwrap(), "sent");
    assert_eq!(replies.next().unwrap(), format!("data: Reply to {}: one\ndata: two\ndata: id: 3", &push["chat_id"]));
    let shown = Answer::of(site.get("webhook", &format!("/events/{}", answer.id()))).unwrap().json();
    assert_eq!((&shown["state"], &shown["replies"][0]["state"]), (&json!("acknowledged"), &json!("sent")));
    assert_eq!(site.post("/events", "any path").status, 200);
}

#[test]
fn a_secret_is_made_at_first_start_and_send_uses_it() {
    let site = Site::bare();
    let mut claude = start(&site, None, &[]);
    site.write("project/body.txt", "from send");
    assert_has(&site.run(&["send", "webhook", "body.txt"]).unwrap(), "200");
    assert_eq!(claude.push().content, "from send");
    assert_eq!(site.post("/", "another secret").status, 401);
}

#[test]
fn a_session_with_another_secret_or_address_does_not_attach() {
    let site = Site::bare();
    let first = start(&site, Some(SECRET), &[]);
    let elsewhere = format!("127.0.0.1:{}", free_port());
    let mut moved = Client::start(site.command(&["mcp", "--listen", &elsewhere]).env("WEBHOOK_SECRET", SECRET));
    assert_has(&moved.call("inbox", json!({})).unwrap_err(), "another address");
    drop(moved);
    for mut stranger in [start(&site, Some("another"), &[]), start(&site, None, &["--no-auth"])] {
        assert_has(&stranger.call("inbox", json!({})).unwrap_err(), "SLUICE_HOME");
        stranger.process.wait_for_log("another secret");
    }
    assert_has(&start(&site, Some(SECRET), &[]).inbox(), "No unacknowledged events");
    drop(first);
}

#[test]
fn a_detached_session_leaves_the_gateway_to_the_attached_ones() {
    let site = Site::bare();
    let mut holder = start(&site, Some(SECRET), &[]);
    let mut stranger = start(&site, Some("another"), &[]);
    for _ in 0..3 {
        let next = start(&site, Some(SECRET), &[]);
        drop(std::mem::replace(&mut holder, next));
        site.wait_for_port();
        assert_eq!(site.post("/", "still ours").status, 200);
    }
    drop(holder);
    eventually("the stranger to have its turn", || stranger.call("inbox", json!({})).ok());
}

#[test]
fn no_auth_takes_only_plain_local_requests() {
    let site = Site::bare();
    assert_has(&site.run(&["mcp", "--no-auth", "--listen", "0.0.0.0:1"]).unwrap_err(), "loopback only");
    let mut claude = start(&site, None, &["--no-auth"]);
    for header in
        [("origin", "null"), ("host", "rebound.example"), ("x-forwarded-for", "127.0.0.1"), ("forwarded", "for=x")]
    {
        assert_eq!(site.post_raw("/", &[header], "from afar").status, 403, "{header:?}");
    }
    assert_eq!(site.post_raw("/", &[("host", "LocalHost:1")], "unsigned").status, 200);
    assert_eq!(claude.push().content, "unsigned");
}

#[test]
fn no_auth_relays_no_permission_prompt() {
    let site = Site::new(&(route("hook", "generic", "") + "[approvals]\nroute = \"hook\""));
    let relays =
        |args| !site.session(args).server["capabilities"]["experimental"]["claude/channel/permission"].is_null();
    assert!(relays(&[]));
    assert!(!relays(&["--no-auth"]));
}
