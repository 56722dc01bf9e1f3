//! Stores of format 1 beside those of format 2: what they refuse, `upgrade`, and copying between the two.

use serde_json::json;

use crate::support::{Image, Machine, image, noise};

/// Changes a file that is in its tree in format 2 and one that is not, and saves them.
fn save(machine: &Machine, night: u64) -> Image {
    machine.write("notes/tiny", format!("night {night}"));
    machine.write("notes/deep/steady", "steady");
    machine.write("notes/large", noise(1, 20_000 + 100 * night as usize));
    machine.ok("create notes");
    image(machine.path("notes"))
}

#[track_caller]
fn assert_has(machine: &Machine, flags: &str, saved: &[Image]) {
    for (version, expected) in (1..).zip(saved) {
        machine.ok(&format!("restore notes v{version} --to out {flags}"));
        assert_eq!(image(machine.path("out")), *expected);
        machine.sh("rm -r out");
    }
    machine.ok(&format!("verify {flags}"));
}

#[test]
fn what_needs_format_2_names_the_upgrade_and_changes_nothing() {
    let mut machine = Machine::new();
    machine.set("SNAPKEEP_PASSWORD", "7".repeat(64));
    assert_eq!(machine.json("init --format 1 --encrypt")["format"], 1);
    save(&machine, 1);
    let before = image(machine.default_store());

    for command in [
        "create notes -m why",
        "create notes --tag a",
        "snapshot edit notes --tag a",
        "rewrite notes --exclude tiny --yes",
        "key rotate",
    ] {
        machine.run(command).exits(1).tells("needs format 2").tells("snapkeep upgrade");
    }

    assert_eq!(image(machine.default_store()), before);
    machine.ok("snapshot edit notes --name works");
    machine.ok("ls notes works");
    machine.run("init --store other --format 1 --parity 2%").exits(2);
    machine.run("init --store other --format 3").exits(2);
    machine.run("remote add off other --format 1").exits(2).tells("--create");
    assert!(!machine.exists("other"));
}

#[test]
fn an_upgrade_keeps_ids_versions_and_names_and_warns_of_other_hosts() {
    let machine = Machine::new();
    machine.ok("init --format 1");
    let mut saved = vec![save(&machine, 1), save(&machine, 2)];
    machine.ok("create notes --name theirs --host laptop");
    machine.ok("restore notes v1 --yes");
    let (listed, before) = (machine.json("list --all"), image(machine.default_store()));
    machine.ok("upgrade --dry-run").tells("laptop");
    assert_eq!(image(machine.default_store()), before);

    machine.ok("upgrade").tells("laptop").prints("to format 2");

    assert_eq!(machine.json("list --all"), listed);
    machine.ok("undo notes --yes");
    assert_eq!(machine.json("diff notes v2")["changes"], json!([]));
    saved.push(save(&machine, 3));
    assert_has(&machine, "", &saved);
    assert_eq!(machine.json("upgrade")["previous_format"], 2);
}

#[test]
fn parity_can_be_turned_on_later() {
    let machine = Machine::new();
    let saved = [save(&machine, 1)];
    assert_eq!(machine.json("upgrade --parity 2%")["protected_packs"], 1);
    assert_eq!(machine.json("status")["store"]["parity_percent"], 2.0);

    machine.damage_largest_pack(machine.default_store());

    machine.ok("cat notes --path large");
    assert_eq!(machine.run("verify --json").exits(1).json()["affected"], json!([]));
    machine.ok("repair");
    assert_has(&machine, "", &saved);
}

#[test]
fn snapshots_go_to_a_remote_of_format_1_and_back_and_on_after_its_upgrade() {
    let machine = Machine::new();
    machine.ok("remote add old disk --create --plain --format 1");
    let mut saved = vec![save(&machine, 1), save(&machine, 2)];
    machine.ok("snapshot edit notes v1 --name first --tag dropped");
    machine.ok("push old");
    saved.push(save(&machine, 3));
    let pushed = machine.json("push old");
    assert_eq!(pushed["copied"][0]["snapshots"], json!([3]));
    assert!(pushed["copied"][0]["bytes"].as_u64().unwrap() < 5000);
    assert_has(&machine, "--store old", &saved);
    machine.ok("ls notes first --store old");
    assert_eq!(machine.json("pull old")["copied"][0]["snapshots"], json!([]));

    machine.ok("init --store new");
    machine.ok("pull old --store new");
    assert_has(&machine, "--store new", &saved);
    machine.ok("forget notes v3 --yes");
    machine.ok("upgrade --store old");
    saved.push(save(&machine, 4));
    assert_eq!(machine.json("push old")["copied"][0]["snapshots"], json!([4]));
    assert_has(&machine, "--store old", &saved);
}

#[test]
fn another_history_of_the_same_name_is_refused_across_formats_too() {
    let machine = Machine::new();
    machine.ok("remote add old disk --create --plain --format 1");
    save(&machine, 1);
    machine.ok("create notes --store old");
    save(&machine, 2);
    machine.run("push old").exits(1).tells("its v1 is a different snapshot");
}

#[test]
fn a_version_that_one_push_passed_over_is_sent_once_it_is_mended_and_only_once() {
    for format in [1, 2] {
        pass_over_and_send(format);
    }
}

fn pass_over_and_send(format: u32) {
    let machine = Machine::new();
    let mut saved = vec![save(&machine, 1)];
    machine.sh("cp -a .local/share/snapkeep/store twin; rm notes/large");
    machine.ok("create notes");
    saved.push(image(machine.path("notes")));
    machine.ok(&format!("remote add off disk --create --plain --format {format}"));
    machine.damage_largest_pack(machine.default_store());
    machine.run("push off").exits(1).tells("v1");
    assert_eq!(machine.versions("notes --store off"), [2]);

    machine.ok("repair --from twin");
    machine.ok("push off");

    assert_eq!(machine.versions("notes --store off"), [1, 2]);
    assert_has(&machine, "--store off", &saved);
    machine.ok("forget notes v1 --store off --yes");
    assert_eq!(machine.json("push off")["copied"][0]["snapshots"], json!([]));
}
