//! What one instance may use: memory, output, time, and a WASI with nothing in it.

use super::engine::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use super::failure::Stop;
use crate::config::Limits;
use bytes::Bytes;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

/// Enough for every runtime's streams and pollables; each handle takes host memory.
pub const MAX_HANDLES: usize = 1024;
/// For one call, which the deadline cannot interrupt.
pub const MAX_RANDOM_BYTES: usize = 1 << 20;
/// Wasmtime counts the lists' own memory against the output too.
const OUTPUT_OVERHEAD: usize = 256 << 10;

pub struct Guest {
    memory: usize,
    memory_limit: usize,
    output_left: usize,
    log_limit: usize,
    /// Made at first use, since most handlers import nothing.
    wasi: Option<Box<Wasi>>,
}

struct Wasi {
    ctx: WasiCtx,
    table: ResourceTable,
    log: Log,
}

impl Guest {
    pub fn store(engine: &Engine, limits: &Limits, body: usize, started: Instant) -> Store<Self> {
        let output = limits.output(body);
        let guest =
            Self { memory: 0, memory_limit: limits.memory.0, output_left: output, log_limit: limits.log.0, wasi: None };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| guest);
        store.set_fuel(limits.fuel(body)).expect("the engine counts fuel");
        store.set_hostcall_fuel(output + OUTPUT_OVERHEAD);
        store.set_max_component_handles(MAX_HANDLES);
        let deadline = started + limits.time.0;
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            if Instant::now() < deadline { Ok(UpdateDeadline::Continue(1)) } else { Err(Stop::Time.into()) }
        });
        store
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn log(&self) -> String {
        self.wasi.as_ref().map_or_else(String::new, |wasi| wasi.log.text())
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        // A trap names the cause; a plain refusal would surface as the guest's own abort.
        self.memory = self.memory.checked_add(bytes).filter(|&sum| sum <= self.memory_limit).ok_or(Stop::Memory)?;
        Ok(true)
    }
}

/// Takes what a call returned out of the one budget that all calls share.
pub fn spend_output(store: &mut Store<Guest>, bytes: usize) -> wasmtime::Result<()> {
    let left = store.data().output_left.checked_sub(bytes).ok_or(Stop::Output)?;
    store.data_mut().output_left = left;
    store.set_hostcall_fuel(left + OUTPUT_OVERHEAD);
    Ok(())
}

/// Sums all memories and tables: wasmtime's own limiter takes each alone.
impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(self.grow((desired - current).saturating_mul(size_of::<usize>()))? && desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(|| {
            let log = Log { kept: Arc::default(), limit: self.log_limit };
            let mut ctx = WasiCtx::builder();
            ctx.stdout(log.clone()).stderr(log.clone()).max_random_size(MAX_RANDOM_BYTES as u64);
            ctx.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
            let mut table = ResourceTable::new();
            table.set_max_capacity(MAX_HANDLES);
            Box::new(Wasi { ctx: ctx.build(), table, log })
        });
        WasiCtxView { ctx: &mut wasi.ctx, table: &mut wasi.table }
    }
}

/// Keeps the end of what is printed, where a panic's text stands. It never fills, since a full pipe
/// would make the guest panic.
#[derive(Clone)]
struct Log {
    kept: Arc<Mutex<Kept>>,
    limit: usize,
}

#[derive(Default)]
struct Kept {
    bytes: VecDeque<u8>,
    cut: bool,
}

impl Log {
    fn text(&self) -> String {
        let mut kept = self.kept.lock();
        let note = if kept.cut { "[the start is cut: raise limits.log]\n" } else { "" };
        format!("{note}{}", String::from_utf8_lossy(kept.bytes.make_contiguous()))
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}

impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut kept = self.kept.lock();
        kept.bytes.extend(&bytes[..]);
        let excess = kept.bytes.len().saturating_sub(self.limit);
        kept.bytes.drain(..excess);
        kept.cut |= excess > 0;
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(1 << 16)
    }
}
