//! What a handler is told of a request, beside its body.

use crate::Fields;
use crate::fields::Packed;
use crate::provider::Provider;
use aho_corasick::AhoCorasick;
use axum::http::{HeaderMap, Method, Uri};
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// A header whose name holds one of these may carry a credential, ours or a proxy's.
static CREDENTIAL_WORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let words = ["auth", "cookie", "signature", "token", "secret", "password", "hmac", "jwt", "api-key", "apikey"];
    AhoCorasick::new(words).expect("ten words are within its limits")
});

/// A request's head, with no credential in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub method: String,
    pub path: String,
    pub query: Fields,
    pub headers: Packed,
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
            signs || CREDENTIAL_WORDS.is_match(name) && !name.ends_with("-timestamp")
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
