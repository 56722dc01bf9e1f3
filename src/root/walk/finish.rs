//! What can be settled only once the passes are over: what is moving, what is left out, and whose times can be trusted.

use std::collections::HashSet;

use super::pass::UNKNOWN_DIR;
use crate::base::path::RelPath;
use crate::manifest::LeftOut;
use crate::os::Stat;
use crate::root::directory::{Coverage, Detail, Directory, Found};
use crate::root::filter::{Filter, Verdict};
use crate::root::scan::Scan;

/// Marks `path`, or the first directory on the way to it that has gone too. If something else has taken the name,
/// that is marked as having displaced it.
pub(super) fn mark_as_moving(root: &mut Directory, path: &RelPath, stat: Stat) {
    let mut directory = root;
    let mut names = path.names().peekable();
    while let Some(name) = names.next() {
        let is_ancestor = names.peek().is_some();
        if directory.children.get(&name).is_none() {
            let stat = if is_ancestor { UNKNOWN_DIR } else { stat };
            directory.children.insert(Found {
                name,
                stat,
                is_new: false,
                has_displaced: false,
                detail: Detail::Moving,
            });
            return;
        }
        let Some(Found { detail, has_displaced, .. }) = directory.children.get_mut(&name) else { return };
        match detail {
            Detail::Dir(inner) if is_ancestor => directory = inner,
            _ => {
                *has_displaced = true;
                return;
            }
        }
    }
}

/// Gathers what was left out, and drops from the tree what a snapshot has no use for.
pub(super) fn finish(scan: &mut Scan, filter: &Filter, devices_without_change_times: HashSet<u64>) {
    let mut finisher = Finisher { filter, devices_without_change_times, left_out: Vec::new() };
    finisher.directory(&RelPath::root(), &mut scan.root);
    scan.left_out = finisher.left_out;
    scan.left_out.sort();
}

struct Finisher<'a> {
    filter: &'a Filter,
    devices_without_change_times: HashSet<u64>,
    left_out: Vec<LeftOut>,
}

impl Finisher<'_> {
    fn directory(&mut self, path: &RelPath, directory: &mut Directory) {
        if let Some(listing) = directory.listing.take() {
            self.left_out.extend(listing.left_out);
        }
        if let Coverage::PassedOver(summary) = &mut directory.coverage {
            self.left_out.append(&mut summary.left_out);
        }
        directory.children.distrust_devices(|device| self.devices_without_change_times.contains(&device));
        for found in directory.children.unpacked_mut() {
            if let Detail::Dir(inner) = &mut found.detail {
                self.directory(&path.join(&found.name), inner);
            }
        }
        directory.children.unpacked_mut().retain(|found| match found.detail {
            // What came and went while the operation ran does not belong in its snapshot.
            Detail::Moving => !found.is_new || found.has_displaced,
            _ => !self.is_needless_ancestor(path, found),
        });
    }

    /// Whether it is a directory that was entered only for what it might hold, and holds nothing that is kept.
    fn is_needless_ancestor(&self, parent: &RelPath, found: &Found) -> bool {
        !self.filter.keep_empty_ancestors
            && found.directory().is_some_and(|directory| directory.children.is_empty() && !directory.is_passed_over())
            && matches!(self.filter.judge(&parent.join(&found.name), &found.stat), Verdict::Ancestor)
    }
}
