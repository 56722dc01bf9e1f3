//! One source with several roots, or with single files.

use serde_json::json;

use crate::support::homes::files_in;
use crate::support::{Image, Machine, image};

/// The source `bot`, with a second directory and one file of the home.
fn saved_bot() -> Machine {
    let machine = Machine::ordinary();
    machine.write(".bot/memory", "saved");
    machine.write("skills/tea", "saved");
    machine.write(".bot.json", "saved");
    machine.write("private", "no part of it");
    machine.ok("source add bot .bot");
    machine.ok("source edit bot --add-root skills --add-root .bot.json");
    machine.ok("create bot");
    machine
}

fn edit(machine: &Machine) {
    machine
        .sh("for file in .bot/memory skills/tea .bot.json private; do printf edited > $file; done; touch skills/new");
}

fn state(machine: &Machine) -> (Image, Image, String) {
    (image(machine.path(".bot")), image(machine.path("skills")), machine.read(".bot.json"))
}

#[test]
fn one_name_saves_restores_and_undoes_them_all() {
    let machine = saved_bot();
    let saved = state(&machine);
    edit(&machine);
    let edited = state(&machine);
    machine.ok("diff bot").prints("1 added, 3 changed");

    machine.ok("restore bot --yes");
    assert_eq!((state(&machine), machine.read("private")), (saved, "edited".to_owned()));
    machine.ok("diff bot --exit-code");

    machine.ok("undo bot --yes");
    assert_eq!(state(&machine), edited);
    machine.run("diff bot --exit-code").exits(1);
    assert!(!machine.store_holds(b"no part of it"));
}

#[test]
fn a_path_in_another_root_is_named_by_its_place() {
    let machine = saved_bot();
    edit(&machine);
    let tea = machine.path("skills/tea");

    machine.ok(&format!("cat bot --path {tea:?}")).prints("saved");
    machine.ok(&format!("restore bot --path {tea:?} --yes"));

    assert_eq!([&tea, &machine.path(".bot/memory")].map(|path| machine.read(path)), ["saved", "edited"]);
}

#[test]
fn a_failure_or_a_kill_takes_back_every_root() {
    let machine = saved_bot();
    edit(&machine);
    let edited = state(&machine);
    let config = machine.read(".config/snapkeep/config.toml");
    for (action, code) in [("false", Some(1)), ("kill -KILL $PPID", None)] {
        let script = format!("if test -d ~/skills/.snapkeep-restore; then {action}; fi");
        machine.configure(&format!(
            "{config}\n[[sources.bot.guard]]\non = ['restore']\ncommand = ['sh', '-c', {script:?}]"
        ));

        assert_eq!(machine.run("restore bot --yes").code, code);
        machine.ok("list bot");

        assert_eq!(state(&machine), edited);
    }
}

#[test]
fn a_root_that_cannot_be_written_stops_all_of_them() {
    let machine = saved_bot();
    edit(&machine);
    machine.chmod("skills/tea", 0);

    machine.run("restore bot --yes").exits(1).tells("tea");

    assert_eq!((machine.read(".bot/memory"), machine.read(".bot.json")), ("edited".into(), "edited".into()));
}

#[test]
fn an_older_snapshot_never_touches_a_root_that_it_lacked() {
    let machine = Machine::new();
    machine.write(".pi/agent/AGENTS.md", "first");
    machine.ok("source add pi-full");
    machine.ok("create pi-full");
    machine.write(".pi/agent/AGENTS.md", "second");
    machine.write(".agents/skills/tea/SKILL.md", "boil water");
    assert_eq!(machine.json("create pi-full")["files"], 3);

    machine.ok("restore pi-full v1 --yes");

    assert_eq!(machine.read(".pi/agent/AGENTS.md"), "first");
    assert_eq!(files_in(machine.path(".agents/skills")), ["tea/SKILL.md"]);
}

#[test]
fn a_root_that_the_source_no_longer_has_is_not_written() {
    let machine = saved_bot();
    edit(&machine);
    machine.ok("source edit bot --remove-root skills");

    let run = machine.run("restore bot --yes");

    assert!(format!("{}{}", run.stdout, run.stderr).contains("skills"), "{run:?}");
    assert_eq!((machine.read(".bot/memory"), machine.read("skills/tea")), ("saved".into(), "edited".into()));
}

#[test]
fn a_root_that_the_user_added_and_that_has_gone_is_a_gap() {
    let machine = saved_bot();
    machine.sh("rm -r skills");
    machine.run("create bot").exits(3).tells("skills does not exist");
}

#[test]
fn each_root_that_has_become_empty_may_be_a_disk_that_is_not_mounted() {
    let machine = saved_bot();
    for (file, root) in [(".bot/memory", ".bot"), ("skills/tea", "skills")] {
        machine.sh(&format!("rm {file}"));
        machine.run("create bot").exits(1).tells(&format!("{root} has nothing to save"));
        machine.ok("create bot --allow-empty");
        machine.ok("create bot");
    }
}

#[test]
fn a_copy_of_an_agents_directory_does_not_reach_into_this_home() {
    let machine = Machine::new();
    machine.write("copy/CLAUDE.md", "theirs");
    machine.write(".claude.json", "{}");
    machine.ok("source add theirs copy --profile claude-code");
    assert_eq!(machine.json("create theirs")["files"], 1);
}

#[test]
fn the_roots_go_through_a_push_and_a_directory() {
    let machine = saved_bot();
    machine.ok("remote add old old --create --format 1");
    machine.ok("push old");

    machine.ok("restore bot --store old --to out");

    let files = files_in(machine.path("out"));
    assert!(
        files.contains(&".snapkeep-roots/skills/tea".to_owned()) && files.contains(&"memory".to_owned()),
        "{files:?}"
    );
}

#[test]
fn a_single_file_is_a_source() {
    let machine = Machine::ordinary();
    machine.write("work/todo.txt", "saved");
    machine.write("work/other", "saved");
    assert_eq!(machine.json("create work/todo.txt")["source"], "todo.txt");
    machine.sh("printf edited > work/todo.txt; printf edited > work/other; touch work/new");

    machine.ok("restore todo.txt --yes");
    assert_eq!([machine.read("work/todo.txt"), machine.read("work/other")], ["saved", "edited"]);
    assert!(machine.exists("work/new"));

    machine.sh("rm work/todo.txt");
    machine.run("create todo.txt").exits(1).tells("todo.txt");
    machine.ok("restore todo.txt --to out");
    assert_eq!((files_in(machine.path("out")), machine.versions("todo.txt")), (vec!["todo.txt".to_owned()], vec![1]));
}

#[test]
fn a_setting_in_json5_or_toml_that_moves_state_is_named_until_it_is_covered() {
    for (profile, file, text) in [
        ("openclaw", ".openclaw/openclaw.json", "{agents: {entries: {main: {workspace: '~/moved',},},},} // mine"),
        ("codex", ".codex/config.toml", "\u{feff}model = 'm'\r\nsqlite_home = '~/moved'"),
        ("pi-full", ".pi/agent/settings.json", r#"{"sessionDir": "~/moved"}"#),
    ] {
        let machine = Machine::new();
        machine.write(file, text);
        machine.write("moved/state", "never followed unasked");
        machine.ok(&format!("source add {profile}"));

        machine.run(&format!("create {profile}")).exits(3).tells(&format!("source edit {profile} --add-root"));
        assert!(!machine.store_holds(b"never followed unasked"));

        machine.ok(&format!("source edit {profile} --add-root moved"));
        assert_eq!(machine.json(&format!("create {profile}"))["warnings"], json!([]));
    }
}

#[test]
fn every_spelling_of_an_exclude_reaches_another_root() {
    for spelling in [
        "skills",
        "~/skills",
        "**/skills/**",
        "HOME/skills",
        "HOME/skills/*",
        ".snapkeep-roots/skills",
        ".snapkeep-roots/skills/*",
    ] {
        let machine = saved_bot();
        let flag = format!("--exclude '{}'", spelling.replace("HOME", machine.home.to_str().unwrap()));
        edit(&machine);

        machine.ok(&format!("restore bot --yes {flag}"));
        assert_eq!([machine.read(".bot/memory"), machine.read("skills/tea")], ["saved", "edited"], "{flag}");
        assert!(machine.exists("skills/new"));

        machine.ok(&format!("restore bot --to out {flag}"));
        assert!(machine.exists("out/memory") && !machine.exists("out/.snapkeep-roots/skills/tea"), "{flag}");

        machine.ok(&format!("create bot --allow-empty {flag}"));
        machine.ok(&format!("rewrite bot --yes {flag}")).prints("skills/tea");
        machine.run("history bot --path .snapkeep-roots/skills/tea").exits(1);
    }
}

#[test]
fn a_rewrite_never_takes_out_the_index_of_the_roots() {
    for pattern in ["*.json", ".*"] {
        let machine = saved_bot();
        machine.ok(&format!("rewrite bot --exclude '{pattern}' --yes")).prints(".bot.json");
        machine.sh("rm -r skills");

        machine.ok("restore bot --yes");

        assert_eq!([machine.read("skills/tea"), machine.read(".bot.json")], ["saved", "saved"]);
    }
}

#[test]
fn a_root_is_not_taken_for_an_earlier_one_of_its_name() {
    let machine = saved_bot();
    machine.write("work/skills/mine", "precious");
    machine.ok("source edit bot --remove-root skills --add-root work/skills");

    machine.run("restore bot --yes").exits(3).tells("saved from ~/skills");

    assert_eq!(files_in(machine.path("work/skills")), ["mine"]);
}

#[test]
fn the_path_of_the_first_root_means_only_that_one() {
    let machine = saved_bot();
    edit(&machine);
    machine.ok(&format!("restore bot --yes --path {:?}", machine.path(".bot")));
    assert_eq!([machine.read(".bot/memory"), machine.read("skills/tea")], ["saved", "edited"]);
}

#[test]
fn one_of_several_single_files_that_is_missing_is_a_gap_which_a_restore_leaves() {
    let machine = saved_bot();
    machine.ok("source edit bot --add-root private");
    machine.sh("mv private away");
    machine.run("create bot").exits(3).tells("private does not exist");
    machine.sh("mv away private");

    machine.run("restore bot --yes").exits(3);

    assert!(machine.exists("private"));
    machine.ok("create bot --exclude '*.json' --exclude private");
}

#[test]
fn a_profiles_root_that_has_gone_is_named_once() {
    let machine = Machine::new();
    machine.write(".claude/CLAUDE.md", "");
    machine.write(".claude.json", "{}");
    machine.ok("source add claude-code");
    machine.ok("create claude-code");
    machine.sh("rm .claude.json");

    machine.run("create claude-code").exits(3).tells(".claude.json does not exist");
    machine.ok("create claude-code");

    machine.write(".claude.json", "{}");
    machine.ok("source edit claude-code --everything").tells(".claude.json is no longer a root");
}

#[test]
fn a_single_file_that_becomes_a_link_is_a_gap() {
    let machine = Machine::new();
    machine.write("work/todo", "saved");
    machine.ok("create work/todo");
    machine.sh("mkdir dotfiles; mv work/todo dotfiles; ln -s ../dotfiles/todo work");
    machine.run("create todo").exits(3).tells("dotfiles/todo");
}

#[test]
fn an_exclude_that_cannot_reach_what_it_names_is_refused() {
    let machine = saved_bot();
    edit(&machine);
    for pattern in ["~/**/memory", "~/sk*", "~/.bot", &format!("{}/.bot", machine.home.display())] {
        machine.run(&format!("restore bot --yes --exclude '{pattern}'")).exits(2).tells("may match nothing");
    }
    machine.run("rewrite bot --yes --exclude '~/**/memory'").exits(2).tells("may match nothing");
    assert_eq!(machine.read(".bot/memory"), "edited");
}

#[test]
fn an_exclude_of_the_directory_around_a_single_file_spares_that_file() {
    let machine = saved_bot();
    machine.write("settings/app.json", "saved");
    machine.ok("source edit bot --add-root settings/app.json");
    machine.ok("create bot");
    machine.write("settings/app.json", "edited");
    for pattern in ["~/settings", "settings/"] {
        machine.ok(&format!("restore bot --yes --exclude '{pattern}'"));
        assert_eq!(machine.read("settings/app.json"), "edited");
    }
}
