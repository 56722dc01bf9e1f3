//! What the fuzzer needs of hooks: reading an agent's message, and editing its settings.

use std::path::Path;

use super::agent::Agent;
use super::hook::Hook;
use super::payload::Payload;
use super::settings::SettingsHook;
use crate::base::error::Result;
use crate::checkpoints::new_step;
use crate::config::Context;
use crate::format::store::Trigger;
use crate::manifest::MAX_TEXT;
use crate::report::HookState;

/// It is only ever written into settings.
const PROGRAM: &str = "/opt/my tools/snapkeep";

pub(crate) fn read_payload(context: &Context, input: &[u8]) -> Result<()> {
    let payload = Payload::read(input)?;
    for message in [payload.prompt(), payload.tool_call()] {
        new_step(context, Trigger::Tool, "", payload.session_id.as_deref().unwrap_or_default(), &message);
    }
    Ok(())
}

/// Settings that had no hook of ours have to end with the very bytes that they had.
pub(crate) fn install_and_remove(context: &Context, file: &Path) -> Result<()> {
    let bytes = || context.system.disk.read(file, MAX_TEXT).expect("it is ours");
    let hook = SettingsHook { context, agent: &Agent::named("claude-code")?, file, timeout: 1 };
    let original = bytes();
    let before = hook.state(PROGRAM)?;
    hook.install(PROGRAM, before)?;
    assert_eq!(hook.state(PROGRAM).ok(), Some(HookState::Installed));
    hook.remove().expect("it has just been installed");
    assert_eq!(hook.state(PROGRAM).ok(), Some(HookState::Absent));
    if before == HookState::Absent {
        assert_eq!(String::from_utf8_lossy(&bytes()), String::from_utf8_lossy(&original));
    }
    Ok(())
}
