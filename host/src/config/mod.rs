//! `sluice.toml`, parsed once into types that cannot be wrong. No secret is read here.

mod approvals;
mod document;
mod file;
mod route;
mod units;

pub use approvals::Approvals;
pub use document::{Document, Place, choose};
pub use file::{Address, Delivery};
pub use route::{HandlerSource, RouteConfig, SecretConfig, check_name, is_loopback, provider};
pub use units::{Limits, Pace, Size, Span};

use crate::home::{self, Home};
use crate::provider::Provider;
use crate::secret::Source;
use anyhow::{Context, Result, ensure};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8788);

/// What the command line lays over the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    pub listen: Option<SocketAddr>,
    pub no_auth: bool,
}

#[derive(Debug)]
pub struct Config {
    /// The file's text. With no file, one route takes every path.
    pub text: Option<String>,
    pub overrides: Overrides,
    pub listen: SocketAddr,
    pub admin_listen: Option<SocketAddr>,
    /// For a request's headers, and for each pause in its body.
    pub read_timeout: Duration,
    pub max_connections: usize,
    pub delivery: Delivery,
    pub routes: Vec<Arc<RouteConfig>>,
    pub approvals: Option<Approvals>,
}

impl Config {
    pub fn load(home: &Home, overrides: Overrides) -> Result<Self> {
        Self::parse(home, Self::read(home)?, overrides)
    }

    /// A broken link counts as a file, so that it is reported rather than taken for no config.
    pub fn read(home: &Home) -> Result<Option<String>> {
        let path = home.config_file();
        (path.is_symlink() || path.try_exists()?).then(|| home::read_text(&path)).transpose()
    }

    pub fn parse(home: &Home, text: Option<String>, overrides: Overrides) -> Result<Self> {
        let file = home.config_file().display().to_string();
        let doc = Document { file: &file, text: text.as_deref().unwrap_or_default() };
        let raw: file::File = doc.parse()?;

        let checked =
            raw.routes.into_iter().map(|(name, route)| RouteConfig::check(doc, home, name, route).map(Arc::new));
        let mut routes = checked.collect::<Result<Vec<_>>>()?;
        if text.is_none() {
            routes.push(Arc::new(default_route(home)));
        }
        ensure!(
            !routes.is_empty(),
            "{file}:1: there is no route\n  fix: run `sluice init PROVIDER`, or delete the file to get the default route"
        );

        let approvals = raw.approvals.map(|approvals| Approvals::check(doc, &routes, approvals)).transpose()?;
        let listen = overrides.listen.or(raw.listen.map(|address| address.0)).unwrap_or(DEFAULT_LISTEN);
        ensure!(!overrides.no_auth || listen.ip().is_loopback(), "--no-auth is for loopback only, and {listen} is not");
        Ok(Self {
            listen,
            admin_listen: raw.admin_listen.map(|address| address.0),
            read_timeout: raw.read_timeout.map_or(Duration::from_secs(10), |span| span.0),
            max_connections: raw.max_connections.map_or(1024, usize::from),
            delivery: raw.delivery,
            routes,
            approvals: approvals.filter(|_| !overrides.no_auth),
            overrides,
            text,
        })
    }

    pub fn route(&self, name: &str) -> Result<&Arc<RouteConfig>> {
        let found = self.routes.iter().find(|route| *route.name == *name);
        found.with_context(|| {
            format!("there is no route `{name}`: {}", choose(name, self.routes.iter().map(|route| &*route.name)))
        })
    }
}

fn default_route(home: &Home) -> RouteConfig {
    const VARIABLE: &str = "WEBHOOK_SECRET";
    let source = match std::env::var_os(VARIABLE) {
        Some(_) => Source::Env(VARIABLE.into()),
        None => Source::Made(home.state.join("webhook.secret")),
    };
    let provider = Provider::bundled("generic").expect("the generic provider is bundled");
    RouteConfig {
        secrets: vec![SecretConfig { source, place: Place::default() }],
        ..RouteConfig::plain("webhook", "generic", provider)
    }
}
