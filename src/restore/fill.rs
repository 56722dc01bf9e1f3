//! Making a snapshot's files in a staging directory, from chunks that are read in pack order.
//!
//! It works a window of chunks at a time, so memory grows with neither the snapshot nor its files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::Owners;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::os::{Attributes, FileType};
use crate::root::{Put, Refused, Unmet};
use crate::snapshot::{Content, Entry, Extent, Node, Trees, of_size};
use crate::store::{Batch, is_damage};

const WINDOW: usize = 16_384;

type Putter<'a> = dyn Fn(&[(RelPath, Put<'_>)]) -> Result<Vec<Unmet>> + Sync + 'a;

struct Pending {
    at: RelPath,
    attributes: Attributes,
    /// It is one chunk, and is made when that arrives.
    in_one_go: bool,
}

/// Where a wanted chunk goes.
struct Slot {
    file: usize,
    offset: u64,
    size: u64,
}

/// What did not come out as the snapshot has it, by its place in the staging directory.
#[derive(Default)]
pub(super) struct Shortfall {
    pub unmet: Vec<Unmet>,
    /// Files that were left out because their data is damaged.
    pub lost: BTreeMap<RelPath, Error>,
}

pub(super) struct Filler<'a> {
    trees: &'a Trees,
    owners: &'a Owners,
    put: &'a Putter<'a>,
    /// Decides whether the work goes on without a file whose data cannot be read.
    on_damage: &'a (dyn Fn(&RelPath, Error) -> Result<Error> + Sync),
    /// What has to exist before the window's chunks arrive.
    frames: Vec<(RelPath, Put<'static>)>,
    /// Links and special files, which need no chunks.
    others: Vec<(RelPath, Entry)>,
    files: Vec<Pending>,
    ids: Vec<ObjectId>,
    slots: Vec<Slot>,
    /// The first member of each group of hard links that was met.
    groups: HashMap<RelPath, (RelPath, Entry)>,
    /// The later members, each with its group.
    links: Vec<(RelPath, RelPath)>,
    shortfall: Mutex<Shortfall>,
}

impl<'a> Filler<'a> {
    pub fn new(
        trees: &'a Trees,
        owners: &'a Owners,
        put: &'a Putter<'a>,
        on_damage: &'a (dyn Fn(&RelPath, Error) -> Result<Error> + Sync),
    ) -> Self {
        let (frames, others, files, ids, slots, groups, links, shortfall) = Default::default();
        Self { trees, owners, put, on_damage, frames, others, files, ids, slots, groups, links, shortfall }
    }

    /// Makes `entry` at `at`, now or later. A directory is left owner-only, for the caller to finish.
    pub fn add(&mut self, at: RelPath, entry: &Entry) -> Result<()> {
        if let Some(group) = entry.link.as_ref().filter(|_| !entry.is_dir()) {
            let (first, same) = self.groups.entry(group.clone()).or_insert_with(|| (at.clone(), entry.clone()));
            if *first != at && same == entry {
                self.trees.system().progress.advance(entry.size());
                self.links.push((at, group.clone()));
                return Ok(());
            }
        }
        self.add_unlinked(at, entry)
    }

    fn add_unlinked(&mut self, at: RelPath, entry: &Entry) -> Result<()> {
        match &entry.node {
            Node::Dir(_) => self.frames.push((at, Put::Dir)),
            Node::File(content, _) => self.add_file(at, content, self.owners.attributes_of_new(entry))?,
            _ => self.others.push((at, entry.clone())),
        }
        if self.ids.len() + self.frames.len() + self.others.len() >= WINDOW { self.flush(false) } else { Ok(()) }
    }

    fn add_file(&mut self, at: RelPath, content: &Content, attributes: Attributes) -> Result<()> {
        if content.0.is_empty() {
            self.frames.push((at, Put::File(&[], attributes)));
            return Ok(());
        }
        let in_one_go = matches!(content.0[..], [Extent::Chunk(..)]);
        if !in_one_go {
            self.frames.push((at.clone(), Put::Blank(content.size())));
        }
        self.files.push(Pending { at, attributes, in_one_go });
        let (trees, mut failure) = (self.trees, None);
        let listed = trees.extents(content, &mut |offset, extent| {
            match extent {
                Extent::Chunk(id, size) => {
                    self.ids.push(id);
                    self.slots.push(Slot { file: self.files.len() - 1, offset, size });
                }
                Extent::Hole(size) => trees.system().progress.advance(size),
                Extent::List(..) => {}
            }
            if self.ids.len() > WINDOW {
                self.flush(true).inspect_err(|error| failure = Some(error.clone()))
            } else {
                Ok(())
            }
        });
        match (listed, failure) {
            (_, Some(error)) => Err(error),
            (Err(error), None) => self.lose(self.files.len() - 1, error),
            (Ok(()), None) => Ok(()),
        }
    }

    fn lose(&self, file: usize, error: Error) -> Result<()> {
        let at = &self.files[file].at;
        let error = if is_damage(&error) { (self.on_damage)(at, error)? } else { return Err(error) };
        lock(&self.shortfall).lost.insert(at.clone(), error);
        Ok(())
    }

    fn put(&self, batch: &[(RelPath, Put<'_>)]) -> Result<()> {
        if !batch.is_empty() {
            let unmet = (self.put)(batch)?;
            lock(&self.shortfall).unmet.extend(unmet);
        }
        Ok(())
    }

    /// Works off the window. `mid_file` says that more chunks of the last file are to come.
    fn flush(&mut self, mid_file: bool) -> Result<()> {
        self.put(&self.frames)?;
        let others = self.others.iter().filter_map(|(at, entry)| Some((at.clone(), self.special(entry)?)));
        self.put(&others.collect::<Vec<_>>())?;
        self.trees.reader().get_many(&self.ids, |batch| self.write(batch))?;

        let unfinished = if mid_file { self.files.pop() } else { None };
        let finish = |file: Pending| {
            let lost = lock(&self.shortfall).lost.contains_key(&file.at);
            (file.at, if lost { Put::Discard } else { Put::Finish(file.attributes) })
        };
        let files = std::mem::take(&mut self.files);
        self.put(&files.into_iter().filter(|file| !file.in_one_go).map(finish).collect::<Vec<_>>())?;
        self.files.extend(unfinished);
        self.frames.clear();
        self.others.clear();
        self.ids.clear();
        self.slots.clear();
        Ok(())
    }

    fn special<'e>(&self, entry: &'e Entry) -> Option<Put<'e>> {
        let attributes = self.owners.attributes_of_new(entry);
        match &entry.node {
            Node::Symlink(target) => Some(Put::Symlink(target, attributes)),
            Node::Fifo => Some(Put::Special(FileType::Fifo, 0, attributes)),
            Node::CharDevice(device) => Some(Put::Special(FileType::CharDevice, *device, attributes)),
            Node::BlockDevice(device) => Some(Put::Special(FileType::BlockDevice, *device, attributes)),
            Node::File(..) | Node::Dir(_) | Node::Gap(_) => None,
        }
    }

    fn write(&self, batch: &Batch<'_>) -> Result<()> {
        let (mut puts, mut bytes) = (Vec::with_capacity(batch.len()), 0);
        for (position, chunk) in batch {
            let Slot { file, offset, size } = self.slots[*position];
            let Pending { at, attributes, in_one_go } = &self.files[file];
            match chunk.clone().and_then(|chunk| of_size(&self.ids[*position], chunk, size)) {
                Ok(chunk) if *in_one_go => puts.push((at.clone(), Put::File(chunk, attributes.clone()))),
                Ok(chunk) => puts.push((at.clone(), Put::Part(offset, chunk))),
                Err(error) => self.lose(file, error)?,
            }
            bytes = size.saturating_add(bytes);
        }
        self.put(&puts)?;
        self.trees.system().progress.advance(bytes);
        Ok(())
    }

    /// `refused` is what the putter keeps of the paths that it could not make.
    pub fn finish(mut self, refused: &Refused) -> Result<Shortfall> {
        self.flush(false)?;
        let mut links = Vec::new();
        for (at, group) in std::mem::take(&mut self.links) {
            let (first, entry) = self.groups[&group].clone();
            if refused.covers(&first) {
                // The file is still wanted under its other names, so the next of them takes the lead.
                self.add_unlinked(at.clone(), &entry)?;
                self.flush(false)?;
                self.groups.insert(group, (at, entry));
                continue;
            }
            links.push((at, Put::Link(first, self.owners.attributes_of_new(&entry))));
            if links.len() >= WINDOW {
                self.put(&std::mem::take(&mut links))?;
            }
        }
        self.put(&links)?;
        Ok(std::mem::take(&mut *lock(&self.shortfall)))
    }
}
