//! A program that embeds the library keeps its locks and its commits, although it has its own database open.
//!
//! This process is that program. A process cannot see its own POSIX locks, so a second one is the witness: the
//! test binary, started again. Nothing here may open a locked file itself, as closing it would drop the locks.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::fcntl::{FcntlArg, fcntl};
use rusqlite::Connection;
use rustix::fs::{FlockOperation, fcntl_lock};
use snapkeep::options::{ImportFrom, ImportOptions};
use snapkeep::{Client, ErrorKind};

const QUESTION: &str = "WITNESS_QUESTION";
const SUBJECT: &str = "WITNESS_SUBJECT";
const ANSWER: &str = "the witness says ";

const WAL: &str = "WAL";
const ROLLBACK: &str = "DELETE";

/// A process that is being started has all our descriptors for a moment, so it would make another test's restore busy.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// The program, with one source named `app`.
struct Host {
    client: Client,
    home: tempfile::TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Host {
    fn new() -> Self {
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("app")).unwrap();
        let mut client = Client::new(home.path()).unwrap();
        client.add_source("app", home.path().join("app"), None).unwrap();
        Self { client, home, _turn: turn }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join("app").join(name)
    }

    /// Makes the database `db`, with one row.
    fn connect(&self, journal_mode: &str) -> Connection {
        let connection = Connection::open(self.path("db")).unwrap();
        let setup = format!("PRAGMA synchronous = OFF; PRAGMA journal_mode = {journal_mode}; CREATE TABLE notes(text)");
        connection.execute_batch(&setup).unwrap();
        add_row(&connection);
        connection
    }

    fn create(&self) {
        assert_eq!(self.client.create("app").unwrap().gaps, 0);
    }

    /// Runs the snapkeep command in a process of its own, and returns whether it succeeded.
    fn command(&self, arguments: &[&str]) -> bool {
        let mut command = Command::new(env!("CARGO_BIN_EXE_snapkeep"));
        command.args(arguments).env_clear().env("HOME", self.home.path()).output().unwrap().status.success()
    }

    /// How many descriptors this process has of a file in the root.
    fn descriptors_of(&self, name: &str) -> usize {
        let wanted = fs::metadata(self.path(name)).unwrap();
        let open = fs::read_dir("/dev/fd").unwrap().filter_map(|fd| fs::metadata(fd.ok()?.path()).ok());
        // On a Mac, what is in /dev/fd has a device of its own.
        open.filter(|file| (file.dev() == wanted.dev() || cfg!(target_os = "macos")) && file.ino() == wanted.ino())
            .count()
    }
}

fn add_row(connection: &Connection) {
    connection.execute_batch("INSERT INTO notes VALUES ('note')").unwrap();
}

fn rows(connection: &Connection) -> u32 {
    connection.query_row("SELECT count(*) FROM notes", [], |row| row.get(0)).unwrap()
}

fn ask_witness(question: &str, subject: &Path) -> String {
    let mut witness = Command::new(env::current_exe().unwrap());
    witness.args(["--exact", "the_witness_sees_a_lock_until_any_descriptor_of_the_file_is_closed", "--nocapture"]);
    let output = witness.env(QUESTION, question).env(SUBJECT, subject).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let answer = printed.lines().find_map(|line| line.split_once(ANSWER));
    answer.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr))).1.to_owned()
}

fn is_locked_by_us(path: &Path) -> bool {
    ask_witness("who locks", path) == std::process::id().to_string()
}

/// The witness opens the database, counts and closes it. If it takes itself for the last user, it deletes the WAL.
fn rows_for_others(database: &Path) -> u32 {
    ask_witness("how many rows", database).parse().unwrap()
}

fn others_can_write(database: &Path) -> bool {
    ask_witness("can you write", database).parse().unwrap()
}

fn testify(question: &str, subject: &Path) -> String {
    if question == "who locks" {
        let mut probe = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
        fcntl(File::open(subject).unwrap(), FcntlArg::F_GETLK(&mut probe)).unwrap();
        return probe.l_pid.to_string();
    }
    let connection = Connection::open(subject).unwrap();
    connection.busy_timeout(Duration::ZERO).unwrap();
    match question {
        "how many rows" => rows(&connection).to_string(),
        "can you write" => connection.execute_batch("BEGIN EXCLUSIVE; ROLLBACK").is_ok().to_string(),
        _ => panic!("no such question: {question}"),
    }
}

fn locked_file(path: &Path, content: &[u8]) -> File {
    fs::write(path, content).unwrap();
    let file = File::options().read(true).write(true).open(path).unwrap();
    fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).unwrap();
    file
}

/// With the variables set, this is the witness instead.
#[test]
fn the_witness_sees_a_lock_until_any_descriptor_of_the_file_is_closed() {
    if let (Ok(question), Some(subject)) = (env::var(QUESTION), env::var_os(SUBJECT)) {
        println!("{ANSWER}{}", testify(&question, subject.as_ref()));
        return;
    }
    let host = Host::new();
    let _file = locked_file(&host.path("lock"), b"");
    assert!(is_locked_by_us(&host.path("lock")));

    drop(File::open(host.path("lock")).unwrap());

    assert!(!is_locked_by_us(&host.path("lock")));
}

#[test]
fn an_idle_wal_connection_keeps_its_locks_its_log_and_its_later_commits() {
    let host = Host::new();
    let connection = host.connect(WAL);

    host.create();

    assert_eq!(rows_for_others(&host.path("db")), 1);
    assert!(host.path("db-wal").exists());
    assert!(is_locked_by_us(&host.path("db")));
    assert!(is_locked_by_us(&host.path("db-shm")));
    add_row(&connection);
    assert_eq!(rows_for_others(&host.path("db")), 2);
    drop(connection);
    assert_eq!(rows_for_others(&host.path("db")), 2);
}

fn a_write_transaction_goes_on_keeping_others_out(journal_mode: &str) {
    let host = Host::new();
    let connection = host.connect(journal_mode);
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    add_row(&connection);

    host.create();

    assert!(!others_can_write(&host.path("db")));
    connection.execute_batch("COMMIT").unwrap();
    assert_eq!(rows_for_others(&host.path("db")), 2);
    host.client.restore_to("app", "v1", host.home.path().join("copy")).unwrap();
    assert_eq!(rows_for_others(&host.home.path().join("copy/db")), 1);
}

#[test]
fn a_write_transaction_in_wal_mode_goes_on_keeping_others_out() {
    a_write_transaction_goes_on_keeping_others_out(WAL);
}

#[test]
fn a_write_transaction_in_rollback_mode_goes_on_keeping_others_out() {
    a_write_transaction_goes_on_keeping_others_out(ROLLBACK);
}

#[test]
fn a_create_leaves_no_lock_of_its_own_behind() {
    for journal_mode in [WAL, ROLLBACK] {
        let host = Host::new();
        let connection = host.connect(journal_mode);

        host.create();

        connection.busy_timeout(Duration::ZERO).unwrap();
        add_row(&connection);
        let is_blocked: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap();
        assert!(!is_blocked, "{journal_mode}");
        assert!(others_can_write(&host.path("db")), "{journal_mode}");
    }
}

#[test]
fn any_other_file_keeps_its_lock_too() {
    let host = Host::new();
    let contents: [(&str, &[u8]); 3] = [("empty", b""), ("pid", b"1234\n"), ("encrypted", &[0xa7; 8192])];
    let _files = contents.map(|(name, content)| locked_file(&host.path(name), content));

    host.create();

    for (name, _) in contents {
        assert!(is_locked_by_us(&host.path(name)), "{name}");
    }
}

#[test]
fn a_file_that_is_read_by_another_name_keeps_its_lock() {
    let host = Host::new();
    let outside = host.home.path().join("outside");
    let _file = locked_file(&outside, b"content");
    fs::hard_link(&outside, host.path("link")).unwrap();

    host.create();

    assert!(is_locked_by_us(&outside));
}

#[test]
fn an_imported_archive_keeps_its_lock() {
    let host = Host::new();
    let mut archive = tar::Builder::new(Vec::new());
    fs::write(host.path("notes"), "milk").unwrap();
    archive.append_path_with_name(host.path("notes"), "notes").unwrap();
    let path = host.home.path().join("old.tar");
    let _file = locked_file(&path, &archive.into_inner().unwrap());

    // The second import reads through the descriptor that the first could not close.
    for _ in 0..2 {
        let source = "app".parse().unwrap();
        let imported = host.client.call().import(&source, ImportFrom::Path(&path), &ImportOptions::default()).unwrap();

        assert_eq!(imported.snapshot.files, 1);
        assert!(is_locked_by_us(&path));
    }
}

#[test]
fn a_key_file_keeps_its_lock() {
    let host = Host::new();
    let key = host.home.path().join("key");
    let link = host.home.path().join("link to the key");
    Client::new(host.home.path()).unwrap().with_key_file(&key).init().unwrap();
    std::os::unix::fs::symlink(&key, &link).unwrap();
    let _file = locked_file(&key, &fs::read(&key).unwrap());

    let client = Client::new(host.home.path()).unwrap().with_key_file(&link);
    client.create("app").unwrap();
    client.create("app").unwrap();

    assert!(is_locked_by_us(&key));
}

#[test]
fn a_restore_that_only_sets_a_mode_keeps_the_lock() {
    let host = Host::new();
    let file = locked_file(&host.path("pid"), b"1234\n");
    host.create();
    let saved = file.metadata().unwrap();
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();

    host.client.restore("app", "v1").unwrap();

    assert_eq!(file.metadata().unwrap().mode(), saved.mode());
    assert!(is_locked_by_us(&host.path("pid")));
}

fn a_restore_is_refused_until_the_connection_is_closed(journal_mode: &str) {
    let host = Host::new();
    let connection = host.connect(journal_mode);
    fs::write(host.path("other"), "old").unwrap();
    host.create();
    add_row(&connection);
    fs::write(host.path("other"), "newer").unwrap();

    let error = host.client.restore("app", "v1").unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Busy);
    assert!(error.to_string().contains(&format!("(pid {})", std::process::id())), "{error}");
    assert_eq!(fs::read_to_string(host.path("other")).unwrap(), "newer");
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    add_row(&connection);
    assert_eq!(host.client.restore("app", "v1").unwrap_err().kind(), ErrorKind::Busy);
    assert!(!others_can_write(&host.path("db")));
    connection.execute_batch("COMMIT").unwrap();
    assert_eq!(rows_for_others(&host.path("db")), 3);

    drop(connection);
    host.client.restore("app", "v1").unwrap();

    assert_eq!(rows_for_others(&host.path("db")), 1);
    assert_eq!(fs::read_to_string(host.path("other")).unwrap(), "old");
}

#[test]
fn a_restore_under_a_wal_connection_is_refused_until_that_is_closed() {
    a_restore_is_refused_until_the_connection_is_closed(WAL);
}

#[test]
fn a_restore_under_a_rollback_connection_is_refused_until_that_is_closed() {
    a_restore_is_refused_until_the_connection_is_closed(ROLLBACK);
}

#[test]
fn the_command_can_restore_as_soon_as_the_program_has_closed_its_database() {
    let host = Host::new();
    let connection = host.connect(ROLLBACK);
    host.create();
    add_row(&connection);
    let restore = ["snapshot", "restore", "app", "v1", "--yes"];
    assert!(!host.command(&restore));

    drop(connection);

    assert!(host.command(&restore));
    assert_eq!(rows_for_others(&host.path("db")), 1);
}

#[test]
fn descriptors_do_not_pile_up_and_are_closed_once_the_program_has_let_go() {
    /// The program's own, and as many as one call has open at once.
    const FEW: usize = 5;
    for journal_mode in [WAL, ROLLBACK] {
        let host = Host::new();
        let connection = host.connect(journal_mode);

        for _ in 0..20 {
            add_row(&connection);
            host.create();
            add_row(&connection);
            assert_eq!(host.client.restore("app", "v1").unwrap_err().kind(), ErrorKind::Busy);
        }

        for name in ["db", "db-wal", "db-shm"] {
            if host.path(name).exists() {
                assert!(host.descriptors_of(name) <= FEW, "{name}: {}", host.descriptors_of(name));
            }
        }
        drop(connection);
        let deadline = Instant::now() + Duration::from_secs(120);
        while host.descriptors_of("db") > 0 {
            assert!(Instant::now() < deadline, "the database is still open");
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
fn a_program_with_many_files_open_is_not_run_out_of_descriptors() {
    let host = Host::new();
    let names: Vec<String> = (0..300).map(|number| format!("log-{number}")).collect();
    let _logs: Vec<File> = names.iter().map(|name| File::create(host.path(name)).unwrap()).collect();
    for name in &names {
        fs::write(host.path(name), name).unwrap();
    }
    let _locked = locked_file(&host.path("the last to be read"), b"content");
    let descriptors = || fs::read_dir("/dev/fd").unwrap().count();
    let before = descriptors();

    host.create();

    assert!(descriptors() < before + 100);
    assert!(is_locked_by_us(&host.path("the last to be read")));
}
