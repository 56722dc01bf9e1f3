//! Each test sets up a machine, and has a script in `tests/browser` do a user's job in Chromium.

use serde_json::json;

use super::Ui;
use crate::support::{Machine, Run, agents, noise};

fn in_browser(machine: &mut Machine, script: &str) {
    agents::install(machine);
    let ui = Ui::start(machine, "");
    let mut node = machine.program("node");
    node.arg(format!("{}/tests/browser/{script}.ts", env!("CARGO_MANIFEST_DIR"))).arg(&ui.address);
    Run::of(script, node.output().unwrap()).exits(0);
}

/// Three nights of `notes`, with a remote that has them, and a project in which an agent has removed `src`.
fn lived_in() -> Machine {
    let machine = Machine::new().with_own_crontab();
    let said =
        |role: &str, content| json!({"type": "message", "message": {"role": role, "content": content}}).to_string();
    let transcript = [
        json!({"type": "session"}).to_string(),
        said("user", json!("Where is my passport?")),
        said("assistant", json!([{"type": "toolCall", "name": "bash", "arguments": {"command": "ls drawer"}}])),
        said("toolResult", json!([{"type": "text", "text": "socks\nwalrus"}])),
    ];
    machine.write("notes/sessions/monday.jsonl", transcript.join("\n"));
    machine.write("notes/SOUL.md", "Be kind.\nAsk first.\n");
    machine.write("notes/video/large", noise(1, 500_000));
    machine.write("notes/picture.png", include_bytes!("../../../docs/ui.png"));
    machine.sh("sqlite3 notes/memory.db \"create table facts (body); insert into facts values ('a walrus is grey')\"");
    machine.ok("create notes");
    machine.write("notes/SOUL.md", "Be curt.\nAsk first.\n");
    machine.ok("create notes -m 'after the rewrite'");
    machine.sh("rm -r notes/video");
    machine.ok("create notes");
    machine.ok("remote add disk ./disk --create");
    machine.ok("push disk");

    machine.write("app/src/main.rs", "fn main() {}\n");
    machine.sh("git init -q app");
    let send = |payload: serde_json::Value| {
        machine.write("payload", payload.to_string());
        let payload = std::fs::File::open(machine.path("payload")).unwrap();
        assert!(machine.command("hook run claude-code").stdin(payload).status().unwrap().success());
    };
    let cwd = machine.path("app");
    send(json!({"hook_event_name": "UserPromptSubmit", "cwd": cwd, "prompt": "Tidy up"}));
    send(
        json!({"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": "Bash", "tool_input": {"command": "rm -r src"}}),
    );
    machine.sh("rm -r app/src");
    send(json!({"hook_event_name": "Stop", "cwd": cwd}));
    machine
}

#[test]
#[ignore = "needs Chromium"]
fn a_user_looks_searches_compares_and_downloads() {
    in_browser(&mut lived_in(), "looking");
}

#[test]
#[ignore = "needs Chromium"]
fn a_user_restores_rewinds_and_undoes() {
    in_browser(&mut lived_in(), "restoring");
}

#[test]
#[ignore = "needs Chromium"]
fn it_works_by_keyboard_in_the_dark_and_in_a_narrow_window() {
    in_browser(&mut lived_in(), "reaching");
}

#[test]
#[ignore = "needs Chromium"]
fn long_lists_come_in_pages_and_keep_their_place() {
    let mut machine = Machine::new().with_own_crontab();
    for number in 0..450 {
        machine.write(format!("work/file-{number:03}"), "");
    }
    machine.write("work/long.txt", String::from_iter((1..=2500).map(|number| format!("line {number}\n"))));
    for _ in 0..45 {
        machine.ok("create work");
    }
    in_browser(&mut machine, "paging");
}

#[test]
#[ignore = "needs Chromium"]
fn all_that_an_agent_wrote_stays_text() {
    const MARKUP: &str = "\"'><img src=x onerror=alert(1)><b id=planted>";
    let mut machine = Machine::new().with_own_crontab();
    let call = json!({"type": "toolCall", "name": MARKUP, "arguments": {MARKUP: MARKUP}});
    let message = json!({"role": "assistant", "content": [MARKUP, call, {"type": MARKUP}]});
    for (root, command) in [("work".to_owned(), "create"), (format!("project{MARKUP}"), "checkpoint")] {
        for night in ["", "again"] {
            machine.write(format!("{root}/{MARKUP}/{MARKUP}.txt"), format!("{MARKUP}{night}"));
            machine.write(format!("{root}/talk.jsonl"), format!("{message}\n{MARKUP}"));
            machine.write(format!("{root}/page.html"), "<script>alert(1)</script>");
            machine.write(format!("{root}/image.svg"), "<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>");
            machine.write(format!("{root}/disguised.png"), "<html><script>alert(1)</script>");
            let _ = std::os::unix::fs::symlink(MARKUP, machine.path(format!("{root}/link")));
            assert!(
                machine.command(command).args([&format!("./{root}"), "-m", MARKUP]).output().unwrap().status.success()
            );
        }
    }
    in_browser(&mut machine, "inert");
}
