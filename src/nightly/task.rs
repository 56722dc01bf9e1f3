//! A run of the job as it goes: each step is tried, and what fails is told at once and kept for the report.

use super::patience::Patience;
use crate::base::error::{Error, ErrorKind, Result};
use crate::config::Context;
use crate::format::Label;
use crate::ops::copy::Tell;
use crate::report::{BackupReport, Event, Step, StepFailure};

/// A step, and what it is about.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    step: Step,
    source: Option<&'a Label>,
    /// `None` for the main store.
    remote: Option<&'a Label>,
}

impl<'a> Task<'a> {
    pub fn new(step: Step) -> Self {
        Self { step, source: None, remote: None }
    }

    pub fn of(self, source: &'a Label) -> Self {
        Self { source: Some(source), ..self }
    }

    pub fn at(self, remote: Option<&'a Label>) -> Self {
        Self { remote, ..self }
    }
}

pub(super) struct Run<'a> {
    pub context: &'a Context,
    /// Those that it saves.
    pub sources: Vec<&'a Label>,
    pub patience: Patience,
    pub tell: Tell<'a>,
    pub report: BackupReport,
}

impl Run<'_> {
    /// Does a step, and reports it if it fails. After an interrupt no step begins, and that is reported once.
    pub fn attempt<T>(&mut self, task: Task<'_>, work: impl FnOnce() -> Result<T>) -> Option<T> {
        if let Err(interrupted) = self.context.system.check_interrupt() {
            if !self.report.failed.iter().any(|failure| failure.error.kind() == ErrorKind::Interrupted) {
                self.fail(task, interrupted);
            }
            return None;
        }
        match work() {
            Ok(outcome) => Some(outcome),
            Err(error) => {
                self.fail(task, error);
                None
            }
        }
    }

    pub fn fail(&mut self, task: Task<'_>, error: Error) {
        let failure = StepFailure {
            source: task.source.cloned(),
            remote: task.remote.cloned(),
            step: task.step,
            error: self.context.reword(error),
        };
        (self.tell)(Event::Failed(&failure));
        self.report.failed.push(failure);
    }
}
