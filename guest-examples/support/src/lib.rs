//! What the bundled handlers share: choosing events, wording them, and the rules for strangers.

#[cfg(all(target_family = "wasm", not(target_feature = "atomics")))]
mod arena;
pub mod chat;
mod filter;
pub mod forge;
mod prose;

pub use filter::{Filter, Kind, Settings};
pub use prose::{Prose, clip, joined};

use sluice_guest::Json;

/// Whether two ids are present and equal, be they numbers or strings.
pub fn same(a: Json, b: Json) -> bool {
    a.text().is_some_and(|a| !a.is_empty() && b.is(&a))
}
