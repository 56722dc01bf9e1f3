//! Another process that has a SQLite database open, and writes a ledger to it when told to.
//!
//! Each transaction adds an entry and changes two other tables to match, so a copy that mixes two
//! moments fails [`audit`]. The process is the test binary itself, started again.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::{env, fs, thread};

use rusqlite::Connection;

const DATABASE_VARIABLE: &str = "LEDGER_TO_WRITE";
const ANSWER: &str = "ledger has ";

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS accounts(id INTEGER PRIMARY KEY, balance INTEGER);
    CREATE TABLE IF NOT EXISTS entries(id INTEGER PRIMARY KEY, amount INTEGER, note BLOB);
    CREATE TABLE IF NOT EXISTS totals(id INTEGER PRIMARY KEY, entries INTEGER);
    INSERT OR IGNORE INTO accounts VALUES (1, 0);
    INSERT OR IGNORE INTO totals VALUES (1, 0);";

const TRANSACTION: &str = "
    BEGIN IMMEDIATE;
    INSERT INTO entries(amount, note) SELECT entries % 97 + 1, randomblob(700) FROM totals;
    UPDATE accounts SET balance = balance + (SELECT entries % 97 + 1 FROM totals);
    UPDATE totals SET entries = entries + 1;
    COMMIT;";

#[derive(Clone, Copy, Debug)]
pub enum Journal {
    Wal,
    Rollback,
}

/// Dropping it kills the process, which leaves the database as a crash would.
pub struct Writer {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Writer {
    /// Opens the database, making it if need be, and waits for orders.
    pub fn start(database: impl AsRef<Path>, journal: Journal) -> Self {
        fs::create_dir_all(database.as_ref().parent().unwrap()).unwrap();
        let module = module_path!().split_once("::").unwrap().1;
        let mut child = Command::new(env::current_exe().unwrap())
            .args([
                "--exact",
                &format!("{module}::the_audit_counts_entries_and_sees_half_a_transaction"),
                "--nocapture",
            ])
            .env(DATABASE_VARIABLE, database.as_ref())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut writer = Self { answers: BufReader::new(child.stdout.take().unwrap()), child };
        let mode = match journal {
            Journal::Wal => "WAL",
            Journal::Rollback => "DELETE",
        };
        writer.sql(&format!("PRAGMA synchronous = OFF; PRAGMA journal_mode = {mode}; {SCHEMA}"));
        writer
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Runs any statements. Like every order, it returns how many entries the ledger then has.
    pub fn sql(&mut self, statements: &str) -> u64 {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", statements.replace('\n', " ")).unwrap();
        let mut lines = (&mut self.answers).lines().map(Result::unwrap);
        lines.find_map(|line| line.split_once(ANSWER)?.1.parse().ok()).expect("the writer has failed")
    }

    /// Adds entries of about 700 bytes, each in a transaction of its own.
    pub fn commit(&mut self, entries: usize) -> u64 {
        self.sql(&TRANSACTION.repeat(entries))
    }

    /// Commits one entry after another from now until the next order.
    pub fn keep_writing(&mut self) -> u64 {
        self.sql("-- go on")
    }

    pub fn pause(&mut self) -> u64 {
        self.sql("")
    }

    /// Dies in a transaction that has already spilled to the disk, leaving a hot journal or a `-wal`.
    pub fn crash(mut self) {
        self.sql(
            "PRAGMA cache_size = 1; BEGIN; UPDATE accounts SET balance = -1; UPDATE entries SET amount = 0;
             INSERT INTO entries(amount, note) VALUES (1, randomblob(200000));",
        );
    }

    /// Closes the database in good order.
    pub fn close(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Adds entries to a ledger that nobody keeps open, making it if need be.
pub fn ledger(database: impl AsRef<Path>, journal: Journal, entries: usize) {
    let mut writer = Writer::start(database, journal);
    writer.commit(entries);
    writer.close();
}

/// What remains of a ledger that is deleted after its writer has crashed.
pub fn leave_journals_without_database(database: impl AsRef<Path>) {
    let mut writer = Writer::start(&database, Journal::Wal);
    writer.commit(3);
    writer.crash();
    std::fs::remove_file(database).unwrap();
}

/// The number of entries in a ledger, which has to be sound and to add up.
#[track_caller]
pub fn audit(database: impl AsRef<Path>) -> u64 {
    let shown = database.as_ref().display();
    assert!(database.as_ref().exists(), "{shown} is missing");
    let connection = Connection::open(&database).unwrap();
    let verdict: String = connection.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok", "{shown}");
    assert!(adds_up(&connection), "the tables of {shown} disagree");
    entries(&connection)
}

fn adds_up(connection: &Connection) -> bool {
    let query = "SELECT (SELECT balance FROM accounts) = (SELECT total(amount) FROM entries)
                    AND (SELECT entries FROM totals) = (SELECT count(*) FROM entries)";
    connection.query_row(query, [], |row| row.get(0)).unwrap()
}

fn entries(connection: &Connection) -> u64 {
    connection.query_row("SELECT entries FROM totals", [], |row| row.get::<_, u32>(0)).unwrap().into()
}

fn obey(connection: &Connection) {
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().try_for_each(|line| sender.send(line.unwrap())));
    let mut next = orders.recv().ok();
    while let Some(order) = next {
        connection.execute_batch(&order).unwrap();
        println!("{ANSWER}{}", entries(connection));
        next = loop {
            if order != "-- go on" {
                break orders.recv().ok();
            }
            connection.execute_batch(TRANSACTION).unwrap();
            match orders.recv_timeout(std::time::Duration::from_micros(500)) {
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                order => break order.ok(),
            }
        };
    }
}

/// With the variable set, this is the writer's process instead.
#[test]
fn the_audit_counts_entries_and_sees_half_a_transaction() {
    if let Some(database) = env::var_os(DATABASE_VARIABLE) {
        return obey(&Connection::open(database).unwrap());
    }
    let dir = tempfile::tempdir().unwrap();
    let database = dir.path().join("ledger");
    ledger(&database, Journal::Wal, 3);
    assert_eq!(audit(&database), 3);

    let connection = Connection::open(&database).unwrap();
    connection.execute_batch("UPDATE totals SET entries = entries + 1").unwrap();
    assert!(!adds_up(&connection));
}
