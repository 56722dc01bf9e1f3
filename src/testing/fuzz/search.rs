//! Targets for `grep` and `find`, and for transcripts. A search has to find what a plain reading of the whole file does.

use std::collections::BTreeSet;
use std::fs;

use regex::bytes::Regex;
use rusqlite::Connection;

use super::home::Home;
use super::support::{SEPARATOR, commit_file, empty_store, pieces};
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::browse::{self, Matcher, MatcherOptions, Message, PathGlob, Place};
use crate::format::snapshot::Form;
use crate::manifest::BOM;
use crate::snapshot::Trees;

const NEEDLE: &str = "needle";

/// Two pages of the sample, so that its long rows cross the edges of chunks.
const DATABASE_CHUNK: usize = 1024;

const SCHEMA: [&str; 3] = [
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)",
    "CREATE TABLE pairs (value, key PRIMARY KEY) WITHOUT ROWID",
    "CREATE INDEX starts ON notes (substr(body, 1, 8))",
];

/// Where the pattern matches in a file of these chunks.
fn search(pattern: &str, chunks: &[&[u8]], form: Form) -> Result<Vec<Place>> {
    let matcher = Matcher::new(pattern, MatcherOptions::default())?;
    let store = empty_store()?;
    let listing = commit_file(&store, chunks, form)?;
    let mut places = Vec::new();
    let outcome = browse::grep(&Trees::open(&store)?.into(), &[listing], &matcher, &[], &mut |file| {
        places.extend(file.hits.into_iter().map(|hit| hit.place));
        Ok(())
    })?;
    match outcome.unread.into_iter().next() {
        Some(unread) => Err(unread.error),
        None => Ok(places),
    }
}

/// It has interior pages, overflow pages, an index, a table without rowids, and free pages with a deleted row.
pub(super) fn database_sample() -> Vec<u8> {
    let rows = "
        WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 12)
            INSERT INTO notes SELECT id, iif(id % 3, 'hay', 'needle') || hex(zeroblob(25)) FROM ids;
        INSERT INTO notes VALUES (300, hex(zeroblob(300)) || 'needle' || hex(zeroblob(200))),
            (301, hex(zeroblob(300)) || 'needle');
        INSERT INTO pairs VALUES (1.5, 'a needle'), (x'00ff', 70000);
        DELETE FROM notes WHERE id = 301";
    let home = Home::new();
    let path = home.path("database");
    let script = format!("PRAGMA page_size = 512; PRAGMA synchronous = OFF; {}; {rows}", SCHEMA.join(";"));
    Connection::open(&path).and_then(|database| database.execute_batch(&script)).expect("it is valid SQL");
    fs::read(path).expect("it is ours")
}

pub(super) fn database(input: &[u8]) -> Result<()> {
    let found = search(NEEDLE, &Vec::from_iter(input.chunks(DATABASE_CHUNK)), Form::Database);
    if let Ok(Some(expected)) = rows_by_sqlite(input) {
        let mut rows = BTreeSet::new();
        for place in found.as_ref().expect("SQLite finds the database sound") {
            if let Place::Cell(cell) = place
                && (&*cell.table, &*cell.column) == ("notes", "body")
            {
                rows.extend(cell.rowid);
            }
        }
        assert_eq!(rows, expected);
    }
    found.map(drop)
}

/// The notes that have the needle. `None` unless the database is sound, and has the sample's schema and only text.
fn rows_by_sqlite(bytes: &[u8]) -> rusqlite::Result<Option<BTreeSet<i64>>> {
    let home = Home::new();
    home.write("database", bytes);
    let database = Connection::open(home.path("database"))?;
    let texts = |query| -> rusqlite::Result<Vec<String>> {
        database.prepare(query)?.query_map([], |row| row.get(0))?.collect()
    };
    if texts("SELECT sql FROM sqlite_schema")? != SCHEMA
        || texts("SELECT type || ' ' || name FROM sqlite_schema")? != ["table notes", "table pairs", "index starts"]
        || texts("PRAGMA integrity_check")? != ["ok"]
        || texts("SELECT DISTINCT typeof(body) FROM notes")? != ["text"]
    {
        return Ok(None);
    }
    let mut query = database.prepare("SELECT id FROM notes WHERE instr(CAST(body AS BLOB), CAST(?1 AS BLOB))")?;
    query.query_map([NEEDLE], |row| row.get(0))?.collect::<rusqlite::Result<_>>().map(Some)
}

pub(super) fn text_sample() -> Vec<u8> {
    let long_line = format!("dle 7\r\nhay\n{} a pin 42 é", "é".repeat(130));
    [r"(?i)\b(needle|pin) \d+", "\u{feff}a Needle 1\nand a nee", &long_line, "\nhay\nneedle 3"]
        .map(str::as_bytes)
        .join(SEPARATOR)
}

/// The first piece is a pattern, and the others are the chunks of a file.
pub(super) fn text(input: &[u8]) -> Result<()> {
    let pieces = pieces(input);
    let pattern = String::from_utf8_lossy(pieces[0]);
    let found: BTreeSet<Place> = search(&pattern, &pieces[1..], Form::Plain)?.into_iter().collect();
    let regex = Regex::new(&pattern).expect("the search has taken it");
    let mut expected = BTreeSet::new();
    for (number, line) in (1..).zip(pieces[1..].concat().split_inclusive(|byte| *byte == b'\n')) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if regex.is_match(line.strip_prefix(BOM.as_bytes()).unwrap_or(line)) {
            expected.insert(if line.contains(&0) { Place::Binary } else { Place::Line(number) });
        }
    }
    assert_eq!(found, expected);
    Ok(())
}

pub(super) fn glob_sample() -> Vec<u8> {
    [&b"/src/app/**/{[a-z]*,\\[id\\]}.ts?"[..], b"src/app/pages/[id].tsx"].join(SEPARATOR)
}

/// The pieces are a glob and a path. A walk must not pass over a directory on the way to a match.
pub(super) fn glob(input: &[u8]) -> Result<()> {
    let pieces = pieces(input);
    let path = RelPath::new(pieces.get(1).copied().unwrap_or_default())?;
    for ignores_case in [false, true] {
        let glob = PathGlob::new(&String::from_utf8_lossy(pieces[0]), ignores_case)?;
        if glob.matches(&path) && !path.is_root() {
            assert!(glob.covers(&path) && path.ancestors().all(|dir| glob.may_match_beneath(&dir)));
        }
    }
    Ok(())
}

pub(super) fn transcript_sample() -> Vec<u8> {
    let lines = [
        r#"{"timestamp":"2026-01-01T10:00:00Z","message":{"role":"user","content":[{"type":"text","text":"hi"},{"type":"image"}]}}"#,
        r#"{"role":"assistant","content":[{"type":"thinking","thinking":"hm"}],"tool_calls":[{"function":{"name":"sh","arguments":"{\"a\":1}"}}]}"#,
        r#"{"payload":{"type":"function_call_output","output":[{"text":"a"},{"type":"image"},[1]]}}"#,
    ];
    format!("{BOM}{}", lines.join("\r\n")).into_bytes()
}

pub(super) fn transcript(input: &[u8]) -> Result<()> {
    let mut outcome = Ok(());
    for line in browse::lines(input, 1, usize::MAX).expect("it is in memory").lines {
        match Message::parse(&line.bytes) {
            Some(message) => assert!(!message.parts.is_empty()),
            None => outcome = Err(Error::damaged("a line is no message")),
        }
    }
    outcome
}

#[test]
fn the_sample_database_is_one_that_sqlite_is_asked_about() {
    assert_eq!(rows_by_sqlite(&database_sample()).unwrap(), Some([3, 6, 9, 12, 300].into()));
}
