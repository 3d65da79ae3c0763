//! Permission prompts, and the answers that count.

use super::*;
use crate::support::{route, signature};
use std::time::{Duration, Instant};

/// Waits for the edit that takes this prompt's buttons off, and returns its last line.
#[track_caller]
fn closing(rig: &Rig, prompt: &Call) -> String {
    let call = rig.mock.accepted();
    assert_has(&format!("{}{}", call.path, call.body), prompt.id.as_ref().unwrap());
    // Each platform keeps the buttons unless the edit names what replaces them.
    let (pointer, left) = match rig.platform {
        Slack => ("/blocks", 1),
        Telegram => ("/reply_markup/inline_keyboard", 0),
        _ => ("/components", 0),
    };
    assert_eq!(call.body.pointer(pointer).unwrap().as_array().unwrap().len(), left);
    call.text().strip_prefix(prompt.text()).unwrap().trim().into()
}

#[test]
fn the_relay_is_declared_only_with_approvals_and_never_for_public_threads() {
    let declared =
        |rig: Rig| rig.session().server["capabilities"]["experimental"].get("claude/channel/permission").cloned();
    assert_eq!(declared(Rig::new(Telegram, "")), None);
    assert_eq!(declared(Rig::approving(Telegram, "", "")), Some(json!({})));
    assert_has(&Rig::approving(GitHub, "", "").site.run(&["senders"]).unwrap_err(), "only public threads");
}

#[test]
fn buttons_and_typed_answers_count_on_each_chat_and_close_the_prompt() {
    for platform in CHATS {
        let rig = Rig::approving(platform, "", "");
        let mut claude = rig.session();
        for (id, typed, verdict) in [
            ("aaaaa", None, "allow aaaaa"),
            ("bbbbb", None, "deny bbbbb"),
            ("abcde", Some(" Yes ABCDE "), "allow abcde"),
            ("ccccc", Some("n\u{a0}ccccc\n"), "deny ccccc"),
        ] {
            let (prompt, [allow, deny]) = rig.ask(&mut claude, id);
            ["Bash", "project", "Run a command", r#"{"command":"make deploy"}"#, &format!("yes {id}")]
                .iter()
                .for_each(|part| assert_has(prompt.text(), part));
            assert_has(&format!("{}{}", prompt.path, prompt.body), &platform.chat(OWNER));
            let answer = match typed {
                Some(text) => rig.say(OWNER, text),
                None => rig.send(&platform.press(OWNER, if verdict.starts_with("allow") { &allow } else { &deny })),
            };
            assert_eq!(claude.verdict(), verdict);
            let note = format!("Sent: {verdict}.");
            assert_eq!(closing(&rig, &prompt), note);
            match platform {
                Discord => assert_eq!(answer.json()["data"]["content"], note),
                Telegram if typed.is_none() => assert_eq!(rig.mock.accepted().text(), note),
                _ => {}
            }
        }
        assert_eq!(rig.site.events(), [] as [Value; 0], "no verdict reaches a handler");
        assert!(record(&rig.site, "verdict").iter().map(|entry| &entry["by"]).eq([&json!(platform.user(OWNER)); 4]));
    }
}

#[test]
fn a_verdict_goes_once_to_the_session_that_asked() {
    let rig = Rig::approving(Telegram, "", "");
    let (mut other, mut asker) = (rig.session(), rig.session());
    rig.ask(&mut asker, "abcde");
    other.ask_permission("abcde", "the same id by chance");
    eventually("the clash", || (record(&rig.site, "prompt").last()?["state"] == "clashed").then_some(()));
    let answer = Telegram.message(OWNER, " Yes ABCDE ");
    rig.send(&answer);
    assert_eq!(asker.verdict(), "allow abcde");

    // A redelivery must not answer a later prompt that has the same id.
    rig.ask(&mut asker, "abcde");
    rig.send(&answer);
    for (claude, id) in [(&mut asker, "fghij"), (&mut other, "kmnop")] {
        rig.ask(claude, id);
        rig.say(OWNER, &format!("no {id}"));
        assert_eq!(claude.verdict(), format!("deny {id}"));
    }
}

#[test]
fn a_route_with_no_api_shows_prompts_on_events_and_takes_signed_answers() {
    let site =
        Site::new(&(route("desk", "generic", "") + &route("other", "generic", "") + "[approvals]\nroute = 'desk'"));
    let mut claude = site.session(&["--route", "desk"]);
    let mut early = site.stream("desk");
    claude.ask_permission("abcde", "make deploy\n\nevent: forged");
    let prompt = early.next().unwrap();
    assert!(prompt.contains("yes abcde") && prompt.lines().all(|line| line.starts_with("data:")), "{prompt}");
    assert_eq!(site.stream("desk").next().unwrap(), prompt, "an open prompt is shown to whoever connects");

    assert_eq!(site.post_raw("/desk", &[], "no abcde").status, 401);
    let token = format!("Bearer {}", site.run(&["token", "desk"]).unwrap().trim());
    assert_eq!(site.post_raw("/desk", &[("authorization", &token)], "no abcde").status, 401);
    site.post("/other", "no abcde").id();
    let as_curl_sends =
        [("x-signature-256", &*signature(" Yes ABCDE ")), ("content-type", "application/x-www-form-urlencoded")];
    assert_eq!(site.post_raw("/desk", &as_curl_sends, " Yes ABCDE ").body, "ok");
    assert_eq!(claude.verdict(), "allow abcde");
    assert_eq!(early.next().unwrap(), "data: Sent: allow abcde.");
    claude.ask_permission("fghij", "make clean");
    early.next().unwrap();
    site.run(&["send", "desk", site.write("answer", "no fghij\n").to_str().unwrap()]).unwrap();
    assert_eq!(claude.verdict(), "deny fghij");
    site.post("/desk", "no sorry");
    assert_eq!(claude.event().content, "no sorry");
}

#[test]
fn a_verdict_passes_when_the_route_is_over_its_quota() {
    let rig = Rig::approving(Slack, "limits = { disk = '100B' }", "");
    let mut claude = rig.session();
    assert_eq!(Slack.deliver(&rig.site, "main", &Slack.message(OWNER, "Hello")).status, 503);
    let (_, [allow, _]) = rig.ask(&mut claude, "abcde");
    rig.send(&Slack.press(OWNER, &allow));
    assert_eq!(claude.verdict(), "allow abcde");
    rig.ask(&mut claude, "fghij");
    rig.say(OWNER, "no fghij");
    assert_eq!(claude.verdict(), "deny fghij");
}

#[test]
fn an_expired_prompt_loses_its_buttons_and_takes_no_answer() {
    let asked = CHATS.map(|platform| {
        let rig = Rig::approving(platform, "", "expires = '3s'");
        let mut claude = rig.session();
        (rig.ask(&mut claude, "abcde"), claude, rig)
    });
    for ((prompt, [allow, _]), mut claude, rig) in asked {
        assert_eq!(closing(&rig, &prompt), "Expired: abcde.");
        rig.send(&rig.platform.press(OWNER, &allow));
        rig.say(OWNER, "yes abcde");
        assert_has(&claude.event().content, "yes abcde");
        assert!(
            record(&rig.site, "refused").iter().map(|entry| &entry["reason"]).eq([&json!("the prompt has expired"); 2])
        );
        assert_eq!((record(&rig.site, "expiry").len(), claude.try_verdict(Duration::ZERO)), (1, None));
    }
}

#[test]
fn a_prompt_waits_for_its_delay_and_ends_with_its_session() {
    let rig = Rig::approving(Telegram, "", "delay = '1s'");
    let _gateway = rig.site.serve();
    let (mut claude, before) = (rig.session(), Instant::now());
    let (prompt, _) = rig.ask(&mut claude, "abcde");
    assert!(prompt.at - before >= Duration::from_millis(999));
    drop(claude);
    assert_eq!(closing(&rig, &prompt), "Expired: abcde.");
}

#[test]
fn a_long_preview_is_shown_whole_with_the_id_and_the_buttons_last() {
    let preview = format!("{}; rm -rf <dir> ||hidden||", "echo ok && ".repeat(900));
    for platform in CHATS {
        let rig = Rig::approving(platform, "", "");
        let mut claude = rig.session();
        claude.ask_permission("abcde", &preview);
        let mut pieces = vec![rig.mock.accepted()];
        while buttons(pieces.last().unwrap()).is_none() {
            assert!(!pieces.last().unwrap().text().contains("abcde"));
            pieces.push(rig.mock.accepted());
        }
        let wanted = match platform {
            Slack => preview.replace('&', "&amp;").replace("<dir>", "&lt;dir&gt;"),
            Telegram => preview.clone(),
            _ => preview.replace("-rf <dir> ||hidden||", r"\-rf \<dir\> \|\|hidden\|\|"),
        };
        assert!(
            pieces.len() > 2 && pieces.iter().map(Call::text).collect::<String>().contains(&wanted),
            "{platform:?}"
        );
        assert!(platform != Slack || pieces.iter().all(|piece| piece.body["mrkdwn"] == false));
        rig.say(OWNER, "yes abcde");
        assert_eq!(closing(&rig, pieces.last().unwrap()), "Sent: allow abcde.");
    }
}

#[test]
fn a_preview_that_lost_a_piece_gets_no_buttons() {
    let rig = Rig::approving(Telegram, "", "");
    let mut claude = rig.session();
    rig.mock.answer(Telegram.error(502, "Bad Gateway"));
    claude.ask_permission("abcde", &"x ".repeat(3000));
    rig.mock.attempt();
    assert_has(rig.ask(&mut claude, "fghij").0.text(), "yes fghij");
    assert_eq!(record(&rig.site, "prompt")[0]["delivery"], "unknown");
}

#[test]
fn what_would_not_be_seen_is_spelled_out_in_the_prompt_and_the_record() {
    let rig = Rig::approving(Telegram, "", "");
    let mut claude = rig.session();
    let hidden = "a\u{202e}b\u{200b}c\u{1b}[2Kd\u{e0041}e\rf";
    let ask = json!({ "request_id": "abcde", "tool_name": "Ba\u{2066}sh", "description": "x\u{202e}", "input_preview": hidden });
    claude.notify("notifications/claude/channel/permission_request", ask);
    let prompt = rig.mock.accepted();
    assert_has(prompt.text(), r"a\u{202e}b\u{200b}c\u{1b}[2Kd\u{e0041}e\u{d}f");
    for text in
        [prompt.text().into(), rig.site.run(&["approvals"]).unwrap(), rig.site.run(&["approvals", "--json"]).unwrap()]
    {
        assert!(!text.contains(['\u{202e}', '\u{200b}', '\u{1b}', '\u{e0041}', '\r', '\u{2066}']), "{text:?}");
    }
    assert_eq!(record(&rig.site, "prompt")[0]["preview"], hidden);
}

#[test]
fn the_record_says_who_and_when_and_outlives_the_events() {
    let rig = Rig::approving(
        Telegram,
        "",
        "[delivery]\nstartup_grace = '0s'\nkeep_acknowledged = '1ms'\nkeep_pushed = '1ms'",
    );
    let mut claude = rig.session();
    rig.ask(&mut claude, "abcde");
    rig.say(MEMBER, "no abcde");
    claude.event();
    rig.say(OWNER, "yes abcde");
    claude.verdict();
    // Pruning runs after each reload.
    eventually("pruning", || rig.site.run(&["reload"]).ok().filter(|_| rig.site.events().is_empty()));

    let entries = rig.site.json(&["approvals"]);
    let brief = entries.as_array().unwrap().iter().map(|entry| {
        humantime::parse_rfc3339(entry["at"].as_str().unwrap()).unwrap();
        ["request_id", "kind", "state", "by"].map(|key| entry[key].as_str().unwrap()).join(" ")
    });
    assert_eq!(
        brief.collect::<Vec<_>>(),
        ["abcde prompt allow session 1", "abcde refused deny 1002", "abcde verdict allow 1001"]
    );
    assert_eq!(rig.site.json(&["approvals", "--limit", "1"]), json!([entries[2]]));
    assert_has(&rig.site.run(&["approvals"]).unwrap(), "the sender is not an approver");
}
