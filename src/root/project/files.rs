//! Reading git's files, as they are now or as a checkpoint has them. One that cannot be read counts as absent.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing::debug;

use crate::base::error::Result;
use crate::base::path::{RelPath, without_dots};
use crate::format::snapshot::Entry;
use crate::os::{DirEntry, Disk, Stat};
use crate::snapshot::{Next, Trees, walk};

/// The index of a repository with millions of files is smaller.
const MAX_FILE: u64 = 1 << 30;

pub(super) struct GitFiles {
    disk: Disk,
    root: PathBuf,
    /// `None` for the files as they are now.
    stored: Option<Stored>,
}

struct Stored {
    trees: Arc<Trees>,
    root: Entry,
    /// The paths whose names begin with `.git`, so that asking for one that is absent reads no tree.
    present: HashSet<RelPath>,
}

impl GitFiles {
    pub fn live(disk: &Disk, root: &Path) -> Self {
        Self { disk: disk.clone(), root: root.to_owned(), stored: None }
    }

    pub fn stored(trees: &Arc<Trees>, root: &Path, entry: &Entry) -> Result<Self> {
        let mut present = HashSet::new();
        walk(trees, &RelPath::root(), entry, &mut |path, _| {
            if path.names().next_back().is_some_and(|name| name.as_bytes().starts_with(b".git")) {
                present.insert(path.clone());
            }
            Ok(Next::Descend)
        })?;
        let stored = Stored { trees: trees.clone(), root: entry.clone(), present };
        Ok(Self { stored: Some(stored), ..Self::live(&trees.system().disk, root) })
    }

    /// The absolute path of `name` in `dir`, if there is such a thing. `listing` is what `dir` holds now, and `name`
    /// begins with `.git`.
    pub fn find(&self, dir: &RelPath, listing: &[DirEntry], name: &str) -> Option<PathBuf> {
        let is_present = match &self.stored {
            Some(stored) => stored.present.contains(&RelPath::typed(&dir.to_path().join(name), None).ok()?),
            None => listing.binary_search_by(|listed| listed.name.as_bytes().cmp(name.as_bytes())).is_ok(),
        };
        is_present.then(|| self.root.join(dir.to_path()).join(name))
    }

    /// The status that a file has now.
    pub fn status(&self, path: &Path) -> Option<Stat> {
        let path = without_dots(path);
        self.disk.open_dir(path.parent()?).ok()?.stat(path.file_name()?).ok()
    }

    /// A regular file. One that lies outside the project is always read as it is now.
    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let path = without_dots(path);
        if let Some(Stored { trees, root, .. }) = &self.stored
            && let Ok(inside) = RelPath::typed(&path, Some(&self.root))
        {
            return trees.read(trees.find(root, &inside).ok()??.content()?, MAX_FILE).ok();
        }
        let file = self.disk.open_dir(path.parent()?).ok()?.open(path.file_name()?).ok()?;
        if !file.stat().ok()?.is_file() {
            return None;
        }
        file.read_all(MAX_FILE).inspect_err(|cause| debug!(?path, %cause, "cannot read a file of git's")).ok()
    }
}
