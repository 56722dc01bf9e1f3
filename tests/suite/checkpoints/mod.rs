//! Checkpoints, rewinds, hooks and watching.

mod agents;
mod directories;
mod frozen;
mod hooks;
mod installing;
mod rewinding;
mod room;
mod sparing;
mod taking;
mod undoing;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod watcher;
mod watching;

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Image, Machine, Run, image};

const GIT_CONFIG: &str = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n";

/// A machine with the work tree `app`, which has one commit, a secret that git ignores, and build output.
fn with_app() -> Machine {
    fill(Machine::new())
}

fn fill(machine: Machine) -> Machine {
    machine.write(".gitconfig", GIT_CONFIG);
    machine.write("app/.gitignore", ".env\n*.log\nbuild/\n");
    machine.write("app/README", "an app\n");
    machine.write("app/src/main.c", "int main() {}\n");
    machine.write("app/src/util.c", "void util() {}\n");
    machine.sh("cd app; git init -q; git add -A; git commit -qm first");
    machine.write("app/.env", "TOKEN=secret\n");
    machine.write("app/notes", "untracked\n");
    machine.write("app/build/app", "binary");
    machine
}

/// snapkeep, run in a directory of the home.
fn run_in(machine: &Machine, dir: &str, arguments: &str) -> Run {
    Run::of(arguments, machine.command(arguments).current_dir(machine.path(dir)).output().unwrap())
}

#[track_caller]
fn in_app(machine: &Machine, arguments: &str) -> Run {
    run_in(machine, "app", arguments).exits(0)
}

/// Takes a checkpoint of each of these texts in `README`.
fn with_versions(texts: &[&str]) -> Machine {
    let machine = with_app();
    for text in texts {
        machine.write("app/README", text);
        in_app(&machine, "checkpoint");
    }
    machine
}

fn readme_after(machine: &Machine, arguments: &str) -> String {
    in_app(machine, &format!("{arguments} --yes"));
    machine.read("app/README")
}

/// The files of `app` with their bytes, modes and times, but for those of git.
fn files(machine: &Machine) -> Image {
    let mut files = image(machine.path("app"));
    files.retain(|path, _| !path.starts_with(".git") && !machine.path("app").join(path).is_dir());
    files
}

fn timeline(machine: &Machine) -> Vec<Value> {
    machine.json("timeline app").as_array().unwrap().clone()
}

fn numbers(machine: &Machine) -> Vec<String> {
    timeline(machine).iter().map(|one| one["checkpoint"].as_str().unwrap().to_owned()).collect()
}

fn holds(machine: &Machine, path: &str) -> bool {
    machine.json("ls app/").as_array().unwrap().iter().any(|entry| entry["path"] == path)
}

fn start_hook(machine: &Machine, agent: &str, payload: &str) -> Child {
    let mut command = machine.command(&format!("hook run {agent}"));
    let mut hook = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A worker that has found something else wrong does not read it.
    let _ = hook.stdin.take().unwrap().write_all(payload.as_bytes());
    hook
}

/// A hook is always silent, and always succeeds.
#[track_caller]
fn finish_hook(hook: Child) {
    let run = Run::of("the hook", hook.wait_with_output().unwrap()).exits(0);
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", ""));
}

fn payload(machine: &Machine, event: &str, mut fields: Value) -> String {
    fields["hook_event_name"] = event.into();
    fields["session_id"] = "session-1".into();
    fields["cwd"] = machine.path("app").to_str().into();
    fields.to_string()
}

fn before_command(machine: &Machine, command: &str) -> String {
    payload(machine, "PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}}))
}

fn prompt(machine: &Machine, prompt: &str) {
    finish_hook(start_hook(machine, "claude-code", &payload(machine, "UserPromptSubmit", json!({"prompt": prompt}))));
}

/// What an agent with the hook does to run a command in `app`.
fn agent_runs(machine: &Machine, command: &str) {
    finish_hook(start_hook(machine, "claude-code", &before_command(machine, command)));
    machine.sh(&format!("cd app; {command}"));
}

fn end_turn(machine: &Machine) {
    finish_hook(start_hook(machine, "claude-code", &payload(machine, "Stop", json!({}))));
}

/// Waits for another process. The limit only keeps a failure from being a hang.
#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    panic!("it never happened");
}
