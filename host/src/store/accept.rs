//! Storing what became of a request.

use super::{AsJson, Content, Event, Key, State, Topic, Tx};
use crate::clock::{self, Millis};
use crate::gateway::Head;
use crate::provider::Target;
use crate::sandbox::Usage;
use crate::text::Meta;
use anyhow::Result;
use bytes::Bytes;
use rusqlite::{CachedStatement, ToSql, params};

/// A row's share of the indexes and keys.
const ROW_OVERHEAD: usize = 160;
const DAY: Millis = 86_400_000;
/// Far longer than events are kept, and than any platform retries.
const REPLAY_WINDOW: Millis = 400 * DAY;

/// How a request is known again.
#[derive(Clone, Copy)]
pub enum Seen {
    /// A second one is a replay.
    Once(Key),
    /// A second one is counted.
    Counted(Key),
}

impl Seen {
    /// The key under which a second request is a replay, and not a repeat to count.
    pub fn replay_key(self) -> Option<Key> {
        if let Self::Once(key) = self { Some(key) } else { None }
    }
}

pub struct Accepted {
    pub seen: Option<Seen>,
    pub events: Vec<NewEvent>,
    pub usage: Option<Usage>,
    pub request: Option<KeptRequest>,
}

pub struct KeptRequest {
    pub head: Head,
    pub body: Bytes,
}

pub struct NewEvent {
    pub state: State,
    pub reason: Option<String>,
    pub meta: Meta,
    pub content: Content,
    pub topic: Option<Key>,
    pub dedupe: Option<Key>,
    pub chat: Option<NewChat>,
}

impl NewEvent {
    /// A record that is not for Claude.
    pub fn undelivered(state: State, reason: String) -> Self {
        Self {
            state,
            reason: Some(reason),
            meta: Meta::default(),
            content: Content::default(),
            topic: None,
            dedupe: None,
            chat: None,
        }
    }
}

pub enum NewChat {
    /// Replies are read over HTTP, and belong to this event alone.
    Lone,
    Shared {
        key: Key,
        room: Key,
        target: Option<Target>,
        typing: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Stored {
    /// The first event that is to be delivered, or else the first record.
    Event {
        id: i64,
        state: State,
        repliable: bool,
    },
    Duplicate,
    OverQuota,
}

impl Tx<'_> {
    /// Stores one route's requests, in order.
    pub fn accept(&self, route: &str, quota: usize, requests: Vec<Accepted>) -> Result<Vec<Stored>> {
        let insert = self.connection.prepare_cached(
            "INSERT INTO events (id, route, state, received_at, changed_at, session, chat, room, topic, size, length, fuel,
             fuel_limit, reason, meta, content) VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)",
        )?;
        let mut batch = Batch { tx: self, insert, route, now: clock::now(), last_id: self.last_event_id()?, added: 0 };
        let mut room = quota as i64 - self.bytes_used(route)?;
        let mut stored = Vec::with_capacity(requests.len());
        for request in requests {
            if let Some(key) = request.seen.and_then(Seen::replay_key)
                && self.has_seen(key)?
            {
                stored.push(Stored::Duplicate);
                continue;
            }
            let needed = batch.added + request.size();
            if needed > room {
                room += self.make_room(route, needed - room)?;
            }
            stored.push(if needed > room { Stored::OverQuota } else { batch.request(request)? });
        }
        self.add_bytes(route, batch.added)?;
        Ok(stored)
    }

    pub(super) fn add_bytes(&self, route: &str, bytes: i64) -> Result<()> {
        if bytes != 0 {
            self.run(
                "INSERT INTO routes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2",
                params![route, bytes],
            )?;
        }
        Ok(())
    }

    /// Only after [`Self::has_seen`] has said, in this transaction, that the key is new.
    pub fn take_replay_key(&self, key: Key) -> Result<()> {
        self.add_key(key, REPLAY_WINDOW, 1)
    }

    /// Closes a kept request's record once its replay is stored.
    pub fn replayed(&self, route: &str, id: i64, reason: &str) -> Result<()> {
        let size = (ROW_OVERHEAD + reason.len()) as i64;
        self.add_bytes(route, size - self.kept_bytes(id)? as i64)?;
        let sql = "UPDATE events SET state = ?, reason = ?, content = '', size = ?, changed_at = ? WHERE id = ?";
        self.run(sql, params![State::Ignored, reason, size, clock::now(), id])?;
        self.run("DELETE FROM requests WHERE event = ?", [id]).map(drop)
    }

    pub fn failed_again(&self, id: i64, reason: &str) -> Result<()> {
        self.run("UPDATE events SET reason = ? WHERE id = ?", params![reason, id]).map(drop)
    }
}

impl Accepted {
    fn size(&self) -> i64 {
        self.events.iter().map(NewEvent::size).sum::<i64>() + self.request.as_ref().map_or(0, KeptRequest::size)
    }
}

impl KeptRequest {
    fn size(&self) -> i64 {
        (self.body.len() + self.head.path.len() + crate::fields_size(&self.head.query) + self.head.headers.size())
            as i64
    }
}

impl NewEvent {
    fn size(&self) -> i64 {
        let target = match &self.chat {
            Some(NewChat::Shared { target: Some(target), .. }) => crate::fields_size(&target.params),
            _ => 0,
        };
        let reason = self.reason.as_ref().map_or(0, String::len);
        (ROW_OVERHEAD + self.content.bytes + self.meta.size() + target + reason) as i64
    }
}

struct Batch<'a> {
    tx: &'a Tx<'a>,
    insert: CachedStatement<'a>,
    route: &'a str,
    now: Millis,
    last_id: i64,
    added: i64,
}

impl Batch<'_> {
    fn request(&mut self, request: Accepted) -> Result<Stored> {
        let Accepted { seen, events, usage, request: mut kept } = request;
        let settled = events.iter().any(|event| matches!(event.state, State::Queued | State::Ignored));
        let mut times = 1;
        match seen.filter(|_| settled) {
            Some(Seen::Once(key)) => self.tx.take_replay_key(key)?,
            Some(Seen::Counted(key)) => times = self.tx.sight(key, DAY, true)?,
            None => {}
        }
        let mut answer = Stored::Duplicate;
        for mut event in events {
            if times > 1 {
                event.meta.set("repeat", times.to_string());
            }
            let stored = self.event(event, usage, kept.take())?;
            let delivers = |stored| matches!(stored, Stored::Event { state: State::Queued, .. });
            if matches!(answer, Stored::Duplicate) || delivers(stored) && !delivers(answer) {
                answer = stored;
            }
        }
        Ok(answer)
    }

    fn event(&mut self, mut event: NewEvent, usage: Option<Usage>, kept: Option<KeptRequest>) -> Result<Stored> {
        let tx = self.tx;
        self.last_id += 1;
        let id = self.last_id;
        if let Some(key) = event.dedupe
            && tx.sight(key, DAY, false)? > 1
        {
            let reason = "an event with the same dedupe key came in the last 24 hours";
            event = NewEvent { meta: event.meta, ..NewEvent::undelivered(State::Ignored, reason.into()) };
        }
        if let Some(topic) = event.topic {
            let sql = "UPDATE events SET state = ?, reason = ?, changed_at = ? WHERE topic = ? AND state = 0";
            tx.run(
                sql,
                params![State::Ignored, format!("replaced by event {id}, on the same topic"), self.now, topic.0],
            )?;
        }
        let (chat, room) = match &event.chat {
            None => (None, None),
            Some(NewChat::Lone) => (Some(id), None),
            Some(NewChat::Shared { key, room, target, typing }) => {
                let known = tx.value("SELECT id FROM chats WHERE key = ?", [key.0])?;
                if known.is_none() {
                    let row = params![id, key.0, self.route, self.now, target.as_ref().map(AsJson), typing];
                    tx.run("INSERT INTO chats VALUES (?, ?, ?, ?, ?, ?)", row)?;
                }
                (known.or(Some(id)), Some(room.number()))
            }
        };
        let size = event.size() + kept.as_ref().map_or(0, KeptRequest::size);
        let NewEvent { state, reason, meta, content, topic, .. } = event;
        let Content { start: content, packed_start, parts, length, .. } = content;
        for (start, part) in parts {
            tx.run("INSERT INTO parts VALUES (?, ?, ?)", params![id, start, part])?;
        }
        let [fuel, fuel_limit] = [usage.map(|usage| usage.fuel), usage.map(|usage| usage.fuel_limit)]
            .map(|fuel| fuel.map(|fuel| fuel.min(i64::MAX as u64) as i64));
        let (route, received_at, changed_at, session, notice) = (self.route.into(), self.now, self.now, None, None);
        let event = Event {
            id,
            route,
            state,
            received_at,
            changed_at,
            session,
            notice,
            chat,
            room,
            length,
            fuel,
            fuel_limit,
            reason,
            meta,
            content,
        };
        self.insert(event, packed_start, topic, size)?;
        if let Some(kept) = kept {
            tx.run("INSERT INTO requests VALUES (?, ?, ?)", params![id, AsJson(&kept.head), &kept.body[..]])?;
        }
        self.added += size;
        tx.touch(Topic::Events);
        Ok(Stored::Event { id, state, repliable: chat.is_some() })
    }

    /// As pushed already, if this process's own session claims it.
    fn insert(&mut self, event: Event, packed: Option<Vec<u8>>, topic: Option<Key>, size: i64) -> Result<()> {
        let mut taker = self.tx.taker.borrow_mut();
        let session = taker.as_mut().map(|taker| taker.offer(self.tx, &event)).transpose()?.flatten();
        let state = if session.is_some() { State::Pushed } else { event.state };
        let Event { id, route, received_at, chat, room, length, fuel, fuel_limit, reason, meta, content, .. } = &event;
        let (topic, meta, plain) = (topic.map(|topic| topic.0), AsJson(meta), &**content);
        let content: &dyn ToSql = packed.as_ref().map_or(&plain, |packed| packed);
        self.insert.execute(params![
            id,
            route,
            state,
            received_at,
            session,
            chat,
            room,
            topic,
            size,
            length,
            fuel,
            fuel_limit,
            reason,
            meta,
            content
        ])?;
        taker.as_mut().filter(|_| session.is_some()).map_or(Ok(()), |taker| taker.push(self.tx, event))
    }
}
