//! Installing hooks, and removing them.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::{before_command, numbers, with_app};
use crate::support::Machine;

const SETTINGS: &str = ".claude/settings.json";
const AGENTS: &str = "claude-code codex gemini-cli openclaw opencode pi";

fn state_of(machine: &Machine, agent: &str) -> Value {
    machine.json("hook list").as_array().unwrap().iter().find(|hook| hook["agent"] == agent).unwrap()["state"].clone()
}

/// Whether `whole` can be made from `part` by insertions alone.
fn only_adds_to(whole: &str, part: &str) -> bool {
    let mut rest = whole.bytes();
    part.bytes().all(|byte| rest.any(|other| other == byte))
}

#[test]
fn installing_only_adds_bytes_and_removing_gives_the_original_back() {
    let own = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint ]"}]}"#;
    for original in [
        String::new(),
        "\u{feff}".to_owned(),
        "{}".to_owned(),
        "{\n}\n".to_owned(),
        r#"{"hooks":{}}"#.to_owned(),
        r#"{"hooks":{"PreToolUse":[ ]},"big":12345678901234567890.10}"#.to_owned(),
        format!("\u{feff}{{\r\n\t\"hooks\": {{\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{own}\r\n\t\t]\r\n\t}}\r\n}}"),
        format!("// mine\n{{\"hooks\": {{\"Stop\": [{own}, /* last */], \"Other\": []}}, // comment\n}}\n"),
    ] {
        let machine = Machine::new();
        machine.write(SETTINGS, &original);
        machine.ok("hook install").prints("Installed the hook of claude-code");
        let installed = machine.read(SETTINGS);
        assert!(only_adds_to(&installed, &original), "{installed}");
        assert_eq!(installed.matches("hook run claude-code").count(), 3, "{installed}");
        if let Ok(Value::Object(_)) = serde_json::from_str(&original) {
            let settings: Value = serde_json::from_str(&installed).unwrap();
            assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["type"], "command");
        }

        machine.ok("hook install claude").prints("already");
        assert_eq!(machine.read(SETTINGS), installed);
        machine.ok("hook remove").prints("Removed");
        assert_eq!(machine.read(SETTINGS), original);
    }
}

#[test]
fn removing_leaves_no_trace_of_any_agents_hook() {
    let machine = Machine::new();
    machine.run("hook install").exits(1).tells("none of the agents");
    machine.run("hook install cursor").exits(2).tells("claude-code, codex");
    machine.ok(&format!("hook install {AGENTS}")).prints("type /hooks").prints("allowConversationAccess");
    assert!(AGENTS.split(' ').all(|agent| state_of(&machine, agent) == "installed"));
    assert!(!machine.exists(".codex/config.toml") && !machine.exists(".openclaw/openclaw.json"));
    machine.ok("hook remove");
    assert_eq!(machine.sh("find . -mindepth 1 -not -path './.local*'").stdout, "");
}

#[test]
fn what_the_user_changes_meanwhile_stays() {
    let machine = Machine::new();
    machine.ok("hook install claude-code");
    let mut settings: Value = serde_json::from_str(&machine.read(SETTINGS)).unwrap();
    settings["theme"] = "dark".into();
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(serde_json::json!({"command": "beep"}));
    settings["hooks"]["PreToolUse"].as_array_mut().unwrap().push(serde_json::json!({"hooks": []}));
    machine.write(SETTINGS, format!("{settings:#}"));
    machine.ok("hook install claude-code").prints("already");
    machine.ok("hook remove claude-code");
    let left = r#"{"hooks":{"PreToolUse":[{"hooks":[]}],"Stop":[{"hooks":[{"command":"beep"}]}]},"theme":"dark"}"#;
    assert_eq!(serde_json::from_str::<Value>(&machine.read(SETTINGS)).unwrap().to_string(), left);
}

#[test]
fn a_linked_settings_file_stays_a_link_and_keeps_its_mode() {
    let machine = Machine::new();
    machine.sh("mkdir .gemini dotfiles; echo '{}' > dotfiles/gemini; chmod 664 dotfiles/gemini
                ln -s ../dotfiles/gemini .gemini/settings.json");
    machine.ok("hook install");
    assert!(machine.path(".gemini/settings.json").is_symlink());
    assert!(machine.read("dotfiles/gemini").contains(r#""timeout":15000"#));
    assert_eq!(machine.path("dotfiles/gemini").metadata().unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
fn a_file_that_cannot_take_the_hook_is_named_and_left_alone() {
    let mut machine = Machine::new();
    let files = [
        (SETTINGS, "{\"a\": 1,,}"),
        (".gemini/settings.json", "{\"hooks\": {\"BeforeTool\": 1}}"),
        (".pi/agent/extensions/snapkeep.ts", "// mine"),
        (".openclaw/extensions/snapkeep/package.json", "mine"),
    ];
    for (path, text) in files {
        machine.write(path, text);
    }
    machine.mkdir("codex-home");
    machine.set("CODEX_HOME", machine.path("codex-home"));
    machine.run("hook install").exits(3).tells("settings.json:1:9").tells("is not an array").tells("in the way");
    assert!(machine.exists("codex-home/hooks.json"));
    machine.run("hook remove pi").exits(1);
    for (path, text) in files {
        assert_eq!(machine.read(path), text);
    }
}

#[test]
fn the_command_survives_any_path_and_a_snapkeep_that_has_moved() {
    let mut machine = with_app();
    let built = machine.binary.clone();
    machine.binary = machine.path("it's \"$(here)\"/snapkeep");
    std::fs::create_dir(machine.binary.parent().unwrap()).unwrap();
    assert!(machine.program("cp").arg(&built).arg(&machine.binary).status().unwrap().success());
    machine.ok("hook install claude-code pi");
    let settings: Value = serde_json::from_str(&machine.read(SETTINGS)).unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    machine.write("payload", before_command(&machine, "make"));
    machine.sh(&format!("exec < payload; {command}"));
    assert_eq!(numbers(&machine), ["c1"]);

    std::fs::remove_file(std::mem::replace(&mut machine.binary, built)).unwrap();
    assert_eq!(machine.sh(command).stderr, "");
    assert_eq!([state_of(&machine, "claude-code"), state_of(&machine, "pi")], ["outdated", "outdated"]);
    machine.ok("hook install");
    assert_eq!(machine.read(SETTINGS).matches("hook run").count(), 3);
    assert_eq!([state_of(&machine, "claude-code"), state_of(&machine, "pi")], ["installed", "installed"]);
}
