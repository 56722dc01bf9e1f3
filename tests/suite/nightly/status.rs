//! `status`, and the warning in `snapshot list`.

use serde_json::json;

use super::configured;

#[test]
fn a_source_without_a_recent_snapshot_is_overdue() {
    let machine = configured("", "");
    machine.run("status").exits(1).tells("notes is overdue: it has no snapshot").prints("Last verify: never");
    let old = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(72);
    machine.ok(&format!("import notes notes --time {old}"));
    machine.ok("snapshot create work");

    let status = machine.run("status --json").exits(1).json();

    assert_eq!([&status["sources"][0]["overdue"], &status["sources"][1]["overdue"]], [true, false]);
    assert_eq!((&status["store"]["snapshots"], &status["store"]["snapshot_bytes"]), (&json!(2), &json!(16)));
    machine.ok("snapshot list").tells("notes is overdue: its latest snapshot is dated 3 days ago");
    assert_eq!(machine.ok("snapshot list work").stderr, "");
    assert_eq!(machine.ok("status --max-age 4d --quiet").stdout, "");
    machine.run("status --max-age 0h").exits(2);
}

#[test]
fn the_last_failure_stays_in_view_after_a_good_night() {
    let machine = configured("", "");
    machine.sh("mv notes away");
    machine.run("backup-all").exits(1);
    machine.sh("mv away notes");
    machine.ok("backup-all");

    machine.ok("status").prints("just now: the root of notes does not exist").prints("Last run: just now: all well");
}

#[test]
fn neither_damage_nor_a_lost_store_passes_for_health() {
    let machine = super::configured("", "");
    machine.ok("snapshot create notes");
    machine.sh("rm .local/share/snapkeep/store/packs/*");
    machine.ok("snapshot create work");
    machine.run("verify").exits(1);
    machine.ok("verify work");
    assert!(machine.json("status")["store"]["last_verify"]["problem"].is_string());
    machine.sh("rm -r .local/share");
    machine.run("status").exits(1).tells("has gone");
}
