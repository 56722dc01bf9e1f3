//! Rules as a snapshot stores them, and back to a manifest.

use super::*;
use crate::manifest::profile;

const EVERYTHING: &str = r#"
undeclared = "report"
links = "refuse"
advice = "a"
hint = "h"
note = "n"
keep = ["k/"]
required = ["r"]
optional = ["o*"]
secret = ["s"]
host_only = ["h"]
together = [["s", "k/"]]
needs = { s = "k/" }
elsewhere = [{ file = "c", key = "A.B" }]
skip = { z = ["**/z"], y = ["y"] }
base.keep = ["b"]
[keys.c]
lock_dir = "c.lock"
accept."b.c" = { one_of = [true, 1, 0.5, "x"] }
accept.a = { type = "string", max_len = 3 }
accept.d = {}
"#;

#[test]
fn the_stored_form_does_not_change() {
    let mut rules = rules(EVERYTHING, &["*.o"]);
    (rules.profile, rules.excludes.caches, rules.excludes.one_file_system) = (Some("p".to_owned()), true, true);
    let golden = concat!(
        r#"{"profile":"p","advice":"a","hint":"h","note":"n","undeclared":"report","links":"refuse","paths":{"#,
        r#""keep":["k/"],"required":["r"],"optional":["o*"],"secret":["s"],"host_only":["h"],"together":[["s","k/"]],"#,
        r#""needs":{"s":"k/"},"elsewhere":[{"file":"c","key":"A.B"}],"skip":{"y":["y"],"z":["**/z"]},"#,
        r#""keys":{"c":{"lock_dir":"c.lock","accept":{"a":{"type":"string","max_len":3},"#,
        r#""b.c":{"one_of":[true,1,0.5,"x"]},"d":{}}}}},"base":{"keep":["b"]},"#,
        r#""excludes":{"patterns":["*.o"],"caches":true,"one_file_system":true}}"#,
    );
    assert_eq!(rules.to_json(), golden);
    assert_eq!(Rules::from_json(golden).unwrap(), rules);
    assert_eq!(Rules::default().to_json(), "{}");
}

#[test]
fn rules_survive_a_snapshot_and_a_new_manifest() {
    let own = [
        "",
        EVERYTHING,
        "extends = 'pi'\nadvice = ''",
        "extends = 'pi'\nkeep = ['x']\nkeys.'settings.json'.accept.notices = {}",
    ];
    let built_in = profile::names().map(|name| profile::load(name).unwrap().rules);
    for rules in built_in.chain(own.map(|text| manifest(text).rules)) {
        assert_eq!(Rules::from_json(&rules.to_json()).unwrap(), rules);
        assert_eq!(manifest(&rules.to_manifest_text()).rules, rules);
    }
    let extended = manifest("extends = 'netclaw'\nkeep = ['x']");
    assert_eq!(manifest(&extended.rules.to_manifest_text()), extended, "the profile's guard comes back too");
}

#[test]
fn stored_rules_cannot_name_a_root_a_guard_or_a_path_outside() {
    for json in [
        r#"{"root":"/"}"#,
        r#"{"guard":[{"command":["x"]}]}"#,
        r#"{"paths":{"required":["../x"]}}"#,
        r#"{"paths":{"keys":{"s":{"lock_dir":"/tmp/x"}}}}"#,
        r#"{"paths":{"elsewhere":[{"file":"../x","key":"k"}]}}"#,
        &"[".repeat(100_000),
    ] {
        assert_eq!(Rules::from_json(json).unwrap_err().kind(), crate::ErrorKind::Invalid);
    }
}
