//! A channel under test, sluice or a peer, with an MCP client that reads and parses every push.

use crate::bodies;
use crate::load::{self, Requests};
use crate::support::*;
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

pub const GITHUB_SIGNATURE: &str = "x-hub-signature-256: sha256=";
pub const GENERIC_SIGNATURE: &str = "x-signature-256: ";

#[derive(Clone)]
pub enum Kind {
    /// With the defaults, but for the pace.
    Sluice,
    /// The same, with the gateway in `sluice serve`.
    SluiceApart,
    /// The same, through the generic handler, which stores the whole body.
    SluiceGeneric,
    Bun(PathBuf, &'static [(&'static str, &'static str)]),
}

/// With WebCrypto, and with `node:crypto`. Each measure takes the better of the two.
pub fn buns() -> [Kind; 2] {
    [&[][..], &[("HMAC", "node")]].map(|variables| Kind::Bun(repository().join("bench/channel.ts"), variables))
}

pub struct Channel {
    pub process: Process,
    _gateway: Option<Process>,
    pub requests: Arc<Requests>,
    /// When each push had been read.
    pushes: Receiver<Instant>,
    /// From the start of the process to the answer to `initialize`.
    pub start_micros: f64,
    pub site: Site,
}

fn command(site: &Site, script: &Path, more: &[(&str, &str)]) -> Command {
    let modules = repository().join("bench/node_modules");
    let mut bun = site.program(modules.join(".bin/bun"));
    bun.args(["--no-install".as_ref(), script])
        .env("NODE_PATH", modules)
        .env("WEBHOOK_SECRET", SECRET)
        .env("PORT", site.port.to_string());
    bun.envs(more.iter().copied());
    bun
}

impl Channel {
    pub fn site() -> Site {
        let site = Site::new(&(route("ci", "github", "") + "[delivery]\npace = \"off\""));
        site.run(&["handler", "inspect", "github"]).unwrap();
        site
    }

    pub fn start(kind: &Kind, site: Site) -> Self {
        let (mut command, signed) = match kind {
            Kind::Bun(script, more) => (command(&site, script, more), GENERIC_SIGNATURE),
            Kind::SluiceGeneric => {
                site.configure(
                    &(route("ci", "generic", "limits = { disk = \"20GiB\" }") + "[delivery]\npace = \"off\""),
                );
                (site.command(&["mcp"]), GENERIC_SIGNATURE)
            }
            _ => (site.command(&["mcp"]), GITHUB_SIGNATURE),
        };
        let gateway = matches!(kind, Kind::SluiceApart).then(|| site.serve());
        let initialize =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": Client::initialize_params() });

        let started = Instant::now();
        let mut process = Process::spawn(&mut command);
        let mut stdout = BufReader::with_capacity(1 << 16, process.child.stdout.take().unwrap());
        writeln!(process.child.stdin.as_ref().unwrap(), "{initialize}").unwrap();
        let mut line = String::new();
        stdout.read_line(&mut line).unwrap();
        let start_micros = crate::micros(started);
        assert_has(&line, "claude/channel");

        writeln!(process.child.stdin.as_ref().unwrap(), r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)
            .unwrap();
        let (read, pushes) = channel();
        std::thread::spawn(move || {
            #[derive(serde::Deserialize)]
            struct Line {
                params: Push,
            }
            line.clear();
            while stdout.read_line(&mut line).is_ok() && line.ends_with('\n') {
                if serde_json::from_str::<Line>(&line).unwrap().params.content.contains("Uploads time out") {
                    let _ = read.send(Instant::now());
                }
                line.clear();
            }
        });
        Self {
            process,
            _gateway: gateway,
            requests: Requests::new("/ci", signed, &bodies::github_sized()),
            pushes,
            start_micros,
            site,
        }
    }

    /// Once an event has gone all the way through.
    pub fn warm(kind: &Kind) -> Self {
        let channel = Self::start(kind, Self::site());
        channel.site.wait_for_port();
        channel.latencies(1);
        channel
    }

    /// Events a second, until the client has read the last.
    pub fn throughput(&self, connections: usize, span: Duration) -> f64 {
        let started = Instant::now();
        let answers = load::flood(self.site.port, &self.requests, connections, span);
        assert!(answers.iter().all(|(status, _)| *status == 200));
        let last = answers.iter().map(|_| self.pushes.recv_timeout(PATIENCE).unwrap()).max().unwrap();
        answers.len() as f64 / (last - started).as_secs_f64()
    }

    /// Microseconds from the start of a POST until the client has read its push, one at a time.
    pub fn latencies(&self, count: usize) -> Vec<f64> {
        let runtime = load::runtime();
        let (mut stream, mut buffer) = (runtime.block_on(load::connect(self.site.port)), Vec::new());
        let one = |_| {
            let started = Instant::now();
            assert_eq!(runtime.block_on(self.requests.send(&mut stream, &mut buffer)), 200);
            (self.pushes.recv_timeout(PATIENCE).unwrap() - started).as_secs_f64() * 1e6
        };
        (0..count).map(one).collect()
    }

    /// Microseconds on a core so far, by thread name.
    pub fn cpu(&self) -> std::collections::BTreeMap<String, f64> {
        let mut by_name = std::collections::BTreeMap::new();
        for task in std::fs::read_dir(format!("/proc/{}/task", self.process.child.id())).unwrap().flatten() {
            let read = |file| std::fs::read_to_string(task.path().join(file)).unwrap_or_default();
            let nanos: f64 = read("schedstat").split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or(0.0);
            *by_name.entry(read("comm").trim().to_owned()).or_default() += nanos / 1e3;
        }
        by_name
    }
}
