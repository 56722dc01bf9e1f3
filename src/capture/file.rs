//! Capturing one ordinary file, which may be changing, growing or gone.

use std::io;

use super::chunker::Cut;
use super::pipeline::{Problem, Run};
use super::writer::Failure;
use crate::disk::Stat;
use crate::error::{Result, describe};
use crate::live::{Fingerprint, LiveFile, SQLITE_MAGIC};
use crate::path::RelPath;
use crate::snapshot::{Entry, Extent, Form, Meta, Node};
use crate::store::ObjectId;

/// How often a file that keeps changing is read.
const READS: usize = 3;

/// What the stat cache binds to a file's status.
pub(super) fn findings(entry: &Entry) -> impl serde::Serialize + '_ {
    (&entry.node, &entry.meta.xattrs)
}

impl Run<'_> {
    /// The earlier entry of a file that has not changed, if its objects are present.
    pub fn reused(&self, stat: &Stat, earlier: &Entry) -> Result<Option<Entry>> {
        if !earlier.content().map_or(Ok(false), |content| self.capture.writer.can_reuse(content))? {
            return Ok(None);
        }
        self.system.progress.advance(stat.size);
        Ok(Some(Entry { meta: Meta::new(stat, earlier.meta.xattrs.clone()), node: earlier.node.clone(), link: None }))
    }

    pub fn unchanged_file(&self, stat: &Stat, earlier: Option<&Entry>) -> Result<Option<Entry>> {
        let plain = earlier.filter(|earlier| matches!(earlier.node, Node::File(_, Form::Plain)));
        let vouched =
            plain.filter(|earlier| self.capture.stat_cache.confirm(Fingerprint::new([stat], &findings(earlier))));
        vouched.map_or(Ok(None), |earlier| self.reused(stat, earlier))
    }

    /// Turns a failure to read into an absence or a gap.
    pub fn settle(&self, path: &RelPath, stat: &Stat, outcome: Result<Entry, Failure>) -> Result<Option<Entry>> {
        match outcome {
            Ok(entry) => Ok(Some(entry)),
            Err(Failure::Store(error)) => Err(error),
            Err(Failure::Read(cause)) if cause.kind() == io::ErrorKind::NotFound => {
                self.note(path, Problem::Vanished);
                Ok(None)
            }
            Err(Failure::Read(cause)) => self.gap(path, stat, describe(&cause)).map(Some),
        }
    }

    pub fn file(
        &self,
        path: &RelPath,
        walked: &Stat,
        opened: io::Result<Box<dyn LiveFile + '_>>,
        earlier: Option<&Entry>,
    ) -> Result<Option<Entry>> {
        let read = || {
            let mut entry = self.read_once(path, &*opened?, earlier)?;
            for _ in 1..READS {
                if matches!(entry.node, Node::File(_, Form::Unsteady)) {
                    entry = self.read_once(path, &*self.capture.root.open_one(path)?, earlier)?;
                }
            }
            if matches!(entry.node, Node::File(_, Form::Unsteady)) {
                self.note(path, Problem::Unsteady);
            }
            Ok(entry)
        };
        self.settle(path, walked, read())
    }

    fn read_once(&self, path: &RelPath, file: &dyn LiveFile, earlier: Option<&Entry>) -> Result<Entry, Failure> {
        let (stat, earlier) = (file.stat(), earlier.and_then(Entry::content));
        let watched = Watched { file, has_magic: false.into() };
        let extents = self.capture.writer.chunks(&watched, stat.size, Cut::ByContent, earlier)?;
        let meta = Meta::new(stat, file.xattrs()?);
        let changed = file.changed()?;
        let whole = extents.iter().map(Extent::size).sum::<u64>() == stat.size;
        let steady = match changed {
            Some(now) => whole && now.size >= stat.size && still_begins_with(file, &extents)?,
            None => true,
        };
        let form = if steady { Form::Plain } else { Form::Unsteady };
        let entry = Entry { meta, node: Node::File(self.capture.writer.content(extents, earlier)?, form), link: None };
        if changed.is_none() && whole {
            self.capture.stat_cache.learn([stat], &findings(&entry), self.reading_began);
        }
        if watched.has_magic.into_inner() && !self.corrupt.contains(path) {
            self.note(path, Problem::NotADatabase("it was not a whole number of pages long".to_owned()));
        }
        Ok(entry)
    }
}

/// Whether the file has only grown, or only been touched, since these extents were read from it.
fn still_begins_with(file: &dyn LiveFile, extents: &[Extent]) -> io::Result<bool> {
    let (mut offset, mut stretches) = (0, Vec::new());
    for extent in extents {
        let end = offset + extent.size();
        match extent.id() {
            Some(_) => stretches.push(offset..end),
            None if file.next_data(offset)?.is_some_and(|data| data.start < end) => return Ok(false),
            None => {}
        }
        offset = end;
    }
    Ok(file.hash(&stretches)?.into_iter().eq(extents.iter().filter_map(Extent::id)))
}

/// Notices SQLite's header as the file's first bytes go by.
struct Watched<'a> {
    file: &'a dyn LiveFile,
    has_magic: std::sync::atomic::AtomicBool,
}

impl crate::live::Readable for Watched<'_> {
    fn read_into(&self, range: std::ops::Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let (at_start, before) = (range.start == 0, buffer.len());
        let count = self.file.read_into(range, buffer)?;
        if at_start && buffer[before..].starts_with(SQLITE_MAGIC) {
            self.has_magic.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        Ok(count)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<std::ops::Range<u64>>> {
        self.file.next_data(offset)
    }

    fn is_far(&self) -> bool {
        self.file.is_far()
    }

    fn hash(&self, stretches: &[std::ops::Range<u64>]) -> io::Result<Vec<ObjectId>> {
        self.file.hash(stretches)
    }

    fn expect(&self, stretches: &[std::ops::Range<u64>]) -> io::Result<()> {
        self.file.expect(stretches)
    }
}
