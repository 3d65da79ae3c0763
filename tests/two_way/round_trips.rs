//! An event in; a reply, an edit and a reaction out, for each kind of target.

use super::*;

/// `lines` are the requests to post, edit and react, with `ID` for the posted message.
#[track_caller]
fn round_trip(rig: &Rig, claude: &mut Client, hook: Value, lines: [&str; 3]) -> [Call; 3] {
    rig.send(&hook);
    let event = claude.event();
    assert_has(&event.content, "Please look");
    let result = claude.reply(&event, "On it.").unwrap();
    let post = rig.mock.accepted();
    let id = post.id.clone().unwrap();
    assert_eq!(result, format!("sent (message_id: {id})"));
    assert_eq!(rig.site.event(&event["event_id"])["state"], "acknowledged");

    assert_eq!(edit(claude, &event, &id, "Done.").unwrap(), "sent");
    assert_eq!(react(claude, &event, &id, "👍").unwrap(), "sent");
    let calls = [post, rig.mock.accepted(), rig.mock.accepted()];
    assert_eq!(calls.each_ref().map(|call| call.line.replace(&id, "ID")), lines);
    assert!(calls[0].text().starts_with("On it.") && calls[1].text().starts_with("Done."), "{calls:?}");
    assert!(calls[1..].iter().all(|call| format!("{}{}", call.path, call.body).contains(&id)), "{calls:?}");
    calls
}

#[test]
fn github_issues_pull_requests_and_review_threads() {
    let rig = Rig::new(GitHub, "");
    let mut claude = rig.session();
    let hook = |changes| with(GitHub.message(OWNER, "Please look"), changes);
    let (edit, react) =
        ("PATCH /repos/acme/app/issues/comments/ID", "POST /repos/acme/app/issues/comments/ID/reactions");
    let calls = round_trip(&rig, &mut claude, hook(json!({})), ["POST /repos/acme/app/issues/7/comments", edit, react]);
    assert_eq!(calls[2].body, json!({ "content": "+1" }));
    let pull = hook(json!({ "/issue/number": 8, "/issue/pull_request": {} }));
    round_trip(&rig, &mut claude, pull, ["POST /repos/acme/app/issues/8/comments", edit, react]);

    let review = hook(json!({ "/issue": null, "/pull_request": { "number": 8 }, "/comment/in_reply_to_id": 31 }));
    let lines = [
        "POST /repos/acme/app/pulls/8/comments/31/replies",
        "PATCH /repos/acme/app/pulls/comments/ID",
        "POST /repos/acme/app/pulls/comments/ID/reactions",
    ];
    round_trip(&rig, &mut claude, review, lines);
}

#[test]
fn gitlab_notes_and_discussions() {
    let rig = Rig::new(GitLab, "");
    let mut claude = rig.session();
    for (key, folder) in [("/issue", "issues"), ("/merge_request", "merge_requests")] {
        for (discussion, part) in [(Value::Null, ""), (json!("6a9c17"), "/discussions/6a9c17")] {
            let hook = with(GitLab.message(OWNER, "Please look"), json!({ "/issue": null }));
            let hook = with(hook, json!({ key: { "iid": 7 }, "/object_attributes/discussion_id": discussion }));
            let base = format!("/projects/15/{folder}/7");
            let lines = [
                format!("POST {base}{part}/notes"),
                format!("PUT {base}{part}/notes/ID"),
                format!("POST {base}/notes/ID/award_emoji"),
            ];
            let calls = round_trip(&rig, &mut claude, hook, lines.each_ref().map(String::as_str));
            assert_eq!(calls[2].body, json!({ "name": "thumbsup" }));
        }
    }
}

#[test]
fn slack_direct_messages_and_threads() {
    let rig = Rig::new(Slack, "");
    let mut claude = rig.session();
    let mention = |thread: Value| json!({ "/event/type": "app_mention", "/event/channel": "C1", "/event/channel_type": null, "/event/ts": format!("17.{}0", thread.is_null() as u8), "/event/thread_ts": thread });
    for (changes, channel, thread) in [
        (json!({}), "D1001", Value::Null),
        (mention(Value::Null), "C1", json!("17.10")),
        (mention(json!("16.500")), "C1", json!("16.500")),
    ] {
        let hook = with(Slack.message(OWNER, "Please look"), changes);
        let calls =
            round_trip(&rig, &mut claude, hook, ["POST /chat.postMessage", "POST /chat.update", "POST /reactions.add"]);
        assert!(calls.iter().all(|call| call.body["channel"] == channel), "{calls:?}");
        assert_eq!(calls[0].body["thread_ts"], thread);
    }
}

#[test]
fn telegram_chats_and_topics_with_typing() {
    let rig = Rig::new(Telegram, "");
    let mut claude = rig.session();
    let lines = ["sendMessage", "editMessageText", "setMessageReaction"]
        .map(|method| format!("POST /bot{}/{method}", crate::support::TOKEN));
    let topic = json!({
        "/message/chat": { "id": -1001234567890_i64, "type": "supergroup" },
        "/message/text": format!("@{BOT_NAME} Please look"),
        "/message/entities": [{ "type": "mention", "offset": 0, "length": BOT_NAME.len() + 1 }],
        "/message/is_topic_message": true, "/message/message_thread_id": 12,
    });
    let cases = [(json!({}), json!([OWNER, null])), (topic, json!([-1001234567890_i64, 12]))];
    for (turn, (changes, wanted)) in cases.into_iter().enumerate() {
        let place = |call: &Call| json!([call.body["chat_id"], call.body["message_thread_id"]]);
        let hook = with(Telegram.message(OWNER, "Please look"), changes);
        let calls = round_trip(&rig, &mut claude, hook, lines.each_ref().map(String::as_str));
        assert_eq!(place(&calls[0]), wanted);
        assert_eq!(place(&rig.mock.wait_for("/sendChatAction", turn + 1)[turn]), wanted);
    }
}

#[test]
fn discord_interactions_fill_the_deferred_answer_and_then_follow_up() {
    let rig = Rig::new(Discord, "");
    let mut claude = rig.session();
    let hook = format!("/webhooks/77/{INTERACTION_TOKEN}");
    let (first, edit) = (format!("PATCH {hook}/messages/@original"), format!("PATCH {hook}/messages/ID"));
    let react = "PUT /channels/91001/messages/ID/reactions/%F0%9F%91%8D/@me";
    round_trip(&rig, &mut claude, Discord.message(OWNER, "Please look"), [&first, &edit, react]);
    assert_eq!(rig.mock.state().answers, [json!({ "type": 5 })]);
    round_trip(&rig, &mut claude, Discord.message(OWNER, "Please look"), [&format!("POST {hook}"), &edit, react]);
}

#[test]
fn discord_replies_use_the_bot_token_once_the_interaction_has_expired() {
    let rig = Rig::new(Discord, "");
    rig.change_provider("after = \"14m\"", "after = \"1ms\"");
    let lines = [
        "POST /channels/91001/messages",
        "PATCH /channels/91001/messages/ID",
        "PUT /channels/91001/messages/ID/reactions/%F0%9F%91%8D/@me",
    ];
    round_trip(&rig, &mut rig.session(), Discord.message(OWNER, "Please look"), lines);
}

#[test]
fn a_reaction_may_go_on_the_senders_message_but_an_edit_may_not() {
    for platform in [GitHub, GitLab, Slack, Telegram] {
        let rig = Rig::new(platform, "");
        let (mut claude, event) = rig.conversation();
        assert_has(
            &edit(&mut claude, &event, &event["message_id"], "Mine").unwrap_err(),
            "only a message that reply posted",
        );
        assert_has(&react(&mut claude, &event, "999999", "👍").unwrap_err(), "no message `999999`");
        assert_has(&react(&mut claude, &event, &event["message_id"], &"x".repeat(65)).unwrap_err(), "longer than 64");
        assert!(rig.mock.rest().is_empty());
        // A heart is usually written with a variation selector, which no platform's name for it has.
        assert_eq!(react(&mut claude, &event, &event["message_id"], "❤\u{fe0f}"), Ok("sent".into()), "{platform:?}");
        if platform == Slack {
            react(&mut claude, &event, &event["message_id"], &"x".repeat(64)).unwrap();
        }
        if platform == Telegram {
            react(&mut claude, &event, &event["message_id"], "❤\u{fe0f}\u{200d}🔥").unwrap();
        }
        assert_has(&react(&mut claude, &event, &event["message_id"], "🦤").unwrap_err(), "invalid_name");
        assert_eq!(rig.site.event(&event["event_id"])["state"], "pushed");
    }
}

#[test]
fn an_echo_never_reaches_a_handler_even_before_the_api_has_answered() {
    for platform in [GitHub, GitLab, Slack] {
        let kind = if platform == Slack { "'channel'" } else { "'issue', params = [['KEY', '7']]" };
        let kind = kind.replace("KEY", if platform == GitHub { "number" } else { "iid" });
        // This handler would deliver anything that it was given.
        let rig = Rig::new(
            platform,
            &format!("{}settings = {{ mode = 'mirror', target = {{ kind = {kind} }} }}", crate::support::hostile()),
        );
        let (mut claude, event) = rig.conversation();
        rig.mock.plan(Trouble::Hold);
        std::thread::scope(|scope| {
            let replying = scope.spawn(|| claude.reply(&event, "```\nan unclosed block"));
            // With a personal token, the post comes back under the owner's own id.
            let echo = platform.message(OWNER, rig.mock.accepted().text());
            let echo = if platform == Slack { with(echo, json!({ "/event/bot_id": "B1" })) } else { echo };
            let stored = rig.site.event(&rig.send(&echo).id());
            rig.mock.release();
            assert_eq!(stored["state"], "ignored", "{stored}");
            assert_has(&replying.join().unwrap().unwrap(), "sent");
        });
        rig.say(OWNER, "A person again");
        assert_has(&claude.event().content, "A person again");
    }
}
