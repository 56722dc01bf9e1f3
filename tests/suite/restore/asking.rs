//! The plan is shown first, and nothing changes without a yes.

use super::{changes, edit_work, saved_work, work};
use crate::support::terminal::converse;
use crate::support::{Machine, Run, homes, image};

fn answer(machine: &Machine, arguments: &str, keys: &str) -> Run {
    converse(machine, arguments, &[("[y/N] ", keys)])
}

#[test]
fn on_a_terminal_only_a_yes_goes_ahead() {
    let (machine, saved) = saved_work();
    let edited = edit_work(&machine);

    for (keys, code) in [("\n", 1), ("n\n", 1), ("yesterday\n", 1), ("\x04", 1), ("\x03", 130)] {
        answer(&machine, "snapshot restore work", keys).exits(code);
        assert_eq!(work(&machine), edited, "{keys:?}");
    }
    let run = answer(&machine, "snapshot restore work", "y\n").exits(0).prints("To undo: snapkeep undo work u1");

    let plan = run.stdout.split("Go ahead?").next().unwrap();
    for part in
        ["work v1", "just now", "add        notes/yesterday", "remove     src/extra", "1 to change", "belong to"]
    {
        assert!(plan.contains(part), "{part:?} is not in {plan}");
    }
    assert_eq!(work(&machine), saved);
    answer(&machine, "undo work", "Yes\n").exits(0);
    assert_eq!(work(&machine), edited);
}

#[test]
fn nobody_is_asked_without_seeing_the_plan() {
    let (machine, _) = saved_work();
    edit_work(&machine);
    for hiding in ["--quiet", "--json", "> /dev/null"] {
        answer(&machine, &format!("snapshot restore work {hiding}"), "n\n").exits(1).prints("remove     src/extra");
    }
}

#[test]
fn without_a_terminal_it_takes_the_flag() {
    let (machine, _) = saved_work();
    machine.ok("snapshot restore work").prints("Nothing to change.");
    let edited = edit_work(&machine);

    machine.run("snapshot restore work").exits(1).tells("pass --yes");

    assert_eq!(work(&machine), edited);
    assert_eq!(machine.ok("snapshot restore work --yes --quiet").stdout, "");
    machine.run("undo work").exits(1).tells("pass --yes");
}

#[test]
fn a_dry_run_shows_the_very_plan_even_when_quiet() {
    let (machine, _) = saved_work();
    edit_work(&machine);
    machine.sh("chmod 600 work/src/main; for n in $(seq 10 40); do touch work/z$n; done");

    machine.ok("snapshot restore work --dry-run --quiet").prints("change     plan").prints("remove     z40");
    let planned = changes(&machine.json("snapshot restore work --dry-run"));

    assert_eq!(planned[..4], ["add notes/yesterday", "change plan", "remove src/extra", "attributes src/main"]);
    assert_eq!(changes(&machine.json("snapshot restore work --yes")), planned);
}

#[test]
fn a_dry_run_leaves_no_trace_though_it_takes_the_agents_locks() {
    let machine = Machine::ordinary();
    let homes = [("pi", homes::pi(&machine)), ("netclaw", homes::netclaw(&machine))];
    machine.sh("rm .netclaw/netclaw.lock");
    for (name, home) in homes {
        machine.ok(&format!("source add {name}"));
        machine.ok(&format!("snapshot create {name}"));
        machine.write(home.at(home.kept[0]), "edited");
        machine.write(home.at("settings.json"), r#"{"theme": "light"}"#);
        let before = (home.image(&machine), image(machine.default_store()));

        machine.ok(&format!("snapshot restore {name} --dry-run")).prints(home.kept[0]).prints("settings.json");

        assert_eq!((home.image(&machine), image(machine.default_store())), before);
    }
}

#[test]
fn control_characters_in_a_plan_are_escaped() {
    let (machine, _) = saved_work();
    machine.write("work/a\x1b[2Jb\nc", "");

    let run = machine.ok("snapshot restore work --dry-run").prints("[2Jb\\nc");

    assert!(!run.stdout.contains('\x1b'));
}

#[test]
fn a_long_plan_shows_removals_first_and_folds_busy_directories() {
    let machine = Machine::new();
    machine.sh(
        "mkdir -p work/app/.git/objects work/app/src; cd work/app; for n in $(seq 60); do echo a > .git/ref$n; done",
    );
    machine.write("work/app/README", "saved");
    machine.ok("snapshot create work");
    machine.sh("cd work/app; mkdir build; rm README; echo mine > src/thesis
                for n in $(seq 60); do echo b > .git/ref$n; touch .git/objects/$n build/$n; done");

    let run = machine.ok("snapshot restore work --yes");

    let expected = [
        "  remove     60 paths in app/.git/objects/",
        "  remove     app/build/ and the 60 paths in it",
        "  remove     app/src/thesis",
        "  change     60 paths in app/.git/",
        "  add        app/README",
        "  (--dry-run shows every path)",
    ];
    assert_eq!(run.stdout.lines().skip(1).take(expected.len()).collect::<Vec<_>>(), expected);
    run.prints("1 to add, 60 to change, 122 to remove");
}

#[test]
fn no_removal_is_cut_off_but_additions_are() {
    let (machine, _) = saved_work();
    machine.sh("cd work; touch $(seq -f core.%g 45) thesis.tex");

    let run = machine.ok("snapshot restore work --yes").prints("remove     thesis.tex\n");

    assert_eq!(run.stdout.matches("remove     core.").count(), 45);
    machine.ok("undo work --yes").prints("add        ... and 36 more paths");
}
