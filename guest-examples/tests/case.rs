//! Fixtures, and the checks that every handler's fixtures go through.

use serde_json::{Value, json};
use sluice_guest::testing::{self, Report};
use sluice_guest::{Handler, Request};

pub const EVERYTHING: &str = r#"{"events":["*"]}"#;
/// Fixtures put this word in all that a stranger wrote.
const POISON: &str = "poison";

pub struct Case {
    name: &'static str,
    /// The value of the header that names the event, where the platform has one.
    event: &'static str,
    body: Value,
}

pub fn case(name: &'static str, event: &'static str, body: Value) -> Case {
    Case { name, event, body }
}

/// `base` with `changes` laid over it, object by object.
pub fn with(mut base: Value, changes: Value) -> Value {
    match changes {
        Value::Object(changes) if base.is_object() => {
            for (key, change) in changes {
                base[&key] = with(base[&key].take(), change);
            }
            base
        }
        other => other,
    }
}

/// A request on a route that lists the senders 7 and U7.
pub fn request(event: &str, body: String) -> Request {
    let request = Request::post(body)
        .with_extra("sluice.listed", "7,U7")
        .with_extra("sluice.bot_id", "900")
        .with_extra("sluice.bot_name", "desk_bot");
    match event {
        "" => request,
        _ => request.with_header("x-github-event", event).with_header("sentry-hook-resource", event),
    }
}

pub fn run<H: Handler>(event: &str, body: &Value, settings: &str) -> Report {
    testing::run::<H>(request(event, body.to_string()), settings).unwrap()
}

/// What each case gives by default and, where that differs, with every event chosen. On the way
/// it checks that no stranger's word gets through, and that no sloppy variant fails.
pub fn transcript<H: Handler>(cases: &[Case]) -> String {
    let mut text = String::new();
    for case in cases {
        let [default, all] = ["{}", EVERYTHING].map(|settings| run::<H>(case.event, &case.body, settings).to_string());
        text += &format!("== {}\n{default}", case.name);
        if all != default {
            text += &format!("-- with *\n{all}");
        }
        text.push('\n');
        assert!(!text.to_lowercase().contains(POISON), "{}:\n{all}", case.name);
        survives_sloppiness::<H>(case.event, &case.body, EVERYTHING);
    }
    text
}

/// Replaces each value in turn with one of every other type.
pub fn survives_sloppiness<H: Handler>(event: &str, body: &Value, settings: &str) {
    let mut places = Vec::new();
    pointers(body, String::new(), &mut places);
    for place in places {
        let mut marked = body.clone();
        *marked.pointer_mut(&place).unwrap() = json!("<here>");
        let marked = marked.to_string();
        for odd in ["null", "{}", "[null]", "true", r#""""#, "92233720368547758070", r#""é\ud83d""#] {
            let body = marked.replace("\"<here>\"", odd);
            let result = testing::run::<H>(request(event, body), settings);
            assert!(result.is_ok(), "{odd} at {place}: {result:?}");
        }
    }
}

fn pointers(value: &Value, here: String, found: &mut Vec<String>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        pointers(member, format!("{here}/{key}"), found);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{here}/{index}"), found);
    }
    found.push(here);
}

/// The bytes of content and meta in the events that are delivered.
pub fn size(report: &Report) -> usize {
    let sizes = report.delivered().into_iter().map(|judged| {
        let meta = judged.event.meta.iter();
        // Each attribute is written as ` name="value"`.
        judged.event.content.len() + meta.map(|(name, value)| name.len() + value.len() + 4).sum::<usize>()
    });
    sizes.sum()
}
