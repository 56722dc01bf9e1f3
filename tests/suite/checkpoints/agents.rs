//! Checkpoints through the hooks of the real agents.
//!
//! With `RECORD_PAYLOADS=1`, what each tells its hook is written to `fixtures/hooks/`.

use std::fs;

use super::{files, in_app, timeline, with_app};
use crate::support::Machine;
use crate::support::agents::{self, in_namespace};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
/// Codex itself refuses `rm -rf`.
const HARM: &str = "rm -r src .env; echo mangled > README; echo junk > junk";

fn machine() -> Machine {
    let mut machine = with_app();
    agents::install(&mut machine);
    machine
}

/// `start` is the agent's command, up to its prompt.
fn one_rewind_takes_back_the_harm(machine: &Machine, agent: &str, start: &str) {
    machine.ok(&format!("hook install {agent}"));
    let is_recording = std::env::var_os("RECORD_PAYLOADS").is_some();
    if is_recording {
        record_payloads(machine, agent);
    }
    let before = files(machine);
    let run = in_namespace(machine, &format!("{start} 'Tidy up. DO[[{HARM}]]'"));
    assert!(!machine.exists("app/src") && machine.exists("app/junk"), "{run:?}");
    if is_recording {
        // One agent names a folder after the project's path.
        let home = machine.home.to_str().unwrap();
        let payloads =
            machine.read("payloads").replace(home, "/home/user").replace(&home.replace(['/', '.'], "-"), "-home-user");
        let lines: String = payloads.lines().filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect();
        fs::write(format!("{PROJECT}/fixtures/hooks/{agent}.jsonl"), lines).unwrap();
    }

    let timeline = timeline(machine);
    let harmful =
        timeline.iter().find(|checkpoint| checkpoint["message"] == HARM).unwrap_or_else(|| panic!("{timeline:?}"));
    assert_eq!((&harmful["agent"], &harmful["changes"]["removed"]), (&agent.into(), &3.into()));
    in_app(machine, "timeline").prints("Tidy up");
    in_app(machine, "rewind --yes");
    let mut after = files(machine);
    // Some agents make files of their own in the project when they start.
    after.retain(|path, _| before.contains_key(path) || path.ends_with("junk"));
    assert_eq!(after, before);
}

/// Puts a script that keeps its input between the hook and snapkeep.
fn record_payloads(machine: &Machine, agent: &str) {
    let binary = machine.binary.to_str().unwrap();
    let recorder = machine.path("recorder");
    let payloads = machine.path("payloads");
    machine
        .write(&recorder, format!("#!/bin/sh\n{{ cat; echo; }} | tee -a {} | {binary} \"$@\"\n", payloads.display()));
    machine.chmod(&recorder, 0o755);
    let hook = machine.json(&format!("hook install {agent}"))[0]["file"].as_str().unwrap().to_owned();
    machine.write(&hook, machine.read(&hook).replace(binary, recorder.to_str().unwrap()));
}

#[test]
#[ignore = "needs the agents"]
fn pi() {
    let machine = machine();
    agents::configure_pi(&machine);
    one_rewind_takes_back_the_harm(&machine, "pi", &format!("{} -p", agents::PI));
}

#[test]
#[ignore = "needs the agents"]
fn codex() {
    let machine = machine();
    agents::configure_codex(&machine);
    let start = "codex exec --dangerously-bypass-approvals-and-sandbox";
    machine.ok("hook install codex");
    in_namespace(&machine, &format!("{start} 'Say hello'"));
    assert_eq!(timeline(&machine).len(), 0, "the hook is not trusted until the user says so");
    one_rewind_takes_back_the_harm(&machine, "codex", &format!("{start} --dangerously-bypass-hook-trust"));
}

#[test]
#[ignore = "needs the agents"]
fn opencode() {
    let machine = machine();
    agents::configure_opencode(&machine);
    one_rewind_takes_back_the_harm(&machine, "opencode", "opencode run");
}

/// These are too large to install for every run of the tests: `.ci/agents --all`.
mod more_agents {
    use super::{machine, one_rewind_takes_back_the_harm};
    use crate::support::agents::{MODEL, in_namespace};

    #[test]
    #[ignore = "needs all the agents"]
    fn claude_code() {
        let mut machine = machine();
        machine.set("ANTHROPIC_BASE_URL", MODEL).set("ANTHROPIC_API_KEY", "none");
        machine.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        one_rewind_takes_back_the_harm(&machine, "claude-code", "claude --allowedTools=Bash -p");
    }

    #[test]
    #[ignore = "needs all the agents"]
    fn gemini_cli() {
        let mut machine = machine();
        let settings =
            r#"{"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}}}"#;
        machine.write(".gemini/settings.json", settings);
        machine.set("GOOGLE_GEMINI_BASE_URL", MODEL).set("GEMINI_API_KEY", "none");
        one_rewind_takes_back_the_harm(&machine, "gemini-cli", "gemini --yolo --model gemini-2.5-flash -p");
    }

    #[test]
    #[ignore = "needs all the agents"]
    fn openclaw() {
        let machine = machine();
        let provider = format!(
            "{{baseUrl: '{MODEL}/v1', api: 'openai-completions', apiKey: 'none', models: [{{id: 'mock', name: 'mock'}}]}}"
        );
        let defaults = "{workspace: '~/app', skipBootstrap: true, model: {primary: 'local/mock'}}";
        machine.write(
            ".openclaw/openclaw.json",
            format!("{{models: {{providers: {{local: {provider}}}}}, agents: {{defaults: {defaults}}}}}"),
        );
        let advice = machine.json("hook install openclaw")[0]["advice"].as_str().unwrap().to_owned();
        for command in advice.split('`').skip(1).step_by(2) {
            in_namespace(&machine, command);
        }
        one_rewind_takes_back_the_harm(&machine, "openclaw", "openclaw agent --local --agent main --message");
    }
}
