//! A process's one writing connection. Whatever waits for it shares its next commit.

use super::{Db, Event, Marks, Shared, Store, Tx, schema};
use anyhow::{Result, anyhow};
use parking_lot::{Condvar, Mutex};
use rusqlite::Connection;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// About the time in which a route's thread judges a batch.
const QUICK_COMMIT: Duration = Duration::from_millis(1);

/// The process's own session. It has a part in every transaction, so that an event which the same
/// process accepts is stored and claimed by one write and one sync.
pub trait Taker: Send {
    /// Claims what is waiting.
    fn begin(&mut self, tx: &Tx) -> Result<()>;
    /// For an event that is about to be stored: the session's id, if it claims it.
    fn offer(&mut self, tx: &Tx, event: &Event) -> Result<Option<i64>>;
    /// Keeps a claimed event for the commit.
    fn push(&mut self, tx: &Tx, event: Event) -> Result<()>;
    fn finish(&mut self, committed: bool);
}

pub(super) type Seat = RefCell<Option<Box<dyn Taker>>>;

type Completion = Box<dyn FnOnce(Result<(), &str>) + Send>;
/// Given no transaction, a change only prepares to hear why.
type Change = Box<dyn FnOnce(Option<&Tx>) -> (Result<()>, Completion) + Send>;

pub(super) struct Writer {
    /// `Some` when a transaction is due, be it only for the taker.
    due: Mutex<Option<Vec<Change>>>,
    woken: Condvar,
    desk: Mutex<Desk>,
    quick: AtomicBool,
}

struct Desk {
    connection: Connection,
    taker: Seat,
}

/// Who does the work.
#[derive(Clone, Copy, PartialEq)]
pub enum Commit {
    /// The store's thread, while the caller goes on.
    Aside,
    /// The caller, if the store is idle. That spares the wait for another thread, and for another core's cache.
    Here,
}

impl Store {
    /// `done` runs after the commit or its failure.
    pub fn submit<T: Send + 'static>(
        &self,
        commit: Commit,
        change: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let change: Change = Box::new(|tx| {
            let (value, status) = match tx.map(change).transpose() {
                Ok(value) => (value, Ok(())),
                Err(error) => (None, Err(error)),
            };
            let complete = |commit: Result<(), &str>| {
                let outcome = commit.and(value.ok_or("it was not tried"));
                done(outcome.map_err(|why| anyhow!("the store cannot write: {why}")));
            };
            (status, Box::new(complete))
        });
        let writer = &self.shared.writer;
        writer.due.lock().get_or_insert_default().push(change);
        match (commit == Commit::Here).then(|| writer.desk.try_lock()).flatten() {
            Some(desk) => desk.transact(&self.shared),
            None => _ = writer.woken.notify_one(),
        }
    }

    /// Whether the last commit that changed anything was quick to write and sync.
    pub fn commits_quickly(&self) -> bool {
        self.shared.writer.quick.load(Relaxed)
    }

    pub fn seat(&self, taker: impl Taker + 'static) {
        let store = self.clone();
        // The desk may be taken for as long as another process holds the database.
        tokio::task::spawn_blocking(move || {
            store.shared.writer.desk.lock().taker = RefCell::new(Some(Box::new(taker)));
            store.nudge();
        });
    }

    /// Has the taker look for events soon.
    pub fn nudge(&self) {
        self.shared.writer.due.lock().get_or_insert_default();
        self.shared.writer.woken.notify_one();
    }

    /// For a few look-ups on the way to a write. They use the writing connection if it is free, since
    /// any other finds its cache emptied by each commit.
    pub fn read_briefly<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        match self.shared.writer.desk.try_lock() {
            Some(desk) => self.shared.read(&desk.connection, read),
            None => self.read(read),
        }
    }

    /// Folds the log into the database's own file, so that a store at rest is that one file.
    pub async fn settle(&self) {
        let store = self.clone();
        let _ =
            tokio::task::spawn_blocking(move || schema::fold_log(&store.shared.writer.desk.lock().connection)).await;
    }
}

impl Writer {
    pub fn new(connection: Connection) -> Self {
        Self {
            due: Mutex::default(),
            woken: Condvar::new(),
            desk: Mutex::new(Desk { connection, taker: Seat::default() }),
            quick: true.into(),
        }
    }

    pub fn start(shared: Arc<Shared>) -> Result<()> {
        std::thread::Builder::new().name("store".into()).spawn(move || {
            let writer = &shared.writer;
            loop {
                writer.woken.wait_while(&mut writer.due.lock(), |due| due.is_none());
                writer.desk.lock().transact(&shared);
            }
        })?;
        Ok(())
    }
}

impl Desk {
    /// Makes and commits the changes that wait, if a transaction is due.
    fn transact(&self, shared: &Shared) {
        let due = shared.writer.due.lock().take();
        let Some(changes) = due.filter(|changes| self.taker.borrow().is_some() || !changes.is_empty()) else { return };
        let marks = Marks::default();
        let tx = Tx { db: Db { connection: &self.connection, shared }, taker: &self.taker, marks: &marks };
        let mut status = tx
            .run("BEGIN IMMEDIATE", [])
            .and_then(|_| self.taker.borrow_mut().iter_mut().try_for_each(|taker| taker.begin(&tx)));
        let mut completions = Vec::with_capacity(changes.len());
        for change in changes {
            let (outcome, completion) = change(status.is_ok().then_some(&tx));
            status = status.and(outcome);
            completions.push(completion);
        }
        let committing = Instant::now();
        let status = status
            .and_then(|()| tx.run("COMMIT", []).map(drop))
            .map_err(|error| format!("{:#}", shared.explain(error)));
        if status.is_err() {
            let _ = tx.run("ROLLBACK", []);
            // On a full disk, this lets the next commit use the log's room again.
            let _ = tx.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        }
        let touched = marks.touched.get();
        if status.is_err() || touched != 0 {
            shared.writer.quick.store(committing.elapsed() < QUICK_COMMIT, Relaxed);
            *shared.write_fault.lock() = status.as_ref().err().map(|why| format!("the store cannot write: {why}"));
        }
        self.taker.borrow_mut().iter_mut().for_each(|taker| taker.finish(status.is_ok()));
        if let Some(added) = marks.added.take().filter(|_| status.is_ok()) {
            shared.mirror.lock().take_in(added);
        }
        // Before the completions, since a command exits as soon as its own has run.
        if status.is_ok() && touched != 0 {
            shared.announce(touched);
        }
        for complete in completions {
            complete(status.as_ref().copied().map_err(String::as_str));
        }
    }
}
