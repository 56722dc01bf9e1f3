//! A root on a disk that ignores case.

use super::scripts::{EXFAT, KILL_AT_RENAME, with_disk};
use crate::support::Machine;

/// Runs a script with an exFAT disk at `disk`. In it, `holds DIR NAMES` insists on exactly those spellings.
#[track_caller]
fn on_exfat(machine: &Machine, script: &str) -> crate::support::Run {
    let holds = r#"holds() { test "$(cd "$1"; find . -mindepth 1 -printf '%P\n' | sort | xargs)" = "$2"; }"#;
    with_disk(machine, EXFAT, &format!("{holds}\n{script}"))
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
    on_exfat(&Machine::new(), script).tells("the case of the name (it stays docs): Docs");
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

#[test]
#[ignore = "needs root, exfat-fuse and strace"]
fn a_killed_restore_is_rolled_back_to_the_live_spellings() {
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
fn where_case_matters_it_matters_to_the_rules() {
    let machine = Machine::new();
    machine.sh("mkdir work; touch work/auth.json work/Auth.json");
    machine.ok("snapshot create work --exclude auth.json");

    machine.ok("snapshot restore work --to out");

    assert_eq!(machine.sh("ls out").stdout, "Auth.json\n");
}
