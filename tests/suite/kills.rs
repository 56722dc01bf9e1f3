//! The real binary is killed at random moments. `KILLS=1000` asks for more of them.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::{Image, Machine, image, noise, prose};

const VERBS: [&str; 10] = [
    "snapshot create work",
    "snapshot restore work --yes",
    "undo work --yes",
    "backup-all",
    "push offsite",
    "forget work --keep-last 2 --yes",
    "gc --now --full",
    "repair",
    "key rotate --store offsite",
    "upgrade --parity 2% --store offsite",
];

fn pick(seed: u64, below: u64) -> u64 {
    u64::from_le_bytes(noise(seed, 8).try_into().unwrap()) % below
}

fn edit(machine: &Machine, round: u64) {
    machine.write("work/transcript", prose(1, 200_000 + 100 * round as usize));
    machine.write("work/photo", noise(round % 5, 300_000));
    let _ = std::fs::remove_dir_all(machine.path(format!("work/dir{}", (round + 1) % 3)));
    (0..10).for_each(|file| machine.write(format!("work/dir{}/{file}", round % 3), prose(round + file, 2000)));
}

/// A root but for its own time, which any visitor may change.
fn picture(machine: &Machine, path: &str) -> Image {
    image(machine.path(path)).into_iter().skip(1).collect()
}

fn restored(machine: &Machine, selector: &str) -> Image {
    machine.ok(&format!("snapshot restore work {selector} --to out"));
    let found = picture(machine, "out");
    std::fs::remove_dir_all(machine.path("out")).unwrap();
    found
}

#[test]
fn after_a_kill_at_any_moment_nothing_is_lost_and_the_next_command_works() {
    let wanted: usize = std::env::var("KILLS").map_or(20, |count| count.parse().unwrap());
    let machine = Machine::new();
    edit(&machine, 0);
    machine.ok("snapshot create work");
    machine.ok("remote add offsite offsite --create");
    let mut saved = BTreeMap::from([(1, picture(&machine, "work"))]);
    // How long each verb is given shrinks when it ends in time, so that kills keep landing inside it.
    let (mut kills, mut spans) = (0, [Duration::from_millis(100); VERBS.len()]);
    for round in 1.. {
        let turn = round as usize % VERBS.len();
        let verb = VERBS[turn];
        edit(&machine, round);
        let mut other = saved.values().last().unwrap().clone();
        if verb.starts_with("undo") {
            other = picture(&machine, "work");
            machine.ok("snapshot restore work --yes");
        }
        let before = picture(&machine, "work");

        let mut child = machine.command(verb).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (started, delay) = (Instant::now(), spans[turn] * pick(round, 1000) as u32 / 1000);
        while started.elapsed() < delay && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(9), "round {round}: `{verb}` gave {status}");
        kills += usize::from(!status.success());
        spans[turn] = spans[turn].mul_f32(if status.success() { 0.7 } else { 1.1 });

        // Repair salvages, without a version, what a create had stored whole before it was killed.
        let listed = machine.json("snapshot list work");
        let listed: Vec<u64> = listed.as_array().unwrap().iter().filter_map(|one| one["version"].as_u64()).collect();
        let now = picture(&machine, "work");
        let version = machine.json("snapshot create work")["version"].as_u64().unwrap();
        let is_allowed = match verb.starts_with("undo") || verb.contains("restore") {
            true => now == other || (now == before && !status.success()),
            false => now == before,
        };
        assert!(is_allowed, "round {round}: `{verb}` left {now:#?}");
        let (listed, newest) = ([listed, vec![version]].concat(), *saved.keys().last().unwrap());
        assert!(verb.starts_with("forget") || saved.keys().all(|old| listed.contains(old)), "round {round}: `{verb}`");
        saved.extend((newest + 1..=version).map(|version| (version, now.clone())));
        saved.retain(|version, _| listed.contains(version));
        machine.ok("verify");
        let old = listed[pick(!round, listed.len() as u64) as usize];
        assert_eq!(restored(&machine, &format!("v{old}")), saved[&old], "round {round}: `{verb}`");
        if kills == wanted {
            break;
        }
    }
    machine.ok("push offsite");
    machine.ok("verify --store offsite");
    assert_eq!(restored(&machine, "--store offsite"), picture(&machine, "work"));
}
