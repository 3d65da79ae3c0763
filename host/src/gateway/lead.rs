//! Who runs the gateway: `sluice serve` if it is there, and else whichever session has the lock.

use super::connections;
use super::route::Routes;
use super::running::Running;
use crate::config::Config;
use crate::home::Home;
use crate::sandbox::Wasm;
use crate::store::{GatewayInfo, Lock, Store, Topic};
use anyhow::{Result, bail};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Bounds the time for which the port is closed after the gateway's process ends.
const TRY_EVERY: Duration = Duration::from_millis(250);
const HANDOVER_PATIENCE: Duration = Duration::from_secs(40);

/// How a session stands with the gateway.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Unknown,
    Attached,
    /// No gateway runs, and this is why the session cannot start one.
    Stuck(String),
    /// The running gateway is not the one that this session was set up for.
    Detached(String),
}

/// What a gateway with this config says of itself before it has a port.
pub(super) fn describe(store: &Store, config: &Config, in_session: bool) -> Result<GatewayInfo> {
    // With a file, every process reads the same secrets. Without one, each brings its own.
    let secret =
        (config.text.is_none() && !config.overrides.no_auth).then(|| config.routes[0].secrets[0].read()).transpose()?;
    let parts = [secret.as_ref().map_or("", |secret| secret.expose()).as_bytes(), &[config.overrides.no_auth.into()]];
    Ok(GatewayInfo {
        pid: std::process::id(),
        in_session,
        listen: config.listen,
        bound: None,
        identity: store.keys().digest(&parts).to_string(),
        routes: config.routes.iter().map(|route| route.name.to_string()).collect(),
        problems: Vec::new(),
    })
}

/// `sluice serve`: takes the gateway over from a session if need be, and runs it until `stop`.
pub async fn serve(home: Home, store: Store, config: Arc<Config>, stop: CancellationToken) -> Result<()> {
    for route in &config.routes {
        Wasm::read(&route.handler).map_err(|error| route.place.fault(error, "correct the route's handler"))?;
    }
    let info = describe(&store, &config, false)?;
    let routes = Routes::start(&home, &store, config.clone())?;

    let started = Instant::now();
    let pause = || tokio::time::sleep(Duration::from_millis(2));
    let _serving = loop {
        match store.presence().try_take(Lock::Serve)? {
            Some(lock) => break lock,
            None if started.elapsed() > TRY_EVERY => {
                bail!("`sluice serve` is already running for {}", home.state.display())
            }
            None => pause().await,
        }
    };
    store.announce(Topic::Control);
    // The port is taken as soon as it is free, so that senders wait in its backlog meanwhile.
    let mut listener = None;
    let lock = loop {
        listener = listener.or_else(|| connections::bind(config.listen).ok());
        match store.presence().try_take(Lock::Gateway)? {
            Some(lock) => break lock,
            None if stop.is_cancelled() => return Ok(()),
            None if started.elapsed() > HANDOVER_PATIENCE => {
                bail!("the session that runs the gateway does not hand it over: is it suspended?")
            }
            None => pause().await,
        }
    };
    let listener = listener.map_or_else(|| connections::bind(config.listen), Ok)?;
    Running::new(home, store.clone(), routes, info, lock, stop).run(Some(listener)).await?;
    store.settle().await;
    Ok(())
}

/// For a session: runs the gateway whenever no one else does, until `stop`.
pub async fn stand_by(
    home: Home,
    store: Store,
    own: Arc<Config>,
    standing: watch::Sender<Standing>,
    stop: CancellationToken,
) {
    let mut watch = store.watch(Topic::Control);
    let expected = describe(&store, &own, true);
    let report = |now: Standing| {
        if let Standing::Stuck(why) | Standing::Detached(why) = &now
            && *standing.borrow() != now
        {
            tracing::error!("{why}");
        }
        standing.send_if_modified(|old| std::mem::replace(old, now.clone()) != now);
    };
    let mut followed = false;
    while !stop.is_cancelled() {
        let presence = store.presence();
        // Its senders would be refused if a session with another secret got in before its own.
        let others_go_first = matches!(*standing.borrow(), Standing::Detached(_))
            && store.read(|db| db.sessions(None)).is_ok_and(|live| live.iter().any(|session| session.taking));
        let lock =
            if others_go_first || presence.is_held(Lock::Serve) { Ok(None) } else { presence.try_take(Lock::Gateway) };
        let mut pause = TRY_EVERY;
        let led = async {
            let Some(lock) = lock? else {
                match presence.gateway() {
                    Some(info) => report(compare(&own, expected.as_ref().ok(), &info)),
                    None if *standing.borrow() == Standing::Unknown => pause = Duration::from_millis(10),
                    None => {}
                }
                followed |= *standing.borrow() == Standing::Attached;
                return Ok(());
            };
            presence.publish(None);
            let config = match (&own.text, &*standing.borrow()) {
                (Some(_), Standing::Stuck(_)) => Arc::new(Config::load(&home, own.overrides)?),
                // Edits that no one has reloaded must not take effect just because a process ended.
                (Some(_), _) if followed => match store.read(|db| db.active_config())? {
                    Some(text @ Some(_)) => Arc::new(Config::parse(&home, text, own.overrides)?),
                    _ => own.clone(),
                },
                _ => own.clone(),
            };
            let (info, routes) = (describe(&store, &config, true)?, Routes::start(&home, &store, config)?);
            let running = Running::new(home.clone(), store.clone(), routes, info, lock, stop.child_token());
            report(Standing::Attached);
            followed = true;
            running.run(None).await
        };
        if let Err(error) = led.await {
            report(Standing::Stuck(format!("the gateway cannot start: {error:#}")));
            pause = Duration::from_secs(1);
        }
        stop.run_until_cancelled(watch.changed_or(pause)).await;
    }
    if !store.presence().is_held(Lock::Gateway) {
        store.settle().await;
    }
}

fn compare(own: &Config, expected: Option<&GatewayInfo>, running: &GatewayInfo) -> Standing {
    // A file's address can change by reload, and the session has no part in that.
    let names_an_address = own.text.is_none() || own.overrides.listen.is_some();
    let differs = if expected.is_none_or(|expected| expected.identity != running.identity) {
        "another secret".into()
    } else if names_an_address && own.listen != running.listen && Some(own.listen) != running.bound {
        format!("another address ({}, not {})", running.listen, own.listen)
    } else {
        return Standing::Attached;
    };
    Standing::Detached(format!(
        "this session is not attached: the running gateway (process {}) has {differs}. Start both alike, or give this session a SLUICE_HOME of its own",
        running.pid
    ))
}
