//! Which rule decides a path, and what follows from it.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::manifest::Excludes;

fn excluding(patterns: &[&str]) -> CompiledRules {
    rules("", patterns).compile().unwrap()
}

fn missing(compiled: &CompiledRules, present: &[&str]) -> Vec<String> {
    let missing = compiled.missing(&|wanted| present.iter().any(|name| path(name) == *wanted));
    missing.into_iter().map(|(path, why)| format!("{path}: {why}")).collect()
}

#[test]
fn the_deepest_matching_level_decides() {
    let compiled = compiled(
        "undeclared = 'report'\nkeep = ['sessions/', 'cache/images', 'a/b']\nskip.rebuilt = ['cache/', '**/node_modules/']",
    );
    assert_classes(
        &compiled,
        &[
            ("keep", "/ sessions/ sessions/x/y cache/images/ cache/images/p.png a/b"),
            ("rebuilt", "cache/ cache/x node_modules/ sessions/x/node_modules/y cache/images/node_modules/"),
            ("undeclared", "a/ a/c x/sessions/ sessions2"),
        ],
    );
    let entered = ["cache", "a", "sessions", "cache/x", "x", "sessions/node_modules"];
    assert_eq!(entered.map(|dir| compiled.may_keep_beneath(&path(dir))), [true, true, true, false, false, false]);
    assert_eq!(compiled.explain(&path("cache/x"), false), "skip.rebuilt \"cache/\"");
}

#[test]
fn on_a_tie_skip_beats_keys_beats_keep_and_a_manifest_beats_its_base() {
    let tied = compiled("keep = ['*']\nskip.no = ['a']\n[keys.a]\n[keys.b]\nlock_dir = 'b.lock'");
    assert_classes(&tied, &[("no", "a"), ("keys", "b"), ("keep", "c"), ("transient", "b.lock/")]);
    assert_classes(&tied, &[("not a settings file", "b/ b/inside")]);
    let extended = compiled("extends = 'pi'\nkeep = ['debug.log']\nskip.mine = ['themes/']");
    assert_classes(&extended, &[("keep", "debug.log"), ("transient", "other.log"), ("mine", "themes/a")]);
}

#[test]
fn traits_gather_from_every_level() {
    let compiled =
        compiled("optional = ['a/']\nsecret = ['a/b/']\nkeep = ['a/b/c']\nhost_only = ['**/h']\n[keys.'a/b/k']");
    assert_classes(&compiled, &[("optional+secret", "a/b/c"), ("optional+host_only", "a/h"), ("keep", "b")]);
    assert!(compiled.traits(&path("a/b/k"), false).secret);
}

#[test]
fn a_link_in_place_of_a_directory_has_the_directorys_class() {
    let compiled =
        compiled("undeclared = 'report'\noptional = ['memory/']\nsecret = ['keys/']\nskip.rebuilt = ['bin/']");
    assert_classes(&compiled, &[("optional", "memory"), ("secret", "keys"), ("rebuilt", "bin")]);
}

#[test]
fn a_journal_is_as_secret_or_as_skipped_as_its_database() {
    let compiled = rules("secret = ['s.db']\nskip.no = ['n.db', 'work', 'logs/']", &["*.sqlite"]).compile().unwrap();
    assert_classes(
        &compiled,
        &[
            ("secret", "s.db-wal s.db-shm s.db-journal"),
            ("no", "n.db-wal n.db-journal work-wal"),
            ("excluded", "a/x.sqlite-wal"),
            ("keep", "work-journal logs-wal n.db-wal/ -wal"),
        ],
    );
}

#[test]
fn wildcards_match_names_that_are_not_text() {
    let compiled = compiled("skip.no = ['*.log', 'x*y', 'dots*', '*.']");
    for name in [&b"\xff.log"[..], b"x\xff\ny", b"dots.", b"end."] {
        assert_eq!(compiled.classify(&RelPath::new(name).unwrap(), false), Class::Skip("no"), "{name:?}");
    }
    assert_classes(&compiled, &[("keep", "a/b.log x/y")]);
}

#[test]
fn excludes_behave_as_in_gitignore() {
    let compiled =
        excluding(&["*.log", "!keep.log", "build/", "/top", "a/b", "out", "!out/x", "in/**", "!in/x", "{a,b}", "\\!x"]);
    assert_classes(
        &compiled,
        &[
            ("excluded", "x.log d/x.log build/ d/build/x top top/x a/b out/x in/y in/x/z {a,b} !x"),
            ("keep", "keep.log d/keep.log build d/top d/a/b in/ in/x b"),
        ],
    );
}

#[test]
fn an_exclude_beats_the_manifest_and_an_include_does_not() {
    let compiled = rules("keep = ['a/b']\nskip.no = ['c']", &["a", "!c"]).compile().unwrap();
    assert_classes(&compiled, &[("excluded", "a/b"), ("no", "c")]);
    assert!(!compiled.may_keep_beneath(&path("a")));
}

#[test]
fn an_exclude_file_is_read_as_editors_save_it() {
    let lines = |text: &str| Excludes::lines(text.as_bytes(), Path::new("x"));
    assert_eq!(lines("\u{feff}# note\r\n*.o  \r\n\r\n\\#a\r\nb\\  \r\n!c").unwrap(), ["*.o", "\\#a", "b\\ ", "!c"]);
    assert!(lines("ok\n[oops\n").unwrap_err().to_string().starts_with("x:2:1: `[oops`"));
}

#[test]
fn a_needed_path_is_missing_when_it_is_absent_or_left_out() {
    let text = "required = ['r']\nneeds = { s = 'keys/' }";
    assert_eq!(missing(&compiled(text), &["r"]), [""; 0]);
    assert_eq!(missing(&compiled(text), &["s"]), ["r: the manifest requires it", "keys: s needs it"]);
    let without_keys = rules(text, &["keys/"]).compile().unwrap();
    assert_eq!(
        missing(&without_keys, &["r", "s", "keys"]),
        ["keys: s needs it, but it is left out: exclude \"keys/\""]
    );
}

#[test]
fn a_manifest_can_release_what_its_base_requires() {
    let compiled = compiled("extends = 'openclaw-workspace'\noptional = ['TOOLS.md']\nskip.old = ['HEARTBEAT.md']");
    assert_eq!(missing(&compiled, &["SOUL.md", "USER.md", "AGENTS.md"]), ["IDENTITY.md: the manifest requires it"]);
    assert_eq!(compiled.items().len(), 7);
}

#[test]
fn touching_a_group_selects_all_of_it() {
    let compiled = compiled("together = [['config/s', 'keys/'], ['keys/old', 'vault']]");
    let companions = |text| Vec::from_iter(compiled.companions(&path(text)).iter().map(ToString::to_string));
    assert_eq!(companions("config"), ["keys", "vault"]);
    assert_eq!(companions("keys/a"), ["config/s", "keys", "vault"]);
    assert!(companions("config/other").is_empty() && companions("").is_empty());
}

fn patterns() -> impl Strategy<Value = Vec<String>> {
    vec(vec(select(&["a", "b", "a", "b", "*", "**", "[ab]"][..]), 1..4).prop_map(|parts| parts.join("/")), 0..3)
}

/// Every path of up to four names.
fn all_paths() -> Vec<String> {
    let mut paths = Vec::from(["a", "b", "c"].map(String::from));
    for index in 0..3 + 9 + 27 {
        paths.extend(["a", "b", "c"].map(|name| format!("{}/{name}", paths[index])));
    }
    paths
}

proptest! {
    #![proptest_config(Config { cases: 100, ..seeded() })]

    #[test]
    fn nothing_is_kept_beneath_a_directory_that_the_walk_passes_by(
        keep in patterns(), skip in patterns(), exclude in patterns(), undeclared in select(&["keep", "report"][..]),
    ) {
        let text = format!("undeclared = '{undeclared}'\nkeep = {keep:?}\nskip.no = {skip:?}\n[keys.'b/c/a']");
        let compiled = rules(&text, &Vec::from_iter(exclude.iter().map(String::as_str))).compile().unwrap();
        for kept in all_paths().iter().filter(|it| matches!(&*class(&compiled, it), "keep" | "keys")) {
            prop_assert!(path(kept).ancestors().skip(1).all(|dir| compiled.may_keep_beneath(&dir)), "{kept}");
        }
    }

    #[test]
    fn classes_agree_with_trying_whole_globs_on_each_parent(keep in patterns(), skip in patterns()) {
        let set = |patterns: &[String]| {
            let glob = |text: &String| globset::GlobBuilder::new(text).literal_separator(true).build().unwrap();
            globset::GlobSet::new(patterns.iter().map(glob)).unwrap()
        };
        let (keeps, skips) = (set(&keep), set(&skip));
        let compiled = compiled(&format!("undeclared = 'report'\nkeep = {keep:?}\nskip.no = {skip:?}"));
        for text in all_paths() {
            let expected = path(&text).ancestors().filter(|level| !level.is_root()).find_map(|level| {
                skips.is_match(level.to_path()).then_some("no").or(keeps.is_match(level.to_path()).then_some("keep"))
            });
            prop_assert_eq!(class(&compiled, &text), expected.unwrap_or("undeclared"), "{}", text);
        }
    }
}

#[test]
fn where_case_is_ignored_a_rule_matches_every_spelling() {
    let rules = rules("skip.credential = ['auth.json', 'État/', 'Ö*.key', 'n.db']", &["*.LOG"]);
    let (exact, folded) = (rules.compile().unwrap(), rules.compile_for(&[RelPath::root()]).unwrap());
    for path in ["Auth.JSON", "éTAT/inner", "öl.KEY", "N.db-WAL", "deep/a.log"] {
        let path = RelPath::new(path.as_bytes()).unwrap();
        assert!(matches!(exact.classify(&path, false), Class::Keep(_)), "{path}");
        assert!(matches!(folded.classify(&path, false), Class::Skip(_) | Class::Excluded), "{path}");
    }
}
