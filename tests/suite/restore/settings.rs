//! Accepted keys are merged into the live settings file, whatever state it is in.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::changes;
use crate::support::homes::files_in;
use crate::support::{Machine, image};

const SETTINGS: &str = ".pi/agent/settings.json";

/// A Pi whose snapshot has these settings.
fn saved(settings: &str) -> Machine {
    let machine = Machine::ordinary();
    machine.write(SETTINGS, settings);
    machine.write(".pi/agent/prompts/review.md", "saved");
    machine.ok("snapshot create pi");
    machine
}

#[test]
fn only_the_bytes_of_accepted_keys_change() {
    let machine = saved(r#"{"theme": "dark", "shellPath": "/old"}"#);
    let live = "\u{feff}// mine\r\n{\r\n\t\"big\": 123456789012345678901234567890.10e+400, /* é */\r\n\
                \t\"theme\" :  \"light\", // why\r\n\t\"shellPath\": \"\\u002fnew\",\r\n}";
    machine.write(SETTINGS, live);
    machine.chmod(SETTINGS, 0o600);

    let report = machine.json("snapshot restore pi --yes");

    assert_eq!(report["changes"][0]["keys"], serde_json::json!([{ "key": "theme", "old": "light", "new": "dark" }]));
    assert_eq!(machine.read(SETTINGS), live.replace("light", "dark"));
    assert_eq!(fs::metadata(machine.path(SETTINGS)).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn undo_and_redo_give_back_the_very_bytes() {
    let machine = saved(r#"{"theme": "dark", "notices": {"cacheWarming": true}}"#);
    for live in [
        "{\n  \"quietStartup\":true,\n  \"shellPath\": \"/sh\"\n}\n",
        "{ \"a\": 1,\t\"steeringMode\" : \"\\u0061ll\" ,  \"theme\": \"light\", \"b\": 2 }",
        "\u{feff}{\r\n  \"a\": 1, // one\r\n  \"hideThinkingBlock\": false, // why\r\n  \"followUpMode\": \"all\"\r\n}",
        "{\"notices\": {\"cacheMisses\": true}, \"theme\": 7, \"defaultThinkingLevel\": \"unheard-of\"}",
        "{}",
    ] {
        machine.write(SETTINGS, live);
        let before = image(machine.path(".pi/agent"));
        machine.ok("snapshot restore pi --yes");
        let restored = machine.read(SETTINGS);
        assert!(restored.contains("dark") && !restored.contains("Mode") && !restored.contains("quiet"), "{restored}");

        machine.ok("undo pi --yes");
        assert_eq!(machine.read(SETTINGS), live);
        assert_eq!(image(machine.path(".pi/agent")), before);
        machine.ok("undo pi --yes");
        assert_eq!(machine.read(SETTINGS), restored);
        machine.ok("undo pi --yes");
        assert_eq!(machine.read(SETTINGS), live);
    }
}

#[test]
fn undo_keeps_the_keys_that_were_set_since() {
    let machine = saved(r#"{"theme": "dark"}"#);
    machine.write(SETTINGS, r#"{"theme": "light", "defaultProjectTrust": "always"}"#);
    machine.ok("snapshot restore pi --yes");
    machine.write(SETTINGS, r#"{"theme": "dark", "defaultProjectTrust": "never"}"#);

    machine.ok("undo pi --yes");

    assert_eq!(machine.read(SETTINGS), r#"{"theme": "light", "defaultProjectTrust": "never"}"#);
}

#[test]
fn a_value_that_broke_its_constraint_leaves_the_live_one_alone() {
    let machine = saved(r#"{"theme": "dark", "steeringMode": "sideways"}"#);
    machine.write(SETTINGS, r#"{"theme": "light", "steeringMode": "all"}"#);

    machine.ok("snapshot restore pi --yes");

    assert_eq!(machine.read(SETTINGS), r#"{"theme": "dark", "steeringMode": "all"}"#);
}

#[test]
fn missing_settings_are_made_with_the_accepted_keys() {
    let machine = saved(r#"{"theme": "dark", "shellPath": "/old"}"#);
    fs::remove_file(machine.path(SETTINGS)).unwrap();

    assert_eq!(changes(&machine.json("snapshot restore pi --yes")), ["add settings.json"]);

    assert_eq!(machine.read(SETTINGS), "{\n  \"theme\": \"dark\"\n}\n");
    machine.ok("undo pi --yes");
    assert!(!machine.exists(SETTINGS));
}

#[test]
fn malformed_settings_are_refused_or_moved_aside_and_undo_moves_them_back() {
    const BROKEN: &str = "{\n  \"httpProxy\": \"mine\",\n  \"theme\": oops\n";
    let machine = saved(r#"{"theme": "dark"}"#);
    let root = machine.path(".pi/agent");
    machine.write(SETTINGS, BROKEN);
    machine.write(".pi/agent/prompts/review.md", "edited");
    let before = image(&root);

    machine.run("snapshot restore pi --yes").exits(1).tells("settings.json:3:12").tells("--replace-broken");
    assert_eq!(image(&root), before);

    for command in ["snapshot restore pi --yes --replace-broken", "undo pi --yes"] {
        let run = machine.ok(command);
        let aside = files_in(&root).pop().unwrap();
        run.tells(&format!("is kept as {aside}"));
        assert_eq!(machine.read(root.join(aside)), BROKEN);
        assert_eq!(machine.read(SETTINGS), "{\n  \"theme\": \"dark\"\n}\n");

        machine.ok("undo pi --yes");
        assert_eq!(image(&root), before);
    }
}

#[test]
fn settings_that_are_a_link_stay_one_and_its_target_is_not_written() {
    let machine = saved(r#"{"theme": "dark"}"#);
    machine.write("dotfiles/pi.json", r#"{"theme": "light"}"#);
    machine.sh("ln -sf ../../dotfiles/pi.json .pi/agent/settings.json");

    machine.ok("snapshot restore pi --yes").prints("Not restored").prints("not a settings file");

    assert_eq!(machine.read(SETTINGS), r#"{"theme": "light"}"#);
}

#[test]
fn accepted_keys_come_back_in_json5_and_in_toml_and_all_else_keeps_its_bytes() {
    for (file, text) in [
        ("app.json", "// mine\r\n{token: 'TOKEN', look: {theme: THEME, size: 0x10,},}"),
        ("app.toml", "# mine\ntoken = 'TOKEN'\n\n[look]\ntheme = THEME # why\nsize = 0x10\n"),
        ("app.toml", "\u{feff}token = 'TOKEN'\r\nlook = { theme = THEME }"),
    ] {
        let machine = Machine::new();
        let with = |token, theme| text.replace("TOKEN", token).replace("THEME", theme);
        machine.write("rules.toml", format!("keys.'{file}'.accept.'look.theme' = {{ type = 'string' }}"));
        machine.write(format!("app/{file}"), with("first-token", "\"dark\""));
        machine.ok("source add app app --manifest rules.toml");
        machine.ok("create app");
        machine.write(format!("app/{file}"), with("second-token", "\"light\""));

        machine.ok("restore app --yes");
        assert_eq!(machine.read(format!("app/{file}")), with("second-token", "\"dark\""));
        machine.ok("undo app --yes");
        assert_eq!(machine.read(format!("app/{file}")), with("second-token", "\"light\""));
        assert!(!machine.store_holds(b"-token"));
    }
}
