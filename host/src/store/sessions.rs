//! The sessions that are running, and which events each takes.

use super::{AsJson, Db, Event, Lock, State, Topic, Tx};
use crate::clock::{self, Millis};
use anyhow::{Context, Result};
use rusqlite::params;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filter {
    pub routes: Vec<String>,
    /// Keys of meta and their globs. Each key must match one of its globs.
    pub matches: crate::Fields,
}

impl Filter {
    pub fn takes(&self, event: &Event) -> bool {
        let matches = |key: &str| {
            let value = if key == "route" { Some(event.route.as_str()) } else { event.meta.get(key) };
            let mut globs = self.matches.iter().filter(|(other, _)| other == key);
            value.is_some_and(|value| globs.any(|(_, glob)| wildmatch::WildMatch::new(glob).matches(value)))
        };
        // A failed request has no meta to match, and someone must hear of it.
        self.routes.contains(&event.route)
            && (State::FAILED.contains(&event.state) || self.matches.iter().all(|(key, _)| matches(key)))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Session {
    pub id: i64,
    pub started_at: Millis,
    pub pid: u32,
    pub project: String,
    pub filter: Filter,
    pub listening: bool,
    /// False while its client does not read, or it is not attached to the gateway.
    pub taking: bool,
}

impl Db<'_> {
    fn recorded_sessions(&self) -> Result<Vec<Session>> {
        self.all(
            "SELECT id, started_at, pid, project, filter, listening, taking FROM sessions ORDER BY id",
            [],
            |row| {
                Ok(Session {
                    id: row.get(0)?,
                    started_at: row.get(1)?,
                    pid: row.get(2)?,
                    project: row.get(3)?,
                    filter: row.get::<_, AsJson<_>>(4)?.0,
                    listening: row.get(5)?,
                    taking: row.get(6)?,
                })
            },
        )
    }

    pub fn last_session_id(&self) -> Result<i64> {
        Ok(self.value("SELECT max(id) FROM sessions", [])?.unwrap_or(0))
    }

    pub fn is_live(&self, session: i64) -> bool {
        self.shared.presence.is_held(Lock::Session(session))
    }

    /// The live sessions, oldest first. The caller's own, if it is one, needs no probing.
    pub fn sessions(&self, own: Option<i64>) -> Result<Vec<Session>> {
        let mut sessions = self.recorded_sessions()?;
        sessions.retain(|session| Some(session.id) == own || self.is_live(session.id));
        Ok(sessions)
    }
}

impl Tx<'_> {
    /// The session lives for as long as the returned lock is held. `launch` is the mark that
    /// `sluice claude` left in the environment; a nested client inherits it, so it counts once.
    pub fn join(&self, project: &str, filter: &Filter, launch: Option<&str>) -> Result<(i64, std::fs::File)> {
        for dead in self.recorded_sessions()?.iter().filter(|session| !self.is_live(session.id)) {
            self.run("DELETE FROM sessions WHERE id = ?", [dead.id])?;
            self.run("DELETE FROM rooms WHERE session = ?", [dead.id])?;
            self.shared.presence.forget(Lock::Session(dead.id));
        }
        let id = self.insert(
            "INSERT INTO sessions (started_at, pid, project, filter, launch, listening, taking)
             VALUES (?1, ?2, ?3, ?4, ?5, ?5 IS NOT NULL AND NOT EXISTS (SELECT 1 FROM sessions WHERE launch = ?5), TRUE)",
            params![clock::now(), std::process::id(), project, AsJson(filter), launch],
        )?;
        Ok((
            id,
            self.shared.presence.try_take(Lock::Session(id))?.context("another process holds this session's lock")?,
        ))
    }

    pub fn set_listening(&self, session: i64) -> Result<()> {
        if self.run("UPDATE sessions SET listening = TRUE WHERE id = ? AND NOT listening", [session])? > 0 {
            self.touch(Topic::Events);
        }
        Ok(())
    }

    pub fn set_taking(&self, session: i64, taking: bool) -> Result<()> {
        self.touch(Topic::Events);
        self.run("UPDATE sessions SET taking = ? WHERE id = ?", params![taking, session]).map(drop)
    }
}
