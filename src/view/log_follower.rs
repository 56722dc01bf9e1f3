//! Keeping up with a store's log, without letting a server that is away hold up the names that are known.

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::error::{ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::threads::lock;
use crate::config::Context;
use crate::store::Store;

/// How long one reading of the log answers for the names that it has. A slow store is never read more often.
const LOG_LIFETIME: Duration = Duration::from_secs(1);

/// How long after the start of a reading of a slow store anyone still waits for it.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Reading {
    RunningSince(Instant),
    EndedAt(Instant),
}

pub(super) struct LogFollower {
    context: Arc<Context>,
    store: Store,
    reading: Mutex<Reading>,
    ended: Condvar,
}

impl LogFollower {
    pub fn new(context: Arc<Context>, store: Store) -> Arc<Self> {
        Arc::new(Self { context, store, reading: Mutex::new(Reading::EndedAt(Instant::now())), ended: Condvar::new() })
    }

    /// For a name that may be known.
    pub fn keep_current(self: &Arc<Self>) {
        self.read_if_older_than(LOG_LIFETIME);
    }

    /// For a listing, and for a name that is not known.
    pub fn look_for_new_snapshots(self: &Arc<Self>) {
        self.read_if_older_than(if self.store.is_slow() { LOG_LIFETIME } else { Duration::ZERO });
    }

    fn read_if_older_than(self: &Arc<Self>, age: Duration) {
        let mut reading = lock(&self.reading);
        let started = match *reading {
            Reading::EndedAt(end) if end.elapsed() < age => return,
            Reading::EndedAt(_) if !self.store.is_slow() => {
                self.read();
                *reading = Reading::EndedAt(Instant::now());
                return;
            }
            Reading::EndedAt(_) => {
                let follower = self.clone();
                let in_background = move || {
                    follower.read();
                    *lock(&follower.reading) = Reading::EndedAt(Instant::now());
                    follower.ended.notify_all();
                };
                if thread::Builder::new().spawn(in_background).is_err() {
                    return;
                }
                let now = Instant::now();
                *reading = Reading::RunningSince(now);
                now
            }
            Reading::RunningSince(start) => start,
        };
        let is_running = |reading: &mut Reading| matches!(reading, Reading::RunningSince(_));
        drop(self.ended.wait_timeout_while(reading, PATIENCE.saturating_sub(started.elapsed()), is_running));
    }

    /// If the log cannot be read, the snapshots that are known stay, since much of them may still be readable.
    fn read(&self) {
        if let Err(error) = self.try_to_read()
            && error.kind() != ErrorKind::Interrupted
        {
            self.context.warn(Topic::Store, format!("cannot look for new snapshots: {error}"));
        }
    }

    fn try_to_read(&self) -> Result<()> {
        if self.store.has_gone_back()? {
            let message = "the store's log is no longer the one that was mounted; mount again to see it as it is now";
            self.context.warn(Topic::Store, message);
            return Ok(());
        }
        self.store.refresh()?;
        Ok(())
    }
}
