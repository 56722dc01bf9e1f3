//! The text of the built-in profiles. They are ordinary manifests that are compiled in, so no agent's name appears in
//! the engine's logic. The first line of each is a comment that describes it.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::{escape, nearest};

macro_rules! profiles {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("profiles/", $name, ".toml")))),*] };
}

/// Each profile's name and text.
const PROFILES: [(&str, &str); 13] = profiles![
    "pi",
    "pi-full",
    "netclaw",
    "openclaw",
    "openclaw-workspace",
    "hermes",
    "claude-code",
    "codex",
    "opencode",
    "gemini-cli",
    "copilot-cli",
    "qwen-code",
    "goose"
];

/// How many of them release 0.1 had.
const IN_FIRST_RELEASE: usize = 8;

/// Of two profiles with the same usual root, the one to prefer comes first.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    PROFILES.into_iter().map(|(name, _)| name)
}

/// Whether a directory gets this profile merely by having its name or by being its usual root. That holds only for the
/// profiles of release 0.1: with any other, what was a plain directory there would lose paths to a profile's rules.
pub(crate) fn is_implied_for_directories(name: &str) -> bool {
    names().take(IN_FIRST_RELEASE).any(|known| known == name)
}

pub(crate) fn text(name: &str) -> Result<&'static str> {
    for (known, text) in PROFILES {
        if known == name {
            return Ok(text);
        }
    }
    let error = Error::new(ErrorKind::NotFound, format!("there is no profile named `{}`", escape(name)));
    Err(match nearest(name, names()) {
        Some(known) => error.with_hint(format!("did you mean `{known}`?")),
        None => error.with_remedy(Remedy::ListProfiles),
    })
}

/// One line about the profile; empty if there is none of that name.
pub(crate) fn about(name: &str) -> &'static str {
    let first_line = text(name).unwrap_or_default().lines().next().unwrap_or_default();
    first_line.strip_prefix("# ").unwrap_or_default()
}
