//! A route's own threads and queue, so that a slow handler holds up no other route. A thread takes
//! many requests for each wake-up and hands them to the store together.

use super::slot::Slot;
use super::{Judge, Payload, Refusal};
use crate::config::RouteConfig;
use crate::sandbox::THREAD_STACK;
use crate::store::{Accepted, Commit, Store, Stored};
use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// Smaller than a busy sender's connections, so that reading, handlers and the sync overlap.
const BATCH: usize = 24;
/// How long a finished request may wait for others to share its commit.
const LINGER: Duration = Duration::from_millis(3);
/// Senders give up after about ten seconds; a 503 before then tells them the truth.
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// The bodies that a route holds at once, from its queue to their commit.
const HELD_KIB: u32 = 128 << 10;

struct Job {
    payload: Payload,
    since: Instant,
    waiter: Waiter,
}

struct Waiter {
    answer: oneshot::Sender<Result<Stored, Refusal>>,
    _held: OwnedSemaphorePermit,
}

impl Waiter {
    fn tell(self, outcome: Result<Stored, Refusal>) {
        let _ = self.answer.send(outcome);
    }
}

/// Dropping it lets the threads finish what is queued, and end.
pub struct Workers(Arc<Shared>);

struct Shared {
    route: Arc<RouteConfig>,
    store: Store,
    slot: Slot,
    held: Arc<Semaphore>,
    queue: Mutex<Queue>,
    filled: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    closed: bool,
}

impl Workers {
    pub fn start(route: Arc<RouteConfig>, store: Store, slot: Slot) -> Result<Self> {
        let held = Arc::new(Semaphore::new(HELD_KIB as usize));
        let workers =
            Self(Arc::new(Shared { route, store, slot, held, queue: Mutex::default(), filled: Condvar::new() }));
        for _ in 0..workers.0.route.limits.concurrency.get() {
            let shared = workers.0.clone();
            std::thread::Builder::new().name("sandbox".into()).stack_size(THREAD_STACK).spawn(move || shared.work())?;
        }
        Ok(workers)
    }

    pub fn slot(&self) -> &Slot {
        &self.0.slot
    }

    /// Resolves once the outcome is on disk.
    pub async fn run(&self, payload: Payload) -> Result<Stored, Refusal> {
        let kib = (payload.size() >> 10).min(HELD_KIB as usize) as u32;
        let held = self.0.held.clone().try_acquire_many_owned(kib).map_err(|_| Refusal::Overloaded)?;
        let (answer, outcome) = oneshot::channel();
        {
            let mut queue = self.0.queue.lock();
            if queue.jobs.len() >= self.0.route.limits.queue.get() {
                return Err(Refusal::Overloaded);
            }
            queue.jobs.push_back(Job { payload, since: Instant::now(), waiter: Waiter { answer, _held: held } });
        }
        self.0.filled.notify_one();
        outcome.await.unwrap_or(Err(Refusal::Overloaded))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.0.queue.lock().closed = true;
        self.0.filled.notify_all();
    }
}

impl Shared {
    fn work(&self) {
        self.slot.current();
        loop {
            let mut queue = self.queue.lock();
            self.filled.wait_while(&mut queue, |queue| queue.jobs.is_empty() && !queue.closed);
            let share = queue.jobs.len().div_ceil(self.route.limits.concurrency.get().into()).min(BATCH);
            let jobs: Vec<_> = queue.jobs.drain(..share).collect();
            drop(queue);
            if jobs.is_empty() {
                return;
            }
            // A fault of the host's own must cost these requests a 503, not the route its thread.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.batch(jobs)));
        }
    }

    fn batch(&self, jobs: Vec<Job>) {
        let loaded = self.slot.current();
        let paired = match self.store.read_briefly(|db| db.senders(&self.route.name)) {
            Ok(paired) => paired,
            Err(error) => return jobs.into_iter().for_each(|job| job.waiter.tell(Err(Refusal::store(&error)))),
        };
        let judge = Judge {
            route: &self.route,
            keys: self.store.keys(),
            paired: &paired,
            handler: loaded.handler.as_deref().map_err(String::as_str),
        };

        let mut done = Vec::with_capacity(jobs.len());
        let mut handed_over = Instant::now();
        for job in jobs {
            let now = Instant::now();
            if now - handed_over > LINGER {
                self.commit(std::mem::take(&mut done), Commit::SyncAside);
                handed_over = now;
            }
            if job.payload.facts.replay_key().is_some_and(|key| self.store.remembers(key)) {
                job.waiter.tell(Ok(Stored::Duplicate));
            } else if now - job.since.max(loaded.at) > LONGEST_WAIT {
                job.waiter.tell(Err(Refusal::Overloaded));
            } else {
                done.push((judge.judge(job.payload), job.waiter));
            }
        }
        let idle = done.len() == 1 && self.queue.lock().jobs.is_empty();
        self.commit(done, if idle { Commit::Here } else { Commit::SyncAside });
        loaded.handler.iter().for_each(|handler| handler.tidy());
    }

    fn commit(&self, done: Vec<(Accepted, Waiter)>, commit: Commit) {
        if done.is_empty() {
            return;
        }
        let (requests, waiters): (Vec<_>, Vec<_>) = done.into_iter().unzip();
        let route = self.route.clone();
        self.store.submit(
            commit,
            move |tx| tx.accept(&route.name, route.limits.disk.0, requests),
            |stored| match stored {
                Ok(stored) => waiters.into_iter().zip(stored).for_each(|(waiter, stored)| waiter.tell(Ok(stored))),
                Err(error) => waiters.into_iter().for_each(|waiter| waiter.tell(Err(Refusal::store(&error)))),
            },
        );
    }
}
