//! A session from its handshake to its exit.

use super::pump::{MAX_BACKLOG, Pump};
use super::server::Server;
use super::transport::Stdio;
use super::{Joined, LAUNCH_VARIABLE, Session, protocol, relay, reminders, tools};
use crate::config::Config;
use crate::gateway::{self, Standing};
use crate::home::Home;
use crate::outlet::Outlet;
use crate::store::{Filter, Store};
use anyhow::{Result, bail};
use rmcp::ServiceExt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The client kills a server 500 ms after it has asked it to stop.
const FINISH_WORK: Duration = Duration::from_millis(150);
const FINISH_WRITING: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_secs(1);

struct Life {
    home: Home,
    config: Arc<Config>,
    filter: Filter,
    outlet: Outlet,
    store: Arc<OnceLock<Store>>,
    joined: watch::Sender<Joined>,
    initialized: CancellationToken,
    ending: CancellationToken,
    gateway: TaskTracker,
}

/// Returns soon after the end of input, a broken pipe, or `ending`.
pub async fn run(home: Home, config: Arc<Config>, filter: Filter, ending: CancellationToken) -> Result<()> {
    let routes: Vec<_> =
        config.routes.iter().filter(|route| filter.routes.iter().any(|name| **name == *route.name)).cloned().collect();
    let relays_permissions = config.approvals.is_some();
    let info = protocol::server_info(protocol::instructions(routes.iter().map(|route| &**route))?, relays_permissions);

    let store = Arc::new(OnceLock::<Store>::new());
    let (woken, broken) = (store.clone(), ending.clone());
    let outlet = Outlet::new(std::io::stdout(), move |written| match (written, woken.get()) {
        (None, _) => broken.cancel(),
        // The pump may have stopped for want of room.
        (Some(bytes), Some(store)) if bytes >= MAX_BACKLOG / 2 => store.nudge(),
        _ => {}
    });
    let (unanswered, joined) = (watch::Sender::new(0), watch::Sender::new(None));
    let transport = Stdio::start(outlet.clone(), unanswered.clone(), ending.clone());
    let (initialized, gateway) = (CancellationToken::new(), TaskTracker::new());
    let server = Server {
        info,
        tools: tools::list(&routes),
        relays_permissions,
        joined: joined.subscribe(),
        initialized: initialized.clone(),
    };
    let life = Life {
        home,
        config,
        filter,
        outlet: outlet.clone(),
        store,
        joined,
        initialized,
        ending: ending.clone(),
        gateway: gateway.clone(),
    };

    let stop = ending.clone().drop_guard();
    tokio::spawn(async move {
        let _stop = stop;
        // A client may probe a throwaway copy, so no lock, port or event is taken before `initialize`.
        match server.serve(transport).await {
            Ok(service) => drop(tokio::join!(life.join(), service.waiting())),
            Err(error) => tracing::error!("the handshake failed: {error}"),
        }
    });

    ending.cancelled().await;
    gateway.close();
    let mut unanswered = unanswered.subscribe();
    let _ =
        timeout(FINISH_WORK, async { tokio::join!(unanswered.wait_for(|&count| count == 0), gateway.wait()).1 }).await;
    outlet.flush(FINISH_WRITING);
    Ok(())
}

impl Life {
    /// Keeps trying, and lets the tools say why it has not worked yet.
    async fn join(self) {
        let (standing, mut told) = (watch::Sender::new(Standing::Unknown), String::new());
        let session = loop {
            match self.try_join(&standing).await {
                Ok(session) => break Arc::new(session),
                Err(error) => {
                    let why = format!("{error:#}");
                    if told != why && !matches!(*standing.borrow(), Standing::Detached(_)) {
                        tracing::error!("{why}");
                    }
                    told.clone_from(&why);
                    self.joined.send_replace(Some(Err(why)));
                    sleep(TICK / 4).await;
                }
            }
        };
        self.joined.send_replace(Some(Ok(session.clone())));
        session.store.seat(Pump::new(session.clone()));
        tokio::spawn(relay::run(session.clone()));
        tokio::spawn(after_grace(session.clone()));
        // Time alone refills the pace, and no one tells of a session that has died.
        loop {
            sleep(TICK).await;
            session.store.nudge();
        }
    }

    async fn try_join(&self, standing: &watch::Sender<Standing>) -> Result<Session> {
        let store = match self.store.get() {
            Some(store) => store.clone(),
            None => {
                let home = self.home.clone();
                let store = tokio::task::spawn_blocking(move || Store::open_watched(&home)).await??;
                self.gateway.spawn(gateway::stand_by(
                    self.home.clone(),
                    store.clone(),
                    self.config.clone(),
                    standing.clone(),
                    self.ending.clone(),
                ));
                self.store.get_or_init(|| store).clone()
            }
        };
        let mut standing = standing.subscribe();
        let _ = timeout(TICK, standing.wait_for(|standing| *standing != Standing::Unknown)).await;
        if let Standing::Detached(why) = &*standing.borrow() {
            bail!("{why}");
        }
        let project = std::env::var_os("CLAUDE_PROJECT_DIR").map(Into::into).or_else(|| std::env::current_dir().ok());
        let project = project.unwrap_or_default().display().to_string();
        let (filter, name, launch) = (self.filter.clone(), project.clone(), std::env::var(LAUNCH_VARIABLE).ok());
        let (id, lock) = store.write(move |tx| tx.join(&name, &filter, launch.as_deref())).await?;
        Ok(Session {
            id,
            project,
            filter: self.filter.clone(),
            delivery: self.config.delivery.clone(),
            store,
            outlet: self.outlet.clone(),
            standing,
            started: Instant::now(),
            initialized: self.initialized.clone(),
            registered: CancellationToken::new(),
            ending: self.ending.clone(),
            shown: Default::default(),
            awaited: Default::default(),
            _lock: lock,
        })
    }
}

async fn after_grace(session: Arc<Session>) {
    session.initialized.cancelled().await;
    sleep(session.delivery.startup_grace.0).await;
    let live = reminders::at_start(&session).await;
    session.registered.cancel();
    session.store.nudge();
    if let Err(error) = async { reminders::meanwhile(session, live?).await }.await {
        tracing::error!("no more reminders of unacknowledged events: {error:#}");
    }
}
