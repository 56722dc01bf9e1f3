//! Running a verb on threads of its own.
//!
//! Calls share no pool. A thread that waits for others takes up queued work meanwhile, so in a shared pool a call
//! that waits for its user's approval, or for a server, could hold up another call that has nothing to do with it.

use std::panic::resume_unwind;
use std::thread;

use crate::base::error::{At, Result};
use crate::base::threads::thread_pool;
use crate::config::Context;

/// What rayon takes to mean one thread for each core.
const ALL_CORES: usize = 0;

pub(super) fn run<T: Send>(context: &Context, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let outcome = if rayon::current_thread_index().is_some() {
        // The caller is a worker of some pool, perhaps in a callback of ours. Were it to wait for our pool, it would
        // take up its own pool's work meanwhile, and so enter the same callback again with its mutexes held.
        thread::scope(|scope| {
            let waiter = thread::Builder::new().spawn_scoped(scope, || in_new_pool(context, work));
            waiter.at("start", "a thread")?.join().unwrap_or_else(|panic| resume_unwind(panic))
        })
    } else {
        in_new_pool(context, work)
    };
    context.system.progress.end();
    outcome.map_err(|error| context.reword(error))
}

fn in_new_pool<T: Send>(context: &Context, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    context.system.check_interrupt()?;
    let threads = context.settings.threads.or(context.config.threads);
    thread_pool(threads.map_or(ALL_CORES, |threads| threads.get().into()))?.install(work)
}
