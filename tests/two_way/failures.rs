//! Claude is told the truth about each reply, and nothing is posted twice.

use super::*;
use crate::support::{TOKEN, unix_time};
use nix::sys::signal::Signal;
use std::time::{Duration, SystemTime};

/// A later reply is the very next request, so nothing before it is waiting to be sent again.
#[track_caller]
fn assert_nothing_is_left(rig: &Rig, claude: &mut Client, event: &Push) {
    claude.reply(event, "The last word").unwrap();
    assert_has(rig.mock.accepted().text(), "The last word");
}

#[test]
fn a_refusal_is_failed_and_a_server_error_is_unknown_on_every_platform() {
    for platform in ALL {
        let rig = Rig::new(platform, "");
        let (mut claude, event) = rig.conversation();
        let redirect = Response::new(307, Value::Null).header("location", rig.mock.url() + "/moved");
        for (response, start, reason, state) in [
            (platform.error(403, "no_access_here"), "failed: ", "no_access_here", "pushed"),
            (platform.error(400, "msg_too_long"), "failed: ", "msg_too_long", "pushed"),
            (redirect, "failed: ", "redirect", "pushed"),
            (Response::new(502, json!("<html>Bad Gateway")), "unknown: ", "502", "acknowledged"),
        ] {
            rig.mock.answer(response);
            let result = claude.reply(&event, "Once").unwrap_err();
            assert!(result.starts_with(start) && result.contains(reason), "{platform:?}: {result}");
            assert_eq!(rig.mock.rest().len(), 1);
            assert_eq!(rig.site.event(&event["event_id"])["state"], state);
        }
        assert_nothing_is_left(&rig, &mut claude, &event);
    }
}

#[test]
fn a_time_out_is_unknown_on_every_platform() {
    let sessions = ALL.map(|platform| {
        let rig = Rig::new(platform, "limits = { api_time = '2s' }");
        rig.mock.plan(Trouble::Hold);
        (rig.conversation(), rig)
    });
    std::thread::scope(|scope| {
        for ((mut claude, event), rig) in sessions {
            let named = std::thread::Builder::new().name("time_out".into());
            let check = move || {
                assert_has(&claude.reply(&event, "Once").unwrap_err(), "unknown: no answer from the platform");
                assert_has(rig.mock.accepted().text(), "Once");
                assert_nothing_is_left(&rig, &mut claude, &event);
            };
            named.spawn_scoped(scope, check).unwrap();
        }
    });
}

#[test]
fn a_200_that_does_not_prove_a_failure_is_unknown() {
    let rig = Rig::new(Slack, "");
    let (mut claude, event) = rig.conversation();
    for response in [Slack.error(200, "internal_error"), Response::new(200, json!("<html>A proxy's page"))] {
        rig.mock.answer(response);
        assert_has(&claude.reply(&event, "Once").unwrap_err(), "unknown: ");
        assert_eq!(rig.mock.rest().len(), 1);
    }
}

#[test]
fn no_retry_comes_before_the_platform_allows_it() {
    let secondary = GitHub.error(403, "You have exceeded a secondary rate limit").header("retry-after", 2);
    let busy = Response::new(503, json!("Busy")).header("retry-after", 2);
    let cases =
        ALL.map(|platform| (platform, platform.limited(2))).into_iter().chain([(GitHub, secondary), (GitLab, busy)]);
    std::thread::scope(|scope| {
        for (platform, response) in cases {
            let named = std::thread::Builder::new().name(format!("retry_{}", response.status));
            let check = move || {
                let rig = Rig::new(platform, "");
                let (mut claude, event) = rig.conversation();
                rig.mock.answer(response);
                // Two seconds, since the back-off alone would wait for one.
                assert_has(&claude.reply(&event, "Once").unwrap(), "sent");
                let (first, second) = (rig.mock.attempt(), rig.mock.accepted());
                let asked = Duration::from_millis(if platform == Discord { 2250 } else { 2000 });
                assert!(second.at - first.at >= asked, "{platform:?}");
                assert_eq!((first.line, first.body), (second.line, second.body));
            };
            named.spawn_scoped(scope, check).unwrap();
        }
    });
}

#[test]
fn a_limit_that_names_no_time_is_backed_off_from() {
    let rig = Rig::new(GitLab, "");
    let (mut claude, event) = rig.conversation();
    rig.mock.answer(Response::new(429, json!("Retry later")));
    assert_has(&claude.reply(&event, "Once").unwrap(), "sent");
    let (first, second) = (rig.mock.attempt(), rig.mock.accepted());
    assert!(second.at - first.at >= Duration::from_millis(999));
}

#[test]
fn what_waits_on_a_route_that_loses_its_token_fails() {
    let rig = Rig::new(GitHub, "");
    let (mut claude, event) = rig.conversation();
    rig.mock.answer(GitHub.limited(3600));
    assert_has(&claude.reply(&event, "Late").unwrap(), "queued: ");
    rig.site.write("sluice.toml", rig.site.read("sluice.toml").replace("token = { file = 'token' }\n", ""));
    rig.site.run(&["reload"]).unwrap();
    assert_has(&claude.push().content, "failed: the route no longer has a token");
}

#[test]
fn a_long_wait_is_queued_however_it_is_written() {
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    let spent = GitHub.error(403, "Forbidden").header("x-ratelimit-remaining", 0);
    for response in [
        spent.header("x-ratelimit-reset", unix_time() + 3600),
        GitHub.error(403, "You have exceeded a secondary rate limit"),
        GitHub.error(429, "Slow down").header("retry-after", date),
    ] {
        let rig = Rig::new(GitHub, "");
        let (mut claude, event) = rig.conversation();
        rig.mock.answer(response);
        assert_has(&claude.reply(&event, "First").unwrap(), "queued: the platform answered 4");
        assert_has(&claude.reply(&event, "Second").unwrap(), "queued: ");
        assert_eq!(rig.mock.rest().len(), 1);
    }
}

#[test]
fn a_wait_of_a_day_fails_the_message_and_still_holds_the_route() {
    let rig = Rig::new(Slack, "");
    let (mut claude, event) = rig.conversation();
    rig.mock.answer(Slack.limited(86_400));
    assert_has(&claude.reply(&event, "First").unwrap_err(), "failed: the platform answered 429");
    assert_has(&claude.reply(&event, "Second").unwrap(), "queued: the platform has asked for a pause");
    assert_eq!(rig.mock.rest().len(), 1);
}

#[test]
fn a_queued_reply_that_later_fails_is_reported() {
    let rig = Rig::new(Slack, "");
    let (mut claude, event) = rig.conversation();
    rig.mock.answer(Slack.limited(5));
    rig.mock.answer(Slack.error(200, "is_archived"));
    assert_has(&claude.reply(&event, "Late").unwrap(), "queued: ");
    let notice = claude.push();
    assert_eq!(&notice["sluice_notice"], "reply_failed");
    assert_has(&notice.content, "failed: the platform answered 200: is_archived");
    assert_has(&notice.content, &event["chat_id"]);
}

#[test]
fn pieces_go_on_where_they_stopped_and_end_at_a_failure() {
    let rig = Rig::new(Telegram, "");
    let (mut claude, event) = rig.conversation();
    let text = ["a", "b", "c"].map(|letter| letter.repeat(4096)).concat();
    let letters = || rig.mock.rest().iter().map(|call| call.text()[..1].to_owned()).collect::<String>();
    rig.mock.plan(Trouble::None);
    rig.mock.answer(Telegram.limited(1));
    assert_has(&claude.reply(&event, &text).unwrap(), "sent in 3 pieces");
    assert_eq!(letters(), "abbc");

    rig.mock.plan(Trouble::None);
    rig.mock.answer(Telegram.error(500, "Internal Server Error"));
    assert_has(&claude.reply(&event, &text).unwrap_err(), "on piece 2 of 3; 1 sent before it, none after");
    assert_eq!(letters(), "ab");
}

#[test]
fn an_edit_is_safe_to_repeat_and_is_tried_three_times() {
    let rig = Rig::new(Telegram, "");
    let (mut claude, event) = rig.conversation();
    claude.reply(&event, "First").unwrap();
    let id = rig.mock.accepted().id.unwrap();
    let broken = || Telegram.error(502, "Bad Gateway");
    // This refusal is what a repeat gets if the first try did take effect.
    let unchanged = Telegram.error(400, "Bad Request: message is not modified");
    for (responses, requests, start) in
        [(vec![broken()], 2, "sent"), (vec![broken(), unchanged], 2, "unknown: "), (vec![broken(); 3], 3, "unknown: ")]
    {
        responses.into_iter().for_each(|response| rig.mock.answer(response));
        let result = edit(&mut claude, &event, &id, "Second").unwrap_or_else(|error| error);
        assert!(result.starts_with(start), "{result}");
        assert_eq!(rig.mock.rest().len(), requests);
    }
}

#[test]
fn a_queued_reply_outlives_its_session_and_its_gateway() {
    let rig = Rig::unreachable(GitHub, "");
    let (mut claude, event) = rig.conversation();
    let call = json!({ "name": "reply", "arguments": { "chat_id": &event["chat_id"], "text": "Kept" } });
    claude.write(json!({ "jsonrpc": "2.0", "id": "late", "method": "tools/call", "params": call }).to_string());
    claude.process.wait_for_log("is queued: cannot reach the platform");
    wait_for_reply(&rig.site, &event, "queued");
    claude.process.signal(Signal::SIGINT);
    claude.process.exit();
    let findings = rig.site.command(&["doctor"]).output().unwrap().stdout;
    assert_has(&String::from_utf8_lossy(&findings), "1 message not sent yet");

    rig.mock.open();
    let _gateway = rig.site.serve();
    wait_for_reply(&rig.site, &event, "sent");
    assert_has(rig.mock.accepted().text(), "Kept");
    assert!(rig.mock.rest().is_empty());
}

#[test]
fn a_kill_in_the_middle_of_a_send_is_unknown_and_posts_nothing_again() {
    let rig = Rig::new(GitHub, "");
    let gateway = rig.site.serve();
    let (mut claude, event) = rig.conversation();
    rig.mock.plan(Trouble::Hold);
    std::thread::scope(|scope| {
        scope.spawn(|| claude.reply(&event, "Once"));
        rig.mock.accepted();
        gateway.signal(Signal::SIGKILL);
    });
    let reply = wait_for_reply(&rig.site, &event, "unknown");
    assert_eq!(reply["reason"], "the gateway stopped before the platform answered");
    assert_nothing_is_left(&rig, &mut claude, &event);
}

#[test]
fn no_token_is_in_a_result_the_log_or_the_store() {
    for platform in ALL {
        let rig = Rig::new(platform, "");
        let mut claude = Client::start(rig.site.command(&["mcp"]).env("SLUICE_LOG", "trace"));
        rig.site.wait_for_port();
        rig.say(OWNER, "Hello");
        let event = claude.event();
        let quoted = if platform == Discord { format!("{TOKEN} {INTERACTION_TOKEN}") } else { TOKEN.into() };
        rig.mock.answer(platform.error(401, &format!("bad token {quoted}")));
        let result = claude.reply(&event, "Hello").unwrap_err();
        assert_has(&result, "bad token [token]");
        claude.process.wait_for_log("bad token");
        assert_no_token(
            &rig,
            &[&result, &claude.process.log(), &format!("{event:?}"), &rig.site.event(&event["event_id"]).to_string()],
        );
    }
}

#[test]
fn a_token_in_the_url_is_not_in_a_network_error() {
    let rig = Rig::unreachable(Telegram, "poll = true");
    let (mut claude, event) = rig.conversation();
    let result = claude.reply(&event, "Hello").unwrap();
    assert_has(&result, "queued: cannot reach the platform");
    claude.process.wait_for_log("polling fails: cannot reach the platform");
    let status = rig.site.run(&["status"]).unwrap_or_else(|output| output);
    assert_no_token(&rig, &[&result, &claude.process.log(), &claude.inbox(), &status]);
}

#[track_caller]
fn assert_no_token(rig: &Rig, texts: &[&str]) {
    let secret = TOKEN.split_once(':').unwrap().1;
    texts.iter().for_each(|text| assert!(!text.contains(secret) && !text.contains(INTERACTION_TOKEN), "{text}"));
    let (mut folders, mut saw_the_store) = (vec![rig.site.path("")], false);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != "token") {
            let kind = entry.file_type().unwrap();
            folders.extend(kind.is_dir().then(|| entry.path()));
            let bytes = if kind.is_file() { std::fs::read(entry.path()).unwrap_or_default() } else { Vec::new() };
            assert!(memchr::memmem::find(&bytes, secret.as_bytes()).is_none(), "{entry:?}");
            saw_the_store |= bytes.starts_with(b"SQLite");
        }
    }
    assert!(saw_the_store);
}
