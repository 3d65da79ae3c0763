//! sluice: a Claude Code channel whose parsers run in a WASI sandbox. ARCHITECTURE.md is the map.

pub mod cli;
mod clock;
pub mod config;
pub mod gateway;
mod home;
/// The guest SDK's JSON reader, so that host and handlers read a body alike.
#[allow(dead_code, unused_imports)]
#[path = "../embedded/sdk-src/json.rs"]
mod json;
mod outlet;
pub mod provider;
pub mod sandbox;
pub mod secret;
mod session;
mod store;
mod text;

use std::sync::LazyLock;

/// Names and values in order, as the handler contract passes them.
pub type Fields = Vec<(String, String)>;

/// The first value called `name`.
fn field<'a>(fields: &'a [(impl AsRef<str>, String)], name: &str) -> Option<&'a str> {
    fields.iter().find(|(key, _)| key.as_ref() == name).map(|(_, value)| value.as_str())
}

fn fields_size(fields: &[(impl AsRef<str>, String)]) -> usize {
    fields.iter().map(|(name, value)| name.as_ref().len() + value.len()).sum()
}

fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}
