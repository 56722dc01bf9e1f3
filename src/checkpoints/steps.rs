//! The steps that ask for checkpoints.
//!
//! A step that finds nothing changed records nothing, yet it may be the very command that does harm next. So it waits in
//! a small file of its project's, until the next checkpoint takes it into the log.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::base::error::{At, Result};
use crate::config::Context;
use crate::format::store::{IdleSteps, Listing, Step, Trigger};
use crate::format::{HistoryId, ObjectId, codec};

/// Every checkpoint's steps are in memory whenever the store is open.
const MAX_MESSAGE_BYTES: usize = 300;
const MAX_SESSION_BYTES: usize = 100;

/// How many idle steps are kept besides the last prompt. Agents make a few tool calls at once.
const LAST_STEPS: usize = 4;

/// Far more than those take.
const MAX_FILE: u64 = 64 << 10;

/// A step at this moment, with its texts cut short.
pub(crate) fn new_step(context: &Context, trigger: Trigger, agent: &str, session: &str, message: &str) -> Step {
    Step {
        time: context.system.clock.now().into(),
        trigger,
        agent: agent.to_owned(),
        session: cut_short(session, MAX_SESSION_BYTES),
        message: cut_short(message.trim(), MAX_MESSAGE_BYTES),
    }
}

fn cut_short(text: &str, room: usize) -> String {
    if text.len() <= room { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(room)]) }
}

fn path(context: &Context, history: &HistoryId) -> PathBuf {
    context.places.checkpoints().join("steps").join(history.name.as_str())
}

/// The steps since `newest`, the project's newest checkpoint. A damaged file costs only their labels.
pub(super) fn idle_steps(context: &Context, history: &HistoryId, newest: &Listing) -> IdleSteps {
    let bytes = context.system.disk.read(&path(context, history), MAX_FILE).unwrap_or_default();
    let steps = match codec::decode::<(ObjectId, Vec<Step>)>(&bytes, "the idle steps") {
        Ok((id, steps)) if id == newest.original_id() => steps,
        _ => Vec::new(),
    };
    IdleSteps { checkpoint: newest.checkpoint().unwrap_or(0), steps }
}

/// Notes a step that found the project as `newest` has it. The caller holds the project's lock.
pub(super) fn note_idle_step(context: &Context, history: &HistoryId, newest: &Listing, step: &Step) -> Result<()> {
    if step.agent.is_empty() && step.message.is_empty() {
        return Ok(());
    }
    let mut steps = idle_steps(context, history, newest).steps;
    steps.push(step.clone());
    if steps.len() > LAST_STEPS + 1 {
        let last_prompt = steps.iter().rposition(|step| step.trigger == Trigger::Prompt);
        steps.remove(if last_prompt == Some(0) { 1 } else { 0 });
    }
    let path = path(context, history);
    context.system.disk.save(&path, &codec::encode(&(newest.original_id(), steps))).at("write", &path)
}

pub(super) fn remove_idle_steps(context: &Context, history: &HistoryId) {
    let _ = std::fs::remove_file(path(context, history));
}

/// The steps at each of a project's checkpoints, by its number: first the one that recorded it, then the idle ones.
pub(super) struct Steps(BTreeMap<u64, Vec<Step>>);

impl Steps {
    pub fn load(context: &Context, history: &HistoryId, listings: &[Listing]) -> Self {
        let mut steps = BTreeMap::new();
        let mut idle = Vec::new();
        for listing in listings {
            if let Some(number) = listing.checkpoint()
                && let Some(step) = listing.fields.get(&Listing::STEP)
            {
                let message = listing.fields.get(&Listing::MESSAGE).unwrap_or_default();
                steps.insert(number, vec![Step { message, ..step }]);
                idle.extend(listing.fields.get(&Listing::IDLE_STEPS));
            }
        }
        if let Some(newest) = listings.iter().rfind(|listing| listing.checkpoint().is_some()) {
            idle.push(idle_steps(context, history, newest));
        }
        for IdleSteps { checkpoint, steps: later } in idle {
            if let Some(steps) = steps.get_mut(&checkpoint) {
                steps.extend(later);
            }
        }
        Self(steps)
    }

    pub fn at(&self, checkpoint: u64) -> &[Step] {
        self.0.get(&checkpoint).map_or(&[], Vec::as_slice)
    }

    /// The checkpoint that has the state before the last prompt.
    pub fn before_last_prompt(&self) -> Option<u64> {
        let has_prompt = |steps: &[Step]| steps.iter().any(|step| step.trigger == Trigger::Prompt);
        self.0.iter().rfind(|(_, steps)| has_prompt(steps)).map(|(number, _)| *number)
    }
}
