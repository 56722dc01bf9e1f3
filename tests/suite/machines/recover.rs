//! `recover` brings a lost machine back into another home.

use serde_json::json;

use super::{card, config, each};
use crate::support::homes::files_in;
use crate::support::{Machine, homes, image, prose};

const CONFIG: &str = "
[sources.notes]
root = '~/Documents/notes'
exclude = ['*.tmp']
keep = { daily = 3 }

[sources.bot]
root = '~/.bot'
manifest = 'bot.toml'

[sources.pi]
profile = 'pi-full'
";

/// A machine whose nightly job has run once.
fn lost() -> Machine {
    let old = Machine::new();
    homes::pi(&old);
    old.write(".agents/skills/tea/SKILL.md", "boil water");
    old.write("Documents/notes/diary", "dear diary");
    old.write(".bot/memory", "remembered");
    old.write(".bot/token", "not saved");
    old.write(".config/snapkeep/bot.toml", "skip.credential = ['token']");
    old.configure(CONFIG);
    old.ok("remote add offsite offsite --create");
    old.ok("backup-all");
    old
}

/// A line of a Codex session in this machine's `app`.
fn line(machine: &Machine) -> String {
    format!(r#"{{"payload": {{"cwd": {:?}}}}}"#, machine.path("app"))
}

#[test]
fn one_command_brings_back_the_sources_and_the_config() {
    let (old, new) = (lost(), Machine::new());

    new.ok(&format!("recover {} --yes", card(&old))).prints("Recovered 3 sources").prints("/login");

    for root in ["Documents/notes", ".agents/skills/tea"] {
        assert_eq!(image(new.path(root)), image(old.path(root)));
    }
    assert_eq!((files_in(new.path(".bot")), new.exists(".pi/agent/auth.json")), (vec!["memory".to_owned()], false));
    assert_eq!(config(&new)["sources"]["notes"], config(&old)["sources"]["notes"]);
    assert!(!new.read(".config/snapkeep/config.toml").contains(new.home.to_str().unwrap()));

    old.sh("rm -r .config");
    new.write(".bot/token", "still not saved");
    assert_eq!(each(&new.json("backup-all")["pushed"], "remote"), ["offsite"; 3]);
    new.run("cat bot --path token").exits(1);
}

#[test]
fn it_deletes_nothing_and_can_be_undone() {
    let (old, new) = (lost(), Machine::new());
    new.write(".pi/agent/sessions/--new--/today.jsonl", "{}");
    new.write(".pi/agent/AGENTS.md", "the installer's");
    new.write(".pi/agent/auth.json", "signed in");
    let before = image(new.path(".pi/agent"));

    new.ok(&format!("recover {} --dry-run", card(&old))).prints("change     AGENTS.md");
    new.run(&format!("recover {}", card(&old))).exits(1).tells("--yes");
    assert!(image(new.path(".pi/agent")) == before && !new.exists(".config/snapkeep/config.toml"));

    new.ok(&format!("recover {} --yes", card(&old))).tells("replaces what this machine has at AGENTS.md");
    assert_eq!(new.read(".pi/agent/AGENTS.md"), old.read(".pi/agent/AGENTS.md"));
    assert_eq!(new.read(".pi/agent/auth.json"), "signed in");
    assert!(new.exists(".pi/agent/sessions/--new--/today.jsonl"));

    new.ok("recover --undo --yes").prints("snapkeep restore notes u2 --to DIR");
    new.ok("restore notes u2 --to kept");
    assert_eq!(new.read("kept/diary"), "dear diary");
    assert_eq!(image(new.path(".pi/agent")), before);
    assert!(!new.exists("Documents/notes/diary") && !new.exists(".agents/skills/tea"));
    assert_eq!((new.json("source list"), new.json("remote list")), (json!([]), json!([])));
    new.run("recover --undo --yes").exits(1).tells("no recovery to undo");
}

#[test]
fn it_writes_nothing_to_the_store_that_it_reads() {
    let (old, new) = (lost(), Machine::new());
    let before = image(old.path("offsite"));
    new.ok(&format!("recover notes {} --yes", card(&old)));
    assert_eq!(image(old.path("offsite")), before);
    assert_eq!(each(&new.json("source list"), "name"), ["notes"]);
}

#[test]
fn a_snapshot_after_a_wipe_is_pointed_out_with_the_time_before() {
    let old = Machine::new();
    for number in 0..40 {
        old.write(format!("notes/{number}"), prose(number, 50_000));
    }
    old.ok("remote add offsite offsite --create");
    old.ok("source add notes notes");
    old.ok("backup-all");
    let before = old.json("list notes")[0]["created"].as_str().unwrap().to_owned();
    old.sh("rm notes/??");
    old.ok("backup-all");
    let new = Machine::new();

    new.ok(&format!("recover {} --dry-run", card(&old))).tells("notes may have been wiped").tells("--as-of");
    let report = new.json(&format!("recover {} --as-of {before} --yes", card(&old)));

    assert_eq!((files_in(new.path("notes")).len(), &report["warnings"]), (40, &json!([])));
}

#[test]
fn of_several_machines_one_has_to_be_named() {
    let (old, new) = (lost(), Machine::new());
    old.write("Documents/notes/diary", "from the desktop");
    old.ok("backup-all notes --host desktop");

    new.run(&format!("recover {} --yes", card(&old))).exits(1).tells("several machines").tells("--from-host");
    new.ok(&format!("recover notes {} --from-host desktop --yes", card(&old)));

    assert_eq!(new.read("Documents/notes/diary"), "from the desktop");
}

#[test]
fn a_store_without_a_saved_config_gives_what_its_snapshots_say() {
    for (format, code) in [(2, 0), (1, 3)] {
        let (old, new) = (Machine::new(), Machine::new());
        homes::pi(&old);
        old.write("work/notes/diary", "dear diary");
        old.ok(&format!("init --format {format}"));
        old.ok("source add pi");
        old.ok("create pi work/notes");

        let run = new.run(&format!("recover --store {:?} --yes", old.default_store())).exits(code);

        assert!(new.exists(".pi/agent/prompts/review.md"));
        assert_eq!(new.exists("work/notes/diary"), format == 2);
        assert_eq!(run.stderr.contains("does not say where it belongs"), format == 1);
    }
}

#[test]
fn the_saved_config_is_listed_nowhere_and_holds_no_password() {
    let mut old = Machine::new();
    old.write("notes/diary", "dear diary");
    old.configure("# a remark\n[sources.notes]\nroot = '~/notes'\n");
    old.set("SNAPKEEP_PASSWORD_COMMAND", "sh -c 'echo hunter2'").ok("remote add offsite offsite --create");
    old.env.clear();
    assert!(old.read(".config/snapkeep/config.toml").contains("hunter2"));
    old.ok("backup-all");

    assert_eq!(each(&old.json("list"), "source"), ["notes"]);
    let saved = old.ok("cat snapkeep.config --path config.toml").prints("~/notes").stdout;
    assert!(!saved.contains("hunter2") && !saved.contains("remark"), "{saved}");
}

#[test]
fn after_remote_add_on_a_blank_machine_restore_points_to_the_remote() {
    let (old, new) = (lost(), Machine::new());
    new.ok(&card(&old).replace("--store", "remote add offsite"));

    new.run("restore pi --yes").exits(1).tells("--store offsite");
    new.ok("recover --yes").prints("Recovered 3 sources");
}

#[test]
fn a_source_around_an_agent_does_not_take_its_relocation_back() {
    let (old, new) = (Machine::new(), Machine::new());
    old.write("moved/codex/sessions/first.jsonl", line(&old));
    old.ok("source add codex moved/codex");
    old.ok("source add outer moved");
    old.ok("backup-all");

    new.ok(&format!("recover --store {:?} --yes", old.default_store()))
        .prints("if you set CODEX_HOME")
        .tells("codex is restored over outer");

    assert_eq!(new.read("moved/codex/sessions/first.jsonl"), line(&new));
}

#[test]
fn snapshots_of_format_1_are_relocated_by_hand_and_never_share_a_guessed_root() {
    let (old, new) = (Machine::new(), Machine::new());
    old.write(".codex/sessions/first.jsonl", line(&old));
    old.write(".codex-at-work/sessions/first.jsonl", "another");
    old.ok("init --format 1");
    old.ok("source add codex");
    old.ok("source add at-work .codex-at-work --profile codex");
    old.ok("create codex at-work");
    let recover = format!("recover --store {:?} --yes", old.default_store());

    new.run(&format!("{recover} --dry-run")).exits(3).tells("--relocate");
    let run = new.run(&format!("{recover} --relocate {}=~", old.home.display())).exits(3);

    run.tells("at-work").tells("does not say where it belongs");
    assert_eq!(new.read(".codex/sessions/first.jsonl"), line(&new));
}

#[test]
fn in_format_1_the_saved_config_says_which_home_it_was() {
    let (mut old, new) = (Machine::new(), Machine::new());
    old.write(".codex/sessions/first.jsonl", line(&old));
    old.sh("ln -s home ../link");
    old.home.set_file_name("link");
    old.ok("init --format 1");
    old.ok("source add codex");
    old.ok("backup-all");

    new.ok(&format!("recover --store {:?} --yes", old.default_store()));

    assert_eq!(new.read(".codex/sessions/first.jsonl"), line(&new));
}

#[test]
fn a_link_on_the_way_to_the_new_machines_own_files_stays_so_that_the_undo_works() {
    for linked in [".local", ".config"] {
        let (old, new) = (Machine::new(), Machine::new());
        old.write(format!("{linked}/tool"), "of the lost machine");
        old.write("notes", "old");
        old.configure("[sources.home]\nroot = '~'");
        old.ok("backup-all");
        new.sh(&format!("mkdir -p big disk {linked}; mv {linked} disk/moved; ln -s ../disk big/hop"));
        new.sh(&format!("ln -s big/hop/moved {linked}"));
        new.write("notes", "new");

        new.run(&format!("recover --store {:?} --yes", old.default_store())).exits(3).tells(linked);
        assert!(new.path(linked).is_symlink());
        assert_eq!(new.read("notes"), "old");

        new.ok("recover --undo --yes");
        assert_eq!(new.read("notes"), "new");
    }
}

#[test]
fn what_this_machines_source_keeps_away_is_a_gap() {
    for (setting, named) in [
        ("exclude = ['photos']", "photos"),
        ("skip_roots = ['more']", ".snapkeep-roots/more"),
        ("manifest = 'narrow.toml'", "settings.json"),
    ] {
        let (old, new) = (Machine::new(), Machine::new());
        old.sh(r#"mkdir -p a/photos more; touch a/photos/cat more/file; echo '{"a": 1, "b": 2}' > a/settings.json"#);
        let source = "[sources.a]\nroot = '~/a'\nroots.more.root = '~/more'";
        old.configure(source);
        old.ok("backup-all");
        new.write(".config/snapkeep/narrow.toml", "undeclared = 'keep'\n[keys.'settings.json']\naccept.a = {}");
        new.configure(&format!("{source}\n{setting}"));

        new.run(&format!("recover --store {:?} --yes", old.default_store())).exits(3).tells(named);
    }
}

#[test]
fn what_belongs_to_the_lost_host_or_what_its_config_leaves_out_is_no_gap() {
    let (old, new) = (Machine::new(), Machine::new());
    old.sh("mkdir a b; touch a/file a/later a/device b/file");
    old.write(".config/snapkeep/a.toml", "undeclared = 'keep'\nhost_only = ['device']");
    let config = "[sources.b]\nroot = '~/b'\n[sources.a]\nroot = '~/a'\nmanifest = 'a.toml'";
    old.configure(config);
    old.ok("backup-all");
    old.sh("printf '\nexclude = [\"later\"]' >> .config/snapkeep/config.toml");
    old.ok("backup-all b");

    let report = new.json(&format!("recover --store {:?} --yes", old.default_store()));

    assert_eq!(each(&report["restores"][0]["not_restored"], "path"), ["device", "later"]);
}
