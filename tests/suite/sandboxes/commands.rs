//! Every command works through `--via` as it does on a local root.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use super::Tapped;
use crate::support::writer::{Journal, Writer, audit};
use crate::support::{image, noise, prose};

fn with_every_kind_of_file() -> Tapped {
    let machine = Tapped::new();
    machine.write("app/notes/a.md", "one\n");
    machine.write("app/large", noise(1, 3 << 20));
    machine.write(
        machine.path("app").join(std::ffi::OsStr::from_bytes(&[b"$(odd)\n'", crate::support::STRAY_BYTE].concat())),
        prose(2, 5000),
    );
    machine.sh("cd app; mkdir empty; : > nothing; ln notes/a.md twin; ln -s /nowhere link; mkfifo pipe
        echo start > sparse; truncate -s 20M sparse; echo end >> sparse; chmod 440 large; touch -d 1960-01-01 nothing");
    machine
}

#[test]
fn a_snapshot_has_every_kind_of_file_and_a_restore_and_an_undo_put_them_back() {
    let machine = with_every_kind_of_file();
    let first = machine.app();
    machine.ok("snapshot create app");
    assert_eq!(machine.saved("v1"), first);

    machine.sh("cd app; rm -rf notes twin large sparse pipe link empty; echo file > notes; mkdir new; echo a > new/a");
    let second = machine.app();
    machine.ok("snapshot restore app --dry-run").prints("large");
    assert_eq!(machine.app(), second);
    machine.ok("snapshot restore app --yes");
    assert_eq!(machine.app(), first);
    machine.ok("undo app --yes");
    assert_eq!(machine.app(), second);

    machine.sh("rm -r app");
    machine.run("snapshot create app").exits(1).tells("does not exist");
    machine.ok("snapshot restore app v1 --yes");
    assert_eq!(machine.app(), first);
}

#[test]
fn the_live_root_can_be_compared_explained_and_previewed() {
    let machine = Tapped::with("exclude = ['*.tmp']");
    machine.write("app/notes", "one\n");
    machine.write("app/a.tmp", "");
    machine.ok("snapshot create app");
    machine.write("app/notes", "two\n");

    machine.ok("diff app --patch").prints("-one\n+two\n");
    machine.ok("source explain app").prints("left out: excluded");
    assert_eq!(machine.json("snapshot create app --dry-run")["paths"], serde_json::json!(["notes"]));
}

#[test]
fn backup_all_saves_what_it_can_reach_and_names_a_stopped_sandbox() {
    let machine = Tapped::new();
    machine.write("app/notes", "text");
    machine.settings("[sources.stopped]\nroot = '/data'\nvia = \"sh -c 'echo container is not running >&2; exit 1'\"");

    let report = machine.run("backup-all --json").exits(1).json();

    assert_eq!((&report["backed_up"][0]["source"], &report["failed"][0]["source"]), (&"app".into(), &"stopped".into()));
    assert!(report["failed"][0]["error"].to_string().contains("it printed: container is not running"), "{report}");
}

#[test]
fn a_guards_relative_path_is_inside() {
    let machine = Tapped::with("guard = [{ locked = 'app.lock' }, { file = 'state', key = 'busy', equals = true }]");
    machine.write("app/app.lock", "");
    let lock = File::open(machine.path("app/app.lock")).unwrap();
    lock.lock().unwrap();
    machine.run("snapshot create app").exits(1).tells("app.lock is locked by");
    lock.unlock().unwrap();
    machine.ok("snapshot create app");
    machine.write("app/state", r#"{"busy": true}"#);
    machine.run("snapshot create app").exits(1).tells("has busy = true");
}

#[test]
fn a_database_is_consistent_while_it_is_written_and_is_not_replaced_while_it_is_open() {
    for journal in [Journal::Wal, Journal::Rollback] {
        let machine = Tapped::new();
        let mut writer = Writer::start(machine.path("app/db"), journal);
        writer.commit(1500);
        let before = writer.keep_writing();
        machine.ok("snapshot create app");
        let after = writer.commit(1);

        machine.run("snapshot restore app --yes").exits(1).tells(&writer.id().to_string());
        writer.crash();
        machine.ok("snapshot restore app --yes");
        assert_eq!(image(machine.path("app")).len(), 2);
        assert!((before..after).contains(&audit(machine.path("app/db"))));
        machine.ok("undo app --yes");
        assert_eq!(audit(machine.path("app/db")), after);
    }
}
