//! Why a handler failed, in words that name the setting to change.

use super::engine::MAX_MEMORIES;
use super::guest::{MAX_HANDLES, MAX_RANDOM_BYTES};
use crate::config::{RouteConfig, Size};
use crate::text;
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;

const MAX_DETAIL_BYTES: usize = 1000;

/// The reasons for which the host itself stops a guest.
#[derive(Debug, thiserror::Error)]
#[error("the host stopped the handler")]
pub enum Stop {
    Time,
    Memory,
    Output,
    Events(usize),
    Sleep,
    Http,
    Returned(&'static str, String),
}

#[derive(Debug)]
pub struct Failure {
    /// The host's own words, so Claude may be told them.
    pub cause: String,
    /// The guest's words, which may quote the payload.
    pub detail: String,
}

impl Failure {
    pub fn new(cause: impl Into<String>, detail: &str) -> Self {
        Self { cause: cause.into(), detail: text::line(detail, MAX_DETAIL_BYTES) }
    }

    pub(super) fn explain(error: &wasmtime::Error, route: &RouteConfig, body: usize, log: &str) -> Self {
        let limits = &route.limits;
        let over = |what: String, setting: &str| format!("{what}: raise routes.{}.limits.{setting}", route.name);
        let output = || over(format!("more than {} of output", Size(limits.output(body))), "output");
        // Wasmtime gives the errors that are told by their text no public type.
        let said = error.root_cause().to_string();
        // A panic's text is the last thing printed.
        let log = &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_DETAIL_BYTES))..];
        let cause = match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Stop::Returned(export, detail)), _) => {
                return Self::new(format!("{export} returned an error"), detail);
            }
            (Some(Stop::Time), _) => over(format!("out of time after {}", limits.time), "time"),
            (Some(Stop::Memory), _) => over(format!("out of memory at {}", limits.memory), "memory"),
            (Some(Stop::Output), _) => output(),
            (Some(Stop::Events(count)), _) => {
                over(format!("{count} events, and the limit is {}", limits.events), "events")
            }
            (Some(Stop::Sleep), _) => "the handler tried to sleep, which handlers may not".into(),
            (Some(Stop::Http), _) => "the handler used wasi:http, but handlers have no network".into(),
            (_, Some(Trap::OutOfFuel)) => over(format!("out of fuel after {}", limits.fuel(body)), "fuel"),
            (_, Some(Trap::StackOverflow)) => "stack overflow: the handler recursed too deeply".into(),
            (_, Some(trap)) => format!("the handler crashed ({trap})"),
            _ if error.is::<wasmtime_wasi::I32Exit>() => "the handler called exit".into(),
            _ if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
                format!("the handler holds more than {MAX_HANDLES} WASI handles")
            }
            _ if said.starts_with("requested len") => {
                format!("the handler asked for more than {} of random bytes at once", Size(MAX_RANDOM_BYTES))
            }
            _ if said.contains("fuel allocated for hostcalls") => output(),
            _ if said.contains("memories") || said.contains("memory count") => {
                format!("the handler has more than {MAX_MEMORIES} memories")
            }
            _ => return Self::new("the handler was stopped", &format!("{said} {log}")),
        };
        Self::new(cause, log)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.detail.is_empty() { self.cause.fmt(f) } else { write!(f, "{}: {}", self.cause, self.detail) }
    }
}
