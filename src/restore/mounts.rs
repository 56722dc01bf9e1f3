//! Mounts inside a root. Files are swapped by renames, which cross no mount point, so a restore changes one mount.

use super::plan::{Action, Item};
use super::planner::Planner;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;

impl Planner<'_> {
    /// The root, or the mount point that all changes lie beneath. Any other plan is refused.
    ///
    /// An inner mount is changed only if `--path` names it or something in it. The snapshot may have
    /// been made while nothing, or another disk, was mounted there.
    pub fn choose_base(&self) -> Result<RelPath> {
        let Some(scan) = self.live.map(|live| &live.scan) else { return Ok(RelPath::root()) };
        let mounts = scan.mounts();
        if mounts.is_empty() {
            return Ok(RelPath::root());
        }
        let mount_of = |path: &RelPath| path.ancestors().find(|ancestor| mounts.contains(ancestor));
        let changes = || self.items.values().filter(|item| !matches!(item.action, Action::SetMtime));
        let refusal = |item: &Item, mount: &RelPath| {
            self.restore.refusal(&item.path, &format!("another filesystem is mounted at {mount}"))
        };
        if let Some(item) = changes().find(|item| mounts.contains(&item.path) && !keeps_mount_point(item)) {
            return Err(refusal(item, &item.path).with_remedy(Remedy::UnmountOrExtract));
        }
        let Some((first, base)) = changes().find_map(|item| Some((item, mount_of(&item.path)?))) else {
            return Ok(RelPath::root());
        };
        let asked = &self.restore.options.paths;
        if asked.is_empty() && !self.plan.is_undo {
            return Err(
                refusal(first, &base).with_remedy(Remedy::RestoreMountFirst { mount: base.bytes().into_owned() })
            );
        }
        let is_named = self.plan.is_undo || asked.iter().any(|path| path.starts_with(&base));
        if !is_named || changes().any(|item| mount_of(&item.path).as_ref() != Some(&base)) {
            let hint = format!("a restore changes one filesystem at a time; restore the paths in {base} by themselves");
            return Err(refusal(first, &base).with_hint(hint));
        }
        Ok(base)
    }
}

/// A directory that is a mount point can get new attributes, and nothing else.
fn keeps_mount_point(item: &Item) -> bool {
    item.action.keeps_the_file() && item.live.as_ref().is_some_and(|live| live.is_dir())
}
