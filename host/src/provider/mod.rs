//! Providers: trusted data that says how a platform signs, shakes hands and takes replies.
//! docs/providers.md is the format's reference.

mod api;
mod lookup;
mod signature;
mod template;

pub use api::{Api, Call, Method, Poll, Target, TargetKind, TextRules};
pub use lookup::{Condition, Many, Pointer};
pub use signature::{Algorithm, Signature};
pub use template::{Part, Template, Tree, Values};

use crate::config::Document;
use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;
use serde::Deserialize;
use std::collections::BTreeMap;

static BUNDLED: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/providers");

/// The one target kind of a provider that has no API: replies are read from `GET /events`.
pub const HTTP_TARGET: &str = "http";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    #[serde(default)]
    pub about: String,
    /// What to set on the platform; `{url}` stands for the route's address.
    #[serde(default)]
    pub setup: String,
    #[serde(default)]
    pub secret: SecretOrigin,
    #[serde(default = "generic")]
    pub handler: String,
    /// Defaults for that handler's settings.
    #[serde(default)]
    pub settings: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    pub senders: Senders,
    /// Forms arrive as JSON: this field's value if it is there, else a table of the fields.
    pub form: Option<String>,
    #[serde(default)]
    pub sender: Many<Pointer>,
    /// Bodies whose `sender` is not a person.
    #[serde(default)]
    pub anonymous: Many<Condition>,
    #[serde(default)]
    pub replay_key: ReplayKey,
    /// Keys whose text is blanked, at any depth, before a handler sees the body.
    #[serde(default)]
    pub redact: Vec<QuotedKey>,
    /// Our own posts, coming back.
    #[serde(default)]
    pub echo: Many<Condition>,
    pub pairing: Option<Pairing>,
    pub signature: Many<Signature>,
    #[serde(default)]
    pub handshake: Vec<Handshake>,
    #[serde(default)]
    pub answer: Vec<Answer>,
    #[serde(default)]
    pub verdict: Vec<VerdictPlace>,
    pub api: Option<Api>,
    #[serde(default)]
    pub targets: BTreeMap<String, TargetKind>,
}

fn generic() -> String {
    "generic".into()
}

/// Searches JSON text for a key, quotes and all.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct QuotedKey(pub Finder<'static>);

impl From<String> for QuotedKey {
    fn from(key: String) -> Self {
        Self(Finder::new(&format!("\"{key}\"")).into_owned())
    }
}

/// Who chooses the secret.
#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum SecretOrigin {
    #[default]
    Make,
    Ask,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Senders {
    #[default]
    Any,
    Listed,
}

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Many<String>")]
pub enum ReplayKey {
    /// The same body again is a replay.
    #[default]
    Body,
    /// The same body again may be a true repeat: it is delivered, and counted.
    Repeat,
    None,
    /// The values at these places together; the body, if the first is absent.
    Values(Vec<Pointer>),
}

impl TryFrom<Many<String>> for ReplayKey {
    type Error = anyhow::Error;

    fn try_from(words: Many<String>) -> Result<Self> {
        Ok(match &*words {
            [word] if word == "body" => Self::Body,
            [word] if word == "repeat" => Self::Repeat,
            [word] if word == "none" => Self::None,
            _ => Self::Values(words.0.into_iter().map(Pointer::try_from).collect::<Result<_>>()?),
        })
    }
}

/// A request that is answered at once and passed to no one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handshake {
    pub when: Many<Condition>,
    #[serde(default)]
    pub unsigned: bool,
    pub answer: Tree,
}

/// The body of a 200, where `ok` will not do. `{text}` is a short note for the sender.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    #[serde(default)]
    pub when: Many<Condition>,
    /// For an event that Claude can reply to.
    pub awaiting: Option<Tree>,
    pub otherwise: Tree,
}

/// A stranger's direct message, and where its pairing code goes.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pairing {
    pub when: Many<Condition>,
    pub target: String,
}

/// Where a typed or pressed answer to a prompt stands.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VerdictPlace {
    #[serde(default)]
    pub text: Many<Pointer>,
    #[serde(default)]
    pub button: Many<Pointer>,
    /// An edited or forwarded message.
    #[serde(default)]
    pub stale: Many<Condition>,
    /// The target kind that tells the sender what became of it.
    pub confirm: Option<String>,
}

impl Provider {
    pub fn bundled_names() -> Vec<&'static str> {
        BUNDLED.files().filter_map(|file| file.path().file_stem()?.to_str()).collect()
    }

    pub fn bundled(name: &str) -> Option<Self> {
        let file = format!("{name}.toml");
        let text = BUNDLED.get_file(&file)?.contents_utf8()?;
        Some(Self::parse(&file, text).expect("bundled providers are valid"))
    }

    /// `file` names the text in errors.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let provider: Self = Document { file, text }.parse()?;
        provider.check().with_context(|| file.to_owned())?;
        Ok(provider)
    }

    /// Whether the host has anything to look up in a body.
    pub fn reads_bodies(&self) -> bool {
        let lookups =
            self.sender.len() + self.echo.len() + self.handshake.len() + self.answer.len() + self.verdict.len();
        lookups > 0 || self.api.is_some() || matches!(self.replay_key, ReplayKey::Values(_))
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.signature.is_empty(), "a provider needs a [[signature]]");
        self.signature.iter().try_for_each(Signature::check)?;
        ensure!(self.api.is_some() || self.targets.is_empty(), "[targets] need an [api]");
        for (name, kind) in &self.targets {
            kind.check().with_context(|| format!("targets.{name}"))?;
        }
        let named = (self.pairing.iter().map(|pairing| &pairing.target))
            .chain(self.verdict.iter().flat_map(|place| &place.confirm))
            .chain(self.targets.values().filter_map(|kind| Some(&kind.expires.as_ref()?.then)));
        for name in named {
            ensure!(self.targets.contains_key(name), "there is no [targets.{name}]");
        }
        for handshake in self.handshake.iter().filter(|handshake| handshake.unsigned) {
            ensure!(handshake.answer.holes().is_empty(), "an unsigned handshake's answer must be fixed");
        }
        let Some(api) = &self.api else { return Ok(()) };
        for rules in std::iter::once(&api.text).chain(&api.prompt_text) {
            ensure!(rules.limit >= 200 + rules.mark.len(), "a text `limit` must leave room for 200 characters");
        }
        api.identity.iter().try_for_each(|identity| identity.call.check(&|_| false))?;
        api.poll.iter().try_for_each(|poll| poll.call.check(&|hole| hole == "offset"))
    }
}
