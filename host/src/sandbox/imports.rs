//! What a handler's imports are linked to.

use super::failure::Stop;
use super::guest::Guest;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, Linker, Resource, ResourceType};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;

const HTTP: &str = "wasi:http/";
/// Waits up to this long end at once, and longer ones trap. Go's runtime pauses for a millisecond
/// before it prints a panic.
const MAX_SKIPPED_NANOS: u64 = 10_000_000;

/// By the start of the import's name; the first match counts.
const GRANTS: [(&str, &str); 12] = [
    ("wasi:clocks/", "the real time; sleeping traps"),
    ("wasi:random/", "real random bytes"),
    ("wasi:cli/stdout", "captured in the handler's log"),
    ("wasi:cli/stderr", "captured in the handler's log"),
    ("wasi:cli/stdin", "empty"),
    ("wasi:cli/environment", "no variables and no arguments"),
    ("wasi:cli/exit", "fails the request"),
    ("wasi:cli/terminal", "no terminal"),
    ("wasi:filesystem/", "no files"),
    ("wasi:sockets/", "no network: every use is refused"),
    ("wasi:io/", "only the streams above"),
    (HTTP, "nothing: any use traps"),
];

pub fn describe(component: &Component) -> Vec<(String, &'static str)> {
    let grant =
        |name: &str| GRANTS.iter().find(|(start, _)| name.starts_with(start)).map_or("types only", |(_, grant)| grant);
    component.component_type().imports(component.engine()).map(|(name, _)| (name.into(), grant(name))).collect()
}

pub fn link(component: &Component) -> wasmtime::Result<Linker<Guest>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    let types = component.component_type();
    if types.imports(engine).len() == 0 {
        return Ok(linker);
    }
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;

    // JavaScript toolchains import wasi:http whether or not it is used. A resource that an earlier
    // import brought is only an alias here, and must not be defined again.
    let mut seen = Vec::new();
    for (interface, import) in types.imports(engine) {
        let ComponentItem::ComponentInstance(instance) = import.ty else { continue };
        let mut stubs = if interface.starts_with(HTTP) { Some(linker.instance(interface)?) } else { None };
        for (name, item) in instance.exports(engine) {
            match (item.ty, &mut stubs) {
                (ComponentItem::Resource(resource), stubs) if !seen.contains(&resource) => {
                    seen.push(resource);
                    if let Some(stubs) = stubs {
                        stubs.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?;
                    }
                }
                (ComponentItem::ComponentFunc(_), Some(stubs)) => {
                    stubs.func_new(name, |_, _, _, _| Err(Stop::Http.into()))?
                }
                _ => {}
            }
        }
    }
    Ok(linker)
}

/// A sleeping guest would escape both fuel and the deadline, so no wait takes any time.
impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let wait = when.saturating_sub(self.now()?);
        self.subscribe_duration(wait)
    }

    fn subscribe_duration(&mut self, wait: u64) -> wasmtime::Result<Resource<DynPollable>> {
        if wait > MAX_SKIPPED_NANOS { Err(Stop::Sleep.into()) } else { self.clocks().subscribe_duration(0) }
    }
}
