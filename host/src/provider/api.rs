//! The requests that a provider lets the host send.

use super::{Condition, Many, Pointer, Template, Tree, Values};
use crate::config::Span;
use crate::json::Json;
use crate::{Fields, field};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Api {
    pub base: String,
    /// Which bodies come from the platform at `base`. Others need the route's own `api`, so
    /// that a self-hosted server's token is never sent to the public one.
    #[serde(default)]
    pub serves: Many<Condition>,
    #[serde(default)]
    pub headers: BTreeMap<String, Template>,
    /// What a 2xx answer must hold to count as a success.
    #[serde(default)]
    pub succeeded: Many<Condition>,
    /// Failures after which the call may have taken effect all the same.
    #[serde(default)]
    pub uncertain: Many<Condition>,
    #[serde(default)]
    pub error: Many<Pointer>,
    /// Seconds to wait, where the body says so.
    #[serde(default)]
    pub retry_after: Many<Pointer>,
    pub limited: Option<Limited>,
    /// The platform's names for emoji.
    #[serde(default)]
    pub emoji: BTreeMap<String, String>,
    pub text: TextRules,
    pub prompt_text: Option<TextRules>,
    pub identity: Option<Identity>,
    pub poll: Option<Poll>,
}

/// A rate limit that is answered with 403.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limited {
    /// Counts the requests left.
    pub header: String,
    /// Gives the Unix time at which there are more.
    pub reset: String,
    /// Words of the error, for a limit that has no header.
    pub says: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextRules {
    /// In UTF-16 units, which is safe however the platform counts.
    pub limit: usize,
    /// Added to each post, so that `echo` knows it again.
    #[serde(default)]
    pub mark: String,
    #[serde(default)]
    pub escape: Vec<Escape>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escape {
    #[serde(deserialize_with = "pattern")]
    pub find: regex_lite::Regex,
    pub put: String,
    /// Leave Markdown code as it is.
    #[serde(default)]
    pub outside_code: bool,
}

fn pattern<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<regex_lite::Regex, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

/// How to learn who the bot is, for bodies whose handler must know.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub when: Many<Condition>,
    pub call: Call,
    pub id: Pointer,
    pub name: Pointer,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    pub call: Call,
    pub updates: Pointer,
    /// An update's number; `{offset}` is one more than the last that was stored.
    pub id: Pointer,
    #[serde(default)]
    pub explain: Vec<Explanation>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Explanation {
    pub status: u16,
    #[serde(default)]
    pub says: String,
    pub means: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    #[serde(default)]
    pub method: Method,
    pub path: Template,
    pub body: Option<Tree>,
    /// Where the answer holds the new message's id.
    pub id: Option<Pointer>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    Get,
    #[default]
    Post,
    Put,
    Patch,
}

impl Call {
    pub fn fill(&self, values: Values) -> Result<(String, Option<serde_json::Value>)> {
        Ok((self.path.fill_path(values)?, self.body.as_ref().map(|body| body.fill(values)).transpose()?))
    }

    pub(super) fn check(&self, known: &dyn Fn(&str) -> bool) -> Result<()> {
        let path = &self.path.source;
        ensure!(path.starts_with('/'), "the path `{path}` must begin with `/`");
        let mut holes = self.path.holes().chain(self.body.iter().flat_map(Tree::holes));
        match holes.find(|&hole| hole != "token" && !known(hole)) {
            Some(hole) => bail!("the call to `{path}` uses {{{hole}}}, which nothing gives a value"),
            None => Ok(()),
        }
    }
}

/// The values that the host itself puts into calls.
const HOST_VALUES: [&str; 6] = ["text", "message_id", "emoji", "allow", "deny", "token"];
const MAX_PARAM_BYTES: usize = 1024;

/// A kind of place that messages can go to.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TargetKind {
    /// Read by the host from the authenticated body.
    #[serde(default)]
    pub bound: BTreeMap<String, Many<Pointer>>,
    /// Given by the handler.
    #[serde(default)]
    pub free: Vec<String>,
    /// The parameters that tell conversations apart, if not all do.
    pub conversation: Option<Vec<String>>,
    #[serde(default)]
    pub host_only: bool,
    pub expires: Option<Expiry>,
    /// Takes the place of `post` for the first message.
    pub first: Option<Call>,
    pub post: Call,
    pub edit: Option<Call>,
    pub react: Option<Call>,
    pub typing: Option<Call>,
    /// Takes the place of `post` for the pieces of a prompt before the last.
    pub preview: Option<Call>,
    /// Posts a prompt's last piece, with its buttons.
    pub prompt: Option<Call>,
    /// Takes the buttons off.
    pub close: Option<Call>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expiry {
    pub after: Span,
    pub then: String,
}

/// One place that messages can go to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub kind: String,
    pub params: Fields,
}

impl TargetKind {
    pub fn calls(&self) -> impl Iterator<Item = (&'static str, &Call)> {
        let calls = [
            ("first", self.first.as_ref()),
            ("post", Some(&self.post)),
            ("edit", self.edit.as_ref()),
            ("react", self.react.as_ref()),
            ("typing", self.typing.as_ref()),
            ("preview", self.preview.as_ref()),
            ("prompt", self.prompt.as_ref()),
            ("close", self.close.as_ref()),
        ];
        calls.into_iter().filter_map(|(name, call)| Some((name, call?)))
    }

    pub fn takes(&self, name: &str) -> bool {
        self.bound.contains_key(name) || self.free.iter().any(|free| free == name)
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(name) = HOST_VALUES.iter().find(|name| self.takes(name)) {
            bail!("`{name}` is the host's own value: give the parameter another name");
        }
        ensure!(!self.free.iter().any(|name| self.bound.contains_key(name)), "a parameter is both bound and free");
        self.calls().try_for_each(|(_, call)| call.check(&|hole| self.takes(hole) || HOST_VALUES.contains(&hole)))
    }

    /// The bound parameters, if the body holds them all.
    pub fn bind(&self, json: Json) -> Option<Fields> {
        self.bound.iter().map(|(name, pointers)| Some((name.clone(), pointers.text(json)?.into_owned()))).collect()
    }

    /// Adds a handler's parameters to the bound ones, in an order that does not depend on the handler.
    pub fn complete(&self, mut bound: Fields, free: &Fields) -> Result<Fields> {
        for (name, value) in free {
            ensure!(self.free.contains(name), "a handler may not set `{name}` (it may set: {})", self.free.join(", "));
            ensure!(value.len() <= MAX_PARAM_BYTES, "`{name}` is longer than {MAX_PARAM_BYTES} bytes");
        }
        bound.extend(self.free.iter().filter_map(|name| Some((name.clone(), field(free, name)?.into()))));
        self.check_params(&bound)?;
        Ok(bound)
    }

    /// Whether a message could be posted with these parameters.
    pub fn check_params(&self, params: &Fields) -> Result<()> {
        let values = |name: &str| field(params, name).or(HOST_VALUES.contains(&name).then_some("0")).map(Into::into);
        self.post.fill(&values).map(drop).context("no message could be posted there")
    }
}
