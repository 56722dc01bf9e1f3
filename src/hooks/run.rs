//! What a hook does.
//!
//! The process that the agent starts only starts a worker and waits for it, for a limited time. It reads neither its
//! input nor any file, so nothing can make it hang. The worker takes the checkpoint, and goes on if it is left behind.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::agent::Agent;
use super::payload::Payload;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::some_of;
use crate::checkpoints::{Request, new_step, note_failure, project_of, start_watcher, take};
use crate::config::Context;
use crate::format::store::Trigger;
use crate::os::{self, Program};
use crate::root::GIT;

/// What the snapkeep command is given to run [`checkpoint_for_hook`], before the agent's name and the hook's id.
pub(crate) const WORKER_ARGUMENTS: [&str; 2] = ["background", "checkpoint"];

/// A turn is held for ten seconds at most, of which this leaves some for starting and ending.
const PATIENCE: Duration = Duration::from_secs(9);

/// Starts the worker on our standard input, and waits for it. It fails only if the worker cannot report for itself.
pub(crate) fn start_worker(program: &Path, agent: &OsStr) -> Result<()> {
    let [first, second] = WORKER_ARGUMENTS.map(OsStr::new);
    let hook_id = std::process::id().to_string();
    let worker = Program::new(&[program.as_os_str(), first, second, agent, hook_id.as_ref()]);
    match worker.run_or_leave_running(PATIENCE).at("run", program)? {
        Some(status) if !status.success() => {
            Err(Error::new(ErrorKind::Io, format!("the checkpoint failed ({status})")))
        }
        _ => Ok(()),
    }
}

/// Takes the checkpoint that `input` asks for, and notes any failure. The hook is the process `hook_id`.
pub(crate) fn checkpoint_for_hook(context: &Context, agent_name: &str, hook_id: u32, input: impl Read) {
    let read = Agent::named(agent_name).and_then(|agent| Ok((Payload::read(input)?, agent)));
    let (payload, agent) = match read {
        Ok(read) => read,
        Err(error) => return note_failure(context, Some(agent_name), None, error),
    };
    let trigger = agent.events.get(&payload.hook_event_name).copied().unwrap_or(Trigger::Manual);
    let message = match trigger {
        Trigger::Tool if payload.tool_name.as_ref().is_some_and(|tool| agent.read_only_tools.contains(tool)) => return,
        Trigger::Tool => payload.tool_call(),
        Trigger::Prompt => payload.prompt(),
        _ => String::new(),
    };
    let step = new_step(context, trigger, agent.name, payload.session_id.as_deref().unwrap_or_default(), &message);
    let request = Request { step, is_late: &|| os::parent_id() != hook_id };

    let dirs = directories(context, &agent, &payload);
    if dirs.is_empty() {
        let error = Error::new(ErrorKind::Invalid, "the agent did not say in which directory it works");
        note_failure(context, Some(agent.name), None, error);
    }
    for dir in dirs {
        if let Err(error) = take_completely(context, &dir, &request) {
            note_failure(context, Some(agent.name), Some(&project_of(context, &dir).unwrap_or(dir)), error);
        }
    }
}

/// Where the agent works now and, if it has moved on to another project, where it was started.
fn directories(context: &Context, agent: &Agent, payload: &Payload) -> Vec<PathBuf> {
    let started_in = agent.project_variable.as_ref().and_then(|name| context.variables.get(name)).map(PathBuf::from);
    let Some(cwd) = payload.cwd.clone().filter(|cwd| cwd.is_absolute()) else { return Vec::from_iter(started_in) };
    let Some(first) = started_in.filter(|dir| *dir != cwd).and_then(|dir| project_of(context, &dir).ok()) else {
        return vec![cwd];
    };
    // A plain directory in the first project is no project of its own.
    let is_in_first = |root: PathBuf| root == first || (root.starts_with(&first) && !root.join(GIT).exists());
    if project_of(context, &cwd).is_ok_and(is_in_first) { vec![first] } else { vec![cwd, first] }
}

fn take_completely(context: &Context, dir: &Path, request: &Request<'_>) -> Result<()> {
    let report = take(context, dir, request)?.into_report();
    start_watcher(context, &report.root);
    if report.is_complete() || !report.recorded {
        return Ok(());
    }
    let gaps: Vec<String> = report.not_saved.iter().map(|gap| format!("{} ({})", gap.path, gap.reason)).collect();
    Err(Error::new(ErrorKind::Unreadable, format!("{} is incomplete: {}", report.checkpoint, some_of(&gaps))))
}
