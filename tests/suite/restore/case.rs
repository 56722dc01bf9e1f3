//! A root on a disk that ignores case.

use super::scripts::{EXFAT, HOLDS, with_disk};
use crate::support::Machine;

/// Runs a script with an exFAT disk at `disk`.
#[track_caller]
fn on_exfat(machine: &Machine, script: &str) -> crate::support::Run {
    with_disk(machine, EXFAT, &format!("{HOLDS}{script}"))
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn the_saved_spelling_comes_back_and_an_undo_returns_the_other() {
    on_exfat(
        &Machine::new(),
        "mkdir -p disk/work/Docs; echo good | tee disk/work/README disk/work/Docs/Guide; snapkeep snapshot create disk/work
         rm -r disk/work/*; mkdir disk/work/docs; echo bad | tee disk/work/readme disk/work/docs/guide
         snapkeep snapshot restore work --yes
         holds disk/work 'Docs Docs/Guide README'; grep good disk/work/README; grep good disk/work/Docs/Guide
         snapkeep undo work --yes
         holds disk/work 'docs docs/guide readme'; grep bad disk/work/readme
         snapkeep snapshot restore work --yes --no-delete --path README
         holds disk/work 'README docs docs/guide'; grep good disk/work/README",
    );
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_directory_that_has_to_stay_is_restored_under_its_live_spelling() {
    let script = "mkdir -p disk/work/Docs; echo good | tee disk/work/Docs/Guide disk/work/Docs/gone
         snapkeep snapshot create disk/work --exclude '*.log'
         rm -r disk/work/*; mkdir disk/work/docs; echo bad | tee disk/work/docs/guide disk/work/docs/build.LOG
         exits 3 snapshot restore work --yes
         holds disk/work 'docs docs/Guide docs/build.LOG docs/gone'; grep good disk/work/docs/Guide
         snapkeep undo work --yes
         holds disk/work 'docs docs/build.LOG docs/guide'
         snapkeep snapshot restore work --yes --path Docs/Guide
         holds disk/work 'docs docs/Guide docs/build.LOG'; grep good disk/work/docs/Guide";
    on_exfat(&Machine::new(), script).tells("the spelling of the name (it stays docs): Docs");
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_rule_matches_every_spelling_here_and_behind_a_command() {
    for via in ["", "--via env"] {
        let machine = Machine::new();
        machine.write("rules.toml", "skip.credential = ['auth.json']\nkeys.'settings.json'.accept.theme = {}");
        let script = format!(
            r#"mkdir disk/app; echo secret > disk/app/Auth.json; echo '{{"theme": 1, "token": "secret"}}' > disk/app/Settings.json
               snapkeep source add app "$PWD/disk/app" --manifest rules.toml {via}; snapkeep snapshot create app
               snapkeep snapshot restore app --to out; holds out Settings.json; grep -r secret out && exit 1
               rm disk/app/Settings.json; echo '{{"theme": 2, "token": "newer"}}' > disk/app/settings.json
               exits 3 snapshot restore app --yes
               holds disk/app 'Auth.json settings.json'; grep '"theme": 1, "token": "newer"' disk/app/settings.json"#
        );
        on_exfat(&machine, &script);
    }
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_credential_in_another_case_is_not_brought_to_an_empty_disk() {
    let machine = Machine::new();
    machine.write("rules.toml", "skip.credential = ['auth.json']");
    let script = "mkdir work; echo planted | tee work/Auth.json work/notes; snapkeep snapshot create work
                  snapkeep source add app disk --manifest rules.toml
                  exits 3 snapshot restore work --into app --yes; holds disk notes";
    on_exfat(&machine, script).prints("credential: Auth.json");
}

// Only `statx` sees past the kernel's cache of exfat-fuse's other spellings.
#[cfg(not(feature = "portable"))]
#[test]
#[ignore = "needs root, exfat-fuse and strace"]
fn a_killed_restore_is_rolled_back_to_the_live_spellings() {
    use super::scripts::KILL_AT_RENAME;
    let script = format!(
        "{KILL_AT_RENAME}mkdir -p disk/work/Docs; echo good | tee disk/work/README disk/work/Docs/Guide disk/work/zebra
         snapkeep snapshot create disk/work
         rm -r disk/work/*; mkdir disk/work/docs; echo bad | tee disk/work/readme disk/work/docs/guide disk/work/zebra
         cp -r disk/work before
         kill_at_rename zebra restore work --yes; test -d disk/work/.snapkeep-restore
         snapkeep snapshot create work; diff -r before disk/work"
    );
    on_exfat(&Machine::new(), &script).tells("rolled back an interrupted restore");
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_database_that_was_renamed_in_case_comes_back() {
    let script = r#"db() { python3 -c "import sqlite3; sqlite3.connect('$1').execute('create table $2(a)')"; }
         mkdir -p disk/work/Data; db disk/work/App.db saved; db disk/work/Data/x.db saved
         snapkeep snapshot create disk/work
         rm -r disk/work/*; mkdir disk/work/data; db disk/work/app.db later; db disk/work/data/x.db later
         snapkeep snapshot restore work --yes
         holds disk/work 'App.db Data Data/x.db'; grep saved disk/work/App.db; grep saved disk/work/Data/x.db
         snapkeep undo work --yes
         holds disk/work 'app.db data data/x.db'; grep later disk/work/app.db; grep later disk/work/data/x.db
         snapkeep snapshot restore work --yes --no-delete --no-undo --path App.db
         holds disk/work 'App.db data data/x.db'; grep saved disk/work/App.db"#;
    on_exfat(&Machine::new(), script);
}

// Only `statx` sees past the kernel's cache of exfat-fuse's other spellings.
#[cfg(not(feature = "portable"))]
#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_file_that_is_open_under_the_saved_spelling_is_not_lost() {
    for (saved, live) in [("Docs/Notes", "Docs/notes"), ("Docs/notes", "docs/notes")] {
        // The descriptor is closed only after the checks, since exfat-fuse may not survive that.
        let script = format!(
            "mkdir -p disk/work/Docs; echo saved > disk/work/{saved}; snapkeep snapshot create disk/work
             rm -r disk/work/*; mkdir $(dirname disk/work/{live}); echo later > disk/work/{live}
             exec 3< disk/work/{saved}; trap 'cd; umount --lazy disk; losetup --detach $device' EXIT
             if snapkeep snapshot restore work --yes --no-undo
             then grep saved disk/work/{saved}
             else test $? = 1; holds disk/work \"$(dirname {live}) {live}\"; grep later disk/work/{live}
             fi"
        );
        on_exfat(&Machine::new(), &script);
    }
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_forbidden_name_does_not_stop_a_directory_from_getting_its_spelling_back() {
    let script = "mkdir -p work/Docs disk/app/docs; touch work/Docs/a:b work/Docs/guide disk/app/docs/guide
         snapkeep snapshot create work; snapkeep source add app disk/app
         exits 3 snapshot restore work --into app --yes; holds disk/app 'Docs Docs/guide'";
    on_exfat(&Machine::new(), script).tells("does not allow it): Docs/a:b");
}

/// As [`on_exfat`], with the disk at `work/usb` too.
#[track_caller]
fn with_exfat_inside(machine: &Machine, script: &str) -> crate::support::Run {
    let mount = r#"mkdir -p work/usb; mount --bind disk work/usb
                   trap 'cd; umount work/usb disk; losetup --detach "$device"' EXIT"#;
    on_exfat(machine, &format!("{mount}\n{script}"))
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn rules_match_every_spelling_on_a_mount_inside_the_root_and_only_there() {
    for via in ["", "--via env"] {
        let script = format!(
            r#"echo saved | tee work/Auth.json work/usb/README; echo token > work/usb/Auth.json
               snapkeep source add work "$PWD/work" --exclude auth.json {via}; snapkeep snapshot create work
               snapkeep snapshot restore work --to out; holds out 'Auth.json usb usb/README'
               snapkeep snapshot create work --dry-run --json > preview; grep -c usb/README preview
               snapkeep diff work > changes; grep Auth.json changes && exit 1
               snapkeep snapshot restore work --path usb --yes; holds work/usb 'Auth.json README'
               rm work/usb/README; echo later > work/usb/readme
               snapkeep snapshot restore work --path usb/README --yes
               holds work/usb 'Auth.json README'; grep saved work/usb/README
               snapkeep undo work --yes; holds work/usb 'Auth.json readme'; grep later work/usb/readme"#
        );
        with_exfat_inside(&Machine::new(), &script);
    }
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_credential_in_another_case_is_not_brought_to_an_empty_mount_inside_the_root() {
    let script =
        "mkdir -p other/usb; echo planted | tee other/usb/Auth.json other/usb/notes; snapkeep snapshot create other
                  snapkeep source add work work --exclude auth.json
                  exits 3 snapshot restore other --into work --path usb --yes; holds work/usb notes";
    with_exfat_inside(&Machine::new(), script);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS ignores case")]
fn where_case_matters_it_matters_to_the_rules() {
    let machine = Machine::new();
    machine.sh("mkdir work; touch work/auth.json work/Auth.json");
    machine.ok("snapshot create work --exclude auth.json");

    machine.ok("snapshot restore work --to out");

    assert_eq!(machine.sh("ls out").stdout, "Auth.json\n");
}
