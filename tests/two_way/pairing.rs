//! Pairing codes, `sluice pair` and `sluice senders`.

use super::*;
use crate::support::TOKEN;

fn code_in(text: &str) -> Option<String> {
    Some(text.split_once("sluice pair ")?.1[..6].into())
}

#[test]
fn a_stranger_is_paired_from_the_terminal_alone_and_at_once() {
    for platform in CHATS {
        let rig = Rig::new(platform, "");
        let mut claude = rig.session();
        let in_a_room = rig.send(&platform.message_in_owners_room(STRANGER + 1, "Let me in"));
        assert_eq!(code_in(&in_a_room.body), None);
        let answer = rig.say(STRANGER, "Let me in");
        let code = if platform == Discord {
            assert_eq!(answer.json()["data"]["flags"], 1 << 6, "only the stranger sees it");
            code_in(&answer.body).unwrap()
        } else {
            let offer = rig.mock.accepted();
            assert_has(&offer.body.to_string(), &platform.chat(STRANGER));
            code_in(offer.text()).unwrap()
        };
        assert!(code.bytes().all(|byte| byte.is_ascii_hexdigit()));
        rig.say(OWNER, &format!("sluice pair {code}"));
        claude.event();
        assert_eq!(rig.site.event(&rig.say(STRANGER, "Still out").id())["state"], "denied");

        rig.site.run(&["pair", &code.to_uppercase()]).unwrap();
        rig.say(STRANGER, "Now in");
        assert_has(&claude.event().content, "Now in");
        while !rig.mock.accepted().text().starts_with("Paired.") {}
        assert_has(&rig.site.run(&["pair", &code]).unwrap_err(), "no one is waiting with this code");
        assert!(!rig.site.read("sluice.toml").contains("approvals"));
    }
}

#[test]
fn a_stranger_gets_two_answers_three_may_wait_and_a_code_lasts_an_hour() {
    let rig = Rig::new(Discord, "");
    let _gateway = rig.site.serve();
    let knock = |person| code_in(&rig.say(STRANGER + person, "Let me in").body);
    let first = knock(0).unwrap();
    assert_eq!([knock(0), knock(0)], [Some(first.clone()), None]);
    let second = knock(1).unwrap();
    assert!(knock(2).is_some() && knock(3).is_none());
    rig.site.run(&["pair", &first]).unwrap();
    let fourth = knock(3).unwrap();

    // The one way to pass an hour without waiting for it.
    let store = rusqlite::Connection::open(rig.site.path("sluice.db")).unwrap();
    let age =
        |minutes: i64| store.execute("UPDATE pairings SET expires_at = expires_at - ?", [minutes * 60_000]).unwrap();
    age(55);
    rig.site.run(&["pair", &second]).unwrap();
    age(5);
    assert_has(&rig.site.run(&["pair", &fourth]).unwrap_err(), "a code lasts an hour");
    assert!(knock(3).is_some_and(|code| code != fourth));
}

#[test]
fn a_private_chat_that_is_not_with_the_bot_gets_no_code() {
    let rig = Rig::new(Discord, "");
    let _gateway = rig.site.serve();
    let among_others = with(Discord.message(STRANGER, "Let me in"), json!({ "/context": 2 }));
    assert_eq!(code_in(&rig.send(&among_others).body), None);
}

#[test]
fn senders_are_listed_added_and_removed() {
    let rig = Rig::approving(Slack, "", "");
    let _gateway = rig.site.serve();
    let state = || rig.site.event(&rig.say(STRANGER, "Hello").id())["state"].take();
    let senders = |args: &[&str]| rig.site.run(&[&["senders"], args].concat());
    senders(&["add", "main", "U6001"]).unwrap();
    assert_eq!(state(), "queued");
    let row = |id: &str, source: &str| json!({ "route": "main", "id": id, "source": source });
    let rows = [row("U1001", "config"), row("U1002", "config"), row("U6001", "paired"), row("U1001", "approver")];
    assert_eq!(rig.site.json(&["senders"]), json!(rows));
    assert_has(&senders(&["list", "main"]).unwrap(), "U6001");

    senders(&["remove", "main", " U6001 "]).unwrap();
    assert_eq!(state(), "denied");
    assert_has(&senders(&["remove", "main", "U6001"]).unwrap_err(), "is not listed");
    assert_has(&senders(&["remove", "main", "U1002"]).unwrap_err(), "routes.main.allow");
    assert_has(&senders(&["remove", "main", "U1001"]).unwrap_err(), "approvals.approvers");
    assert_has(&senders(&["add", "main", "U1,U2"]).unwrap_err(), "one sender's id");
    assert_has(&senders(&["add", "mian", "U1"]).unwrap_err(), "mian");
}

/// The steps of docs/approvals.md.
#[test]
fn from_a_bot_token_to_an_approval() {
    let rig = Rig::new(Telegram, "");
    let site = &rig.site;
    std::fs::remove_file(site.path("sluice.toml")).unwrap();
    site.write("telegram.token", TOKEN);
    site.run(&["init", "telegram", "--allow-tools"]).unwrap();
    let made = site.read("sluice.toml");
    assert_has(&made, "poll = true");
    site.configure(&made.replace("poll = true", &format!("poll = true\napi = '{}'", rig.mock.url())));

    let gateway = site.serve();
    rig.mock.state().updates.push(Telegram.message(OWNER, "/start"));
    let code = code_in(rig.mock.accepted().text()).unwrap();
    assert_has(&site.run(&["pair", &code, "--approver"]).unwrap(), "may approve tool calls");
    assert_has(rig.mock.accepted().text(), "Paired.");
    drop(gateway);

    let mut claude = site.session(&[]);
    let (prompt, [allow, _]) = rig.ask(&mut claude, "abcde");
    assert_eq!(prompt.body["chat_id"], OWNER);
    rig.mock.state().updates.push(Telegram.press(OWNER, &allow));
    assert_eq!(claude.verdict(), "allow abcde");
}

#[test]
fn pairing_an_approver_works_on_the_other_chats_too() {
    for platform in [Slack, Discord] {
        let rig = Rig::new(platform, "");
        let _gateway = rig.site.serve();
        let answer = rig.say(STRANGER, "Let me in");
        let code = code_in(&answer.body).or_else(|| code_in(rig.mock.accepted().text())).unwrap();
        rig.site.run(&["pair", &code, "--approver"]).unwrap();
        let mut claude = rig.session();
        let (prompt, _) = rig.ask(&mut claude, "abcde");
        assert_has(&format!("{}{}", prompt.path, prompt.body), &platform.chat(STRANGER));
        rig.say(STRANGER, "y abcde");
        assert_eq!(claude.verdict(), "allow abcde");
    }
}
