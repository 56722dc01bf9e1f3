//! The built-in profiles: ordinary manifests, compiled in. The first line of each describes it.

use std::path::Path;

use super::document::Manifest;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::{escape, nearest};

macro_rules! profiles {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("profiles/", $name, ".toml")))),*] };
}

const PROFILES: [(&str, &str); 8] =
    profiles!["pi", "pi-full", "netclaw", "openclaw", "openclaw-workspace", "hermes", "claude-code", "codex"];

/// Of two profiles with the same usual root, the one to prefer comes first.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    PROFILES.into_iter().map(|(name, _)| name)
}

pub(crate) fn text(name: &str) -> Result<&'static str> {
    PROFILES.into_iter().find(|(known, _)| *known == name).map(|(_, text)| text).ok_or_else(|| {
        let error = Error::new(ErrorKind::NotFound, format!("there is no profile named `{}`", escape(name)));
        match nearest(name, names()) {
            Some(known) => error.with_hint(format!("did you mean `{known}`?")),
            None => error.with_remedy(Remedy::ListProfiles),
        }
    })
}

pub(crate) fn load(name: &str) -> Result<Manifest> {
    let mut manifest = Manifest::parse(text(name)?.as_bytes(), Path::new(name))?;
    manifest.rules.profile = Some(name.to_owned());
    Ok(manifest)
}

/// One line about the profile; empty if there is none of that name.
pub(crate) fn about(name: &str) -> &'static str {
    text(name).ok().and_then(|text| text.lines().next()?.strip_prefix("# ")).unwrap_or_default()
}
