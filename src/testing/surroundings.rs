//! The disk, clock and randomness of a simulated machine.

use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use rustix::io::Errno;

use crate::base::threads::lock;
use crate::os::{self, Clock, Disk, Op, Random};

/// A disk call that is about to be made.
#[derive(Clone, Debug)]
pub(crate) struct DiskCall {
    /// It counts from 1, and starts again whenever the disk is given a hook or healed.
    pub number: usize,
    pub op: Op,
    /// For a rename, the new name.
    pub path: PathBuf,
}

type DiskHook = dyn Fn(&DiskCall) -> io::Result<()> + Send + Sync;

/// The real filesystem, with one hook that sees every call first and may fail it.
#[derive(Default)]
pub(crate) struct SimulatedDisk {
    count: AtomicUsize,
    hook: Mutex<Option<Arc<DiskHook>>>,
}

impl SimulatedDisk {
    pub fn as_disk(self: &Arc<Self>) -> Disk {
        let disk = self.clone();
        Disk::simulated(Arc::new(move |op, fd, name| {
            let number = disk.count.fetch_add(1, Ordering::Relaxed) + 1;
            let Some(hook) = lock(&disk.hook).clone() else { return Ok(()) };
            // On Linux that path is a link to the real one.
            let dir = os::path_of(fd).map(|path| std::fs::read_link(&path).unwrap_or(path));
            let dir = dir.ok().filter(|_| fd.as_raw_fd() != rustix::fs::CWD.as_raw_fd());
            hook(&DiskCall { number, op, path: dir.unwrap_or_default().join(name).components().collect() })
        }))
    }

    /// Replaces the hook, and counts from 1 again.
    pub fn hook(&self, hook: impl Fn(&DiskCall) -> io::Result<()> + Send + Sync + 'static) {
        self.heal();
        *lock(&self.hook) = Some(Arc::new(hook));
    }

    /// Drops the hook. Returns how many calls there were since the last hook or healing.
    pub fn heal(&self) -> usize {
        *lock(&self.hook) = None;
        self.count.swap(0, Ordering::Relaxed)
    }

    /// Fails the call with this number, and no other.
    pub fn fail_once(&self, number: usize) {
        self.hook(move |call| if call.number == number { Err(Errno::IO.into()) } else { Ok(()) });
    }

    /// Fails every call from this one on, so that the process can change nothing more, as if it had died.
    pub fn kill_at(&self, number: usize) {
        self.hook(move |call| if call.number >= number { Err(Errno::IO.into()) } else { Ok(()) });
    }

    /// Does `action` once, just before the first call that `when` picks.
    pub fn before(
        &self,
        when: impl Fn(&DiskCall) -> bool + Send + Sync + 'static,
        action: impl FnOnce() + Send + 'static,
    ) {
        let action = Mutex::new(Some(action));
        self.hook(move |call| {
            let due = lock(&action).take_if(|_| when(call));
            if let Some(action) = due {
                // The action gets a thread of its own. A worker that waits for another pool takes up further work of
                // its own pool meanwhile, so the interrupted process would not stand still.
                std::thread::spawn(action).join().unwrap();
            }
            Ok(())
        });
    }

    /// The calls that `work` makes.
    pub fn calls_of(&self, work: impl FnOnce()) -> Vec<DiskCall> {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let record = calls.clone();
        self.hook(move |call| {
            lock(&record).push(call.clone());
            Ok(())
        });
        work();
        self.heal();
        std::mem::take(&mut *lock(&calls))
    }
}

/// Starts at the real time, as files' ctimes do, and then moves only when it is set or slept on.
pub(crate) struct SimulatedClock(Mutex<Timestamp>);

impl Default for SimulatedClock {
    fn default() -> Self {
        Self(Mutex::new(Timestamp::now()))
    }
}

impl SimulatedClock {
    pub fn set(&self, time: Timestamp) {
        *lock(&self.0) = time;
    }

    pub fn advance(&self, duration: Duration) {
        *lock(&self.0) += duration;
    }
}

impl Clock for SimulatedClock {
    fn now(&self) -> Timestamp {
        *lock(&self.0)
    }

    fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }
}

/// One seed always gives the same bytes.
pub(crate) struct Seeded(Mutex<blake3::OutputReader>);

impl Seeded {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(blake3::Hasher::new().update(b"random").update(&seed.to_le_bytes()).finalize_xof()))
    }

    /// A number below `limit`.
    pub fn below(&self, limit: usize) -> usize {
        let mut bytes = [0; 8];
        self.fill(&mut bytes);
        (u64::from_le_bytes(bytes) % limit as u64) as usize
    }
}

impl Random for Seeded {
    fn fill(&self, bytes: &mut [u8]) {
        lock(&self.0).fill(bytes);
    }
}
