//! The log, on stderr. A reader that stalls costs lines, never requests.

use super::args::LogFormat;
use crate::outlet::Outlet;
use std::io;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const MAX_BACKLOG: usize = 1 << 20;

struct Lines(Outlet);

impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.backlog() < MAX_BACKLOG {
            self.0.send(line);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Commands say what they have to say themselves, so only a server logs by default.
pub fn start(format: LogFormat, is_server: bool) -> Option<Outlet> {
    let level = std::env::var("SLUICE_LOG").ok().and_then(|level| level.trim().parse::<Level>().ok());
    let level = level.or(is_server.then_some(Level::INFO))?;
    let outlet = Outlet::new(io::stderr(), |_| {});
    let lines = outlet.clone();
    // Libraries are kept to their errors: below that they may log addresses and payloads.
    let filter = Targets::new().with_default(Level::ERROR).with_target(env!("CARGO_CRATE_NAME"), level);
    let layer = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || Lines(lines.clone()));
    match format {
        LogFormat::Text => tracing_subscriber::registry().with(filter).with(layer).init(),
        LogFormat::Json => tracing_subscriber::registry().with(filter).with(layer.json().flatten_event(true)).init(),
    }
    Some(outlet)
}
