//! Whether anything slows down as the store grows.

use crate::channel::{Channel, Kind};
use crate::support::*;
use crate::{median, micros, time};
use serde_json::json;
use std::time::{Duration, Instant};

/// Copies one real event, with a replay key for each copy. Half stay unacknowledged.
fn filled(events: i64) -> Site {
    let Channel { site, .. } = Channel::warm(&Kind::Sluice);
    let db = rusqlite::Connection::open(site.path("sluice.db")).unwrap();
    db.execute_batch(&format!(
        "PRAGMA cache_size = -500000; BEGIN;
         CREATE TEMP TABLE copies AS WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {events})
             SELECT i, events.* FROM n, events;
         UPDATE copies SET id = i, state = 1 + i % 2;
         ALTER TABLE copies DROP COLUMN i;
         INSERT INTO events SELECT * FROM copies;
         INSERT INTO keys SELECT random() AS key, random(), 1 << 60, 1 FROM copies ORDER BY key;
         COMMIT; PRAGMA wal_checkpoint(TRUNCATE)"
    ))
    .unwrap();
    site
}

fn measure(events: i64) -> [f64; 6] {
    let site = filled(events);
    let ready = |_| {
        let started = Instant::now();
        let mut client = Client::start(&mut site.command(&["mcp"]));
        assert_has(&client.inbox(), "upload.rs");
        micros(started)
    };
    let start = median((0..15).map(ready));
    let mut client = site.session(&[]);
    let inbox = time(50, || drop(client.call("inbox", json!({})).unwrap()));
    drop(client);
    let [list, as_json] =
        [&["events"][..], &["events", "--json"]].map(|args| time(9, || drop(site.run(args).unwrap())));

    let channel = Channel::start(&Kind::Sluice, site);
    channel.site.wait_for_port();
    channel.latencies(1);
    [median(channel.latencies(1000)), 1e6 / channel.throughput(64, Duration::from_secs(2)), inbox, list, as_json, start]
}

pub fn run() {
    let (small, large) = (measure(10_000), measure(1_000_000));
    println!("{:34}{:>12}{:>12}  (µs; goal at most 2x)", "stored events", "10,000", "1,000,000");
    let names = [
        "accept, one client",
        "accept, 64 clients, each",
        "inbox",
        "sluice events",
        "sluice events --json",
        "start to the first inbox",
    ];
    for ((name, small), large) in names.iter().zip(small).zip(large) {
        println!("{name:34}{small:12.0}{large:12.0}  {:.2}x", large / small);
    }
}
