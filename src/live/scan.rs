//! Walking a root on all cores, by descriptor. A directory that the filter leaves out is never opened.

use std::io;
use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use super::filter::{Filter, LeftOut, Verdict};
use crate::disk::{Dir, FileType, Stat, Time, Xattr};
use crate::error::{At, Optional, Result, describe};
use crate::path::{Name, RelPath, check_depth};
use crate::system::{System, lock};

/// What a root held when it was walked.
pub(crate) struct Scan {
    pub stat: Stat,
    pub root: Directory,
    /// Sorted by path.
    pub left_out: Vec<LeftOut>,
    /// By the root's own clock, before anything was looked at.
    pub started: Time,
}

#[derive(Default)]
pub(crate) struct Directory {
    pub xattrs: Vec<Xattr>,
    /// Sorted by name.
    pub children: Vec<Found>,
}

pub(crate) struct Found {
    pub name: Name,
    pub stat: Stat,
    pub detail: Detail,
}

pub(crate) enum Detail {
    File,
    Dir(Box<Directory>),
    Special(Box<Special>),
    Unreadable(Box<str>),
}

/// A link, FIFO or device.
pub(crate) struct Special {
    pub target: Vec<u8>,
    pub xattrs: Vec<Xattr>,
}

impl Scan {
    pub fn find(&self, path: &RelPath) -> Option<&Found> {
        let mut found: Option<&Found> = None;
        for name in path.names() {
            let children = &found.map_or(Some(&self.root), Found::directory)?.children;
            found = Some(&children[children.binary_search_by(|child| child.name.cmp(&name)).ok()?]);
        }
        found
    }

    /// Visits everything beneath the root in path order, each with the path of its directory.
    pub fn each<'a>(&'a self, visit: &mut impl FnMut(&RelPath, &'a Found)) {
        fn each<'a>(path: &RelPath, directory: &'a Directory, visit: &mut impl FnMut(&RelPath, &'a Found)) {
            for found in &directory.children {
                visit(path, found);
                found.directory().inspect(|directory| each(&path.join(&found.name), directory, visit));
            }
        }
        each(&RelPath::root(), &self.root, visit);
    }
}

impl Found {
    pub fn directory(&self) -> Option<&Directory> {
        if let Detail::Dir(directory) = &self.detail { Some(directory) } else { None }
    }
}

pub(super) fn scan(root: &Dir, path: &Path, filter: &Filter, system: &System) -> Result<Scan> {
    let started = system.clock.now().into();
    let (stat, dir) = root.open_dir(".").and_then(|dir| Ok((dir.as_file().stat()?, dir))).at("read", path)?;
    let walk = Walk { filter, system, device: stat.device, left_out: Mutex::default() };
    let root = walk.directory(&RelPath::root(), &dir)?.at("read", path)?;
    let mut left_out = std::mem::take(&mut *lock(&walk.left_out));
    left_out.sort();
    Ok(Scan { stat, root, left_out, started })
}

struct Walk<'a> {
    filter: &'a Filter,
    system: &'a System,
    device: u64,
    left_out: Mutex<Vec<LeftOut>>,
}

impl Walk<'_> {
    /// The outer error ends the walk; the inner one is about this directory alone.
    fn directory(&self, path: &RelPath, dir: &Dir) -> Result<io::Result<Directory>> {
        self.system.check_interrupt()?;
        check_depth(path)?;
        let (names, xattrs) = match dir.names().and_then(|names| Ok((names, dir.as_file().xattrs()?))) {
            Ok(listed) => listed,
            Err(cause) => return Ok(Err(cause)),
        };
        let mut children = Vec::with_capacity(names.len());
        let mut names = names.into_iter();
        while names.len() > 0 {
            let group: Vec<Name> = names.by_ref().take(4096).collect();
            let found: Result<Vec<_>> = group.into_par_iter().map(|name| self.child(path, dir, name)).collect();
            children.extend(found?.into_iter().flatten());
        }
        Ok(Ok(Directory { xattrs, children }))
    }

    fn leave_out(&self, path: RelPath, reason: &str) -> Result<Option<Found>> {
        lock(&self.left_out).push(LeftOut { path, reason: reason.to_owned() });
        Ok(None)
    }

    fn child(&self, parent: &RelPath, dir: &Dir, name: Name) -> Result<Option<Found>> {
        let path = parent.join(&name);
        if !self.filter.selection.reaches(&path) {
            // Such a path matters only in that it keeps a selected directory from being empty.
            return if self.filter.selection.covers(parent) { self.leave_out(path, "not selected") } else { Ok(None) };
        }
        let looked = dir.stat(&name).optional();
        let stat = match looked {
            Ok(None) => return Ok(None),
            Ok(Some(stat)) => stat,
            Err(_) => Stat::UNKNOWN,
        };
        let passage = match self.filter.judge(&path, &stat) {
            Verdict::LeaveOut(reason) => return self.leave_out(path, reason),
            verdict => matches!(verdict, Verdict::Passage),
        };
        let excludes = &self.filter.compiled.rules().excludes;
        let detail = match stat.file_type {
            _ if looked.is_err() => looked.map(|_| Detail::File),
            FileType::File => Ok(Detail::File),
            FileType::Dir if excludes.one_file_system && stat.device != self.device => {
                return self.leave_out(path, "another filesystem");
            }
            FileType::Dir => match dir.open_dir(&name) {
                Ok(inner) if excludes.caches && is_tagged_as_cache(&inner) => return self.leave_out(path, "cache"),
                Ok(inner) => self.directory(&path, &inner)?.map(|directory| Detail::Dir(Box::new(directory))),
                Err(cause) => Err(cause),
            },
            file_type => special(dir, &name, file_type),
        };
        let detail = match detail {
            Ok(Detail::Dir(directory)) if passage && directory.children.is_empty() && !self.filter.keep_passages => {
                return Ok(None);
            }
            Ok(detail) => detail,
            Err(cause) if crate::disk::is_gone(&cause) => return Ok(None),
            Err(cause) => Detail::Unreadable(describe(&cause).into()),
        };
        Ok(Some(Found { name, stat, detail }))
    }
}

fn special(dir: &Dir, name: &Name, file_type: FileType) -> io::Result<Detail> {
    let target = if file_type == FileType::Symlink { dir.read_link(name)? } else { Vec::new() };
    Ok(Detail::Special(Box::new(Special { target, xattrs: dir.xattrs_of(name)? })))
}

/// The Cache Directory Tagging Specification's mark.
fn is_tagged_as_cache(dir: &Dir) -> bool {
    const TAG: &str = "CACHEDIR.TAG";
    const SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
    let mut start = Vec::new();
    dir.stat(TAG).is_ok_and(|stat| stat.is_file())
        && dir.open(TAG).and_then(|tag| tag.read_into(0..SIGNATURE.len() as u64, &mut start)).is_ok()
        && start == SIGNATURE
}
