//! Making the most of a random read. To answer one, a block of up to 4 MiB is decoded. A thread then hands the kernel
//! all that the file has in that block, so that it is not decoded again for each page.
//!
//! The bytes are read and checked like any others. It is only a saving, so whatever fails here is passed over.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fuser::{INodeNo, Notifier};
use snapkeep::view::{Inode, View};

/// The kernel asks for more than this at a time of a file that is read in order, except near its start.
const LARGEST_RANDOM_READ: usize = 64 << 10;
const START_OF_FILE: u64 = 1 << 20;

/// So many reads wait their turn. On a busy machine, the blocks of more would have left the view's cache by then.
const QUEUE_LENGTH: usize = 2;

/// How soon an idle thread notices that it is to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct RandomRead {
    file: Inode,
    offset: u64,
}

/// Where the filesystem notes the reads that it has answered.
pub(super) struct Reads(SyncSender<RandomRead>);

pub(super) fn queue() -> (Reads, Receiver<RandomRead>) {
    let (sender, receiver) = mpsc::sync_channel(QUEUE_LENGTH);
    (Reads(sender), receiver)
}

impl Reads {
    /// It never waits.
    pub fn note(&self, file: Inode, offset: u64, length: usize) {
        if length <= LARGEST_RANDOM_READ && offset >= START_OF_FILE {
            let _ = self.0.try_send(RandomRead { file, offset });
        }
    }
}

/// The thread. It may wait in the kernel for a page that a read has locked, and no signal ends that wait. So it is none
/// of the threads that answer reads, and dropping this ends it while those still run.
pub(super) struct Prefetcher {
    should_stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Prefetcher {
    pub fn start(view: Arc<View>, reads: Receiver<RandomRead>, kernel: Notifier) -> io::Result<Self> {
        let should_stop = Arc::new(AtomicBool::new(false));
        let shared = should_stop.clone();
        let thread = thread::Builder::new().spawn(move || work_until(&shared, &view, &reads, &kernel))?;
        Ok(Self { should_stop, thread: Some(thread) })
    }
}

impl Drop for Prefetcher {
    fn drop(&mut self) {
        self.should_stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// The ranges of a file that lie in one block.
struct Block {
    file: Inode,
    ranges: Vec<Range<u64>>,
}

impl Block {
    fn holds(&self, read: &RandomRead) -> bool {
        self.file == read.file && self.ranges.iter().any(|range| range.contains(&read.offset))
    }
}

fn work_until(should_stop: &AtomicBool, view: &View, reads: &Receiver<RandomRead>, kernel: &Notifier) {
    // The reads that came while one block was being handed over are often in that very block.
    let mut last: Option<Block> = None;
    while !should_stop.load(Ordering::Relaxed) {
        let read = match reads.recv_timeout(POLL_INTERVAL) {
            Ok(read) => read,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        if last.as_ref().is_some_and(|block| block.holds(&read)) {
            continue;
        }
        if let Ok(ranges) = view.ranges_stored_with(read.file, read.offset) {
            let block = Block { file: read.file, ranges };
            hand_over(view, &block, kernel);
            last = Some(block);
        }
    }
}

fn hand_over(view: &View, block: &Block, kernel: &Notifier) {
    for range in &block.ranges {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let Ok(length) = view.read_at(block.file, range.start, &mut bytes) else { return };
        if kernel.store(INodeNo(block.file.0), range.start, &bytes[..length]).is_err() {
            return;
        }
    }
}
