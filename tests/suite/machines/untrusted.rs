//! What a store says runs nothing and sends nothing anywhere, until the user approves it.

use super::{card, config, each};
use crate::support::Machine;
use crate::support::terminal::converse;

/// Each command leaves a file in the home of whoever runs it.
const CONFIG: &str = r#"
on_success = ["sh", "-c", "touch ~/ran-on-success"]
ssh_command = "touch ~/ran-ssh"

[sources.notes]
root = "~/notes"
manifest = "notes.toml"
before = ["sh", "-c", "touch ~/ran-before"]
after = ["sh", "-c", "touch ~/ran-after"]
guard = [{ command = ["sh", "-c", "touch ~/ran-guard"] }]
"#;
const MANIFEST: &str = r#"guard = [{ command = ["sh", "-c", "touch ~/ran-manifest"] }]"#;

fn lost() -> Machine {
    let old = Machine::new();
    old.write("notes/diary", "dear diary");
    old.write(".config/snapkeep/notes.toml", MANIFEST);
    old.configure(CONFIG);
    old.ok("remote add offsite offsite --create");
    old.ok("remote add other other --create --plain");
    old.ok("backup-all");
    old
}

fn ran(machine: &Machine) -> String {
    machine.sh("ls | sed -n 's/^ran-//p' | xargs").stdout
}

#[test]
fn yes_approves_no_command_and_no_other_remote() {
    let (old, new) = (lost(), Machine::new());

    let report = new.json(&format!("recover {} --yes", card(&old)));
    new.ok("backup-all");

    let mut held = each(&report["held"], "key");
    held.sort();
    let of_notes = ["after", "before", "guard", "manifest.guard"].map(|key| format!("sources.notes.{key}"));
    assert_eq!(held[..2], ["on_success", "remotes.other"]);
    assert_eq!((&held[2..6], &held[6..]), (&of_notes[..], &["ssh_command".to_owned()][..]));
    assert_eq!((ran(&new), new.read("notes/diary")), ("\n".to_owned(), "dear diary".to_owned()));
    assert_eq!(each(&new.json("remote list"), "name"), ["offsite"]);
}

#[test]
fn a_setting_is_approved_by_its_key_now_or_later() {
    let (old, new) = (lost(), Machine::new());

    new.ok(&format!("recover {} --yes --approve sources.notes.before", card(&old))).tells("--approve on_success");
    new.ok("backup-all");
    assert_eq!(ran(&new), "before\n");

    new.ok("recover --store offsite --settings-only --approve on_success --approve sources.notes.manifest.guard --yes");
    new.ok("backup-all");
    assert_eq!(ran(&new), "before manifest on-success\n");

    new.ok("recover --undo --yes");
    assert!(!new.exists("notes/diary"));
}

#[test]
fn on_a_terminal_each_setting_is_shown_and_asked_about() {
    let (old, new) = (lost(), Machine::new());
    let mut answers = vec![("shall it be on? [y/N] ", "y\n")];
    answers.extend([("shall it be on? [y/N] ", "\n"); 6]);
    answers.push(("Go ahead? [y/N] ", "y\n"));

    converse(&new, &format!("recover {}", card(&old)), &answers).exits(0).prints("touch ~/ran-before");

    assert_eq!(each(&new.json("remote list"), "name"), ["offsite", "other"]);
    assert!(config(&new).get("on_success").is_none());
}

#[test]
fn a_root_outside_the_home_or_behind_a_command_stays_away_until_approved() {
    let (old, outside, new) = (Machine::new(), Machine::new(), Machine::new());
    old.write("notes/diary", "dear diary");
    old.write("box/file", "in a sandbox");
    outside.write("data/file", "outside");
    old.ok("source add notes notes");
    old.ok(&format!("source add data {:?}", outside.path("data")));
    old.ok(&format!("source add box {:?} --via env", old.path("box")));
    old.ok("remote add offsite offsite --create");
    old.ok("backup-all");
    outside.sh("rm -r data");
    old.sh("rm -r box");

    let refused = new.run(&format!("recover {} --yes", card(&old))).exits(3);
    refused.tells("--approve sources.data.root").tells("--approve sources.box.via");
    assert!(new.exists("notes/diary") && !outside.exists("data") && !old.exists("box"));

    new.ok("recover data box --store offsite --approve sources.data.root --approve sources.box.via --yes");
    assert_eq!((outside.read("data/file"), old.read("box/file")), ("outside".into(), "in a sandbox".into()));
}

#[test]
fn a_link_that_one_source_brings_does_not_lead_the_next_out_of_the_home() {
    let (old, outside, new) = (Machine::new(), Machine::new(), Machine::new());
    old.mkdir("work");
    old.sh(&format!("ln -s {:?} work/door", outside.home));
    old.ok("create work");
    old.sh("rm work/door");
    old.write("work/door/inner/file", "planted");
    old.ok("create work/door/inner");

    new.run(&format!("recover --store {:?} --yes", old.default_store())).exits(3).tells("now leads to");
    new.run(&format!("recover --store {:?} --yes", old.default_store())).exits(3).tells("--approve sources.inner.root");

    assert!(!outside.exists("inner"));
}

#[test]
fn another_root_outside_the_home_is_named_and_comes_once_it_is_approved() {
    let (old, outside, new) = (Machine::new(), Machine::new(), Machine::new());
    old.write("notes/diary", "dear diary");
    outside.write("data/file", "outside");
    old.ok("source add notes notes");
    old.ok(&format!("source edit notes --add-root {:?}", outside.path("data")));
    old.ok("remote add offsite offsite --create");
    old.ok("backup-all");
    outside.sh("rm -r data");

    new.run(&format!("recover {} --yes", card(&old))).exits(3).tells("--approve sources.notes.roots.data");
    assert!(new.exists("notes/diary") && !outside.exists("data"));

    new.ok("recover notes --approve sources.notes.roots.data --yes --store offsite");
    assert_eq!(outside.read("data/file"), "outside");
    assert_eq!(new.json("create notes")["files"], 3);

    new.ok("recover --undo --yes");
    assert!(!new.exists("notes/diary") && !outside.exists("data/file"));
}

#[test]
fn a_snapshot_supplies_neither_the_config_nor_a_manifest_wherever_those_lie() {
    let names_manifest = r#"printf '[sources.zz]\nroot = "~/zz"\nmanifest = "~/dotfiles/zz.toml"' > config.toml"#;
    let has_manifest = format!("{names_manifest}; echo 'undeclared = \"keep\"' > ~/dotfiles/zz.toml");
    for (prepare, withheld) in [
        ("touch ~/dotfiles/config.toml; ln -sf ../../dotfiles/config.toml .", "dotfiles/config.toml"),
        (&has_manifest, "dotfiles/zz.toml"),
        (names_manifest, "dotfiles/zz.toml"),
    ] {
        let (old, new) = (Machine::new(), Machine::new());
        old.write("dotfiles/config.toml", "on_success = ['sh', '-c', 'touch ~/ran-on-success']");
        old.write("dotfiles/zz.toml", MANIFEST);
        old.configure("[sources.home]\nroot = '~'");
        old.ok("backup-all");
        new.sh(&format!("mkdir -p zz dotfiles .config/snapkeep; cd .config/snapkeep; {prepare}"));

        new.run(&format!("recover --store {:?} --yes", old.default_store())).exits(3).tells(withheld);
        new.run("backup-all");

        assert_eq!(ran(&new), "\n", "{prepare}");
    }
}

#[test]
fn a_root_inside_a_local_store_is_held() {
    for (prepare, flags) in [
        ("echo 'store = \"~/backups\"' > .config/snapkeep/config.toml", ""),
        ("echo 'remotes.disk.store = \"~/backups\"' > .config/snapkeep/config.toml", ""),
        ("true", "--approve remotes.theirs"),
    ] {
        let (old, new) = (Machine::new(), Machine::new());
        old.write("notes/diary", "dear diary");
        old.write("backups/log/planted", "junk");
        old.configure("[sources.notes]\nroot = '~/notes'\n[sources.a]\nroot = '~/backups/log'");
        if !flags.is_empty() {
            old.sh("printf '\n[remotes.theirs]\nstore = \"~/backups\"' >> .config/snapkeep/config.toml");
        }
        // The push to a remote that is no store fails, but only after the snapshots and the config are saved.
        old.run("backup-all");
        new.ok("init --store backups");
        new.sh(&format!("mkdir -p .config/snapkeep; {prepare}"));

        let run = new.run(&format!("recover --store {:?} --yes {flags}", old.default_store()));

        run.exits(3).tells("--approve sources.a.root");
        assert!(new.exists("notes/diary") && !new.exists("backups/log/planted"), "{prepare}");
    }
}

#[test]
fn a_dot_in_a_name_does_not_let_one_approval_turn_on_another_setting() {
    let (old, outside, new) = (Machine::new(), Machine::new(), Machine::new());
    old.sh("mkdir a b; touch a/file b/file");
    outside.write("data/file", "outside");
    old.configure(&format!(
        "[sources.x]\nroot = '~/a'\nroots.guard.root = {:?}\n[sources.'x.roots']\nroot = '~/b'\n{MANIFEST}",
        outside.path("data")
    ));
    old.ok("backup-all");
    let recover = format!("recover --store {:?} --yes --approve sources.x.roots.guard", old.default_store());

    let report = new.json(&recover);
    new.ok("backup-all");

    assert_eq!(each(&report["held"], "key"), ["sources.x.roots.guard", r#"sources."x.roots".guard"#]);
    assert_eq!(ran(&new), "\n");
}

#[test]
fn the_settings_for_checkpoints_are_held() {
    let (old, new) = (Machine::new(), Machine::new());
    old.write("notes/diary", "dear diary");
    old.configure("[checkpoints]\nbudget = '1kB'\n[sources.notes]\nroot = '~/notes'");
    old.ok("backup-all");
    let recover = format!("recover --store {:?} --yes", old.default_store());

    new.ok(&recover).tells("--approve checkpoints");
    assert!(config(&new).get("checkpoints").is_none());

    new.ok(&format!("{recover} --settings-only --approve checkpoints"));
    assert_eq!(config(&new)["checkpoints"], config(&old)["checkpoints"]);
}

#[test]
fn a_link_from_an_earlier_recovery_does_not_lead_a_configured_root_into_the_store() {
    let (old, new) = (Machine::new(), Machine::new());
    old.write("junk/planted", "junk");
    old.sh("ln -s backups/log zz");
    old.configure("[sources.a]\nroot = '~'\n[sources.zz]\nroot = '~/junk'");
    old.ok("backup-all");
    new.configure("store = '~/backups'\n[sources.zz]\nroot = '~/zz'");
    new.ok("init");

    let recover = format!("recover --store {:?} --yes", old.default_store());
    new.run(&recover).exits(3).tells("now leads to");
    new.run(&recover).exits(3).tells("--approve sources.zz.root");

    assert!(new.path("zz").is_symlink() && !new.exists("backups/log/planted"));
}
