//! A restore of Pi brings back state and harmless settings, and never credentials, routing, trust or code.

use super::only;
use crate::support::homes::{self, PI_SETTINGS, PLANTED, files_in};
use crate::support::{Machine, image};

const STATE: [&str; 3] = ["prompts", "sessions", "themes"];

/// What a user has changed since: two accepted keys, and two that a restore must leave.
fn later_settings() -> String {
    let accepted = PI_SETTINGS.replace("dark", "light").replace("true", "false");
    accepted.replace("PLANTED-always", "never").replace("PLANTED-model", "newer")
}

#[test]
fn a_restore_changes_only_state_and_accepted_keys_even_from_a_wider_snapshot() {
    for wider in ["", "--profile pi-full", "--manifest everything.toml"] {
        let machine = Machine::ordinary();
        let home = homes::pi(&machine);
        machine.write("everything.toml", "undeclared = \"keep\"");
        machine.sh("chmod -R a-w .pi/agent/prompts .pi/agent/themes");
        machine.ok(&format!("source add pi .pi/agent {wider}"));
        machine.ok("snapshot create pi");
        machine.ok("source remove pi");
        machine.ok("source add pi");
        let saved = home.image(&machine);
        home.left.iter().for_each(|path| machine.write(home.at(path), "rotated"));
        machine.write(home.at("settings.json"), later_settings());
        machine.sh("cd .pi/agent; chmod u+w prompts; rm -f prompts/review.md trust.json; chmod u-w prompts
                    echo later > sessions/--work--/third.jsonl; echo new > tools/jq");
        let before = home.image(&machine);

        let run = machine.ok("snapshot restore pi --yes").prints(r#"theme: "light" -> "dark""#);

        run.prints("credential: auth.json").prints("sign in again");
        let after = home.image(&machine);
        assert_eq!(only(&after, &STATE), only(&saved, &STATE));
        let protected = |mut image: crate::support::Image| {
            image.retain(|path, _| !STATE.iter().chain(&["settings.json"]).any(|state| path.starts_with(state)));
            image
        };
        assert_eq!(protected(after), protected(before.clone()), "{wider}");
        let merged = PI_SETTINGS.replace("PLANTED-always", "never").replace("PLANTED-model", "newer");
        assert_eq!(machine.read(home.at("settings.json")), merged);
        machine.ok("undo pi --yes");
        assert_eq!(home.image(&machine), before);
    }
}

#[test]
fn a_rebuilt_home_keeps_its_own_credentials_and_routing() {
    let machine = Machine::ordinary();
    let home = homes::pi(&machine);
    machine.ok("snapshot create pi");
    let saved = home.image(&machine);
    machine.sh("rm -r .pi");
    machine.write(home.at("models.json"), "fresh");
    machine.write(home.at("settings.json"), r#"{"defaultProjectTrust": "never"}"#);

    machine.ok("snapshot restore pi --yes");

    assert_eq!(only(&home.image(&machine), &STATE), only(&saved, &STATE));
    assert_eq!(files_in(machine.path(home.root)), [&["models.json"], home.kept].concat());
    let settings: serde_json::Value = serde_json::from_str(&machine.read(home.at("settings.json"))).unwrap();
    let expected = serde_json::json!({
        "defaultProjectTrust": "never", "theme": "dark", "defaultThinkingLevel": "high", "quietStartup": "header",
        "notices": { "cacheMisses": true },
    });
    assert_eq!(settings, expected);
}

#[test]
fn a_narrow_snapshot_removes_nothing_from_a_source_with_wider_rules() {
    let machine = Machine::new();
    let home = homes::pi(&machine);
    machine.ok("snapshot create pi");
    machine.sh("cp -a .pi/agent whole");
    machine.ok("source add whole whole");
    machine.write("whole/settings.json", later_settings());
    let before = only(&image(machine.path("whole")), home.left);

    machine.ok("snapshot restore pi --into whole --yes");

    assert_eq!(only(&image(machine.path("whole")), home.left), before);
    assert!(machine.read("whole/settings.json").contains("\"dark\",\n  \"defaultProvider\": \"PLANTED-provider\""));
    machine.ok("undo whole --yes");
    assert_eq!(machine.read("whole/settings.json"), later_settings());
}

#[test]
fn the_safety_snapshot_holds_no_more_than_any_other() {
    let machine = Machine::new();
    let home = homes::pi(&machine);
    machine.ok("snapshot create pi");
    machine.write(home.at("settings.json"), PI_SETTINGS.replace("dark", "light"));
    machine.ok("snapshot restore pi --yes");

    machine.ok("snapshot restore pi u1 --to safety");

    assert_eq!(files_in(machine.path("safety")), ["settings.json"]);
    let saved = machine.read("safety/settings.json");
    assert!(saved.contains("light") && !saved.contains(PLANTED), "{saved}");
}

#[test]
fn what_a_snapshot_left_out_for_what_it_found_does_not_count_as_absent() {
    let machine = Machine::new();
    let home = homes::pi(&machine);
    machine.write(home.at("sessions/built/CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55");
    machine.write(home.at("sessions/built/output"), "precious by now");
    machine.sh("mv .pi/agent/settings.json dotfile; ln -s ~/dotfile .pi/agent/settings.json");
    machine.ok("snapshot create pi --exclude-caches");
    machine.sh("rm .pi/agent/sessions/built/CACHEDIR.TAG; mv dotfile .pi/agent/settings.json");

    machine.ok("snapshot restore pi --yes").prints("left out of the snapshot");
    assert_eq!(machine.read(home.at("settings.json")), PI_SETTINGS);
    assert!(machine.exists(home.at("sessions/built/output")));
}
