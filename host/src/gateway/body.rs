//! From a body's bytes to the text that a handler gets.

use crate::provider::{Provider, QuotedKey};
use encoding_rs::{Encoding, UTF_8};
use std::borrow::Cow;

/// `None` if the bytes are not valid in their charset.
pub fn decode<'a>(provider: &Provider, content_type: Option<&str>, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    let media = content_type.and_then(|text| text.parse::<mime::Mime>().ok());
    let charset =
        media.as_ref().and_then(|media| Encoding::for_label(media.get_param(mime::CHARSET)?.as_str().as_bytes()));
    let (text, _, malformed) = charset.unwrap_or(UTF_8).decode(bytes);
    // `curl -d` labels JSON as a form too.
    let is_form = media.is_some_and(|media| media.essence_str() == "application/x-www-form-urlencoded")
        && !text.trim_start().starts_with('{');
    match &provider.form {
        _ if malformed => None,
        Some(field) if is_form => Some(form_as_json(field, &text).into()),
        _ => Some(text),
    }
}

fn form_as_json(field: &str, form: &str) -> String {
    let fields = form_urlencoded::parse(form.trim_end_matches(['\r', '\n']).as_bytes());
    match fields.clone().find(|(name, _)| name == field) {
        Some((_, json)) => json.into_owned(),
        None => fields.collect::<serde_json::Value>().to_string(),
    }
}

/// Blanks the text under each of `keys`, at any depth. A quote inside a JSON string is always
/// escaped, so a search finds keys and nothing else.
pub fn redact<'a>(json: &'a str, keys: &[QuotedKey]) -> Cow<'a, str> {
    let mut json = Cow::Borrowed(json);
    for QuotedKey(key) in keys {
        let mut kept = String::new();
        let mut copied = 0;
        for at in key.find_iter(json.as_bytes()) {
            let value = json[at + key.needle().len()..]
                .trim_start()
                .strip_prefix(':')
                .and_then(|rest| rest.trim_start().strip_prefix('"'));
            if let Some(value) = value.filter(|_| at >= copied) {
                let start = json.len() - value.len();
                kept.push_str(&json[copied..start]);
                copied = start + string_length(value);
            }
        }
        if copied > 0 {
            json = (kept + &json[copied..]).into();
        }
    }
    json
}

/// The bytes before the closing quote.
fn string_length(rest: &str) -> usize {
    let mut escaped = false;
    let end = rest.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    end.unwrap_or(rest.len())
}
