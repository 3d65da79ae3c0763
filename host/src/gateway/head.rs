//! What a handler is told of a request, beside its body.

use crate::Fields;
use crate::provider::Provider;
use axum::http::{HeaderMap, Method, Uri};
use serde::{Deserialize, Serialize};

/// A header whose name holds one of these may carry a credential, ours or a proxy's.
const CREDENTIAL_WORDS: [&str; 10] =
    ["auth", "cookie", "signature", "token", "secret", "password", "hmac", "jwt", "api-key", "apikey"];

/// A request's head, with no credential in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub method: String,
    pub path: String,
    pub query: Fields,
    pub headers: Headers,
    /// The delivery's id, where the signature covers one.
    pub signed_id: Option<String>,
}

impl Head {
    pub fn new(provider: &Provider, method: &Method, uri: &Uri, headers: &HeaderMap) -> Self {
        let is_credential = |name: &str| {
            let signs = provider
                .signature
                .iter()
                .flat_map(|signature| signature.header.iter())
                .any(|own| own.eq_ignore_ascii_case(name));
            // For so short a text, this is several times quicker than a search for each word.
            let has_word = |at| CREDENTIAL_WORDS.iter().any(|word| name.as_bytes()[at..].starts_with(word.as_bytes()));
            signs || (0..name.len()).any(has_word) && !name.ends_with("-timestamp")
        };
        let kept = headers.iter().filter(|(name, _)| !is_credential(name.as_str()));
        Self {
            method: method.as_str().into(),
            path: uri.path().into(),
            query: form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            headers: kept.map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect(),
            signed_id: None,
        }
    }
}

/// Names and values in one piece, since another core reads them. The store holds them as [`Fields`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Fields")]
pub struct Headers {
    text: String,
    /// Where each name starts, where its value does, and where that ends.
    bounds: Vec<[usize; 3]>,
}

impl Headers {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bounds.iter().map(|&[name, value, end]| (&self.text[name..value], &self.text[value..end]))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        let (mut text, mut bounds) = (String::with_capacity(512), Vec::with_capacity(16));
        for (name, value) in fields {
            let start = text.len();
            text.extend([name.as_ref(), value.as_ref()]);
            bounds.push([start, start + name.as_ref().len(), text.len()]);
        }
        Self { text, bounds }
    }
}

impl From<Fields> for Headers {
    fn from(fields: Fields) -> Self {
        fields.into_iter().collect()
    }
}

impl Serialize for Headers {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_head_has_the_form_of_store_version_1() {
        let stored = r#"{"method":"POST","path":"/ci","query":[["a","1"]],"headers":[["x-a","é"],["x-b",""],["x-a","2"]],"signed_id":null}"#;
        let head: Head = serde_json::from_str(stored).unwrap();
        assert_eq!(
            [head.headers.get("x-a"), head.headers.get("x-b"), head.headers.get("x")],
            [Some("é"), Some(""), None]
        );
        assert_eq!(serde_json::to_string(&head).unwrap(), stored);
    }
}
