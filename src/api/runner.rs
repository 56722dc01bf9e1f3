//! Running a verb on threads of its own.
//!
//! Calls share no pool. A thread that waits for others takes up queued work meanwhile, so in a shared pool a call
//! that waits for its user's approval, or for a server, could hold up another call that has nothing to do with it.

use rayon::ThreadPool;

use crate::base::error::Result;
use crate::base::threads::thread_pool;
use crate::config::Context;

pub(super) struct Runner {
    pub context: Context,
    pool: ThreadPool,
}

impl Runner {
    pub fn new(context: Context) -> Result<Self> {
        /// What rayon takes to mean one thread for each core.
        const ALL_CORES: usize = 0;
        let threads = context.settings.threads.or(context.config.threads);
        Ok(Self { pool: thread_pool(threads.map_or(ALL_CORES, |threads| threads.get().into()))?, context })
    }

    pub fn run<T: Send>(&self, work: impl FnOnce(&Context) -> Result<T> + Send) -> Result<T> {
        let outcome = self.pool.install(|| work(&self.context));
        self.context.system.progress.end();
        outcome.map_err(|error| self.context.reword(error))
    }
}
