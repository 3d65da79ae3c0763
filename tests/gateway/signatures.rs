//! The gate itself, with a pinned clock: published vectors, and properties of its header parser.

use crate::support::*;
use base64::prelude::*;
use reqwest::header::{HeaderMap, HeaderName};
use sluice_host::gateway::{Gate, Head, Rejection};
use sluice_host::provider::{Algorithm, Provider};

const NOW: i64 = 1_700_000_000_000;

/// A bundled provider, or one written as an operator would.
fn provider(name: &str) -> Provider {
    let own = || {
        Provider::parse(
            name,
            &std::fs::read_to_string(repository().join(format!("examples/providers/{name}.toml"))).unwrap(),
        )
    };
    Provider::bundled(name).unwrap_or_else(|| own().unwrap())
}

fn check(gate: &Gate, headers: &HeaderMap, body: &[u8], now: i64) -> Result<(), Rejection> {
    let blocks: Vec<_> = body.chunks(7).map(bytes::Bytes::copy_from_slice).collect();
    gate.check(Head::default(), headers, &blocks, now).map(drop)
}

#[test]
fn published_vectors_give_their_verdicts() {
    let Some(corpus) = super::corpus::folder() else { return };
    let file: serde_json::Value = serde_json::from_slice(&std::fs::read(corpus.join("vectors.json")).unwrap()).unwrap();
    let mut checked = 0;
    for vector in file["vectors"].as_array().unwrap() {
        let text = |key: &str| vector[key].as_str().unwrap();
        let (name, scheme) = match (text("id"), text("scheme")) {
            (_, "twilio") | ("gitea-form", _) => continue,
            ("gitlab-signing-token" | "gitlab-token", _) => ("gitlab", None),
            ("telegram-token", _) => ("telegram", None),
            ("buildkite-token", _) => ("buildkite", Some("token")),
            ("grafana-timestamp", _) => ("grafana", Some("timestamped")),
            (_, scheme @ ("bearer" | "basic")) => ("alertmanager", Some(scheme)),
            (_, "standard") => ("standard-webhooks", None),
            (_, name) => (name, None),
        };
        let gate = Gate::new(&provider(name), scheme, text("key")).unwrap();
        let headers = vector["headers"].as_object().unwrap().iter();
        let headers = headers
            .map(|(name, value)| (HeaderName::try_from(name).unwrap(), value.as_str().unwrap().parse().unwrap()))
            .collect();
        let verdict = check(
            &gate,
            &headers,
            &BASE64_STANDARD.decode(text("body_b64")).unwrap(),
            vector["now"].as_i64().unwrap_or(0) * 1000,
        );
        assert_eq!(verdict.is_ok(), text("expect") == "accept", "{}: {verdict:?}", text("id"));
        checked += 1;
    }
    assert!(checked >= 45, "only {checked} vectors");
}

/// Every bundled scheme that has a shared secret, with a request that it has signed.
fn signed_requests() -> impl Iterator<Item = (sluice_host::provider::Signature, Gate, HeaderMap, Vec<u8>)> {
    Provider::bundled_names().into_iter().map(provider).flat_map(|provider| {
        let shared = provider.signature.iter().filter(|signature| signature.scheme != Algorithm::Ed25519);
        let requests = shared.map(|signature| {
            let gate = Gate::new(&provider, signature.name.as_deref(), "c2VjcmV0").unwrap();
            let mut body = br#"{"text":"hello"}"#.to_vec();
            let headers = gate.sign(&mut body, NOW).unwrap();
            (signature.clone(), gate, headers, body)
        });
        requests.collect::<Vec<_>>()
    })
}

#[test]
fn a_changed_byte_is_refused_and_time_windows_hold_both_ways() {
    for (signature, gate, headers, body) in signed_requests() {
        assert_eq!(check(&gate, &headers, &body, NOW), Ok(()), "{signature:?}");
        for at in (0..body.len()).filter(|_| signature.scheme != Algorithm::Token) {
            let mut changed = body.clone();
            changed[at] ^= 1;
            assert_eq!(check(&gate, &headers, &changed, NOW), Err(Rejection::Mismatch));
        }
        for (window, way) in
            signature.timestamp.iter().flat_map(|time| [1, -1].map(|way| (time.tolerance.0.as_secs() as i64, way)))
        {
            assert_eq!(check(&gate, &headers, &body, NOW + way * window * 1000), Ok(()));
            assert_eq!(
                check(&gate, &headers, &body, NOW + way * (window + 1) * 1000),
                Err(Rejection::Stale(-way * (window + 1)))
            );
        }
    }
}

#[test]
fn no_mangled_header_passes_and_no_other_entry_hides_a_good_one() {
    let noise =
        ["", "=", ",", " ", "v1=", "v1,", "v0=00", "v1a,AAAA", "sha256=", "é", "Bearer ", "signature=zz", "\t", "ff"];
    let mut random = fastrand::Rng::with_seed(4);
    for (signature, gate, mut headers, body) in signed_requests() {
        let name = HeaderName::try_from(&signature.header[0]).unwrap();
        let good = headers[&name].to_str().unwrap().to_owned();
        let mut passes = |value: String| {
            headers.insert(&name, reqwest::header::HeaderValue::from_bytes(value.as_bytes()).unwrap());
            check(&gate, &headers, &body, NOW).is_ok()
        };
        for _ in 0..200 {
            let mut junk = || (0..random.usize(..6)).map(|_| random.choice(noise).unwrap()).collect::<String>();
            let (before, after) = (junk(), junk());
            if let Some(separator) = &signature.separator {
                assert!(passes([&*before, &good, &after].join(separator)), "{before:?} {good:?} {after:?}");
            }
            // The last characters of base64 can be padding alone.
            let cut = &good[..random.usize(..good.len() - 2)];
            assert!(
                !passes(format!("{before}{cut}")) && !passes(before.clone() + &after),
                "{before:?} {cut:?} {after:?}"
            );
        }
    }
}
