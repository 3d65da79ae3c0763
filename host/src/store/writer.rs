//! The one thread of a process that writes. Whatever waits for it shares its next commit.

use super::{Db, Shared, Store, Tx};
use anyhow::{Result, anyhow};
use rusqlite::Connection;
use std::cell::Cell;
use std::sync::{Arc, mpsc};

/// Runs at the end of every transaction. A session claims events this way, so that an event that
/// its own process accepts is stored and claimed with one sync.
pub trait StandingJob: Send {
    fn run(&mut self, tx: &Tx) -> Result<()>;
    fn finish(&mut self, committed: bool);
}

type Completion = Box<dyn FnOnce(Result<(), &str>)>;
/// Given no transaction, a change only prepares to hear why.
type Change = Box<dyn FnOnce(Option<&Tx>) -> (Result<()>, Completion) + Send>;

pub enum Job {
    Change(Change),
    Stand(Box<dyn StandingJob>),
    Nudge,
}

pub type Jobs = mpsc::Sender<Job>;

impl Store {
    /// `done` runs on the writer's thread, after the commit or its failure.
    pub fn submit<T: 'static>(
        &self,
        change: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let change: Change = Box::new(|tx| {
            let (value, status) = match tx.map(change).transpose() {
                Ok(value) => (value, Ok(())),
                Err(error) => (None, Err(error)),
            };
            let complete = |commit: Result<(), &str>| {
                done(
                    commit.and(value.ok_or("it was not tried")).map_err(|why| anyhow!("the store cannot write: {why}")),
                );
            };
            (status, Box::new(complete))
        });
        let _ = self.jobs.send(Job::Change(change));
    }

    pub fn stand(&self, job: impl StandingJob + 'static) {
        let _ = self.jobs.send(Job::Stand(Box::new(job)));
    }

    /// Has the standing job run soon.
    pub fn nudge(&self) {
        let _ = self.jobs.send(Job::Nudge);
    }
}

pub(super) fn start(connection: Connection, shared: Arc<Shared>) -> Result<Jobs> {
    let (jobs, inbox) = mpsc::channel();
    std::thread::Builder::new().name("store".into()).spawn(move || {
        let mut standing = None;
        while let Ok(first) = inbox.recv() {
            let mut changes = Vec::new();
            for job in std::iter::once(first).chain(inbox.try_iter()) {
                match job {
                    Job::Change(change) => changes.push(change),
                    Job::Stand(job) => standing = Some(job),
                    Job::Nudge => {}
                }
            }
            if standing.is_some() || !changes.is_empty() {
                commit(Db { connection: &connection, shared: &shared }, changes, &mut standing);
            }
        }
    })?;
    Ok(jobs)
}

fn commit(db: Db, changes: Vec<Change>, standing: &mut Option<Box<dyn StandingJob>>) {
    let tx = Tx { db, touched: Cell::new(0) };
    let mut status = tx.run("BEGIN IMMEDIATE", []).map(drop);
    let mut completions = Vec::with_capacity(changes.len());
    for change in changes {
        let (outcome, completion) = change(status.is_ok().then_some(&tx));
        status = status.and(outcome);
        completions.push(completion);
    }
    let status = status
        .and_then(|()| standing.iter_mut().try_for_each(|job| job.run(&tx)))
        .and_then(|()| tx.run("COMMIT", []).map(drop))
        .map_err(|error| format!("{:#}", tx.shared.explain(error)));
    if status.is_err() {
        let _ = tx.run("ROLLBACK", []);
        // On a full disk, this lets the next commit use the log's room again.
        let _ = tx.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    }
    if status.is_err() || tx.touched.get() != 0 {
        *tx.shared.write_fault.lock() = status.as_ref().err().map(|why| format!("the store cannot write: {why}"));
    }
    standing.iter_mut().for_each(|job| job.finish(status.is_ok()));
    // Before the completions, since a command exits as soon as its own has run.
    if status.is_ok() && tx.touched.get() != 0 {
        tx.shared.announce(tx.touched.get());
        tx.shared.presence.bells.ring(tx.touched.get());
    }
    for complete in completions {
        complete(status.as_ref().copied().map_err(String::as_str));
    }
}
