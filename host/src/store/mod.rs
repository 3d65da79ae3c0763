//! The one place where gateway, sessions and the operator's commands meet. All SQL is here.

mod accept;
mod approvals;
mod bell;
mod commands;
mod content;
mod delivery;
mod events;
mod keys;
mod outbox;
mod presence;
mod prune;
mod schema;
mod senders;
mod sessions;
mod writer;

pub use accept::{Accepted, KeptRequest, NewChat, NewEvent, Seen, Stored};
pub use approvals::{Approval, ApprovalState, Ask, Attempt, Behavior};
pub use commands::Command;
pub use content::Content;
pub use delivery::Scope;
pub use events::{Event, State};
pub use keys::{Key, Keys};
pub use outbox::{Action, Chat, Message, NewMessage, Progress};
pub use presence::{GatewayInfo, Lock, Presence};
pub use senders::Pairing;
pub use sessions::{Filter, Session};
pub use writer::{Commit, Taker};

use crate::home::{self, Home};
use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql};
use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::{oneshot, watch};
use writer::Writer;

/// What a commit may have changed, for those who wait on it.
#[derive(Clone, Copy)]
pub enum Topic {
    Events,
    Outbox,
    /// Approvals, commands, and who runs the gateway.
    Control,
}

impl Topic {
    const ALL: [Self; 3] = [Self::Events, Self::Outbox, Self::Control];

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
}

struct Shared {
    path: PathBuf,
    keys: Keys,
    presence: Presence,
    writer: Writer,
    mirror: Mutex<keys::Mirror>,
    readers: Mutex<Vec<Connection>>,
    write_fault: Mutex<Option<String>>,
    changed: [watch::Sender<()>; 3],
}

impl Shared {
    /// To this process and every other.
    fn announce(&self, topics: u8) {
        self.wake(topics);
        self.presence.bells.ring(topics);
    }

    fn wake(&self, topics: u8) {
        for topic in Topic::ALL.into_iter().filter(|topic| topics & topic.bit() != 0) {
            self.changed[topic as usize].send_replace(());
        }
    }
}

impl Store {
    pub fn open(home: &Home) -> Result<Self> {
        home::private_dir(&home.state)?;
        let presence = Presence::new(home)?;
        let path = home.state.join("sluice.db");
        let db = schema::open(&path)?;
        let keys = Keys::new(db.query_row("SELECT value FROM meta WHERE key = 'hash_key'", [], |row| row.get(0))?);
        let shared = Arc::new(Shared {
            path,
            keys,
            presence,
            writer: Writer::new(db),
            mirror: Mutex::default(),
            readers: Mutex::default(),
            write_fault: Mutex::default(),
            changed: Default::default(),
        });
        Writer::start(shared.clone())?;
        Ok(Self { shared })
    }

    /// Opens the store for a process that must hear of other processes' commits.
    pub fn open_watched(home: &Home) -> Result<Self> {
        let store = Self::open(home)?;
        let heard = store.clone();
        store.presence().bells.listen(move |topics| {
            heard.shared.wake(topics);
            if topics & Topic::Events.bit() != 0 {
                heard.nudge();
            }
        })?;
        Ok(store)
    }

    pub fn keys(&self) -> &Keys {
        &self.shared.keys
    }

    pub fn presence(&self) -> &Presence {
        &self.shared.presence
    }

    /// Why the last write failed, if it did.
    pub fn write_fault(&self) -> Option<String> {
        self.shared.write_fault.lock().clone()
    }

    pub fn watch(&self, topic: Topic) -> Watch {
        Watch(self.shared.changed[topic as usize].subscribe())
    }

    /// Wakes those who wait on a topic, in every process.
    pub fn announce(&self, topic: Topic) {
        self.shared.announce(topic.bit());
    }

    /// Reads from one snapshot, on the calling thread.
    pub fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let idle = self.shared.readers.lock().pop();
        let connection = idle.map_or_else(|| schema::connect(&self.shared.path), Ok)?;
        let result = self.shared.read(&connection, read);
        self.shared.readers.lock().push(connection);
        result
    }

    /// For reads that may be long.
    pub async fn read_aside<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.clone();
        tokio::task::spawn_blocking(move || store.read(read)).await?
    }

    /// Resolves once the change is on disk. An error from `change` fails all that share its commit,
    /// so it is for faults of the store alone.
    pub async fn write<T: Send + 'static>(&self, change: impl FnOnce(&Tx) -> Result<T> + Send + 'static) -> Result<T> {
        let (done, result) = oneshot::channel();
        self.submit(Commit::Aside, change, |outcome| drop(done.send(outcome)));
        result.await?
    }

    /// [`Self::write`], for a plain thread.
    pub fn write_blocking<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, result) = std::sync::mpsc::channel();
        self.submit(Commit::Here, change, move |outcome| drop(done.send(outcome)));
        result.recv()?
    }
}

impl Shared {
    fn read<T>(&self, connection: &Connection, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let db = Db { connection, shared: self };
        let result = db.run("BEGIN", []).and_then(|_| read(&db));
        let _ = db.run("ROLLBACK", []);
        result.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(rusqlite::ErrorCode::DatabaseCorrupt) => error.context(schema::damaged(&self.path)),
            _ => error,
        }
    }
}

pub struct Watch(watch::Receiver<()>);

impl Watch {
    /// Returns when the topic may have changed, and after `longest` anyway, since a process can
    /// die between its commit and its word of it.
    pub async fn changed_or(&mut self, longest: std::time::Duration) {
        let _ = tokio::time::timeout(longest, self.0.changed()).await;
    }

    pub async fn changed(&mut self) {
        self.changed_or(std::time::Duration::from_secs(5)).await;
    }
}

/// A consistent view of the store.
pub struct Db<'a> {
    connection: &'a Connection,
    shared: &'a Shared,
}

impl Db<'_> {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    /// The first column of the first row; `None` for no row or NULL.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.one(sql, params, |row| row.get(0))?.flatten())
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    pub fn keys(&self) -> &Keys {
        &self.shared.keys
    }

    /// What SQLite finds wrong with the file.
    pub fn faults(&self) -> Result<Vec<String>> {
        let found: Vec<String> = self.all("PRAGMA quick_check(5)", [], |row| row.get(0))?;
        Ok(found.into_iter().filter(|line| line != "ok").collect())
    }

    /// The config that the gateway last started or reloaded with; the inner `None` is no file.
    pub fn active_config(&self) -> Result<Option<Option<String>>> {
        Ok(self.value("SELECT value FROM meta WHERE key = 'config'", [])?.map(|text: AsJson<_>| text.0))
    }
}

/// A view that can also write.
pub struct Tx<'a> {
    db: Db<'a>,
    taker: &'a writer::Seat,
    marks: &'a Marks,
}

/// What a transaction has done so far.
#[derive(Default)]
struct Marks {
    touched: Cell<u8>,
    /// `None` until it has brought the mirror of keys up to date.
    added: RefCell<Option<keys::Added>>,
}

impl<'a> std::ops::Deref for Tx<'a> {
    type Target = Db<'a>;

    fn deref(&self) -> &Db<'a> {
        &self.db
    }
}

impl Tx<'_> {
    fn touch(&self, topic: Topic) {
        self.marks.touched.update(|topics| topics | topic.bit());
    }

    fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.connection.prepare_cached(sql)?.insert(params)?)
    }

    pub fn set_active_config(&self, text: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO meta VALUES ('config', ?1) ON CONFLICT DO UPDATE SET value = ?1 WHERE value != ?1";
        self.run(sql, [AsJson(text)]).map(drop)
    }
}

/// A column that holds JSON.
struct AsJson<T>(T);

impl<T: serde::Serialize> ToSql for AsJson<T> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        let text =
            serde_json::to_string(&self.0).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        text.to_sql(slot)
    }
}

impl<T: serde::de::DeserializeOwned> FromSql for AsJson<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(rusqlite::types::FromSqlError::other)
    }
}

/// Declares an enum that the store and the operator know by its variants' lower-case names.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
        pub enum $name { $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl rusqlite::ToSql for $name {
            fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.name().to_sql(slot)
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                match value.as_str()? {
                    $($text => Ok(Self::$variant),)*
                    _ => Err(rusqlite::types::FromSqlError::InvalidType),
                }
            }
        }
    };
}
use named_enum;
