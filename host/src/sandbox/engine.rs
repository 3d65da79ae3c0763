//! All of wasmtime's settings.

use crate::config::Limits;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmFeatures};

/// Each memory reserves 4 GiB of address space. Toolchains emit one; a composed component has a few.
pub const MAX_MEMORIES: u32 = 8;
/// Python's output, the most elaborate, has about twenty core instances and two tables.
pub const MAX_INSTANCES: u32 = 128;
pub const MAX_TABLES: u32 = 16;
/// Twenty times what an embedded JavaScript engine needs.
pub const MAX_TABLE_ELEMENTS: usize = 200_000;

fn config() -> Config {
    let mut config = Config::new();
    // Fuel does not bound time: cache misses and host calls cost almost none.
    config.consume_fuel(true).epoch_interruption(true);
    // No toolchain here emits these, and most advisories concern the newest proposals.
    config.wasm_features(WasmFeatures::MEMORY64 | WasmFeatures::FUNCTION_REFERENCES | WasmFeatures::GC, false);
    // A backtrace would cost time in proportion to a hostile guest's depth.
    config.wasm_backtrace_max_frames(None).generate_address_map(false);
    config
}

/// For the compiler, and for machines where the pool's address space cannot be had.
pub fn on_demand() -> anyhow::Result<Engine> {
    Engine::new(&config()).map_err(|error| anyhow::anyhow!("{error:#}"))
}

pub fn pooled(limits: &Limits) -> wasmtime::Result<Engine> {
    let slots = u32::from(limits.concurrency.get());
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_core_instances(slots * MAX_INSTANCES)
        .total_memories(slots * MAX_MEMORIES)
        .total_tables(slots * MAX_TABLES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        // An interpreter's tens of thousands of functions each take room in its instance.
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(64 << 20)
        // Wiping the few pages that a request touched is far cheaper than faulting them in again.
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(256 << 10)
        .pagemap_scan(Enabled::Auto);
    Engine::new(config().allocation_strategy(pool))
}
