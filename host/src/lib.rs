//! sluice: a Claude Code channel whose parsers run in a WASI sandbox. ARCHITECTURE.md is the map.

pub mod cli;
mod clock;
pub mod config;
mod fields;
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

pub use fields::Fields;

use fields::{field, fields_size};
use std::sync::LazyLock;

fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}
