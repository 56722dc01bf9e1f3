//! Directories whose fate depends on what is in them, which is known only once the comparison is over.

use super::planner::Planner;
use crate::base::error::Result;
use crate::restore::plan::{Action, Item};

impl Planner<'_> {
    /// A directory that holds something that stays is not removed, and cannot be replaced by a file.
    pub fn spare_occupied_directories(&mut self) -> Result<()> {
        for path in &self.staying {
            for parent in path.ancestors().skip(1) {
                match self.items.get(&parent) {
                    Some(Item { action: Action::Remove, .. }) => {
                        self.items.remove(&parent);
                    }
                    Some(item @ Item { action: Action::Change, .. })
                        if item.live().is_some_and(|live| live.is_dir()) =>
                    {
                        let problem = format!("it is a directory now, and holds {path}, which has to stay");
                        let refusal = self.restore.refusal(&parent, &problem);
                        return Err(refusal.with_hint("move that out of the way, then restore again"));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// An ancestor is not made if nothing goes into it. The innermost come first, since dropping one may leave its
    /// parent empty.
    pub fn drop_empty_ancestors(&mut self) {
        for path in self.ancestors.iter().rev() {
            // The first item is the ancestor's own.
            if self.items_within(path).nth(1).is_none() {
                self.items.remove(path);
            }
        }
    }
}
