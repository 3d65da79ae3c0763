//! A fresh instance for one call, beside Extism's.

use crate::support::*;
use crate::{bodies, in_turns, median, time};
use sluice_host::config::RouteConfig;
use sluice_host::provider::Provider;
use sluice_host::sandbox::{Access, Body, Decision, Event, Handler, Outcome, Request, Wasm};

/// As many as `extism/fresh.py` makes.
const CALLS: usize = 2000;

struct Anyone;

impl Access for Anyone {
    fn identify(&self, _: &mut Event) {}

    fn admits(&self, _: &Event, _: &Decision) -> bool {
        true
    }
}

pub fn run() {
    let (site, body) = (Site::bare(), bodies::github_sized());
    let sample = site.write("project/s.json", &body);
    // This leaves the compiled handler in the cache: only the real binary can be the compiler.
    site.run(&["handler", "inspect", "github"]).unwrap();
    let route = RouteConfig::plain("ci", "github", Provider::bundled("github").unwrap());
    let handler = Handler::load(&Wasm::read(&route.handler).unwrap(), &route.limits, &site.path("cache")).unwrap();

    let mut sluice = || {
        time(CALLS, || {
            let request = Request {
                method: "POST",
                path: "/",
                query: &[],
                headers: Vec::new(),
                body: Body::Text(&body),
                extra: Vec::new(),
            };
            let Ok(Outcome::Events(events)) = handler.run(request, body.len(), &route, &Anyone).result else {
                panic!("the handler gave no event");
            };
            assert!(events[0].event.content.contains("acme/shop"));
            handler.tidy();
        })
    };
    let mut command = || {
        let runs =
            site.json(&[&["handler", "test", "github", "--provider", "github"][..], &["s.json"; CALLS]].concat());
        assert_has(runs[0]["result"]["events"][0]["content"].as_str().unwrap(), "acme/shop");
        median(runs.as_array().unwrap().iter().map(|run| run["usage"]["micros"].as_f64().unwrap()))
    };
    let mut extism = || {
        let peers = repository().join("target/peers");
        let mut python = site.program(peers.join("venv/bin/python"));
        python.args([
            repository().join("bench/extism/fresh.py"),
            peers.join("wasm32-unknown-unknown/release/extism_peer.wasm"),
            sample.clone(),
        ]);
        let output = python.stderr(std::process::Stdio::inherit()).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
    };
    let [ours, reported, theirs] = in_turns(7, [&mut sluice, &mut command, &mut extism]);
    println!(
        "a fresh instance, its transform and its drop: sluice {ours:.1} µs, Extism {theirs:.0} µs: {:.1}x sooner (goal 15x)",
        theirs / ours
    );
    println!("  as `sluice handler test` reports it, between files and before the drop: {reported:.0} µs");
}
