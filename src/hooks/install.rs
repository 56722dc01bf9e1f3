//! Installing, removing and listing hooks. What is wrong with one agent's files stops no other's.

use std::time::Duration;

use super::agent::{Agent, Method};
use super::hook::Hook;
use super::module::ModuleHook;
use super::settings::SettingsHook;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape_path;
use crate::checkpoints::recent_failures;
use crate::config::{Context, lasting_program};
use crate::report::{HookInfo, HookState};

/// Another edit holds the lock only for as long as a few small files take to write.
const LOCK_RETRY_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Install,
    Remove,
    List,
}

/// With no names, it is every agent that is installed here.
pub(crate) fn install(context: &Context, names: &[String]) -> Result<Vec<HookInfo>> {
    let mut agents = agents_named(names)?;
    agents.retain(|agent| !names.is_empty() || agent.is_installed(context));
    if agents.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "none of the agents that have a hook was found on this machine")
            .with_hint("name the agent, or watch the project instead"));
    }
    for_each_agent(context, &agents, Verb::Install)
}

/// With no names, it is every agent that has the hook.
pub(crate) fn remove(context: &Context, names: &[String]) -> Result<Vec<HookInfo>> {
    let mut hooks = for_each_agent(context, &agents_named(names)?, Verb::Remove)?;
    hooks.retain(|hook| !names.is_empty() || hook.changed || hook.error.is_some());
    Ok(hooks)
}

pub(crate) fn list(context: &Context) -> Result<Vec<HookInfo>> {
    for_each_agent(context, &Agent::all()?, Verb::List)
}

fn agents_named(names: &[String]) -> Result<Vec<Agent>> {
    if names.is_empty() { Agent::all() } else { names.iter().map(|name| Agent::named(name)).collect() }
}

fn for_each_agent(context: &Context, agents: &[Agent], verb: Verb) -> Result<Vec<HookInfo>> {
    let program = lasting_program(context, "a hook")?;
    let program = program.to_str().ok_or_else(|| {
        Error::new(ErrorKind::Usage, format!("{} is not valid UTF-8, so no hook can name it", escape_path(&program)))
    })?;
    let _lock = if verb == Verb::List {
        None
    } else {
        let folder = context.places.state.join("hooks");
        let dir = context.system.disk.make_private_dirs(&folder).at("make", &folder)?;
        context.system.wait_for_lock(dir.as_file(), LOCK_RETRY_PAUSE)?;
        Some(dir)
    };
    let failures = recent_failures(context);
    let mut hooks = Vec::new();
    for agent in agents {
        let (state, changed, error) = match apply(context, agent, program, verb) {
            Ok((state, changed)) => (state, changed, None),
            Err(error) => (HookState::Failed, false, Some(context.reword(error))),
        };
        hooks.push(HookInfo {
            agent: agent.name.to_owned(),
            agent_found: agent.is_installed(context),
            state,
            changed,
            file: agent.file(context),
            advice: agent.advice.clone().filter(|_| state == HookState::Installed),
            error,
            failures: failures.iter().filter(|failure| failure.agent.as_deref() == Some(agent.name)).cloned().collect(),
        });
    }
    Ok(hooks)
}

/// Returns the hook's state afterwards, and whether that is a change.
fn apply(context: &Context, agent: &Agent, program: &str, verb: Verb) -> Result<(HookState, bool)> {
    let file = &agent.file(context);
    let hook: &dyn Hook = match &agent.install {
        Method::Settings { timeout, .. } => &SettingsHook { context, agent, file, timeout: *timeout },
        Method::Module { source, beside, .. } => &ModuleHook { context, file, source, beside },
    };
    let before = hook.state(program)?;
    if verb == Verb::Install && before != HookState::Installed {
        hook.install(program, before)?;
        return Ok((HookState::Installed, true));
    }
    if verb == Verb::Remove && before != HookState::Absent {
        hook.remove()?;
        return Ok((HookState::Absent, true));
    }
    Ok((before, false))
}
