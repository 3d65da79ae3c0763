//! `mcp`, `serve` and `reload`.

use super::args::{Listen, Mcp};
use super::output::{self, say};
use crate::config::{Config, Overrides};
use crate::home::Home;
use crate::store::{Command, Filter, Store};
use crate::{gateway, session};
use anyhow::{Result, bail};
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Runs `server` with a token that a signal cancels, and leaves whatever else is running behind.
pub fn until_signal<F: Future<Output = Result<()>>>(server: impl FnOnce(CancellationToken) -> F) -> Result<()> {
    // Handlers and the store have threads of their own, and need a core for them.
    let workers = crate::cores().saturating_sub(1).clamp(1, 4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let stop = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signal, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move { signal.recv().await.map(|()| stop.cancel()) });
        }
        // Handled, a file-size limit fails the write as a full disk does, rather than ending us.
        let _too_large = signal(SignalKind::from_raw(nix::libc::SIGXFSZ))?;
        server(stop).await
    });
    runtime.shutdown_background();
    outcome
}

pub fn mcp(home: Home, args: Mcp) -> Result<()> {
    let config = Config::load(&home, Overrides { listen: args.listen.listen, no_auth: args.no_auth })?;
    let mut routes = args.routes;
    routes.iter().try_for_each(|name| config.route(name).map(drop))?;
    match &config.routes[..] {
        [only] => routes = vec![only.name.to_string()],
        several if routes.is_empty() => {
            let names: Vec<_> = several.iter().map(|route| &*route.name).collect();
            bail!(
                "there are several routes ({}): say which this session takes, with --route NAME for each",
                names.join(", ")
            );
        }
        _ => {}
    }
    routes.sort();
    routes.dedup();
    until_signal(|stop| session::run(home, Arc::new(config), Filter { routes, matches: args.matches }, stop))
}

pub fn serve(home: Home, args: &Listen) -> Result<()> {
    let config = Config::load(&home, Overrides { listen: args.listen, no_auth: false })?;
    let store = Store::open_watched(&home)?;
    until_signal(|stop| gateway::serve(home, store, Arc::new(config), stop))
}

pub fn reload(home: &Home) -> Result<()> {
    if !reload_if_running(home)? {
        bail!("the config is good, but no gateway is running: the next one to start will read it");
    }
    say!("Reloaded.")
}

pub fn reload_if_running(home: &Home) -> Result<bool> {
    let config = Config::load(home, Overrides::default())?;
    let patience =
        config.routes.iter().map(|route| route.limits.compile_time.0).sum::<Duration>() + Duration::from_secs(10);
    let store = Store::open(home)?;
    let answer = output::with_progress("Reloading, and compiling any new handler", || {
        store.command::<()>(Command::Reload, patience)
    });
    Ok(answer.map_err(|error| error.context("the old config stays"))?.is_some())
}
