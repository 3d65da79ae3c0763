//! A route's handler: loaded in the background, and again when a watched file changes.

use crate::config::{HandlerSource, RouteConfig};
use crate::sandbox::{Handler, Wasm};
use parking_lot::Mutex;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::watch;

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Loading,
    Ready,
    Broken(String),
}

#[derive(Clone)]
pub struct Loaded {
    pub handler: Result<Arc<Handler>, String>,
    /// Time spent waiting for the compiler does not count as overload.
    pub at: Instant,
    stamp: Stamp,
}

/// Changes whenever a watched file does.
type Stamp = Option<(u64, u64, i64, i64)>;

pub struct Slot {
    route: Arc<RouteConfig>,
    cache: PathBuf,
    loaded: Mutex<Option<Loaded>>,
    pub health: watch::Sender<Health>,
}

impl Slot {
    pub fn new(route: Arc<RouteConfig>, cache: PathBuf) -> Self {
        Self { route, cache, loaded: Mutex::default(), health: watch::Sender::new(Health::Loading) }
    }

    /// Blocks while the handler is compiled.
    pub fn current(&self) -> Loaded {
        let stamp = match &self.route.handler {
            HandlerSource::File { path, pin: None } => {
                path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
            }
            _ => None,
        };
        let mut loaded = self.loaded.lock();
        // A failure may pass, as a full disk does, so it is tried again now and then.
        let fresh =
            |loaded: &&Loaded| loaded.stamp == stamp && (loaded.handler.is_ok() || loaded.at.elapsed().as_secs() < 60);
        if let Some(loaded) = loaded.as_ref().filter(fresh) {
            return loaded.clone();
        }
        let attempt =
            Wasm::read(&self.route.handler).and_then(|wasm| Handler::load(&wasm, &self.route.limits, &self.cache));
        let attempt = attempt.map(Arc::new).map_err(|error| crate::text::line(&format!("{error:#}"), 2000));
        if let Err(why) = &attempt {
            tracing::error!(route = &*self.route.name, "{why}");
        }
        self.health.send_replace(attempt.as_ref().map_or_else(|why| Health::Broken(why.clone()), |_| Health::Ready));
        let serving = loaded.take().and_then(|old| old.handler.ok());
        loaded.insert(Loaded { handler: attempt.or_else(|why| serving.ok_or(why)), at: Instant::now(), stamp }).clone()
    }
}
