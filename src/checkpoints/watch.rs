//! Taking checkpoints as files change.
//!
//! The events here only say when to look. What has changed, a checkpoint finds out for itself: from the project's watcher,
//! which runs on a thread of its own unless another process is one already, or by a walk.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use tracing::debug;

use super::failures::note_failure;
use super::find::project_of;
use super::steps::new_step;
use super::take::{Request, take};
use super::watcher::become_watcher;
use crate::base::error::{Result, describe};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::config::Context;
use crate::format::store::Trigger;
use crate::os::{self, CancelToken, WatchId, Watcher};
use crate::report::Event;
use crate::root::{Scan, WatcherServer};

/// How long a project has to be still after a change.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// A project is walked this often even if it never settles, or if no event comes, as none does for a write through a
/// memory mapping or from another machine.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// How often it is walked while some of it is not watched, or after a failure.
const WAIT_WHEN_BLIND: Duration = Duration::from_secs(5);

/// How often events, the clocks and a cancellation are looked at.
const TICK: Duration = Duration::from_millis(100);

/// So many reads drain the kernel's whole queue, and a flood of events cannot hold up the checkpoint that is due.
const MOST_READS: usize = 64;

/// Runs until the call is cancelled.
pub(crate) fn watch(context: &Context, dirs: &[PathBuf], tell: &dyn Fn(Event<'_>)) -> Result<()> {
    let mut projects: Vec<Watched> = Vec::new();
    for dir in dirs {
        let root = project_of(context, dir)?;
        if projects.iter().all(|other| other.root != root) {
            context.note(Topic::Project, format!("Watching {}.", escape_path(&root)));
            projects.push(Watched::new(root));
        }
    }
    let ended = &CancelToken::new();
    thread::scope(|scope| {
        let _ends_the_watchers = CancelOnDrop(ended);
        for project in &projects {
            let root = project.root.clone();
            // It is there before the first checkpoint, which tells it what to watch.
            let server = become_watcher(context, &root);
            thread::Builder::new().spawn_scoped(scope, move || be_watcher(context, &root, server, ended)).ok();
        }
        while context.system.check_interrupt().is_ok() {
            for project in &mut projects {
                project.take_events();
                if project.timer.is_due(Instant::now()) {
                    project.checkpoint(context, tell);
                }
            }
            context.system.clock.sleep(TICK);
        }
    });
    Ok(())
}

struct CancelOnDrop<'a>(&'a CancelToken);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Is the project's watcher until that is cancelled, whenever no other process is.
fn be_watcher(context: &Context, root: &Path, mut server: io::Result<Option<WatcherServer>>, cancel: &CancelToken) {
    loop {
        match server {
            Ok(Some(server)) => {
                if let Err(cause) = server.run(Duration::MAX, cancel) {
                    debug!(%cause, "the watcher has failed");
                }
            }
            Ok(None) => {}
            Err(cause) => debug!(%cause, "cannot start a watcher"),
        }
        let next_try = Instant::now() + WAIT_WHEN_BLIND;
        while Instant::now() < next_try {
            if cancel.is_cancelled() {
                return;
            }
            thread::sleep(TICK);
        }
        server = become_watcher(context, root);
    }
}

/// When the next checkpoint is due.
#[derive(Default)]
struct Timer {
    last_walk: Option<Instant>,
    /// The last change since that walk began.
    last_change: Option<Instant>,
    is_blind: bool,
}

impl Timer {
    fn is_due(&self, now: Instant) -> bool {
        let longest_wait = if self.is_blind { WAIT_WHEN_BLIND } else { LONGEST_WAIT };
        self.last_walk.is_none_or(|walk| now >= walk + longest_wait)
            || self.last_change.is_some_and(|change| now >= change + SETTLING_TIME)
    }
}

struct Watched {
    root: PathBuf,
    timer: Timer,
    watcher: Option<Watcher>,
    directories: HashMap<WatchId, RelPath>,
    /// Writes to these, such as a large log, would keep the project from ever settling.
    left_out: HashSet<RelPath>,
    /// The last warning, so that it is not repeated.
    last_warning: Option<String>,
}

impl Watched {
    fn new(root: PathBuf) -> Self {
        Self {
            root,
            timer: Timer::default(),
            watcher: None,
            directories: HashMap::new(),
            left_out: HashSet::new(),
            last_warning: None,
        }
    }

    fn take_events(&mut self) {
        let Some(watcher) = &self.watcher else { return };
        for _ in 0..MOST_READS {
            let events = watcher.take_events().unwrap_or_else(|_| vec![os::Event::Overflow]);
            if events.is_empty() {
                return;
            }
            if events.iter().any(|event| self.matters(event)) {
                self.timer.last_change = Some(Instant::now());
            }
        }
    }

    fn matters(&self, event: &os::Event) -> bool {
        let os::Event::Written(id, name) = event else { return true };
        self.directories.get(id).is_none_or(|dir| !self.left_out.contains(&dir.join(name)))
    }

    fn checkpoint(&mut self, context: &Context, tell: &dyn Fn(Event<'_>)) {
        self.timer = Timer { last_walk: Some(Instant::now()), last_change: None, is_blind: true };
        let request = Request { step: new_step(context, Trigger::Watch, "", "", ""), is_late: &|| false };
        let root = escape_path(&self.root);
        let warning = match take(context, &self.root, &request) {
            Ok(taken) => {
                let watching = self.watch_directories(&taken.scan);
                self.timer.is_blind = watching.is_err();
                if taken.report.recorded {
                    tell(Event::Checkpoint(&taken.report));
                }
                let seconds = WAIT_WHEN_BLIND.as_secs();
                watching.err().map(|cause| {
                    format!(
                        "not all of {root} can be watched ({}), so it is walked every {seconds} seconds",
                        why_not(&cause)
                    )
                })
            }
            Err(_) if context.system.interrupt.is_cancelled() => return,
            Err(error) => {
                let warning = format!("cannot take a checkpoint of {root}: {error}");
                note_failure(context, None, Some(&self.root), error);
                Some(warning)
            }
        };
        if let Some(warning) = &warning
            && self.last_warning.as_ref() != Some(warning)
        {
            context.warn(Topic::Project, warning);
        }
        self.last_warning = warning;
    }

    /// Watches the directories that the walk entered or passed over, and no others.
    fn watch_directories(&mut self, scan: &Scan) -> io::Result<()> {
        self.left_out = scan.left_out.iter().map(|left_out| left_out.path.clone()).collect();
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            none => none.insert(Watcher::new()?),
        };
        let mut paths = vec![RelPath::root()];
        let mut passed_over = HashSet::new();
        scan.each_matching(|_, stat| stat.is_dir(), &mut |dir, found| {
            if let Some(directory) = found.directory() {
                paths.push(dir.join(&found.name));
                if directory.is_passed_over() {
                    passed_over.insert(dir.join(&found.name));
                }
            }
        });
        let mut outcome = Ok(());
        let mut before = std::mem::take(&mut self.directories);
        for path in paths {
            match watcher.add(&full_path(&self.root, &path)) {
                Ok(id) => {
                    // Something may have changed there between the walk and now.
                    if before.remove(&id).is_none() {
                        self.timer.last_change = Some(Instant::now());
                    }
                    self.directories.insert(id, path);
                }
                Err(cause) if os::is_gone(&cause) => self.timer.last_change = Some(Instant::now()),
                Err(cause) => outcome = Err(cause),
            }
        }
        for (id, path) in before {
            if path.ancestors().any(|ancestor| passed_over.contains(&ancestor)) {
                self.directories.insert(id, path);
            } else {
                watcher.remove(id);
            }
        }
        debug!(directories = self.directories.len(), "watching");
        outcome
    }
}

fn full_path(root: &Path, path: &RelPath) -> PathBuf {
    if path.is_root() { root.to_owned() } else { root.join(path.to_path()) }
}

/// The kernel reports its limit on watches as a full disk.
fn why_not(cause: &io::Error) -> String {
    if cause.kind() == io::ErrorKind::StorageFull {
        "fs.inotify.max_user_watches is too low".to_owned()
    } else {
        describe(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_is_due_once_changes_settle_and_twice_a_minute_while_they_do_not() {
        let start = Instant::now();
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let changed_at =
            |milliseconds| Timer { last_walk: Some(start), last_change: Some(at(milliseconds)), is_blind: false };
        assert!(Timer::default().is_due(start));
        assert!(!changed_at(2_000).is_due(at(2_900)));
        assert!(changed_at(2_000).is_due(at(3_000)));
        assert!(!changed_at(29_500).is_due(at(29_900)));
        assert!(changed_at(29_900).is_due(at(30_000)));
        assert!(Timer { is_blind: true, ..changed_at(4_900) }.is_due(at(5_000)));
    }
}
