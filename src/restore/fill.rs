//! Making a snapshot's files in a staging directory, from chunks that are read in pack order.
//!
//! It works a window of chunks at a time, so memory grows with neither the snapshot nor its files.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use tracing::{debug, trace};

use super::owners::Owners;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::format::snapshot::{Content, Entry, Extent, Node};
use crate::os::{Attributes, FileType};
use crate::root::{Destination, Put, Refused, Unmet};
use crate::snapshot::{Trees, of_size};
use crate::store::{Batch, is_damage};

/// How many chunks and paths are gathered before they are written. The more there are, the fewer blocks are read
/// twice. This many take a few megabytes to describe.
const WINDOW: usize = 16_384;

/// From a slow store, each block that is read twice costs a request.
const WINDOW_FOR_SLOW_STORE: usize = 8 * WINDOW;

/// How many of the files that were in their trees one thread makes at a time. Threads that work this far apart seldom
/// wait for the same directory.
const INLINE_BATCH: usize = 1024;

/// Down to this depth, one thread makes all directories.
const SHARED_DEPTH: usize = 2;

/// Carries out a batch in the staging directory, and returns what the target could not hold.
type PutBatch<'a, Target> = dyn Fn(&[(Target, Put<'_, Target>)]) -> Result<Vec<Unmet<Target>>> + Sync + 'a;

/// Is told of a file whose data is damaged. It gives the error back as `Ok` if the work goes on without the file.
type OnDamage<'a, Target> = dyn Fn(&Target, Error) -> Result<Error> + Sync + 'a;

/// What did not come out as the snapshot has it, by its name in the staging directory.
pub(super) struct Shortfall<Target> {
    pub unmet: Vec<Unmet<Target>>,
    /// Files that were not made because their data is damaged.
    pub damaged: BTreeMap<Target, Error>,
}

/// `Target` names a staged file: by its path in a restore into a directory, and by its step in a restore in place.
pub(super) struct Filler<'a, Target> {
    trees: &'a Trees,
    owners: &'a Owners,
    put: &'a PutBatch<'a, Target>,
    on_damage: &'a OnDamage<'a, Target>,
    window: Window<Target>,
    window_size: usize,
    /// For each group of hard links, the member that is written, with its entry.
    link_targets: HashMap<RelPath, (Target, Entry)>,
    /// The other members, each with its group. They are linked at the end, when their targets exist.
    links: Vec<(Target, RelPath)>,
    shortfall: Mutex<Shortfall<Target>>,
}

/// The work that has been gathered and not yet done.
struct Window<Target> {
    /// Directories and files without data, which have to exist before the chunks arrive.
    empties: Vec<(Target, Put<'static, Target>)>,
    /// Symbolic links and special files, which need no chunks.
    specials: Vec<(Target, Entry)>,
    /// Files whose bytes were in their trees.
    inline: Vec<(Target, Box<[u8]>, Attributes)>,
    files: Vec<PendingFile<Target>>,
    chunks: Vec<ObjectId>,
    /// Where each of `chunks` goes.
    destinations: Vec<ChunkDestination>,
}

/// A file that waits for its chunks.
struct PendingFile<Target> {
    path: Target,
    attributes: Attributes,
    /// Such a file is made, written and given its attributes in one go, when its chunk arrives.
    is_one_chunk: bool,
}

struct ChunkDestination {
    /// An index into the window's files.
    file: usize,
    offset: u64,
    size: u64,
}

impl<'a, Target: Destination + Ord + Send + Sync> Filler<'a, Target> {
    pub fn new(
        trees: &'a Trees,
        owners: &'a Owners,
        put: &'a PutBatch<'a, Target>,
        on_damage: &'a OnDamage<'a, Target>,
    ) -> Self {
        Self {
            trees,
            owners,
            put,
            on_damage,
            window: Window {
                empties: Vec::new(),
                specials: Vec::new(),
                inline: Vec::new(),
                files: Vec::new(),
                chunks: Vec::new(),
                destinations: Vec::new(),
            },
            window_size: if trees.store().is_slow() { WINDOW_FOR_SLOW_STORE } else { WINDOW },
            link_targets: HashMap::new(),
            links: Vec::new(),
            shortfall: Mutex::new(Shortfall { unmet: Vec::new(), damaged: BTreeMap::new() }),
        }
    }

    /// Makes `entry` at `path`, now or later. A directory is left owner-only, for the caller to finish.
    pub fn add(&mut self, path: Target, entry: &Entry) -> Result<()> {
        if let Some(group) = &entry.link
            && !entry.is_dir()
        {
            let (target, target_entry) =
                self.link_targets.entry(group.clone()).or_insert_with(|| (path.clone(), entry.clone()));
            // Members of a group whose entries differ, as in a crafted store, become separate files.
            if *target != path && target_entry == entry {
                self.trees.system().progress.advance(entry.size());
                self.links.push((path, group.clone()));
                return Ok(());
            }
        }
        self.add_unlinked(path, entry)
    }

    /// Does all that is left. `refused` is where `put` notes the paths that it could not make.
    pub fn finish(mut self, refused: &Refused) -> Result<Shortfall<Target>> {
        self.flush()?;
        let mut links = Vec::new();
        for (path, group) in take(&mut self.links) {
            let (target, entry) = self.link_targets[&group].clone();
            if refused.covers(&target.staged_path()) {
                // The file is still wanted under its other names, so this one is written and becomes their target.
                self.add_unlinked(path.clone(), &entry)?;
                self.flush()?;
                self.link_targets.insert(group, (path, entry));
                continue;
            }
            links.push((path, Put::Link(target, self.owners.attributes_of_new(&entry))));
            if links.len() >= WINDOW {
                self.put(&links)?;
                links.clear();
            }
        }
        self.put(&links)?;
        Ok(self.shortfall.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn add_unlinked(&mut self, path: Target, entry: &Entry) -> Result<()> {
        match &entry.node {
            Node::Dir(_) => self.window.empties.push((path, Put::Dir)),
            Node::File(content, _) => self.add_file(path, content, self.owners.attributes_of_new(entry))?,
            _ => self.window.specials.push((path, entry.clone())),
        }
        let Window { empties, specials, inline, chunks, .. } = &self.window;
        if empties.len() + specials.len() + inline.len() + chunks.len() >= self.window_size {
            self.flush()?;
        }
        Ok(())
    }

    fn add_file(&mut self, path: Target, content: &Content, attributes: Attributes) -> Result<()> {
        if content.0.is_empty() {
            self.window.empties.push((path, Put::File(&[], attributes)));
            return Ok(());
        }
        if let [Extent::Inline(bytes)] = &content.0[..] {
            self.window.inline.push((path, bytes.clone(), attributes));
            return Ok(());
        }
        let is_one_chunk = matches!(content.0[..], [Extent::Chunk(..)]);
        if !is_one_chunk {
            self.window.empties.push((path.clone(), Put::Blank(content.size())));
        }
        self.window.files.push(PendingFile { path, attributes, is_one_chunk });

        // A list that cannot be read costs only this file. A failure to write the window ends all the work.
        let mut flush_failed = false;
        let trees = self.trees;
        let listed = trees.extents(content, &mut |offset, extent| {
            let added = self.add_extent(offset, extent);
            flush_failed = added.is_err();
            added
        });
        match listed {
            Err(error) if !flush_failed => self.give_up_file(self.window.files.len() - 1, error),
            other => other,
        }
    }

    /// Adds an extent of the window's last file.
    fn add_extent(&mut self, offset: u64, extent: Extent) -> Result<()> {
        match extent {
            Extent::Chunk(id, size) => {
                self.window.chunks.push(id);
                self.window.destinations.push(ChunkDestination { file: self.window.files.len() - 1, offset, size });
            }
            Extent::Hole(size) => self.trees.system().progress.advance(size),
            Extent::List(..) => {}
            Extent::Inline(bytes) => {
                // We write these only as whole files, so this is rare enough to be done by itself.
                self.write_window()?;
                let path = self.window.files[self.window.files.len() - 1].path.clone();
                self.put(&[(path, Put::Part(offset, &bytes))])?;
            }
        }
        if self.window.chunks.len() > self.window_size {
            // More of the last file is to come, so it stays in the window, unfinished.
            self.write_window()?;
            self.finish_files(self.window.files.len() - 1)?;
        }
        Ok(())
    }

    /// Goes on without a file, if the error is damage and the caller allows that.
    fn give_up_file(&self, file: usize, error: Error) -> Result<()> {
        if !is_damage(&error) {
            return Err(error);
        }
        let path = &self.window.files[file].path;
        let damage = (self.on_damage)(path, error)?;
        debug!(path = %path.staged_path(), "going on without a file whose data is damaged");
        lock(&self.shortfall).damaged.insert(path.clone(), damage);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.write_window()?;
        self.finish_files(self.window.files.len())
    }

    /// Makes the window's paths and writes its chunks. Only its files are left in it.
    fn write_window(&mut self) -> Result<()> {
        trace!(files = self.window.files.len(), chunks = self.window.chunks.len(), "writing a window of chunks");
        self.make_empties()?;
        let mut specials = Vec::new();
        for (path, entry) in &self.window.specials {
            if let Some(put) = self.special(entry) {
                specials.push((path.clone(), put));
            }
        }
        self.put(&specials)?;
        self.window.inline.par_chunks(INLINE_BATCH).try_for_each(|files| self.write_inline(files))?;
        self.trees.reader().get_many(&self.window.chunks, |batch| self.write_chunks(batch))?;
        self.window.empties.clear();
        self.window.specials.clear();
        self.window.inline.clear();
        self.window.chunks.clear();
        self.window.destinations.clear();
        Ok(())
    }

    /// What lies near the top is made first. All beneath each of those directories is then one thread's job.
    fn make_empties(&self) -> Result<()> {
        let is_near_top = |(path, _): &(Target, Put<'_, Target>)| path.staged_path().depth() <= SHARED_DEPTH;
        let near_top: Vec<_> = self.window.empties.iter().filter(|one| is_near_top(one)).cloned().collect();
        self.put(&near_top)?;
        self.window.empties.par_split(is_near_top).try_for_each(|beneath| self.put(beneath))
    }

    fn special<'e>(&self, entry: &'e Entry) -> Option<Put<'e, Target>> {
        let attributes = self.owners.attributes_of_new(entry);
        match &entry.node {
            Node::Symlink(target) => Some(Put::Symlink(target, attributes)),
            Node::Fifo => Some(Put::Special(FileType::Fifo, 0, attributes)),
            Node::CharDevice(device) => Some(Put::Special(FileType::CharDevice, *device, attributes)),
            Node::BlockDevice(device) => Some(Put::Special(FileType::BlockDevice, *device, attributes)),
            Node::File(..) | Node::Dir(_) | Node::Gap(_) => None,
        }
    }

    fn write_inline(&self, files: &[(Target, Box<[u8]>, Attributes)]) -> Result<()> {
        self.trees.system().check_interrupt()?;
        let mut puts = Vec::with_capacity(files.len());
        for (path, bytes, attributes) in files {
            puts.push((path.clone(), Put::File(bytes, attributes.clone())));
        }
        self.put(&puts)?;
        self.trees.system().progress.advance(files.iter().map(|(_, bytes, _)| bytes.len() as u64).sum());
        Ok(())
    }

    /// Several threads call this at once, each with the chunks of some blocks.
    fn write_chunks(&self, batch: &Batch<'_>) -> Result<()> {
        let mut puts = Vec::with_capacity(batch.len());
        let mut bytes = 0;
        for (position, chunk) in batch {
            let ChunkDestination { file, offset, size } = self.window.destinations[*position];
            let PendingFile { path, attributes, is_one_chunk } = &self.window.files[file];
            match chunk.clone().and_then(|chunk| of_size(&self.window.chunks[*position], chunk, size)) {
                Ok(chunk) if *is_one_chunk => puts.push((path.clone(), Put::File(chunk, attributes.clone()))),
                Ok(chunk) => puts.push((path.clone(), Put::Part(offset, chunk))),
                Err(error) => self.give_up_file(file, error)?,
            }
            bytes = size.saturating_add(bytes);
        }
        self.put(&puts)?;
        self.trees.system().progress.advance(bytes);
        Ok(())
    }

    /// Takes the first `count` files out of the window. Those that were written in parts get their attributes, or
    /// are removed if a part was damaged.
    fn finish_files(&mut self, count: usize) -> Result<()> {
        let mut puts = Vec::new();
        for file in self.window.files.drain(..count) {
            if file.is_one_chunk {
                continue;
            }
            let is_damaged = lock(&self.shortfall).damaged.contains_key(&file.path);
            puts.push((file.path, if is_damaged { Put::Discard } else { Put::Finish(file.attributes) }));
        }
        self.put(&puts)
    }

    fn put(&self, batch: &[(Target, Put<'_, Target>)]) -> Result<()> {
        if !batch.is_empty() {
            let unmet = (self.put)(batch)?;
            lock(&self.shortfall).unmet.extend(unmet);
        }
        Ok(())
    }
}
