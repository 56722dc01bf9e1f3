//! The suite's database, whose every row follows from its seed and its number of commits.
//!
//! Each commit changes a counter, a table and an index, so a copy that mixes two moments fails [`audit`].

use std::error::Error;
use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use crate::image::Entry;
use crate::ledger::Bytes;

/// A database is known by this ending, since one that was just made has no header yet.
pub const ENDING: &str = ".db";

/// Older rows are deleted, which keeps the file at about ten pages and has SQLite reuse them.
const KEPT_ROWS: u32 = 24;
const NOTE_LENGTH: usize = 900;

const SCHEMA: &str = "
    CREATE TABLE counter(seed INTEGER, commits INTEGER);
    CREATE TABLE notes(id INTEGER PRIMARY KEY, note BLOB);
    CREATE INDEX notes_by_start ON notes(substr(note, 1, 16));";

fn note(seed: u32, commit: u32) -> Vec<u8> {
    Bytes::new(u64::from(seed) << 32 | u64::from(commit), NOTE_LENGTH).to_vec()
}

/// Makes the commit with this number, counted from 1. It fails if an earlier one has been lost.
pub fn commit(connection: &mut Connection, seed: u32, number: u32) -> Result<(), Box<dyn Error>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if number == 1 {
        transaction.execute_batch(SCHEMA)?;
        transaction.execute("INSERT INTO counter VALUES (?, 0)", [seed])?;
    }
    let found: u32 = transaction.query_row("SELECT commits FROM counter", [], |row| row.get(0))?;
    if found != number - 1 {
        return Err(format!("{} commits were acknowledged, and the database has {found}", number - 1).into());
    }
    transaction.execute("UPDATE counter SET commits = ?", [number])?;
    transaction.execute("INSERT INTO notes VALUES (?, ?)", (number, note(seed, number)))?;
    transaction.execute("DELETE FROM notes WHERE id <= ?", [number.saturating_sub(KEPT_ROWS)])?;
    Ok(transaction.commit()?)
}

/// What a database holds. Opening it recovers it, so `copy` must not be the live one.
pub fn audit(copy: &Path) -> Result<Entry, Box<dyn Error>> {
    let connection = Connection::open(copy)?;
    connection.execute_batch("PRAGMA synchronous = OFF")?;
    let verdict: String = connection.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(verdict.into());
    }
    if !connection.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? {
        return Ok(Entry::EmptyDatabase);
    }
    let (seed, commits): (u32, u32) =
        connection.query_row("SELECT seed, commits FROM counter", [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut query = connection.prepare("SELECT id, note FROM notes ORDER BY id")?;
    let rows: Vec<(u32, Vec<u8>)> =
        query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?;
    let oldest = commits.saturating_sub(KEPT_ROWS) + 1;
    let expected: Vec<(u32, Vec<u8>)> = (oldest..=commits).map(|id| (id, note(seed, id))).collect();
    if rows != expected {
        return Err(format!("its rows are not those of commit {commits}").into());
    }
    Ok(Entry::Database { seed, commits })
}

#[test]
fn the_audit_and_the_next_commit_see_a_lost_commit() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.db");
    let mut connection = Connection::open(&path).unwrap();
    commit(&mut connection, 7, 1).unwrap();
    commit(&mut connection, 7, 2).unwrap();
    assert_eq!(audit(&path).unwrap(), Entry::Database { seed: 7, commits: 2 });

    connection.execute_batch("UPDATE counter SET commits = 1").unwrap();
    assert!(audit(&path).is_err());
    assert!(commit(&mut connection, 7, 3).is_err());
}
