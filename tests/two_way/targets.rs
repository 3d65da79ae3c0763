//! A handler chooses a place inside the conversation, and nothing else.

use super::*;
use crate::support::hostile;

/// The hostile handler takes its orders from the top of the body.
fn order(rig: &Rig, kind: &str, params: Value, message_id: &str) -> Value {
    let orders = json!({
        "/mode": "script", "/events": [{ "content": "Reply to me", "message_id": message_id }],
        "/target": { "kind": kind, "params": params },
    });
    rig.site.event(&rig.send(&with(rig.platform.message(OWNER, "Hello"), orders)).id())
}

#[test]
fn a_hostile_target_cannot_change_the_host_the_path_the_repository_or_the_chat() {
    let number = |value: &str| ("issue", json!([["number", value]]));
    let discussion = |value: &str| ("issue_discussion", json!([["iid", "7"], ["discussion", value]]));
    let github = vec![
        ("issue", json!([["number", "7"], ["repo", "other"]])),
        ("issue", json!([["number", "7"], ["owner", "other"]])),
        ("issue", json!([["number", "7"], ["token", "other"]])),
        ("issue", json!([["number", "7"], ["text", "other"]])),
        ("issue", json!([["number", "7"], ["base", "/other"]])),
        ("issue", json!([])),
        ("/repos/acme/other/issues/7/comments", json!([])),
        number("../../../other/issues/7"),
        number("7/lock?"),
        number("{token}"),
    ];
    let gitlab = vec![
        ("issue", json!([["iid", "7"], ["project", "16"]])),
        discussion(".."),
        discussion("."),
        discussion(""),
        discussion(&"x".repeat(1025)),
    ];
    let slack = vec![("channel", json!([["channel", "C2"]]))];
    let telegram = vec![
        ("chat", json!([["chat_id", "2"]])),
        ("chat", json!([["thread", "1,\"chat_id\":2"]])),
        ("press", json!([])),
    ];
    let discord = vec![("channel", json!([["channel_id", "2"]])), ("interaction", json!([["interaction_token", "x"]]))];
    for (platform, targets) in ALL.into_iter().zip([github, gitlab, slack, telegram, discord]) {
        let rig = Rig::new(platform, &hostile());
        let _gateway = rig.site.serve();
        for (kind, params) in targets {
            let event = order(&rig, kind, params.clone(), "1");
            assert_eq!(event["state"], "failed", "{kind} {params}: {event}");
            assert_has(&event.to_string(), "a target that is not allowed");
        }
        assert!(rig.mock.state().calls.is_empty());
    }
}

#[test]
fn a_handlers_value_stays_one_segment_or_one_string() {
    let rig = Rig::new(GitLab, &hostile());
    let mut claude = rig.session();
    let long = "x".repeat(1024);
    for (value, segment) in [
        ("../../../16/issues/1?a#b", "..%2F..%2F..%2F16%2Fissues%2F1%3Fa%23b"),
        ("%2e%2e", "%252e%252e"),
        ("..\\{token}", "..%5C%7Btoken%7D"),
        (&long, &long),
    ] {
        order(&rig, "issue_discussion", json!([["iid", "7"], ["discussion", value]]), "1/../2");
        let event = claude.event();
        claude.reply(&event, "Hello").unwrap();
        assert_eq!(rig.mock.accepted().path, format!("/projects/15/issues/7/discussions/{segment}/notes"));
        assert_has(&react(&mut claude, &event, "1/../2", "👍").unwrap_err(), "must be a whole number");
    }

    let rig = Rig::new(Slack, &hostile());
    let mut claude = rig.session();
    let thread = r#"1","channel":"C2","x":"{token}"#;
    order(&rig, "channel", json!([["thread", thread]]), "1");
    let event = claude.event();
    claude.reply(&event, "Hello").unwrap();
    let body = rig.mock.accepted().body;
    assert_eq!([&body["channel"], &body["thread_ts"]], ["D1001", thread]);
}

#[test]
fn a_handler_may_answer_in_the_interactions_channel_which_shows_typing() {
    let rig = Rig::new(Discord, &hostile());
    let mut claude = rig.session();
    order(&rig, "channel", json!([]), "..");
    let event = claude.event();
    assert_eq!(rig.mock.wait_for("/typing", 1)[0].line, "POST /channels/91001/typing");
    assert_has(&react(&mut claude, &event, "..", "👍").unwrap_err(), "cannot be part of a path");
    assert!(rig.mock.rest().is_empty());
}

#[test]
fn a_self_hosted_servers_token_never_goes_to_the_default_address() {
    for (platform, base, pointer) in [
        (GitHub, "https://api.github.com", "/repository/html_url"),
        (GitLab, "https://gitlab.com/api/v4", "/project/web_url"),
    ] {
        let rig = Rig::new(platform, "");
        let with_api = rig.site.read("sluice.toml");
        // The default address is the mock, so the token stays on loopback even if the guard breaks.
        rig.change_provider(&format!("base = \"{base}\""), &format!("base = \"{}\"", rig.mock.url()));
        rig.site.write("sluice.toml", with_api.replace(&format!("api = '{}'\n", rig.mock.url()), ""));
        let mut claude = rig.session();
        let from = |url: Value| with(platform.message(OWNER, "Hello"), json!({ pointer: url }));
        let own = json!("https://git.example.com/acme/app");
        for url in [own.clone(), json!(format!("https://{}.com.example.com/acme/app", platform.name())), Value::Null] {
            let id = rig.send(&from(url)).id();
            assert!(!claude.event().meta.contains_key("chat_id"));
            assert_has(&rig.site.event(&id).to_string(), "set routes.main.api");
        }
        assert!(rig.mock.state().calls.is_empty());

        rig.say(OWNER, "From the public server");
        let event = claude.event();
        assert_has(&claude.reply(&event, "Hello").unwrap(), "sent");

        rig.site.write("sluice.toml", with_api);
        rig.site.run(&["reload"]).unwrap();
        rig.send(&from(own));
        let event = claude.event();
        assert_has(&claude.reply(&event, "Hello").unwrap(), "sent");
    }
}
