//! Agents' homes as they look after some use, with a path of every class in each.

use std::path::Path;

use super::writer::{Journal, ledger};
use super::{Image, Machine, image};

/// It is in every file, and every setting, that no snapshot may hold.
pub const PLANTED: &str = "PLANTED";

/// Where an agent lives in the machine's home, and the files that its profile takes and leaves.
pub struct Home {
    pub root: &'static str,
    pub kept: &'static [&'static str],
    pub left: &'static [&'static str],
}

impl Home {
    /// Writes each file, with content that names it.
    pub fn build(self, machine: &Machine) -> Self {
        for (paths, mark) in [(self.kept, "state"), (self.left, PLANTED)] {
            for path in paths {
                machine.write(self.at(path), format!("{{\"{mark}\": \"{path}\"}}\n"));
            }
        }
        self
    }

    /// A path of the root, from the machine's home.
    pub fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    pub fn image(&self, machine: &Machine) -> Image {
        image(machine.path(self.root))
    }

    /// Puts a real database, with 20 entries, in the place of one of the files.
    pub fn database(self, machine: &Machine, path: &str) -> Self {
        machine.write(self.at(path), "");
        ledger(machine.path(self.at(path)), Journal::Wal, 20);
        self
    }
}

/// The paths of all but the directories beneath `root`, sorted.
pub fn files_in(root: impl AsRef<Path>) -> Vec<String> {
    let is_file = |path: &std::path::PathBuf| !root.as_ref().join(path).symlink_metadata().unwrap().is_dir();
    let mut files: Vec<_> = image(&root).into_keys().filter(is_file).map(|path| path.display().to_string()).collect();
    files.sort();
    files
}

pub const PI_SETTINGS: &str = r#"{
  "theme": "dark",
  "defaultProvider": "PLANTED-provider",
  "defaultModel": "PLANTED-model",
  "defaultThinkingLevel": "high",
  "defaultProjectTrust": "PLANTED-always",
  "shellPath": "/PLANTED/sh",
  "httpProxy": "PLANTED-proxy",
  "packages": ["npm:PLANTED-package"],
  "extensions": ["./PLANTED.ts"],
  "quietStartup": "header",
  "notices": { "cacheMisses": true, "command": "PLANTED-notifier" }
}
"#;

/// For the `pi` profile.
pub fn pi(machine: &Machine) -> Home {
    #[rustfmt::skip]
    let home = Home {
        root: ".pi/agent",
        kept: &[
            "prompts/review.md", "sessions/--work--/first.jsonl", "sessions/--work--/second.jsonl", "settings.json",
            "themes/dusk.json",
        ],
        left: &[
            "auth.json", "mcp-auth.json", "oauth.json", "trust.json", "tools/rg", "bin/fd", "models.json",
            "models-store.json", "npm/node_modules/left-pad/index.js", "git/tools/HEAD", "extensions/deploy.ts",
            "tmp/paste.txt", "pi-debug.log", "crashes.json", "auth.json.lock",
            "AGENTS.md", "keybindings.json", "skills/release/SKILL.md",
        ],
    }
    .build(machine);
    machine.write(home.at("settings.json"), PI_SETTINGS);
    machine.chmod(home.at("auth.json"), 0o600);
    home
}

/// For the `openclaw-workspace` profile: all eight items, and the managed policy.
pub fn openclaw_workspace(machine: &Machine) -> Home {
    #[rustfmt::skip]
    let home = Home {
        root: ".openclaw/workspace",
        kept: &[
            "AGENTS.md", "HEARTBEAT.md", "IDENTITY.md", "MEMORY.md", "SOUL.md", "TOOLS.md", "USER.md",
            "memory/2026-03-19.md", "memory/2026-03-20.md",
        ],
        left: &["POLICY.md", "scratch/draft.md"],
    };
    home.build(machine)
}

/// For the `netclaw` profile, with the daemon stopped. `netclaw.db` is a ledger of [`super::writer`].
pub fn netclaw(machine: &Machine) -> Home {
    #[rustfmt::skip]
    let home = Home {
        root: ".netclaw",
        kept: &[
            "agents/researcher.md", "client/config.json", "config/daemon.env", "config/devices.json",
            "config/netclaw.json", "config/secrets.json", "identity/SOUL.md", "identity/tooling/notes.md",
            "keys/key-1.xml", "netclaw.db", "notes-of-my-own.txt", "schedules/digest.json",
            "sessions/s1/logs/session.log", "sessions/s1/media/chart.svg", "skills/triage/SKILL.md",
            "workspaces/site/bin/build", "workspaces/site/logs/build.log", "workspaces/site/models/user.cs",
        ],
        left: &[
            "identity/tooling/shadow/index.md", "skills/.system/memory/SKILL.md", "skills/.server-feeds/feed.json",
            "agents/.server-feeds/feed.json", "models/embedding.onnx", ".bundle/native.so", "bin/netclaw", "env",
            "logs/daemon.log", "cache/search.json", "jobs/1.json", "runtime/state.json", "projects/index.json",
            "environment/probe.json", "netclaw.pid", "netclaw.lock", "config/secrets.json.lock",
        ],
    }
    .build(machine);
    machine.chmod(home.at("config/secrets.json"), 0o600);
    home.database(machine, "netclaw.db")
}
