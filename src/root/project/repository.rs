//! One git repository in a project: its own ignore patterns, and which paths it tracks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix_index::State;
use gix_index::decode::Options;
use gix_index::hash::Kind;
use tracing::debug;

use super::files::GitFiles;
use crate::base::path::RelPath;
use crate::os::Stat;

pub(super) struct Repository {
    /// The top of its work tree.
    top: RelPath,
    git_dir: PathBuf,
    /// Its index, and the shared part if that is split. They are read only if a path would otherwise be left out.
    indexes: OnceLock<Vec<State>>,
    index_status: OnceLock<Stat>,
}

impl Repository {
    /// `dot_git` is a directory, or the file by which a linked work tree or a submodule names one.
    pub fn open(files: &GitFiles, top: &RelPath, dot_git: PathBuf) -> Self {
        let pointer = files.read(&dot_git).unwrap_or_default();
        let git_dir = match pointer.strip_prefix(b"gitdir:") {
            Some(target) => dot_git.with_file_name("").join(path_in(target)),
            None => dot_git,
        };
        Self { top: top.clone(), git_dir, indexes: OnceLock::new(), index_status: OnceLock::new() }
    }

    pub fn place(&self) -> &[u8] {
        self.git_dir.as_os_str().as_bytes()
    }

    /// The status of its index, from before that was read.
    pub fn index_status(&self, files: &GitFiles) -> Stat {
        *self.index_status.get_or_init(|| files.status(&self.git_dir.join("index")).unwrap_or(Stat::UNKNOWN))
    }

    /// The text of `info/exclude`, which all work trees of a repository share.
    pub fn exclude_file(&self, files: &GitFiles) -> Option<Vec<u8>> {
        let common_dir = files.read(&self.git_dir.join("commondir")).unwrap_or_default();
        files.read(&self.git_dir.join(path_in(&common_dir)).join("info/exclude"))
    }

    /// Whether it tracks this path or, if it is a directory, any beneath it.
    pub fn tracks(&self, files: &GitFiles, path: &RelPath, is_dir: bool) -> bool {
        let bytes = path.bytes();
        let inside = beneath(&self.top, &bytes).into();
        let indexes = self.indexes.get_or_init(|| self.read_indexes(files));
        indexes.iter().any(|index| index.entry_range(inside).is_some() || (is_dir && index.path_is_directory(inside)))
    }

    fn read_indexes(&self, files: &GitFiles) -> Vec<State> {
        // A status that was taken later could hide a change in between.
        self.index_status(files);
        let Some(mut index) = self.read_index(files, "index") else { return Vec::new() };
        let Some(link) = index.link() else { return vec![index] };
        let shared = self.read_index(files, &format!("sharedindex.{}", link.shared_index_checksum));
        // The entries that stand for shared ones have no paths, and are out of order.
        index.sort_entries();
        [index].into_iter().chain(shared).collect()
    }

    fn read_index(&self, files: &GitFiles, name: &str) -> Option<State> {
        let bytes = files.read(&self.git_dir.join(name))?;
        let options = Options { thread_limit: Some(1), ..Options::default() };
        // The index does not say which hash it uses, but makes sense with only one.
        for hash in [Kind::Sha1, Kind::Sha256] {
            match State::from_bytes(&bytes, filetime::FileTime::zero(), hash, options) {
                Ok((index, _)) => return Some(index),
                Err(cause) => debug!(git_dir = ?self.git_dir, ?hash, %cause, "cannot read git's index"),
            }
        }
        None
    }
}

fn path_in(line: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(line.trim_ascii()))
}

/// The rest of `path`, which lies beneath `dir`.
pub(super) fn beneath<'a>(dir: &RelPath, path: &'a [u8]) -> &'a [u8] {
    if dir.is_root() { path } else { &path[dir.bytes().len() + 1..] }
}
