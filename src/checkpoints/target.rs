//! What a rewind or an undo puts back, and what it has to leave alone.

use std::collections::HashSet;
use std::str::FromStr;

use super::changes::left_out_of;
use super::find::no_checkpoints;
use super::lineage::way_back;
use super::steps::Steps;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::config::{Context, Project, Source};
use crate::format::store::{Listing, Move, Version};
use crate::ops::choose::Chosen;
use crate::ops::restore::{Mode, restore_in_place};
use crate::restore::{Action, Item, Options};
use crate::snapshot::{Pick, Selector, select};
use crate::store::{Store, unless_damaged};

/// Which checkpoint a rewind goes to. It is parsed from `prompt`, or from any [`Selector`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum When {
    /// The newest that would change something or, after a rewind, the next one further back.
    #[default]
    StepBack,
    /// The state before the last prompt.
    Prompt,
    /// This one. A timestamp means the last checkpoint up to then.
    Selected(Selector),
}

impl FromStr for When {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "prompt" { Ok(Self::Prompt) } else { text.parse().map(Self::Selected) }
    }
}

/// A checkpoint or a safety snapshot, and how it is restored.
pub(super) struct Target {
    pub chosen: Chosen,
    pub options: Options,
}

pub(super) struct TargetFinder<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub source: &'a Source,
    pub store: &'a Store,
}

impl TargetFinder<'_> {
    /// `asked` is what the user has asked for.
    pub fn find(&self, when: &When, asked: &Options) -> Result<Target> {
        let Self { context, project, store, .. } = *self;
        let state = store.state();
        let listings = state.snapshots(&project.history);
        let listing = match when {
            When::StepBack => self.step_back(listings, asked)?,
            When::Prompt => self.before_last_prompt(listings)?,
            When::Selected(Selector(Pick::At(moment))) => {
                select(&state, &project.history, &Selector::as_of(moment.clone()), &context.now())?
            }
            When::Selected(selector) => select(&state, &project.history, selector, &context.now())?,
        };
        let mut target = self.target(listings, listing, when, asked)?;
        self.check_paths_are_known(&target.chosen, &asked.paths)?;
        let moved = if let Version::Safety(safety) = listing.version {
            Move::Undo { safety }
        } else {
            let continues = continues_last_rewind(listings, when, &asked.paths, listing);
            Move::Rewind { checkpoint: listing.checkpoint().unwrap_or(0), paths: asked.paths.clone(), continues }
        };
        target.options.safety_fields.set(&Listing::MOVE, &moved);
        Ok(target)
    }

    fn target(&self, listings: &[Listing], listing: &Listing, when: &When, asked: &Options) -> Result<Target> {
        let chosen = Chosen::load(self.store, &self.project.history, listing)?;
        let mut options = asked.clone();
        // A checkpoint that overlaps a command may lack a file that the command was moving.
        options.no_delete |= listing.overlaps();
        options.spared = spared_by_rewinds(&chosen, listings, when)?;
        Ok(Target { chosen, options })
    }

    /// If no checkpoint would change anything, it is the one that the files are at.
    fn step_back<'l>(&self, listings: &'l [Listing], asked: &Options) -> Result<&'l Listing> {
        let way = way_back(listings, &asked.paths);
        for listing in &way {
            let Target { chosen, options } = self.target(listings, listing, &When::StepBack, asked)?;
            let (plan, _) = restore_in_place(self.context, &chosen, self.source, &options, Mode::DryRun)?;
            if !plan.items.iter().all(changes_only_times) {
                return Ok(listing);
            }
        }
        let here = way.first().ok_or_else(|| no_checkpoints(&self.project.root))?;
        self.context.note(Topic::Project, "No earlier checkpoint would change anything.");
        Ok(here)
    }

    fn before_last_prompt<'l>(&self, listings: &'l [Listing]) -> Result<&'l Listing> {
        let number = Steps::load(self.context, &self.project.history, listings).before_last_prompt();
        let named = listings.iter().find(|listing| listing.name.as_ref().is_some_and(|name| name.as_str() == "prompt"));
        let found = named.or(listings.iter().find(|listing| number.is_some() && listing.checkpoint() == number));
        found.ok_or_else(|| {
            let message = format!("no agent's hook has told of a prompt in {}", escape_path(&self.project.root));
            Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::SeeTimeline)
        })
    }

    /// A mistyped path must not read as "nothing to change".
    fn check_paths_are_known(&self, chosen: &Chosen, paths: &[RelPath]) -> Result<()> {
        let Chosen { trees, snapshot } = chosen;
        for path in paths {
            let is_live = self.project.root.join(path.to_path()).symlink_metadata().is_ok();
            if !is_live && trees.find(&snapshot.record.root, path)?.is_none() {
                let message = format!("{path} is neither in the project nor in {}", snapshot.listing.version_text());
                return Err(Error::new(ErrorKind::NotFound, message)
                    .with_path(path.to_path())
                    .with_remedy(Remedy::SeeHistory));
            }
        }
        Ok(())
    }
}

/// A rewind may have put back a `.gitignore` that no longer protects what it left alone. Going further back must not
/// remove that, unless the user names a checkpoint that holds it, or a checkpoint has found it gone since.
fn spared_by_rewinds(chosen: &Chosen, listings: &[Listing], when: &When) -> Result<HashSet<RelPath>> {
    let Chosen { trees, snapshot } = chosen;
    let mut spared = HashSet::new();
    if snapshot.listing.checkpoint().is_none() {
        return Ok(spared);
    }
    let left_out_by_target = left_out_of(&snapshot.record);
    for later in listings.iter().skip_while(|listing| listing.id != snapshot.listing.id) {
        let is_rewind = matches!(later.fields.get(&Listing::MOVE), Some(Move::Rewind { .. }));
        if !is_rewind && (spared.is_empty() || later.checkpoint().is_none()) {
            continue;
        }
        let Some(record) = unless_damaged(trees.record(&later.id))? else { continue };
        let left_out = left_out_of(&record);
        if is_rewind {
            spared.extend(left_out.into_keys().filter(|path| !left_out_by_target.contains_key(path)));
        } else {
            let is_absent = |path: &RelPath| matches!(trees.find(&record.root, path), Ok(None));
            spared.retain(|path| path.ancestors().any(|path| left_out.contains_key(&path)) || !is_absent(path));
        }
    }
    if *when != When::StepBack {
        spared.retain(|path| !matches!(trees.find(&snapshot.record.root, path), Ok(Some(_))));
    }
    Ok(spared)
}

fn changes_only_times(item: &Item) -> bool {
    match (&item.action, &item.live, &item.wanted) {
        (Action::SetMtime, _, _) => true,
        (_, Some(live), Some(wanted)) => {
            live.holds_the_same(wanted) && live.meta.mode == wanted.meta.mode && live.meta.xattrs == wanted.meta.xattrs
        }
        _ => false,
    }
}

/// Whether no work lies between the last rewind and this one: stepping back has passed over the checkpoint that the
/// last one ended at, or none has been taken since.
fn continues_last_rewind(listings: &[Listing], when: &When, paths: &[RelPath], target: &Listing) -> bool {
    let Some(last) = listings.iter().rposition(|listing| listing.version.is_safety()) else { return false };
    let has_passed_over =
        || way_back(&listings[..=last], paths).first().is_some_and(|end| target.version < end.version);
    last + 1 == listings.len() || (*when == When::StepBack && has_passed_over())
}
