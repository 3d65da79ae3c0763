//! Reading events.

use super::content::Unpacked;
use super::{AsJson, Db, KeptRequest, Keys};
use crate::clock::{self, Millis};
use crate::text::{self, Clean, Meta};
use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Row, ToSql, params};
use std::collections::VecDeque;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Queued,
    Pushed,
    Acknowledged,
    Ignored,
    Denied,
    /// Failed, and no session has been told yet.
    NewlyFailed,
    Failed,
}

impl State {
    /// In the order of their numbers in the store.
    pub const ALL: [Self; 7] =
        [Self::Queued, Self::Pushed, Self::Acknowledged, Self::Ignored, Self::Denied, Self::NewlyFailed, Self::Failed];
    pub const UNACKNOWLEDGED: [Self; 2] = [Self::Queued, Self::Pushed];
    pub const DELIVERED: [Self; 3] = [Self::Queued, Self::Pushed, Self::Acknowledged];
    pub const FAILED: [Self; 2] = [Self::NewlyFailed, Self::Failed];

    pub fn name(self) -> &'static str {
        ["queued", "pushed", "acknowledged", "ignored", "denied", "failed", "failed"][self as usize]
    }

    /// The states that the operator knows by this name, or all of them.
    pub fn named(name: Option<&str>) -> Vec<Self> {
        Self::ALL.into_iter().filter(|state| name.is_none_or(|name| name.eq_ignore_ascii_case(state.name()))).collect()
    }
}

impl ToSql for State {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        (*self as i64).to_sql(slot)
    }
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::ALL.get(usize::from(u8::column_result(value)?)).copied().ok_or(FromSqlError::InvalidType)
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub id: i64,
    pub route: String,
    pub state: State,
    pub received_at: Millis,
    pub changed_at: Millis,
    pub session: Option<i64>,
    pub notice: Option<i64>,
    pub chat: Option<i64>,
    pub room: Option<i64>,
    /// The characters of the whole content, if `content` is only its start.
    pub length: Option<i64>,
    pub fuel: Option<i64>,
    pub fuel_limit: Option<i64>,
    pub reason: Option<String>,
    pub meta: Meta,
    /// For a failed request, the cause in the host's own words.
    pub content: Clean,
}

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "SELECT id, route, state, received_at, changed_at, session, notice, chat, room, length, fuel, fuel_limit,
             reason, meta, content FROM events ",
            $rest
        )
    };
}

impl Event {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            route: row.get(1)?,
            state: row.get(2)?,
            received_at: row.get(3)?,
            changed_at: row.get(4)?,
            session: row.get(5)?,
            notice: row.get(6)?,
            chat: row.get(7)?,
            room: row.get(8)?,
            length: row.get(9)?,
            fuel: row.get(10)?,
            fuel_limit: row.get(11)?,
            reason: row.get(12)?,
            meta: row.get::<_, AsJson<_>>(13)?.0,
            content: Clean::new(row.get::<_, Unpacked>(14)?.0),
        })
    }

    /// The attributes and content that Claude is given.
    pub fn into_push(self, keys: &Keys) -> (Meta, Clean) {
        let mut meta = Meta::default();
        meta.set("route", self.route);
        meta.set("event_id", self.id.to_string());
        meta.set("received_at", clock::rfc3339(self.received_at));
        if let Some(chat) = self.chat {
            meta.set("chat_id", keys.chat_id(chat));
        }
        meta.append(&self.meta);
        let Some(length) = self.length else { return (meta, self.content) };
        meta.set("truncated", "true");
        let (id, shown) = (self.id, self.content.chars().count());
        let note =
            format!("[Cut at {shown} of {length} characters. Read on with inbox(event_id=\"{id}\", offset={shown}).]");
        (meta, Clean::new(format!("{}\n{note}", &*self.content)))
    }
}

/// Events in the order of their ids. Each state of each route is one range of an index, read a
/// page at a time, so the cost follows what is read and not what is stored.
pub struct Scan<'a> {
    db: &'a Db<'a>,
    newest_first: bool,
    lanes: Vec<Lane<'a>>,
}

struct Lane<'a> {
    state: State,
    route: &'a str,
    /// What is still unread.
    ids: RangeInclusive<i64>,
    page: VecDeque<Event>,
    page_size: u32,
}

impl Scan<'_> {
    pub fn newest_first(self) -> Self {
        Self { newest_first: true, ..self }
    }

    fn advance(&mut self) -> Result<Option<Event>> {
        for lane in self.lanes.iter_mut().filter(|lane| lane.page.is_empty() && !lane.ids.is_empty()) {
            let sql = match self.newest_first {
                true => select_events!("WHERE state = ? AND route = ? AND id BETWEEN ? AND ? ORDER BY id DESC"),
                false => select_events!("WHERE state = ? AND route = ? AND id BETWEEN ? AND ? ORDER BY id"),
            };
            let (first, last) = lane.ids.clone().into_inner();
            let mut statement = self.db.connection.prepare_cached(sql)?;
            let rows = statement.query_map(params![lane.state, lane.route, first, last], Event::read)?;
            lane.page = rows.take(lane.page_size as usize).collect::<Result<_, _>>()?;
            lane.ids = match lane.page.back().filter(|_| lane.page.len() == lane.page_size as usize) {
                Some(end) if self.newest_first => first..=end.id - 1,
                Some(end) => end.id + 1..=last,
                None => RangeInclusive::new(1, 0),
            };
            lane.page_size = (lane.page_size * 4).min(256);
        }
        let rank = |lane: &&mut Lane| if self.newest_first { -lane.page[0].id } else { lane.page[0].id };
        Ok(self
            .lanes
            .iter_mut()
            .filter(|lane| !lane.page.is_empty())
            .min_by_key(rank)
            .and_then(|lane| lane.page.pop_front()))
    }
}

impl Iterator for Scan<'_> {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Result<Event>> {
        self.advance().transpose()
    }
}

impl Db<'_> {
    pub fn scan<'a>(&'a self, routes: &'a [String], states: &[State], ids: RangeInclusive<i64>) -> Scan<'a> {
        self.scan_each(routes.iter().map(|route| (route.as_str(), ids.clone())), states)
    }

    /// Like [`Self::scan`], with a range of its own for each route.
    pub fn scan_each<'a>(
        &'a self,
        routes: impl Iterator<Item = (&'a str, RangeInclusive<i64>)>,
        states: &[State],
    ) -> Scan<'a> {
        let lanes = routes.flat_map(|(route, ids)| {
            states.iter().map(move |&state| Lane {
                state,
                route,
                ids: ids.clone(),
                page: VecDeque::new(),
                page_size: 16,
            })
        });
        Scan { db: self, newest_first: false, lanes: lanes.collect() }
    }

    pub fn event(&self, id: i64) -> Result<Option<Event>> {
        self.one(select_events!("WHERE id = ?"), [id], Event::read)
    }

    pub fn oldest_unacknowledged(&self, route: &str) -> Result<Option<Event>> {
        self.scan(&[route.into()], &State::UNACKNOWLEDGED, 1..=i64::MAX).next().transpose()
    }

    /// The events of a chat in these states, for as long as `visit` asks for more.
    pub fn visit_chat(&self, chat: i64, states: &[State], mut visit: impl FnMut(Event) -> bool) -> Result<()> {
        if let Some(lone) = self.event(chat)?.filter(|first| first.chat == Some(chat) && first.room.is_none()) {
            let _ = states.contains(&lone.state) && visit(lone);
            return Ok(());
        }
        let sql = select_events!("WHERE chat = ? AND state = ? AND room IS NOT NULL ORDER BY id DESC");
        let mut statement = self.connection.prepare_cached(sql)?;
        for state in states {
            for event in statement.query_map(params![chat, state], Event::read)? {
                if !visit(event?) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// At most `bytes` of an event's whole content, from character `offset` on.
    pub fn content_from(&self, event: &Event, offset: usize, bytes: usize) -> Result<String> {
        let offset = offset.min(i64::MAX as usize) as i64;
        let sql = "SELECT start, text FROM parts WHERE event = ?1
                   AND start >= coalesce((SELECT max(start) FROM parts WHERE event = ?1 AND start <= ?2), 0) ORDER BY start";
        let mut parts = self.connection.prepare_cached(sql)?;
        let parts =
            parts.query_map([event.id, offset], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Unpacked>(1)?.0)))?;
        let mut page = String::new();
        for part in std::iter::once(Ok((0, event.content.to_string()))).chain(parts) {
            let (start, text) = part?;
            page.push_str(&text[text::first_chars(&text, (offset - start).max(0) as usize).len()..]);
            if page.len() >= bytes {
                break;
            }
        }
        page.truncate(page.floor_char_boundary(bytes));
        Ok(page)
    }

    pub fn keeps_request(&self, event: i64) -> Result<bool> {
        Ok(self.value::<i64>("SELECT 1 FROM requests WHERE event = ?", [event])?.is_some())
    }

    /// What the event counts against its route's quota.
    pub fn kept_bytes(&self, event: i64) -> Result<usize> {
        Ok(self.value::<i64>("SELECT size FROM events WHERE id = ?", [event])?.unwrap_or(0) as usize)
    }

    pub fn kept_request(&self, event: i64) -> Result<Option<KeptRequest>> {
        self.one("SELECT head, body FROM requests WHERE event = ?", [event], |row| {
            Ok(KeptRequest { head: row.get::<_, AsJson<_>>(0)?.0, body: row.get::<_, Vec<u8>>(1)?.into() })
        })
    }

    /// Every route that has stored something, whether or not it is still configured.
    pub fn routes(&self) -> Result<Vec<String>> {
        self.all("SELECT name FROM routes", [], |row| row.get(0))
    }

    pub fn bytes_used(&self, route: &str) -> Result<i64> {
        Ok(self.value("SELECT bytes FROM routes WHERE name = ?", [route])?.unwrap_or(0))
    }

    /// Counts no further than `cap`.
    pub fn count(&self, route: &str, states: &[State], cap: i64) -> Result<i64> {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM events WHERE state = ? AND route = ? LIMIT ?)";
        states
            .iter()
            .try_fold(0, |sum, state| Ok(sum + self.value(sql, params![state, route, cap - sum])?.unwrap_or(0)))
    }

    pub fn last_event_id(&self) -> Result<i64> {
        let sql = "SELECT max(coalesce((SELECT max(id) FROM events), 0), coalesce((SELECT value FROM meta WHERE key = 'last_pruned'), 0))";
        Ok(self.value(sql, [])?.unwrap_or(0))
    }

    /// Events for each of the last `minutes`, oldest first. Ids rise with time, so each minute
    /// takes a binary search and no counting.
    pub fn traffic(&self, minutes: i64) -> Result<Vec<i64>> {
        let (now, end) = (clock::now(), self.last_event_id()? + 1);
        let first_since = |time: Millis| -> Result<i64> {
            let (mut low, mut high) = (1, end);
            while low < high {
                let middle = low.midpoint(high);
                let found: Option<Millis> =
                    self.value("SELECT received_at FROM events WHERE id >= ? ORDER BY id LIMIT 1", [middle])?;
                if found.is_some_and(|at| at < time) { low = middle + 1 } else { high = middle }
            }
            Ok(self.value("SELECT min(id) FROM events WHERE id >= ?", [low])?.unwrap_or(end))
        };
        let edges = (1..=minutes)
            .rev()
            .map(|back| first_since(now - back * 60_000))
            .chain([Ok(end)])
            .collect::<Result<Vec<_>>>()?;
        Ok(edges.windows(2).map(|edge| (edge[1] - edge[0]).max(0)).collect())
    }
}
