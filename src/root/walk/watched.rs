//! What a walk does besides if a watcher has answered: it passes over some directories, and notes on what basis it has
//! listed the others.

use tracing::trace;

use crate::base::path::RelPath;
use crate::os::{Dir, Filesystem, Stat};
use crate::root::directory::{Coverage, Directory};
use crate::root::file::xattrs_of;
use crate::root::project::{Basis, Scopes};
use crate::root::quiet::Quiet;
use crate::root::summary::Summary;

/// What stands for the directory at `path`, provided that the summary is of this very one, under today's rules.
pub(super) fn pass_over(path: &RelPath, dir: &Dir, outer: &Scopes, summary: &Summary) -> Option<(Stat, Directory)> {
    let stat = dir.as_file().stat().ok()?;
    if stat.identity() != summary.identity || !outer.upholds(&path.names().next_back()?, &summary.basis) {
        return None;
    }
    trace!(%path, "passing over a directory that the watcher vouches for");
    let mut directory = Directory::new(xattrs_of(dir.as_file()));
    directory.coverage = Coverage::PassedOver(summary.clone().into());
    Some((stat, directory))
}

/// The basis of a directory that has been listed under `scopes`, if it has one.
pub(super) fn basis_of(directory: &Directory, scopes: &Scopes, quiet: &Quiet) -> Option<Basis> {
    let mut subdirectories = Vec::new();
    for found in directory.children.unpacked() {
        if let Some(inner) = found.directory() {
            subdirectories.push(inner.basis()?);
        }
    }
    let basis = scopes.basis(&subdirectories)?;
    // An index that was written a moment ago could be written again without its status showing it.
    let has_settled = basis.index.is_none_or(|index| quiet.has_settled(&index, Filesystem::Disk));
    has_settled.then_some(basis)
}
