//! Ways to use too much. Each takes an amount, so that a test can also stay inside the limit;
//! without one it never stops.

use std::hint::black_box;

use wasip2::cli::stdout::get_stdout;
use wasip2::random::random::get_random_bytes;

fn repeat(times: Option<usize>, mut action: impl FnMut()) {
    match times {
        Some(times) => (0..times).for_each(|_| action()),
        None => loop {
            action();
        },
    }
}

pub fn spin(turns: Option<usize>) -> String {
    repeat(turns, || black_box(()));
    "spun".into()
}

/// Each load waits for the one before and misses the cache: much time for little fuel.
pub fn chase() -> ! {
    const WORDS: usize = 16 << 20;
    let memory = black_box(vec![0_usize; WORDS]);
    let mut at = 0_usize;
    loop {
        at = (at.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) ^ memory[at]) % WORDS;
        black_box(at);
    }
}

/// Keeps nothing in linear memory, so that it is the host's stack that fills.
#[inline(never)]
pub fn recurse(depth: usize) -> usize {
    if depth == 0 {
        return 0;
    }
    let below = recurse(depth - 1);
    // An effect after the call keeps the optimiser from making a loop of it.
    black_box(());
    below + 1
}

pub fn allocate(mib: Option<usize>) -> String {
    repeat(mib, || std::mem::forget(black_box(Vec::<u8>::with_capacity(1 << 20))));
    "allocated".into()
}

pub fn print(lines: Option<usize>) -> String {
    let stdout = get_stdout();
    let line = "chatter ".repeat(12) + "end\n";
    repeat(lines, || stdout.blocking_write_and_flush(line.as_bytes()).expect("stdout is open"));
    "printed".into()
}

pub fn random(bytes: usize, turns: Option<usize>) -> String {
    let mut last = Vec::new();
    repeat(turns, || last = get_random_bytes(bytes as u64));
    format!("{last:?}")
}

pub fn handles() -> ! {
    loop {
        std::mem::forget(get_stdout());
    }
}
