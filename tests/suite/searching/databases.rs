//! `grep` in SQLite databases, checked against what SQLite itself finds.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::{is_in, letters};
use crate::support::{Machine, noise};

fn database(machine: &Machine, statements: &str) -> Connection {
    machine.mkdir("work");
    let database = Connection::open(machine.path("work/state.db")).unwrap();
    database.execute_batch("PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF").unwrap();
    database.execute_batch(statements).unwrap();
    database
}

#[test]
fn a_hit_names_its_table_column_and_row_and_neither_an_index_nor_a_deleted_row_gives_one() {
    let machine = Machine::new();
    let database = database(
        &machine,
        "CREATE TABLE messages (id INTEGER PRIMARY KEY, size AS (length(body)), role TEXT, \"the body\" TEXT, body BLOB);
         CREATE INDEX by_body ON messages (\"the body\");
         CREATE TABLE settings (value TEXT, key TEXT PRIMARY KEY) WITHOUT ROWID;
         CREATE VIRTUAL TABLE notes USING fts5 (text);
         INSERT INTO messages (id, role, \"the body\") VALUES (7, 'user', 'Hello.' || char(10) || 'My walrus is ill.');
         INSERT INTO messages (id, body) VALUES (8, CAST('a walrus blob' AS BLOB)), (9, CAST('walrus' || char(0) AS BLOB));
         INSERT INTO settings VALUES ('walrus', 'pet'), ('walrus', 'mascot');
         INSERT INTO notes VALUES ('walrus noted');",
    );
    machine.ok("create work");
    database
        .execute_batch("UPDATE messages SET role = 'other'; DELETE FROM messages WHERE id = 8; DROP TABLE notes")
        .unwrap();
    machine.ok("create work");

    let expected = "\
work v1-v2 state.db:messages.the body[7]: My walrus is ill.
work v1 state.db:messages.body[8]: a walrus blob
work v1 state.db:notes_content.c0[1]: walrus noted
work v1-v2 state.db:settings.value: walrus
work v1-v2 state.db:settings.value: walrus
";
    assert_eq!(machine.ok("grep walrus").stdout, expected);
    assert_eq!(machine.ok("grep -l walrus").stdout, "work v1-v2 state.db\n");
    machine.run("grep 'CREATE TABLE'").exits(1);
}

/// Each row has the text once, a byte further on than the row before. So it lies across every edge of a page.
#[test]
fn every_row_that_sqlite_finds_is_found_in_every_kind_of_database() {
    let kinds = [
        ("PRAGMA page_size = 512", ""),
        ("PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL", "WITHOUT ROWID"),
        ("PRAGMA page_size = 65536", ""),
        ("PRAGMA page_size = 1024; PRAGMA encoding = 'UTF-16be'", ""),
    ];
    for (pragmas, table_options) in kinds {
        let machine = Machine::new();
        let database =
            database(&machine, &format!("{pragmas}; CREATE TABLE t (n INTEGER PRIMARY KEY, body) {table_options}"));
        // The schema then takes several pages.
        for number in 0..30 {
            database.execute_batch(&format!("CREATE TABLE padding{number} ({})", letters(number, 600))).unwrap();
        }
        for n in 0..1100 {
            let body = format!("{}WALRUS{n:04}{}", letters(1, n), letters(2, 1200 - n));
            database.execute("INSERT INTO t VALUES (?1, ?2)", (n as i64, body)).unwrap();
        }
        let mut expected = Vec::new();
        for change in ["", "DELETE FROM t WHERE n % 3 = 0", "UPDATE t SET body = lower(body) WHERE n % 5 = 0", "VACUUM"]
        {
            database.execute_batch(change).unwrap();
            machine.ok("create work");
            let mut query =
                database.prepare("SELECT printf('WALRUS%04d', n) FROM t WHERE instr(body, 'WALRUS')").unwrap();
            expected
                .push(query.query_map([], |row| row.get(0)).unwrap().collect::<Result<BTreeSet<String>, _>>().unwrap());
        }

        let report = machine.json("grep 'WALRUS[0-9]{4}'");
        let hits = report["hits"].as_array().unwrap();
        assert_eq!(hits.len(), 1100, "{pragmas}");
        for (version, expected) in (1..).zip(expected) {
            let found = hits.iter().filter(|hit| is_in(hit, version));
            let found: BTreeSet<String> = found.map(|hit| hit["excerpt"]["matched"].as_str().unwrap().into()).collect();
            assert_eq!(found, expected, "{pragmas}, v{version}");
        }
    }
}

#[test]
fn a_database_that_was_saved_as_a_stream_is_searched_as_one() {
    let machine = Machine::new();
    let database = database(&machine, "CREATE TABLE t (body)");
    for n in 0..300 {
        database.execute("INSERT INTO t VALUES (?1)", [format!("{} walrus", letters(n, 5000))]).unwrap();
    }
    let stream = std::fs::File::open(machine.path("work/state.db")).unwrap();
    assert!(
        machine
            .command("create dump --stdin --stdin-filename copy.db")
            .stdin(stream)
            .output()
            .unwrap()
            .status
            .success()
    );
    let found = machine.ok("grep ' walrus$'").stdout;
    assert_eq!(found.lines().count(), 300);
    assert!(found.starts_with("dump v1 copy.db:t.body[1]: ..."), "{found}");
}

#[test]
fn a_database_that_was_malformed_is_named_and_the_rest_of_it_is_searched() {
    let machine = Machine::new();
    let statements = "CREATE TABLE sound (a); CREATE TABLE torn (a); INSERT INTO sound VALUES ('walrus')";
    drop(database(&machine, statements));
    machine.sh("printf '\\377' | dd of=work/state.db bs=1 seek=8192 conv=notrunc");
    machine.ok("create work");
    machine.run("grep walrus").exits(2).prints("sound.a[1]: walrus").tells("state.db: the database was malformed");
}

#[test]
fn no_damage_to_a_database_ends_the_search_of_the_others() {
    let machine = Machine::new();
    let statements = "PRAGMA page_size = 512; CREATE TABLE t (a); CREATE TABLE u (a PRIMARY KEY) WITHOUT ROWID;
        WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 12) INSERT INTO t SELECT printf('%*s', i * 70, 'walrus') FROM n;
        INSERT INTO u SELECT a FROM t";
    drop(database(&machine, statements));
    let sound = std::fs::read(machine.path("work/state.db")).unwrap();
    for seed in 0..1000 {
        let mut harmed = sound.clone();
        // The structure of a page is at its start.
        for [page, offset, byte] in noise(seed, 24).as_chunks().0 {
            harmed[(usize::from(*page) * 512 + usize::from(offset % 128)) % sound.len()] = byte >> (offset % 8);
        }
        machine.write(format!("work/harmed/{seed}"), harmed);
    }
    machine.ok("create work");
    machine.run("grep walrus").exits(2).prints("work v1 state.db:t.a[12]").tells("malformed");
}
