//! Senders that the operator has listed, and strangers waiting to be.

use super::{AsJson, Db, Tx};
use crate::clock::{self, Millis};
use crate::provider::Target;
use anyhow::Result;
use rusqlite::params;

const CODE_LIFE: Millis = 3_600_000;
const MAX_PENDING: i64 = 3;
const MAX_ANSWERS: i64 = 2;

pub struct Pairing {
    pub route: String,
    pub sender: String,
    /// The direct chat with that sender.
    pub target: Target,
}

impl Db<'_> {
    pub fn senders(&self, route: &str) -> Result<Vec<String>> {
        self.all("SELECT id FROM senders WHERE route = ?", [route], |row| row.get(0))
    }

    pub fn pairing(&self, code: &str) -> Result<Option<Pairing>> {
        self.one(
            "SELECT route, sender, target FROM pairings WHERE code = ? AND expires_at > ?",
            params![code, clock::now()],
            |row| Ok(Pairing { route: row.get(0)?, sender: row.get(1)?, target: row.get::<_, AsJson<_>>(2)?.0 }),
        )
    }
}

impl Tx<'_> {
    pub fn add_sender(&self, route: &str, id: &str) -> Result<()> {
        self.run("DELETE FROM pairings WHERE route = ? AND sender = ?", [route, id])?;
        self.run("INSERT OR IGNORE INTO senders VALUES (?, ?, ?)", params![route, id, clock::now()]).map(drop)
    }

    pub fn remove_sender(&self, route: &str, id: &str) -> Result<bool> {
        Ok(self.run("DELETE FROM senders WHERE route = ? AND id = ?", [route, id])? == 1)
    }

    /// The code to give a stranger, unless they have had it twice or too many are waiting.
    pub fn pairing_code(&self, Pairing { route, sender, target }: &Pairing) -> Result<Option<String>> {
        self.run("DELETE FROM pairings WHERE expires_at <= ?", [clock::now()])?;
        let code = crate::secret::random_hex::<3>();
        self.run(
            "INSERT OR IGNORE INTO pairings SELECT ?1, ?2, ?3, ?4, ?5, 0
             WHERE (SELECT count(*) < ?6 AND NOT total(sender = ?3) FROM pairings WHERE route = ?2)",
            params![code, route, sender, AsJson(target), clock::now() + CODE_LIFE, MAX_PENDING],
        )?;
        let sql =
            "UPDATE pairings SET answers = answers + 1 WHERE route = ? AND sender = ? AND answers < ? RETURNING code";
        self.value(sql, params![route, sender, MAX_ANSWERS])
    }
}
