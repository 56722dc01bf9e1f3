//! Remotes, retention, and damage to a store.

use super::{Answer, STORE, Story};
use crate::support::noise;

/// It is only ever listed.
const REMOTE_WITH_EVERY_FIELD: &str = "
[remotes.full]
store = '~/disk'
password_command = 'echo correct horse'
ssh_command = 'false'
endpoint = 'https://s3.invalid'
region = 'nowhere'
aws_profile = 'backup'
";

pub fn remotes() -> Vec<Answer> {
    let mut story = Story::new();
    story.machine.write("notes/diary", "dear diary");
    story.machine.ok("snapshot create notes");
    story.ask("no remotes", "remote list");
    story.ask("add an encrypted remote", "remote add offsite disk --create");
    story.ask("add a remote with a password", "remote add nas nas --create --password-command 'echo correct horse'");
    story.machine.ok("init --store other");
    story.ask("join a remote", "remote add other other");
    story.ask("list remotes", "remote list");
    story.ask("push", "push offsite");
    story.ask("push nothing new", "push offsite notes");
    story.machine.ok("init --store second");
    story.ask("pull", "pull offsite --store second");

    story.machine.ok("snapshot create notes --store other");
    story.ask("push to another history", "push other");
    story.ask("pull from another history", "pull other");
    story.machine.sh("rm disk/packs/*");
    story.ask("push to a damaged remote", "push offsite");
    story.machine.sh("rm -r disk");
    story.ask("push to a remote that has gone", "push offsite");
    story.ask("remove a remote", "remote remove offsite");
    story.machine.configure(REMOTE_WITH_EVERY_FIELD);
    story.ask("list a remote with every field", "remote list");
    story.answers
}

pub fn forgetting() -> Vec<Answer> {
    let mut story = Story::new();
    for (day, name) in [(10, "--name first"), (11, ""), (12, ""), (13, "")] {
        story.machine.write("notes/photo", noise(day, 20_000));
        story.machine.ok(&format!("import notes notes --time 2026-01-{day} {name}"));
    }
    story.ask("plan to forget", "forget notes --keep-daily 2 --dry-run");
    story.ask("forget by policy", "forget notes --keep-daily 2 --yes");
    story.ask("forget by name", "forget notes first --yes");
    story.ask("plan to collect", "gc --dry-run");
    story.ask("collect", "gc --full");
    story.answers
}

pub fn damage() -> Vec<Answer> {
    let mut story = Story::new();
    story.machine.write("notes/good", noise(1, 50_000));
    story.machine.ok("snapshot create notes");
    story.machine.write("notes/bad", noise(2, 150_000));
    story.machine.ok("snapshot create notes");
    story.machine.ok("snapshot create notes");
    story.machine.ok("remote add offsite disk --create");
    story.machine.ok("push offsite");
    story.ask("verify", "verify");
    story.ask("verify a snapshot quickly", "verify notes v1 --quick");
    story.ask("repair nothing", "repair");

    // The largest pack is the one that holds `bad`.
    story.machine.sh(&format!("cd {STORE}/packs; printf rot | dd of=$(ls -S | head -1) bs=1 seek=5000 conv=notrunc"));
    story.machine.sh(&format!("rm -r notes .cache; chmod -R a-w {STORE}"));
    story.ask("verify a damaged store that is read-only", "verify");
    story.machine.sh(&format!("chmod -R u+w {STORE}"));
    story.ask("verify a damaged store", "verify");
    story.ask("status after damage", "status");
    story.ask("restore damage", "snapshot restore notes --to all");
    story.ask("restore around damage", "snapshot restore notes --to part --allow-partial");
    story.ask("repair in part", "repair");

    story.machine.sh(&format!("rm {STORE}/log/000000000/000000000002*"));
    story.ask("salvage", "repair");
    story.ask("list a salvaged snapshot", "snapshot list");
    story.ask("verify a salvaged snapshot", "verify");
    story.ask("repair from a remote", "repair --from offsite");
    story.answers
}
