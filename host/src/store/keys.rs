//! Keyed digests, and the record of those that have been seen.
//!
//! Digests are random, so in an index each would dirty a page of its own, and a commit's sync would
//! grow with every request in it. New ones are therefore appended to `fresh_keys`, which each
//! process mirrors in memory, and moved to the indexed `keys` in bulk.

use super::{Store, Tx};
use crate::clock::{self, Millis};
use anyhow::Result;
use highway::{HighwayHash, HighwayHasher};
use std::collections::HashMap;

/// Bounds the mirror at about 1 MB.
const MOST_FRESH: usize = 28_000;

/// A keyed digest. Without the store's key, no one can make two inputs collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub(super) [u8; 16]);

impl Key {
    pub(super) fn number(self) -> i64 {
        self.halves()[0]
    }

    fn halves(self) -> [i64; 2] {
        [0, 1].map(|half| i64::from_le_bytes(self.0.as_chunks().0[half]))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        hex::encode(self.0).fmt(f)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Keys(highway::Key);

impl Keys {
    pub(super) fn new(secret: [u8; 32]) -> Self {
        Self(highway::Key(std::array::from_fn(|word| u64::from_le_bytes(secret.as_chunks().0[word]))))
    }

    pub fn digest(&self, parts: &[&[u8]]) -> Key {
        let mut hasher = HighwayHasher::new(self.0);
        for part in parts {
            hasher.append(&(part.len() as u64).to_le_bytes());
            hasher.append(part);
        }
        let [low, high] = hasher.finalize128();
        Key((u128::from(high) << 64 | u128::from(low)).to_le_bytes())
    }

    /// The id that Claude knows a chat by. Its tail makes a mistyped one unknown, not another's.
    pub fn chat_id(&self, chat: i64) -> String {
        format!("c{chat}-{:06x}", self.digest(&[b"chat", &chat.to_le_bytes()]).number() & 0xff_ffff)
    }

    pub fn parse_chat_id(&self, id: &str) -> Option<i64> {
        id.strip_prefix('c')?.split_once('-')?.0.parse().ok().filter(|&chat| self.chat_id(chat) == id)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sighting {
    expires: Millis,
    seen: i64,
}

impl Sighting {
    fn holds(&self) -> bool {
        self.expires > clock::now()
    }
}

/// The committed rows of `fresh_keys`, from id `first` to `last`, and the indexed keys that have come again.
#[derive(Default)]
pub(super) struct Mirror {
    keys: HashMap<[i64; 2], Sighting>,
    first: i64,
    last: i64,
}

/// What one transaction has added. `None` until it has brought the mirror up to date.
pub(super) type Added = std::cell::RefCell<Option<HashMap<[i64; 2], Sighting>>>;

impl Store {
    /// From memory alone, to spare a replay its handler. A key that this misses is caught by the commit.
    pub fn remembers(&self, key: Key) -> bool {
        self.shared.mirror.lock().keys.get(&key.halves()).is_some_and(Sighting::holds)
    }
}

impl Tx<'_> {
    /// Runs before the transaction's first addition, so it never mirrors a row that may be rolled back.
    fn update_mirror(&self) -> Result<HashMap<[i64; 2], Sighting>> {
        let mut mirror = self.shared.mirror.lock();
        let first = self.value("SELECT min(id) FROM fresh_keys", [])?.unwrap_or(0);
        if first != mirror.first {
            *mirror = Mirror { first, ..Mirror::default() };
        }
        let mut statement =
            self.connection.prepare_cached("SELECT id, key, rest, expires, seen FROM fresh_keys WHERE id > ?")?;
        for row in statement.query_map([mirror.last], |row| row.try_into())? {
            let (id, key, rest, expires, seen) = row?;
            mirror.keys.insert([key, rest], Sighting { expires, seen });
            mirror.last = id;
        }
        Ok(HashMap::new())
    }

    /// Unless it has expired.
    fn sighting(&self, key: Key) -> Result<Option<Sighting>> {
        let key = key.halves();
        let mut added = self.marks.added.borrow_mut();
        let added = match &mut *added {
            Some(added) => added,
            none => none.insert(self.update_mirror()?),
        };
        let mut known = added.get(&key).copied().or_else(|| self.shared.mirror.lock().keys.get(&key).copied());
        if known.is_none() {
            known = self.one("SELECT expires, seen FROM keys WHERE key = ? AND rest = ?", key, |row| {
                Ok(Sighting { expires: row.get(0)?, seen: row.get(1)? })
            })?;
            let mirror = &mut self.shared.mirror.lock().keys;
            if mirror.len() < MOST_FRESH {
                mirror.extend(known.map(|known| (key, known)));
            }
        }
        Ok(known.filter(Sighting::holds))
    }

    pub fn has_seen(&self, key: Key) -> Result<bool> {
        Ok(self.sighting(key)?.is_some())
    }

    /// Records a key for `window` from now, and returns how many times it has come. Unless it
    /// `renews`, a key that is in use is left as it is.
    pub(super) fn sight(&self, key: Key, window: Millis, renews: bool) -> Result<i64> {
        let seen = 1 + self.sighting(key)?.map_or(0, |before| before.seen);
        if seen == 1 || renews {
            self.add_key(key, window, seen)?;
        }
        Ok(seen)
    }

    /// Only after a look-up, which has brought the mirror up to date.
    pub(super) fn add_key(&self, key: Key, window: Millis, seen: i64) -> Result<()> {
        let (key, expires) = (key.halves(), clock::now() + window);
        self.run("INSERT INTO fresh_keys VALUES (NULL, ?, ?, ?, ?)", [key[0], key[1], expires, seen])?;
        self.marks.added.borrow_mut().get_or_insert_default().insert(key, Sighting { expires, seen });
        Ok(())
    }

    /// For the end of a transaction.
    pub(super) fn index_keys_if_many(&self) -> Result<()> {
        let many = self.marks.added.borrow().is_some() && {
            let mirror = self.shared.mirror.lock();
            (mirror.last - mirror.first) as usize >= MOST_FRESH
        };
        if many { self.index_keys() } else { Ok(()) }
    }

    /// The last row stays, so that ids go on rising and a mirror can tell that the rest have moved.
    fn index_keys(&self) -> Result<()> {
        self.run("INSERT OR REPLACE INTO keys SELECT key, rest, expires, seen FROM fresh_keys ORDER BY key, id", [])?;
        self.run("DELETE FROM fresh_keys WHERE id < (SELECT max(id) FROM fresh_keys)", []).map(drop)
    }

    /// Deletes the expired keys among those that begin with the byte `slice`.
    pub fn prune_keys(&self, slice: u8) -> Result<()> {
        let first = i64::from(slice) << 56;
        let sql = "DELETE FROM keys WHERE key BETWEEN ? AND ? AND expires <= ?";
        self.run(sql, [first, first + ((1 << 56) - 1), clock::now()]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::home::Home;

    /// Two stores on one file stand for two processes.
    #[test]
    fn keys_are_known_across_processes_rollbacks_and_the_move_to_the_index() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home { config: dir.path().into(), state: dir.path().into() };
        let (one, other) = (Store::open(&home).unwrap(), Store::open(&home).unwrap());
        let sight = |store: &Store, numbers: std::ops::Range<usize>, window| {
            let each = move |tx: &Tx| {
                numbers.map(|number| tx.sight(Key((number as u128).to_le_bytes()), window, true)).collect()
            };
            store.write_blocking::<Vec<_>>(each).unwrap()
        };
        let fresh_rows = || one.read(|db| db.value::<i64>("SELECT count(*) FROM fresh_keys", [])).unwrap().unwrap();

        let rolled_back =
            one.write_blocking::<()>(|tx| tx.sight(Key([0; 16]), 60_000, true).and(Err(anyhow::anyhow!("full"))));
        assert!(rolled_back.is_err());
        assert_eq!(sight(&one, 0..2, 60_000), [1, 1]);
        assert_eq!(sight(&other, 0..3, 60_000), [2, 2, 1]);

        sight(&one, 10..MOST_FRESH + 10, 60_000);
        assert!(fresh_rows() > MOST_FRESH as i64);
        assert_eq!(sight(&one, 0..1, 60_000), [3]);
        assert_eq!(fresh_rows(), 1);
        let old = Key(10_u128.to_le_bytes());
        assert!(!other.remembers(old) && other.write_blocking(move |tx| tx.has_seen(old)).unwrap());
        assert!(other.remembers(old));
        assert_eq!(sight(&other, 0..4, 60_000), [4, 3, 2, 1]);
        assert_eq!(sight(&one, 0..4, 0), [5, 4, 3, 2]);
        assert_eq!(sight(&other, 0..4, 60_000), [1; 4]);
    }
}
