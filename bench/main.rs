//! `make bench`. Arguments choose sections; docs/performance.md has the method. Needs Linux's /proc.

mod bodies;
mod channel;
mod instance;
mod load;
mod peers;
mod scale;
#[path = "../tests/support/mod.rs"]
mod support;
mod wide;

use std::time::Instant;

const SECTIONS: [(&str, fn()); 12] = [
    ("throughput", peers::throughput),
    ("connections", peers::connections),
    ("profile", peers::profile),
    ("baseline", peers::baseline),
    ("start", peers::start),
    ("rest", peers::rest),
    ("instance", instance::run),
    ("latency", peers::latency),
    ("isolation", peers::isolation),
    ("scale", scale::run),
    ("providers", wide::providers),
    ("interfaces", wide::interfaces),
];

/// The load generator and the client share the cores with what they measure.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let chosen: Vec<_> = args.iter().flat_map(|arg| arg.split(',')).collect();
    assert!(
        chosen.iter().all(|name| SECTIONS.iter().any(|(known, _)| known == name)),
        "the sections are {:?}",
        SECTIONS.map(|(name, _)| name)
    );
    for (name, run) in SECTIONS.into_iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(name)) {
        println!("\n== {name}");
        run();
    }
}

fn micros(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e6
}

fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 0.5)
}

/// The median microseconds of `count` runs.
fn time(count: usize, mut work: impl FnMut()) -> f64 {
    median((0..count).map(|_| {
        let started = Instant::now();
        work();
        micros(started)
    }))
}

/// The median of each contender's results, measured one after another in each turn.
fn in_turns<const N: usize>(turns: usize, mut contenders: [&mut dyn FnMut() -> f64; N]) -> [f64; N] {
    let results: Vec<_> = (0..turns).map(|_| contenders.each_mut().map(|measure| measure())).collect();
    std::array::from_fn(|contender| median(results.iter().map(|turn| turn[contender])))
}
