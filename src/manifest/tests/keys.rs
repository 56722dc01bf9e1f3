//! Accepted keys, out of settings files and back into them.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::manifest::settings::json::SettingsFile;
use crate::manifest::{Accepted, KeyChange, KeyRules, Merge, json_key, paths_in_setting, unmerge};
use crate::{ErrorKind, Result};

fn origin() -> &'static Path {
    Path::new("s.json")
}

fn key_rules(text: &str) -> KeyRules {
    let rules = super::manifest(text).rules;
    rules.paths.keys.into_values().next().unwrap()
}

fn pi() -> KeyRules {
    key_rules("extends = 'pi'")
}

fn stored(json: &str) -> Accepted {
    Accepted { text: json.into(), rejected: Vec::new() }
}

#[derive(Debug, PartialEq)]
struct Merged {
    bytes: Vec<u8>,
    changes: Vec<KeyChange>,
}

fn merge_keys(
    live: Option<&[u8]>,
    stored: &Accepted,
    made_under: Option<&KeyRules>,
    target: Option<&KeyRules>,
    origin: &Path,
) -> Result<Merged> {
    let merge = Merge::new(live, stored, made_under, target, origin)?;
    Ok(Merged { bytes: merge.bytes()?, changes: merge.changes() })
}

fn merge(live: &str, json: &str) -> Result<Merged> {
    merge_keys(Some(live.as_bytes()), &stored(json), None, Some(&pi()), origin())
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn value(text: &str, key: &str) -> Option<String> {
    let names = Vec::from_iter(key.split('.'));
    let settings = SettingsFile::parse(text.as_bytes(), origin(), [names.clone()]).unwrap();
    settings.get(&names).unwrap().map(|value| settings.compact(value).into_owned())
}

#[test]
fn a_value_is_compacted_and_only_found_where_its_names_lead() {
    let text = r#"{"list": [{"a": 0}], "b": {"a": 1}, "a": [ 1, /* c */ {"x" : ",]",}, ], "ab": 2, "x": 1, "x": 2}"#;
    assert_eq!(value(text, "a").unwrap(), r#"[1,{"x":",]"}]"#);
    assert_eq!(value(text, "b.a").unwrap(), "1");
    assert_eq!(value(text, "list.a"), None);
}

#[test]
fn a_blank_file_has_no_settings_but_satisfies_no_guard() {
    assert!(paths_in_setting(b" \n", "a", origin()).unwrap().is_empty());
    assert_eq!(json_key(b" \n", "a", origin()).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn only_accepted_keys_with_valid_values_are_extracted() {
    let live = "\u{feff}{ // mine\r\n\"theme\": \"dark\", \"shellPath\": \"/x\", \"n\": 1e999, \"quietStartup\": \"loud\",\r\n\
                \"notices\": {\"cacheMisses\": true, \"token\": \"t\", \"cacheWarming\": 1,},}";
    let accepted = pi().extract(live.as_bytes(), origin()).unwrap();
    assert_eq!(
        text(&accepted.text),
        "{\n  \"notices\": {\n    \"cacheMisses\": true\n  },\n  \"theme\": \"dark\"\n}\n"
    );
    assert_eq!(accepted.rejected, ["notices.cacheWarming", "quietStartup"]);
}

#[test]
fn constraints_admit_exactly_their_values() {
    for (constraint, good, bad) in [
        ("type = 'string', max_len = 2", r#""é\n""#, r#""abc""#),
        ("type = 'string', max_len = 2", r#""😀\ud83d\ude00""#, r#""😀😀\u00e9""#),
        ("type = 'integer'", "123456789012345678901234567890", "1.5"),
        ("type = 'number'", "1e999", r#""1""#),
        ("type = 'boolean'", "false", "null"),
        ("type = 'array', max_len = 1", "[[1,2]]", "[1,2]"),
        ("type = 'object'", r#"{"a":1}"#, "[]"),
        ("one_of = [1, 'a']", "1.0", "true"),
    ] {
        let rules = key_rules(&format!("keys.s.accept.k = {{ {constraint} }}"));
        let extract = |value| rules.extract(format!("{{\"k\": {value}}}").as_bytes(), origin()).unwrap();
        assert_eq!(extract(good), stored(&format!("{{\n  \"k\": {good}\n}}\n")));
        assert_eq!(extract(bad), Accepted { text: "{}\n".into(), rejected: vec!["k".to_owned()] });
    }
}

#[test]
fn malformed_settings_are_refused_with_a_position() {
    for (live, position) in [
        ("// only this", "1:1"),
        ("[]", "1:1"),
        ("{\n\"theme\": \"da", "2:10"),
        ("{theme: 1}", "1:2"),
        ("{'a': 1}", "1:2"),
        ("{\"a\": 1 \"b\": 2}", "1:8"),
        ("{\"a\": 0x1}", "1:7"),
        ("{\"a\": NaN}", "1:7"),
        ("{\"a\": \"x\ny\"}", "1:9"),
        ("{\u{a0}}", "1:2"),
        ("{,}", "1:2"),
        ("{} {}", "1:4"),
        ("{\"a\": [1 2]}", "1:9"),
        ("{\"a\": [1,,]}", "1:10"),
        ("{\"a\": [1}", "1:9"),
        ("{\"a\" 1}", "1:6"),
        ("{\"a\": 1,", "1:9"),
        ("\0\0", "1:1"),
        ("{\"theme\": \"a\",\n \"th\\u0065me\": \"b\"}", "2:2"),
    ] {
        for error in [pi().extract(live.as_bytes(), origin()).unwrap_err(), merge(live, "{}").unwrap_err()] {
            assert!(error.to_string().starts_with(&format!("s.json:{position}: ")), "{live}: {error}");
            assert_eq!(error.kind(), ErrorKind::Invalid);
        }
    }
}

#[test]
fn settings_may_be_nested_128_deep_and_no_deeper() {
    let nested = |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert!(value(&nested(128), "a").is_some());
    for depth in [129, 1_000_000] {
        assert_eq!(pi().extract(nested(depth).as_bytes(), origin()).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_merge_changes_only_the_bytes_of_accepted_keys() {
    let live = "\u{feff}{\r\n\t// look\r\n\t\"theme\" : \"light\", // why\r\n\t\"quietStartup\": true,\r\n\t\"n\": 1.0E+999 // big\r\n}";
    let merged = merge(live, r#"{"theme": "dark", "n": 2, "notices": {"cacheMisses": false}}"#).unwrap();
    assert_eq!(
        text(&merged.bytes),
        "\u{feff}{\r\n\t// look\r\n\t\"theme\" : \"dark\", // why\r\n\t\"n\": 1.0E+999, // big\r\n\
         \t\"notices\": {\r\n\t\t\"cacheMisses\": false\r\n\t}\r\n}"
    );
    assert_eq!(merged.changes.len(), 3);
    assert_eq!(
        merged.changes[1],
        KeyChange { key: "quietStartup".to_owned(), old: Some("true".to_owned()), new: None }
    );
}

#[test]
fn removing_a_nested_key_keeps_its_siblings_and_comments() {
    for (live, left) in [
        (r#"{"notices": {"cacheMisses": true, "x": 1}}"#, r#"{"notices": {"x": 1}}"#),
        (r#"{"notices": {/* c */"cacheMisses": true}}"#, r#"{"notices": {/* c */}}"#),
        (r#"{"x": 1, "notices": {"cacheMisses": true}}"#, r#"{"x": 1}"#),
        ("{\"x\": 1, // c\n\"theme\": \"t\"}", "{\"x\": 1 // c\n}"),
    ] {
        assert_eq!(text(&merge(live, "{}").unwrap().bytes), left);
    }
}

#[test]
fn a_parent_that_is_not_an_object_is_never_overwritten() {
    assert!(merge(r#"{"notices": 1}"#, "{}").unwrap().changes.is_empty());
    let error = merge(r#"{"notices": 1}"#, r#"{"notices": {"cacheMisses": true}}"#).unwrap_err();
    assert_eq!(error.to_string(), "s.json:1:2: cannot set `notices.cacheMisses`, because `notices` is not an object");
}

#[test]
fn a_key_changes_only_if_both_sides_accept_it_and_its_value() {
    let wide = key_rules("[keys.s.accept]\ntheme = {}\nshellPath = {}\nquietStartup = {}\nsteeringMode = {}");
    let live =
        r#"{"theme": "a", "shellPath": "b", "quietStartup": true, "steeringMode": "all", "followUpMode": "all"}"#;
    let mut crafted = stored(r#"{"theme": "z", "shellPath": "z", "quietStartup": "z"}"#);
    crafted.rejected.push("steeringMode".to_owned());
    for (made_under, target) in [(&wide, &pi()), (&pi(), &wide)] {
        let merged = merge_keys(Some(live.as_bytes()), &crafted, Some(made_under), Some(target), origin()).unwrap();
        assert_eq!(text(&merged.bytes), live.replace("\"a\"", "\"z\""));
    }
}

#[test]
fn missing_settings_are_created_with_the_accepted_keys() {
    let created = |json| merge_keys(None, &stored(json), Some(&pi()), None, origin()).unwrap().bytes;
    assert_eq!(text(&created(r#"{"theme": "t", "shellPath": "s"}"#)), "{\n  \"theme\": \"t\"\n}\n");
    assert_eq!(text(&created("{}")), "{}\n");
}

#[test]
fn only_a_setting_is_found_under_other_spellings() {
    let exact = br#"{"Workspaces": {"Directory": "/w"}}"#;
    assert_eq!(json_key(exact, "Workspaces.Directory", origin()).unwrap(), Some(json!("/w")));
    for other in
        [&br#"{"workspaces": {"DIRECTORY": "/w"}}"#[..], br#"{"Workspaces:Directory": "/w", "Workspaces": {}}"#]
    {
        assert_eq!(json_key(other, "Workspaces.Directory", origin()).unwrap(), None);
        assert_eq!(paths_in_setting(other, "Workspaces.Directory", origin()).unwrap(), ["/w"]);
    }
}

/// Parts of values, none of which starts a comment or leaves a trailing comma.
const PIECES: &[&str] = &[
    "0", "1", "-", "+", ".", "e", "true", "null", "[", "]", "{", "}", ",1", ":", " ", "\t", "\"", "\\", "\\n", "\\/",
    "\\u00e9", "\\u12", "\\ud83d", "\\ude00", "é", "😀",
];

const GAPS: &[&str] =
    &["", "", " ", "\n", "\n  ", "\r\n\t", " \n\n ", " /* , } */ ", "/*\n*/", " // \"c\",\n", "//\r\n "];

/// An object of the members that are present, with random space and comments around every token.
fn object(members: Vec<(&'static str, BoxedStrategy<String>)>) -> BoxedStrategy<String> {
    let members = members.into_iter().map(|(name, value)| {
        option::of(
            (value, vec(select(GAPS), 4))
                .prop_map(move |(value, gap)| format!("{}\"{name}\"{}:{}{value}{}", gap[0], gap[1], gap[2], gap[3])),
        )
    });
    let members = Vec::from_iter(members).prop_shuffle();
    (members, any::<bool>(), select(GAPS))
        .prop_map(|(members, trailing, gap)| {
            let members = Vec::from_iter(members.into_iter().flatten()).join(",");
            format!("{{{members}{}{gap}}}", if trailing && !members.is_empty() { "," } else { "" })
        })
        .boxed()
}

fn settings() -> BoxedStrategy<String> {
    let value = || select(&["1.50", "true", "\"\\u0041//\"", "[1,{}]"][..]).prop_map(String::from).boxed();
    let deep = object(vec![("e", value())]);
    let inner = object(vec![("c", value()), ("d", deep), ("y", value())]);
    object(vec![("a", value()), ("b", value()), ("n", inner), ("x", value())])
}

fn generated_keys() -> KeyRules {
    key_rules("keys.s.accept = { a = {}, b = {}, 'n.c' = {}, 'n.d.e' = {} }")
}

fn restore(live: &str, from: &str, rules: &KeyRules) -> Merged {
    let stored = rules.extract(from.as_bytes(), origin()).unwrap();
    merge_keys(Some(live.as_bytes()), &stored, Some(rules), Some(rules), origin()).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_merge_takes_the_accepted_keys_and_nothing_else(live in settings(), from in settings()) {
        let merged = restore(&live, &from, &generated_keys());
        for (source, keys) in [(&from, &["a", "b", "n.c", "n.d.e"][..]), (&live, &["x", "n.y"])] {
            for key in keys {
                prop_assert_eq!(value(text(&merged.bytes), key), value(source, key));
            }
        }
        let again = restore(text(&merged.bytes), &from, &generated_keys());
        prop_assert_eq!(again, Merged { bytes: merged.bytes, changes: Vec::new() });
    }

    #[test]
    fn a_value_is_well_formed_exactly_if_serde_json_reads_it(pieces in vec(select(PIECES), 1..6), quoted: bool) {
        let quote = if quoted { "\"" } else { "" };
        let file = format!("{{\"k\": {quote}{}{quote}}}", pieces.concat());
        let theirs = serde_json::from_str::<serde_json::Value>(&file);
        let is_only_too_large = theirs.as_ref().is_err_and(|error| error.to_string().contains("out of range"));
        let ours = SettingsFile::parse(file.as_bytes(), origin(), []);
        prop_assert!(is_only_too_large || ours.is_ok() == theirs.is_ok(), "{file}");
    }

    #[test]
    fn the_edits_of_a_merge_give_back_the_same_bytes(live in settings(), from in settings()) {
        let rules = generated_keys();
        let stored = rules.extract(from.as_bytes(), origin()).unwrap();
        let merge = Merge::new(Some(live.as_bytes()), &stored, None, Some(&rules), origin()).unwrap();
        let (merged, edits) = merge.bytes_and_edits().unwrap();
        if !edits.is_empty() {
            prop_assert_eq!(unmerge(&merged, &edits, live.clone().into(), &rules), Some(live.into_bytes()));
        }
    }

    #[test]
    fn undoing_additions_and_changes_gives_back_the_same_bytes(live in settings(), from in settings()) {
        let mut rules = generated_keys();
        rules.accept.retain(|key, _| value(&from, &key.text).is_some());
        let merged = restore(&live, &from, &rules);
        let undone = restore(text(&merged.bytes), &live, &rules.without_constraints());
        prop_assert_eq!(text(&undone.bytes), &live);
    }
}
