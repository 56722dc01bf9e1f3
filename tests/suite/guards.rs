//! The four kinds of guard.

use std::fs::File;

use crate::support::{Machine, homes};

fn guarded(guard: &str) -> Machine {
    let machine = Machine::new();
    machine.write("app/notes", "text");
    machine.configure(&format!("[sources.app]\nroot = '~/app'\n[[sources.app.guard]]\n{guard}"));
    machine
}

#[test]
fn while_shields_are_up_create_refuses_and_says_how_to_lower_them() {
    let machine = Machine::new();
    homes::pi(&machine);
    machine.ok("source add pi --shields mybox");
    machine.ok("snapshot create pi");
    for (state, blocks) in [
        (r#"{"shieldsDown": true}"#, false),
        ("{}", false),
        (r#"{"shieldsDown": fal"#, true),
        ("", true),
        ("\u{feff}{\"shieldsDown\": false}\r\n", true),
    ] {
        machine.write(".nemoclaw/state/shields-mybox.json", state);
        let run = machine.run("snapshot create pi").exits(blocks.into());
        assert_eq!(run.stderr.contains("Run `nemoclaw mybox shields down` first."), blocks, "{state}");
    }
    assert_eq!(machine.versions("pi"), [1, 2, 3]);
    assert_eq!(machine.run("snapshot create pi --dry-run --json").exits(1).json()["error"]["kind"], "guard");
    machine.ok("snapshot restore pi --yes");
}

#[test]
fn a_key_in_the_root_cannot_be_hidden_behind_a_link() {
    let machine = guarded("file = 'state.json'\nkey = 'task.state'\nequals = 'running'");
    machine.write("app/state.json", r#"{"task": {"state": "running"}}"#);
    machine.run("snapshot create app").exits(1).tells("has task.state = \"running\"");
    machine.sh("mv app/state.json .; ln -s ../state.json app");
    machine.run("snapshot create app").exits(1).tells("state.json: it is a symbolic link");
}

#[test]
fn a_path_that_exists_blocks_only_the_verbs_that_the_guard_is_on() {
    let machine = guarded("on = ['restore']\nexists = 'busy'\nmessage = 'Wait for it.'");
    machine.write("app/busy", "");
    machine.ok("snapshot create app");
    machine.write("app/notes", "newer");
    machine.run("snapshot restore app --yes").exits(1).tells("busy exists").tells("Wait for it.");
    assert_eq!(machine.read("app/notes"), "newer");
}

#[test]
fn a_lock_blocks_while_it_is_held_and_not_because_its_file_exists() {
    let machine = guarded("locked = '~/app.lock'");
    machine.write("app.lock", "");
    let lock = File::open(machine.path("app.lock")).unwrap();
    lock.lock().unwrap();
    machine.run("snapshot create app").exits(1).tells("app.lock is locked by");
    lock.unlock().unwrap();
    machine.ok("snapshot create app");
}

#[test]
fn a_free_lock_is_held_from_before_the_work_until_the_commit() {
    let probe = "command = ['sh', '-c', 'flock -n ~/app.lock true || echo held >> ~/seen']";
    let machine = guarded(&format!("locked = '~/app.lock'\n[[sources.app.guard]]\n{probe}"));
    machine.ok("snapshot create app");
    assert_eq!(machine.read("seen"), "held\nheld\n");
    assert!(!machine.exists("app.lock"));
}

#[test]
fn a_command_blocks_if_it_fails_hangs_or_cannot_start() {
    for (guard, complaint) in [
        ("command = ['sh', '-c', 'echo 3 tasks are running; exit 4']", "3 tasks are running"),
        ("command = ['sleep', '60']\ntimeout = '50ms'", "timed out"),
        ("command = ['no-such-program']", "cannot start"),
    ] {
        let machine = guarded(guard);
        machine.run("snapshot create app").exits(1).tells("a guard blocks the snapshot of app").tells(complaint);
        assert!(machine.versions("app").is_empty());
    }
}

#[test]
fn a_running_program_stops_a_restore_unless_its_environment_leads_to_another_root() {
    let machine = Machine::new();
    let name = format!("agent{}", std::process::id());
    let guard = format!("[[guard]]\nrunning = ['{name}']\non = ['restore']");
    machine.write("app.toml", format!("root = '~/app'\nroot_env = ['APP_DIR']\nundeclared = 'keep'\n{guard}"));
    machine.write("app/notes", "text");
    machine.mkdir("other");
    machine.configure("[sources.app]\nmanifest = '~/app.toml'\nroot = '~/app'");
    machine.ok("create app");
    machine.sh(&format!("ln -s \"$(command -v bash)\" {name}"));

    for (variables, is_stopped) in
        [("HOME=$HOME", true), ("HOME=$HOME/other", false), ("APP_DIR=$HOME/app", true), ("APP_DIR=elsewhere", true)]
    {
        machine.write("app/notes", "edited");
        // The program is still there while the restore that it starts runs.
        let restore = r#"env -i HOME="$1" "$0" restore app --yes; true"#;
        let start = format!(r#"env -i PATH="$HOME:$PATH" {variables} {name}"#);
        let run = machine.sh(&format!(r#"{start} -c '{restore}' {:?} "$HOME""#, machine.binary));
        assert_eq!(machine.read("app/notes") == "edited", is_stopped, "{variables}: {}", run.stderr);
        assert_eq!(run.stderr.contains(&name), is_stopped, "{variables}: {}", run.stderr);
    }
}
