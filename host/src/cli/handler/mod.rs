//! The handler author's kit.

mod new;
mod test;

use super::args::HandlerCommand;
use super::edit::{self, Edit};
use super::output::{self, say};
use crate::config::{Config, HandlerSource, Limits, Overrides, RouteConfig, Size};
use crate::home::{self, Home};
use crate::sandbox::{self, Handler, Wasm};
use anyhow::{Result, ensure};
use std::path::Path;

pub fn run(home: &Home, command: HandlerCommand) -> Result<()> {
    match command {
        HandlerCommand::New { name, lang } => new::run(&name, &lang.to_lowercase()),
        HandlerCommand::Test(args) => test::run(home, &args),
        HandlerCommand::Inspect { file, route } => inspect(home, &file, route.as_deref()),
        HandlerCommand::Add { file, route } => add(home, &file, &route),
    }
}

/// `file` may also name a bundled handler.
fn load(home: &Home, file: &Path, limits: &Limits) -> Result<(Wasm, Handler)> {
    let bundled = file.to_str().filter(|name| !file.is_file() && sandbox::bundled_names().contains(name));
    let wasm = Wasm::read(&bundled.map_or_else(
        || HandlerSource::File { path: file.into(), pin: None },
        |name| HandlerSource::Bundled(name.into()),
    ))?;
    let handler = output::with_progress(&format!("Compiling {wasm}"), || Handler::load(&wasm, limits, &home.cache()))?;
    Ok((wasm, handler))
}

fn inspect(home: &Home, file: &Path, route: Option<&str>) -> Result<()> {
    let route = route.map(|name| Config::load(home, Overrides::default())?.route(name).cloned()).transpose()?;
    let (wasm, handler) = load(home, file, &route.as_ref().map_or_else(Limits::default, |route| route.limits.clone()))?;
    say!("sha256  {}\nsize    {}\nWIT     sluice:channel@{}\n", wasm.digest, Size(wasm.bytes.len()), wasm.wit_version)?;
    match handler.imports() {
        imports if imports.is_empty() => say!("It imports nothing.")?,
        imports => {
            output::table(["IMPORT", "WHAT IT GETS"], imports.into_iter().map(|(name, grant)| [name, grant.into()]))?
        }
    }
    route.map_or(Ok(()), |route| show_requests(&route))
}

fn show_requests(route: &RouteConfig) -> Result<()> {
    let (Some(base), Some(api)) = (route.api_base(), &route.provider.api) else {
        return say!("\nRoute {} sends no request at all: it has no token.", route.name);
    };
    say!("\nRoute {} can send these requests, and no others:", route.name)?;
    let show = |name: &str, call: &crate::provider::Call| {
        say!("  {name:8} {} {base}{}", format!("{:?}", call.method).to_uppercase(), call.path.source)
    };
    for (name, kind) in &route.provider.targets {
        let list = |names: Vec<&str>| if names.is_empty() { "nothing".into() } else { names.join(", ") };
        let (bound, free) = (
            list(kind.bound.keys().map(String::as_str).collect()),
            list(kind.free.iter().map(String::as_str).collect()),
        );
        say!(
            "\nTarget {name}{}: the host reads {bound} from the body; the handler gives {free}.",
            if kind.host_only { " (the host's own)" } else { "" }
        )?;
        kind.calls().try_for_each(|(name, call)| show(name, call))?;
    }
    let own: Vec<_> = api
        .identity
        .iter()
        .map(|identity| ("identity", &identity.call))
        .chain(api.poll.iter().filter(|_| route.poll).map(|poll| ("poll", &poll.call)))
        .collect();
    if !own.is_empty() {
        say!("\nThe host's own:")?;
    }
    own.into_iter().try_for_each(|(name, call)| show(name, call))
}

fn add(home: &Home, file: &Path, route: &str) -> Result<()> {
    let config = Config::load(home, Overrides::default())?;
    ensure!(config.text.is_some(), "there is no config yet: run `sluice init generic --route {route}` first");
    let (wasm, _) = load(home, file, &config.route(route)?.limits)?;
    // Named by digest, so that the file which the running config pins stays as it is.
    let path = format!("handlers/{route}-{}.wasm", &wasm.digest[..12]);
    home::replace(&home.config.join(&path), &wasm.bytes)?;
    let mut edit = Edit::open(home)?;
    let table = edit.table(&["routes", route])?;
    table.remove("watch");
    edit::set(table, "handler", edit::inline([("path", &*path), ("sha256", &*wasm.digest)]));
    edit.save(home)?;
    say!("Route {route} is pinned to {path}, sha256 {}.\n`sluice reload` gives it to a running gateway.", wasm.digest)
}
