//! Reaching a path beneath a root without following a link, however long the path is.

use std::io;
use std::path::PathBuf;

use super::dir::Dir;
use crate::base::path::RelPath;

/// Opens directories beneath a root one name at a time. It keeps the last one open, as its neighbours and
/// children are usually wanted next.
pub(crate) struct Cursor<'a> {
    root: &'a Dir,
    last: Option<(RelPath, Dir)>,
}

impl<'a> Cursor<'a> {
    pub fn new(root: &'a Dir) -> Self {
        Self { root, last: None }
    }

    pub fn dir(&mut self, path: &RelPath) -> io::Result<&Dir> {
        let is_there = self.last.as_ref().is_some_and(|(last_path, _)| last_path == path);
        if !is_there {
            self.move_to(path)?;
        }
        match &self.last {
            Some((_, dir)) => Ok(dir),
            None => Ok(self.root),
        }
    }

    /// Starts from the last directory if that is an ancestor of `path`, and otherwise from the root.
    fn move_to(&mut self, path: &RelPath) -> io::Result<()> {
        let mut depth = 0;
        let mut reached = None;
        if let Some((last_path, dir)) = self.last.take()
            && path.starts_with(&last_path)
        {
            depth = last_path.depth();
            reached = Some(dir);
        }
        for name in path.names().skip(depth) {
            let parent = reached.as_ref().unwrap_or(self.root);
            reached = Some(parent.open_dir(name)?);
        }
        self.last = reached.map(|dir| (path.clone(), dir));
        Ok(())
    }

    /// The directory that holds `path`, and the name in it. The root is `.` in itself.
    pub fn parent(&mut self, path: &RelPath) -> io::Result<(&Dir, PathBuf)> {
        match path.split() {
            Some((parent, name)) => Ok((self.dir(&parent)?, PathBuf::from(name.as_ref()))),
            None => Ok((self.root, PathBuf::from("."))),
        }
    }
}
