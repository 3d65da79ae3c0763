//! Everything that the gateway sends to a platform.

mod outbox;
mod pieces;
mod platform;
mod poll;

pub(super) use outbox::send_all;
pub(super) use platform::Platform;
pub use platform::client_builder;
pub(super) use poll::poll;
