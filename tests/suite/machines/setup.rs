//! `setup` adds what a machine lacks, and nothing else.

use serde_json::json;

use super::{config, each};
use crate::support::servers::Place;
use crate::support::terminal::converse;
use crate::support::{Machine, homes, image};

fn with_pi() -> Machine {
    let machine = Machine::ordinary().with_own_crontab();
    homes::pi(&machine);
    machine
}

#[test]
fn one_command_leaves_a_proven_backup_a_remote_hooks_and_a_schedule() {
    let machine = with_pi();
    machine.write(".local/share/opencode/opencode.db", "sessions");
    machine.write(".config/opencode/AGENTS.md", "Be brief.");

    let run = machine.ok("setup --yes --remote offsite");

    let run = run.prints("by profile pi-full").prints("credential: auth.json").prints("--key-file offsite.key");
    assert_eq!(run.stdout.matches("it is whole").count(), 2);
    for (source, path) in [("pi", "AGENTS.md"), ("pi", "skills/release/SKILL.md"), ("opencode", "opencode.db")] {
        machine.ok(&format!("cat {source} --path {path} --store offsite"));
    }
    let status = machine.json("status --check");
    assert_eq!(status["store"]["parity_percent"], 2.0);
    assert!(config(&machine)["sources"]["pi"]["keep"].get("daily").is_some());
    assert!(machine.exists(".pi/agent/extensions/snapkeep.ts") && machine.read("crontab").contains("backup-all"));
    machine.run("list --store ./offsite").exits(1).tells("needs a key");
}

#[test]
fn nothing_changes_without_a_yes_or_with_a_remote_that_cannot_be_made() {
    let machine = with_pi();
    machine.write("file", "");
    machine.write("crontab", "");
    let agent = image(machine.path(".pi"));

    machine.ok("setup --dry-run").prints("Add pi");
    machine.run("setup").exits(1).tells("--yes");
    machine.run("setup --yes --remote file/store").exits(1);

    assert_eq!(machine.json("source list"), json!([]));
    assert_eq!((image(machine.path(".pi")), machine.read("crontab")), (agent, String::new()));
    assert!(!machine.default_store().exists());
}

#[test]
fn a_second_run_adds_only_what_is_new() {
    let machine = with_pi();
    machine.ok("setup --yes --remote offsite");
    machine.ok("schedule install --at 22:05");
    let before = (machine.read(".config/snapkeep/config.toml"), machine.read("crontab"));

    machine.ok("setup --yes --remote offsite");
    assert_eq!((machine.read(".config/snapkeep/config.toml"), machine.read("crontab")), before);

    machine.write(".qwen/memory.md", "likes tea");
    let plan = &machine.json("setup --yes")["plan"];
    assert_eq!((&plan["sources"][0]["name"], &plan["sources"][0]["is_new"]), (&json!("qwen-code"), &json!(true)));
    assert_eq!(each(&machine.json("source list"), "name"), ["pi", "qwen-code"]);
}

#[test]
fn a_source_with_snapshots_gets_no_policy_and_an_old_store_no_upgrade() {
    let machine = with_pi();
    machine.ok("init --format 1");
    machine.ok("source add pi");
    machine.ok("create pi");

    machine.ok("setup --yes --no-schedule --no-hooks --remote offsite").prints("pi-full");

    let config = config(&machine);
    assert_eq!(config["sources"]["pi"]["profile"].as_str(), Some("pi"));
    assert!(config["sources"]["pi"].get("keep").is_none() && config["remotes"]["offsite"].get("keep").is_none());
    assert_eq!(machine.json("status")["store"]["format"], 1);
    assert!(!machine.exists(".pi/agent/extensions/snapkeep.ts") && !machine.exists("crontab"));
}

#[test]
fn state_behind_a_link_is_covered_only_when_asked() {
    let machine = with_pi();
    machine.write("dotfiles/skill/SKILL.md", "mine");
    machine.sh("ln -s ~/dotfiles/skill .pi/agent/skills/linked");

    machine.run("setup --yes").exits(3).tells("dotfiles/skill");
    assert!(!machine.store_holds(b"mine"));
    machine.run("setup --yes --cover .ssh").exits(2).tells("no link or setting");
    let run = machine.ok("setup --yes --cover dotfiles/skill").prints("Also keeps");
    assert!(!run.stdout.contains("Outside"), "{run:?}");

    machine.sh("rm -r dotfiles");
    machine.ok("restore pi --yes");
    assert_eq!(machine.read(".pi/agent/skills/linked/SKILL.md"), "mine");
}

#[test]
fn on_a_terminal_it_asks_about_links_and_a_second_place() {
    let machine = with_pi();
    machine.write("dotfiles/keys.json", "{}");
    machine.sh("ln -sf ~/dotfiles/keys.json .pi/agent/keybindings.json");
    let answers = [("Save that too? [y/N] ", "y\n"), ("for none: ", "~/second disk\n"), ("Go ahead? [y/N] ", "y\n")];

    converse(&machine, "setup", &answers).exits(0).prints("snapkeep recover --store");

    assert!(machine.exists("second disk/config"));
    assert_eq!(machine.json("list pi")[0]["gaps"], 0);
}

#[test]
fn what_a_profile_leaves_out_undeclared_is_named_wherever_it_is_in_use() {
    let machine = with_pi();
    for command in ["source add --detect", "backup-all", "status"] {
        let run = machine.ok(command);
        assert!(format!("{}{}", run.stdout, run.stderr).contains("AGENTS.md"), "{run:?}");
    }
    assert_eq!(machine.json("source list")[0]["profile"], "pi");
}

#[test]
fn a_machine_without_agents_is_told_how_to_add_a_source() {
    Machine::new().run("setup --yes --no-schedule").exits(1).tells("no agent was found").tells("source add");
}

#[test]
#[ignore = "needs the servers"]
fn a_plain_store_on_a_server_is_refused_as_the_remote() {
    let (mut machine, place) = (with_pi(), Place::s3());
    machine.reach(&place);
    machine.ok(&format!("init --store {}", place.address));

    machine.run(&format!("setup --yes --remote {}", place.address)).exits(1).tells("is not encrypted");

    assert_eq!((machine.json("remote list"), machine.json("source list")), (json!([]), json!([])));
}
