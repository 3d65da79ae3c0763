//! Opening the database, and bringing it to this version.

use crate::{home, secret};
use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use std::path::Path;
use std::time::Duration;

/// Step N takes a store from version N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];
/// "SLCE"
const APPLICATION_ID: i32 = 0x534c_4345;

pub fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let mut db = Connection::open(path)?;
    // SQLite's own back-off grows to 100 ms, and would seldom find a gap in a busy gateway's commits.
    db.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_micros(250));
        tries < 30_000
    }))?;
    // Otherwise a statement that could use a partial index is planned anew for each value bound to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.set_prepared_statement_cache_capacity(96);
    // On macOS only `fullfsync` reaches the disk.
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 33554432")?;
    // SQLite's usual 4 MB, in our smaller pages.
    db.pragma_update(None, "wal_autocheckpoint", 2000)?;
    Ok(db)
}

pub fn fold_log(db: &Connection) {
    let _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
}

pub fn open(path: &Path) -> Result<Connection> {
    prepare(path).map_err(|error| match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => error.context(damaged(path)),
        _ => error.context(format!("cannot open the store {}", path.display())),
    })
}

pub fn damaged(path: &Path) -> String {
    format!(
        "the store {} is damaged and was left as it is; restore it, or move it and its -wal file aside to start afresh",
        path.display()
    )
}

fn prepare(path: &Path) -> Result<Connection> {
    // Switching to WAL does not wait for other connections, so processes take turns here.
    let turn = home::lock_file(&path.with_extension("lock"))?;
    turn.lock()?;
    let length = |path: &Path| path.metadata().map_or(0, |file| file.len());
    // SQLite would take the first for a new store, and delete the log.
    ensure!(length(path) > 0 || length(&path.with_extension("db-wal")) == 0, damaged(path));
    if !path.exists() {
        home::create(path, b"")?;
    }
    let mut db = connect(path)?;
    migrate(&mut db, MIGRATIONS)?;
    Ok(db)
}

fn migrate(db: &mut Connection, steps: &[&str]) -> Result<()> {
    let pragma = |name: &str| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let version = usize::try_from(pragma("user_version")?).context("its version is not valid")?;
    let tables: i64 = db.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    ensure!(pragma("application_id")? == APPLICATION_ID || tables == 0, "it is another program's database");
    ensure!(
        version <= steps.len(),
        "it was written by a newer sluice (store version {version}; this one reads up to {}): upgrade sluice",
        steps.len()
    );
    if version == steps.len() {
        return Ok(());
    }
    // A lone event changes four pages, and its sync takes longer for each block that they fill.
    db.pragma_update(None, "page_size", 2048)?;
    db.pragma_update(None, "journal_mode", "wal")?;
    let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    steps[version..].iter().try_for_each(|step| tx.execute_batch(step))?;
    tx.execute("INSERT OR IGNORE INTO meta VALUES ('hash_key', ?)", [secret::random::<32>()])?;
    tx.pragma_update(None, "application_id", APPLICATION_ID)?;
    tx.pragma_update(None, "user_version", steps.len() as i32)?;
    tx.commit()?;
    fold_log(db);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_the_data_and_a_failed_one_changes_nothing() {
        let mut db = Connection::open_in_memory().unwrap();
        migrate(&mut db, MIGRATIONS).unwrap();
        db.execute("INSERT INTO senders VALUES ('phone', '7', 0)", []).unwrap();
        let add_column = "ALTER TABLE senders ADD COLUMN note TEXT";

        assert!(migrate(&mut db, &[MIGRATIONS, &[add_column, "not SQL"]].concat()).is_err());
        migrate(&mut db, MIGRATIONS).unwrap();

        migrate(&mut db, &[MIGRATIONS, &[add_column]].concat()).unwrap();
        let row: (String, Option<String>) =
            db.query_row("SELECT id, note FROM senders", [], |row| row.try_into()).unwrap();
        assert_eq!(row, ("7".into(), None));
        assert!(migrate(&mut db, MIGRATIONS).unwrap_err().to_string().contains("newer sluice"));
    }
}
