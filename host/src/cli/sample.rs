//! A request made by hand, for `send` and `handler test`.

use super::args::Headers;
use crate::home;
use crate::json::Document;
use anyhow::{Context, Result};
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use std::io::Read;
use std::path::Path;

pub struct Sample {
    pub body: Vec<u8>,
    pub headers: HeaderMap,
}

impl Sample {
    /// With no file, or `-`, the body is standard input.
    pub fn read(file: Option<&Path>, given: &Headers) -> Result<Self> {
        let mut body = Vec::new();
        let mut beside = String::new();
        let file = file.filter(|file| *file != Path::new("-"));
        match file {
            None => drop(std::io::stdin().read_to_end(&mut body)?),
            Some(file) => {
                body = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
                let headers = file.with_added_extension("headers");
                beside = if headers.exists() { home::read_text(&headers)? } else { beside };
            }
        }
        let is_json = file.and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case("json"))
            || Document::parse(&encoding_rs::UTF_8.decode(&body).0)
                .is_ok_and(|json| json.root().is_object() || json.root().is_array());
        let mut headers = HeaderMap::new();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static(if is_json { "application/json" } else { "text/plain" }),
        );
        for line in
            given.headers.iter().map(String::as_str).chain(beside.lines()).filter(|line| !line.trim().is_empty())
        {
            let parse = |(name, value): (&str, &str)| {
                Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value.trim()).ok()?))
            };
            let (name, value) = line
                .split_once(':')
                .and_then(parse)
                .with_context(|| format!("`{line}` is not a header: write NAME: VALUE"))?;
            headers.insert(name, value);
        }
        Ok(Self { body, headers })
    }
}
