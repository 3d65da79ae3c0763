//! Compilation, which a hostile file can make endless: done in a child process with a time and
//! memory cap, into a private cache.

use super::{Wasm, engine};
use crate::config::Limits;
use crate::home;
use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use wasmtime::component::Component;

/// The hidden subcommand that the child runs.
pub const COMPILE_COMMAND: &str = "compile-handler";
const OUT_OF_TIME: i32 = 70;
const OUT_OF_MEMORY: i32 = 71;

pub fn cached(wasm: &Wasm, limits: &Limits, cache: &Path) -> Result<Component> {
    let engine = engine::pooled(limits).or_else(|_| engine::on_demand())?;
    let mut compatibility = highway::HighwayHasher::default();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    let entry = cache.join(format!("{}-{:016x}.cwasm", wasm.digest, std::hash::Hasher::finish(&compatibility)));
    let (sum, lock) = (entry.with_extension("sum"), entry.with_extension("lock"));

    home::private_dir(cache)?;
    // Routes and processes that share a handler compile it once.
    let lock = home::lock_file(&lock)?;
    lock.lock()?;
    if !matches!((fs::read(&sum), checksum(&entry)), (Ok(written), Ok(found)) if written == found) {
        tracing::info!("compiling the handler {wasm}");
        compile_in_child(wasm, limits, &entry)?;
        home::replace(&sum, &checksum(&entry)?)?;
    }
    // SAFETY: the file was written by this program's own compiler, into a folder that only this
    // user can write, it has just matched its checksum, and it is only ever replaced by rename.
    #[allow(unsafe_code)]
    let component = unsafe { Component::deserialize_file(&engine, &entry) };
    component
        .map_err(|error| anyhow!("{wasm} asks for more memories, tables or instances than a handler gets: {error:#}"))
}

/// Guards against damage, not against someone who can write the cache.
fn checksum(path: &Path) -> io::Result<Vec<u8>> {
    let mut hasher = highway::HighwayHasher::default();
    io::copy(&mut io::BufReader::with_capacity(1 << 16, File::open(path)?), &mut hasher)?;
    Ok(format!("{:016x}\n", std::hash::Hasher::finish(&hasher)).into())
}

fn compile_in_child(wasm: &Wasm, limits: &Limits, entry: &Path) -> Result<()> {
    let cache = entry.parent().context("the cache is a folder")?;
    // The child gets the bytes that were hashed, whatever happens to their file meanwhile.
    let mut input = tempfile::tempfile_in(cache)?;
    input.write_all(&wasm.bytes)?;
    input.rewind()?;
    // This link still leads to the running program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let child = Command::new(program)
        .arg(COMPILE_COMMAND)
        .arg(entry)
        .args([limits.compile_time.0.as_millis().to_string(), limits.compile_memory.0.to_string()])
        .env_clear()
        .stdin(input)
        .stdout(Stdio::null())
        .output()
        .context("cannot start the compiler")?;
    let said = String::from_utf8_lossy(&child.stderr);
    match child.status.code() {
        Some(0) => Ok(()),
        Some(OUT_OF_TIME) => {
            bail!("compiling {wasm} took longer than {}: raise limits.compile_time", limits.compile_time)
        }
        Some(OUT_OF_MEMORY) => {
            bail!("compiling {wasm} took more than {}: raise limits.compile_memory", limits.compile_memory)
        }
        _ => bail!("{wasm} cannot be compiled ({}): {}", child.status, crate::text::line(&said, 500)),
    }
}

/// The child's side: compiles standard input into `entry`, and ends itself at either cap.
pub fn compile_in_this_process(entry: &Path, time: Duration, memory: usize) -> Result<()> {
    let (deadline, parent) = (Instant::now() + time, parent_id());
    // The kernel's backstops for the watchdog below. macOS may refuse them.
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    for (resource, cap) in
        [(Resource::RLIMIT_CPU, (time.as_secs() + 5) * cores), (Resource::RLIMIT_DATA, 2 * memory as u64 + (1 << 30))]
    {
        let _ = setrlimit(resource, cap, cap);
    }
    let over_a_cap = move || {
        let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
        let peak = getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.max_rss() as usize * unit);
        if peak > memory {
            std::process::exit(OUT_OF_MEMORY);
        }
        if Instant::now() > deadline || parent_id() != parent {
            std::process::exit(OUT_OF_TIME);
        }
    };
    std::thread::spawn(move || {
        loop {
            over_a_cap();
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    ensure!(!bytes.is_empty(), "no handler on standard input");
    let compiled = engine::on_demand()?.precompile_component(&bytes).map_err(|error| anyhow!("{error:#}"))?;
    over_a_cap();
    home::replace(entry, &compiled)
}
