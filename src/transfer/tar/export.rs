//! Writing a snapshot as a PAX archive, so that nobody needs snapkeep to get at their files.

use std::collections::HashMap;

use super::block::{BLOCK, END_MARK_SIZE, padding};
use super::headers::headers;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Content, Entry, Form, Node, Record};
use crate::manifest::{LeftOut, Secrecy};
use crate::os::Phase;
use crate::root::Selection;
use crate::snapshot::{Next, SnapshotRules, Trees, gaps_outside_root, walk};

/// What an export wrote.
#[derive(Default)]
pub(crate) struct Exported {
    pub files: u64,
    pub bytes: u64,
    /// The outermost secret paths, whether they were written or omitted.
    pub secrets: Vec<RelPath>,
    /// The settings files that hold only their accepted keys.
    pub keys_only: Vec<RelPath>,
    pub gaps: Vec<LeftOut>,
}

/// Gives the whole archive to `write`, piece by piece. With `paths`, it has only those, what lies beneath them, and the
/// directories that lead to them.
pub(crate) fn export(
    trees: &Trees,
    record: &Record,
    paths: &[RelPath],
    omit_secrets: bool,
    write: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<Exported> {
    let rules = SnapshotRules::load(trees, record)?;
    let mut exported = Exported::default();
    if paths.is_empty() {
        exported.gaps.extend(gaps_outside_root(record));
    }
    let mut exporter =
        Exporter { trees, record, rules: &rules, omit_secrets, write, first_names: HashMap::new(), exported };
    trees.system().progress.begin(Phase::Exporting, record.bytes);
    let selection = Selection::beneath(paths.iter().cloned());
    walk(trees, &RelPath::root(), &record.root, &mut |path, entry| {
        if selection.reaches(path) { exporter.visit(path, entry) } else { Ok(Next::Skip) }
    })?;
    (exporter.write)(&[0; END_MARK_SIZE as usize])?;
    Ok(exporter.exported)
}

struct Exporter<'a> {
    trees: &'a Trees,
    record: &'a Record,
    rules: &'a SnapshotRules,
    omit_secrets: bool,
    write: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    /// For each group of hard links, the name that was written first, with its entry.
    first_names: HashMap<RelPath, (RelPath, Entry)>,
    exported: Exported,
}

impl Exporter<'_> {
    fn visit(&mut self, path: &RelPath, entry: &Entry) -> Result<Next> {
        if self.rules.secrecy(path, entry.is_dir()) != Secrecy::Public {
            let is_inside_the_last = self.exported.secrets.last().is_some_and(|outer| path.starts_with(outer));
            if !is_inside_the_last {
                self.exported.secrets.push(path.clone());
            }
            if self.omit_secrets {
                return Ok(Next::Skip);
            }
        }
        match &entry.node {
            Node::Gap(reason) => {
                self.exported.gaps.push(LeftOut::gap(path, reason));
                return Ok(Next::Skip);
            }
            Node::File(_, Form::Keys { .. }) => self.exported.keys_only.push(path.clone()),
            _ => {}
        }
        let hard_link_to = self.earlier_name(path, entry);
        (self.write)(&headers(path, entry, hard_link_to.as_ref(), self.record))?;
        if hard_link_to.is_none()
            && let Some(content) = entry.content()
        {
            self.write_content(path, content)?;
        }
        if !entry.is_dir() {
            self.exported.files += 1;
        }
        self.exported.bytes = self.exported.bytes.saturating_add(entry.size());
        Ok(Next::Descend)
    }

    /// The name under which the same file has been written already, if it has.
    fn earlier_name(&mut self, path: &RelPath, entry: &Entry) -> Option<RelPath> {
        if entry.is_dir() {
            return None;
        }
        let group = entry.link.clone()?;
        let (first_name, first_entry) = self.first_names.entry(group).or_insert_with(|| (path.clone(), entry.clone()));
        // Two names of one file differ if it changed between the reads of them. A link would lose one version.
        if first_name != path && first_entry == entry { Some(first_name.clone()) } else { None }
    }

    fn write_content(&mut self, path: &RelPath, content: &Content) -> Result<()> {
        let progress = &self.trees.system().progress;
        let mut write_piece = |bytes: &[u8]| {
            (self.write)(bytes)?;
            progress.advance(bytes.len() as u64);
            Ok(())
        };
        self.trees.stream(content, &mut write_piece).map_err(|error| {
            // An error that is about a file on disk, such as the archive or a pack, keeps that path.
            let error = error.within(path);
            if error.path().is_some() { error } else { error.with_path(path.to_path()) }
        })?;
        (self.write)(&[0; BLOCK as usize][..padding(content.size()) as usize])
    }
}
