//! Reading the scope of a safety snapshot. It is streamed, because its paths can be long and many.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use super::roots::in_other_root;
use super::trees::Trees;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::format::snapshot::{MAX_SCOPE, NOTES_START, Note, Origin, PATH_END, Record};
use crate::format::{Label, codec};

/// What a safety snapshot is about.
pub(crate) struct SafetyScope {
    /// The paths that it speaks for. Those that its tree lacks were absent.
    pub paths: BTreeSet<RelPath>,
    /// Only a restore needs the notes, so they are decoded on demand.
    encoded_notes: Vec<u8>,
    /// The root that it has been narrowed to.
    root: Option<Label>,
}

impl SafetyScope {
    /// What it says of one of the snapshot's other roots, by the paths in that root.
    pub fn within(self, root: Option<&Label>) -> Self {
        let Some(root) = root else { return self };
        let paths = self.paths.iter().filter_map(|path| in_other_root(root, path)).collect();
        Self { paths, root: Some(root.clone()), ..self }
    }

    pub fn notes(&self) -> Result<BTreeMap<RelPath, Note>> {
        if self.encoded_notes.is_empty() {
            return Ok(BTreeMap::new());
        }
        let notes: BTreeMap<RelPath, Note> = codec::decode(&self.encoded_notes, "a safety snapshot")?;
        let Some(root) = &self.root else { return Ok(notes) };
        Ok(notes.into_iter().filter_map(|(path, note)| Some((in_other_root(root, &path)?, note))).collect())
    }
}

impl Trees {
    /// `None` unless the record is a safety snapshot's.
    pub fn safety_scope(&self, record: &Record) -> Result<Option<SafetyScope>> {
        let Origin::Safety(content) = &record.origin else { return Ok(None) };
        if content.size() > MAX_SCOPE {
            return Err(Error::new(ErrorKind::Limit, "a safety snapshot's paths take more than the limit of 1 GiB"));
        }
        let mut parser = ScopeParser::default();
        self.stream(content, &mut |piece| parser.feed(piece))?;
        parser.finish().map(Some)
    }
}

#[derive(Default)]
struct ScopeParser {
    paths: BTreeSet<RelPath>,
    /// The next path shares the memory of the directories that it has in common with this one.
    last_path: RelPath,
    /// The start of the next path or, once the notes have begun, all of them so far.
    pending: Vec<u8>,
}

impl ScopeParser {
    fn is_in_notes(&self) -> bool {
        self.pending.first() == Some(&NOTES_START)
    }

    fn feed(&mut self, piece: &[u8]) -> Result<()> {
        for part in piece.split_inclusive(|byte| *byte == PATH_END) {
            self.pending.extend_from_slice(part);
            if !self.is_in_notes() && self.pending.last() == Some(&PATH_END) {
                self.pending.pop();
                self.last_path = RelPath::new(take(&mut self.pending))?.sharing_with(&self.last_path);
                self.paths.insert(self.last_path.clone());
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<SafetyScope> {
        if self.is_in_notes() {
            self.pending.remove(0);
            return Ok(SafetyScope { paths: self.paths, encoded_notes: self.pending, root: None });
        }
        if !self.pending.is_empty() {
            self.paths.insert(RelPath::new(self.pending)?);
        }
        Ok(SafetyScope { paths: self.paths, encoded_notes: Vec::new(), root: None })
    }
}
