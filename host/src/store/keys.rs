//! Keyed digests, and the record of those that have been seen.
//!
//! Digests are random, so in an index each would dirty a page of its own, and a commit's sync would
//! grow with every request in it. New ones are therefore appended to `fresh_keys`, which each
//! process mirrors in memory, and moved to the indexed `keys` in bulk.

use super::{Store, Tx};
use crate::clock::{self, Millis};
use anyhow::{Context, Result};
use foldhash::HashMap;
use highway::{HighwayHash, HighwayHasher};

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
        base16ct::lower::encode_string(&self.0).fmt(f)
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
    /// Holds every key up to `last`, indexed or not. Only a process that is busy enough to fill
    /// `fresh_keys` makes one.
    filter: Option<Filter>,
}

/// A Bloom filter, which spares a new key its look-up in the index. Digests need no more hashing.
struct Filter(Vec<u64>);

impl Filter {
    /// 1 MB. With a million keys, it lets some 3% of new ones through to the index.
    const WORDS: usize = 1 << 17;

    fn place(key: i64) -> (usize, u64) {
        (key as usize % Self::WORDS, [32, 40, 48, 56].iter().fold(0, |bits, shift| bits | 1 << (key >> shift & 63)))
    }

    fn add(&mut self, key: i64) {
        let (word, bits) = Self::place(key);
        self.0[word] |= bits;
    }

    fn lacks(&self, key: i64) -> bool {
        let (word, bits) = Self::place(key);
        self.0[word] & bits != bits
    }
}

/// What one transaction has added.
#[derive(Default)]
pub(super) struct Added {
    keys: HashMap<[i64; 2], Sighting>,
    last: i64,
}

impl Mirror {
    fn add(&mut self, key: [i64; 2], sighting: Sighting) {
        self.keys.insert(key, sighting);
        self.filter.iter_mut().for_each(|filter| filter.add(key[0]));
    }

    /// Once they are committed.
    pub(super) fn take_in(&mut self, added: Added) {
        added.keys.into_iter().for_each(|(key, sighting)| self.add(key, sighting));
        self.last = self.last.max(added.last);
    }
}

impl Store {
    /// From memory alone, to spare a replay its handler. A key that this misses is caught by the commit.
    pub fn remembers(&self, key: Key) -> bool {
        self.shared.mirror.lock().keys.get(&key.halves()).is_some_and(Sighting::holds)
    }
}

impl Tx<'_> {
    /// Runs before the transaction's first addition, so it never mirrors a row that may be rolled back.
    /// It also moves the fresh keys to the index when they are many, so a look-up may write.
    fn update_mirror(&self) -> Result<Added> {
        let mut mirror = self.shared.mirror.lock();
        let first = self.value("SELECT min(id) FROM fresh_keys", [])?.unwrap_or(0);
        if first != mirror.first {
            // Another process may have added keys and indexed them before this one saw them.
            if first > mirror.last + 1 {
                mirror.filter = None;
            }
            mirror.keys.clear();
            (mirror.first, mirror.last) = (first, 0);
        }
        let mut statement =
            self.connection.prepare_cached("SELECT id, key, rest, expires, seen FROM fresh_keys WHERE id > ?")?;
        for row in statement.query_map([mirror.last], |row| row.try_into())? {
            let (id, key, rest, expires, seen) = row?;
            mirror.add([key, rest], Sighting { expires, seen });
            mirror.last = id;
        }
        if (mirror.last - mirror.first) as usize >= MOST_FRESH {
            self.index_keys()?;
            mirror.filter = Some(mirror.filter.take().map_or_else(|| self.filter_of_index(), Ok)?);
        }
        Ok(Added::default())
    }

    /// Unless it has expired.
    fn sighting(&self, key: Key) -> Result<Option<Sighting>> {
        let key = key.halves();
        let mut added = self.marks.added.borrow_mut();
        let added = match &mut *added {
            Some(added) => added,
            none => none.insert(self.update_mirror()?),
        };
        let mut mirror = self.shared.mirror.lock();
        let mut known = added.keys.get(&key).or_else(|| mirror.keys.get(&key)).copied();
        if known.is_none() && !mirror.filter.as_ref().is_some_and(|filter| filter.lacks(key[0])) {
            known = self.one("SELECT expires, seen FROM keys WHERE key = ? AND rest = ?", key, |row| {
                Ok(Sighting { expires: row.get(0)?, seen: row.get(1)? })
            })?;
            if mirror.keys.len() < MOST_FRESH {
                mirror.keys.extend(known.map(|known| (key, known)));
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
        let mut added = self.marks.added.borrow_mut();
        let added = added.as_mut().context("a key was added before any was looked up")?;
        added.last =
            self.insert("INSERT INTO fresh_keys VALUES (NULL, ?, ?, ?, ?)", [key[0], key[1], expires, seen])?;
        added.keys.insert(key, Sighting { expires, seen });
        Ok(())
    }

    /// The last row stays, so that ids go on rising and a mirror can tell that the rest have moved.
    fn index_keys(&self) -> Result<()> {
        self.run("INSERT OR REPLACE INTO keys SELECT key, rest, expires, seen FROM fresh_keys ORDER BY key, id", [])?;
        let last = self.one("SELECT * FROM fresh_keys ORDER BY id DESC LIMIT 1", [], |row| row.try_into())?;
        let last: (i64, i64, i64, i64, i64) = last.context("there is no key to index")?;
        // With no condition, this frees whole pages.
        self.run("DELETE FROM fresh_keys", [])?;
        self.run("INSERT INTO fresh_keys VALUES (?, ?, ?, ?, ?)", last).map(drop)
    }

    fn filter_of_index(&self) -> Result<Filter> {
        let mut filter = Filter(vec![0; Filter::WORDS]);
        self.all("SELECT key FROM keys", [], |row| row.get(0).map(|key| filter.add(key)))?;
        Ok(filter)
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

    const HOUR: Millis = 3_600_000;

    /// Two stores on one file stand for two processes.
    fn two_stores() -> (tempfile::TempDir, Store, Store) {
        let dir = tempfile::tempdir().unwrap();
        let home = Home { config: dir.path().into(), state: dir.path().into() };
        (dir, Store::open(&home).unwrap(), Store::open(&home).unwrap())
    }

    fn key(number: usize) -> Key {
        Keys::default().digest(&[&number.to_le_bytes()])
    }

    fn sight(store: &Store, numbers: std::ops::Range<usize>, window: Millis) -> Vec<i64> {
        store.write_blocking(move |tx| numbers.map(|number| tx.sight(key(number), window, true)).collect()).unwrap()
    }

    #[test]
    fn keys_are_known_across_processes_rollbacks_and_the_move_to_the_index() {
        let (_dir, one, other) = two_stores();
        let fresh_rows = || one.read(|db| db.value::<i64>("SELECT count(*) FROM fresh_keys", [])).unwrap().unwrap();

        let rolled_back = one.write_blocking::<()>(|tx| tx.sight(key(0), HOUR, true).and(Err(anyhow::anyhow!("full"))));
        assert!(rolled_back.is_err());
        assert_eq!(sight(&one, 0..2, HOUR), [1, 1]);
        assert_eq!(sight(&other, 0..3, HOUR), [2, 2, 1]);

        sight(&one, 10..MOST_FRESH + 10, HOUR);
        assert!(fresh_rows() > MOST_FRESH as i64);
        assert_eq!(sight(&one, 0..1, HOUR), [3]);
        assert_eq!(fresh_rows(), 2);
        let old = key(10);
        assert!(!other.remembers(old) && other.write_blocking(move |tx| tx.has_seen(old)).unwrap());
        assert!(other.remembers(old));
        assert_eq!(sight(&other, 0..4, HOUR), [4, 3, 2, 1]);
        assert_eq!(sight(&one, 0..4, 0), [5, 4, 3, 2]);
        assert_eq!(sight(&other, 0..4, HOUR), [1; 4]);
    }

    #[test]
    fn the_filter_hides_no_key_whoever_has_indexed_it() {
        let (_dir, one, other) = two_stores();
        let has_filter = || one.shared.mirror.lock().filter.is_some();
        let round = |number: usize| number * 30_000..(number + 1) * 30_000;
        // The next transaction moves them to the index.
        let add = |store, number| assert_eq!(sight(store, round(number), HOUR), [1; 30_000]);
        let knows = |store: &Store, rounds: usize| {
            let all = move |tx: &Tx| Ok((0..round(rounds).start).all(|number| tx.has_seen(key(number)).unwrap()));
            assert!(store.write_blocking(all).unwrap(), "after {rounds} rounds");
        };

        for (number, adder) in [&one, &one, &other].into_iter().enumerate() {
            add(adder, number);
            knows(&one, number + 1);
            knows(&one, number + 1);
            assert!(has_filter());
        }
        add(&other, 3);
        knows(&other, 4);
        knows(&one, 4);
        assert!(!has_filter());
    }
}
