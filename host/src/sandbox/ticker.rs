//! Moves the engines' epochs, so that a running guest looks at its deadline. Sleeps when none runs.

use parking_lot::Mutex;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;
use wasmtime::{Engine, EngineWeak};

const TICK: Duration = Duration::from_millis(20);

static ENGINES: Mutex<Vec<EngineWeak>> = Mutex::new(Vec::new());
static RUNNING: AtomicUsize = AtomicUsize::new(0);
static PARKED: AtomicBool = AtomicBool::new(false);
static TICKER: LazyLock<Thread> = LazyLock::new(|| thread::spawn(tick).thread().clone());

pub fn register(engine: &Engine) {
    ENGINES.lock().push(engine.weak());
    LazyLock::force(&TICKER);
}

pub struct Ticking(());

pub fn keep_ticking() -> Ticking {
    RUNNING.fetch_add(1, SeqCst);
    if PARKED.load(SeqCst) {
        TICKER.unpark();
    }
    Ticking(())
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}

fn tick() {
    loop {
        PARKED.store(true, SeqCst);
        if RUNNING.load(SeqCst) == 0 {
            thread::park();
        }
        PARKED.store(false, SeqCst);
        thread::sleep(TICK);
        ENGINES.lock().retain(|engine| engine.upgrade().inspect(Engine::increment_epoch).is_some());
    }
}
