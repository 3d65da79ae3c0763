//! Providers through the real binary: schemes, replays, handshakes, forms and redaction.

use crate::support::*;
use base64::prelude::*;
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sluice_host::provider::Provider;

const FORM: &str = "application/x-www-form-urlencoded";

pub fn post_slack(site: &Site, content_type: &str, body: &str, time: i64) -> Answer {
    let signed = format!("v0={}", signature(format!("v0:{time}:{body}")));
    site.post_raw(
        "/slack",
        &[
            ("x-slack-signature", &signed),
            ("x-slack-request-timestamp", &time.to_string()),
            ("content-type", content_type),
        ],
        body,
    )
}

/// Adds the public key to the site, and returns the route.
pub fn discord_route(site: &Site, more: &str) -> String {
    site.write("discord.key", hex::encode(SigningKey::from_bytes(&[7; 32]).verifying_key()));
    route("discord", "discord", more).replace("\"secret\"", "\"discord.key\"")
}

pub fn post_discord(site: &Site, body: &str) -> Answer {
    let time = unix_time().to_string();
    let signed = hex::encode(SigningKey::from_bytes(&[7; 32]).sign(format!("{time}{body}").as_bytes()).to_bytes());
    site.post_raw("/discord", &[("x-signature-ed25519", &signed), ("x-signature-timestamp", &time)], body)
}

pub fn form<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

pub fn mirror() -> String {
    hostile() + "senders = \"any\"\nsettings = { mode = \"mirror\" }\n"
}

#[test]
fn send_signs_for_every_provider_with_a_shared_secret() {
    let names = Provider::bundled_names();
    assert_eq!(names.len(), 16);
    let site = Site::new("");
    let routes = names.iter().filter(|name| **name != "discord").map(|name| route(name, name, &mirror()));
    site.configure(&(routes.collect::<String>() + &discord_route(&site, &mirror())));
    site.write("secret", "whsec_c2VjcmV0\n");
    site.write("project/body.json", r#"{"text":"hello"}"#);
    let _gateway = site.serve();
    for name in names {
        match site.run(&["send", name, "body.json"]) {
            Err(why) if name == "discord" => assert_has(&why, "public key"),
            sent => assert_has(&sent.unwrap(), "is queued"),
        }
    }
}

#[test]
fn any_secret_of_a_route_opens_it_and_a_replay_is_known_under_either() {
    let site = Site::new(
        &route("ci", "github", &mirror())
            .replace("{ file = \"secret\" }", "[{ file = \"new\" }, { file = \"secret\" }]"),
    );
    site.write("new", "the-new-secret");
    let _gateway = site.serve();
    let with = |key: &str, body: &str| {
        site.post_raw("/ci", &[("x-hub-signature-256", &format!("sha256={}", hex::encode(hmac(key, body))))], body)
    };
    with(SECRET, "{}").id();
    with("the-new-secret", "[]").id();
    assert_eq!(with("a third", "{}").status, 401);
    assert_eq!(with("the-new-secret", "{}").status, 200);
    assert_eq!(site.events().len(), 2);
}

#[test]
fn the_scheme_comes_from_the_config_and_not_from_the_headers() {
    let site = Site::new(&(route("lab", "gitlab", &mirror()) + &route("basic", "bearer", "scheme = \"basic\"")));
    site.write("secret", "whsec_c2VjcmV0");
    let _gateway = site.serve();
    assert_eq!(site.post_raw("/lab", &[("x-gitlab-token", "whsec_c2VjcmV0")], "{}").status, 401);
    assert_eq!(site.post_raw("/basic", &[("authorization", "Bearer whsec_c2VjcmV0")], "{}").status, 401);
    let basic = format!("basic {}", BASE64_STANDARD.encode("whsec_c2VjcmV0"));
    assert_eq!(site.post_raw("/basic", &[("authorization", &basic)], "{}").status, 200);
}

#[test]
fn a_replay_is_stored_once_even_when_the_copies_race_or_the_gateway_restarts() {
    let site = Site::new(&route("ci", "github", &mirror()));
    for _ in 0..2 {
        let _gateway = site.serve();
        std::thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| assert_eq!(site.post_github("/ci", "push", "{}").status, 200))))
        });
    }
    assert_eq!(site.events().len(), 1);
}

#[test]
fn a_replay_is_known_even_if_the_route_would_now_deny_it_or_has_no_room() {
    let site = Site::new("");
    for more in [mirror(), mirror().replace("\"any\"", "\"listed\""), mirror() + "\nlimits.disk = \"1B\""] {
        site.configure(&route("ci", "github", &more));
        let _gateway = site.serve();
        assert_eq!(site.post_github("/ci", "push", "{}").status, 200);
    }
    assert_eq!(site.events().len(), 1);
}

#[test]
fn a_signed_id_is_the_replay_key_and_a_stale_time_is_told_apart() {
    let site =
        Site::new(&(route("std", "standard-webhooks", "") + &route("lax", "standard-webhooks", "tolerance = \"2h\"")));
    site.write("secret", "whsec_c2VjcmV0");
    let gateway = site.serve();
    let post = |path: &str, id: &str, age: i64| {
        let time = (unix_time() - age).to_string();
        let signed = format!("v1,{}", BASE64_STANDARD.encode(hmac("secret", format!("{id}.{time}.{{}}"))));
        site.post_raw(path, &[("svix-id", id), ("svix-timestamp", &time), ("svix-signature", &signed)], "{}").status
    };
    assert_eq!([post("/std", "a", 0), post("/std", "a", 5), post("/std", "b", 0)], [200; 3]);
    assert_eq!(site.events().len(), 2);
    assert_eq!([post("/std", "c", 3600), post("/lax", "c", 3600)], [401, 200]);
    gateway.wait_for_log("behind this machine's clock");
}

#[test]
fn the_same_generic_body_is_delivered_again_and_counted() {
    let site = Site::new(&route("hook", "generic", ""));
    let mut claude = site.session(&[]);
    let repeats = ["down", "down", "up", "down"].map(|body| {
        site.post("/hook", body).id();
        claude.push().meta.remove("repeat")
    });
    assert_eq!(repeats, [None, Some("2".into()), None, Some("3".into())]);
}

#[test]
fn a_stranger_stops_before_the_sandbox_and_uses_up_no_replay_key() {
    let site = Site::new(&route("ci", "github", &mirror().replace("\"any\"", "\"listed\"")));
    let _gateway = site.serve();
    let body = r#"{"sender":{"id":9007199254740993123}}"#;
    for body in [body, r#"{"sender":null}"#, "not JSON"] {
        let denied = site.event(&site.post_github("/ci", "push", body).id());
        assert_eq!((&denied["state"], &denied["fuel"]), (&json!("denied"), &Value::Null));
    }
    site.run(&["senders", "add", "ci", "9007199254740993123"]).unwrap();
    let delivered = site.event(&site.post_github("/ci", "push", body).id());
    assert_eq!((&delivered["state"], &delivered["meta"]["user_id"]), (&json!("queued"), &json!("9007199254740993123")));
}

#[test]
fn the_hosts_reading_of_the_sender_wins_over_the_handlers() {
    let claims = "allow = [\"1\"]\nsettings = { mode = \"script\", events = [{ content = \"x\", sender = \"1\" }], decision = \"if-listed\" }";
    let site = Site::new(&route("ci", "github", &(hostile() + claims)));
    let _gateway = site.serve();
    for (body, state) in [(r#"{"sender":{"id":2}}"#, "denied"), ("{}", "denied"), (r#"{"sender":{"id":1}}"#, "queued")]
    {
        assert_eq!(site.event(&site.post_github("/ci", "push", body).id())["state"], state, "{body}");
    }
}

#[test]
fn handshakes_are_answered_and_reach_no_one() {
    let site = Site::new("");
    site.configure(&(route("slack", "slack", "") + &discord_route(&site, "")));
    let _gateway = site.serve();
    let challenge = r#"{"type":"url_verification","challenge":"a\"b{/type}"}"#;
    assert_eq!(
        post_slack(&site, "application/json", challenge, unix_time()).json(),
        json!({ "challenge": "a\"b{/type}" })
    );
    assert_eq!(site.post_raw("/slack", &[], challenge).status, 401);
    assert_eq!(site.post_raw("/slack", &[("content-type", FORM)], "ssl_check=1&token=x").status, 200);

    let pong = post_discord(&site, r#"{"type":1}"#);
    assert_eq!(
        (pong.json(), pong.headers["content-type"].to_str().unwrap()),
        (json!({ "type": 1 }), "application/json")
    );
    let forged = [("x-signature-ed25519", &*"0".repeat(128)), ("x-signature-timestamp", &unix_time().to_string())];
    assert_eq!(site.post_raw("/discord", &forged, r#"{"type":1}"#).status, 401);
    assert!(site.events().is_empty());
}

#[test]
fn a_form_gives_the_same_event_as_json() {
    let site = Site::new(&route("ci", "github", ""));
    let mut claude = site.session(&[]);
    let json = std::fs::read_to_string(repository().join("examples/failed-run.json")).unwrap();
    let bodies = [
        (json.clone(), "application/json; charset=utf-8"),
        (form([("payload", &*json)]), FORM),
        (form([("payload", &*json)]) + "\n", "Application/X-WWW-Form-Urlencoded; charset=UTF-8"),
        (format!("\u{feff}{}", json.replace('\n', "\r\n")), FORM),
    ];
    for (body, content_type) in bodies {
        let headers = [
            ("X-Hub-Signature-256", &*format!("sha256={}", signature(&body))),
            ("X-GITHUB-EVENT", "workflow_run"),
            ("content-type", content_type),
        ];
        site.post_raw("/ci", &headers, &body).id();
        let push = claude.push();
        assert_has(&push.content, "failure on main");
        assert_eq!((&push["user_id"], &push["repo"]), ("1", "example/shop"));
    }
}

#[test]
fn no_credential_reaches_a_handler() {
    let site = Site::new(&(route("slack", "slack", &mirror()) + &route("lab", "gitlab", &mirror())));
    let mut claude = site.session(&["--route", "slack,lab"]);
    let nested = r#"{"token" : "hidden\"\\", "text":"say \"token\":\"kept\"", "view":[{"response_url":"hidden"}], "user":{"token":null}}"#;
    for body in [form([("payload", nested)]), form([("token", "hidden"), ("text", "kept"), ("response_url", "hidden")])]
    {
        post_slack(&site, FORM, &body, unix_time()).id();
    }
    site.post_raw(
        "/lab",
        &[("x-gitlab-token", SECRET), ("cookie", "hidden"), ("authorization", "hidden"), ("x-note", "kept")],
        "{}",
    )
    .id();
    for _ in 0..3 {
        let seen = claude.push().content;
        assert_has(&seen, "kept");
        assert!(!["hidden", SECRET, "x-slack-signature"].iter().any(|secret| seen.contains(secret)), "{seen}");
    }
}

#[test]
fn an_operator_writes_a_provider_in_the_same_format() {
    let site = Site::new(&route("shop", "shopify", ""));
    let shopify = std::fs::read_to_string(repository().join("examples/providers/shopify.toml")).unwrap();
    site.write("providers/shopify.toml", shopify.replace("{base64}", "{b64}"));
    assert_has(&site.run(&["serve"]).unwrap_err(), "shopify.toml:7: ");
    site.write("providers/shopify.toml", shopify);
    let mut claude = site.session(&[]);
    site.post_raw("/shop", &[("x-shopify-hmac-sha256", &BASE64_STANDARD.encode(hmac(SECRET, "an order")))], "an order")
        .id();
    assert_eq!(claude.push().content, "an order");
}
