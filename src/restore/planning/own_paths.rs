//! The paths by which snapkeep reaches its own files. After any restore it finds the same store and the same config, so
//! that the restore can be undone.

use std::collections::BTreeSet;

use super::planner::Planner;
use crate::base::path::RelPath;
use crate::format::snapshot::{Entry, Node};
use crate::manifest::LeftOut;
use crate::restore::plan::Item;

const NEEDED: &str = "snapkeep reaches its own files or settings by it";

impl Planner<'_> {
    /// Takes out of the plan what would change those paths, with all that was to go beneath them.
    pub fn spare_own_paths(&mut self) {
        let restore = self.restore;
        let comparable = |paths: &BTreeSet<RelPath>| -> BTreeSet<RelPath> {
            paths.iter().map(|path| restore.compiled.comparable(path).into_owned()).collect()
        };
        let to_stores = comparable(&restore.own_paths.to_stores);
        let to_settings = comparable(&restore.own_paths.to_settings);
        if to_stores.is_empty() && to_settings.is_empty() {
            return;
        }
        // An ancestor that nothing goes into would not have been made, and so is not missed.
        self.drop_empty_ancestors();

        let mut withheld = Vec::new();
        for item in self.items.values() {
            let path = restore.compiled.comparable(&item.path);
            let leads_to_settings = to_settings.contains(&*path);
            if ((leads_to_settings || to_stores.contains(&*path)) && cuts_the_way(item))
                || (leads_to_settings && restore.options.is_recovery && !only_makes_way(item))
            {
                withheld.push(item.clone());
            }
        }
        for item in withheld {
            // It may lie beneath another that has been withheld.
            if self.items.contains_key(&item.path) {
                self.spare_own_path(&item);
            }
        }
    }

    fn spare_own_path(&mut self, item: &Item) {
        self.items.retain(|path, _| !path.starts_with(&item.path));
        self.mark_left_alone(&item.path);
        match item.entries() {
            (Some(live), Some(wanted)) if live.holds_the_same(&wanted) => {}
            (_, Some(_)) => self.plan.gaps.push(LeftOut::new(item.path.clone(), format!("not restored: {NEEDED}"))),
            (_, None) => self.plan.left_as_it_is.push(LeftOut::new(item.path.clone(), NEEDED)),
        }
    }
}

/// Whether it replaces or removes a link, or leaves no file where one is. A directory stays for the sake of what stays in it.
fn cuts_the_way(item: &Item) -> bool {
    let (Some(live), wanted) = item.entries() else { return false };
    let leaves_a_file = wanted.is_some_and(|wanted| wanted.content().is_some());
    matches!(live.node, Node::Symlink(_)) || (!live.is_dir() && !leaves_a_file)
}

/// Whether it only makes a directory where nothing is, or changes the attributes of one.
fn only_makes_way(item: &Item) -> bool {
    let (live, wanted) = item.entries();
    live.iter().chain(&wanted).all(Entry::is_dir)
}
