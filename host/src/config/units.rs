//! Quantities as people write them.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::fmt;
use std::time::Duration;

/// A length of time, such as `2s` or `5m`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Span(pub Duration);

impl TryFrom<toml::Value> for Span {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let span = value.as_str().and_then(|text| humantime::parse_duration(&text.trim().to_lowercase()).ok());
        let span = span.context("this is not a length of time: write it like \"500ms\", \"2s\" or \"5m\"")?;
        ensure!(span.as_secs() < 1 << 32, "this is too long a time: write less than 100 years");
        Ok(Self(span))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A number of bytes, such as `25MiB`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(pub usize);

impl TryFrom<toml::Value> for Size {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let bytes = match &value {
            toml::Value::Integer(bytes) => u64::try_from(*bytes).ok(),
            other => other.as_str().and_then(|text| text.trim().parse::<bytesize::ByteSize>().ok()).map(|size| size.0),
        };
        let bytes = bytes.filter(|&bytes| bytes < 1 << 60).and_then(|bytes| usize::try_from(bytes).ok());
        bytes.map(Self).context("this is not a size: write it like \"64KiB\" or \"25MiB\"")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0 as u64).fmt(f)
    }
}

/// How fast a route's events are pushed.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Pace {
    Off,
    /// So many in each period, and as many at once.
    Every(u32, Duration),
}

impl TryFrom<toml::Value> for Pace {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        let parse = |text: &str| {
            if text == "off" {
                return Some(Self::Off);
            }
            let (count, period) = text.split_once('/')?;
            let period =
                [period.into(), format!("1{period}")].iter().find_map(|span| humantime::parse_duration(span).ok());
            Some(Self::Every(
                count.parse().ok().filter(|&count| count > 0)?,
                period.filter(|period| !period.is_zero())?,
            ))
        };
        let pace = value.as_str().and_then(|text| parse(&text.replace(' ', "").to_lowercase()));
        pace.context("this is not a pace: write it like \"30/min\", or \"off\"")
    }
}

/// What one route may use.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    fuel: Option<std::num::NonZeroU64>,
    pub time: Span,
    pub memory: Size,
    pub events: usize,
    output: Option<Size>,
    pub log: Size,
    pub body: Size,
    /// With one, a route's events are stored in the order that they came.
    pub concurrency: std::num::NonZeroU8,
    pub queue: std::num::NonZeroUsize,
    pub disk: Size,
    pub compile_time: Span,
    pub compile_memory: Size,
    pub api_time: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: None,
            time: Span(Duration::from_secs(2)),
            memory: Size(256 << 20),
            events: 100,
            output: None,
            log: Size(4 << 10),
            body: Size(25 << 20),
            concurrency: std::num::NonZeroU8::MIN,
            queue: const { std::num::NonZeroUsize::new(1024).unwrap() },
            disk: Size(1 << 30),
            compile_time: Span(Duration::from_secs(120)),
            compile_memory: Size(2 << 30),
            api_time: Span(Duration::from_secs(15)),
        }
    }
}

impl Limits {
    /// The slowest toolchain spends about 700 fuel on each byte of JSON that it reads.
    pub fn fuel(&self, body: usize) -> u64 {
        self.fuel.map_or(200_000_000 + 1000 * body as u64, u64::from)
    }

    pub fn output(&self, body: usize) -> usize {
        self.output.map_or((1 << 20) + body, |size| size.0)
    }
}
