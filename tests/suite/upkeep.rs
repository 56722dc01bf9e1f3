//! `forget`, `gc`, `verify` and `repair`.

use serde_json::json;

use crate::support::homes::files_in;
use crate::support::{Machine, image, noise};

const PACKS: &str = ".local/share/snapkeep/store/packs";

/// A machine with a snapshot of `notes` from each of these days of 2026.
fn with_days(days: &[&str]) -> Machine {
    let machine = Machine::new();
    machine.write("notes/diary", "dear diary");
    days.iter().for_each(|day| drop(machine.ok(&format!("import notes notes --time 2026-{day}"))));
    machine
}

#[test]
fn a_dry_run_says_why_each_snapshot_is_kept_and_forgetting_asks() {
    let machine = with_days(&["01-10", "01-31", "02-01", "02-02T08:00", "02-02T20:00"]);
    let policy = "forget notes --keep-daily 2 --keep-monthly 2";

    let plan = machine.json(&format!("{policy} --dry-run"));
    let reasons: Vec<_> =
        plan["kept"].as_array().unwrap().iter().map(|one| json!([one["version"], one["reasons"]])).collect();
    assert_eq!(json!(reasons), json!([[2, ["monthly"]], [3, ["daily"]], [5, ["latest", "daily", "monthly"]]]));
    machine.run(policy).exits(1).tells("--yes");
    assert_eq!(machine.versions("notes"), [1, 2, 3, 4, 5]);

    machine.ok(&format!("{policy} --yes")).prints("Forgot 2 snapshots");
    machine.ok("forget notes v5 2026-01 --yes");
    machine.ok("snapshot create notes");
    assert_eq!(machine.versions("notes"), [3, 6]);
}

#[test]
fn a_policy_that_keeps_nothing_or_a_selector_that_matches_nothing_forgets_nothing() {
    let machine = with_days(&["01-10", "01-11"]);
    for words in ["", "--keep-last 0", "--keep-daily 0 --keep-yearly 0", "v1 --keep-last 1"] {
        machine.run(&format!("forget notes {words} --yes")).exits(2);
    }
    machine.run("forget notes v1 v9 --yes").exits(1).tells("v9");
    machine.run("forget notes v1 --yes --host other").exits(1).tells("NAME@HOST");
    assert_eq!(machine.versions("notes"), [1, 2]);
    machine.configure("[sources.notes]\nroot = '~/notes'\nkeep = {}");
    machine.run("backup-all").exits(1).tells("config.toml:3").tells("keeps nothing");
}

#[test]
fn a_full_gc_leaves_no_byte_of_a_forgotten_secret_that_later_versions_rest_on() {
    let (machine, secret, rest) = (Machine::new(), noise(1, 64), noise(2, 200_000));
    machine.write("notes/diary", [&rest[..], &secret].concat());
    machine.ok("snapshot create notes");
    machine.write("notes/diary", &rest);
    assert!(machine.json("snapshot create notes")["added_bytes"].as_u64().unwrap() < 10_000);
    machine.ok("forget notes v1 --yes");
    let before = image(machine.default_store());
    machine.ok("gc --full --dry-run").prints("Would free");
    assert!(machine.store_holds(&secret) && image(machine.default_store()) == before);

    machine.ok("gc --full");

    assert!(!machine.store_holds(&secret));
    machine.ok("snapshot restore notes --to back");
    assert_eq!(image(machine.path("back")), image(machine.path("notes")));
}

#[test]
fn what_others_put_in_the_store_is_ignored_and_never_deleted() {
    let machine = with_days(&["01-10"]);
    machine.sh("cd .local/share/snapkeep/store; mkdir lost+found
                for file in packs/* index/* log/*/*; do cp $file \"$file (conflicted copy)\"; done
                touch .DS_Store packs/.DS_Store log/000000000/.DS_Store tmp/.DS_Store lost+found/#12");
    let foreign =
        || files_in(machine.default_store()).into_iter().filter(|name| name.contains(['(', '#', 'S'])).count();
    let before = foreign();
    machine.ok("forget notes v1 --yes");
    for command in ["verify", "gc --full", "repair", "snapshot create notes", "verify"] {
        machine.ok(command);
    }
    assert_eq!(foreign(), before);
}

#[test]
fn damage_is_named_gives_up_the_good_files_and_is_mended_from_a_remote() {
    let machine = Machine::new();
    machine.write("notes/good", noise(1, 50_000));
    machine.ok("snapshot create notes");
    machine.write("notes/bad", noise(2, 150_000));
    machine.ok("snapshot create notes");
    machine.ok("remote add offsite disk --create");
    machine.ok("push offsite");
    let saved = image(machine.path("notes"));
    machine.sh("rm -r notes");
    machine.damage_largest_pack(machine.default_store());

    machine.ok("verify --quick");
    machine.ok("verify notes v1");
    let report = machine.run("verify --json").exits(1).json();
    assert_eq!((&report["affected"][0]["version"], &report["affected"][0]["paths"]), (&json!(2), &json!(["bad"])));
    machine.run("snapshot restore notes --to all").exits(1).tells("--allow-partial");
    machine.run("snapshot restore notes --to part --allow-partial").exits(3).tells("bad");
    assert_eq!(files_in(machine.path("part")), ["good"]);
    let packs = files_in(machine.path(PACKS));
    machine.run("repair").exits(3).tells("v2 has lost 1 path: bad");
    machine.run("gc --full").exits(1);
    assert_eq!(files_in(machine.path(PACKS)), packs);

    machine.ok("repair --from offsite").prints("Recovered 1 object from the other store");

    machine.ok("verify --sample 100%");
    machine.ok("snapshot restore notes --to back");
    assert_eq!(image(machine.path("back")), saved);
}

#[test]
fn a_lost_log_entry_stops_writers_until_repair_has_salvaged_its_snapshot() {
    let machine = Machine::new();
    for text in ["first", "second", "third"] {
        machine.write("notes/diary", text);
        machine.ok("snapshot create notes");
    }
    machine.sh("rm .local/share/snapkeep/store/log/000000000/000000000002*");
    machine.run("snapshot create notes").exits(1).tells("log entry 2 is missing");
    machine.run("gc --now").exits(1);
    machine.ok("cat notes --path diary").prints("third");

    let report = machine.json("repair");

    let selector = report["salvaged"][0].as_str().unwrap().split(' ').nth(1).unwrap();
    machine.ok("gc --full");
    machine.ok(&format!("cat notes {selector} --path diary")).prints("second");
    machine.ok("snapshot list").prints("salvaged");
    machine.ok("snapshot create notes");
    machine.ok("verify");
    assert_eq!(machine.json("repair")["salvaged"], json!([]));
}

#[test]
fn a_policy_keeps_the_last_snapshot_without_gaps() {
    let machine = Machine::ordinary();
    (0..5).for_each(|file| machine.write(format!("notes/{file}"), "text"));
    machine.configure("[sources.notes]\nroot = '~/notes'\nallow_partial = true\nkeep = { last = 1 }");
    machine.ok("backup-all");
    machine.chmod("notes/0", 0);

    for _ in 0..2 {
        assert_eq!(machine.run("backup-all --json").exits(3).json()["backed_up"][0]["not_saved"][0]["path"], "0");
    }

    assert_eq!(machine.versions("notes"), [1, 3]);
    machine.ok("status").prints("1 gap");
    machine.chmod("notes/0", 0o600);
    machine.ok("backup-all");
    assert_eq!(machine.versions("notes"), [4]);
}

#[test]
fn as_of_picks_one_snapshot_to_verify_or_forget() {
    let machine = with_days(&["01-10", "01-20", "02-01"]);
    assert_eq!(machine.json("verify notes --as-of 2026-01-31")["snapshots"], 1);
    machine.ok("forget notes --as-of 2026-01-31 --yes");
    assert_eq!(machine.versions("notes"), [1, 3]);
}

#[test]
fn hourly_and_within_work_as_flags_and_in_the_config() {
    let days = ["01-01T10:00", "01-05T08:10", "01-05T08:50", "01-05T09:30", "01-06T09:00", "01-07T09:00"];
    let machine = with_days(&days);
    let kept = |policy: &str| -> Vec<u64> {
        let plan = machine.json(&format!("forget notes {policy} --dry-run"));
        plan["kept"].as_array().unwrap().iter().map(|one| one["version"].as_u64().unwrap()).collect()
    };
    assert_eq!(kept("--keep-hourly 4"), [3, 4, 5, 6]);
    assert_eq!(kept("--keep-within 48h"), [4, 5, 6]);
    assert_eq!(kept("--keep-within 2d20min"), [3, 4, 5, 6]);
    machine.configure("[sources.notes]\nroot = '~/notes'\nkeep = { within = '1d', hourly = 3 }");
    assert_eq!(kept(""), [4, 5, 6]);
    for time in ["0h", "-2h", "48", "1y", "6m"] {
        machine.run(&format!("forget notes --keep-within={time} --yes")).exits(2);
    }
    machine.configure("[sources.notes]\nroot = '~/notes'\nkeep = { within = '6m' }");
    machine.run("forget notes --yes").exits(1).tells("config.toml:3").tells("minutes or months");
}
