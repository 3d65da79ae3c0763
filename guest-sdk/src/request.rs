//! Reading a request, and building one in a test.

use crate::{Body, Document, Request, Result, field};

impl Request {
    /// The body as text. It is an error if the bytes are not valid in their charset.
    pub fn text(&self) -> Result<&str> {
        match &self.body {
            Body::Text(text) => Ok(text),
            Body::Binary(_) => Err("the body is not text".into()),
        }
    }

    /// The body as JSON, read lazily. A byte order mark is passed over.
    pub fn json(&self) -> Result<Document<'_>> {
        let text = self.text()?;
        Document::parse(text.strip_prefix('\u{feff}').unwrap_or(text))
            .map_err(|error| format!("the body is {error}").into())
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let (_, value) = headers.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The first query parameter of this name.
    pub fn query(&self, name: &str) -> Option<&str> {
        field(&self.query, name)
    }

    /// Something that the host adds, such as `sluice.bot_name`.
    pub fn extra(&self, name: &str) -> Option<&str> {
        field(&self.extra, name)
    }

    /// Whether this sender id is on the route's allowlist.
    pub fn is_listed(&self, id: &str) -> bool {
        let listed = self.extra("sluice.listed").unwrap_or_default();
        !id.is_empty() && listed.split(',').any(|listed| listed == id)
    }

    /// A `POST /` with this body, for tests.
    pub fn post(body: impl Into<String>) -> Self {
        Self {
            method: "POST".into(),
            path: "/".into(),
            query: Vec::new(),
            headers: Vec::new(),
            body: Body::Text(body.into()),
            extra: Vec::new(),
        }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    pub fn with_extra(mut self, name: &str, value: &str) -> Self {
        self.extra.push((name.into(), value.into()));
        self
    }
}
