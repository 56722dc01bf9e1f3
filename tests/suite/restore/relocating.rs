//! `--relocate` rewrites the paths by which an agent finds its sessions, and no others.

use rusqlite::Connection;

use super::beside;
use crate::support::homes::files_in;
use crate::support::{Machine, image};

fn home(machine: &Machine) -> &str {
    machine.home.to_str().unwrap()
}

fn session_file(project: &str) -> String {
    format!(".pi/agent/sessions/-{}--/first.jsonl", project.replace('/', "-"))
}

/// `said` is the path that a person has typed.
fn session(project: &str, said: &str) -> String {
    format!(
        "{{\"type\": \"session\",  \"cwd\":\"{project}\"}}\r\n\
         {{\"message\":{{\"cwd\":\"{said}\",\"text\":\"look in {said}\"}}}}\nnot JSON: {said}"
    )
}

fn pi_with_sessions_in(projects: impl Fn(&str) -> Vec<String>) -> Machine {
    let old = Machine::new();
    for project in projects(home(&old)) {
        old.write(session_file(&project), session(&project, &project));
    }
    old.ok("source add pi");
    old.ok("create pi");
    old
}

#[test]
fn names_and_fields_follow_the_home_and_what_was_said_stays() {
    let old = pi_with_sessions_in(|home| vec![format!("{home}/app"), format!("{home}work/app"), "/srv/site".into()]);
    let new = beside(&old, Machine::new());
    new.ok("restore pi --dry-run").tells("--relocate");

    new.ok("restore pi --relocate --relocate /srv/site=/var/www --yes");

    let (old_app, neighbour) = (format!("{}/app", home(&old)), format!("{}work/app", home(&old)));
    let moves = [(&*old_app, &*format!("{}/app", home(&new))), (&neighbour, &neighbour), ("/srv/site", "/var/www")];
    for (was, is) in moves {
        assert_eq!(new.read(session_file(is)), session(is, was));
    }
    assert_eq!(files_in(new.path(".pi/agent")).len(), 3);
    new.ok("undo pi --yes");
    assert_eq!(files_in(new.path(".pi/agent")).len(), 0);
}

#[test]
fn a_directory_gets_the_same_and_the_store_stays_as_it_is() {
    let old = pi_with_sessions_in(|home| vec![format!("{home}/app")]);
    let new = beside(&old, Machine::new());
    let store = image(old.default_store());

    new.ok("restore pi --relocate --to .pi/agent");

    assert!(new.exists(session_file(&format!("{}/app", home(&new)))));
    assert_eq!(image(old.default_store()), store);
}

#[test]
fn sessions_of_two_paths_that_become_one_are_all_kept() {
    let old = Machine::new();
    old.write(session_file("/a"), session("/a", ""));
    old.write(session_file("/b").replace("first", "second"), session("/b", ""));
    old.ok("source add pi");
    old.ok("create pi");

    old.ok("restore pi --relocate /a=/b --to out");

    assert_eq!(files_in(old.path("out/sessions")), ["--b--/first.jsonl", "--b--/second.jsonl"]);
}

#[test]
fn columns_follow_and_so_do_the_offsets_into_a_transcript() {
    let old = Machine::new();
    let first_line = |machine: &Machine| format!("{{\"payload\":{{\"cwd\":\"{}/app\"}}}}\n", home(machine));
    old.write(".codex/sessions/rollout-7.jsonl", first_line(&old) + "{}\n");
    let (at, end) = (home(&old), first_line(&old).len());
    let sql = |machine: &Machine, file: &str| Connection::open(machine.path(".codex").join(file)).unwrap();
    let threads = format!(
        "PRAGMA journal_mode = wal; CREATE TABLE threads (rollout_path, cwd, title);
         INSERT INTO threads VALUES ('{at}/.codex/sessions/rollout-7.jsonl', '{at}/app', '{at}/app')"
    );
    sql(&old, "state_5.sqlite").execute_batch(&threads).unwrap();
    let turns = format!(
        "CREATE TABLE thread_turns (thread_id, rollout_byte_offset, rollout_end_byte_offset);
         INSERT INTO thread_turns VALUES ('7', 0, {end})"
    );
    sql(&old, "thread_history_1.sqlite").execute_batch(&turns).unwrap();
    old.ok("source add codex");
    old.ok("create codex");
    let mut new = beside(&old, Machine::new());
    new.home.push("of a longer name");
    new.mkdir("");

    new.ok("restore codex --relocate --yes");

    let row = |file, query| sql(&new, file).query_row(query, [], |row| row.get::<_, String>(0)).unwrap();
    let expected = format!("{0}/.codex/sessions/rollout-7.jsonl {0}/app {at}/app", home(&new));
    assert_eq!(row("state_5.sqlite", "SELECT concat_ws(' ', rollout_path, cwd, title) FROM threads"), expected);
    let offsets = "SELECT rollout_byte_offset || ' ' || rollout_end_byte_offset FROM thread_turns";
    assert_eq!(row("thread_history_1.sqlite", offsets), format!("0 {}", first_line(&new).len()));
}

#[test]
fn a_home_that_is_reached_through_a_link_is_known_by_its_real_path() {
    let (mut old, mut new) = (Machine::new(), Machine::new());
    let projects = [&old, &new].map(|machine| format!("{}/app", home(machine)));
    for machine in [&mut old, &mut new] {
        machine.sh("ln -s home ../link");
        machine.home.set_file_name("link");
    }
    old.write(session_file(&projects[0]), session(&projects[0], ""));
    old.ok("source add pi");
    old.ok("create pi");

    let new = beside(&old, new);
    new.ok("restore pi --relocate --yes");

    assert_eq!(new.read(session_file(&projects[1])), session(&projects[1], ""));
}
