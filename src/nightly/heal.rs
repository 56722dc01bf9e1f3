//! The job's search for damage, and its repair of what it finds: from parity, or else from any other store.
//!
//! Damage that was mended is reported, and fails no run.

use tracing::debug;

use super::sample::next_sample;
use super::task::{Run, Task};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::count;
use crate::config::{Context, Stores};
use crate::format::Label;
use crate::maintain::{Repaired, Share, check_packs_exist, protect, refuse_conflict_copies, repair, verify_share};
use crate::ops::runs::note_verify;
use crate::report::{Event, Healed, RepairReport, Step, Verified};
use crate::store::Store;

impl Run<'_> {
    /// Mends what would keep every snapshot from being saved.
    pub fn heal_before_saving(&mut self, store: &Store, config_was_lost: bool) {
        if config_was_lost || !store.log().lost.is_empty() {
            let context = self.context;
            let _ = self.heal(None, || {
                let mut repaired = repair(store, &other_stores(context, store), Share::NOTHING)?;
                if config_was_lost {
                    repaired.add_lost_config();
                }
                Ok(repaired)
            });
        }
    }

    pub fn verify_and_heal(&mut self, store: &Store) {
        let context = self.context;
        let task = Task::new(Step::Verify);
        let Some(share) = self.attempt(task, || next_sample(context, store)) else { return };
        let Some(found) = self.attempt(task, || verify_share(store, share)) else { return };
        if found.is_sound() && found.read_bytes == 0 {
            debug!("the store holds nothing to verify");
            return;
        }
        let verified = Verified::of(&found);
        (self.tell)(Event::Verified(&verified));
        self.report.verify = Some(verified);
        let mut damage = found.damage();
        if damage.is_some() {
            match self.heal(None, || repair(store, &other_stores(context, store), share)) {
                Some(left) => damage = left,
                None => debug!("the damage stands as it was found, since the repair failed"),
            }
        } else if found.unprotected_files > 0 {
            self.attempt(Task::new(Step::Repair), || protect(store));
        }
        self.attempt(task, || note_verify(context, damage.clone(), Some(share.end())));
        if let Some(error) = damage {
            self.fail(task, error);
        }
    }

    /// Looks whether a remote has its packs and its log, and mends it from the main store if not.
    pub fn check_and_heal_remote(&mut self, name: &Label, remote: &Store, main: &Store) {
        let task = Task::new(Step::Verify).at(Some(name));
        let checked = self.attempt(task, || match check_remote(remote) {
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(Some(error)),
            checked => checked.map(|()| None),
        });
        let Some(Some(found)) = checked else { return };
        if remote.role().is_client() {
            return self.fail(task, found.with_remedy(Remedy::UseTrustedMachine));
        }
        let healed = self.heal(Some(name), || repair(remote, std::slice::from_ref(main), Share::NOTHING));
        if let Some(error) = healed.unwrap_or(Some(found)) {
            self.fail(task, error);
        }
    }

    /// Runs a repair and reports it. Unless it fails, this gives the damage that is left, if there is any.
    fn heal(&mut self, remote: Option<&Label>, repair: impl FnOnce() -> Result<Repaired>) -> Option<Option<Error>> {
        let repaired = self.attempt(Task::new(Step::Repair).at(remote), repair)?;
        let healed = Healed { remote: remote.cloned(), repair: RepairReport::of(repaired) };
        (self.tell)(Event::Healed(&healed));
        let affected = healed.repair.affected.len();
        self.report.healed.push(healed);
        let message =
            format!("damage to the store affects {}, and no other store has what is lost", count(affected, "snapshot"));
        Some((affected > 0).then(|| Error::damaged(message).with_remedy(Remedy::RepairOrForget)))
    }
}

fn check_remote(remote: &Store) -> Result<()> {
    remote.check_writable()?;
    check_packs_exist(remote)?;
    // A sync tool works on a directory, and a server is spared the request.
    if remote.is_on_another_machine() { Ok(()) } else { refuse_conflict_copies(remote) }
}

/// The remotes that can be opened. The push reports those that cannot.
fn other_stores(context: &Context, main: &Store) -> Vec<Store> {
    let opened = context.config.remotes.keys().filter_map(|name| Stores::new(context).remote(name).ok());
    opened.filter(|remote| !remote.is_same_store(main)).collect()
}
