//! The signature gate. It works on the bytes as sent, and only it can make an [`Authenticated`].

use super::Head;
use crate::Fields;
use crate::clock::Millis;
use crate::config::RouteConfig;
use crate::json::Document;
use crate::provider::{Algorithm, Part, Provider, Signature};
use anyhow::{Context, Result, bail};
use axum::http::{HeaderMap, HeaderName};
use bytes::Bytes;
use ed25519_dalek::VerifyingKey;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};
use std::time::Duration;
use subtle::ConstantTimeEq;

/// Each claim costs a public-key scheme one pass over the body.
const MAX_PUBLIC_KEY_CLAIMS: usize = 8;

/// A request that is known to come from its route's platform.
pub struct Authenticated {
    head: Head,
    body: Bytes,
}

impl Authenticated {
    /// For the requests that carry no signature to check: one that we fetched from the platform,
    /// one that passed the gate before and was kept, and the operator's own sample.
    pub(crate) fn vouched_for(head: Head, body: Bytes) -> Self {
        Self { head, body }
    }

    pub fn into_parts(self) -> (Head, Bytes) {
        (self.head, self.body)
    }
}

/// Never holds the expected value.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("the {0} header is missing")]
    Missing(String),
    #[error("the {0} header holds no signature of the expected form")]
    Malformed(String),
    #[error("the signature does not match: the secrets differ, or the body was changed on its way")]
    Mismatch,
    #[error("the signature matches, but the request has no readable time")]
    NoTime,
    #[error("the signature matches, but its time is {} s {} this machine's clock", .0.abs(), if *.0 < 0 { "behind" } else { "ahead of" })]
    Stale(i64),
}

pub struct Gate {
    /// One for each secret. With none, the gate stands open (`--no-auth`).
    verifiers: Vec<Verifier>,
}

struct Verifier {
    signature: Signature,
    key: Key,
    tolerance: Duration,
}

enum Key {
    Sha1(Hmac<sha1::Sha1>),
    Sha256(Hmac<Sha256>),
    Sha512(Hmac<Sha512>),
    Public(VerifyingKey),
    Token(secrecy::SecretSlice<u8>),
}

/// What a request's headers say.
#[derive(Default)]
struct Claims<'a> {
    signatures: Vec<Vec<u8>>,
    id: Option<&'a str>,
    time: Option<&'a str>,
}

impl Gate {
    pub(crate) fn open() -> Self {
        Self { verifiers: Vec::new() }
    }

    pub(crate) fn for_route(route: &RouteConfig) -> Result<Self> {
        let verifiers = route.secrets.iter().map(|secret| {
            let verifier = Verifier::new(
                &route.provider,
                route.scheme.as_deref(),
                secret.read()?.expose(),
                route.tolerance.map(|span| span.0),
            );
            verifier.map_err(|error| {
                secret.place.fault(format!("{}: {error}", secret.source), "copy it again from the platform")
            })
        });
        let gate = Self { verifiers: verifiers.collect::<Result<_>>()? };
        anyhow::ensure!(!gate.verifiers.is_empty(), "route `{}` polls, and has no secret", route.name);
        Ok(gate)
    }

    pub fn new(provider: &Provider, scheme: Option<&str>, secret: &str) -> Result<Self> {
        Ok(Self { verifiers: vec![Verifier::new(provider, scheme, secret, None)?] })
    }

    /// Refuses what can be refused before a large body is read.
    pub fn precheck(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        self.first_to_pass(|verifier| {
            let claims = verifier.claims(headers)?;
            if matches!(verifier.key, Key::Token(_)) { verifier.verify(&claims, &[]) } else { Ok(()) }
        })
        .map(drop)
    }

    /// The body comes in blocks, and is joined only once it has passed.
    pub fn check(
        &self,
        mut head: Head,
        headers: &HeaderMap,
        body: &[Bytes],
        now: Millis,
    ) -> Result<Authenticated, Rejection> {
        let passed = self.first_to_pass(|verifier| {
            let claims = verifier.claims(headers)?;
            verifier.verify(&claims, body).map(|()| (verifier, claims))
        })?;
        let body = if let [only] = body { only.clone() } else { body.concat().into() };
        if let Some((verifier, claims)) = passed {
            verifier.check_time(&claims, &body, now)?;
            head.signed_id = claims.id.map(Into::into);
        }
        Ok(Authenticated { head, body })
    }

    fn first_to_pass<'a, T>(
        &'a self,
        test: impl Fn(&'a Verifier) -> Result<T, Rejection>,
    ) -> Result<Option<T>, Rejection> {
        let mut outcome = Ok(None);
        for verifier in &self.verifiers {
            match test(verifier) {
                Ok(passed) => return Ok(Some(passed)),
                Err(_) if matches!(outcome, Err(Rejection::Mismatch)) => {}
                Err(rejection) => outcome = Err(rejection),
            }
        }
        outcome
    }

    /// The headers with which the platform would send this body, under the first secret. A time
    /// that stands in the body is set to `now`.
    pub fn sign(&self, body: &mut Vec<u8>, now: Millis) -> Result<HeaderMap> {
        let Verifier { signature, key, .. } = self.verifiers.first().context("the route has no secret")?;
        let id = format!("msg_{}", crate::secret::random_hex::<12>());
        let time = if signature.timestamp.as_ref().is_some_and(|time| time.milliseconds) { now } else { now / 1000 };
        let mut headers: Fields = signature.id.first().map(|name| (name.clone(), id.clone())).into_iter().collect();
        let mut entries = Vec::new();
        if let Some(place) = &signature.timestamp {
            headers.extend(place.header.first().map(|name| (name.clone(), time.to_string())));
            entries.extend(place.field.as_ref().map(|field| format!("{field}{time}")));
            if let Some(pointer) = &place.pointer {
                let mut json = serde_json::from_slice(body)
                    .context("this provider signs a time inside the body, so the body must be JSON")?;
                pointer.set(&mut json, time.into())?;
                *body = serde_json::to_vec(&json)?;
            }
        }
        let (time, body) = (time.to_string(), [Bytes::copy_from_slice(body)]);
        let claims = Claims { id: Some(&id), time: Some(&time), ..Claims::default() };
        let Some(tag) = key.tag(&signed_bytes(signature, &claims, &body)) else {
            bail!("this route checks a public key, and only the platform has the private one");
        };
        let format = &signature.value[0];
        entries.push(format!("{}{}", format.prefix, format.encoding.encode(&tag)));
        headers.push((signature.header[0].clone(), entries.join(signature.separator.as_deref().unwrap_or_default())));
        headers.into_iter().map(|(name, value)| Ok((HeaderName::try_from(name)?, value.try_into()?))).collect()
    }
}

impl Verifier {
    /// The scheme is the route's, or the one whose key prefix the secret has, or the first. No
    /// request has a say in it.
    fn new(provider: &Provider, scheme: Option<&str>, secret: &str, tolerance: Option<Duration>) -> Result<Self> {
        let chosen = provider.signature.iter().find(|signature| match scheme {
            Some(name) => signature.name.as_deref() == Some(name),
            None => !signature.key.prefix.is_empty() && secret.starts_with(&signature.key.prefix),
        });
        let signature = chosen.unwrap_or(&provider.signature[0]).clone();
        let bytes = signature.key.encoding.decode(secret.strip_prefix(&signature.key.prefix).unwrap_or(secret));
        let expected = || {
            format!(
                "the secret is not {}{}",
                signature.key.prefix,
                format!("{{{:?}}}", signature.key.encoding).to_lowercase()
            )
        };
        let bytes = bytes.filter(|bytes| !bytes.is_empty()).with_context(expected)?;
        let key = match signature.scheme {
            Algorithm::HmacSha1 => Key::Sha1(Hmac::new_from_slice(&bytes)?),
            Algorithm::HmacSha256 => Key::Sha256(Hmac::new_from_slice(&bytes)?),
            Algorithm::HmacSha512 => Key::Sha512(Hmac::new_from_slice(&bytes)?),
            Algorithm::Ed25519 => {
                Key::Public(bytes[..].try_into().ok().context("the secret is not an Ed25519 public key")?)
            }
            Algorithm::Token => Key::Token(bytes.into()),
        };
        let tolerance = tolerance.or(signature.timestamp.as_ref().map(|time| time.tolerance.0)).unwrap_or_default();
        Ok(Self { signature, key, tolerance })
    }

    fn claims<'a>(&'a self, headers: &'a HeaderMap) -> Result<Claims<'a>, Rejection> {
        let signature = &self.signature;
        let values = |names: &'a [String]| {
            names
                .iter()
                .flat_map(|name| headers.get_all(name.as_str()))
                .filter_map(|value| str::from_utf8(value.as_bytes()).ok())
        };
        let required = |names: &'a [String]| match names.first() {
            Some(name) => values(names).next().map(Some).ok_or_else(|| Rejection::Missing(name.clone())),
            None => Ok(None),
        };
        required(&signature.header)?;
        let entries = || values(&signature.header).flat_map(|value| signature.entries(value));
        let malformed = || Rejection::Malformed(signature.header[0].clone());
        let signatures: Vec<_> =
            entries().filter_map(|entry| signature.claim(entry)).filter(|claim| !claim.is_empty()).collect();
        if signatures.is_empty() {
            return Err(malformed());
        }
        let time = match signature.timestamp.as_ref().map(|place| (&place.field, &place.header)) {
            Some((Some(field), _)) => {
                Some(entries().find_map(|entry| entry.strip_prefix(field)).ok_or_else(malformed)?)
            }
            Some((None, names)) => required(names)?,
            None => None,
        };
        Ok(Claims { signatures, id: required(&signature.id)?, time })
    }

    fn verify(&self, claims: &Claims, body: &[Bytes]) -> Result<(), Rejection> {
        let signed = signed_bytes(&self.signature, claims, body);
        let mut claimed = claims.signatures.iter();
        let matches = match (&self.key, self.key.tag(&signed)) {
            (Key::Public(key), _) => {
                let message = signed.concat();
                let mut signatures = claimed.filter_map(|claim| claim[..].try_into().ok()).take(MAX_PUBLIC_KEY_CLAIMS);
                signatures.any(|signature| key.verify_strict(&message, &signature).is_ok())
            }
            // Digests are compared, so that not even a token's length shows in the time taken.
            (Key::Token(_), Some(token)) => {
                claimed.any(|claim| Sha256::digest(claim)[..].ct_eq(&Sha256::digest(&token)).into())
            }
            (_, tag) => tag.is_some_and(|tag| claimed.any(|claim| claim.ct_eq(&tag).into())),
        };
        matches.then_some(()).ok_or(Rejection::Mismatch)
    }

    fn check_time(&self, claims: &Claims, body: &[u8], now: Millis) -> Result<(), Rejection> {
        let Some(place) = &self.signature.timestamp else { return Ok(()) };
        let time = match &place.pointer {
            Some(pointer) => Document::parse(&encoding_rs::UTF_8.decode(body).0)
                .ok()
                .and_then(|json| pointer.text(json.root())?.parse().ok()),
            None => claims.time.and_then(|time| time.parse::<i64>().ok()),
        };
        let time = time.ok_or(Rejection::NoTime)?;
        let ahead = if place.milliseconds {
            time.saturating_sub(now)
        } else {
            time.saturating_sub(now / 1000).saturating_mul(1000)
        };
        if u128::from(ahead.unsigned_abs()) > self.tolerance.as_millis() {
            Err(Rejection::Stale(ahead / 1000))
        } else {
            Ok(())
        }
    }
}

impl Key {
    /// What a holder of the shared secret sends with these bytes.
    fn tag(&self, signed: &[&[u8]]) -> Option<Vec<u8>> {
        fn mac(keyed: &(impl Mac + Clone), signed: &[&[u8]]) -> Option<Vec<u8>> {
            Some(signed.iter().fold(keyed.clone(), Mac::chain_update).finalize().into_bytes().to_vec())
        }
        match self {
            Self::Sha1(keyed) => mac(keyed, signed),
            Self::Sha256(keyed) => mac(keyed, signed),
            Self::Sha512(keyed) => mac(keyed, signed),
            Self::Token(token) => Some(secrecy::ExposeSecret::expose_secret(token).to_vec()),
            Self::Public(_) => None,
        }
    }
}

fn signed_bytes<'a>(signature: &'a Signature, claims: &Claims<'a>, body: &'a [Bytes]) -> Vec<&'a [u8]> {
    let body = || body.iter().map(|block| &block[..]);
    let Some(template) = &signature.signs else { return body().collect() };
    let mut signed = Vec::new();
    for part in &template.parts {
        match part {
            Part::Text(text) => signed.push(text.as_bytes()),
            Part::Hole(hole) if hole.name == "body" => signed.extend(body()),
            Part::Hole(hole) => {
                signed.extend(if hole.name == "id" { claims.id } else { claims.time }.map(str::as_bytes))
            }
        }
    }
    signed
}
