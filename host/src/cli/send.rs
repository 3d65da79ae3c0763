//! `sluice send`.

use super::args::Send;
use super::output::say;
use super::sample::Sample;
use crate::clock;
use crate::config::{Config, Overrides};
use crate::gateway::{self, Gate};
use crate::home::Home;
use crate::store::Store;
use anyhow::{Context, Result, ensure};
use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

/// The address at which this machine reaches a listener.
pub fn url(mut address: SocketAddr, route: &str) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    format!("http://{address}/{route}")
}

pub fn run(home: &Home, args: &Send) -> Result<()> {
    let config = Config::load(home, Overrides::default())?;
    let route = config.route(&args.route)?;
    let gate = Gate::for_route(route)?;
    let store = Store::open(home)?;
    let running = store.presence().gateway().and_then(|gateway| gateway.bound);
    // A signed request, or a plain token, goes only to a gateway that is known to be ours.
    let address = args
        .listen
        .listen
        .or(running)
        .context("no gateway is listening: start `sluice claude` or `sluice serve`, or see `sluice doctor`")?;
    let url = url(address, &route.name).parse()?;

    if args.file.is_none() && std::io::stdin().is_terminal() {
        say!("Type the body, and end it with Ctrl-D.")?;
    }
    let Sample { mut body, mut headers } = Sample::read(args.file.as_deref(), &args.headers)?;
    headers.extend(gate.sign(&mut body, clock::now())?);
    let request = gateway::client_builder(&url).no_proxy().build()?.post(url).headers(headers).body(body);
    let (status, id, answer) = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let response = request.send().await.with_context(|| format!("cannot reach {address}"))?;
        let id = response.headers().get("sluice-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
        anyhow::Ok((response.status().as_u16(), id, response.text().await?))
    })?;
    ensure!(status != 404, "the running gateway has no route `{}`: `sluice reload` gives it the config", route.name);
    ensure!(status != 401, "the gateway answered 401 {answer}: if the secret has changed, run `sluice reload`");
    ensure!(status == 200, "the gateway answered {status} {answer}: `sluice status` says why");
    match id.map(|id| store.read(|db| db.event(id))).transpose()?.flatten() {
        Some(event) => say!(
            "200 {answer}: event {} is {}{}",
            event.id,
            event.state.name(),
            event.reason.map_or_else(String::new, |why| format!(" ({why})"))
        ),
        None => say!("200 {answer}: no new event (a request that was taken before, a handshake or a verdict)"),
    }
}
