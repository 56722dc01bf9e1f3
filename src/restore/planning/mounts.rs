//! Mounts inside a root. Files are swapped by renames, which cross no mount point, so a restore changes one mount.

use super::planner::Planner;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::restore::plan::{Action, Item};

impl Planner<'_> {
    /// The root, or the mount point that all changes lie beneath. Any other plan is refused.
    ///
    /// An inner mount is changed only if the user asked for it, or for a path in it. The snapshot may have
    /// been made while nothing, or another disk, was mounted there.
    pub fn choose_base(&self) -> Result<RelPath> {
        let Some(live) = self.live else { return Ok(RelPath::root()) };
        let mounts = live.scan.mounts();
        if mounts.is_empty() {
            return Ok(RelPath::root());
        }
        for item in self.changes() {
            if mounts.contains(&item.path) && !keeps_mount_point(item) {
                return Err(self.mounted_at(&item.path, item).with_remedy(Remedy::UnmountOrExtract));
            }
        }

        let mount_of = |item: &Item| item.path.ancestors().find(|ancestor| mounts.contains(ancestor));
        let Some((first, base)) = self.changes().find_map(|item| Some((item, mount_of(item)?))) else {
            return Ok(RelPath::root());
        };
        let asked = &self.restore.options.paths;
        if asked.is_empty() && !self.plan.is_undo {
            let remedy = Remedy::RestoreMountFirst { mount: base.to_path().into_owned() };
            return Err(self.mounted_at(&base, first).with_remedy(remedy));
        }
        let was_asked_for = self.plan.is_undo || asked.iter().any(|path| path.starts_with(&base));
        if !was_asked_for || self.changes().any(|item| mount_of(item).as_ref() != Some(&base)) {
            let hint = format!("a restore changes one filesystem at a time; restore the paths in {base} by themselves");
            return Err(self.mounted_at(&base, first).with_hint(hint));
        }
        Ok(base)
    }

    /// The items that count. A directory's mtime is set without a rename, on whatever filesystem it is.
    fn changes(&self) -> impl Iterator<Item = &Item> {
        self.items.values().filter(|item| !matches!(item.action, Action::SetMtime))
    }

    fn mounted_at(&self, mount: &RelPath, item: &Item) -> Error {
        self.restore.refusal(&item.path, &format!("another filesystem is mounted at {mount}"))
    }
}

/// A directory that is a mount point can get new attributes, and nothing else.
fn keeps_mount_point(item: &Item) -> bool {
    item.action.keeps_the_file() && item.live().is_some_and(|live| live.is_dir())
}
