//! A route's own threads and queue, so that a slow handler holds up no other route. A thread takes
//! requests one after another, and commits them together.

use super::slot::Slot;
use super::{Judge, Payload, Refusal};
use crate::config::RouteConfig;
use crate::sandbox::THREAD_STACK;
use crate::store::{Accepted, Commit, Seen, Store, Stored};
use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// Half of a busy sender's 64 connections, so that one half is read while the other is judged and synced.
const BATCH: usize = 32;
/// A batch takes no more requests after this long.
const LINGER: Duration = Duration::from_millis(3);
/// Senders give up after about ten seconds; a 503 before then tells them the truth.
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// The bodies that a route holds at once, from its queue to their commit.
const HELD_KIB: u32 = 128 << 10;

/// A request in the route's hands.
struct Job {
    held: Arc<Held>,
    since: Instant,
    answer: oneshot::Sender<Result<Stored, Refusal>>,
}

/// Shared with the caller, whose thread makes and frees it.
struct Held {
    payload: Payload,
    _share: OwnedSemaphorePermit,
}

impl Job {
    fn tell(self, outcome: Result<Stored, Refusal>) {
        // First, so that the caller is the last owner: freeing another thread's allocations is slow for both.
        drop(self.held);
        let _ = self.answer.send(outcome);
    }
}

/// Dropping it lets the threads finish what is queued, and end.
pub struct Workers(Arc<Shared>);

struct Shared {
    route: Arc<RouteConfig>,
    store: Store,
    slot: Slot,
    /// For bodies, in KiB.
    room: Arc<Semaphore>,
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
        let room = Arc::new(Semaphore::new(HELD_KIB as usize));
        let workers =
            Self(Arc::new(Shared { route, store, slot, room, queue: Mutex::default(), filled: Condvar::new() }));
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
        let share = self.0.room.clone().try_acquire_many_owned(kib).map_err(|_| Refusal::Overloaded)?;
        let (held, (answer, outcome)) = (Arc::new(Held { payload, _share: share }), oneshot::channel());
        let job = Job { held: held.clone(), since: Instant::now(), answer };
        {
            let mut queue = self.0.queue.lock();
            if queue.jobs.len() >= self.0.route.limits.queue.get() {
                return Err(Refusal::Overloaded);
            }
            queue.jobs.push_back(job);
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
        while let Some(first) = self.wait_for_job() {
            // A fault of the host's own must cost these requests a 503, not the route its thread.
            let _ = catch_unwind(AssertUnwindSafe(|| self.batch(first)));
        }
    }

    /// `None` once the queue is closed and empty.
    fn wait_for_job(&self) -> Option<Job> {
        let mut queue = self.queue.lock();
        self.filled.wait_while(&mut queue, |queue| queue.jobs.is_empty() && !queue.closed);
        queue.jobs.pop_front()
    }

    /// Leaves a job for each of the route's other threads, since finished requests wait for the one that is taken.
    fn spare_job(&self) -> Option<Job> {
        let jobs = &mut self.queue.lock().jobs;
        if jobs.len() < self.route.limits.concurrency.get().into() { None } else { jobs.pop_front() }
    }

    /// Takes in the requests that come meanwhile, since a commit costs as much as several of them.
    fn batch(&self, first: Job) {
        let loaded = self.slot.current();
        let started = Instant::now();
        let paired = match self.store.read_briefly(|db| db.senders(&self.route.name)) {
            Ok(paired) => paired,
            Err(error) => return first.tell(Err(Refusal::store(&error))),
        };
        let keys = self.store.keys();
        let judge = Judge::new(&self.route, keys, &paired, loaded.handler.as_deref().map_err(String::as_str));

        let (mut requests, mut waiters) = (Vec::with_capacity(BATCH), Vec::with_capacity(BATCH));
        let mut next = Some(first);
        while let Some(job) = next.take() {
            let seen = job.held.payload.seen(&self.route, keys);
            if seen.and_then(Seen::replay_key).is_some_and(|key| self.store.remembers(key)) {
                job.tell(Ok(Stored::Duplicate));
            } else if job.since.max(loaded.at).elapsed() > LONGEST_WAIT {
                job.tell(Err(Refusal::Overloaded));
            } else {
                requests.push(judge.judge(&job.held.payload, seen));
                waiters.push(job);
            }
            if waiters.len() < BATCH && started.elapsed() < LINGER {
                next = self.spare_job();
            }
        }
        if !waiters.is_empty() {
            self.commit(requests, waiters);
        }
        loaded.handler.iter().for_each(|handler| handler.tidy());
    }

    fn commit(&self, requests: Vec<Accepted>, waiters: Vec<Job>) {
        let lone = waiters.len() == 1 && self.queue.lock().jobs.is_empty();
        // With no core to spare, the store's thread would wait longer for one than a quick commit takes.
        let here = lone || crate::cores() <= 2 && self.store.commits_quickly();
        let route = self.route.clone();
        self.store.submit(
            if here { Commit::Here } else { Commit::Aside },
            move |tx| tx.accept(&route.name, route.limits.disk.0, requests),
            |stored| match stored {
                Ok(stored) => waiters.into_iter().zip(stored).for_each(|(waiter, stored)| waiter.tell(Ok(stored))),
                Err(error) => waiters.into_iter().for_each(|waiter| waiter.tell(Err(Refusal::store(&error)))),
            },
        );
    }
}
