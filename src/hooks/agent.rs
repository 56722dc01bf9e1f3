//! What is known of each agent's hooks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::config::Context;
use crate::format::store::Trigger;
use crate::manifest::parse_toml;

const AGENTS: [(&str, &str); 6] = [
    ("claude-code", include_str!("agents/claude-code.toml")),
    ("codex", include_str!("agents/codex.toml")),
    ("gemini-cli", include_str!("agents/gemini-cli.toml")),
    ("openclaw", include_str!("agents/openclaw.toml")),
    ("opencode", include_str!("agents/opencode.toml")),
    ("pi", include_str!("agents/pi.toml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Agent {
    #[serde(skip)]
    pub name: &'static str,
    /// Its command, which is another name for it.
    program: String,
    /// The places for its directory. The first that has no unset variable counts.
    directory: Vec<String>,
    /// The variable in which it tells a hook where it was started.
    pub project_variable: Option<String>,
    /// What its events ask for, by their names.
    pub events: BTreeMap<String, Trigger>,
    /// The tools that need no checkpoint. Any other may write, those of extensions too.
    pub read_only_tools: Vec<String>,
    /// What the user has to do before the hook runs.
    pub advice: Option<String>,
    pub install: Method,
}

/// How the hook gets into the agent. Paths start at its directory.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum Method {
    /// As a command for each event under `hooks` in a JSON file, with a timeout in the agent's own unit.
    Settings { settings: PathBuf, timeout: u32 },
    /// As a TypeScript module, with any other files that the agent needs beside it.
    Module {
        module: PathBuf,
        source: String,
        #[serde(default)]
        beside: BTreeMap<String, String>,
    },
}

impl Agent {
    pub fn all() -> Result<Vec<Self>> {
        let load =
            |(name, text): (&'static str, &str)| Ok(Self { name, ..parse_toml(text.as_bytes(), Path::new(name))? });
        AGENTS.into_iter().map(load).collect()
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all()?.into_iter().find(|agent| agent.name == name || agent.program == name).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("there is no hook for an agent named \"{}\"", escape(name)))
                .with_hint(format!("there are hooks for {}", AGENTS.map(|(name, _)| name).join(", ")))
        })
    }

    pub fn directory(&self, context: &Context) -> PathBuf {
        for place in &self.directory {
            let Some(variable) = place.strip_prefix('$') else { return context.places.resolve(place) };
            let (name, rest) = variable.split_once('/').unwrap_or((variable, ""));
            if let Some(value) = context.variables.get(name).map(Path::new) {
                let value = if value.starts_with("~") { Ok(value.to_owned()) } else { std::path::absolute(value) };
                return context.places.resolve(value.unwrap_or_default().join(rest));
            }
        }
        context.places.home.clone()
    }

    /// The file that has the hook.
    pub fn file(&self, context: &Context) -> PathBuf {
        let (Method::Settings { settings: file, .. } | Method::Module { module: file, .. }) = &self.install;
        self.directory(context).join(file)
    }

    pub fn is_installed(&self, context: &Context) -> bool {
        let path = context.variables.get("PATH").unwrap_or_default();
        self.directory(context).is_dir() || std::env::split_paths(path).any(|dir| dir.join(&self.program).is_file())
    }
}
