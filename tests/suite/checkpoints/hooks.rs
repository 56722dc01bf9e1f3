//! What a hook does with what an agent tells it.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::{
    agent_runs, before_command, eventually, finish_hook, in_app, numbers, payload, prompt, start_hook, timeline,
    with_app,
};
use crate::support::Machine;

#[test]
fn the_payloads_of_the_real_agents_give_a_prompt_a_command_and_what_it_did() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/hooks");
    for agent in ["claude-code", "codex", "gemini-cli", "openclaw", "opencode", "pi"] {
        let machine = with_app();
        let recorded = fs::read_to_string(format!("{folder}/{agent}.jsonl")).unwrap();
        let [before_prompt, before_tool, after_turn] = recorded.lines().collect::<Vec<_>>()[..] else {
            panic!("{agent}")
        };
        let send = |line: &str| {
            finish_hook(start_hook(&machine, agent, &line.replace("/home/user", machine.home.to_str().unwrap())))
        };
        send(before_prompt);
        send(before_tool);
        machine.sh("rm -r app/src");
        send(after_turn);

        let [first, second] = &timeline(&machine)[..] else { panic!("{agent}") };
        assert_eq!((&first["agent"], &first["changes"]["removed"]), (&json!(agent), &json!(2)));
        assert!(first["message"].as_str().unwrap().starts_with("rm -r src"), "{first}");
        assert!(first["steps"][0]["message"].as_str().unwrap().contains("Tidy up"), "{first}");
        assert!(first["session"].is_string(), "{first}");
        assert_eq!(second["steps"][0]["trigger"], "turn_end");
    }
}

#[test]
fn messages_are_cut_short_and_stay_text() {
    let machine = with_app();
    prompt(&machine, &format!("\u{1b}[2J\n{}", "é".repeat(1_000_000)));
    let shown = in_app(&machine, "timeline").prints("\\u{1b}[2J\\n").stdout;
    assert!(!shown.contains('\u{1b}') && shown.len() < 1000);
    assert!(timeline(&machine)[0]["message"].as_str().unwrap().len() <= 303);
}

#[test]
fn half_an_emoji_costs_no_checkpoint() {
    let machine = with_app();
    finish_hook(start_hook(&machine, "codex", &before_command(&machine, "echo HALF").replace("HALF", "\\ud83d")));
    assert_eq!(numbers(&machine), ["c1"]);
}

#[test]
fn only_a_tool_that_is_known_to_read_gets_no_checkpoint() {
    let machine = with_app();
    let call = |tool: &str, input: Value| {
        let fields = json!({"tool_name": tool, "tool_input": input});
        finish_hook(start_hook(&machine, "claude-code", &payload(&machine, "PreToolUse", fields)));
    };
    call("Read", json!({}));
    assert_eq!(numbers(&machine), [""; 0]);
    call("mcp__files__delete", json!("not an object"));
    call("Write", json!({"file_path": machine.path("app/src/new.c")}));
    in_app(&machine, "timeline").prints("`mcp__files__delete`").prints("`Write src/new.c`");
}

#[test]
fn the_last_prompt_outlasts_any_number_of_idle_steps() {
    let machine = with_app();
    in_app(&machine, "checkpoint");
    prompt(&machine, "look around");
    for _ in 0..8 {
        agent_runs(&machine, "ls");
    }
    agent_runs(&machine, "rm notes");
    in_app(&machine, "timeline").prints("\"look around\"").prints("`rm notes`: 1 removed");
    agent_runs(&machine, "rm README");
    in_app(&machine, "rewind prompt --yes").prints("to c1");
}

#[test]
fn a_hook_is_silent_whatever_is_wrong_and_its_failures_show_elsewhere() {
    let machine = with_app();
    machine.ok("hook install claude-code");
    finish_hook(start_hook(&machine, "--no-such-flag", "{}"));
    finish_hook(start_hook(&machine, "", "{}"));
    finish_hook(start_hook(&machine, "claude-code", "not JSON"));
    machine.ok("hook list").tells("message cannot be read");

    machine.configure("no TOML");
    prompt(&machine, "with a broken config");
    machine.configure("");
    for command in ["timeline app", "hook list", "status"] {
        machine.ok(command).tells("the hook of claude-code failed (2 times").tells("config.toml");
    }

    let in_home = json!({"hook_event_name": "before_agent_start", "cwd": machine.home}).to_string();
    finish_hook(start_hook(&machine, "pi", &in_home));
    machine.ok("status").tells("the hook of pi failed").tells("home directory");
    assert_eq!(machine.json("timeline --all"), json!([]));
}

#[test]
fn parallel_calls_of_several_agents_take_turns() {
    let machine = with_app();
    for round in ["c1", "c2"] {
        machine.write("app/README", round);
        let payload = before_command(&machine, "make");
        let hooks: Vec<_> =
            ["claude-code", "codex"].repeat(3).iter().map(|agent| start_hook(&machine, agent, &payload)).collect();
        hooks.into_iter().for_each(finish_hook);
        eventually(|| numbers(&machine).contains(&round.to_owned()));
    }
    assert_eq!(numbers(&machine), ["c1", "c2"]);
    machine.ok("verify --checkpoints");
}

#[test]
fn an_agent_that_has_moved_into_a_nested_repository_has_both_projects_saved() {
    let mut machine = with_app();
    machine.sh("git init -q app/lib; mkdir -p plain/sub");
    for (started_in, cwd) in [("app", "app/lib"), ("plain", "plain/sub")] {
        machine.set("CLAUDE_PROJECT_DIR", machine.path(started_in));
        let moved = json!({"hook_event_name": "Stop", "cwd": machine.path(cwd)}).to_string();
        finish_hook(start_hook(&machine, "claude-code", &moved));
    }
    let projects = machine.json("timeline --all");
    let roots: Vec<_> = projects.as_array().unwrap().iter().map(|project| project["root"].clone()).collect();
    assert_eq!(roots, ["app", "app/lib", "plain"].map(|root| json!(machine.path(root))));
}

/// Takes the lock for which the checkpoints of the only project wait.
fn hold_up_checkpoints(machine: &Machine) -> File {
    let locks = fs::read_dir(machine.path(".local/share/snapkeep/checkpoints/locks")).unwrap();
    let lock = File::open(locks.flatten().next().unwrap().path()).unwrap();
    lock.lock().unwrap();
    lock
}

#[test]
fn a_checkpoint_that_outlives_its_hook_goes_on_and_a_rewind_to_it_removes_nothing() {
    let machine = with_app();
    in_app(&machine, "checkpoint");
    let lock = hold_up_checkpoints(&machine);
    agent_runs(&machine, "echo overlapped > README");
    lock.unlock().unwrap();
    eventually(|| numbers(&machine).len() == 2);
    assert_eq!(timeline(&machine)[1]["overlapping"], true);
    in_app(&machine, "timeline").prints("overlapping the command");

    machine.sh("cd app; echo later > README; touch made");
    in_app(&machine, "rewind c2 --yes").prints("nothing is removed");
    assert_eq!(machine.read("app/README"), "overlapped\n");
    machine.sh("rm app/made");

    // The same state counts in full once a hook has waited for it.
    agent_runs(&machine, "touch made");
    in_app(&machine, "rewind --yes").prints("to c3");
    assert!(!machine.exists("app/made"));
}
