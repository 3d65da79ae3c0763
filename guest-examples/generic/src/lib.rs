//! Delivers any body as it was sent. Settings can pick content and meta out of JSON instead.

mod settings;
mod template;

use base64::prelude::{BASE64_STANDARD, Engine};
use sluice_guest::{Body, Event, Handler, Json, Outcome, Request, Result, Target, Text};
use support::clip;

use settings::{Pointers, Settings};

/// Base64 adds a third, and output may be only 1 MiB larger than the body. The rest is for meta.
const BINARY_LIMIT: usize = 3 * (1024 - 32) * 1024;
const META_LIMIT: usize = 500;

pub struct Generic;

impl Handler for Generic {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = settings.reads_json().then(|| request.json().ok()).flatten().unwrap_or_default();
        let json = document.root();

        let mut event = describe(&request, json, settings);
        if let Some(reason) = settings.refuses(event.get_meta("event"))? {
            return Ok(Outcome::Ignored(reason));
        }
        let filled = settings.template.as_ref().and_then(|text| text.fill(json));
        let picked = filled.or_else(|| template::render(settings.content.find(json)?));
        drop(document);

        event.content = match (picked, request.body) {
            (Some(text), _) | (None, Body::Text(text)) => text,
            (None, Body::Binary(bytes)) => {
                event = event.meta("encoding", "base64");
                encode(&bytes)?
            }
        };
        Ok(event.into())
    }
}

sluice_guest::export!(Generic);

/// The event, but for its content.
fn describe(request: &Request, json: Json, settings: &Settings) -> Event {
    let mut event = Event::new("");
    for (name, pointers) in &settings.meta {
        let value = pointers.find(json).and_then(template::render);
        event = event.meta(name, value.map(|value| clip(value, META_LIMIT)));
    }
    for (name, value) in [("path", &request.path), ("method", &request.method)] {
        if !settings.meta.contains_key(name) {
            event = event.meta(name, value);
        }
    }
    let text = |pointers: &Pointers| pointers.find(json).into_text();
    let target = || Target::new("http").param("conversation", text(&settings.conversation));
    event
        .sender(text(&settings.sender), "")
        .topic(text(&settings.topic))
        .dedupe_key(text(&settings.dedupe))
        .reply_to(settings.reply.unwrap_or(true).then(target))
}

fn encode(bytes: &[u8]) -> Result<String> {
    if bytes.len() > BINARY_LIMIT {
        let size = bytes.len();
        let problem = format!(
            "the body is {size} bytes of binary data, and at most {BINARY_LIMIT} can be delivered \
             as base64; if it is text, name its charset in Content-Type"
        );
        return Err(problem.into());
    }
    Ok(BASE64_STANDARD.encode(bytes))
}
