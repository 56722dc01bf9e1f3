//! Writers of SQLite databases: one that stays open and busy, and one whose databases come and go.

use std::thread;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use super::{Area, Outcome, Writer};
use crate::database;
use crate::ledger::{Id, Ledger, Place, Version};

/// Longer than any command may run, so that a slow reader never fails a writer.
const BUSY_TIMEOUT: Duration = crate::product::TIME_LIMIT.saturating_mul(2);
const RETRY_PAUSE: Duration = Duration::from_millis(1);

/// A checkpoint every few commits, so that the log often starts over beneath a reader.
const PRAGMAS: &str = "PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 16";

#[derive(Clone, Copy)]
pub enum Journal {
    Rollback,
    Wal,
}

struct Database {
    id: Id,
    seed: u32,
    commits: u32,
    journal: Journal,
    connection: Option<Connection>,
}

impl Database {
    fn make(area: &mut Area, name: &str, journal: Journal) -> Outcome<Self> {
        let place = Place::inside(Ledger::TOP, format!("{name}{}", database::ENDING));
        let id = area.ledger.add(place, Version::EmptyDatabase);
        let mut made = Self { id, seed: area.random.number() as u32, commits: 0, journal, connection: None };
        made.commit(area)?;
        Ok(made)
    }

    fn open(&self, area: &Area) -> Outcome<Connection> {
        let connection = Connection::open(area.path(self.id))?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.execute_batch(PRAGMAS)?;
        if let Journal::Wal = self.journal {
            // SQLite does not wait for a reader when it changes the mode.
            while let Err(cause) = connection.execute_batch("PRAGMA journal_mode = WAL") {
                if cause.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) {
                    return Err(cause.into());
                }
                thread::sleep(RETRY_PAUSE);
            }
        }
        Ok(connection)
    }

    /// Opens the database if it is closed, and leaves it open.
    fn commit(&mut self, area: &mut Area) -> Outcome {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.open(area)?,
        };
        database::commit(&mut connection, self.seed, self.commits + 1)?;
        self.connection = Some(connection);
        self.commits += 1;
        area.ledger.changed(self.id, Version::Database { seed: self.seed, commits: self.commits });
        Ok(())
    }

    fn close(&mut self) {
        self.connection = None;
    }

    fn remove(mut self, area: &mut Area) -> Outcome {
        self.close();
        area.remove(self.id)
    }
}

pub struct Busy {
    area: Area,
    database: Database,
}

impl Busy {
    pub fn new(mut area: Area, journal: Journal) -> Outcome<Self> {
        let database = Database::make(&mut area, "busy", journal)?;
        Ok(Self { area, database })
    }
}

impl Writer for Busy {
    fn area(&mut self) -> &mut Area {
        &mut self.area
    }

    fn step(&mut self) -> Outcome {
        self.database.commit(&mut self.area)
    }
}

pub struct ShortLived {
    area: Area,
    database: Option<Database>,
    made: u32,
}

impl ShortLived {
    pub fn new(area: Area) -> Self {
        Self { area, database: None, made: 0 }
    }
}

impl Writer for ShortLived {
    fn area(&mut self) -> &mut Area {
        &mut self.area
    }

    fn step(&mut self) -> Outcome {
        let Some(mut database) = self.database.take() else {
            self.made += 1;
            let journal = self.area.random.pick(&[Journal::Rollback, Journal::Wal]);
            self.database = Some(Database::make(&mut self.area, &format!("job{}", self.made), journal)?);
            return Ok(());
        };
        match self.area.random.below(5) {
            0 => return database.remove(&mut self.area),
            1 | 2 => database.close(),
            _ => database.commit(&mut self.area)?,
        }
        self.database = Some(database);
        Ok(())
    }
}
