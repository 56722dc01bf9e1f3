//! What a rewind or an undo puts back, and what it has to leave alone.

use std::str::FromStr;

use super::find::no_checkpoints;
use super::lineage::way_back;
use super::runs::{continues_run, put_back_after};
use super::spared::spared_paths;
use super::steps::Steps;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::{escape, escape_path};
use crate::config::{Context, Project, Source};
use crate::format::store::{History, Listing, Move, Version};
use crate::ops::changes::{left_out_of, why_left_out};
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
    pub history: &'a History,
}

impl<'a> TargetFinder<'a> {
    /// `asked` is what the user has asked for.
    pub fn find(&self, when: &When, asked: &Options) -> Result<Target> {
        let Self { context, project, store, .. } = *self;
        let state = store.state();
        let selected = |selector: &Selector| select(&state, &project.history, selector, &context.now());
        let mut target = match when {
            When::StepBack => self.step_back(asked)?,
            When::Prompt => self.target(self.before_last_prompt()?, when, asked)?,
            When::Selected(Selector(Pick::At(moment))) => {
                self.target(selected(&Selector::as_of(moment.clone()))?, when, asked)?
            }
            When::Selected(selector) => self.target(selected(selector)?, when, asked)?,
        };
        self.check_paths_are_known(&target.chosen, &asked.paths)?;
        let listing = &target.chosen.snapshot.listing;
        let moved = if let Version::Safety(safety) = listing.version {
            Move::Undo { safety }
        } else {
            let continues = unless_damaged(continues_run(&target.chosen.trees, self.history))?.unwrap_or(false);
            Move::Rewind { checkpoint: listing.checkpoint().unwrap_or(0), paths: asked.paths.clone(), continues }
        };
        target.options.moved = Some(moved);
        Ok(target)
    }

    fn target(&self, listing: &Listing, when: &When, asked: &Options) -> Result<Target> {
        let chosen = Chosen::load(self.store, &self.project.history, listing)?;
        let mut options = asked.clone();
        // A checkpoint that overlaps a command may lack a file that the command was moving.
        options.no_delete |= listing.overlaps();
        for path in spared_paths(&chosen, self.history)? {
            // Naming a checkpoint is the way to get back a directory that was first ignored, and then harmed.
            if *when != When::StepBack && matches!(chosen.trees.find(&chosen.snapshot.record.root, &path), Ok(Some(_)))
            {
                options.no_delete_beneath.insert(path);
            } else {
                options.spared.insert(path);
            }
        }
        options.rewound_to = put_back_after(&chosen.trees, self.history, listing)?;
        Ok(Target { chosen, options })
    }

    /// If no checkpoint would change anything, it is the one that the files are at.
    fn step_back(&self, asked: &Options) -> Result<Target> {
        let way = way_back(&self.history.snapshots, self.history.unlisted_moves(), &asked.paths);
        for listing in &way {
            let target = self.target(listing, &When::StepBack, asked)?;
            let (plan, _) = restore_in_place(self.context, &target.chosen, self.source, &target.options, Mode::DryRun)?;
            if !plan.items.iter().all(changes_only_times) {
                return Ok(target);
            }
        }
        let here = way.first().ok_or_else(|| no_checkpoints(&self.project.root))?;
        self.context.note(Topic::Project, "No earlier checkpoint would change anything.");
        self.target(here, &When::StepBack, asked)
    }

    fn before_last_prompt(&self) -> Result<&'a Listing> {
        let listings = &self.history.snapshots;
        let number = Steps::load(self.context, &self.project.history, listings).before_last_prompt();
        let named = listings.iter().find(|listing| listing.name.as_ref().is_some_and(|name| name.as_str() == "prompt"));
        let found = named.or(listings.iter().find(|listing| number.is_some() && listing.checkpoint() == number));
        found.ok_or_else(|| {
            let message = format!("no agent's hook has told of a prompt in {}", escape_path(&self.project.root));
            Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::SeeTimeline)
        })
    }

    /// A path that is mistyped, or that the checkpoint left out, must not read as "nothing to change".
    fn check_paths_are_known(&self, chosen: &Chosen, paths: &[RelPath]) -> Result<()> {
        let Chosen { trees, snapshot } = chosen;
        let version = snapshot.listing.version_text();
        let left_out = left_out_of(&snapshot.record);
        for path in paths {
            let not_found = |message: String| {
                Error::new(ErrorKind::NotFound, message).with_path(path.to_path()).with_remedy(Remedy::SeeHistory)
            };
            if let Some(reason) = why_left_out(path, &left_out) {
                return Err(not_found(format!(
                    "{version} does not hold {path}, which was left out ({})",
                    escape(reason)
                )));
            }
            let is_live = self.project.root.join(path.to_path()).symlink_metadata().is_ok();
            if !is_live && trees.find(&snapshot.record.root, path)?.is_none() {
                return Err(not_found(format!("{path} is neither in the project nor in {version}")));
            }
        }
        Ok(())
    }
}

fn changes_only_times(item: &Item) -> bool {
    let (live, wanted) = item.entries();
    match (&item.action, &live, &wanted) {
        (Action::SetMtime, _, _) => true,
        (_, Some(live), Some(wanted)) => {
            live.holds_the_same(wanted) && live.has_mode(wanted.meta.mode) && live.meta.xattrs == wanted.meta.xattrs
        }
        _ => false,
    }
}
