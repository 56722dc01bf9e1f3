//! `rewrite`: taking a path out of the snapshots that have it.

use serde_json::{Value, json};

use crate::support::homes::files_in;
use crate::support::{Machine, image, noise};

/// Bytes that do not compress, so that a store which has them shows them.
fn secret(version: u64) -> Vec<u8> {
    noise(100 + version, if version == 2 { 200 } else { 3000 })
}

/// v1 is from before `app/conf/.env` existed. v2 has it in a tree, v3 in a chunk, and the safety snapshot u1 has a third.
fn with_secret() -> Machine {
    let machine = Machine::new();
    machine.write("app/conf/settings", noise(1, 600));
    machine.ok("create app");
    for version in [2, 3] {
        machine.write("app/conf/.env", secret(version));
        machine.write("app/main", noise(version, 100));
        machine.ok(&format!("create app --name n{version} --tag t"));
    }
    machine.write("app/conf/.env", secret(4));
    machine.write("app/main", "before the restore");
    machine.ok("restore app v3 --yes");
    machine
}

fn holds_a_secret(machine: &Machine) -> [bool; 3] {
    [2, 3, 4].map(|version| machine.store_holds(&secret(version)[20..60]))
}

fn labels(machine: &Machine) -> Value {
    let listed = machine.json("list --all");
    listed
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!([one["kind"], one["version"], one["name"], one["tags"], one["created"]]))
        .collect()
}

#[test]
fn it_shows_a_plan_keeps_versions_and_names_and_with_a_full_gc_leaves_no_byte() {
    let machine = with_secret();
    let (listed, before) = (labels(&machine), image(machine.default_store()));
    machine.ok("rewrite app --exclude .env --dry-run").prints("conf/.env").prints("u1").prints("Would rewrite 3");
    machine.run("rewrite app --exclude .env").exits(1).tells("--yes");
    machine.run("rewrite app --exclude '!.env' --yes").exits(2);
    machine.ok("rewrite app --exclude .enw --yes").prints("No snapshot");
    assert_eq!((image(machine.default_store()), holds_a_secret(&machine)), (before, [true; 3]));

    machine.ok("rewrite app --exclude .env --yes").tells("the next snapshot saves it again");
    machine.ok("gc --full");

    assert_eq!((labels(&machine), holds_a_secret(&machine)), (listed, [false; 3]));
    machine.ok("restore app n2 --to out");
    assert_eq!(files_in(machine.path("out")), ["conf/settings", "main"]);
    let shown = machine.json("snapshot show app v3");
    assert_eq!((&shown["files"], &shown["bytes"], &shown["taken_out"]), (&json!(2), &json!(700), &json!([".env"])));
    machine.ok("verify");
}

#[test]
fn no_later_restore_or_undo_touches_the_live_file() {
    let machine = with_secret();
    machine.ok("rewrite app --exclude /conf/.env --yes");
    machine.write("app/conf/.env", "live");

    machine.ok("undo app --yes");
    assert_eq!(machine.read("app/main"), "before the restore");
    for version in ["v3", "v1"] {
        machine.ok(&format!("restore app {version} --yes"));
    }

    assert_eq!(files_in(machine.path("app")), ["conf/.env", "conf/settings"]);
    assert_eq!(machine.read("app/conf/.env"), "live");
}

#[test]
fn it_names_each_remote_that_still_holds_the_path_and_copying_goes_on() {
    let machine = with_secret();
    for (name, format) in [("old", 1), ("new", 2), ("gone", 2)] {
        machine.ok(&format!("remote add {name} {name}-disk --create --plain --format {format}"));
        machine.ok(&format!("push {name}"));
    }
    machine.ok("remote add later later-disk --create --plain --format 1");
    machine.sh("rm -r gone-disk app/conf/.env");

    let report = machine.json("rewrite app --exclude .env --yes");

    let remotes: Value =
        report["remotes"].as_array().unwrap().iter().map(|one| json!([one["remote"], one["snapshots"]])).collect();
    assert_eq!(remotes, json!([["gone", null], ["new", 2], ["old", 2]]));
    machine.ok("gc --full");
    machine.ok("create app");
    for name in ["old", "new", "later"] {
        machine.ok(&format!("push {name}"));
        machine.ok(&format!("pull {name}"));
        machine.ok(&format!("repair --from {name}"));
        assert_eq!(machine.versions(&format!("app --store {name}")), [1, 2, 3, 4]);
    }
    assert_eq!(holds_a_secret(&machine), [false; 3]);
    machine.run("cat app v3 --path conf/.env --store later").exits(1);
    machine.ok("rewrite app --exclude .env --yes --store new");
    machine.ok("push new");
    assert!(!machine.ok("rewrite app --exclude .env --dry-run").tells("remote old").stderr.contains("remote new"));
}

#[test]
fn a_repair_of_a_lost_entry_brings_back_the_snapshot_and_not_the_path() {
    let machine = with_secret();
    machine.ok("remote add off disk --create --plain");
    machine.ok("push off");
    machine.ok("rewrite app --exclude .env --yes");
    let listed = labels(&machine);
    machine.sh("rm .local/share/snapkeep/store/log/000000000/000000000002*");

    machine.ok("repair --from off");

    assert_eq!(labels(&machine), listed);
    machine.ok("gc --full");
    assert_eq!(holds_a_secret(&machine), [false; 3]);
}

#[test]
fn a_directory_goes_whole_and_hard_links_into_it_are_named_and_stay_linked() {
    let machine = Machine::new();
    machine.write("app/big/file", noise(1, 1000));
    machine.sh("cd app; mkdir big/empty; ln big/file y; ln big/file z");
    machine.ok("create app");

    let report = machine.json("rewrite app --exclude big/ --yes");

    assert_eq!((&report["paths"], &report["other_names"]), (&json!(["big"]), &json!(["y", "z"])));
    machine.ok("export app --output app.tar");
    machine.ok("restore app --to out");
    machine.sh("test out/y -ef out/z; test ! -e out/big; mkdir untarred; tar -C untarred -xf app.tar; test untarred/y -ef untarred/z");
}

#[test]
fn a_whole_path_means_what_it_would_as_an_exclude_or_is_refused() {
    let machine = with_secret();
    let whole = machine.path("app/conf/.env").display().to_string();
    for has_source in [true, false] {
        for pattern in [&whole, "~/app/conf/.env"] {
            assert_eq!(
                machine.json(&format!("rewrite app --exclude {pattern} --dry-run"))["paths"],
                json!(["conf/.env"])
            );
        }
        machine.run("rewrite app --exclude ~/other/.env --yes").exits(2).tells("outside");
        if has_source {
            machine.ok("source remove app");
        }
    }
}

#[test]
fn after_the_loss_of_the_base_a_repair_keeps_the_settings_and_salvages_all_but_the_path() {
    let machine = with_secret();
    machine.ok("upgrade --parity 5%");
    machine.sh("cp -a .local/share/snapkeep/store/packs old-packs");
    machine.ok("rewrite app --exclude .env --yes");
    machine.ok("gc --full");
    machine.sh("cp -a old-packs/* .local/share/snapkeep/store/packs; rm .local/share/snapkeep/store/log/*/*.base*");

    let repaired = machine.json("repair");
    assert_eq!(["salvaged", "withheld"].map(|field| repaired[field].as_array().unwrap().len()), [4, 3]);

    machine.ok("gc --full");
    assert_eq!(holds_a_secret(&machine), [false; 3]);
    assert_eq!(machine.run("status --json").json()["store"]["parity_percent"], 5.0);
    assert!(machine.json("create app")["version"].as_u64().unwrap() > 3);
}

#[test]
fn the_loss_of_its_own_entry_does_not_undo_a_rewrite() {
    let machine = with_secret();
    machine.ok("rewrite app --exclude .env --yes");
    machine.ok("create app --exclude .env");
    let listed = machine.json("list --all");
    machine.sh("rm .local/share/snapkeep/store/log/000000000/000000000005*");

    machine.ok("repair").prints("Redid a rewrite").prints("without .env");

    assert_eq!(machine.json("list --all"), listed);
    assert_eq!(machine.json("snapshot show app v1")["taken_out"], json!([".env"]));
    machine.ok("gc --full");
    assert_eq!(holds_a_secret(&machine), [false; 3]);
}

#[test]
fn a_rewritten_snapshot_gets_its_version_back_from_a_remote_that_was_not_rewritten() {
    let machine = with_secret();
    machine.ok("remote add off disk --create --plain");
    machine.ok("push off");
    machine.ok("rewrite app --exclude .env --yes");
    machine.ok("gc --full");
    machine.sh("rm .local/share/snapkeep/store/log/*/*.base*");

    machine.ok("repair --from off");

    machine.ok("ls app n2");
    machine.ok("create app --exclude .env");
    machine.ok("push off");
    assert_eq!(holds_a_secret(&machine), [false; 3]);
}

#[test]
fn a_rewrite_of_a_remote_names_the_usual_store_and_a_push_that_brings_the_path_back_says_so() {
    let machine = with_secret();
    machine.ok("remote add off disk --create --plain");
    machine.ok("push off");
    machine.ok("create app");

    machine.ok("rewrite app --exclude .env --yes --store off").tells("store still holds it, in 4 snapshots");

    machine.ok("push off").tells("has come back with").tells("v4");
}
