//! Each built-in profile, on a home that has every class of path.

use std::fs;

use serde_json::{Value, json};

use crate::support::homes::{self, Home, PLANTED, files_in};
use crate::support::writer::{Journal, Writer, audit};
use crate::support::{Machine, image};

/// Snapshots a home, which has to restore as its kept files and to name all the others. Returns the report.
#[track_caller]
fn saves_what_it_should(machine: &Machine, profile: &str, home: &Home, secret: &[&str]) -> Value {
    machine.ok(&format!("source add {profile}"));
    let report = machine.json(&format!("snapshot create {profile}"));
    machine.ok(&format!("snapshot restore {profile} --to out"));

    let mut kept = home.kept.to_vec();
    kept.sort();
    assert_eq!(files_in(machine.path("out")), kept);
    for path in kept {
        let restored = fs::read(machine.path("out").join(path)).unwrap();
        assert!(!String::from_utf8_lossy(&restored).contains(PLANTED), "{path}");
        assert!(
            (profile, path) == ("pi", "settings.json") || restored == fs::read(machine.path(home.at(path))).unwrap()
        );
    }
    let named = report["left_out"].as_array().unwrap();
    for path in home.left.iter().map(std::path::Path::new) {
        assert!(named.iter().any(|one| path.starts_with(one["path"].as_str().unwrap())), "{path:?} is not named");
    }
    for path in secret {
        machine.ok(&format!("source explain {profile} {path}")).prints("kept, secret");
    }
    report
}

#[test]
fn pi_keeps_sessions_prompts_themes_and_accepted_keys() {
    let machine = Machine::ordinary();
    let home = homes::pi(&machine);
    machine.chmod(home.at("prompts/review.md"), 0o444);
    machine.chmod(home.at("prompts"), 0o555);
    saves_what_it_should(&machine, "pi", &home, &["sessions/--work--/first.jsonl"]);

    let settings: Value = serde_json::from_str(&machine.read("out/settings.json")).unwrap();
    let accepted = json!({"theme": "dark", "defaultThinkingLevel": "high", "quietStartup": "header", "notices": {"cacheMisses": true}});
    assert_eq!(settings, accepted);
    let run = machine.ok("snapshot create pi").prints("credential: auth.json, mcp-auth.json, oauth.json");
    run.prints("trust: trust.json").prints("undeclared: AGENTS.md, keybindings.json, skills").prints("`pi-full`");
}

#[test]
fn pi_full_also_keeps_what_the_user_wrote() {
    let machine = Machine::new();
    #[rustfmt::skip]
    let home = Home {
        root: ".pi/agent",
        kept: &["AGENTS.md", "extensions/a.ts", "keybindings.json", "models.json", "sessions/a.jsonl", "settings.json", "skills/a.md"],
        left: &["auth.json", "oauth.json", "trust.json", "tools/rg", "bin/fd", "npm/a", "git/a", "models-store.json", "tmp/a", "a.log"],
    };
    saves_what_it_should(&machine, "pi-full", &home.build(&machine), &["sessions/a.jsonl"]);
}

#[test]
fn openclaw_keeps_its_state_directory_without_packages_queues_or_the_policy() {
    let machine = Machine::new();
    #[rustfmt::skip]
    let home = Home {
        root: ".openclaw",
        kept: &[
            "openclaw.json", "openclaw.json.last-good", "state/openclaw.sqlite", "agents/main/agent/auth-profiles.json",
            "agents/main/sessions/a.jsonl", "credentials/chat.json", ".env", "cron/jobs.json", "extensions/a/index.js",
            "workspace/SOUL.md", "workspace/site/node_modules/a.js", "workspace/logs/a",
        ],
        left: &[
            "npm/a", "tools/a", "extensions/a/node_modules/b.js", "sandbox/skills-workspaces/a", "workspace/POLICY.md",
            "logs/a", "cron/runs/a", "delivery-queue/a", "workspace/a.sock", "gateway.pid",
        ],
    };
    let home = home.build(&machine).database(&machine, "state/openclaw.sqlite");
    saves_what_it_should(&machine, "openclaw", &home, &["state/openclaw.sqlite", "credentials/chat.json", ".env"]);
}

#[test]
fn hermes_treats_each_of_its_profiles_like_its_root() {
    let machine = Machine::new();
    #[rustfmt::skip]
    let home = Home {
        root: ".hermes",
        kept: &[
            ".env", "config.yaml", "state.db", "memories/MEMORY.md", "cache/images/a.png", "skills/a/SKILL.md",
            "profiles/work/auth.json", "profiles/work/cache/audio/a.ogg", "profiles/work/SOUL.md",
        ],
        left: &[
            "cache/pip/a", "hermes-agent/a.py", "skills/a/.venv/a", "skills/a/__pycache__/a.pyc", "backups/a.zip",
            "browser-profile-1/a", "gateway.lock", "profiles/work/cache/pip/a", "profiles/work/gateway.pid",
        ],
    };
    let home = home.build(&machine).database(&machine, "state.db");
    saves_what_it_should(&machine, "hermes", &home, &[".env", "profiles/work/auth.json"]);
}

#[test]
fn claude_code_keeps_transcripts_and_warns_before_they_are_restored() {
    let machine = Machine::new();
    #[rustfmt::skip]
    let home = Home {
        root: ".claude",
        kept: &["CLAUDE.md", "settings.json", "projects/-work/a.jsonl", "plugins/cache/a.js", "skills/a/SKILL.md"],
        left: &[".credentials.json", "backups/a", "cache/a", "policy-limits.json.1", "sessions/1.json", "debug/a", "ide/1.lock"],
    };
    saves_what_it_should(&machine, "claude-code", &home.build(&machine), &["settings.json", "projects/-work/a.jsonl"]);
    machine.sh("rm -r .claude/projects");
    machine.ok("restore claude-code --dry-run").tells("cleanupPeriodDays");
    machine.ok("restore claude-code --yes").tells("cleanupPeriodDays");
}

#[test]
fn codex_keeps_its_state_database_and_not_its_log_database() {
    let machine = Machine::new();
    let home = Home {
        root: ".codex",
        kept: &["config.toml", "sessions/2026/08/04/rollout.jsonl", "state_5.sqlite"],
        left: &["auth.json", "packages/a", "logs_2.sqlite", "logs_2.sqlite-wal", "log/tui.log"],
    };
    saves_what_it_should(&machine, "codex", &home.build(&machine).database(&machine, "state_5.sqlite"), &[]);
}

#[test]
fn a_workspace_counts_its_six_to_eight_items() {
    let machine = Machine::new();
    let home = homes::openclaw_workspace(&machine);
    assert_eq!(saves_what_it_should(&machine, "openclaw-workspace", &home, &[])["items"].as_array().unwrap().len(), 8);
    for (gone, summary) in [("memory", "7 items, 7 files"), ("MEMORY.md", "6 items, 6 files")] {
        machine.sh(&format!("rm -r {}", home.at(gone)));
        machine.ok("snapshot create openclaw-workspace").prints(summary).prints("managed: POLICY.md");
    }
}

#[test]
fn a_workspace_that_is_not_whole_leaves_nothing_in_the_store() {
    for (harm, complaint) in [
        ("rm TOOLS.md", "TOOLS.md is missing"),
        ("rm SOUL.md; ln -s POLICY.md SOUL.md", "SOUL.md is a symbolic link"),
        ("rm -r memory; ln -s scratch memory", "memory is a symbolic link"),
        ("ln -s nowhere memory/old.md", "memory/old.md is a symbolic link"),
        ("mkfifo memory/pipe", "memory/pipe is a special file"),
        ("chmod 0 MEMORY.md", "MEMORY.md: Permission denied"),
        ("chmod 0 memory", "memory: Permission denied"),
        ("chmod 0 memory/2026-03-20.md", "2026-03-20.md: Permission denied"),
    ] {
        let machine = Machine::ordinary();
        let home = homes::openclaw_workspace(&machine);
        machine.ok("init");
        let before = files_in(machine.default_store());
        machine.sh(&format!("cd {}; {harm}", home.root));

        let run = machine.run("snapshot create openclaw-workspace --allow-partial").exits(1).tells(complaint);

        assert_eq!(run.stderr.contains("`openclaw` profile"), complaint.contains("missing"));
        assert_eq!(files_in(machine.default_store()), before, "{harm}");
    }
}

#[test]
fn netclaw_is_saved_with_its_daemon_up() {
    let machine = Machine::new();
    let home = homes::netclaw(&machine);
    saves_what_it_should(&machine, "netclaw", &home, &["config/secrets.json", "keys/key-1.xml"]);
    let lock = fs::File::open(machine.path(home.at("netclaw.lock"))).unwrap();
    lock.lock().unwrap();
    let mut daemon = Writer::start(machine.path(home.at("netclaw.db")), Journal::Wal);
    daemon.commit(30);
    daemon.keep_writing();

    machine.ok("snapshot create netclaw");

    machine.ok("snapshot restore netclaw --to live");
    assert_eq!(files_in(machine.path("live")), files_in(machine.path("out")));
    assert!(audit(machine.path("live/netclaw.db")) >= 50);
    machine.run("snapshot restore netclaw v1 --yes").exits(1).tells("The Netclaw daemon is running");
}

#[test]
fn netclaws_secrets_never_travel_without_their_keys() {
    let machine = Machine::ordinary();
    let home = homes::netclaw(&machine);
    machine.ok("snapshot create netclaw");
    machine.ok("snapshot restore netclaw --path config/secrets.json --to out");
    assert_eq!(files_in(machine.path("out")), ["config/secrets.json", "keys/key-1.xml"]);

    machine.run("snapshot create netclaw --exclude keys").exits(1).tells("config/secrets.json needs it");
    machine.chmod(home.at("keys/key-1.xml"), 0);
    machine.run("snapshot create netclaw --allow-partial").exits(1).tells("keys/key-1.xml");
    machine.sh("rm -rf .netclaw/keys");
    machine.run("snapshot create netclaw").exits(1).tells("keys is missing (config/secrets.json needs it)");
    assert_eq!(machine.versions("netclaw"), [1]);
}

#[test]
fn workspaces_that_netclaw_has_moved_away_are_a_gap_until_a_source_covers_them() {
    for moving in [
        r#"echo '{"Workspaces": {"Directory": "~/moved"}}' > config/netclaw.json"#,
        r#"echo '{"workspaces:directory": "../moved"} // by hand' > config/netclaw.json"#,
        "rm -r workspaces; ln -s ../moved workspaces",
    ] {
        let machine = Machine::new();
        homes::netclaw(&machine);
        machine.write("moved/plan.md", "text");
        machine.sh(&format!("cd .netclaw; {moving}"));
        let add = format!("source edit netclaw --add-root {}", machine.path("moved").display());

        machine.run("snapshot create netclaw --dry-run").exits(3).tells(&add);
        machine.run("snapshot create netclaw").exits(3).tells(&add);
        machine.ok("source add moved moved");
        machine.ok("snapshot create netclaw");

        machine.ok("snapshot restore netclaw --to out");
        assert!(image(machine.path("out")).keys().all(|path| !path.ends_with("plan.md")));
    }
}

#[test]
fn a_netclaw_config_that_cannot_be_read_is_not_taken_to_move_nothing() {
    for (harm, told) in [
        ("echo '{' > netclaw.json", "Workspaces.Directory has moved state"),
        ("mv netclaw.json ~; ln -s ~/netclaw.json .", "the link config/netclaw.json points to"),
    ] {
        let machine = Machine::new();
        homes::netclaw(&machine);
        machine.sh(&format!("cd .netclaw/config; {harm}"));
        machine.run("snapshot create netclaw").exits(3).tells(told);
    }
}
