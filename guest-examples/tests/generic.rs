use generic::Generic;
use serde_json::{Value, json};
use sluice_guest::testing::{self, Report};
use sluice_guest::{Body, Request};

use crate::case::survives_sloppiness;

const ORDER: &str = r#"{"type":"order.paid","id":12345678901234567890,"note":"","by":{"id":"u1"},
    "data": {
        "total": 1.50, "coupon": null, "tags": [], "lines": [{}, {"sku": "a\"b"}], "gift": false
    }}"#;

fn run(body: &str, settings: Value) -> Result<Report, String> {
    testing::run::<Generic>(Request::post(body), &settings.to_string())
}

fn content(body: &str, settings: Value) -> String {
    run(body, settings).unwrap().delivered()[0].event.content.clone()
}

#[test]
fn the_body_is_delivered_as_sent() {
    for body in ["", " spaced \r\n", "\u{feff}{\"a\": 1}", "{broken"] {
        assert_eq!(
            run(body, json!({})).unwrap().to_string(),
            format!("<channel path=\"/\" method=\"POST\">\n{body}\n</channel>\nreply: http\n")
        );
    }
}

#[test]
fn binary_is_base64_while_it_fits() {
    let run = |bytes| {
        let body = Body::Binary(bytes);
        testing::run::<Generic>(Request { body, ..Request::post("") }, "{}")
    };
    let report = run(vec![0xff, 0, 1]).unwrap();
    let event = &report.delivered()[0].event;
    assert_eq!((&*event.content, event.get_meta("encoding")), ("/wAB", Some("base64")));
    assert!(run(vec![0xff; 3 << 20]).unwrap_err().contains("3145728 bytes of binary data"));
}

#[test]
fn pointers_pick_content_and_meta() {
    let settings = json!({
        "content": ["/missing", "/note", "/data"],
        "meta": {"event": "/type", "path": "/by/id", "none": "/missing"},
        "sender": "/by/id", "topic": "/id", "dedupe": ["/id"], "conversation": "/by/id",
    });
    survives_sloppiness::<Generic>("", &serde_json::from_str(ORDER).unwrap(), &settings.to_string());
    insta::assert_snapshot!(run(ORDER, settings).unwrap(), @r#"
    <channel event="order.paid" path="u1" method="POST">
    {"total":1.50,"lines":[{"sku":"a\"b"}],"gift":false}
    </channel>
    sender: u1
    dedupe: 12345678901234567890
    topic: 12345678901234567890
    reply: http conversation=u1
    "#);
}

#[test]
fn a_template_drops_lines_that_it_cannot_fill() {
    let template = "{/type} {/missing}\nNote: {/note}\n{plain}\nTotal {/data/sum|/data/total} {/open";
    assert_eq!(content(ORDER, json!({"template": template})), "order.paid\n{plain}\nTotal 1.50 {/open");
    assert_eq!(content(r#"{"a":"{/b}","b":1}"#, json!({"template": "{/a}"})), "{/b}");
}

#[test]
fn the_whole_body_stands_in_when_nothing_is_found() {
    for body in [ORDER, "not JSON", ""] {
        assert_eq!(content(body, json!({"template": "Got {/missing}"})), body);
        assert_eq!(content(body, json!({"content": "/missing"})), body);
    }
}

#[test]
fn events_are_globs_and_replies_can_be_off() {
    let with_events =
        |events| run(ORDER, json!({"meta": {"event": "/type"}, "events": events, "reply": false})).unwrap();
    assert_eq!(with_events(["order.*"]).delivered()[0].target, None);
    assert_eq!(with_events(["*.failed"]).to_string(), "ignored: order.paid is not in settings.events\n");
}

#[test]
fn mistakes_in_settings_are_named() {
    for (settings, expected) in [
        (json!({"contents": "/a"}), "settings.contents: unknown field `contents`, expected one of `content`"),
        (json!({"meta": {"id": "data.id"}}), "settings.meta.id: `data.id` is not a JSON pointer"),
        (json!({"topic": 5}), "expected a JSON pointer or a list of them"),
        (json!({"events": ["a"]}), "settings.events needs settings.meta.event"),
    ] {
        let error = run(ORDER, settings).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn deep_nesting_is_delivered_whole() {
    let body = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(content(&body, json!({"content": ""})), body);
}
