//! `sluice.toml` as written, before any of it is checked against the rest.

use super::{Limits, Pace, Span};
use crate::provider::Senders;
use anyhow::{Result, bail};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;
use toml::{Spanned, Value};

/// A line that is added at the file's end lands in the last table, so these get a hint there.
pub const TOP_LEVEL_KEYS: [&str; 4] = ["listen", "admin_listen", "read_timeout", "max_connections"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub listen: Option<Address>,
    pub admin_listen: Option<Address>,
    pub read_timeout: Option<Span>,
    pub max_connections: Option<std::num::NonZeroUsize>,
    #[serde(default)]
    pub delivery: Delivery,
    #[serde(default)]
    pub routes: BTreeMap<Spanned<String>, Route>,
    pub approvals: Option<Spanned<Approvals>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Delivery {
    /// The client drops what is pushed before it has registered the channel.
    pub startup_grace: Span,
    pub pace: Pace,
    /// How long events may sit in a session that is not known to listen before another is told.
    pub remind_after: Span,
    pub keep_acknowledged: Span,
    pub keep_pushed: Span,
}

impl Default for Delivery {
    fn default() -> Self {
        Self {
            startup_grace: Span(Duration::from_secs(2)),
            pace: Pace::Every(30, Duration::from_secs(60)),
            remind_after: Span(Duration::from_secs(120)),
            keep_acknowledged: Span(Duration::from_hours(7 * 24)),
            keep_pushed: Span(Duration::from_hours(30 * 24)),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub provider: Spanned<Value>,
    pub scheme: Option<Spanned<String>>,
    pub tolerance: Option<Span>,
    pub secret: Option<Spanned<Value>>,
    pub token: Option<Spanned<Value>>,
    pub api: Option<Spanned<String>>,
    pub poll: Option<Spanned<bool>>,
    #[serde(default)]
    pub allow: Vec<Id>,
    pub senders: Option<Senders>,
    pub handler: Option<Spanned<Value>>,
    pub watch: Option<bool>,
    #[serde(default)]
    pub settings: toml::Table,
    pub instructions: Option<Spanned<String>>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub keep_raw: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HandlerFile {
    pub path: String,
    pub sha256: Option<String>,
    #[serde(default)]
    pub watch: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approvals {
    pub route: Spanned<String>,
    #[serde(default)]
    pub approvers: Vec<Id>,
    pub target: Option<Spanned<BTreeMap<String, Id>>>,
    pub delay: Option<Span>,
    pub expires: Option<Span>,
}

/// A platform's id, with or without quotes.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Id(pub String);

impl TryFrom<Value> for Id {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::String(id) if !id.trim().is_empty() && !id.contains(',') => Ok(Self(id.trim().into())),
            Value::Integer(id) => Ok(Self(id.to_string())),
            _ => bail!("this is not an id: write each id on its own, like \"12345\""),
        }
    }
}

/// An IP address or `localhost`, and a port.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Address(pub SocketAddr);

impl TryFrom<Value> for Address {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        match value.as_str().and_then(|text| text.trim().to_lowercase().replace("localhost", "127.0.0.1").parse().ok())
        {
            Some(address) => Ok(Self(address)),
            None => bail!("this is not an address: write an IP address and a port, like \"127.0.0.1:8788\""),
        }
    }
}
