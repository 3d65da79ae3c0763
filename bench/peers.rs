//! sluice beside its peers, in turns.

use crate::channel::{Channel, GENERIC_SIGNATURE, GITHUB_SIGNATURE, Kind, buns};
use crate::load::{self, Requests};
use crate::support::*;
use crate::{bodies, in_turns, median, micros, percentile, time};
use serde_json::json;
use std::time::{Duration, Instant};

const TURNS: usize = 5;
const SPAN: Duration = Duration::from_secs(3);

fn rate(channel: &Channel) -> f64 {
    channel.throughput(64, SPAN)
}

/// sluice, and the two Bun channels.
fn contenders() -> [Channel; 3] {
    let [web, node] = buns();
    [Kind::Sluice, web, node].map(|kind| Channel::warm(&kind))
}

pub fn throughput() {
    let [sluice, web, node] = contenders();
    let site = Site::bare();
    let rule = json!({ "match": { "type": "payload-hmac-sha256", "secret": SECRET, "parameter": { "source": "header", "name": "X-Signature-256" } } });
    let hooks = json!([{ "id": "ci", "execute-command": "/bin/true", "include-command-output-in-response": true, "trigger-rule": rule, "trigger-rule-mismatch-http-response-code": 401 }]);
    let hooks = site.write("hooks.json", hooks.to_string());
    let _webhook = Process::spawn(
        site.program("webhook").args(["-ip", "127.0.0.1", "-port", &site.port.to_string(), "-hooks"]).arg(hooks),
    );
    site.wait_for_port();
    let requests = Requests::new("/hooks/ci", GENERIC_SIGNATURE, &bodies::github_sized());
    let mut commands_run = || {
        let started = Instant::now();
        load::flood(site.port, &requests, 64, SPAN).iter().filter(|(status, _)| *status == 200).count() as f64
            / started.elapsed().as_secs_f64()
    };
    let whole = Channel::warm(&Kind::SluiceGeneric);
    let [ours, by_web, by_node, generic, webhook] = in_turns(
        TURNS,
        [&mut || rate(&sluice), &mut || rate(&web), &mut || rate(&node), &mut || rate(&whole), &mut commands_run],
    );
    let theirs = by_web.max(by_node);
    println!("{} B bodies, 64 connections, events a second:", bodies::github_sized().len());
    println!("  sluice {ours:.0}, Bun {theirs:.0}: {:.2}x (goal 2x)", ours / theirs);
    println!("  Bun with WebCrypto {by_web:.0}, and with node:crypto {by_node:.0}");
    println!("  sluice storing each body whole {generic:.0}: {:.2}x", generic / theirs);
    println!("  adnanh/webhook {webhook:.0}: {:.1}x (goal 10x)", ours / webhook);
    let peak = |channel: &Channel| channel.process.memory("VmHWM").unwrap() as f64 / 1024.0;
    println!("  peak memory: sluice {:.1} MiB, Bun {:.1} MiB", peak(&sluice), peak(&web).min(peak(&node)));
}

pub fn connections() {
    let [sluice, web, node] = contenders();
    for connections in [1, 4, 16, 256] {
        let rate = |channel: &Channel| channel.throughput(connections, SPAN / 2);
        let [ours, web, node] = in_turns(3, [&mut || rate(&sluice), &mut || rate(&web), &mut || rate(&node)]);
        let theirs = web.max(node);
        println!(
            "events a second at {connections} connections: sluice {ours:.0}, Bun {theirs:.0}: {:.2}x",
            ours / theirs
        );
    }
}

/// Where sluice's time goes, by thread.
pub fn profile() {
    let sluice = Channel::warm(&Kind::Sluice);
    for _ in 0..TURNS {
        let (before, started) = (sluice.cpu(), Instant::now());
        let rate = rate(&sluice);
        let events = rate * started.elapsed().as_secs_f64();
        let shares = sluice
            .cpu()
            .into_iter()
            .map(|(name, micros)| format!("{name} {:.1}", (micros - before.get(&name).unwrap_or(&0.0)) / events));
        println!("{rate:.0} events a second; µs an event: {}", shares.collect::<Vec<_>>().join(", "));
    }
}

/// Shows that the project's Bun channel is no slower than the one that `BUN_BASELINE` names.
pub fn baseline() {
    let Some(script) = std::env::var_os("BUN_BASELINE") else { return println!("skipped: BUN_BASELINE is not set") };
    let others = [Kind::Bun(script.clone().into(), &[]), Kind::Bun(script.into(), &[("TUNED", "1")])];
    let [[web, node], [plain, tuned]] = [buns(), others].map(|kinds| kinds.map(|kind| Channel::warm(&kind)));
    let [web, node, plain, tuned] =
        in_turns(TURNS, [&mut || rate(&web), &mut || rate(&node), &mut || rate(&plain), &mut || rate(&tuned)]);
    println!(
        "events a second: bench/channel.ts {:.0}, the other {plain:.0}, and with TUNED=1 {tuned:.0}",
        web.max(node)
    );
}

pub fn start() {
    let once = |kind: &Kind| Channel::start(kind, Channel::site()).start_micros / 1e3;
    let [web, node] = buns();
    let [ours, web, node] = in_turns(21, [&mut || once(&Kind::Sluice), &mut || once(&web), &mut || once(&node)]);
    let theirs = web.min(node);
    println!(
        "start to the answer to initialize: sluice {ours:.2} ms, Bun {theirs:.1} ms: {:.1}x sooner (goal 8x)",
        theirs / ours
    );
}

pub fn rest() {
    let channels = contenders();
    std::thread::sleep(Duration::from_secs(12));
    let (before, started) = (channels.each_ref().map(Channel::cpu), Instant::now());
    std::thread::sleep(Duration::from_secs(20));
    let [ours, web, node] = [0, 1, 2].map(|at| {
        let spent = channels[at]
            .cpu()
            .into_iter()
            .map(|(name, micros)| (micros - before[at].get(&name).unwrap_or(&0.0)).max(0.0));
        spent.sum::<f64>() / micros(started) * 100.0
    });
    println!("CPU at rest: sluice {ours:.3}% of a core (goal under 0.1%), Bun {:.3}%", web.min(node));
    for (field, what) in [("VmRSS", "memory at rest, after one event (goal 2x)"), ("RssAnon", "  without mapped files")]
    {
        let [ours, web, node] =
            channels.each_ref().map(|channel| channel.process.memory(field).unwrap() as f64 / 1024.0);
        let theirs = web.min(node);
        println!("{what}: sluice {ours:.1} MiB, Bun {theirs:.1} MiB: {:.2}x less", theirs / ours);
    }
}

pub fn latency() {
    let ([together, web, node], apart) = (contenders(), Channel::warm(&Kind::SluiceApart));
    let db = rusqlite::Connection::open(web.site.path("bare.db")).unwrap();
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (text TEXT)").unwrap();
    let mut commit =
        || time(500, || assert_eq!(db.execute("INSERT INTO t VALUES (hex(zeroblob(200)))", []).unwrap(), 1));
    let trip = |channel: &Channel| median(channel.latencies(500));
    let [together, apart, web, node, commit] = in_turns(
        7,
        [&mut || trip(&together), &mut || trip(&apart), &mut || trip(&web), &mut || trip(&node), &mut commit],
    );
    let bun = web.min(node);
    println!(
        "POST to push, one client, median: sluice {together:.0} µs; Bun {bun:.0} µs; a bare synced commit {commit:.0} µs"
    );
    println!(
        "  {:.2}x their sum (goal under 1.5x); from another process {:.0} µs more (goal 50 ms)",
        together / (commit + bun),
        apart - together
    );
}

pub fn isolation() {
    for mode in ["spin", "chase", "print", "allocate"] {
        let settings = format!("settings = {{ mode = \"{mode}\" }}");
        let site = Site::new(&(route("ci", "github", "") + &route("hostile", "generic", &(hostile() + &settings))));
        let _gateway = site.serve();
        site.post_github("/ci", "ping", "{}").id();
        let cause = site.event(&site.post("/hostile", "warm").id())["reason"]
            .as_str()
            .unwrap()
            .chars()
            .take(24)
            .collect::<String>();
        let (healthy, junk) = (
            Requests::new("/ci", GITHUB_SIGNATURE, &bodies::github_sized()),
            Requests::new("/hostile", GENERIC_SIGNATURE, bodies::NONCE),
        );
        let answers = std::thread::scope(|scope| {
            scope.spawn(|| load::flood(site.port, &junk, 8, SPAN));
            load::flood(site.port, &healthy, 1, SPAN)
        });
        assert!(answers.iter().all(|(status, _)| *status == 200));
        let p99 = percentile(answers.iter().map(|(_, micros)| *micros), 0.99) / 1e3;
        println!(
            "a healthy route's p99 while 8 clients flood a hostile one ({mode}: {cause}): {p99:.1} ms (goal under 20)"
        );
    }
}
