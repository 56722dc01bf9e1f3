//! Being told by the kernel when something changes in a directory, or in a file.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

use super::dirs::path_of;
use crate::base::path::Name;
use crate::os::events::{Event, WatchId};

/// Room for some hundred events.
const BUFFER: usize = 32 << 10;

/// What kernels before 5.11 allow, whatever the memory.
const OLD_WATCH_LIMIT: u64 = 8192;

/// How many watches all programs of one user may have together. A user namespace may have a lower limit.
pub(crate) fn watch_limit() -> u64 {
    let limits = ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];
    let read = |path| std::fs::read_to_string(path).ok()?.trim().parse().ok();
    limits.into_iter().filter_map(read).min().unwrap_or(OLD_WATCH_LIMIT)
}

/// A set of watched directories and files.
pub(crate) struct Watcher(OwnedFd);

impl Watcher {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// Watches the names and files in a directory, but not those further down.
    pub fn add(&self, dir: &Path) -> io::Result<WatchId> {
        let changes = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CREATE | WatchFlags::DELETE;
        let moves = WatchFlags::MOVE | WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
        let manner = WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::EXCL_UNLINK;
        Ok(WatchId(inotify::add_watch(&self.0, dir, changes | moves | manner)?))
    }

    /// Watches a file itself, so that what is done to it through a hard link elsewhere shows too.
    pub fn add_file(&self, dir: impl AsFd, name: &Name) -> io::Result<WatchId> {
        let changes = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE | WatchFlags::OPEN;
        let path = path_of(dir.as_fd())?.join(name);
        Ok(WatchId(inotify::add_watch(&self.0, path, changes | WatchFlags::DONT_FOLLOW)?))
    }

    /// Waits until an event has come or someone has connected, but no longer than `timeout`.
    pub fn wait(&self, listener: &impl AsFd, timeout: Duration) {
        let mut sources = [PollFd::new(&self.0, PollFlags::IN), PollFd::new(listener, PollFlags::IN)];
        // A signal only ends the wait early.
        let _ = poll(&mut sources, Timespec::try_from(timeout).ok().as_ref());
    }

    pub fn remove(&self, id: WatchId) {
        // The watch of a directory that has been deleted is gone already.
        let _ = inotify::remove_watch(&self.0, id.0);
    }

    /// Some of the events that have come, and none only if there are none. It never waits.
    pub fn take_events(&self) -> io::Result<Vec<Event>> {
        let mut buffer = vec![MaybeUninit::uninit(); BUFFER];
        let mut reader = Reader::new(&self.0, &mut buffer);
        let mut events = Vec::new();
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => return Ok(events),
                Err(Errno::INTR) => continue,
                Err(cause) => return Err(cause.into()),
            };
            let id = WatchId(event.wd());
            events.push(match event.file_name().and_then(|name| Name::new(name.to_bytes()).ok()) {
                Some(name) if event.events() == ReadFlags::MODIFY => Event::Written(id, name),
                None if event.events() == ReadFlags::OPEN => Event::Opened(id),
                _ if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => Event::Overflow,
                _ => Event::Changed(id),
            });
            if reader.is_buffer_empty() {
                return Ok(events);
            }
        }
    }
}
