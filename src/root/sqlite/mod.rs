//! A consistent view of a SQLite database, whoever is writing it and however they died.
//!
//! SQLite never opens the source: even a read-only connection writes to `-shm`, and ruins a database whose
//! locks it cannot see. We only read, and take read locks of our own. They make writers hold still, but as not
//! every mount shares locks, it is always a check after the read that proves a view to be consistent.
//!
//! `reader` chooses among three ways: an idle database is read in place, one that is open in WAL mode is pinned at
//! its last commit (`wal`), and any other is copied with its journals (`copy`) and then recovered (`recover`).

mod copy;
mod database;
mod header;
mod journal;
mod original;
mod reader;
mod recover;
mod view;
mod wal;
mod wal_index;

pub(crate) use database::{Database, DatabaseStat, Finding};
pub(crate) use header::{DATABASE_HEADER_SIZE, SQLITE_MAGIC, decode_page_size, is_database_header, is_whole_pages};
pub(crate) use journal::{JOURNAL_MAGIC_SIZE, JOURNAL_SUFFIXES, database_of, starts_like_a_journal};
pub(super) use reader::DatabaseReader;
