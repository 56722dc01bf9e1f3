//! Targets for manifests, for merging accepted keys into a settings file, and for relocating the paths in one.

use std::path::Path;

use super::support::{PI, SEPARATOR, pieces};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::manifest::{Class, KeyRules, Manifest, Merge, Rules, paths_in_setting, profile, replace_in_json, unmerge};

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
    let Class::Keys(rules) = PI.classify(&RelPath::new(*b"settings.json")?, false) else { unreachable!("it has keys") };
    merge_under(rules, Path::new(""), input)
}

pub(super) fn json5_sample() -> Vec<u8> {
    let live = "{theme: 'a\\x41', shellPath: ['/x', +.5, 0x1F, Infinity], notices: {command: 'c',},}";
    [live.as_bytes(), b"{notices: {cacheMisses: true}}"].join(SEPARATOR)
}

pub(super) fn json5_merge(input: &[u8]) -> Result<()> {
    merge_into("settings.json5", input)
}

pub(super) fn toml_sample() -> Vec<u8> {
    let live = "# mine\r\ntheme = 'a'\r\nshellPath = ['/x']\r\n[notices]\r\ncommand = 'c'";
    [live.as_bytes(), b"notices.cacheMisses = true"].join(SEPARATOR)
}

pub(super) fn toml_merge(input: &[u8]) -> Result<()> {
    merge_into("settings.toml", input)
}

fn merge_into(file: &str, input: &[u8]) -> Result<()> {
    let text = format!("keys.'{file}'.accept = {{ theme = {{}}, 'notices.cacheMisses' = {{}} }}");
    let compiled = Manifest::parse(text.as_bytes(), Path::new(""))?.rules.compile()?;
    let Class::Keys(rules) = compiled.classify(&RelPath::new(file.as_bytes())?, false) else {
        unreachable!("it has keys")
    };
    merge_under(rules, Path::new(file), input)
}

fn merge_under(rules: &KeyRules, origin: &Path, input: &[u8]) -> Result<()> {
    let pieces = pieces(input);
    let live = pieces[0];
    let saved = pieces.get(1).copied().unwrap_or_default();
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

pub(super) fn relocation_sample() -> Vec<u8> {
    br#"{"payload": {"cwd": "/a", "runtime_workspace_roots": ["/a", "/b"], "text": "/a",
        "history_base": {"thread_id": "7", "end_byte_offset": 10}}}"#
        .to_vec()
}

/// The input is one line of a transcript. What is rewritten has to be as well formed as it was.
pub(super) fn relocation(input: &[u8]) -> Result<()> {
    let rule = &profile::load("codex")?.relocate.json[0];
    let new_path = |old: &str| Some(format!("{old}\"\n"));
    let replaced = replace_in_json(input, rule, &new_path, &mut |_, offset| Ok(offset / 2))?;
    paths_in_setting(input, "payload.cwd", Path::new(""))?;
    if let Some(replaced) = replaced {
        let text = |bytes| paths_in_setting(bytes, "payload.text", Path::new("")).expect("it is well formed");
        assert_eq!(text(&replaced), text(input));
    }
    Ok(())
}
