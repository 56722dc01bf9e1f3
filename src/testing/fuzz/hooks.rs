//! Targets for what an agent tells its hook, and for putting a hook into an agent's settings.

use super::home::Home;
use super::support::{SEPARATOR, pieces};
use crate::base::error::Result;
use crate::hooks::fuzzing;

pub(super) fn input_sample() -> Vec<u8> {
    let message = r#"{"hook_event_name": "PreToolUse", "session_id": "1", "cwd": "/app", "prompt": "tidy \ud83d",
        "tool_name": "Write", "tool_input": {"file_path": "/app/src/é.rs", "content": [1, {"a": null}]}}"#;
    message.into()
}

pub(super) fn input(input: &[u8]) -> Result<()> {
    fuzzing::read_payload(&Home::new().context, input)
}

pub(super) fn settings_sample() -> Vec<u8> {
    let settings = r#"{ // mine
        "model": "é", "hooks": {
          "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}, /* last */
          ],
          "Stop": [ ], "Other": [[1], "a"]
        },
    }"#;
    let outdated = r#"{"hooks": {"Stop": [1, {"hooks": [{"command": "a"},
        {"command": "old hook run claude-code >/dev/null 2>&1 || true"}]}, 2]}}"#;
    [settings, outdated].map(str::as_bytes).join(SEPARATOR)
}

/// Each piece is an agent's settings.
pub(super) fn settings(input: &[u8]) -> Result<()> {
    let mut outcome = Ok(());
    for piece in pieces(input).into_iter().take(2) {
        let home = Home::new();
        home.write("settings.json", piece);
        outcome = outcome.and(fuzzing::install_and_remove(&home.context, &home.path("settings.json")));
    }
    outcome
}
