//! Ordered output that never blocks its writers. A thread of its own joins what has gathered into
//! one write, so a reader that stalls holds up nothing else.

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::{Condvar, Mutex};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone)]
pub struct Outlet(Arc<Shared>);

struct Shared {
    sink: Box<dyn AsFd + Send + Sync>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// The bytes of the write under way, and when it began.
    writing: Option<(usize, Instant)>,
}

impl State {
    fn is_busy(&self) -> bool {
        self.writing.is_some() || !self.waiting.is_empty()
    }
}

impl Outlet {
    /// `wrote` hears of each write that had to wait its turn: its size, or that the reader has gone.
    pub fn new(sink: impl AsFd + Send + Sync + 'static, wrote: impl Fn(Option<usize>) + Send + 'static) -> Self {
        let shared = Arc::new(Shared { sink: Box::new(sink), state: Mutex::default(), changed: Condvar::new() });
        let outlet = Self(shared.clone());
        std::thread::spawn(move || {
            let mut batch = Vec::new();
            loop {
                let mut state = shared.state.lock();
                shared.changed.wait_while(&mut state, |state| state.waiting.is_empty());
                std::mem::swap(&mut batch, &mut state.waiting);
                state.writing = Some((batch.len(), Instant::now()));
                drop(state);

                let written = write_all(shared.sink.as_fd(), &batch);
                shared.state.lock().writing = None;
                shared.changed.notify_all();
                wrote(written.ok().map(|()| batch.len()));
                batch.clear();
                batch.shrink_to(1 << 16);
            }
        });
        outlet
    }

    /// `bytes` are whole lines.
    pub fn send(&self, mut bytes: &[u8]) {
        let (mut state, sink) = (self.0.state.lock(), self.0.sink.as_fd());
        // So much fits into whatever is ready for writing, which spares waking the thread.
        if !state.is_busy() && bytes.len() <= nix::libc::PIPE_BUF && is_ready(sink, PollTimeout::ZERO) {
            bytes = &bytes[nix::unistd::write(sink, bytes).unwrap_or(0)..];
        }
        if !bytes.is_empty() {
            state.waiting.extend_from_slice(bytes);
            self.0.changed.notify_all();
        }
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
        self.0.changed.wait_while_for(&mut self.0.state.lock(), |state| state.is_busy(), patience);
    }
}

fn is_ready(sink: BorrowedFd, patience: PollTimeout) -> bool {
    let mut polled = [PollFd::new(sink, PollFlags::POLLOUT)];
    poll(&mut polled, patience).is_ok() && polled[0].revents() == Some(PollFlags::POLLOUT)
}

/// A parent may hand over a descriptor that does not block.
fn write_all(sink: BorrowedFd, mut bytes: &[u8]) -> nix::Result<()> {
    while !bytes.is_empty() {
        match nix::unistd::write(sink, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::EAGAIN | Errno::EINTR) => _ = is_ready(sink, PollTimeout::NONE),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
