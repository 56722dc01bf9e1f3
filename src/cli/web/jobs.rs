//! The restores that the page has started. Each runs on a thread of its own, whatever the browser does.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use snapkeep::report::{ExtractReport, RestoreReport};
use snapkeep::{Call, CancelToken, Phase, Progress, Result};

use crate::cli::mutex::lock;

pub(super) enum Done {
    InPlace(Box<RestoreReport>),
    Elsewhere(Box<ExtractReport>),
}

#[derive(Clone, Default)]
pub(super) struct Status {
    pub phase: Option<Phase>,
    pub total: u64,
    pub done: u64,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct Job {
    pub cancel: CancelToken,
    pub outcome: OnceLock<Result<Done>>,
    status: Mutex<Status>,
}

impl Job {
    pub fn status(&self) -> Status {
        lock(&self.status).clone()
    }
}

impl Progress for Job {
    fn begin(&self, phase: Phase, total: u64) {
        let mut status = lock(&self.status);
        status.phase = Some(phase);
        status.total = total;
        status.done = 0;
    }

    fn advance(&self, bytes: u64) {
        lock(&self.status).done += bytes;
    }
}

#[derive(Default)]
pub(super) struct Jobs(Mutex<Vec<(Arc<Job>, JoinHandle<()>)>>);

impl Jobs {
    /// Returns its number, which counts from 1.
    pub fn start(&self, call: Call, work: impl FnOnce(&Call) -> Result<Done> + Send + 'static) -> usize {
        let job = Arc::new(Job::default());
        let listener = job.clone();
        let call = call.with_cancel(job.cancel.clone()).with_progress(job.clone()).on_notice(move |notice| {
            if notice.is_warning {
                lock(&listener.status).warnings.push(notice.message.clone());
            }
        });
        let running = job.clone();
        let thread = thread::spawn(move || {
            running.outcome.get_or_init(|| work(&call));
        });
        let mut jobs = lock(&self.0);
        jobs.push((job, thread));
        jobs.len()
    }

    pub fn get(&self, number: usize) -> Option<Arc<Job>> {
        Some(lock(&self.0).get(number.checked_sub(1)?)?.0.clone())
    }

    pub fn cancel_all_and_wait(&self) {
        let jobs = std::mem::take(&mut *lock(&self.0));
        for (job, thread) in jobs {
            job.cancel.cancel();
            let _ = thread.join();
        }
    }
}
