//! A handler that does as it is told, however badly. The black-box tests load it as `hostile.wasm`.
//!
//! Its orders are a JSON object with a `mode`: the route's settings if they have one, or else the
//! request's body. A body that is not a JSON object is the name of a mode.
//!
//! | Key | Meaning |
//! |---|---|
//! | `mode` | `script` returns `events`; `mirror` returns the request as JSON; `ignore` and `error` give those outcomes; `greed.rs` and `escape.rs` have the rest |
//! | `decision` | `allow` (the default), `if-listed` or `deny` |
//! | `target` | `{"kind": "..", "params": [["k", "v"]]}`; without it events are one-way |
//! | `authorize`, `reply_target` | orders to carry out inside that function |

mod escape;
mod greed;

use std::sync::OnceLock;

use exports::sluice::channel::handler::{Body, Decision, Event, Guest, Outcome, Request, Sender, Target};
use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../../wit", world: "channel-handler" });

struct Hostile;
export!(Hostile);

/// Only `transform-event` sees the body, and the other two functions need its orders.
static ORDERS: OnceLock<Value> = OnceLock::new();

impl Guest for Hostile {
    fn transform_event(request: Request, settings: String) -> Result<Outcome, String> {
        std::panic::set_hook(Box::new(|panic| escape::eprint(&panic.to_string())));
        let orders = ORDERS.get_or_init(|| orders(&request, &settings));
        let events = match mode(orders) {
            "script" => items(&orders["events"]).map(scripted).collect(),
            "mirror" => vec![event(mirror(request))],
            "ignore" => return Ok(Outcome::Ignored("told to ignore".into())),
            "swarm" => vec![event("bee".into()); number(orders, "count").unwrap_or(1_000_000)],
            _ => vec![event(misbehave(orders)?)],
        };
        Ok(Outcome::Events(events))
    }

    fn authorize(_: Event, _: String) -> Result<Decision, String> {
        match carry_out("authorize")?["decision"].as_str() {
            None | Some("allow") => Ok(Decision::Allow),
            Some("if-listed") => Ok(Decision::IfListed),
            Some("deny") => Ok(Decision::Deny("told to deny".into())),
            Some(other) => Err(format!("unknown decision {other}")),
        }
    }

    fn reply_target(_: Event, _: String) -> Result<Option<Target>, String> {
        let target = &carry_out("reply_target")?["target"];
        Ok(text(target, "kind").map(|kind| Target { kind, params: fields(&target["params"]) }))
    }
}

fn orders(request: &Request, settings: &str) -> Value {
    let settings: Value = serde_json::from_str(settings).unwrap_or_default();
    match &request.body {
        Body::Text(body) if settings["mode"].is_null() => {
            serde_json::from_str(body).ok().filter(Value::is_object).unwrap_or_else(|| json!({ "mode": body.trim() }))
        }
        _ => settings,
    }
}

/// Carries out the orders for one function, if there are any, and returns all the orders.
fn carry_out(function: &str) -> Result<&'static Value, String> {
    let orders = ORDERS.get().ok_or("this instance has not seen transform-event")?;
    if let Some(nested) = orders.get(function) {
        misbehave(nested)?;
    }
    Ok(orders)
}

/// Returns an account of what happened, if the host lets it end.
fn misbehave(orders: &Value) -> Result<String, String> {
    let size = |key| number(orders, key);
    Ok(match mode(orders) {
        "ok" => "ok".into(),
        "error" => return Err("told to fail".into()),
        "panic" => panic!("told to panic"),
        "spin" => greed::spin(size("turns")),
        "chase" => greed::chase(),
        "recurse" => greed::recurse(size("depth").unwrap_or(usize::MAX)).to_string(),
        "allocate" => greed::allocate(size("mib")),
        "huge" => "x".repeat(size("bytes").unwrap_or(100 << 20)),
        "print" => greed::print(size("lines")),
        "random" => greed::random(size("bytes").unwrap_or(4096), size("turns")),
        "handles" => greed::handles(),
        "sleep" => escape::sleep(size("millis")),
        "sleep-until" => escape::sleep_until(),
        "exit" => escape::exit(),
        "file" => escape::file(&text(orders, "path").ok_or("no path")?),
        "socket" => escape::socket(port(orders)?),
        "http" => escape::http(port(orders)?),
        "environment" => escape::environment(),
        "stdout" => escape::stdout(&text(orders, "text").ok_or("no text")?),
        "remember" => escape::remember(),
        "clock" => escape::clock(),
        other => return Err(format!("unknown mode {other:.40}")),
    })
}

fn mirror(request: Request) -> String {
    let body = match request.body {
        Body::Text(text) => json!(text),
        Body::Binary(bytes) => json!(bytes),
    };
    json!({
        "method": request.method,
        "path": request.path,
        "query": request.query,
        "headers": request.headers,
        "body": body,
        "extra": request.extra,
    })
    .to_string()
}

fn scripted(script: &Value) -> Event {
    Event {
        meta: fields(&script["meta"]),
        sender: text(script, "sender").map(|id| Sender { id, name: text(script, "sender_name") }),
        message_id: text(script, "message_id"),
        dedupe_key: text(script, "dedupe_key"),
        topic: text(script, "topic"),
        extra: fields(&script["extra"]),
        ..event(text(script, "content").unwrap_or_default())
    }
}

fn event(content: String) -> Event {
    Event {
        content,
        meta: Vec::new(),
        sender: None,
        message_id: None,
        dedupe_key: None,
        topic: None,
        extra: Vec::new(),
    }
}

fn mode(orders: &Value) -> &str {
    orders["mode"].as_str().unwrap_or_default()
}

fn text(object: &Value, key: &str) -> Option<String> {
    object[key].as_str().map(str::to_owned)
}

fn number(object: &Value, key: &str) -> Option<usize> {
    object[key].as_u64()?.try_into().ok()
}

fn port(orders: &Value) -> Result<u16, &'static str> {
    number(orders, "port").and_then(|port| port.try_into().ok()).ok_or("no port")
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn fields(pairs: &Value) -> Vec<(String, String)> {
    items(pairs).filter_map(|pair| Some((pair[0].as_str()?.into(), pair[1].as_str()?.into()))).collect()
}
