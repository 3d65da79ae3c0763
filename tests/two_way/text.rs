//! Long text goes in pieces, and Claude's text stays text.

use super::*;

const MARK: &str = "\n\n<!-- sluice -->";

/// The texts that the platform got for one reply, without the mark.
#[track_caller]
fn posted(rig: &Rig, claude: &mut Client, event: &Push, text: &str) -> Vec<String> {
    assert!(claude.reply(event, text).unwrap().starts_with("sent"));
    let mark = if CHATS.contains(&rig.platform) { "" } else { MARK };
    rig.mock.rest().iter().map(|call| call.text().strip_suffix(mark).unwrap().into()).collect()
}

#[test]
fn text_at_the_limit_is_one_message_and_a_character_more_is_two() {
    for platform in ALL {
        let rig = Rig::new(platform, "");
        let (mut claude, event) = rig.conversation();
        let room = platform.limit() - if CHATS.contains(&platform) { 0 } else { MARK.len() };
        let full = "x".repeat(room);
        assert!(posted(&rig, &mut claude, &event, &full) == [full.as_str()], "{platform:?}");
        let over = format!("{}😀", &full[1..]);
        assert!(posted(&rig, &mut claude, &event, &over) == [&full[1..], "😀"], "{platform:?}");
    }
}

#[test]
fn pieces_keep_their_order_and_end_at_a_paragraph_a_line_or_a_word() {
    let rig = Rig::new(Discord, "");
    let (mut claude, event) = rig.conversation();
    for (unit, end) in [("one\ntwo three\n\n", "\n\n"), ("one two three\n", "\n"), ("three ", " "), ("👩‍👩‍👧", "👧")]
    {
        let text: String = (0..400).map(|number| format!("{number}{unit}")).collect();
        let text = if end == "👧" { unit.repeat(700) } else { text };
        let pieces = posted(&rig, &mut claude, &event, &text);
        assert!(pieces.len() > 1 && pieces.iter().all(|piece| piece.ends_with(end)), "{pieces:?}");
        assert_eq!(pieces.concat(), text);
    }

    let block = format!("```rust\n{}```", "let a = 1;\n\n".repeat(100));
    let pieces = posted(&rig, &mut claude, &event, &format!("{}\n{block}", "word ".repeat(300)));
    assert_eq!(pieces[1], block);
    let pieces = posted(&rig, &mut claude, &event, &format!("```rust\n{}```", "let a = 1;\n".repeat(500)));
    assert!(pieces.iter().all(|piece| piece.starts_with("```rust\nlet") && piece.ends_with(";\n```")), "{pieces:?}");
    assert_eq!(pieces.concat().matches("let a = 1;").count(), 500);
}

#[test]
fn what_cannot_be_sent_is_refused_before_any_request() {
    let rig = Rig::new(Slack, "");
    let (mut claude, event) = rig.conversation();
    assert_has(&claude.reply(&event, " \n").unwrap_err(), "nothing to send");
    assert_has(&claude.reply(&event, &"x".repeat((1 << 20) + 1)).unwrap_err(), "longer than 1048576 bytes");
    claude.reply(&event, &format!("x{}", " ".repeat((1 << 20) - 1))).unwrap();
    let id = rig.mock.accepted().id.unwrap();
    assert_has(&edit(&mut claude, &event, &id, &"x".repeat(4001)).unwrap_err(), "must fit in one message");
    assert!(rig.mock.rest().is_empty());
    edit(&mut claude, &event, &id, &"x".repeat(4000)).unwrap();
    rig.mock.accepted();

    // The limit counts the text as it is sent.
    assert_eq!(posted(&rig, &mut claude, &event, &"&".repeat(1000)).concat(), "&amp;".repeat(1000));
}

/// `°` stands for U+2060, which keeps a platform from reading on.
#[track_caller]
fn assert_escapes(platform: Platform, cases: &[(&str, &str)]) {
    let rig = Rig::new(platform, "");
    let (mut claude, event) = rig.conversation();
    let shown = |call: Call| call.text().trim_end_matches(MARK).replace('\u{2060}', "°");
    for (text, wanted) in cases {
        claude.reply(&event, text).unwrap();
        let post = rig.mock.accepted();
        edit(&mut claude, &event, post.id.as_ref().unwrap(), text).unwrap();
        assert_eq!([shown(post), shown(rig.mock.accepted())], [*wanted; 2]);
    }
}

const IMAGES: [(&str, &str); 3] = [
    ("![a](https://example.com/?secret)", "!°[a](https://example.com/?secret)"),
    ("<IMG src=x> <image src=x> <video src=x>", "&lt;IMG src=x> &lt;image src=x> &lt;video src=x>"),
    ("`vec![<img>]`", "`vec![<img>]`"),
];

#[test]
fn github_text_mentions_no_team_and_loads_no_image() {
    let mentions = [
        ("@acme/all and @maintainer, a@example.com/x", "@°acme/all and @maintainer, a@example.com/x"),
        ("_@acme/all_", "_@°acme/all_"),
        ("@acme\\/all @acme&#47;all", "@°acme\\/all @°acme&#47;all"),
        ("&#64;acme/all &#x040;acme/all &commat;acme/all", "&#64;°acme/all &#x040;°acme/all &commat;°acme/all"),
        ("`@types/node`\n```\n@types/node\n```", "`@types/node`\n```\n@types/node\n```"),
        ("a|b\n-|-\n`x|@acme/all `", "a|b\n-|-\n`x|@°acme/all `"),
    ];
    assert_escapes(GitHub, &[&mentions[..], &IMAGES].concat());
}

#[test]
fn gitlab_text_runs_no_quick_action_and_mentions_no_one() {
    let cases = [
        ("/merge", "\\/merge"),
        ("Done.\n/close\n/APPROVE \n/label ~a", "Done.\n\\/close\n\\/APPROVE \n\\/label ~a"),
        ("\r/mer\rge\r\n", "\\/merge\n"),
        ("\u{c}/merge", "\u{c}\\/merge"),
        ("```\n/merge\n```", "```\n\\/merge\n```"),
        ("/usr/bin/env\n// a note\nand /merge", "/usr/bin/env\n// a note\nand /merge"),
        ("@all @@all a@example.com `@all`", "@°all @°@°all a@example.com `@all`"),
        ("_@all_ @.group @&#97;ll &#64;all", "_@°all_ @°.group @°&#97;ll &#64;°all"),
    ];
    assert_escapes(GitLab, &[&cases[..], &IMAGES].concat());
}

#[test]
fn a_cut_cannot_put_a_quick_action_at_the_start_of_a_piece() {
    let rig = Rig::new(GitLab, "");
    rig.change_provider("limit = 1000000", "limit = 300");
    let (mut claude, event) = rig.conversation();
    let pieces = posted(&rig, &mut claude, &event, &format!("{} /merge", "x".repeat(280)));
    assert_eq!(pieces[1], "\\/merge");
}

#[test]
fn chat_text_pings_no_one_and_previews_no_link() {
    let text = "<!channel> @everyone <@U1> & {token} https://example.com";
    for platform in CHATS {
        let rig = Rig::new(platform, "");
        let (mut claude, event) = rig.conversation();
        claude.reply(&event, text).unwrap();
        claude.reply(&event, text).unwrap();
        let posts = rig.mock.rest();
        edit(&mut claude, &event, posts[0].id.as_ref().unwrap(), text).unwrap();
        for call in posts.into_iter().chain([rig.mock.accepted()]) {
            let fields = |names: &[&str]| Value::from_iter(names.iter().map(|name| call.body[name].clone()));
            let (found, wanted) = match platform {
                Slack if call.path == "/chat.update" => (fields(&["parse", "link_names"]), json!(["none", null])),
                Slack => (
                    fields(&["unfurl_links", "unfurl_media", "parse", "link_names"]),
                    json!([false, false, null, null]),
                ),
                Telegram => (fields(&["link_preview_options", "parse_mode"]), json!([{ "is_disabled": true }, null])),
                _ => (fields(&["allowed_mentions", "flags"]), json!([{ "parse": [] }, 1 << 2])),
            };
            assert_eq!(found, wanted, "{}", call.line);
            let escaped = "&lt;!channel&gt; @everyone &lt;@U1&gt; &amp; {token} https://example.com";
            assert_eq!(call.text(), if platform == Slack { escaped } else { text });
        }
    }
}
