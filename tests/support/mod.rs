//! Drives the real binary over real stdio and loopback sockets. The demo and the benchmark use it too.
#![allow(dead_code, unused_imports)]

mod client;
mod process;
mod site;

pub use client::{Client, Push};
pub use process::Process;
pub use site::{Answer, SECRET, Site, TOKEN};

use hmac::{Hmac, KeyInit, Mac};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

/// How long anything is waited for before a test fails. No test passes or fails by being quick.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn binary() -> PathBuf {
    // Cargo tells tests and benchmarks; an example stands one folder below the binary.
    let beside = || std::env::current_exe().unwrap().parent().unwrap().with_file_name("sluice");
    option_env!("CARGO_BIN_EXE_sluice").map_or_else(beside, PathBuf::from)
}

pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

/// Polls until `check` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// Below the range that the system hands out, so that it stays free while a gateway is between owners.
pub fn free_port() -> u16 {
    static TAKEN: std::sync::Mutex<Vec<u16>> = std::sync::Mutex::new(Vec::new());
    let mut taken = TAKEN.lock().unwrap();
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    let port = ports.find(|port| !taken.contains(port) && probe(*port).is_ok()).unwrap();
    taken.push(port);
    port
}

/// Binds without listening. A child that another thread is starting holds a copy of the socket until
/// its `exec`, and a copy that listened would keep the port from its next user.
fn probe(port: u16) -> std::io::Result<tokio::net::TcpSocket> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(([127, 0, 0, 1], port).into()).map(|()| socket)
}

pub fn hmac(key: impl AsRef<[u8]>, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key.as_ref()).unwrap().chain_update(bytes).finalize().into_bytes().to_vec()
}

/// Keyed by [`SECRET`].
pub fn signature(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(hmac(SECRET, bytes))
}

pub fn unix_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// A route's table, with the site's secret.
pub fn route(name: &str, provider: &str, more: &str) -> String {
    format!("[routes.{name}]\nprovider = \"{provider}\"\nsecret = {{ file = \"secret\" }}\n{more}\n")
}

/// The config line that pins a handler's file.
pub fn pinned(path: &std::path::Path) -> String {
    let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(std::fs::read(path).unwrap()));
    format!("handler = {{ path = {path:?}, sha256 = \"{digest}\" }}\n")
}

/// The config line for tests/guests/hostile.wasm.
pub fn hostile() -> String {
    pinned(&repository().join("tests/guests/hostile.wasm"))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
