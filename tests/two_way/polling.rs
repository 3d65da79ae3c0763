//! Telegram with no public address.

use super::*;
use std::time::Duration;

fn offer(rig: &Rig, update: Value) -> i64 {
    let id = update["update_id"].as_i64().unwrap();
    rig.mock.state().updates.push(update);
    id
}

fn wait_until_confirmed(rig: &Rig) {
    eventually("the offset to move", || rig.mock.state().updates.is_empty().then_some(()));
}

/// Waits until every update on offer has been fetched and dealt with once more.
fn wait_for_a_round(rig: &Rig) {
    rig.mock.wait_for("/getUpdates", rig.mock.wait_for("/getUpdates", 0).len() + 2);
}

#[test]
fn each_update_is_a_request_of_its_own_and_comes_once_across_a_restart() {
    let rig = Rig::new(Telegram, "poll = true");
    let updates = [(OWNER, "one"), (STRANGER, "two"), (OWNER, "three")].map(|(who, text)| Telegram.message(who, text));
    let last = updates.clone().map(|update| offer(&rig, update))[2];
    let mut claude = rig.session();
    assert_eq!([claude.event().content, claude.event().content], ["one", "three"]);
    wait_until_confirmed(&rig);
    let poll = rig.mock.wait_for("/getUpdates", 2).pop().unwrap();
    // Telegram would otherwise keep the choice of whichever program used the bot before.
    assert_eq!(poll.body, json!({ "offset": last + 1, "timeout": 50, "allowed_updates": [] }));
    drop(claude);

    // As if the last offset had never arrived.
    rig.mock.state().updates.extend([updates[2].clone(), Telegram.message(OWNER, "four")]);
    assert_eq!(rig.session().event().content, "four");
}

#[test]
fn an_update_that_cannot_be_stored_holds_the_offset_but_no_verdict() {
    let rig = Rig::approving(Telegram, "poll = true\nlimits = { disk = '2KiB' }", "");
    let mut claude = rig.session();
    let (_, [allow, _]) = rig.ask(&mut claude, "abcde");
    let held = offer(&rig, Telegram.message(OWNER, &"x".repeat(4000)));
    offer(&rig, Telegram.message(MEMBER, "yes abcde"));
    offer(&rig, Telegram.press(OWNER, &allow));
    assert_eq!(claude.verdict(), "allow abcde");
    wait_for_a_round(&rig);
    assert_eq!(rig.mock.state().updates[0]["update_id"], held);
    assert_eq!(rig.site.events(), [] as [Value; 0], "nothing overtakes the update that waits");

    rig.site.write("sluice.toml", rig.site.read("sluice.toml").replace("2KiB", "2MiB"));
    assert_eq!(record(&rig.site, "refused").len(), 1, "an attempt is recorded once, however often it is fetched");
    rig.site.run(&["reload"]).unwrap();
    assert_eq!([claude.event().content, claude.event().content], ["x".repeat(4000), "yes abcde".into()]);
    wait_until_confirmed(&rig);
    assert_eq!(rig.site.events().len(), 2);
}

#[test]
fn both_meanings_of_409_are_explained_and_polling_backs_off() {
    let rig = Rig::new(Telegram, "poll = true");
    let conflicts = [
        "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first",
        "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
    ];
    rig.mock.state().background.extend(conflicts.map(|words| ("/getUpdates", Telegram.error(409, words))));
    offer(&rig, Telegram.message(OWNER, "At last"));
    let mut claude = rig.session();
    assert_eq!(claude.event().content, "At last");
    claude.process.wait_for_log("the bot has a webhook");
    claude.process.wait_for_log("another program is polling");
    let polls = rig.mock.wait_for("/getUpdates", 3);
    assert!(polls[1].at - polls[0].at >= Duration::from_secs(1) && polls[2].at - polls[1].at >= Duration::from_secs(2));
}

#[test]
fn polling_obeys_retry_after_and_shows_its_fault() {
    let rig = Rig::new(Telegram, "poll = true");
    rig.site.write("token", "4242:a-revoked-token");
    let mut claude = rig.session();
    eventually("the fault in the inbox", || claude.inbox().contains("the token is wrong or was revoked").then_some(()));
    drop(claude);

    let rig = Rig::new(Telegram, "poll = true");
    rig.mock.state().background.push_back(("/getUpdates", Telegram.limited(2)));
    let _gateway = rig.site.serve();
    let polls = rig.mock.wait_for("/getUpdates", 2);
    assert!(polls[1].at - polls[0].at >= Duration::from_secs(2));
}

#[test]
fn a_group_message_waits_until_the_bots_name_is_known() {
    let rig = Rig::new(Telegram, "poll = true");
    rig.mock.state().background.push_back(("/getMe", Telegram.error(502, "Bad Gateway")));
    let mention = json!({ "/message/entities": [{ "type": "mention", "offset": 0, "length": BOT_NAME.len() + 1 }] });
    offer(&rig, Telegram.message_in_owners_room(OWNER, "Not for the bot"));
    offer(&rig, with(Telegram.message_in_owners_room(OWNER, &format!("@{BOT_NAME} For the bot")), mention));
    assert_has(&rig.session().event().content, "For the bot");
    assert_eq!(rig.mock.wait_for("/getMe", 2).len(), 2);
}
