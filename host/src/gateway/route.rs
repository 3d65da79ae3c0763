//! A route as it runs: its secrets read, its threads started.

use super::Gate;
use super::outbound::Platform;
use super::slot::{Health, Slot};
use super::worker::Workers;
use crate::config::{Config, RouteConfig};
use crate::home::Home;
use crate::store::Store;
use anyhow::Result;
use parking_lot::Mutex;
use std::sync::Arc;

pub struct Route {
    pub config: Arc<RouteConfig>,
    /// None on a route that only polls.
    pub gate: Option<Gate>,
    /// None on a route with no token.
    pub platform: Option<Platform>,
    pub workers: Workers,
    /// Why polling fails, while it does.
    pub poll_problem: Mutex<Option<String>>,
}

/// One config's routes. A request keeps the set that it began with.
pub struct Routes {
    pub config: Arc<Config>,
    pub all: Vec<Arc<Route>>,
}

impl Routes {
    /// Returns at once; each handler is loaded by its route's own thread.
    pub fn start(home: &Home, store: &Store, config: Arc<Config>) -> Result<Self> {
        let keys = config.routes.iter().map(|route| {
            let gate = match route.secrets.is_empty() {
                true => None,
                false if config.overrides.no_auth => Some(Gate::open()),
                false => Some(Gate::for_route(route)?),
            };
            Ok((route, gate, Platform::for_route(route)?))
        });
        let all = keys.collect::<Result<Vec<_>>>()?.into_iter().map(|(route, gate, platform)| {
            let workers = Workers::start(route.clone(), store.clone(), Slot::new(route.clone(), home.cache()))?;
            Ok(Arc::new(Route { config: route.clone(), gate, platform, workers, poll_problem: Mutex::default() }))
        });
        Ok(Self { all: all.collect::<Result<_>>()?, config })
    }

    /// Waits for every handler, and fails if one cannot be loaded.
    pub async fn ready(&self) -> Result<()> {
        for route in &self.all {
            let mut health = route.workers.slot().health.subscribe();
            if let Health::Broken(why) = &*health.wait_for(|health| *health != Health::Loading).await? {
                return Err(route.config.place.fault(why, "correct the route's handler"));
            }
        }
        Ok(())
    }

    /// A route takes its name as the first segment. With no config file, the one route takes all.
    pub fn for_path(&self, path: &str) -> Option<&Arc<Route>> {
        let name = path.split('/').find(|segment| !segment.is_empty());
        self.all.iter().find(|route| self.config.text.is_none() || Some(&*route.config.name) == name)
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.all.iter().flat_map(|route| {
            let handler =
                if let Health::Broken(why) = &*route.workers.slot().health.borrow() { Some(why.clone()) } else { None };
            let poll = route.poll_problem.lock().clone();
            handler.into_iter().chain(poll).map(|why| format!("route {}: {why}", route.config.name))
        })
    }
}
