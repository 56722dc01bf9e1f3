//! Keeping each directory's summary for exactly as long as nothing can have changed in it or beneath it.
//!
//! A summary is kept only if its directory, and all beneath it, was watched from before the walk that made it. The kernel
//! queues an event before the call that caused it returns, and the queue is emptied before each answer.
//!
//! Two kinds of write give no event for a directory. One through a hard link elsewhere does for the file, so each file has
//! a watch of its own. One through a mapping gives none at all, so a file that may be open for writing has its status checked
//! before each answer, which is all that a walk would do.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tracing::debug;

use super::messages::{Answer, Conditions, Visit};
use crate::base::path::{Name, RelPath};
use crate::format::Time;
use crate::os::{self, Cursor, Dir, Disk, Event, FileId, Listener, Stat, WatchId, Watcher};
use crate::root::summary::{Summary, Ticket, Unchanged};

/// With more files than this that have been opened, it pays to ask the kernel which of them have a writer.
const MANY_OPENED: usize = 256;

/// So many are asked about between two looks at the socket.
const PROBES_AT_ONCE: usize = 64;

/// Each removal of a watch queues an event, so only this many are made before the queue is emptied again.
const REMOVALS_AT_ONCE: usize = 1024;

/// So many reads empty the kernel's whole queue several times over. If events still come, none is trusted.
const MOST_READS: usize = 1024;

pub(super) struct Tracker {
    disk: Disk,
    root: PathBuf,
    watcher: Watcher,
    conditions: Option<Conditions>,
    /// The ticket of the latest answer.
    ticket: Ticket,
    directories: BTreeMap<RelPath, WatchedDirectory>,
    paths: HashMap<WatchId, RelPath>,
    files: HashMap<WatchId, WatchedFile>,
    /// The files that have been opened since they were last found to have no writer, and those that were found to have one.
    opened: BTreeSet<WatchId>,
    with_writers: BTreeSet<WatchId>,
    /// Half of what it had when the kernel last refused it a watch.
    ceiling: usize,
    to_remove: Vec<WatchId>,
}

/// A directory in which nothing has happened since it was watched. The first event ends that.
struct WatchedDirectory {
    identity: FileId,
    watch: WatchId,
    files: Vec<WatchId>,
    /// The last ticket given out before it was watched, or before something changed beneath it.
    changed_after: Ticket,
    summary: Option<Box<Summary>>,
}

struct WatchedFile {
    directory: WatchId,
    name: Name,
    /// Only such a one can be mapped, and is safe to open.
    is_regular: bool,
    inode: u64,
    ctime: Time,
}

impl WatchedFile {
    fn is_still(&self, now: io::Result<Stat>) -> bool {
        now.is_ok_and(|now| now.inode == self.inode && now.ctime == self.ctime)
    }
}

impl Tracker {
    pub fn new(disk: &Disk, root: &Path) -> io::Result<Self> {
        Ok(Self {
            disk: disk.clone(),
            root: root.to_owned(),
            watcher: Watcher::new()?,
            conditions: None,
            ticket: 0,
            directories: BTreeMap::new(),
            paths: HashMap::new(),
            files: HashMap::new(),
            opened: BTreeSet::new(),
            with_writers: BTreeSet::new(),
            ceiling: usize::MAX,
            to_remove: Vec::new(),
        })
    }

    pub fn watches(&self) -> usize {
        self.paths.len() + self.files.len()
    }

    /// See [`Watcher::wait`].
    pub fn wait(&self, listener: &Listener, timeout: Duration) {
        self.watcher.wait(listener, timeout);
    }

    pub fn answer(&mut self, conditions: Conditions) -> Answer {
        if self.conditions.replace(conditions) != Some(conditions) {
            self.unwatch_all();
        }
        self.take_events();
        self.check_opened_files();
        // A mapping that ended during that check has given an event.
        self.take_events();

        let mut unchanged = Unchanged::new();
        let mut outer: Option<&RelPath> = None;
        for (path, directory) in &self.directories {
            if let Some(summary) = &directory.summary
                && !outer.is_some_and(|outer| path.starts_with(outer))
            {
                unchanged.insert(path.clone(), (**summary).clone());
                outer = Some(path);
            }
        }
        self.ticket += 1;
        Answer { ticket: self.ticket, unchanged }
    }

    /// Takes the summaries of a walk where it can vouch for them, and otherwise watches their directories for the next.
    pub fn learn(&mut self, conditions: Conditions, ticket: Ticket, visits: Vec<(RelPath, Visit)>, max_watches: usize) {
        if self.conditions != Some(conditions) {
            return;
        }
        self.unwatch_all_but(&visits);
        self.take_events();
        // It is opened only for the moment, so that the project's disk can be unmounted.
        let Ok(root) = self.disk.open_dir(&self.root) else { return self.unwatch_all() };
        let mut cursor = Cursor::new(&root);
        // The innermost come first, since one that is not watched spoils the summaries of all above it.
        for (path, visit) in visits.into_iter().rev() {
            let watched = self.directories.get_mut(&path);
            match (visit, watched) {
                (Visit::PassedOver, Some(directory)) if directory.summary.is_some() => {}
                (Visit::PassedOver, _) => self.spoil_ancestors(&path),
                (Visit::Listed(summary), Some(directory)) if directory.identity == summary.identity => {
                    if directory.changed_after < ticket {
                        directory.summary = Some(summary);
                    }
                }
                (Visit::Listed(summary), _) => {
                    self.unwatch(&path);
                    self.take_events();
                    let max_watches = max_watches.min(self.ceiling);
                    let begun = cursor.dir(&path).and_then(|dir| self.watch(&path, dir, summary.identity, max_watches));
                    if let Err(cause) = begun {
                        self.give_up_on(&path, &cause);
                    }
                }
            }
        }
        self.take_events();
    }

    fn give_up_on(&mut self, path: &RelPath, cause: &io::Error) {
        debug!(%path, %cause, "cannot watch a directory, so every checkpoint walks it");
        // The kernel reports its limit as a full disk. The user's other programs then have no watch left either.
        if cause.kind() == io::ErrorKind::StorageFull {
            self.ceiling = self.watches() / 2;
            self.unwatch_all();
        }
        self.unwatch(path);
    }

    fn watch(&mut self, path: &RelPath, dir: &Dir, identity: FileId, max_watches: usize) -> io::Result<()> {
        if dir.as_file().stat()?.identity() != identity || !dir.as_file().can_be_watched() {
            return Err(io::Error::other("it has been replaced, or its filesystem does not report every change"));
        }
        let watch = self.watcher.add(&dir.path_to(".")?)?;
        self.check_is_new(watch)?;
        self.paths.insert(watch, path.clone());
        let directory =
            WatchedDirectory { identity, watch, files: Vec::new(), changed_after: self.ticket, summary: None };
        self.directories.insert(path.clone(), directory);

        let listing = dir.open_dir(".")?.list()?;
        if self.watches() + listing.len() > max_watches {
            return Err(io::Error::other("fs.inotify.max_user_watches is too low"));
        }
        for listed in listing {
            if listed.is_dir != Some(true) {
                self.watch_file(path, dir, watch, listed.name)?;
            }
        }
        Ok(())
    }

    fn watch_file(&mut self, path: &RelPath, dir: &Dir, directory: WatchId, name: Name) -> io::Result<()> {
        let stat = dir.stat(&name)?;
        if stat.is_dir() {
            return Ok(());
        }
        if stat.uid != os::own_ids().0 && !os::is_superuser() {
            return Err(io::Error::other("it has a file of another user, about whose writers the kernel says nothing"));
        }
        let watch = self.watcher.add_file(dir, &name)?;
        self.check_is_new(watch)?;
        let file = WatchedFile { directory, name, is_regular: stat.is_file(), inode: stat.inode, ctime: stat.ctime };
        self.files.insert(watch, file);
        self.note_opened(watch);
        if let Some(watched) = self.directories.get_mut(path) {
            watched.files.push(watch);
        }
        Ok(())
    }

    /// A bind mount or a hard link can give one thing two paths, and its events would then count for only one.
    fn check_is_new(&self, watch: WatchId) -> io::Result<()> {
        if self.paths.contains_key(&watch) || self.files.contains_key(&watch) {
            return Err(io::Error::other("something in it is watched under another path"));
        }
        Ok(())
    }

    /// Empties the kernel's queue.
    pub fn take_events(&mut self) {
        let mut reads = 0;
        loop {
            let kept = self.to_remove.len().saturating_sub(REMOVALS_AT_ONCE);
            for watch in self.to_remove.split_off(kept) {
                self.watcher.remove(watch);
            }
            let events = self.watcher.take_events().unwrap_or_else(|_| vec![Event::Overflow]);
            if events.is_empty() && self.to_remove.is_empty() {
                return;
            }
            for event in events {
                self.take_event(event);
            }
            reads += 1;
            if reads >= MOST_READS {
                self.unwatch_all();
                if self.to_remove.is_empty() {
                    return;
                }
            }
        }
    }

    fn take_event(&mut self, event: Event) {
        match event {
            Event::Opened(watch) => self.note_opened(watch),
            Event::Written(watch, _) | Event::Changed(watch) => {
                let directory = self.files.get(&watch).map_or(watch, |file| file.directory);
                if let Some(path) = self.paths.get(&directory).cloned() {
                    self.unwatch(&path);
                }
            }
            Event::Overflow => self.unwatch_all(),
        }
    }

    fn note_opened(&mut self, watch: WatchId) {
        if self.files.get(&watch).is_some_and(|file| file.is_regular) && !self.with_writers.contains(&watch) {
            self.opened.insert(watch);
        }
    }

    fn check_opened_files(&mut self) {
        let Ok(root) = self.disk.open_dir(&self.root) else { return self.unwatch_all() };
        let mut changed = Vec::new();
        for watch in self.opened.iter().chain(&self.with_writers) {
            let file = &self.files[watch];
            let dir = &self.paths[&file.directory];
            // One call for the whole path is several times quicker. A link on the way could only lead to another file.
            if !file.is_still(root.stat(dir.join(&file.name).to_path())) {
                changed.push(dir.clone());
            }
        }
        for dir in changed {
            self.unwatch(&dir);
        }
    }

    pub fn has_many_opened_files(&self) -> bool {
        self.opened.len() > MANY_OPENED
    }

    /// Stops checking some of the opened files, if they have no writer. Returns whether more are left to ask about.
    pub fn probe_opened_files(&mut self) -> bool {
        let Ok(root) = self.disk.open_dir(&self.root) else { return false };
        let mut cursor = Cursor::new(&root);
        let mut probes = Vec::new();
        for watch in self.opened.iter().take(PROBES_AT_ONCE) {
            let file = &self.files[watch];
            probes.push((*watch, cursor.dir(&self.paths[&file.directory]).and_then(|dir| dir.open(&file.name))));
        }
        // These opens have given events too. Any that comes after this is another's.
        self.take_events();
        for (watch, open) in probes {
            let Some(file) = self.files.get(&watch) else { continue };
            self.opened.remove(&watch);
            if !open.as_ref().is_ok_and(|open| open.has_no_writer()) {
                self.with_writers.insert(watch);
            } else if !file.is_still(open.and_then(|open| open.stat())) {
                self.unwatch(&self.paths[&file.directory].clone());
            }
        }
        !self.opened.is_empty()
    }

    fn spoil_ancestors(&mut self, path: &RelPath) {
        for ancestor in path.ancestors().skip(1) {
            if let Some(directory) = self.directories.get_mut(&ancestor) {
                directory.changed_after = self.ticket;
                directory.summary = None;
            }
        }
    }

    /// Stops watching a directory, though not those beneath it, and drops the summaries of all above it.
    fn unwatch(&mut self, path: &RelPath) {
        self.spoil_ancestors(path);
        let Some(directory) = self.directories.remove(path) else { return };
        self.paths.remove(&directory.watch);
        self.to_remove.push(directory.watch);
        for watch in directory.files {
            self.files.remove(&watch);
            self.opened.remove(&watch);
            self.with_writers.remove(&watch);
            self.to_remove.push(watch);
        }
    }

    /// Stops watching what a walk no longer has a summary of, such as a directory that is ignored now.
    fn unwatch_all_but(&mut self, visits: &[(RelPath, Visit)]) {
        let mut visits = visits.iter().peekable();
        let mut last: Option<&(RelPath, Visit)> = None;
        let mut needless = Vec::new();
        for path in self.directories.keys() {
            while let Some(visit) = visits.next_if(|(visited, _)| visited <= path) {
                last = Some(visit);
            }
            let is_needed = match last {
                Some((visited, Visit::Listed(_))) => visited == path,
                Some((visited, Visit::PassedOver)) => path.starts_with(visited),
                None => false,
            };
            if !is_needed {
                needless.push(path.clone());
            }
        }
        for path in needless {
            self.unwatch(&path);
        }
    }

    fn unwatch_all(&mut self) {
        self.to_remove.extend(self.paths.drain().map(|(watch, _)| watch));
        self.to_remove.extend(self.files.drain().map(|(watch, _)| watch));
        self.directories.clear();
        self.opened.clear();
        self.with_writers.clear();
    }
}
