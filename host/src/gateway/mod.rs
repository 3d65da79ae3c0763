//! The half that faces the outside: it takes requests into the store, and sends the outbox.

mod admin;
mod body;
mod connections;
mod gate;
mod head;
mod ingress;
mod judge;
mod lead;
mod outbound;
mod payload;
mod pipeline;
mod prompts;
mod refusal;
mod replies;
mod route;
mod running;
mod slot;
mod tally;
mod verdict;
mod worker;

pub use gate::{Authenticated, Gate, Rejection};
pub use head::Head;
pub(crate) use ingress::has_loopback_host;
pub(crate) use judge::Judge;
pub(crate) use lead::{Standing, serve, stand_by};
pub(crate) use outbound::client_builder;
pub use payload::Payload;
pub(crate) use replies::token;
pub(crate) use tally::Report;
pub(crate) use verdict::is_request_id;

use crate::home::Home;
use crate::store::{GatewayInfo, Store};
use connections::Connections;
use parking_lot::{Mutex, RwLock};
use refusal::Refusal;
use route::Routes;
use std::sync::Arc;
use tally::Tally;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

struct Gateway {
    home: Home,
    store: Store,
    routes: RwLock<Arc<Routes>>,
    connections: Arc<Connections>,
    /// Turns at checking a large body.
    large_bodies: Semaphore,
    tally: Tally,
    /// Its own problems are those of the listeners; [`Self::info`] adds the routes'.
    info: Mutex<GatewayInfo>,
    stop: CancellationToken,
}

impl Gateway {
    fn routes(&self) -> Arc<Routes> {
        self.routes.read().clone()
    }

    fn info(&self) -> GatewayInfo {
        let mut info = self.info.lock().clone();
        info.problems.extend(self.routes().problems());
        info
    }
}
