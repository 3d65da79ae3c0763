//! The gateway's life while it holds the lock: listeners, background tasks and reloads.

use super::connections::{App, Connections, bind};
use super::route::Routes;
use super::{Gateway, admin, ingress, lead, outbound, prompts};
use crate::clock;
use crate::config::Config;
use crate::home::Home;
use crate::store::{Command, Commit, GatewayInfo, Lock, Store, Topic};
use anyhow::Result;
use std::fs::File;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const DRAIN: Duration = Duration::from_secs(10);
const PRUNE_EVERY: Duration = Duration::from_secs(300);

pub struct Running {
    gateway: Arc<Gateway>,
    ingress: Option<Port>,
    admin: Option<Port>,
    /// The tasks that belong to the current config.
    tasks: (TaskTracker, CancellationToken),
    published: Option<GatewayInfo>,
    _lock: File,
}

/// A listener that is being served. Dropping it closes the port, and lets open requests finish.
struct Port {
    asked: SocketAddr,
    listener: Arc<TcpListener>,
    _stop: tokio_util::sync::DropGuard,
}

/// A new config that is known to work, with the ports that it moves to.
struct Reloaded {
    routes: Routes,
    info: GatewayInfo,
    ingress: Option<TcpListener>,
    admin: Option<TcpListener>,
}

impl Running {
    pub fn new(
        home: Home,
        store: Store,
        routes: Routes,
        info: GatewayInfo,
        lock: File,
        stop: CancellationToken,
    ) -> Self {
        let gateway = Gateway {
            home,
            store,
            routes: Arc::new(routes).into(),
            connections: Arc::default(),
            large_bodies: Semaphore::new(1),
            tally: Default::default(),
            info: info.into(),
            stop,
        };
        Self {
            gateway: Arc::new(gateway),
            ingress: None,
            admin: None,
            tasks: Default::default(),
            published: None,
            _lock: lock,
        }
    }

    /// Until it is stopped or, in a session, until `sluice serve` asks for the gateway.
    pub async fn run(mut self, listener: Option<TcpListener>) -> Result<()> {
        let gateway = self.gateway.clone();
        let (store, in_session) = (&gateway.store, gateway.info().in_session);
        let mut watch = store.watch(Topic::Control);
        self.open_ports(listener, None);
        self.publish();
        self.start_tasks();

        let mut reloading: Option<(Vec<i64>, JoinHandle<Result<Reloaded>>)> = None;
        while !(gateway.stop.is_cancelled() || in_session && store.presence().is_held(Lock::Serve)) {
            let asked = |kind| store.read(|db| db.unanswered(kind)).unwrap_or_default();
            if let ids @ [_, ..] = &asked(Command::Report)[..] {
                self.answer(ids.to_vec(), Ok(gateway.tally.report())).await;
            }
            if reloading.is_none()
                && let ids @ [_, ..] = &asked(Command::Reload)[..]
            {
                reloading = Some((ids.to_vec(), tokio::spawn(prepare_reload(gateway.clone()))));
            }
            let pause = if gateway.info.lock().problems.is_empty() {
                Duration::from_secs(2)
            } else {
                Duration::from_millis(250)
            };
            tokio::select! {
                () = watch.changed_or(pause) => self.open_ports(None, None),
                () = gateway.stop.cancelled() => {}
                Some(prepared) = async { Some((&mut reloading.as_mut()?.1).await) } => {
                    let outcome = prepared.unwrap_or_else(|panic| Err(panic.into())).map(|reloaded| self.apply(reloaded));
                    let outcome = outcome.map_err(|error| format!("{error:#}")).inspect_err(|why| tracing::error!("the old config stays: {why}"));
                    self.publish();
                    self.answer(reloading.take().map(|(ids, _)| ids).unwrap_or_default(), outcome).await;
                }
            }
            self.publish();
        }

        gateway.stop.cancel();
        (self.ingress, self.admin) = (None, None);
        gateway.connections.tasks.close();
        let _ = tokio::time::timeout(DRAIN, gateway.connections.tasks.wait()).await;
        self.tasks.0.wait().await;
        store.presence().publish(None);
        Ok(())
    }

    async fn answer<T: serde::Serialize + Send + 'static>(&self, ids: Vec<i64>, answer: Result<T, String>) {
        if let Err(error) = self.gateway.store.write(move |tx| tx.answer(&ids, &answer)).await {
            tracing::error!("{error:#}");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn publish(&mut self) {
        let info = Some(self.gateway.info());
        if info != self.published {
            self.gateway.store.presence().publish(info.as_ref());
            self.published = info;
        }
    }

    /// Brings the ports in line with the config. One that is busy is tried again on the next call.
    fn open_ports(&mut self, ingress_listener: Option<TcpListener>, admin_listener: Option<TcpListener>) {
        let gateway = &self.gateway;
        let config = gateway.routes().config.clone();
        let mut problems = Vec::new();
        let mut open = |port: &mut Option<Port>,
                        wanted: Option<SocketAddr>,
                        ready: Option<TcpListener>,
                        app: &dyn Fn() -> (Arc<Connections>, App)| {
            if port.as_ref().map(|port| port.asked) == wanted {
                return;
            }
            *port = wanted.and_then(|asked| {
                let listener = ready
                    .map_or_else(|| bind(asked), Ok)
                    .map_err(|error| problems.push(format!("{error:#}; still trying")));
                let (listener, stop, (connections, app)) =
                    (Arc::new(listener.ok()?), gateway.stop.child_token(), app());
                let current = gateway.clone();
                let config = move || current.routes().config.clone();
                tokio::spawn(connections.accept(listener.clone(), app, config, stop.clone()));
                Some(Port { asked, listener, _stop: stop.drop_guard() })
            });
        };
        open(&mut self.ingress, Some(config.listen), ingress_listener, &|| {
            (gateway.connections.clone(), ingress::app(gateway.clone()))
        });
        open(&mut self.admin, config.admin_listen, admin_listener, &|| (Arc::default(), admin::app(gateway.clone())));

        let mut info = gateway.info.lock();
        problems
            .iter()
            .filter(|problem| !info.problems.contains(problem))
            .for_each(|problem| tracing::error!("{problem}"));
        let bound = self.ingress.as_ref().and_then(|port| port.listener.local_addr().ok());
        if let Some(address) = bound.filter(|_| bound != info.bound) {
            tracing::info!("listening on http://{address}");
        }
        (info.bound, info.problems) = (bound, problems);
    }

    fn apply(&mut self, Reloaded { routes, info, ingress, admin }: Reloaded) {
        *self.gateway.routes.write() = Arc::new(routes);
        let bound = self.gateway.info.lock().bound;
        *self.gateway.info.lock() = GatewayInfo { bound, ..info };
        self.open_ports(ingress, admin);
        self.start_tasks();
        tracing::info!("the config was reloaded");
    }

    /// The new tasks wait for the old, so that no two ever send for one route.
    fn start_tasks(&mut self) {
        let (gateway, routes) = (self.gateway.clone(), self.gateway.routes());
        let (tasks, stop) = (TaskTracker::new(), gateway.stop.child_token());
        let (old_tasks, stop_old) = std::mem::replace(&mut self.tasks, (tasks.clone(), stop.clone()));
        stop_old.cancel();
        old_tasks.close();

        let config = routes.config.clone();
        let record = move |tx: &crate::store::Tx| {
            tx.set_active_config(config.text.as_deref())?;
            tx.drop_commands_before(clock::now() - 600_000)?;
            tx.abandon_messages(
                &config
                    .routes
                    .iter()
                    .filter(|route| route.token.is_some())
                    .map(|route| route.name.to_string())
                    .collect::<Vec<_>>(),
            )
        };
        gateway
            .store
            .submit(Commit::Aside, record, |outcome| drop(outcome.inspect_err(|error| tracing::error!("{error:#}"))));

        tasks.clone().spawn(async move {
            old_tasks.wait().await;
            let store = &gateway.store;
            for route in routes.all.iter().filter(|route| route.platform.is_some()) {
                tasks.spawn(outbound::send_all(store.clone(), route.clone(), stop.clone()));
                if route.config.poll {
                    tasks.spawn(stop.clone().run_until_cancelled_owned(outbound::poll(
                        gateway.clone(),
                        routes.clone(),
                        route.clone(),
                    )));
                }
            }
            tasks.spawn(stop.clone().run_until_cancelled_owned(prompts::run(store.clone(), routes.config.clone())));
            tasks.spawn(stop.run_until_cancelled_owned(prune(store.clone(), routes.config.clone())));
        });
        self.tasks.0.close();
    }
}

/// Everything that can fail happens here, while the old config still serves.
async fn prepare_reload(gateway: Arc<Gateway>) -> Result<Reloaded> {
    let old = gateway.routes().config.clone();
    let config = Arc::new(Config::load(&gateway.home, old.overrides)?);
    let info = lead::describe(&gateway.store, &config, gateway.info().in_session)?;
    let routes = Routes::start(&gateway.home, &gateway.store, config.clone())?;
    routes.ready().await?;
    let ingress = (config.listen != old.listen).then(|| bind(config.listen)).transpose()?;
    let admin = config.admin_listen.filter(|_| config.admin_listen != old.admin_listen).map(bind).transpose()?;
    Ok(Reloaded { routes, info, ingress, admin })
}

async fn prune(store: Store, config: Arc<Config>) {
    // Keys are pruned a 256th at a time.
    let [mut slice] = crate::secret::random();
    loop {
        let config = config.clone();
        let step = store.write(move |tx| {
            let more = tx.prune_events(&config.delivery)?;
            if !more {
                tx.prune_keys(slice)?;
                tx.prune_rest(&config.delivery)?;
            }
            Ok(more)
        });
        if !step.await.inspect_err(|error| tracing::error!("pruning is held up: {error:#}")).unwrap_or(false) {
            slice = slice.wrapping_add(1);
            tokio::time::sleep(PRUNE_EVERY).await;
        }
    }
}
