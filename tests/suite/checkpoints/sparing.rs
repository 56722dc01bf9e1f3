//! What a rewind leaves alone.

use super::{files, in_app, readme_after, run_in, with_app, with_versions};
use crate::support::noise;
use crate::support::writer::{Journal, audit, leave_journals_without_database, ledger};

#[test]
fn what_either_rules_would_leave_out_is_never_removed_or_overwritten() {
    let machine = with_app();
    machine.configure("[checkpoints]\nmax_file = '2MB'");
    machine.write("app/grows.log", "small");
    machine.write("app/shrinks", noise(1, 3_000_000));
    in_app(&machine, "checkpoint");

    // The checkpoint ignores `build` and logs, today's rules ignore `data` and `*.bin`, and both have the limit.
    machine.write("app/.gitignore", "data/\n*.bin\n");
    for (path, size) in [
        ("data/set", 10),
        ("model.bin", 1_500_000),
        ("src/build/object", 10),
        ("new.log", 1_500_000),
        ("grows.log", 1_500_000),
        ("fresh/huge", 3_000_000),
        ("shrinks", 10),
    ] {
        machine.write(format!("app/{path}"), noise(2, size));
    }
    let mut expected = files(&machine);
    machine.sh("touch app/fresh/small");

    let report = run_in(&machine, "app", "rewind --yes --json").exits(3).json();
    assert_eq!(report["not_restored"][0]["path"], "grows.log");
    assert_eq!(machine.read("app/.gitignore"), ".env\n*.log\nbuild/\n");
    let mut now = files(&machine);
    for image in [&mut now, &mut expected] {
        image.remove(std::path::Path::new(".gitignore"));
    }
    assert_eq!(now, expected);
}

#[test]
fn what_one_rewind_spared_is_spared_further_back_although_it_is_no_longer_ignored() {
    for (rewind, between) in [
        ("rewind", "timeline"),
        ("rewind", "checkpoint"),
        ("rewind --no-undo", "timeline"),
        ("rewind --no-undo", "checkpoint"),
    ] {
        let machine = with_versions(&["one", "two", "three"]);
        machine.sh("cd app; echo data >> .gitignore; mkdir data; echo precious > data/set");
        for text in ["three", "two", "one", "one"] {
            assert_eq!(readme_after(&machine, rewind), text, "{rewind}, with {between} between");
            assert_eq!(machine.read("app/data/set"), "precious\n");
            in_app(&machine, between);
        }
    }
}

#[test]
fn a_large_file_in_the_place_of_a_tracked_directory_stays() {
    let machine = with_versions(&["one"]);
    machine.sh("cd app; rm -r src; truncate -s 200M src");
    run_in(&machine, "app", "rewind c1 --yes").exits(3);
    assert!(machine.path("app/src").is_file());
}

#[test]
fn a_spared_path_stays_spared_past_a_rewind_of_other_paths_until_it_is_deleted() {
    let machine = with_versions(&["one", "two"]);
    machine.sh("cd app; echo data >> .gitignore; mkdir data; echo precious > data/set");
    for command in ["rewind", "rewind --path README", "rewind c1"] {
        in_app(&machine, &format!("{command} --yes"));
    }
    assert!(machine.exists("app/data/set"));
    for change in ["rm -r app/data", "mkdir app/data"] {
        machine.sh(change);
        in_app(&machine, "checkpoint");
    }
    in_app(&machine, "rewind c1 --yes");
    assert!(!machine.exists("app/data"));
}

#[test]
fn what_was_ignored_stays_spared_when_only_the_ignore_file_is_rewound_and_its_undo_is_gone() {
    let machine = with_versions(&["one"]);
    machine.sh("cd app; echo data >> .gitignore; mkdir data; echo precious > data/set; echo harm > README");
    in_app(&machine, "rewind --path .gitignore --yes");
    in_app(&machine, "forget . u1 --yes");
    assert_eq!(readme_after(&machine, "rewind"), "one");
    assert_eq!(machine.read("app/data/set"), "precious\n");
}

#[test]
fn naming_a_checkpoint_mends_a_directory_that_was_spared_and_removes_nothing_from_it() {
    let machine = with_app();
    machine.write("app/data/old", "good");
    in_app(&machine, "checkpoint");
    machine.sh("cd app; echo data >> .gitignore; echo harm > data/old; echo precious > data/new");
    run_in(&machine, "app", "rewind c1 --yes").exits(3);
    assert_eq!(machine.read("app/data/old"), "harm\n");
    in_app(&machine, "rewind c1 --yes");
    assert_eq!(machine.read("app/data/old"), "good");
    assert_eq!(machine.read("app/data/new"), "precious\n");
}

#[test]
fn a_database_that_was_spared_keeps_its_journal() {
    let machine = with_versions(&["one", "two"]);
    machine.sh("cd app; echo 'app.db*' >> .gitignore; truncate -s 2M app.db");
    in_app(&machine, "rewind --yes");
    machine.write("app/app.db-wal", "later commits");
    assert_eq!(readme_after(&machine, "rewind c1"), "one");
    assert_eq!(machine.read("app/app.db-wal"), "later commits");
}

#[test]
fn what_only_a_checkpoints_rules_spared_is_spared_further_back() {
    let machine = with_versions(&["one"]);
    machine.sh("cd app; echo data > .git/info/exclude; mkdir data; echo precious > data/set; printf two > README");
    in_app(&machine, "checkpoint");
    machine.sh("cd app; rm -rf .git; git init -q; echo harm > README");
    for text in ["two", "one"] {
        assert_eq!(readme_after(&machine, "rewind"), text);
    }
    assert_eq!(machine.read("app/data/set"), "precious\n");
}

#[test]
fn neither_a_rewind_nor_an_undo_puts_an_old_journal_beside_a_database_that_was_spared() {
    for (before, command) in [("checkpoint", "rewind c2"), ("rewind c1 --yes", "undo .")] {
        let machine = with_app();
        machine.sh("cd app; echo 'app.db*' >> .gitignore");
        in_app(&machine, "checkpoint");
        leave_journals_without_database(machine.path("app/app.db"));
        in_app(&machine, before);
        machine.sh("rm -f app/app.db*");
        ledger(machine.path("app/app.db"), Journal::Wal, 7);
        let database = rusqlite::Connection::open(machine.path("app/app.db")).unwrap();
        database.execute_batch("CREATE TABLE large AS SELECT randomblob(2000000)").unwrap();
        drop(database);

        run_in(&machine, "app", &format!("{command} --yes")).exits(3).tells("app.db-wal");
        assert!(!machine.exists("app/app.db-wal"), "{command}");
        assert_eq!(audit(machine.path("app/app.db")), 7, "{command}");
    }
}

#[test]
fn what_a_checkpoints_rules_spared_is_spared_further_back_although_a_later_one_lacks_it() {
    let machine = with_versions(&["one"]);
    for change in ["echo data > .git/info/exclude; printf two > README", ": > .git/info/exclude; echo 3 > README"] {
        machine.sh(&format!("cd app; {change}"));
        in_app(&machine, "checkpoint");
    }
    machine.write("app/data/set", "precious");
    assert_eq!(readme_after(&machine, "rewind c2"), "two");
    assert_eq!(readme_after(&machine, "rewind"), "one");
    assert_eq!(machine.read("app/data/set"), "precious");
}

#[test]
fn asking_for_a_path_that_is_left_out_says_so() {
    let machine = with_versions(&["one"]);
    machine.write("app/build/app", "spoilt");
    for path in ["build", "build/app"] {
        let run = run_in(&machine, "app", &format!("rewind --path {path} --yes"));
        run.exits(1).tells(&format!("c1 does not hold {path}")).tells("ignored by git");
    }
    machine.write("app/src/build/object", "made since");
    in_app(&machine, "rewind c1 --path src/build/object --yes").prints("ignored by git: src/build");
}

#[test]
fn a_repository_that_is_new_or_borrows_its_objects_has_not_lost_them() {
    let machine = with_versions(&["one"]);
    machine.sh("git init -q app/new; git clone -q --shared app app/borrower");
    in_app(&machine, "rewind c1 --yes");
    machine.sh("test -f app/new/.git/HEAD; git -C app/borrower log").prints("first");
    assert!(machine.exists("app/new/.git/HEAD") && machine.exists("app/borrower/.git/HEAD"));
}

#[test]
fn a_submodule_keeps_its_later_commits_when_the_repository_around_it_comes_back_and_goes_again() {
    let machine = with_app();
    machine.sh("cd app; mkdir .git/modules; git init -q --separate-git-dir .git/modules/lib lib");
    machine.sh("git -C app/lib commit -qm first --allow-empty");
    in_app(&machine, "checkpoint");
    machine.sh("git -C app/lib commit -qm later --allow-empty; rm -rf app/.git/objects/*");
    machine.sh("echo '# later' >> app/.git/config");

    in_app(&machine, "rewind c1 --yes");

    assert_eq!(
        machine.sh("git -C app log --format=%s; git -C app/lib log --format=%s").stdout,
        "first\nlater\nfirst\n"
    );
    assert!(!machine.read("app/.git/config").contains("# later"));

    machine.ok("undo ./app --yes");

    assert!(machine.read("app/.git/config").contains("# later"));
    assert_eq!(machine.sh("git -C app/lib log --format=%s").stdout, "later\nfirst\n");
}
