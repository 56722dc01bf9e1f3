//! Manifests as people write them, right and wrong.

use std::time::Duration;

use super::*;
use crate::manifest::{GuardTest, MAX_TEXT, Verb};
use crate::{Error, ErrorKind};

fn mistake(bytes: impl AsRef<[u8]>) -> Error {
    Manifest::parse(bytes.as_ref(), Path::new("m.toml")).unwrap_err()
}

#[test]
fn a_mistake_is_reported_at_its_line_and_column() {
    for (text, start) in [
        ("\nkeep = ['a', 'b[']", "2:14: `b[` is not a valid pattern"),
        ("\u{feff}keep = ['é', '../b']", "1:14: `../b` is not a valid pattern"),
        ("\r\n\r\nsecret = ['/etc']", "3:11: `/etc` is not a valid pattern"),
        ("keep = 'a'", "1:8: invalid type"),
        ("keep = ['']", "1:9: `` is not a valid pattern"),
        ("required = ['*.md']", "1:13: `*.md` is a pattern"),
        ("needs = { a = 'b*' }", "1:15: `b*` is a pattern"),
        ("together = [['a', 'b?']]", "1:19: `b?` is a pattern"),
        ("elsewhere = [{ file = '*', key = 'k' }]", "1:23: `*` is a pattern"),
        ("\n[keys.'*.json']", "2:7: `*.json` is a pattern"),
        ("root = 'here'", "1:8: the root `here`"),
        ("[keys.s]\naccept.a = { max_len = 3 }", "2:12: `max_len` needs"),
        ("[keys.s]\naccept.'a..b' = {}", "2:8: `a..b` is not a valid key"),
        ("\n[keys.s]\naccept.a = {}\naccept.'a.b' = {}", "2:1: `a.b` lies inside `a`"),
        ("[[guard]]\nexists = 'a'\n[[guard]]\nexists = 'a'\nlocked = 'b'", "3:1: a guard takes exactly one"),
        ("[[guard]]\nfile = 'a'\nkey = 'k'", "1:1: a guard needs"),
        ("[[guard]]\nlocked = '../a'", "1:1: the guard's path"),
        ("[[guard]]\ncommand = ['x']\ntimeout = -1", "1:1: -1 is not a valid `timeout`"),
        ("extends = 'pi'\n[base]", "2:1: a manifest cannot have both"),
        ("\"\\u001b\" = 1", "1:1: unknown field `\\u{1b}`"),
    ] {
        let error = mistake(text);
        assert!(error.to_string().starts_with(&format!("m.toml:{start}")), "{text}: {error}");
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
    assert_eq!(mistake(b"\n# caf\xe9").to_string(), "m.toml:2:6: this is not UTF-8 text");
}

#[test]
fn a_misspelling_gets_the_nearest_word() {
    for (text, position, word) in [
        ("\nrequried = []", "2:1", "required"),
        ("links = 'refuze'", "1:9", "refuse"),
        ("extends = 'hermez'", "1:11", "hermes"),
        ("[[guard]]\nexist = 'a'", "2:1", "exists"),
        ("[keys.s]\naccept.a = { type = 'bool' }", "2:21", "boolean"),
    ] {
        let error = mistake(text);
        assert!(error.to_string().starts_with(&format!("m.toml:{position}: unknown")), "{error}");
        assert_eq!(error.hint(), Some(&*format!("did you mean `{word}`?")));
    }
}

#[test]
fn a_manifest_past_a_limit_is_refused() {
    let deep = format!("keep = {}{}", "[".repeat(129), "]".repeat(129));
    for text in [deep, format!("{}a = 1", "a.".repeat(129)), " ".repeat(MAX_TEXT as usize + 1)] {
        assert_eq!(mistake(text).kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_manifest_saved_on_windows_means_the_same() {
    let clean = "advice = '''\none\ntwo'''\nkeep = ['a']\n";
    assert_eq!(manifest(&format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"))), manifest(clean));
}

#[test]
fn extending_inherits_all_that_is_not_replaced() {
    let moved = manifest("extends = 'netclaw'\nroot = '/srv/n'\n[[guard]]\ncommand = ['true']\ntimeout = '2m'");
    assert_eq!((moved.rules.profile.as_deref(), moved.root_env), (Some("netclaw"), Vec::new()));
    let command = GuardTest::Command { argv: vec!["true".to_owned()], timeout: Duration::from_secs(120) };
    assert_eq!((&moved.guards[1].test, &*moved.guards[1].on), (&command, &[Verb::Create, Verb::Restore][..]));

    let wider = manifest("extends = 'pi'\n[keys.'settings.json']\naccept.mine = {}");
    assert_eq!((wider.rules.profile.as_deref(), wider.root.as_deref()), (None, Some("~/.pi/agent")));
    let compiled = wider.rules.compile().unwrap();
    let super::Class::Keys(keys) = compiled.classify(&path("settings.json"), false) else { panic!("no keys") };
    assert_eq!((keys.accept.len(), &keys.lock_dir), (12, &Some(path("settings.json.lock"))));
}

#[test]
fn the_manual_s_manifests_are_valid() {
    let examples = Vec::from_iter(include_str!("../../../docs/manifests.md").split("```toml\n").skip(1));
    assert!(!examples.is_empty());
    for example in examples {
        compiled(example.split("```").next().unwrap());
    }
}
