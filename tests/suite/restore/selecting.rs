//! Restoring a part: `--exclude`, globs in `--path`, and `--missing-only`.

use super::{changes, edit_work, saved_work, work};
use crate::support::homes::files_in;

#[test]
fn each_way_to_choose_plans_only_its_part() {
    let (machine, _) = saved_work();
    edit_work(&machine);
    for (flags, expected) in [
        ("--exclude src --exclude 'yester*'", &["change plan"][..]),
        ("--path '**/yester*'", &["add notes/yesterday"]),
        ("--path '{plan,src}' --exclude /plan", &["remove src/extra"]),
        ("--missing-only", &["add notes/yesterday"]),
    ] {
        let mut planned = changes(&machine.json(&format!("restore work --dry-run {flags}")));
        planned.retain(|change| !change.starts_with("attributes"));
        assert_eq!(planned, expected, "{flags}");
    }
    machine.run("restore work --path '*.none' --yes").exits(1).tells("*.none");
}

#[test]
fn only_what_is_missing_comes_back_and_an_undo_removes_it() {
    let (machine, _) = saved_work();
    machine.sh("cd work; rm -r src notes; printf 'a file now' > src; printf edited > plan");
    let edited = work(&machine);

    machine.ok("restore work --missing-only --yes");

    assert_eq!(files_in(machine.path("work")), ["notes/today", "notes/yesterday", "plan", "src"]);
    assert_eq!([machine.read("work/plan"), machine.read("work/src")], ["edited", "a file now"]);
    machine.ok("undo work --yes");
    assert_eq!(work(&machine), edited);
}

#[test]
fn a_name_with_wildcards_in_it_is_still_that_name() {
    let (machine, _) = saved_work();
    machine.write("work/[id].js", "");
    machine.write("work/i.js", "");
    machine.ok("create work");

    machine.ok("restore work --to one --path '[id].js'");
    machine.ok("restore work --to rest --exclude '*.js' --exclude notes/");

    assert_eq!(files_in(machine.path("one")), ["[id].js"]);
    assert_eq!(files_in(machine.path("rest")), ["plan", "src/main"]);
}

#[test]
fn history_finds_a_file_that_only_a_safety_snapshot_has() {
    let (machine, _) = saved_work();
    edit_work(&machine);
    machine.ok("restore work --yes");

    machine.ok("history work --path src/extra").prints("u1");
    machine.ok("history work --path plan").prints("v1").prints("u1");
    machine.run("history work --path src/extra --json").exits(1).tells("the safety snapshot u1");
    let rows = |flags| machine.json(&format!("history work --path plan {flags}")).as_array().unwrap().len();
    assert_eq!((rows(""), rows("--all")), (1, 2));
    machine.ok("cat work u1 --path src/extra").prints("new");
}
