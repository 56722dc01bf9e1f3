//! An OpenClaw workspace gets its items back, and keeps its live policy and newer memory.

use super::{changes, only};
use crate::support::{Machine, homes};

#[test]
fn the_live_policy_stays_and_so_does_memory_that_the_snapshot_lacks() {
    let machine = Machine::ordinary();
    let home = homes::openclaw_workspace(&machine);
    machine.sh("rm .openclaw/workspace/MEMORY.md");
    machine.ok("source add openclaw-workspace");
    machine.ok("snapshot create openclaw-workspace");
    let saved = home.image(&machine);
    for path in ["POLICY.md", "MEMORY.md", "memory/2026-03-20.md", "memory/2026-03-21.md", "USER.md", "scratch/new"] {
        machine.write(home.at(path), "later");
    }
    let before = home.image(&machine);

    let report = machine.json("snapshot restore openclaw-workspace --yes");

    assert_eq!(changes(&report), ["change USER.md", "change memory/2026-03-20.md"]);
    let (after, staying) = (home.image(&machine), ["POLICY.md", "MEMORY.md", "memory/2026-03-21.md", "scratch"]);
    assert_eq!(only(&after, &staying), only(&before, &staying));
    let restored = ["USER.md", "memory/2026-03-20.md"];
    assert_eq!(only(&after, &restored), only(&saved, &restored));
}

#[test]
fn a_workspace_that_no_snapshot_would_take_is_put_right_and_can_be_had_back() {
    let machine = Machine::ordinary();
    let home = homes::openclaw_workspace(&machine);
    machine.ok("source add openclaw-workspace");
    machine.ok("snapshot create openclaw-workspace");
    let saved = home.image(&machine);
    machine.sh("cd .openclaw/workspace; rm -r SOUL.md USER.md MEMORY.md memory; ln -s POLICY.md USER.md");
    let broken = home.image(&machine);
    machine.run("snapshot create openclaw-workspace").exits(1);

    machine.ok("snapshot restore openclaw-workspace --yes");

    let all = [home.kept, home.left].concat();
    assert_eq!(only(&home.image(&machine), &all), only(&saved, &all));
    machine.ok("undo openclaw-workspace --yes");
    assert_eq!(home.image(&machine), broken);
}

#[test]
fn a_snapshot_of_the_whole_directory_does_not_bring_its_policy() {
    let machine = Machine::new();
    let home = homes::openclaw_workspace(&machine);
    machine.sh("mv .openclaw/workspace whole");
    machine.ok("snapshot create whole");
    machine.ok("source add openclaw-workspace");

    machine.ok("snapshot restore whole --into openclaw-workspace --yes").prints("managed: POLICY.md");

    assert_eq!(homes::files_in(machine.path(home.root)), home.kept);
}
