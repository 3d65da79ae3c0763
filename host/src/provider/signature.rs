//! How a provider says that its requests are signed. The gate does the checking.

use super::{Many, Part, Pointer, Template};
use crate::config::Span;
use anyhow::{Result, bail, ensure};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::Deserialize;
use std::time::Duration;

/// Svix writes keys without their padding.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// What a route's `scheme` calls it.
    pub name: Option<String>,
    pub scheme: Algorithm,
    #[serde(default)]
    pub key: KeyFormat,
    /// Names of one header, as different senders spell it.
    pub header: Many<String>,
    pub value: Many<ValueFormat>,
    /// Stands between the entries of a header that holds several.
    pub separator: Option<String>,
    /// The signed bytes; the body alone if absent.
    pub signs: Option<Template>,
    /// The header that `{id}` stands for. It is then the replay key.
    #[serde(default)]
    pub id: Many<String>,
    pub timestamp: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    HmacSha1,
    HmacSha256,
    HmacSha512,
    Ed25519,
    /// The secret itself is sent.
    Token,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct KeyFormat {
    pub prefix: String,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Text,
    Hex,
    Base64,
}

impl Encoding {
    pub fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Text => Some(text.into()),
            Self::Hex => base16ct::mixed::decode_vec(text).ok(),
            Self::Base64 => BASE64.decode(text).ok(),
        }
    }

    pub fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Text => String::from_utf8_lossy(bytes).into_owned(),
            Self::Hex => base16ct::lower::encode_string(bytes),
            Self::Base64 => BASE64.encode(bytes),
        }
    }
}

/// A prefix, then `{hex}`, `{base64}` or `{text}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Template")]
pub struct ValueFormat {
    pub prefix: String,
    pub encoding: Encoding,
}

impl TryFrom<Template> for ValueFormat {
    type Error = anyhow::Error;

    fn try_from(template: Template) -> Result<Self> {
        let (prefix, name) = match template.parts.as_slice() {
            [Part::Hole(hole)] => ("", hole.name.as_str()),
            [Part::Text(prefix), Part::Hole(hole)] => (prefix.as_str(), hole.name.as_str()),
            _ => ("", ""),
        };
        let encoding = match name {
            "hex" => Encoding::Hex,
            "base64" => Encoding::Base64,
            "text" => Encoding::Text,
            _ => bail!("`{}` must end with one of {{hex}}, {{base64}} and {{text}}", template.source),
        };
        Ok(Self { prefix: prefix.into(), encoding })
    }
}

/// Where the signed time stands: in a `header`, a `field` of the signature header, or at a `pointer`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timestamp {
    #[serde(default)]
    pub header: Many<String>,
    pub field: Option<String>,
    pub pointer: Option<Pointer>,
    #[serde(default)]
    pub milliseconds: bool,
    #[serde(default = "five_minutes")]
    pub tolerance: Span,
}

fn five_minutes() -> Span {
    Span(Duration::from_secs(300))
}

impl Signature {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(!self.header.is_empty() && !self.value.is_empty(), "a signature needs a `header` and a `value`");
        for name in self.header.iter().chain(self.id.iter()).chain(self.timestamp.iter().flat_map(|t| t.header.iter()))
        {
            ensure!(axum::http::HeaderName::try_from(name).is_ok(), "`{name}` is not a header's name");
        }
        let holes: Vec<_> = self.signs.as_ref().map_or(vec!["body"], |signs| signs.holes().collect());
        ensure!(holes.contains(&"body"), "`signs` must hold {{body}}");
        if let Some(unknown) = holes.iter().find(|hole| !["body", "id", "timestamp"].contains(hole)) {
            bail!("`signs` may hold {{id}}, {{timestamp}} and {{body}}, but not {{{unknown}}}");
        }
        ensure!(holes.contains(&"id") != self.id.is_empty(), "`id` and {{id}} in `signs` go together");
        let outside_body = self.timestamp.as_ref().is_some_and(|time| time.pointer.is_none());
        ensure!(
            holes.contains(&"timestamp") == outside_body,
            "a `timestamp` in a header and {{timestamp}} in `signs` go together"
        );
        if let Some(time) = &self.timestamp {
            let places = [!time.header.is_empty(), time.field.is_some(), time.pointer.is_some()];
            ensure!(
                places.iter().filter(|&&set| set).count() == 1,
                "`timestamp` needs one of `header`, `field` and `pointer`"
            );
            ensure!(time.field.is_none() || self.separator.is_some(), "a timestamp's `field` needs a `separator`");
        }
        ensure!(self.separator.as_deref() != Some(""), "`separator` is empty");
        ensure!(self.scheme != Algorithm::Token || self.signs.is_none(), "a token signs nothing: remove `signs`");
        Ok(())
    }

    /// The entries of one signature header.
    pub fn entries<'a>(&'a self, header: &'a str) -> impl Iterator<Item = &'a str> {
        // No header value holds a line break, so without a separator there is one entry.
        header.split(self.separator.as_deref().unwrap_or("\n")).map(str::trim)
    }

    /// The bytes that an entry claims, if it has this signature's form.
    pub fn claim(&self, entry: &str) -> Option<Vec<u8>> {
        self.value.iter().find_map(|format| {
            let (prefix, rest) = entry.split_at_checked(format.prefix.len())?;
            prefix.eq_ignore_ascii_case(&format.prefix).then(|| format.encoding.decode(rest.trim_start()))?
        })
    }
}
