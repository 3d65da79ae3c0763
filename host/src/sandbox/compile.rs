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
use std::time::{Duration, Instant, SystemTime};
use wasmtime::component::Component;

/// The hidden subcommand that the child runs.
pub const COMPILE_COMMAND: &str = "compile-handler";
/// Each build of a watched JavaScript handler adds some 40 MB.
const CACHE_BYTES: u64 = 1 << 30;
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
    let _ = lock.set_modified(SystemTime::now());
    if !matches!((fs::read(&sum), checksum(&entry)), (Ok(written), Ok(found)) if written == found) {
        tracing::info!("compiling the handler {wasm}");
        compile_in_child(wasm, limits, &entry)?;
        home::replace(&sum, &checksum(&entry)?)?;
        evict(cache, CACHE_BYTES)?;
    }
    // SAFETY: the file was written by this program's own compiler, into a folder that only this
    // user can write, it has just matched its checksum, and it is only ever replaced by rename.
    #[allow(unsafe_code)]
    let component = unsafe { Component::deserialize_file(&engine, &entry) };
    component
        .map_err(|error| anyhow!("{wasm} asks for more memories, tables or instances than a handler gets: {error:#}"))
}

/// Deletes the entries that were loaded longest ago. One that is running stays mapped.
fn evict(cache: &Path, mut room: u64) -> io::Result<()> {
    let paths = fs::read_dir(cache)?.flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "cwasm")).collect();
    entries.sort_by_cached_key(|entry| entry.with_extension("lock").metadata().and_then(|lock| lock.modified()).ok());
    for entry in entries.iter().rev() {
        room = room.saturating_sub(entry.metadata().map_or(0, |file| file.len()));
        // An entry that is being loaded, as the newest is, holds its lock.
        if room == 0
            && let Ok(lock) = File::open(entry.with_extension("lock"))
            && lock.try_lock().is_ok()
        {
            ["cwasm", "sum", "lock"].iter().for_each(|end| drop(fs::remove_file(entry.with_extension(end))));
        }
    }
    Ok(())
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
    // The kernel's backstops for the watchdog below. macOS may refuse them, and the allocator
    // reserves address space by the gigabyte.
    let cores = crate::cores() as u64;
    for (resource, cap) in
        [(Resource::RLIMIT_CPU, (time.as_secs() + 5) * cores), (Resource::RLIMIT_DATA, 2 * memory as u64 + (4 << 30))]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_drops_what_was_loaded_longest_ago() {
        let cache = tempfile::tempdir().unwrap();
        let path = |name: &str, end: &str| cache.path().join(name).with_extension(end);
        for (age, name) in ["new", "recent", "old"].into_iter().enumerate() {
            fs::write(path(name, "cwasm"), [0; 100]).unwrap();
            let loaded = SystemTime::now() - Duration::from_hours(age as u64);
            File::create(path(name, "lock")).unwrap().set_modified(loaded).unwrap();
        }
        let kept = |room| {
            evict(cache.path(), room).map(|()| ["new", "recent", "old"].map(|name| path(name, "cwasm").exists()))
        };
        assert_eq!(kept(301).unwrap(), [true; 3]);
        assert_eq!(kept(250).unwrap(), [true, true, false]);
    }
}
