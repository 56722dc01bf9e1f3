//! `backup-all` with its hooks, `status` and `schedule`.

use super::{Answer, STORE, Story};
use crate::support::noise;

const HOOKS: &str = "
on_success = ['sh', '-c', 'cat > ~/success.json']
on_failure = ['sh', '-c', 'cat > ~/failure.json']
";
const SOURCES: &str = "
[sources.notes]
root = '~/notes'
exclude = ['*.log']
allow_partial = true
keep = { last = 1 }

[sources.bot]
root = '~/bot'
manifest = '~/bot.toml'
guard = [{ exists = '~/busy' }]
";
/// Enough for a night's gc to be worth its while.
const PHOTO_BYTES: usize = 2_000_000;

fn configured() -> Story {
    let story = Story::new();
    story.machine.sh("mkdir notes bot; echo a > notes/diary; echo b > notes/private; echo c > notes/run.log
                      echo d > notes/plan; echo e > bot/persona; echo 'required = [\"persona\"]' > bot.toml");
    story.machine.configure(&format!("{HOOKS}{SOURCES}"));
    story
}

pub fn backup_all() -> Vec<Answer> {
    let mut story = configured();
    story.ask("status before any snapshot", "status");
    story.machine.write("notes/photo", noise(1, PHOTO_BYTES));
    story.machine.ok("remote add offsite disk --create");
    story.ask("check", "backup-all --check");
    story.ask("first night", "backup-all");
    story.overhear("report to on_success", "success.json");
    story.machine.ok("snapshot create bot --name by-hand");
    story.ask("status", "status");

    story.machine.sh("rm notes/photo");
    story.machine.ok("snapshot create notes");
    story.machine.ok("forget notes v1 --yes");
    story.ask("a night that forgets and collects", "backup-all");
    story.machine.chmod("notes/private", 0);
    story.ask("a night with a gap", "backup-all");
    story.overhear("report of a gap to on_success", "success.json");
    story.answers
}

pub fn failed_nights() -> Vec<Answer> {
    let mut story = configured();
    story.machine.ok("remote add offsite disk --create");
    story.machine.write("busy", "");
    story.ask("a guard blocks a snapshot", "snapshot create bot");
    story.ask("a night with a skipped source", "backup-all");

    story.machine.sh("mv notes away; mv disk unplugged");
    story.ask("check with problems", "backup-all --check");
    story.ask("a night with a failed source and a failed push", "backup-all");
    story.overhear("report to on_failure", "failure.json");
    story.ask("status after failures", "status");

    // The hook ends its own parent's run, and waits to be stopped by it.
    story.machine.configure("[sources.bot]\nroot = '~/bot'\nbefore = ['sh', '-c', 'kill -TERM $PPID; exec sleep 600']");
    story.ask("an interrupted night", "backup-all");
    story.answers
}

/// A machine's first night follows every snapshot, whichever packs its sample takes in.
pub fn damaged_night() -> Vec<Answer> {
    let mut story = configured();
    story.machine.ok("snapshot create notes --name lost");
    story.machine.sh(&format!("rm -f {STORE}/packs/* {STORE}/parity/* notes/plan"));
    story.ask("a night that finds damage", "backup-all");
    story.ask("history past a damaged snapshot", "history notes --path diary");
    story.answers
}

pub fn schedule() -> Vec<Answer> {
    let mut story = configured();
    story.machine.ok("backup-all");
    story.ask("no schedule", "schedule show");
    story.ask("install in the crontab", "schedule install --cron --at 22:30");
    story.ask("show the schedule", "schedule show");
    story.ask("status with a schedule", "status");
    story.machine.sh(r"sed -i 's/^30 22/30 1,5/' crontab");
    story.ask("show an edited schedule", "schedule show");
    story.ask("install a timer", "schedule install --systemd");
    story.ask("remove the schedule", "schedule remove");
    story.machine.sh("mv notes away");
    story.ask("install a job that would fail", "schedule install --cron");
    story.answers
}
