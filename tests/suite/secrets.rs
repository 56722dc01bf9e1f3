//! In an agent's root, all is secret that its profile does not list as public.

use crate::support::Machine;
use crate::support::homes::files_in;
use crate::support::servers::Place;

#[test]
fn a_path_that_no_profile_has_heard_of_is_secret_in_each() {
    let machine = Machine::new();
    for profile in machine.json("profile list").as_array().unwrap() {
        let name = profile["name"].as_str().unwrap();
        let root = machine.json(&format!("source add {name}"))["root"].as_str().unwrap().to_owned();
        machine.mkdir(root);
        let explained = &machine.json(&format!("source explain {name} new-in-the-next-release/token"))[0];
        assert!(
            explained["kept"] == false || explained["verdict"].as_str().unwrap().contains("secret"),
            "{name}: {explained}"
        );
    }
}

#[test]
fn an_export_without_secrets_has_only_what_is_public() {
    let machine = Machine::new();
    for path in ["AGENTS.md", "config.toml", "sessions/a.jsonl", "skills/a/SKILL.md", "skills/a/.env", "unheard-of"] {
        machine.write(format!(".codex/{path}"), "");
    }
    machine.ok("source add codex");
    machine.ok("create codex");

    machine.ok("export codex --omit-secrets --output codex.tar");

    machine.sh("mkdir out; tar -xf codex.tar -C out");
    assert_eq!(files_in(machine.path("out")), ["AGENTS.md", "skills/a/SKILL.md"]);
}

#[test]
fn a_profile_says_what_it_brings_back_and_a_plan_marks_it() {
    let machine = Machine::new();
    machine.write(".codex/config.toml", "");
    machine.write(".codex/AGENTS.md", "");
    machine.write(".codex/hooks.json", "{}");
    machine.ok("source add codex");
    machine.ok("create codex");
    machine.sh("rm .codex/*");

    machine
        .ok("restore codex --dry-run")
        .prints("AGENTS.md\n")
        .prints("config.toml  [credentials, runs]")
        .prints("hooks.json  [runs]");

    let (pi, codex) = (machine.json("profile show pi"), machine.json("profile show codex"));
    for field in ["credentials", "runs"] {
        assert!(
            pi[field].as_array().unwrap().is_empty()
                && codex[field].as_array().unwrap().contains(&"config.toml".into())
        );
    }
}

#[test]
fn the_name_of_a_new_profile_with_a_directory_still_means_a_plain_directory() {
    let machine = Machine::new();
    machine.write("code/goose/logs/kept", "");
    machine.write(".local/share/opencode/auth.json", "");
    assert!(machine.json("source add goose code/goose")["profile"].is_null());
    assert_eq!(machine.json("create goose")["files"], 1);
    assert_eq!(machine.json("source add opencode")["profile"], "opencode");
}

#[test]
#[ignore = "needs the servers"]
fn a_plain_remote_takes_what_is_presumed_secret_only_if_it_has_that_history() {
    let place = Place::s3();
    let mut machine = Machine::new();
    machine.reach(&place);
    machine.write(".codex/AGENTS.md", "Be brief.");
    machine.write(".claude/projects/a.jsonl", "{}");
    machine.ok("source add --detect");
    machine.ok(&format!("remote add plain {} --create --plain", place.address));
    machine.ok("create codex claude-code");
    machine.ok("push plain codex");
    machine.run("push plain claude-code").exits(1).tells("projects/a.jsonl").tells("is secret");

    machine.write(".codex/sessions/a.jsonl", "{}");
    machine.ok("backup-all codex").tells("may hold secrets");
    machine.ok("create codex --store plain --host other --exclude sessions");

    machine.write(".codex/config.toml", "key = 'sk-1'");
    machine.run("backup-all codex").exits(1).tells("config.toml").tells("is secret");
    machine.run("create codex --store plain").exits(1).tells("config.toml is secret");
    assert_eq!(machine.versions("codex --store plain"), [1, 2]);
}

#[test]
#[ignore = "needs the servers"]
fn a_credential_in_a_root_that_a_profile_adds_does_not_stop_the_backups_to_a_plain_remote() {
    let place = Place::s3();
    let mut machine = Machine::new();
    machine.reach(&place);
    machine.write(".claude/CLAUDE.md", "Be brief.");
    machine.ok("source add claude-code");
    machine.ok(&format!("remote add plain {} --create --plain", place.address));
    machine.ok("backup-all");
    machine.write(".claude.json", "{}");

    machine.ok("backup-all").tells(".claude.json is secret").tells("is left out");
    assert_eq!(machine.json("list --store plain")[1]["files"], 1);

    machine.ok("remote remove plain");
    machine.ok("backup-all");
    machine.ok(&format!("cat claude-code --path {:?}", machine.path(".claude.json")));
}
