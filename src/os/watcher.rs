//! Being told by the kernel when something changes in a directory.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

use crate::base::path::Name;

/// Room for some hundred events.
const BUFFER: usize = 32 << 10;

/// A set of watched directories.
pub(crate) struct Watcher(OwnedFd);

/// A watched directory. It has the same id for as long as it exists, under whatever name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct WatchId(i32);

pub(crate) enum Event {
    /// The file of this name was written to.
    Written(WatchId, Name),
    /// Anything else, such as a new name, or that events have been lost.
    Other,
}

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
                Err(Errno::AGAIN | Errno::INTR) => return Ok(events),
                Err(cause) => return Err(cause.into()),
            };
            events.push(match event.file_name().and_then(|name| Name::new(name.to_bytes()).ok()) {
                Some(name) if event.events() == ReadFlags::MODIFY => Event::Written(WatchId(event.wd()), name),
                _ => Event::Other,
            });
            if reader.is_buffer_empty() {
                return Ok(events);
            }
        }
    }
}
