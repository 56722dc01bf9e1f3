//! The budget, and the free space that checkpoints leave.

use super::{agent_runs, end_turn, eventually, files, in_app, numbers, prompt, run_in, with_app};
use crate::support::{Machine, noise};

const STORE: &str = ".local/share/snapkeep/checkpoints/store";

fn packed_bytes(machine: &Machine) -> u64 {
    let packs = std::fs::read_dir(machine.path(STORE).join("packs")).unwrap().flatten();
    packs.filter_map(|pack| pack.metadata().ok()).map(|pack| pack.len()).sum()
}

#[test]
fn the_oldest_large_checkpoints_give_way_to_the_budget_without_being_asked() {
    let machine = with_app();
    machine.configure("[checkpoints]\nbudget = '1MB'");
    in_app(&machine, "checkpoint -m 'cheap to keep'");
    for seed in 1..=4 {
        machine.write("app/data", noise(seed, 300_000));
        in_app(&machine, "checkpoint");
    }
    eventually(|| numbers(&machine) == ["c1", "c4", "c5"] && packed_bytes(&machine) < 1_000_000);
    machine.ok("gc --checkpoints");
    machine.ok("verify --checkpoints");
}

#[test]
fn junk_cannot_push_out_the_state_before_the_last_prompt() {
    let machine = with_app();
    machine.configure("[checkpoints]\nbudget = '1MB'");
    machine.write("app/precious", noise(1, 400_000));
    let good = files(&machine);
    prompt(&machine, "make a mess");
    agent_runs(&machine, "rm precious; head -c 400000 /dev/urandom > junk");
    agent_runs(&machine, "head -c 400000 /dev/urandom > junk");
    end_turn(&machine);
    run_in(&machine, "app", "checkpoint").exits(1).tells("budget of 1.00 MB");
    machine.ok("gc --checkpoints");
    assert_eq!(numbers(&machine), ["c1", "c2"]);
    assert!(packed_bytes(&machine) < 1_000_000);
    in_app(&machine, "timeline").tells("there is no room for a checkpoint");

    in_app(&machine, "rewind prompt --yes");
    assert_eq!(files(&machine), good);
}

#[test]
fn a_disk_that_is_nearly_full_gets_no_new_checkpoint_and_costs_no_old_one() {
    let machine = with_app();
    for text in ["one", "two"] {
        machine.write("app/README", text);
        in_app(&machine, "checkpoint");
    }
    machine.configure("[checkpoints]\nmin_free = '100000TB'");
    in_app(&machine, "checkpoint").prints("Nothing has changed");
    machine.write("app/README", "three");
    run_in(&machine, "app", "checkpoint").exits(1).tells("of the disk free");
    machine.ok("gc --checkpoints");
    assert_eq!(numbers(&machine), ["c1", "c2"]);
    in_app(&machine, "rewind --yes");
    assert_eq!(machine.read("app/README"), "two");
}

#[test]
fn work_trees_of_one_repository_share_their_bytes() {
    let machine = with_app();
    machine.configure("[checkpoints]\nmax_file = '1MB'");
    machine.write("app/model", noise(1, 2_000_000));
    machine.sh("cd app; git add model; git commit -qm model; git worktree add -q ../branch");
    in_app(&machine, "checkpoint");
    let second = machine.json("checkpoint branch");
    assert!(
        second["bytes"].as_u64().unwrap() > 2_000_000 && second["added_bytes"].as_u64().unwrap() < 20_000,
        "{second}"
    );
}

#[test]
fn junk_beyond_the_budget_can_be_rewound_and_then_blocks_no_checkpoint() {
    let machine = with_app();
    machine.configure("[checkpoints]\nbudget = '1MB'");
    in_app(&machine, "checkpoint");
    machine.write("app/junk", noise(1, 3_000_000));
    in_app(&machine, "rewind --yes");
    machine.write("app/README", "work goes on");
    in_app(&machine, "checkpoint");
    machine.ok("gc --checkpoints");
    in_app(&machine, "undo . --yes");
    assert!(machine.exists("app/junk"));
}

#[test]
fn a_new_prompt_releases_the_turn_before_and_a_rewind_warns_of_one_that_failed() {
    let machine = with_app();
    machine.configure("[checkpoints]\nbudget = '1MB'");
    prompt(&machine, "one");
    for command in ["head -c 450000 /dev/urandom > junk", "head -c 450000 /dev/urandom > junk", "rm junk"] {
        agent_runs(&machine, command);
    }
    end_turn(&machine);
    machine.write("app/work", noise(1, 300_000));
    prompt(&machine, "two");
    agent_runs(&machine, "rm work");
    in_app(&machine, "rewind prompt --yes");
    assert!(machine.exists("app/work"));

    machine.write("app/too-much", noise(2, 2_000_000));
    prompt(&machine, "three");
    in_app(&machine, "rewind prompt --dry-run").tells("further than you mean");
    machine.ok("gc --checkpoints");
}
