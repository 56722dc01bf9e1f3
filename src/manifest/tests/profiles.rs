//! Each profile against paths of every class that it has.

use super::*;
use crate::ErrorKind;
use crate::manifest::{GuardTest, Verb, profile};

fn built_in(name: &str) -> CompiledRules {
    profile::load(name).unwrap().rules.compile().unwrap()
}

#[test]
fn every_profile_has_a_root_and_a_description() {
    for name in profile::names() {
        let manifest = profile::load(name).unwrap();
        assert_eq!(manifest.rules.profile.as_deref(), Some(name));
        assert!(manifest.root.is_some() && !profile::about(name).is_empty(), "{name}");
        // Rules have room for one base, so a profile that others extend cannot use it.
        assert_eq!(manifest.rules.base, Default::default());
    }
    let error = profile::load("netclow").unwrap_err();
    assert_eq!((error.kind(), error.hint()), (ErrorKind::NotFound, Some("did you mean `netclaw`?")));
}

#[test]
fn pi_keeps_no_credential_trust_or_code() {
    assert_classes(
        &built_in("pi"),
        &[
            ("secret", "sessions/ sessions/p/1.jsonl sessions/auth.json"),
            ("keep", "prompts/a.md themes/t.json prompts/x.log"),
            ("keys", "settings.json"),
            ("credential", "auth.json mcp-auth.json oauth.json"),
            ("trust", "trust.json"),
            ("rebuilt", "tools/x bin/fd models-store.json npm/x git/x"),
            ("yours, but kept only by pi-full", "models.json extensions/e.ts"),
            ("transient", "tmp/x pi-debug.log crashes.json settings.json.lock/ auth.json.lock/"),
            ("undeclared", "AGENTS.md skills/s/SKILL.md keybindings.json settings.json.bak"),
        ],
    );
}

#[test]
fn pi_full_keeps_what_the_user_wrote() {
    assert_classes(
        &built_in("pi-full"),
        &[
            ("secret", "sessions/1.jsonl models.json"),
            ("keep", "settings.json AGENTS.md skills/s extensions/e.ts keybindings.json"),
            ("credential", "auth.json mcp-auth.json oauth.json"),
            ("trust", "trust.json"),
            ("rebuilt", "tools/ bin/ npm/ git/ models-store.json"),
            ("transient", "tmp/ a.log crashes.json settings.json.lock/"),
        ],
    );
}

#[test]
fn netclaw_keeps_its_keys_with_its_secrets() {
    let compiled = built_in("netclaw");
    assert_classes(
        &compiled,
        &[
            (
                "keep",
                "config/netclaw.json identity/SOUL.md skills/s netclaw.db sessions/s/logs/l workspaces/w/bin/x new",
            ),
            ("host_only", "client/config.json config/daemon.env"),
            ("secret", "config/secrets.json config/devices.json keys/k.xml"),
            ("rebuilt", "identity/tooling/shadow/x skills/.system/ skills/.server-feeds/ agents/.server-feeds/"),
            ("rebuilt", "models/m .bundle/"),
            ("installed", "bin/netclaw env"),
            ("transient", "logs/ cache/ jobs/ runtime/ projects/ environment/ netclaw.pid netclaw.lock config/a.lock"),
        ],
    );
    assert_eq!(compiled.companions(&path("config/secrets.json")), [path("keys")]);
    assert_eq!(compiled.missing(&|it| *it == path("config/secrets.json"))[0].0, path("keys"));
    let moved = &compiled.elsewhere()[0];
    assert_eq!((&moved.file, &*moved.key), (&path("config/netclaw.json"), "Workspaces.Directory"));
}

#[test]
fn a_running_daemon_blocks_only_a_restore() {
    for (name, lock) in [("netclaw", "netclaw.lock"), ("hermes", "gateway.lock")] {
        let guards =
            Vec::from_iter(profile::load(name).unwrap().guards.into_iter().map(|guard| (guard.on, guard.test)));
        assert_eq!(guards, [(vec![Verb::Restore], GuardTest::Locked(lock.to_owned()))]);
    }
}

#[test]
fn an_openclaw_workspace_is_six_to_eight_items() {
    let compiled = built_in("openclaw-workspace");
    assert_classes(
        &compiled,
        &[
            ("keep", "SOUL.md USER.md IDENTITY.md AGENTS.md TOOLS.md HEARTBEAT.md"),
            ("optional", "MEMORY.md memory memory/ memory/today.md"),
            ("managed", "POLICY.md"),
            ("undeclared", "notes.md .git/"),
        ],
    );
    assert_eq!((compiled.missing(&|_| false).len(), compiled.items().len()), (6, 8));
    assert!(compiled.rules().refuses_links() && !built_in("openclaw").rules().refuses_links());
}

#[test]
fn openclaw_marks_all_that_holds_auth_as_secret() {
    let compiled = built_in("openclaw");
    assert_classes(
        &compiled,
        &[
            ("keep", "workspace/SOUL.md cron/jobs.json extensions/e/index.js workspace/node_modules/x"),
            ("secret", "openclaw.json openclaw.json.last-good state/openclaw.sqlite state/openclaw.sqlite-wal .env"),
            ("secret", "agents/m/agent/openclaw-agent.sqlite agents/m/agent/auth-profiles.json secrets.json"),
            ("secret", "credentials/c identity/d devices/p"),
            ("rebuilt", "dev/ git/ npm/ npm-runtime/ tools/ plugin-skills/ sandbox/skills-workspaces/"),
            ("rebuilt", "extensions/node_modules/ extensions/a/b/node_modules/x"),
            ("managed", "workspace/POLICY.md"),
            ("transient", "tmp/ logs/ cron/runs/r delivery-queue/ session-delivery-queue/ a/b.sock gateway.pid"),
        ],
    );
    assert_eq!(compiled.companions(&path("openclaw.json")), [path("openclaw.json.last-good")]);
}

#[test]
fn hermes_treats_each_of_its_profiles_like_its_root() {
    let compiled = built_in("hermes");
    for (expected, paths) in [
        ("keep", "state.db memories/m cache/images/i cache/audio/ cache/citations/c skills/s/uv.lock"),
        ("secret", ".env auth.json config.yaml vault.key vault.json.enc pairing/p platforms/p"),
        ("rebuilt", "cache/ cache/x hermes-agent/ models/ runtimes/ node/ installs/ tools/ s/.venv/ s/__pycache__/"),
        ("transient", "backups/ state-snapshots/ checkpoints/ locks/ browser-profile-2/ gateway.lock gateway.pid"),
        ("transient", "gateway_state.json processes.json"),
    ] {
        let nested = format!("profiles/work/{}", paths.replace(' ', " profiles/work/"));
        assert_classes(&compiled, &[(expected, paths), (expected, &nested)]);
    }
    assert!(compiled.may_keep_beneath(&path("profiles/work/cache")) && !compiled.may_keep_beneath(&path("models")));
}

#[test]
fn claude_code_and_codex_keep_transcripts_but_no_sign_in() {
    assert_classes(
        &built_in("claude-code"),
        &[
            ("keep", "projects/p/s.jsonl settings.json CLAUDE.md"),
            ("credential", ".credentials.json backups/b"),
            ("rebuilt", "cache/ remote-settings.json policy-limits.json policy-limits.json.stamp"),
            ("transient", "sessions/ session-env/ shell-snapshots/ debug/ statsig/ logs/ image-cache/ ide/"),
        ],
    );
    assert_classes(
        &built_in("codex"),
        &[
            ("keep", "config.toml sessions/2026/r.jsonl state_5.sqlite"),
            ("credential", "auth.json .credentials.json"),
            ("rebuilt", "packages/p"),
            ("transient", "logs_2.sqlite logs_2.sqlite-wal log/l"),
        ],
    );
}
