//! Targets for manifests, and for merging accepted keys into a settings file.

use std::path::Path;

use super::support::{PI, SEPARATOR, pieces};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::manifest::{Class, Manifest, Merge, Rules, paths_in_setting, unmerge};

/// How many of a manifest's own paths it is asked about, so that one input cannot take long.
const MAX_PATHS: usize = 20;

/// Keys that the profile does not accept, and that a merge must therefore leave as they are.
const UNACCEPTED_KEYS: [&str; 2] = ["shellPath", "notices.command"];

pub(super) fn manifest_sample() -> Vec<u8> {
    include_bytes!("../../manifest/profiles/pi.toml").to_vec()
}

pub(super) fn manifest(input: &[u8]) -> Result<()> {
    let rules = Manifest::parse(input, Path::new("manifest.toml"))?.rules;
    let compiled = rules.compile()?;
    for path in compiled.named_paths().chain(compiled.items()).take(MAX_PATHS) {
        let _ = compiled.explain(&path, true);
        let _ = compiled.companions(&path);
        let _ = compiled.may_keep_beneath(&path);
    }
    assert_eq!(Rules::from_json(&rules.to_json()).expect("stored rules can be read"), rules);
    Manifest::parse(rules.to_manifest_text().as_bytes(), Path::new("")).expect("a written manifest can be read");
    Ok(())
}

pub(super) fn settings_sample() -> Vec<u8> {
    let live = "\u{feff}{ // mine\r\n \"theme\": \"a\\u00e9\", /* b */ \"shellPath\": [1, null], \"notices\": {},\r\n}";
    [live.as_bytes(), br#"{"quietStartup": "header", "shellPath": "x", "notices": {"cacheMisses": true}}"#]
        .join(SEPARATOR)
}

/// The first piece is a live settings file, and the second the one that was saved.
pub(super) fn key_merge(input: &[u8]) -> Result<()> {
    let pieces = pieces(input);
    let live = pieces[0];
    let saved = pieces.get(1).copied().unwrap_or(b"{}");
    let origin = Path::new("");
    let Class::Keys(rules) = PI.classify(&RelPath::new(*b"settings.json")?, false) else { unreachable!("it has keys") };

    let stored = rules.extract(saved, origin)?;
    let (merged, edits) = Merge::new(Some(live), &stored, Some(rules), Some(rules), origin)?.bytes_and_edits()?;
    let again = Merge::new(Some(&merged), &stored, Some(rules), Some(rules), origin).expect("it merged before");
    assert!(again.is_empty() && again.bytes()? == merged);
    for key in UNACCEPTED_KEYS {
        let after = paths_in_setting(&merged, key, origin).ok();
        if let Ok(before) = paths_in_setting(live, key, origin) {
            assert_eq!(after, Some(before));
        }
    }
    let _ = unmerge(&merged, &edits, live.to_vec(), &rules.without_constraints());
    Ok(())
}
