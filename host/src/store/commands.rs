//! What the operator asks of the running gateway, and its answers.

use super::{AsJson, Db, Lock, Store, Topic, Tx, named_enum};
use crate::clock;
use anyhow::{Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::{Duration, Instant};

named_enum!(Command {
    Reload = "reload",
    /// For what the gateway knows only in memory, such as refused requests.
    Report = "report",
});

impl Db<'_> {
    pub fn unanswered(&self, kind: Command) -> Result<Vec<i64>> {
        self.all("SELECT id FROM commands WHERE kind = ? AND answer IS NULL ORDER BY id", [kind], |row| row.get(0))
    }
}

impl Tx<'_> {
    pub fn answer<T: Serialize>(&self, commands: &[i64], answer: &Result<T, String>) -> Result<()> {
        commands
            .iter()
            .try_for_each(|id| self.run("UPDATE commands SET answer = ? WHERE id = ?", (AsJson(answer), id)).map(drop))
    }

    /// What was asked of an earlier gateway is not asked of this one.
    pub fn drop_commands_before(&self, time: clock::Millis) -> Result<()> {
        self.run("DELETE FROM commands WHERE created_at < ?", [time]).map(drop)
    }
}

impl Store {
    /// Blocks until the gateway answers. `None` if there is no gateway.
    pub fn command<T: DeserializeOwned>(&self, kind: Command, patience: Duration) -> Result<Option<T>> {
        let running = || self.presence().is_held(Lock::Gateway);
        if !running() {
            return Ok(None);
        }
        let id = self.write_blocking(move |tx| {
            tx.touch(Topic::Control);
            tx.insert("INSERT INTO commands (created_at, kind) VALUES (?, ?)", (clock::now(), kind))
        })?;
        let started = Instant::now();
        let answer = loop {
            match self
                .read(|db| db.value::<AsJson<Result<T, String>>>("SELECT answer FROM commands WHERE id = ?", [id]))?
            {
                Some(answer) => break answer.0.map(Some).map_err(|why| anyhow!(why)),
                None if !running() => break Ok(None),
                None if started.elapsed() > patience => break Err(anyhow!("the gateway does not answer")),
                None => std::thread::sleep(
                    (started.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(100)),
                ),
            }
        };
        self.write_blocking(move |tx| tx.run("DELETE FROM commands WHERE id = ?", [id]))?;
        answer
    }
}
