//! An event's way from queued to acknowledged.

use super::{AsJson, Db, Event, State, Topic, Tx};
use crate::clock::{self, Millis};
use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

/// The events that a notice stands for, among those from `first` to `last`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scope {
    /// The session that was told.
    pub session: i64,
    pub first: i64,
    pub last: i64,
    /// For a reminder: those pushed by this time, to any but the `spared` sessions. A summary's
    /// events name it themselves.
    pub pushed_by: Option<Millis>,
    pub spared: Vec<i64>,
}

impl Scope {
    pub fn empty(session: i64) -> Self {
        Self { session, first: 1, last: 0, pushed_by: None, spared: Vec::new() }
    }

    pub fn covers(&self, notice: i64, event: &Event) -> bool {
        match self.pushed_by {
            Some(time) => {
                event.changed_at <= time && event.session.is_some_and(|session| !self.spared.contains(&session))
            }
            None => event.notice == Some(notice),
        }
    }
}

impl Db<'_> {
    pub fn room_holder(&self, room: i64) -> Result<Option<i64>> {
        self.value("SELECT session FROM rooms WHERE room = ?", [room])
    }

    pub fn notice(&self, id: i64) -> Result<Option<Scope>> {
        Ok(self.value("SELECT scope FROM notices WHERE id = ?", [id])?.map(|scope: AsJson<_>| scope.0))
    }
}

impl Tx<'_> {
    /// Written before the push itself: a crash between the two leaves the event in `inbox`,
    /// where the other order could push it twice.
    pub fn mark_pushed(&self, event: &Event, session: i64, notice: Option<i64>) -> Result<()> {
        let state = if event.state == State::NewlyFailed { State::Failed } else { State::Pushed };
        let sql = "UPDATE events SET state = ?, session = ?, notice = ?, changed_at = ? WHERE id = ?";
        self.run(sql, params![state, session, notice, clock::now(), event.id]).map(drop)
    }

    pub fn hold_room(&self, room: i64, session: i64) -> Result<()> {
        self.run("INSERT OR REPLACE INTO rooms VALUES (?, ?)", [room, session]).map(drop)
    }

    pub fn add_notice(&self, scope: &Scope) -> Result<i64> {
        self.insert("INSERT INTO notices (created_at, scope) VALUES (?, ?)", params![clock::now(), AsJson(scope)])
    }

    pub fn set_scope(&self, notice: i64, scope: &Scope) -> Result<()> {
        self.run("UPDATE notices SET scope = ? WHERE id = ?", params![AsJson(scope), notice]).map(drop)
    }

    /// False if the event was not waiting for it.
    pub fn acknowledge(&self, event: i64) -> Result<bool> {
        self.touch(Topic::Events);
        let sql = "UPDATE events SET state = ?, changed_at = ? WHERE id = ? AND state IN (?, ?)";
        Ok(self.run(sql, params![State::Acknowledged, clock::now(), event, State::Queued, State::Pushed])? == 1)
    }
}
