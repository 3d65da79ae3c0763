//! Ordered output that never blocks its writers. A thread of its own joins what has gathered into
//! one write, so a reader that stalls holds up nothing else.

use parking_lot::{Condvar, Mutex};
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub struct Outlet(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// The bytes of the write under way, and when it began.
    writing: Option<(usize, Instant)>,
    broken: bool,
}

impl Outlet {
    /// `wrote` hears of each write: its size, or that the reader has gone.
    pub fn new(mut sink: impl Write + Send + 'static, wrote: impl Fn(Option<usize>) + Send + 'static) -> Self {
        let outlet = Self::default();
        let shared = outlet.0.clone();
        std::thread::spawn(move || {
            let mut batch = Vec::new();
            loop {
                let mut state = shared.state.lock();
                shared.changed.wait_while(&mut state, |state| state.waiting.is_empty());
                std::mem::swap(&mut batch, &mut state.waiting);
                state.writing = Some((batch.len(), Instant::now()));
                drop(state);

                let broken = sink.write_all(&batch).and_then(|()| sink.flush()).is_err();
                let mut state = shared.state.lock();
                (state.writing, state.broken) = (None, broken);
                drop(state);
                shared.changed.notify_all();
                wrote((!broken).then_some(batch.len()));
                batch.clear();
                batch.shrink_to(1 << 16);
            }
        });
        outlet
    }

    /// `bytes` are whole lines.
    pub fn send(&self, bytes: &[u8]) {
        self.0.state.lock().waiting.extend_from_slice(bytes);
        self.0.changed.notify_all();
    }

    /// The bytes that the reader has yet to take.
    pub fn backlog(&self) -> usize {
        let state = self.0.state.lock();
        state.waiting.len() + state.writing.map_or(0, |(bytes, _)| bytes)
    }

    /// How long the write under way has waited for the reader.
    pub fn stalled_for(&self) -> Duration {
        self.0.state.lock().writing.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    pub fn flush(&self, patience: Duration) {
        let busy = |state: &mut State| !state.broken && (state.writing.is_some() || !state.waiting.is_empty());
        self.0.changed.wait_while_for(&mut self.0.state.lock(), busy, patience);
    }
}
