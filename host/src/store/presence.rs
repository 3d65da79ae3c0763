//! Who is running, as the operating system's file locks tell it. A process id could be reused.

use super::bell::Bells;
use crate::home::{self, Home};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, TryLockError};
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Clone, Copy)]
pub enum Lock {
    Gateway,
    /// Held by `sluice serve`; sessions then leave the gateway to it.
    Serve,
    Session(i64),
}

/// What the running gateway says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GatewayInfo {
    pub pid: u32,
    pub in_session: bool,
    /// The address asked for.
    pub listen: SocketAddr,
    pub bound: Option<SocketAddr>,
    /// A digest of what sessions must agree on, beside the address.
    pub identity: String,
    pub routes: Vec<String>,
    pub problems: Vec<String>,
}

pub struct Presence {
    dir: PathBuf,
    pub(super) bells: Bells,
}

impl Presence {
    pub fn new(home: &Home) -> Result<Self> {
        let dir = home.state.join("run");
        home::private_dir(&dir)?;
        Ok(Self { bells: Bells::new(dir.clone()), dir })
    }

    fn path(&self, lock: Lock) -> PathBuf {
        self.dir.join(match lock {
            Lock::Gateway => "gateway.lock".into(),
            Lock::Serve => "serve.lock".into(),
            Lock::Session(id) => format!("session-{id}.lock"),
        })
    }

    /// The lock is held until the file is dropped or the process ends. [`Self::is_held`] in another
    /// process can make one try fail.
    pub fn try_take(&self, lock: Lock) -> Result<Option<File>> {
        let file = home::lock_file(&self.path(lock))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn is_held(&self, lock: Lock) -> bool {
        match File::open(self.path(lock)) {
            Ok(file) => file.try_lock_shared().is_err(),
            // Running out of descriptors does not make a session dead.
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }

    pub(super) fn forget(&self, lock: Lock) {
        let _ = fs::remove_file(self.path(lock));
    }

    pub fn gateway(&self) -> Option<GatewayInfo> {
        self.is_held(Lock::Gateway)
            .then(|| serde_json::from_slice(&fs::read(self.dir.join("gateway.json")).ok()?).ok())?
    }

    /// Best effort: a gateway on a full disk must still answer.
    pub fn publish(&self, info: Option<&GatewayInfo>) {
        let (path, staged) = (self.dir.join("gateway.json"), self.dir.join("gateway.new"));
        let written = info.and_then(|info| serde_json::to_vec(info).ok()).map(|json| fs::write(&staged, json));
        let _ = if let Some(Ok(())) = written { fs::rename(staged, path) } else { fs::remove_file(path) };
    }
}
