//! Forgetting, in steps small enough that no request waits long behind one.

use super::{Event, State, Tx};
use crate::clock::{self, Millis};
use crate::config::Delivery;
use anyhow::Result;

const STEP: usize = 500;
/// Nothing more will happen to these.
const SETTLED: [State; 3] = [State::Acknowledged, State::Ignored, State::Denied];

impl Tx<'_> {
    /// Deletes some expired events. True if there may be more.
    pub fn prune_events(&self, delivery: &Delivery) -> Result<bool> {
        let routes = self.routes()?;
        let mut deleted = 0;
        for (states, keep) in [(&SETTLED[..], delivery.keep_acknowledged), (&[State::Pushed], delivery.keep_pushed)] {
            let cutoff = clock::now() - clock::millis(keep.0);
            for event in self.scan(&routes, states, 1..=i64::MAX) {
                let event = event?;
                if event.received_at >= cutoff || deleted == STEP {
                    break;
                }
                if event.changed_at < cutoff {
                    self.delete(&event)?;
                    deleted += 1;
                }
            }
        }
        Ok(deleted == STEP)
    }

    /// Deletes old notices, and old messages that no kept event shows.
    pub fn prune_rest(&self, delivery: &Delivery) -> Result<()> {
        let cutoff: Millis = clock::now() - clock::millis(delivery.keep_pushed.0.max(delivery.keep_acknowledged.0));
        self.run("DELETE FROM notices WHERE created_at < ?", [cutoff])?;
        let sql = "DELETE FROM outbox WHERE state NOT IN ('queued', 'sending') AND created_at < ?
                   AND id < coalesce((SELECT min(id) FROM outbox WHERE created_at >= ?1), 1 << 62)";
        self.run(sql, [cutoff]).map(drop)
    }

    /// Settled events give way early to new ones, oldest first. Returns the bytes freed.
    pub(super) fn make_room(&self, route: &str, wanted: i64) -> Result<i64> {
        let routes = [route.to_owned()];
        let mut settled = self.scan(&routes, &SETTLED, 1..=i64::MAX);
        let mut freed = 0;
        while freed < wanted
            && let Some(event) = settled.next()
        {
            freed += self.delete(&event?)?;
        }
        Ok(freed)
    }

    fn delete(&self, event: &Event) -> Result<i64> {
        let size = self.value("DELETE FROM events WHERE id = ? RETURNING size", [event.id])?.unwrap_or(0);
        self.add_bytes(&event.route, -size)?;
        self.run("DELETE FROM parts WHERE event = ?", [event.id])?;
        self.run("DELETE FROM requests WHERE event = ?", [event.id])?;
        // No id is ever used twice.
        self.run(
            "INSERT INTO meta VALUES ('last_pruned', ?1) ON CONFLICT DO UPDATE SET value = max(value, ?1)",
            [event.id],
        )?;
        if let Some(chat) = event.chat
            && self.value::<i64>("SELECT 1 FROM events WHERE chat = ? AND room IS NOT NULL", [chat])?.is_none()
        {
            self.run("DELETE FROM chats WHERE id = ?", [chat])?;
            self.run("DELETE FROM outbox WHERE chat = ? AND state NOT IN ('queued', 'sending')", [chat])?;
        }
        Ok(size)
    }
}
