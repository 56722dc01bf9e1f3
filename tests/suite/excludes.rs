//! Excludes that start outside the root, and exclude files that are lost.

use crate::support::Machine;
use crate::support::homes::files_in;

/// `data/work` has a secret, and `alias` is a link to `data`.
fn with_secret() -> Machine {
    let machine = Machine::new();
    machine.write("data/work/private/secret", "secret");
    machine.write("data/work/file", "content");
    machine.sh("ln -s data alias");
    machine
}

fn saves_the_secret(machine: &Machine, arguments: &str) -> bool {
    let run = machine.ok(&format!("snapshot create {arguments} --dry-run"));
    assert_eq!(run.stderr, "", "{arguments}");
    run.stdout.contains("private/secret")
}

#[test]
fn a_path_is_excluded_however_it_and_the_root_are_spelled() {
    let mut machine = with_secret();
    let home = machine.home.to_str().unwrap().to_owned();
    machine.sh("ln -s home ../linked-home");
    for variable in [home.clone(), home.replace("/home", "/linked-home")] {
        machine.set("HOME", &variable);
        for root in ["data/work", "alias/work"] {
            for start in ["~", "$HOME", "${HOME}", &home, &variable] {
                for rest in ["data/work/private", "alias/work/priv*/"] {
                    assert!(!saves_the_secret(&machine, &format!("{root} --exclude '{start}/{rest}'")));
                }
            }
        }
    }
}

#[test]
fn home_is_expanded_in_files_in_the_config_and_after_an_exclamation_mark() {
    let machine = with_secret();
    machine.write("ignore", "$HOME/data/work/private\n");
    assert!(!saves_the_secret(&machine, "data/work --exclude-file ignore"));
    assert!(saves_the_secret(&machine, "data/work --exclude private --exclude '!${HOME}/data/work/private'"));
    machine.configure("[sources.work]\nroot = '~/alias/work'\nexclude = ['$HOME/data/work/private']");
    assert!(!saves_the_secret(&machine, "work"));

    machine.sh("tar -cf work.tar -C data/work .");
    machine.ok("import work work.tar");
    machine.ok("snapshot restore work --to out");
    assert_eq!(files_in(machine.path("out")), ["file"]);
}

#[test]
fn a_home_inside_the_root_is_found_whatever_its_name() {
    let mut machine = Machine::new();
    machine.write("all/a[1]/private/secret", "secret");
    machine.sh("ln -s 'a[1]' all/me");
    let home = machine.path("all/me");
    machine.set("HOME", home);
    assert!(!saves_the_secret(&machine, "all --exclude '~/private'"));
}

#[test]
fn an_exclude_that_cannot_reach_its_path_is_named() {
    let machine = with_secret();
    machine.sh("ln -s private data/work/inner; ln -s data/work/private shortcut");
    for (pattern, why) in [
        ("inner/secret", "inner is a link"),
        ("/inner/", "inner is a link"),
        ("~/data/work/inner/*", "inner is a link"),
        ("~/shortcut/secret", "write `/private` in its place"),
        ("~/*/work/private", "wildcard above it"),
        ("$HOME/data/work", "names the root"),
        ("$WORK/private", "`$WORK` is not expanded"),
        ("/home/${USER}/private", "`${USER}` is not expanded"),
        ("~someone/private", "`~someone` is not expanded"),
        ("~/elsewhere/private", "lies outside"),
    ] {
        machine.ok(&format!("snapshot create data/work --dry-run --exclude '{pattern}'")).tells(pattern).tells(why);
    }
    for ordinary in ["$RECYCLE.BIN/", "~$*", "*~", "\\$WORK", "/inner", "/bin", "absent/file"] {
        assert!(saves_the_secret(&machine, &format!("data/work --exclude '{ordinary}'")));
    }
}

#[test]
fn an_absolute_exclude_with_a_wildcard_above_the_root_is_named() {
    let machine = with_secret();
    let home = machine.home.to_str().unwrap();
    let top = home.split('/').nth(1).unwrap();
    let below_top = &home[1 + top.len()..];
    for root in ["data/work", "alias/work"] {
        for pattern in [
            format!("{home}/data/*/private"),
            format!("{home}/alias/w?rk/private"),
            format!("{home}/*/work/private/"),
            format!("{home}/**/private"),
            format!("/*{below_top}/data/work/private"),
        ] {
            machine.ok(&format!("snapshot create {root} --dry-run --exclude '{pattern}'")).tells("wildcard above it");
        }
    }
    for ordinary in
        ["/*/other", "/**/other", "/*.o", &format!("/{top}/*"), &format!("/{top}/**"), &format!("{home}/x*/y/z")]
    {
        assert!(saves_the_secret(&machine, &format!("data/work --exclude '{ordinary}'")));
    }
}

#[test]
fn the_nightly_job_names_an_exclude_that_cannot_work_but_not_one_for_another_source() {
    let machine = with_secret();
    machine.ok("source add work data/work --exclude '$WORK/private' --exclude '~/.cache'").tells("$WORK");
    let run = machine.ok("backup-all --quiet").tells("$WORK");
    assert!(!run.stderr.contains(".cache"), "{}", run.stderr);
}

/// A source whose exclude file is in its root, with one snapshot.
fn with_own_exclude_file() -> Machine {
    let machine = Machine::new();
    machine.write("work/main.c", "saved");
    machine.write("work/main.o", "built");
    machine.write("work/.gitignore", "*.o\n");
    machine.ok("source add work work --exclude-file work/.gitignore");
    machine.ok("snapshot create work");
    machine
}

#[test]
fn a_root_that_took_its_exclude_file_with_it_is_restored_and_undone() {
    let machine = with_own_exclude_file();
    machine.sh("rm -r work");

    for (command, files) in [
        ("snapshot restore work --yes", &[".gitignore", "main.c"][..]),
        ("undo work --yes", &[]),
        ("undo work --yes", &[".gitignore", "main.c"]),
    ] {
        machine.ok(command);
        assert_eq!(files_in(machine.path("work")), files);
    }
}

#[test]
fn what_a_lost_exclude_file_last_excluded_is_neither_removed_nor_saved() {
    let machine = with_own_exclude_file();
    machine.write("work/.gitignore", "*.o\n.env\n");
    machine.write("work/.env", "token");
    machine.ok("snapshot create work");
    machine.sh("rm work/.gitignore work/main.c; echo new > work/stray; tar -cf work.tar -C work .");
    for command in ["snapshot create work", "diff work", "import work work.tar"] {
        machine.run(command).exits(1).tells(".gitignore");
    }

    machine.ok("snapshot restore work v1 --yes").tells("the excludes of v2 stand in");

    assert_eq!(files_in(machine.path("work")), [".env", ".gitignore", "main.c", "main.o"]);
}

#[test]
fn a_restore_does_not_guess_at_excludes_that_it_cannot_know() {
    let machine = with_own_exclude_file();
    machine.write("other/ignore", "keep-me");
    machine.write("other/keep-me", "content");
    machine.write("shared-ignore", "keep-me");
    machine.ok("source add inside other --exclude-file other/ignore");
    machine.ok("source add outside other --exclude-file shared-ignore");
    machine.sh("rm other/ignore shared-ignore");
    for target in ["inside", "outside"] {
        machine.run(&format!("snapshot restore work --into {target} --yes")).exits(1).tells("ignore");
    }
    machine.run("source add typo other --exclude-file other/ignore").exits(1).tells("other/ignore");
}
